package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// sweep explores one scenario on one sandbox. Like a model checker, it takes no step twice from the same state.
type sweep struct {
	sweepScenario
	counts *sweepCounts

	command []string
	// rewind puts the sandbox back as it was before the command.
	rewind func() error
	prints *rig.Fingerprinter
	taken  sweepSteps
	// story has the runs that led to the sandbox's present state.
	story []string
}

// sweepStep is something done from a state, with all else that its assertions depend on.
type sweepStep struct {
	from rig.Fingerprint
	what string
	// mayHoldFailure is set after an exit of 1, until a reboot.
	mayHoldFailure bool
}

type sweepSteps map[sweepStep]bool

func (s sweepSteps) isNew(step sweepStep) bool {
	taken := s[step]
	s[step] = true
	return !taken
}

// survey prepares the host, and finds the cases by running the command on it.
func (s *sweep) survey(t *testing.T, farm *rig.Farm) (*rig.Rig, []sweepCase) {
	r := farm.New(t, s.host).With(s.env...)
	tortureNeighbours(r)
	s.command = s.prepare(r)
	r.Must(sim.ClearCommands(r.Dir))
	var trace []sim.Command
	s.rewind, s.taken = r.Save(), sweepSteps{}
	s.prints = r.Fingerprinter(func() {
		r.OK(s.command...)
		if trace = r.Since(0); len(r.Changes(0)) == 0 {
			t.Fatalf("%v changed nothing", s.command)
		}
	})
	cases := sweepCases(trace, s.command[0])
	*s.counts = sweepCounts{commands: len(trace), faults: map[string]int{}}
	for _, c := range cases {
		s.counts.known += len(c.recoveries)
	}
	return r, cases
}

func (s *sweep) run(r *rig.Rig, args ...string) rig.Result {
	result := r.Run(args...)
	s.story = append(s.story, result.String())
	return result
}

// subtest runs do on a rig of its own, and tells the story if it fails.
func (s *sweep) subtest(r *rig.Rig, name string, do func(*rig.Rig)) {
	r.T.(*testing.T).Run(name, func(t *testing.T) {
		r, before := r.For(t), slices.Clone(s.story)
		defer func() {
			s.tellIfFailed(r)
			s.story = before
		}()
		do(r)
	})
}

func (s *sweep) tellIfFailed(r *rig.Rig) {
	if r.T.Failed() {
		r.T.Logf("%s\nthe changing commands:\n%s", strings.Join(s.story, "\n"), strings.Join(r.Changes(0), "\n"))
		r.ClearFaults()
		r.Quiet()
	}
}

// try breaks the command once for each recovery that overlaps it, and once for all the others.
func (s *sweep) try(r *rig.Rig, c sweepCase) {
	s.counts.cases += len(c.recoveries)
	var warm, rebooted []sweepRecovery
	for _, recovery := range c.recoveries {
		switch {
		case c.overlaps(recovery):
			s.subtest(r, recovery.String(), func(r *rig.Rig) {
				s.counts.overlaps++
				s.recover(r, recovery.verb, s.breakCommand(r, c, true).Exit == 1)
			})
		case recovery.reboot:
			rebooted = append(rebooted, recovery)
		default:
			warm = append(warm, recovery)
		}
	}
	if len(warm)+len(rebooted) == 0 {
		return
	}
	broken := func() rig.Result {
		failedBefore := r.T.Failed()
		defer func() {
			if !failedBefore {
				s.tellIfFailed(r)
			}
		}()
		return s.breakCommand(r, c, false)
	}()
	left := s.prints.Of(r)
	if s.taken.isNew(sweepStep{from: left, what: "count"}) {
		s.counts.states++
	}
	rebooted = slices.DeleteFunc(rebooted, func(recovery sweepRecovery) bool {
		return !s.taken.isNew(sweepStep{from: left, what: recovery.String()})
	})
	s.recoverEach(r, left, warm, broken.Exit == 1)
	if len(rebooted) > 0 {
		r.Reboot(sim.RebootOptions{})
		s.recoverEach(r, s.prints.Of(r), rebooted, false)
	}
}

// recoverEach runs the recoveries that the state has not met yet, and puts the sandbox back after each.
func (s *sweep) recoverEach(r *rig.Rig, state rig.Fingerprint, recoveries []sweepRecovery, failed bool) {
	var restore func() error
	for _, recovery := range recoveries {
		if !s.taken.isNew(sweepStep{state, recovery.verb, failed && s.leavesFailures(recovery.verb)}) {
			continue
		}
		if restore == nil {
			restore = r.Save()
		}
		s.counts.recoveries++
		s.subtest(r, recovery.String(), func(r *rig.Rig) { s.recover(r, recovery.verb, failed) })
		r.Must(restore())
	}
}

// inject runs the command with the fault. How often sledctl reads varies a little from run to run, and on a busy machine
// a hang's short deadlines may end an earlier command, so a fault that did not fire is tried again.
func (s *sweep) inject(r *rig.Rig, c sweepCase) rig.Result {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		s.story = nil
		r.Must(s.rewind())
		id := r.Fault(c.fault)
		broken := s.run(r.With(c.timeouts()...), s.command...)
		fired := r.Fired(id) > 0
		if !fired && c.fault.ChangingOnly && c.fault.Effect != sim.Hang {
			r.T.Fatal("the fault did not fire")
		}
		if c.fault.Effect != sim.KillCaller && (!s.makesPool || broken.Exit != 4) {
			broken.Exits(0, 1, 3)
		}
		r.ClearFaults()
		switch {
		case fired:
			s.counts.faults[c.kind]++
			return broken
		case attempt == attempts:
			s.counts.unreached++
			return broken
		}
		r.Quiet()
	}
}

// breakCommand injects the fault and checks what it has left.
func (s *sweep) breakCommand(r *rig.Rig, c sweepCase, overlap bool) rig.Result {
	if s.purges {
		r.Must(s.rewind())
		r.ReleaseZone("app")
	}
	broken := s.inject(r, c)
	if !overlap {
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
	if app := r.Ledger().Records["app"]; app != nil && s.command[0] == "launch" && len(app.Made) > 0 && len(app.Moves) == 0 && !r.Protects(app.Made[0]) {
		r.Protect(app.Made...)
	}
	return broken
}

func (s *sweep) commandOf(verb string) []string {
	return map[string][]string{"again": s.command, "replay": {"replay", "--wait", "0"}, "stop": {"stop", "--all"}}[verb]
}

// leavesFailures reports whether the recovery lets a zone's failure hold.
func (s *sweep) leavesFailures(verb string) bool {
	next := s.commandOf(verb)
	return next[0] == "replay" || slices.Contains(next, "forget")
}

func (s *sweep) recover(r *rig.Rig, verb string, mayHoldFailure bool) {
	next := s.commandOf(verb)
	if s.relent != nil && next[0] == "stop" {
		s.relent(r)
	}
	result := s.run(r, next...)
	app := r.Ledger().Records["app"]
	switch {
	case s.makesPool:
		result.Exits(0)
		result = s.run(r, s.command...).Says(", encrypted")
	case s.unheard != nil && verb != "again" && s.unheard(r, result):
		result.Exits(0, 3)
		result = s.run(r, s.command...)
	case s.purges && verb != "again" && app != nil && app.Want == ledger.Removed:
		// Only rm itself finishes a purge. Having freed the rest, the command has changed something.
		result.Exits(1, 4).Says("rm --purge --yes")
		r.Check("app")
		result = s.run(r, s.command...)
	case next[0] == "replay" && result.Exit == 1 && rollHasFailed(r):
		s.holds(r)
		result = s.run(r, "launch", rollSet)
	case s.leavesFailures(verb) && mayHoldFailure && app != nil && app.Failure != nil:
		// A failure holds until a launch.
		result.Exits(1).Says("sledctl launch app")
		r.Check("app")
		result = s.run(r, "launch", "app")
	}
	result.Exits(0)
	r.Quiet()
	r.Check()
	if s.taken.isNew(sweepStep{from: s.prints.Of(r), what: "purge"}) {
		s.counts.endings++
		s.purge(r)
	}
}

func (s *sweep) purge(r *rig.Rig) {
	if _, ok := r.Ledger().Records["app"]; ok {
		r.ReleaseZone("app")
	}
	if s.relent != nil {
		s.relent(r)
	}
	s.run(r, "rm", "--purge", "--yes", "--all").Exits(0)
	if r.Quiet(); s.taken.isNew(sweepStep{from: s.prints.Of(r), what: "gc"}) {
		r.CheckEmpty()
		r.Quiet()
	}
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
