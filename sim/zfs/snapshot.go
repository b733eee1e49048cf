package zfs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// snapshot takes all its snapshots in one transaction group, or none.
func (m *model) snapshot(r *request) error {
	given, err := assignments(r.options.Values('o'))
	if err != nil {
		return err
	}
	for _, name := range r.names {
		if !isSnapshot(name) {
			return r.usage("'%s' is not a snapshot", name)
		} else if why := nameFault(name); why != "" {
			return fail("cannot create snapshot '%s': %s", name, why)
		} else if poolOf(name) != poolOf(r.names[0]) {
			return fail("cannot create snapshots : operation crosses datasets or pools")
		}
	}
	absent := func(name string) error { return r.usage("%s", errNoDataset(filesystemOf(name))) }
	return m.withPool(r.names[0], absent(r.names[0]), func(p *pool) error {
		var names []string
		for _, name := range r.names {
			top := p.byName[filesystemOf(name)]
			if top == nil {
				return absent(name)
			}
			for _, d := range p.family(top, r.options.Has('r')) {
				names = append(names, d.name+"@"+labelOf(name))
			}
		}
		slices.Sort(names)
		names = slices.Compact(names)
		err := p.takeSnapshots(names, given)
		if err != nil && (len(r.names) > 1 || r.options.Has('r')) {
			return errors.Join(err, fail("no snapshots were created"))
		}
		return err
	})
}

// takeSnapshots needs its names sorted, and their filesystems to exist.
func (p *pool) takeSnapshots(names []string, given values) error {
	for i, name := range names {
		action := "cannot create snapshot '" + name + "'"
		if p.find(name) != nil {
			return fail("%s: dataset already exists", action)
		} else if i > 0 && filesystemOf(name) == filesystemOf(names[i-1]) {
			return fail("cannot create snapshots : multiple snapshots of same fs not allowed")
		} else if _, err := validate(given, &dataset{of: p.byName[filesystemOf(name)]}, settable, false); err != nil {
			return fail("%s: %s", action, err)
		} else if err := p.writable(action); err != nil {
			return err
		}
	}
	p.txg++
	for _, name := range names {
		of := p.byName[filesystemOf(name)]
		files, err := p.contents(of)
		if err != nil {
			return err
		}
		snapshot := p.addSnapshot(of, labelOf(name))
		snapshot.local = given
		if err := writeTree(p.store(snapshot), files); err != nil {
			return err
		}
	}
	return p.save()
}

// addSnapshot records a snapshot in the open transaction group. It copies no files.
func (p *pool) addSnapshot(of *dataset, label string) *dataset {
	snapshot := p.newDataset(of.name + "@" + label)
	if snapshot.of = of; of.isVolume() {
		snapshot.fixed.set("volsize", of.local["volsize"])
	}
	of.snapshots, p.byName[snapshot.name] = append(p.snapshotsOf(of), snapshot), snapshot
	return snapshot
}

func (m *model) addSnapshots(name string, count int) error {
	return m.withFilesystem(name, func(p *pool, d *dataset) error {
		for range count {
			p.txg++
			p.addSnapshot(d, fmt.Sprint("auto-", p.txg))
		}
		return p.save()
	})
}

func (m *model) rollback(r *request) error {
	return m.withSnapshot(r.names[0], func(p *pool, target *dataset) error {
		d := target.of
		later := slices.Clone(d.snapshots[slices.Index(d.snapshots, target)+1:])
		clones := without(p.dependents(later), later)
		switch {
		case len(later) > 0 && !r.options.Has('r') && !r.options.Has('R'):
			return fail("cannot rollback to '%s': more recent snapshots or bookmarks exist\n"+
				"use '-r' to force deletion of the following snapshots and bookmarks:\n%s", target.name, strings.Join(namesOf(later), "\n"))
		case len(clones) > 0 && !r.options.Has('R'):
			return fail("cannot rollback to '%s': clones of previous snapshots exist\n"+
				"use '-R' to force deletion of the following clones and dependents:\n%s", target.name, strings.Join(namesOf(clones), "\n"))
		}
		action := "cannot rollback '" + d.name + "'"
		if err := p.writable(action); err != nil {
			return err
		}
		if err := p.destroyInOrder(clones, r.options.Has('f')); err != nil {
			return err
		}
		// libzfs destroys them one by one, so a hold saves only its own snapshot.
		var errs []error
		free := slices.DeleteFunc(later, func(snapshot *dataset) bool {
			if len(snapshot.holds) > 0 {
				errs = append(errs, fail("cannot destroy '%s': dataset is busy", snapshot.name))
			}
			return len(snapshot.holds) > 0
		})
		if err := errors.Join(append(errs, p.remove(free))...); err != nil {
			return err
		}
		if d.isVolume() && p.box.busy(d.name) {
			return fail("%s: dataset is busy", action)
		}
		files, err := p.contents(target)
		if err != nil {
			return err
		}
		if err := p.replaceContents(d, files); err != nil || !d.isVolume() {
			return err
		}
		d.setSize(target.fixed["volsize"])
		return errors.Join(p.sizeVolume(d), p.save())
	})
}
