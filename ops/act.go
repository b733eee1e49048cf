package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

const (
	// mostRepeats of one step without a wait between mean that it has no effect.
	mostRepeats  = plan.MaxDeaths + 3
	inOtherHands = "another sledctl is working on it"
	// stallFor is the pause before a step that was turned down is tried again.
	stallFor = 10 * time.Second
)

// busyPauses lie between the tries of a busy step; after the last it becomes a wait.
var busyPauses = []time.Duration{0, 5 * time.Millisecond, 20 * time.Millisecond, 75 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond, time.Second}

// errOvertaken says that what a step was planned on no longer holds.
var errOvertaken = errors.New("overtaken by a change")

// act takes the zone's lock, then looks and works in turn until no step is due.
func (d *driver) act(ctx context.Context, expected plan.Fact) plan.Verdict {
	select {
	case d.slots <- struct{}{}:
		defer func() { <-d.slots }()
	case <-ctx.Done():
		return plan.Verdict{}
	}
	lock, err := d.host.RunDir.TryLock(observe.ZoneLock(d.name), host.Exclusive)
	if err != nil {
		return d.lockedOut(err)
	}
	d.eager = false
	// A command that was killed may live on, and then holds the zone until it ends.
	release := lock.Release
	defer func() { release() }()
	unpin, err := d.pinPools(ctx)
	if err != nil {
		return d.lockedOut(err)
	}
	defer unpin()

	var failure *stepError
	for {
		d.facts.Forget(d.facts.Known)
		v := d.judge(ctx, time.Now(), expected)
		if ctx.Err() != nil {
			return v
		}
		if failure != nil {
			v = d.weigh(failure, v)
		}
		if len(v.Stages) == 0 {
			if d.unrecorded(v) {
				v = d.recordFailure(ctx, v)
			}
			return v
		}
		var last plan.Kind
		last, failure = d.execute(ctx, v.Stages)
		switch {
		case failure != nil && mayLiveOn(ctx, failure.err):
			release = lock.Abandon
		case failure == nil && last == plan.Forget:
			release = lock.Remove
			fallthrough
		case failure == nil && last == plan.RecordFreed:
			return plan.Verdict{Want: v.Want, State: plan.Stopped}
		}
		expected = plan.Basics
		if plan.IsSet(d.record.Intent) {
			expected = 0
		} else if last == plan.LookAgain {
			expected |= plan.Owner
		}
	}
}

func (d *driver) lockedOut(err error) plan.Verdict {
	v := plan.Verdict{Want: d.record.Want, State: plan.Starting, Need: plan.NeedLock, Coming: true, Reason: err.Error()}
	if errors.Is(err, host.ErrBusy) {
		v.Reason = inOtherHands
	} else if !errors.Is(err, host.ErrOrphans) {
		v.State, v.Coming = plan.Waiting, false
	}
	if v.Want != ledger.Running {
		v.State = plan.Stopping
	}
	return v
}

func poolLock(pool ledger.Pool) string { return "pool/" + pool.Name }

// pinPools keeps gc off the templates and containers that a start may use.
func (d *driver) pinPools(ctx context.Context) (unpin func(), err error) {
	var locks []*host.Lock
	unpin = func() {
		for _, lock := range locks {
			lock.Release()
		}
	}
	if d.record.Want != ledger.Running {
		return unpin, nil
	}
	for _, pool := range plan.RecordedPools(d.record.Intent) {
		lock, err := d.host.RunDir.TryLock(poolLock(pool), host.Shared)
		if err != nil {
			unpin()
			return nil, err
		}
		locks = append(locks, lock)
	}
	return unpin, ctx.Err()
}

type stepError struct {
	step plan.Step
	err  error
}

// execute runs stages until one fails or calls for a new look, and gives the
// kind of step that it ended on.
func (d *driver) execute(ctx context.Context, stages []plan.Stage) (last plan.Kind, failure *stepError) {
	ctx = run.WithSecrets(ctx, d.facts.Secrets())
	for i, stage := range stages {
		if last = stage[0].Kind; last == plan.LookAgain || i > 0 && d.intentChanged(ctx) {
			return plan.LookAgain, nil
		}
		for _, step := range stage {
			if d.taken[step.String()]++; d.taken[step.String()] > mostRepeats {
				return last, &stepError{step, fmt.Errorf("it was done %d times and has no lasting effect", mostRepeats)}
			}
		}
		errs := make([]error, len(stage))
		var wg sync.WaitGroup
		for i, step := range stage {
			wg.Go(func() { errs[i] = d.show(ctx, d.name, step, func() error { return d.perform(ctx, step) }) })
		}
		wg.Wait()
		d.changed = d.changed || slices.Contains(errs, nil)
		// A real error outranks a busy one beside it.
		for i, err := range errs {
			if err != nil && (failure == nil || isBusy(failure.err)) {
				failure = &stepError{stage[i], err}
			}
		}
		if failure != nil {
			return last, failure
		}
		if last == plan.Boot || last == plan.RestartService {
			d.mode.Retry = false
		}
		d.waiting = plan.Verdict{}
	}
	return last, nil
}

func (d *driver) intentChanged(ctx context.Context) bool {
	state, err := d.Ledger.Read(ctx)
	if err != nil {
		return false
	}
	record := state.Records[d.name]
	return record == nil || record != d.record && !sameIntent(record.Intent, d.record.Intent)
}

// show does a step's work, and tells of it.
func (inv *invocation) show(ctx context.Context, zone string, step plan.Step, work func() error) error {
	began := time.Now()
	inv.emit(Event{Kind: StepBegan, Zone: zone, Text: step.String()})
	err := whileBusy(ctx, work)
	kind := StepEnded
	if err != nil {
		kind = StepFailed
	}
	inv.emit(Event{Kind: kind, Zone: zone, Text: step.String(), Took: time.Since(began)})
	return err
}

func isBusy(err error) bool { return errors.Is(err, zfsx.ErrBusy) || errors.Is(err, zonex.ErrBusy) }

// whileBusy retries briefly the one kind of error that is known to pass.
func whileBusy(ctx context.Context, try func() error) error {
	for _, pause := range busyPauses {
		if err := try(); !isBusy(err) || !sleep(ctx, pause) {
			return err
		}
	}
	return try()
}

// isOvertaken reports an error that says the host is not as it was observed.
func isOvertaken(err error) bool {
	return slices.ContainsFunc([]error{
		errOvertaken, zfsx.ErrExists, zfsx.ErrNotFound, zfsx.ErrNoParent, zfsx.ErrMounted, zfsx.ErrNoKey,
		zonex.ErrNoZone, zonex.ErrNoLink, zonex.ErrExists, zonex.ErrState, smfx.ErrUnavailable,
	}, func(known error) bool { return errors.Is(err, known) })
}

func meetsNeed(step plan.Step) bool { return step.Kind == plan.ImportPool || step.Kind == plan.Mount }

// weigh judges a step's error by the verdict that was made after it.
func (d *driver) weigh(failure *stepError, after plan.Verdict) plan.Verdict {
	step, err := failure.step, failure.err
	stillDue := after.Has(step)
	needUnmet := after.Need != "" && after.Need != plan.NeedService || len(after.Stages) > 0 && meetsNeed(after.Stages[0][0])
	reason := fmt.Sprintf("could not %s: %s", step, oneLine(err.Error()))
	v := plan.Verdict{Want: after.Want, State: plan.Waiting, Watch: plan.Basics, Reason: reason}
	switch {
	case errors.Is(err, errOvertaken), d.skipped, d.isPaused(), after.Refused:
		return after
	case !stillDue && (needUnmet || meetsNeed(step) || isOvertaken(err) || isBusy(err) || after.Want != ledger.Running):
		return after
	case errors.Is(err, ledger.ErrUnusable):
		v.Need = plan.NeedLedger
	case step.Kind == plan.ImportPool:
		v.Need, v.Advice = plan.NeedPool, "sledctl never forces an import; see zpool import"
	case step.Kind == plan.Mount:
		v.Need = plan.NeedMount
	case isBusy(err):
		v.Need, v.Advice = plan.NeedIdle, "sledctl gc and replay try again"
	case after.Want != ledger.Running:
		v.Broken, v.Advice = true, "mend the cause, then: sledctl gc"
	case errors.Is(err, smfx.ErrNoService):
		v.State, v.Detail = plan.Failed, err.Error()
		v.Reason = fmt.Sprintf("the zone has no service for %s; check the fmri, and that the image's manifest imports", step.Target)
	default:
		v.State, v.Detail = plan.Failed, err.Error()
		if command := (*run.Error)(nil); errors.As(err, &command) {
			v.Reason = fmt.Sprintf("could not %s: %s", step.Kind, oneLine(strings.Replace(err.Error(), command.Command+": ", "", 1)))
		}
	}
	if v.Want != ledger.Running {
		v.State = plan.Stopping
	}
	if v.Need != "" {
		d.stall = &stall{step, v, time.Now().Add(stallFor)}
	}
	return v
}

// oneLine keeps a reason short; the whole text is in the detail.
func oneLine(text string) string {
	const longest = 400
	if text = strings.Join(strings.Fields(text), " "); len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

// recordFailure holds the zone as it is, with the evidence.
func (d *driver) recordFailure(ctx context.Context, v plan.Verdict) plan.Verdict {
	f, secrets := d.facts, d.facts.Secrets()
	if v.Service != "" {
		v.Detail = d.diagnose(ctx, f, v.Service)
	}
	if oneLine(v.Detail) == v.Detail && strings.HasSuffix(v.Reason, v.Detail) {
		v.Detail = ""
	}
	v.Advice = plan.RetryAdvice(plan.Quote(d.name))
	failure := &ledger.Failure{
		Boot: d.boot, Time: time.Now(), Reason: run.Mask(v.Reason, secrets), Detail: run.Mask(v.Detail, secrets), Live: f.HasBeenUp(),
	}
	d.changed = true
	tried := d.record.Intent
	err := d.progress(ctx, d.record, func(r *ledger.Record) {
		// A launch that came meanwhile gets its own attempt.
		if r.Incarnation == tried.Incarnation && r.Revision == tried.Revision && r.Launches == tried.Launches {
			r.Failure = failure
		}
	})
	if err != nil {
		d.warn("%s: its failure was not recorded: %v", d.name, err)
	}
	return v
}

// rehearse goes through the steps with every change suppressed.
func (d *driver) rehearse(ctx context.Context, v plan.Verdict) {
	ctx = run.WithSecrets(ctx, d.facts.Secrets())
	for _, step := range slices.Concat(v.Stages...) {
		if step.Kind == plan.LookAgain {
			continue
		}
		d.forecast = append(d.forecast, Forecast{Step: step.String()})
		forecast := &d.forecast[len(d.forecast)-1]
		var mu sync.Mutex
		err := d.perform(run.WithReporter(ctx, func(r run.Report) {
			mu.Lock()
			defer mu.Unlock()
			if r.Changes {
				forecast.Commands = append(forecast.Commands, r.Command)
			}
			if r.Changes && r.Stdin != "" {
				forecast.Input, forecast.InputAfter = forecast.Input+r.Stdin, len(forecast.Commands)
			}
		}), step)
		if err != nil {
			d.warn("%s: could not rehearse %s: %v", d.name, step, err)
		}
	}
}
