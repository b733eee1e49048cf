package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// heldUp starts sledctl, and returns once it hangs in zoneadm. ClearFaults lets it go on.
func (s *scene) heldUp(match string, args ...string) *rig.Process {
	s.T.Helper()
	id := s.Fault(sim.Fault{Tool: "zoneadm", Match: match, Effect: sim.Hang, Times: 1})
	p := s.Start(args...)
	s.Until("zoneadm "+match+" to hang", func() bool { return s.Fired(id) > 0 })
	return p
}

// It takes as long as sledctl waits for the lock.
func TestRaceWithAHeldLedgerLockIsNeverNothingToDo(t *testing.T) {
	if !tortureAll() {
		t.Skip("make torture runs it")
	}
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("web"))
	s.Reboot(sim.RebootOptions{})
	early := s.heldUp("list", "replay", "--wait", "0")
	lock := flock.New(sim.RunDir(s.Dir) + "/ledger.lock")
	s.Must(lock.Lock())
	s.ClearFaults()
	late, patient := s.Start("replay", "--wait", "0"), s.Start("replay")
	s.mentions(s.ends(late, 5), "ledger.lock")
	if result := early.Wait().Exits(0, 3, 5).Says("ledger.lock"); result.Exit == 0 {
		sceneEqual(s, "zones after exit 0", s.running(), []string{"web"})
	}
	s.Must(lock.Close())
	s.ends(patient, 0)
}

func TestLogsTakesNoFailedListingForADestroyedRoot(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("web"))
	s.run(0, "restart", "web")
	for _, tool := range []string{"zfs", "zpool"} {
		s.Fault(sim.Fault{Tool: tool, Effect: sim.Fail, Stderr: "I/O error"})
		sceneEqual(s, "the logs", s.Run("logs", "web").Exits(3).Says("I/O error").Stdout, "")
		s.ClearFaults()
	}
}

func TestGCFailsWhileAScratchZoneStays(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "install", Effect: sim.Fail})
	s.Fault(sim.Fault{Tool: "zonecfg", Match: "delete", Effect: sim.Fail, Stderr: "no room to write"})
	s.launch(1, s.spec("web"))
	s.run(0, "rm", "web")
	s.mentions(s.run(1, "gc"), "scratch zone", "no room to write")
	s.Fault(sim.Fault{Tool: "dladm", Effect: sim.Fail})
	s.mentions(s.run(1, "gc"), "scratch zone")
	s.ClearFaults()
	s.CheckEmpty()
}

func TestAnOvertakenCommandSaysByWhom(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("db", specData))
	s.ProtectZone("db")
	restore := s.Save()
	for _, c := range []struct{ first, second, says string }{
		{"restart db", "stop db", "it was stopped"},
		{"restart db", "rm --keep-data db", "it was removed"},
		{"stop db", "launch db", "it was launched"},
		{"rm --keep-data db", "launch db", "it was launched"},
		{"rm --purge --yes db", "rm --keep-data db", "--keep-data"},
	} {
		s.Must(restore())
		first := s.heldUp("shutdown", strings.Fields(c.first)...)
		generation := s.Ledger().Generation
		second := s.Start(strings.Fields(c.second)...)
		s.Until("the second intent", func() bool { return s.Ledger().Generation > generation })
		s.ClearFaults()
		s.mentions(s.ends(first, 4), c.says, "by "+ledger.Who(), c.second)
		s.ends(second, 0)
		s.Check()
	}
}

func TestAWaitingCommandIsOvertakenToo(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	launch := s.Start("launch", "--wait", "1h", "-f", s.Spec(s.spec("web", "after: [nobody]")))
	s.hears(launch, "waiting")
	s.run(0, "stop", "web")
	s.mentions(s.ends(launch, 4), "it was stopped", "stop web")

	s.launch(0, s.spec("db", specNIC, specData))
	s.Fault(sim.Fault{Tool: "dladm", Match: "delete-vnic", Effect: sim.Fail, Stderr: "dladm: vnic deletion failed: link busy"})
	keep := s.Start("rm", "--keep-data", "--wait", "1h", "db")
	s.hears(keep, "waiting")
	s.ClearFaults()
	s.run(0, "rm", "--purge", "--yes", "db")
	s.mentions(s.ends(keep, 4), "--purge")
}

func TestARefusalIsForeseenAndLeavesNoIntent(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	db := s.launch(0, s.spec("db", specData)).zone("db")
	refused := func(args ...string) {
		t.Helper()
		s.changesNothing(4, append(args, "--dry-run")...)
		s.changesNothing(4, args...)
		s.run(0, "status", "--check")
	}
	s.Tool("zfs", "snapshot", db.Data["d"]+"@backup")
	s.Tool("zfs", "hold", "tape", db.Data["d"]+"@backup")
	refused("rm", "--purge", "--yes", "db")
	refused("launch", "-f", s.Spec(s.spec("db", "data: [{name: d, mount: /data, properties: {quota: 20K}}]")))
	s.Tool("zfs", "create", db.Root+"/theirs")
	refused("launch", "--restart", "db")
	s.Tool("zfs", "destroy", db.Root+"/theirs")
	s.changesNothing(0, "replay")

	for i, m := range m2sOf(s.Rig) {
		m.without(func() { s.run(0, []string{"pause", "stop"}[i], "db") })
	}
	s.changesNothing(5, "ledger", "repair", "--dry-run")
	s.run(5, "ledger", "repair")
	s.run(0, "ledger", "repair", "--from", s.LedgerFiles()[0])
}

func TestARefusalStandsWhenTheSecondLookFails(t *testing.T) {
	t.Parallel()
	for _, read := range []sim.Fault{{Tool: "zoneadm", Match: "list"}, {Tool: "zpool", Match: "list"}} {
		s := newScene(t, sim.Options{U2: 1})
		db := s.launch(0, s.spec("db", specData)).zone("db")
		s.Tool("zfs", "snapshot", db.Data["d"]+"@backup")
		s.Tool("zfs", "hold", "tape", db.Data["d"]+"@backup")
		read.Nth, read.Effect = 2, sim.Fail
		s.Fault(read)
		s.mentions(s.run(4, "rm", "--purge", "--yes", "db"), "@backup has a hold")
		s.ClearFaults()
		s.run(0, "status", "--check")
		s.changesNothing(0, "replay")
	}
}

func TestAnErrorAfterAChangeSaysChanged(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	launch := s.heldUp("boot", "launch", "--json", "-f", s.Spec(s.spec("web")))
	sceneEqual(s, "changed", launch.Signal(os.Interrupt).Exits(130).Report().Changed, true)
	s.ClearFaults()
	s.Quiet()
	s.run(0, "rm", "web")
	sceneEqual(s, "changed", s.json(2, "stop", "web").Changed, false)
}

func TestKeepDataNamesWhatItGivesUpOnAnAbsentPool(t *testing.T) {
	t.Parallel()
	s := &scene{Rig: rig.New(t, sim.Options{U2: 1})}
	zones := s.launch(0, s.spec("web"), s.spec("db", specData), s.spec("kept", "root: keep"))
	s.run(0, "stop", "db", "kept")
	s.pull(s.View().U2s()[0])
	for name, dataset := range map[string]string{"web": zones.zone("web").Root, "db": zones.zone("db").Data["d"], "kept": zones.zone("kept").Root} {
		s.mentions(s.run(0, "rm", "--keep-data", "--dry-run", name), dataset+" is given up")
		s.mentions(s.run(0, "rm", "--keep-data", name), dataset+" is given up")
	}
}

func TestDataThatAKeyRevealsIsNoStray(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1, Crypt: true})
	var specs []string
	for _, name := range strings.Fields("a b c d e f") {
		specs = append(specs, s.spec(name, specData, "root: keep"))
	}
	s.launch(0, specs...)
	pool := s.View().U2s()[0]
	for range 3 {
		s.Reboot(sim.RebootOptions{Cold: true})
		s.Must(sim.SetKey(s.Dir, "", sim.KeyAbsent))
		s.insert(pool, sim.Insertion{Locked: true})
		s.run(3, "replay", "--wait", "0")
		s.Must(sim.SetKey(s.Dir, "", sim.KeyPresent))
		s.Tool("zfs", "load-key", pool.Name+"/crypt")
		if out := s.run(0, "replay", "--wait", "0", "-v"); strings.Contains(out, "stray") {
			t.Fatal(out)
		}
	}
}

func TestADryRunCountsOnlyOnDependenciesThatItWouldStart(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("db"), s.spec("app", "after: [db]"))
	s.Reboot(sim.RebootOptions{})
	s.run(3, "launch", "--dry-run", "app")
	s.run(0, "launch", "--dry-run", "app", "db")
	s.run(0, "pause", "db")
	s.run(3, "replay", "--dry-run")
	s.run(3, "replay")
	s.run(0, "launch", "--dry-run", "--all")
	s.run(0, "launch", "--all")
}
