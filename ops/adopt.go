package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

var (
	nothingThere = facts.Refuse("the host has no zone or dataset of it").Advise("sledctl launch makes it")
	beingRemoved = facts.Refuse("it is being removed or released").Advise("sledctl gc finishes that")
)

// Adopt is what to take in: the zones and datasets that match Specs, those that Names stand for, or All that can be.
type Adopt struct {
	Specs []spec.Zone
	Names []string
	All   bool
}

// adoption is what a run of adopt has found so far.
type adoption struct {
	session *engine.Session
	host    plan.Survey
	sets    []ledger.Intent
	zones   []*facts.Zone
	// given are the specs as they were read.
	given []spec.Zone
	// left has, by name, why a zone is not adopted.
	left map[string]*facts.Obstacle
	// notes has, by name, what the operator should know of a zone once it is adopted.
	notes map[string][]string
}

// Adopt takes zones and datasets into the ledger. It neither starts nor restarts anything.
// Unless it is to take all that it can, it takes all that is asked for or nothing.
func (e *Engine) Adopt(ctx context.Context, request Request, adopt Adopt) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (_ *report.Result, err error) {
		a := &adoption{session: s, given: adopt.Specs, left: map[string]*facts.Obstacle{}, notes: map[string][]string{}}
		if a.host, err = survey(ctx, s, s.Began); err != nil {
			return nil, err
		}
		// What a pool holds that could not be listed would be left out, or placed elsewhere.
		if err := unlisted(a.host.Storage); err != nil {
			return nil, err
		}
		if adopt.All || len(adopt.Names) > 0 {
			err = e.findOnHost(ctx, a, adopt)
		} else {
			err = a.findSpecs(ctx, adopt.Specs)
		}
		if err = cmp.Or(err, e.leaveUnsafe(ctx, a)); err != nil {
			return nil, err
		}
		if !adopt.All && len(a.left) > 0 {
			var errs []error
			for _, name := range slices.Sorted(maps.Keys(a.left)) {
				errs = append(errs, objection(name, a.left[name]))
			}
			return nil, errors.Join(errs...)
		} else if !adopt.All && len(a.zones) == 0 {
			return nil, refusedf("refused: the host has no zone or dataset of any of these\n  sledctl launch makes them")
		}
		var changed map[string]bool
		// The zones are locked, so that no replay judges them half tagged.
		err = s.Executor.WithZones(ctx, a.names(), func() (err error) { changed, err = a.claim(ctx, adopt.All, e.settings.Parallel); return err })
		if err != nil {
			return nil, err
		}
		return e.adopted(ctx, a, changed)
	})
}

func (a *adoption) names() (names []string) {
	for _, f := range a.zones {
		names = append(names, f.Name())
	}
	return names
}

func (e *Engine) adopted(ctx context.Context, a *adoption, changed map[string]bool) (result *report.Result, err error) {
	s := a.session
	if result = (&report.Result{}); s.Request.DryRun {
		world, err := s.World(ctx)
		if err != nil {
			return nil, err
		}
		for _, f := range a.zones {
			plan.AsIfClaimed(f)
			f.World, f.Record, f.Mode = world, world.Ledger.Records[f.Name()], facts.Mode{}
		}
		for _, f := range a.zones {
			v := s.Judge.Verdict(ctx, f, s.Began)
			zone := plan.Report(f, plan.Verdict{Want: f.Record.Want})
			zone.State, zone.Need, zone.Outcome = v.State, v.Need, report.Done
			if zone.Changed, zone.Steps = changed[zone.Name], s.Executor.Forecast(zone.Name); zone.Changed {
				zone.Reason = strings.TrimPrefix(f.Mask(v.Reason)+"; it would be adopted; autoboot is then off, and a stop deletes its VNICs", "; ")
			}
			result.Add(zone)
		}
	} else if len(a.zones) > 0 {
		if result, err = e.statusAfter(ctx, s, Selection{Names: a.names()}, changed); err != nil {
			return nil, err
		}
	}
	result.Changed = len(changed) > 0
	for name, o := range a.left {
		zone := report.ZoneReport{Name: name, State: facts.Failed, Outcome: report.Refused, Reason: o.Reason, Advice: o.Advice, Need: o.Need}
		if o.Is(facts.Unmet) {
			zone.State, zone.Outcome = facts.Waiting, report.StillWaiting
		}
		result.Add(zone)
	}
	a.tellNotes()
	return result, nil
}

// tellNotes gives each note once, with the zones that it concerns.
func (a *adoption) tellNotes() {
	zones := map[string][]string{}
	for _, f := range a.zones {
		if f.Config.Properties["autoboot"] == "true" && f.Record.Autoboot {
			a.notes[f.Name()] = append(a.notes[f.Name()], "It is halted, so it is recorded as stopped, and no longer starts at boot until sledctl start")
		}
		for _, note := range a.notes[f.Name()] {
			zones[note] = append(zones[note], f.Name())
		}
	}
	for _, note := range slices.Sorted(maps.Keys(zones)) {
		const mostNames = 6
		concerned := zones[note]
		if more := len(concerned) - mostNames; more > 0 {
			concerned = append(concerned[:mostNames], fmt.Sprintf("and %d more", more))
		}
		a.session.Journal.Warn("%s: %s", strings.Join(concerned, ", "), note)
	}
}

// leaveUnsafe takes out the zones that the sled agent would remove, that nothing would start at boot, or that have what is another's.
func (e *Engine) leaveUnsafe(ctx context.Context, a *adoption) error {
	for _, rule := range []struct {
		service        names.FMRI
		objectsIf      bool
		concerns       func(*facts.Zone) bool
		reason, advice string
	}{{
		smfx.SledAgent, true, func(f *facts.Zone) bool { return strings.HasPrefix(f.Name(), sledAgentPrefix) },
		"%s is enabled, and removes every oxz_ zone when it starts", "disable %[1]s, or leave %[2]s to it",
	}, {
		smfx.ReplayService, false,
		func(f *facts.Zone) bool {
			return f.Config.Properties["autoboot"] == "true" && f.Spec.OnBoot != spec.StopOnBoot && !f.OwnsZone()
		},
		"adopting turns its autoboot off, and %s, which then starts it at boot, is not enabled",
		"svcadm enable %[1]s; if something else runs sledctl replay at boot: zonecfg -z %[2]s set autoboot=false, and adopt it with -f",
	}} {
		if !slices.ContainsFunc(a.zones, rule.concerns) {
			continue
		}
		enabled, err := e.isEnabled(ctx, rule.service)
		if err != nil {
			return err
		}
		for _, f := range a.zones {
			if enabled == rule.objectsIf && rule.concerns(f) {
				a.left[f.Name()] = facts.Refuse(rule.reason, rule.service).Advise(rule.advice, rule.service, f.Name())
			}
		}
	}
	for more := true; more; {
		a.zones = slices.DeleteFunc(a.zones, func(f *facts.Zone) bool { return a.left[f.Name()] != nil })
		d := facts.NewDraft(a.host.World)
		a.record(d)
		doubles := plan.DoubleClaims(d, func() map[string]zonex.Link { return a.host.Links })
		maps.Copy(a.left, doubles)
		more = len(doubles) > 0
	}
	return nil
}

func (a *adoption) findSpecs(ctx context.Context, specs []spec.Zone) error {
	specs, err := WithDefaults(a.host.World.Ledger.Host, specs)
	for _, zone := range specs {
		if o := a.find(ctx, zone); o == nothingThere {
			a.session.Journal.Warn("%s was not adopted: %s; %s", zone.Name, o.Reason, o.Advice)
		} else if o != nil {
			a.left[zone.Name] = o
		}
	}
	return err
}

// findOnHost imports the zones that have no record, and looks over the tags of those that have one.
func (e *Engine) findOnHost(ctx context.Context, a *adoption, adopt Adopt) error {
	importer, err := e.importer(ctx, a.host)
	if err != nil {
		return err
	}
	records := a.host.World.Ledger.Records
	chosen, err := matching(adopt.Names, facts.Union(slices.Concat(a.host.ZoneNames(), importer.Orphans(!adopt.All)), slices.Collect(maps.Keys(records))))
	if err != nil {
		return err
	}
	unrecorded := slices.DeleteFunc(slices.Clone(chosen), func(name string) bool { return records[name] != nil })
	imported, errs := e.describe(ctx, a.session, importer, unrecorded)
	for i, name := range unrecorded {
		zone, err := imported[i].Zone.WithDefaults("")
		if err = cmp.Or(errs[i], err); err != nil {
			a.left[name] = facts.Refuse("%s", facts.OneLine(err.Error()))
		} else if o := a.find(ctx, zone); o != nil {
			a.left[name] = o
		} else {
			a.notes[name] = imported[i].Losses
		}
	}
	for _, name := range chosen {
		record := records[name]
		if record == nil || adopt.All && (record.Want == ledger.Removed || !a.host.IsHalfClaimed(record)) {
			continue
		}
		o := beingRemoved
		if record.Want != ledger.Removed && facts.IsSet(record.Intent) {
			o = a.findSet(ctx, record.Intent, false)
		} else if record.Want != ledger.Removed {
			o = a.match(ctx, *record)
		}
		if o != nil {
			a.left[name] = o
		}
	}
	// A member may have been named beside its set.
	slices.SortFunc(a.zones, func(x, y *facts.Zone) int { return cmp.Compare(x.Name(), y.Name()) })
	a.zones = slices.CompactFunc(a.zones, func(x, y *facts.Zone) bool { return x.Name() == y.Name() })
	return nil
}

func (a *adoption) find(ctx context.Context, zone spec.Zone) *facts.Obstacle {
	record := a.host.World.Ledger.Records[zone.Name]
	isNew := record == nil
	switch {
	case isNew:
		record = &ledger.Record{Intent: plan.NewIntent(zone, ledger.NewID(), a.host.World.Boot)}
	case record.Want == ledger.Removed:
		return beingRemoved
	case spec.Diff(record.Spec, zone) != "":
		return facts.Refuse("it is in the ledger with another spec").Advise("sledctl ledger export prints the recorded spec")
	}
	if zone.IsSet() {
		return a.findSet(ctx, record.Intent, isNew)
	}
	return a.match(ctx, *record)
}

// findSet looks on each pool. Nothing on the host says which index a member
// had, so it gets the first that fits; running zones, which show most, go first.
func (a *adoption) findSet(ctx context.Context, set ledger.Intent, isNew bool) *facts.Obstacle {
	placer := plan.NewPlacer(a.host.World, a.host.Storage)
	found := len(a.zones)
	for _, member := range facts.Members(a.host.World.Ledger, set.Name) {
		if o := a.match(ctx, *member); o != nil && o != nothingThere {
			a.left[member.Name] = o
		}
	}
	pools := placer.Vacant(set)
	last := len(set.MemberPools) + len(a.host.Storage.Imported)
	for _, running := range []bool{true, false} {
		for _, pool := range pools {
			var first *facts.Obstacle
			taken := facts.PoolPosition(set, pool.GUID) >= 0
			for index := plan.FreeIndex(set, 1); index <= last && !taken; index = plan.FreeIndex(set, index+1) {
				member, o := placer.Member(set, pool, index)
				zone, exists := a.host.Zones[member.Name]
				if holder, _ := a.host.Storage.Holder(zone.Path); o != nil || (zone.State == zonex.Running) != running || exists && holder.GUID != pool.GUID {
					continue
				}
				member.Root, member.Volumes = "", nil
				o = a.match(ctx, ledger.Record{Intent: member})
				if taken = o == nil; taken {
					set = plan.WithPool(set, pool, index)
				} else if o != nothingThere && first == nil {
					first = o
					first.Reason = member.Name + ": " + o.Reason
				}
			}
			if !taken && first != nil {
				return first
			}
		}
	}
	members := a.zones[found:]
	if len(members) == 0 {
		return nothingThere
	}
	if isNew && !slices.ContainsFunc(members, func(f *facts.Zone) bool { return f.Record.Want == ledger.Running }) {
		set.Want = ledger.Stopped
	}
	a.sets = append(a.sets, set)
	return nil
}

// match adds the facts of the record that would describe what the host has.
func (a *adoption) match(ctx context.Context, record ledger.Record) *facts.Obstacle {
	config, err := a.session.Look.Config(ctx, record.Name)
	if err != nil {
		return facts.Wait(facts.NeedHost, 0, "%v", err)
	}
	isNew := record.Root == ""
	if isNew {
		var o *facts.Obstacle
		if record.Intent, o = a.host.Locate(record.Intent, config); o != nil {
			return o
		}
	}
	if len(a.host.Storage.Present(record.Intent)) == 0 {
		return nothingThere
	}
	f := facts.New(a.host.World, &record, facts.Mode{Actor: facts.Operator})
	f.Storage, f.Zones, f.Links, f.Config, f.Known = a.host.Storage, a.host.Zones, a.host.Links, config, facts.Basics|facts.Links
	// A recorded zone on its own root has only lost its attr; what else differs is drift.
	if root := f.Root(); isNew || root == nil || root.Mountpoint != f.Listed().Path {
		if o := a.session.Judge.Answer(ctx, f, time.Now(), plan.Mismatch); o != nil {
			return o
		}
	}
	// A root that no sledctl has made counts as made from what the images hold now.
	if stamp, _ := facts.StampOf(f.Storage.Dataset(facts.RootPlace(record.Intent))); isNew && stamp.Digest == "" && f.Spec.Root == spec.Disposable {
		digests, err := a.session.Look.Digests(ctx, record.Spec, a.session.Began)
		if err != nil {
			return facts.Wait(facts.NeedImage, 0, "%v", err)
		} else if digests != nil {
			f.Image = facts.ImageID{}.With(digests)
		}
		if record.Set == "" {
			record.Digests = digests
		}
	}
	// A mount that was added by hand counts too.
	if !config.IsZero() {
		record.Extra = facts.ExtraBeside(&record, config, f.Declared())
	}
	if o := a.session.Judge.Answer(ctx, f, time.Now(), resource.AskSources); o != nil {
		return o
	}
	a.zones = append(a.zones, f)
	return nil
}

func (a *adoption) record(d *facts.Draft) {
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
}

// claim records the intents and then tags what they name. It returns the names that it has changed.
// The templates of a lost ledger go first, as only the old tags of its zones show which ledger that was.
func (a *adoption) claim(ctx context.Context, everyLedger bool, parallel int) (map[string]bool, error) {
	s := a.session
	d, err := s.Amend(ctx, func(d *facts.Draft) error {
		if d.Before.Generation != a.host.World.Ledger.Generation {
			return refusedf("refused: the ledger changed while the host was being read; run adopt again")
		}
		a.record(d)
		keepStanding(d, a.given, s.Request.Who, a.host.Zones)
		return consistent(ctx, s, d)
	})
	if err != nil {
		return nil, err
	}
	changed, lost := maps.Clone(d.Touched), map[ledger.ID]bool{}
	for _, f := range a.zones {
		for _, dataset := range f.Storage.Present(f.Record.Intent) {
			lost[facts.OwnerOf(dataset).Ledger] = true
		}
	}
	outcome := s.Executor.Run(ctx, "", step.Sequence(a.host.TakeOver(func(id ledger.ID) bool { return everyLedger || lost[id] })...))
	if err := outcome.Err(); err != nil {
		return nil, fmt.Errorf("the zones are recorded but not tagged; run adopt again: %w", err)
	}
	for _, done := range outcome.Done {
		changed[done.Target] = true
	}
	outcomes := make([]engine.Outcome, len(a.zones))
	var group errgroup.Group
	group.SetLimit(parallel)
	for i, f := range a.zones {
		group.Go(func() error {
			outcomes[i] = s.Executor.Run(s.Journal.Reporting(ctx, f.Name()), f.Name(), step.Sequence(plan.Claim(f)...))
			return nil
		})
	}
	_ = group.Wait()
	var errs []error
	for i, f := range a.zones {
		if err := outcomes[i].Err(); err != nil {
			errs = append(errs, fmt.Errorf("%s is recorded but not wholly tagged; run adopt again: %w", f.Name(), err))
		} else if len(outcomes[i].Done) > 0 {
			changed[f.Name()] = true
		}
	}
	return changed, errors.Join(errs...)
}
