package e2e_test

import (
	"syscall"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// gcDuring runs gc while a replay has recorded a shared dataset and is about to make it.
func (s *scene) gcDuring(replay *rig.Process, create sim.FaultID, commands int) {
	s.T.Helper()
	s.Until("the shared dataset to be due", func() bool { return s.Fired(create) == commands })
	s.Run("gc").Exits(0, 3)
	s.ClearFaults()
	s.ends(replay, 0)
	s.Check()
}

func TestGCSparesAPoolThatAReplayHasJustChosen(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	pool := s.View().U2s()[0]
	s.pull(pool)
	s.launch(3, s.spec("web"))
	s.insert(pool, sim.Insertion{})

	create := s.Fault(sim.Fault{Tool: "zfs", Match: "/sledctl/zone", ChangingOnly: true, Effect: sim.Hang, Times: 1})
	s.gcDuring(s.Start("replay"), create, 1)
}

func TestGCSparesAStartThatBeganAsAStop(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("web"))
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "halt", Effect: sim.KillCaller})
	s.Run("stop", "web")
	s.newDemoImage()

	// The replay takes up the stop, and finds the zone launched again when it looks next.
	halt := s.Fault(sim.Fault{Tool: "zoneadm", Match: "halt", Effect: sim.Hang, Times: 1})
	replay := s.Start("replay")
	s.Until("the halt", func() bool { return s.Fired(halt) > 0 })
	generation := s.Ledger().Generation
	launch := s.Start("launch", "web")
	s.Until("the launch's intent", func() bool { return s.Ledger().Generation > generation })
	launch.Signal(syscall.SIGKILL)
	// The new template's dataset and its scratch zone.
	create := s.Fault(sim.Fault{Match: "/template/", ChangingOnly: true, Effect: sim.Hang, Times: 2})
	s.ClearFaults(halt)
	s.gcDuring(replay, create, 2)
}

func TestGCSparesWhatAKilledLaunchIsStillMaking(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	create := s.Fault(sim.Fault{Tool: "zfs", Match: "/sledctl/zone", ChangingOnly: true, Effect: sim.Hang, Times: 1})
	launch := s.Start("launch", "-f", s.Spec(s.spec("web")))
	s.Until("the parent to be due", func() bool { return s.Fired(create) > 0 })
	launch.Signal(syscall.SIGKILL)

	s.Run("gc").Exits(0, 3)
	s.ClearFaults()
	s.OK("replay")
	s.Check()
}
