package e2e_test

import (
	"os"
	"strings"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// rollHasFailed reports whether the set waits for an operator: it is halted, or a member's failure holds.
func rollHasFailed(r *rig.Rig) bool {
	for _, record := range r.Ledger().Records {
		if record.Set == rollSet && record.Failure != nil || record.Rollout != nil && record.Rollout.Halted != "" {
			return true
		}
	}
	return false
}

func rolloutScenarios() []sweepScenario {
	const members = 2
	oneDown := func(r *rig.Rig) {
		if up := strings.Fields(rollEditions(r)); len(up) < members-1 {
			r.T.Fatalf("only %d of %d members run", len(up), members)
		}
	}
	// launched runs the first edition, and has overwritten it with the second.
	launched := func(r *rig.Rig, spec string) []string {
		rollImage(r, "one")
		r.OK("launch", "-f", r.Spec(spec))
		rollImage(r, "two")
		return []string{"launch", "--replace", "-f", r.Spec(spec)}
	}
	rollback := func(name string) func(*rig.Rig) []string {
		return func(r *rig.Rig) []string {
			r.OK(launched(r, rollSpec(name, "a", tortureData))...)
			if r.Must(os.Remove(r.Path("roll.tar.gz"))); name == "app" {
				r.ProtectZone(name)
			}
			return []string{"rollback", name}
		}
	}
	// Until the rollback has pinned the template, a new root needs the file.
	lacksImage := func(name string) func(*rig.Rig, rig.Result) bool {
		return func(r *rig.Rig, recovery rig.Result) bool {
			return !r.Record(name).Pinned && recovery.Exit == 3 && strings.Contains(recovery.Output(), "roll.tar.gz does not exist")
		}
	}
	set := sim.Options{U2: members}
	return []sweepScenario{
		{name: "roll-out", host: set, holds: oneDown, prepare: func(r *rig.Rig) []string { return launched(r, rollSpec(rollSet, "a")) }},
		{name: "rollback-set", host: set, holds: oneDown, prepare: rollback(rollSet), unheard: lacksImage(rollSet)},
		{name: "rollback", host: sim.Options{U2: 1}, prepare: rollback("app"), unheard: lacksImage("app")},
	}
}
