package sim_test

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
)

func (r rig) seed(system sim.System) string {
	r.Helper()
	path := r.dir + "/" + string(system) + ".tar.gz"
	r.check(sim.WriteSeed(path, system, sim.Image{}))
	return path
}

func TestLX(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.start("a", "lx", "", "-s", r.seed("debian"))
	equal(t, r.exits(1, "", "zlogin", "a", "true && systemctl is-system-running"), "offline\n")
	r.exits(1, "unable to shutdown", "zoneadm", "-z", "a", "shutdown")
	r.ok("zonecfg", "-z", "a", withAttr("kernel-version", "4.4"))
	r.zoneadm("a", "reboot")
	equal(t, r.ok("zlogin", "a", "systemctl is-system-running; uname -sr"), "running\nLinux 4.4\n")
	r.exits(1, "unavailable", "svcs", "-z", "a")
	r.exits(1, "", "pgrep", "-x", "-z", strconv.Itoa(r.zone("a").ID), "lxinit")
	r.exits(2, "invalid zone name", "pgrep", "-x", "-z", strconv.Itoa(r.zone("a").ID-1), "lxinit")
	r.exits(100, "Unable to locate package", "zlogin", "a", "apt-get install -y nginx")
	r.ok("zlogin", "a", "apt-get update && apt-get install -y nginx")
	r.zoneadm("a", "reboot")
	equal(t, r.ok("zlogin", "a", `systemctl restart nginx && dpkg-query -W -f='${Status}' nginx`), "install ok installed")
	equal(t, r.zone("a").Live.Units["nginx"].Starts, 2)

	r.start("b", "lx", withAttr("kernel-version", "4.4"), "-s", r.seed("alpine"))
	contains(t, r.ok("zlogin", "b", "apk add nginx && apk info -e nginx && rc-service nginx start && curl localhost"), "\nnginx\n")
	r.configure("c", "lx", "")
	r.zoneadm("c", "install -s "+r.seed("illumos"))
	r.exits(1, "Unsupported distribution!", "zoneadm", "-z", "c", "boot")
}

func TestAnLXInstallRemakesTheDataset(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	archive := r.seed("debian")
	r.configure("base", "lx", "")
	r.zoneadm("base", "install -s "+archive)
	r.ok("zfs", "snapshot", "rpool/zone/base@seed")
	r.check(os.WriteFile(r.dir+"/stream", []byte(r.ok("zfs", "send", "rpool/zone/base@seed")), 0o600))
	r.configure("a", "lx", "")
	for _, seed := range []string{archive, "rpool/zone/base@seed", "rpool/zone/base", r.dir + "/stream"} {
		r.ok("zfs", "create", "-p", "rpool/zone/a/child")
		r.zoneadm("a", "install -s "+seed, "boot", "halt")
		equal(t, r.hasDataset("rpool/zone/a/child"), seed == archive)
		r.zoneadm("a", "uninstall -F")
		equal(t, r.hasDataset("rpool/zone/a"), false)
	}
	r.zoneadm("a", "clone base", "boot")
	r.configure("b", "lx", "")
	r.exits(1, "not in a supported format", "zoneadm", "-z", "b", "install", "-s", r.dir+"/env")
}

func TestTheIllumosBrandIgnoresTheHostsEnvironment(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.start("a", "illumos", "set autoboot=true", "-s", r.seed("illumos"))
	r.ok("beadm", "create", "-a", "next")
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	r.ok("zlogin", "a", "svcs")
	r.zoneadm("a", "halt", "uninstall -F")
	equal(t, r.hasDataset("rpool/zone/a"), false)
}

func TestVirtualMachines(t *testing.T) {
	for _, brand := range []string{"bhyve", "kvm"} {
		r := newRig(t, sim.Options{Plain: true})
		falls := func(reason string) {
			r.eventually("it has fallen over", func() bool { return r.state("vm") == sim.Installed })
			contains(t, r.read(r.zones+"/vm/root/tmp/init.log"), reason)
		}
		r.ok("zfs", "create", "-s", "-V", "1M", "rpool/disk")
		r.start("vm", brand, withAttr("bootdisk", "rpool/disk,serial=1"))
		falls("Could not open backing file: /dev/zvol/rdsk/rpool/disk")
		r.ok("zonecfg", "-z", "vm", "add device; set match=/dev/zvol/rdsk/rpool/disk; end")
		r.zoneadm("vm", "boot")
		r.exits(1, "busy", "zfs", "destroy", "rpool/disk")
		r.check(sim.Set(r.dir, "guest/vm", "poweroff"))
		equal(t, r.state("vm"), sim.Installed)
		r.check(sim.Set(r.dir, "guest/vm", "fails-to-start"))
		r.zoneadm("vm", "boot")
		falls("memory")
	}
}

func TestAHaltWaitsForTheGuest(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.start("vm", "bhyve", "")
	r.check(sim.IgnoreShutdown(r.dir, "vm", time.Hour))
	for _, killed := range []bool{false, true} {
		halt := r.command("zoneadm", "-z", "vm", "halt")
		r.check(halt.Start())
		r.eventually("the halt waits", func() bool { return !r.zone("vm").Live.KillAt.IsZero() })
		if killed {
			r.check(halt.Process.Kill())
		}
		contains(t, r.ok("zoneadm", "-z", "vm", "list", "-p"), ":running:")
		r.ok("bhyvectl", "--vm=vm", "--force-poweroff")
		equal(t, halt.Wait() != nil, killed)
		equal(t, r.state("vm"), sim.Installed)
		r.zoneadm("vm", "boot")
	}
	r.check(sim.IgnoreShutdown(r.dir, "vm", time.Millisecond))
	r.zoneadm("vm", "halt")
}
