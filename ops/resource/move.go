package resource

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps that give a dataset another name. The new name is recorded first, with the old one beside it.
const (
	Relocate   step.Kind = "record the new place of"
	RecordMove step.Kind = "record the move to"
)

// agentWouldTake is for a kept root that its zonepath holds where a sled's agent would destroy it.
func agentWouldTake(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if f.Spec.Zonepath == "" || f.Spec.Root != spec.Keep || !f.World.InAgentsReach(f.Record.Root) {
		return nil
	}
	o := facts.Refuse("the sled agent destroys all that lies in %s, so its kept root is not safe there", path.Dir(f.Record.Root)).
		Advise("leave zonepath out of the spec")
	if f.Root() == nil {
		return o
	}
	p.Warn("%s: %s; %s, and it moves at its next start", f.Name(), o.Reason, o.Advice)
	return nil
}

// relocate gives a root that lies where a sled's agent would take it a safe name, and reports whether it does.
func relocate(f *facts.Zone, p *step.Plan, fate fate) bool {
	from, to := f.Record.Root, f.World.SafeRoot(f.Record.Intent)
	if from == to || f.World.Doubted || f.World.Ledger.Forked || f.Storage.Dataset(facts.Place{Pool: f.Record.Pool, Dataset: to}) != nil {
		return false
	}
	// ZFS cannot move a dataset from under a legacy mount.
	tree, _ := f.Storage.Tree(f.Record.Pool)
	if fate != makeRoot && slices.ContainsFunc(tree.Below(from), func(d *zfsx.Dataset) bool { return d.Mounted && d.Mountpoint == "legacy" }) {
		return false
	}
	if fate == reuseRoot && !slices.Contains(facts.Stateful(f.Record.Intent), facts.RootPlace(f.Record.Intent)) {
		return false
	}
	record := step.New(Relocate, from, func(ctx context.Context, h *step.Host) error {
		return h.Reword(ctx, f.Record, "its root moves to "+to, func(r *ledger.Record) {
			if r.Root = to; fate != makeRoot {
				r.Moves, r.Made = facts.With(r.Moves, to, from), facts.Union(r.Made, []string{to})
			}
		})
	})
	if fate == makeRoot && f.Root() != nil {
		p.Then(step.Make, rootChain, record)
		p.EndAfter(step.Make, rootChain)
	} else {
		p.Then(step.Clear, record.Target, record)
		p.EndAfter(step.Clear, "")
	}
	return true
}

// move finishes the renaming of the record's dataset to that place, and reports whether one is due.
func move(f *facts.Zone, p *step.Plan, to facts.Place) bool {
	_, moving := f.Record.Moves[to.Dataset]
	tree, _ := f.Storage.Tree(to.Pool)
	switch dataset := f.Held(to); {
	case dataset != nil && dataset.Name != to.Dataset:
		makeParents(f, p, to.Parent())
		p.Append(step.Clear, step.New(Rename, dataset.Name, func(ctx context.Context, h *step.Host) error { return rename(ctx, h, tree, dataset, to.Dataset) }))
		p.Append(step.Clear, tag(f, to.Dataset))
	case dataset != nil && delegate(p, step.Clear, tree, dataset):
	case moving && dataset != nil && !f.Owns(dataset):
		p.Append(step.Clear, tag(f, to.Dataset))
	case !moving || dataset != nil && (f.World.Doubted || f.World.Ledger.Forked):
		// To record the end of a move would add intent, and the zone can start without.
		return false
	default:
		// By itself, since it changes the intent that any other step was planned on.
		p.Append(step.Clear, step.New(RecordMove, to.Dataset, func(ctx context.Context, h *step.Host) error {
			return h.Reword(ctx, f.Record, "it has moved to "+to.Dataset, func(r *ledger.Record) {
				r.Moves = maps.Clone(r.Moves)
				if delete(r.Moves, to.Dataset); len(r.Moves) == 0 {
					r.Moves = nil
				}
			})
		}))
	}
	p.EndAfter(step.Clear, "")
	return true
}
