package observe

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/zfsx"
)

const (
	// patience is how long a choice among pools waits for one that is slow to answer.
	patience = time.Second
	// A listing this recent then serves, so that a slow pool is still chosen in the end.
	recentEnough = time.Minute
)

func (o *Observer) included(pool string) bool {
	return len(o.settings.IncludePools) == 0 || slices.ContainsFunc(o.settings.IncludePools, func(glob string) bool {
		matched, _ := path.Match(glob, pool)
		return matched
	})
}

func (o *Observer) readPools(ctx context.Context) ([]zfsx.Pool, error) {
	pools, err := o.ZFS.Pools(ctx)
	pools = slices.DeleteFunc(pools, func(p zfsx.Pool) bool { return !o.included(p.Name) })
	if err == nil {
		o.Notes.SawPools(pools)
	}
	return pools, err
}

// expectPools starts on the pools that the last command saw, so that listing
// them need not wait for the list of pools.
func (o *Observer) expectPools(world plan.World, in ledger.Intent, since time.Time) {
	o.expected.Do(func() {
		for _, name := range world.PoolsToList(in, o.Notes.LastPools) {
			if o.included(name) {
				o.trees.of(name).prefetch(since)
			}
		}
	})
}

func (o *Observer) readImportable(ctx context.Context) ([]zfsx.Importable, error) {
	pools, err := o.ZFS.Importable(ctx, o.settings.ImportDirs)
	return slices.DeleteFunc(pools, func(p zfsx.Importable) bool { return !o.included(p.Name) }), err
}

// PoolList gives the imported pools that sledctl may look at.
func (o *Observer) PoolList(ctx context.Context, since time.Time) ([]zfsx.Pool, error) {
	return o.pools.get(ctx, since)
}

// ImportableList gives the pools that are present and not imported.
func (o *Observer) ImportableList(ctx context.Context) ([]zfsx.Importable, error) {
	return o.importable.recent(ctx)
}

// AllStorage lists every pool.
func (o *Observer) AllStorage(ctx context.Context, since time.Time) (plan.Pools, error) {
	pools, err := o.pools.get(ctx, since)
	if err != nil {
		return plan.Pools{}, err
	}
	list := make([]string, len(pools))
	for i, pool := range pools {
		list[i] = pool.Name
	}
	return o.Storage(ctx, list, since)
}

// StorageFor lists the pools that these records use or may come to use.
func (o *Observer) StorageFor(ctx context.Context, world plan.World, intents []ledger.Intent, since time.Time) (plan.Pools, error) {
	var list []string
	choosing := false
	for _, in := range intents {
		list = append(list, world.PoolsToList(in, func() []zfsx.Pool {
			choosing = true
			o.pools.prefetch(since)
			o.expectPools(world, in, since)
			pools, _ := o.pools.get(ctx, since)
			return pools
		})...)
	}
	slices.Sort(list)
	if !choosing {
		return o.Storage(ctx, slices.Compact(list), since)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, plan.ErrSlow)
	defer cancel()
	return o.Storage(ctx, slices.Compact(list), since)
}

// Storage lists the pools, and the datasets of those named. One pool's failure
// is kept in its listing, and leaves the others known.
func (o *Observer) Storage(ctx context.Context, pools []string, since time.Time) (plan.Pools, error) {
	usable := func(imported []zfsx.Pool, name string) bool {
		return slices.ContainsFunc(imported, func(p zfsx.Pool) bool { return p.Name == name && p.Health.Usable() })
	}
	// Start on a pool that is likely to be there while the pools are still being listed.
	before, listed := o.pools.peek(time.Time{})
	for _, name := range pools {
		if o.included(name) && (!listed || usable(before, name)) {
			o.trees.of(name).prefetch(since)
		}
	}
	imported, err := o.pools.get(context.WithoutCancel(ctx), since)
	if err != nil {
		return plan.Pools{}, err
	}
	storage := plan.Pools{Imported: imported, Listings: make(map[string]plan.Listing, len(pools))}
	pools = slices.DeleteFunc(slices.Clone(pools), func(name string) bool { return !usable(imported, name) })
	var mu sync.Mutex
	var wg sync.WaitGroup
	for _, name := range pools {
		wg.Go(func() {
			tree, err := o.trees.of(name).get(ctx, since)
			if errors.Is(err, zfsx.ErrNotFound) {
				// The pool arrived between the two listings.
				tree, err = o.trees.of(name).get(ctx, time.Now())
			}
			if err != nil && errors.Is(context.Cause(ctx), plan.ErrSlow) {
				tree, err = o.trees.of(name).lastWithin(recentEnough, plan.ErrSlow)
			}
			mu.Lock()
			defer mu.Unlock()
			storage.Listings[name] = plan.Listing{Tree: tree, Err: err}
		})
	}
	wg.Wait()
	return storage, nil
}

// Strays finds, for each dataset that is to be mounted, a file in the way.
func Strays(storage plan.Pools) map[string]string {
	strays := map[string]string{}
	for _, listing := range storage.Listings {
		if listing.Err != nil {
			continue
		}
		for _, dataset := range listing.Tree.All() {
			if !plan.NeedsMount(dataset) {
				continue
			}
			if file := FirstFile(dataset.Mountpoint); file != "" {
				strays[dataset.Name] = file
			}
		}
	}
	return strays
}

// FirstFile gives the path of something in the folder, or "".
func FirstFile(dir string) string {
	entries, _ := os.ReadDir(dir)
	if len(entries) == 0 {
		return ""
	}
	return filepath.Join(dir, entries[0].Name())
}
