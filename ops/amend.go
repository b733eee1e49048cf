package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zonex"
)

// edit makes a verb's changes to a draft of the ledger. It may be called more than once.
type edit func(*facts.Draft) error

// amend records intent only if the host would not refuse it, so that a refusal
// changes nothing. prepare reads what the edit needs, from since on.
func amend(ctx context.Context, s *engine.Session, mode facts.Mode, prepare func(world facts.World, since time.Time) (edit, error)) (*facts.Draft, error) {
	const tries = 6
	for try := 1; ; try++ {
		since := time.Now()
		world, err := s.Look.World(ctx, since)
		if err != nil {
			return nil, err
		}
		change, err := prepare(world, since)
		if err != nil {
			return nil, err
		}
		trial := facts.NewDraft(world)
		if err = change(trial); err == nil {
			err = preflight(ctx, s, trial, mode, since)
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, ErrRefused) && try < tries && hasMoved(ctx, s, world.Ledger):
			continue // the host was read while another command was changing it
		case err != nil:
			return nil, err
		}
		d, err := s.Amend(ctx, func(d *facts.Draft) error {
			err := change(d)
			if try < tries && (err != nil || !maps.Equal(d.Touched, trial.Touched)) && d.Before.Generation != world.Ledger.Generation {
				return step.ErrStale
			}
			return err
		})
		if !errors.Is(err, step.ErrStale) {
			return d, err
		}
	}
}

func hasMoved(ctx context.Context, s *engine.Session, before *ledger.State) bool {
	now, err := s.World(ctx)
	return err == nil && (now.Ledger.Generation != before.Generation || len(now.Ledger.Records) != len(before.Records))
}

// preflight asks the planner about each changed record, as far as it could refuse one.
func preflight(ctx context.Context, s *engine.Session, d *facts.Draft, mode facts.Mode, since time.Time) error {
	// No refusal rests on these, and they are costly.
	const skipped, beyond = facts.Clock | facts.Dependencies | facts.Dependents, facts.Services | facts.Readback | facts.Inside | facts.Importable
	var records []*ledger.Record
	for name := range d.Touched {
		records = append(records, d.Record(name))
	}
	refused := map[string]*facts.Obstacle{}
	var mu sync.Mutex
	mode.Forecast = true
	refusalOf := func(f *facts.Zone, since time.Time) *facts.Obstacle {
		f.Known, f.Clock.Synced = skipped, true
		v := plan.Next(f)
		for ; v.Asks() != 0 && v.Asks()&beyond == 0; v = plan.Next(f) {
			s.Judge.Gather(ctx, f, v.Asks()|engine.Likely(f)&^f.Known, since)
		}
		if v.Reason = f.Mask(v.Reason); v.Kind == facts.Unsafe || mode.Rollback && v.Need == facts.NeedImage {
			return &v.Obstacle
		}
		return nil
	}
	s.Judge.Each(d.World, records, mode, func(_ int, f *facts.Zone) {
		o := refusalOf(f, since)
		// What another command is in the middle of proves nothing, nor what was read just before it ended.
		// A zone that is ours is judged again under its lock.
		if o != nil && d.Before.Records[f.Name()] != nil {
			if s.Look.Busy(f.Name()) {
				return
			}
			again := facts.New(f.World, f.Record, mode)
			second := refusalOf(again, time.Now())
			if s.Look.Busy(f.Name()) {
				return
			}
			// A look that could not read the host lifts no refusal.
			if len(again.Failed) == 0 && again.Storage.Unknown() == nil {
				o = second
			}
		}
		if o != nil {
			mu.Lock()
			defer mu.Unlock()
			refused[f.Name()] = o
		}
	})
	return refusals(refused)
}

// consistent rejects a draft in which zones would wait for one another, or claim one thing.
func consistent(ctx context.Context, s *engine.Session, d *facts.Draft) error {
	if len(d.Touched) == 0 {
		return nil
	}
	if cycle := plan.DependencyCycle(d.World.Ledger); cycle != "" {
		return Usagef("after: a dependency cycle: %s", cycle)
	}
	var err error
	refused := plan.DoubleClaims(d, func() (links map[string]zonex.Link) {
		links, err = s.Look.LinkList(ctx, s.Began)
		return links
	})
	return cmp.Or(unknown(err), refusals(refused))
}

func namesOf(records []*ledger.Record) []string {
	list := make([]string, len(records))
	for i, record := range records {
		list[i] = record.Name
	}
	return slices.Clip(list)
}
