package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func bootEnvironment(r *rig.Rig, name string) {
	r.T.Helper()
	r.Plant(func() {
		r.Tool("beadm", "activate", name)
		r.Must(sim.Reboot(r.Dir, sim.RebootOptions{}))
	})
}

// ledgerInBootEnvironment puts a plain host's ledger where the first release kept it.
func ledgerInBootEnvironment(r *rig.Rig) {
	r.T.Helper()
	r.Must(os.Remove(r.Path("var/lib/sledctl")))
	r.Must(os.Rename(r.Path("var/sledctl/ledger"), r.Path("var/lib/sledctl")))
	r.Plant(func() { r.Tool("zfs", "destroy", "rpool/sledctl-ledger") })
}

func TestIntentAndRootsOutliveTheBootEnvironment(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Options{Plain: true})
	r.OK("launch", "-f", r.Spec("{name: early, brand: sparse}"))
	ledgerInBootEnvironment(r)
	r.Tool("beadm", "create", "older")

	// The older environment has a ledger of its own, in which early runs and late is unknown.
	r.OK("launch", "-f", r.Spec("{name: late, brand: sparse, "+specData+"}"))
	r.OK("stop", "early")
	root := r.Record("late").Root
	r.Write(r.Zone("late").Root()[len(r.Dir):]+"/etc/mine", "kept")
	bootEnvironment(r, "older")
	if zone := r.Status("early"); zone.Want != "stopped" {
		t.Errorf("intent went back in time: %+v", zone)
	}
	r.OK("replay", "--wait", "0")
	r.OK("status", "--check", "--verify")
	if _, err := os.Stat(r.Zone("late").Root() + "/etc/mine"); err != nil || r.Record("late").Root != root {
		t.Errorf("late is not on its root: %v", err)
	}

	r.Tool("beadm", "create", "newer")
	bootEnvironment(r, "newer")
	r.OK("launch", "early", "late")
	r.Tool("beadm", "create", "newest")
}

func TestAStartThatIsKilledNeverBreaksBeadm(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Options{Plain: true})
	r.Tool("beadm", "create", "other")
	r.OK("launch", "-f", r.Spec("{name: app, brand: sparse}"))
	bootEnvironment(r, "other")
	// An environment has its own /etc/zones.
	r.Tool("zonecfg", "-z", "app", "delete", "-F")
	r.Fault(sim.Fault{Tool: "zoneadm", Match: "attach -F", Effect: sim.KillCaller, After: true})
	r.Run("replay", "--wait", "0").Exits(rig.Killed)
	r.Tool("beadm", "create", "next")
	mark := r.Mark()
	r.OK("replay", "--wait", "0")
	if !strings.Contains(strings.Join(r.Changes(mark), "\n"), "attach -u") {
		t.Errorf("its packages were not brought to the host's:\n%s", strings.Join(r.Changes(mark), "\n"))
	}
}
