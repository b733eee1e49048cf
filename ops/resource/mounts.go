package resource

import (
	"context"
	"maps"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

// RecordSources notes the pools that a zone's mounts lie on. Nothing else shows that once a pool is away.
const RecordSources step.Kind = "record the pools of its mounts"

// mounts are the host paths that a zone loops in. None may be the bare folder under a dataset that is not mounted.
var mounts = Resource{Up: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	const watch = facts.Paths | facts.AllStorage
	pools := map[string]ledger.Pool{}
	for _, path := range f.MountSources() {
		if o := f.Ask(watch); o != nil {
			return o
		}
		if o := openSource(f, p, path); o != nil {
			return o
		}
		source := f.Paths.Mounts[path]
		pool, holder := f.AllStorage.Holder(source.Real)
		was, recorded := f.Record.SourcePools[path]
		_, away := f.AllStorage.Tree(was)
		switch {
		case recorded && away != nil && (source.Empty || source.Missing):
			away.Reason, away.Watch = path+", the source of a mount, was on a pool: "+away.Reason, watch
			return away.Advise("bring that pool back, or put what the zone is to see in %s", path)
		case holder != nil && !holder.Mounted:
			return facts.Wait(facts.NeedMount, watch, "%s, the source of a mount, lies in %s, which is not mounted", path, holder.Name).
				Advise("zfs mount %s", holder.Name)
		case source.Missing:
			return facts.Wait(facts.NeedPath, watch, "%s, the source of a mount, does not exist", path)
		case source.Empty && f.AllStorage.Unknown() != nil:
			o := f.AllStorage.Unknown()
			o.Reason, o.Watch = path+", the source of a mount, is empty, and "+o.Reason, watch
			return o
		}
		p.Meet(facts.NeedPath, path)
		if recorded && f.AllStorage.Listings[was.Name].Err != nil {
			pools[path] = was
		} else if holder != nil && facts.Identify(pool) != f.Record.Pool && !f.World.Policy.IsRoot(pool) {
			pools[path] = facts.Identify(pool)
		}
	}
	if !maps.Equal(pools, f.Record.SourcePools) {
		p.Add(step.Complete, step.New(RecordSources, "", func(ctx context.Context, h *step.Host) error {
			return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.SourcePools = pools })
		}))
	}
	return nil
}}
