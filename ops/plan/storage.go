package plan

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
)

// ErrSlow is a listing that is still under way.
var ErrSlow = errors.New("it has not answered yet")

// Find gives the imported pool with that GUID.
func (s Pools) Find(guid uint64) (zfsx.Pool, bool) {
	i := slices.IndexFunc(s.Imported, func(p zfsx.Pool) bool { return p.GUID == guid })
	if i < 0 {
		return zfsx.Pool{}, false
	}
	return s.Imported[i], true
}

// byName gives the imported pool with that name.
func (s Pools) byName(name string) (ledger.Pool, bool) {
	i := slices.IndexFunc(s.Imported, func(p zfsx.Pool) bool { return p.Name == name })
	if i < 0 {
		return ledger.Pool{}, false
	}
	return Identify(s.Imported[i]), true
}

// HasAll reports whether every pool of the record is imported.
func (s Pools) HasAll(in ledger.Intent) bool {
	return !slices.ContainsFunc(RecordedPools(in), func(pool ledger.Pool) bool {
		_, imported := s.Find(pool.GUID)
		return !imported
	})
}

// Identify gives a pool as the ledger names it.
func Identify(pool zfsx.Pool) ledger.Pool { return ledger.Pool{Name: pool.Name, GUID: pool.GUID} }

// Tree gives a pool's datasets, or the wait that stands in their place.
func (s Pools) Tree(want ledger.Pool) (*zfsx.Tree, *Verdict) {
	pool, ok := s.Find(want.GUID)
	_, impostor := s.byName(want.Name)
	listing := s.Listings[want.Name]
	switch {
	case !ok && impostor:
		return nil, wait(NeedPool, Storage, "pool %s is not the recorded one, whose GUID is %d", want.Name, want.GUID).
			advise("bring the recorded pool back, or give it up with sledctl rm --keep-data")
	case !ok:
		return nil, wait(NeedPool, Storage, "pool %s is not imported", want.Name).advise("sledctl pools")
	case pool.Name != want.Name:
		return nil, wait(NeedPool, Storage, "pool %s is imported as %s", want.Name, pool.Name).
			advise("zpool export %[1]s && zpool import %[1]s %[2]s", pool.Name, want.Name)
	case !pool.Health.Usable():
		return nil, wait(NeedPool, Storage, "pool %s is %s", want.Name, pool.Health).advise("zpool status %s", want.Name)
	case errors.Is(listing.Err, ErrSlow):
		v := wait(NeedPool, Storage, "pool %s has not answered yet", want.Name)
		v.Coming = true
		return nil, v
	case listing.Err != nil:
		return nil, wait(NeedPool, Storage, "the state of pool %s is unknown: %v", want.Name, listing.Err).advise("zpool status %s", want.Name)
	case listing.Tree == nil:
		return nil, wait(NeedPool, Storage, "pool %s has not been listed yet", want.Name)
	}
	return listing.Tree, nil
}

// unknown gives the wait for a pool whose listing was asked for and did not come.
func (s Pools) unknown() *Verdict {
	for _, pool := range s.Imported {
		if s.Listings[pool.Name].Err != nil {
			_, v := s.Tree(Identify(pool))
			return v
		}
	}
	return nil
}

// Dataset gives a dataset that is known to exist, else nil.
func (s Pools) Dataset(pool ledger.Pool, name string) *zfsx.Dataset {
	tree, away := s.Tree(pool)
	if away != nil {
		return nil
	}
	dataset, _ := tree.Get(name)
	return dataset
}

// Root gives the record's root if it exists and its tag confirms it.
func (f *Facts) Root() *zfsx.Dataset {
	if root := f.Storage.Dataset(f.Record.Pool, f.Record.Root); root != nil && f.Owns(f.Record.ID, root) {
		return root
	}
	return nil
}

// Volumes are the record's datasets that its spec still uses.
func (f *Facts) Volumes() []ledger.Volume {
	var used []ledger.Volume
	for _, data := range f.Spec.Data {
		if volume, ok := findVolume(f.Record.Intent, data.Name); ok {
			used = append(used, volume)
		}
	}
	return used
}

func findVolume(in ledger.Intent, name string) (ledger.Volume, bool) {
	i := slices.IndexFunc(in.Volumes, func(v ledger.Volume) bool { return v.Name == name })
	if i < 0 {
		return ledger.Volume{}, false
	}
	return in.Volumes[i], true
}

// RecordedPools are the pools on which a record has datasets.
func RecordedPools(in ledger.Intent) []ledger.Pool {
	var pools []ledger.Pool
	if in.Root != "" {
		pools = append(pools, in.Pool)
	}
	for _, volume := range in.Volumes {
		if !slices.Contains(pools, volume.Pool) {
			pools = append(pools, volume.Pool)
		}
	}
	return pools
}

// lineage gives the existing datasets from the pool's top down to name.
func lineage(tree *zfsx.Tree, name string) []*zfsx.Dataset {
	var line []*zfsx.Dataset
	for ; name != "."; name = path.Dir(name) {
		if dataset, ok := tree.Get(name); ok {
			line = append(line, dataset)
		}
	}
	slices.Reverse(line)
	return line
}

// mountpointOf gives where a dataset is mounted, or would be once made. It is
// empty under a parent whose mountpoint is none or legacy.
func mountpointOf(tree *zfsx.Tree, name string) string {
	line := lineage(tree, name)
	if len(line) == 0 || !path.IsAbs(line[len(line)-1].Mountpoint) {
		return ""
	}
	nearest := line[len(line)-1]
	return path.Join(nearest.Mountpoint, strings.TrimPrefix(name, nearest.Name))
}

// Zonepath is where the record's root is or will be; empty while that is unknown.
func (f *Facts) Zonepath() string {
	tree, away := f.Storage.Tree(f.Record.Pool)
	if away != nil {
		return ""
	}
	return mountpointOf(tree, f.Record.Root)
}

// NeedsMount reports whether the host should have the dataset mounted and has not.
func NeedsMount(d *zfsx.Dataset) bool {
	return d.Type == zfsx.Filesystem && !d.Mounted && !d.Zoned && d.CanMount != zfsx.CanMountOff && path.IsAbs(d.Mountpoint)
}

// pool objects unless the pool is there, importing it if it can be.
func (p *planner) pool(want ledger.Pool) *Verdict {
	_, away := p.Storage.Tree(want)
	if away == nil {
		p.meet(NeedPool, want.Name)
		return nil
	}
	_, imported := p.Storage.Find(want.GUID)
	if _, taken := p.Storage.byName(want.Name); imported || taken {
		return away
	}
	if p.Known&Importable == 0 {
		return &Verdict{Ask: Importable}
	}
	if slices.ContainsFunc(p.Importable, func(i zfsx.Importable) bool { return i.GUID == want.GUID }) {
		return do(Stage{{Kind: ImportPool, Target: want.Name, Pool: want}})
	}
	away.Watch |= Importable
	return away
}

// unlocked objects unless every key on the way to the dataset is loaded.
func (p *planner) unlocked(pool ledger.Pool, name string) *Verdict {
	tree, away := p.Storage.Tree(pool)
	if away != nil {
		return away
	}
	for _, dataset := range lineage(tree, name) {
		if dataset.KeyMissing {
			return wait(NeedKey, Storage, "pool %s is imported, but the key of %s is not loaded", pool.Name, dataset.Name).
				advise("zfs load-key %s", dataset.Name)
		}
	}
	return nil
}

// writable objects unless the dataset, or what exists of the way to it, is
// unlocked and mounted. ZFS itself would mount a child under an unmounted parent.
func (p *planner) writable(pool ledger.Pool, name string) *Verdict {
	if v := p.unlocked(pool, name); v != nil {
		return v
	}
	tree, _ := p.Storage.Tree(pool)
	line := lineage(tree, name)
	if len(line) > 0 && line[len(line)-1].ReadOnly {
		last := line[len(line)-1].Name
		return wait(NeedMount, Storage, "%s is read-only", last).advise("zfs get readonly %s", last)
	}
	for _, dataset := range line {
		if !NeedsMount(dataset) {
			continue
		}
		if v := p.ask(Strays); v != nil {
			return v
		}
		if stray, ok := p.Strays[dataset.Name]; ok {
			return wait(NeedMount, Storage|Strays, "%s cannot be mounted: stray files lie under its mountpoint, such as %s", dataset.Name, stray).
				advise("move what is in %s elsewhere", dataset.Mountpoint)
		}
		return do(Stage{{Kind: Mount, Target: dataset.Name, Pool: pool}})
	}
	return nil
}

// container gives the step that makes a shared parent, if it is missing.
func (p *planner) container(pool ledger.Pool, name string) Stage {
	if p.Storage.Dataset(pool, name) != nil {
		return nil
	}
	return Stage{{Kind: CreateContainer, Target: name, Pool: pool, Properties: p.Tagged(SharedID, name)}}
}
