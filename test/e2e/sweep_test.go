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

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const sweepDefaultShare = 40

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
		{"orphan", sim.Fault{Effect: sim.KillCaller, Survive: true, Delay: 150 * time.Millisecond}},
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

// sweepCase is one run of the command with one fault, and the recoveries from what that leaves.
type sweepCase struct {
	// name is COMMAND.N/EFFECT, and kind is the effect.
	name, kind string
	fault      sim.Fault
	recoveries []sweepRecovery
}

// overlaps reports whether the recovery starts while the command that outlived sledctl is still at work.
func (c sweepCase) overlaps(recovery sweepRecovery) bool { return c.fault.Survive && !recovery.reboot }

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

// sweepCases gives every command of a run without faults every effect, with every recovery. An overlap needs a run of its
// own, so an orphan that only reads meets the recoveries without a reboot in turn.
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
			c := sweepCase{name: fmt.Sprintf("%s.%d/%s", site, nth, effect.name), kind: effect.name, fault: effect.fault}
			c.fault.Tool, c.fault.Match, c.fault.ChangingOnly, c.fault.Nth = command.Tool, verb, command.Changing, nth
			for n, recovery := range recoveries {
				if command.Changing || !c.overlaps(recovery) || n == (i+e)%len(recoveries) {
					c.recoveries = append(c.recoveries, recovery)
				}
			}
			cases = append(cases, c)
		}
	}
	return cases
}

// sweepShare picks the cases of one scenario, out of so many, that the environment asks for. A share has one recovery a fault.
func sweepShare(t *testing.T, scenario string, scenarios int, cases []sweepCase) []sweepCase {
	t.Helper()
	if pattern := os.Getenv("SLEDCTL_CASE"); pattern != "" {
		wanted, err := regexp.Compile(pattern)
		if err != nil {
			t.Fatalf("SLEDCTL_CASE: %v", err)
		}
		for i, c := range cases {
			cases[i].recoveries = slices.DeleteFunc(c.recoveries, func(r sweepRecovery) bool {
				return !wanted.MatchString(scenario + "/" + c.name + "/" + r.String())
			})
		}
		return slices.DeleteFunc(cases, func(c sweepCase) bool { return len(c.recoveries) == 0 })
	}
	if tortureAll() {
		return cases
	}
	random := rand.New(rand.NewPCG(uint64(tortureNumber(t, "SLEDCTL_SEED", 1)), uint64(len(scenario))))
	// By name, since the order of commands that start together varies.
	slices.SortFunc(cases, func(a, b sweepCase) int { return cmp.Compare(a.name, b.name) })
	random.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	cases = cases[:min(len(cases), 1+(tortureNumber(t, "SLEDCTL_TORTURE", sweepDefaultShare)-1)/scenarios)]
	for i, c := range cases {
		cases[i].recoveries = c.recoveries[random.IntN(len(c.recoveries)):][:1]
	}
	return cases
}

// sweepCounts says what a sweep covered, and how much of that it had to run.
type sweepCounts struct {
	commands, known, cases, unreached int
	// faults counts the broken runs, by effect.
	faults                                map[string]int
	states, recoveries, overlaps, endings int
}

func (c *sweepCounts) add(other sweepCounts) {
	c.commands, c.known, c.cases, c.unreached = c.commands+other.commands, c.known+other.known, c.cases+other.cases, c.unreached+other.unreached
	c.states, c.recoveries, c.overlaps, c.endings = c.states+other.states, c.recoveries+other.recoveries, c.overlaps+other.overlaps, c.endings+other.endings
	for kind, n := range other.faults {
		c.faults[kind] += n
	}
}

func (c *sweepCounts) String() string {
	total, kinds := 0, []string(nil)
	for _, kind := range slices.Sorted(maps.Keys(c.faults)) {
		total, kinds = total+c.faults[kind], append(kinds, fmt.Sprintf("%d %s", c.faults[kind], kind))
	}
	return fmt.Sprintf("%d of %d cases at %d commands; %d faults injected (%s), and in %d more runs the fault's command did not come; "+
		"%d distinct states left; %d recoveries run from those, and %d beside an orphan; %d distinct recovered states purged",
		c.cases, c.known, c.commands, total, strings.Join(kinds, ", "), c.unreached, c.states, c.recoveries, c.overlaps, c.endings)
}

// TestSweep kills sledctl at, fails and hangs each external command of each scenario, and then recovers.
func TestSweep(t *testing.T) {
	t.Parallel()
	// The longest come first, so that none is left to run alone.
	scenarios, farm := slices.Concat(brandScenarios(), provisionScenarios(), rolloutScenarios(), poolScenarios(), snapshotScenarios(), sweepScenarios(), moveScenarios()), rig.NewFarm(t)
	counts := make([]sweepCounts, len(scenarios))
	// More than one a core, as hangs and orphans are waited for.
	slots := make(chan struct{}, 3*runtime.GOMAXPROCS(0))
	var wg sync.WaitGroup
	for i, scenario := range scenarios {
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			t.Run(scenario.name, func(t *testing.T) {
				s := &sweep{sweepScenario: scenario, counts: &counts[i]}
				r, cases := s.survey(t, farm)
				for _, c := range sweepShare(t, scenario.name, len(scenarios), cases) {
					t.Run(c.name, func(t *testing.T) { s.try(r.For(t), c) })
				}
				t.Log(s.counts)
			})
		})
	}
	wg.Wait()
	total := &sweepCounts{faults: map[string]int{}}
	for _, c := range counts {
		total.add(c)
	}
	summary := fmt.Sprintf("sweep of %d scenarios: %s", len(scenarios), total)
	if t.Log(summary); tortureAll() {
		fmt.Println(summary)
	}
	if total.cases == 0 {
		t.Error("no case ran")
	} else if t.Failed() {
		t.Log("run one case with SLEDCTL_CASE=SCENARIO/COMMAND/EFFECT/RECOVERY")
	}
}
