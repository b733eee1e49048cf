package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// mostUnknownPools bounds the search for an index that an earlier record or ledger gave a pool.
const mostUnknownPools = 64

// FreeIndex returns the first index, from that one on, that no pool has. Indexes count from 1.
func FreeIndex(set ledger.Intent, from int) int {
	for from <= len(set.MemberPools) && set.MemberPools[from-1].Pool.GUID != 0 {
		from++
	}
	return from
}

// WithPool returns the set with the pool at that index.
func WithPool(set ledger.Intent, pool ledger.Pool, index int) ledger.Intent {
	pools := make([]ledger.MemberPool, max(len(set.MemberPools), index))
	copy(pools, set.MemberPools)
	pools[index-1].Pool, set.MemberPools = pool, pools
	return set
}

// Exclude keeps a set from making the member again.
func Exclude(set, member ledger.Intent) ledger.Intent {
	if i := facts.PoolPosition(set, member.Pool.GUID); i >= 0 {
		set.MemberPools = slices.Clone(set.MemberPools)
		set.MemberPools[i].Excluded = true
	}
	return set
}

// Vacant returns, by name, the listed pools on which the set lacks a member.
func (p *Placer) Vacant(set ledger.Intent) []ledger.Pool {
	var vacant []ledger.Pool
	for pool, tree := range p.storage.Trees {
		if p.world.LacksMember(set, pool) && p.world.Choosable(pool, tree) {
			vacant = append(vacant, facts.Identify(pool))
		}
	}
	slices.SortFunc(vacant, func(a, b ledger.Pool) int { return cmp.Compare(a.Name, b.Name) })
	return vacant
}

// Member returns the set's zone on a pool, placed if it can be. Its id follows
// from the set's, so two ledger copies that each add the pool agree on its tags;
// and from its kind of root, so that a kept one never passes for a disposable one.
func (p *Placer) Member(set ledger.Intent, pool ledger.Pool, index int) (ledger.Intent, *facts.Obstacle) {
	name, err := set.Spec.MemberName(pool.Name, index)
	if err != nil {
		return ledger.Intent{}, facts.Refuse("it cannot have a zone on pool %s: %v", pool.Name, err)
	}
	if _, taken := p.world.Ledger.Records[name]; taken {
		return ledger.Intent{}, facts.Refuse("its zone on pool %s would be %s, and another record has that name", pool.Name, name).
			Advise("sledctl status %s", name)
	}
	member := ledger.Intent{Name: name, Set: set.Name, Index: index, Pool: pool}
	member.ID = ledger.ID(facts.Hash(string(set.ID), strconv.FormatUint(pool.GUID, 10), string(set.Spec.Root)))
	set = before(set)
	member = first(member, set.Spec, set.LaunchBoot)
	member.Revision, member.Digests, member.Pinned = set.Revision, set.Digests, set.Pinned
	member, _ = p.Place(member, "") // one that is not placed waits by itself
	return member, nil
}

// formerIndex returns the free index under which the pool holds a member's datasets already, or 0.
// A copy of the ledger that is away, or lost, has given it that.
func (p *Placer) formerIndex(set ledger.Intent, pool ledger.Pool) int {
	tree, _ := p.storage.Tree(pool)
	if !slices.ContainsFunc(tree.All(), func(d *zfsx.Dataset) bool { return d.Owner.Local }) {
		return 0
	}
	for index := FreeIndex(set, 1); index <= len(set.MemberPools)+mostUnknownPools; index = FreeIndex(set, index+1) {
		member, o := p.Member(set, pool, index)
		if o == nil && slices.ContainsFunc(p.storage.Present(member), func(d *zfsx.Dataset) bool { return p.world.Owns(member.ID, d) }) {
			return index
		}
	}
	return 0
}

// withKeptIndexes gives each pool, there or not, the index of the member whose state rm --keep-data left on it.
func (p *Placer) withKeptIndexes(set ledger.Intent) ledger.Intent {
	var left []ledger.Shared
	for _, kept := range p.world.Ledger.Shared {
		if matched, _ := path.Match(set.Spec.EachPool, kept.Pool.Name); matched && kept.Kind == ledger.Kept {
			left = append(left, kept)
		}
	}
	slices.SortFunc(left, func(a, b ledger.Shared) int { return cmp.Compare(a.Dataset, b.Dataset) })
	last := len(set.MemberPools) + len(left) + mostUnknownPools
	for _, kept := range left {
		for index := FreeIndex(set, 1); index <= last && facts.PoolPosition(set, kept.Pool.GUID) < 0; index = FreeIndex(set, index+1) {
			if name, err := set.Spec.MemberName(kept.Pool.Name, index); err == nil && name == facts.ZoneOf(kept.Dataset) {
				set = WithPool(set, kept.Pool, index)
			}
		}
	}
	return set
}

// Fill returns the set with an index for each vacant pool, and the new members. A pool
// that cannot have one does not hold up the others.
func (p *Placer) Fill(set ledger.Intent) (ledger.Intent, []ledger.Intent, *facts.Obstacle) {
	vacant := p.Vacant(set)
	if len(vacant) > 0 {
		set = p.withKeptIndexes(set)
	}
	for _, pool := range vacant {
		if facts.PoolPosition(set, pool.GUID) < 0 {
			if index := p.formerIndex(set, pool); index > 0 {
				set = WithPool(set, pool, index)
			}
		}
	}
	var members []ledger.Intent
	var objection *facts.Obstacle
	for _, pool := range vacant {
		filled, index := set, facts.PoolPosition(set, pool.GUID)+1
		if index == 0 {
			index = FreeIndex(set, 1)
			filled = WithPool(set, pool, index)
		}
		if member, o := p.Member(set, pool, index); o != nil {
			objection = cmp.Or(objection, o)
		} else {
			set, members = filled, append(members, member)
			if member.Revision != set.Revision {
				set.Rollout = new(*set.Rollout)
				set.Rollout.Pending = append(slices.Clip(set.Rollout.Pending), ledger.Turn{Name: member.Name, Afresh: member.Pinned})
			}
		}
	}
	return set, members, objection
}

// set judges the set itself; each member has a verdict of its own.
func set(f *facts.Zone) Verdict {
	var p step.Plan
	in := f.Record.Intent
	members := facts.Members(f.World.Ledger, in.Name)
	switch {
	case in.Want == ledger.Removed && len(members) == 0:
		p.Add(step.Close, forget(f))
		return verdictOf(in.Want, &p, nil)
	case in.Want == ledger.Removed:
		return Verdict{Want: in.Want, State: facts.Stopping, Obstacle: facts.Obstacle{Reason: fmt.Sprintf("%d of its zones are left", len(members))}}
	case in.Want == ledger.Stopped || f.World.Lapsed(in):
		return verdictOf(ledger.Stopped, &p, nil)
	}
	o := fill(f, &p, slices.Clone(members))
	// New members join the roll-out before it goes on.
	if in.Rollout != nil && f.Ask(facts.Storage) == nil && (!p.Has(step.Access) || f.Mode.Forecast) {
		o = cmp.Or(roll(f, &p, members), o)
	}
	return verdictOf(in.Want, &p, o)
}

func fill(f *facts.Zone, p *step.Plan, members []*ledger.Record) *facts.Obstacle {
	if o := f.Ask(facts.Storage); o != nil {
		return o
	}
	_, added, objection := NewPlacer(f.World, f.Storage).Fill(f.Record.Intent)
	if len(added) > 0 {
		if o := f.MayAdd("pool " + added[0].Pool.Name + " gets no zone"); o != nil {
			return o
		}
		p.Add(step.Access, placeStep(f))
		p.Differs("pool %s has no zone yet", added[0].Pool.Name)
		return nil
	}
	if o := cmp.Or(objection, f.Storage.Unknown()); o != nil {
		return o
	}
	members = slices.DeleteFunc(members, func(m *ledger.Record) bool {
		_, here := f.Storage.Find(m.Pool.GUID)
		return m.Want == ledger.Removed || !here
	})
	if least := max(f.Spec.MinPools, 1); len(members) < least {
		return facts.Wait(facts.NeedPool, facts.Storage, "it has %d of %d pools matching %s", len(members), least, f.Spec.EachPool).Advise("sledctl pools")
	}
	return nil
}
