package resource

import (
	"context"
	"maps"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// RecordSources notes the datasets and pools that a zone's mounts lie on. Nothing else shows that once they are away.
const RecordSources step.Kind = "record what holds its mounts"

// mounts are the host paths that a zone loops in. None may be the bare folder under a dataset that is not mounted.
var mounts = Resource{Up: mountsUp, Live: mountsLive, Down: mountsDown}

// sourceFacts show which pool holds the source of a mount.
const sourceFacts = facts.Paths | facts.AllStorage

func mountsUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	for _, path := range f.MountSources() {
		if o := f.Ask(sourceFacts); o != nil {
			return o
		}
		if o := openSource(f, p, path); o != nil {
			return o
		}
		source := f.Paths.Mounts[path]
		_, holder := f.AllStorage.Holder(source.Real)
		switch away := sourceAway(f, path); {
		case away != nil:
			away.Reason, away.Watch = path+", the source of a mount, was on a pool: "+away.Reason, sourceFacts
			return away.Advise("bring that pool back, or put what the zone is to see in %s", path)
		case holder != nil && !holder.Mounted:
			return facts.Wait(facts.NeedMount, sourceFacts, "%s, the source of a mount, lies in %s, which is not mounted", path, holder.Name).
				Advise("zfs mount %s", holder.Name)
		case covering(f, path) != nil:
			return facts.Wait(facts.NeedMount, sourceFacts, "%s, the source of a mount, is a bare folder: %s is not mounted there", path, covering(f, path).Name).
				Advise("mount it there, or put what the zone is to see in %s", path)
		case source.Missing:
			return facts.Wait(facts.NeedPath, sourceFacts, "%s, the source of a mount, does not exist", path)
		case source.Empty && f.AllStorage.Unknown() != nil:
			o := f.AllStorage.Unknown()
			o.Reason, o.Watch = path+", the source of a mount, is empty, and "+o.Reason, sourceFacts
			return o
		}
		p.Meet(facts.NeedPath, path)
	}
	p.Add(step.Complete, recordSources(f)...)
	return nil
}

// sourceAway objects if the pool that last held a source is away, and nothing has taken its place.
func sourceAway(f *facts.Zone, path string) *facts.Obstacle {
	was, recorded := f.Record.SourcePools[path]
	if source := f.Paths.Mounts[path]; !recorded || !source.Empty && !source.Missing {
		return nil
	}
	_, away := f.AllStorage.Tree(was)
	return away
}

// covering returns the dataset that an empty source should show: one that cannot mount there, or that last held it.
func covering(f *facts.Zone, path string) *zfsx.Dataset {
	source, was := f.Paths.Mounts[path], f.Record.SourceDatasets[path]
	if _, holder := f.AllStorage.Holder(source.Real); !source.Empty || holder != nil && holder.Mountpoint == source.Real {
		return nil
	}
	for _, tree := range f.AllStorage.Trees {
		for _, d := range tree.All() {
			shutOut := d.CanMount == zfsx.CanMountOff && !d.Zoned && d.Mountpoint == source.Real
			moved := was != 0 && d.GUID == was && (!d.Mounted || !facts.Within(source.Real, d.Mountpoint))
			if shutOut || moved {
				return d
			}
		}
	}
	return nil
}

// WithSources returns the progress with what holds the zone's mounts, once AskSources has no objection.
func WithSources(f *facts.Zone, progress ledger.Progress) ledger.Progress {
	progress.SourcePools, progress.SourceDatasets = nil, nil
	if pools := sourcePools(f); len(pools) > 0 {
		progress.SourcePools = pools
	}
	for _, path := range f.MountSources() {
		// One that a pool or a boot environment holds itself is a plain folder.
		pool, holder := f.AllStorage.Holder(f.Paths.Mounts[path].Real)
		if holder != nil && holder.Name != pool.Name && !facts.Within(holder.Name, pool.Name+"/ROOT") {
			progress.SourceDatasets = facts.With(progress.SourceDatasets, path, holder.GUID)
		} else if was := f.Record.SourceDatasets[path]; was != 0 && (f.Paths.Mounts[path].Empty || f.AllStorage.Unknown() != nil) {
			progress.SourceDatasets = facts.With(progress.SourceDatasets, path, was)
		}
	}
	return progress
}

func sourcePools(f *facts.Zone) map[string]ledger.Pool {
	pools := map[string]ledger.Pool{}
	for _, path := range f.MountSources() {
		pool, holder := f.AllStorage.Holder(f.Paths.Mounts[path].Real)
		if was, recorded := f.Record.SourcePools[path]; sourceAway(f, path) != nil || recorded && f.AllStorage.Listings[was.Name].Err != nil {
			pools[path] = was
		} else if holder != nil && facts.Identify(pool) != f.Record.Pool && !f.World.Policy.IsRoot(pool) {
			pools[path] = facts.Identify(pool)
		}
	}
	return pools
}

// AskSources objects unless WithSources can be told.
func AskSources(f *facts.Zone) *facts.Obstacle {
	if len(f.MountSources()) == 0 {
		return nil
	}
	return f.Ask(sourceFacts)
}

func recordSources(f *facts.Zone) []step.Step {
	now := WithSources(f, f.Record.Progress)
	if maps.Equal(now.SourcePools, f.Record.SourcePools) && maps.Equal(now.SourceDatasets, f.Record.SourceDatasets) {
		return nil
	}
	return []step.Step{step.New(RecordSources, "", func(ctx context.Context, h *step.Host) error {
		return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.SourcePools, r.SourceDatasets = now.SourcePools, now.SourceDatasets })
	})}
}

// catchUp is for a running zone that the first release may have started.
// It holds up nothing: what cannot be read now is read at the next start.
func catchUp(f *facts.Zone) ([]step.Step, *facts.Obstacle) {
	records := f.Mode.Actor == facts.Operator || f.Mode.Actor == facts.Replayer
	if !records || f.Record.SourcePools != nil || f.Record.SourceDatasets != nil || f.Listed().State != zonex.Running || len(f.Config.Of(zonecfg.FS)) == 0 || !f.OwnsZone() {
		return nil, nil
	}
	if o := AskSources(f); o.Is(facts.Unread) {
		return nil, o
	} else if o != nil {
		return nil, nil
	}
	return recordSources(f), nil
}

func mountsLive(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !f.HasBeenUp() {
		return nil
	}
	steps, o := catchUp(f)
	p.Records = append(p.Records, steps...)
	return o
}

func mountsDown(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if f.Record.Want != ledger.Stopped {
		return nil
	}
	steps, o := catchUp(f)
	p.Add(step.Halt, steps...)
	return o
}
