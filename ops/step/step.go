// Package step owns the form of a plan: steps, the phases that order them, and
// the host that they act on. It plans nothing and runs nothing.
package step

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Kind is what a step does, worded to stand before its target. Each resource declares its own.
type Kind string

// LookAgain ends a run of steps: those after it are a forecast, and are
// planned afresh, so that nothing is destroyed on an old observation.
const LookAgain Kind = "look again"

// Action is a step's work. It must be safe to plan again after a kill at any point in it.
type Action func(ctx context.Context, h *Host) error

// Step is one piece of work.
type Step struct {
	Kind Kind
	// Target is a pool, dataset, link or FMRI; empty for the zone itself.
	Target string
	Do     Action
	// Lock names what the step shares with other zones. The step runs only if it was planned under that lock.
	Lock string
	// Meets is the need that the step meets. If the step fails, the zone waits for that need, with Advice.
	Meets  facts.Need
	Advice string
	Effect Effect
}

// Effect is what a step means for the command that takes it.
type Effect int

const (
	// Ordinary steps are followed by another look at the host.
	Ordinary Effect = iota
	// Starts a zone or service, which uses up a launch's one retry.
	Starts
	// Ends the work on a zone: it is stopped, with nothing left to free.
	Ends
)

// New returns an ordinary step.
func New(kind Kind, target string, do Action) Step { return Step{Kind: kind, Target: target, Do: do} }

// Under returns the step with a lock.
func (s Step) Under(lock string) Step {
	s.Lock = lock
	return s
}

// Meeting returns the step as one that meets a need.
func (s Step) Meeting(need facts.Need, advice string) Step {
	s.Meets, s.Advice = need, advice
	return s
}

// That returns the step with an effect.
func (s Step) That(effect Effect) Step {
	s.Effect = effect
	return s
}

// Is reports whether two steps have the same kind and target.
func (s Step) Is(other Step) bool { return s.Kind == other.Kind && s.Target == other.Target }

func (s Step) String() string {
	if s.Target == "" {
		return string(s.Kind)
	}
	return string(s.Kind) + " " + s.Target
}

// Chain is steps that run in turn.
type Chain []Step

// Stage is chains that run side by side.
type Stage []Chain

// Stages run in turn.
type Stages []Stage

// Steps lists every step, in order, but those that only call for another look.
func (stages Stages) Steps() []Step {
	var steps []Step
	for _, stage := range stages {
		if !stage.LooksAgain() {
			steps = append(steps, slices.Concat(stage...)...)
		}
	}
	return steps
}

// Has reports whether a step of that kind and target is among them.
func (stages Stages) Has(wanted Step) bool { return slices.ContainsFunc(stages.Steps(), wanted.Is) }

// Firm returns the stages up to the first that calls for another look.
func (stages Stages) Firm() Stages {
	if i := slices.IndexFunc(stages, Stage.LooksAgain); i >= 0 {
		return stages[:i]
	}
	return stages
}

// Locks lists the locks that the steps need, in the order in which everyone takes them.
func (stages Stages) Locks() []string {
	var locks []string
	for _, s := range stages.Steps() {
		locks = append(locks, s.Lock)
	}
	return facts.Without(facts.Union(locks, nil), "")
}

// LooksAgain reports whether the stage only calls for another look.
func (s Stage) LooksAgain() bool { return s[0][0].Kind == LookAgain }

// Sequence is a plan of one step after another.
func Sequence(steps ...Step) Stages {
	if len(steps) == 0 {
		return nil
	}
	return Stages{{steps}}
}

// The names of locks. A template's sorts before a pool's mounts, so that nobody waits for an install while holding up mounts.

// PoolLock is shared by the starts on a pool, and keeps gc off its templates and parents.
func PoolLock(pool ledger.Pool) string { return "pool/" + pool.Name }

// DatasetLock is held while a template is made.
func DatasetLock(name string) string { return "dataset/" + name }

// MountsLock is held while a pool is imported, or its shared datasets are made or mounted.
func MountsLock(pool ledger.Pool) string { return "mounts/" + pool.Name }

var (
	// ErrStale says that what a step was planned on no longer holds.
	ErrStale = errors.New("the host changed meanwhile")
	// ErrCertain marks an error that a dry run meets as surely as a real one.
	ErrCertain = errors.New("certain to fail")
)

// Failure is a step that returned an error.
type Failure struct {
	Step Step
	Err  error
}

func (f *Failure) Error() string { return "could not " + f.Step.String() + ": " + f.Err.Error() }

// Brief is Error in one line, without the command.
func (f *Failure) Brief() string {
	if command, ok := errors.AsType[*run.Error](f.Err); ok {
		return facts.OneLine("could not " + string(f.Step.Kind) + ": " + strings.Replace(f.Err.Error(), command.Command+": ", "", 1))
	}
	return facts.OneLine(f.Error())
}

func (f *Failure) Unwrap() error { return f.Err }

// Unmet is an error that reveals a need. The zone waits for that, and the step is tried again now and then.
type Unmet struct {
	Err    error
	Need   facts.Need
	Advice string
}

func (u Unmet) Error() string { return u.Err.Error() }

func (u Unmet) Unwrap() error { return u.Err }

// MayLiveOn reports whether a command was given up on, and so may still be running.
func MayLiveOn(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, run.ErrTimeout)
}

// IsBusy reports the one kind of error that is known to pass.
func IsBusy(err error) bool { return errors.Is(err, zfsx.ErrBusy) || errors.Is(err, zonex.ErrBusy) }

// Mark returns an error with the same text that also matches class; nil stays nil.
func Mark(err, class error) error {
	if err == nil {
		return nil
	}
	return marked{err, class}
}

type marked struct{ err, class error }

func (m marked) Error() string   { return m.err.Error() }
func (m marked) Unwrap() []error { return []error{m.err, m.class} }
