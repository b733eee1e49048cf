// Package observe reads the host on the planner's behalf, in bulk, sharing each
// listing among all the zones that want it. It changes nothing but
// caches in run_dir.
package observe

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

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
	TimeCheck                              string
}

// Observer is safe for concurrent use. Its methods take the time before which a
// reading is too old to serve.
type Observer struct {
	Host
	settings Settings
	world    source[plan.World]
	// crowd counts the zones being watched; a few are cheaper to ask singly.
	crowd    atomic.Int64
	expected sync.Once

	zones        source[map[string]zonex.Zone]
	links        source[map[string]zonex.Link]
	pools        source[[]zfsx.Pool]
	trees        sources[*zfsx.Tree]
	importable   source[[]zfsx.Importable]
	configs      sources[zonex.Config]
	clock        source[plan.ClockState]
	build        source[string]
	services     source[map[string]map[names.FMRI]smfx.Status]
	dependencies map[plan.Mode]*sources[plan.Dependency]
}

// New gives an observer whose shared readings last as long as ctx. world reads
// the ledger, or stands in for it in a dry run.
func New(ctx context.Context, h Host, settings Settings, world func(context.Context) (plan.World, error)) *Observer {
	o := &Observer{Host: h, settings: settings}
	o.world.read = func() (plan.World, error) { return world(ctx) }
	o.zones.read = func() (map[string]zonex.Zone, error) { return h.Zones.List(ctx) }
	o.links.read = func() (map[string]zonex.Link, error) { return h.Zones.Links(ctx) }
	o.pools.read = func() ([]zfsx.Pool, error) { return o.readPools(ctx) }
	o.trees.read = func(pool string) (*zfsx.Tree, error) { return h.ZFS.Datasets(ctx, pool) }
	o.importable.read = func() ([]zfsx.Importable, error) { return o.readImportable(ctx) }
	o.configs.read = func(zone string) (zonex.Config, error) { return h.Zones.Config(ctx, zone) }
	o.build.read = func() (string, error) { return host.Build(ctx, h.Runner) }
	o.services.read = func() (map[string]map[names.FMRI]smfx.Status, error) { return o.readAllServices(ctx) }
	o.clock.read = func() (plan.ClockState, error) {
		synced, why := host.ClockSynced(ctx, h.Runner, settings.TimeCheck)
		return plan.ClockState{Synced: synced, Why: why}, nil
	}
	o.dependencies = map[plan.Mode]*sources[plan.Dependency]{}
	for _, mode := range []plan.Mode{{}, {Rehearse: true}, {Rehearse: true, Cold: true}} {
		o.dependencies[mode] = &sources[plan.Dependency]{read: func(name string) (plan.Dependency, error) { return o.readDependency(ctx, name, mode) }}
	}
	return o
}

// Watching tells the observer of more zones being watched, or fewer.
func (o *Observer) Watching(zones int) { o.crowd.Add(int64(zones)) }

// World gives the ledger's state.
func (o *Observer) World(ctx context.Context, since time.Time) (plan.World, error) {
	return o.world.get(ctx, since)
}

// ZoneList gives every zone of the host.
func (o *Observer) ZoneList(ctx context.Context, since time.Time) (map[string]zonex.Zone, error) {
	return o.zones.get(ctx, since)
}

// LinkList gives every link of the host.
func (o *Observer) LinkList(ctx context.Context, since time.Time) (map[string]zonex.Link, error) {
	return o.links.get(ctx, since)
}

// Clock says whether the wall clock can be trusted.
func (o *Observer) Clock(ctx context.Context, since time.Time) (plan.ClockState, error) {
	return o.clock.get(ctx, since)
}

// Judge reads what the planner asks for until it has a verdict.
func (o *Observer) Judge(ctx context.Context, f *plan.Facts, since time.Time) plan.Verdict {
	for {
		v := plan.Next(f)
		if v.Ask == 0 {
			return v
		}
		o.Gather(ctx, f, v.Ask, since)
	}
}

// JudgeAll gives the facts and verdict of each record, all from one look.
func (o *Observer) JudgeAll(ctx context.Context, world plan.World, records []*ledger.Record, mode plan.Mode, since time.Time) ([]*plan.Facts, []plan.Verdict) {
	o.Watching(len(records))
	defer o.Watching(-len(records))
	facts, verdicts := make([]*plan.Facts, len(records)), make([]plan.Verdict, len(records))
	var wg sync.WaitGroup
	var gate Gate
	for i, record := range records {
		wg.Go(func() {
			defer gate.Enter(record)()
			facts[i] = plan.NewFacts(world, record, mode)
			verdicts[i] = o.Judge(ctx, facts[i], since)
		})
	}
	wg.Wait()
	return facts, verdicts
}

// Gather reads these facts side by side.
func (o *Observer) Gather(ctx context.Context, f *plan.Facts, facts plan.Fact, since time.Time) {
	// Near the end of an import, reading back beside each poll saves a round.
	hopeful := facts&(plan.Services|plan.Readback) == plan.Services && o.crowd.Load() <= fewZones && importNearlyDone(f)
	if hopeful {
		facts |= plan.Readback
	}
	if facts&plan.Readback != 0 {
		// Services usually come online while their properties are read back, and a
		// restart is noted before the change that calls for it.
		facts |= plan.Notes
		if !allOnline(f) {
			facts, since = facts|plan.Services, time.Now()
		}
	}
	failed := maps.Clone(f.Failed)
	var mu sync.Mutex
	var wg sync.WaitGroup
	for fact := plan.Fact(1); fact <= facts; fact <<= 1 {
		if facts&fact == 0 || fact == plan.Notes {
			continue
		}
		wg.Go(func() {
			err := o.read(ctx, f, fact, since)
			mu.Lock()
			defer mu.Unlock()
			if delete(failed, fact); err != nil {
				if failed == nil {
					failed = map[plan.Fact]error{}
				}
				failed[fact] = err
			}
		})
	}
	wg.Wait()
	if facts&plan.Notes != 0 {
		f.Notes = o.Notes.Of(f)
	}
	f.Known, f.Failed = f.Known|facts, failed
	if hopeful && failed[plan.Readback] != nil {
		f.Forget(plan.Readback)
	}
	if f.Mode.Cold {
		f.Reboot()
	}
}

// read fills one field of f.
func (o *Observer) read(ctx context.Context, f *plan.Facts, fact plan.Fact, since time.Time) (err error) {
	switch fact {
	case plan.Zones:
		f.Zones, err = o.zones.get(ctx, since)
	case plan.Links:
		f.Links, err = o.links.get(ctx, since)
	case plan.Storage:
		f.Storage, err = o.StorageFor(ctx, f.World, []ledger.Intent{f.Record.Intent}, since)
	case plan.Owner:
		f.Owner, err = o.owner(ctx, f.Record.Name)
	case plan.Importable:
		f.Importable, err = o.importable.recent(ctx)
	case plan.Strays:
		f.Strays = Strays(f.Storage)
	case plan.Files:
		f.Files = o.missingFiles(f.Spec)
	case plan.Image:
		f.Image, err = o.Image(ctx, f.Ledger.ID, f.Spec, since)
	case plan.Clock:
		f.Clock, err = o.clock.get(ctx, since)
	case plan.Dependencies:
		f.Dependencies, err = o.readDependencies(ctx, f, since)
	case plan.Services:
		f.Services, err = o.readServices(ctx, f, since)
	case plan.Readback:
		f.Readback, err = o.readBack(ctx, f)
	case plan.Users:
		f.Users, err = o.readUsers(ctx, f, since)
	default:
	}
	return err
}
