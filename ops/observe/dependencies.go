package observe

import (
	"context"
	"fmt"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
)

// ZoneLock names the lock that whoever acts on a zone holds.
func ZoneLock(zone string) string { return "zone/" + zone }

// Busy reports whether some command is acting on the zone now.
func (o *Observer) Busy(zone string) bool { return o.RunDir.Held(ZoneLock(zone)) }

func (o *Observer) readDependencies(ctx context.Context, f *plan.Facts, since time.Time) ([]plan.Dependency, error) {
	shared := o.dependencies[plan.Mode{Rehearse: f.Mode.Rehearse, Cold: f.Mode.Cold}]
	for _, name := range f.Spec.After {
		shared.of(name).prefetch(since)
	}
	dependencies := make([]plan.Dependency, len(f.Spec.After))
	for i, name := range f.Spec.After {
		var err error
		if dependencies[i], err = shared.of(name).get(ctx, since); err != nil {
			return nil, err
		}
	}
	return dependencies, nil
}

// readDependency judges a zone, or a set with all its members.
func (o *Observer) readDependency(ctx context.Context, name string, mode plan.Mode) (plan.Dependency, error) {
	since := time.Now()
	world, err := o.world.get(ctx, since)
	if err != nil {
		return plan.Dependency{}, err
	}
	record := world.Ledger.Records[name]
	if record == nil {
		return plan.Dependency{Name: name, Obstacle: "is not in the ledger", Stuck: true}, nil
	}
	records := append([]*ledger.Record{record}, plan.Members(world.Ledger, name)...)
	_, verdicts := o.JudgeAll(ctx, world, records, mode, since)
	for i, v := range verdicts {
		wouldStart := mode.Rehearse && v.State == plan.Starting && (records[i].Pause == nil || !mode.Cold)
		if v.State == plan.Running || wouldStart {
			continue
		}
		dependency := plan.Dependency{Name: name, Obstacle: fmt.Sprintf("is %s", v.State)}
		dependency.Coming = v.Want == ledger.Running && (v.Coming || o.Busy(records[i].Name))
		paused := records[i].Pause != nil
		dependency.Stuck = !dependency.Coming && (v.Stuck || paused || v.Want != ledger.Running || v.State == plan.Failed)
		switch {
		case v.State == plan.Failed:
			dependency.Obstacle = "has failed"
		case dependency.Coming:
		case paused:
			dependency.Obstacle = "is paused and not running"
		case v.State == plan.Starting:
			dependency.Obstacle = "is not running"
		}
		if i > 0 {
			dependency.Obstacle = fmt.Sprintf("has a zone, %s, that %s", records[i].Name, dependency.Obstacle)
		}
		return dependency, nil
	}
	return plan.Dependency{Name: name}, nil
}
