package zfs

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// dependents lists what must go before the given datasets can, ending with them:
// child filesystems, then snapshots, each after its clones.
func (p *pool) dependents(tops []*dataset) []*dataset {
	children := p.childrenByParent()
	var order []*dataset
	seen := map[*dataset]bool{}
	var visit func([]*dataset)
	visit = func(datasets []*dataset) {
		for _, d := range datasets {
			if !seen[d] {
				seen[d] = true
				visit(slices.Concat(children[d.name], p.snapshotsOf(d), p.clones(d)))
				order = append(order, d)
			}
		}
	}
	visit(tops)
	return order
}

func errDependents(name, why, option string, datasets []*dataset) error {
	return fail("cannot destroy '%s': %s\nuse '%s' to destroy the following datasets:\n%s",
		name, why, option, strings.Join(namesOf(datasets), "\n"))
}

func (m *model) destroy(r *request) error {
	name := r.names[0]
	withClones := r.options.Has('R')
	recursive := withClones || r.options.Has('r')
	everySnapshot := !recursive && isSnapshot(name) && labelOf(name) == "%"
	if strings.ContainsAny(name, "%#") && !everySnapshot {
		return tool.NotModelled("zfs destroy of a bookmark, or a range of snapshots other than all of one dataset's")
	}
	return m.withDataset(filesystemOf(name), func(p *pool, top *dataset) error {
		named, kind := []*dataset(nil), top.kind()
		switch {
		case everySnapshot:
			named, kind = slices.Clone(p.snapshotsOf(top)), Snapshot
		case isSnapshot(name):
			for label := range strings.SplitSeq(labelOf(name), ",") {
				named, kind = append(named, p.snapshotsLike(top, label, recursive)...), Snapshot
			}
		default:
			named = p.tree(top, true)
		}
		switch {
		case len(named) == 0:
			return fail("could not find any snapshots to destroy; check snapshot names.")
		case name == p.Name && !recursive:
			return fail("cannot destroy '%s': operation does not apply to pools\n"+
				"use 'zfs destroy -r %[1]s' to destroy all datasets in the pool\n"+
				"use 'zpool destroy %[1]s' to destroy the pool itself", name)
		case len(named) > 1 && !recursive && kind != Snapshot:
			return errDependents(name, string(kind)+" has children", "-r",
				slices.DeleteFunc(p.dependents(named), func(d *dataset) bool { return d == top || !descends(d.name, name) }))
		}
		doomed := p.dependents(named)
		clones := without(slices.Clone(doomed), named)
		if len(clones) > 0 && !withClones {
			return errDependents(name, string(kind)+" has dependent clones", "-R", clones)
		}
		if err := p.writable("cannot destroy '" + name + "'"); err != nil {
			return err
		}
		return p.destroyInOrder(doomed, r.options.Has('f'))
	})
}

// without removes some datasets from a list, in place.
func without(all, some []*dataset) []*dataset {
	gone := make(map[*dataset]bool, len(some))
	for _, d := range some {
		gone[d] = true
	}
	return slices.DeleteFunc(all, func(d *dataset) bool { return gone[d] })
}

// snapshotsLike finds top's snapshot of that label, and with recursive those further down.
func (p *pool) snapshotsLike(top *dataset, label string, recursive bool) (found []*dataset) {
	for _, d := range p.family(top, recursive) {
		if snapshot := p.find(d.name + "@" + label); snapshot != nil {
			found = append(found, snapshot)
		}
	}
	return found
}

// destroyInOrder stops at the first failure; what went before it stays gone.
// Each run of snapshots goes together or not at all.
func (p *pool) destroyInOrder(doomed []*dataset, force bool) error {
	for len(doomed) > 0 {
		n := 1
		for n < len(doomed) && isSnapshot(doomed[0].name) && isSnapshot(doomed[n].name) {
			n++
		}
		if err := p.destroyTogether(doomed[:n], force); err != nil {
			return err
		}
		doomed = doomed[n:]
	}
	return nil
}

func (p *pool) destroyTogether(batch []*dataset, force bool) error {
	if batch[0].name == p.Name {
		return nil
	}
	var errs []error
	for _, d := range batch {
		switch {
		case len(d.holds) > 0:
			errs = append(errs, fail("cannot destroy snapshot %s: dataset is busy", d.name))
		case d.lentAt != "":
			errs = append(errs, errBusy(d.lentAt))
		case d.isVolume() && p.box.busy(d.name):
			errs = append(errs, fail("cannot destroy '%s': dataset is busy", d.name))
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	unmounted, err := p.unmountAll(batch, force)
	if err != nil {
		return err
	}
	if d := batch[0]; len(unmounted) > 0 || d.at == p.mountPath(d) && len(p.attachedUnder(d.at)) == 0 {
		p.removeMountpoints(batch)
	}
	return p.remove(batch)
}

// remove forgets datasets that nothing needs or has mounted.
func (p *pool) remove(batch []*dataset) error {
	p.datasets = without(p.datasets, batch)
	byHead := map[*dataset][]*dataset{}
	for _, d := range batch {
		byHead[d.head()] = append(byHead[d.head()], d)
	}
	for head, snapshots := range byHead {
		head.snapshots = without(head.snapshots, snapshots)
	}
	if err := p.save(); err != nil {
		return err
	}
	for _, d := range batch {
		delete(p.byName, d.name)
		p.box.dropUsers(d.name)
		p.trash = append(p.trash, p.store(d))
		if d.shelf != "" {
			p.trash = append(p.trash, p.shelfPath(d))
		}
	}
	if slices.ContainsFunc(batch, (*dataset).isVolume) {
		return p.linkVolumes()
	}
	return nil
}

// eachSnapshot runs act on the snapshots that each operand names.
func (m *model) eachSnapshot(r *request, act func(*pool, []*dataset) error) error {
	return r.each(func(name string) error {
		if !isSnapshot(name) {
			return fail("'%s' is not a snapshot", name)
		}
		return m.withDataset(filesystemOf(name), func(p *pool, top *dataset) error {
			snapshots := p.snapshotsLike(top, labelOf(name), r.options.Has('r'))
			if len(snapshots) == 0 {
				return errNoDataset(name)
			}
			return act(p, snapshots)
		})
	})
}

func (m *model) hold(r *request) error {
	tag := r.words[0]
	if tag == "" || tag[0] == '.' {
		return r.usage("tag may not be empty or start with '.'")
	}
	return m.eachSnapshot(r, func(p *pool, snapshots []*dataset) error {
		for _, d := range snapshots {
			action := "cannot hold snapshot '" + d.name + "'"
			if d.holds[tag] != "" {
				return fail("%s: tag already exists on this dataset", action)
			} else if err := p.writable(action); err != nil {
				return err
			}
			d.holds.set(tag, strconv.FormatInt(m.host.Now().Unix(), 10))
		}
		return p.save()
	})
}

func (m *model) release(r *request) error {
	return m.eachSnapshot(r, func(p *pool, snapshots []*dataset) error {
		for _, d := range snapshots {
			action := "cannot release hold from snapshot '" + d.name + "'"
			if d.holds[r.words[0]] == "" {
				return fail("%s: no such tag on this dataset", action)
			} else if err := p.writable(action); err != nil {
				return err
			}
			delete(d.holds, r.words[0])
		}
		return p.save()
	})
}

func (m *model) holds(r *request) error {
	out := table{headings: []string{"NAME", "TAG", "TIMESTAMP"}}
	defer out.print(r)
	return m.eachSnapshot(r, func(_ *pool, snapshots []*dataset) error {
		for _, d := range snapshots {
			for _, tag := range slices.Sorted(maps.Keys(d.holds)) {
				out.rows = append(out.rows, []string{d.name, tag, niceTime(d.holds[tag])})
			}
		}
		return nil
	})
}
