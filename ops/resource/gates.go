package resource

import (
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

var clock = Resource{Gate: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !f.Spec.NeedsTime {
		return nil
	}
	if o := f.Ask(facts.Clock); o != nil {
		return o
	}
	if !f.Clock.Synced {
		return facts.Wait(facts.NeedClock, facts.Clock, "the clock is not synchronised: %s", f.Clock.Why).Advise("start NTP, or check the setting time_check")
	}
	p.Meet(facts.NeedClock, "synchronised")
	return nil
}}

// dependencies start before the zone, and stop after it.
var dependencies = Resource{Gate: func(f *facts.Zone, p *step.Plan) *facts.Obstacle { return after(f, p, false) }}

// InOrder holds back a change to a running zone until those that it comes after run with theirs.
func InOrder(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !f.HasBeenUp() || f.Notes.Verified.Revision == f.Record.Revision || len(p.Stages()) == 0 {
		return nil
	}
	o := after(f, p, true)
	if o != nil {
		p.DropFrom(step.Access)
	}
	return o
}

// after waits for the zone's dependencies. A live change does not wait for one that is meant to be down.
func after(f *facts.Zone, p *step.Plan, live bool) *facts.Obstacle {
	verb := "starts"
	if live {
		verb = "changes"
	}
	if len(f.Spec.After) == 0 {
		return nil
	}
	if o := f.Ask(facts.Dependencies); o != nil {
		return o
	}
	for _, dependency := range f.Dependencies {
		if dependency.Problem == "" {
			p.Meet(facts.NeedDependency, dependency.Name)
			continue
		} else if live && dependency.Down == facts.DownOnPurpose {
			continue
		}
		o := facts.Wait(facts.NeedDependency, facts.Dependencies, "it %s after %s, which %s", verb, dependency.Name, dependency.Problem).
			Expect(dependency.Outlook).Advise("sledctl status %s", facts.Quote(dependency.Name))
		if o.Cause = dependency.Cause; f.World.Ledger.Records[dependency.Name] == nil {
			o.Advise("launch it, or take it out of after")
		}
		return o
	}
	return nil
}

// Dependents holds back the halt of a zone while those that come after it are being stopped. A stop at once waits for no graceful one.
func Dependents(f *facts.Zone) *facts.Obstacle {
	if o := f.Ask(facts.Dependents); o != nil {
		return o
	}
	atOnce := func(r *ledger.Record) bool { return r != nil && r.Grace != nil && *r.Grace == 0 }
	for _, dependent := range f.Dependents {
		if !atOnce(f.Record) || atOnce(f.World.Ledger.Records[dependent.Name]) {
			return facts.Wait(facts.NeedDependency, facts.Dependents, "it stops after %s, which is still up", dependent.Name).Expect(facts.InProgress)
		}
	}
	return nil
}
