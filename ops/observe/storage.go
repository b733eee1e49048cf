package observe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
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
	pools, err := o.host.ZFS.Pools(ctx)
	pools = slices.DeleteFunc(pools, func(p zfsx.Pool) bool { return !o.included(p.Name) })
	if err == nil {
		o.host.Notes.SawPools(pools)
	}
	return pools, err
}

// importedFor lists the pools for one who needs only the named ones to be up to date. Among many pools a recent
// listing serves, if those are as it has them: a roll-out would otherwise list every pool for each step of each member.
func (o *Observer) importedFor(ctx context.Context, named []string, since time.Time) ([]zfsx.Pool, error) {
	const manyPools, recent = 16, time.Second
	_, fresh := o.pools.peek(since)
	if last, _ := o.pools.peek(since.Add(-recent)); !fresh && len(last) > manyPools && len(named) <= fewZones && o.Crowd() <= fewZones {
		if !slices.ContainsFunc(named, func(name string) bool { return !o.isAsListed(ctx, name, last) }) {
			return last, nil
		}
	}
	return o.pools.get(ctx, since)
}

func (o *Observer) isAsListed(ctx context.Context, name string, listed []zfsx.Pool) bool {
	i := slices.IndexFunc(listed, func(p zfsx.Pool) bool { return p.Name == name })
	if i < 0 {
		return false
	}
	now, err := o.host.ZFS.Pools(ctx, name) // the whole listing then meets any error again
	return err == nil && len(now) == 1 && now[0].GUID == listed[i].GUID && now[0].Health == listed[i].Health
}

// expectPools starts on the pools that the last command saw, so that listing
// them need not wait for the list of pools.
func (o *Observer) expectPools(world facts.World, in ledger.Intent, since time.Time) {
	o.expected.Do(func() {
		for _, name := range world.PoolsToList(in, o.host.Notes.LastPools) {
			if o.included(name) {
				o.trees.of(name).prefetch(since)
			}
		}
	})
}

func (o *Observer) readImportable(ctx context.Context) ([]zfsx.Importable, error) {
	pools, err := o.host.ZFS.Importable(ctx, o.settings.ImportDirs)
	return slices.DeleteFunc(pools, func(p zfsx.Importable) bool { return !o.included(p.Name) }), err
}

// PoolList returns the imported pools that sledctl may look at.
func (o *Observer) PoolList(ctx context.Context, since time.Time) ([]zfsx.Pool, error) {
	return o.pools.get(ctx, since)
}

// ImportableList returns the pools that are present and not imported.
func (o *Observer) ImportableList(ctx context.Context) ([]zfsx.Importable, error) {
	return o.importable.recent(ctx)
}

// AllStorage lists every pool.
func (o *Observer) AllStorage(ctx context.Context, since time.Time) (facts.Pools, error) {
	pools, err := o.pools.get(context.WithoutCancel(ctx), since)
	if err != nil {
		return facts.Pools{}, err
	}
	list := make([]string, len(pools))
	for i, pool := range pools {
		list[i] = pool.Name
	}
	return o.Storage(ctx, list, since)
}

// promptStorage is AllStorage that does not wait for a slow pool.
func (o *Observer) promptStorage(ctx context.Context, since time.Time) (facts.Pools, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, facts.ErrSlow)
	defer cancel()
	return o.AllStorage(ctx, since)
}

func (o *Observer) storageOf(ctx context.Context, f *facts.Zone, since time.Time) (facts.Pools, error) {
	return o.StorageFor(ctx, f.World, []ledger.Intent{f.Record.Intent}, since)
}

// StorageFor lists the pools that these records use or may come to use. It goes
// on without a slow one unless that may hold the state of a zone yet to be placed.
func (o *Observer) StorageFor(ctx context.Context, world facts.World, intents []ledger.Intent, since time.Time) (facts.Pools, error) {
	var list []string
	choosing, thorough := false, false
	for _, in := range intents {
		thorough = thorough || facts.NeedsChoice(in) && facts.WantsState(in.Spec)
		list = append(list, world.PoolsToList(in, func() []zfsx.Pool {
			choosing = true
			// Storage meets the same errors.
			if in.Rollout != nil {
				pools, _ := o.importedFor(ctx, nil, since)
				return pools
			}
			o.pools.prefetch(since)
			o.expectPools(world, in, since)
			pools, _ := o.pools.get(ctx, since)
			return pools
		})...)
	}
	sources, err := o.sourcesOf(ctx, intents, since)
	if err != nil {
		return facts.Pools{}, err
	}
	if choosing && !thorough {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, facts.ErrSlow)
		defer cancel()
	}
	storage, err := o.Storage(ctx, facts.Union(list, nil), since)
	storage.Sources = sources
	return storage, err
}

// Storage lists the pools, and the datasets of those named. One pool's failure
// is kept in its listing, and leaves the others known.
func (o *Observer) Storage(ctx context.Context, pools []string, since time.Time) (facts.Pools, error) {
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
	imported, err := o.importedFor(context.WithoutCancel(ctx), pools, since)
	if err != nil {
		return facts.Pools{}, err
	}
	storage := facts.Pools{Imported: imported, Listings: make(map[string]facts.Listing, len(pools))}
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
			if err != nil && errors.Is(context.Cause(ctx), facts.ErrSlow) {
				tree, err = o.trees.of(name).lastWithin(recentEnough, facts.ErrSlow)
			}
			mu.Lock()
			defer mu.Unlock()
			storage.Listings[name] = facts.Listing{Tree: tree, Err: err}
		})
	}
	wg.Wait()
	return storage, nil
}

// Snapshots lists those of the datasets, and of all below them.
func (o *Observer) Snapshots(ctx context.Context, datasets []*zfsx.Dataset) ([]*zfsx.Dataset, error) {
	var list []string
	for _, dataset := range datasets {
		if len(list) == 0 || !facts.Within(dataset.Name, list[len(list)-1]) {
			list = append(list, dataset.Name)
		}
	}
	if len(list) == 0 {
		return nil, nil
	}
	return o.host.ZFS.Snapshots(ctx, list)
}

func (o *Observer) snapshotsOf(ctx context.Context, f *facts.Zone) ([]*zfsx.Dataset, error) {
	if len(f.Record.Snapshots) > 0 {
		return o.Snapshots(ctx, append(f.Doomed(), f.HeldState()...))
	}
	return o.Snapshots(ctx, f.Doomed())
}

func (o *Observer) bookmarksOf(ctx context.Context, f *facts.Zone) ([]zfsx.Bookmark, error) {
	var list []string
	for _, dataset := range f.HeldState() {
		list = append(list, dataset.Name)
	}
	return o.host.ZFS.Bookmarks(ctx, list)
}

// strays finds, for each dataset that is to be mounted, a file in the way.
func (o *Observer) strays(ctx context.Context, storage facts.Pools) (map[string]string, error) {
	strays := map[string]string{}
	var pools []string
	for pool, tree := range storage.Trees {
		for _, dataset := range tree.All() {
			if !facts.NeedsMount(dataset) {
				continue
			}
			file, err := FirstFile(dataset.Mountpoint)
			if err != nil {
				return nil, err
			} else if file != "" {
				strays[dataset.Name], pools = file, append(pools, pool.Name)
			}
		}
	}
	if len(strays) == 0 {
		return nil, nil
	}
	// What was found may be the dataset's own, if it has been mounted since it was listed.
	now, err := o.Storage(ctx, facts.Union(pools, nil), time.Now())
	for _, listing := range now.Listings {
		err = errors.Join(err, listing.Err)
	}
	maps.DeleteFunc(strays, func(name, _ string) bool {
		dataset, ok := now.Listings[facts.PoolOf(name)].Tree.Get(name)
		return !ok || dataset.Mounted
	})
	return strays, err
}

// HasOwnFiles reports whether a mounted dataset holds anything but its children's mountpoints.
func HasOwnFiles(tree *zfsx.Tree, dataset *zfsx.Dataset) (bool, error) {
	if !dataset.Mounted {
		return false, nil
	}
	entries, err := os.ReadDir(dataset.Mountpoint)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		_, isChild := tree.Get(path.Join(dataset.Name, entry.Name()))
		return !isChild
	}), err
}

// FirstFile returns the path of something in the folder, or "" if it is empty or absent.
func FirstFile(dir string) (string, error) {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer folder.Close()
	switch entries, err := folder.Readdirnames(1); {
	case errors.Is(err, io.EOF):
		return "", nil
	case err != nil:
		return "", fmt.Errorf("reading %s: %w", dir, err)
	default:
		return filepath.Join(dir, entries[0]), nil
	}
}
