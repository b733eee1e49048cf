package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
)

// mostSnapshots of one zone bound its record, which holds a spec for each.
const mostSnapshots = 64

// CheckLabel rejects what cannot name a snapshot.
func CheckLabel(label string) error {
	if names.CheckName("label", label, 64, "_.:-") != nil {
		return Usagef("the label %.80q must be 1 to 64 letters, digits and _.:-, and start with a letter or digit", label)
	}
	return nil
}

// freeLabel names a snapshot by its time, in a way that no record does yet.
func freeLabel(state *ledger.State, now time.Time) string {
	taken := map[string]bool{}
	for _, record := range state.Records {
		for _, snapshot := range record.Snapshots {
			taken[snapshot.Label] = true
		}
	}
	base := now.UTC().Format("20060102T150405Z")
	label := base
	for n := 2; taken[label]; n++ {
		label = fmt.Sprint(base, "-", n)
	}
	return label
}

// withSnapshot lists one more snapshot, in the place of an incomplete one of its label.
func withSnapshot(record *ledger.Record, snapshot ledger.Snapshot) (ledger.Intent, *facts.Obstacle) {
	in := record.Intent
	in.Snapshots = append(facts.WithoutSnapshots(in, snapshot.Label), snapshot)
	switch i := facts.SnapshotIndex(record.Intent, snapshot.Label); {
	case in.Restoring != "":
		return in, facts.Refuse("its restore to snapshot %s is unfinished", in.Restoring).Advise("sledctl replay")
	case in.Want == ledger.Removed:
		return in, facts.Refuse("it is being removed")
	case i >= 0 && record.Snapshots[i].State != ledger.SnapshotIncomplete:
		return in, facts.Refuse("it has a snapshot named %s already", snapshot.Label).
			Advise("choose another label, or: sledctl snapshot %s --destroy %s", in.Name, snapshot.Label)
	case len(in.Snapshots) > mostSnapshots:
		return in, facts.Refuse("it has %d snapshots, which is the most", mostSnapshots).Advise("sledctl snapshot %s --destroy %s", in.Name, in.Snapshots[0].Label)
	}
	return in, nil
}

// Snapshot takes one of each selected zone that holds state. An empty label stands for the time.
func (e *Engine) Snapshot(ctx context.Context, request Request, selection Selection, label string) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (result *report.Result, _ error) {
		err := withZonesLocked(ctx, s, selection, func(world facts.World, zones []*ledger.Record) error {
			label = cmp.Or(label, freeLabel(world.Ledger, s.Began))
			if zones = withState(s, zones); len(zones) == 0 {
				return refusedf("refused: none of these zones has data, a disk or a kept root of its own, so there is nothing to snapshot")
			}
			list := func(d *facts.Draft) error {
				refused := map[string]*facts.Obstacle{}
				for _, zone := range zones {
					if record := d.Record(zone.Name); record == nil || record.ID != zone.ID {
						refused[zone.Name] = facts.Refuse("it was removed meanwhile")
					} else if in, o := withSnapshot(record, facts.Moment(zone.Intent, label, ledger.SnapshotIncomplete)); o != nil {
						refused[zone.Name] = o
					} else {
						d.Put(in)
					}
				}
				return refusals(refused)
			}
			trial := facts.NewDraft(world)
			if err := list(trial); err != nil {
				return err
			}
			plans, err := planEach(ctx, s, trial.World, namesOf(zones), label, func(f *facts.Zone, snapshot ledger.Snapshot) (step.Chain, *facts.Obstacle) {
				chain, o := resource.Take(f, snapshot)
				if parts := f.PartsOf(label); o == nil && len(parts) > 0 && facts.SnapshotIndex(world.Ledger.Records[f.Name()].Intent, label) < 0 {
					return nil, facts.Refuse("%s exists, and the ledger does not list it", parts[0].Name).Advise("choose another label")
				}
				return chain, o
			})
			if err == nil {
				_, err = s.Amend(ctx, list)
			}
			if err == nil {
				result, err = runEach(ctx, s, plans, ledger.SnapshotTaken)
			}
			return err
		})
		return result, err
	})
}

// withState keeps the zones of which there is something to snapshot, and says what it leaves out.
func withState(s *engine.Session, zones []*ledger.Record) (kept []*ledger.Record) {
	for _, zone := range zones {
		if len(facts.Covered(zone, ledger.Snapshot{})) == 0 {
			s.Journal.Warn("%s has no data, disk or kept root of its own, so it gets no snapshot", zone.Name)
			continue
		}
		kept = append(kept, zone)
		for _, volume := range zone.Volumes {
			if volume.Attached {
				s.Journal.Warn("%s: the attached dataset %s is not sledctl's, and is no part of the snapshot", zone.Name, volume.Dataset)
			}
		}
	}
	return kept
}

// DestroySnapshot destroys the snapshot of that label, of each selected zone that has one.
func (e *Engine) DestroySnapshot(ctx context.Context, request Request, selection Selection, label string) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (result *report.Result, _ error) {
		err := withZonesLocked(ctx, s, selection, func(world facts.World, zones []*ledger.Record) error {
			if zones = slices.DeleteFunc(zones, func(r *ledger.Record) bool { return facts.SnapshotIndex(r.Intent, label) < 0 }); len(zones) == 0 {
				s.Journal.Warn("none of these zones has a snapshot named %s; sledctl snapshot --list shows them", label)
			}
			plans, err := planEach(ctx, s, world, namesOf(zones), label, func(f *facts.Zone, snapshot ledger.Snapshot) (step.Chain, *facts.Obstacle) {
				if f.Record.Restoring == label {
					return nil, facts.Refuse("its restore to snapshot %s is unfinished", label).Advise("sledctl replay")
				}
				return resource.Discard(f, snapshot)
			})
			if err == nil {
				result, err = runEach(ctx, s, plans, report.SnapshotDestroyed)
			}
			return err
		})
		return result, err
	})
}

// Snapshots lists those of the selected zones, oldest first, beside what the host has of them.
func (e *Engine) Snapshots(ctx context.Context, request Request, selection Selection) (*report.Result, error) {
	return e.view(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		world, err := s.World(ctx)
		if err != nil {
			return nil, err
		}
		records, err := selection.resolve(world.Ledger)
		if err != nil {
			return nil, err
		}
		records = slices.DeleteFunc(records, func(r *ledger.Record) bool { return len(r.Snapshots) == 0 })
		listed := make([][]report.Snapshot, len(records))
		s.Judge.Each(world, records, facts.Mode{}, func(i int, f *facts.Zone) {
			for _, snapshot := range f.Record.Snapshots {
				o := answerOnStorage(ctx, s, f, s.Began, func() *facts.Obstacle {
					_, _, o := resource.FindParts(f, snapshot)
					return o
				})
				described := describeSnapshot(f, snapshot)
				if o != nil {
					described.Problem = o.Reason
				}
				listed[i] = append(listed[i], described)
			}
		})
		return &report.Result{Snapshots: append([]report.Snapshot{}, slices.Concat(listed...)...)}, nil
	})
}

func describeSnapshot(f *facts.Zone, snapshot ledger.Snapshot) report.Snapshot {
	described := report.Snapshot{Zone: f.Name(), Label: snapshot.Label, State: snapshot.State, Revision: snapshot.Revision}
	for _, part := range f.PartsOf(snapshot.Label) {
		described.Created, described.UsedBytes, described.Parts = part.Created, described.UsedBytes+part.Used, append(described.Parts, part.Name)
	}
	return described
}

// withZonesLocked does some work on the selected zones, without their sets, while no other command acts on them.
func withZonesLocked(ctx context.Context, s *engine.Session, selection Selection, work func(facts.World, []*ledger.Record) error) error {
	read := func() (facts.World, []*ledger.Record, error) {
		world, err := s.World(ctx)
		if err != nil {
			return world, nil, err
		} else if world.Ledger.Forked {
			return world, nil, ledger.ErrForked
		}
		records, err := selection.resolve(world.Ledger)
		return world, withoutSets(records), err
	}
	_, zones, err := read()
	if err != nil {
		return err
	}
	locked := namesOf(zones)
	return s.Executor.WithZones(ctx, locked, func() error {
		world, zones, err := read()
		if err != nil {
			return err
		}
		return work(world, slices.DeleteFunc(zones, func(r *ledger.Record) bool { return !slices.Contains(locked, r.Name) }))
	})
}

func withoutSets(records []*ledger.Record) []*ledger.Record {
	return slices.DeleteFunc(records, func(r *ledger.Record) bool { return facts.IsSet(r.Intent) })
}

// answerOnStorage reads the zone's basics, and then what a check asks for.
func answerOnStorage(ctx context.Context, s *engine.Session, f *facts.Zone, since time.Time, check func() *facts.Obstacle) *facts.Obstacle {
	return s.Judge.Answer(ctx, f, since, func(f *facts.Zone) *facts.Obstacle {
		return facts.First(func() *facts.Obstacle { return f.Ask(facts.Basics) }, check)
	})
}

// checkEach asks about each zone, side by side, and returns all objections as one error.
func checkEach(ctx context.Context, s *engine.Session, world facts.World, names []string, check func(i int, f *facts.Zone) *facts.Obstacle) error {
	records := make([]*ledger.Record, len(names))
	for i, name := range names {
		records[i] = world.Ledger.Records[name]
	}
	errs, since := make([]error, len(names)), time.Now()
	s.Judge.Each(world, records, facts.Mode{Actor: facts.Operator}, func(i int, f *facts.Zone) {
		errs[i] = objection(f.Name(), answerOnStorage(ctx, s, f, since, func() *facts.Obstacle { return check(i, f) }))
	})
	return cmp.Or(ctx.Err(), errors.Join(errs...))
}

// snapshotPlan is what is to be done about one zone's snapshot.
type snapshotPlan struct {
	report.Snapshot
	chain step.Chain
}

// planEach plans for each zone's snapshot of that label, or for none.
func planEach(ctx context.Context, s *engine.Session, world facts.World, names []string, label string,
	plan func(*facts.Zone, ledger.Snapshot) (step.Chain, *facts.Obstacle),
) ([]snapshotPlan, error) {
	plans := make([]snapshotPlan, len(names))
	err := checkEach(ctx, s, world, names, func(i int, f *facts.Zone) (o *facts.Obstacle) {
		snapshot := f.Record.Snapshots[facts.SnapshotIndex(f.Record.Intent, label)]
		plans[i].chain, o = plan(f, snapshot)
		plans[i].Snapshot = report.Snapshot{Zone: f.Name(), Label: label, Revision: snapshot.Revision}
		return o
	})
	return plans, err
}

// runEach runs the plans side by side, which keeps the zones' moments close. done is the state that they lead to.
func runEach(ctx context.Context, s *engine.Session, plans []snapshotPlan, done ledger.SnapshotState) (*report.Result, error) {
	const atOnce = 16
	result := &report.Result{Snapshots: make([]report.Snapshot, len(plans)), Changed: len(plans) > 0}
	errs := make([]error, len(plans))
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, plan := range plans {
		group.Go(func() error {
			plan.State = done
			if err := s.Executor.Run(s.Journal.Reporting(ctx, plan.Zone), plan.Zone, step.Sequence(plan.chain...)).Err(); err != nil {
				plan.State, plan.Problem = ledger.SnapshotIncomplete, facts.OneLine(err.Error())
				errs[i] = fmt.Errorf("%s: %w\n  run the command again, or clear what is left with: sledctl snapshot %[1]s --destroy %[3]s", plan.Zone, err, plan.Label)
			}
			plan.Steps = s.Executor.Forecast(plan.Zone)
			result.Snapshots[i] = plan.Snapshot
			return nil
		})
	}
	_ = group.Wait() // each plan keeps its own error
	return result, errors.Join(errs...)
}
