package plan_test

import (
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func releasing(h *Host) { h.Record.Intent = plan.Released(h.World, h.Record.Intent) }

func persistent(links ...string) Change {
	return func(h *Host) {
		h.PersistentLinks = map[string]zonex.Link{}
		for _, link := range links {
			h.PersistentLinks[link] = zonex.Link{Name: link}
		}
	}
}

func TestReleaseGoesOnFromWhatWasLeft(t *testing.T) {
	const (
		handOver = "hand the zone to the host"
		unready  = "untag p/zone/db of sledctl:ready > forget"
		untag    = "untag p/zone/db of sledctl:owner, " + unready
	)
	halted := All(ReadyRoot, Zone(zonex.Installed))
	Rows{
		"running":              {All(Up, HasNIC, persistent("net0", "vnic0"), releasing), handOver + " > " + untag},
		"stopped":              {All(Stopped, halted, WantsNIC, releasing), "create link vnic0, " + handOver + " > " + untag},
		"a temporary link":     {All(Stopped, halted, HasNIC, persistent("net0"), releasing), "delete link vnic0, create link vnic0, " + handOver + " > " + untag},
		"nothing under it":     {All(Stopped, halted, WantsNIC, releasing, func(h *Host) { clear(h.Links) }), "wait for link"},
		"the host has booted":  {All(halted, releasing, Rebooted), handOver + ", boot > " + untag},
		"handed over":          {All(Up, Strangers, WantsNIC, releasing), untag},
		"half untagged":        {All(Up, Strangers, Edit(Root, func(d *zfsx.Dataset) { d.Owner = zfsx.Tag{} }), releasing), unready},
		"adopted by another":   {All(Up, Strangers, Edit(Root, func(d *zfsx.Dataset) { d.Owner = Local("M:S:" + Root) }), releasing), "forget"},
		"its pool is away":     {All(Zone(zonex.Running), Strangers, PoolAway, releasing), "wait for pool"},
		"zoneadm cannot tell":  {All(ReadyRoot, Zone(zonex.Unreadable), releasing), "wait for host"},
		"a sled has lost it":   {All(Sled, ReadyRoot, releasing, Rebooted), untag},
		"the links are unread": {All(Up, HasNIC, releasing, func(h *Host) { h.Forget(facts.PersistentLinks) }), "asks"},
	}.Check(t)
}

func TestReleaseHandsOverTheStartAtBoot(t *testing.T) {
	for name, row := range map[string]struct {
		host Change
		want bool
	}{
		"running":        {All(), true},
		"stopped":        {Stopped, false},
		"on_boot: stop":  {Spec(func(z *spec.Zone) { z.OnBoot = spec.StopOnBoot }), false},
		"adopted halted": {All(Stopped, func(h *Host) { h.Record.Autoboot = true }), true},
		"a second time":  {releasing, true},
	} {
		if got := New(row.host, releasing).Record.Autoboot; got != row.want {
			t.Errorf("%s: autoboot is %t", name, got)
		}
	}
	h := New(Kept, Up, HasData, releasing)
	taken := h.TakeNext(t)
	taken.Has(t, `^remove attr name="sledctl-owner"$`, `^set autoboot="true"$`, `^zfs inherit sledctl:owner p/data/db/d$`)
	if len(taken.Ledger.Records)+len(taken.Ledger.Shared) > 0 {
		t.Errorf("the ledger still has %v and %v", taken.Ledger.Records, taken.Ledger.Shared)
	}
	if _, o := (plan.Relaunch{}).Apply(h.World, h.Record); !o.Is(facts.Unsafe) {
		t.Error("a zone that is half released can be launched")
	}
	if r := plan.Report(h.Zone, plan.Gone()); r.Want != ledger.Released || r.State != facts.Released {
		t.Errorf("it is reported as %s and %s", r.Want, r.State)
	}
}

func TestOnlyAWholeZoneIsReleasable(t *testing.T) {
	for name, row := range map[string]struct {
		host Change
		want facts.ObstacleKind
	}{
		"running":              {Up, 0},
		"no zone":              {Stopped, facts.Unsafe},
		"half installed":       {All(BareRoot, Zone(zonex.Incomplete)), facts.Unsafe},
		"another's zone":       {All(Up, Strangers), facts.Unsafe},
		"its pool is away":     {All(Up, PoolAway), facts.Unmet},
		"an old root":          {All(Up, func(h *Host) { h.Record.Aside = []string{Root + "-old-0"} }), facts.Unsafe},
		"a temporary link":     {All(Up, HasNIC, persistent("net0")), facts.Unsafe},
		"over a temporary one": {All(Up, HasNIC), 0},
	} {
		if o := resource.Releasable(New(row.host).Zone); (o == nil) != (row.want == 0) || o != nil && o.Kind != row.want {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func withZonecfg(resources ...zonecfg.Resource) Change {
	return Spec(func(z *spec.Zone) { z.Zonecfg.Resources = resources })
}

func TestDataUnderTheRootOutlivesAPurge(t *testing.T) {
	const lodger, destroy = Root + "/d", " > destroy p/zone/db > forget"
	delegated := withZonecfg(zonecfg.Named(zonecfg.Dataset, lodger))
	left := All(Kept, ReadyRoot, Purging)
	halfMoved := func(h *Host) { h.Add(Root + "-d").Ready = zfsx.Tag{Value: "renaming:zoned", Local: true} }
	zoned := func(h *Host) { h.Add(lodger).Zoned = true }
	Rows{
		"delegated":        {All(left, delegated, Foreign(lodger), Held(lodger)), "move out p/zone/db/d + save logs" + destroy},
		"looped in":        {All(left, Foreign(lodger), withZonecfg(zonecfg.Loopback("/"+lodger+"/x", "/x"))), "move out p/zone/db/d + save logs" + destroy},
		"moved, not zoned": {All(left, delegated, halfMoved), "delegate p/zone/db-d + save logs" + destroy},
		"beside another":   {All(left, delegated, Foreign(lodger), Foreign(Root+"/e")), "refused"},
		"no root yet":      {All(Kept, delegated), "refused"},
	}.Check(t)
	New(left, delegated, zoned).TakeNext(t).Has(t, "canmount=noauto p/zone/db/d\n(.*\n)+zfs rename .*p/zone/db/d p/zone/db-d\nzfs set zoned=on p/zone/db-d\n")
}

func TestAStartWaitsForWhatZonecfgNames(t *testing.T) {
	halted := All(Kept, ReadyRoot, Made(Root), Zone(zonex.Installed))
	brandMade := zonecfg.Resource{Type: zonecfg.Net, Properties: map[string]string{"physical": "x0", "global-nic": "net0"}}
	dataset := withZonecfg(zonecfg.Named(zonecfg.Dataset, "p/x"))
	Rows{
		"a link":           {All(halted, withZonecfg(zonecfg.Named(zonecfg.Net, "x0"))), "wait for link"},
		"the brand's link": {All(halted, withZonecfg(brandMade)), "boot"},
		"a dataset":        {All(halted, dataset), "wait for dataset"},
		"a locked one":     {All(halted, dataset, func(h *Host) { h.Add("p/x").KeyMissing = true }), "wait for key"},
		"one that is here": {All(halted, dataset, Foreign("p/x")), "boot"},
		"a zvol's pool":    {All(halted, withZonecfg(zonecfg.Named(zonecfg.Device, "/dev/zvol/rdsk/q/v"))), "wait for pool"},
		"a pattern":        {All(halted, withZonecfg(zonecfg.Named(zonecfg.Device, "/dev/zvol/rdsk/q/*"))), "boot"},
	}.Check(t)
}
