// Package observe owns the reading of the host: in bulk, only what is asked, and
// with each listing shared among all the zones that want it. It changes nothing
// but caches in run_dir.
package observe

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

// fanOut bounds the commands that one reading runs at once.
const fanOut = 16

// Host is the means of reaching the host.
type Host struct {
	Runner *run.Runner
	ZFS    *zfsx.ZFS
	Zones  *zonex.Zones
	SMF    *smfx.SMF
	RunDir *host.RunDir
	Notes  notes.Notes
}

// Settings say where to look.
type Settings struct {
	IncludePools, ImportDirs, BaselineDirs []string
	TimeCheck, KeyCommand                  string
}

// Observer is safe for concurrent use. Its methods take the time before which a
// reading is too old to serve.
type Observer struct {
	host     Host
	settings Settings
	tell     func(report.Event)
	// crowd counts the zones whose services are being watched; a few are cheaper to ask singly.
	crowd    atomic.Int64
	expected sync.Once
	inside   insideReadings
	// keyWatches has a *keyWatch for each dataset whose key was wanted.
	keyWatches sync.Map

	world           source[facts.World]
	zones           source[map[string]zonex.Zone]
	links           source[map[string]zonex.Link]
	persistentLinks source[map[string]zonex.Link]
	routes          Sources[string]
	pools           source[[]zfsx.Pool]
	trees           Sources[*zfsx.Tree]
	keys            Sources[zfsx.Key]
	digests         Sources[string]
	importable      source[[]zfsx.Importable]
	uses            source[[]facts.Use]
	clock           source[facts.ClockState]
	build           source[string]
	bootEnvironment source[string]
	services        source[map[string]map[names.FMRI]smfx.Status]
}

// New returns an observer whose shared readings last as long as ctx. world reads
// the ledger, and tell hears how far a long reading has come.
func New(ctx context.Context, h Host, settings Settings, world func(context.Context) (facts.World, error), tell func(report.Event)) *Observer {
	o := &Observer{host: h, settings: settings, tell: tell}
	o.world.read = func() (facts.World, error) { return world(ctx) }
	o.zones.read = func() (map[string]zonex.Zone, error) { return h.Zones.List(ctx) }
	o.links.read = func() (map[string]zonex.Link, error) { return h.Zones.Links(ctx) }
	o.persistentLinks.read = func() (map[string]zonex.Link, error) { return h.Zones.PersistentLinks(ctx) }
	o.routes.read = func(address string) (string, error) { return h.Zones.RouteLink(ctx, address) }
	o.pools.read = func() ([]zfsx.Pool, error) { return o.readPools(ctx) }
	o.trees.read = func(pool string) (*zfsx.Tree, error) { return h.ZFS.Filesystems(ctx, pool) }
	o.keys.read = func(dataset string) (zfsx.Key, error) { return h.ZFS.KeyOf(ctx, dataset) }
	o.digests.read = func(file string) (string, error) { return o.Digest(ctx, file) }
	o.importable.read = func() ([]zfsx.Importable, error) { return o.readImportable(ctx) }
	o.uses.read = func() ([]facts.Use, error) { return o.readUses(ctx) }
	o.clock.read = func() (facts.ClockState, error) { return o.readClock(ctx) }
	o.build.read = func() (string, error) { return h.RunDir.Build(ctx, h.Runner) }
	o.bootEnvironment.read = func() (string, error) { return h.Zones.BootEnvironment(ctx) }
	o.services.read = func() (map[string]map[names.FMRI]smfx.Status, error) { return o.readAllServices(ctx) }
	o.zones.linger, o.links.linger, o.pools.linger, o.trees.linger, o.services.linger = o.linger, o.linger, o.linger, o.linger, o.linger
	return o
}

// linger lets zones that set out together share one listing, where the first would otherwise start one too early for the rest.
// A crowd's listings are long, so there it rests as long as the last one took: each slot that comes free would start another.
func (o *Observer) linger(last time.Duration) {
	const least, most = 2 * time.Millisecond, 500 * time.Millisecond
	if crowd := o.crowd.Load(); crowd > mostBlocked {
		time.Sleep(min(max(least, last), most))
	} else if crowd > 1 {
		time.Sleep(least)
	}
}

// Prefetch starts the readings that these records' starts will ask for after their first.
func (o *Observer) Prefetch(intents []ledger.Intent, since time.Time) {
	for _, in := range intents {
		if len(in.Spec.NICs) > 0 {
			o.links.prefetch(since)
		}
		if brand.Of(in.Spec.Brand).Source == brand.Layers {
			o.build.prefetch(time.Time{})
		}
	}
}

// World returns the ledger's state.
func (o *Observer) World(ctx context.Context, since time.Time) (facts.World, error) {
	return o.world.get(ctx, since)
}

// Gather reads these facts side by side. One that rests on another is asked for only once that is known.
func (o *Observer) Gather(ctx context.Context, f *facts.Zone, kinds facts.Kind, since time.Time) {
	// Right after an import, the values are read back beside the states.
	hopeful := kinds == facts.Services && f.Imported && f.Known&facts.Readback == 0 && len(f.Spec.Services) > 0
	if hopeful {
		kinds, f.Imported = kinds|facts.Readback|facts.Notes, false
	} else if kinds&facts.Readback != 0 {
		// Services usually come online while their properties are read back, and a
		// restart is noted before the change that calls for it.
		kinds |= facts.Notes
		if f.Known&facts.Services != 0 && !allOnline(f) {
			kinds, since = kinds|facts.Services, time.Now()
		}
	}
	var mu sync.Mutex
	read := func(kind facts.Kind) {
		err := o.read(ctx, f, kind, since)
		mu.Lock()
		defer mu.Unlock()
		if delete(f.Failed, kind); err != nil {
			f.Fail(kind, err)
		}
	}
	// The files are read after the listings, so that they are never the older.
	const files = facts.Notes | facts.Config | facts.Activity
	var wg sync.WaitGroup
	for kind := range (kinds &^ files).Each {
		if isLast := kinds&^files < kind<<1; isLast {
			read(kind)
		} else {
			wg.Go(func() { read(kind) })
		}
	}
	wg.Wait()
	for kind := range (kinds & files).Each {
		read(kind)
	}
	if f.Known |= kinds; hopeful && (f.Failed[facts.Readback] != nil || !readsAsWanted(f)) {
		f.Forget(facts.Readback)
	}
	if f.Mode.Cold {
		f.Reboot()
	}
}

// read fills one field of f.
func (o *Observer) read(ctx context.Context, f *facts.Zone, kind facts.Kind, since time.Time) (err error) {
	switch kind {
	case facts.Zones:
		f.Zones, err = o.zones.get(ctx, since)
	case facts.Storage:
		f.Storage, err = o.storageOf(ctx, f, since)
	case facts.Config:
		f.Config, err = o.configOf(ctx, f)
	case facts.Notes:
		f.Notes, err = o.host.Notes.Of(f)
	case facts.Activity:
		f.Activity = o.activity(f)
	case facts.Links:
		f.Links, err = o.links.get(ctx, since)
	case facts.PersistentLinks:
		f.PersistentLinks, err = o.persistentLinks.get(ctx, since)
	case facts.Routes:
		f.Routes, err = o.routesOf(ctx, f, since)
	case facts.AllStorage:
		f.AllStorage, err = o.promptStorage(ctx, since)
	case facts.Importable:
		f.Importable, err = o.importable.recent(ctx)
	case facts.Keys:
		f.Keys, err = o.keysOf(ctx, f)
	case facts.Strays:
		f.Strays, err = o.strays(ctx, f.Storage)
	case facts.Snapshots:
		f.Snapshots, err = o.snapshotsOf(ctx, f)
	case facts.Bookmarks:
		f.Bookmarks, err = o.bookmarksOf(ctx, f)
	case facts.Users:
		f.Users, err = o.usersOf(ctx, f, since)
	case facts.Paths:
		f.Paths, err = o.pathsOf(f)
	case facts.Image:
		f.Image, err = o.ImageOf(ctx, f.World.Ledger.ID, f.Record.Intent, since)
	case facts.Build:
		f.Build, err = o.build.get(ctx, time.Time{})
	case facts.ImageFiles:
		f.ImageFiles, err = o.imageFilesOf(ctx, f)
	case facts.BootEnvironment:
		f.BootEnvironment, err = o.bootEnvironment.get(ctx, since)
	case facts.Clock:
		f.Clock, err = o.clock.get(ctx, since)
	case facts.Services:
		f.Services, err = o.servicesOf(ctx, f, since)
	case facts.Readback:
		f.Readback, err = o.readBack(ctx, f)
	case facts.Holdups:
		f.Holdups, err = o.holdupsOf(ctx, f)
	case facts.Initless:
		f.Initless, err = o.host.Zones.Runs(ctx, f.Listed().ID, f.Brand.Starter)
	case facts.Unbooted, facts.Network, facts.Lacks, facts.Unready:
		err = o.readInside(ctx, f, kind)
	case facts.Diagnosis:
		f.Diagnosis = o.diagnose(ctx, f)
	default:
	}
	return err
}
