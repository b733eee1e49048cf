package resource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps of a restore. Until the last, a restore begins again at the first.
const (
	RollBack      step.Kind = "roll back to"
	Reactivate    step.Kind = "put back the boot mark of"
	RecordRestore step.Kind = "record the restore to"
)

// restore has no Live: a record gets a new epoch with its Restoring, so the zone is halted first and booted after.
var restore = Resource{Up: restoreState, Down: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := restoreState(f, p); o != nil || !p.Has(step.Restore) {
		return o
	}
	// The step that ends a cleanup is not to be planned before the restore is recorded.
	return facts.Replan()
}}

func restoreState(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	label := f.Record.Restoring
	switch {
	case label == "" || f.Record.Disposal == ledger.Purge:
		return nil
	case f.Record.Want == ledger.Removed:
		p.Warn("%s: its restore to snapshot %s is unfinished, so some of the data that is left may be restored and some not", f.Name(), label)
		return nil
	case f.Mode.Actor == facts.Collector:
		return facts.Wait(facts.NeedIdle, 0, "its restore to snapshot %s is unfinished, and gc destroys no data", label).
			Expect(facts.NeedsOperator).Advise("sledctl replay")
	}
	// An old copy of the ledger may not know that the restore was finished long ago.
	if o := cmp.Or(f.MayAdd("it is not restored to snapshot "+label), ownZone(f)); o != nil {
		return o
	}
	r, o := PlanRestore(f)
	if o.Is(facts.Unsafe) {
		o.Advise("remove that blocker, then: sledctl replay; or give the restore up with sledctl rm --keep-data %s, and adopt what is left", f.Name())
	}
	if o != nil {
		return o
	}
	p.Add(step.Restore, r.Steps...)
	return nil
}

// Restoration is all that takes a zone's state back to a snapshot.
type Restoration struct {
	Steps step.Chain
	// Lost words what the steps destroy.
	Lost []string
}

// PlanRestore plans the restore that the record asks for, or objects to all of it.
func PlanRestore(f *facts.Zone) (r Restoration, o *facts.Obstacle) {
	label := f.Record.Restoring
	i := facts.SnapshotIndex(f.Record.Intent, label)
	if i < 0 || f.Record.Snapshots[i].State != ledger.SnapshotTaken {
		return r, facts.Refuse("it has no whole snapshot named %s", label).Advise("sledctl snapshot --list %s", f.Name())
	}
	for _, snapshot := range f.Record.Snapshots[i:] {
		o = cmp.Or(o, poolsInSight(f, snapshot))
	}
	if o = cmp.Or(o, f.Ask(facts.Snapshots|facts.Bookmarks|facts.Users)); o != nil {
		return r, o
	}
	parts, newer, o := FindParts(f, f.Record.Snapshots[i])
	if o != nil {
		return r, o
	}
	var later []string
	for _, snapshot := range f.Record.Snapshots[i+1:] {
		chain, o := destroyParts(f, snapshot.Label)
		if o != nil {
			return r, o
		}
		later, r.Steps = append(later, snapshot.Label), append(r.Steps, chain...)
		r.Lost = append(r.Lost, "the later snapshot "+snapshot.Label)
	}
	// Backwards, so that each dataset goes before its parent.
	for _, d := range slices.Backward(newer) {
		if o := inTheWay(f, d, 0, later); o != nil {
			return r, o
		}
		r.Steps, r.Lost = append(r.Steps, DestroyStep(nil, nil, d)), append(r.Lost, d.Name+", which was made since")
	}
	for _, part := range parts {
		if o := inTheWay(f, part.Dataset, part.Snapshot.TXG, later); o != nil {
			return r, o
		}
		r.Steps = append(r.Steps, part.rollBack()...)
		r.Lost = append(r.Lost, fmt.Sprintf("every change to %s since %s", part.Dataset.Name, part.Snapshot.Created.Format(time.DateTime)))
	}
	r.Steps = append(r.Steps, editSnapshots(f, RecordRestore, label, func(record *ledger.Record, _ int) {
		record.Snapshots, record.Restoring = facts.WithoutSnapshots(record.Intent, later...), ""
	}))
	return r, nil
}

// Part is a dataset of a snapshot as the host has it now.
type Part struct {
	Dataset, Snapshot *zfsx.Dataset
	active            string
}

func (part Part) rollBack() step.Chain {
	chain := step.Chain{step.New(RollBack, part.Snapshot.Name, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.Rollback(ctx, part.Snapshot.Name)
	})}
	if part.active != "" && part.active != part.Dataset.ActiveBE.Value {
		chain = append(chain, step.New(Reactivate, part.Dataset.Name, func(ctx context.Context, h *step.Host) error {
			return h.ZFS.Set(ctx, part.Dataset.Name, zfsx.ActiveBEProperty, part.active)
		}))
	}
	return chain
}

// FindParts finds every part of a taken snapshot, and the datasets that were made below them since.
func FindParts(f *facts.Zone, snapshot ledger.Snapshot) (parts []Part, newer []*zfsx.Dataset, _ *facts.Obstacle) {
	if o := cmp.Or(poolsInSight(f, snapshot), f.Ask(facts.Snapshots)); o != nil {
		return nil, nil, o
	}
	broken := func(format string, args ...any) *facts.Obstacle {
		return facts.Refuse("its snapshot %s is not whole: %s", snapshot.Label, fmt.Sprintf(format, args...))
	}
	missing, own := slices.Clone(snapshot.Parts), f.PartsOf(snapshot.Label)
	for _, at := range facts.Stateful(f.Record.Intent) {
		family, top := f.Family(at), ""
		for n, d := range family {
			i := slices.IndexFunc(missing, func(part ledger.SnapshotPart) bool { return part.GUID == d.GUID })
			if i < 0 && n == 0 {
				break // a volume that came later is no part of that moment, and stays as it is
			} else if i < 0 {
				newer = append(newer, d)
				continue
			}
			// sledctl itself may have moved the top.
			top = cmp.Or(top, missing[i].Dataset)
			name := d.Name + facts.SnapshotSuffix(snapshot.Label)
			j := slices.IndexFunc(own, func(s *zfsx.Dataset) bool { return s.Name == name })
			switch was := missing[i].Dataset; {
			case j < 0:
				return nil, nil, broken("%s is gone, or does not carry this record's tag", name)
			case was != top+strings.TrimPrefix(d.Name, family[0].Name):
				return nil, nil, broken("%s was renamed to %s", was, d.Name)
			}
			parts = append(parts, Part{d, own[j], missing[i].Active})
			missing = slices.Delete(missing, i, i+1)
		}
	}
	if len(missing) > 0 {
		return nil, nil, broken("%s is gone", missing[0].Dataset)
	}
	return parts, newer, nil
}

// inTheWay refuses if undoing what came to a dataset after that transaction would take something of someone else's.
func inTheWay(f *facts.Zone, d *zfsx.Dataset, since uint64, ownLabels []string) *facts.Obstacle {
	refuse := func(format string, args ...any) *facts.Obstacle {
		return facts.Refuse("it cannot be restored to snapshot %s: %s", f.Record.Restoring, fmt.Sprintf(format, args...))
	}
	for _, s := range f.Snapshots {
		if strings.HasPrefix(s.Name, d.Name+"@") && s.TXG > since && !slices.Contains(ownLabels, f.LabelOf(s)) {
			return refuse("that would destroy %s, which is not one of the zone's own snapshots", s.Name).Advise("if it may go: zfs destroy %s", facts.Quote(s.Name))
		}
	}
	for _, b := range f.Bookmarks {
		if strings.HasPrefix(b.Name, d.Name+"#") && b.TXG > since {
			return refuse("that would destroy the bookmark %s", b.Name).Advise("if it may go: zfs destroy %s", facts.Quote(b.Name))
		}
	}
	others := slices.DeleteFunc(slices.Clone(f.Users), func(use facts.Use) bool { return use.Zone == f.Name() })
	if why := Inhabited(nil, d, others, nil); why != "" {
		return refuse("%s", why).Advise("take that out of the other zone first")
	}
	return nil
}
