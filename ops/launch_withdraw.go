package ops

import (
	"cmp"
	"context"
	"errors"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
)

var errInUse = errors.New("it has data, or has been changed meanwhile")

// withdrawRejected removes the new zones and sets with a property that ZFS rejects, which have no revision to return
// to. It destroys no data: until the ledger says that that was made, no zone has booted on it.
func withdrawRejected(ctx context.Context, s *engine.Session, result *report.Result, d *facts.Draft) {
	var rejected, running []string
	for _, zone := range result.Zones {
		if name := cmp.Or(zone.Set, zone.Name); zone.State == facts.Running {
			running = append(running, name)
		} else if d.Before.Records[name] == nil && zone.Outcome == report.Failed && plan.IsRejected(zone.Reason) {
			rejected = append(rejected, name)
		}
	}
	for _, name := range facts.Without(facts.Union(rejected, nil), running...) {
		stop, mode := Stop{Selection: Selection{Names: []string{name}}}, facts.Mode{Actor: facts.Operator, Purge: true}
		gone, err := takeDown(ctx, s, stop, mode, func(now *facts.Draft, in *ledger.Intent) error {
			if record, asked := now.Record(name), d.Record(name); record.ID != asked.ID || record.Revision != asked.Revision || len(now.Record(in.Name).Made) > 0 {
				return errInUse
			}
			return remove(now, in, ledger.Purge)
		})
		if err == nil && gone.Outcome() != report.Done {
			err = errors.New("sledctl rm --purge --yes " + facts.Quote(name) + " finishes its removal")
		}
		if err != nil {
			s.Journal.Warn("%s stays recorded: %v", name, err)
			continue
		}
		for _, reports := range [][]report.ZoneReport{result.Sets, result.Zones} {
			for i := range reports {
				if zone := &reports[i]; cmp.Or(zone.Set, zone.Name) == name {
					zone.Want, zone.Reason, zone.Advice = ledger.Removed, "it is not recorded: "+zone.Reason, "correct the spec, and launch it again"
				}
			}
		}
	}
}
