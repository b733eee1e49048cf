package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
)

// IsSet tells a set from its members, which share its spec.
func IsSet(in ledger.Intent) bool { return in.Set == "" && in.Spec.IsSet() }

// Members gives a set's records in the order of their indexes.
func Members(state *ledger.State, set string) []*ledger.Record {
	var members []*ledger.Record
	for _, record := range state.Records {
		if record.Set == set {
			members = append(members, record)
		}
	}
	slices.SortFunc(members, func(a, b *ledger.Record) int { return a.Index - b.Index })
	return members
}

func seatOf(set ledger.Intent, guid uint64) int {
	return slices.IndexFunc(set.Seats, func(s ledger.Seat) bool { return s.Pool.GUID == guid })
}

// FreeSeat gives the first seat, from that one on, that no pool has. Only
// adopting leaves a free seat before a taken one.
func FreeSeat(set ledger.Intent, from int) int {
	for from < len(set.Seats) && set.Seats[from].Pool.GUID != 0 {
		from++
	}
	return from
}

// Seated gives the set with the pool in that seat.
func Seated(set ledger.Intent, pool ledger.Pool, seat int) ledger.Intent {
	seats := make([]ledger.Seat, max(len(set.Seats), seat+1))
	copy(seats, set.Seats)
	seats[seat].Pool, set.Seats = pool, seats
	return set
}

// seatIsOpen reports whether the set wants a member on the pool and has none.
func (w World) seatIsOpen(set ledger.Intent, pool zfsx.Pool) bool {
	if matched, _ := path.Match(set.Spec.EachPool, pool.Name); !matched {
		return false
	}
	if i := seatOf(set, pool.GUID); i >= 0 && set.Seats[i].Excluded {
		return false
	}
	return !slices.ContainsFunc(Members(w.Ledger, set.Name), func(m *ledger.Record) bool { return m.Pool.GUID == pool.GUID })
}

// OpenSeats gives, by name, the listed pools on which the set lacks a member.
func (p *Placer) OpenSeats(set ledger.Intent) []ledger.Pool {
	var open []ledger.Pool
	for _, pool := range p.Storage.Imported {
		if tree, away := p.Storage.Tree(Identify(pool)); away == nil && p.seatIsOpen(set, pool) && p.choosable(pool, tree) {
			open = append(open, Identify(pool))
		}
	}
	slices.SortFunc(open, func(a, b ledger.Pool) int { return cmp.Compare(a.Name, b.Name) })
	return open
}

// Member gives the set's zone on a pool, placed if it can be. Its id follows
// from the set's, so two ledger copies that each seat the pool agree on its tags;
// and from its kind of root, so that a kept one never passes for a disposable one.
func (p *Placer) Member(set ledger.Intent, pool ledger.Pool, index int) (ledger.Intent, *Verdict) {
	name, err := set.Spec.MemberName(pool.Name, index)
	if err != nil {
		return ledger.Intent{}, refuse("it cannot have a zone on pool %s: %v", pool.Name, err)
	}
	if _, taken := p.Ledger.Records[name]; taken {
		return ledger.Intent{}, refuse("its zone on pool %s would be %s, and another record has that name", pool.Name, name).
			advise("sledctl status %s", name)
	}
	member := newIntent(name, ledger.ID(Hash(string(set.ID), strconv.FormatUint(pool.GUID, 10), string(set.Spec.Root))), set.Spec, set.LaunchBoot)
	member.Set, member.Index, member.Pool = set.Name, index, pool
	member, _ = p.Place(member, "")
	return member, nil
}

// Seat gives the set with its open seats filled, and the new members. A pool
// that cannot be seated does not hold up the others.
func (p *Placer) Seat(set ledger.Intent) (ledger.Intent, []ledger.Intent, *Verdict) {
	var members []ledger.Intent
	var objection *Verdict
	for _, pool := range p.OpenSeats(set) {
		seats, i := set.Seats, seatOf(set, pool.GUID)
		if i < 0 {
			i = FreeSeat(set, 0)
			seats = Seated(set, pool, i).Seats
		}
		member, v := p.Member(set, pool, i+1)
		if v != nil {
			objection = cmp.Or(objection, v)
			continue
		}
		set.Seats, members = seats, append(members, member)
	}
	return set, members, objection
}

// set judges the set itself; each member has a verdict of its own.
func (p *planner) set() *Verdict {
	set := p.Record.Intent
	members := Members(p.Ledger, set.Name)
	switch {
	case set.Want == ledger.Removed && len(members) == 0:
		return do(only(Forget))
	case set.Want == ledger.Removed:
		return &Verdict{State: Stopping, Reason: fmt.Sprintf("%d of its zones are left", len(members))}
	case set.Want == ledger.Stopped || p.Lapsed(set):
		return &Verdict{State: Stopped}
	}
	if v := p.ask(Storage); v != nil {
		return v
	}
	_, seated, objection := NewPlacer(p.World, p.Storage).Seat(set)
	switch {
	case len(seated) > 0 && p.Ledger.Forked:
		return forked(cannotPlace)
	case len(seated) > 0:
		v := do(only(Place))
		v.Reason = fmt.Sprintf("pool %s has no zone yet", seated[0].Pool.Name)
		return v
	case objection != nil:
		return objection
	}
	if v := p.Storage.unknown(); v != nil {
		return v
	}
	members = slices.DeleteFunc(members, func(m *ledger.Record) bool {
		_, here := p.Storage.Find(m.Pool.GUID)
		return m.Want == ledger.Removed || !here
	})
	if least := max(set.Spec.MinPools, 1); len(members) < least {
		return wait(NeedPool, Storage, "it has %d of %d pools matching %s", len(members), least, set.Spec.EachPool).advise("sledctl pools")
	}
	return &Verdict{State: Running}
}
