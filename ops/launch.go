package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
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

// launchSurvey is what a launch reads of the host before it records anything.
type launchSurvey struct {
	storage plan.Pools
	zones   map[string]zonex.Zone
	// images has, by name, the image of each zone whose placement or root depends on it.
	images map[string]plan.ImageID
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
		brand := spec.Omicron1
		if kind == ledger.Plain && len(zone.Images) == 0 {
			brand = spec.Sparse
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
		afresh := l.Restart || l.Replace && survey.hasOldImage(d.World, record)
		in, v := d.Relaunch(record, plan.Relaunch{Spec: next, Replace: l.Replace, Afresh: afresh})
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

// hasOldImage reports whether the zone's images have changed under the same paths.
func (s launchSurvey) hasOldImage(world plan.World, record *ledger.Record) bool {
	root := s.storage.Dataset(record.Pool, record.Root)
	stamp, ready := plan.StampOf(root)
	now := s.images[record.Name].Digest
	return ready && record.Spec.Root == spec.Disposable && world.Owns(record.ID, root) &&
		stamp.Incarnation == record.Incarnation && stamp.Digest != "" && now != "" && stamp.Digest != now
}

// place gives new zones their pools, and refuses names that something else holds.
func (s launchSurvey) place(d *draft, selected []string) error {
	keys := map[string]string{}
	for name, image := range s.images {
		keys[name] = image.Key
	}
	objections := d.place(selected, s.storage, keys)
	for _, name := range d.names() {
		in := d.Ledger.Records[name].Intent
		if v := d.DatasetConflict(in, s.storage); v != nil {
			objections[name] = v
		} else if _, taken := s.zones[name]; taken && d.before.Records[name] == nil {
			objections[name] = plan.ZoneConflict(name)
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(objections)) {
		errs = append(errs, refusal(name, objections[name]))
	}
	return errors.Join(append(errs, d.refuseCycle())...)
}

// surveyFor reads, side by side, only what this launch depends on. What cannot
// be read now is left to the planner, which makes a wait of it.
func (inv *invocation) surveyFor(ctx context.Context, launch Launch, preview *draft, selected []string) (launchSurvey, error) {
	survey := launchSurvey{images: map[string]plan.ImageID{}}
	since := time.Now()
	var open []ledger.Intent
	newImages := map[string]bool{}
	var mu sync.Mutex
	var group, hashing errgroup.Group
	hashing.SetLimit(inv.settings.Parallel)
	for _, name := range selected {
		in := preview.Ledger.Records[name].Intent
		if !plan.Placed(in) || launch.Replace {
			open = append(open, in)
		}
		if old := preview.before.Records[name]; old != nil && in.Spec.Root == spec.Disposable && (launch.Replace || launch.Restart) {
			for _, image := range in.Spec.Images {
				newImages[image] = true
			}
		}
	}
	if len(open) > 0 {
		group.Go(func() error {
			survey.storage, _ = inv.look.StorageFor(ctx, preview.World, open, since)
			return nil
		})
		group.Go(func() error {
			survey.zones, _ = inv.look.ZoneList(ctx, since)
			return nil
		})
	}
	group.Go(func() error { return inv.refuseSledAgent(ctx, selected) })
	for image := range newImages {
		group.Go(func() error {
			if err := zonex.CheckImage(image); err != nil {
				return refusedf("refused: image %s would not install, so nothing was stopped: %w", image, err)
			}
			return nil
		})
	}
	for _, in := range open {
		if !launch.Replace && (!plan.NeedsChoice(in) || !preview.UsesTemplate(in.Spec)) {
			continue
		}
		hashing.Go(func() error {
			if image, err := inv.look.Image(ctx, preview.Ledger.ID, in.Spec, since); err == nil {
				mu.Lock()
				defer mu.Unlock()
				survey.images[in.Name] = image
			}
			return nil
		})
	}
	err := errors.Join(hashing.Wait(), group.Wait(), ctx.Err())
	return survey, err
}

const sledAgentPrefix = "oxz_"

// refuseSledAgent keeps zones out from under Oxide's sled agent, which removes
// every oxz_ zone when it starts.
func (inv *invocation) refuseSledAgent(ctx context.Context, zones []string) error {
	i := slices.IndexFunc(zones, func(name string) bool { return strings.HasPrefix(name, sledAgentPrefix) })
	if i < 0 {
		return nil
	}
	enabled, err := inv.sledAgentEnabled(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether the sled agent is enabled: %w", err)
	}
	if enabled {
		return refusedf("%s: refused: %s is enabled, and removes every oxz_ zone when it starts\n  choose another name, or disable it", zones[i], smfx.SledAgent)
	}
	return nil
}

func (inv *invocation) sledAgentEnabled(ctx context.Context) (bool, error) {
	states, err := inv.host.SMF.States(ctx, smfx.Global, []names.FMRI{smfx.SledAgent})
	status, exists := states[smfx.Global][smfx.SledAgent]
	return exists && status.State != smfx.Disabled, err
}

// addDiffs shows each changed spec once: on the set, not on its members.
func addDiffs(reports []ZoneReport, d *draft) {
	for i, report := range reports {
		if old := d.before.Records[report.Name]; old != nil && old.Set == "" {
			reports[i].Diff = spec.Diff(old.Spec, d.Ledger.Records[report.Name].Spec)
		}
	}
}
