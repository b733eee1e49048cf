package ops

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
)

// Status is what to report on.
type Status struct {
	Selection Selection
	// Verify compares properties that were found right before.
	Verify bool
}

// Status returns the planner's verdicts on the live host. It takes no zone's lock
// and changes nothing.
func (e *Engine) Status(ctx context.Context, request Request, status Status) (*report.Result, error) {
	return e.view(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) { return e.status(ctx, s, status) })
}

func (e *Engine) status(ctx context.Context, s *engine.Session, status Status) (*report.Result, error) {
	since := time.Now()
	world, err := s.Look.World(ctx, since)
	if err != nil {
		return nil, err
	}
	records, err := status.Selection.resolve(world.Ledger)
	if err != nil {
		return nil, err
	}
	reports := make([]report.ZoneReport, len(records))
	s.Judge.Each(world, records, facts.Mode{Verify: status.Verify}, func(i int, f *facts.Zone) {
		f.Mode.Explain = slices.Contains(status.Selection.Names, f.Name())
		v := s.Judge.Verdict(ctx, f, since)
		if reports[i] = plan.Report(f, v); f.Mode.Explain {
			reports[i].Met = v.Met
		}
		reports[i].ImageDigests, reports[i].ImageChanged = imagesOf(ctx, s, f)
		if warning := resource.OutdatedRoot(f); warning != "" {
			s.Journal.Warn("%s", warning)
		}
	})
	result := &report.Result{}
	var history []ledger.Event
	for _, zone := range reports {
		if slices.Contains(status.Selection.Names, zone.Name) {
			if history == nil {
				if history, err = e.Ledger.History(ctx); err != nil {
					s.Journal.Warn("the last commands are not shown: %v", err)
				}
			}
			zone.LastCommand = lastCommand(history, zone.Name)
		}
		result.Add(zone)
	}
	if result.RankSets(); status.Selection.isAll() {
		result.Unmanaged = unmanaged(ctx, s, world.Ledger, since)
	}
	return result, nil
}

func unmanaged(ctx context.Context, s *engine.Session, state *ledger.State, since time.Time) (list []report.UnmanagedZone) {
	zones, err := s.Look.ZoneList(ctx, since)
	if err != nil && len(state.Records) == 0 {
		s.Journal.Warn("the host's zones are unknown: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		if zone := zones[name]; state.Records[name] == nil && !strings.HasPrefix(name, names.ScratchPrefix) {
			list = append(list, report.UnmanagedZone{Name: name, State: string(zone.State), Brand: zone.Brand, Zonepath: zone.Path})
		}
	}
	return list
}

func lastCommand(history []ledger.Event, zone string) *ledger.Event {
	for _, event := range slices.Backward(history) {
		if event.Zone == zone && event.Kind == ledger.Command {
			return &event
		}
	}
	return nil
}
