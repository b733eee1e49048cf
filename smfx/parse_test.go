package smfx

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/internal/names"
)

const (
	svcsOutput = "global           online         -             svc:/a:default\n" +
		"a_zone_with_a_very_long_name online         disabled      svc:/a:default\n" +
		"a_zone_with_a_very_long_name -              -             svc:/a:new\n"
	svcpropOutput = "config/none astring \n" +
		`config/list astring a\ b "" \"\" c\\` + "\n" +
		"config/lines ustring one\\\nconfig/forged\\ astring\\ x\\\n\n" +
		"general/enabled boolean true\n"
)

func parseStates(text string) (map[string]map[names.FMRI]Status, error) {
	zones := map[string]map[names.FMRI]Status{}
	for line := range strings.Lines(text) {
		if err := addState(zones, line, nil); err != nil {
			return nil, err
		}
	}
	return zones, nil
}

func TestParseStates(t *testing.T) {
	got, err := parseStates(svcsOutput)
	want := map[string]map[names.FMRI]Status{
		"global":                       {"svc:/a:default": {Online, false}},
		"a_zone_with_a_very_long_name": {"svc:/a:default": {Online, true}, "svc:/a:new": {Unseen, false}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
	for _, bad := range []string{"z online svc:/a:b\n", "\n"} {
		if states, err := parseStates(bad); err == nil {
			t.Errorf("%q gave %v", bad, states)
		}
	}
}

func TestParseProperties(t *testing.T) {
	got, err := parseProperties(svcpropOutput)
	want := Properties{
		"config/none":     {names.AString, nil},
		"config/list":     {names.AString, []string{"a b", "", `""`, `c\`}},
		"config/lines":    {names.UString, []string{"one\nconfig/forged astring x\n"}},
		"general/enabled": {names.Boolean, []string{"true"}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("error %v; (-want +got):\n%s", err, diff)
	}
	for _, bad := range []string{"a/b astring x", "a/b astring x\\\n", `a/b astring x\`, "a/b\n", "a astring x\n"} {
		if properties, err := parseProperties(bad); err == nil {
			t.Errorf("%q gave %v", bad, properties)
		}
	}
}

func FuzzParseStates(f *testing.F) {
	f.Add(svcsOutput)
	f.Fuzz(func(t *testing.T, text string) {
		zones, _ := parseStates(text)
		for zone, instances := range zones {
			for fmri, status := range instances {
				if zone == "" || status.State == "" || !strings.Contains(text, string(fmri)) {
					t.Errorf("found %q in %q: %+v", fmri, zone, status)
				}
			}
		}
	})
}

// Any text must be survived as output, and read back exactly as a value that svcprop escaped.
func FuzzParseProperties(f *testing.F) {
	for _, seed := range []string{svcpropOutput, "", `""`, `\`, "\n", " ;&()|^<>'`\t$*#=\r"} {
		f.Add(seed)
	}
	special := regexp.MustCompile("[;&()|^<>\\\\\"'` \t\n]")
	f.Fuzz(func(t *testing.T, text string) {
		if properties, _ := parseProperties(text); len(properties) > strings.Count(text, "\n") {
			t.Errorf("found %v", properties)
		}
		printed := special.ReplaceAllString(text, `\$0`)
		if text == "" {
			printed = `""`
		}
		got, err := parseProperties("a/b astring " + printed + " " + printed + "\n")
		if diff := cmp.Diff(Properties{"a/b": {names.AString, []string{text, text}}}, got); err != nil || diff != "" {
			t.Errorf("error %v; (-want +got):\n%s", err, diff)
		}
	})
}

// A group's type is the zone's to choose, and goes into a batch.
func FuzzParseGroups(f *testing.F) {
	for _, seed := range []string{"config  application\nrestarter  framework\tNONPERSISTENT\n", "config a\"b\n", "config a/b\n", "config x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		types, _ := parseGroups(text)
		if kind, err := types.of("config"); err == nil && (kind == "" || strings.ContainsAny(kind, " \t\n\"#=()>/")) {
			t.Errorf("the type %q is not one word", kind)
		}
	})
}

// Apply's loop ends only because each resumption is shorter.
func FuzzResume(f *testing.F) {
	for _, seed := range []string{"2): Instance already exists.", "1): ", "-1): Instance already exists.", "4): x"} {
		f.Add("svccfg (<stdin>, line " + seed)
	}
	batch := []statement{{text: "select a"}, {"add b", "Instance already exists."}, {text: "refresh"}}
	f.Fuzz(func(t *testing.T, stderr string) {
		rest, ok := resume(batch, stderr)
		if ok && (len(rest) != 2 || rest[0] != batch[0] || rest[1] != batch[2]) {
			t.Errorf("resumed with %v", rest)
		}
	})
}

func BenchmarkParseStates1000(b *testing.B) {
	var text strings.Builder
	for i := range 1000 {
		for _, fmri := range []names.FMRI{ManifestImport, "svc:/oxide/crucible/agent:default", "svc:/oxide/zone-network-setup:default"} {
			fmt.Fprintf(&text, "crucible_%-7d %-15s %-13s %s\n", i, Online, "-", fmri)
		}
	}
	for b.Loop() {
		if _, err := parseStates(text.String()); err != nil {
			b.Fatal(err)
		}
	}
}
