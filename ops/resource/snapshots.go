package resource

import (
	"context"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps that make and destroy a snapshot. It is in the ledger for as long as any part of it may exist.
const (
	TakeSnapshot   step.Kind = "take snapshot"
	RecordSnapshot step.Kind = "record snapshot"
	VoidSnapshot   step.Kind = "give up snapshot"
	ForgetSnapshot step.Kind = "forget snapshot"
)

// snapshots takes those that a launch asked for, before that changes anything.
var snapshots = Resource{Check: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	for _, snapshot := range f.Record.Snapshots {
		if snapshot.State != ledger.SnapshotDue || f.Record.Restoring != "" {
			continue
		}
		// An old copy of the ledger would have the snapshot taken again, after the change.
		if o := f.MayAdd("snapshot " + snapshot.Label + " is not taken"); o != nil {
			return o
		}
		chain, o := Take(f, snapshot)
		if o.Is(facts.Unsafe) {
			o.Advise("remove that blocker, or go on without the snapshot after: sledctl snapshot %s --destroy %s", f.Name(), snapshot.Label)
		}
		if o != nil {
			return o
		}
		p.Differs("snapshot %s is still to be taken", snapshot.Label)
		for _, s := range chain {
			p.Then(step.Snapshot, "snapshots", s)
		}
	}
	return nil
}}

// Take plans a snapshot that the record lists. What an earlier try has left is of another moment, and goes first.
func Take(f *facts.Zone, snapshot ledger.Snapshot) (step.Chain, *facts.Obstacle) {
	label := snapshot.Label
	chain, o := destroyParts(f, label)
	if o != nil {
		return nil, o
	}
	var names []string
	for _, at := range facts.Covered(f.Record, snapshot) {
		family, o := familyOf(f, at)
		if o != nil {
			return nil, o
		}
		for _, d := range family {
			name, part := d.Name+facts.SnapshotSuffix(label), ledger.SnapshotPart{Dataset: d.Name, GUID: d.GUID}
			if slices.ContainsFunc(f.Snapshots, func(s *zfsx.Dataset) bool { return s.Name == name && f.LabelOf(s) == "" }) {
				return nil, facts.Refuse("snapshot %s exists and does not carry this record's tag, so it is left alone", name).Advise("choose another label")
			}
			if at.Dataset == f.Record.Root && d.ActiveBE.Local && !d.Garbled {
				part.Active = d.ActiveBE.Value
			}
			names, snapshot.Parts = append(names, name), append(snapshot.Parts, part)
		}
	}
	snapshot.State = ledger.SnapshotTaken
	return append(chain, step.New(TakeSnapshot, label, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.SnapshotAll(ctx, names, map[string]string{zfsx.OwnerProperty: f.SnapshotTag(label)})
	}), editSnapshots(f, RecordSnapshot, label, func(r *ledger.Record, i int) { r.Snapshots[i] = snapshot })), nil
}

// familyOf is Family, for a place that must be there.
func familyOf(f *facts.Zone, at facts.Place) ([]*zfsx.Dataset, *facts.Obstacle) {
	if _, away := f.Storage.Tree(at.Pool); away != nil {
		return nil, away
	} else if f.Held(at) == nil {
		return nil, lost(f, at.Dataset)
	}
	return f.Family(at), nil
}

// Discard plans the end of a snapshot that the record lists.
func Discard(f *facts.Zone, snapshot ledger.Snapshot) (step.Chain, *facts.Obstacle) {
	if o := poolsInSight(f, snapshot); o != nil {
		return nil, o
	}
	label := snapshot.Label
	chain, o := destroyParts(f, label)
	if o != nil {
		return nil, o
	}
	if snapshot.State == ledger.SnapshotTaken {
		chain = slices.Insert(chain, 0, editSnapshots(f, VoidSnapshot, label, func(r *ledger.Record, i int) { r.Snapshots[i].State = ledger.SnapshotIncomplete }))
	}
	return append(chain, editSnapshots(f, ForgetSnapshot, label, func(r *ledger.Record, _ int) { r.Snapshots = facts.WithoutSnapshots(r.Intent, label) })), nil
}

// poolsInSight objects while a pool that may hold a part of the snapshot cannot be seen.
func poolsInSight(f *facts.Zone, snapshot ledger.Snapshot) *facts.Obstacle {
	for _, at := range facts.Covered(f.Record, snapshot) {
		if _, away := f.Storage.Tree(at.Pool); away != nil {
			return away
		}
	}
	return nil
}

// destroyParts destroys what the host has of a snapshot, unless someone has a hold on a part or a clone of one.
func destroyParts(f *facts.Zone, label string) (chain step.Chain, _ *facts.Obstacle) {
	if o := f.Ask(facts.Snapshots); o != nil {
		return nil, o
	}
	for _, part := range f.PartsOf(label) {
		if why := Pinned(treeOf(f, part), []*zfsx.Dataset{part}, part); why != "" {
			return nil, facts.Refuse("its snapshot %s cannot be destroyed: %s", label, why).Advise("remove that blocker; sledctl never releases a hold")
		}
		chain = append(chain, DestroyStep(nil, nil, part))
	}
	return chain, nil
}

func treeOf(f *facts.Zone, d *zfsx.Dataset) *zfsx.Tree {
	return f.Storage.Listings[facts.PoolOf(d.Name)].Tree
}

// editSnapshots changes a record that still lists the label, at i, unless another restore has been asked for meanwhile.
// A dry run leaves it out, as new intent would end its forecast.
func editSnapshots(f *facts.Zone, kind step.Kind, label string, change func(r *ledger.Record, i int)) step.Step {
	return step.New(kind, label, func(ctx context.Context, h *step.Host) error {
		return h.Effects.Local(func() error {
			return h.Effects.Amend(ctx, string(kind)+" "+label, func(d *facts.Draft) error {
				record := d.Record(f.Name())
				if record == nil || record.ID != f.Record.ID || facts.SnapshotIndex(record.Intent, label) < 0 || record.Restoring != f.Record.Restoring {
					return step.ErrStale
				}
				d.Edit(f.Name(), func(r *ledger.Record) {
					r.Snapshots = slices.Clone(r.Snapshots)
					change(r, facts.SnapshotIndex(r.Intent, label))
				})
				return nil
			})
		})
	})
}
