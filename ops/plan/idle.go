package plan

import (
	"cmp"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/zonex"
)

// InOtherHands is why a zone whose lock is held is not as wanted.
const InOtherHands = "another sledctl is working on it"

// Idle turns a plan into a state, for one who takes no step: steps that are due
// mean starting only while someone is taking them.
func Idle(f *facts.Zone, v Verdict) Verdict {
	if v.Records = nil; v.State == facts.Running || v.State == facts.Stopped {
		return v
	}
	if o := f.Ask(facts.Activity); o != nil {
		return Blocked(v.Want, o)
	}
	switch wait := f.Activity.Wait; {
	case f.Activity.Busy && (len(v.Stages) > 0 || v.Kind == facts.Unsafe):
		v.Obstacle = facts.Obstacle{Reason: InOtherHands, Outlook: facts.InProgress}
		if v.State = facts.Starting; v.Want != ledger.Running {
			v.State = facts.Stopping
		}
	case f.Mode.Explain && v.Kind == facts.Broken:
		return withDiagnosis(f, v)
	case len(v.Stages) == 0 || v.Kind != 0 && v.Want == ledger.Running:
	case wait.Stalled && v.Want == ledger.Running:
		v.State, v.Obstacle = facts.Waiting, *facts.Wait(wait.Need, 0, "%s", wait.Reason).Advise("%s", wait.Advice)
	default:
		v = pending(f, v)
	}
	return v
}

// withLostState shows what a stopped zone has lost. Only a viewer minds: a stop has nothing to do about it.
func withLostState(f *facts.Zone, v Verdict) Verdict {
	lost := resource.LostState(f)
	if lost == nil {
		return v
	}
	if o := f.Ask(facts.Activity); o != nil {
		return Blocked(v.Want, o)
	}
	if !f.Activity.Busy {
		v.Obstacle = *lost
	}
	return v
}

// pending describes steps that nobody is taking.
func pending(f *facts.Zone, v Verdict) Verdict {
	name, first, state := facts.Quote(f.Name()), v.Stages.Steps()[0], f.Listed().State
	v.Obstacle = facts.Obstacle{Reason: v.Reason, Advice: "sledctl replay"}
	switch {
	case v.Want == ledger.Removed && f.Record.Disposal == ledger.Purge:
		v.Reason, v.Advice = cmp.Or(v.Reason, "its purge is unfinished"), "sledctl rm --purge --yes "+name
	case v.Want != ledger.Removed && f.Record.Restoring != "":
		v.Reason = "its restore to snapshot " + f.Record.Restoring + " is unfinished"
	case v.Want != ledger.Running:
		v.Reason, v.Advice = cmp.Or(v.Reason, "cleanup is pending, starting with: "+first.String()), "sledctl gc"
	case first.Kind == resource.ImportPool:
		v.State, v.Need, v.Reason = facts.Waiting, facts.NeedPool, "pool "+first.Target+" is present and not imported"
	case first.Meets == facts.NeedMount:
		v.State, v.Need, v.Reason = facts.Waiting, facts.NeedMount, first.Target+" is not mounted"
	case first.Meets != "":
		v.State, v.Need, v.Reason = facts.Waiting, first.Meets, "it needs to "+first.String()
	case state == zonex.Running || facts.IsSet(f.Record.Intent):
		if v.Reason = cmp.Or(v.Reason, "it is to be made afresh"); f.Mode.Verify {
			v.Advice = "sledctl replay --verify"
		}
	case state.InKernel():
		v.State, v.Reason = facts.Stopped, "zoneadm has it as "+string(state)
	default:
		v.State, v.Reason = facts.Stopped, "it is down, and nothing keeps it from starting"
	}
	if pause := f.Record.Pause; pause != nil {
		v.Reason, v.Advice = "it is paused "+PauseText(pause), "sledctl resume "+name+", then "+v.Advice
	}
	return v
}

// paused is the verdict for one who must keep off the zone.
func paused(f *facts.Zone, v Verdict) Verdict {
	waiting := v.State == facts.Waiting
	if v = Idle(f, v); v.Asks() != 0 {
		return v
	}
	if waiting && !f.Listed().State.InKernel() {
		v.State = facts.Stopped
	}
	return Verdict{Want: v.Want, State: v.State, Paused: true, Obstacle: facts.Obstacle{Reason: "it is paused " + PauseText(f.Record.Pause)}}
}

// PauseText says who paused a zone and why; "" for none.
func PauseText(pause *ledger.Pause) string {
	if pause == nil {
		return ""
	}
	return strings.TrimSuffix("by "+pause.By+": "+pause.Reason, ": ")
}
