package zfs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Mounting renames a dataset's folder from the store to its mountpoint, and
// that rename alone decides whether it is mounted. So a killed command cannot
// leave the state and the files at odds.

func (p *pool) store(d *dataset) string { return p.dir + "/store/" + d.guid }

// underlay holds what an overlay mount hides.
func (p *pool) underlay(guid string) string { return p.dir + "/store/" + guid + ".under" }

// attached reports whether the filesystem is mounted in the global zone.
func (p *pool) attached(d *dataset) bool { return d.at != "" && !exists(p.store(d)) }

func (p *pool) mounted(d *dataset) bool { return d.lentAt != "" || p.attached(d) }

// location is where an attached filesystem's files are.
func (p *pool) location(d *dataset) string {
	if d.coveredBy != "" && exists(p.underlay(d.coveredBy)) {
		for _, cover := range p.datasets {
			if cover.guid == d.coveredBy {
				return p.underlay(cover.guid) + strings.TrimPrefix(d.at, cover.at)
			}
		}
	}
	return d.at
}

// attachedUnder lists the filesystems whose files are in plain view at or below path.
func (p *pool) attachedUnder(path string) []*dataset {
	return p.filter(func(d *dataset) bool { return d.at != "" && within(p.location(d), path) && p.attached(d) })
}

// whereabouts returns the folder with a dataset's files, and where others are mounted in it.
func (p *pool) whereabouts(d *dataset) (top string, mountpoints map[string]bool) {
	if !p.attached(d) {
		return p.store(d), nil
	}
	top, mountpoints = p.location(d), map[string]bool{}
	for _, inner := range p.attachedUnder(top) {
		mountpoints[p.location(inner)] = inner != d
	}
	return top, mountpoints
}

// contents lists a dataset's own files.
func (p *pool) contents(d *dataset) ([]file, error) {
	if d.of != nil && !exists(p.store(d)) {
		return nil, nil // one of AddSnapshots'
	}
	return readTree(p.whereabouts(d))
}

// replaceContents gives a dataset other files, mounted or not.
func (p *pool) replaceContents(d *dataset, files []file) error {
	top, mountpoints := p.whereabouts(d)
	if err := emptyTree(top, mountpoints); err != nil {
		return err
	}
	return writeTree(top, slices.DeleteFunc(files, func(entry file) bool {
		for path := filepath.Join(top, entry.Path); len(path) > len(top); path = filepath.Dir(path) {
			if mountpoints[path] || isLoan(path) {
				return true
			}
		}
		return false
	}))
}

// mountPath is where a filesystem with a path for a mountpoint mounts.
func (p *pool) mountPath(d *dataset) string { return p.box.under(p.value(d, "mountpoint")) }

const keyNotLoaded = "encryption key not loaded"

// mountFault says why `zfs mount` would refuse the filesystem, or "".
func (p *pool) mountFault(d *dataset) string {
	switch mountpoint := p.value(d, "mountpoint"); {
	case p.zoned(d):
		return "dataset is exported to a local zone"
	case mountpoint == "legacy":
		return "legacy mountpoint\nuse mount(8) to mount this filesystem"
	case mountpoint == "none":
		return "no mountpoint set"
	case p.value(d, "canmount") == "off":
		return "'canmount' property is set to 'off'"
	case p.keyMissing(d):
		return keyNotLoaded
	case p.mounted(d):
		return "filesystem already mounted"
	}
	return ""
}

func (p *pool) automounts(d *dataset) bool {
	return p.value(d, "canmount") == "on" && p.mountFault(d) == ""
}

func (p *pool) attach(d *dataset, path string, overlay bool) error {
	// An underlay left by a killed command goes back first.
	if under := p.underlay(d.guid); exists(under) {
		if err := moveDir(under, d.at); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return fail("cannot mount '%s': failed to create mountpoint", path)
	}
	there := p.attachedUnder(path)
	hides := hasEntries(path)
	if hides && !overlay {
		return fail("cannot mount '%s': directory is not empty", path)
	}
	if slices.ContainsFunc(there, func(other *dataset) bool { return other.at == path }) {
		return fail("cannot mount '%s': mountpoint or dataset is busy", d.name)
	}
	if hides || d.at != path || d.coveredBy != "" {
		d.at, d.coveredBy = path, ""
		for _, other := range there {
			other.coveredBy = d.guid
		}
		if err := p.save(); err != nil {
			return err
		}
	}
	if hides {
		if err := moveDir(path, p.underlay(d.guid)); err != nil {
			return err
		}
	}
	return moveDir(p.store(d), path)
}

// detach unmounts one filesystem, leaving the directory that was under it.
func (p *pool) detach(d *dataset) error {
	if d.lentAt != "" {
		if target, _ := os.Readlink(d.lentAt); target == p.store(d) {
			if err := errors.Join(os.Remove(d.lentAt), os.Mkdir(d.lentAt, 0o755)); err != nil {
				return err
			}
		}
		d.lentAt = ""
		return p.save()
	}
	path := p.location(d)
	if err := moveDir(path, p.store(d)); errors.Is(err, fs.ErrNotExist) {
		// Someone deleted the mountpoint, which on a real host would only have emptied it.
		return os.MkdirAll(p.store(d), 0o755)
	} else if err != nil {
		return err
	}
	if under := p.underlay(d.guid); exists(under) {
		return moveDir(under, path)
	}
	return os.MkdirAll(path, 0o755)
}

// unmountAll unmounts those of the filesystems that are mounted, or none if one
// is busy. Force overrides a zone's use and unmounts what lies inside as well.
// It returns what it unmounted.
func (p *pool) unmountAll(datasets []*dataset, force bool) ([]*dataset, error) {
	var going []*dataset
	chosen := map[*dataset]bool{}
	for _, d := range datasets {
		if p.mounted(d) {
			going, chosen[d] = append(going, d), true
		}
	}
	for _, d := range going {
		if !force && p.box.busy(d.name) {
			return nil, errBusy(cmp.Or(d.lentAt, d.at))
		}
		if d.lentAt != "" || len(datasets) == len(p.datasets) {
			continue
		}
		for _, inner := range p.attachedUnder(p.location(d)) {
			if !chosen[inner] && !force {
				return nil, errBusy(d.at)
			} else if !chosen[inner] {
				going, chosen[inner] = append(going, inner), true
			}
		}
	}
	// Deepest first, so that no filesystem carries another into the store.
	slices.SortFunc(going, func(a, b *dataset) int { return len(cmp.Or(b.lentAt, b.at)) - len(cmp.Or(a.lentAt, a.at)) })
	for _, d := range going {
		if err := p.detach(d); err != nil {
			return nil, err
		}
	}
	return going, nil
}

// mountAll mounts the filesystems, outermost first, and goes on after a failure.
func (p *pool) mountAll(datasets []*dataset) error {
	paths := make(map[*dataset]string, len(datasets))
	for _, d := range datasets {
		paths[d] = p.mountPath(d)
	}
	slices.SortStableFunc(datasets, func(a, b *dataset) int { return strings.Compare(paths[a], paths[b]) })
	var errs []error
	for _, d := range datasets {
		errs = append(errs, p.attach(d, paths[d], false))
	}
	return errors.Join(errs...)
}

func (p *pool) automount() error { return p.mountAll(p.filter(p.automounts)) }

// removeMountpoints deletes the empty directories that ZFS made for
// filesystems whose mountpoint is inherited.
func (p *pool) removeMountpoints(unmounted []*dataset) {
	for _, d := range unmounted {
		if setter, _ := p.setting(d, "mountpoint"); setter != d && d.at != "" {
			_ = os.Remove(p.location(d))
		}
	}
}

func (m *model) mount(r *request) error {
	if len(r.names) == 1 {
		if r.options.Has('a') {
			return r.usage("too many arguments")
		}
		return m.withFilesystem(r.names[0], func(p *pool, d *dataset) error {
			if d.isVolume() {
				return errWrongType(d.name)
			}
			if r.options.Has('l') {
				if err := p.loadKeyToMount(d, r.Stdin); err != nil {
					return err
				}
			}
			if why := p.mountFault(d); why != "" {
				return fail("cannot mount '%s': %s", d.name, why)
			}
			return p.attach(d, p.mountPath(d), r.options.Has('O'))
		})
	}
	if err := m.defaultToAllPools(r); err != nil {
		return err
	}
	return r.each(func(name string) error {
		return m.withPool(name, nil, func(p *pool) error {
			if r.options.Has('a') && r.options.Has('l') {
				return errors.Join(p.loadKeys(r.Stdin), p.linkVolumes(), p.automount())
			} else if r.options.Has('a') {
				return p.automount()
			}
			for _, d := range p.filter(p.mounted) {
				r.Printf("%-30s  %s\n", d.name, cmp.Or(d.lentAt, d.at))
			}
			return nil
		})
	})
}

// defaultToAllPools makes each usable pool an operand.
func (s sandbox) defaultToAllPools(r *request) error {
	reg, err := s.registry()
	for _, pool := range reg.in(Imported) {
		if pool.usable() {
			r.names = append(r.names, pool.Name)
		}
	}
	return err
}

func (m *model) unmount(r *request) error {
	return m.withFilesystem(r.names[0], func(p *pool, d *dataset) error {
		switch {
		case p.value(d, "mountpoint") == "legacy":
			return fail("cannot unmount '%s': legacy mountpoint\nuse umount(8) to unmount this filesystem", d.name)
		case !p.mounted(d):
			return fail("cannot unmount '%s': not currently mounted", d.name)
		case d.lentAt != "":
			return errBusy(d.lentAt)
		}
		_, err := p.unmountAll(p.followers(d, "mountpoint"), r.options.Has('f'))
		return err
	})
}

// followers lists top and the filesystems that take the property from it,
// except those in a zone, which the global zone leaves mounted.
func (p *pool) followers(top *dataset, property string) []*dataset {
	return p.filter(func(d *dataset) bool {
		if !within(d.name, top.name) || p.zoned(d) {
			return false
		}
		setter, _ := p.setting(d, property)
		return setter == nil || len(setter.name) <= len(top.name)
	})
}

// remounting unmounts filesystems around a change, saves it, and mounts again
// those that still can be, with any that had no path for a mountpoint before.
func (p *pool) remounting(affected []*dataset, force bool, change func()) error {
	again := slices.DeleteFunc(slices.Clone(affected), func(d *dataset) bool {
		return filepath.IsAbs(p.value(d, "mountpoint")) || p.value(d, "canmount") != "on" || p.mounted(d)
	})
	unmounted, err := p.unmountAll(affected, force)
	if err != nil {
		return err
	}
	p.removeMountpoints(unmounted)
	change()
	if err := p.save(); err != nil {
		return err
	}
	return p.mountAll(slices.DeleteFunc(append(again, unmounted...), func(d *dataset) bool { return p.mountFault(d) != "" }))
}

func (m *model) holder(entry Pool, path string) (found mount, err error) {
	err = m.locked(entry, func(p *pool) error {
		for _, d := range p.datasets {
			if len(d.at) > len(found.path) && within(path, d.at) && p.attached(d) && p.location(d) == d.at {
				found = mount{d.name, d.at}
			}
		}
		return nil
	})
	return found, err
}

func (m *model) mountAt(name, path string) error {
	return m.withFilesystem(name, func(p *pool, d *dataset) error {
		switch {
		case p.mounted(d):
			return fail("cannot mount '%s': filesystem already mounted", name)
		case p.keyMissing(d):
			return fail("cannot mount '%s': %s", name, keyNotLoaded)
		}
		return p.attach(d, path, false)
	})
}

func (m *model) unmountAt(found mount) error {
	return m.withFilesystem(found.name, func(p *pool, d *dataset) error {
		_, err := p.unmountAll([]*dataset{d}, false)
		return err
	})
}

// lend uses a link, not a rename, because the zone's root may be on another
// pool, which must not take these files along when it is pulled.
func (m *model) lend(name, path string) error {
	return m.withFilesystem(name, func(p *pool, d *dataset) error {
		if p.keyMissing(d) || p.mounted(d) {
			return nil // the zone boots without it
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fail("cannot mount '%s': directory is not empty", path)
		}
		d.lentAt = path
		if err := p.save(); err != nil {
			return err
		}
		return os.Symlink(p.store(d), path)
	})
}

func (m *model) reclaim(name string) error {
	reg, err := m.registry()
	entry, ok := reg.imported(poolOf(name))
	if !ok {
		return err
	}
	return m.locked(entry, func(p *pool) error {
		if d := p.byName[name]; d != nil && d.lentAt != "" {
			return p.detach(d)
		}
		return nil
	})
}
