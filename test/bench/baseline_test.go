package bench

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// steps names the commands that do runs, with the polls of one service as one.
func steps(s *sled, do func()) (names []string) {
	mark := s.Mark()
	do()
	for _, command := range s.Since(mark) {
		verb := command.Args[0]
		switch {
		case command.Tool == "svcprop":
			verb = command.Args[len(command.Args)-1]
		case command.Tool == "zonecfg":
			verb = command.Args[2][:len("create")]
		case verb == "-z":
			verb = command.Args[2]
		}
		names = append(names, command.Tool+" "+verb)
	}
	return slices.Compact(names)
}

func TestBaselineTakesTheSledAgentsSteps(t *testing.T) {
	s, z := newBaselineSled(t, sim.Options{U2: 1}), numbered(0, demoImage)
	expect := func(do func(), want ...string) {
		t.Helper()
		if diff := cmp.Diff(want, steps(s, do)); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
	launch := []string{
		"dladm create-vnic", "dladm set-linkprop", "zoneadm list", "zonecfg create", "zoneadm install", "zoneadm boot",
		"svcprop svc:/milestone/single-user:default", "zoneadm list", "svcprop " + rig.DemoFMRI,
	}
	expect(func() { s.launch(z) }, launch...)
	s.reboot(sim.RebootOptions{})
	expect(func() { s.startReplay([]zone{z}).wait() }, append([]string{"zfs destroy", "zfs create"}, launch...)...)
	expect(func() { s.stop(z) }, "zoneadm list", "zoneadm halt", "zoneadm uninstall", "zonecfg delete", "zoneadm list", "dladm delete-vnic")
}
