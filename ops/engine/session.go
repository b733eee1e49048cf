// Package engine owns the running of plans: which zones are worked on when, the
// locks, the waits, and the one loop that takes a plan's steps. It makes no
// verdict of its own, and knows no kind of resource.
package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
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
	OnEvent func(report.Event)
}

// Setup is what stays the same from one verb to the next.
type Setup struct {
	Host     observe.Host
	Ledger   *ledger.Ledger
	Boot     ledger.BootID
	Policy   facts.Policy
	Observe  observe.Settings
	Parallel int
	// LedgerGrace is how long the first command of a boot that may wait waits for a late M.2.
	LedgerGrace time.Duration
}

// Session is one run of one verb.
type Session struct {
	Request  Request
	Began    time.Time
	Look     *observe.Observer
	Journal  *Journal
	Executor *Executor
	Judge    *Judge

	setup   Setup
	effects effects
	trusted atomic.Bool
}

// effects are the real host's, or a dry run's.
type effects interface {
	step.Effects
	// state reads the ledger, and write changes its intent; what is empty unless a step does that.
	state(ctx context.Context) (*ledger.State, error)
	write(ctx context.Context, what string, edit func(*ledger.State) (*facts.Draft, error)) (*facts.Draft, error)
	// due picks the stages to run now, and perform takes one step.
	due(step.Stages) step.Stages
	perform(ctx context.Context, zone string, s step.Step, h *step.Host) error
}

// Begin returns the context that the verb's commands are to run under.
func Begin(ctx context.Context, setup Setup, request Request) (context.Context, *Session) {
	s := &Session{Request: request, Began: time.Now(), setup: setup, Journal: newJournal(setup.Ledger, setup.Boot, request)}
	s.Executor = &Executor{locks: locker{setup.Host.RunDir, setup.Host.Runner.Timeouts()}, width: setup.Parallel}
	if s.effects = (&realEffects{journal: s.Journal, amend: s.amendStep}); request.DryRun {
		s.Executor.locks.dir, s.Executor.width = nil, 1
		s.Executor.recording = &recording{journal: s.Journal, amend: s.amendStep}
		ctx, s.effects = run.WithDryRun(ctx), s.Executor.recording
	}
	ctx = s.Journal.Reporting(ctx, "")
	s.Look = observe.New(ctx, setup.Host, setup.Observe, func(ctx context.Context) (facts.World, error) {
		state, err := s.effects.state(ctx)
		if err != nil {
			return facts.World{}, err
		}
		return s.WorldOf(state), nil
	}, s.Journal.Tell)
	s.Executor.effects = s.effects
	s.Executor.host = &step.Host{
		ZFS: setup.Host.ZFS, Zones: setup.Host.Zones, SMF: setup.Host.SMF, Notes: setup.Host.Notes, Look: s.Look, Effects: s.effects,
	}
	s.Judge = newJudge(ctx, s.Look)
	return ctx, s
}

// World reads the ledger as it is now.
func (s *Session) World(ctx context.Context) (facts.World, error) {
	return s.Look.World(ctx, time.Now())
}

// WorldOf puts a state of the ledger on this host, in this boot.
func (s *Session) WorldOf(state *ledger.State) facts.World {
	flags := s.setup.Host.Notes.Flags
	if !s.trusted.Load() && flags.Hint(notes.LedgerTrusted) {
		s.trusted.Store(true)
	}
	if state.ID != "" && state.Whole() && !s.trusted.Load() {
		_ = s.Trust() // without the note, a later command is only more careful
	}
	return facts.World{Ledger: state, Boot: s.setup.Boot, Policy: s.setup.Policy, Doubted: !s.trusted.Load()}
}

// Trust takes the copies of the ledger that are here for its latest, until the host boots again.
func (s *Session) Trust() error {
	s.trusted.Store(true)
	return s.effects.Local(func() error { return s.setup.Host.Notes.Flags.Put(notes.LedgerTrusted, true) })
}

// Amend records intent: all of edit's changes in one transaction, or none.
func (s *Session) Amend(ctx context.Context, edit func(*facts.Draft) error) (*facts.Draft, error) {
	return s.amendAs(ctx, "", edit)
}

func (s *Session) amendStep(ctx context.Context, what string, edit func(*facts.Draft) error) error {
	_, err := s.amendAs(ctx, what, edit)
	return err
}

func (s *Session) amendAs(ctx context.Context, what string, edit func(*facts.Draft) error) (*facts.Draft, error) {
	d, err := s.effects.write(ctx, what, func(state *ledger.State) (*facts.Draft, error) {
		d := facts.NewDraft(s.WorldOf(state))
		if err := edit(d); err != nil {
			return d, err
		} else if state.Forked && len(d.Touched) > 0 {
			return d, ledger.ErrForked
		}
		return d, nil
	})
	if err == nil && len(d.Touched) > 0 {
		select {
		case s.Journal.amended <- struct{}{}:
		default:
		}
	}
	return d, err
}

// Heal brings a copy of the ledger that has come back up to date.
func (s *Session) Heal(ctx context.Context) {
	err := s.effects.Local(func() error {
		state, err := s.setup.Ledger.Heal(ctx)
		if err == nil {
			s.Journal.WarnOfCopies(state)
		}
		return err
	})
	if err != nil && ctx.Err() == nil {
		s.Journal.Warn("the ledger was not healed: %v", err)
	}
}

// Local makes a change from this process, unless this is a dry run.
func (s *Session) Local(change func() error) error { return s.effects.Local(change) }

// waitingFor words a wait that lasts as long as the request allows.
func (r Request) waitingFor(reason string) string {
	if r.Endless {
		return "waiting: " + reason
	}
	return fmt.Sprintf("waiting: %s (up to %s; Ctrl-C is safe)", reason, r.Wait)
}
