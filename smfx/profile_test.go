package smfx_test

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
)

const movedProfile = "etc/svc/profile/site/image-site.xml"

func profileOf(t *testing.T, instances ...smfx.Instance) []byte {
	t.Helper()
	profile, err := readCatalog(t, rootWith(t, map[string]string{site + "a.xml": string(contractManifest)})).Profile(instances)
	zonehost.Is(t, err, nil)
	return profile
}

func TestProfileIsTheSameInAnyOrder(t *testing.T) {
	instances := []smfx.Instance{
		{FMRI: "svc:/site/contract:z"},
		{FMRI: broken},
		{FMRI: declared, Enabled: true, Properties: smfx.Properties{
			"tuning/on": value(names.Boolean, "1"), "new/list": value(names.AString, "<a>\n", `"`), "new/none": value(names.Count),
		}},
	}
	for range 2 {
		zonehost.Equal(t, string(profileOf(t, instances...)), `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="profile" name="sledctl">
  <service name="site/contract" type="service" version="1">
    <instance name="default" enabled="true">
      <property_group name="new" type="application">
        <property name="list" type="astring">
          <astring_list>
            <value_node value="&lt;a&gt;&#xA;"/>
            <value_node value="&#34;"/>
          </astring_list>
        </property>
        <property name="none" type="count"/>
      </property_group>
      <property_group name="tuning" type="com.example,knobs">
        <propval name="on" type="boolean" value="true"/>
      </property_group>
    </instance>
    <instance name="z" enabled="false">
    </instance>
  </service>
  <service name="site/contract-broken" type="service" version="1">
    <instance name="default" enabled="false">
    </instance>
  </service>
</service_bundle>
`)
		slices.Reverse(instances)
	}
}

func TestProfilesAreValid(t *testing.T) {
	dtd := testhost.Shared(t, "illumos", "dtd", "service_bundle.dtd.1")
	if _, err := exec.LookPath("xmllint"); err != nil {
		t.Skip("xmllint is not installed")
	}
	documents := [][]byte{contractManifest, profileOf(t)}
	// Every type has its own list element, so each is tried with no value, one and several.
	for count := range 3 {
		properties := awkward()
		for name, v := range properties {
			if len(v.Values) > 0 {
				properties[name] = value(v.Type, slices.Repeat(v.Values[:1], count)...)
			}
		}
		documents = append(documents, profileOf(t, smfx.Instance{FMRI: declared, Properties: properties}, smfx.Instance{FMRI: web}))
	}
	for _, document := range documents {
		xmllint := exec.CommandContext(t.Context(), "xmllint", "--noout", "--nonet", "--dtdvalid", dtd, "-")
		xmllint.Stdin = bytes.NewReader(document)
		if out, err := xmllint.CombinedOutput(); err != nil {
			t.Errorf("%v: %s\n%s", err, out, document)
		}
	}
}

func TestProfileRefusals(t *testing.T) {
	with := func(name names.Property, v smfx.Value) []smfx.Instance {
		return []smfx.Instance{{FMRI: web, Properties: smfx.Properties{name: v}}}
	}
	for cause, instances := range map[string][]smfx.Instance{
		"twice":             {{FMRI: web}, {FMRI: broken}, {FMRI: web}},
		"whole FMRI":        {{FMRI: "web"}},
		"property name":     with(`a/"b`, value(names.AString)),
		"not an SMF type":   with("a/b", value("x><y")),
		"control character": with("a/b", value(names.AString, "\x1b")),
		"limit is 4094":     with("a/b", value(names.AString, strings.Repeat("x", 4095))),
		"general/enabled":   {{FMRI: web, Properties: enabled}},
	} {
		if _, err := new(smfx.Catalog).Profile(instances); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}

func wantFile(t *testing.T, root *os.Root, name, want string) {
	t.Helper()
	got, err := root.ReadFile(name)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, string(got), want)
}

func TestWriteProfileKeepsTheImagesOwn(t *testing.T) {
	const shipped = `<service_bundle type="profile" name="image"><!-- name="sledctl" --></service_bundle>`
	for name, files := range map[string]map[string]string{
		"file": {smfx.ProfilePath: shipped},
		"link": {smfx.ProfilePath: "-> site_a.xml", "var/svc/profile/site_a.xml": shipped},
	} {
		t.Run(name, func(t *testing.T) {
			root := rootWith(t, files)
			for _, profile := range [][]byte{profileOf(t), profileOf(t, smfx.Instance{FMRI: web})} {
				zonehost.Is(t, smfx.WriteProfile(root, profile), nil)
				wantFile(t, root, smfx.ProfilePath, string(profile))
				wantFile(t, root, movedProfile, shipped)
				info, err := root.Lstat(smfx.ProfilePath)
				zonehost.Is(t, err, nil)
				zonehost.Equal(t, info.Mode(), fs.FileMode(0o600))
			}
		})
	}
}

func TestWriteProfileFollowsNoSymlink(t *testing.T) {
	outside := rootWith(t, map[string]string{"victim": "untouched"})
	for _, tc := range []struct {
		files   map[string]string
		refused bool
	}{
		{map[string]string{}, false},
		{map[string]string{smfx.ProfilePath: "-> " + outside.Name() + "/victim"}, false},
		{map[string]string{smfx.ProfilePath: "-> ../../../opt/victim"}, false},
		{map[string]string{smfx.ProfilePath + ".new": "-> ../../../opt/victim"}, false},
		{map[string]string{smfx.ProfilePath: "theirs", movedProfile: "-> ../../../../opt/victim"}, false},
		{map[string]string{"var": "-> " + outside.Name()}, true},
		{map[string]string{"var/svc/profile": "-> ../../opt"}, true},
		{map[string]string{smfx.ProfilePath: "theirs", "etc": "-> " + outside.Name()}, true},
		{map[string]string{smfx.ProfilePath + "/file": ""}, true},
	} {
		tc.files["opt/victim"] = "untouched"
		root := rootWith(t, tc.files)
		if err := smfx.WriteProfile(root, []byte("ours")); (err != nil) != tc.refused {
			t.Errorf("%v gave %v", tc.files, err)
		} else if err == nil {
			wantFile(t, root, smfx.ProfilePath, "ours")
		}
		for dir, within := range map[string]*os.Root{".": outside, "opt": root} {
			entries, err := fs.ReadDir(within.FS(), dir)
			zonehost.Is(t, err, nil)
			zonehost.Equal(t, len(entries), 1)
			wantFile(t, within, dir+"/victim", "untouched")
		}
	}
}
