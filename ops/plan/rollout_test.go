package plan_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

const fleetSet = "m${index}"

// fleet is a running set of three, launched with the image "old". It is its own ledger for the steps.
type fleet struct {
	step.Effects
	t       *testing.T
	world   facts.World
	storage facts.Pools
	zones   map[string]zonex.Zone
	mode    facts.Mode
}

func newFleet(t *testing.T) *fleet {
	h := New(NoRecord)
	f := &fleet{t: t, world: h.World, zones: map[string]zonex.Zone{}, mode: facts.Mode{Actor: facts.Replayer}}
	f.storage.Listings = map[string]facts.Listing{}
	zone := h.Record.Spec
	zone.Name, zone.EachPool = fleetSet, "p*"
	set := plan.NewIntent(zone, "S", h.World.Boot)
	set.Digests = []string{"old"}
	f.world.Ledger.Records[fleetSet] = &ledger.Record{Intent: set}
	for range 3 {
		f.addPool()
	}
	return f
}

func (f *fleet) addPool() {
	n := len(f.storage.Listings) + 1
	pool, member := fmt.Sprint("p", n), fmt.Sprint("m", n)
	f.storage.Imported = append(f.storage.Imported, zfsx.Pool{Name: pool, GUID: uint64(n), Health: zfsx.Online})
	f.storage.Listings[pool] = facts.Listing{Tree: zfsx.NewTree([]zfsx.Dataset{{Name: pool, Mountpoint: "/" + pool, Mounted: true}})}
	f.zones[member] = zonex.Zone{Name: member, State: zonex.Running}
	f.edit(func(d *facts.Draft) { plan.PlaceAll(d, []string{fleetSet}, f.storage, nil) })
}

func (f *fleet) Amend(_ context.Context, _ string, edit func(*facts.Draft) error) error {
	d := facts.NewDraft(f.world)
	err := edit(d)
	if err == nil {
		f.world = d.World
	}
	return err
}

func (f *fleet) edit(change func(*facts.Draft)) {
	_ = f.Amend(f.t.Context(), "", func(d *facts.Draft) error { change(d); return nil })
}

func (f *fleet) record(name string) *ledger.Record { return f.world.Ledger.Records[name] }

func (f *fleet) change(name string, change func(*ledger.Record)) {
	f.edit(func(d *facts.Draft) { d.Edit(name, change) })
}

func (f *fleet) fail(name string) {
	f.change(name, func(r *ledger.Record) { r.Failure = &ledger.Failure{Boot: f.world.Boot} })
}

func (f *fleet) pull(guid uint64) {
	f.storage.Imported = slices.DeleteFunc(f.storage.Imported, func(p zfsx.Pool) bool { return p.GUID == guid })
}

// launch compares recorded digests, as it is shown no root.
func (f *fleet) launch(how plan.Relaunch) {
	f.t.Helper()
	f.edit(func(d *facts.Draft) {
		if refused := how.ApplyToSet(d, d.Record(fleetSet), false); refused != nil {
			f.t.Fatalf("refused: %v", refused)
		}
	})
}

func (f *fleet) replace(image string) { f.launch(plan.Relaunch{Replace: true, Files: []string{image}}) }

func (f *fleet) verdict(batch ...facts.Dependency) plan.Verdict {
	z := facts.New(f.world, f.record(fleetSet), f.mode)
	z.Known, z.Storage, z.Zones, z.Dependencies = ^facts.Kind(0), f.storage, f.zones, batch
	return plan.Next(z)
}

func (f *fleet) take(v plan.Verdict) (err error) {
	for _, s := range v.Stages.Steps() {
		err = errors.Join(err, s.Do(f.t.Context(), &step.Host{Effects: f}))
	}
	return err
}

// next takes the set's steps, with its batch in that state.
func (f *fleet) next(want string, batch ...facts.Dependency) {
	f.t.Helper()
	v := f.verdict(batch...)
	if err := f.take(v); Summary(v) != want || err != nil {
		f.t.Fatalf("next: %s (%s, %v)\nwant: %s", Summary(v), v.Reason, err, want)
	}
}

// has wants each member's revision, image and epoch, with a ! if it is pinned, and then the roll-out.
func (f *fleet) has(want string) {
	f.t.Helper()
	var words []string
	for _, m := range facts.Members(f.world.Ledger, fleetSet) {
		words = append(words, fmt.Sprintf("%d:%s%s:%d", m.Revision, m.Digests[0], map[bool]string{true: "!"}[m.Pinned], m.Epoch))
	}
	if got := strings.Join(words, " ") + "; " + plan.RolloutText(f.world.Ledger, f.record(fleetSet).Intent); got != want {
		f.t.Fatalf("got:  %s\nwant: %s", got, want)
	}
}

func TestRolloutGoesBatchByBatch(t *testing.T) {
	f := newFleet(t)
	f.zones["m1"] = zonex.Zone{State: zonex.Installed}
	f.replace("new")
	f.has("1:old!:1 1:old!:1 1:old!:1; 0 of 3")
	stale := f.verdict()
	f.next("roll out to m2")
	if err := f.take(stale); !errors.Is(err, step.ErrStale) {
		t.Errorf("a step that another command has taken gives %v", err)
	}
	f.next("wait for dependency", facts.Dependency{Name: "m2", Problem: "is starting"})
	f.next("roll out to m3")
	f.has("1:old!:1 2:new:2 2:new:2; 1 of 3")
	f.next("roll out to m1")
	f.next("finish the roll-out")
	f.has("2:new:2 2:new:2 2:new:2; ")
}

func TestRolloutHaltsAndRollsBack(t *testing.T) {
	f := newFleet(t)
	f.replace("bad")
	f.next("roll out to m1")
	f.next("roll out to m2")
	f.fail("m2")
	f.next("halt the roll-out at m2")
	f.world.Boot = "later"
	f.next("failed")
	f.addPool()
	f.has("2:bad:2 2:bad:2 1:old!:1 1:old!:1; 1 of 4, halted")

	for i := range plan.MostRevisions {
		f.replace(fmt.Sprint("bad", i))
	}
	f.has("2:bad!:2 12:bad9:12 1:old!:1 1:old!:1; 0 of 4")
	good, _ := plan.Previous(f.record(fleetSet).Intent)
	if kept := plan.Revisions(f.record(fleetSet).Intent); len(kept) != plan.MostRevisions || good.Number != 1 {
		t.Fatalf("%d revisions are kept, and the one to return to is %d", len(kept), good.Number)
	}
	f.launch(plan.Relaunch{Back: &good, Files: []string{"bad9"}})
	f.has("2:bad!:2 13:old!:13 13:old!:1 13:old!:1; 2 of 4")
	f.next("roll out to m1")
	f.next("finish the roll-out")
	if again, _ := plan.Previous(f.record(fleetSet).Intent); again.Number != 13 {
		t.Errorf("a repeated rollback would go to revision %d", again.Number)
	}
}

func TestRolloutAndMembersThatCannotTakePart(t *testing.T) {
	f := newFleet(t)
	f.replace("new")
	f.next("roll out to m1")
	f.pull(1)
	f.next("roll out to m2", facts.Dependency{Name: "m1", Problem: "is waiting", Down: facts.DownWithPool})
	f.has("1:old!:3 2:new:2 1:old!:1; 0 of 3")

	f.change("m3", func(r *ledger.Record) { r.Pause = &ledger.Pause{} })
	f.next("roll out to none while m3 is paused")
	f.next("running")
	f.change("m3", func(r *ledger.Record) { r.Pause, r.Want = nil, ledger.Stopped })
	f.zones["m2"] = zonex.Zone{}
	f.next("wait for pool")
	f.zones["m2"] = zonex.Zone{State: zonex.Running}
	f.next("finish the roll-out")
	f.has("2:new:4 2:new:2 2:new:2; ")
	if f.record("m3").Want != ledger.Stopped {
		t.Error("the roll-out has started a stopped member")
	}
}

func TestWhichChangesRollOut(t *testing.T) {
	with := func(edit func(*spec.Zone)) func(*fleet) {
		return func(f *fleet) {
			next := f.record(fleetSet).Spec
			edit(&next)
			f.launch(plan.Relaunch{Spec: &next})
		}
	}
	service := func(z *spec.Zone) { z.Services = []spec.Service{{FMRI: Web}} }
	for name, c := range map[string]struct {
		launch    func(*fleet)
		has, next string
	}{
		"none":      {func(f *fleet) { f.replace("old") }, "1:old:1 1:old:1 1:old:1; ", "running"},
		"labels":    {with(func(z *spec.Zone) { z.Labels = map[string]string{"a": "b"} }), "2:old:1 2:old:1 2:old:1; ", "running"},
		"all":       {with(func(z *spec.Zone) { service(z); z.Rollout = spec.RolloutAll }), "2:old:1 2:old:1 2:old:1; ", "running"},
		"two":       {with(func(z *spec.Zone) { service(z); z.Rollout = 2 }), "1:old:1 1:old:1 1:old:1; 0 of 3", "roll out to m1, m2, roll out to m3, finish the roll-out"},
		"a restart": {func(f *fleet) { f.launch(plan.Relaunch{Afresh: true}) }, "1:old:1 1:old:1 1:old:1; 0 of 3", "roll out to m1, roll out to m2, roll out to m3, finish the roll-out"},
		"the failed first": {
			func(f *fleet) { f.fail("m2"); with(service)(f) }, "1:old:1 2:old:2 1:old:1; 0 of 3", "roll out to m1, roll out to m3, finish the roll-out",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			c.launch(f)
			f.has(c.has)
			f.mode.Forecast = true
			f.next(c.next)
		})
	}
}

func TestRollbackOfOneZone(t *testing.T) {
	h := New(Up, HasData)
	first, next := plan.Present(h.Record.Intent), h.Record.Spec
	next.Data = []spec.Data{{Name: "e", Was: "d"}}
	changed, _ := plan.Relaunch{Spec: &next, Replace: true}.Apply(h.World, h.Record)
	changed.Moves = nil
	how := plan.Relaunch{Back: &first, Storage: h.Storage}
	if back, o := how.Apply(h.World, &changed); o != nil || back.Epoch != 3 || back.Volumes[0].Dataset != Volume || back.Restores != 1 {
		t.Errorf("it returns as %+v, with %+v", back.Intent, o)
	}
	how.LastSeen, changed.Want = map[string]facts.Verified{"db": h.Verification()}, ledger.Stopped
	if back, _ := how.Apply(h.World, &changed); back.Epoch != 1 || back.Want != ledger.Stopped {
		t.Errorf("one that was never replaced returns as %+v", back.Intent)
	}
}

func TestPinnedAndOrderedZones(t *testing.T) {
	gone := func(h *Host) { h.Record.Pinned, h.Image.Gone, h.Paths.Images = true, true, []string{"/i"} }
	changed := func(db facts.Dependency) Change {
		return All(Up, Service("online", "81"), func(h *Host) {
			h.Notes.Verified = h.Verification()
			h.Record.Revision++
			h.Record.Spec.After, h.Dependencies = []string{"dns"}, []facts.Dependency{db}
		})
	}
	const live = "configure service svc:/site/web:default > look again > restart svc:/site/web:default"
	Rows{
		"pinned to a template":       {All(ReadyTemplate, gone), Summary(plan.Next(New(ReadyTemplate).Zone))},
		"pinned to what is gone":     {All(Templates, gone), "wait for image"},
		"after one that runs":        {changed(facts.Dependency{}), live},
		"after one that has failed":  {changed(facts.Dependency{Problem: "has failed"}), "wait for dependency"},
		"after one that was stopped": {changed(facts.Dependency{Problem: "is stopped", Down: facts.DownOnPurpose}), live},
	}.Check(t)
}

func TestOnlyAnotherCommandOvertakesAMember(t *testing.T) {
	f := newFleet(t)
	f.replace("new")
	asked := facts.NewDraft(f.world)
	overtaken := func() string {
		return plan.Overtaken(plan.AsAsked(asked, "m1", f.world.Ledger), f.world.Ledger, f.storage)
	}
	if f.next("roll out to m1"); overtaken() != "" {
		t.Errorf("its own roll-out has overtaken it: %s", overtaken())
	}
	if f.replace("newer"); overtaken() == "" {
		t.Error("another launch has not overtaken it")
	}
}

func TestRetainedRevisions(t *testing.T) {
	f := newFleet(t)
	for _, image := range []string{"good", "bad", "worse", "worst"} {
		f.replace(image)
		if f.mode.Forecast = true; image == "good" {
			f.next("roll out to m1, roll out to m2, roll out to m3, finish the roll-out")
		}
	}
	var images []string
	for _, revision := range plan.Retained(f.world.Ledger, f.record("m1").Intent) {
		images = facts.Union(images, revision.Digests)
	}
	if want := []string{"good", "worse", "worst"}; !slices.Equal(images, want) {
		t.Errorf("the templates of %v are kept, not those of %v", images, want)
	}
}
