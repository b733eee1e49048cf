package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Release forgets zones and leaves them to the host as they are, without sledctl's marks.
func (e *Engine) Release(ctx context.Context, request Request, selection Selection) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		gone, err := e.alreadyRemoved(ctx, s, selection.Names)
		if err != nil {
			return nil, err
		}
		result := &report.Result{}
		if selection.Names = facts.Without(selection.Names, gone...); len(gone) == 0 || len(selection.Names) > 0 {
			if result, err = release(ctx, s, selection); result == nil {
				return nil, err
			}
		}
		for _, name := range gone {
			result.Add(report.ZoneReport{Name: name, Want: ledger.Released, State: facts.Released, Outcome: report.Done})
		}
		return result, err
	})
}

func release(ctx context.Context, s *engine.Session, selection Selection) (*report.Result, error) {
	mode := facts.Mode{Actor: facts.Operator}
	var selected []string
	d, err := amend(ctx, s, mode, func(world facts.World, since time.Time) (edit, error) {
		records, err := selection.resolve(world.Ledger)
		if err != nil {
			return nil, err
		}
		selected = namesOf(records)
		errs := make([]error, len(records))
		s.Judge.Each(world, records, mode, func(i int, f *facts.Zone) { errs[i] = releasable(ctx, s, f, since) })
		return func(d *facts.Draft) error {
			for _, record := range records {
				if !facts.SameIntent(d.Before.Records[record.Name], record) {
					return refusedf("%s: refused: another command has changed it meanwhile", record.Name)
				}
				d.Put(plan.Released(d.World, record.Intent))
			}
			for _, record := range records {
				if set := d.Record(record.Set); set != nil {
					d.Put(plan.Exclude(set.Intent, record.Intent))
				}
			}
			return nil
		}, errors.Join(errs...)
	})
	if err != nil {
		return nil, err
	}
	for name, record := range d.World.Ledger.Records {
		if i := slices.IndexFunc(record.Spec.After, func(other string) bool { return slices.Contains(selected, other) }); i >= 0 && record.Want != ledger.Removed {
			s.Journal.Warn("%s starts after %s, and will wait for it; take that out of its spec", name, record.Spec.After[i])
		}
	}
	return converge(ctx, s, engine.Job{Names: selected, Asked: d, Mode: mode})
}

func releasable(ctx context.Context, s *engine.Session, f *facts.Zone, since time.Time) error {
	switch {
	case f.Record.Disposal == ledger.Release || facts.IsSet(f.Record.Intent):
		return nil
	case f.Record.Want == ledger.Removed:
		return refusedf("%s: refused: it is being removed", f.Name())
	}
	return objection(f.Name(), s.Judge.Answer(ctx, f, since, resource.Releasable))
}

// objection is the error for what keeps a verb from recording anything.
func objection(name string, o *facts.Obstacle) error {
	switch {
	case o == nil:
		return nil
	case o.Is(facts.Unmet):
		return unknown(fmt.Errorf("%s: %s", name, o.Reason))
	}
	return refusal(name, o)
}

// lentLinks lists the links of the zones without a record, where a released one may keep a link that sledctl named.
func lentLinks(ctx context.Context, s *engine.Session, host plan.Survey) (map[string]bool, error) {
	if len(host.StrayLinks()) == 0 {
		return nil, nil
	}
	lent := map[string]bool{}
	for _, name := range host.ZoneNames() {
		if host.World.Ledger.Records[name] != nil || host.Zones[name].Path == "" {
			continue
		}
		config, err := s.Look.Config(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, net := range config.Of(zonecfg.Net) {
			lent[net.Name()] = config.Attr(zonecfg.OwnerAttr) == ""
		}
	}
	return lent, nil
}
