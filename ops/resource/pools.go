package resource

import (
	"context"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps that give access to a pool.
const (
	ImportPool   step.Kind = "import pool"
	Mount        step.Kind = "mount"
	CreateParent step.Kind = "create parent"
)

var pools = Resource{Check: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := imported(f, p, f.Record.Pool); o != nil {
		return o
	}
	for _, volume := range f.Volumes() {
		if o := imported(f, p, volume.Pool); o != nil {
			return o
		}
	}
	return nil
}}

// imported objects unless the pool is there, and imports it if it can.
func imported(f *facts.Zone, p *step.Plan, pool ledger.Pool) *facts.Obstacle {
	_, away := f.Storage.Tree(pool)
	if away == nil {
		p.Meet(facts.NeedPool, pool.Name)
		return nil
	}
	_, here := f.Storage.Find(pool.GUID)
	if _, taken := f.Storage.Named(pool.Name); here || taken {
		return away
	}
	if o := f.Ask(facts.Importable); o.Is(facts.Unread) {
		return o
	} else if o != nil {
		away.Reason += ", and whether it could be is unknown: " + facts.OneLine(f.Failed[facts.Importable].Error())
	}
	if !slices.ContainsFunc(f.Importable, func(i zfsx.Importable) bool { return i.GUID == pool.GUID }) {
		away.Watch |= facts.Importable
		return away
	}
	p.Append(step.Access, step.New(ImportPool, pool.Name, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.Import(ctx, pool.GUID, f.World.Policy.ImportDirs)
	}).Under(step.MountsLock(pool)).Meeting(facts.NeedPool, "sledctl never forces an import; see zpool import"))
	return facts.Replan()
}

// writable objects unless the dataset, or what exists of the way to it, is
// unlocked and mounted. ZFS itself would mount a child under an unmounted parent.
func writable(f *facts.Zone, p *step.Plan, at facts.Place) *facts.Obstacle {
	if o := Unlocked(f, p, f.Storage, at); o != nil {
		return o
	}
	line := f.Storage.Lineage(at)
	if len(line) > 0 && line[len(line)-1].ReadOnly {
		last := line[len(line)-1].Name
		return facts.Wait(facts.NeedMount, facts.Storage, "%s is read-only", last).Advise("zfs get readonly %s", last)
	}
	i := slices.IndexFunc(line, facts.NeedsMount)
	if i < 0 {
		return nil
	}
	dataset := line[i]
	if o := f.Ask(facts.Strays); o != nil {
		return o
	}
	if stray, ok := f.Strays[dataset.Name]; ok {
		return facts.Wait(facts.NeedMount, facts.Storage|facts.Strays, "%s cannot be mounted: stray files lie under its mountpoint, such as %s", dataset.Name, stray).
			Advise("move what is in %s elsewhere", dataset.Mountpoint)
	}
	p.Append(step.Access, MountStep(at.Pool, dataset))
	return facts.Replan()
}

// MountStep mounts a dataset that zones may share.
func MountStep(pool ledger.Pool, dataset *zfsx.Dataset) step.Step {
	return step.New(Mount, dataset.Name, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.Mount(ctx, dataset.Name)
	}).Under(step.MountsLock(pool)).Meeting(facts.NeedMount, "")
}

// mountable objects unless a dataset made at that place would be mounted on the host.
func mountable(f *facts.Zone, at facts.Place) *facts.Obstacle {
	line := f.Storage.Lineage(at.Parent())
	parent := at.Parent().Dataset
	switch {
	case len(line) > 0 && line[len(line)-1].Zoned:
		zoned := line[slices.IndexFunc(line, func(d *zfsx.Dataset) bool { return d.Zoned })].Name
		return facts.Wait(facts.NeedMount, facts.Storage, "%s has zoned=on, so the host would not mount %s", zoned, at.Dataset).
			Advise("zfs set zoned=off %s, or name another pool in the spec", zoned)
	case f.Storage.Mountpoint(at) == "":
		return facts.Wait(facts.NeedMount, facts.Storage, "%s has no mountpoint to hold zone roots", parent).
			Advise("zfs create -o mountpoint=PATH %[1]s, or zfs set mountpoint=PATH %[1]s", parent)
	}
	return nil
}

// makeParents makes what is missing of a dataset that zones share, and of the way to it.
func makeParents(f *facts.Zone, p *step.Plan, at facts.Place) {
	if f.Storage.Dataset(at) != nil || at.Dataset == at.Pool.Name {
		return
	}
	makeParents(f, p, at.Parent())
	p.Append(step.Parents, step.New(CreateParent, at.Dataset, func(ctx context.Context, h *step.Host) error {
		if err := recordShared(ctx, h, ledger.Shared{Dataset: at.Dataset, Kind: ledger.Container, Pool: at.Pool}); err != nil {
			return err
		}
		return h.ZFS.Create(ctx, at.Dataset, f.World.Tagged(facts.SharedID, at.Dataset))
	}).Under(step.MountsLock(at.Pool)))
}

func recordShared(ctx context.Context, h *step.Host, shared ledger.Shared) error {
	return h.Effects.Update(ctx, func(tx *ledger.Tx) error {
		tx.PutShared(shared)
		return nil
	})
}
