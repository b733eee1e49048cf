package zfsx

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	zfs "github.com/mistifyio/go-zfs/v3"

	"github.com/sledctl/sledctl/internal/names"
)

// Create makes a filesystem and sets props in the same transaction. Its parent must exist.
func (z *ZFS) Create(ctx context.Context, name string, props map[string]string) error {
	return z.make(ctx, "create", props, name)
}

// Clone makes a filesystem from a snapshot and sets props in the same transaction.
func (z *ZFS) Clone(ctx context.Context, snapshot, name string, props map[string]string) error {
	if err := checkSnapshot(snapshot); err != nil {
		return err
	}
	return z.make(ctx, "clone", props, snapshot, name)
}

// make runs a verb whose last operand is a new filesystem.
func (z *ZFS) make(ctx context.Context, verb string, props map[string]string, operands ...string) error {
	if err := names.CheckDataset(operands[len(operands)-1]); err != nil {
		return err
	}
	args := []string{verb}
	for _, prop := range slices.Sorted(maps.Keys(props)) {
		if err := checkProperty(prop); err != nil {
			return err
		}
		args = append(args, "-o", prop+"="+portable(prop, props[prop]))
	}
	return z.change(ctx, "zfs", append(args, operands...)...)
}

// Snapshot takes the snapshot DATASET@NAME.
func (z *ZFS) Snapshot(ctx context.Context, snapshot string) error {
	if err := checkSnapshot(snapshot); err != nil {
		return err
	}
	return z.change(ctx, "zfs", "snapshot", snapshot)
}

// Mount mounts a filesystem at its mountpoint.
func (z *ZFS) Mount(ctx context.Context, name string) error {
	if err := names.CheckDataset(name); err != nil {
		return err
	}
	return z.change(ctx, "zfs", "mount", name)
}

// Destroy destroys a dataset or snapshot, and if recursive all below it, but never a clone elsewhere. A recursive
// destroy that meets a held snapshot fails after destroying the children, so look for holds first.
func (z *ZFS) Destroy(ctx context.Context, name string, recursive bool) error {
	if err := checkDatasetOrSnapshot(name); err != nil {
		return err
	}
	if parentOf(name) == "" {
		return fmt.Errorf("refusing to destroy %s: it is a whole pool", name)
	}
	flags, args := zfs.DestroyDefault, []string{"destroy", name}
	if recursive {
		flags, args = zfs.DestroyRecursive, []string{"destroy", "-r", name}
	}
	return z.changeByLibrary(ctx, func() error { return (&zfs.Dataset{Name: name}).Destroy(flags) }, args...)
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
