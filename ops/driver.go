package ops

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/zonex"
)

// driver takes one record as far as it can go. While it waits it holds no slot
// and no lock, and reads only what would end the wait.
type driver struct {
	*convergence
	name  string
	mode  plan.Mode
	began time.Time
	facts *plan.Facts

	// waiting is the present wait, since waitBegan; stall is one that only trying revealed.
	waiting   plan.Verdict
	waitBegan time.Time
	stall     *stall
	// taken counts each step since the last wait, to catch one that never takes effect.
	taken map[string]int
	// eager goes straight for the lock, as there is sure to be work.
	eager, changed bool
	forecast       []Forecast
	lifeMu         sync.Mutex

	// What the driver leaves to its supervisor.
	report               ZoneReport
	record               *ledger.Record
	zone                 zonex.Zone
	skipped, interrupted bool
}

// stall is a step that was turned down for now, and is not tried before until.
type stall struct {
	step    plan.Step
	verdict plan.Verdict
	until   time.Time
}

func (c *convergence) newDriver(record *ledger.Record) *driver {
	first := c.ended[record.Name] == nil
	return &driver{
		convergence: c, name: record.Name, mode: c.mode, began: time.Now(), record: record, taken: map[string]int{},
		facts: plan.NewFacts(c.worldOf(c.state), record, c.mode),
		eager: first && c.amended[record.Name] && !c.DryRun, changed: first && c.amended[record.Name],
	}
}

func (d *driver) drive(ctx context.Context, since time.Time) {
	if d.cleanupOnly && d.record.Want == ledger.Running && !d.facts.Lapsed(d.record.Intent) {
		d.skipped, d.facts = true, nil
		return
	}
	ctx = d.reporting(ctx, d.name)
	var v plan.Verdict
	var stale plan.Fact
	for lookedAtAll := since; ; {
		// Checked before judging, so that a dependency cannot end unseen in between.
		awaited := slices.ContainsFunc(d.facts.Spec.After, d.isDriven)
		v = d.advance(ctx, since, stale)
		if ctx.Err() != nil || v.Need == "" || !d.keepsWaiting(v, awaited) {
			break
		}
		pace := d.pace(v)
		// Waiters wake together, so that one reading serves them all.
		since = d.invocation.began.Add(time.Since(d.invocation.began).Truncate(pace) + pace)
		if !sleep(ctx, time.Until(since)) {
			break
		}
		if stale = v.Watch | plan.Users; since.Sub(lookedAtAll) > max(time.Second, 20*pace) {
			lookedAtAll, stale = since, d.facts.Known
		}
		d.eager = d.eager || v.Need == plan.NeedPool && d.poolsArrived(ctx, since)
	}
	d.conclude(ctx, v)
}

// poolsArrived reports whether the last of the zone's pools has just been imported.
func (d *driver) poolsArrived(ctx context.Context, since time.Time) bool {
	imported, _ := d.look.PoolList(ctx, since)
	return !d.facts.Storage.HasAll(d.record.Intent) && plan.Pools{Imported: imported}.HasAll(d.record.Intent)
}

// isDriven reports whether this command is still working on the zone or set.
func (d *driver) isDriven(name string) bool {
	_, driven := d.active.Load(name)
	if state := d.facts.Ledger; !driven && state.Records[name] != nil && plan.IsSet(state.Records[name].Intent) {
		return slices.ContainsFunc(namesOf(plan.Members(state, name)), d.isDriven)
	}
	return driven
}

// advance judges the zone, and acts if there is something to do or to record.
func (d *driver) advance(ctx context.Context, since time.Time, stale plan.Fact) plan.Verdict {
	if d.eager {
		return d.act(ctx, d.likelyFacts())
	}
	expected := stale & d.facts.Known
	d.facts.Forget(stale)
	leave := d.gate.Enter(d.record)
	v := d.judge(ctx, since, expected)
	leave()
	switch {
	case d.DryRun:
		d.rehearse(ctx, v)
	case len(v.Stages) > 0, v.Refused, d.unrecorded(v):
		return d.act(ctx, d.facts.Known)
	}
	return v
}

// likelyFacts are those that a zone with new intent is about to be asked for.
func (d *driver) likelyFacts() plan.Fact {
	switch {
	case plan.IsSet(d.record.Intent):
		return 0
	case d.record.Want == ledger.Running:
		return plan.Basics | plan.Files | plan.Image
	}
	return plan.Basics | plan.Owner
}

// judge reads the record again and gives its verdict, having first read, side by
// side, those facts of expected that rest on no other.
func (d *driver) judge(ctx context.Context, since time.Time, expected plan.Fact) plan.Verdict {
	world, err := d.look.World(ctx, since)
	if err != nil {
		return plan.Verdict{Want: d.record.Want, State: plan.Waiting, Need: plan.NeedLedger, Reason: err.Error()}
	}
	record := world.Ledger.Records[d.name]
	if record == nil {
		return plan.Verdict{Want: ledger.Removed, State: plan.Stopped}
	}
	if !sameRecord(record, d.facts.Record) {
		d.facts = plan.NewFacts(world, record, d.mode)
	}
	d.facts.World, d.facts.Record, d.facts.Mode, d.record = world, record, d.mode, record
	ctx = run.WithSecrets(ctx, d.facts.Secrets())
	d.look.Gather(ctx, d.facts, expected&^(plan.Strays|plan.Users|plan.Readback|plan.Importable), since)
	v := d.look.Judge(ctx, d.facts, since)
	if d.skipped = d.cleanupOnly && v.Want == ledger.Running; d.skipped {
		return plan.Verdict{}
	}
	switch {
	case d.isPaused():
		state := d.asItStands(d.facts, v).State
		if v.State == plan.Waiting && !d.facts.Zones[d.name].State.InKernel() {
			state = plan.Stopped
		}
		return plan.Verdict{Want: v.Want, State: state, Reason: "it is paused " + PauseText(record.Pause)}
	case d.stall != nil && v.Has(d.stall.step) && time.Now().Before(d.stall.until):
		return d.stall.verdict
	case v.Need == plan.NeedService && d.waiting.Need == plan.NeedService && time.Since(d.waitBegan) > d.settings.ServiceTimeout:
		return plan.Verdict{
			Want: v.Want, State: plan.Failed, Service: v.Service,
			Reason: fmt.Sprintf("%s after %s", v.Reason, d.settings.ServiceTimeout),
		}
	}
	return v
}

func (d *driver) isPaused() bool { return d.unattended && d.record.Pause != nil }

// unrecorded reports whether the verdict is a failure that the ledger lacks.
func (d *driver) unrecorded(v plan.Verdict) bool {
	return v.State == plan.Failed && !v.Refused && !d.isPaused() && d.facts.Failure(d.record) == nil
}

// keepsWaiting notes the wait and says whether to go on with it.
func (d *driver) keepsWaiting(v plan.Verdict, awaited bool) bool {
	if d.DryRun {
		return false
	}
	if v.Need != d.waiting.Need {
		d.waitBegan = time.Now()
	}
	if !v.Coming {
		clear(d.taken)
	}
	goesOn := d.follow || time.Since(d.invocation.began) < d.Wait && (!v.Stuck || !d.Impatient) ||
		v.Need == plan.NeedDependency && awaited ||
		v.Coming && time.Since(d.waitBegan) < d.patience(v)
	if v.Reason != d.waiting.Reason {
		d.noteWait(v)
		if goesOn && (v.Need != plan.NeedService || v.Service != d.waiting.Service) {
			d.emit(d.waitEvent(v))
		}
	}
	d.waiting = v
	return goesOn
}

func (d *driver) waitEvent(v plan.Verdict) Event {
	event := Event{Kind: WaitBegan, Zone: d.name, Text: "waiting: " + v.Reason}
	if v.Need == plan.NeedService {
		event.Text = "waiting for " + string(v.Service)
	} else if !v.Coming && v.Need != plan.NeedDependency {
		event.Text, event.Advice = d.waitingFor(v.Reason), v.Advice
	}
	return event
}

// patience bounds a wait for work in progress.
func (d *driver) patience(v plan.Verdict) time.Duration {
	if v.Need == plan.NeedService {
		// judge fails the zone well before this.
		return 2*d.settings.ServiceTimeout + time.Minute
	}
	return d.host.Runner.Timeouts().Install + d.settings.ServiceTimeout
}

// pace is brisk while the end of a wait is likely near, and then cheap.
func (d *driver) pace(v plan.Verdict) time.Duration {
	switch waited := time.Since(d.waitBegan); {
	case v.Coming && waited < 3*time.Second:
		return 10 * time.Millisecond
	case waited < 30*time.Second:
		return 30 * time.Millisecond
	case waited < 5*time.Minute && !d.follow:
		return 200 * time.Millisecond
	}
	return beat
}

// noteWait lets status say since when, and tell of a wait that only trying reveals.
func (d *driver) noteWait(v plan.Verdict) {
	if v.Coming {
		return
	}
	note := notes.Wait{Of: d.record.ID, Need: v.Need, Reason: v.Reason, Advice: v.Advice, Since: host.Uptime()}
	note.Stalled = d.stall != nil && d.stall.verdict.Reason == v.Reason
	if old := d.host.Notes.Wait.Get(d.name); old.Of == note.Of && old.Need == note.Need {
		note.Since = old.Since
	}
	_ = d.host.Notes.Wait.Put(d.name, note)
}

// conclude makes the report, and notes what the verdict has proved.
func (d *driver) conclude(ctx context.Context, v plan.Verdict) {
	f := d.facts
	d.zone, d.interrupted = f.Zones[d.name], ctx.Err() != nil
	defer func() { d.facts = nil }()
	if d.skipped {
		return
	}
	if d.interrupted && v.State != plan.Running && v.State != plan.Stopped {
		v = plan.Verdict{Want: d.record.Want, State: plan.Starting, Reason: "interrupted"}
		if v.Want != ledger.Running {
			v.State = plan.Stopping
		}
	}
	if !d.DryRun && !d.interrupted && !d.isPaused() {
		d.remember(ctx, v)
	}
	d.report = reportOf(f, v)
	d.report.Changed, d.report.Steps = d.changed || len(d.forecast) > 0, d.forecast
	d.addWaited(&d.report, d.record)
	if d.isPaused() || d.DryRun && (len(v.Stages) > 0 || v.Coming) {
		d.report.Outcome = Done
	}
	if d.changed {
		text := string(v.State)
		if d.report.Reason != "" {
			text += ": " + d.report.Reason
		}
		d.log(ledger.Event{Kind: ledger.Outcome, Zone: d.name, Text: text, Took: time.Since(d.began)})
	}
}

func (d *driver) remember(ctx context.Context, v plan.Verdict) {
	f := d.facts
	var err error
	switch {
	case v.State == plan.Running && !plan.IsSet(d.record.Intent) && f.Notes.Verified != f.Verification():
		err = d.host.Notes.Verified.Put(d.name, f.Verification())
	case v.State == plan.Stopping && (v.Refused || v.Broken || v.Need == plan.NeedIdle) && d.record.Debt != v.Reason:
		err = d.progress(ctx, d.record, func(r *ledger.Record) { r.Debt = v.Reason })
	}
	if err == nil && v.State == plan.Running && f.Failure(d.record) != nil {
		err = d.progress(ctx, d.record, func(r *ledger.Record) { r.Failure = nil })
	}
	if err != nil {
		d.warn("%s: %v", d.name, err)
	}
	if v.Need == "" {
		d.host.Notes.Wait.Clear(d.name)
	}
}

// addWaited says how long the zone has had the need that it reports.
func (e *Engine) addWaited(report *ZoneReport, record *ledger.Record) {
	if report.Need == "" {
		return
	}
	if note := e.host.Notes.Wait.Get(record.Name); note.Of == record.ID && note.Need == report.Need {
		report.WaitedSeconds = (host.Uptime() - note.Since).Seconds()
	}
}
