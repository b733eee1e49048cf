package zfs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// model is the sim backend. Each pool has a folder with a state file and a
// store, which holds the files of each dataset that is not mounted.
type model struct{ sandbox }

func (m *model) run(r *request) error { return r.command.run(m, r) }

// dataset is a filesystem, a volume or a snapshot.
type dataset struct {
	name string
	// guid, created and txg are decimal. The guid also names the dataset's folder in the store.
	guid, created, txg string
	origin             string
	// at is where the filesystem was last mounted. It is still there unless its folder is in the store.
	at string
	// coveredBy is the guid of a filesystem that was overlaid on this one's mount.
	coveredBy string
	// lentAt is the link by which a zone sees the filesystem.
	lentAt string
	// key is the digest of an encryption root's key, and loadedKey is the same while it is loaded.
	key, loadedKey string
	// fixed has the properties that cannot change after creation, and holds has each tag's time.
	local, received, fixed, holds values
	// shelf names the file that holds its snapshots, which few commands need.
	shelf string

	// snapshots, oldest first, and the shelf's bytes are here once opened is set.
	snapshots []*dataset
	shelved   string
	opened    bool
	// of is the filesystem or volume that a snapshot belongs to.
	of *dataset
}

// head is a snapshot's filesystem or volume, or else the dataset itself.
func (d *dataset) head() *dataset { return cmp.Or(d.of, d) }

// values is a set of properties.
type values map[string]string

func (v *values) set(name, value string) {
	if *v == nil {
		*v = values{}
	}
	(*v)[name] = value
}

func (d *dataset) fields() ([11]*string, [4]*values) {
	return [...]*string{&d.name, &d.guid, &d.created, &d.txg, &d.origin, &d.at, &d.coveredBy, &d.lentAt, &d.key, &d.loadedKey, &d.shelf},
		[...]*values{&d.local, &d.received, &d.fixed, &d.holds}
}

// pool is a pool's state, in memory while its lock is held.
type pool struct {
	Pool
	box sandbox
	dir string
	txg uint64
	// datasets are the filesystems and volumes, in the order that zfs lists them.
	datasets []*dataset
	// byName also has the snapshots read so far; find reads the one it is asked for.
	byName map[string]*dataset
	// broken is a failure to read snapshots. It fails the command, and any save.
	broken error
	// usage, weights and byOrigin are caches, which a save drops.
	usage, weights map[string]uint64
	byOrigin       map[string][]*dataset
	// trash has the folders to delete once the lock is released.
	trash []string
}

func (m *model) poolDir(entry Pool) string { return m.path("pools", entry.id()) }

// locked runs act on a pool, wherever it is, with its current registry entry.
func (m *model) locked(entry Pool, act func(*pool) error) error {
	p := &pool{box: m.sandbox, dir: m.poolDir(entry)}
	unlock, err := tool.Lock(p.dir + "/lock")
	if err != nil {
		return err
	}
	if p.Pool, err = m.findPool(entry.id(), Imported, Exported, Pulled); err == nil {
		if err = p.load(); err == nil {
			err = act(p)
			err = cmp.Or(p.broken, err)
		}
	}
	unlock()
	for _, path := range p.trash {
		err = errors.Join(err, removeTree(path))
	}
	return err
}

// withPool runs act on the usable pool that name lies in, or returns absent.
func (m *model) withPool(name string, absent error, act func(*pool) error) error {
	reg, err := m.registry()
	if err != nil {
		return err
	}
	entry, ok := reg.imported(poolOf(name))
	if !ok {
		return absent
	}
	return m.locked(entry, func(p *pool) error {
		if p.Place != Imported {
			return absent
		}
		if !p.usable() {
			return fail("cannot open '%s': pool I/O is currently suspended", name)
		}
		return act(p)
	})
}

func (p Pool) usable() bool { return p.Health != Faulted && p.Health != Suspended }

// withDataset runs act on an existing dataset.
func (m *model) withDataset(name string, act func(*pool, *dataset) error) error {
	if nameFault(name) != "" {
		return fail("cannot open '%s': invalid dataset name", name)
	}
	return m.withPool(name, errNoDataset(name), func(p *pool) error {
		if d := p.find(name); d != nil {
			return act(p, d)
		}
		return errNoDataset(name)
	})
}

func (m *model) withFilesystem(name string, act func(*pool, *dataset) error) error {
	if isSnapshot(name) {
		return errWrongType(name)
	}
	return m.withDataset(name, act)
}

// load reads the state file. It is a run of NUL-terminated fields, since no
// argument can hold a NUL and JSON would take most of a command's time.
func (p *pool) load() error {
	data, err := os.ReadFile(p.dir + "/state")
	if err != nil {
		return err
	}
	txg, rest, _ := strings.Cut(string(data), "\x00")
	if p.txg, err = strconv.ParseUint(txg, 10, 64); err != nil {
		return fmt.Errorf("state of pool %s: %w", p.Name, err)
	}
	p.datasets = decode(rest)
	p.index()
	return nil
}

func decode(rest string) (datasets []*dataset) {
	next := func() (field string) {
		field, rest, _ = strings.Cut(rest, "\x00")
		return field
	}
	for rest != "" {
		d := new(dataset)
		texts, sets := d.fields()
		for _, text := range texts {
			*text = next()
		}
		for _, set := range sets {
			for name := next(); name != ""; name = next() {
				set.set(name, next())
			}
		}
		datasets = append(datasets, d)
	}
	return datasets
}

// encode appends the datasets to data. A snapshot goes by its label, and always gives the same bytes.
func encode(data []byte, datasets []*dataset) []byte {
	data = slices.Grow(data, 320*len(datasets))
	put := func(field string) { data = append(append(data, field...), 0) }
	for _, d := range datasets {
		texts, sets := d.fields()
		put(d.name[strings.IndexByte(d.name, '@')+1:])
		for _, text := range texts[1:] {
			put(*text)
		}
		for _, set := range sets {
			names := maps.Keys(*set)
			if d.of != nil && len(*set) > 1 {
				names = slices.Values(slices.Sorted(names))
			}
			for name := range names {
				put(name)
				put((*set)[name])
			}
			put("")
		}
	}
	return data
}

// save writes changed snapshots to new files, so that the state file's rename commits it all.
func (p *pool) save() error {
	if p.broken != nil {
		return p.broken
	}
	p.usage, p.weights, p.byOrigin = nil, nil, nil
	var stale []string
	for _, d := range p.datasets {
		if !d.opened {
			continue
		}
		data := encode(nil, d.snapshots)
		if string(data) == d.shelved {
			continue
		}
		if d.shelf != "" {
			stale = append(stale, p.shelfPath(d))
		}
		if d.shelf, d.shelved = "", string(data); len(data) > 0 {
			d.shelf = strconv.FormatUint(newGUID(), 10)
			if err := os.WriteFile(p.shelfPath(d), data, 0o644); err != nil {
				return err
			}
		}
	}
	if err := tool.WriteFile(p.dir+"/state", encode(fmt.Appendf(nil, "%d\x00", p.txg), p.datasets)); err != nil {
		return err
	}
	p.trash = append(p.trash, stale...)
	return nil
}

func (p *pool) shelfPath(d *dataset) string { return p.dir + "/snapshots." + d.shelf }

// snapshotsOf lists a filesystem's or volume's snapshots, oldest first.
func (p *pool) snapshotsOf(d *dataset) []*dataset {
	if !d.opened && d.shelf != "" {
		data, err := os.ReadFile(p.shelfPath(d))
		p.broken, d.shelved = cmp.Or(p.broken, err), string(data)
		d.snapshots = decode(d.shelved)
		for _, snapshot := range d.snapshots {
			snapshot.name, snapshot.of = d.name+"@"+snapshot.name, d
			p.byName[snapshot.name] = snapshot
		}
	}
	d.opened = true
	return d.snapshots
}

// find returns the named dataset of any kind, or nil.
func (p *pool) find(name string) *dataset {
	if head := p.byName[filesystemOf(name)]; head != nil && head.name != name {
		p.snapshotsOf(head)
	}
	return p.byName[name]
}

func (p *pool) index() {
	p.byName = make(map[string]*dataset, len(p.datasets))
	for _, d := range p.datasets {
		p.byName[d.name] = d
		for _, snapshot := range d.snapshots {
			p.byName[snapshot.name] = snapshot
		}
	}
}

func listOrder(a, b *dataset) int { return strings.Compare(a.name, b.name) }

// compareValues orders numbers by size, and anything else as text.
func compareValues(a, b string) int {
	x, errA := strconv.ParseUint(a, 10, 64)
	y, errB := strconv.ParseUint(b, 10, 64)
	if errA != nil || errB != nil {
		return strings.Compare(a, b)
	}
	return cmp.Compare(x, y)
}

// newDataset starts a dataset in the open transaction group.
func (p *pool) newDataset(name string) *dataset {
	const spareBits = 11 // are cleared, so that a channel program's floats hold the GUID exactly
	return &dataset{
		name: name, guid: strconv.FormatUint(max(1, newGUID()>>spareBits)<<spareBits, 10), txg: strconv.FormatUint(p.txg, 10),
		created: strconv.FormatInt(p.box.host.Now().Unix(), 10),
	}
}

func (p *pool) add(d *dataset) {
	i, _ := slices.BinarySearchFunc(p.datasets, d, listOrder)
	p.datasets = slices.Insert(p.datasets, i, d)
	p.byName[d.name] = d
}

func (p *pool) parent(d *dataset) *dataset { return p.byName[parentOf(d.name)] }

func (p *pool) childrenByParent() map[string][]*dataset {
	children := map[string][]*dataset{}
	for _, d := range p.datasets {
		children[parentOf(d.name)] = append(children[parentOf(d.name)], d)
	}
	return children
}

func (p *pool) filter(keep func(*dataset) bool) []*dataset {
	var kept []*dataset
	for _, d := range p.datasets {
		if keep(d) {
			kept = append(kept, d)
		}
	}
	return kept
}

// family lists top, and with recursive the filesystems and volumes below it.
func (p *pool) family(top *dataset, recursive bool) []*dataset {
	if !recursive || top.of != nil {
		return []*dataset{top}
	}
	return p.filter(func(d *dataset) bool { return within(d.name, top.name) })
}

// tree lists top, and with recursive all below it, snapshots too.
func (p *pool) tree(top *dataset, recursive bool) []*dataset {
	var all []*dataset
	for _, d := range p.family(top, recursive) {
		if all = append(all, d); recursive {
			all = append(all, p.snapshotsOf(d)...)
		}
	}
	return all
}

func (p *pool) clones(snapshot *dataset) []*dataset {
	if p.byOrigin == nil {
		p.byOrigin = map[string][]*dataset{}
		for _, d := range p.datasets {
			if d.origin != "" {
				p.byOrigin[d.origin] = append(p.byOrigin[d.origin], d)
			}
		}
	}
	return p.byOrigin[snapshot.name]
}

// writable refuses a change to a read-only pool; action starts the message.
func (p *pool) writable(action string) error {
	if p.ReadOnly {
		return fail("%s: pool is read-only", action)
	}
	return nil
}

func namesOf(datasets []*dataset) []string {
	names := make([]string, len(datasets))
	for i, d := range datasets {
		names[i] = d.name
	}
	return names
}
