package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
)

// Judge reads what the planner asks for, until that has a verdict.
type Judge struct {
	look  *observe.Observer
	board *board
	// job is the one under way, if any.
	job atomic.Pointer[Job]
	// others has, for each mode, the zones and sets as those who start after them see them.
	others map[facts.Mode]*observe.Sources[facts.Dependency]
}

func newJudge(ctx context.Context, look *observe.Observer) *Judge {
	j := &Judge{look: look, board: newBoard(), others: map[facts.Mode]*observe.Sources[facts.Dependency]{}}
	for _, mode := range []facts.Mode{{}, {Forecast: true}, {Forecast: true, Cold: true}} {
		mode.Actor = facts.Dependent
		j.others[mode] = observe.NewSources(func(name string) (facts.Dependency, error) { return j.readDependency(ctx, name, mode) })
	}
	return j
}

// Verdict is the planner's on one zone.
func (j *Judge) Verdict(ctx context.Context, f *facts.Zone, since time.Time) plan.Verdict {
	return j.until(ctx, f, since, plan.Next)
}

func (j *Judge) until(ctx context.Context, f *facts.Zone, since time.Time, decide func(*facts.Zone) plan.Verdict) plan.Verdict {
	for {
		v := decide(f)
		if v.Asks() == 0 {
			return v
		}
		j.Gather(ctx, f, v.Asks(), since)
	}
}

// Answer reads what a check asks for, and returns what it then says.
func (j *Judge) Answer(ctx context.Context, f *facts.Zone, since time.Time, check func(*facts.Zone) *facts.Obstacle) *facts.Obstacle {
	for {
		o := check(f)
		if !o.Is(facts.Unread) {
			return o
		}
		j.Gather(ctx, f, o.Watch, since)
	}
}

// Gather reads facts from the host, and from the other zones' verdicts.
func (j *Judge) Gather(ctx context.Context, f *facts.Zone, kinds facts.Kind, since time.Time) {
	j.look.Gather(run.WithSecrets(ctx, f.Secrets()), f, kinds, since)
	if kinds&facts.Dependents != 0 {
		f.Dependents = j.dependents(f)
	}
	if kinds&facts.Dependencies != 0 {
		var err error
		if f.Dependencies, err = j.dependencies(ctx, f, since); err != nil {
			f.Fail(facts.Dependencies, err)
		}
	}
}

// Each calls visit, side by side, with the facts of each record, of which none are read yet.
func (j *Judge) Each(world facts.World, records []*ledger.Record, mode facts.Mode, visit func(i int, f *facts.Zone)) {
	j.look.Watching(len(records))
	defer j.look.Watching(-len(records))
	var wg sync.WaitGroup
	var gate observe.Gate
	for i, record := range records {
		wg.Go(func() {
			defer gate.Enter(record)()
			visit(i, facts.New(world, record, mode))
		})
	}
	wg.Wait()
}

// dependencies asks the host nothing while this process is still working on one of them.
func (j *Judge) dependencies(ctx context.Context, f *facts.Zone, since time.Time) ([]facts.Dependency, error) {
	awaited := f.Awaited()
	dependencies := make([]facts.Dependency, len(awaited))
	var unknown []int
	for i, name := range awaited {
		var known bool
		if dependencies[i], known = j.board.dependency(f.World.Ledger, name); !known || f.Mode.Forecast {
			unknown = append(unknown, i)
		} else if dependencies[i].Problem != "" && dependencies[i].Down != facts.DownOnPurpose && !facts.IsSet(f.Record.Intent) {
			return dependencies[i : i+1], nil
		}
	}
	others := j.others[facts.Mode{Actor: facts.Dependent, Forecast: f.Mode.Forecast, Cold: f.Mode.Cold}]
	for _, i := range unknown {
		others.Prefetch(awaited[i], since)
	}
	for _, i := range unknown {
		var err error
		if dependencies[i], err = others.Get(ctx, awaited[i], since); err != nil {
			return nil, err
		}
	}
	return dependencies, nil
}

// readDependency judges a zone, or a set with all its members.
func (j *Judge) readDependency(ctx context.Context, name string, mode facts.Mode) (facts.Dependency, error) {
	since := time.Now()
	world, err := j.look.World(ctx, since)
	if err != nil {
		return facts.Dependency{}, err
	}
	records := withMembers(world.Ledger, name)
	if records == nil {
		return facts.Dependency{Name: name, Problem: "is not in the ledger", Cause: name + " is not in the ledger", Outlook: facts.NeedsOperator, Down: facts.DownOnPurpose}, nil
	}
	states := make([]facts.Dependency, len(records))
	j.Each(world, records, mode, func(i int, f *facts.Zone) {
		// Asked before and after, so that work which ends meanwhile is not taken for its result.
		busy := j.look.Busy(f.Name())
		v := j.Verdict(ctx, f, since)
		// A dry run may count only on what this command would start.
		if job := j.job.Load(); job != nil && !job.covers(f.Record) {
			f.Mode.Forecast = false
		}
		states[i] = plan.AsDependency(f, v, busy || v.State != facts.Running && j.look.Busy(f.Name()))
	})
	return firstProblem(name, states), nil
}

func withMembers(state *ledger.State, name string) []*ledger.Record {
	switch record := state.Records[name]; {
	case record == nil:
		return nil
	case facts.IsSet(record.Intent):
		return append([]*ledger.Record{record}, facts.Members(state, name)...)
	default:
		return []*ledger.Record{record}
	}
}

// firstProblem speaks for a zone, or for a set and its members.
func firstProblem(name string, states []facts.Dependency) facts.Dependency {
	i := slices.IndexFunc(states, func(d facts.Dependency) bool { return d.Problem != "" && d.Down != facts.DownOnPurpose })
	if i < 0 {
		i = slices.IndexFunc(states, func(d facts.Dependency) bool { return d.Problem != "" })
	}
	if i < 0 {
		return facts.Dependency{Name: name}
	}
	d := states[i]
	if d.Name != name {
		d.Name, d.Problem = name, fmt.Sprintf("has a zone, %s, that %s", d.Name, d.Problem)
	}
	return d
}

// dependents are the zones that come after this one, are still up, and that some command is stopping.
func (j *Judge) dependents(f *facts.Zone) (dependents []facts.Dependency) {
	if f.Mode.Forecast {
		return nil
	}
	for name, record := range f.World.Ledger.Records {
		if record.Want != ledger.Running && len(record.Spec.After) > 0 && f.Zones[name].State.InKernel() &&
			plan.Follows(f.World.Ledger, record, f.Record) && (j.board.inProgress(name) || j.look.Busy(name)) {
			dependents = append(dependents, facts.Dependency{Name: name})
		}
	}
	slices.SortFunc(dependents, func(a, b facts.Dependency) int { return strings.Compare(a.Name, b.Name) })
	return dependents
}
