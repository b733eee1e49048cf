package beadm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/zfs"
)

// FreeRoot is the first of zbe, zbe-1 and so on that a zonepath's dataset lacks.
func (h Host) FreeRoot(zonepathDataset string) string {
	first := zonepathDataset + Container + "/zbe"
	for name, n := first, 1; ; name, n = fmt.Sprint(first, "-", n), n+1 {
		if _, err := h.Storage.Lookup(name); err != nil {
			return name
		}
	}
}

// RootOptions are the options of `zfs create` or `zfs clone` for an environment's active zone root.
func RootOptions(uuid string) []string {
	return []string{"-o", ActiveProperty + "=on", "-o", ParentProperty + "=" + uuid}
}

func (h Host) filesystems(top string) ([]zfs.Dataset, error) {
	tree, err := h.Storage.Tree(top)
	return slices.DeleteFunc(tree, func(d zfs.Dataset) bool { return d.Type != zfs.Filesystem }), err
}

// CloneRoot clones a snapshot of a root, with the options, and those of its children.
func (h Host) CloneRoot(source, snapshot, target string, options ...string) error {
	tree, err := h.filesystems(source)
	if err != nil {
		return err
	}
	for _, d := range tree {
		args := slices.Concat([]string{"clone", "-o", "canmount=noauto"}, options, []string{d.Name + "@" + snapshot, target + d.Name[len(source):]})
		if _, err := h.Storage.ZFS(args...); err != nil {
			return err
		}
		options = nil
	}
	return nil
}

// promote makes each filesystem of a root the oldest of its line.
func (h Host) promote(root string) error {
	tree, err := h.filesystems(root)
	for _, d := range tree {
		for err == nil && d.Origin != "" {
			if _, err = h.Storage.ZFS("promote", d.Name); err == nil {
				d, err = h.Storage.Lookup(d.Name)
			}
		}
	}
	return err
}

// DestroyRoot destroys a root and its origin, if nothing else needs that. It first promotes
// a clone of the root, and of each child if the clone's name starts with scope.
func (h Host) DestroyRoot(root, scope string) error {
	pool, _, _ := strings.Cut(root, "/")
	all, err := h.Storage.Tree(pool)
	if err != nil {
		return err
	}
	taken := map[string]uint64{}
	for _, d := range all {
		taken[d.Name] = d.CreateTxg
	}
	slices.SortStableFunc(all, func(a, b zfs.Dataset) int { return cmp.Compare(taken[b.Origin], taken[a.Origin]) })
	promoted := map[string]bool{}
	for _, clone := range all {
		source, _, _ := strings.Cut(clone.Origin, "@")
		if !promoted[source] && (source == root || strings.HasPrefix(source, root+"/") && strings.HasPrefix(clone.Name, scope)) {
			promoted[source] = true
			if _, err := h.Storage.ZFS("promote", clone.Name); err != nil {
				return err
			}
		}
	}
	going, err := h.Storage.Lookup(root)
	if err != nil {
		return err
	}
	if _, err := h.Storage.ZFS("destroy", "-r", root); err != nil {
		return err
	}
	if going.Origin != "" {
		_, _ = h.Storage.ZFS("destroy", going.Origin) // refused if it has another clone
	}
	return nil
}

// DestroyIfEmpty destroys a zone's container and then its zonepath's dataset, as long as
// each has no child filesystem. It reports whether both are gone.
func (h Host) DestroyIfEmpty(zonepathDataset string) (gone bool, err error) {
	for _, name := range []string{zonepathDataset + Container, zonepathDataset} {
		tree, err := h.Storage.Tree(name)
		if err != nil {
			continue // an install that failed early did not make it
		}
		if slices.ContainsFunc(tree[1:], func(d zfs.Dataset) bool { return d.Type != zfs.Snapshot }) {
			return false, nil
		}
		if _, err := h.Storage.ZFS("destroy", "-r", name); err != nil {
			return false, err
		}
	}
	return true, nil
}
