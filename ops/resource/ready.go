package resource

import (
	"context"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

// AwaitReady is the forecast of the wait for the spec's ready line.
const AwaitReady step.Kind = "wait for its ready check"

var ready = Resource{Up: expectReady, Live: readyLive}

func expectReady(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if f.Spec.Ready != "" {
		p.Add(step.Ready, step.New(AwaitReady, "", func(context.Context, *step.Host) error { return nil }))
	}
	return nil
}

func readyLive(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	switch {
	case f.Spec.Ready == "" || !looksInside(f):
		return nil
	case p.Has(step.Address, step.Provision, step.Configure, step.Switch):
		return expectReady(f, p)
	}
	if o := f.Ask(facts.Unready); o != nil || f.Unready == "" {
		return o
	}
	o := Starting(f, "", facts.Unready, "its ready check has not passed")
	if o.Detail = f.Unready; o.Is(facts.Unmet) {
		o.Need = facts.NeedReady
	}
	return o
}
