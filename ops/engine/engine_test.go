package engine

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// setupOn has a ledger and a run_dir of its own. A sandbox of "" is a host without any command.
func setupOn(t *testing.T, sandbox string) Setup {
	t.Helper()
	dir := t.TempDir()
	runDir, err := host.OpenRunDir(filepath.Join(dir, "run"))
	must(t, err)
	l := ledger.New(ledger.Options{Paths: []string{dir}, LockFile: runDir.Path("ledger.lock")})
	_, err = l.Init(t.Context(), []string{dir}, ledger.Plain)
	must(t, err)
	runner := run.New(dir, run.Timeouts{})
	if sandbox != "" {
		runner = testhost.Runner(sandbox)
	}
	t.Cleanup(runner.Close)
	return Setup{
		Ledger: l, Boot: "now", Parallel: 4, Policy: facts.Policy{ServiceTimeout: time.Minute, StopTimeout: time.Minute},
		Host: observe.Host{Runner: runner, ZFS: zfsx.New(runner), Zones: zonex.New(runner, sandbox), SMF: smfx.New(runner), RunDir: runDir, Notes: notes.In(runDir)},
	}
}

// diary keeps the order of things that happen side by side.
type diary struct {
	mu    sync.Mutex
	lines []string
}

func (d *diary) add(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines = append(d.lines, line)
}

// step changes something locally, and then returns each error in turn.
func (d *diary) step(name string, errs ...error) step.Step {
	return step.New(step.Kind(name), "", func(_ context.Context, h *step.Host) (err error) {
		_ = h.Effects.Local(func() error { d.add(name); return nil })
		if len(errs) > 0 {
			err, errs = errs[0], errs[1:]
		}
		return err
	})
}

var lookAgain = step.Stage{{{Kind: step.LookAgain}}}

func TestAFailureEndsItsChainAndThePlanButNotItsNeighbours(t *testing.T) {
	ctx, s := Begin(t.Context(), setupOn(t, ""), Request{})
	var d diary
	broken := errors.New("it broke")
	outcome := s.Executor.Run(ctx, "z", step.Stages{
		{{d.step("busy", zfsx.ErrBusy, zfsx.ErrBusy)}},
		{{d.step("fails", broken), d.step("follows it")}, {d.step("beside"), d.step("goes on")}},
		{{d.step("later")}},
	})
	if slices.Sort(d.lines); strings.Join(d.lines, ",") != "beside,busy,busy,busy,fails,goes on" || !errors.Is(outcome.Err(), broken) || len(outcome.Done) != 3 {
		t.Errorf("ran %q: %+v", d.lines, outcome)
	}
}

func TestARealRunEndsWhereADryRunGoesOnAndChangesNothing(t *testing.T) {
	for _, dry := range []bool{false, true} {
		setup := setupOn(t, "")
		ctx, s := Begin(t.Context(), setup, Request{DryRun: dry})
		var d diary
		add := step.New("add", "", func(ctx context.Context, h *step.Host) error {
			return h.Effects.Amend(ctx, "added", func(d *facts.Draft) error { d.Put(plan.NewIntent(spec.Zone{Name: "z"}, "Z", "now")); return nil })
		})
		must(t, s.Executor.Run(ctx, "z", step.Stages{{{d.step("first"), add}}, lookAgain, {{d.step("second")}}}).Err())
		seen, err := s.World(ctx)
		must(t, err)
		stored, err := setup.Ledger.Read(ctx)
		must(t, err)
		got := []int{len(d.lines), len(s.Executor.Forecast("z")), len(seen.Ledger.Records), len(stored.Records)}
		if want := map[bool][]int{false: {1, 0, 1, 1}, true: {0, 3, 1, 0}}[dry]; !slices.Equal(got, want) || s.Journal.Changed() == dry {
			t.Errorf("dry run %v: local changes, forecasts, records seen and stored are %v, want %v", dry, got, want)
		}
	}
}

func TestALockIsHeldOnlyWhileAStepNeedsIt(t *testing.T) {
	setup := setupOn(t, "")
	ctx, s := Begin(t.Context(), setup, Request{})
	var held []bool
	look := step.New("look", "", func(context.Context, *step.Host) error {
		held = append(held, setup.Host.RunDir.Held("shared"))
		return nil
	})
	stages := step.Stages{{{look.Under("shared")}}, {{look}}}
	locks, err := s.Executor.locks.forSteps(ctx, stages)
	must(t, err)
	outcome, err := s.Executor.RunIfFree(ctx, "shared", func() (step.Stages, error) { return stages, nil })
	if err != nil || len(outcome.Done) > 0 {
		t.Errorf("under another's lock: %+v, %v", outcome, err)
	}
	if s.Executor.run(ctx, "z", stages, locks, func() bool { return true }); !slices.Equal(held, []bool{true, false}) {
		t.Errorf("held: %v", held)
	}
}

func TestAStalledStepBacksOff(t *testing.T) {
	var w waiter
	mount := step.New("mount", "p", nil)
	due, stalled := plan.Verdict{Stages: step.Sequence(mount)}, plan.Verdict{Stalled: &mount}
	var pauses []time.Duration
	for range 7 {
		if w.orStalled(stalled); len(w.orStalled(due).Stages) > 0 {
			t.Fatal("it is tried again at once")
		}
		if w.retry = time.Now(); len(w.orStalled(due).Stages) == 0 {
			t.Fatal("it is never tried again")
		}
		pauses = append(pauses, w.pause)
	}
	if !slices.IsSorted(pauses) || pauses[0] != firstStall || pauses[6] != longestStall {
		t.Errorf("the pauses are %v", pauses)
	}
}

func TestACommandThatFailsAsBeforeIsLoggedOnce(t *testing.T) {
	j := newJournal(nil, "now", Request{})
	busy, done := run.Report{Command: "zfs destroy p/a", Exit: 1, Stderr: "busy"}, run.Report{Command: "zfs destroy p/a"}
	if got := []bool{j.ended("z", busy), j.ended("z", busy), j.ended("y", busy), j.ended("z", done)}; !slices.Equal(got, []bool{true, false, true, true}) {
		t.Errorf("logged: %v", got)
	}
}

func TestZonesStartInOrderAndStopInReverse(t *testing.T) {
	setup := setupOn(t, testhost.Sandbox(t, sim.Options{Plain: true}))
	converge := func(want ledger.Want, word string) (order []string) {
		var d diary
		ctx, s := Begin(t.Context(), setup, Request{OnEvent: func(e report.Event) {
			if e.Kind == report.StepBegan && e.Text == word {
				d.add(e.Zone)
			}
		}})
		asked, err := s.Amend(ctx, func(d *facts.Draft) error {
			for name, after := range map[string][]string{"a": {"b"}, "b": {"c"}, "c": nil} {
				d.Edit(name, func(r *ledger.Record) {
					if r.ID == "" {
						r.Intent = plan.NewIntent(spec.Zone{Name: name, Brand: "sparse", Root: spec.Keep, After: after}, ledger.NewID(), "now")
					}
					r.Want = want
				})
			}
			return nil
		})
		must(t, err)
		result, err := s.Converge(ctx, Job{Asked: asked, Mode: facts.Mode{Actor: facts.Operator}})
		if must(t, err); result.Outcome() != report.Done {
			t.Fatalf("%+v", result)
		}
		return d.lines
	}
	if got := slices.Concat(converge(ledger.Running, "boot"), converge(ledger.Stopped, "shut down")); strings.Join(got, "") != "cbaabc" {
		t.Errorf("the order is %v", got)
	}
}
