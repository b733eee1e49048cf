package ops

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// Export returns the recorded specs: a set's once, and none that is being removed. Each says which of its zones are stopped or paused.
func (e *Engine) Export(ctx context.Context, selection Selection) ([]spec.Zone, error) {
	state, err := e.Ledger.Read(ctx)
	if err != nil {
		return nil, err
	}
	records, err := selection.resolve(state)
	var specs []spec.Zone
	seen := map[string]bool{}
	for _, record := range records {
		if record.Want == ledger.Removed {
			continue
		} else if set := state.Records[record.Set]; set != nil {
			record = set
		}
		if !seen[record.Name] {
			specs, seen[record.Name] = append(specs, withStanding(facts.World{Ledger: state, Boot: e.boot}, record)), true
		}
	}
	return specs, err
}

// withStanding is the record's spec, with what is stopped or paused. A set's name stands for all its
// zones, since on another host they may have other names.
func withStanding(world facts.World, record *ledger.Record) spec.Zone {
	zone := record.Spec
	family := append([]*ledger.Record{record}, facts.Members(world.Ledger, record.Name)...)
	family = slices.DeleteFunc(family, func(r *ledger.Record) bool { return r.Want == ledger.Removed })
	listed := func(is func(*ledger.Record) bool) []*ledger.Record {
		some := slices.DeleteFunc(slices.Clone(family), func(r *ledger.Record) bool { return !is(r) })
		if len(some) == len(family) {
			return some[:min(1, len(some))]
		}
		return facts.Without(some, record)
	}
	for _, r := range listed(func(r *ledger.Record) bool { return r.Want == ledger.Stopped || world.Lapsed(r.Intent) }) {
		zone.Stopped = append(zone.Stopped, r.Name)
	}
	for _, r := range listed(func(r *ledger.Record) bool { return r.Pause != nil }) {
		zone.Paused = facts.With(zone.Paused, r.Name, spec.Literal(r.Pause.Reason))
	}
	return zone
}

// keepStanding leaves down, in a draft that would start them, the zones that their specs list as stopped or paused.
// A zone that is up, or was to run already, is never stopped for it.
func keepStanding(d *facts.Draft, specs []spec.Zone, who string, onHost map[string]zonex.Zone) {
	for _, zone := range specs {
		if len(zone.Stopped)+len(zone.Paused) == 0 || d.Record(zone.Name) == nil {
			continue
		}
		for _, record := range append(facts.Members(d.World.Ledger, zone.Name), d.Record(zone.Name)) {
			old := d.Before.Records[record.Name]
			reason, paused := zone.Paused[record.Name]
			if !paused {
				reason, paused = zone.Paused[zone.Name]
			}
			stopped := slices.Contains(zone.Stopped, record.Name) || slices.Contains(zone.Stopped, zone.Name)
			if !stopped && !paused || old != nil && old.Want != ledger.Stopped && !d.World.Lapsed(old.Intent) {
				continue
			}
			d.Edit(record.Name, func(r *ledger.Record) {
				switch {
				case onHost[r.Name].State.InKernel():
				case old == nil:
					r.Want = ledger.Stopped
				case old.Revision == r.Revision:
					*r = *old
				default:
					r.Want, r.Launches, r.LaunchBoot, r.Grace = old.Want, old.Launches, old.LaunchBoot, old.Grace
				}
				if paused && r.Pause == nil {
					r.Pause = &ledger.Pause{Reason: spec.Text(reason), By: who}
				}
			})
			// A roll-out does not wait for a member that stays down.
			if set := d.Record(record.Set); set != nil && set.Rollout != nil {
				d.Edit(set.Name, func(r *ledger.Record) {
					r.Rollout = new(*r.Rollout)
					r.Rollout.Batch = facts.Without(r.Rollout.Batch, record.Name)
				})
			}
			if reflect.DeepEqual(old, d.Record(record.Name)) {
				delete(d.Touched, record.Name)
			}
		}
	}
}

// warnOfStanding says what keepStanding has left down, and which names it could not find.
func warnOfStanding(s *engine.Session, d *facts.Draft, specs []spec.Zone) {
	for _, zone := range specs {
		for _, name := range facts.Union(zone.Stopped, slices.Collect(maps.Keys(zone.Paused))) {
			switch record := d.Record(name); {
			case record == nil || name != zone.Name && record.Set != zone.Name:
				s.Journal.Warn("the spec of %s lists %s as stopped or paused, and has no such zone here; none was left down in its place", zone.Name, name)
			case record.Want != ledger.Running || d.World.Lapsed(record.Intent):
				s.Journal.Warn("%s is left down, as its spec lists it as stopped or paused; sledctl start %s starts it", name, facts.Quote(name))
			}
		}
	}
}
