package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

var (
	unplaced = Change(func(h *Host) { h.Record.Pool, h.Record.Root, h.Record.Volumes = ledger.Pool{}, "", nil })
	// secondPool has more room than the first.
	secondPool = All(Foreign("q"), func(h *Host) {
		h.Storage.Imported = append(h.Storage.Imported, zfsx.Pool{Name: "q", GUID: 8, Health: zfsx.Online, Free: 9})
	})
	asSet = All(unplaced, func(h *Host) {
		h.Record.Spec.Name, h.Record.Spec.EachPool = "m${index}", "*"
	})
)

func TestPlacement(t *testing.T) {
	zonepath := func(path string) Change { return Spec(func(z *spec.Zone) { z.Zonepath = path }) }
	for name, c := range map[string]struct {
		host Change
		want string
	}{
		"the emptier pool":       {All(), "q/zone/db"},
		"a sled":                 {Sled, "q/sledctl/zone/db"},
		"a named pool":           {Spec(func(z *spec.Zone) { z.Pool = "p" }), Root},
		"a pool that is away":    {Spec(func(z *spec.Zone) { z.Pool = "r" }), "wait for pool"},
		"not a locked pool":      {Edit("q", func(d *zfsx.Dataset) { d.KeyMissing = true }), Root},
		"where the template is":  {ReadyTemplate, Root},
		"crypt":                  {All(WantsData, Foreign("q/crypt")), "q/crypt/zone/db q/crypt/data/db/d"},
		"outside crypt":          {All(WantsData, Foreign("q/crypt"), Spec(func(z *spec.Zone) { z.Data[0].Unencrypted = true })), "q/crypt/zone/db q/data/db/d"},
		"a sled's pool lacks it": {All(Sled, Foreign("p/crypt"), Spec(func(z *spec.Zone) { z.Pool = "q" })), "wait for dataset"},
		"so another is chosen":   {All(Sled, Foreign("p/crypt")), "p/crypt/sledctl/zone/db"},
		"beside its old data":    {HasData, Root + " " + Volume},
		"a pool may hide data":   {All(WantsData, Unlisted), "wait for pool"},
		"it has none to hide":    {Unlisted, "q/zone/db"},
		"its data is on a pool that is away": {All(WantsData, func(h *Host) {
			h.World.Ledger.Shared["r/data/db/d"] = ledger.Shared{Dataset: "r/data/db/d", Kind: ledger.Kept, Pool: ledger.Pool{Name: "r", GUID: 9}}
		}), "wait for pool"},
		"a zonepath":             {zonepath("/p/zone/x"), "p/zone/x"},
		"a zonepath in a folder": {zonepath("/p/zone/x/y"), "wait for dataset"},
	} {
		h := New(secondPool, c.host, unplaced)
		in, o := plan.NewPlacer(h.World, h.Storage).Place(h.Record.Intent, "key")
		got := in.Root
		for _, volume := range in.Volumes {
			got += " " + volume.Dataset
		}
		if o != nil {
			got = Summary(plan.Blocked(ledger.Running, o))
		}
		if got != c.want {
			t.Errorf("%s: %s (%+v), want %s", name, got, o, c.want)
		}
	}
}

func TestPlacingIsAStep(t *testing.T) {
	Rows{
		"a zone":           {unplaced, "place"},
		"a doubted ledger": {All(unplaced, doubted), "wait for ledger"},
		"a forked ledger":  {All(unplaced, func(h *Host) { h.World.Ledger.Forked = true }), "wait for ledger"},
		"a set":            {asSet, "place"},
		"a doubted set":    {All(asSet, doubted), "wait for ledger"},
		"too few pools":    {All(asSet, PoolAway), "wait for pool"},
		"a stopped set":    {All(asSet, Stopped), "stopped"},
		"a removed set":    {All(asSet, Removed), "forget"},
	}.Check(t)
	if record := New(unplaced).TakeNext(t).Ledger.Records["db"]; record.Root != Root {
		t.Errorf("the root is %q", record.Root)
	}
}

func TestAMemberGetsTheIndexThatItsDatasetsHave(t *testing.T) {
	members := func(h *Host) string {
		var list []string
		_, added, _ := plan.NewPlacer(h.World, h.Storage).Fill(h.Record.Intent)
		for _, member := range added {
			list = append(list, fmt.Sprint(member.Name, " on ", member.Pool.Name))
		}
		return strings.Join(list, ", ")
	}
	h := New(secondPool, asSet)
	if got := members(h); got != "m1 on p, m2 on q" {
		t.Errorf("on new pools: %s", got)
	}
	first, _ := plan.NewPlacer(h.World, h.Storage).Member(h.Record.Intent, ledger.Pool{Name: "q", GUID: 8}, 1)
	if got := members(New(secondPool, asSet, func(h *Host) { h.AddOwned(first.ID, first.Root) })); got != "m2 on p, m1 on q" {
		t.Errorf("where q has m1's root: %s", got)
	}
	excluded := func(h *Host) {
		h.Record.Intent = plan.Exclude(plan.WithPool(h.Record.Intent, Pool, 1), ledger.Intent{Pool: Pool})
	}
	if got := members(New(secondPool, asSet, excluded)); got != "m2 on q" {
		t.Errorf("where p's member was removed: %s", got)
	}
}

func TestALedgerOnASledNeedsAMountedDatasetOutsideTheRootPool(t *testing.T) {
	h := New(Edit("p/data", func(d *zfsx.Dataset) { d.Mounted = false }))
	for dir, fit := range map[string]bool{"/p/zone/x": true, "/p/data/x": false, "/var/x": false} {
		if why := plan.UnfitForLedger(facts.Policy{}, h.Storage, dir); (why == "") != fit {
			t.Errorf("%s: %q", dir, why)
		}
	}
}

func TestACloneIsPlacedBesideItsSource(t *testing.T) {
	for zonepath, want := range map[string]string{"/p/zone/golden": "p", "/p/zone/folder": "", "": ""} {
		h := New(NoRecord, Foreign("p/zone/golden"), Spec(func(z *spec.Zone) { z.CloneOf, z.Images = "golden", nil }))
		h.Storage.Sources = map[string]string{"golden": zonepath}
		in, o := plan.NewPlacer(h.World, h.Storage).Place(plan.NewIntent(h.Record.Spec, "S", "now"), "")
		if in.Pool.Name != want || want == "" && o.Need != facts.NeedSource {
			t.Errorf("a source at %q: pool %q, %+v", zonepath, in.Pool.Name, o)
		}
	}
}
