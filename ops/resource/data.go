package resource

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps for the datasets that hold a zone's state.
const (
	RecordMade  step.Kind = "record the data"
	TuneDataset step.Kind = "set properties of"
)

var data = Resource{Check: dataCheck, Up: dataUp, Live: dataLive, Down: purge}

// stateInUse lists the kept root, and the record's own volumes that the spec still uses.
func stateInUse(f *facts.Zone) []facts.Place {
	return slices.DeleteFunc(facts.Stateful(f.Record.Intent), func(at facts.Place) bool {
		return at.Dataset != f.Record.Root && !slices.ContainsFunc(f.Volumes(), func(v ledger.Volume) bool { return v.Dataset == at.Dataset })
	})
}

// Conflict objects if something else holds a name that the record wants.
func Conflict(f *facts.Zone) *facts.Obstacle {
	for _, at := range facts.Owned(f.Record.Intent) {
		if f.Storage.Dataset(at) != nil && f.Held(at) == nil {
			return facts.Conflict("dataset", at.Dataset)
		}
	}
	return nil
}

func dataCheck(f *facts.Zone, _ *step.Plan) *facts.Obstacle {
	if o := Conflict(f); o != nil {
		return o
	}
	for _, at := range stateInUse(f) {
		if slices.Contains(f.Record.Made, at.Dataset) && f.Held(at) == nil {
			return lost(f, at.Dataset)
		}
	}
	return nil
}

func lost(f *facts.Zone, what string) *facts.Obstacle {
	return facts.Refuse("%s held data and is gone; it will not be made again empty", what).
		Advise("restore it and run sledctl adopt %[1]s, or start over after sledctl rm --purge --yes %[1]s", f.Name())
}

func dataUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	for _, volume := range f.Volumes() {
		at := facts.VolumePlace(volume)
		if o := volumeNeeds(f, p, volume); o != nil {
			return o
		}
		if o := misplaced(f, volume); o != nil {
			return o
		}
		if volume.Attached || move(f, p, at) || f.Held(at) != nil {
			continue
		}
		if o := cmp.Or(f.MayMake(at.Dataset+" is not made"), supplants(f, volume), keptElsewhere(f, at.Dataset)); o != nil {
			return o
		}
		parent := at.Parent()
		makeParents(f, p, parent.Parent())
		if f.Held(parent) == nil {
			p.Then(step.Early, parent.Dataset, create(parent.Dataset, f.Tagged(parent.Dataset)))
		}
		if !volume.Disk {
			p.Then(step.Early, parent.Dataset, create(at.Dataset, dataProperties(f, volume)))
		}
	}
	var made []string
	for _, at := range stateInUse(f) {
		made = append(made, at.Dataset)
	}
	if len(facts.Without(made, f.Record.Made...)) > 0 {
		p.Add(step.Complete, step.New(RecordMade, "", func(ctx context.Context, h *step.Host) error {
			return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.Made = facts.Union(r.Made, made) })
		}))
	}
	return fits(f, p)
}

// misplaced refuses data that the zone would not find where the spec says. Only the zone's own admin can move it.
func misplaced(f *facts.Zone, volume ledger.Volume) *facts.Obstacle {
	mount, dataset := mountOf(f, volume), f.Held(facts.VolumePlace(volume))
	if volume.Attached || mount == "" || dataset == nil || turnedOff(dataset) != nil {
		return nil
	}
	switch {
	case !facts.SameMount(mount, dataset.Mountpoint):
		return facts.Refuse("data %s has the mountpoint %s, and the spec says %s", volume.Name, dataset.Mountpoint, mount).
			Advise("correct mount in the spec or leave it out, or in the zone: zfs set mountpoint=%s %s", facts.Quote(mount), dataset.Name)
	case dataset.CanMount != zfsx.CanMountOn:
		return facts.Refuse("data %s has canmount=%s, so a boot does not mount it on %s", volume.Name, dataset.CanMount, mount).
			Advise("zfs set canmount=on %s, or leave mount out of the spec", dataset.Name)
	}
	return nil
}

func volumeNeeds(f *facts.Zone, p *step.Plan, volume ledger.Volume) *facts.Obstacle {
	at := facts.VolumePlace(volume)
	if o := Unlocked(f, p, f.Storage, at); o != nil {
		return o
	}
	if !volume.Attached {
		if o := writable(f, p, at.Parent()); o != nil {
			return o
		}
	} else if f.Storage.Dataset(at) == nil {
		return facts.Wait(facts.NeedDataset, facts.Storage, "the attached dataset %s does not exist", at.Dataset)
	} else if o := f.World.KeepsForItself(f.Storage, at); o != nil {
		return o
	}
	p.Meet(facts.NeedDataset, at.Dataset)
	return delegable(f.Storage.Dataset(at))
}

// delegable refuses a dataset that zoneadm would not boot with.
func delegable(dataset *zfsx.Dataset) *facts.Obstacle {
	if dataset == nil || !dataset.InheritsMount {
		return nil
	}
	return facts.Refuse("%s inherits its mountpoint, which zoneadm allows no dataset of a zone", dataset.Name).
		Advise("zfs set mountpoint=%s %s", facts.Quote(dataset.Mountpoint), dataset.Name)
}

func dataProperties(f *facts.Zone, volume ledger.Volume) map[string]string {
	wanted := f.Spec.Data[slices.IndexFunc(f.Spec.Data, func(d spec.Data) bool { return d.Name == volume.Name })]
	properties := f.Tagged(volume.Dataset)
	maps.Copy(properties, wanted.Properties)
	// zoned keeps it off the host's own paths; zoneadm rejects an inherited mountpoint.
	properties["zoned"], properties["mountpoint"] = "on", "none"
	if wanted.Mount != "" {
		properties["mountpoint"] = wanted.Mount
	}
	return properties
}

// fits refuses, while a launch can still be called off, a size that ZFS would reject.
func fits(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := dataQuotasFit(f, p); o != nil || !f.Mode.Forecast || f.Mode.Actor != facts.Operator {
		return o
	}
	return hasRoom(f)
}

// hasRoom refuses new data and disks that reserve more than their pool has free.
func hasRoom(f *facts.Zone) *facts.Obstacle {
	reserved := map[string]uint64{}
	for _, volume := range f.Volumes() {
		at := facts.VolumePlace(volume)
		above := f.Storage.Lineage(at)
		if volume.Attached || len(above) == 0 || f.Held(at) != nil {
			continue
		}
		parent := above[len(above)-1]
		if reserved[parent.Name] += f.Spec.Reserves(volume.Name); reserved[parent.Name] > parent.Available {
			return facts.Refuse("its new storage reserves %dM, and %s has %dM free", reserved[parent.Name]>>20, parent.Name, parent.Available>>20).
				Advise("free some space, name another pool, or reserve less; a disk with the property refreservation: none is sparse")
		}
	}
	return nil
}

func dataLive(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := fits(f, p); o != nil || f.Mode.Actor == facts.Dependent {
		return o
	}
	for _, volume := range f.Volumes() {
		if at := facts.VolumePlace(volume); f.Storage.Dataset(at) == nil && volume.Attached {
			return facts.Wait(facts.NeedDataset, facts.Storage, "the attached dataset %s does not exist", at.Dataset)
		}
		if o := misplaced(f, volume); o != nil {
			p.Differs("%s", o.Reason)
			return o
		}
	}
	return nil
}

// tuneDatasets plans the ZFS properties that the read-back shows to differ.
func tuneDatasets(f *facts.Zone, p *step.Plan) {
	for _, tuning := range f.Tunings() {
		due := f.Due(tuning)
		for _, name := range tightQuotas(f, due) {
			delete(due.Set, name)
		}
		if len(due.Names()) > 0 {
			p.Differs("%s differs from the spec in %s", due.At.Dataset, strings.Join(due.Names(), ", "))
			p.Add(step.Tune, step.New(TuneDataset, due.At.Dataset, func(ctx context.Context, h *step.Host) error { return tune(ctx, h, f.Name(), due) }))
		}
	}
}

// tune gives the properties that fail a second turn, since one can bound another, as quota does reservation.
func tune(ctx context.Context, h *step.Host, zone string, due facts.Tuning) error {
	dataset := due.At.Dataset
	var again []func() error
	try := func(change func() error) {
		if change() != nil {
			again = append(again, change)
		}
	}
	for _, name := range due.Reset {
		try(func() error { return h.ZFS.Reset(ctx, dataset, name) })
	}
	for _, name := range slices.Sorted(maps.Keys(due.Set)) {
		h.Note(zone, dataset+": "+name+" = "+due.Set[name])
		try(func() error { return h.ZFS.Set(ctx, dataset, name, due.Set[name]) })
	}
	var errs []error
	for _, change := range again {
		errs = append(errs, change())
	}
	return errors.Join(errs...)
}

// purge destroys all that holds state or none of it, so that it can be called off. Only a foreground rm may.
func purge(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if f.Record.Disposal != ledger.Purge {
		return nil
	}
	doomed := map[facts.Place]*zfsx.Dataset{}
	owned := slices.DeleteFunc(facts.Owned(f.Record.Intent), func(at facts.Place) bool {
		return at.Dataset == f.Record.Root && f.Spec.Root == spec.Disposable
	})
	for _, at := range owned {
		if _, away := f.Storage.Tree(at.Pool); !f.Mode.Purge && (away != nil || f.Storage.Dataset(at) != nil || f.Held(at) != nil) {
			return facts.Refuse("its purge is unfinished: %s is left", at.Dataset).Advise("sledctl rm --purge --yes %s", f.Name())
		}
		var o *facts.Obstacle
		if doomed[at], o = destroyable(f, p, at); o != nil {
			return o
		}
	}
	for _, at := range owned {
		tree, _ := f.Storage.Tree(at.Pool)
		switch dataset := doomed[at]; {
		case dataset == nil:
		case at.Dataset == f.Record.Root:
			discardRoot(f, p, DestroyStep(tree, f.Snapshots, dataset))
		case slices.Contains(facts.Stateful(f.Record.Intent), at):
			p.Add(step.Purge, DestroyStep(tree, f.Snapshots, dataset))
		default:
			p.Add(step.PurgeParents, DestroyStep(nil, f.Snapshots, dataset))
		}
	}
	return nil
}
