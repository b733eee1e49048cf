package spec

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func loadText(text string, vars map[string]string) ([]Zone, error) {
	return Load(Source{Paths: []string{"-"}, Stdin: strings.NewReader(text), Vars: vars})
}

func mustLoad(t testing.TB, text string, vars map[string]string) []Zone {
	t.Helper()
	zones, err := loadText(text, vars)
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return zones
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const fullSpec = `name: crucible_${pool}
each_pool: "oxp_*"
min_pools: 10
brand: omicron1
images: [/i/crucible.tar.gz]
root: disposable
on_boot: start
after: [dns]
needs_time: true
labels: {role: storage}
caps: {cpus: 0.29, memory: 4G}
limitpriv: [default, "!sys_time"]
devices: ["/dev/vmm/*"]
mounts: [{source: /opt/shared, dir: /shared, read_only: true}]
nics:
  - {name: underlay, over: underlay0, mtu: 9000, vlan: 7, mac: "2:8:20:0:0:${index}", address: "10.0.0.${index}/24", gateway: 10.0.0.254}
data:
  - {name: regions, mount: /data, pool: tank, properties: {quota: 1T}}
services:
  - fmri: oxide/agent:a${index}
    enabled: false
    properties:
      config/dataset: ${data.regions}
      config/datalink: ${nic.underlay}
      config/peers: [a, b]
      config/none: []
      config/port: {type: count, value: 32345}
      config/token: {value: s3cret, secret: true}
`

func fullZone() Zone {
	return Zone{
		Name: "crucible_${pool}", EachPool: "oxp_*", MinPools: 10, Brand: "omicron1", Images: []Image{{Path: "/i/crucible.tar.gz"}},
		Root: Disposable, OnBoot: StartOnBoot, After: []string{"dns"}, NeedsTime: true, Labels: map[string]string{"role": "storage"},
		Caps: Caps{CPUPercent: 29, MemoryBytes: 4 << 30}, LimitPriv: []string{"default", "!sys_time"}, Devices: []string{"/dev/vmm/*"},
		Mounts: []Mount{{Source: "/opt/shared", Dir: "/shared", ReadOnly: true}},
		NICs: []NIC{{
			Name: "underlay", Over: "underlay0", MTU: 9000, VLAN: 7, MAC: "2:8:20:0:0:${index}", Addresses: []string{"10.0.0.${index}/24"}, Gateways: []string{"10.0.0.254"},
		}},
		Data: []Data{{Name: "regions", Mount: "/data", Pool: "tank", Properties: map[string]string{"quota": "1T"}}},
		Services: []Service{{FMRI: "svc:/oxide/agent:a${index}", Disabled: true, Properties: []Property{
			{Name: "config/datalink", Values: []string{"${nic.underlay}"}},
			{Name: "config/dataset", Values: []string{"${data.regions}"}},
			{Name: "config/none", Values: []string{}},
			{Name: "config/peers", Values: []string{"a", "b"}},
			{Name: "config/port", Type: "count", Values: []string{"32345"}},
			{Name: "config/token", Values: []string{"s3cret"}, Secret: true},
		}}},
	}
}

func TestLoadEveryField(t *testing.T) {
	equal(t, mustLoad(t, fullSpec, nil), []Zone{fullZone()})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "name: a\nneeds_time: true\nlabels: {k: a/😀}\ncaps: {cpus: 2, memory: 4G}\nlimitpriv: [default, b]\n" +
		"data: [{name: d, properties: {quota: 4G}}]\nservices: [{fmri: 'svc:/s/t:default'}]\n"
	const asJSON = "{\n\t\"name\": \"a\", \"needs_time\": true, \"pool\": null, \"labels\": {\"k\": \"a\\/\\ud83d\\ude00\"},\n" +
		`"caps": {"cpus": 2.0, "memory": 4294967296}, "limitpriv": ["default", "b"], "$schema": "s.json",` +
		`"data": [{"name": "d", "properties": {"quota": "4G"}}], "services": [{"fmri": "s/t"}]}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	want := mustLoad(t, plain, nil)
	for name, text := range map[string]string{
		"CRLF":            swap("\n", "\r\n"),
		"BOM":             "\ufeff" + plain,
		"UTF-16":          utf16,
		"comments":        "# top\n" + swap("\n", " # why\n\n"),
		"empty documents": "---\n---\n# none\n---\n" + plain + "...\n---\n",
		"list":            "- " + swap("\n", "\n  "),
		"GiB":             swap("4G", "4GiB"),
		"lower case":      swap("4G", "4g", "true", "yes"),
		"quoted":          swap("2", `"2"`, "true", `"True"`),
		"exponent":        swap("2", "0.2e1"),
		"short FMRI":      swap("svc:/s/t:default", "s/t"),
		"no instance":     swap(":default", ""),
		"one for a list":  swap("[default, b]", "default,b", "[{fmri", "{fmri", "'}]", "'}"),
		"blank fields":    plain + "pool:\nimages: []\nnics: ~\n",
		"variables":       swap("2", `"${var.n}"`, "true", "${var.b}"),
		"JSON":            asJSON,
		"JSON list":       "\ufeff\t[" + asJSON + "]\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, mustLoad(t, text, map[string]string{"n": "2", "b": "true", "unused": "x"}), want)
		})
	}
}

func TestValuesKeepTheirText(t *testing.T) {
	for typed, want := range map[string]string{
		"010": "010", "no": "no", "1.10": "1.10", "1e3": "1e3", "0x1F": "0x1F", "null": "null", "~": "~", "2001-01-01": "2001-01-01",
		"12:30": "12:30", `""`: "", `"a;\"b\"\n$(c) <&>"`: "a;\"b\"\n$(c) <&>", "-x": "-x", "$$ $a": "$$ $a", "<<": "<<",
		"$${name}": "${name}", "$$${name}": "$z", "$$$${": "$${", "${name}}": "z}",
		"${var.tricky}": "${name}$", "${var.tricky}${name}": "${name}$z", "${var.tricky}{name}": "${name}${name}",
	} {
		zone := mustLoad(t, "name: z\nservices:\n- fmri: s\n  properties:\n    g/p: "+typed, map[string]string{"tricky": "${name}$"})[0]
		equal(t, zone.Expand(Bindings{Name: "z"}).Services[0].Properties[0].Values, []string{want})
	}
	zone := mustLoad(t, `{"name": "z", "labels": {"a": 1.10, "b": 12345678901234567890123}}`, nil)[0]
	equal(t, zone.Labels, map[string]string{"a": "1.10", "b": "12345678901234567890123"})
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	zones := mustLoad(t, `
x-a: &a {pool: first, labels: &labels {k: v}}
x-b: &b {pool: second, root: keep, needs_time: true}
---
- {root: disposable, <<: [*a, *b], name: one}
- {name: two, labels: {<<: *labels, j: w}}
`, nil)
	equal(t, zones, []Zone{
		{Name: "one", Pool: "first", Root: Disposable, NeedsTime: true, Labels: map[string]string{"k": "v"}},
		{Name: "two", Labels: map[string]string{"k": "v", "j": "w"}},
	})
}

func TestFolder(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"b.yml": "name: b\nimages: ../x.tar.gz", "a.yaml": "name: a", "c.JSON": `{"name": "c"} {"name": "d"}`, "empty.yaml": "# later",
		".hidden.yaml": "{", "a.yaml~": "{", "notes.txt": "{", "sub.yaml/e.yaml": "{",
	})
	t.Chdir(dir)
	zones, err := Load(Source{Paths: []string{".", "-"}, Stdin: strings.NewReader("name: f\nimages: [y.tar.gz]")})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, zones, []Zone{
		{Name: "a"}, {Name: "b", Images: []Image{{Path: filepath.Join(filepath.Dir(dir), "x.tar.gz")}}}, {Name: "c"}, {Name: "d"},
		{Name: "f", Images: []Image{{Path: filepath.Join(dir, "y.tar.gz")}}},
	})
}

func TestBadPaths(t *testing.T) {
	t.Chdir(writeFiles(t, map[string]string{
		"a.yaml": "name: a", "b.yaml": "\nname: a", "none/x.txt": "", "empty.yaml": "", "c.json": "{\n\"name\": \"c\",\n}",
	}))
	_, err := Load(Source{Paths: []string{"a.yaml", "b.yaml", "none", "empty.yaml", "gone.yaml", "c.json"}})
	equal(t, strings.Split(fmt.Sprint(err), "\n"), []string{
		`b.yaml:2: name: "a" is already defined at a.yaml:1`,
		"none: the folder has no *.yaml, *.yml or *.json file",
		"empty.yaml: no zone is defined here: the input is empty",
		"gone.yaml: cannot read it: no such file or directory",
		"c.json:3: not valid JSON: invalid character '}' looking for beginning of object key string; " +
			"JSON has no comments, trailing commas or bare words, but a .yaml file may",
	})
}

func repeat(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLimits(t *testing.T) {
	bomb := "name: a\nx-0: &a0 [a, a]\n"
	for i := range 25 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	big := strings.Repeat("a", 1<<20)
	for text, want := range map[string]string{
		strings.Repeat("#"+big, 17):                                             "larger than 16 MiB",
		"[" + strings.Repeat("a,", maxMarks):                                    "punctuation marks",
		repeat(maxMarks/100+1, "%%TAG !a%d! b\n"):                               "punctuation marks",
		strings.Repeat("- ", maxMarks+1):                                        "punctuation marks",
		strings.Repeat("#\n---\n", maxMarks):                                    "punctuation marks",
		`{"a": [` + strings.Repeat("[],", 3*maxZoneValues) + "1]}":              "more than 50000 values",
		repeat(3, "---\nx-a: &a%d ["+strings.Repeat("a,", maxAnchored/3)+"]\n"): "anchors hold more",
		"name: " + big + big + "a":                                              "larger than 2 MiB",
		"name: " + strings.Repeat("${pool}", maxZoneValues+1):                   "more than 50000 variables",
		repeat(maxZones+1, "- name: z%d\n"):                                     "more than 10000 zones",
		"name: " + strings.Repeat("[", 100_000):                                 "nested more than 32",
		strings.Repeat("[", 99) + strings.Repeat("]", 99):                       "nested more than 32",
		"&a {name: a, <<: *a}":                                                  "nested more than 32",
		bomb:                                                                    "more than 50000 values",
		"x-a: &a " + big + "\n" + repeat(99, "x-%d: *a\n"):                      "larger than 64 MiB",
		"name: " + strings.Repeat("${var.big}", 99):                             "larger than 64 MiB",
		repeat(maxProblems+50, "- {name: z%d, root: bad}\n"):                    "stopped after 200 problems",
	} {
		if _, err := loadText(text, map[string]string{"big": big}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %.300v, want %q", text, err, want)
		}
	}
	equal(t, len(mustLoad(t, repeat(maxZones, "- name: z%d\n"), nil)), maxZones)
}

func TestExamples(t *testing.T) {
	vars := map[string]string{"prefix": "fd00:1122:3344:101", "id": "7b24c1d0", "address": "fd00::9", "token": "t"}
	for file, want := range map[string][]string{
		"storage-sled.yaml": {"dns", "ntp", "cockroachdb", "crucible_${pool}"}, "vm.yaml": {"vm-7b24c1d0"}, "omnios-web.yaml": {"www"},
	} {
		zones, err := Load(Source{Paths: []string{filepath.Join("..", "examples", file)}, Vars: vars})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, zone := range zones {
			if _, err := zone.WithDefaults("omicron1"); err != nil {
				t.Error(err)
			}
			got = append(got, zone.Name)
		}
		equal(t, got, want)
	}
}

func BenchmarkLoad5000(b *testing.B) {
	text := repeat(5000, "---\n"+strings.Replace(fullSpec, "crucible_", "z%d_", 1))
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		mustLoad(b, text, nil)
	}
}

// BenchmarkRefusal shows what the largest inputs allocate before they are refused, which bounds their peak.
func BenchmarkRefusal(b *testing.B) {
	const size = 16<<20 - 16
	for name, text := range map[string]string{
		"brackets": "name: " + strings.Repeat("[", size),
		"json":     strings.Repeat("[", size),
		"items":    strings.Repeat("- a\n", size/4),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := loadText(text, nil); err == nil {
					b.Fatal("it was accepted")
				}
			}
		})
	}
}

func BenchmarkExpand(b *testing.B) {
	zone := fullZone()
	bindings := zone.standIns()
	for b.Loop() {
		zone.Expand(bindings)
	}
}
