package e2e_test

import (
	"fmt"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// sweepScenario is a command, and the host on which the sweep breaks it at every point.
type sweepScenario struct {
	name    string
	host    sim.Options
	env     []string
	prepare func(r *rig.Rig) (command []string)
	// purges allows the data to go.
	purges bool
	// holds, unless nil, checks the host as the fault has left it.
	holds func(r *rig.Rig)
	// relent, unless nil, takes away what would keep the zone from being freed.
	relent func(r *rig.Rig)
	// unheard, unless nil, reports that the command is yet to be recorded, and that the recovery has left the host waiting for it.
	unheard func(r *rig.Rig, recovery rig.Result) bool
	// makesPool allows the refusal of a disk that could not be read, and has the command finish what a stop does not.
	makesPool bool
}

const tortureData = "data: [{name: d, mount: /data}]"

// tortureDisposable is the zone app on a sled, with a value for its service.
func tortureDisposable(value string, more ...string) string {
	return rig.Demo("app", append([]string{"      config/role: " + value, tortureData}, more...)...)
}

// tortureKept is the zone app on a plain host.
func tortureKept(value string, more ...string) string {
	text := fmt.Sprintf(`name: app
brand: sparse
nics: [{name: net, over: underlay0}]
%s
services: [{fmri: "svc:/system/system-log:default", properties: {config/role: %s}}]
`, tortureData, value)
	for _, line := range more {
		text += line + "\n"
	}
	return text
}

type tortureSpec func(value string, more ...string) string

// tortureRunning launches the zone app and protects its state.
func tortureRunning(r *rig.Rig, spec string) {
	r.T.Helper()
	r.OK("launch", "-f", r.Spec(spec))
	r.ProtectZone("app")
}

// tortureNeighbours plants another tool's things under names that begin like ours.
func tortureNeighbours(r *rig.Rig) {
	r.T.Helper()
	r.Plant(func() {
		r.Tool("zfs", "create", "rpool/app2")
		r.Tool("dladm", "create-vnic", "-t", "-l", r.LowerLink(), "sled00000000000000000000x_0")
		r.Tool("zonecfg", "-z", "app2", "create -b; set zonepath="+r.Path("zone/app2"))
	})
}

func sweepScenarios() []sweepScenario {
	launch := func(spec tortureSpec) func(*rig.Rig) []string {
		return func(r *rig.Rig) []string { return []string{"launch", "-f", r.Spec(spec("old"))} }
	}
	change := func(spec tortureSpec) func(*rig.Rig) []string {
		return func(r *rig.Rig) []string {
			tortureRunning(r, spec("old"))
			return []string{"launch", "-f", r.Spec(spec("new"))}
		}
	}
	replace := func(spec tortureSpec) func(*rig.Rig) []string {
		return func(r *rig.Rig) []string {
			tortureRunning(r, spec("old"))
			return []string{"launch", "--replace", "-f", r.Spec(spec("new", "limitpriv: [default, dtrace_user]"))}
		}
	}
	onRunning := func(spec tortureSpec, command ...string) func(*rig.Rig) []string {
		return func(r *rig.Rig) []string {
			tortureRunning(r, spec("old"))
			return command
		}
	}
	replay := func(spec string) func(*rig.Rig) []string {
		return func(r *rig.Rig) []string {
			tortureRunning(r, spec)
			r.Reboot(sim.RebootOptions{})
			return []string{"replay", "--wait", "0"}
		}
	}
	purge := []string{"rm", "--purge", "--yes", "--all"}
	sled, plain := sim.Options{U2: 1}, sim.Options{Plain: true}
	return []sweepScenario{
		{name: "first-launch", host: sled, prepare: launch(tortureDisposable)},
		{name: "launch", host: sled, prepare: func(r *rig.Rig) []string {
			// The data's parent is still to be made, and the template is there.
			r.OK("launch", "-f", r.Spec(rig.Demo("ap")))
			r.OK("stop", "ap")
			return launch(tortureDisposable)(r)
		}},
		{name: "launch-no-templates", host: sled, env: []string{"SLEDCTL_TEMPLATES=false"}, prepare: launch(tortureDisposable)},
		{name: "live-change", host: sim.Options{U2: 1, Seed: 7}, prepare: change(tortureDisposable)},
		{name: "replace", host: sled, prepare: replace(tortureDisposable)},
		{name: "stop", host: sled, prepare: onRunning(tortureDisposable, "stop", "app")},
		{name: "purge", host: sled, purges: true, prepare: onRunning(tortureDisposable, purge...)},
		{name: "replay", host: sled, prepare: replay(tortureDisposable("old"))},
		{name: "replay-kept", host: sled, prepare: replay(tortureDisposable("old", "root: keep"))},
		{name: "gc", host: sled, prepare: func(r *rig.Rig) []string {
			r.OK("launch", "-f", r.Spec(rig.Demo("app")))
			r.Fault(sim.Fault{ChangingOnly: true, Effect: sim.Fail})
			r.Run("rm", "app").Exits(1)
			r.ClearFaults()
			return []string{"gc"}
		}},
		{name: "plain-launch", host: plain, prepare: launch(tortureKept)},
		{name: "plain-replace", host: plain, prepare: replace(tortureKept)},
		{name: "plain-stop", host: plain, prepare: onRunning(tortureKept, "stop", "app")},
		{name: "plain-purge", host: plain, purges: true, prepare: onRunning(tortureKept, purge...)},
		{name: "backed-up-purge", host: plain, purges: true, prepare: func(r *rig.Rig) []string {
			tortureRunning(r, tortureKept("old"))
			for _, top := range []string{r.Record("app").Root, r.Record("app").Volumes[0].Dataset} {
				r.Tool("zfs", "snapshot", "-r", top+"@daily")
			}
			return purge
		}},
		{name: "plain-replay", host: plain, prepare: replay(tortureKept("old"))},
	}
}
