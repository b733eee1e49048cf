package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

func TestWhatNothingNeeds(t *testing.T) {
	const folder = "p/template"
	both := []string{Template, folder}
	for name, tc := range map[string]struct {
		left Change
		key  string
		want []string
	}{
		"no record":                 {NoRecord, "", both},
		"a record needs it":         {Stopped, "key", nil},
		"a record may need it":      {Stopped, "", nil},
		"a record needs another":    {Stopped, "other", []string{Template}},
		"a clone":                   {All(NoRecord, Cloned(Template)), "", nil},
		"a hold":                    {All(NoRecord, Held(Template)), "", nil},
		"a child":                   {All(NoRecord, Foreign(Template+"/mine")), "", nil},
		"a neighbour":               {All(NoRecord, Foreign(Template+"2")), "", []string{Template}},
		"a snapshot of the parent":  {All(NoRecord, Foreign(folder+"@s")), "", []string{Template}},
		"the parent unmounted":      {All(NoRecord, Edit(folder, func(d *zfsx.Dataset) { d.Mounted = false })), "", []string{Template}},
		"no tag":                    {All(NoRecord, Foreign(Template)), "", nil},
		"no entry in the ledger":    {All(NoRecord, func(h *Host) { clear(h.World.Ledger.Shared) }), "", nil},
		"a zone mounts it":          {All(NoRecord, Used(facts.Use{Zone: "x", Path: "/" + Template + "/root"})), "", nil},
		"datasets unknown":          {All(NoRecord, Unlisted), "", nil},
		"another pool of that name": {All(NoRecord, Impostor), "", nil},
	} {
		h := New(ReadyTemplate, func(h *Host) {
			h.World.Ledger.Shared[folder] = ledger.Shared{Dataset: folder, Kind: ledger.Container, Pool: Pool}
		}, tc.left)
		var got []string
		survey := h.Survey()
		survey.TemplateKeys = func(ledger.Intent) ([]string, bool) { return []string{tc.key}, tc.key != "" }
		for _, unneeded := range survey.Unneeded(Pool) {
			if unneeded.Dataset != nil {
				got = append(got, unneeded.Dataset.Name)
			}
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: would destroy %v, want %v", name, got, tc.want)
		}
	}
}

func TestUnownedRoots(t *testing.T) {
	const year = 365 * 24 * time.Hour
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	aged := func(age time.Duration) Change { return Edit(Root, func(d *zfsx.Dataset) { d.Created = now.Add(-age) }) }
	for name, tc := range map[string]struct {
		left Change
		why  string
	}{
		"leaked":          {NoRecord, ""},
		"with a snapshot": {All(NoRecord, Foreign(Root+"@s")), ""},
		"recorded":        {All(), "a record names it"},
		"a zonepath":      {All(NoRecord, Zone(zonex.Configured)), "zonepath of db"},
		"tagged":          {All(NoRecord, rootTagged(zfsx.Tag{Value: "x", Received: true})), "sledctl:owner"},
		"Oxide's":         {All(NoRecord, Edit(Root, func(d *zfsx.Dataset) { d.OxideUUID = Local("x") })), "oxide:uuid"},
		"a zvol":          {All(NoRecord, Edit(Root, func(d *zfsx.Dataset) { d.Type = zfsx.Volume })), "not a filesystem"},
		"zoned":           {All(NoRecord, Edit(Root, func(d *zfsx.Dataset) { d.Zoned = true })), "no mountpoint"},
		"held":            {All(NoRecord, Held(Root)), "hold"},
		"cloned":          {All(NoRecord, Cloned(Root)), "clone"},
		"with a child":    {All(NoRecord, Foreign(Root+"/mine")), "lies under it"},
		"young":           {All(NoRecord, aged(time.Minute)), "only 1m0s old"},
		"from 1987":       {All(NoRecord, aged(40*year)), "age is unknown"},
		"from 2067":       {All(NoRecord, aged(-40*year)), "age is unknown"},
		"no clock":        {All(NoRecord, func(h *Host) { h.Clock.Synced = false }), "not synchronised"},
	} {
		h := New(Foreign(Root), aged(2*time.Hour), func(h *Host) { h.Clock.Synced = true }, tc.left)
		got := h.Survey().Unowned(plan.Unowned{Glob: "p/zone/d*", MinAge: time.Hour, Now: now, Clock: h.Clock})
		if len(got) != 1 || !strings.Contains(got[0].Reason, tc.why) || (got[0].Reason == "") != (tc.why == "") {
			t.Errorf("%s: got %+v, want the reason %q", name, got, tc.why)
		}
	}
}

func TestLeaks(t *testing.T) {
	link := facts.GeneratedLink("R", "n")
	for name, tc := range map[string]struct {
		left Change
		why  string
	}{
		"recorded":         {All(Up, HasData), ""},
		"a hand-made zone": {All(NoRecord, Foreign(Root), Zone(zonex.Running)), ""},
		"kept data":        {All(HasData, NoRecord), "rm --keep-data"},
		"another ledger's": {All(NoRecord, rootTagged(Local("M:R:"+Root))), "another ledger's"},
		"a bare root":      {All(NoRecord, Foreign(Root)), "--unowned"},
		"a link":           {func(h *Host) { h.Links[link] = zonex.Link{Name: link} }, "no record names"},
	} {
		leaks := New(tc.left).Survey().Leaks()
		if len(leaks) != min(len(tc.why), 1) || tc.why != "" && !strings.Contains(leaks[0].Reason, tc.why) {
			t.Errorf("%s: got %+v, want the reason %q", name, leaks, tc.why)
		}
	}
}

func TestLeaksGoInOneStepAPool(t *testing.T) {
	survey := New(Foreign("p/zone/oxz_a"), Foreign("p/zone/oxz_b"), Foreign("p/zone/oxz_b@s"), Foreign("p/zone/oxz_c"), Held("p/zone/oxz_c")).Survey()
	stage := survey.DestroyTogether(survey.Unowned(plan.Unowned{Glob: "p/zone/oxz_*"}), func(map[string]error) {})
	if len(stage) != 1 || stage[0][0].Target != "p" {
		t.Errorf("got %v", stage)
	}
	if !plan.MayPass(zfsx.ErrBusy) || plan.MayPass(ErrBroken) {
		t.Error("only what is busy or has changed may pass")
	}
}

func TestAPoolThatCouldNotBeListedIsKnownAsSuch(t *testing.T) {
	if !New(Unlisted).Survey().Unlisted("p*") || New(Unlisted).Survey().Unlisted("q*") || New().Survey().Unlisted("*") {
		t.Error("only a failed listing that matches counts")
	}
}

func TestAScratchZoneIsCollectedOnlyWhileItExists(t *testing.T) {
	h := New(ReadyTemplate)
	if steps := h.Survey().ScratchZones(); len(steps) > 0 {
		t.Errorf("with none: %v", steps)
	}
	name := h.World.Ledger.Shared[Template].Zone
	h.Zones[name] = zonex.Zone{Name: name}
	if steps := h.Survey().ScratchZones(); len(steps) != 1 {
		t.Errorf("with one: %v", steps)
	}
}
