package ops

import (
	"context"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
)

// Replay is how to converge every record.
type Replay struct {
	// Follow goes on until the context ends.
	Follow bool
	// Verify compares and mends properties that were found right before.
	Verify bool
	// Cold, in a dry run, judges the host as it will be after its next boot.
	Cold bool
}

// Replay brings every zone that is not paused to its recorded intent.
func (e *Engine) Replay(ctx context.Context, request Request, replay Replay) (*Result, error) {
	request.Endless = replay.Follow
	if replay.Cold {
		next := *e
		next.boot = "next"
		e = &next
	}
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	inv.heal(ctx)
	result := inv.converge(ctx, job{unattended: true, follow: replay.Follow, mode: plan.Mode{Import: true, Verify: replay.Verify, Cold: replay.Cold}})
	if replay.Cold {
		inv.warnOfColdStart(ctx, result)
	}
	inv.sweepScratch(ctx, result)
	return inv.finish(ctx, result)
}

// warnOfColdStart names what a rehearsal cannot see: needs that are met now,
// and that something other than sledctl must meet again after a boot.
func (inv *invocation) warnOfColdStart(ctx context.Context, result *Result) {
	world, err := inv.world(ctx)
	if err != nil {
		return
	}
	links, _ := inv.look.LinkList(ctx, inv.began)
	for i, report := range result.Zones {
		record := world.Ledger.Records[report.Name]
		if record == nil || record.Want != ledger.Running {
			continue
		}
		if record.Spec.OnBoot == spec.StopOnBoot {
			result.Zones[i].Reason = "its spec says on_boot: stop"
			continue
		}
		for _, nic := range plan.Expand(record.Intent).NICs {
			if link, ok := links[nic.Over]; ok && link.Class != "phys" {
				inv.warn("link %s is of class %s: its zones wait after a boot unless it is persistent or is made again", nic.Over, link.Class)
			}
		}
		if key := plan.CryptDataset(record.Root); key != "" {
			inv.warn("zones under %s wait after a boot until its key is loaded", key)
		}
	}
}
