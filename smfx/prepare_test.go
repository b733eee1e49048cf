package smfx_test

import (
	"bytes"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
)

//go:embed testdata/prepare.xml
var prepareManifest []byte

const (
	early     names.FMRI = "svc:/site/early:default" // it does not wait for the import
	unwanted  names.FMRI = "svc:/site/early:unwanted"
	added     names.FMRI = "svc:/site/early:added"
	stubborn  names.FMRI = "svc:/site/stubborn:default"
	dependent names.FMRI = "svc:/site/top:default"
)

func text(v string) smfx.Properties { return smfx.Properties{"config/text": value(names.AString, v)} }

// TestPreparedZone follows one root through a first boot and a second with other values.
func TestPreparedZone(t *testing.T) {
	zonehost.Each(t, func(t *testing.T, h *zonehost.Host) {
		z := installed(t, h)
		zonehost.Is(t, z.root.WriteFile(site+"prepare.xml", prepareManifest, 0o644), nil)
		p := smfx.Preparation{Root: z.root.Name(), Catalog: readCatalog(t, z.root)}

		const secret = "s3cret-value"
		first := text("first")
		first["config/password"] = value(names.AString, secret)
		p.Instances = []smfx.Instance{
			{FMRI: early, Enabled: true, Properties: first}, {FMRI: declared, Enabled: true, Properties: first},
			{FMRI: added, Enabled: true, Properties: text("added")}, {FMRI: unwanted}, {FMRI: absent, Enabled: true},
		}
		z.start(t, p, map[names.FMRI][]string{early: {"first"}, declared: {"first"}, added: {"added"}})
		t.Run("blocked", z.blocked)
		t.Run("failing stop", func(t *testing.T) {
			z.await(t, stubborn, smfx.Online)
			zonehost.Is(t, z.Disable(t.Context(), z.name, stubborn), nil)
			z.await(t, stubborn, smfx.Disabled)
		})

		zonehost.Is(t, h.Zones.Halt(t.Context(), z.name), nil)
		p.Booted, p.RediscoverLinks, p.Instances = true, true, []smfx.Instance{
			{FMRI: early, Enabled: true, Remove: []names.Property{"config/text", "config/password", "never/set"}},
			{FMRI: declared, Enabled: true, Properties: text("second"), Remove: []names.Property{"config/password"}},
			{FMRI: added, Remove: []names.Property{"config/text"}}, {FMRI: unwanted},
		}
		z.start(t, p, map[names.FMRI][]string{early: {"first", "manifest"}, declared: {"first", "second"}, added: {"added"}})
		z.awaitValues(t, declared, smfx.Properties{"config/password": {}})
		z.await(t, added, smfx.Disabled)
		if h.Sandbox != "" { // a real repository keeps older snapshots, and free pages
			zonehost.Equal(t, z.filesWith(t, "etc/svc", secret), nil)
		}
		zonehost.Equal(t, z.filesWith(t, "var/svc/profile", secret), nil)

		t.Run("live removal", func(t *testing.T) {
			for _, edit := range []smfx.Edit{{Set: text("live")}, {Delete: []names.Property{"config/text"}}} {
				edit.FMRI, edit.Catalog, edit.Own = early, p.Catalog, z.read(t, early).Own
				zonehost.Is(t, z.Apply(t.Context(), z.name, edit), nil)
			}
			z.awaitValues(t, early, text("manifest"))
		})
	})
}

// start prepares the root, twice as after a kill, and boots it. want has the config/text of every start so far.
func (z zone) start(t *testing.T, p smfx.Preparation, want map[names.FMRI][]string) {
	t.Helper()
	zonehost.Is(t, errors.Join(z.Prepare(t.Context(), p), z.Prepare(t.Context(), p)), nil)
	zonehost.Is(t, z.host.Zones.Boot(t.Context(), z.name), nil)
	zonehost.Is(t, z.AwaitImport(t.Context(), z.name), nil)
	for _, fmri := range []names.FMRI{early, declared} {
		z.await(t, fmri, smfx.Online)
		z.awaitValues(t, fmri, text(want[fmri][len(want[fmri])-1]))
	}
	z.await(t, unwanted, smfx.Disabled)
	if z.host.Sandbox == "" {
		return
	}
	starts, err := sim.Starts(z.host.Sandbox, z.name)
	zonehost.Is(t, err, nil)
	got := map[names.FMRI][]string{}
	for _, start := range starts {
		if fmri := names.FMRI(start.FMRI); slices.Contains([]names.FMRI{early, declared, added, unwanted}, fmri) {
			got[fmri] = append(got[fmri], strings.Join(start.Values["config/text"].Values, " "))
		}
	}
	zonehost.Equal(t, got, want)
}

func (z zone) filesWith(t *testing.T, folder, text string) (found []string) {
	t.Helper()
	zonehost.Is(t, fs.WalkDir(z.root.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		contents, err := z.root.ReadFile(name)
		if bytes.Contains(contents, []byte(text)) {
			found = append(found, name)
		}
		return err
	}), nil)
	return found
}

func (z zone) blocked(t *testing.T) {
	expect := func(fmri, want names.FMRI, state smfx.State) {
		t.Helper()
		got, status, err := z.BlockedBy(t.Context(), z.name, fmri)
		if err != nil || got != want || status.State != state {
			t.Errorf("%s: got %q, %+v, %v", fmri, got, status, err)
		}
	}
	z.await(t, dependent, smfx.Offline)
	expect(declared, "", "")
	expect(dependent, absent, smfx.Absent)
	zonehost.Is(t, z.Enable(t.Context(), z.name, broken), nil)
	z.await(t, broken, smfx.Maintenance)
	expect(dependent, broken, smfx.Maintenance)
}

// bareRoot is a root with a repository and the manifests of both suites.
func bareRoot(t *testing.T, more map[string]string) (*os.Root, smfx.Preparation) {
	files := map[string]string{site + "contract.xml": string(contractManifest), site + "prepare.xml": string(prepareManifest), "etc/svc/repository.db": ""}
	for name, text := range more {
		files[name] = text
	}
	root := rootWith(t, files)
	return root, smfx.Preparation{Root: root.Name(), Catalog: readCatalog(t, root)}
}

func TestPrepareRunsNothingWhereAProfileSuffices(t *testing.T) {
	host := zonehost.NewCanned(t)
	root, p := bareRoot(t, nil)
	p.Instances = []smfx.Instance{{FMRI: declared, Properties: text("a")}, {FMRI: early, Enabled: true}}
	zonehost.Is(t, smfx.New(host.Runner).Prepare(host.Ctx, p), nil)
	zonehost.Equal(t, host.Calls, nil)
	_, err := root.Stat(smfx.ProfilePath)
	zonehost.Is(t, err, nil)

	zonehost.Is(t, errors.Join(smfx.ForgetProfile(root), smfx.ForgetProfile(root)), nil)
	_, err = root.Stat(smfx.ProfilePath)
	zonehost.Is(t, err, fs.ErrNotExist)
}

func TestForgetProfileKeepsAnothersProfile(t *testing.T) {
	root := rootWith(t, map[string]string{smfx.ProfilePath: `<service_bundle type="profile" name="theirs"/>`})
	zonehost.Is(t, smfx.ForgetProfile(root), nil)
	_, err := root.Stat(smfx.ProfilePath)
	zonehost.Is(t, err, nil)
}

func TestPrepareRediscoversLinksAndDropsBackups(t *testing.T) {
	host := zonehost.NewCanned(t)
	const backup = "etc/svc/repository-boot-20270101_000000"
	root, p := bareRoot(t, map[string]string{backup: "old values"})
	p.Booted, p.RediscoverLinks = true, true
	zonehost.Is(t, smfx.New(host.Runner).Prepare(host.Ctx, p), nil)
	if len(host.Calls) != 1 || !strings.HasSuffix(host.Calls[0], "management:default\ndelprop ipmgmtd/first_boot_done\nrefresh") {
		t.Errorf("ran %q", host.Calls)
	}
	_, err := root.Stat(backup)
	zonehost.Is(t, err, nil)

	p.Instances = []smfx.Instance{{FMRI: declared, Remove: []names.Property{"config/password"}}}
	zonehost.Is(t, smfx.New(host.Runner).Prepare(host.Ctx, p), nil)
	_, err = root.Stat(backup)
	zonehost.Is(t, err, fs.ErrNotExist)
}

func TestPrepareKeepsSvccfgInsideTheRoot(t *testing.T) {
	for cause, files := range map[string]map[string]string{
		"is a symlink":         {"etc/svc/repository.db": "-> " + filepath.Join(t.TempDir(), "repository.db")},
		"includes other files": {site + "more.xml": manifest(service("site/early"), `<xi:include href="other.xml"/>`)},
	} {
		host := zonehost.NewCanned(t)
		_, p := bareRoot(t, files)
		p.Instances = []smfx.Instance{{FMRI: early, Properties: text("a")}}
		if err := smfx.New(host.Runner).Prepare(host.Ctx, p); err == nil || !strings.Contains(err.Error(), cause) || len(host.Calls) > 0 {
			t.Errorf("got %v after %q, want an error with %q", err, host.Calls, cause)
		}
	}
}

func TestDryRunOfPrepareNeedsNoRoot(t *testing.T) {
	host := zonehost.NewCanned(t, zonehost.Fails("ran"))
	p := smfx.Preparation{Root: filepath.Join(t.TempDir(), "absent"), Booted: true, Instances: []smfx.Instance{{FMRI: early, Properties: text("a")}}}
	zonehost.Is(t, smfx.New(host.Runner).Prepare(run.WithDryRun(host.Ctx), p), nil)
	if last := host.Calls[len(host.Calls)-1]; !strings.Contains(last, "\napply ") {
		t.Errorf("reported %q", host.Calls)
	}
}
