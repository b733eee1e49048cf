package resource

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps that rename a dataset, and give back to the zone what the host had to take for that.
const (
	Rename   step.Kind = "rename"
	Delegate step.Kind = "delegate"
)

// renaming starts the sledctl:ready of a filesystem while a rename has some of its
// properties turned off. Their names follow, so that any later start can turn them on.
const renaming = "renaming:"

// turnedOff lists the properties that a rename has left to be turned on again.
func turnedOff(d *zfsx.Dataset) []string {
	if list, marked := strings.CutPrefix(d.Ready.Value, renaming); marked && d.Ready.Local {
		return strings.Split(list, ",")
	}
	return nil
}

func filesystems(tree *zfsx.Tree, top *zfsx.Dataset) []*zfsx.Dataset {
	return slices.DeleteFunc(append([]*zfsx.Dataset{top}, tree.Below(top.Name)...), func(d *zfsx.Dataset) bool { return d.Type != zfsx.Filesystem })
}

// rename takes a dataset from its zone first, as the host may rename nothing that is zoned. A
// zone's mountpoints would then be the host's own paths, so all of them become noauto before that.
func rename(ctx context.Context, h *step.Host, tree *zfsx.Tree, top *zfsx.Dataset, to string) error {
	var before, after []marked
	for _, d := range filesystems(tree, top) {
		off, err := markForRename(ctx, h, d, d == top)
		if err != nil {
			return err
		} else if off != nil {
			before, after = append(before, marked{d.Name, off}), append(after, marked{to + strings.TrimPrefix(d.Name, top.Name), off})
		}
	}
	if err := setMarked(ctx, h, before, "canmount", "noauto"); err != nil {
		return err
	}
	if err := setMarked(ctx, h, before, "zoned", "off"); err != nil {
		return err
	}
	// zfs-fuse finds a dataset busy that the rename itself has just unmounted.
	if top.Mounted && len(tree.Below(top.Name)) == 0 {
		if err := h.ZFS.Unmount(ctx, top.Name); err != nil && !errors.Is(err, zfsx.ErrNotMounted) {
			return err
		}
	}
	if len(before) == 0 && len(tree.Below(top.Name)) == 0 {
		if err := removeMountpoint(h, top); err != nil {
			return err
		}
	}
	if err := h.ZFS.Rename(ctx, top.Name, to); err != nil {
		return err
	}
	return turnOn(ctx, h, after)
}

// marked is a filesystem, and the properties that a rename turns off on it.
type marked struct {
	name string
	off  []string
}

func setMarked(ctx context.Context, h *step.Host, all []marked, property, value string) error {
	for _, m := range all {
		if slices.Contains(m.off, property) {
			if err := h.ZFS.Set(ctx, m.name, property, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func turnOn(ctx context.Context, h *step.Host, all []marked) error {
	for _, property := range []string{"zoned", "canmount"} {
		if err := setMarked(ctx, h, all, property, "on"); err != nil {
			return err
		}
	}
	for _, m := range all {
		if err := h.ZFS.Inherit(ctx, m.name, zfsx.ReadyProperty); err != nil {
			return err
		}
	}
	return nil
}

// markForRename notes on a filesystem what is to be turned off, unless an earlier try has.
func markForRename(ctx context.Context, h *step.Host, d *zfsx.Dataset, isTop bool) ([]string, error) {
	off := turnedOff(d)
	if off != nil || !d.Zoned {
		return off, nil
	}
	if isTop {
		off = append(off, "zoned")
	} else if settings, err := h.ZFS.Get(ctx, d.Name, []string{"zoned"}); err != nil {
		return nil, err
	} else if settings["zoned"].Local {
		off = append(off, "zoned")
	}
	if d.CanMount == zfsx.CanMountOn && path.IsAbs(d.Mountpoint) {
		off = append(off, "canmount")
	}
	if off == nil {
		return nil, nil
	}
	return off, h.ZFS.Set(ctx, d.Name, zfsx.ReadyProperty, renaming+strings.Join(off, ","))
}

// delegate turns on what a rename that was cut short has left off, and reports whether there is any such.
func delegate(p *step.Plan, phase step.Phase, tree *zfsx.Tree, top *zfsx.Dataset) bool {
	var all []marked
	for _, d := range filesystems(tree, top) {
		if off := turnedOff(d); off != nil {
			all = append(all, marked{d.Name, off})
		}
	}
	if all != nil {
		p.Append(phase, step.New(Delegate, top.Name, func(ctx context.Context, h *step.Host) error { return turnOn(ctx, h, all) }))
	}
	return all != nil
}
