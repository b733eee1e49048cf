package e2e_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// tortureFinish purges app, and wants nothing left.
func tortureFinish(r *rig.Rig) {
	r.T.Helper()
	r.ReleaseZone("app")
	r.OK("rm", "--purge", "--yes", "app")
	r.CheckEmpty()
}

func TestEveryZoneStateHasAWayOut(t *testing.T) {
	t.Parallel()
	farm := rig.NewFarm(t)
	states := []sim.ZoneState{sim.Configured, sim.Incomplete, sim.Installed, sim.Ready, sim.Running, sim.ShuttingDown, sim.Down, sim.Mounted}
	for _, root := range []struct {
		name, spec string
		host       sim.Options
	}{
		{"disposable", tortureDisposable("old"), sim.Options{U2: 1}},
		{"kept", tortureKept("old"), sim.Options{Plain: true}},
	} {
		t.Run(root.name, func(t *testing.T) {
			t.Parallel()
			r := farm.New(t, root.host)
			tortureRunning(r, root.spec)
			restore := r.Save()
			for _, state := range states {
				for _, verb := range []string{"launch", "stop", "rm"} {
					t.Run(string(state)+"/"+verb, func(t *testing.T) {
						r := r.For(t)
						r.Must(restore())
						tortureForce(r, state)
						if verb != "rm" {
							r.OK(verb, "app")
							r.Check()
							r.OK("launch", "app")
							r.Check()
						}
						tortureFinish(r)
					})
				}
			}
		})
	}
}

func tortureForce(r *rig.Rig, state sim.ZoneState) {
	r.T.Helper()
	switch state {
	case sim.Running:
	case sim.Configured:
		// As after a detach: the root is whole, and the zone does not know it.
		config := r.Tool("zonecfg", "-z", "app", "export")
		r.Tool("zoneadm", "-z", "app", "halt")
		r.Tool("zonecfg", "-z", "app", "delete", "-F")
		r.Tool("zonecfg", "-z", "app", "-f", r.Write("app.cfg", config))
	default:
		r.Must(sim.ForceZone(r.Dir, "app", state))
	}
	if got := r.Zone("app").State; got != state {
		r.T.Fatalf("the zone is %s, not %s", got, state)
	}
}

// A zone that cannot be halted keeps its root, and the command does not claim success.
func TestStuckZoneIsPendingCleanup(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Options{U2: 1})
	tortureRunning(r, tortureDisposable("old"))
	r.Must(sim.ForceZone(r.Dir, "app", sim.Down))
	r.Fault(sim.Fault{Tool: "zoneadm", Match: "halt", Effect: sim.Fail, Stderr: "zoneadm: zone 'app': unable to unmount file systems in zone"})
	r.Run("stop", "app").Exits(1, 3).Says("unable to unmount")
	if _, ok := r.View().Dataset(r.Record("app").Root); !ok || r.Record("app").Blocker == "" {
		t.Errorf("want the root kept and the blocker recorded; the root exists: %t; the record: %+v", ok, r.Record("app").Progress)
	}
	r.Check("app")
	r.ClearFaults()
	r.OK("gc")
	r.Check()
	tortureFinish(r)
}

func TestBlockedCleanupStaysRecorded(t *testing.T) {
	t.Parallel()
	busy := func(tool, verb, stderr string) func(*rig.Rig, string) func() {
		return func(r *rig.Rig, _ string) func() {
			r.Fault(sim.Fault{Tool: tool, Match: verb, Effect: sim.Fail, Stderr: stderr})
			return func() { r.ClearFaults() }
		}
	}
	// blocked snapshots the dataset, and runs a zfs command that another undoes. SNAP stands for the snapshot.
	blocked := func(do, undo string) func(*rig.Rig, string) func() {
		return func(r *rig.Rig, dataset string) func() {
			words := strings.NewReplacer("SNAP", dataset+"@backup", "DATASET", dataset, "POOL", r.U2(0))
			zfs := func(line string) { r.Tool("zfs", strings.Fields(words.Replace(line))...) }
			r.Plant(func() { zfs("snapshot SNAP"); zfs(do) })
			return func() {
				r.Plant(func() { zfs(undo) })
				r.Release(dataset + "@backup")
			}
		}
	}
	hold, clone := blocked("hold theirs SNAP", "release theirs SNAP"), blocked("clone SNAP POOL/copy", "destroy POOL/copy")
	for _, c := range []struct {
		name   string
		block  func(r *rig.Rig, dataset string) (unblock func())
		onData bool
		exit   int
		names  string
		payOff string
	}{
		{"busy link", busy("dladm", "delete-vnic", "dladm: vnic deletion failed: link busy"), false, 3, "link busy", "replay"},
		{"busy root", busy("zfs", "destroy", "cannot destroy 'app': dataset is busy"), false, 3, "dataset is busy", "gc"},
		{"held root", hold, false, 3, "@backup", "gc"},
		{"cloned root", clone, false, 3, "/copy", "replay"},
		{"child of the root", blocked("create DATASET/theirs", "destroy DATASET/theirs"), false, 3, "/theirs", "gc"},
		{"held data", hold, true, 4, "@backup", ""},
		{"cloned data", clone, true, 4, "/copy", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, sim.Options{U2: 1})
			tortureRunning(r, tortureDisposable("old"))
			dataset, command, payOff := r.Record("app").Root, []string{"stop", "app"}, []string{c.payOff}
			if c.onData {
				dataset, command = r.Record("app").Volumes[0].Dataset, []string{"rm", "--purge", "--yes", "app"}
			}
			unblock := c.block(r, dataset)
			if c.onData {
				r.Unchanged(func() { r.Run(command...).Exits(c.exit).Says(c.names) })
				r.Check()
				unblock()
				r.ReleaseZone("app")
				r.OK(command...)
				r.Check()
				return
			}
			r.Run(command...).Exits(c.exit).Says(c.names)
			if blocker := r.Record("app").Blocker; !strings.Contains(blocker, c.names) {
				t.Errorf("the blocker is %q, which does not name %q", blocker, c.names)
			}
			if status := r.Status("app"); status.State != "stopping" || !strings.Contains(status.Reason, c.names) {
				t.Errorf("status says %+v", status)
			}
			r.Run("gc").Exits(c.exit)
			r.Check("app")

			unblock()
			r.OK(payOff...)
			r.Check()
		})
	}
}

// The fault stays armed until sledctl has ended, so it cannot have waited for its command.
func TestInterruptSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	farm := rig.NewFarm(t)
	for _, c := range []struct {
		scenario, tool, match string
		signal                os.Signal
	}{
		{"first-launch", "zoneadm", "install", os.Interrupt},
		{"first-launch", "zpool", "list", os.Interrupt},
		{"launch", "zoneadm", "boot", syscall.SIGTERM},
		{"live-change", "svcadm", "enable", os.Interrupt},
		{"replace", "zfs", "clone", os.Interrupt},
		{"stop", "zoneadm", "shutdown", os.Interrupt},
		{"purge", "zfs", "destroy", os.Interrupt},
		{"replay", "svcs", "", os.Interrupt},
		{"gc", "zfs", "template", os.Interrupt},
	} {
		t.Run(c.scenario+"/"+c.tool, func(t *testing.T) {
			t.Parallel()
			all := sweepScenarios()
			s := all[slices.IndexFunc(all, func(s sweepScenario) bool { return s.name == c.scenario })]
			r := farm.New(t, s.host).With("SLEDCTL_TIMEOUTS_QUERY=1h", "SLEDCTL_TIMEOUTS_CHANGE=1h", "SLEDCTL_TIMEOUTS_STOP=1h")
			command := s.prepare(r)
			if s.purges {
				r.ReleaseZone("app")
			}
			id := r.Fault(sim.Fault{Tool: c.tool, Match: c.match, Effect: sim.Hang})
			process := r.Start(command...)
			r.Until("the command to hang", func() bool { return r.Fired(id) > 0 })
			process.Signal(c.signal).Exits(130).Says("interrupted", "run the command again")
			r.ClearFaults()
			r.Quiet()
			r.CheckSafe()
			if app := r.Ledger().Records["app"]; app != nil && app.Failure != nil {
				t.Errorf("the interruption was recorded as a failure: %+v", app.Failure)
			}
			r.OK(command...)
			r.Check()
		})
	}
	t.Run("waiting", func(t *testing.T) {
		t.Parallel()
		r := farm.New(t, sim.Options{U2: 1})
		r.Must(sim.SetLink(r.Dir, sim.Underlay, false))
		process := r.Start("launch", "--wait", "1h", "-f", r.Spec(tortureDisposable("old")))
		process.Await(sim.Underlay)
		process.Signal(os.Interrupt).Exits(130).Says("run the command again")
		r.Must(sim.SetLink(r.Dir, sim.Underlay, true))
		r.OK("replay")
		r.Check()
	})
}
