package plan

import (
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
)

// Released returns the intent to leave a zone to the host, which starts it at boot if replay would have,
// or if it did before it was adopted and has not been launched since.
func Released(world facts.World, in ledger.Intent) ledger.Intent {
	if in.Disposal != ledger.Release {
		in.Autoboot = in.Autoboot || in.Want == ledger.Running && in.Spec.OnBoot != spec.StopOnBoot && in.Pause == nil
		in.Want, in.Disposal, in.LaunchBoot, in.Pause, in.Rollout = ledger.Removed, ledger.Release, world.Boot, nil, nil
	}
	return in
}

func release(f *facts.Zone) Verdict {
	var p step.Plan
	o := resource.Release(f, &p)
	if o == nil {
		p.Add(step.Close, forget(f))
	} else if o.Kind == facts.Unread {
		p = step.Plan{}
	}
	v := verdictOf(ledger.Removed, &p, o)
	if o == nil && f.Mode.Actor == facts.Viewer {
		v.Reason = "its release is unfinished"
	}
	return v
}

// asReleased keeps the report on a zone that runs on from calling it removed or stopped.
func asReleased(r *report.ZoneReport) {
	if r.Want = ledger.Released; r.State == facts.Stopped {
		r.State = facts.Released
	}
}
