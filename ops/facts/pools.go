package facts

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// ErrSlow is a listing that is still under way.
var ErrSlow = errors.New("it has not answered yet")

// Pools is the imported pools, and the filesystems and volumes of those that were asked for.
type Pools struct {
	Imported []zfsx.Pool
	Listings map[string]Listing
	// Sources has the zonepath of each zone that a record which is yet to be placed is a clone of.
	Sources map[string]string
}

// Listing is a pool's datasets, or why they are unknown.
type Listing struct {
	Tree *zfsx.Tree
	Err  error
}

// Identify returns a pool as the ledger names it.
func Identify(pool zfsx.Pool) ledger.Pool { return ledger.Pool{Name: pool.Name, GUID: pool.GUID} }

// Find returns the imported pool with that GUID.
func (s Pools) Find(guid uint64) (zfsx.Pool, bool) {
	i := slices.IndexFunc(s.Imported, func(p zfsx.Pool) bool { return p.GUID == guid })
	if i < 0 {
		return zfsx.Pool{}, false
	}
	return s.Imported[i], true
}

// Named returns the imported pool with that name.
func (s Pools) Named(name string) (ledger.Pool, bool) {
	i := slices.IndexFunc(s.Imported, func(p zfsx.Pool) bool { return p.Name == name })
	if i < 0 {
		return ledger.Pool{}, false
	}
	return Identify(s.Imported[i]), true
}

// Tree returns a pool's datasets, or the wait that stands in their place.
func (s Pools) Tree(want ledger.Pool) (*zfsx.Tree, *Obstacle) {
	pool, ok := s.Find(want.GUID)
	listing := s.Listings[want.Name]
	switch {
	case !ok:
		if _, impostor := s.Named(want.Name); impostor {
			return nil, Wait(NeedPool, Storage, "pool %s is not the recorded one, whose GUID is %d", want.Name, want.GUID).
				Advise("bring the recorded pool back, or give it up: sledctl pools forget %s", want.Name)
		}
		return nil, Wait(NeedPool, Storage, "pool %s is not imported", want.Name).Advise("sledctl pools")
	case pool.Name != want.Name:
		return nil, Wait(NeedPool, Storage, "pool %s is imported as %s", want.Name, pool.Name).
			Advise("zpool export %[1]s && zpool import %[1]s %[2]s", pool.Name, want.Name)
	case !pool.Health.Usable():
		return nil, Wait(NeedPool, Storage, "pool %s is %s", want.Name, pool.Health).Advise("zpool status %s", want.Name)
	case errors.Is(listing.Err, ErrSlow):
		return nil, Wait(NeedPool, Storage, "pool %s has not answered yet", want.Name).Expect(InProgress)
	case listing.Err != nil:
		return nil, Wait(NeedPool, Storage, "the state of pool %s is unknown: %v", want.Name, listing.Err).Advise("zpool status %s", want.Name)
	case listing.Tree == nil:
		return nil, Wait(NeedPool, Storage, "pool %s has not been listed yet", want.Name)
	}
	return listing.Tree, nil
}

// Unknown returns the wait for a pool whose listing was asked for and did not come.
func (s Pools) Unknown() *Obstacle {
	for _, pool := range s.Imported {
		if s.Listings[pool.Name].Err != nil {
			_, away := s.Tree(Identify(pool))
			return away
		}
	}
	return nil
}

// Trees yields each pool whose datasets are known.
func (s Pools) Trees(yield func(zfsx.Pool, *zfsx.Tree) bool) {
	for _, pool := range s.Imported {
		if tree := s.Listings[pool.Name].Tree; tree != nil && s.Listings[pool.Name].Err == nil && !yield(pool, tree) {
			return
		}
	}
}

// Dataset returns a dataset that is known to exist, else nil.
func (s Pools) Dataset(at Place) *zfsx.Dataset {
	tree, _ := s.Tree(at.Pool)
	dataset, _ := tree.Get(at.Dataset)
	return dataset
}

// Present returns those of the record's own datasets that exist.
func (s Pools) Present(in ledger.Intent) []*zfsx.Dataset {
	var present []*zfsx.Dataset
	for _, at := range Owned(in) {
		if dataset := s.Dataset(at); dataset != nil {
			present = append(present, dataset)
		}
	}
	return present
}

// Holder returns the filesystem that a host path lies in, or would if that were mounted.
func (s Pools) Holder(file string) (pool zfsx.Pool, holder *zfsx.Dataset) {
	for candidatePool, tree := range s.Trees {
		d := tree.Holder(file)
		if d != nil && (holder == nil || len(d.Mountpoint) > len(holder.Mountpoint) || d.Mountpoint == holder.Mountpoint && d.Mounted) {
			pool, holder = candidatePool, d
		}
	}
	return pool, holder
}

// Lineage returns the existing datasets from the pool's top down to that place.
func (s Pools) Lineage(at Place) []*zfsx.Dataset {
	tree, _ := s.Tree(at.Pool)
	var line []*zfsx.Dataset
	for name := at.Dataset; name != "."; name = path.Dir(name) {
		if dataset, ok := tree.Get(name); ok {
			line = append(line, dataset)
		}
	}
	slices.Reverse(line)
	return line
}

// Mountpoint returns where a dataset is mounted, or would be once made. It is
// empty on a pool that is away, and under a parent whose mountpoint is none or legacy.
func (s Pools) Mountpoint(at Place) string {
	line := s.Lineage(at)
	if len(line) == 0 || !path.IsAbs(line[len(line)-1].Mountpoint) {
		return ""
	}
	nearest := line[len(line)-1]
	return path.Join(nearest.Mountpoint, strings.TrimPrefix(at.Dataset, nearest.Name))
}

// RootsParent is the dataset, made or not, in which a pool's new roots go.
func (w World) RootsParent(pool zfsx.Pool, tree *zfsx.Tree) Place {
	return Place{Identify(pool), w.RootUnder(Base(pool.Name, tree), "")}
}

// Unfit says why no root can be made in that dataset, or "".
func (s Pools) Unfit(parent Place) string {
	for _, dataset := range s.Lineage(parent) {
		switch {
		case dataset.KeyMissing:
			return "the key of " + dataset.Name + " is not loaded"
		case dataset.ReadOnly:
			return dataset.Name + " is read-only"
		case dataset.Zoned:
			return dataset.Name + " has zoned=on"
		}
	}
	if s.Mountpoint(parent) == "" {
		return parent.Dataset + " has no mountpoint"
	}
	return ""
}

// NeedsMount reports whether the host should have the dataset mounted and has not.
func NeedsMount(d *zfsx.Dataset) bool {
	return d.Type == zfsx.Filesystem && !d.Mounted && !d.Zoned && d.CanMount != zfsx.CanMountOff && path.IsAbs(d.Mountpoint)
}

// Held returns the record's dataset for that place, also in the middle of a move, if its tag confirms it.
func (f *Zone) Held(at Place) *zfsx.Dataset {
	dataset := f.Storage.Dataset(at)
	if f.Owns(dataset) || f.remade(dataset) {
		return dataset
	}
	from, moving := f.Record.Moves[at.Dataset]
	if moving && dataset == nil {
		dataset = f.Storage.Dataset(Place{at.Pool, from})
	}
	if moving && dataset != nil && dataset.Owner.Local && dataset.Owner.Value == f.Tag(from) {
		return dataset
	}
	return nil
}

// Root returns the record's root if it exists and a tag confirms it.
func (f *Zone) Root() *zfsx.Dataset { return f.Held(RootPlace(f.Record.Intent)) }

// remade reports whether the brand's installer has put this dataset in the place of the tagged root.
func (f *Zone) remade(dataset *zfsx.Dataset) bool {
	return dataset != nil && dataset.Name == f.Record.Root && !dataset.Owner.Local && f.Record.Seeding > f.Record.Freed &&
		!slices.Contains(f.Record.Made, dataset.Name) && (f.Listed().State == "" || f.OwnsZone())
}

// Doomed are the record's datasets that it may come to destroy without another word from the operator.
func (f *Zone) Doomed() []*zfsx.Dataset {
	var doomed []*zfsx.Dataset
	for _, at := range Owned(f.Record.Intent) {
		disposable := at.Dataset == f.Record.Root && (f.Spec.Root == spec.Disposable || !slices.Contains(f.Record.Made, at.Dataset))
		if dataset := f.Held(at); dataset != nil && (disposable || IsUnfilled(dataset) || f.Record.Disposal == ledger.Purge) {
			doomed = append(doomed, dataset)
		}
	}
	if f.Record.Restoring != "" {
		doomed = append(doomed, f.HeldState()...)
	}
	for _, name := range f.Record.Aside {
		if dataset := f.Storage.Dataset(Place{f.Record.Pool, name}); dataset != nil {
			doomed = append(doomed, dataset)
		}
	}
	return doomed
}

// Zonepath is where the record's root is or will be; empty while that is unknown.
func (f *Zone) Zonepath() string { return f.Storage.Mountpoint(RootPlace(f.Record.Intent)) }

// Touches reports whether the zone would lose something with the dataset.
func (u Use) Touches(dataset *zfsx.Dataset) bool {
	if u.Dataset != "" {
		return Within(u.Dataset, dataset.Name) || Within(dataset.Name, u.Dataset)
	}
	return !dataset.Zoned && path.IsAbs(dataset.Mountpoint) && Within(u.Path, dataset.Mountpoint)
}
