package e2e_test

import (
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func poolScenarios() []sweepScenario {
	host := sim.Options{U2: 1, Crypt: true}
	var dead string
	return []sweepScenario{
		{name: "pools-create", host: host, makesPool: true, prepare: func(r *rig.Rig) []string {
			disk, err := sim.InsertBlank(r.Dir)
			r.Must(err)
			return []string{"pools", "create", disk, "--yes"}
		}},
		{name: "pools-forget", host: sim.Options{U2: 2}, prepare: func(r *rig.Rig) []string {
			r.OK("launch", "-f", r.Spec(rig.Demo("app")))
			dead = r.Record("app").Pool.Name
			(&scene{Rig: r}).killDisk(dead)
			return []string{"pools", "forget", dead, "--yes"}
		}, unheard: func(r *rig.Rig, _ rig.Result) bool { return r.Record("app").Pool.Name == dead }},
		{name: "replay-locked", host: host, prepare: func(r *rig.Rig) []string {
			tortureRunning(r, tortureDisposable("old"))
			r.Reboot(sim.RebootOptions{Cold: true})
			r.Must(sim.Insert(r.Dir, r.U2(0), sim.Insertion{Locked: true}))
			return []string{"replay", "--wait", "0"}
		}},
	}
}
