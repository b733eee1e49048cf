package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
)

// busyPauses lie between the tries of a busy step; after the last it becomes a wait.
var busyPauses = []time.Duration{0, 5 * time.Millisecond, 20 * time.Millisecond, 75 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond, time.Second}

type amender func(ctx context.Context, what string, edit func(*facts.Draft) error) error

// realEffects change the host and the ledger.
type realEffects struct {
	journal *Journal
	amend   amender
	// requested has the zones whose history has the session's request.
	requested sync.Map
}

func (*realEffects) Local(change func() error) error { return change() }

func (e *realEffects) Tell(event report.Event) { e.journal.Tell(event) }

func (e *realEffects) Update(ctx context.Context, change func(*ledger.Tx) error) error {
	return e.journal.update(ctx, change)
}

func (e *realEffects) Amend(ctx context.Context, what string, edit func(*facts.Draft) error) error {
	return e.amend(ctx, what, edit)
}

func (*realEffects) Await(ctx context.Context, failure string, limit time.Duration, done func() (bool, error)) error {
	began := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if time.Since(began) > limit {
			return fmt.Errorf("%s within %s", failure, limit)
		}
		if !step.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (e *realEffects) state(ctx context.Context) (*ledger.State, error) {
	return e.journal.ledger.Read(ctx)
}

func (e *realEffects) write(ctx context.Context, what string, edit func(*ledger.State) (*facts.Draft, error)) (d *facts.Draft, err error) {
	err = e.journal.update(ctx, func(tx *ledger.Tx) (err error) {
		if d, err = edit(tx.State()); err != nil {
			return err
		}
		for _, name := range d.Names() {
			tx.PutIntent(d.Record(name).Intent)
			tx.PutProgress(name, d.Record(name).Progress)
			tx.Log(e.journal.stamp(e.amendment(name, what)))
		}
		return nil
	})
	if err == nil && len(d.Touched) > 0 {
		e.journal.changed.Store(true)
		for name := range d.Touched {
			e.requested.Store(name, true)
		}
	}
	return d, err
}

// amendment is a request, unless it is a step that follows from one which the zone's history has.
func (e *realEffects) amendment(zone, what string) ledger.Event {
	event := ledger.Event{Kind: ledger.Request, Zone: zone, Text: e.journal.request.Text}
	if _, requested := e.requested.Load(zone); what != "" && requested {
		event.Kind, event.Text = ledger.Outcome, what
	} else if what != "" {
		event.Text = what + ", by " + event.Text
	}
	return event
}

func (*realEffects) due(stages step.Stages) step.Stages { return stages.Firm() }

// perform tells of a step, and retries briefly the one kind of error that is known to pass.
func (e *realEffects) perform(ctx context.Context, zone string, s step.Step, h *step.Host) error {
	began := time.Now()
	e.Tell(report.Event{Kind: report.StepBegan, Zone: zone, Text: s.String()})
	err := s.Do(ctx, h)
	for _, pause := range busyPauses {
		if !step.IsBusy(err) || !step.Sleep(ctx, pause) {
			break
		}
		err = s.Do(ctx, h)
	}
	kind := report.StepEnded
	if err != nil {
		kind = report.StepFailed
	}
	e.Tell(report.Event{Kind: kind, Zone: zone, Text: s.String(), Took: time.Since(began)})
	return err
}
