package facts

import (
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// Hosts keep these, so they may never change.
func TestStoredForms(t *testing.T) {
	sled := World{Ledger: &ledger.State{ID: "L", Host: ledger.Sled}}
	for _, c := range [][2]string{
		{sled.Tag("R", "p/zone/db"), "L:R:p/zone/db"},
		{Stamp{Boot: "boot", Epoch: 2, Digest: "digest"}.String(), "boot:2:digest"},
		{sled.RootUnder("p/crypt", "db"), "p/crypt/sledctl/zone/db"},
		{sled.SafeRoot(ledger.Intent{Root: "p/crypt/zone/db"}), "p/crypt/sledctl/zone/db"},
		{sled.SafeRoot(ledger.Intent{Root: "p/zones/db"}), "p/zones/db"},
		{VolumeUnder("p", "db", "d"), "p/data/db/d"},
		{ZoneOf("p/data/db/d") + ZoneOf("p/zone/web"), "dbweb"},
		{ZoneOf("data/data/db/d") + ZoneOf("data/zone/web") + ZoneOf("p/crypt/data/app/d"), "dbwebapp"},
		{AsideName(&zfsx.Dataset{Name: "p/zone/db", GUID: 255}), "p/zone/db-old-ff"},
		{GeneratedLink("R", "net"), "sledfe0d92639ea829dd27bc_0"},
		{MACOf(ledger.Intent{ID: "R"}, spec.NIC{Name: "net"}), "02:62:fb:15:54:4c"},
		{MACOf(ledger.Intent{MACs: map[string]string{"net": "2:8:20:a:b:c"}}, spec.NIC{Name: "net"}), "02:08:20:0a:0b:0c"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestWhichNamesAreRoots(t *testing.T) {
	for name, want := range map[string]bool{
		"p/zone/a": true, "p/crypt/zone/a": true, "p/sledctl/zone/a": true, "p/crypt/sledctl/zone/a": true,
		"p/zone": false, "zone/a": false, "p/zone/a/b": false, "p/zones/a": false, "p/x/zone/a": false,
	} {
		if IsRootName(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
