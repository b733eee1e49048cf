package plan_test

import (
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

func TestLocatingWhatIsToBeAdopted(t *testing.T) {
	byHand := All(NoRecord, Foreign(Root))
	for name, row := range map[string]struct {
		host Change
		want string
	}{
		"a running zone":          {All(byHand, Zone(zonex.Running)), Root + " running"},
		"a halted, kept root":     {All(byHand, Kept, Zone(zonex.Installed)), Root + " stopped"},
		"a disposable root alone": {byHand, Root + " running"},
		"data alone":              {All(NoRecord, WantsData, Foreign(Parent), Foreign(Volume)), Root + " stopped"},
		"a plain folder":          {All(NoRecord, Zone(zonex.Running)), "not the mountpoint"},
		"on another pool":         {All(byHand, Zone(zonex.Running), Spec(func(z *spec.Zone) { z.Pool = "q" })), "on pool p, not q"},
		"another record's root":   {All(ReadyRoot, Zone(zonex.Running)), "another record's"},
	} {
		h := New(row.host)
		in, o := h.Survey().Locate(plan.NewIntent(h.Record.Spec, "S", "now"), h.Config)
		got := in.Root + " " + string(in.Want)
		if o != nil {
			got = o.Reason
		}
		if !strings.Contains(got, row.want) {
			t.Errorf("%s: %s; want %s", name, got, row.want)
		}
	}
}

func TestAdoptionRefusesOnlyWhatContradictsTheSpec(t *testing.T) {
	set := func(property, value string) Change {
		return Configured(func(c zonecfg.Config) zonecfg.Config {
			return c.With(zonecfg.Config{Properties: map[string]string{property: value}})
		})
	}
	otherVLAN := func(h *Host) {
		link := h.Links["vnic0"]
		link.VLAN = 7
		h.Links["vnic0"] = link
	}
	for name, row := range map[string]struct {
		host    Change
		refused bool
	}{
		"no zone":         {ReadyRoot, false},
		"as declared":     {All(HasNIC, Up, Strangers), false},
		"an addition":     {All(Up, set("fs-allowed", "ufs")), false},
		"autoboot":        {All(Up, set("autoboot", "true")), false},
		"another ip-type": {All(Up, set("ip-type", "shared")), true},
		"another VLAN":    {All(HasNIC, otherVLAN, Up), true},
		"half installed":  {All(ReadyRoot, Zone(zonex.Incomplete)), true},
	} {
		if o := plan.Mismatch(New(row.host).Zone); o.Is(facts.Unsafe) != row.refused || o != nil && !row.refused {
			t.Errorf("%s: %+v", name, o)
		}
	}
}

func TestAClaimMarksARootReadyBeforeItIsOurs(t *testing.T) {
	h := New(Kept, WantsData, Foreign(Root), Foreign(Parent), Foreign(Volume), Zone(zonex.Running), Strangers)
	taken := h.Take(t, plan.Claim(h.Zone)...)
	taken.Has(t, "(?s)sledctl:ready=\\S+ "+Root+"\n.*sledctl:owner=L:R:"+Root+" .*sledctl-owner")
	taken.Has(t, "sledctl:owner=L:R:"+Volume)
	if made := plan.Adopted(h.Zone, ledger.Progress{}).Made; !strings.Contains(strings.Join(made, " "), Volume) {
		t.Errorf("the data does not count as made: %v", made)
	}
	if again := plan.Claim(New(Kept, HasData, Up).Zone); len(again) > 0 {
		t.Errorf("what is ours is claimed again: %v", again)
	}
}
