package zfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// A zone's use of a dataset is the empty file uses/busy/DATASET/ZONE, which
// makes a check one system call. The file uses/zones/ZONE lists them for Release.

// occupation is what one zone keeps busy.
type occupation struct{ Roots, Delegated []string }

func (s sandbox) usersDir(dataset string) string {
	return s.path("uses", "busy", strings.ReplaceAll(dataset, "/", "%"))
}

func (s sandbox) busy(dataset string) bool {
	users, _ := os.ReadDir(s.usersDir(dataset))
	return slices.ContainsFunc(users, func(user fs.DirEntry) bool { return user.Name()[0] != '.' })
}

// usedUnder lists the datasets at or below top that zones have used.
func (s sandbox) usedUnder(top string) []string {
	entries, _ := os.ReadDir(s.path("uses", "busy"))
	var names []string
	for _, entry := range entries {
		if name := strings.ReplaceAll(entry.Name(), "%", "/"); within(name, top) {
			names = append(names, name)
		}
	}
	return names
}

func (s sandbox) forgetUses(pool string) error {
	var errs []error
	for _, name := range s.usedUnder(pool) {
		errs = append(errs, os.RemoveAll(s.usersDir(name)))
	}
	return errors.Join(errs...)
}

func (s sandbox) forgetAllUses() error { return os.RemoveAll(s.path("uses")) }

func (s *storage) Occupy(zone, zonepath string, delegated []string) error {
	if err := s.Release(zone); err != nil {
		return err
	}
	root := filepath.Join(zonepath, "root")
	var use occupation
	for _, path := range []string{zonepath, root} {
		found, err := s.holderOf(path, false)
		if err != nil {
			return err
		}
		if found.name != "" && !slices.Contains(use.Roots, found.name) {
			use.Roots = append(use.Roots, found.name)
		}
	}
	var lent []Dataset
	for _, name := range delegated {
		mountable, err := s.delegate(name)
		if err != nil {
			return err
		}
		for _, dataset := range mountable {
			lent, use.Delegated = append(lent, dataset), append(use.Delegated, dataset.Name)
		}
	}
	if err := tool.Save(s.path("uses", "zones", zone), use); err != nil {
		return err
	}
	for _, name := range slices.Concat(use.Roots, use.Delegated) {
		if err := tool.WriteFile(filepath.Join(s.usersDir(name), zone), nil); err != nil {
			return err
		}
	}
	for _, dataset := range lent {
		if err := s.lend(dataset.Name, filepath.Join(root, filepath.Clean(dataset.Mountpoint))); err != nil {
			return err
		}
	}
	return nil
}

func (s *storage) OpenVolumes(zone string, volumes []string) error {
	path := s.path("uses", "zones", zone)
	use, err := tool.Load[occupation](path)
	if err != nil {
		return err
	}
	use.Roots = append(use.Roots, volumes...)
	err = tool.Save(path, use)
	for _, name := range volumes {
		err = errors.Join(err, tool.WriteFile(filepath.Join(s.usersDir(name), zone), nil))
	}
	return err
}

// delegate sets zoned=on and lists what the zone's `zfs mount -a` would mount.
func (s *storage) delegate(name string) ([]Dataset, error) {
	tree, err := s.Tree(name)
	if err != nil {
		return nil, fail("cannot open ZFS dataset '%s'", name)
	}
	if !tree[0].Zoned {
		if _, err := s.ZFS("set", "zoned=on", name); err != nil {
			return nil, fail("cannot set 'zoned' property for ZFS dataset '%s': %s", name, err)
		}
	}
	return slices.DeleteFunc(tree, func(d Dataset) bool { return d.CanMount != "on" || !filepath.IsAbs(d.Mountpoint) }), nil
}

func (s *storage) Release(zone string) error {
	path := s.path("uses", "zones", zone)
	use, err := tool.Load[occupation](path)
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(use.Delegated) {
		if err := s.reclaim(name); err != nil {
			return err
		}
	}
	for _, name := range slices.Concat(use.Roots, use.Delegated) {
		if err := os.RemoveAll(filepath.Join(s.usersDir(name), zone)); err != nil {
			return err
		}
	}
	return os.RemoveAll(path)
}

// dropUsers removes what released zones left of a dataset that is gone. It is
// not Release's job, as that would race with another zone's Occupy.
func (s sandbox) dropUsers(dataset string) { _ = os.Remove(s.usersDir(dataset)) }
