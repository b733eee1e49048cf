package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
)

// Stop is what to stop, and how.
type Stop struct {
	Selection Selection
	// Grace, unless nil, is how long a zone with state may take to shut down.
	Grace *time.Duration
}

// Stop records that zones are to be down, and frees what they hold but their data.
func (e *Engine) Stop(ctx context.Context, request Request, stop Stop) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		return takeDown(ctx, s, stop, facts.Mode{Actor: facts.Operator}, func(_ *facts.Draft, in *ledger.Intent) error {
			if in.Want == ledger.Running {
				in.Want = ledger.Stopped
			}
			return nil
		})
	})
}

// Remove stops zones and forgets them. disposal is needed for one that holds state.
func (e *Engine) Remove(ctx context.Context, request Request, stop Stop, disposal ledger.Disposal) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		gone, err := e.alreadyRemoved(ctx, s, stop.Selection.Names)
		if err != nil {
			return nil, err
		}
		if disposal == ledger.Purge && len(gone) > 0 {
			s.Journal.Warn("%s had no record left; data that was kept is still on disk, and sledctl gc lists it", strings.Join(gone, ", "))
		}
		result := &report.Result{}
		if stop.Selection.Names = facts.Without(stop.Selection.Names, gone...); len(gone) == 0 || len(stop.Selection.Names) > 0 {
			mode := facts.Mode{Actor: facts.Operator, Purge: disposal == ledger.Purge}
			if result, err = takeDown(ctx, s, stop, mode, func(d *facts.Draft, in *ledger.Intent) error { return remove(d, in, disposal) }); result == nil {
				return nil, err
			}
		}
		for _, name := range gone {
			result.Add(report.ZoneReport{Name: name, Want: ledger.Removed, State: facts.Stopped, Outcome: report.Done})
		}
		return result, err
	})
}

func remove(d *facts.Draft, in *ledger.Intent, disposal ledger.Disposal) error {
	if disposal == "" && in.Disposal == "" && facts.HoldsState(*in) {
		holds := "holds"
		if len(d.Record(in.Name).Made) == 0 {
			holds = "has not run yet, but may hold"
		}
		return refusedf("%s: refused: it %s %s\n  destroy that with --purge --yes, or leave it on disk with --keep-data", in.Name, holds, plan.DescribeState(*in))
	}
	if in.Want = ledger.Removed; disposal != "" {
		in.Disposal = disposal
	}
	if set := d.Record(in.Set); set != nil {
		d.Put(plan.Exclude(set.Intent, *in))
	}
	return nil
}

// alreadyRemoved picks the names that once had a record, so that rm can be
// repeated while a misspelt name is still an error.
func (e *Engine) alreadyRemoved(ctx context.Context, s *engine.Session, names []string) (gone []string, err error) {
	world, err := s.World(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if world.Ledger.Records[name] != nil || slices.Contains(gone, name) {
			continue
		}
		if removed, err := e.Ledger.WasRemoved(ctx, name); err != nil {
			return nil, err
		} else if removed {
			gone = append(gone, name)
		}
	}
	return gone, nil
}

func takeDown(ctx context.Context, s *engine.Session, stop Stop, mode facts.Mode, change func(*facts.Draft, *ledger.Intent) error) (*report.Result, error) {
	var selected []string
	d, err := amend(ctx, s, mode, func(facts.World, time.Time) (edit, error) {
		return func(d *facts.Draft) error {
			records, err := stop.Selection.resolve(d.World.Ledger)
			selected = namesOf(records)
			errs := []error{err}
			for _, name := range selected {
				record := d.Record(name)
				in := record.Intent
				errs = append(errs, change(d, &in))
				if stop.Grace != nil && !facts.Freed(record) && !facts.IsSet(in) {
					in.Grace = stop.Grace
				}
				d.Put(in)
			}
			return errors.Join(errs...)
		}, nil
	})
	if err != nil {
		return nil, err
	}
	return converge(ctx, s, engine.Job{Names: selected, Asked: d, Mode: mode})
}
