package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
	zonebrand "github.com/sledctl/sledctl/zonex/brand"
)

// Launch is what to start: specs, or else records of the ledger.
type Launch struct {
	Specs     []spec.Zone
	Selection Selection
	// Replace allows changes that need a new zone; Restart makes one regardless.
	Replace, Restart bool
	// IfGeneration, unless nil, is the generation that the caller last saw.
	IfGeneration *uint64

	// showDiff has a refused change explained in full.
	showDiff bool
}

// Launch records that zones are to run, and brings them up.
func (e *Engine) Launch(ctx context.Context, request Request, launch Launch) (*Result, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	launch.showDiff = request.DryRun
	d, selected, err := inv.record(ctx, launch)
	for try := 1; errors.Is(err, errOvertaken) && try < mostRepeats; try++ {
		d, selected, err = inv.record(ctx, launch)
	}
	if err != nil {
		return nil, err
	}
	inv.warnOfRamdisk(d)
	result := inv.converge(ctx, job{names: selected, amended: d.touched, mode: plan.Mode{Retry: true}})
	inv.warnOfOldImages(ctx, result, d)
	if inv.DryRun {
		addDiffs(result.Sets, d)
		addDiffs(result.Zones, d)
	}
	inv.sweepScratch(ctx, result)
	return inv.finish(ctx, result)
}

// record surveys the host and then writes the launch's intent. Its refusal matches
// errOvertaken too if the ledger changed in between, as the survey may then be wrong.
func (inv *invocation) record(ctx context.Context, launch Launch) (d *draft, selected []string, err error) {
	world, err := inv.world(ctx)
	if err != nil {
		return nil, nil, err
	}
	if launch.Specs, err = WithDefaults(world.Ledger.Host, launch.Specs); err != nil {
		return nil, nil, err
	}
	// A first pass, on the ledger alone, refuses what it can and shows what to survey.
	preview := newDraft(world)
	if selected, err = launch.edit(preview, launchSurvey{}); err != nil {
		return nil, nil, err
	}
	survey, err := inv.surveyFor(ctx, launch, preview, selected)
	if err != nil {
		return nil, nil, err
	}
	d, err = inv.amend(ctx, func(d *draft) error {
		if selected, err = launch.edit(d, survey); err != nil {
			return err
		}
		err := survey.place(d, selected)
		if err != nil && (d.before.Generation != world.Ledger.Generation || len(d.before.Records) != len(world.Ledger.Records)) {
			return classified{err, errOvertaken}
		}
		return err
	})
	return d, selected, err
}

// warnOfOldImages names the running zones whose images have changed under the same paths.
func (inv *invocation) warnOfOldImages(ctx context.Context, result *Result, d *draft) {
	for _, zone := range result.Zones {
		record, old := d.Ledger.Records[zone.Name], d.before.Records[zone.Name]
		if zone.State != plan.Running || old == nil || old.Incarnation != record.Incarnation {
			continue
		}
		storage, _ := inv.look.Storage(ctx, []string{record.Pool.Name}, inv.began)
		image, _ := inv.look.Image(ctx, d.Ledger.ID, record.Spec, inv.began)
		if d.HasOldImage(record, storage, image) {
			inv.warn("%s runs on images that have changed since it started; --replace uses them now, and a reboot will", zone.Name)
		}
	}
}

func (inv *invocation) warnOfRamdisk(d *draft) {
	for _, name := range d.names() {
		in := d.Ledger.Records[name].Intent
		onRoot := slices.ContainsFunc(plan.RecordedPools(in), func(p ledger.Pool) bool { return p.Name == d.Policy.RootPool })
		if d.Ledger.Host == ledger.Sled && onRoot && plan.HoldsState(in) {
			inv.warn("%s holds state and uses %s, which a sled that boots from a ramdisk loses at each boot", name, d.Policy.RootPool)
		}
	}
}

// WithDefaults fills in what the specs leave to the kind of host.
func WithDefaults(kind ledger.HostKind, specs []spec.Zone) ([]spec.Zone, error) {
	specs = slices.Clone(specs)
	for i, zone := range specs {
		brand := zonebrand.Name("omicron1")
		if kind == ledger.Plain && len(zone.Images) == 0 {
			brand = "sparse"
		}
		var err error
		if specs[i], err = zone.WithDefaults(brand); err != nil {
			return nil, Usagef("%s: %w", zone.Name, err)
		}
	}
	return specs, nil
}

// edit makes the launch's changes to a draft, and gives the names it covers.
func (l Launch) edit(d *draft, survey launchSurvey) ([]string, error) {
	if seen := l.IfGeneration; seen != nil && *seen != d.Ledger.Generation {
		return nil, refusedf("refused: the ledger is at generation %d, not %d\n  read it again with sledctl status", d.Ledger.Generation, *seen)
	}
	selected := []string{}
	var errs []error
	relaunch := func(record *ledger.Record, next *spec.Zone) {
		selected = append(selected, record.Name)
		afresh := l.Restart || l.Replace && d.HasOldImage(record, survey.storage, survey.images[record.Name])
		in, v := d.Relaunch(record, plan.Relaunch{Spec: next, Replace: l.Replace, Afresh: afresh, Links: survey.links})
		if v != nil {
			err := refusal(record.Name, v)
			if l.showDiff && next != nil && record.Set == "" {
				err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(spec.Diff(record.Spec, *next)))
			}
			errs = append(errs, err)
			return
		}
		d.edit(record.Name, func(r *ledger.Record) {
			if r.Intent = in; d.Failure(r) != nil {
				r.Failure = nil
			}
		})
	}
	// A member that is being removed stays so, until its set's spec is launched again.
	if len(l.Specs) == 0 {
		records, err := l.Selection.resolve(d.Ledger)
		for _, record := range records {
			if record.Want != ledger.Removed || slices.Contains(l.Selection.Names, record.Name) {
				relaunch(record, nil)
			}
		}
		return selected, errors.Join(append(errs, err)...)
	}
	for _, zone := range l.Specs {
		record := d.Ledger.Records[zone.Name]
		if record == nil {
			selected = append(selected, zone.Name)
			d.put(d.NewIntent(zone, ledger.NewID()))
			continue
		}
		relaunch(record, &zone)
		if zone.IsSet() {
			for _, member := range plan.Members(d.Ledger, zone.Name) {
				relaunch(member, &zone)
			}
		}
	}
	return selected, errors.Join(append(errs, d.refuseCycle())...)
}

// addDiffs shows each changed spec once: on the set, not on its members.
func addDiffs(reports []ZoneReport, d *draft) {
	for i, report := range reports {
		if old := d.before.Records[report.Name]; old != nil && old.Set == "" {
			reports[i].Diff = spec.Diff(old.Spec, d.Ledger.Records[report.Name].Spec)
		}
	}
}
