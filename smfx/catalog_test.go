package smfx_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
)

const site = "var/svc/manifest/site/"

// rootWith makes a zone's root from files' contents. One that starts with "-> " is a symlink.
func rootWith(t *testing.T, files map[string]string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	zonehost.Is(t, err, nil)
	t.Cleanup(func() { root.Close() })
	for name, text := range files {
		zonehost.Is(t, root.MkdirAll(path.Dir(name), 0o755), nil)
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			zonehost.Is(t, root.Symlink(target, name), nil)
		} else {
			zonehost.Is(t, root.WriteFile(name, []byte(text), 0o644), nil)
		}
	}
	return root
}

func readCatalog(t *testing.T, root *os.Root, wanted ...names.FMRI) *smfx.Catalog {
	t.Helper()
	catalog, err := smfx.ReadCatalog(root, wanted)
	zonehost.Is(t, err, nil)
	return catalog
}

func manifest(services ...string) string {
	return `<service_bundle type="manifest" name="m">` + strings.Join(services, "") + `</service_bundle>`
}

func service(name string, body ...string) string {
	return fmt.Sprintf(`<service name=%q><create_default_instance enabled="true"/>%s</service>`, name, strings.Join(body, ""))
}

func dependency(grouping, target string) string {
	return fmt.Sprintf(`<dependency name="d" grouping=%q type="service"><service_fmri value=%q/></dependency>`, grouping, target)
}

func TestAfterImportOnlyWhereProvable(t *testing.T) {
	late := dependency("require_all", "svc:/milestone/multi-user:default")
	catalog := readCatalog(t, rootWith(t, map[string]string{site + "a.xml": manifest(
		service("direct", dependency("require_all", string(smfx.ManifestImport))),
		service("milestone", dependency("require_all", "svc:/milestone/single-user")),
		service("chain", dependency("require_all", "svc:/direct:default")),
		service("whole", dependency("require_all", "svc:/chain")),
		service("optional", dependency("optional_all", "svc:/milestone/multi-user:default")),
		service("early", dependency("require_all", "svc:/milestone/network:default")),
		service("loop", dependency("require_all", "svc:/loop:default")),
		service("mixed", late, `<instance name="eager" enabled="false">`+dependency("require_all", "svc:/early:default")+`</instance>`),
		service("either", dependency("require_all", "svc:/mixed")),
	)}))
	for fmri, want := range map[names.FMRI]bool{
		"svc:/direct:default": true, "svc:/milestone:default": true, "svc:/chain:default": true, "svc:/whole:default": true,
		"svc:/mixed:default": true, "svc:/mixed:undeclared": true, "svc:/mixed:eager": false, "svc:/either:default": false,
		"svc:/optional:default": false, "svc:/early:default": false, "svc:/loop:default": false, absent: false,
	} {
		if got := catalog.Lookup(fmri).AfterImport; got != want {
			t.Errorf("%s: AfterImport is %v", fmri, got)
		}
	}
	zonehost.Equal(t, catalog.Lookup("svc:/mixed:eager"), smfx.Declared{Service: true, Instance: true})
	zonehost.Equal(t, catalog.Lookup("svc:/early:other"), smfx.Declared{Service: true})
	zonehost.Equal(t, new(smfx.Catalog).Lookup(declared), smfx.Declared{})
}

func TestTypesFollowTheImportsOrder(t *testing.T) {
	port := func(kind string) string {
		return `<property_group name="config" type="application"><property name="port" type="` + kind + `"/></property_group>`
	}
	catalog := readCatalog(t, rootWith(t, map[string]string{
		"var/svc/manifest/system/a.xml": manifest(service("a", port("astring"), `<exec_method name="start" type="method"/>`)),
		site + "deep/a.xml":             manifest(service("a", port("count"), `<instance name="b">`+port("integer")+`</instance>`)),
	}))
	for _, tc := range []struct {
		fmri     names.FMRI
		property names.Property
		want     names.ValueType
	}{
		{"svc:/a:default", "config/port", names.Count},
		{"svc:/a:undeclared", "config/port", names.Count},
		{"svc:/a:b", "config/port", names.Integer},
		{"svc:/a:b", "start/timeout_seconds", names.Count},
		{"svc:/a:b", "config/other", ""},
	} {
		if got, ok := catalog.Type(tc.fmri, tc.property); got != tc.want || ok != (got != "") {
			t.Errorf("%+v: got %q, %v", tc, got, ok)
		}
	}
}

func TestCatalogReadsWhatTheImportWould(t *testing.T) {
	outside := rootWith(t, map[string]string{"a.xml": manifest(service("outside"))}).Name()
	root := rootWith(t, map[string]string{
		site + "latin.xml":              `<?xml version="1.0" encoding="ISO-8859-1"?>` + manifest(service("latin", "<template>\xe9</template>")),
		site + "linked.xml":             "-> ../../../../opt/linked",
		"opt/linked":                    manifest(service("linked")),
		"lib/svc/manifest/system/a.xml": manifest(service("system")),
		"var/svc/manifest/top.xml":      manifest(service("top")),
		site + "backup.xml.orig":        manifest(service("backup")),
		site + "cut.xml":                strings.TrimSuffix(manifest(service("cut")), ">"),
		site + "profile.xml":            strings.Replace(manifest(service("profile")), "manifest", "profile", 1),
		site + "config.xml":             "<clickhouse/>",
		site + "outside.xml":            "-> " + outside + "/a.xml",
		site + "folder":                 "-> " + outside,
		site + "loop.xml":               "-> loop.xml",
		site + "dangling.xml":           "-> nowhere",
	})
	zonehost.Is(t, unix.Mkfifo(filepath.Join(root.Name(), site, "fifo.xml"), 0o600), nil)
	found := func(catalog *smfx.Catalog) (services []string) {
		for _, name := range []string{"latin", "linked", "system", "top", "backup", "cut", "profile", "outside"} {
			if catalog.Lookup(names.FMRI("svc:/" + name + ":default")).Service {
				services = append(services, name)
			}
		}
		return services
	}
	zonehost.Equal(t, found(readCatalog(t, root, "svc:/latin:other")), []string{"latin", "linked"})
	zonehost.Equal(t, found(readCatalog(t, root, absent)), []string{"latin", "linked", "system"})
	zonehost.Equal(t, found(readCatalog(t, rootWith(t, nil), absent)), nil)
}

func TestCatalogLimits(t *testing.T) {
	for cause, files := range map[string]map[string]string{
		"4 MiB each":  {site + "big.xml": strings.Repeat(" ", 4<<20+1)},
		"limit of 32": {site + strings.Repeat("d/", 32) + "a.xml": ""},
	} {
		if _, err := smfx.ReadCatalog(rootWith(t, files), nil); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func TestOxidesManifests(t *testing.T) {
	root := rootWith(t, nil)
	zonehost.Is(t, os.CopyFS(filepath.Join(root.Name(), site), os.DirFS(testhost.Shared(t, "samples", "manifests"))), nil)
	catalog := readCatalog(t, root)
	for fmri, property := range map[names.FMRI]names.Property{
		"svc:/oxide/cockroachdb:default":        "config/store",
		"svc:/oxide/internal_dns:default":       "config/dns_address",
		"svc:/oxide/oximeter:default":           "config/id",
		"svc:/oxide/zone-network-setup:default": "config/gateway",
	} {
		zonehost.Equal(t, catalog.Lookup(fmri), smfx.Declared{Service: true, Instance: true, Enabled: true, AfterImport: true})
		kind, _ := catalog.Type(fmri, property)
		zonehost.Equal(t, kind, names.AString)
	}
}
