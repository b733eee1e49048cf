package sim_test

import (
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
)

func (r rig) arm(fault sim.Fault) (fired func() int) {
	r.Helper()
	id, err := sim.AddFault(r.dir, fault)
	r.check(err)
	return func() int {
		count, err := sim.Fired(r.dir, id)
		r.check(err)
		return count
	}
}

func (r rig) hasLink(name string) bool {
	_, found := r.view().Link(name)
	return found
}

func TestFailAndTruncate(t *testing.T) {
	r := newRig(t, sim.Options{})
	fired := r.arm(sim.Fault{Tool: "dladm", Match: "stub a0", Times: 2, Effect: sim.Fail, Stderr: "busy", Exit: 3})
	r.exits(3, "busy", "dladm", "create-etherstub", "a0")
	r.exits(3, "busy", "dladm", "create-etherstub", "a0")
	r.ok("dladm", "create-etherstub", "a0")
	equal(t, fired(), 2)

	r.arm(sim.Fault{Nth: 2, ChangingOnly: true, Effect: sim.Fail, After: true})
	r.ok("dladm", "show-link")
	r.ok("dladm", "create-etherstub", "b0")
	r.exits(1, "injected", "dladm", "create-etherstub", "c0")
	equal(t, r.hasLink("c0"), true)

	r.arm(sim.Fault{Effect: sim.Truncate, Lines: 2})
	equal(t, r.ok("dladm", "show-link", "-p", "-o", "link"), "underlay_stub0\nunderlay0\n")
}

func TestHangEndsWhenCleared(t *testing.T) {
	r := newRig(t, sim.Options{})
	fired := r.arm(sim.Fault{Effect: sim.Hang})
	cmd := r.command("dladm", "create-etherstub", "a0")
	r.check(cmd.Start())
	r.eventually("it hangs", func() bool { return fired() == 1 })
	equal(t, r.hasLink("a0"), false)
	r.check(sim.ClearFaults(r.dir))
	r.check(cmd.Wait())
	equal(t, r.hasLink("a0"), true)
}

func TestKillCaller(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("callers are recognised through Linux's /proc")
	}
	for name, fault := range map[string]sim.Fault{
		"before": {}, "after": {After: true}, "survive": {Survive: true, Delay: time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, sim.Options{})
			fault.Effect, fault.Caller = sim.KillCaller, "sh"
			fired := r.arm(fault)
			r.ok("zonename") // called by the test, which is not sh
			equal(t, fired(), 0)

			// Output returns once the command, too, has closed the pipe.
			out, err := exec.Command("sh", "-c", `"$0" create-etherstub a0; echo alive`, sim.ToolPath(r.dir, "dladm")).Output()
			equal(t, string(out), "")
			equal(t, err.Error(), "signal: killed")
			equal(t, r.hasLink("a0"), name != "before")
		})
	}
}
