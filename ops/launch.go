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
	// IfGeneration, unless nil, is the generation that the caller last saw.
	IfGeneration *uint64
}

// Launch records that zones are to run, and brings them up.
func (e *Engine) Launch(ctx context.Context, request Request, launch Launch) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		mode := facts.Mode{Actor: facts.Operator, Retry: true}
		l := launching{Launch: launch, ids: map[string]ledger.ID{}, showDiff: request.DryRun}
		d, err := amend(ctx, s, mode, func(world facts.World, since time.Time) (_ edit, err error) {
			if l.Specs, err = WithDefaults(world.Ledger.Host, launch.Specs); err != nil {
				return nil, err
			}
			// A first pass, on the ledger alone, refuses what it can and shows what to survey.
			l.survey = launchSurvey{}
			preview := facts.NewDraft(world)
			if err := l.relaunch(preview); err != nil {
				return nil, err
			}
			if err := refuseDiskChanges(ctx, s, preview, since); err != nil {
				return nil, err
			}
			l.survey, err = e.surveyFor(ctx, s, launch, preview, l.selected, since)
			return func(d *facts.Draft) error {
				if err := l.edit(d); err != nil {
					return err
				}
				return consistent(ctx, s, d)
			}, err
		})
		if err != nil {
			return nil, err
		}
		warnOfRamdisk(s, d)
		result, err := converge(ctx, s, engine.Job{Names: l.selected, Asked: d, Mode: mode})
		warnOfOldImages(ctx, s, result, d)
		if request.DryRun {
			addDiffs(result.Sets, d)
			addDiffs(result.Zones, d)
		}
		return result, err
	})
}

// WithDefaults fills in what the specs leave to the kind of host.
func WithDefaults(kind ledger.HostKind, specs []spec.Zone) ([]spec.Zone, error) {
	specs = slices.Clone(specs)
	for i, zone := range specs {
		var err error
		if specs[i], err = zone.WithDefaults(brand.Default(kind != ledger.Plain, len(zone.Images) > 0)); err != nil {
			return nil, Usagef("%s: %w", zone.Name, err)
		}
	}
	return specs, nil
}

// launching is a launch on its way into the ledger.
type launching struct {
	Launch
	survey launchSurvey
	// ids are those of the new records, the same in each pass.
	ids map[string]ledger.ID
	// selected are the names that the last pass covered.
	selected []string
	// showDiff has a refused change explained in full.
	showDiff bool
}

func (l *launching) edit(d *facts.Draft) error {
	if err := l.relaunch(d); err != nil {
		return err
	}
	keys := map[string]string{}
	for name, image := range l.survey.images {
		keys[name] = image.Key
	}
	if err := refusals(plan.PlaceAll(d, l.selected, l.survey.storage, keys)); err != nil {
		return err
	}
	// One that is not placed yet gets no further with the planner.
	for name := range d.Touched {
		if _, taken := l.survey.zones[name]; taken && d.Before.Records[name] == nil && !facts.Placed(d.Record(name).Intent) {
			return refusal(name, facts.Conflict("zone", name))
		}
	}
	return nil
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
		for _, record := range records {
			// A member that is being removed stays so, until its set's spec is launched again.
			if record.Want != ledger.Removed || slices.Contains(l.Selection.Names, record.Name) {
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
			d.Put(plan.NewIntent(zone, l.ids[zone.Name], d.World.Boot))
			continue
		}
		errs = append(errs, l.relaunchOne(d, record, &zone))
		if zone.IsSet() {
			for _, member := range facts.Members(d.World.Ledger, zone.Name) {
				errs = append(errs, l.relaunchOne(d, member, &zone))
			}
		}
	}
	return errors.Join(errs...)
}

func (l *launching) relaunchOne(d *facts.Draft, record *ledger.Record, next *spec.Zone) error {
	l.selected = append(l.selected, record.Name)
	afresh := l.Restart || l.Replace && plan.HasOldImage(d.World, record, l.survey.storage, l.survey.images[record.Name])
	relaunched, o := plan.Relaunch{Spec: next, Replace: l.Replace, Afresh: afresh}.Apply(d.World, record)
	switch {
	case o == nil:
		d.Edit(record.Name, func(r *ledger.Record) { *r = relaunched })
		return nil
	case l.showDiff && next != nil && record.Set == "":
		return fmt.Errorf("%w\n%s", refusal(record.Name, o), strings.TrimSpace(spec.Diff(record.Spec, *next)))
	}
	return refusal(record.Name, o)
}

// warnOfOldImages names the running zones whose images have changed under the same paths.
func warnOfOldImages(ctx context.Context, s *engine.Session, result *report.Result, d *facts.Draft) {
	for _, zone := range result.Zones {
		record, old := d.Record(zone.Name), d.Before.Records[zone.Name]
		if zone.State != facts.Running || old == nil || old.Incarnation != record.Incarnation {
			continue
		}
		storage, err := s.Look.Storage(ctx, []string{record.Pool.Name}, s.Began)
		image, imageErr := s.Look.Image(ctx, d.Before.ID, record.Spec, s.Began)
		if err == nil && imageErr == nil && plan.HasOldImage(d.World, record, storage, image) {
			s.Journal.Warn("%s runs on images that have changed since it started; --replace uses them now, and a reboot will", zone.Name)
		}
	}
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
