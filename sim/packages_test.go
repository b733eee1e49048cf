package sim_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestAKeptRootBringsUpTheLinksOfItsFirstBoot(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	net := func(n int) string {
		return fmt.Sprintf("add net; set physical=a%d; set global-nic=igb0; set allowed-address=10.0.0.%[1]d/24; end; ", n)
	}
	addresses := func() string { return r.ok("zlogin", "a", "ipadm show-addr -p -o addr") }
	r.start("a", "sparse", net(1)+withAttr("resolvers", "10.0.0.53,10.0.0.54"))
	contains(t, r.read(r.zones+"/a/root/etc/resolv.conf"), "nameserver 10.0.0.53\nnameserver 10.0.0.54\n")
	equal(t, r.ok("dladm", "show-linkprop", "-c", "-o", "link,value", "-p", "zone", "a1"), "a1:a\n")
	r.ok("zonecfg", "-z", "a", net(2))
	r.zoneadm("a", "reboot")
	equal(t, addresses(), "10.0.0.1/24\n")
	r.ok("zlogin", "a", "svccfg -s network/ip-interface-management:default delprop ipmgmtd/first_boot_done")
	r.ok("zlogin", "a", "ipadm create-addr -T dhcp a1/v4")
	r.zoneadm("a", "reboot")
	equal(t, addresses(), "10.0.0.1/24\n10.0.0.2/24\n192.0.2.100/24\n")
}

func TestInstallNeedsItsBrandAndTheProxy(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.configure("a", "sparse", "")
	r.check(sim.SetBrand(r.dir, "sparse", false))
	r.exits(1, "missing or invalid brand", "zoneadm", "-z", "a", "install")
	r.ok("pkg", "install", "system/zones/brand/sparse")
	r.check(sim.SetProxy(r.dir, "http://proxy.example:3128"))
	contains(t, r.exits(1, "", "zoneadm", "-z", "a", "install"), "ERROR: Unable to locate the incorporation")
	r.zoneadm("a", "uninstall -F")
	install := r.command("zoneadm", "-z", "a", "install")
	install.Env = append(install.Env, "https_proxy=http://proxy.example:3128")
	r.check(install.Run())
	r.zoneadm("a", "boot")
	r.exits(1, "Unable to contact", "zlogin", "a", "pkg install jq")
	r.ok("zlogin", "a", "https_proxy=http://proxy.example:3128 pkg install jq")
}

func TestPackagesDeliverServices(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.start("a", "pkgsrc", "")
	root := r.zone("a").Root()
	r.exits(1, "did not match", "pkg", "-R", root, "install", "nosuch")
	r.ok("pkg", "-R", root, "install", "ooce/server/nginx")
	r.exits(4, "", "zlogin", "a", "pkg install nginx")
	contains(t, r.exits(3, "postgresql-16", "pkg", "-R", root, "list", "-H", "nginx", "postgresql-16"), "ooce/server/nginx (extra.omnios)")
	r.exits(7, "refused", "zlogin", "a", "curl -fs localhost/ok")
	r.ok("zlogin", "a", "svcadm enable -s network/http:nginx && curl -fs localhost/ok")
	r.exits(0, "skipped", "zlogin", "a", "pkg install tmux")

	r.exits(127, "not found", "zlogin", "a", "pkgin -y install tmux")
	r.check(sim.Publish(r.dir, sim.Package{Repository: "pkgsrc", Name: "hi", Files: map[string]string{"/opt/local/bin/hi": "#!/bin/sh\necho hi\n"}}))
	equal(t, r.ok("zlogin", "a", "PATH=/opt/local/bin:/opt/local/sbin:$PATH; pkgin -y install hi && pkg_info -e hi && hi"), "hi-1.0\nhi\n")
}

func TestBootEnvironments(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.start("a", "sparse", "set autoboot=true")
	r.start("lost", "lipkg", "")
	r.zoneadm("lost", "halt")
	r.ok("zonecfg", "-z", "lost", "delete -F")
	r.ok("zfs", "create", "-o", "mountpoint=/var/lib/own", "rpool/own")
	equal(t, r.ok("zfs", "list", "-H", "-o", "name", r.dir+"/var/lib"), "rpool/ROOT/be\n")
	write := func(text string) {
		for _, file := range []string{r.dir + "/var/lib/f", r.dir + "/var/lib/own/f", r.zones + "/a/root/f"} {
			r.check(os.WriteFile(file, []byte(text), 0o600))
		}
	}
	write("old ")
	r.ok("beadm", "create", "-a", "next")
	write("new ")
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, r.read(r.dir+"/var/lib/f")+r.read(r.dir+"/var/lib/own/f")+r.ok("zlogin", "a", "cat /f"), "old new old ")
	contains(t, r.ok("beadm", "list", "-H", "next"), ";NR;/;")
	equal(t, r.ok("zfs", "get", "-H", "-o", "value", "origin", "rpool/zone/a/ROOT/zbe-1"), "-\n")

	r.configure("lost", "lipkg", "")
	r.zoneadm("lost", "attach -F")
	r.exits(1, "no active dataset", "zoneadm", "-z", "lost", "boot")
	r.exits(1, "failed to find active zone root for zone lost", "beadm", "create", "third")

	r.zoneadm("a", "halt", "uninstall -F")
	equal(t, r.hasDataset("rpool/zone/a/ROOT/zbe-1"), false)
	equal(t, r.hasDataset("rpool/zone/a/ROOT/zbe/svc"), true)
	r.ok("beadm", "destroy", "-F", "be")
	equal(t, r.hasDataset("rpool/zone/lost"), false)
}

func TestDetachAndAttach(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.start("a", "sparse", "")
	r.zoneadm("a", "halt", "detach", "attach -F")
	r.exits(1, "Unable to mount", "zoneadm", "-z", "a", "boot")
	r.zoneadm("a", "detach")
	r.check(sim.SetBuild(r.dir, "newer"))
	log := strings.TrimPrefix(r.exits(1, "", "zoneadm", "-z", "a", "attach"), "Log File: ")
	contains(t, r.read(strings.TrimSpace(log)), "retry with the -u flag")
	r.zoneadm("a", "attach -u", "boot")
	equal(t, r.ok("zlogin", "a", "cat /etc/release"), "newer\n")
}

func TestACloneHasABlankRootPassword(t *testing.T) {
	for brand, exit := range map[string]int{"lipkg": 0, "sparse": 1} {
		r := newRig(t, sim.Options{Plain: true})
		r.start("golden", brand, "")
		r.ok("zlogin", "golden", "passwd -N root && echo kept >/f && echo golden >/etc/nodename")
		r.zoneadm("golden", "halt")
		r.configure("a", brand, "")
		r.zoneadm("a", "clone golden", "boot")
		equal(t, r.ok("zlogin", "a", "cat /f; hostname; cut -d: -f2 /etc/shadow"), "kept\na\n"+sim.BlankPassword+"\n")
		equal(t, r.hasDataset("rpool/zone/golden/ROOT/zbe@a_snap"), true)
		r.exits(exit, "", "zoneadm", "-z", "golden", "uninstall", "-F")
	}
}

func TestLiveCapsLastUntilAHalt(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("a", "add capped-cpu; set ncpus=1; end")
	prctl := func(exit int, args string) string {
		return r.exits(exit, "", "prctl", strings.Fields("-t privileged "+args+" -i zone a")...)
	}
	prctl(0, "-r -n zone.cpu-cap -v 200")
	prctl(0, "-s -n zone.cpu-cap -v 300")
	prctl(1, "-r -n zone.max-swap -v 1G")
	prctl(1, "-s -n zone.max-physical-memory -v 1G")
	r.ok("rcapadm", "-z", "a", "-m", "1k")
	contains(t, prctl(0, "-P -n zone.cpu-cap"), "zone.cpu-cap privileged 200 - deny -\n")
	equal(t, fmt.Sprint(r.zone("a").Live.Limits), "map[zone.cpu-cap:[200 300] zone.max-physical-memory:[1024]]")
	r.zoneadm("a", "reboot")
	equal(t, fmt.Sprint(r.zone("a").Live.Limits), "map[zone.cpu-cap:[100]]")
}
