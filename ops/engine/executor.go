package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
)

// Executor takes the steps of every plan. A dry run is the same executor on a host that only records.
type Executor struct {
	host    *step.Host
	effects effects
	locks   locker
	// width bounds the chains of a stage that run at once.
	width int
	// recording is nil but in a dry run.
	recording *recording
}

// Outcome is what came of a plan.
type Outcome struct {
	Done []step.Step
	// Failures are those of the stage at which the plan ended, the gravest first.
	Failures []*step.Failure
}

// Err is the gravest failure, or nil.
func (o Outcome) Err() error {
	if len(o.Failures) == 0 {
		return nil
	}
	return o.Failures[0]
}

func (o Outcome) mayLiveOn(ctx context.Context) bool {
	return slices.ContainsFunc(o.Failures, func(f *step.Failure) bool { return step.MayLiveOn(ctx, f.Err) })
}

// run takes stages in turn, until one fails, another look is called for, or goOn objects.
func (e *Executor) run(ctx context.Context, zone string, stages step.Stages, locks held, goOn func() bool) (outcome Outcome) {
	defer func() { locks.release(outcome.mayLiveOn(ctx)) }()
	stages = e.effects.due(stages)
	for i, stage := range stages {
		if stage.LooksAgain() {
			continue
		} else if i > 0 && !goOn() {
			break
		}
		locks.keepFor(stages[i:])
		results := make([]Outcome, len(stage))
		var group errgroup.Group
		group.SetLimit(e.width)
		for j, chain := range stage {
			group.Go(func() error {
				for _, s := range chain {
					if err := e.effects.perform(ctx, zone, s, e.host); err != nil {
						results[j].Failures = []*step.Failure{{Step: s, Err: err}}
						break
					}
					results[j].Done = append(results[j].Done, s)
				}
				return nil
			})
		}
		_ = group.Wait()
		for _, result := range results {
			outcome.Done, outcome.Failures = append(outcome.Done, result.Done...), append(outcome.Failures, result.Failures...)
		}
		if len(outcome.Failures) > 0 {
			break
		}
	}
	// A real error outranks a busy one beside it.
	if i := slices.IndexFunc(outcome.Failures, func(f *step.Failure) bool { return !step.IsBusy(f.Err) }); i > 0 {
		outcome.Failures[0], outcome.Failures[i] = outcome.Failures[i], outcome.Failures[0]
	}
	return outcome
}

// Run takes the steps of a plan whose locks, if it needs any, the caller holds.
func (e *Executor) Run(ctx context.Context, zone string, stages step.Stages) Outcome {
	return e.run(ctx, zone, stages, nil, func() bool { return true })
}

// RunIfFree makes a plan under locks, and takes its steps. It does nothing if someone else has one of them.
func (e *Executor) RunIfFree(ctx context.Context, lock string, plan func() (step.Stages, error)) (Outcome, error) {
	locks, _, err := e.locks.try(host.Exclusive, lock)
	if isTaken(err) {
		return Outcome{}, nil
	} else if err != nil {
		return Outcome{}, err
	}
	stages, err := plan()
	outcome := e.Run(ctx, "", stages)
	locks.release(outcome.mayLiveOn(ctx))
	return outcome, err
}

// IsAtWorkOn reports whether a sledctl, or a command that has outlived one, acts on the zone.
func (e *Executor) IsAtWorkOn(zone string) (bool, error) {
	if e.locks.dir == nil {
		return false, nil
	}
	return e.locks.dir.InUse(facts.ZoneLock(zone))
}

// WithZones does some work while no other command acts on these zones.
func (e *Executor) WithZones(ctx context.Context, zones []string, work func() error) error {
	names := make([]string, len(zones))
	for i, zone := range zones {
		names[i] = facts.ZoneLock(zone)
	}
	// In one order, so that two commands cannot hold each other up.
	return e.with(ctx, facts.Union(names, nil), work)
}

// WithLock does some work under a lock, which it waits for.
func (e *Executor) WithLock(ctx context.Context, lock string, work func() error) error {
	return e.with(ctx, []string{lock}, work)
}

func (e *Executor) with(ctx context.Context, names []string, work func() error) error {
	locks, err := e.locks.wait(ctx, names...)
	if err != nil {
		return err
	}
	err = work()
	locks.release(err != nil && step.MayLiveOn(ctx, err))
	return err
}

// Forecast returns, once, the steps that a dry run has recorded for a zone.
func (e *Executor) Forecast(zone string) []report.Forecast {
	if e.recording == nil {
		return nil
	}
	e.recording.mu.Lock()
	defer e.recording.mu.Unlock()
	defer delete(e.recording.forecasts, zone)
	return e.recording.forecasts[zone]
}
