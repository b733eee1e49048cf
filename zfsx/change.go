package zfsx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// Create makes a filesystem and sets props in the same transaction. Its parent must exist.
func (z *ZFS) Create(ctx context.Context, name string, props map[string]string) error {
	return z.make(ctx, []string{"create"}, props, name)
}

// CreateVolume makes a volume and sets props in the same transaction. bytes is a multiple of its block size.
func (z *ZFS) CreateVolume(ctx context.Context, name string, bytes uint64, props map[string]string) error {
	return z.make(ctx, []string{"create", "-V", strconv.FormatUint(bytes, 10)}, props, name)
}

// Clone makes a filesystem from a snapshot and sets props in the same transaction.
func (z *ZFS) Clone(ctx context.Context, snapshot, name string, props map[string]string) error {
	if err := checkSnapshot(snapshot); err != nil {
		return err
	}
	return z.make(ctx, []string{"clone"}, props, snapshot, name)
}

func (z *ZFS) make(ctx context.Context, verb []string, props map[string]string, operands ...string) error {
	args, err := makeArgs(verb, props, operands...)
	if err != nil {
		return err
	}
	// This is all that a new dataset's quota or reservation gets, if it is too small or too large.
	err = z.change(ctx, "zfs", args...)
	if errors.Is(err, ErrNoSpace) && cmp.Or(props["quota"], props["refquota"], props["reservation"], props["refreservation"]) != "" {
		return complaint{err, ErrRejected}
	}
	return err
}

// makeArgs builds the command of a verb whose last operand is a new dataset.
func makeArgs(verb []string, props map[string]string, operands ...string) ([]string, error) {
	options, err := optionsOf("-o", props)
	return slices.Concat(verb, options, operands), cmp.Or(names.CheckDataset(operands[len(operands)-1]), err)
}

func optionsOf(flag string, props map[string]string) ([]string, error) {
	var options []string
	for _, prop := range slices.Sorted(maps.Keys(props)) {
		if err := checkProperty(prop); err != nil {
			return nil, err
		}
		options = append(options, flag, prop+"="+portable(prop, props[prop]))
	}
	return options, nil
}

// Rename moves a dataset with all below it, within its pool, or renames a snapshot. The new parent must exist.
func (z *ZFS) Rename(ctx context.Context, from, to string) error {
	if err := cmp.Or(checkDatasetOrSnapshot(from), checkDatasetOrSnapshot(to)); err != nil {
		return err
	}
	return z.change(ctx, "zfs", "rename", from, to)
}

// Snapshot takes the snapshot DATASET@NAME.
func (z *ZFS) Snapshot(ctx context.Context, snapshot string) error {
	return z.SnapshotAll(ctx, []string{snapshot}, nil)
}

// SnapshotAll takes snapshots, at most one a dataset, with user properties. Those of one pool are of one moment, and
// are made all or none, except on zfs-fuse.
func (z *ZFS) SnapshotAll(ctx context.Context, snapshots []string, props map[string]string) error {
	options, err := optionsOf("-o", props)
	if err != nil {
		return err
	}
	byPool := map[string][]string{}
	for _, snapshot := range snapshots {
		if err := checkSnapshot(snapshot); err != nil {
			return err
		}
		byPool[poolOf(snapshot)] = append(byPool[poolOf(snapshot)], snapshot)
	}
	take := func(snapshots ...string) error {
		return z.change(ctx, "zfs", slices.Concat([]string{"snapshot"}, options, snapshots)...)
	}
	for _, pool := range slices.Sorted(maps.Keys(byPool)) {
		err := take(byPool[pool]...)
		if refused(err, "too many arguments") {
			for _, snapshot := range byPool[pool] {
				if err = take(snapshot); err != nil {
					break
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Rollback takes a dataset back to its latest snapshot. It destroys no snapshot: an earlier one is ErrNotLatest.
func (z *ZFS) Rollback(ctx context.Context, snapshot string) error {
	if err := checkSnapshot(snapshot); err != nil {
		return err
	}
	return z.change(ctx, "zfs", "rollback", snapshot)
}

// Unmount unmounts a filesystem, and those that inherit their place from it.
func (z *ZFS) Unmount(ctx context.Context, name string) error {
	if err := names.CheckDataset(name); err != nil {
		return err
	}
	return z.change(ctx, "zfs", "unmount", name)
}

// Mount mounts a filesystem at its mountpoint.
func (z *ZFS) Mount(ctx context.Context, name string) error {
	if err := names.CheckDataset(name); err != nil {
		return err
	}
	return z.change(ctx, "zfs", "mount", name)
}

// checkSnapshot also keeps out % and the comma, with which zfs destroy would take a range or a list.
func checkSnapshot(name string) error {
	dataset, short, _ := strings.Cut(name, "@")
	if short == "" || strings.Contains(short, "/") {
		return fmt.Errorf("snapshot %q: want DATASET@NAME", name)
	}
	if err := names.CheckDataset(dataset + "/" + short); err != nil {
		return fmt.Errorf("snapshot %q: %w", name, err)
	}
	return nil
}

func checkDatasetOrSnapshot(name string) error {
	if strings.Contains(name, "@") {
		return checkSnapshot(name)
	}
	return names.CheckDataset(name)
}

// checkOperand is the check for queries, which must also reach names that sledctl would never give.
func checkOperand(name string) error {
	if name == "" || name[0] == '-' || name[0] == '/' {
		return fmt.Errorf("%q is not the name of a pool or dataset", name)
	}
	return nil
}
