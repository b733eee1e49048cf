package plan_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func relaunch(h *Host, replace bool, edit func(*spec.Zone)) (ledger.Record, *facts.Obstacle) {
	next := h.Record.Spec
	next.Data, next.NICs = slices.Clone(next.Data), slices.Clone(next.NICs)
	edit(&next)
	return plan.Relaunch{Spec: &next, Replace: replace}.Apply(h.World, h.Record)
}

func TestRelaunch(t *testing.T) {
	const refused, same, afresh = "refused", "same zone", "new zone"
	privileges := func(z *spec.Zone) { z.LimitPriv = []string{"default", "dtrace_user"} }
	data := func(d spec.Data) func(*spec.Zone) { return func(z *spec.Zone) { z.Data = []spec.Data{d} } }
	for name, c := range map[string]struct {
		host    Change
		edit    func(*spec.Zone)
		replace bool
		want    string
	}{
		"no change":                {All(), func(*spec.Zone) {}, true, same},
		"labels":                   {All(), func(z *spec.Zone) { z.Labels = map[string]string{"a": "b"} }, false, same},
		"caps":                     {All(), func(z *spec.Zone) { z.Caps.MemoryBytes = 1 << 30 }, false, same},
		"privileges":               {All(), privileges, false, refused},
		"privileges, with replace": {All(), privileges, true, afresh},
		"privileges, stopped":      {Stopped, privileges, false, afresh},
		"privileges, never up":     {failed, privileges, false, afresh},
		"another pool":             {Stopped, func(z *spec.Zone) { z.Pool = "q" }, true, refused},
		"another zonepath":         {Stopped, func(z *spec.Zone) { z.Zonepath = "/z/db" }, true, refused},
		"another brand":            {Stopped, func(z *spec.Zone) { z.Brand = "lipkg" }, true, refused},
		"it becomes a set":         {All(), func(z *spec.Zone) { z.EachPool = "*" }, true, refused},
		"a kept root's kind":       {Kept, func(z *spec.Zone) { z.Root = spec.Disposable }, true, refused},
		"a kept root's images":     {All(Kept, Made(Root)), func(z *spec.Zone) { z.Images = []spec.Image{{Path: "/j"}} }, true, refused},
		"data to another pool":     {HasData, data(spec.Data{Name: "d", Pool: "q"}), true, refused},
		"data to another mount":    {HasData, data(spec.Data{Name: "d", Mount: "/m"}), false, same},
		"data becomes attached":    {HasData, data(spec.Data{Name: "d", Dataset: Volume}), true, refused},
		"data gets another name":   {HasData, data(spec.Data{Name: "e"}), true, refused},
		"data is added":            {HasData, func(z *spec.Zone) { z.Data = append(z.Data, spec.Data{Name: "e"}) }, true, afresh},
		"data dropped from a spec": {HasData, func(z *spec.Zone) { z.Data = nil }, true, afresh},
		"an unfinished purge":      {All(HasData, PurgeDue), func(*spec.Zone) {}, true, refused},
	} {
		h := New(c.host)
		record, o := relaunch(h, c.replace, c.edit)
		got := same
		if o != nil {
			got = refused
		} else if record.Epoch != h.Record.Epoch {
			got = afresh
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
		if !slices.Equal(facts.Owned(record.Intent), facts.Owned(h.Record.Intent)) {
			t.Errorf("%s: the record now holds %v", name, facts.Owned(record.Intent))
		}
	}
}

func TestANewSpecKeepsTrackOfWhatTheOldOneMade(t *testing.T) {
	equal := func(what string, got, want any) {
		t.Helper()
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v, want %v", what, got, want)
		}
	}
	record, _ := relaunch(New(HasData), true, func(z *spec.Zone) { z.Data[0] = spec.Data{Name: "e", Was: "d"} })
	equal("moves", record.Moves, map[string]string{Parent + "/e": Volume})
	equal("made", record.Made, []string{Parent + "/e"})

	generated := All(WantsNIC, func(h *Host) { h.Record.Spec.NICs[0].Link, h.Record.Links["n"] = "", "sledold_0" })
	record, _ = relaunch(New(generated), true, func(z *spec.Zone) { z.NICs[0].Addresses = []string{"192.0.2.1/24"} })
	equal("the link after a new address", record.Links["n"], "sledold_0")
	equal("old links", len(record.OldLinks), 0)

	h := New(WantsNIC)
	record, _ = relaunch(h, true, func(z *spec.Zone) { z.NICs[0].Link = "web0" })
	equal("old links after a new name", record.OldLinks, []string{"vnic0"})
	equal("the old link's MAC", record.MACs[facts.FormerMAC("vnic0")], facts.MACOf(h.Record.Intent, h.Spec.NICs[0]))

	record, _ = relaunch(New(Spec(func(z *spec.Zone) { z.Caps = spec.Caps{LWPs: 500, RootBytes: 1} })), false, func(z *spec.Zone) { z.Caps = spec.Caps{} })
	equal("dropped", record.Dropped, []zonecfg.Key{zonecfg.Rctl.Key(zonecfg.LWPs), facts.RootQuota})

	adopted := All(WantsNIC, Stopped, Freed, Spec(func(z *spec.Zone) { z.NICs[0].Link = "" }))
	record, _ = relaunch(New(adopted), false, func(*spec.Zone) {})
	equal("an adopted link gets a MAC", record.MACs["n"] != "", true)
}

func TestTwoRecordsMayNotClaimOneThing(t *testing.T) {
	mine := spec.NIC{Name: "n", Over: "net0", Link: "vnic0", MAC: "2:0:0:0:0:1", Addresses: []string{"192.0.2.1/24"}}
	links := func() map[string]zonex.Link {
		return map[string]zonex.Link{"over0": {Class: zonex.ClassVNIC, Over: "net0"}}
	}
	for want, nic := range map[string]spec.NIC{
		"":                           {Name: "n", Over: "net0", VLAN: 5, Addresses: mine.Addresses},
		"link vnic0":                 {Name: "n", Link: "vnic0"},
		"MAC 02:00:00:00:00:01":      {Name: "n", Over: "net1", MAC: "02:00:00:00:00:01"},
		"address 192.0.2.1 on over0": {Name: "n", Over: "over0", Addresses: mine.Addresses},
		"address 192.0.2.1 on auto":  {Name: "n", Over: spec.AutoLink, Addresses: mine.Addresses},
		"address 192.0.2.1 on net0":  {Name: "n", Over: "net0", Addresses: []string{"192.0.2.1/16"}},
	} {
		d := facts.NewDraft(New(WantsNIC, Spec(func(z *spec.Zone) { z.NICs[0] = mine })).World)
		d.Put(plan.NewIntent(spec.Zone{Name: "web", NICs: []spec.NIC{nic}}, "W", "now"))
		if o := plan.DoubleClaims(d, links)["web"]; (o == nil) != (want == "") || o != nil && !strings.HasPrefix(o.Reason, want) {
			t.Errorf("got %+v, want %q", o, want)
		}
	}
}

func TestOrderAndCycles(t *testing.T) {
	d := facts.NewDraft(New(Spec(func(z *spec.Zone) { z.After = []string{"dns"} })).World)
	d.Put(plan.NewIntent(spec.Zone{Name: "dns"}, "D", "now"))
	if order := plan.StartOrder(d.World.Ledger); order["dns"] >= order["db"] || plan.DependencyCycle(d.World.Ledger) != "" {
		t.Errorf("the order is %v", order)
	}
	d.Put(plan.NewIntent(spec.Zone{Name: "dns", After: []string{"db"}}, "D", "now"))
	if cycle := plan.DependencyCycle(d.World.Ledger); cycle != "db -> dns -> db" {
		t.Errorf("the cycle is %q", cycle)
	}
}
