package facts

import (
	"slices"

	"github.com/sledctl/sledctl/ledger"
)

// Awaited names what Dependencies are read of: a zone's after, or the members that a set's roll-out has in hand.
func (f *Zone) Awaited() []string {
	switch {
	case !IsSet(f.Record.Intent):
		return f.Spec.After
	case f.Record.Rollout == nil:
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Record.Rollout.Batch), func(name string) bool {
		member := f.World.Ledger.Records[name]
		return member == nil || member.Want != ledger.Running || f.World.Lapsed(member.Intent)
	})
}

// LacksPoolOf reports whether a pool that the record lies on is not imported, or is unusable.
func (s Pools) LacksPoolOf(in ledger.Intent) bool {
	return slices.ContainsFunc(append(RecordedPools(in), in.Pool), func(recorded ledger.Pool) bool {
		pool, here := s.Find(recorded.GUID)
		return recorded.GUID != 0 && (!here || !pool.Health.Usable())
	})
}
