package zfs

import (
	"cmp"
	"errors"
	"fmt"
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

// dataset is a filesystem or a snapshot.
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
}

// values is a set of properties.
type values map[string]string

func (v *values) set(name, value string) {
	if *v == nil {
		*v = values{}
	}
	(*v)[name] = value
}

func (d *dataset) fields() ([10]*string, [4]*values) {
	return [...]*string{&d.name, &d.guid, &d.created, &d.txg, &d.origin, &d.at, &d.coveredBy, &d.lentAt, &d.key, &d.loadedKey},
		[...]*values{&d.local, &d.received, &d.fixed, &d.holds}
}

// pool is a pool's state, in memory while its lock is held.
type pool struct {
	Pool
	box sandbox
	dir string
	txg uint64
	// datasets are in the order that zfs lists them.
	datasets []*dataset
	byName   map[string]*dataset
	// usage caches each filesystem's `used`.
	usage map[string]uint64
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
		if d := p.byName[name]; d != nil {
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
	rest := string(data)
	next := func() (field string) {
		field, rest, _ = strings.Cut(rest, "\x00")
		return field
	}
	if p.txg, err = strconv.ParseUint(next(), 10, 64); err != nil {
		return fmt.Errorf("state of pool %s: %w", p.Name, err)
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
		p.datasets = append(p.datasets, d)
	}
	p.index()
	return nil
}

func (p *pool) save() error {
	p.usage = nil
	data := make([]byte, 0, 320*len(p.datasets))
	put := func(field string) { data = append(append(data, field...), 0) }
	put(strconv.FormatUint(p.txg, 10))
	for _, d := range p.datasets {
		texts, sets := d.fields()
		for _, text := range texts {
			put(*text)
		}
		for _, set := range sets {
			for name, value := range *set {
				put(name)
				put(value)
			}
			put("")
		}
	}
	return tool.WriteFile(p.dir+"/state", data)
}

func (p *pool) index() {
	p.byName = make(map[string]*dataset, len(p.datasets))
	for _, d := range p.datasets {
		p.byName[d.name] = d
	}
}

// listOrder sorts by name, with a filesystem's snapshots right after it, oldest first.
func listOrder(a, b *dataset) int {
	if order := strings.Compare(filesystemOf(a.name), filesystemOf(b.name)); order != 0 {
		return order
	}
	return compareValues(a.txg, b.txg)
}

// compareValues orders numbers by size, and anything else as text.
func compareValues(a, b string) int {
	x, errA := strconv.ParseUint(a, 10, 64)
	y, errB := strconv.ParseUint(b, 10, 64)
	if errA != nil || errB != nil {
		return strings.Compare(a, b)
	}
	return cmp.Compare(x, y)
}

// newDataset starts a dataset in the next transaction group.
func (p *pool) newDataset(name string) *dataset {
	p.txg++
	return &dataset{
		name: name, guid: strconv.FormatUint(newGUID(), 10), txg: strconv.FormatUint(p.txg, 10),
		created: strconv.FormatInt(p.box.host.Now().Unix(), 10),
	}
}

func (p *pool) add(d *dataset) {
	i, _ := slices.BinarySearchFunc(p.datasets, d, listOrder)
	p.datasets = slices.Insert(p.datasets, i, d)
	p.byName[d.name] = d
}

func (p *pool) parent(d *dataset) *dataset { return p.byName[parentOf(d.name)] }

func (p *pool) filter(keep func(*dataset) bool) []*dataset {
	var kept []*dataset
	for _, d := range p.datasets {
		if keep(d) {
			kept = append(kept, d)
		}
	}
	return kept
}

// tree lists top, and with recursive all below it.
func (p *pool) tree(top *dataset, recursive bool) []*dataset {
	if !recursive {
		return []*dataset{top}
	}
	return p.filter(func(d *dataset) bool { return descends(d.name, top.name) })
}

func (p *pool) clones(snapshot *dataset) []*dataset {
	return p.filter(func(d *dataset) bool { return d.origin == snapshot.name })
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
