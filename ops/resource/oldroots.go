package resource

import (
	"cmp"
	"context"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps for a root that could not be destroyed when its zone needed a new one.
const (
	SetAside    step.Kind = "set aside"
	ForgetAside step.Kind = "record the end of"
)

var oldRoots = Resource{Down: CollectOldRoots}

func setAside(f *facts.Zone, tree *zfsx.Tree, old *zfsx.Dataset) step.Step {
	name := facts.AsideName(old)
	return step.New(SetAside, old.Name, func(ctx context.Context, h *step.Host) error {
		if err := h.Progress(ctx, f.Record, func(r *ledger.Record) { r.Aside = facts.Union(r.Aside, []string{name}) }); err != nil {
			return err
		}
		return rename(ctx, h, tree, old, name)
	})
}

// CollectOldRoots destroys the roots that were set aside, as far as nothing holds them any more.
func CollectOldRoots(f *facts.Zone, p *step.Plan) (first *facts.Obstacle) {
	for _, name := range f.Record.Aside {
		at := facts.Place{Pool: f.Record.Pool, Dataset: name}
		tree, away := f.Storage.Tree(at.Pool)
		if away != nil && f.Record.Disposal == ledger.KeepData {
			return nil
		} else if away != nil {
			return away
		}
		var chain step.Chain
		if dataset := f.Storage.Dataset(at); dataset != nil && f.OwnsAside(dataset) {
			inhabited, pinned, o := blockers(f, at, dataset)
			if why := cmp.Or(inhabited, pinned); why != "" && f.Record.Disposal == ledger.KeepData {
				p.Warn("%s: its old root %s is left, because %s; sledctl gc lists it", f.Name(), name, why)
				continue
			} else if why != "" {
				o = blocked(f, name, why)
			}
			if o != nil {
				first = cmp.Or(first, o)
				continue
			}
			chain = append(chain, DestroyStep(tree, f.Snapshots, dataset))
		}
		p.Add(step.Make, append(chain, step.New(ForgetAside, name, func(ctx context.Context, h *step.Host) error {
			return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.Aside = facts.Without(r.Aside, name) })
		}))...)
	}
	return first
}
