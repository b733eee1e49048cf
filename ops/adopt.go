package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// errNothingThere is a spec of which the host has neither zone nor dataset.
var errNothingThere = errors.New("the host has no zone or dataset of it")

// adoption is what a run of adopt has found so far.
type adoption struct {
	session *engine.Session
	host    plan.Survey
	sets    []ledger.Intent
	zones   []*facts.Zone
}

// Adopt takes the zones and datasets that match the specs into the ledger. It
// neither starts nor restarts anything, and takes all of them or none.
func (e *Engine) Adopt(ctx context.Context, request Request, specs []spec.Zone) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (_ *report.Result, err error) {
		a := &adoption{session: s}
		if a.host, err = survey(ctx, s, s.Began); err != nil {
			return nil, err
		}
		// What a pool holds that could not be listed would be left out, or placed elsewhere.
		if err := unlisted(a.host.Storage); err != nil {
			return nil, err
		}
		if specs, err = WithDefaults(a.host.World.Ledger.Host, specs); err != nil {
			return nil, err
		}
		var errs []error
		for _, zone := range specs {
			if err := a.find(ctx, zone); errors.Is(err, errNothingThere) {
				s.Journal.Warn("%s was not adopted: %v; sledctl launch makes it", zone.Name, err)
			} else {
				errs = append(errs, err)
			}
		}
		var adopted []string
		for _, f := range a.zones {
			adopted = append(adopted, f.Name())
		}
		if err := errors.Join(append(errs, e.refuseSledAgent(ctx, adopted), e.refuseOrphaning(ctx, a.zones))...); err != nil {
			return nil, err
		}
		if len(adopted) == 0 {
			return nil, refusedf("refused: the host has no zone or dataset of any of these specs\n  sledctl launch makes them")
		}
		var changed map[string]bool
		// The zones are locked, so that no replay judges them half tagged.
		if err := s.Executor.WithZones(ctx, adopted, func() (err error) { changed, err = a.claim(ctx); return err }); err != nil {
			return nil, err
		}
		if !request.DryRun {
			return e.statusAfter(ctx, s, Selection{Names: adopted}, changed)
		}
		result := &report.Result{}
		for _, f := range a.zones {
			zone := plan.Report(f, plan.Verdict{Want: f.Record.Want, State: facts.State(f.Record.Want)})
			zone.Reason = "it would be adopted; autoboot is then off, and a stop deletes its VNICs"
			zone.Changed, zone.Steps = changed[zone.Name], s.Executor.Forecast(zone.Name)
			result.Add(zone)
		}
		return result, nil
	})
}

// refuseOrphaning keeps a zone's autoboot until something else will start it.
func (e *Engine) refuseOrphaning(ctx context.Context, zones []*facts.Zone) error {
	i := slices.IndexFunc(zones, func(f *facts.Zone) bool {
		return f.Config.Properties["autoboot"] == "true" && f.Spec.OnBoot != spec.StopOnBoot && !f.OwnsZone()
	})
	if i < 0 {
		return nil
	}
	if enabled, err := e.isEnabled(ctx, smfx.ReplayService); enabled || err != nil {
		return err
	}
	return refusedf("%[1]s: refused: adopting turns its autoboot off, and %[2]s, which then starts it at boot, is not enabled\n"+
		"  svcadm enable %[2]s; if something else runs sledctl replay at boot: zonecfg -z %[1]s set autoboot=false", zones[i].Name(), smfx.ReplayService)
}

func (a *adoption) find(ctx context.Context, zone spec.Zone) error {
	record := a.host.World.Ledger.Records[zone.Name]
	isNew := record == nil
	if isNew {
		record = &ledger.Record{Intent: plan.NewIntent(zone, ledger.NewID(), a.host.World.Boot)}
	} else if spec.Diff(record.Spec, zone) != "" || record.Want == ledger.Removed {
		return refusedf("%s: refused: it is in the ledger with another spec, or is being removed\n  sledctl ledger export prints the recorded spec", zone.Name)
	}
	if zone.IsSet() {
		return a.findSet(ctx, record.Intent, isNew)
	}
	return a.match(ctx, *record)
}

// findSet looks on each pool. Nothing on the host says which index a member
// had, so it gets the first that fits; running zones, which show most, go first.
func (a *adoption) findSet(ctx context.Context, set ledger.Intent, isNew bool) error {
	placer := plan.NewPlacer(a.host.World, a.host.Storage)
	found := len(a.zones)
	for _, member := range facts.Members(a.host.World.Ledger, set.Name) {
		if err := a.match(ctx, *member); err != nil && !errors.Is(err, errNothingThere) {
			return err
		}
	}
	pools := placer.Vacant(set)
	last := len(set.Seats) + len(a.host.Storage.Imported)
	for _, running := range []bool{true, false} {
		for _, pool := range pools {
			var objection error
			taken := facts.SeatOf(set, pool.GUID) >= 0
			for index := plan.FreeIndex(set, 1); index <= last && !taken; index = plan.FreeIndex(set, index+1) {
				member, o := placer.Member(set, pool, index)
				zone, exists := a.host.Zones[member.Name]
				if holder, _ := a.host.Storage.Holder(zone.Path); o != nil || (zone.State == zonex.Running) != running || exists && holder.GUID != pool.GUID {
					continue
				}
				member.Root, member.Volumes = "", nil
				err := a.match(ctx, ledger.Record{Intent: member})
				if taken = err == nil; taken {
					set = plan.WithPool(set, pool, index)
				} else if !errors.Is(err, errNothingThere) {
					objection = cmp.Or(objection, err)
				}
			}
			if !taken && objection != nil {
				return objection
			}
		}
	}
	members := a.zones[found:]
	if len(members) == 0 {
		return errNothingThere
	}
	if isNew && !slices.ContainsFunc(members, func(f *facts.Zone) bool { return f.Record.Want == ledger.Running }) {
		set.Want = ledger.Stopped
	}
	a.sets = append(a.sets, set)
	return nil
}

// match adds the facts of the record that would describe what the host has.
func (a *adoption) match(ctx context.Context, record ledger.Record) error {
	config, err := a.session.Look.Config(ctx, record.Name)
	if err != nil {
		return unknown(err)
	}
	isNew := record.Root == ""
	if isNew {
		var o *facts.Obstacle
		if record.Intent, o = a.host.Locate(record.Intent, config); o != nil {
			return refusal(record.Name, o)
		}
	}
	if len(a.host.Storage.Present(record.Intent)) == 0 {
		return errNothingThere
	}
	f := facts.New(a.host.World, &record, facts.Mode{Actor: facts.Operator})
	f.Storage, f.Zones, f.Links, f.Config, f.Known = a.host.Storage, a.host.Zones, a.host.Links, config, facts.Basics|facts.Links
	// A recorded zone on its own root has only lost its attr; what else differs is drift.
	if root := f.Root(); isNew || root == nil || root.Mountpoint != f.Listed().Path {
		if o := a.session.Judge.Answer(ctx, f, time.Now(), plan.Mismatch); o.Is(facts.Unmet) {
			return unknown(fmt.Errorf("%s: %s", record.Name, o.Reason))
		} else if o != nil {
			return refusal(record.Name, o)
		}
	}
	a.zones = append(a.zones, f)
	return nil
}

// claim records the intents and then tags what they name. It returns the names that it has changed.
func (a *adoption) claim(ctx context.Context) (map[string]bool, error) {
	d, err := a.session.Amend(ctx, func(d *facts.Draft) error {
		if d.Before.Generation != a.host.World.Ledger.Generation {
			return refusedf("refused: the ledger changed while the host was being read; run adopt again")
		}
		for _, set := range a.sets {
			d.Put(set)
		}
		for _, f := range a.zones {
			d.Edit(f.Name(), func(r *ledger.Record) {
				if r.ID == "" && f.Record.Want == ledger.Stopped {
					r.Freed = f.Record.Launches
				}
				r.Intent, r.Progress = f.Record.Intent, plan.Adopted(f, r.Progress)
			})
		}
		return consistent(ctx, a.session, d)
	})
	if err != nil {
		return nil, err
	}
	changed := maps.Clone(d.Touched)
	for _, f := range a.zones {
		outcome := a.session.Executor.Run(a.session.Journal.Reporting(ctx, f.Name()), f.Name(), step.Sequence(plan.Claim(f)...))
		if err := outcome.Err(); err != nil {
			return nil, fmt.Errorf("%s is recorded but not wholly tagged; run adopt again: %w", f.Name(), err)
		} else if len(outcome.Done) > 0 {
			changed[f.Name()] = true
		}
	}
	return changed, nil
}
