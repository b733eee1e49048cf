package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// forecast is a host that others meddle with, and an operator who tries each command with --dry-run first.
type forecast struct {
	*scene
	random *rand.Rand
	plain  bool
	story  []string
}

// forecastZones are what each zone's spec says beside its image and its service.
var forecastZones = map[string]string{
	"web": specNIC, "db": specData, "kept": "root: keep", "app": "after: [db]", "new": specData,
}

func oneOf[T any](f *forecast, choices ...T) T { return choices[f.random.IntN(len(choices))] }

func (f *forecast) specOf(name string, more ...string) string {
	lines := append([]string{forecastZones[name]}, more...)
	if !f.plain {
		return f.spec(name, lines...)
	} else if name != "kept" {
		lines = append(lines, "root: disposable")
	}
	return fmt.Sprintf("name: %s\nbrand: sparse\n%s\n", name, strings.Join(lines, "\n"))
}

func (f *forecast) recorded() string { return oneOf(f, "web", "db", "kept", "app") }

// byHand runs commands that may well fail, as an earlier one may have taken their object away.
func (f *forecast) byHand(lines ...string) {
	for _, line := range lines {
		words := strings.Fields(line)
		f.story = append(f.story, f.tryTool(words[0], words[1:]...).String())
	}
}

func (f *forecast) try(args ...string) rig.Result {
	result := f.Run(args...)
	f.story = append(f.story, result.String())
	return result
}

func (f *forecast) note(what string, err error) {
	f.story = append(f.story, fmt.Sprintf("%s: %v\n", what, err))
}

func (f *forecast) meddle(base *ledger.State) {
	name := f.recorded()
	record := base.Records[name]
	pool, dataset := record.Pool.Name, oneOf(f, record.Root, record.Root, base.Records["db"].Volumes[0].Dataset)
	halt := "zoneadm -z " + name + " halt"
	ways := []func(){
		func() { f.byHand("zfs snapshot "+dataset+"@b", "zfs hold tape "+dataset+"@b") },
		func() { f.byHand("zfs snapshot -r "+pool+"@all", "zfs hold -r tape "+pool+"@all") },
		func() { f.byHand("zfs snapshot "+dataset+"@b", "zfs clone "+dataset+"@b "+pool+"/copy") },
		func() { f.byHand("zfs create " + dataset + "/theirs") },
		func() { f.byHand("zfs create -p " + pool + "/data/new/d") },
		func() { f.byHand("zonecfg -z new create -b; set zonepath=" + f.Path("zone/theirs")) },
		func() { f.byHand("zfs inherit sledctl:owner " + dataset) },
		func() { f.byHand(halt) },
		func() { f.byHand(halt, "zoneadm -z "+name+" uninstall -F") },
		func() { f.byHand(halt, "zonecfg -z "+name+" delete -F") },
		func() { f.byHand(halt, "zoneadm -z db halt", "zfs destroy -r "+dataset) },
		func() { f.byHand("zonecfg -z " + name + " remove attr name=sledctl-owner") },
		func() { f.byHand("zonecfg -z " + name + " set autoboot=true") },
		func() { f.byHand("zonecfg -z db remove -F dataset") },
		func() { f.byHand("svcadm -z " + name + " disable -s site/demo") },
		func() { f.note("reboot", sim.Reboot(f.Dir, sim.RebootOptions{})) },
		func() { f.note("no underlay", sim.SetLink(f.Dir, sim.Underlay, false)) },
		func() { f.try("stop", name) },
		func() { f.try("pause", name) },
		func() { f.try("rm", "--keep-data", name) },
	}
	if !f.plain {
		m2s := m2sOf(f.Rig)
		ways = append(ways,
			func() { f.note("pull "+pool, sim.Pull(f.Dir, pool)) },
			func() {
				f.note("reboot", sim.Reboot(f.Dir, sim.RebootOptions{Cold: true}))
				how := oneOf(f, sim.Insertion{Exported: true}, sim.Insertion{Unmounted: true})
				f.note(fmt.Sprintf("insert %s %+v", pool, how), sim.Insert(f.Dir, pool, how))
			},
			func() {
				f.note("pull an M.2", sim.Pull(f.Dir, m2s[0].pool))
				f.note("reboot", sim.Reboot(f.Dir, sim.RebootOptions{}))
			},
			func() {
				for i, verb := range []string{"stop", "pause"} {
					f.note("pull an M.2", sim.Pull(f.Dir, m2s[i].pool))
					f.try(verb, name)
					f.note("insert it", sim.Insert(f.Dir, m2s[i].pool, sim.Insertion{}))
				}
			},
		)
	}
	oneOf(f, ways...)()
}

func (f *forecast) command() []string {
	name := f.recorded()
	file := func(name string, more ...string) string {
		text := f.specOf(name, more...)
		path := f.Spec(text)
		f.story = append(f.story, path+":\n"+text)
		return path
	}
	change := oneOf(f, "", "", "caps: {cpus: 1}", "caps: {root: 1M}", "mounts: [{source: "+f.Path("etc")+", dir: /mnt}]", "pool: nowhere", "colour: red")
	return strings.Fields(oneOf(f,
		func() string { return "launch " + oneOf(f, name, "--all", "nobody") },
		func() string { return "launch --restart " + oneOf(f, name, "--all") },
		func() string { return "launch -f " + file(oneOf(f, name, "new"), change) },
		func() string { return "launch --replace -f " + file(oneOf(f, name, "new"), change) },
		func() string { return "stop " + oneOf(f, name, "--all") },
		func() string {
			return "rm " + oneOf(f, "", "--keep-data ", "--purge --yes ", "--purge --yes ") + oneOf(f, name, name, "--all")
		},
		func() string { return "replay --wait 0" + oneOf(f, "", " --verify", " --alone") },
		func() string { return "gc" },
		func() string { return oneOf(f, "pause ", "resume ") + name },
		func() string { return "adopt -f " + file(name) },
		func() string { return "ledger repair" },
	)())
}

// forecastState is what a refusal must leave as it was.
type forecastState struct {
	Host   sim.View
	Intent map[string]ledger.Intent
}

func (f *forecast) state() forecastState {
	state := forecastState{f.View(), map[string]ledger.Intent{}}
	if len(f.LedgerFiles()) > 0 {
		for name, record := range f.Ledger().Records {
			state.Intent[name] = record.Intent
		}
	}
	return state
}

func (f *forecast) compare(command []string) {
	before := f.state()
	var dry rig.Result
	f.Unchanged(func() { dry = f.try(append(slices.Clone(command), "--dry-run")...) })
	if diff := cmp.Diff(before, f.state(), cmpopts.IgnoreUnexported(sim.Link{})); diff != "" {
		f.T.Fatalf("the dry run changed something:\n%s", diff)
	}
	switch result := f.try(command...); {
	case result.Exit != dry.Exit:
		f.T.Fatalf("the dry run of %v exits %d, and the real one %d", command, dry.Exit, result.Exit)
	case result.Exit == 2 || result.Exit == 4:
		if diff := cmp.Diff(before, f.state(), cmpopts.IgnoreUnexported(sim.Link{})); diff != "" {
			f.T.Fatalf("%v exits %d, and changed something:\n%s", command, result.Exit, diff)
		}
	}
}

// TestModelOfDryRunsAndRefusals wants each dry run to end as the real run does, and no refusal to change anything.
func TestModelOfDryRunsAndRefusals(t *testing.T) {
	t.Parallel()
	first, seeds, farm := tortureNumber(t, "SLEDCTL_SEED", 1), tortureNumber(t, "SLEDCTL_SEEDS", 6), rig.NewFarm(t)
	if tortureAll() {
		seeds = 500
	}
	for name, options := range map[string]sim.Options{"sled": {U2: 2}, "plain": {Plain: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base := &forecast{scene: &scene{Rig: farm.New(t, options)}, plain: options.Plain}
			base.Write("etc/motd", "")
			base.launch(0, base.specOf("web"), base.specOf("db"), base.specOf("kept"), base.specOf("app"))
			base.Must(sim.ClearCommands(base.Dir))
			recorded, restore := base.Ledger(), base.Save()
			for seed := first; seed < first+seeds; seed++ {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					f := &forecast{scene: &scene{Rig: base.For(t)}, plain: base.plain, random: rand.New(rand.NewPCG(uint64(seed), uint64(len(name))))}
					defer func() {
						if t.Failed() {
							t.Logf("run it again with SLEDCTL_SEED=%d SLEDCTL_SEEDS=1\n%s", seed, strings.Join(f.story, ""))
						}
					}()
					f.Must(restore())
					for range 1 + f.random.IntN(3) {
						f.meddle(recorded)
					}
					for range 4 {
						f.compare(f.command())
					}
				})
			}
		})
	}
}
