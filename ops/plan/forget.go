package plan

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// ForgetPool drops the entries of what lay on a pool that is given up.
const ForgetPool step.Kind = "forget the datasets of"

// PoolNames lists the pools that the ledger speaks of.
func PoolNames(state *ledger.State) (names []string) {
	for _, pool := range knownPools(state) {
		names = append(names, pool.Name)
	}
	return slices.Compact(names)
}

// Dead returns the recorded pools of that name that can be given up, and refuses if all of them work.
func (h PoolHost) Dead(name string) (dead []ledger.Pool, o *facts.Obstacle) {
	for _, pool := range knownPools(h.World.Ledger) {
		imported, _ := h.Storage.Find(pool.GUID)
		switch {
		case pool.Name != name:
		case facts.PoolMark(name, h.Storage.Listings[name].Tree) == facts.PoolUnfinished:
			o = facts.Refuse("it is there, and only unfinished").Advise("sledctl replay finishes it; to give it up, first: zpool destroy %s", name)
		case imported.Health.Usable():
			o = facts.Refuse("it is %s", imported.Health).Advise("pull its disk first")
		case slices.ContainsFunc(h.Importable, func(i zfsx.Importable) bool { return i.GUID == pool.GUID && zfsx.Health(i.State).Usable() }):
			o = facts.Refuse("its disk is there, and it can be imported").Advise("sledctl replay imports it; to give it up, pull its disk first")
		default:
			dead = append(dead, pool)
		}
	}
	if len(dead) > 0 {
		return dead, nil
	}
	return nil, o
}

// GivingUp takes dead pools out of the records.
type GivingUp struct {
	Dead    []ledger.Pool
	Storage facts.Pools
	// StartEmpty moves even the zones whose state lay there.
	StartEmpty bool
}

func (g GivingUp) isDead(pool ledger.Pool) bool { return slices.Contains(g.Dead, pool) }

// Apply removes the members on the pools and frees their indexes, and places the other zones anew, with what
// is wanted of them unchanged. It returns those zones, and the ones that it leaves for the state that they had there.
func (g GivingUp) Apply(d *facts.Draft, names []string) (changed, left []string) {
	for _, name := range names {
		record := d.Record(name)
		switch {
		case facts.IsSet(record.Intent):
			d.Edit(name, func(r *ledger.Record) { r.MemberPools = g.freeIndexes(r.MemberPools) })
		case !g.isDead(record.Pool) && !slices.ContainsFunc(facts.RecordedPools(record.Intent), g.isDead):
		case (record.Disposal == ledger.Purge || record.Disposal == ledger.Release) &&
			slices.ContainsFunc(facts.RecordedPools(record.Intent), func(p ledger.Pool) bool { return !g.isDead(p) }):
			left = append(left, name)
		case record.Want == ledger.Removed || record.Set != "" && g.isDead(record.Pool):
			d.Edit(name, func(r *ledger.Record) {
				r.Want, r.Disposal = ledger.Removed, ledger.KeepData
				if g.isDead(r.Pool) {
					r.Grace = new(time.Duration)
				}
			})
			changed = append(changed, name)
		case (g.StartEmpty || !g.losesState(record.Intent)) && g.move(d, record):
			changed = append(changed, name)
		default:
			left = append(left, name)
		}
	}
	return changed, left
}

func (g GivingUp) freeIndexes(pools []ledger.MemberPool) []ledger.MemberPool {
	pools = slices.Clone(pools)
	for i, member := range pools {
		if g.isDead(member.Pool) {
			pools[i] = ledger.MemberPool{}
		}
	}
	return pools
}

func (g GivingUp) losesState(in ledger.Intent) bool {
	return slices.ContainsFunc(facts.Stateful(in), func(at facts.Place) bool { return g.isDead(at.Pool) }) ||
		slices.ContainsFunc(in.Volumes, func(v ledger.Volume) bool { return g.isDead(v.Pool) })
}

// move declines where the record would be left with volumes and no root, under which alone they count as its own.
func (g GivingUp) move(d *facts.Draft, old *ledger.Record) bool {
	record := *old
	record.Volumes = slices.DeleteFunc(slices.Clone(old.Volumes), func(v ledger.Volume) bool { return g.isDead(v.Pool) })
	if g.isDead(old.Pool) {
		record.Pool, record.Root, record.Aside, record.Seeding = ledger.Pool{}, "", nil, 0
		record.Provisioned, record.AdoptedSetup, record.Addressed, record.Routers = ledger.Provisioned{}, nil, false, nil
	}
	isLost := func(dataset string) bool {
		return slices.ContainsFunc(g.Dead, func(pool ledger.Pool) bool { return strings.HasPrefix(dataset, pool.Name+"/") })
	}
	record.Made, record.Moves = slices.DeleteFunc(slices.Clone(old.Made), isLost), maps.Clone(old.Moves)
	maps.DeleteFunc(record.Moves, func(to, _ string) bool { return isLost(to) })
	record.Snapshots = slices.DeleteFunc(slices.Clone(old.Snapshots), func(s ledger.Snapshot) bool {
		return !slices.ContainsFunc(s.Parts, func(part ledger.SnapshotPart) bool { return !isLost(part.Dataset) })
	})
	if g.losesState(old.Intent) {
		record.Restoring = ""
	}
	record.Epoch++
	record.Failure = nil
	if record.Want == ledger.Running || len(record.Volumes) > 0 {
		record.Intent, _ = NewPlacer(d.World, g.Storage).Place(record.Intent, "") // one that is not placed waits by itself
	}
	if record.Root == "" && len(record.Volumes) > 0 {
		return false
	}
	// Or the lost datasets in its configuration would pass for someone's addition.
	record.Dropped = facts.Union(old.Dropped, changedSettings(facts.SpecConfig(old.Intent), facts.SpecConfig(record.Intent)))
	d.Edit(old.Name, func(r *ledger.Record) { *r = record })
	return true
}

// Forget plans the end of the pools' entries. While no other pool is encrypted, one stays to show that the next must be.
func (g GivingUp) Forget(state *ledger.State) step.Stages {
	var entries, witnesses []string
	othersEncrypted := false
	for name, shared := range state.Shared {
		switch encrypted := facts.CryptAbove(name) != ""; {
		case !g.isDead(shared.Pool):
			othersEncrypted = othersEncrypted || encrypted
		case encrypted && shared.Kind == ledger.Container:
			witnesses = append(witnesses, name)
			fallthrough
		default:
			entries = append(entries, name)
		}
	}
	if !othersEncrypted && len(witnesses) > 0 {
		entries = facts.Without(entries, slices.Min(witnesses))
	}
	if len(entries) == 0 {
		return nil
	}
	return step.Sequence(sharedStep(ForgetPool, g.Dead[0].Name, func(tx *ledger.Tx) {
		for _, name := range entries {
			tx.DropShared(name)
		}
	}))
}
