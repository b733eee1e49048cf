// Package resource owns the kinds of thing that a zone holds, a file each. A
// resource says what it needs, how the host differs from the record, and which
// steps take it up and down. It decides from facts alone; only its steps, which
// it never runs, touch the host.
package resource

import (
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

// Planner adds a resource's steps to a plan, or says what stands in the way.
type Planner func(f *facts.Zone, p *step.Plan) *facts.Obstacle

// Resource is one kind of thing. A planner that is nil has nothing to do.
type Resource struct {
	// Check comes before Up and Live: what must be there for the zone at all.
	Check Planner
	// Up is for a zone that is to be booted, from any half-made state. An obstacle calls off the whole start.
	Up Planner
	// Gate is a need that holds back only the boot, and the halt of the zone that it replaces.
	Gate Planner
	// Live is for a zone that runs. An obstacle keeps the resources after this one from being asked.
	Live Planner
	// Down frees what it can. An obstacle stays as pending cleanup, and the other resources go on.
	Down Planner
}

// All are the resources, in the order in which they are asked.
var All = []Resource{
	pools, zone, guest, root, keptRoot, template, lodgers, data, disks, images, snapshots, restore, links, mounts, configuration, oldRoots, origins,
	clock, dependencies, startup, addresses, packages, files, setup, provisioned, services, boot, ready,
}
