package smfx

import (
	_ "embed"
	"encoding/xml"
	"testing"

	"github.com/sledctl/sledctl/internal/names"
)

//go:embed testdata/contract.xml
var manifest []byte

// Whatever a manifest says, the profile is either refused or well formed.
func FuzzManifest(f *testing.F) {
	f.Add(manifest)
	f.Add([]byte(`<service_bundle><service name="site/contract"><property_group name="config" type='"&lt;'/></service></service_bundle>`))
	const fmri names.FMRI = "svc:/site/contract:default"
	f.Fuzz(func(t *testing.T, text []byte) {
		b, _ := parseBundle(text)
		catalog := newCatalog([]bundle{b})
		if declared := catalog.Lookup(fmri); declared.Enabled && !declared.Instance {
			t.Errorf("got %+v", declared)
		}
		profile, err := catalog.Profile([]Instance{{FMRI: fmri, Properties: Properties{"config/a": {Type: names.AString}}}})
		if err != nil {
			return
		}
		if written, err := parseBundle(profile); err != nil || written.Name != bundleName || len(written.Services) != 1 {
			t.Errorf("error %v in:\n%s", err, profile)
		}
	})
}

func FuzzProfileKeepsText(f *testing.F) {
	for _, seed := range []string{"", `"/><propval name="x`, "&amp; ]]> <!--", "\r\n\t ", "\x01", "\xff", "é\uFFFD"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		profile, err := new(Catalog).Profile([]Instance{{FMRI: SledAgent, Properties: Properties{"a/b": {names.AString, []string{text}}}}})
		if err != nil {
			return
		}
		var read struct {
			Values []struct {
				Text string `xml:"value,attr"`
			} `xml:"service>instance>property_group>propval"`
		}
		if err := xml.Unmarshal(profile, &read); err != nil || len(read.Values) != 1 || read.Values[0].Text != text {
			t.Errorf("read %q, %v from:\n%s", read, err, profile)
		}
	})
}
