package sim_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestDladm(t *testing.T) {
	r := newRig(t, sim.Options{})
	for _, step := range []struct{ args, stdout, stderr string }{
		{"create-vnic -t -l underlay0 -m 02:08:20:00:0a:01 -v 7 -p mtu=1500 v0", "", ""},
		{"show-vnic -p -o link,macaddress,vid", `v0:2\:8\:20\:0\:a\:1:7` + "\n", ""},
		{"show-vnic -p -o macaddress v0", "2:8:20:0:a:1\n", ""},
		{"show-linkprop -c -o value -p mtu v0", "9000\n", ""},
		{"set-linkprop -t -p mtu=1500 v0", "", ""},
		{"set-linkprop -t -p mtu=9001 v0", "", "invalid argument"},
		{"show-link -p -o link,class,mtu", "underlay0:phys:9000\nv0:vnic:1500\n", ""},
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
		{"create-vnic -l underlay0 kept0", "", ""},
		{"delete-vnic -t kept0", "", ""},
		{"create-vnic -t -l underlay0 kept0", "", "object already exists"},
	} {
		equal(t, r.exits(min(len(step.stderr), 1), step.stderr, "dladm", strings.Fields(step.args)...), step.stdout)
	}
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, r.ok("dladm", "show-link", "-p", "-o", "link"), "underlay0\nkept0\n")
}
