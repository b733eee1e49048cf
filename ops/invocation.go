package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
)

// Request is what every verb is told.
type Request struct {
	// Who and Text go into the history.
	Who, Text string
	DryRun    bool
	// Wait is how long a missing need is waited for.
	Wait time.Duration
	// Endless waits without limit, and gives warnings as they come.
	Endless bool
	// Impatient does not wait for what only an operator can bring about.
	Impatient bool
	// OnEvent may be nil, and is called from many goroutines.
	OnEvent func(Event)
}

// invocation is one run of one verb.
type invocation struct {
	*Engine
	Request
	look  *observe.Observer
	began time.Time
	// rehearsal stands in for the ledger once a dry run has amended it.
	rehearsal atomic.Pointer[ledger.State]

	mu       sync.Mutex
	unlogged []ledger.Event
	warnings []string
}

// begin gives the context that the verb's commands are to run under.
func (e *Engine) begin(ctx context.Context, request Request) (context.Context, *invocation, error) {
	inv := &invocation{Engine: e, Request: request, began: time.Now()}
	if request.DryRun {
		ctx = run.WithDryRun(ctx)
	}
	ctx = inv.reporting(ctx, "")
	inv.look = observe.New(ctx, e.host, e.settings.Observe, func(ctx context.Context) (plan.World, error) {
		if state := inv.rehearsal.Load(); state != nil {
			return e.worldOf(state), nil
		}
		return e.readWorld(ctx)
	})
	err := e.findTools()
	if err == nil && (request.Wait > 0 || request.Endless) {
		err = inv.awaitLedger(ctx)
	}
	return ctx, inv, err
}

// world reads the ledger as it is now.
func (inv *invocation) world(ctx context.Context) (plan.World, error) {
	return inv.look.World(ctx, time.Now())
}

func (inv *invocation) emit(event Event) {
	if inv.OnEvent != nil {
		inv.OnEvent(event)
	}
}

// waitingFor words a wait that lasts as long as the request allows.
func (inv *invocation) waitingFor(reason string) string {
	if inv.Endless {
		return "waiting: " + reason
	}
	return fmt.Sprintf("waiting: %s (up to %s; Ctrl-C is safe)", reason, inv.Wait)
}

func (inv *invocation) warn(format string, args ...any) {
	const mostWarnings = 100
	text := fmt.Sprintf(format, args...)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if slices.Contains(inv.warnings, text) {
		return
	}
	if inv.warnings = append(inv.warnings, text); len(inv.warnings) > mostWarnings {
		inv.warnings = inv.warnings[1:]
	}
	if inv.Endless {
		inv.emit(Event{Kind: Warned, Text: text})
	}
}

func (inv *invocation) warnOfCopies(state *ledger.State) {
	for _, c := range state.Copies {
		if c.Health != ledger.Good {
			inv.warn("ledger copy %s is %s; see sledctl ledger status", c.Path, c.Health)
		}
	}
}

// reporting shows each command under the zone's name, and keeps those that
// change something for the history.
func (inv *invocation) reporting(ctx context.Context, zone string) context.Context {
	return run.WithReporter(ctx, func(r run.Report) {
		text := r.Command
		if r.Exit != 0 {
			text = fmt.Sprintf("%s: exit %d", text, r.Exit)
		}
		inv.emit(Event{Kind: CommandRan, Zone: zone, Text: text, Took: r.Took})
		if r.Changes {
			inv.log(ledger.Event{Kind: ledger.Command, Zone: zone, Text: r.Command, Exit: r.Exit, Took: r.Took, Stderr: strings.TrimSpace(r.Stderr)})
		}
	})
}

func (inv *invocation) stamp(event ledger.Event) ledger.Event {
	event.Boot, event.Time, event.Who = inv.boot, time.Now(), inv.Who
	return event
}

// log keeps an event for the next write, so that history costs a step no sync.
func (inv *invocation) log(event ledger.Event) {
	const mostUnlogged = 20000
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if !inv.DryRun && len(inv.unlogged) < mostUnlogged {
		inv.unlogged = append(inv.unlogged, inv.stamp(event))
	}
}

// update writes to the ledger, and the history so far with it.
func (inv *invocation) update(ctx context.Context, change func(*ledger.Tx) error) error {
	if inv.DryRun {
		return nil
	}
	var events []ledger.Event
	state, err := inv.Ledger.Update(ctx, func(tx *ledger.Tx) error {
		inv.mu.Lock()
		events, inv.unlogged = inv.unlogged, nil
		inv.mu.Unlock()
		tx.Log(events...)
		return change(tx)
	})
	if err != nil {
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.unlogged = append(events, inv.unlogged...)
		return err
	}
	inv.warnOfCopies(state)
	return nil
}

// progress changes what has come of a record, unless another has taken its name.
func (inv *invocation) progress(ctx context.Context, of *ledger.Record, change func(*ledger.Record)) error {
	return inv.update(ctx, func(tx *ledger.Tx) error {
		if record, ok := tx.Get(of.Name); ok && record.ID == of.ID {
			change(&record)
			tx.PutProgress(record.Name, record.Progress)
		}
		return nil
	})
}

// flush writes the history so far. Losing it is no reason to fail a zone.
func (inv *invocation) flush(ctx context.Context) {
	inv.mu.Lock()
	pending := len(inv.unlogged) > 0
	inv.mu.Unlock()
	if !pending {
		return
	}
	if err := inv.update(context.WithoutCancel(ctx), func(*ledger.Tx) error { return nil }); err != nil {
		inv.warn("the history was not written: %v", err)
	}
}

// finish completes a result, and gives the error that outranks its zones.
func (inv *invocation) finish(ctx context.Context, result *Result) (*Result, error) {
	inv.flush(ctx)
	if result.Zones == nil {
		result.Zones = []ZoneReport{}
	}
	result.DryRun = inv.DryRun
	result.sort()
	state, err := inv.Ledger.Read(context.WithoutCancel(ctx))
	if err == nil {
		result.Generation = state.Generation
		inv.warnOfCopies(state)
		if state.Forked {
			err = ledger.ErrForked
		}
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if !inv.Endless {
		result.Warnings = slices.Clone(inv.warnings)
	}
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	return result, err
}

// sleep reports whether it slept the whole time.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
