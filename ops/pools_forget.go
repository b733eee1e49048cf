package ops

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
)

// gaveUp starts the history's entries by which a repeat is told from a slip in the name, and finds the zones that moved.
const gaveUp = "gave up pool "

// ForgetPool gives up a pool that is not coming back. Its sets' members go, and its other zones start
// elsewhere: with startEmpty, even those whose state it held.
func (e *Engine) ForgetPool(ctx context.Context, request Request, prefix string, startEmpty bool) (*report.Result, error) {
	if prefix == "" {
		return nil, Usagef("the pool's name is empty")
	}
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		mode, g := facts.Mode{Actor: facts.Operator}, plan.GivingUp{StartEmpty: startEmpty}
		var changed, left []string
		var earlier []ledger.Event
		var forgot engine.Outcome
		var d *facts.Draft
		err := s.Executor.WithLock(ctx, disksLock, func() (err error) {
			d, err = amend(ctx, s, mode, func(facts.World, time.Time) (_ edit, err error) {
				g.Dead, g.Storage, earlier, err = e.deadPools(ctx, s, prefix)
				return func(d *facts.Draft) error {
					changed, left = g.Apply(d, slices.Sorted(maps.Keys(d.Before.Records)))
					return consistent(ctx, s, d)
				}, err
			})
			if err != nil {
				return err
			}
			stages := g.Forget(d.World.Ledger)
			if len(d.Touched)+len(stages) > 0 {
				for _, zone := range append([]string{""}, changed...) {
					s.Journal.Log(ledger.Event{Kind: ledger.Request, Zone: zone, Text: gaveUp + g.Dead[0].Name + ", by " + request.Text})
				}
			}
			forgot = s.Executor.Run(ctx, "", stages)
			s.Journal.Flush(ctx)
			return forgot.Err()
		})
		if err != nil {
			return nil, err
		}
		result := &report.Result{}
		for _, event := range earlier {
			changed = facts.Union(changed, []string{event.Zone})
		}
		changed = slices.DeleteFunc(changed, func(name string) bool {
			return d.Record(name) == nil || d.Record(name).Pause != nil && d.Record(name).Want != ledger.Removed
		})
		if len(changed) > 0 {
			result, err = converge(ctx, s, engine.Job{Names: changed, Asked: d, Mode: mode})
		}
		result.Changed = result.Changed || len(d.Touched)+len(forgot.Done) > 0
		warnOfStranded(s, d, g, left)
		return result, err
	})
}

// deadPools returns none for a pool that has been given up already, and what the history has of giving it up.
func (e *Engine) deadPools(ctx context.Context, s *engine.Session, prefix string) ([]ledger.Pool, facts.Pools, []ledger.Event, error) {
	host, err := e.newPoolMaker(s).look(ctx)
	if err != nil {
		return nil, host.Storage, nil, err
	}
	history, err := e.Ledger.History(ctx)
	if err != nil {
		return nil, host.Storage, nil, err
	}
	givenUp := map[string][]ledger.Event{}
	for _, event := range history {
		if rest, found := strings.CutPrefix(event.Text, gaveUp); found && event.Kind == ledger.Request {
			pool, _, _ := strings.Cut(rest, ",")
			givenUp[pool] = append(givenUp[pool], event)
		}
	}
	known := plan.PoolNames(host.World.Ledger)
	name, err := wholePoolName(facts.Union(known, slices.Collect(maps.Keys(givenUp))), prefix)
	if err != nil {
		return nil, host.Storage, nil, err
	}
	earlier := givenUp[name]
	if !slices.Contains(known, name) {
		if len(earlier) == 0 {
			err = Usagef("the ledger has nothing on a pool named %q; sledctl pools lists them", name)
		}
		return nil, host.Storage, earlier, err
	}
	if host.Importable, err = s.Look.ImportableList(ctx); err != nil {
		return nil, host.Storage, nil, unknown(err)
	} else if err := host.Storage.Listings[name].Err; err != nil {
		return nil, host.Storage, nil, unknown(err)
	}
	dead, o := host.Dead(name)
	if o != nil {
		return nil, host.Storage, nil, refusal(name, o)
	}
	return dead, host.Storage, earlier, nil
}

func warnOfStranded(s *engine.Session, d *facts.Draft, g plan.GivingUp, left []string) {
	for _, name := range left {
		advice := "to start it without, add --start-empty"
		if g.StartEmpty || d.Record(name).Want == ledger.Removed {
			advice = "to give that up too: sledctl rm --keep-data " + name
		}
		s.Journal.Warn("%s is left waiting for %s, which held state of its; %s", name, g.Dead[0].Name, advice)
	}
	for _, name := range d.Names() {
		record := d.Record(name)
		named := func(pool string) bool { return pool == g.Dead[0].Name }
		if record.Want != ledger.Removed && (named(record.Spec.Pool) || slices.ContainsFunc(facts.Wishes(record.Spec), func(w facts.Wish) bool {
			return named(w.Pool) || named(facts.PoolOf(w.Dataset))
		})) {
			s.Journal.Warn("the spec of %[1]s names %[2]s; name another pool with: sledctl edit %[1]s", facts.Quote(name), g.Dead[0].Name)
		}
	}
}
