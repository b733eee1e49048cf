package e2e_test

import (
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestReleaseUndoesAdopt(t *testing.T) {
	s := omniosScene(t)
	runSparse(s.Rig, "web")
	runSparse(s.Rig, "manual", "set autoboot=false")
	installSparse(s.Rig, "halted")
	before, id := asFound(s.Rig), s.Zone("web").ID
	s.OK("adopt", "--all")
	s.OK("stop", "manual")
	s.OK("snapshot", "web", "--name", "x")
	s.Unchanged(func() { s.OK("release", "web", "--dry-run").Says("web: would be released", "set autoboot=") })
	s.OK("release", "web", "manual", "halted").Says("3 zones: 3 released")
	sceneEqual(s, "the snapshot's marks", len(s.dataset("rpool/zones/web@sledctl-x").Local), 0)
	s.Tool("zfs", "destroy", "-r", "rpool/zones/web@sledctl-x")
	sceneEqual(s, "the host", asFound(s.Rig), before)
	sceneEqual(s, "the zone's id", s.Zone("web").ID, id)
	s.Disown("web", "web0", "manual", "manual0", "halted", "rpool/zones")
	sceneEqual(s, "a second release", s.changesNothing(0, "release", "web").zone("web").State, "released")
	s.CheckEmpty()
	s.Reboot(sim.RebootOptions{})
	sceneEqual(s, "after a boot", s.running(), []string{"halted", "web"})
}

func TestGCLeavesAReleasedClone(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, rig.Demo("db", specData), rig.Demo("idle"))
	s.OK("stop", "idle")
	s.changesNothing(4, "release", "--all")
	s.OK("rm", "idle")
	record := s.Record("db")
	s.OK("release", "db").Says("a sled forgets")
	s.Disown("db", record.Root, record.Links["net"], record.Pool.Name+"/data/db")
	if report := s.json(0, "gc"); len(report.Collected)+len(report.Leaked) > 0 {
		t.Errorf("gc has found something: %+v", report.Report)
	}
	sceneEqual(s, "the running zones", s.running(), []string{"db"})
}

func TestASetsZonesAreReleasedAndJoinedAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	set := s.Spec(rig.Demo("db${index}", specEachU2, specData))
	s.OK("launch", "-f", set)
	s.ProtectZone("db1")
	s.loseLedger()
	s.OK("adopt", "--all")
	s.OK("release", "--all")
	s.OK("adopt", "-f", set)
	s.Check()
	s.changesNothing(0, "launch", "-f", set)

	db2 := s.Record("db2")
	s.OK("release", "db2")
	s.Disown("db2", db2.Root, db2.Links["net"], db2.Pool.Name+"/data/db2")
	s.changesNothing(0, "replay")
	s.Release("db2", db2.Root, db2.Links["net"])
	s.OK("adopt", "db2")
	sceneEqual(s, "its root", s.Record("db2").Spec.Root, "keep")
}

func TestReleaseMakesNoZoneDependOnATemporaryLink(t *testing.T) {
	s := omniosScene(t)
	s.Tool("dladm", "create-vnic", "-t", "-l", "igb0", "web0")
	installSparse(s.Rig, "web", "add net; set physical=web0; end")
	s.Tool("zoneadm", "-z", "web", "boot")
	s.OK("import", "web").Says("is temporary")
	s.OK("adopt", "-f", s.Spec("name: web\nnics: [{name: net, over: igb0}]"))
	mac := s.link("web0").MAC
	s.Unchanged(func() { s.Run("release", "web").Exits(4).Says("sledctl stop web && sledctl start web") })
	s.OK("stop", "web")
	s.OK("start", "web")
	s.OK("release", "web")
	s.Disown("web", "web0", "rpool/zones")
	s.Reboot(sim.RebootOptions{})
	sceneEqual(s, "after a boot", []string{s.link("web0").MAC, string(s.Zone("web").State)}, []string{mac, "running"})
}

// TestSweepOfHandovers breaks adopt, release and the purge of a root with data under it at each command.
func TestSweepOfHandovers(t *testing.T) {
	t.Parallel()
	const data, moved = "rpool/zones/app/d", "rpool/zones/app-d"
	adopt, farm := []string{"adopt", "--all"}, rig.NewFarm(t)
	scenarios := map[string]struct{ before, command []string }{
		"adopt":      {nil, adopt},
		"release":    {adopt, []string{"release", "app"}},
		"purge-data": {adopt, []string{"rm", "--purge", "--yes", "app"}},
	}
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, command := farm.New(t, sim.Options{Plain: true}), scenario.command
			r.Plant(func() { makeZonesParent(r) })
			runSparse(r, "app")
			r.Tool("zfs", "create", "-o", "zoned=on", "-o", "mountpoint=/data", data)
			r.Tool("zonecfg", "-z", "app", "add dataset; set name="+data+"; end")
			found := asFound(r)
			if scenario.before != nil {
				r.OK(scenario.before...)
			}
			r.Must(sim.ClearCommands(r.Dir))
			var trace []sim.Command
			rewind, guid, taken := r.Save(), (&scene{Rig: r}).dataset(data).GUID, sweepSteps{}
			prints := r.Fingerprinter(func() {
				r.OK(command...)
				trace = r.Since(0)
			})
			finish := func(s *scene, recovery sweepRecovery) {
				if recovery.reboot {
					s.Reboot(sim.RebootOptions{})
				}
				// A zone that is still wholly sledctl's needs replay to start after a boot.
				if app := s.Ledger().Records["app"]; recovery.verb == "replay" || name == "release" && app != nil && app.Disposal == "" {
					if replay := s.Run("replay", "--wait", "0"); replay.Exit != 0 {
						replay.Says("sledctl " + command[0])
					}
				}
				s.OK(command...)
				if name == "purge-data" {
					sceneEqual(s, "the data", []any{s.dataset(moved).GUID, s.dataset(moved).Zoned}, []any{guid, true})
					s.Disown(moved)
					s.CheckEmpty()
					return
				}
				if name == "adopt" {
					s.OK("replay")
					s.Check()
					s.OK("release", "app")
				}
				sceneEqual(s, "the host", asFound(s.Rig), found)
				sceneEqual(s, "the running zones", s.running(), []string{"app"})
				sceneEqual(s, "the records", len(s.Ledger().Records), 0)
			}
			for _, c := range sweepShare(t, name, 4*len(scenarios), sweepCases(trace, "stop")) {
				t.Run(c.name, func(t *testing.T) {
					r := r.For(t)
					r.Must(rewind())
					r.Fault(c.fault)
					r.With(c.timeouts()...).Run(command...)
					r.ClearFaults()
					r.Quiet()
					left, restore := prints.Of(r), r.Save()
					for _, recovery := range c.recoveries {
						if taken.isNew(sweepStep{from: left, what: recovery.String()}) {
							r.Must(restore())
							t.Run(recovery.String(), func(t *testing.T) { finish(&scene{Rig: r.For(t)}, recovery) })
						}
					}
				})
			}
		})
	}
}
