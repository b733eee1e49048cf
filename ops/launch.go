package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/brand"
)

// Launch is what to start: specs, or else records of the ledger.
type Launch struct {
	Specs     []spec.Zone
	Selection Selection
	// Replace allows changes that need a new zone; Restart makes one regardless.
	Replace, Restart bool
	// Rollback returns what fails, and what waits for that, to the revision before.
	Rollback bool
	// Snapshot has each zone with state take one before it is changed.
	Snapshot bool
	// IfGeneration, unless nil, is the generation that the caller last saw.
	IfGeneration *uint64
}

// Launch records that zones are to run, and brings them up.
func (e *Engine) Launch(ctx context.Context, request Request, launch Launch) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		result, d, err := e.launch(ctx, s, launching{Launch: launch})
		if result == nil {
			return nil, err
		}
		if err == nil && ctx.Err() == nil && !request.DryRun {
			e.undoFailures(ctx, s, result, d, launch.Rollback)
			withdrawRejected(ctx, s, result, d)
		}
		warnOfOldImages(ctx, s, result, d)
		return result, err
	})
}

// launch records a launch or a rollback, and converges what that covers.
func (e *Engine) launch(ctx context.Context, s *engine.Session, l launching) (*report.Result, *facts.Draft, error) {
	mode := facts.Mode{Actor: facts.Operator, Retry: true, Rollback: l.back != nil}
	l.given, l.ids, l.showDiff = l.Specs, map[string]ledger.ID{}, s.Request.DryRun
	d, err := amend(ctx, s, mode, func(world facts.World, since time.Time) (_ edit, err error) {
		if l.Specs, err = WithDefaults(world.Ledger.Host, l.given); err != nil {
			return nil, err
		}
		// A first pass, on the ledger alone, refuses what it can and shows what to survey.
		l.survey, l.atOnce = launchSurvey{}, true
		preview := facts.NewDraft(world)
		if err := l.relaunch(preview); err != nil {
			return nil, err
		}
		if err := refuseDiskChanges(ctx, s, preview, since); err != nil {
			return nil, err
		}
		if l.survey, err = e.surveyFor(ctx, s, &l, preview, since); err != nil {
			return nil, err
		}
		return func(d *facts.Draft) error { return l.edit(ctx, s, d) }, l.tryEveryBatch(ctx, s, world, mode, since)
	})
	if err != nil {
		return nil, nil, err
	}
	warnOfRamdisk(s, d)
	warnOfStanding(s, d, l.given)
	result, err := converge(ctx, s, engine.Job{Names: l.selected, Asked: d, Mode: mode})
	if s.Request.DryRun {
		addDiffs(result.Sets, d)
		addDiffs(result.Zones, d)
	}
	return result, d, err
}

// tryEveryBatch refuses now what a roll-out would meet only at a later member.
func (l *launching) tryEveryBatch(ctx context.Context, s *engine.Session, world facts.World, mode facts.Mode, since time.Time) error {
	staged, whole := facts.NewDraft(world), facts.NewDraft(world)
	l.atOnce = false
	if err := l.relaunch(staged); err != nil || !slices.ContainsFunc(staged.Names(), func(name string) bool { return staged.Record(name).Rollout != nil }) {
		return err
	}
	all := *l
	all.atOnce = true
	if err := all.edit(ctx, s, whole); err != nil {
		return err
	}
	return preflight(ctx, s, whole, mode, since)
}

// WithDefaults fills in what the specs leave to the kind of host, and takes out what no record holds.
func WithDefaults(kind ledger.HostKind, specs []spec.Zone) ([]spec.Zone, error) {
	specs = slices.Clone(specs)
	for i, zone := range specs {
		var err error
		if specs[i], err = zone.Bare().WithDefaults(brand.Default(kind != ledger.Plain, len(zone.Images) > 0)); err != nil {
			return nil, Usagef("%s: %w", zone.Name, err)
		}
	}
	return specs, nil
}

// launching is a launch on its way into the ledger.
type launching struct {
	Launch
	// given are the specs as they were read.
	given  []spec.Zone
	survey launchSurvey
	// ids are those of the new records, the same in each pass.
	ids map[string]ledger.ID
	// selected are the names that the last pass covered.
	selected []string
	// showDiff has a refused change explained in full.
	showDiff bool
	// atOnce changes every member of a set, with no roll-out.
	atOnce bool
	// back, in a rollback, picks the revision that a zone or set returns to; nil leaves it out.
	back func(*facts.Draft, *ledger.Record) (*ledger.Revision, error)
	// unapplied has plan.Relaunch.Unapplied by name.
	unapplied map[string]*ledger.Record
}

func (l *launching) edit(ctx context.Context, s *engine.Session, d *facts.Draft) error {
	if err := l.relaunch(d); err != nil {
		return err
	}
	if err := refusals(plan.PlaceAll(d, l.selected, l.survey.storage, l.survey.keys)); err != nil {
		return err
	}
	// One that is not placed yet gets no further with the planner.
	for name := range d.Touched {
		if _, taken := l.survey.zones[name]; taken && d.Before.Records[name] == nil && !facts.Placed(d.Record(name).Intent) {
			return refusal(name, facts.Conflict("zone", name))
		}
	}
	keepStanding(d, l.given, s.Request.Who, nil)
	if l.Snapshot {
		if err := snapshotFirst(s, d, l.selected); err != nil {
			return err
		}
	}
	return consistent(ctx, s, d)
}

// relaunch makes the launch's changes but for placement.
func (l *launching) relaunch(d *facts.Draft) error {
	if seen, now := l.IfGeneration, d.Before.Generation; seen != nil && *seen != now {
		return refusedf("refused: the ledger is at generation %d, not %d\n  read it again with sledctl status", now, *seen)
	}
	l.selected = []string{}
	var errs []error
	if len(l.Specs) == 0 {
		records, err := l.Selection.resolve(d.World.Ledger)
		selected := namesOf(records)
		for _, record := range records {
			// A set sees to its members. One that is being removed stays so unless it is named.
			removed := record.Want == ledger.Removed
			if _, withSet := slices.BinarySearch(selected, record.Set); !removed && !withSet || removed && slices.Contains(l.Selection.Names, record.Name) {
				errs = append(errs, l.relaunchOne(d, record, nil))
			}
		}
		return errors.Join(append(errs, err)...)
	}
	for _, zone := range l.Specs {
		record := d.Record(zone.Name)
		if record == nil {
			if l.ids[zone.Name] == "" {
				l.ids[zone.Name] = ledger.NewID()
			}
			l.selected = append(l.selected, zone.Name)
			in := plan.NewIntent(zone, l.ids[zone.Name], d.World.Boot)
			in.Digests = l.survey.files[zone.Name]
			d.Put(in)
			continue
		}
		errs = append(errs, l.relaunchOne(d, record, &zone))
	}
	return errors.Join(errs...)
}

func (l *launching) relaunchOne(d *facts.Draft, record *ledger.Record, next *spec.Zone) error {
	how := plan.Relaunch{
		Spec: next, Replace: l.Replace, Afresh: l.Restart, Files: l.survey.files[record.Name], Storage: l.survey.storage, LastSeen: l.survey.lastSeen,
		Unapplied: l.unapplied[record.Name],
	}
	if l.back != nil {
		var err error
		if how.Back, err = l.back(d, record); how.Back == nil {
			return err
		}
	}
	l.selected = append(l.selected, record.Name)
	record = how.WithDigests(d, record, l.survey.roots)
	var refused map[string]*facts.Obstacle
	if facts.IsSet(record.Intent) {
		l.selected = append(l.selected, namesOf(facts.Members(d.World.Ledger, record.Name))...)
		refused = how.ApplyToSet(d, record, l.atOnce)
	} else if relaunched, o := how.Apply(d.World, record); o != nil {
		refused = map[string]*facts.Obstacle{record.Name: o}
	} else {
		d.Edit(record.Name, func(r *ledger.Record) { *r = relaunched })
	}
	if len(refused) > 0 && l.showDiff && next != nil {
		return fmt.Errorf("%w\n%s", refusals(refused), strings.TrimSpace(spec.Diff(record.Spec, *next)))
	}
	return refusals(refused)
}

func warnOfRamdisk(s *engine.Session, d *facts.Draft) {
	for _, name := range d.Names() {
		in, rootPool := d.Record(name).Intent, d.World.Policy.RootPool
		onRoot := slices.ContainsFunc(facts.RecordedPools(in), func(p ledger.Pool) bool { return p.Name == rootPool })
		if d.Before.Host == ledger.Sled && onRoot && facts.HoldsState(in) {
			s.Journal.Warn("%s holds state and uses %s, which a sled that boots from a ramdisk loses at each boot", name, rootPool)
		}
	}
}

// addDiffs shows each changed spec once: on the set, not on its members.
func addDiffs(reports []report.ZoneReport, d *facts.Draft) {
	for i, zone := range reports {
		if old := d.Before.Records[zone.Name]; old != nil && old.Set == "" {
			reports[i].Diff = spec.Diff(old.Spec, d.Record(zone.Name).Spec)
		}
	}
}
