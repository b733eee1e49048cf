package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// The steps that take a dataset away.
const (
	Uninstall step.Kind = "uninstall"
	Destroy   step.Kind = "destroy"
)

// Pinned says which hold or clone keeps a dataset from being destroyed, or "".
func Pinned(tree *zfsx.Tree, snapshots []*zfsx.Dataset, dataset *zfsx.Dataset) string {
	for _, snapshot := range snapshots {
		if !facts.Within(snapshot.Name, dataset.Name) {
			continue
		}
		if snapshot.Holds > 0 {
			return fmt.Sprintf("snapshot %s has a hold, which zfs holds lists", snapshot.Name)
		}
		for _, clone := range tree.Clones(snapshot.Name) {
			if !facts.Within(clone.Name, dataset.Name) {
				return fmt.Sprintf("%[1]s is a clone of %[2]s, and would outlive it after zfs promote %[1]s", clone.Name, snapshot.Name)
			}
		}
	}
	return ""
}

// Inhabited says who would lose something if a dataset went, or "".
// expected tells the filesystems below it that may go with it; nil expects none.
func Inhabited(tree *zfsx.Tree, dataset *zfsx.Dataset, users []facts.Use, expected func(*zfsx.Dataset) bool) string {
	for _, below := range tree.Below(dataset.Name) {
		if expected == nil || !expected(below) {
			return fmt.Sprintf("%s lies under it, and sledctl did not make it", below.Name)
		}
	}
	for _, use := range users {
		if use.Touches(dataset) {
			return fmt.Sprintf("zone %s uses %s", use.Zone, cmp.Or(use.Dataset, use.Path))
		}
	}
	return ""
}

// DestroyStep takes with a dataset only its snapshots and the children that were seen, so that ZFS itself refuses
// should another have appeared since. All that lies under a zone's data or disk is the zone's own.
func DestroyStep(tree *zfsx.Tree, snapshots []*zfsx.Dataset, dataset *zfsx.Dataset) step.Step {
	children := tree.Children(dataset.Name)
	var own []string
	for _, snapshot := range snapshots {
		if strings.HasPrefix(snapshot.Name, dataset.Name+"@") {
			own = append(own, snapshot.Name)
		}
	}
	whole := (dataset.Zoned || dataset.Type == zfsx.Volume) && len(children)+len(own) > 0
	if whole {
		children, own = nil, nil
	}
	return step.New(Destroy, dataset.Name, func(ctx context.Context, h *step.Host) error {
		for _, child := range children {
			// An uninstall, or the move of a lodger, may have come first.
			if err := h.ZFS.Destroy(ctx, child.Name, true); err != nil && !errors.Is(err, zfsx.ErrNotFound) {
				return err
			}
		}
		if len(own) > 0 {
			if err := h.ZFS.DestroySnapshots(ctx, dataset.Name, own); err != nil {
				return err
			}
		}
		if err := h.ZFS.Destroy(ctx, dataset.Name, whole); err != nil {
			return err
		}
		return removeMountpoint(h, dataset)
	})
}

// blockers says what keeps one of the record's own datasets from being destroyed.
func blockers(f *facts.Zone, at facts.Place, dataset *zfsx.Dataset) (inhabited, pinned string, o *facts.Obstacle) {
	tree, _ := f.Storage.Tree(at.Pool)
	needed := facts.Users
	// Of a bare root that holds no state ZFS is asked nothing: it refuses a plain destroy by itself.
	if f.Wary || f.Record.Blocker != "" || at.Dataset != f.Record.Root || f.Record.Disposal == ledger.Purge && facts.HoldsState(f.Record.Intent) ||
		!f.Brand.Portable || len(tree.Below(dataset.Name)) > 0 || len(f.Record.Aside) > 0 {
		needed |= facts.Snapshots
	}
	if o := f.Ask(needed); o != nil {
		return "", "", o
	}
	expected := func(child *zfsx.Dataset) bool {
		if isMovedOut(f, child) {
			return true
		}
		if at.Dataset == f.Record.Root || slices.Contains(f.Record.Aside, at.Dataset) {
			return f.Brand.NestedRoot && facts.Within(child.Name, path.Join(dataset.Name, "ROOT"))
		}
		// A zone may make what it likes under a volume.
		return slices.ContainsFunc(f.Record.Volumes, func(v ledger.Volume) bool {
			held := f.Held(facts.VolumePlace(v))
			return !v.Attached && held != nil && facts.Within(child.Name, held.Name)
		})
	}
	snapshots := slices.DeleteFunc(slices.Clone(f.Snapshots), func(s *zfsx.Dataset) bool { return isMovedOut(f, s) })
	return Inhabited(tree, dataset, f.Users, expected), Pinned(tree, snapshots, dataset), nil
}

// blocked is cleanup that stays pending until someone removes what is in its way.
func blocked(f *facts.Zone, dataset, why string) *facts.Obstacle {
	o := facts.Wait(facts.NeedIdle, facts.Storage|facts.Snapshots|facts.Users, "%s cannot be destroyed: %s", dataset, why).Expect(facts.NeedsOperator)
	if f.Record.Disposal == ledger.Purge && facts.HoldsState(f.Record.Intent) {
		return facts.Refuse("%s", o.Reason).Advise("remove that blocker, then: sledctl rm --purge --yes %s", f.Name())
	}
	return o.Advise("remove that blocker, then: sledctl gc")
}

// destroyable is the one gate before a stop destroys any of a record's datasets.
// It returns the dataset if that exists and can go now.
func destroyable(f *facts.Zone, p *step.Plan, at facts.Place) (*zfsx.Dataset, *facts.Obstacle) {
	tree, o := f.Storage.Tree(at.Pool)
	if dataset := f.Held(at); dataset != nil {
		// A dry run gets no second look after a mount or a key, and needs neither to see a blocker.
		access := writable(f, p, facts.Place{Pool: at.Pool, Dataset: path.Dir(dataset.Name)})
		if access != nil && (!f.Mode.Forecast || !access.Is(facts.Unplanned)) {
			return nil, access
		}
		inhabited, pinned, o := blockers(f, at, dataset)
		if why := cmp.Or(inhabited, pinned); why != "" {
			o = blocked(f, dataset.Name, why)
		}
		if o = cmp.Or(o, access); o != nil {
			return nil, o
		}
		return dataset, nil
	} else if o == nil && f.Storage.Dataset(at) == nil {
		return nil, nil
	} else if o == nil {
		o = facts.Conflict("dataset", at.Dataset)
	}
	// A pool that is here and failed to be listed is not dead.
	unlisted := f.Storage.Listings[at.Pool.Name].Err != nil
	stateful := slices.Contains(facts.Stateful(f.Record.Intent), at) || at.Dataset != f.Record.Root && !slices.Contains(f.Record.Aside, at.Dataset)
	switch {
	case !stateful && excused(f) && (!unlisted || facts.Freed(f.Record)):
		return nil, nil
	case unlisted:
		return nil, o
	case tree == nil && f.Mode.Actor == facts.Replayer:
		if o = imported(f, p, at.Pool); !o.Is(facts.Unmet) {
			return nil, o
		}
	}
	return nil, o.Advise("once it is back, sledctl replay finishes; or give it up with sledctl rm --keep-data %s", f.Name())
}

// replaceRoot gets an old root out of a new one's way. One that a backup tool holds is set aside.
func replaceRoot(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	old := f.Root()
	tree, _ := f.Storage.Tree(f.Record.Pool)
	switch inhabited, pinned, o := blockers(f, facts.RootPlace(f.Record.Intent), old); {
	case o != nil:
		return o
	case inhabited != "":
		return facts.Refuse("%s cannot be destroyed: %s", old.Name, inhabited).Advise("remove that blocker, then: sledctl launch %s", f.Name())
	case pinned != "":
		p.Add(step.Preserve, saveLogs(f))
		p.Then(step.Make, rootChain, setAside(f, tree, old))
		p.Warn("%s: its old root is set aside as %s, because %s; sledctl gc destroys it once that is gone", f.Name(), facts.AsideName(old), pinned)
	default:
		discardRoot(f, p, DestroyStep(tree, f.Snapshots, old))
	}
	return nil
}

// discardRoot plans the root's destruction. A portable root's uninstall only
// deletes files one by one, so it is skipped; other brands undo more.
func discardRoot(f *facts.Zone, p *step.Plan, destroy step.Step) {
	old, zone := f.Root(), f.Listed()
	p.Add(step.Preserve, saveLogs(f))
	moveOutLodgers(f, p)
	if f.OwnsZone() && !f.Brand.Portable && (zone.State == zonex.Installed || zone.State.InKernel()) && zone.Path == old.Mountpoint {
		p.Append(step.Clear, step.New(Uninstall, "", func(ctx context.Context, h *step.Host) error { return h.Zones.Uninstall(ctx, f.Name()) }))
	}
	p.Then(step.Make, rootChain, destroy)
}

func removeMountpoint(h *step.Host, dataset *zfsx.Dataset) error {
	return h.Effects.Local(func() error {
		// ZFS leaves the mountpoint of a dataset that was not mounted. One that is not empty stays.
		if !dataset.Zoned && path.IsAbs(dataset.Mountpoint) && path.Base(dataset.Mountpoint) == path.Base(dataset.Name) {
			_ = syscall.Rmdir(dataset.Mountpoint)
		}
		return nil
	})
}
