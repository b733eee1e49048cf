package sim_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestDladm(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	for _, step := range []struct{ args, stdout, stderr string }{
		{"create-vnic -t -l underlay0 -m 02:08:20:00:0a:01 -v 7 -p mtu=1500 v0", "", ""},
		{"show-vnic -p -o link,macaddress,vid", `v0:2\:8\:20\:0\:a\:1:7` + "\n", ""},
		{"show-vnic -p -o macaddress v0", "2:8:20:0:a:1\n", ""},
		{"show-linkprop -c -o value -p mtu v0", "9000\n", ""},
		{"set-linkprop -t -p mtu=1500 v0", "", ""},
		{"set-linkprop -t -p mtu=9001 v0", "", "invalid argument"},
		{"show-link -p -o link,class,mtu", "underlay0:phys:9000\nigb0:phys:1500\nv0:vnic:1500\n", ""},
		{"create-vnic -t -l underlay0 v0", "", "object already exists"},
		{"create-vnic -t -l underlay0 -m 2:8:20:0:a:1 -v 7 v1", "", "MAC address is already in use"},
		{"create-vnic -t -l underlay0 v01", "", "invalid link name 'v01'"},
		{"create-vnic -t -l underlay0 a-b0", "", "invalid link name 'a-b0'"},
		{"create-vnic -t -l none0 v1", "", "invalid link name 'none0'"},
		{"create-vnic -t -l v0 v1", "", "invalid argument"},
		{"create-etherstub -t stub0", "", ""},
		{"create-vnic -l stub0 v1", "", "on top of temporary object"},
		{"delete-vnic stub0", "", "is not a vnic"},
		{"delete-vnic v1", "", "invalid link name 'v1'"},
		{"show-vnic v1", "", "object not found"},
		{"create-vlan -l igb0 -v 5 vlan5", "", ""},
		{"create-vnic -l vlan5 v1", "", "invalid argument"},
		{"create-aggr -l igb0 aggr0", "", "link busy"},
		{"show-vlan -p -o link,vid,over", "vlan5:5:igb0\n", ""},
		{"show-phys -p -o link", "underlay0\nigb0\n", ""},
		{"show-link -P -p -o link", "underlay0\nigb0\nvlan5\n", ""},
		{"create-vnic -l underlay0 kept0", "", ""},
		{"delete-vnic -t kept0", "", ""},
		{"create-vnic -t -l underlay0 kept0", "", "object already exists"},
	} {
		equal(t, r.exits(min(len(step.stderr), 1), step.stderr, "dladm", strings.Fields(step.args)...), step.stdout)
	}
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, r.ok("dladm", "show-link", "-p", "-o", "link"), "underlay0\nigb0\nvlan5\nkept0\n")
}

func TestASledForgetsPersistentLinksAndPorts(t *testing.T) {
	r := newRig(t, sim.Options{})
	before := r.ok("dladm", "show-link", "-p", "-o", "link")
	r.ok("dladm", "create-etherstub", "stub0")
	r.check(sim.Set(r.dir, "link/opte0", "misc"))
	equal(t, r.ok("dladm", "show-link", "-p", "-o", "class,over", "opte0"), "misc:\n")
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, r.ok("dladm", "show-link", "-p", "-o", "link"), before)
}

func TestASledsUnderlayCarriesNoVNIC(t *testing.T) {
	r := newRig(t, sim.Options{})
	equal(t, r.ok("dladm", "show-link", "-p", "-o", "link,class,over"), "underlay_stub0:etherstub:\nunderlay0:vnic:underlay_stub0\n")
	r.exits(1, "invalid argument", "dladm", "create-vnic", "-t", "-l", sim.Underlay, "v0")
	r.exits(1, "on top of temporary object", "dladm", "create-vnic", "-l", sim.UnderlayStub, "v0")
	r.ok("dladm", "create-vnic", "-t", "-l", sim.UnderlayStub, "v0")
}

func TestGlobalNICMakesAndDeletesTheVNIC(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.check(sim.Set(r.dir, "route/10.1.0.0/16", sim.Underlay))
	contains(t, r.ok("route", "-n", "get", "default"), "  interface: igb0\n")
	contains(t, r.ok("route", "-n", "get", "10.1.2.3/24"), "mask: 255.255.0.0\n  interface: underlay0\n")
	r.configure("a", "sparse", "set autoboot=true; add net; set physical=a0; set global-nic=auto; set allowed-address=10.1.2.3/24; set vlan-id=4; end")
	r.ok("zoneadm", "-z", "a", "install")
	r.ok("zoneadm", "-z", "a", "boot")
	first, _ := r.view().Link("a0")
	equal(t, first.Over, sim.Underlay)
	equal(t, first.VLAN, 4)
	contains(t, r.ok("zonecfg", "-z", "a", "info net"), "mac-addr: "+first.MAC)
	contains(t, r.read(r.zones+"/a/log/zone.log"), "Creating VNIC a0/underlay0")

	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, r.state("a"), sim.Running)
	second, _ := r.view().Link("a0")
	equal(t, second.MAC, first.MAC)
	r.ok("zoneadm", "-z", "a", "halt")
	r.exits(1, "object not found", "dladm", "show-vnic", "a0")
}
