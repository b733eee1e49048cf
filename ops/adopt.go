package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// errNothingThere is a spec of which the host has neither zone nor dataset.
var errNothingThere = errors.New("the host has no zone or dataset of it")

// adoption is what a run of adopt has found so far.
type adoption struct {
	*invocation
	survey plan.Survey
	sets   []ledger.Intent
	zones  []*plan.Facts
}

// Adopt takes the zones and datasets that match the specs into the ledger. It
// neither starts nor restarts anything, and takes all of them or none.
func (e *Engine) Adopt(ctx context.Context, request Request, specs []spec.Zone) (*Result, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	a := &adoption{invocation: inv}
	if a.survey, err = inv.survey(ctx, inv.began); err != nil {
		return nil, err
	}
	if specs, err = WithDefaults(a.survey.Ledger.Host, specs); err != nil {
		return nil, err
	}
	var errs []error
	for _, zone := range specs {
		if err := a.find(ctx, zone); errors.Is(err, errNothingThere) {
			inv.warn("%s was not adopted: %v; sledctl launch makes it", zone.Name, err)
		} else {
			errs = append(errs, err)
		}
	}
	var adopted []string
	for _, f := range a.zones {
		adopted = append(adopted, f.Record.Name)
	}
	if err := errors.Join(append(errs, inv.refuseSledAgent(ctx, adopted))...); err != nil {
		return nil, err
	}
	if len(adopted) == 0 {
		return nil, refusedf("refused: the host has no zone or dataset of any of these specs\n  sledctl launch makes them")
	}
	d, err := a.claim(ctx)
	if err != nil {
		return nil, err
	}
	result := &Result{}
	if inv.DryRun {
		for _, f := range a.zones {
			result.add(reportOf(f, plan.Verdict{Want: f.Record.Want, State: plan.State(f.Record.Want), Reason: "it would be adopted; autoboot is then off, and a stop deletes its VNICs"}))
		}
	} else if result, err = inv.status(ctx, Status{Selection: Selection{Names: adopted}}); err != nil {
		return nil, err
	}
	markChanged(result, d)
	return inv.finish(ctx, result)
}

func (a *adoption) find(ctx context.Context, zone spec.Zone) error {
	in, recorded := a.survey.NewIntent(zone, ledger.NewID()), a.survey.Ledger.Records[zone.Name]
	if recorded != nil {
		if in = recorded.Intent; spec.Diff(in.Spec, zone) != "" || in.Want == ledger.Removed {
			return refusedf("%s: refused: it is in the ledger with another spec, or is being removed\n  sledctl ledger export prints the recorded spec", zone.Name)
		}
	}
	if zone.IsSet() {
		return a.findSet(ctx, in, recorded == nil)
	}
	f, err := a.match(ctx, in)
	if err == nil {
		a.zones = append(a.zones, f)
	}
	return err
}

// findSet looks on each pool. Nothing on the host says which index a member
// had, so it gets the first that fits; running zones, which show most, go first.
func (a *adoption) findSet(ctx context.Context, set ledger.Intent, isNew bool) error {
	placer := plan.NewPlacer(a.survey.World, a.survey.Storage)
	found := len(a.zones)
	for _, member := range plan.Members(a.survey.Ledger, set.Name) {
		if f, err := a.match(ctx, member.Intent); err == nil {
			a.zones = append(a.zones, f)
		} else if !errors.Is(err, errNothingThere) {
			return err
		}
	}
	pools := placer.OpenSeats(set)
	seats := len(set.Seats) + len(a.survey.Storage.Imported)
	for _, running := range []bool{true, false} {
		for _, pool := range pools {
			var objection error
			seated := slices.ContainsFunc(set.Seats, func(s ledger.Seat) bool { return s.Pool == pool })
			for seat := plan.FreeSeat(set, 0); seat < seats && !seated; seat = plan.FreeSeat(set, seat+1) {
				member, v := placer.Member(set, pool, seat+1)
				zone, exists := a.survey.Zones[member.Name]
				if v != nil || (zone.State == zonex.Running) != running || exists && !a.liesOn(zone, pool) {
					continue
				}
				member.Root, member.Volumes = "", nil
				f, err := a.match(ctx, member)
				if seated = err == nil; seated {
					set, a.zones = plan.Seated(set, pool, seat), append(a.zones, f)
				} else if !errors.Is(err, errNothingThere) {
					objection = cmp.Or(objection, err)
				}
			}
			if !seated && objection != nil {
				return objection
			}
		}
	}
	members := a.zones[found:]
	if len(members) == 0 {
		return errNothingThere
	}
	if isNew && !slices.ContainsFunc(members, func(f *plan.Facts) bool { return f.Record.Want == ledger.Running }) {
		set.Want = ledger.Stopped
	}
	a.sets = append(a.sets, set)
	return nil
}

func (a *adoption) liesOn(zone zonex.Zone, pool ledger.Pool) bool {
	tree, _ := a.survey.Storage.Tree(pool)
	return slices.ContainsFunc(tree.All(), func(d *zfsx.Dataset) bool { return d.Mountpoint == zone.Path })
}

// match gives the facts of the record that would describe what the host has.
func (a *adoption) match(ctx context.Context, in ledger.Intent) (*plan.Facts, error) {
	zone, exists := a.survey.Zones[in.Name]
	var config zonex.Config
	var err error
	if exists {
		if config, err = a.host.Zones.Config(ctx, in.Name); err != nil {
			return nil, err
		}
	}
	if in.Root == "" {
		var v *plan.Verdict
		if in, v = a.survey.Locate(in, config); v != nil {
			return nil, refusal(in.Name, v)
		}
	}
	if len(a.survey.Storage.Present(in)) == 0 {
		return nil, errNothingThere
	}
	f := plan.NewFacts(a.survey.World, &ledger.Record{Intent: in}, plan.Mode{})
	f.Storage, f.Zones, f.Links, f.Owner = a.survey.Storage, a.survey.Zones, a.survey.Links, config.Owner
	var mismatch string
	if exists {
		mismatch = f.Mismatch(config)
	}
	if mismatch == "" && zone.State == zonex.Running {
		a.look.Gather(ctx, f, plan.Readback, time.Now())
		if err = f.Failed[plan.Readback]; err == nil {
			_, mismatch, err = f.Differences()
		}
	}
	if mismatch != "" {
		err = refusedf("%s: refused: it does not match its spec: %s\n  adopt it as it is, then change it with sledctl launch", in.Name, mismatch)
	}
	return f, err
}

// claim records the intents and then tags what they name, with the zones locked
// so that no replay judges them half tagged.
func (a *adoption) claim(ctx context.Context) (d *draft, err error) {
	waiting, cancel := context.WithTimeout(ctx, a.host.Runner.Timeouts().Change)
	defer cancel()
	// In one order, so that two adopts cannot hold each other up.
	slices.SortFunc(a.zones, func(x, y *plan.Facts) int { return cmp.Compare(x.Record.Name, y.Record.Name) })
	for _, f := range a.zones {
		lock, lockErr := a.host.RunDir.Lock(waiting, observe.ZoneLock(f.Record.Name), host.Exclusive)
		if lockErr != nil {
			return nil, fmt.Errorf("%s: %w", f.Record.Name, lockErr)
		}
		defer func() { release(ctx, lock, err) }()
	}
	d, err = a.amend(ctx, func(d *draft) error {
		if d.Ledger.Generation != a.survey.Ledger.Generation {
			return refusedf("refused: the ledger changed while the host was being read; run adopt again")
		}
		for _, set := range a.sets {
			d.put(set)
		}
		for _, f := range a.zones {
			d.edit(f.Record.Name, func(r *ledger.Record) {
				if r.ID == "" && f.Record.Want == ledger.Stopped {
					r.Freed = f.Record.Launches
				}
				r.Intent = f.Record.Intent
				r.Made = union(r.Made, slices.DeleteFunc(f.Keepsakes(), func(name string) bool {
					return !slices.ContainsFunc(a.survey.Storage.Present(r.Intent), func(d *zfsx.Dataset) bool { return d.Name == name })
				}))
			})
		}
		return d.refuseCycle()
	})
	if err != nil {
		return nil, err
	}
	for _, f := range a.zones {
		changed, err := a.tag(a.reporting(ctx, f.Record.Name), f)
		if err != nil {
			a.flush(ctx)
			return nil, fmt.Errorf("%s is recorded but not wholly tagged; run adopt again: %w", f.Record.Name, err)
		}
		if changed {
			d.touched[f.Record.Name] = true
		}
	}
	return d, nil
}

// tag marks the root ready before it marks it ours: a root that is ours and not
// ready is one that a launch would make afresh.
func (a *adoption) tag(ctx context.Context, f *plan.Facts) (changed bool, err error) {
	record := f.Record
	zone, exists := f.Zones[record.Name]
	var changes []func() error
	for _, dataset := range a.survey.Storage.Present(record.Intent) {
		if f.Owns(record.ID, dataset) {
			continue
		}
		if dataset.Name == record.Root {
			stamp := f.Stamp()
			if !zone.State.InKernel() {
				// Of no boot, so that a disposable root is made afresh.
				stamp.Boot = "adopted"
			}
			changes = append(changes, func() error { return a.host.ZFS.Set(ctx, dataset.Name, zfsx.ReadyProperty, stamp.String()) })
		}
		changes = append(changes, func() error {
			return a.host.ZFS.Set(ctx, dataset.Name, zfsx.OwnerProperty, f.OwnerTag(record.ID, dataset.Name))
		})
	}
	if owner := f.OwnerTag(record.ID, record.Name); exists && f.Owner != owner {
		changes = append(changes, func() error { return a.host.Zones.Claim(ctx, record.Name, owner) })
	}
	for _, change := range changes {
		if err := change(); err != nil {
			return true, err
		}
	}
	return len(changes) > 0, nil
}
