package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
)

// Stop is what to stop, and how.
type Stop struct {
	Selection Selection
	// Grace, unless nil, is how long a zone with state may take to shut down.
	Grace *time.Duration
}

// Stop records that zones are to be down, and frees what they hold but their data.
func (e *Engine) Stop(ctx context.Context, request Request, stop Stop) (*Result, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	return inv.takeDown(ctx, stop, plan.Mode{}, func(_ *draft, in *ledger.Intent) error {
		if in.Want == ledger.Running {
			in.Want = ledger.Stopped
		}
		return nil
	})
}

// Remove stops zones and forgets them. disposal is needed for one that holds state.
func (e *Engine) Remove(ctx context.Context, request Request, stop Stop, disposal ledger.Disposal) (*Result, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	named := len(stop.Selection.Names) > 0
	gone, err := e.alreadyRemoved(ctx, stop.Selection.Names)
	if err != nil {
		return nil, err
	}
	if disposal == ledger.Purge && len(gone.Zones) > 0 {
		inv.warn("%s had no record left; data that was kept is still on disk, and sledctl gc lists it", strings.Join(gone.names(), ", "))
	}
	stop.Selection.Names = slices.DeleteFunc(slices.Clone(stop.Selection.Names), func(name string) bool { return slices.Contains(gone.names(), name) })
	if named && len(stop.Selection.Names) == 0 {
		return inv.finish(ctx, gone)
	}
	result, err := inv.takeDown(ctx, stop, plan.Mode{Purge: disposal == ledger.Purge}, func(d *draft, in *ledger.Intent) error {
		if disposal == "" && in.Disposal == "" && plan.HoldsState(*in) {
			return refusedf("%s: refused: it holds %s\n  destroy that with --purge --yes, or leave it on disk with --keep-data", in.Name, describeState(*in))
		}
		if in.Want = ledger.Removed; disposal != "" {
			in.Disposal = disposal
		}
		if set := d.Ledger.Records[in.Set]; set != nil {
			d.put(plan.Exclude(set.Intent, *in))
		}
		return nil
	})
	if result != nil {
		result.Zones = append(result.Zones, gone.Zones...)
		result.sort()
	}
	return result, err
}

// alreadyRemoved reports the names that only the history still knows, so that
// rm can be repeated while a misspelt name is still an error.
func (e *Engine) alreadyRemoved(ctx context.Context, names []string) (*Result, error) {
	state, err := e.Ledger.Read(ctx)
	if err != nil {
		return nil, err
	}
	result := &Result{Generation: state.Generation}
	var history []ledger.Event
	for _, name := range names {
		if state.Records[name] != nil {
			continue
		}
		if history == nil {
			history, _ = e.Ledger.History(ctx)
		}
		if mentions(history, name) {
			result.add(ZoneReport{Name: name, Want: ledger.Removed, State: plan.Stopped, Outcome: Done})
		}
	}
	return result, nil
}

func (r *Result) names() []string {
	var list []string
	for _, zone := range r.All() {
		list = append(list, zone.Name)
	}
	return list
}

func describeState(in ledger.Intent) string {
	var held []string
	if in.Spec.Root == spec.Keep {
		held = append(held, "the kept root "+in.Root)
	}
	for _, volume := range in.Volumes {
		if !volume.Attached {
			held = append(held, "data in "+volume.Dataset)
		}
	}
	return strings.Join(held, " and ")
}

func (inv *invocation) takeDown(ctx context.Context, stop Stop, mode plan.Mode, change func(*draft, *ledger.Intent) error) (*Result, error) {
	var selected []string
	d, err := inv.amend(ctx, func(d *draft) error {
		records, err := stop.Selection.resolve(d.Ledger)
		selected = namesOf(records)
		errs := []error{err}
		for _, name := range selected {
			record := d.Ledger.Records[name]
			in := record.Intent
			errs = append(errs, change(d, &in))
			if stop.Grace != nil && record.Freed != record.Launches && !plan.IsSet(in) {
				in.Grace = stop.Grace
			}
			d.put(in)
		}
		return errors.Join(errs...)
	})
	if err != nil {
		return nil, err
	}
	result := inv.converge(ctx, job{names: selected, amended: d.touched, mode: mode})
	inv.sweepScratch(ctx, result)
	return inv.finish(ctx, result)
}
