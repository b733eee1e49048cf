package plan_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

func TestAFailedStepIsNeverTriedAgainBlindly(t *testing.T) {
	unmounted := Edit("p/zone", func(d *zfsx.Dataset) { d.Mounted = false })
	left := All(Stopped, Freed, ReadyRoot, Edit(Root, func(d *zfsx.Dataset) { d.Mounted = true }))
	for name, c := range map[string]struct {
		before, after Change
		err           error
		want          string
	}{
		"nothing explains it":       {installed, installed, ErrBroken, "failed"},
		"a command fails":           {installed, installed, &run.Error{Command: "zoneadm boot", Exit: 1}, "failed"},
		"the pool has gone":         {installed, PoolAway, ErrBroken, "wait for pool"},
		"another has done it":       {installed, Up, zonex.ErrState, "running"},
		"it seems done":             {installed, Up, ErrBroken, "failed"},
		"it was planned too early":  {installed, installed, step.ErrStale, "boot"},
		"the ledger is out":         {installed, installed, ledger.ErrLocked, "wait for ledger"},
		"a mount is turned down":    {unmounted, unmounted, ErrBroken, "wait for mount"},
		"the service is unknown":    {installed, installed, smfx.ErrNoService, "failed"},
		"cleanup is busy":           {left, left, zfsx.ErrBusy, "wait for busy"},
		"cleanup fails":             {left, left, ErrBroken, "stopping"},
		"a snapshot is come across": {left, All(left, Held(Root)), zfsx.ErrHasChildren, "wait for busy"},
	} {
		steps := plan.Next(New(c.before).Zone).Stages.Steps()
		h := New(c.after)
		if v := plan.Review(h.Zone, &step.Failure{Step: steps[len(steps)-1], Err: c.err}, plan.Next(h.Zone)); Summary(v) != c.want {
			t.Errorf("%s: %s (%s), want %s", name, Summary(v), v.Reason, c.want)
		}
	}
}

func TestOvertaken(t *testing.T) {
	keptData := func(h *Host) { h.World.Ledger.Shared[Volume] = ledger.Shared{Kind: ledger.Kept} }
	for name, c := range map[string]struct {
		asked, now Change
		want       string
	}{
		"a launch stands":           {All(), Replaced, ""},
		"a launch, then a stop":     {All(), Stopped, "stopped"},
		"a launch, then rm":         {All(), NoRecord, "removed"},
		"a launch, then a new spec": {All(), func(h *Host) { h.Record.Revision++ }, "changed"},
		"a stop, then a launch":     {Stopped, All(), "launched"},
		"a stop, then rm":           {Stopped, NoRecord, ""},
		"a purge, then keep-data":   {PurgeDue, KeepData, "--keep-data"},
		"keep-data, then a purge":   {All(KeepData, HasData), NoRecord, "--purge"},
		"keep-data, by another":     {All(KeepData, HasData), All(NoRecord, keptData), ""},
		"which has finished":        {All(PurgeDue, HasData), All(NoRecord, keptData), "--keep-data"},
	} {
		if got := plan.Overtaken(New(c.asked).Record, New(c.now).World.Ledger, New(c.asked).Storage); !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestStatusSaysHowThingsStand(t *testing.T) {
	busy := Change(func(h *Host) { h.Activity.Busy = true })
	for name, c := range map[string]struct {
		host           Change
		state          facts.State
		outcome        report.Outcome
		reason, advice string
	}{
		"running":       {Up, facts.Running, report.Done, "", ""},
		"down":          {installed, facts.Stopped, report.StillWaiting, "nothing keeps it", "sledctl replay"},
		"half down":     {All(ReadyRoot, Zone(zonex.Down)), facts.Stopped, report.StillWaiting, "has it as down", "sledctl replay"},
		"in hand":       {All(installed, busy), facts.Starting, report.StillWaiting, plan.InOtherHands, ""},
		"paused":        {All(installed, func(h *Host) { h.Record.Pause = &ledger.Pause{By: "me", Reason: "why"} }), facts.Stopped, report.StillWaiting, "by me: why", "sledctl resume db"},
		"exported":      {All(PoolAway, func(h *Host) { h.Importable = []zfsx.Importable{{GUID: Pool.GUID}} }), facts.Waiting, report.StillWaiting, "not imported", "sledctl replay"},
		"unmounted":     {Edit("p/zone", func(d *zfsx.Dataset) { d.Mounted = false }), facts.Waiting, report.StillWaiting, "not mounted", "sledctl replay"},
		"stalled":       {All(installed, func(h *Host) { h.Activity.Wait = facts.LastWait{Stalled: true, Need: facts.NeedIdle, Reason: "no"} }), facts.Waiting, report.StillWaiting, "no", ""},
		"behind a gate": {afterDNS, facts.Waiting, report.StillWaiting, "after dns", "launch it"},
		"drifted":       {All(Up, Service(smfx.Online, "1"), func(h *Host) { h.Mode.Verify = true }), facts.Starting, report.StillWaiting, "config/port", "--verify"},
		"maintenance":   {All(Up, Service(smfx.Maintenance, "80"), func(h *Host) { h.Mode.Explain = true }), facts.Failed, report.Failed, "maintenance", "sledctl logs db"},
		"no attr":       {All(Up, Strangers), facts.Failed, report.Refused, zonex.OwnerAttr, "sledctl adopt db"},
		"half stopped":  {All(Stopped, ReadyRoot), facts.Stopping, report.StillWaiting, "cleanup is pending", "sledctl gc"},
		"half purged":   {All(PurgeDue, HasData, installed), facts.Stopping, report.StillWaiting, "purge is unfinished", "--purge"},
		"stopped":       {All(Stopped, Freed), facts.Stopped, report.Done, "", ""},
	} {
		h := New(c.host, As(facts.Viewer))
		r := plan.Report(h.Zone, plan.Next(h.Zone))
		if r.State != c.state || r.Outcome != c.outcome || !strings.Contains(r.Reason, c.reason) || !strings.Contains(r.Advice, c.advice) {
			t.Errorf("%s: %s, %s: %s; %s", name, r.State, r.Outcome, r.Reason, r.Advice)
		}
	}
}

func TestAReportCountsEachByteOnceAndMasksSecrets(t *testing.T) {
	used := func(name string, bytes uint64) Change { return Edit(name, func(d *zfsx.Dataset) { d.Used = bytes }) }
	h := New(Up, HasData, used(Root, 1), used(Parent, 20), used(Volume, 10), Service(smfx.Online, "80"),
		Spec(func(z *spec.Zone) {
			z.Services[0].Properties[0] = spec.Property{Name: "a/b", Values: []string{"hunter22"}, Secret: true}
		}))
	if r := plan.Report(h.Zone, plan.Blocked(ledger.Running, facts.Fail("it said hunter22"))); r.UsedBytes != 21 || r.Reason != "it said "+run.Masked {
		t.Errorf("%+v", r)
	}
}

func TestWhatADependentWaitsFor(t *testing.T) {
	for name, c := range map[string]struct {
		host Change
		busy bool
		want facts.Dependency
	}{
		"running":                {Up, false, facts.Dependency{}},
		"down":                   {installed, false, facts.Dependency{Problem: "is not running", Cause: "db is not running"}},
		"down, in a dry run":     {All(installed, func(h *Host) { h.Mode.Forecast = true }), false, facts.Dependency{}},
		"being made afresh":      {Foreign(Root), true, facts.Dependency{Problem: "is starting", Outlook: facts.InProgress}},
		"failed":                 {failed, false, facts.Dependency{Problem: "has failed", Cause: "db has failed", Outlook: facts.NeedsOperator, Down: facts.DownFailed}},
		"stopped":                {All(Stopped, Freed), false, facts.Dependency{Problem: "is stopped", Cause: "db is stopped", Outlook: facts.NeedsOperator, Down: facts.DownOnPurpose}},
		"failed, then stopped":   {All(failed, Stopped, Freed), false, facts.Dependency{Problem: "is stopped", Cause: "db is stopped", Outlook: facts.NeedsOperator, Down: facts.DownOnPurpose}},
		"stopped, its pool away": {All(Stopped, PoolAway), false, facts.Dependency{Problem: "is stopping", Cause: "db is stopping", Outlook: facts.NeedsOperator, Down: facts.DownOnPurpose}},
		"waiting for its pool":   {PoolAway, false, facts.Dependency{Problem: "is waiting", Cause: "pool p is not imported", Down: facts.DownWithPool}},
	} {
		h := New(c.host, As(facts.Dependent))
		if c.want.Name = "db"; plan.AsDependency(h.Zone, plan.Next(h.Zone), c.busy) != c.want {
			t.Errorf("%s: %+v", name, plan.AsDependency(h.Zone, plan.Next(h.Zone), c.busy))
		}
	}
}

func TestVerdictsOfTheEngine(t *testing.T) {
	if v := plan.Blocked(ledger.Running, facts.Wait(facts.NeedLock, 0, "held").Expect(facts.InProgress)); v.State != facts.Starting || v.NeedsLock() {
		t.Errorf("a lock that is held: %+v", v)
	}
	if v := plan.Interrupted(ledger.Stopped, plan.Verdict{}); v.State != facts.Stopping {
		t.Errorf("an interrupted stop: %+v", v)
	}
	if v := plan.Interrupted(ledger.Removed, plan.Gone()); v.State != facts.Stopped {
		t.Errorf("a stop that had finished: %+v", v)
	}
}
