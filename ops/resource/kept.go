package resource

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// supplants refuses new, empty data where the zone has other data, or where an earlier record of it has left some.
func supplants(f *facts.Zone, volume ledger.Volume) *facts.Obstacle {
	for _, other := range f.Record.Volumes {
		at := facts.VolumePlace(other)
		if there := cmp.Or(f.Held(at), f.Storage.Dataset(at)); there != nil && facts.SameMount(mountOf(f, volume), there.Mountpoint) {
			return facts.Refuse("%s would be new and empty, in the place of %s", volume.Name, there.Name).
				Advise("give it another mount than %s", there.Mountpoint)
		}
	}
	tree, _ := f.Storage.Tree(volume.Pool)
	for _, left := range tree.Children(path.Dir(volume.Dataset)) {
		used := slices.ContainsFunc(f.Record.Volumes, func(v ledger.Volume) bool { return v.Dataset == left.Name || f.Record.Moves[v.Dataset] == left.Name })
		if !used && succeeds(f, volume.Dataset, left) {
			return facts.Refuse("%s would be new and empty, in the place of %s", volume.Name, left.Name).
				Advise("sledctl rm --keep-data %s, adopt it with the data named %s, and then rename that with was", f.Name(), path.Base(left.Name))
		}
	}
	return nil
}

// mountOf is where the spec wants a volume, or "".
func mountOf(f *facts.Zone, volume ledger.Volume) string {
	if i := slices.IndexFunc(f.Spec.Data, func(d spec.Data) bool { return d.Name == volume.Name }); i >= 0 {
		return f.Spec.Data[i].Mount
	}
	return ""
}

// succeeds reports whether the zone would look in the new dataset for what the one that was left holds.
func succeeds(f *facts.Zone, dataset string, left *zfsx.Dataset) bool {
	if dataset == f.Record.Root || !facts.IsVolumeName(left.Name) {
		return dataset == f.Record.Root && !facts.IsVolumeName(left.Name)
	}
	name, was := path.Base(dataset), path.Base(left.Name)
	return name == was || slices.ContainsFunc(f.Spec.Data, func(d spec.Data) bool {
		return d.Name == name && (d.Was == was || facts.SameMount(d.Mount, left.Mountpoint))
	})
}

// keptElsewhere objects to a new dataset where rm --keep-data has left its like under another parent.
func keptElsewhere(f *facts.Zone, dataset string) *facts.Obstacle {
	for _, name := range slices.Sorted(maps.Keys(f.World.Ledger.Shared)) {
		kept := f.World.Ledger.Shared[name]
		if kept.Kind != ledger.Kept || facts.ZoneOf(name) != f.Name() || path.Dir(name) == path.Dir(dataset) || holds(f.Record, name) {
			continue
		}
		if o := f.Ask(facts.AllStorage); o != nil {
			return o
		}
		tree, away := f.AllStorage.Tree(kept.Pool)
		_, imported := f.AllStorage.Find(kept.Pool.GUID)
		switch left, exists := tree.Get(name); {
		case exists && succeeds(f, dataset, left):
			return facts.Refuse("%s would be new and empty, though its state was left in %s", dataset, name).
				Advise("adopt that with the spec it had; to start empty, give the zone another name, or destroy that")
		// Any other zone is here because its spec names the pool, which is how to start without one that is away.
		case away != nil && (imported || f.Record.Set != ""):
			away.Reason, away.Watch = "its state was left in "+name+", and "+away.Reason, facts.AllStorage
			return away
		}
	}
	return nil
}

func holds(record *ledger.Record, dataset string) bool {
	return record.Root == dataset || slices.ContainsFunc(record.Volumes, func(v ledger.Volume) bool { return v.Dataset == dataset })
}
