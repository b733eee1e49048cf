package plan

import (
	"cmp"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
)

// RetryAdvice says how to go on from a failure.
func RetryAdvice(name string) string {
	return "fix the cause, then: sledctl launch " + facts.Quote(name)
}

func start(f *facts.Zone) Verdict {
	failure := f.World.Failure(f.Record)
	if failure == nil {
		return bringUp(f)
	}
	// Someone may have fixed a service by hand.
	if f.IsUp() {
		if v := bringUp(f); v.Asks() != 0 || v.State == facts.Running {
			return v
		}
	}
	o := facts.Fail("%s", failure.Reason).Advise("%s", RetryAdvice(f.Name()))
	o.Detail = failure.Detail
	return Blocked(ledger.Running, o)
}

func bringUp(f *facts.Zone) Verdict {
	var p step.Plan
	if !facts.Placed(f.Record.Intent) {
		return verdictOf(ledger.Running, &p, foresee(f, &p, place(f, &p)))
	}
	o := each(f, &p, func(r resource.Resource) resource.Planner { return r.Check })
	switch {
	case o != nil:
	case f.IsUp() && !f.BootedAdrift():
		if o = each(f, &p, func(r resource.Resource) resource.Planner { return r.Live }); o.Is(facts.Unsafe) {
			p.DropFrom(step.Access)
		} else if !o.Is(facts.Unread) {
			o = cmp.Or(resource.InOrder(f, &p), o)
		}
	default:
		o = build(f, &p)
	}
	return verdictOf(ledger.Running, &p, foresee(f, &p, o))
}

// foresee lets a dry run that cannot plan past its first steps still tell of a gate that would hold back the boot.
func foresee(f *facts.Zone, p *step.Plan, o *facts.Obstacle) *facts.Obstacle {
	if !f.Mode.Forecast || !o.Is(facts.Unplanned) || f.IsUp() {
		return o
	}
	return cmp.Or(gate(f, p), o)
}

func gate(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	return each(f, p, func(r resource.Resource) resource.Planner { return r.Gate })
}

// each asks the resources in turn, up to the first obstacle.
func each(f *facts.Zone, p *step.Plan, pick func(resource.Resource) resource.Planner) *facts.Obstacle {
	for _, r := range resource.All {
		if planner := pick(r); planner != nil {
			if o := planner(f, p); o != nil {
				return o
			}
		}
	}
	return nil
}

// build plans all that lies between any half-made state and a booted zone. Every
// need is checked before a running zone is halted, and only the boot waits for a gate.
func build(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := each(f, p, func(r resource.Resource) resource.Planner { return r.Up }); o != nil {
		p.DropFrom(step.Parents)
		p.Warnings = nil
		return o
	}
	o := gate(f, p)
	switch {
	case o == nil:
	case p.Has(step.Halt):
		p.DropFrom(step.Halt)
	default:
		p.DropFrom(step.Prepare)
	}
	return o
}

// collectOldRoots is all that gc does for a zone that is to run.
func collectOldRoots(f *facts.Zone) Verdict {
	if len(f.Record.Aside) == 0 {
		return Verdict{Skipped: true}
	}
	var p step.Plan
	v := verdictOf(ledger.Running, &p, resource.CollectOldRoots(f, &p))
	if f.IsUp() {
		v.State = facts.Running
	}
	return v
}
