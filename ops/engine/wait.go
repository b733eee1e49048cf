package engine

import (
	"context"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
)

// A step that was turned down is tried again after a pause, which doubles each time.
const (
	firstStall   = 10 * time.Second
	longestStall = 5 * time.Minute
)

// waiter paces one driver's waits.
type waiter struct {
	session *Session
	follow  bool
	// present is the wait that has lasted since began.
	present     facts.Obstacle
	began       time.Time
	lookedAtAll time.Time
	// stalled is the verdict on a step that is not to be tried before retry.
	stalled plan.Verdict
	retry   time.Time
	pause   time.Duration
}

func (w *waiter) reset() { w.present = facts.Obstacle{} }

// forServices is how long the zone's services have been waited for.
func (w *waiter) forServices() time.Duration {
	if !w.present.Need.IsStartup() {
		return 0
	}
	return time.Since(w.began)
}

// orStalled holds back a plan that would try a stalled step too soon.
func (w *waiter) orStalled(v plan.Verdict) plan.Verdict {
	switch old := w.stalled.Stalled; {
	case v.Stalled != nil:
		if w.pause = min(2*w.pause, longestStall); old == nil || !old.Is(*v.Stalled) {
			w.pause = firstStall
		}
		w.stalled, w.retry = v, time.Now().Add(w.pause)
		w.stalled.Records = nil
	case old != nil && v.Stages.Has(*old) && time.Now().Before(w.retry):
		return w.stalled
	}
	return v
}

// goesOn notes a wait and says whether to go on with it. awaited means that this process is working on what is waited for.
func (w *waiter) goesOn(f *facts.Zone, v plan.Verdict, awaited bool) bool {
	request, inProgress := w.session.Request, v.Outlook == facts.InProgress
	if request.DryRun {
		return false
	}
	if v.Need != w.present.Need {
		w.began = time.Now()
	}
	goesOn := w.follow || time.Since(w.session.Began) < request.Wait && (v.Outlook != facts.NeedsOperator || !request.Impatient) ||
		v.Watch == facts.Dependencies && awaited ||
		inProgress && time.Since(w.began) < w.patience(v)
	if v.Reason != w.present.Reason {
		if !inProgress {
			w.note(f, v)
		}
		if goesOn && (v.Need != facts.NeedService || v.Service != w.present.Service) {
			w.session.Journal.Tell(w.event(f, v))
		}
	}
	w.present = v.Obstacle
	return goesOn
}

func (w *waiter) event(f *facts.Zone, v plan.Verdict) report.Event {
	event := report.Event{Kind: report.WaitBegan, Zone: f.Name(), Text: "waiting: " + v.Reason, Cause: v.Cause}
	if v.Need == facts.NeedService && v.Service != "" {
		event.Text = "waiting for " + string(v.Service)
	} else if v.Outlook != facts.InProgress && v.Need != facts.NeedDependency {
		event.Text, event.Advice, event.Cause = w.session.Request.waitingFor(v.Reason), v.Advice, v.Reason
	}
	return event
}

// patience bounds a wait for work in progress. The planner fails a zone's services well before it ends.
func (w *waiter) patience(v plan.Verdict) time.Duration {
	setup := w.session.setup
	if v.Need.IsStartup() {
		return 2*setup.Policy.ServiceTimeout + time.Minute
	}
	return setup.Host.Runner.Timeouts().Install + setup.Policy.ServiceTimeout + setup.Policy.StopTimeout
}

// pace is brisk while the end of a wait is likely near, and then cheap.
func (w *waiter) pace(v plan.Verdict) time.Duration {
	switch waited := time.Since(w.began); {
	case v.Stalled != nil || v.Outlook == facts.NeedsOperator && v.Need == facts.NeedIdle:
		return beat
	case v.Outlook == facts.InProgress && waited < 3*time.Second:
		return 10 * time.Millisecond
	case waited < 30*time.Second:
		return 30 * time.Millisecond
	case waited < 5*time.Minute && !w.follow:
		return 200 * time.Millisecond
	}
	return beat
}

// crowdPace is the least pace that keeps the listings of many zones a small share of their commands.
func (w *waiter) crowdPace() time.Duration {
	return min(time.Duration(w.session.Look.Crowd())*500*time.Microsecond, beat)
}

// tick is the next moment at which all who have that pace wake, so that one reading serves them all.
func (w *waiter) tick(pace time.Duration) time.Time {
	return w.session.Began.Add(time.Since(w.session.Began).Truncate(pace) + pace)
}

// nextLook sleeps until the crowd's next look, and returns its time.
func (w *waiter) nextLook(ctx context.Context) time.Time {
	since := w.tick(max(w.crowdPace(), time.Microsecond))
	step.Sleep(ctx, time.Until(since))
	return since
}

// rest sleeps until it is time to look again, and says at what, and how fresh that must be.
func (w *waiter) rest(ctx context.Context, f *facts.Zone, v plan.Verdict, awaited bool, news <-chan struct{}) (since time.Time, stale facts.Kind, ok bool) {
	look, pace := w.session.Look, max(w.pace(v), w.crowdPace())
	if v.Service == smfx.ManifestImport && v.Watch == facts.Services {
		waited := time.Since(w.began)
		if look.AwaitImport(ctx, f, min(max(2*time.Second, waited/2), f.World.Policy.ServiceTimeout-waited)) {
			return time.Now(), v.Watch, true
		}
	}
	if v.Need != facts.NeedService {
		look.Watching(-1)
		defer look.Watching(1)
	}
	since = w.tick(pace)
	onBoard := v.Need == facts.NeedDependency && (awaited || v.Watch == facts.Dependents)
	if onBoard {
		timer := time.NewTimer(max(time.Until(since), 100*time.Millisecond))
		defer timer.Stop()
		select {
		case <-news:
		case <-timer.C:
		case <-ctx.Done():
		}
		since = time.Now()
	} else {
		step.Sleep(ctx, time.Until(since))
	}
	// What the wait does not concern is read now and then, and before any step.
	every := max(time.Second, 20*pace)
	if onBoard || v.Stalled != nil {
		every = sweep
	}
	if stale = v.Watch; since.Sub(w.lookedAtAll) > every {
		w.lookedAtAll, stale = since, f.Known
	}
	return since, stale, ctx.Err() == nil
}

// note lets status say since when, and tell of a wait that only trying reveals. Without the note it only says less.
func (w *waiter) note(f *facts.Zone, v plan.Verdict) {
	folder := w.session.setup.Host.Notes.Waiting
	note := facts.LastWait{Of: f.Record.ID, Need: v.Need, Reason: v.Reason, Advice: v.Advice, Since: host.Uptime(), Stalled: v.Stalled != nil}
	if old := folder.Hint(f.Name()); old.Of == note.Of && old.Need == note.Need {
		note.Since = old.Since
	}
	_ = folder.Put(f.Name(), note)
}

func (w *waiter) end(zone string) {
	_ = w.session.Local(func() error {
		w.session.setup.Host.Notes.Waiting.Clear(zone)
		return nil
	})
}
