package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zonex"
)

// The steps of a roll-out. They change only intent; each member's own plan does the rest.
const (
	RollOut       step.Kind = "roll out to"
	FinishRollout step.Kind = "finish the roll-out"
	HaltRollout   step.Kind = "halt the roll-out at"
)

func turnOf(rollout *ledger.Rollout, member string) (ledger.Turn, bool) {
	if rollout != nil {
		if i := slices.IndexFunc(rollout.Pending, func(t ledger.Turn) bool { return t.Name == member }); i >= 0 {
			return rollout.Pending[i], true
		}
	}
	return ledger.Turn{}, false
}

// AwaitsTurn reports whether the record is a member that its set's roll-out has not reached.
func AwaitsTurn(state *ledger.State, record *ledger.Record) bool {
	set := state.Records[record.Set]
	if set == nil {
		return false
	}
	_, pending := turnOf(set.Rollout, record.Name)
	return pending
}

// AsAsked is what a command has asked of a record, with the revision that the command's own roll-out has given it since.
func AsAsked(d *facts.Draft, name string, state *ledger.State) *ledger.Record {
	asked, now := d.Record(name), state.Records[name]
	set, setNow := d.Record(asked.Set), state.Records[asked.Set]
	if now == nil || set == nil || set.Rollout == nil || setNow == nil || setNow.Revision != set.Revision {
		return asked
	}
	moved := *asked
	moved.Revision = now.Revision
	return &moved
}

// RolloutText says how far a set's roll-out has come, or "".
func RolloutText(state *ledger.State, set ledger.Intent) string {
	if set.Rollout == nil {
		return ""
	}
	members := facts.Members(state, set.Name)
	done := slices.DeleteFunc(slices.Clone(members), func(m *ledger.Record) bool {
		return AwaitsTurn(state, m) || slices.Contains(set.Rollout.Batch, m.Name)
	})
	text := fmt.Sprintf("%d of %d", len(done), len(members))
	if set.Rollout.Halted != "" {
		text += ", halted"
	}
	return text
}

func halted(f *facts.Zone, why string) *facts.Obstacle {
	return facts.Fail("its roll-out is halted: %s", why).
		Advise("sledctl rollback %[1]s; or fix the cause, then: sledctl launch %[1]s", facts.Quote(f.Name()))
}

// halt records the first failure, so that it outlasts the boot.
func halt(f *facts.Zone, p *step.Plan, member, problem string) *facts.Obstacle {
	why := member + " " + problem
	if f.MayAdd("") == nil {
		p.Append(step.Close, step.New(HaltRollout, member, func(ctx context.Context, h *step.Host) error {
			return h.Effects.Amend(ctx, "halted, as "+why, func(d *facts.Draft) error {
				// A launch that came meanwhile gets its own attempt.
				was, now := f.World.Ledger.Records[member], d.Record(member)
				if !sameRollout(d.Record(f.Name()), f.Record.Intent, f.Record.Rollout.Batch) || !facts.SameIntent(was, now) || was.Failure != nil && now.Failure == nil {
					return step.ErrStale
				}
				d.Edit(f.Name(), func(set *ledger.Record) {
					set.Rollout = new(*set.Rollout)
					set.Rollout.Halted = why
				})
				return nil
			})
		}))
	}
	return halted(f, why)
}

func sameRollout(now *ledger.Record, was ledger.Intent, batch []string) bool {
	return now != nil && now.ID == was.ID && now.Want == was.Want && now.Revision == was.Revision &&
		now.Rollout != nil && now.Rollout.Halted == "" && slices.Equal(now.Rollout.Batch, batch)
}

// roll moves a roll-out on by one batch, once the batch in hand is running.
func roll(f *facts.Zone, p *step.Plan, members []*ledger.Record) *facts.Obstacle {
	rollout := f.Record.Rollout
	if rollout.Halted != "" {
		return halted(f, rollout.Halted)
	}
	for _, member := range members {
		if f.World.Failure(member) != nil && member.Want == ledger.Running && !AwaitsTurn(f.World.Ledger, member) {
			return halt(f, p, member.Name, "has failed")
		}
	}
	lost, o := settled(f, p)
	if o != nil {
		return o
	}
	if o := f.Ask(facts.Zones); o != nil {
		return o
	}
	q := queueOf(f, members, lost)
	if len(q.ready) == 0 && len(q.paused) > 0 && len(rollout.Batch) == len(lost) {
		return nil
	} else if o := f.MayAdd("its roll-out does not go on"); o != nil {
		return o
	}
	p.Differs("its roll-out is unfinished")
	inHand := rollout.Batch
	for batch := range slices.Chunk(q.ready, f.Spec.BatchSize(len(members))) {
		p.Append(step.Close, move{inHand, lost, batch}.step(f, RollOut, strings.Join(batch, ", ")))
		// A dry run has no batch to wait for.
		if inHand, lost, q.proven = batch, nil, true; !f.Mode.Forecast {
			return nil
		}
	}
	switch {
	case len(q.paused) > 0:
		p.Append(step.Close, move{inHand, lost, nil}.step(f, RollOut, "none while "+q.paused[0]+" is paused"))
	case len(q.away)+len(lost) > 0 && !q.proven:
		return facts.Wait(facts.NeedPool, facts.Storage|facts.Zones, "its roll-out waits for a member whose pool is there").Advise("sledctl pools")
	default:
		p.Append(step.Close, move{inHand, nil, slices.Concat(q.away, q.stopped)}.step(f, FinishRollout, ""))
	}
	return nil
}

// settled objects until each member of the batch in hand runs, but for those that have lost their pool.
func settled(f *facts.Zone, p *step.Plan) (lost []string, o *facts.Obstacle) {
	if o := f.Ask(facts.Dependencies); o != nil {
		return nil, o
	}
	for _, member := range f.Dependencies {
		switch {
		case member.Down == facts.DownFailed:
			return nil, halt(f, p, member.Name, member.Problem)
		case member.Down == facts.DownWithPool:
			lost = append(lost, member.Name)
		case member.Problem != "" && (o == nil || member.Outlook == facts.InProgress):
			o = facts.Wait(facts.NeedDependency, facts.Dependencies, "its roll-out waits for %s, which %s", member.Name, member.Problem).
				Expect(member.Outlook).Advise("sledctl status %s", member.Name)
			o.Cause = member.Cause
		}
	}
	return lost, o
}

// queue sorts the members that a roll-out has not reached. Those that are away or
// stopped cannot show that a revision works, so they get it last, all at once.
type queue struct {
	ready, paused, away, stopped []string
	// proven means that some member runs with the new revision.
	proven bool
}

func queueOf(f *facts.Zone, members []*ledger.Record, lost []string) (q queue) {
	var down []string
	for _, m := range members {
		up, away := f.Zones[m.Name].State == zonex.Running, f.Storage.LacksPoolOf(m.Intent)
		switch {
		case !AwaitsTurn(f.World.Ledger, m):
			q.proven = q.proven || up && !away && !slices.Contains(lost, m.Name)
		case m.Want == ledger.Removed:
		case m.Want == ledger.Stopped || f.World.Lapsed(m.Intent):
			q.stopped = append(q.stopped, m.Name)
		case m.Pause != nil && f.Mode.Actor != facts.Operator:
			q.paused = append(q.paused, m.Name)
		case away:
			q.away = append(q.away, m.Name)
		case up:
			q.ready = append(q.ready, m.Name)
		default:
			// It may be waiting for something that would hold up all after it.
			down = append(down, m.Name)
		}
	}
	q.ready = append(q.ready, down...)
	return q
}

// move takes a roll-out from the batch in hand to the next. The lost go back to the old revision, and wait their turn again.
type move struct{ inHand, lost, next []string }

func (m move) step(f *facts.Zone, kind step.Kind, target string) step.Step {
	return step.New(kind, target, func(ctx context.Context, h *step.Host) error {
		return h.Effects.Amend(ctx, "rolled out", func(d *facts.Draft) error {
			if !sameRollout(d.Record(f.Name()), f.Record.Intent, m.inHand) {
				return step.ErrStale
			}
			m.apply(d, d.Record(f.Name()).Intent, kind == FinishRollout)
			return nil
		})
	})
}

func (m move) apply(d *facts.Draft, set ledger.Intent, last bool) {
	rollout := ledger.Rollout{From: set.Rollout.From}
	for _, turn := range set.Rollout.Pending {
		member := d.Record(turn.Name)
		if member == nil || member.Want == ledger.Removed {
			continue
		} else if !slices.Contains(m.next, turn.Name) || rollout.Halted != "" {
			rollout.Pending = append(rollout.Pending, turn)
			continue
		}
		// One that had no root when the roll-out began may have been given one since, from the images that it is pinned to.
		afresh := turn.Afresh || member.Pinned && !slices.Equal(member.Digests, set.Digests)
		moved, o := Relaunch{set: &set, Replace: true, Afresh: afresh, stay: true}.Apply(d.World, member)
		if o != nil {
			rollout.Pending, rollout.Halted = append(rollout.Pending, turn), turn.Name+" is refused: "+o.Reason
			continue
		}
		if d.Edit(turn.Name, func(r *ledger.Record) { *r = moved }); !last {
			rollout.Batch = append(rollout.Batch, turn.Name)
		}
	}
	if old := before(set); old.Revision != set.Revision {
		old.Spec = keepingData(old.Spec, set.Spec)
		for _, name := range m.lost {
			if member := d.Record(name); member != nil {
				if back, o := (Relaunch{set: &old, Afresh: true, stay: true}).Apply(d.World, member); o == nil {
					back.Revision = old.Revision
					d.Edit(name, func(r *ledger.Record) { *r = back })
					rollout.Pending = append(rollout.Pending, ledger.Turn{Name: name, Afresh: old.Pinned})
				}
			}
		}
	}
	if set.Rollout = &rollout; last && len(rollout.Pending) == 0 {
		set.Rollout = nil
	}
	d.Put(set)
}

// before is the set with the revision that its roll-out started from, if one is under way.
func before(set ledger.Intent) ledger.Intent {
	if old, ok := Previous(set); ok && set.Rollout != nil && old.Number != set.Revision {
		set.Pinned = mustPin(old, set)
		set.Revision, set.Spec, set.Digests = old.Number, old.Spec, old.Digests
	}
	return set
}
