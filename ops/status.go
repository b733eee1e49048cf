package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/zonex"
)

// Status is what to report on.
type Status struct {
	Selection Selection
	// Verify compares properties that were found right before.
	Verify bool
}

// Status gives the planner's verdicts on the live host. It takes no zone's lock
// and changes nothing.
func (e *Engine) Status(ctx context.Context, request Request, status Status) (*Result, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := inv.status(ctx, status)
	if err != nil {
		return nil, err
	}
	return inv.finish(ctx, result)
}

func (inv *invocation) status(ctx context.Context, status Status) (*Result, error) {
	world, err := inv.world(ctx)
	if err != nil {
		return nil, err
	}
	records, err := status.Selection.resolve(world.Ledger)
	if err != nil {
		return nil, err
	}
	facts, verdicts := inv.look.JudgeAll(ctx, world, records, plan.Mode{Verify: status.Verify}, time.Now())
	result := &Result{}
	var history []ledger.Event
	for i, f := range facts {
		v := inv.asItStands(f, verdicts[i])
		named := slices.Contains(status.Selection.Names, f.Record.Name)
		if named && v.State == plan.Failed && v.Service != "" {
			v.Detail = inv.diagnose(ctx, f, v.Service)
		}
		report := reportOf(f, v)
		inv.addWaited(&report, f.Record)
		if v.State == plan.Stopped && v.Want == ledger.Running {
			report.Outcome = StillWaiting
		}
		if named {
			if history == nil {
				history, _ = inv.Ledger.History(ctx)
			}
			report.Met, report.LastCommand = v.Met, lastCommand(history, f.Record.Name)
		}
		result.add(report)
	}
	return result, nil
}

// asItStands turns a plan into a state: steps that are due mean starting only
// while someone is taking them.
func (inv *invocation) asItStands(f *plan.Facts, v plan.Verdict) plan.Verdict {
	name := f.Record.Name
	if len(v.Stages) == 0 {
		return v
	}
	if inv.look.Busy(name) {
		v.Reason = inOtherHands
		return v
	}
	if note := inv.host.Notes.Wait.Get(name); note.Of == f.Record.ID && note.Stalled && v.Want == ledger.Running {
		v.State, v.Need, v.Reason, v.Advice = plan.Waiting, note.Need, note.Reason, note.Advice
		return v
	}
	v.Advice = "sledctl replay"
	switch kind := v.Stages[0][0].Kind; {
	case v.Want == ledger.Removed && f.Record.Disposal == ledger.Purge:
		v.Reason, v.Advice = cmp.Or(v.Reason, "its purge is unfinished"), "sledctl rm --purge --yes "+plan.Quote(name)
	case v.Want != ledger.Running:
		v.Reason, v.Advice = cmp.Or(v.Reason, "cleanup is owed, starting with: "+v.Stages[0][0].String()), "sledctl gc"
	case kind == plan.ImportPool:
		v.State, v.Need, v.Reason = plan.Waiting, plan.NeedPool, "pool "+v.Stages[0][0].Target+" is present and not imported"
	case kind == plan.Mount:
		v.State, v.Need, v.Reason = plan.Waiting, plan.NeedMount, v.Stages[0][0].Target+" is not mounted"
	case f.Zones[name].State == zonex.Running || plan.IsSet(f.Record.Intent):
		v.Reason = cmp.Or(v.Reason, "it is to be made afresh")
		if f.Mode.Verify {
			v.Advice = "sledctl replay --verify"
		}
	case f.Zones[name].State.InKernel():
		v.State, v.Reason = plan.Stopped, "zoneadm has it as "+string(f.Zones[name].State)
	default:
		v.State, v.Reason = plan.Stopped, "it is down, and nothing keeps it from starting"
	}
	if pause := f.Record.Pause; pause != nil {
		v.Reason, v.Advice = "it is paused "+PauseText(pause), "sledctl resume "+plan.Quote(name)+", then "+v.Advice
	}
	return v
}

// PauseText says who paused a zone and why; "" for none.
func PauseText(pause *ledger.Pause) string {
	if pause == nil {
		return ""
	}
	return strings.TrimSuffix("by "+pause.By+": "+pause.Reason, ": ")
}

func lastCommand(history []ledger.Event, zone string) *ledger.Event {
	for _, event := range slices.Backward(history) {
		if event.Zone == zone && event.Kind == ledger.Command {
			return &event
		}
	}
	return nil
}
