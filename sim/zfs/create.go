package zfs

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
)

// birth describes a filesystem to make.
type birth struct {
	name            string
	given, received values
	origin          *dataset
	files           []file
	// parents makes missing ancestors, as -p does.
	parents bool
	// stdin supplies a key whose location is "prompt".
	stdin io.Reader
}

func checkFilesystemName(name string) error {
	why := nameFault(name)
	if isSnapshot(name) {
		why = "snapshot delimiter '@' is not expected here"
	}
	if why != "" {
		return fail("cannot create '%s': %s", name, why)
	}
	return nil
}

// withPoolFor runs act on the pool in which name is to be made.
func (m *model) withPoolFor(name string, act func(*pool) error) error {
	if err := checkFilesystemName(name); err != nil {
		return err
	}
	return m.withPool(name, fail("cannot create '%s': no such pool '%s'", name, poolOf(name)), act)
}

// needParent returns the parent that name will have, making it if asked to.
func (p *pool) needParent(name string, create bool) (*dataset, error) {
	if parentOf(name) == "" {
		return nil, fail("cannot create '%s': missing dataset name", name)
	}
	if parent := p.byName[parentOf(name)]; parent != nil {
		return parent, nil
	}
	if !create {
		return nil, fail("cannot create '%s': parent does not exist", name)
	}
	parent, err := p.makeFilesystem(birth{name: parentOf(name), parents: true})
	if err != nil {
		return nil, err
	}
	return parent, p.mountNew(parent, "filesystem")
}

// makeFilesystem adds a filesystem with all its properties in one step, unmounted.
func (p *pool) makeFilesystem(b birth) (*dataset, error) {
	parent, err := p.needParent(b.name, b.parents)
	if err != nil {
		return nil, err
	}
	action := "cannot create '" + b.name + "'"
	d, err := p.prepare(b, parent)
	if err != nil {
		return nil, fail("%s: %s", action, err)
	}
	if err := p.writable(action); err != nil {
		return nil, err
	}
	if err := writeTree(p.store(d), b.files); err != nil {
		return nil, err
	}
	p.add(d)
	if p.automounts(d) {
		d.at = p.mountPath(d) // spares mounting a second save
	}
	return d, p.save()
}

func (p *pool) prepare(b birth, parent *dataset) (*dataset, error) {
	if p.byName[b.name] != nil {
		return nil, errors.New("dataset already exists")
	}
	d := p.newDataset(b.name)
	allowed, like := settable|createOnly, parent
	if b.origin != nil {
		allowed, like, d.origin = settable, b.origin, b.origin.name
	}
	settings, err := validate(b.given, b.name, allowed, p.zoned(parent))
	if err != nil {
		return nil, err
	}
	if b.origin == nil && p.keyMissing(parent) { // a clone shares its origin's key, loaded or not
		return nil, errors.New("encryption root's key is not loaded or provided")
	}
	if p.room(parent) < filesystemBytes || fits(settings, filesystemBytes, p.room(parent)-filesystemBytes) != nil {
		return nil, errors.New("out of space")
	}
	d.fixed, d.received = maps.Clone(like.fixed), b.received
	for name, value := range settings {
		if findProperty(name).is(createOnly) {
			d.fixed.set(name, value)
		} else {
			d.local.set(name, value)
		}
	}
	return d, d.setUpEncryption(settings, b.stdin)
}

// mountNew mounts a filesystem that was just made, if it should be.
func (p *pool) mountNew(d *dataset, noun string) error {
	var err error
	if p.automounts(d) {
		err = p.attach(d, p.mountPath(d), false)
	} else if p.value(d, "canmount") == "on" && p.mountFault(d) == keyNotLoaded {
		err = fail("cannot mount '%s': %s", p.mountPath(d), keyNotLoaded)
	}
	if err != nil {
		return fail("%s\n%s successfully created, but not mounted", err, noun)
	}
	return nil
}

// createFrom is the part that `zfs create` and `zfs clone` share.
func (p *pool) createFrom(r *request, b birth, noun string) (err error) {
	if b.given, err = assignments(r.options.Values('o')); err != nil {
		return err
	}
	b.parents, b.stdin = r.options.Has('p'), r.Stdin
	if b.parents && p.byName[b.name] != nil {
		return nil
	}
	d, err := p.makeFilesystem(b)
	if err != nil {
		return err
	}
	return p.mountNew(d, noun)
}

func (m *model) create(r *request) error {
	return m.withPoolFor(r.names[0], func(p *pool) error { return p.createFrom(r, birth{name: r.names[0]}, "filesystem") })
}

func (m *model) withSnapshot(name string, act func(*pool, *dataset) error) error {
	if !isSnapshot(name) {
		return errWrongType(name)
	}
	return m.withDataset(name, act)
}

func (m *model) clone(r *request) error {
	name := r.names[1]
	return m.withSnapshot(r.names[0], func(p *pool, origin *dataset) error {
		if err := checkFilesystemName(name); err != nil {
			return err
		}
		if poolOf(name) != p.Name {
			return fail("cannot create '%s': source and target pools differ", name)
		}
		files, err := p.contents(origin)
		if err != nil {
			return err
		}
		return p.createFrom(r, birth{name: name, origin: origin, files: files}, "clone")
	})
}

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
		for _, name := range r.names {
			filesystem, label, _ := strings.Cut(name, "@")
			if p.byName[filesystem] == nil {
				return absent(name)
			}
			for _, d := range p.tree(p.byName[filesystem], r.options.Has('r')) {
				if isSnapshot(d.name) {
					continue
				}
				if err := p.addSnapshot(d, label, given); err != nil {
					return err
				}
			}
		}
		p.trash = nil
		return p.save()
	})
}

// addSnapshot leaves the copied files in the trash: the caller takes them out
// and saves once all its snapshots are made.
func (p *pool) addSnapshot(of *dataset, label string, given values) error {
	name := of.name + "@" + label
	action := "cannot create snapshot '" + name + "'"
	if p.byName[name] != nil {
		return fail("%s: dataset already exists", action)
	}
	settings, err := validate(given, name, settable, false)
	if err != nil {
		return fail("%s: %s", action, err)
	}
	if err := p.writable(action); err != nil {
		return err
	}
	files, err := p.contents(of)
	if err != nil {
		return err
	}
	snapshot := p.newDataset(name)
	snapshot.local, snapshot.fixed = settings, maps.Clone(of.fixed)
	p.add(snapshot)
	p.trash = append(p.trash, p.store(snapshot))
	return writeTree(p.store(snapshot), files)
}

func (m *model) rename(r *request) error {
	from, to := r.names[0], r.names[1]
	if isSnapshot(from) && !isSnapshot(to) {
		to = "@" + to
	}
	if strings.HasPrefix(to, "@") {
		to = filesystemOf(from) + to
	}
	return m.withDataset(from, func(p *pool, top *dataset) error {
		if from == to {
			return nil
		}
		if why := p.renameFault(top, to); why != "" {
			return fail("cannot rename to '%s': %s", to, why)
		}
		if p.leavesKeyRoot(top, to) {
			return fail("cannot rename '%s': cannot move encrypted child outside of its encryption root", from)
		}
		if p.byName[to] != nil {
			return fail("cannot rename '%s': dataset already exists", from)
		}
		if err := p.writable("cannot rename '" + from + "'"); err != nil {
			return err
		}
		if _, err := p.needParent(to, r.options.Has('p')); err != nil {
			return err
		}
		return p.remounting(p.followers(top, "mountpoint"), r.options.Has('f'), func() { p.move(from, to) })
	})
}

func (p *pool) leavesKeyRoot(top *dataset, to string) bool {
	root, newParent := p.keyRoot(top), p.byName[parentOf(to)]
	return root != nil && root != top && top.origin == "" && newParent != nil && p.keyRoot(newParent) != root
}

func (p *pool) renameFault(top *dataset, to string) string {
	switch {
	case nameFault(to) != "":
		return nameFault(to)
	case isSnapshot(top.name) && filesystemOf(to) != filesystemOf(top.name):
		return "snapshots must be part of same dataset"
	case isSnapshot(top.name):
		return ""
	case isSnapshot(to):
		return "snapshot delimiter '@' is not expected here"
	case poolOf(to) != p.Name:
		return "datasets must be within same pool"
	case within(to, top.name):
		return "New dataset name cannot be a descendant of current dataset name"
	case p.zoned(top):
		return "dataset is used in a non-global zone"
	case p.hasZonedFollower(top):
		return zonedChild
	}
	return ""
}

// move renames a tree of datasets, and each mention of them.
func (p *pool) move(from, to string) {
	renamed := func(name string) string {
		if descends(name, from) {
			return to + name[len(from):]
		}
		return name
	}
	for _, d := range p.datasets {
		d.name, d.origin = renamed(d.name), renamed(d.origin)
		if root := d.fixed["encryptionroot"]; root != "" {
			d.fixed["encryptionroot"] = renamed(root)
		}
	}
	slices.SortFunc(p.datasets, listOrder)
	p.index()
}
