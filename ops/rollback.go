package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/spec"
)

// Rollback is what to return to an earlier revision.
type Rollback struct {
	Selection Selection
	// To is the revision's number; 0 is the one before the last change.
	To uint64
}

// Rollback makes an earlier spec, with the images that it had, the next revision. It never touches data.
func (e *Engine) Rollback(ctx context.Context, request Request, rollback Rollback) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		l := launching{Launch: Launch{Selection: rollback.Selection}}
		l.back = func(_ *facts.Draft, record *ledger.Record) (*ledger.Revision, error) {
			revision, err := rollback.target(record)
			if err == nil && rollback.To == 0 && record.Restores != 0 && record.Rollout == nil {
				s.Journal.Warn("%s was rolled back to revision %d already; --to goes to another", record.Name, record.Restores)
			}
			return revision, err
		}
		result, _, err := e.launch(ctx, s, l)
		return result, err
	})
}

func (r Rollback) target(record *ledger.Record) (*ledger.Revision, error) {
	revision, ok := plan.Previous(record.Intent)
	switch {
	case record.Set != "":
		return nil, Usagef("%s has its set's revisions; roll that back: sledctl rollback %s", record.Name, facts.Quote(record.Set))
	case record.Want == ledger.Removed:
		return nil, refusedf("%s: refused: it is being removed", record.Name)
	case r.To != 0:
		var err error
		if revision, err = findRevision(record.Intent, r.To); err != nil {
			return nil, err
		}
	case !ok && len(record.Spec.Images) == 0:
		return nil, refusedf("%s: refused: it has no earlier revision", record.Name)
	case !ok:
		return nil, refusedf("%s: refused: it has no earlier revision\n  to return to the images that it was launched with: sledctl rollback %s --to %d",
			record.Name, facts.Quote(record.Name), record.Revision)
	}
	if revision.Digests == nil && revision.Number != record.Revision && record.Digests != nil && spec.Diff(revision.Spec, record.Spec) == "" {
		return nil, refusedf("%s: refused: revision %d differs only in what its images held, and that was not recorded\n  put the old images back, then: sledctl launch --replace %s",
			record.Name, revision.Number, facts.Quote(record.Name))
	}
	return &revision, nil
}

// undoFailures rolls back what a launch has changed and ZFS or SMF rejects or, with all, what has failed in any way,
// and with it the zones that wait for others. The result stays a failure.
func (e *Engine) undoFailures(ctx context.Context, s *engine.Session, result *report.Result, d *facts.Draft, all bool) {
	targets := undoable(result, d, all)
	if len(targets) == 0 {
		if all && result.Outcome() == report.Failed {
			s.Journal.Warn("nothing was rolled back: what has failed is new, or this launch did not change its spec or images")
		}
		return
	}
	// A root's logs are saved when it goes; what SMF and the commands said goes with the record of the failure.
	for _, zone := range result.Zones {
		if _, undone := targets[cmp.Or(zone.Set, zone.Name)]; undone && zone.Outcome == report.Failed {
			s.Journal.Log(ledger.Event{Kind: ledger.Outcome, Zone: zone.Name, Text: "to be rolled back: " + zone.Reason, Stderr: zone.Detail})
		}
	}
	names := slices.Sorted(maps.Keys(targets))
	if err := stopAgain(ctx, s, d, names); err != nil {
		s.Journal.Warn("the rollback is not done: %v", err)
		return
	}
	l := launching{Launch: Launch{Selection: Selection{Names: names}}, unapplied: unapplied(result, d)}
	l.back = func(_ *facts.Draft, record *ledger.Record) (*ledger.Revision, error) {
		if !isAsAsked(d, record.Intent) {
			return nil, nil
		}
		return Rollback{To: targets[record.Name]}.target(record)
	}
	undone, _, err := e.launch(ctx, s, l)
	if err != nil {
		s.Journal.Warn("the rollback is not done: %v", err)
	}
	if undone == nil {
		return
	}
	after := map[string]report.ZoneReport{}
	for _, zone := range undone.All() {
		if after[zone.Name] = zone; zone.Set == "" && zone.Outcome == report.Done {
			s.Journal.Warn("%s was rolled back to revision %d; sledctl history %s has the evidence, and launch -f tries the change again", zone.Name, targets[zone.Name], facts.Quote(zone.Name))
		}
	}
	for _, reports := range [][]report.ZoneReport{result.Sets, result.Zones} {
		for i, first := range reports {
			now, covered := after[first.Name]
			if !covered {
				continue
			}
			if now.Changed = now.Changed || first.Changed; first.Outcome == report.Failed && now.Outcome != report.Failed {
				reason := fmt.Sprintf("it was rolled back to revision %d, after: %s", targets[cmp.Or(now.Set, now.Name)], first.Reason)
				if now.Outcome != report.Done {
					reason += "; now " + now.Reason
				}
				now.Outcome, now.Reason, now.Detail = report.Failed, reason, first.Detail
				now.Advice = cmp.Or(now.Advice, "correct the spec, and launch it again")
			}
			reports[i] = now
		}
	}
}

// isAsAsked reports whether nobody has changed the record's spec since that draft.
func isAsAsked(d *facts.Draft, in ledger.Intent) bool {
	asked := d.Record(in.Name)
	return asked != nil && in.ID == asked.ID && in.Revision == asked.Revision
}

// unapplied returns the earlier records of the zones whose live change never began, since it waited for another zone.
func unapplied(result *report.Result, d *facts.Draft) map[string]*ledger.Record {
	records := map[string]*ledger.Record{}
	for _, zone := range result.Zones {
		if old := d.Before.Records[zone.Name]; old != nil && old.Set == "" && zone.Need == facts.NeedDependency && old.Epoch == d.Record(zone.Name).Epoch {
			records[zone.Name] = old
		}
	}
	return records
}

// stopAgain stops those of the zones, sets and members that the launch started, since nobody asked for them with their old spec.
func stopAgain(ctx context.Context, s *engine.Session, d *facts.Draft, names []string) error {
	wasStopped := func(in ledger.Intent) bool {
		old := cmp.Or(d.Before.Records[in.Name], d.Before.Records[in.Set])
		return old != nil && old.Want == ledger.Stopped
	}
	var started []string
	for _, name := range names {
		for _, record := range append(facts.Members(d.World.Ledger, name), d.Record(name)) {
			if wasStopped(record.Intent) {
				started = append(started, record.Name)
			}
		}
	}
	if len(started) == 0 {
		return nil
	}
	_, err := takeDown(ctx, s, Stop{Selection: Selection{Names: started}}, facts.Mode{Actor: facts.Operator}, func(_ *facts.Draft, in *ledger.Intent) error {
		if in.Want == ledger.Running && wasStopped(*in) && (in.Set != "" || isAsAsked(d, *in)) {
			in.Want = ledger.Stopped
		}
		return nil
	})
	return err
}

// undoable maps each zone or set that is to be rolled back to the revision that it had before the launch.
func undoable(result *report.Result, d *facts.Draft, all bool) map[string]uint64 {
	if !slices.ContainsFunc(result.All(), func(z report.ZoneReport) bool { return z.Outcome == report.Failed }) {
		return nil
	}
	targets := map[string]uint64{}
	for _, zone := range result.All() {
		name := cmp.Or(zone.Set, zone.Name)
		before, changed := revisionBefore(d, name)
		switch failed := zone.Outcome == report.Failed; {
		case !changed:
		case all && (failed || zone.Need == facts.NeedDependency), failed && plan.IsRejected(zone.Reason),
			failed && plan.BlamesServices(zone.Reason, d.Record(name).Intent, before) && !wasRejected(d.Before.Records[zone.Name], before):
			targets[name] = before
		}
	}
	return targets
}

// revisionBefore is the revision that the launch took a zone or set away from, if it did.
func revisionBefore(d *facts.Draft, name string) (number uint64, changed bool) {
	old, asked := d.Before.Records[name], d.Record(name)
	switch {
	case old == nil:
		return 0, false
	case asked.Rollout != nil && d.Touched[name]:
		return asked.Rollout.From, true
	}
	return old.Revision, asked.Revision != old.Revision
}

// wasRejected reports whether SMF rejected that revision too, so that a return to it would only hide the new failure.
func wasRejected(old *ledger.Record, revision uint64) bool {
	return old != nil && old.Revision == revision && old.Failure != nil && plan.IsRejectedBySMF(old.Failure.Reason)
}
