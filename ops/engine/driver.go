package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zonex"
)

// mostRepeats of one step without a wait between mean that it has no effect.
const mostRepeats = facts.MaxDeaths + 3

// independent are the facts that rest on no other, and so can be read before they are asked for.
const independent = facts.Basics | facts.Links | facts.Image

// driver takes one record as far as it can go. While it waits it holds no slot
// and no lock, and reads only what would end the wait.
type driver struct {
	session *Session
	crew    *crew
	name    string
	began   time.Time
	// asked is the record as the verb wrote it; nil for one that follows whatever is recorded.
	asked *ledger.Record
	// draft is the whole ledger as the verb wrote it.
	draft *facts.Draft
	facts *facts.Zone
	wait  waiter
	// taken counts each step since the last wait, to catch one that never takes effect.
	taken              map[string]int
	next               lookMode
	changed, overtaken bool

	ending ending
}

// lookMode is how a driver's next look at the host goes.
type lookMode int

const (
	// lookUnlocked takes the lock only if it finds work.
	lookUnlocked lookMode = iota
	// lookLocked goes straight for the lock, as there is sure to be work.
	lookLocked
	// lookNew is lookLocked for a record that the verb has only just made.
	lookNew
	// lookLater is in no hurry, as the last steps started something.
	lookLater
)

// ending is what a driver leaves to its supervisor.
type ending struct {
	report               report.ZoneReport
	record               *ledger.Record
	zone                 zonex.Zone
	skipped, interrupted bool
}

func newDriver(s *Session, job Job, crew *crew, f *facts.Zone, first bool) *driver {
	d := &driver{session: s, crew: crew, name: f.Name(), began: time.Now(), facts: f, taken: map[string]int{}}
	d.wait = waiter{session: s, follow: job.Follow, lookedAtAll: d.began}
	f.Wary = s.Request.DryRun
	if job.Asked != nil {
		d.asked, d.draft = job.Asked.Record(d.name), job.Asked
		d.changed = first && job.Asked.Touched[d.name]
	}
	switch {
	case d.changed && job.Asked.Before.Records[d.name] == nil:
		d.next = lookNew
	case d.changed:
		d.next = lookLocked
	// At boot there is work on each zone. If one that hangs can keep no other from a slot, the look without the lock is saved.
	case f.Mode.Actor == facts.Replayer && first && f.Record.Want == ledger.Running && f.Record.Pause == nil && len(f.World.Ledger.Records) <= cap(crew.slots) &&
		!facts.IsSet(f.Record.Intent) && s.setup.Host.Notes.Verified.Hint(d.name) == facts.Verified{}:
		d.next = lookLocked
	}
	return d
}

func (d *driver) drive(ctx context.Context, since time.Time) {
	ctx = d.session.Journal.Reporting(ctx, d.name)
	board := d.session.Judge.board
	var v plan.Verdict
	for stale, goOn := facts.Kind(0), true; goOn; {
		// Both are read before judging, so that a dependency cannot end unseen in between.
		news := board.changed()
		awaited := slices.ContainsFunc(d.facts.Awaited(), func(name string) bool { return board.drives(d.facts.World.Ledger, name) })
		if v = d.advance(ctx, since, stale); d.next == lookLater && ctx.Err() == nil {
			d.next = lookUnlocked
			since, stale = d.wait.nextLook(ctx), d.facts.Known
			continue
		}
		if ctx.Err() != nil || v.Kind != facts.Unmet || !d.wait.goesOn(d.facts, v, awaited) {
			break
		}
		if v.Outlook != facts.InProgress {
			clear(d.taken)
		}
		state := plan.AsDependency(d.facts, v, false)
		if v.Outlook == facts.InProgress {
			state.Outlook = facts.InProgress
		}
		board.post(d.facts.Record, state, time.Time{})
		since, stale, goOn = d.wait.rest(ctx, d.facts, v, awaited, news)
		if d.next = lookUnlocked; v.Need == facts.NeedLock || v.Need == facts.NeedPool && d.poolsArrived(ctx, since) ||
			v.Need == facts.NeedDependency && v.Outlook == facts.InProgress && d.dependenciesArrived() {
			d.next = lookLocked
		}
	}
	d.conclude(ctx, v)
}

// poolsArrived reports whether the last of the zone's pools has just been imported.
func (d *driver) poolsArrived(ctx context.Context, since time.Time) bool {
	hasAll := func(storage facts.Pools) bool {
		return !slices.ContainsFunc(facts.RecordedPools(d.facts.Record.Intent), func(pool ledger.Pool) bool {
			_, here := storage.Find(pool.GUID)
			return !here
		})
	}
	imported, err := d.session.Look.PoolList(ctx, since)
	return err == nil && !hasAll(d.facts.Storage) && hasAll(facts.Pools{Imported: imported})
}

// dependenciesArrived reports whether this process has just brought up all that the zone waits for.
func (d *driver) dependenciesArrived() bool {
	return d.facts.Record.Want == ledger.Running && !slices.ContainsFunc(d.facts.Awaited(), func(name string) bool {
		state, known := d.session.Judge.board.dependency(d.facts.World.Ledger, name)
		return !known || state.Problem != ""
	})
}

// advance judges the zone, and acts if there is something to do or to record.
func (d *driver) advance(ctx context.Context, since time.Time, stale facts.Kind) plan.Verdict {
	if d.next == lookLocked || d.next == lookNew {
		return d.act(ctx, Likely(d.facts))
	}
	expected := stale & d.facts.Known
	if stale == d.facts.Known {
		expected &= facts.Basics
	}
	d.facts.Forget(stale)
	leave := d.crew.gate.Enter(d.facts.Record)
	v := d.judge(ctx, since, expected, nil)
	leave()
	if v.NeedsLock() && !d.overtaken && ctx.Err() == nil {
		return d.act(ctx, d.facts.Known)
	}
	d.record(ctx, v)
	return v
}

// Likely are the facts that a zone with work to do is about to be asked for.
func Likely(f *facts.Zone) facts.Kind {
	likely := facts.Basics
	if facts.IsSet(f.Record.Intent) {
		return 0
	}
	if len(f.Spec.NICs) > 0 {
		likely |= facts.Links
	}
	if f.Record.Want == ledger.Running && f.World.UsesTemplate(f.Spec) {
		likely |= facts.Image
	}
	return likely
}

// judge reads the record again and returns its verdict, having first read, side
// by side, what it can of expected. failure is that of the last step, if it failed.
func (d *driver) judge(ctx context.Context, since time.Time, expected facts.Kind, failure *step.Failure) plan.Verdict {
	f := d.facts
	world, err := d.session.Look.World(ctx, since)
	if err != nil {
		return plan.Blocked(f.Record.Want, facts.Wait(facts.NeedLedger, 0, "%v", err))
	}
	record := world.Ledger.Records[d.name]
	if d.asked != nil {
		if how := plan.Overtaken(plan.AsAsked(d.draft, d.name, world.Ledger), world.Ledger, f.Storage); how != "" {
			if d.overtaken = true; record != nil {
				f.Record = record // so that no driver is due for the same news
			}
			return plan.Blocked(d.asked.Want, facts.Refuse("%s meanwhile%s", how, d.byWhom(ctx)).Advise("sledctl status %s", facts.Quote(d.name)))
		}
	}
	if record == nil || d.asked != nil && record.ID != d.asked.ID {
		return plan.Gone()
	}
	if !sameRecord(record, f.Record) {
		d.facts = facts.New(world, record, f.Mode)
		d.facts.Wary = f.Wary
		f = d.facts
	}
	f.World, f.Record, f.Waited = world, record, d.wait.forServices()
	d.session.Judge.Gather(ctx, f, expected&independent, since)
	v := d.session.Judge.Verdict(ctx, f, since)
	if failure != nil {
		v = d.session.Judge.until(ctx, f, since, func(f *facts.Zone) plan.Verdict { return plan.Review(f, failure, v) })
	}
	return d.wait.orStalled(v)
}

func (d *driver) byWhom(ctx context.Context) string {
	request, found, err := d.session.setup.Ledger.LastRequest(ctx, d.name)
	if err != nil || !found {
		return ""
	}
	return fmt.Sprintf(", by %s with: %s", request.Who, request.Text)
}

// act takes the zone's lock, then looks and works in turn until no step is due.
func (d *driver) act(ctx context.Context, expected facts.Kind) plan.Verdict {
	select {
	case d.crew.slots <- struct{}{}:
		defer func() { <-d.crew.slots }()
	case <-ctx.Done():
		return plan.Verdict{}
	}
	executor := d.session.Executor
	zoneLock, _, err := executor.locks.try(host.Exclusive, facts.ZoneLock(d.name))
	if err != nil {
		return d.lockedOut(err)
	}
	// A command that was killed may live on, and then holds the zone until it ends.
	abandon := false
	defer func() { zoneLock.release(abandon) }()
	poolLocks, _, err := executor.locks.try(host.Shared, d.poolLocks()...)
	if err != nil {
		return d.lockedOut(err)
	}
	defer func() { poolLocks.release(false) }()
	d.session.Judge.board.working(d.facts.Record)

	var failure *step.Failure
	var stepLocks held
	defer func() { stepLocks.release(false) }()
	for ; ; expected = d.facts.Known {
		v := d.look(ctx, expected, failure)
		switch failure = nil; {
		case ctx.Err() != nil:
			return v
		case len(v.Stages) == 0:
			d.record(ctx, v)
			return v
		case !poolLocks.cover(d.poolLocks()):
			// The record has been placed or launched since the locks were taken.
			poolLocks.release(false)
			if poolLocks, _, err = executor.locks.try(host.Shared, d.poolLocks()...); err != nil {
				return d.lockedOut(err)
			}
			continue
		case !stepLocks.cover(v.Stages.Firm().Locks()) && !d.facts.Mode.Forecast:
			stepLocks.release(false)
			if stepLocks, err = executor.locks.forSteps(ctx, v.Stages.Firm()); err != nil {
				return d.lockedOut(err)
			}
			continue
		}
		outcome := d.execute(ctx, v, stepLocks)
		if abandon = abandon || outcome.mayLiveOn(ctx); len(outcome.Failures) > 0 {
			failure, d.facts.Wary = outcome.Failures[0], true
		}
		switch {
		case d.facts.Mode.Forecast && failure != nil:
			return plan.Review(d.facts, failure, v)
		case d.facts.Mode.Forecast:
			return v
		case failure == nil && slices.ContainsFunc(outcome.Done, func(s step.Step) bool { return s.Effect == step.Ends }):
			if lock := zoneLock[facts.ZoneLock(d.name)]; v.Want == ledger.Removed {
				lock.Remove()
			}
			return plan.Verdict{Want: v.Want, State: facts.Stopped}
		case failure == nil && len(outcome.Done) > 0 && outcome.Done[len(outcome.Done)-1].Effect == step.Starts:
			d.next = lookLater
			return plan.Verdict{}
		}
	}
}

// look judges the zone afresh, under its lock. For a new record a recent listing
// serves if it shows nothing of the zone: every step then makes something, and fails if that is there.
func (d *driver) look(ctx context.Context, expected facts.Kind, failure *step.Failure) plan.Verdict {
	const recent = time.Second
	if d.next == lookNew {
		d.next = lookLocked
		_, err := d.session.World(ctx) // so that the shared reading has the record
		v := d.judge(ctx, time.Now().Add(-recent), expected, nil)
		if f := d.facts; err == nil && len(v.Stages) > 0 && f.Listed().State == "" && len(f.Storage.Present(f.Record.Intent)) == 0 {
			return v
		}
	}
	d.facts.Forget(d.facts.Known)
	return d.judge(ctx, time.Now(), expected, failure)
}

// poolLocks keep gc off the templates and parents that a start may use.
func (d *driver) poolLocks() (locks []string) {
	if d.facts.Record.Want == ledger.Running {
		for _, pool := range facts.RecordedPools(d.facts.Record.Intent) {
			locks = append(locks, step.PoolLock(pool))
		}
	}
	return locks
}

func (d *driver) lockedOut(err error) plan.Verdict {
	o := facts.Wait(facts.NeedLock, 0, "%v", err)
	if isTaken(err) {
		o.Outlook = facts.InProgress
	}
	if errors.Is(err, host.ErrBusy) {
		o.Reason = plan.InOtherHands
	}
	return plan.Blocked(d.facts.Record.Want, o)
}

func (d *driver) execute(ctx context.Context, v plan.Verdict, locks held) Outcome {
	f := d.facts
	for _, s := range v.Stages.Firm().Steps() {
		if d.taken[s.String()]++; d.taken[s.String()] > mostRepeats {
			return Outcome{Failures: []*step.Failure{{Step: s, Err: fmt.Errorf("it was done %d times and has no lasting effect", mostRepeats)}}}
		}
	}
	for _, warning := range v.Warnings {
		d.session.Journal.Warn("%s", warning)
	}
	outcome := d.session.Executor.run(run.WithSecrets(ctx, f.Secrets()), d.name, v.Stages, locks, func() bool {
		world, err := d.session.World(ctx)
		return err != nil || facts.SameIntent(world.Ledger.Records[d.name], f.Record)
	})
	if len(outcome.Done) > 0 {
		d.changed = true
	}
	if len(outcome.Failures) == 0 {
		d.wait.reset()
	}
	for _, s := range outcome.Done {
		f.Mode.Retry = f.Mode.Retry && s.Effect != step.Starts
	}
	return outcome
}

// record keeps what a verdict has proved.
func (d *driver) record(ctx context.Context, v plan.Verdict) {
	for _, s := range v.Records {
		if ctx.Err() != nil {
			return
		}
		if err := s.Do(ctx, d.session.Executor.host); err != nil {
			d.session.Journal.Warn("%s: %v", d.name, &step.Failure{Step: s, Err: err})
		}
		d.changed = d.changed || s.Kind == plan.RecordFailure
	}
}

// conclude makes the report.
func (d *driver) conclude(ctx context.Context, v plan.Verdict) {
	f, s := d.facts, d.session
	d.facts = nil
	d.ending = ending{record: f.Record, zone: f.Listed(), skipped: v.Skipped, interrupted: ctx.Err() != nil}
	if d.ending.interrupted {
		v = plan.Interrupted(f.Record.Want, v)
	}
	defer s.Judge.board.post(f.Record, plan.AsDependency(f, v, false), time.Now())
	if d.ending.skipped {
		return
	}
	if v.Need != "" {
		s.Judge.Gather(ctx, f, facts.Activity, d.began)
	} else if !d.ending.interrupted && !v.Paused {
		d.wait.end(d.name)
	}
	r := plan.Report(f, v)
	r.Steps, r.Overtaken = s.Executor.Forecast(d.name), d.overtaken
	r.Changed = d.changed
	if d.ending.report = r; d.changed {
		text := string(r.State)
		if r.Reason != "" {
			text += ": " + r.Reason
		}
		s.Journal.Log(ledger.Event{Kind: ledger.Outcome, Zone: d.name, Text: text, Took: time.Since(d.began)})
	}
}
