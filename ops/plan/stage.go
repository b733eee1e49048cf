package plan

import (
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
)

// mustPin reports whether a member that keeps this revision for now is to be kept off what the image files hold.
func mustPin(kept ledger.Revision, set ledger.Intent) bool {
	return kept.Spec.Root == spec.Disposable && kept.Digests != nil && (set.Pinned || !slices.Equal(kept.Digests, set.Digests))
}

// ApplyToSet launches a set and its members in the draft, and returns the refusals. What would restart
// something in more than one batch becomes a roll-out, unless atOnce.
func (how Relaunch) ApplyToSet(d *facts.Draft, old *ledger.Record, atOnce bool) map[string]*facts.Obstacle {
	set, o := how.Apply(d.World, old)
	if o != nil {
		return map[string]*facts.Obstacle{old.Name: o}
	}
	members := slices.DeleteFunc(facts.Members(d.World.Ledger, old.Name), func(m *ledger.Record) bool {
		// A member that is being removed stays so, until its set's spec is launched again.
		return m.Want == ledger.Removed && how.Spec == nil
	})
	refusals, rollout := map[string]*facts.Obstacle{}, ledger.Rollout{From: old.Revision}
	if how.Back != nil {
		rollout.From = set.Revision
	} else if old.Rollout != nil {
		rollout.From = old.Rollout.From
	}
	moved := map[string]ledger.Record{}
	for _, member := range members {
		next, disrupts := how.forMember(d.World, old.Intent, set.Intent, member)
		if moved[member.Name], o = next.Apply(d.World, member); o != nil {
			refusals[member.Name] = o
		}
		// Those that are down already go first, and cost nothing. A bare start keeps the order of a roll-out.
		stopped := member.Want != ledger.Running || d.World.Lapsed(member.Intent)
		switch {
		case stopped && how.Back != nil:
		case old.Rollout != nil && slices.Contains(old.Rollout.Batch, member.Name), !stopped && d.World.Failure(member) != nil,
			disrupts && stopped && (set.Revision != old.Revision || !AwaitsTurn(d.World.Ledger, member)):
			rollout.Batch = append(rollout.Batch, member.Name)
		case disrupts:
			rollout.Pending = append(rollout.Pending, ledger.Turn{Name: member.Name, Afresh: next.Afresh})
		}
	}
	if len(refusals) > 0 {
		return refusals
	}
	inHand := len(rollout.Batch) + len(rollout.Pending)
	oneBatch := len(rollout.Pending) == 0 || inHand <= set.Spec.BatchSize(len(members))
	if set.Rollout = &rollout; atOnce || inHand == 0 || oneBatch && old.Rollout == nil {
		set.Rollout = nil
	}
	for _, member := range members {
		record := moved[member.Name]
		if _, pending := turnOf(set.Rollout, member.Name); pending {
			record, _ = Relaunch{stay: how.Back != nil}.Apply(d.World, member)
			record.Pinned = record.Pinned || mustPin(Present(record.Intent), set.Intent)
		}
		d.Edit(member.Name, func(r *ledger.Record) { *r = record })
	}
	d.Edit(set.Name, func(r *ledger.Record) { *r = set })
	return nil
}

// forMember says how a member follows its set from old to set, and whether that restarts anything in it.
func (how Relaunch) forMember(world facts.World, old, set ledger.Intent, member *ledger.Record) (next Relaunch, disrupts bool) {
	turn, pending := turnOf(old.Rollout, member.Name)
	// A restart that was pending for the images' sake lapses with a return to the member's own.
	returned := !slices.Equal(old.Digests, set.Digests) && slices.Equal(member.Digests, set.Digests)
	next = how
	next.Afresh = how.Afresh || how.hasOldImage(world, member) || turn.Afresh && how.Back == nil && !returned
	changed := set.Revision != old.Revision || set.Pinned != old.Pinned || (how.Spec != nil || how.Back != nil) && spec.Diff(member.Spec, set.Spec) != ""
	if !changed && !pending && !next.Afresh {
		return Relaunch{stay: how.Back != nil}, false
	}
	next.set, next.Replace = &set, how.Replace || pending && len(spec.NeedsReplace(old.Spec, set.Spec)) == 0
	newImages := pending || !slices.Equal(old.Digests, set.Digests)
	return next, next.Afresh || spec.Disrupts(member.Spec, set.Spec) || newImages && how.wouldTryImages(world, set, member)
}

// wouldTryImages reports whether a member that is to run is due a root, and would make it from other images than its own.
func (how Relaunch) wouldTryImages(world facts.World, set ledger.Intent, member *ledger.Record) bool {
	stamp, ready := facts.StampOf(how.Storage.Dataset(facts.RootPlace(member.Intent)))
	return member.Want == ledger.Running && !world.Lapsed(member.Intent) && member.Spec.Root == spec.Disposable &&
		member.Digests != nil && !slices.Equal(member.Digests, set.Digests) && (!ready || stamp.Epoch != member.Epoch)
}
