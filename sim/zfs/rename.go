package zfs

import (
	"slices"
	"strings"
)

func (m *model) rename(r *request) error {
	from, to := r.names[0], r.names[1]
	if isSnapshot(from) && !isSnapshot(to) {
		to = "@" + to
	}
	if strings.HasPrefix(to, "@") {
		to = filesystemOf(from) + to
	}
	if r.options.Has('r') && !isSnapshot(from) {
		return r.usage("source dataset for recursive rename must be a snapshot")
	}
	return m.withDataset(from, func(p *pool, top *dataset) error {
		if from == to {
			return nil
		}
		if why := p.targetFault(top, to); why != "" {
			return fail("cannot rename to '%s': %s", to, why)
		}
		action := "cannot rename '" + from + "'"
		if err := p.writable(action); err != nil {
			return err
		}
		if top.of != nil {
			return p.renameSnapshots(p.snapshotsLike(top.of, labelOf(from), r.options.Has('r')), labelOf(to), action)
		}
		// libzfs unmounts every dependent, clones too, and refuses if any is in a zone.
		dependents := slices.DeleteFunc(p.dependents([]*dataset{top}), func(d *dataset) bool { return d.of != nil })
		switch {
		case p.zoned(top) && !top.isVolume():
			return fail("%s: dataset is used in a non-global zone", action)
		case slices.ContainsFunc(dependents, func(d *dataset) bool { return p.zoned(d) && !d.isVolume() }):
			return fail("%s: %s", action, zonedChild)
		case p.leavesKeyRoot(top, to):
			return fail("%s: cannot move encrypted child outside of its encryption root", action)
		case p.byName[to] != nil:
			return fail("%s: dataset already exists", action)
		}
		if _, err := p.needParent(to, r.options.Has('p')); err != nil {
			return err
		}
		err := p.remounting(dependents, r.options.Has('f'), func() {
			p.relabel(func(name string) string {
				if descends(name, from) {
					return to + name[len(from):]
				}
				return name
			})
		})
		if err != nil || !slices.ContainsFunc(dependents, (*dataset).isVolume) {
			return err
		}
		return p.linkVolumes()
	})
}

func (p *pool) renameSnapshots(snapshots []*dataset, label, action string) error {
	names := map[string]string{}
	for _, d := range snapshots {
		if names[d.name] = d.of.name + "@" + label; p.find(names[d.name]) != nil {
			return fail("%s: dataset already exists", action)
		}
	}
	p.relabel(func(name string) string { return values(names).or(name, name) })
	return p.save()
}

func (p *pool) leavesKeyRoot(top *dataset, to string) bool {
	root, newParent := p.keyRoot(top), p.byName[parentOf(to)]
	return root != nil && root != top && top.origin == "" && newParent != nil && p.keyRoot(newParent) != root
}

// targetFault says what is wrong with a dataset's new name, or "".
func (p *pool) targetFault(top *dataset, to string) string {
	switch {
	case nameFault(to) != "":
		return nameFault(to)
	case top.of != nil && filesystemOf(to) != top.of.name:
		return "snapshots must be part of same dataset"
	case top.of != nil:
		return ""
	case isSnapshot(to):
		return "snapshot delimiter '@' is not expected here"
	case poolOf(to) != p.Name:
		return "datasets must be within same pool"
	case within(to, top.name):
		return "New dataset name cannot be a descendant of current dataset name"
	}
	return ""
}

// relabel renames datasets, and each mention of them.
func (p *pool) relabel(renamed func(string) string) {
	for _, d := range p.datasets {
		d.name, d.origin = renamed(d.name), renamed(d.origin)
		if root := d.fixed["encryptionroot"]; root != "" {
			d.fixed["encryptionroot"] = renamed(root)
		}
		for _, snapshot := range d.snapshots {
			snapshot.name = renamed(snapshot.name)
		}
	}
	slices.SortFunc(p.datasets, listOrder)
	p.index()
}

// promote gives a clone its origin and every earlier snapshot; their former owner becomes the clone.
func (m *model) promote(r *request) error {
	return m.withFilesystem(r.names[0], func(p *pool, clone *dataset) error {
		action := "cannot promote '" + clone.name + "'"
		origin := p.find(clone.origin)
		if origin == nil {
			return fail("%s: not a cloned filesystem", action)
		}
		former := origin.of
		count := slices.Index(former.snapshots, origin) + 1
		moving, names := former.snapshots[:count:count], values{}
		for _, d := range moving {
			if names[d.name] = clone.name + "@" + labelOf(d.name); p.find(names[d.name]) != nil {
				return fail("%s: conflicting snapshot '%s' from parent '%s'", action, labelOf(d.name), origin.name)
			}
		}
		if err := p.writable(action); err != nil {
			return err
		}
		for _, d := range moving {
			d.of = clone
		}
		clone.snapshots, former.snapshots = append(moving, clone.snapshots...), former.snapshots[count:]
		clone.origin, former.origin = former.origin, origin.name
		if p.keyRoot(former) == former {
			p.passKey(former, clone)
		}
		p.relabel(func(name string) string { return names.or(name, name) })
		return p.save()
	})
}

// passKey makes another dataset the encryption root in root's place.
func (p *pool) passKey(root, to *dataset) {
	for _, d := range p.filter(func(d *dataset) bool { return p.keyRoot(d) == root }) {
		d.fixed["encryptionroot"] = to.name
	}
	to.local.set("keylocation", root.local["keylocation"])
	delete(root.local, "keylocation")
	to.key, to.loadedKey, root.key, root.loadedKey = root.key, root.loadedKey, "", ""
}
