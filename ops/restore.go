package ops

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/spec"
)

// Restore takes the selected zones' state and specs back to their snapshots of that label: all of them, or none.
func (e *Engine) Restore(ctx context.Context, request Request, selection Selection, label string) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		mode := facts.Mode{Actor: facts.Operator, Retry: true, Rollback: true}
		r := &restoring{label: label}
		d, err := amend(ctx, s, mode, func(world facts.World, _ time.Time) (edit, error) {
			records, err := selection.resolve(world.Ledger)
			if err != nil {
				return nil, err
			}
			r.zones = namesOf(withoutSets(records))
			return func(d *facts.Draft) error {
				if err := r.edit(d); err != nil {
					return err
				}
				return consistent(ctx, s, d)
			}, r.check(ctx, s, world)
		})
		if err != nil {
			return nil, err
		}
		result, err := converge(ctx, s, engine.Job{Names: r.zones, Asked: d, Mode: mode})
		for i, zone := range result.Zones {
			result.Zones[i].Lost = r.lost[slices.Index(r.zones, zone.Name)]
		}
		if request.DryRun {
			addDiffs(result.Zones, d)
		}
		return result, err
	})
}

// restoring is a restore on its way into the ledger.
type restoring struct {
	label string
	zones []string
	// The rest have an entry for each of zones, once they are checked. files are what the snapshot's images hold now.
	lost, files [][]string
	exited      []bool
}

// check judges the host as the restore would find it.
func (r *restoring) check(ctx context.Context, s *engine.Session, world facts.World) error {
	r.lost, r.files, r.exited = make([][]string, len(r.zones)), make([][]string, len(r.zones)), make([]bool, len(r.zones))
	err := checkEach(ctx, s, world, r.zones, func(i int, f *facts.Zone) *facts.Obstacle {
		snapshot, _ := r.snapshotOf(f.Record)
		r.files[i], _ = s.Look.Digests(ctx, snapshot.Spec, s.Began) // without them the zone is pinned to the snapshot's
		r.exited[i] = f.Exited() && f.Record.Want == ledger.Running
		return nil
	})
	trial := facts.NewDraft(world)
	if err = cmp.Or(err, r.edit(trial)); err != nil {
		return err
	}
	return checkEach(ctx, s, trial.World, r.zones, func(i int, f *facts.Zone) *facts.Obstacle {
		restoration, o := resource.PlanRestore(f)
		r.lost[i] = restoration.Lost
		return o
	})
}

func (r *restoring) edit(d *facts.Draft) error {
	refused := map[string]*facts.Obstacle{}
	restore := func(record *ledger.Record, snapshot ledger.Snapshot, files []string) {
		if restored, o := plan.Restored(d.World, record, snapshot, files); o != nil {
			refused[record.Name] = o
		} else {
			d.Edit(record.Name, func(r *ledger.Record) { *r = restored })
		}
	}
	for i, name := range r.zones {
		record := d.Record(name)
		if record == nil {
			return unknownName(d.World.Ledger, name)
		}
		snapshot, ok := r.snapshotOf(record)
		if !ok {
			refused[name] = facts.Refuse("it has no whole snapshot named %s", r.label).Advise("sledctl snapshot --list %s", name)
			continue
		}
		if set := d.Record(record.Set); set != nil && (set.Rollout != nil || !isOf(snapshot, set.Spec, set.Digests)) {
			if !r.takesWhole(d.Before, set.Name, snapshot) {
				refused[name] = facts.Refuse("a member cannot have another spec than its set, and not all of %s would return to the spec of snapshot %s", set.Name, r.label).
					Advise("restore the whole set, or first give the set that spec with sledctl rollback %s --to N", facts.Quote(set.Name))
				continue
			}
			restore(set, snapshot, r.files[i])
		}
		if restore(record, snapshot, r.files[i]); r.exited[i] {
			d.Edit(name, func(r *ledger.Record) { r.Want = ledger.Stopped })
		}
	}
	return refusals(refused)
}

func (r *restoring) snapshotOf(record *ledger.Record) (ledger.Snapshot, bool) {
	i := facts.SnapshotIndex(record.Intent, r.label)
	if i < 0 || record.Snapshots[i].State != ledger.SnapshotTaken {
		return ledger.Snapshot{}, false
	}
	return record.Snapshots[i], true
}

// takesWhole reports whether every member of a set returns to the spec and images of that snapshot.
func (r *restoring) takesWhole(state *ledger.State, set string, like ledger.Snapshot) bool {
	return !slices.ContainsFunc(facts.Members(state, set), func(member *ledger.Record) bool {
		snapshot, ok := r.snapshotOf(member)
		return !ok || !slices.Contains(r.zones, member.Name) || !isOf(snapshot, like.Spec, like.Digests)
	})
}

func isOf(snapshot ledger.Snapshot, zone spec.Zone, digests []string) bool {
	return spec.Diff(snapshot.Spec, zone) == "" && slices.Equal(snapshot.Digests, digests)
}
