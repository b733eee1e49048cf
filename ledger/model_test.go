package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// The model is two sets of intents and facts. The host boots from one M.2, the
// other or both, in a seeded order, and a second commit is sometimes lost.
func TestRandomBootsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s, random := newSled(t), rand.New(rand.NewPCG(seed, 0))
			s.update(put("keeper", Running))
			l := s.open()
			disks := []string{"a", "b"}
			wants := map[string]map[string]Want{"a": {"keeper": Running}, "b": {"keeper": Running}}
			ahead := map[string]bool{}
			var facts []string

			act := func(disk string) (changedIntent bool) {
				name, want := fmt.Sprint("z", random.IntN(3)), []Want{Running, Stopped, Removed}[random.IntN(3)]
				fact := fmt.Sprintf("%03d", len(facts))
				facts = append(facts, fact)
				s.ok(l.Update(t.Context(), all(log(fact), share(fact), func(tx *Tx) {
					keeper, _ := tx.Get("keeper")
					tx.PutProgress("keeper", Progress{Made: append(slices.Clone(keeper.Made), fact)})
					record, found := tx.Get(name)
					if changedIntent = random.IntN(2) == 0; changedIntent {
						next := intent(name, want)
						next.Launches = uint64(len(facts)) // never the same change twice
						tx.PutIntent(next)
						wants[disk][name] = want
					} else if found && record.Want == Removed {
						tx.Forget(name)
					}
				})))
				return changedIntent
			}
			for range 30 {
				i := random.IntN(2)
				one, other := disks[i], disks[1-i]
				if random.IntN(3) > 0 {
					s.without(other, func() { ahead[one] = act(one) || ahead[one] })
					continue
				}
				state := s.ok(l.Read(t.Context()))
				switch {
				case state.Forked:
					equal(t, ahead["a"] && ahead["b"], true)
					s.ok(s.tryRepair(s.dir(one), nil))
				case ahead[other] && !ahead[one]:
					one, other = other, one
				}
				s.ok(l.Heal(t.Context()))
				wants[other], ahead = maps.Clone(wants[one]), map[string]bool{}
				old := s.bytes(other)
				ahead[one] = act(one)
				s.setBytes(other, old)

				state = s.read()
				for name, want := range wants[one] {
					if record := state.Records[name]; record != nil || want != Removed {
						equal(t, record.Want, want)
					}
				}
				for name, record := range state.Records {
					equal(t, record.Want == Removed || wants[one][name] == record.Want, true)
				}
				equal(t, state.Records["keeper"].Made, facts)
				equal(t, slices.Sorted(maps.Keys(state.Shared)), facts)
				equal(t, slices.Sorted(slices.Values(s.texts())), facts)
			}
		})
	}
}
