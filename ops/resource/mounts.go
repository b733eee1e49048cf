package resource

import (
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

// mounts are the host paths that a zone loops in. None may be the bare folder under a dataset that is not mounted.
var mounts = Resource{Up: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	const watch = facts.Paths | facts.AllStorage
	for _, path := range f.MountSources() {
		if o := f.Ask(watch); o != nil {
			return o
		}
		if o := openSource(f, p, path); o != nil {
			return o
		}
		source := f.Paths.Mounts[path]
		switch _, holder := f.AllStorage.Holder(source.Real); {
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
	}
	return nil
}}
