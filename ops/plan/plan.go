// Package plan owns the decisions. From a record and what the host showed it
// makes a verdict: the zone's state, and the steps or the wait that come next.
// It does no I/O: when it lacks a fact it asks for it, and is called again.
package plan

import (
	"cmp"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

// Verdict is the planner's answer.
type Verdict struct {
	// Want is the record's, but stopped once a reboot or its own exit has ended a zone that is not to restart.
	Want  ledger.Want
	State facts.State
	// Stages are the steps that are due.
	Stages step.Stages
	// Obstacle is what stands in the way once they are done. If its kind is zero, its words only explain the state.
	facts.Obstacle
	// Stalled is the step that was turned down, where only that revealed the obstacle.
	Stalled *step.Step
	// Records keep the ledger and the notes up to date, once nothing else is due.
	Records         []step.Step
	Met             []facts.Check
	Drift, Warnings []string
	// Skipped means that the zone is none of the actor's business; Paused, that it is kept off it.
	Skipped, Paused bool
}

// Asks names the facts without which there is no verdict yet.
func (v Verdict) Asks() facts.Kind {
	if v.Kind == facts.Unread {
		return v.Watch
	}
	return 0
}

// NeedsLock reports whether the verdict may be acted on, or believed, only if it was made under the zone's lock.
func (v Verdict) NeedsLock() bool {
	return len(v.Stages) > 0 || v.Kind == facts.Unsafe || v.Kind == facts.Broken && len(v.Records) > 0
}

// Next returns the verdict on one record.
func Next(f *facts.Zone) Verdict {
	v := decide(f)
	switch {
	case v.Asks() != 0 || v.Skipped || f.Mode.Actor == facts.Dependent:
		return v
	case f.Mode.Actor == facts.Viewer && v.State == facts.Stopped && v.Want == ledger.Stopped:
		return withLostState(f, Idle(f, v))
	case f.Mode.Actor == facts.Viewer:
		return Idle(f, v)
	case f.Mode.Actor.Unattended() && f.Record.Pause != nil:
		return paused(f, v)
	}
	return withRecords(f, v)
}

func decide(f *facts.Zone) Verdict {
	var p step.Plan
	want, collecting := f.Record.Want, f.Mode.Actor == facts.Collector
	switch {
	case f.World.Ledger.Disputed[f.Name()]:
		return verdictOf(want, &p, facts.Forked("the ledger's copies disagree about it"))
	case collecting && want == ledger.Running && !mayLeaveSomething(f):
		return Verdict{Skipped: true}
	case facts.IsSet(f.Record.Intent):
		return set(f)
	}
	if o := f.Ask(facts.Basics); o != nil {
		return verdictOf(want, &p, o)
	}
	if f.Record.Disposal == ledger.Release {
		return release(f)
	}
	reason := ""
	if want == ledger.Running && f.Exited() && !f.Mode.Retry {
		want, reason = ledger.Stopped, "it halted by itself, and is not to restart"
	} else if f.World.Lapsed(f.Record.Intent) && !f.Listed().State.InKernel() {
		want = ledger.Stopped
	}
	switch {
	case want != ledger.Running:
		v := verdictOf(want, &p, stop(f, &p))
		v.Reason = cmp.Or(v.Reason, reason)
		if len(v.Stages) > 0 && v.Kind == 0 {
			v.Reason = f.Record.Blocker
		}
		return v
	case collecting:
		return collectOldRoots(f)
	}
	return start(f)
}

// mayLeaveSomething reports whether a zone that is to run may have something for gc.
func mayLeaveSomething(f *facts.Zone) bool {
	return !facts.IsSet(f.Record.Intent) && (f.World.Lapsed(f.Record.Intent) || !f.Spec.Restarts() || len(f.Record.Aside) > 0)
}

func verdictOf(want ledger.Want, p *step.Plan, o *facts.Obstacle) Verdict {
	v := Verdict{Want: want, Stages: p.Stages(), Records: p.Records, Met: p.Met, Drift: p.Drift, Warnings: p.Warnings, State: facts.Running}
	if o != nil && o.Kind != facts.Unplanned {
		v.Obstacle = *o
	} else if len(v.Stages) > 0 {
		v.Reason = strings.Join(p.Drift, "; ")
	}
	v.State = stateOf(v)
	return v
}

func stateOf(v Verdict) facts.State {
	switch {
	case v.Want != ledger.Running && len(v.Stages) == 0 && v.Kind == 0:
		return facts.Stopped
	case v.Want != ledger.Running:
		return facts.Stopping
	case v.Kind == facts.Unsafe || v.Kind == facts.Broken:
		return facts.Failed
	case v.Need.IsStartup() || v.Need == facts.NeedLock && v.Outlook == facts.InProgress:
		return facts.Starting
	case v.Kind == facts.Unmet:
		return facts.Waiting
	case len(v.Stages) > 0:
		return facts.Starting
	}
	return facts.Running
}

// Blocked is the verdict on a zone that the engine could not get at.
func Blocked(want ledger.Want, o *facts.Obstacle) Verdict { return verdictOf(want, &step.Plan{}, o) }

// Gone is the verdict on a zone whose record is no more.
func Gone() Verdict { return Verdict{Want: ledger.Removed, State: facts.Stopped} }

// Interrupted is what is known of a zone after a signal.
func Interrupted(want ledger.Want, last Verdict) Verdict {
	if last.State == facts.Running || last.State == facts.Stopped {
		return last
	}
	v := Verdict{Want: want, State: facts.Starting, Obstacle: facts.Obstacle{Reason: "interrupted"}}
	if want != ledger.Running {
		v.State = facts.Stopping
	}
	return v
}
