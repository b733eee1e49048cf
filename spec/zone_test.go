package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/names"
)

func TestExpand(t *testing.T) {
	set := fullZone()
	set.After = []string{"other_${pool}"}
	bindings := Bindings{
		Name: "crucible_p", Pool: "p", Index: 3, Data: map[string]string{"regions": "p/${name}"}, NICs: map[string]string{"underlay": "v0"},
	}
	want := fullZone()
	want.Name, want.After = "crucible_p", []string{"other_${pool}"}
	want.NICs[0].MAC, want.NICs[0].Addresses[0] = "2:8:20:0:0:3", "10.0.0.3/24"
	want.Services[0].FMRI = "svc:/oxide/agent:a3"
	want.Services[0].Properties[0].Values[0], want.Services[0].Properties[1].Values[0] = "v0", "p/${name}"
	got := set.Expand(bindings)
	equal(t, got, want)
	if err := got.Check(); err != nil {
		t.Error(err)
	}

	got.Labels["role"], got.Data[0].Properties["quota"], got.Images[0].Path, got.Mounts[0].Dir = "", "", "", ""
	got.Services[0].Properties[3].Values[0] = ""
	set.After = fullZone().After
	equal(t, set, fullZone())

	bindings.Index = 256
	equal(t, fmt.Sprint(set.Expand(bindings).Check()), `nics[0].mac: "2:8:20:0:0:256" is not a MAC address such as 2:8:20:46:d4:ba`+"\n"+
		`nics[0].address: "10.0.0.256/24" is not an IP address such as 192.0.2.7/24 or fd00::7/64`)
}

func TestMemberName(t *testing.T) {
	set := Zone{Name: "c${index}_${pool}", EachPool: "*"}
	if name, err := set.MemberName("tank", 2); name != "c2_tank" || err != nil {
		t.Errorf("got %q, %v", name, err)
	}
	for _, pool := range []string{"a:b", strings.Repeat("p", 61)} {
		if name, err := set.MemberName(pool, 1); err == nil {
			t.Errorf("got %q", name)
		}
	}
}

func TestWithDefaults(t *testing.T) {
	for _, test := range []struct{ zone, want Zone }{
		{Zone{}, Zone{Brand: "omicron1", Root: Disposable, OnBoot: StartOnBoot}},
		{Zone{Brand: "sparse"}, Zone{Brand: "sparse", Root: Keep, OnBoot: StartOnBoot}},
		{Zone{Root: Keep, OnBoot: StopOnBoot}, Zone{Brand: "omicron1", Root: Keep, OnBoot: StopOnBoot}},
	} {
		got, err := test.zone.WithDefaults("omicron1")
		equal(t, got, test.want)
		equal(t, err, nil)
	}
	_, err := Zone{Images: []Image{{Path: "/a"}}}.WithDefaults("sparse")
	equal(t, problemsOf(t, err)[0].Field, "images")
	_, err = Zone{InstallArgs: []string{"-e"}}.WithDefaults("omicron1")
	equal(t, problemsOf(t, err)[0].Field, "install_args")
}

func TestCycle(t *testing.T) {
	equal(t, Cycle(map[string][]string{"a": {"b", "c"}, "b": {"c", "absent"}}), nil)
	equal(t, Cycle(map[string][]string{"a": {"a"}}), []string{"a", "a"})
	equal(t, Cycle(map[string][]string{"a": {"b"}, "b": {"d", "c"}, "c": {"b"}}), []string{"b", "c", "b"})
}

func TestRetired(t *testing.T) {
	zones := mustLoad(t, `
- {name: a, data: {name: d, properties: {quota: 1G, atime: off}}, services: [{fmri: s, properties: {g/a: 1, g/b: 1}}, {fmri: t}]}
- {name: b, data: {name: d, properties: {atime: off}}, services: {fmri: s, properties: {g/a: 1}}}
- {name: c, data: {name: d}, services: {fmri: s}}
`, nil)
	first := Retired{}.After(zones[0], zones[1])
	second := first.After(zones[1], zones[2])
	dropped := RetiredService{FMRI: "svc:/t:default", Dropped: true}
	equal(t, first, Retired{
		Services: []RetiredService{{FMRI: "svc:/s:default", Properties: []names.Property{"g/b"}}, dropped},
		Data:     map[string][]string{"d": {"quota"}},
	})
	equal(t, second, Retired{
		Services: []RetiredService{{FMRI: "svc:/s:default", Properties: []names.Property{"g/a", "g/b"}}, dropped},
		Data:     map[string][]string{"d": {"atime", "quota"}},
	})
	equal(t, second.After(zones[2], zones[2]), second)
	equal(t, second.After(zones[2], zones[0]), Retired{})
}

func TestDiff(t *testing.T) {
	equal(t, Diff(fullZone(), fullZone()), "")
	for want, change := range map[string]func(token *Property){
		"+        value: (hidden, changed)\n": func(token *Property) { token.Values = []string{"s3cret2"} },
		"+      config/token: (hidden)\n":     func(token *Property) { token.Secret = false },
		"+        type: ustring\n":            func(token *Property) { token.Type = names.UString },
	} {
		next := fullZone()
		change(&next.Services[0].Properties[5])
		if diff := Diff(fullZone(), next); !strings.Contains(diff, want) || strings.Contains(diff+Diff(next, fullZone()), "s3cret") {
			t.Errorf("want %q and no secret in:\n%s", want, diff)
		}
	}
}
