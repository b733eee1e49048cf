package spec

import (
	"crypto/sha256"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// alter gives a leaf some other value.
func alter(leaf reflect.Value) {
	switch {
	case leaf.Kind() == reflect.String:
		leaf.SetString(leaf.String() + "a")
	case leaf.Kind() == reflect.Bool:
		leaf.SetBool(!leaf.Bool())
	case leaf.CanInt():
		leaf.SetInt(leaf.Int() + 1)
	case leaf.CanUint():
		leaf.SetUint(leaf.Uint() + 1)
	case leaf.Kind() == reflect.Map:
		leaf.Set(reflect.ValueOf(map[string]string{"a": "b"}))
	default:
		leaf.Set(reflect.MakeSlice(leaf.Type(), 1, 1))
	}
}

func TestOnlyListedFieldsAreLive(t *testing.T) {
	live := strings.Fields(`Name EachPool MinPools Rollout OnBoot Restart After NeedsTime Labels Caps Packages Files Setup Ready Stopped Paused
		Services.Disabled Services.Properties Data.Properties Data.Was Data.Mount Disks.Properties Disks.SizeBytes Disks.Image`)
	var old Zone
	leaves(reflect.ValueOf(&old).Elem(), "", func(changed string, _ reflect.Value) {
		var before, after Zone
		leaves(reflect.ValueOf(&before).Elem(), "", func(string, reflect.Value) {})
		leaves(reflect.ValueOf(&after).Elem(), "", func(path string, leaf reflect.Value) {
			if path == changed {
				alter(leaf)
			}
		})
		isLive := slices.ContainsFunc(live, func(path string) bool { return strings.HasPrefix(changed+".", path+".") })
		if fields := NeedsReplace(before, after); isLive != (fields == nil) {
			t.Errorf("%s: live is %t, but NeedsReplace gives %q", changed, isLive, fields)
		}
	})
}

func TestChanges(t *testing.T) {
	const (
		nics, swapped = "nics: [{name: a, over: a0}, {name: b, over: a0}]", "nics: [{name: b, over: a0}, {name: a, over: a0}]"
		vm            = "brand: bhyve, "
	)
	for _, test := range []struct {
		old, next, replace string
		disrupts           bool
	}{
		{"pool: a, root: keep", "install_args: -v", "pool install_args root", true},
		{nics + ", devices: [a, b], data: [{name: a}, {name: b}]", swapped + ", devices: [b, a], data: [{name: b}, {name: a}]", "", false},
		{vm + nics, vm + swapped, "nics", true},
		{vm + "disks: {name: a, size: 1G}", vm + "disks: {name: a, size: 2G}", "", false},
		{vm + "disks: {name: a, size: 2G}", vm + "disks: {name: a, size: 1G}", "", false},
		{"data: {name: a}", "data: {name: b, was: a}", "data", true},
		{"data: {name: b, was: a}", "data: {name: b}", "", false},
		{"", "caps: {cpus: 1}, packages: a, setup: a, ready: a, files: {path: /a, content: a}", "", false},
		{"files: {path: /a, content: a, restart: s}", "files: {path: /a, content: b, restart: s}", "", true},
		{"files: {path: /a, content: a, restart: s}", "", "", true},
		{"services: [{fmri: s}, {fmri: t}]", "services: [{fmri: t}, {fmri: s}]", "", false},
		{"services: {fmri: s}", "services: {fmri: s, properties: {g/a: 1}}", "", true},
		{"", "services: {fmri: s}", "", true},
		{"services: {fmri: s}", "", "services", true},
	} {
		old, next := mustLoad(t, "{name: z, "+test.old+"}", nil)[0], mustLoad(t, "{name: z, "+test.next+"}", nil)[0]
		if replace, disrupts := strings.Join(NeedsReplace(old, next), " "), Disrupts(old, next); replace != test.replace || disrupts != test.disrupts {
			t.Errorf("%+v: got %q, %t", test, replace, disrupts)
		}
	}
}

func TestRetiredFollowsFilesDisksAndRenames(t *testing.T) {
	old := Zone{
		Files: []File{{Path: "/a"}, {Path: "/b"}}, Disks: []Disk{{Name: "v", Properties: map[string]string{"sync": "always"}}},
		Data: []Data{{Name: "a", Properties: map[string]string{"quota": "1G", "atime": "off"}}},
	}
	next := Zone{Files: old.Files[1:], Disks: []Disk{{Name: "v"}}, Data: []Data{{Name: "b", Was: "a", Properties: map[string]string{"atime": "off"}}}}
	left := RetiredFile{Path: "/a", SHA256: fmt.Sprintf("%x", sha256.Sum256(old.Files[0].Content))}
	equal(t, Retired{}.After(old, next), Retired{Files: []RetiredFile{left}, Data: map[string][]string{"b": {"quota"}, "v": {"sync"}}})
}
