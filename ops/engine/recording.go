package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
)

// recording is the effects of a dry run: it notes what each step would run, and keeps changed intent in memory.
type recording struct {
	journal *Journal
	amend   amender

	mu        sync.Mutex
	amended   *ledger.State
	forecasts map[string][]report.Forecast
}

func (*recording) Local(func() error) error { return nil }

func (*recording) Update(context.Context, func(*ledger.Tx) error) error { return nil }

func (*recording) Await(context.Context, string, time.Duration, func() (bool, error)) error {
	return nil
}

func (r *recording) Amend(ctx context.Context, what string, edit func(*facts.Draft) error) error {
	return r.amend(ctx, what, edit)
}

func (r *recording) Tell(event report.Event) {
	if event.Kind == report.Warned {
		r.journal.Tell(event)
	}
}

func (r *recording) state(ctx context.Context) (*ledger.State, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current(ctx)
}

func (r *recording) current(ctx context.Context) (*ledger.State, error) {
	if r.amended != nil {
		return r.amended, nil
	}
	return r.journal.ledger.Read(ctx)
}

func (r *recording) write(ctx context.Context, _ string, edit func(*ledger.State) (*facts.Draft, error)) (*facts.Draft, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	d, err := edit(state)
	if err == nil {
		r.amended = d.World.Ledger
	}
	return d, err
}

// due is every stage, as no second look would show anything new.
func (*recording) due(stages step.Stages) step.Stages { return stages }

// perform passes over an error that may be due only to the earlier steps not having been taken.
func (r *recording) perform(ctx context.Context, zone string, s step.Step, h *step.Host) error {
	forecast := report.Forecast{Step: s.String()}
	var mu sync.Mutex
	err := s.Do(run.WithReporter(ctx, func(c run.Report) {
		mu.Lock()
		defer mu.Unlock()
		if c.Changes {
			forecast.Commands = append(forecast.Commands, c.Command)
		}
		if c.Changes && c.Stdin != "" {
			forecast.Input, forecast.InputAfter = forecast.Input+c.Stdin, len(forecast.Commands)
		}
	}), h)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.forecasts == nil {
		r.forecasts = map[string][]report.Forecast{}
	}
	r.forecasts[zone] = append(r.forecasts[zone], forecast)
	if err != nil && !errors.Is(err, step.ErrCertain) {
		r.journal.Warn("%s: the dry run could not try to %s: %v", zone, s, err)
		return nil
	}
	return err
}
