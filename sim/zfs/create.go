package zfs

import (
	"errors"
	"io"
	"maps"
)

// birth describes a filesystem or volume to make.
type birth struct {
	name            string
	given, received values
	origin          *dataset
	files           []file
	// volume makes a volume, which reserves its size unless it is sparse.
	volume, sparse bool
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
	if parent := p.byName[parentOf(name)]; parent != nil && parent.isVolume() {
		return nil, fail("cannot create '%s': parent is not a filesystem", name)
	} else if parent != nil {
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
	if d.isVolume() {
		return d, errors.Join(p.sizeVolume(d), p.save(), p.linkVolumes())
	}
	if p.automounts(d) {
		d.at = p.mountPath(d) // spares mounting a second save
	}
	return d, p.save()
}

func (p *pool) prepare(b birth, parent *dataset) (*dataset, error) {
	if p.byName[b.name] != nil {
		return nil, errors.New("dataset already exists")
	}
	p.txg++
	d := p.newDataset(b.name)
	allowed, like := settable|createOnly, parent
	if b.origin != nil {
		allowed, like, d.origin = settable, b.origin.of, b.origin.name
	}
	if d.fixed, d.received = maps.Clone(like.fixed), b.received; b.volume {
		d.fixed.set("volblocksize", findProperty("volblocksize").initial)
	}
	settings, err := validate(b.given, d, allowed, p.zoned(parent))
	if err != nil {
		return nil, err
	}
	if b.volume {
		if err := d.shapeVolume(settings, b.sparse); err != nil {
			return nil, err
		}
	} else if d.isVolume() {
		settings["volsize"] = b.origin.fixed["volsize"]
	}
	if b.origin == nil && p.keyMissing(parent) { // a clone shares its origin's key, loaded or not
		return nil, errors.New("encryption root's key is not loaded or provided")
	}
	if p.room(parent) < filesystemBytes || fits(settings, filesystemBytes, filesystemBytes, p.room(parent)-filesystemBytes) != nil {
		return nil, errors.New("out of space")
	}
	for name, value := range settings {
		if findProperty(name).is(createOnly) {
			d.fixed.set(name, value)
		} else {
			d.local.set(name, value)
		}
	}
	return d, p.setUpEncryption(d, settings, b.stdin)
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
	words := r.options.Values('o')
	for letter, property := range map[byte]string{'V': "volsize=", 'b': "volblocksize="} {
		if r.options.Has(letter) {
			words = append(words, property+r.options.Value(letter))
		}
	}
	if b.given, err = assignments(words); err != nil {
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
	b := birth{name: r.names[0], volume: r.options.Has('V'), sparse: r.options.Has('s')}
	if b.sparse && !b.volume {
		return r.usage("'-s' can only be used when creating a volume")
	}
	if _, err := parseSize(r.options.Value('V')); b.volume && err != nil {
		return fail("bad volume size '%s': %s", r.options.Value('V'), err)
	}
	return m.withPoolFor(b.name, func(p *pool) error { return p.createFrom(r, b, "filesystem") })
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
