package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestAttachedDataIsNeverPurged(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("db", safeData))
	safeZFS(r, "create -o mountpoint=none "+pool+"/theirs")
	r.ProtectZone("db")
	r.OK("stop", "db")
	r.Run("launch", "-f", r.Spec(rig.Demo("user", "data: [{name: b, dataset: "+pool+"/data/db/d}]"))).Exits(4).Says("is db's")
	r.Tool("zfs", "create", pool+"/data/db/d/part")
	r.Run("launch", "-f", r.Spec(rig.Demo("user", "data: [{name: b, dataset: "+pool+"/data/db/d/part}]"))).Exits(4).Says("is db's")
	r.OK("launch", "-f", r.Spec(rig.Demo("user", "data: [{name: a, dataset: "+pool+"/theirs}]")))
	r.OK("stop", "user")
	r.Tool("zonecfg", "-z", "hand", "create -b; set zonepath="+r.Path("zone/hand")+"; add dataset; set name="+pool+"/data/db/d/part; end")
	r.Run("rm", "--purge", "--yes", "db").Exits(4).Says("zone hand uses")
	r.Tool("zonecfg", "-z", "hand", "delete", "-F")
	r.OK("rm", "--purge", "--yes", "user")
	r.Check("db")
	safePurge(r, "db")
	r.CheckEmpty()
}

func TestVanishedDataIsNeverMadeAgainEmpty(t *testing.T) {
	for _, gone := range []string{"data/db/d", "data/db", "sledctl/zone/db"} {
		t.Run(gone, func(t *testing.T) {
			r, pool := safeSled(t)
			spec := r.Spec(rig.Demo("db", "root: keep", "data: [{name: d}]"))
			r.OK("launch", "-f", spec)
			r.ProtectZone("db")
			r.Reboot(sim.RebootOptions{})
			r.Tool("zfs", "set", "zoned=off", pool+"/data/db/d")
			r.Tool("zfs", "rename", pool+"/"+gone, pool+"/aside")
			mark := r.Mark()
			for _, line := range []string{"replay", "launch db", "launch --restart db", "launch --replace -f " + spec} {
				r.Run(strings.Fields(line)...).Exits(4).Says("held data and is gone")
			}
			if changes := r.Changes(mark); len(changes) > 0 {
				t.Errorf("these ran: %q", changes)
			}
			r.Tool("zfs", "rename", pool+"/aside", pool+"/"+gone)
			r.Tool("zfs", "set", "zoned=on", pool+"/data/db/d")
			r.OK("replay")
			r.Check()
		})
	}
}

func TestDataDroppedFromTheSpecStaysRecorded(t *testing.T) {
	r, _ := safeSled(t, rig.Demo("db", safeData))
	r.ProtectZone("db")
	r.OK("launch", "--replace", "-f", r.Spec(rig.Demo("db")))
	r.OK("gc")
	r.Run("rm", "db").Exits(4).Says("data/db/d")
	r.OK("launch", "--replace", "-f", r.Spec(rig.Demo("db", safeData)))
	r.Check()
}

func TestOnlyAForegroundRmPurges(t *testing.T) {
	r, _ := safeSled(t, rig.Demo("db", safeData), "{name: vm, brand: sparse}")
	r.ProtectZone("db")
	r.ProtectZone("vm")
	r.Unchanged(func() {
		r.Run("rm", "--all").Exits(4)
		r.Run("rm", "--all", "--purge").Exits(4)
		r.OK("rm", "--all", "--purge", "--dry-run")
	})
	r.Fault(sim.Fault{Tool: "zoneadm", ChangingOnly: true, Effect: sim.KillCaller})
	r.Run("rm", "--all", "--purge", "--yes").Exits(rig.Killed)
	r.ClearFaults()
	r.Quiet()
	r.Run("gc").Exits(1).Says("purge is unfinished")
	for range 2 {
		for _, line := range []string{"gc", "replay", "stop --all", "rm --all", "launch db vm"} {
			r.Run(strings.Fields(line)...).Exits(4).Says("purge is unfinished")
		}
		r.OK("gc", "--unowned", "*/*/*/*", "--min-age", "0s", "--yes")
		r.Check("db", "vm")
		r.Reboot(sim.RebootOptions{})
	}
	r.OK("rm", "--keep-data", "db")
	safePurge(r, "vm")
	r.CheckEmpty()
}

func TestAKeptRootThatWasGivenUpNeverPassesForDisposable(t *testing.T) {
	const set = `{name: "m${index}", each_pool: "oxp_*", images: [demo.tar.gz], root: `
	r, _ := safeSled(t, set+"keep}")
	r.ProtectZone("m1")
	r.OK("rm", "--keep-data", "m1")
	r.Run("launch", "-f", r.Spec(set+"disposable}")).Exits(4)
	r.Reboot(sim.RebootOptions{})
	r.Run("replay", "--wait", "0s")
	r.OK("rm", "--all", "--keep-data")
	r.CheckEmpty()
}

func TestALostLedgerDestroysNothing(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("db", safeData), rig.Demo("web"))
	r.Reboot(sim.RebootOptions{})
	r.Protect(pool+"/sledctl/zone", pool+"/data", pool+"/template")
	for _, file := range r.LedgerFiles() {
		r.Must(os.Remove(file))
	}
	r.OK("init")
	r.Unchanged(func() {
		r.OK("replay")
		r.OK("gc").Says(pool+"/sledctl/zone/web", pool+"/data/db/d")
		r.OK("gc", "--unowned", "*/*/*/*", "--min-age", "0s", "--yes")
		r.Run("launch", "-f", r.Spec(rig.Demo("db", safeData))).Exits(4)
	})
	r.CheckEmpty()
}

func TestAFailedListingIsUnknownNotGone(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("db", safeData), rig.Demo("web"))
	safeZFS(r, "create "+pool+"/sledctl/zone/vm", "create "+pool+"/sledctl/zone/leaked")
	safeStranger(r, "vm", safeDataset(r, pool+"/sledctl/zone/vm").Mountpoint, "")
	r.Protect(pool+"/data/db", pool+"/sledctl/zone/web")
	for name, fault := range map[string]sim.Fault{
		"pools fail":         {Tool: "zpool", Match: "list", Effect: sim.Fail},
		"datasets fail":      {Tool: "zfs", Match: "get", Effect: sim.Fail},
		"datasets are empty": {Tool: "zfs", Match: "get", Effect: sim.Truncate},
		"datasets are cut":   {Tool: "zfs", Match: "get", Effect: sim.Truncate, Lines: 7},
		"datasets complain":  {Tool: "zfs", Match: "get", Effect: sim.Truncate, Lines: 9999, Stderr: "cannot iterate filesystems: I/O error"},
		"zones fail":         {Tool: "zoneadm", Match: "list", Effect: sim.Fail},
		"zones are empty":    {Tool: "zoneadm", Match: "list", Effect: sim.Truncate},
		"zones are cut":      {Tool: "zoneadm", Match: "list", Effect: sim.Truncate, Lines: 1, Exit: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := r.For(t)
			r.Fault(fault)
			defer r.ClearFaults()
			for _, line := range []string{"rm --purge --yes db web", "gc --unowned */sledctl/zone/* --min-age 0s --yes"} {
				r.Run(strings.Fields(line)...).Exits(3)
			}
			// The unfinished purge, which gc refuses, outranks the wait.
			r.Run("gc").Exits(3, 4)
			r.Record("web")
			r.Check("db", "web")
		})
	}
	r.Release(pool+"/data/db", pool+"/sledctl/zone/web")
	r.OK("rm", "--purge", "--yes", "db", "web")
	r.CheckEmpty()
}

func TestAPoolThatIsAwayKeepsItsPendingCleanup(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("db", safeData), rig.Demo("web"))
	r.ProtectZone("db")
	r.Reboot(sim.RebootOptions{Cold: true})
	for _, line := range []string{"stop db", "rm web", "gc"} {
		r.Run(strings.Fields(line)...).Exits(3).Says("is not imported")
	}
	r.Check("db", "web")
	r.Must(sim.Insert(r.Dir, pool, sim.Insertion{}))
	r.OK("gc")
	r.Check()
}
