package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zonex"
)

// The steps that end a cleanup.
const (
	RecordFreed step.Kind = "record the cleanup"
	Forget      step.Kind = "forget"
)

// stop plans all the cleanup that can be done now. What cannot stays pending,
// and its first obstacle is the verdict.
func stop(f *facts.Zone, p *step.Plan) (first *facts.Obstacle) {
	for _, r := range resource.All {
		if r.Down == nil {
			continue
		}
		switch o := r.Down(f, p); {
		case o.Is(facts.Unread):
			return o
		case o != nil && f.Listed().State == zonex.Unreadable:
			return o
		case o.Is(facts.Unsafe) && !first.Is(facts.Unsafe), o != nil && f.Mode.Forecast && first.Is(facts.Unplanned):
			first = o
		default:
			first = cmp.Or(first, o)
		}
	}
	if p.Has(step.Halt) {
		if o := resource.Dependents(f); o != nil {
			p.DropFrom(step.Access)
			if first.Is(facts.Unsafe) && o.Kind != facts.Unread {
				return first
			}
			return o
		}
	}
	switch record := f.Record; {
	case first != nil:
	case record.Want == ledger.Removed:
		nameGivenUp(f, p)
		p.Add(step.Close, forget(f))
	case record.Want == ledger.Running && !f.World.Lapsed(record.Intent):
		// That it has ended by itself holds for this boot of the host alone, so only the notes say so.
	case !facts.Freed(record) || record.Blocker != "":
		p.Add(step.Close, closing(f, RecordFreed, func(ctx context.Context, h *step.Host) error {
			return h.Progress(ctx, record, func(r *ledger.Record) { r.Freed, r.Blocker = max(r.Freed, record.Launches), "" })
		}))
	}
	return first
}

// Follows reports whether a zone starts after another, also by way of zones or sets in between.
func Follows(state *ledger.State, zone, other *ledger.Record) bool {
	seen := map[string]bool{}
	var reaches func(name string) bool
	reaches = func(name string) bool {
		if name == other.Name || name == other.Set {
			return true
		} else if seen[name] || state.Records[name] == nil {
			return false
		}
		seen[name] = true
		return slices.ContainsFunc(state.Records[name].Spec.After, reaches)
	}
	return zone.Name != other.Name && slices.ContainsFunc(zone.Spec.After, reaches)
}

// nameGivenUp says which state a removal leaves on a pool that is away.
func nameGivenUp(f *facts.Zone, p *step.Plan) {
	for _, at := range facts.Stateful(f.Record.Intent) {
		if _, away := f.Storage.Tree(at.Pool); away != nil {
			p.Warn("%s: %s is given up, as %s; if that comes back, sledctl adopt takes it in", f.Name(), at.Dataset, away.Reason)
		}
	}
}

// closing is a last step, which drops the zone's notes too.
func closing(f *facts.Zone, kind step.Kind, do step.Action) step.Step {
	return step.New(kind, "", func(ctx context.Context, h *step.Host) error {
		if err := do(ctx, h); err != nil {
			return err
		}
		return h.Effects.Local(func() error {
			h.Notes.Clear(f.Name())
			return nil
		})
	}).That(step.Ends)
}

// forget drops the record, and remembers where it leaves state, so that no later zone of its name starts empty beside that.
func forget(f *facts.Zone) step.Step {
	return closing(f, Forget, func(ctx context.Context, h *step.Host) error {
		return h.Effects.Update(ctx, func(tx *ledger.Tx) error {
			// A launch may have revived it meanwhile.
			if record, ok := tx.Get(f.Name()); ok && !facts.SameIntent(&record, f.Record) {
				return step.ErrStale
			}
			for _, at := range facts.Stateful(f.Record.Intent) {
				if f.Record.Disposal == ledger.Purge {
					tx.DropShared(at.Dataset)
				} else if f.Held(at) != nil && f.Record.Disposal != ledger.Release {
					tx.PutShared(ledger.Shared{Dataset: at.Dataset, Kind: ledger.Kept, Pool: at.Pool})
				}
			}
			tx.Forget(f.Name())
			return nil
		})
	})
}
