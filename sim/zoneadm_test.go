package sim_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
)

func TestStateMachineAndTheOmicron1Leak(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.configure("a", "omicron1", "")
	for _, step := range []struct {
		args, stderr string
		exit         int
		state        sim.ZoneState
	}{
		{"boot", "must be installed before boot.", 1, sim.Configured},
		{"halt", "could not start zoneadmd", 1, sim.Configured},
		{"install /no/such.tar.gz", "no such file", 1, sim.Incomplete},
		{"install", "zone is incomplete; uninstall required.", 1, sim.Incomplete},
		{"halt", "invalid for zones in state 'incomplete'", 1, sim.Incomplete},
		{"uninstall", "-F not specified", 1, sim.Incomplete},
		{"uninstall -F", "", 0, sim.Configured},
		{"install", "", 0, sim.Installed},
		{"halt", "zone is already halted", 0, sim.Installed},
		{"shutdown", "not running", 1, sim.Installed},
		{"mount", "", 0, sim.Mounted},
		{"halt", "invalid for zones in state 'mounted'", 1, sim.Mounted},
		{"unmount", "", 0, sim.Installed},
		{"unmount", "must be mounted before unmount.", 1, sim.Installed},
		{"list -pv", "-p and -v are mutually exclusive.", 1, sim.Installed},
		{"ready", "", 0, sim.Ready},
		{"boot", "", 0, sim.Running},
		{"boot", "zone is already booted", 0, sim.Running},
		{"uninstall -F", "uninstall operation is invalid for running zones.", 1, sim.Running},
		{"reboot", "", 0, sim.Running},
		{"shutdown", "", 0, sim.Installed},
		{"mark incomplete", "", 0, sim.Incomplete},
		{"uninstall -F", "", 0, sim.Configured},
	} {
		r.exits(step.exit, step.stderr, "zoneadm", strings.Fields("-z a "+step.args)...)
		equal(t, r.state("a"), step.state)
	}
	zone, _ := r.view().Zone("a")
	equal(t, zone.Boots, 2)
	equal(t, exists(zone.Root()), false)
	equal(t, r.hasDataset(r.pool+"/zone/a"), true)
	equal(t, r.ok("zoneadm", "list", "-cp"), "0:global:running:/::ipkg:shared\n-:a:configured:"+zone.Path+"::omicron1:excl\n")
	equal(t, r.ok("zoneadm", "list", "-i"), "global\n")
}

func TestZonepathChecks(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("a", "")
	r.check(os.Mkdir(r.dir+"/open", 0o700))
	r.check(os.Chmod(r.dir+"/open", 0o777))
	r.check(os.Symlink(r.zones, r.dir+"/alias"))
	outside := t.TempDir() + "/b"
	for path, want := range map[string]result{
		r.zones + "/a/b":   {stderr: "overlap", exit: 1},
		r.dir + "/open/b":  {stderr: "must not be world writable", exit: 1},
		r.dir + "/alias/b": {stderr: "Resolved path mismatch", exit: 1},
		r.dir + "/b$x":     {stderr: "unquoted", exit: 99},
		outside:            {stderr: "outside the sandbox", exit: 99},
	} {
		r.configure("b", "omicron1", "set zonepath="+path)
		r.exits(want.exit, want.stderr, "zoneadm", "-z", "b", "install")
		equal(t, r.state("b"), sim.Configured)
	}
	equal(t, exists(outside), false)

	r.ok("zfs", "create", r.pool+"/data")
	r.configure("b", "omicron1", "add dataset; set name="+r.pool+"/data; end")
	r.exits(1, "mountpoint cannot be inherited", "zoneadm", "-z", "b", "install")
}

func TestZoneHoldsItsLinkAndData(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.ok("zfs", "create", "-o", "zoned=on", "-o", "mountpoint=/data", r.pool+"/data")
	r.configure("a", "omicron1", "add net; set physical=v0; end; add dataset; set name="+r.pool+"/data; end")
	r.exits(0, "skipping network interface 'v0'", "zoneadm", "-z", "a", "install")
	r.exits(1, "failed to add network device", "zoneadm", "-z", "a", "boot")
	equal(t, r.state("a"), sim.Installed)

	r.ok("dladm", "create-vnic", "-t", "-l", sim.UnderlayStub, "v0")
	r.ok("zoneadm", "-z", "a", "boot")
	r.exits(1, "link busy", "dladm", "delete-vnic", "v0")
	file := r.zones + "/a/root/data/file"
	r.check(os.WriteFile(file, []byte("kept"), 0o600))
	r.ok("zoneadm", "-z", "a", "halt")
	equal(t, exists(file), false)
	for _, args := range []string{"uninstall -F", "install", "boot"} {
		r.ok("zoneadm", strings.Fields("-z a "+args)...)
	}
	equal(t, r.read(file), "kept")
}

func TestAttachedCloneRunsTheImagesService(t *testing.T) {
	r := newRig(t, sim.Options{OldSvccfg: true})
	r.configure("template", "omicron1", "")
	r.ok("zoneadm", "-z", "template", "install", r.dir+"/demo.tar.gz")
	r.ok("zfs", "snapshot", r.pool+"/zone/template@ready")
	r.ok("zfs", "clone", r.pool+"/zone/template@ready", r.pool+"/zone/a")
	r.configure("a", "omicron1", "")
	r.exits(1, "unrecognised command", "zoneadm", "-z", "a", "attach")
	r.ok("zoneadm", "-z", "a", "attach", "-F")
	r.exits(1, "login allowed only to running zones", "zlogin", "a", "zonename")
	r.ok("zoneadm", "-z", "a", "boot")
	r.eventually("demo is online", func() bool { return r.feed("", "zlogin", "a", "svcs -H -o state site/demo").stdout == "online\n" })

	equal(t, r.feed("select site/demo\nsetprop config/port = count: 7\n", "zlogin", "a", "/usr/sbin/svccfg"), result{})
	equal(t, r.ok("zlogin", "a", "svcprop", "-c", "-p", "'config/port'", "site/demo:default"), "7\n")
	starts, err := sim.Starts(r.dir, "a")
	r.check(err)
	starts = slices.DeleteFunc(starts, func(s sim.Start) bool { return s.FMRI != "svc:/site/demo:default" })
	equal(t, len(starts), 1)
	equal(t, starts[0].Values["config/port"].Values[0], "0")
}

func TestPackageBrandsKeepADatasetWithOtherChildren(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	for _, zone := range []string{"a", "b"} {
		r.configure(zone, "sparse", "")
		r.ok("zoneadm", "-z", zone, "install")
		equal(t, r.hasDataset("rpool/zone/"+zone+"/ROOT/zbe/svc"), true)
	}
	r.ok("zfs", "create", "rpool/zone/b/extra")
	r.ok("zoneadm", "-z", "a", "boot")
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, strings.Count(r.ok("zoneadm", "-z", "a", "list", "-p"), ":"), 7)
	equal(t, exists(r.zones+"/a/root/etc/release"), true)

	r.ok("zoneadm", "-z", "a", "uninstall", "-F")
	r.ok("zoneadm", "-z", "b", "uninstall", "-F")
	equal(t, r.hasDataset("rpool/zone/a"), false)
	equal(t, r.hasDataset("rpool/zone/b/ROOT"), false)
	equal(t, r.hasDataset("rpool/zone/b/extra"), true)
}

func TestForcedStates(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("a", "")
	r.check(sim.IgnoreShutdown(r.dir, "a", time.Millisecond))
	r.exits(1, "unable to shutdown zone", "zoneadm", "-z", "a", "shutdown")
	for _, state := range []sim.ZoneState{sim.Down, sim.ShuttingDown, sim.Ready} {
		r.check(sim.Set(r.dir, "zone/a", string(state)))
		equal(t, r.state("a"), state)
		r.exits(1, "repository server unavailable", "svcs", "-z", "a")
		r.ok("zoneadm", "-z", "a", "halt")
		r.ok("zoneadm", "-z", "a", "boot")
	}
	r.check(sim.Set(r.dir, "zone/a", "died"))
	equal(t, r.state("a"), sim.Installed)
}

func TestBootOutlivesZoneadm(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.configure("a", "omicron1", "")
	r.ok("zoneadm", "-z", "a", "install")
	r.check(sim.SetGimlet(r.dir, true))
	boot := r.command("zoneadm", "-z", "a", "boot")
	r.check(boot.Start())
	r.eventually("the boot has begun", func() bool { return r.state("a") != sim.Installed })
	r.check(boot.Process.Kill())
	_ = boot.Wait()
	equal(t, strings.Contains(r.ok("zoneadm", "-z", "a", "list", "-p"), ":running:"), true)
	r.eventually("SMF answers", func() bool { return r.feed("", "svcs", "-z", "a").exit == 0 })
}

func TestOnlyFullBrandsInstallExtraPackages(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.configure("a", "lipkg", "")
	r.ok("zoneadm", "-z", "a", "install", "-e", "ooce/server/nginx")
	r.configure("b", "sparse", "")
	r.exits(1, "install [-s|-v]", "zoneadm", "-z", "b", "install", "-e", "web/server")
	equal(t, r.state("b"), sim.Incomplete)
}

func TestAttachDoesNotLookAtTheRoot(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.check(os.MkdirAll(r.zones+"/a/root", 0o700))
	r.configure("a", "omicron1", "")
	r.exits(1, "mode is not 0755", "zoneadm", "-z", "a", "install")
	r.ok("zoneadm", "-z", "a", "attach", "-F")
}

func TestShutdownTakesTimeUnderTheModel(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("a", "")
	r.check(sim.SetGimlet(r.dir, true))
	start := time.Now()
	r.ok("zoneadm", "-z", "a", "shutdown")
	equal(t, time.Since(start) >= time.Second, true)
}
