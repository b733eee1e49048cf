package ledgerhome

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zfsx"
)

// The ledger's dataset exists and is out of sight. These errors match ledger.ErrUnusable, and no repair helps.
var (
	ErrUnmounted error = outOfSight("is not mounted")
	ErrMisplaced error = outOfSight("is not in its place")
)

type outOfSight string

func (o outOfSight) Error() string { return string(o) }
func (outOfSight) Unwrap() error   { return ledger.ErrUnusable }

// datasetName is empty if the ledger's folder lies in no boot environment.
func (h Home) datasetName(ctx context.Context, zfs *zfsx.ZFS) (string, error) {
	pools, err := zfs.Pools(ctx)
	if err != nil {
		return "", err
	}
	var root string
	mountpoints := []string{h.below("/")}
	for _, pool := range pools {
		if !pool.Boot {
			continue
		}
		environments, err := zfs.Filesystems(ctx, pool.Name+"/ROOT")
		if err != nil && !errors.Is(err, zfsx.ErrNotFound) {
			return "", err
		}
		for _, d := range environments.All() {
			// Of two pools that can boot, the one in use has a mounted environment.
			if d.Mounted || root == "" {
				root = pool.Name
			}
			if d.Mounted && filepath.IsAbs(d.Mountpoint) {
				mountpoints = append(mountpoints, d.Mountpoint)
			}
		}
	}
	place := h.link()
	if h.isLinked() {
		place = filepath.Dir(place)
	}
	if root == "" || !slices.ContainsFunc(mountpoints, func(path string) bool { return deviceOf(path) == deviceOf(place) }) {
		return "", nil
	}
	return root + "/" + facts.LedgerDataset, nil
}

// deviceOf names the filesystem of path, or of its nearest parent that exists.
func deviceOf(path string) uint64 {
	var status syscall.Stat_t
	for syscall.Stat(path, &status) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return uint64(status.Dev) //nolint:unconvert // its type differs between systems
}

// ensureMounted reports whether the dataset exists.
func (h Home) ensureMounted(ctx context.Context, zfs *zfsx.ZFS, name string, dryRun bool) (found bool, err error) {
	tree, err := zfs.Filesystems(ctx, name)
	if err != nil && !errors.Is(err, zfsx.ErrNotFound) {
		return false, err
	}
	switch dataset, found := tree.Get(name); {
	case !found && exists(h.folder()):
		return false, fmt.Errorf("%s is not on the dataset %s; rename that dataset back, or set ledger.paths", h.folder(), name)
	case !found:
		return false, nil
	case dataset.Mountpoint != h.mountpoint():
		return true, fmt.Errorf("the ledger's dataset %[1]s %[2]w\n  put it back with: zfs set mountpoint=%[3]s %[1]s", name, ErrMisplaced, h.mountpoint())
	case dataset.Mounted:
		return true, nil
	case dryRun:
		return true, fmt.Errorf("the ledger's dataset %[1]s %[2]w\n  mount it with: zfs mount %[1]s", name, ErrUnmounted)
	}
	if err := zfs.Mount(ctx, name); err != nil && !errors.Is(err, zfsx.ErrMounted) {
		return true, err
	}
	return true, nil
}

func (h Home) create(ctx context.Context, zfs *zfsx.ZFS, name string, dryRun bool) error {
	// Such a dataset would fail to mount at every boot.
	if entries, err := os.ReadDir(h.mountpoint()); len(entries) > 0 || err != nil && exists(h.mountpoint()) {
		return fmt.Errorf("%s is not an empty folder", h.mountpoint())
	}
	if dryRun {
		return nil
	}
	if err := zfs.Create(ctx, name, map[string]string{"mountpoint": h.mountpoint()}); err != nil && !errors.Is(err, zfsx.ErrExists) {
		return err
	}
	found, err := h.ensureMounted(ctx, zfs, name, false)
	if err == nil && !found {
		err = zfsx.ErrNotFound
	}
	return err
}
