package engine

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
	"github.com/sledctl/sledctl/ops/report"
)

// Journal keeps what a session has to say: events, warnings and history.
type Journal struct {
	ledger  *ledger.Ledger
	boot    ledger.BootID
	request Request
	// amended hears that the session has changed some intent.
	amended chan struct{}
	changed atomic.Bool

	mu       sync.Mutex
	unlogged []ledger.Event
	warnings []string
	// running has each zone's changing commands that have not ended; failed, the last that failed.
	running map[string][]string
	failed  map[string]string
}

func newJournal(l *ledger.Ledger, boot ledger.BootID, request Request) *Journal {
	return &Journal{ledger: l, boot: boot, request: request, amended: make(chan struct{}, 1), running: map[string][]string{}, failed: map[string]string{}}
}

// Changed reports whether the session has changed intent or the host.
func (j *Journal) Changed() bool { return j.changed.Load() }

// Tell shows an event. A warning is kept for the result, unless there will be none.
func (j *Journal) Tell(event report.Event) {
	const mostWarnings = 100
	if event.Kind == report.Warned {
		j.mu.Lock()
		defer j.mu.Unlock()
		if slices.Contains(j.warnings, event.Text) {
			return
		}
		if j.warnings = append(j.warnings, event.Text); len(j.warnings) > mostWarnings {
			j.warnings = j.warnings[1:]
		}
	}
	if j.request.OnEvent != nil && (event.Kind != report.Warned || j.request.Endless) {
		j.request.OnEvent(event)
	}
}

// Warn says something once.
func (j *Journal) Warn(format string, args ...any) {
	j.Tell(report.Event{Kind: report.Warned, Text: fmt.Sprintf(format, args...)})
}

// Warnings are those that have not been shown.
func (j *Journal) Warnings() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.request.Endless {
		return nil
	}
	return slices.Clone(j.warnings)
}

// WarnOfCopies names each copy of the ledger that is not good.
func (j *Journal) WarnOfCopies(state *ledger.State) {
	for _, c := range state.Copies {
		if c.Health != ledger.Good {
			j.Warn("ledger copy %s is %s; see sledctl ledger status", c.Path, c.Health)
		}
	}
}

// Reporting shows each command under the zone's name, and keeps those that change something for the history.
func (j *Journal) Reporting(ctx context.Context, zone string) context.Context {
	ctx = run.WithStartReporter(ctx, func(r run.Report) {
		if r.Changes {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.running[zone] = append(j.running[zone], r.Command)
		}
	})
	return run.WithReporter(ctx, func(r run.Report) {
		text := r.Command
		if r.Exit != 0 {
			text = fmt.Sprintf("%s: exit %d", text, r.Exit)
		}
		j.Tell(report.Event{Kind: report.CommandRan, Zone: zone, Text: text, Took: r.Took})
		if r.Changes && j.ended(zone, r) {
			j.Log(ledger.Event{Kind: ledger.Command, Zone: zone, Text: r.Command, Exit: r.Exit, Took: r.Took, Stderr: strings.TrimSpace(r.Stderr)})
		}
	})
}

// ended reports whether a command is news: one that fails again as it did before is not.
func (j *Journal) ended(zone string, r run.Report) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running[zone] = slices.DeleteFunc(j.running[zone], func(c string) bool { return c == r.Command }); len(j.running[zone]) == 0 {
		delete(j.running, zone)
	}
	if r.Exit == 0 {
		j.changed.Store(!j.request.DryRun)
		delete(j.failed, zone)
		return true
	}
	last := j.failed[zone]
	j.failed[zone] = r.Command + r.Stderr
	return last != j.failed[zone]
}

// runningCommands returns, by zone, the changing command that has been running longest.
func (j *Journal) runningCommands() map[string]string {
	j.mu.Lock()
	defer j.mu.Unlock()
	commands := map[string]string{}
	for zone, running := range j.running {
		commands[zone] = running[0]
	}
	return commands
}

func (j *Journal) stamp(event ledger.Event) ledger.Event {
	event.Boot, event.Time, event.Who = j.boot, time.Now(), j.request.Who
	return event
}

// Log keeps an event for the next write, so that history costs a step no sync.
func (j *Journal) Log(event ledger.Event) {
	const mostUnlogged = 20000
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.request.DryRun && len(j.unlogged) < mostUnlogged {
		j.unlogged = append(j.unlogged, j.stamp(event))
	}
}

// update writes to the ledger, and the history so far with it.
func (j *Journal) update(ctx context.Context, change func(*ledger.Tx) error) error {
	var events []ledger.Event
	state, err := j.ledger.Update(ctx, func(tx *ledger.Tx) error {
		j.mu.Lock()
		events, j.unlogged = j.unlogged, nil
		j.mu.Unlock()
		tx.Log(events...)
		return change(tx)
	})
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.unlogged = append(events, j.unlogged...)
		return err
	}
	j.WarnOfCopies(state)
	return nil
}

// Flush writes the history so far. Losing it is no reason to fail a zone.
func (j *Journal) Flush(ctx context.Context) {
	j.mu.Lock()
	pending := len(j.unlogged) > 0
	j.mu.Unlock()
	if !pending {
		return
	}
	if err := j.update(context.WithoutCancel(ctx), func(*ledger.Tx) error { return nil }); err != nil {
		j.Warn("the history was not written: %v", err)
	}
}
