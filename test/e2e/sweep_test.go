package e2e_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const sweepDefaultShare = 45

func tortureAll() bool { return os.Getenv("SLEDCTL_TORTURE") == "all" }

// tortureNumber reads a whole number from the environment.
func tortureNumber(t *testing.T, variable string, fallback int) int {
	t.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(variable), strconv.Itoa(fallback)))
	if err != nil || n < 1 {
		t.Fatalf("%s must be a whole number above 0, not %q", variable, os.Getenv(variable))
	}
	return n
}

// sweepEffect is one way for a command to go wrong.
type sweepEffect struct {
	name  string
	fault sim.Fault
}

// sweepEffects leaves out those after a command that only reads, which are the same as those before it.
func sweepEffects(changing bool) []sweepEffect {
	effects := []sweepEffect{
		{"kill", sim.Fault{Effect: sim.KillCaller}},
		{"orphan", sim.Fault{Effect: sim.KillCaller, Survive: true, Delay: 100 * time.Millisecond}},
		{"fail", sim.Fault{Effect: sim.Fail}},
		{"hang", sim.Fault{Effect: sim.Hang}},
	}
	if changing {
		for _, effect := range effects {
			effect.name, effect.fault.After = effect.name+"-after", true
			effects = append(effects, effect)
		}
	}
	return effects
}

// sweepRecovery is what the operator does next.
type sweepRecovery struct {
	reboot bool
	// verb is "replay" or "stop", or "again" for the same command.
	verb string
}

func (r sweepRecovery) String() string {
	if r.reboot {
		return "reboot-" + r.verb
	}
	return r.verb
}

type sweepCase struct {
	// name is COMMAND.N/EFFECT/RECOVERY, and kind is the effect.
	name, kind string
	fault      sim.Fault
	recovery   sweepRecovery
}

// sweepVerb is the subcommand, for the tools that have one.
func sweepVerb(c sim.Command) string {
	switch {
	case !slices.Contains([]string{"zfs", "zpool", "dladm", "zoneadm", "svcadm"}, c.Tool):
		return ""
	case c.Args[0] == "-z":
		return c.Args[2]
	}
	return c.Args[0]
}

// sweepCases has cases for every command of a run without faults. A changing command meets every effect with every
// recovery. One that only reads meets every effect, with the recoveries in turn.
func sweepCases(trace []sim.Command, command string) (cases []sweepCase) {
	var recoveries []sweepRecovery
	for _, verb := range []string{"again", "replay", "stop"} {
		if verb != command {
			recoveries = append(recoveries, sweepRecovery{false, verb}, sweepRecovery{true, verb})
		}
	}
	for i, command := range trace {
		verb, nth := sweepVerb(command), 0
		for _, c := range trace[:i+1] {
			if c.Tool == command.Tool && (c.Changing || !command.Changing) && strings.Contains(strings.Join(c.Args, " ")+c.Stdin, verb) {
				nth++
			}
		}
		site := strings.TrimSuffix(command.Tool+"-"+verb, "-")
		if verb == "" && command.Changing {
			site += "-change"
		}
		for e, effect := range sweepEffects(command.Changing) {
			fault := effect.fault
			fault.Tool, fault.Match, fault.ChangingOnly, fault.Nth = command.Tool, verb, command.Changing, nth
			for n, recovery := range recoveries {
				if command.Changing || n == (i+e)%len(recoveries) {
					cases = append(cases, sweepCase{fmt.Sprintf("%s.%d/%s/%s", site, nth, effect.name, recovery), effect.name, fault, recovery})
				}
			}
		}
	}
	return cases
}

// sweepShare picks the cases of one scenario, out of so many, that the environment asks for.
func sweepShare(t *testing.T, scenario string, scenarios int, cases []sweepCase) []sweepCase {
	t.Helper()
	if pattern := os.Getenv("SLEDCTL_CASE"); pattern != "" {
		wanted, err := regexp.Compile(pattern)
		if err != nil {
			t.Fatalf("SLEDCTL_CASE: %v", err)
		}
		return slices.DeleteFunc(cases, func(c sweepCase) bool { return !wanted.MatchString(scenario + "/" + c.name) })
	}
	if tortureAll() {
		return cases
	}
	random := rand.New(rand.NewPCG(uint64(tortureNumber(t, "SLEDCTL_SEED", 1)), uint64(len(scenario))))
	// By name, since the order of commands that start together varies.
	slices.SortFunc(cases, func(a, b sweepCase) int { return cmp.Compare(a.name, b.name) })
	random.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	return cases[:min(len(cases), 1+(tortureNumber(t, "SLEDCTL_TORTURE", sweepDefaultShare)-1)/scenarios)]
}

type sweepCounts struct {
	sync.Mutex
	commands, known, unreached int
	ran                        map[string]int
}

func (c *sweepCounts) update(change func()) {
	c.Lock()
	defer c.Unlock()
	change()
}

// TestSweep kills sledctl at, fails and hangs each external command of each scenario, and then recovers.
func TestSweep(t *testing.T) {
	scenarios, farm := slices.Concat(sweepScenarios(), rolloutScenarios(), brandScenarios(), provisionScenarios(), poolScenarios(), snapshotScenarios(), moveScenarios()), rig.NewFarm(t)
	counts := sweepCounts{ran: map[string]int{}}
	// More than one a core, as a case spends some of its time waiting.
	slots := make(chan struct{}, 2*runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for _, scenario := range scenarios {
		wg.Go(func() {
			t.Run(scenario.name, func(t *testing.T) {
				r, command, cases := scenario.survey(t, farm, slots, &counts)
				restore := r.Save()
				for _, c := range sweepShare(t, scenario.name, len(scenarios), cases) {
					t.Run(c.name, func(t *testing.T) {
						slots <- struct{}{}
						defer func() { <-slots }()
						r := r.For(t)
						r.Must(restore())
						counts.update(func() { counts.ran[c.kind]++ })
						if !scenario.try(r, command, c) {
							counts.update(func() { counts.unreached++ })
						}
					})
				}
			})
		})
	}
	wg.Wait()
	total, kinds := 0, []string(nil)
	for _, kind := range slices.Sorted(maps.Keys(counts.ran)) {
		total, kinds = total+counts.ran[kind], append(kinds, fmt.Sprintf("%d %s", counts.ran[kind], kind))
	}
	summary := fmt.Sprintf("sweep: ran %d of %d cases, at %d commands of %d scenarios: %s; in %d the fault's command did not come",
		total, counts.known, counts.commands, len(scenarios), strings.Join(kinds, ", "), counts.unreached)
	if t.Log(summary); tortureAll() {
		fmt.Println(summary)
	}
	if total == 0 {
		t.Error("no case ran")
	} else if t.Failed() {
		t.Log("run one case with SLEDCTL_CASE=SCENARIO/COMMAND/EFFECT/RECOVERY")
	}
}

// survey prepares the host, and finds the cases by running the command on it once.
func (s sweepScenario) survey(t *testing.T, farm *rig.Farm, slots chan struct{}, counts *sweepCounts) (*rig.Rig, []string, []sweepCase) {
	slots <- struct{}{}
	defer func() { <-slots }()
	r := farm.New(t, s.host).With(s.env...)
	tortureNeighbours(r)
	command := s.prepare(r)
	r.Must(sim.ClearCommands(r.Dir))
	restore := r.Save()
	r.OK(command...)
	trace := r.Since(0)
	if len(r.Changes(0)) == 0 {
		t.Fatalf("%v changed nothing", command)
	}
	r.Must(restore())
	cases := sweepCases(trace, command[0])
	counts.update(func() { counts.commands, counts.known = counts.commands+len(trace), counts.known+len(cases) })
	return r, command, cases
}

// try runs one case, and reports whether the fault fired: how often sledctl reads varies a little from run to run.
func (s sweepScenario) try(r *rig.Rig, command []string, c sweepCase) (fired bool) {
	var story []string
	run := func(r *rig.Rig, args ...string) rig.Result {
		result := r.Run(args...)
		story = append(story, result.String())
		return result
	}
	defer func() {
		if r.T.Failed() {
			r.T.Logf("%s\nthe changing commands:\n%s", strings.Join(story, "\n"), strings.Join(r.Changes(0), "\n"))
		}
		r.Quiet()
	}()
	if s.purges {
		r.ReleaseZone("app")
	}

	id := r.Fault(c.fault)
	broken := run(r.With(c.timeouts()...), command...)
	fired = r.Fired(id) > 0
	// A hang's short deadlines may end an earlier command on a busy machine.
	if !fired && c.fault.ChangingOnly && c.fault.Effect != sim.Hang {
		r.T.Fatal("the fault did not fire")
	}
	if c.fault.Effect != sim.KillCaller && (!s.makesPool || broken.Exit != 4) {
		broken.Exits(0, 1, 3)
	}
	r.ClearFaults()
	if !c.fault.Survive || c.recovery.reboot {
		r.Quiet()
		r.CheckSafe()
	}
	if s.holds != nil {
		s.holds(r)
	}
	if broken.Exit == 0 {
		r.Check()
	}
	// Data counts as such from the moment that the ledger says it was made.
	if app := r.Ledger().Records["app"]; app != nil && command[0] == "launch" && len(app.Made) > 0 && len(app.Moves) == 0 && !r.Protects(app.Made[0]) {
		r.Protect(app.Made...)
	}
	if c.recovery.reboot {
		r.Reboot(sim.RebootOptions{})
	}

	next := map[string][]string{"again": command, "replay": {"replay", "--wait", "0"}, "stop": {"stop", "--all"}}[c.recovery.verb]
	if s.relent != nil && next[0] == "stop" {
		s.relent(r)
	}
	result := run(r, next...)
	app := r.Ledger().Records["app"]
	switch {
	case s.makesPool:
		result.Exits(0)
		result = run(r, command...).Says(", encrypted")
	case s.purges && c.recovery.verb != "again" && app != nil && app.Want == ledger.Removed:
		// Only rm itself finishes a purge. Having freed the rest, the command has changed something.
		result.Exits(1, 4).Says("rm --purge --yes")
		r.Check("app")
		result = run(r, command...)
	case next[0] == "replay" && result.Exit == 1 && rollHasFailed(r):
		s.holds(r)
		result = run(r, "launch", rollSet)
	case next[0] == "replay" && broken.Exit == 1 && !c.recovery.reboot && app != nil && app.Failure != nil:
		// A failure holds until a launch.
		result.Exits(1).Says("sledctl launch app")
		r.Check("app")
		result = run(r, "launch", "app")
	}
	result.Exits(0)
	r.Quiet()
	r.Check()

	if _, ok := r.Ledger().Records["app"]; ok {
		r.ReleaseZone("app")
	}
	if s.relent != nil {
		s.relent(r)
	}
	run(r, "rm", "--purge", "--yes", "--all").Exits(0)
	r.CheckEmpty()
	return fired
}

// timeouts are short for the kind of command that is to hang.
func (c sweepCase) timeouts() []string {
	switch {
	case c.fault.Effect != sim.Hang:
		return nil
	case c.fault.ChangingOnly:
		return []string{"SLEDCTL_TIMEOUTS_CHANGE=400ms", "SLEDCTL_TIMEOUTS_INSTALL=400ms", "SLEDCTL_TIMEOUTS_STOP=400ms"}
	}
	return []string{"SLEDCTL_TIMEOUTS_QUERY=400ms", "SLEDCTL_TIMEOUTS_CHANGE=2s"}
}
