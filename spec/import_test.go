package spec_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/test/randomzone"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// reloaded writes specs and reads them again, as an operator who saves an import does.
func reloaded(t rapid.TB, zones ...spec.Imported) (string, []spec.Zone) {
	t.Helper()
	text, err := spec.MarshalImported(zones)
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := spec.Load(spec.Source{Paths: []string{"-"}, Stdin: bytes.NewReader(text)})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return string(text), loaded
}

func TestImportLosesNothing(t *testing.T) {
	around := spec.Surroundings{
		VNICs: map[string]spec.NIC{"z_0": {Over: "igb0", VLAN: 7, MAC: "02:08:20:00:09:09"}},
		Zvols: map[string]spec.Disk{"tank/z/disk0": {SizeBytes: 20 << 30}},
	}
	rapid.Check(t, func(t *rapid.T) {
		c := randomzone.Config(t, "z")
		imported, err := spec.FromConfig("z", c, around)
		if err != nil {
			t.Fatal(err)
		}
		text, loaded := reloaded(t, imported)
		zone, err := loaded[0].WithDefaults("")
		if err != nil {
			t.Fatal(err)
		}
		zone = zone.Expand(spec.Bindings{Name: "z"})
		got, want := zone.Config(spec.Bindings{}).Without("autoboot"), c.Without("autoboot", "zonepath")
		if !got.Equal(want) {
			t.Fatalf("%s\n%s", cmp.Diff(want.Resources, got.Resources)+cmp.Diff(want.Properties, got.Properties), text)
		}
		if starts := zone.OnBoot == spec.StartOnBoot; starts != (c.Properties["autoboot"] == "true") || zone.Zonepath != "/zones/z" || zone.Root != spec.Keep {
			t.Fatalf("autoboot=%s gave\n%s", c.Properties["autoboot"], text)
		}
	})
}

func TestImportFile(t *testing.T) {
	paths, err := filepath.Glob("testdata/import/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatal("no test data", err)
	}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file, want := archive.Files[0], string(archive.Files[1].Data)
		windows := bytes.ReplaceAll(bytes.TrimSpace(file.Data), []byte("\n"), []byte("\r\n"))
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(windows)
		if err != nil {
			t.Fatal(err)
		}
		for _, data := range [][]byte{file.Data, append([]byte("\ufeff"), windows...), wide} {
			zones, err := spec.ImportFile(file.Name, data, "")
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := reloaded(t, zones...); got != want {
				t.Errorf("%s (-want +got):\n%s", path, cmp.Diff(want, got))
			}
		}
	}
}

func TestImportFileTakesAName(t *testing.T) {
	for text, zonepath := range map[string]string{
		"set zonename=other; set zonepath=/zones/a":         "/zones/a",
		`{"zonepath": "/zones/__ZONENAME__"}`:               "/zones/mine",
		"mine: {zonepath: /m}\nother: {zonepath: /zones/o}": "/m",
	} {
		zones, err := spec.ImportFile("-", []byte(text), "mine")
		if err != nil || len(zones) != 1 || zones[0].Zone.Name != "mine" || zones[0].Zone.Zonepath != zonepath {
			t.Errorf("%s: got %+v, %v", text, zones, err)
		}
	}
}

func TestImportFileErrors(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                                               "f.json: no zone is defined here: the input is empty",
		"set zonepath=/caf\xe9":                                     "f.json: the file is not valid UTF-8",
		"create\nset brand=lx":                                      "f.json: this is not a zone's whole configuration: it sets no zonepath",
		"set zonepath=/a\nadd net":                                  "f.json:2: this net has no end",
		"set zonepath=/a; set ip-type=own":                          `f.json: ip-type: "own" is not exclusive or shared`,
		"<zone>\n<attr></zone>":                                     "f.json:2: not valid XML",
		"{\n\"a\": \"1\"\n\"b\": 2}":                                "f.json:3: not valid JSON",
		"zonepath=\"/a\"\nbrand=lx":                                 "f.json:2: not valid TOML",
		"zonepath: /a\nmemory: 1G":                                  "f.json:2: memory: zadm has no such key here",
		"zonepath: /a\nzonepath: /b":                                "f.json:2: zonepath: the key is there twice",
		"zonepath: /a\nautoboot: maybe":                             `f.json:2: autoboot: "maybe" is not true or false`,
		"zonepath: /a\nnet: [{over: igb0}]":                         "f.json:2: net[0]: physical is not set",
		"zonepath: /a\n---\nzonepath: /b":                           "f.json:3: a second document starts here",
		"zonepath: /zones/__ZONENAME__":                             "f.json:1: zonepath: this is a template; give the zone's name",
		"a: {zonepath: /a}\nb: {brand: lx}":                         "f.json: zone b: this is not a zone's whole configuration",
		"a=" + strings.Repeat("[", 20000):                           "f.json: the file has more than 20000 keys, dots and brackets",
		"// a VM\n{\"zonepath\": \"/a\"}":                           "f.json:1: not valid JSON",
		"zonepath: /a\ndevice: [" + strings.Repeat("a,", 501) + "]": "f.json: the zone has more than 500 resources",
		strings.Repeat("#", 1<<20) + "\nexit":                       "f.json: the file is larger than 1 MiB",
	} {
		if _, err := spec.ImportFile("f.json", []byte(text), ""); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestImportTakesALinkFromTheHost(t *testing.T) {
	c := script(t, "create -t sparse; add net; set physical=z0; end; add net; set physical=igb1; end").WithAttr(zonecfg.OwnerAttr, "x")
	zone, err := spec.FromConfig("z", c, spec.Surroundings{VNICs: map[string]spec.NIC{"z0": {Over: "igb0", VLAN: 7, MAC: "02:08:20:00:00:01"}}})
	want := spec.Zone{Name: "z", Brand: "sparse", Root: spec.Keep, NICs: []spec.NIC{
		{Name: "net0", Link: "z0", Over: "igb0", VLAN: 7, MAC: "02:08:20:00:00:01"}, {Name: "net1", Link: "igb1"},
	}}
	if diff := cmp.Diff(spec.Imported{Zone: want}, zone); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
