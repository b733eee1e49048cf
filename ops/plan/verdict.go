package plan

import (
	"fmt"
	"slices"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
)

// State is how a zone stands against its record.
type State string

// The states, as status prints them.
const (
	// Running: every declared service is online with the spec's values.
	Running State = "running"
	// Starting: steps are due, or SMF is still bringing services up.
	Starting State = "starting"
	// Waiting: a need is unmet, and nothing is tried until it is.
	Waiting State = "waiting"
	// Failed: something went wrong, and the zone is left as it is.
	Failed State = "failed"
	// Stopping: cleanup is owed.
	Stopping State = "stopping"
	// Stopped: the zone is down.
	Stopped State = "stopped"
)

// Need is a kind of thing that a zone can wait for.
type Need string

// The named waits.
const (
	NeedLedger     Need = "ledger"
	NeedHost       Need = "host"
	NeedPool       Need = "pool"
	NeedKey        Need = "key"
	NeedMount      Need = "mount"
	NeedDataset    Need = "dataset"
	NeedLink       Need = "link"
	NeedPath       Need = "path"
	NeedImage      Need = "image"
	NeedBaseline   Need = "baseline"
	NeedClock      Need = "clock"
	NeedDependency Need = "dependency"
	NeedService    Need = "service"
	NeedIdle       Need = "busy"
	NeedLock       Need = "lock"
)

// Needs lists every Need.
var Needs = []Need{
	NeedLedger, NeedHost, NeedPool, NeedKey, NeedMount, NeedDataset, NeedLink, NeedPath,
	NeedImage, NeedBaseline, NeedClock, NeedDependency, NeedService, NeedIdle, NeedLock,
}

// Verdict is the planner's answer. At most one of Ask, Stages and Need is set.
type Verdict struct {
	// Ask names the facts without which there is no answer yet.
	Ask Fact

	// Want is the record's, but stopped once a reboot has ended an on_boot: stop zone.
	Want  ledger.Want
	State State
	// Reason says why in one line, Advice what to type, Detail the evidence.
	Reason, Advice, Detail string

	// Stages run in order, the steps of each side by side.
	Stages []Stage

	// Need is what is waited for, and Watch the facts that would show it.
	Need  Need
	Watch Fact
	// Coming marks a wait for work in progress, which is always seen through.
	Coming bool
	// Stuck marks a wait that only an operator can end.
	Stuck bool

	// Refused marks a halt for safety's sake.
	Refused bool
	// Broken marks cleanup that was tried and went wrong.
	Broken bool
	// Service is the one that a wait or a failure concerns.
	Service names.FMRI
	// Met lists the needs that were checked and are met, in order.
	Met []Check
}

// Check is one need of one zone.
type Check struct {
	Need    Need   `json:"need"`
	Subject string `json:"subject"`
}

// Has reports whether a step of that kind and target is due.
func (v Verdict) Has(step Step) bool {
	return slices.ContainsFunc(v.Stages, func(stage Stage) bool {
		return slices.ContainsFunc(stage, func(s Step) bool { return s.Kind == step.Kind && s.Target == step.Target })
	})
}

// Next gives the verdict on one record.
func Next(f *Facts) Verdict {
	p := &planner{Facts: f}
	want := f.Record.Want
	var v *Verdict
	switch {
	case f.Ledger.Disputed[f.Record.Name]:
		v = forked("the ledger's copies disagree about it")
	case IsSet(f.Record.Intent):
		v = p.set()
	default:
		if v = p.ask(Basics); v != nil {
			break
		}
		if p.endedByReboot() {
			want = ledger.Stopped
		}
		if want == ledger.Running {
			v = p.start()
		} else {
			v = p.stop()
		}
	}
	v.Want, v.Met = want, p.met
	if want != ledger.Running && v.State != Stopped {
		v.State = Stopping
	}
	return *v
}

// planner's methods return nil where they have no objection.
type planner struct {
	*Facts
	met []Check
}

// Lapsed reports whether an on_boot: stop zone was launched in an earlier boot.
func (w World) Lapsed(in ledger.Intent) bool {
	return in.Want == ledger.Running && stopsOnBoot(in) && in.LaunchBoot != w.Boot
}

func (p *planner) endedByReboot() bool {
	return p.Lapsed(p.Record.Intent) && !p.Zones[p.Record.Name].State.InKernel()
}

// ask objects unless all these facts were read, and read well.
func (p *planner) ask(facts Fact) *Verdict {
	if missing := facts &^ p.Known; missing != 0 {
		return &Verdict{Ask: missing}
	}
	for fact := Fact(1); fact <= facts; fact <<= 1 {
		if err := p.Failed[fact&facts]; err != nil {
			return wait(NeedHost, fact, "the host's state is unknown: %v", err).advise("sledctl doctor")
		}
	}
	return nil
}

func (p *planner) meet(need Need, subject string) {
	if check := (Check{need, subject}); !slices.Contains(p.met, check) {
		p.met = append(p.met, check)
	}
}

func firstObjection(checks ...func() *Verdict) *Verdict {
	for _, check := range checks {
		if v := check(); v != nil {
			return v
		}
	}
	return nil
}

func wait(need Need, watch Fact, format string, args ...any) *Verdict {
	return &Verdict{State: Waiting, Need: need, Watch: watch, Reason: fmt.Sprintf(format, args...)}
}

func fail(format string, args ...any) *Verdict {
	return &Verdict{State: Failed, Reason: fmt.Sprintf(format, args...)}
}

func refuse(format string, args ...any) *Verdict {
	return &Verdict{State: Failed, Refused: true, Reason: fmt.Sprintf(format, args...)}
}

func do(stages ...Stage) *Verdict {
	return &Verdict{State: Starting, Stages: slices.DeleteFunc(stages, func(s Stage) bool { return len(s) == 0 })}
}

func (v *Verdict) advise(format string, args ...any) *Verdict {
	v.Advice = fmt.Sprintf(format, args...)
	return v
}
