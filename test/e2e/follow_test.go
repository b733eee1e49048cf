package e2e_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// follow starts the boot service, and returns once it has looked at the host a few times.
func (s *scene) follow() *rig.Process {
	s.T.Helper()
	follower := s.Start("replay", "--follow")
	s.untilListed(2)
	return follower
}

// untilListed waits for that many further listings of the zones.
func (s *scene) untilListed(more int) {
	s.T.Helper()
	count := func() (n int) {
		for _, c := range s.Since(0) {
			if c.Tool == "zoneadm" && strings.Contains(c.String(), " list") {
				n++
			}
		}
		return n
	}
	goal := count() + more
	s.Until("zoneadm list to run again", func() bool { return count() >= goal })
}

func TestFollowActsOnNewIntent(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	follower := s.follow()

	// Each of these commands gives up at once, and leaves the work to the follower.
	arrive := s.fact("link/"+sim.Underlay, "absent", "present")
	root := s.launch(3, s.spec("web", specNIC)).zone("web").Root
	arrive()
	s.hears(follower, "web: running")
	s.run(0, "pause", "web")
	s.Must(sim.ForceZone(s.Dir, "web", sim.Installed))
	s.untilListed(2)
	sceneEqual(s, "zones while web is paused", s.running(), nil)
	s.run(0, "resume", "web")
	s.untilOnline("web")

	s.run(0, "stop", "web")
	s.forgetCommands()
	s.untilListed(2)
	sceneEqual(s, "changes after the stop", s.changesAbout(""), nil)
	sceneEqual(s, "web has a root", s.hasDataset(root), false)
	s.terminate(follower)
}

func TestFollowStartsZonesWhenTheirPoolComes(t *testing.T) {
	t.Parallel()
	s, pool := sceneWithAbsentPool(t)
	follower := s.Start("replay", "--follow", "--wait", "0")
	s.hears(follower, "tardy: waiting", "prompt: running")
	s.insert(pool, sim.Insertion{Exported: true})
	s.hears(follower, "tardy: running")
	s.forgetCommands()
	s.terminate(follower)
	sceneEqual(s, "changes on SIGTERM", s.changesAbout(""), nil)
	sceneEqual(s, "zones after SIGTERM", s.running(), []string{"prompt", "tardy"})
}

func TestFollowRevivesAZoneUntilItKeepsDying(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("frail", specNIC), s.spec("sturdy"))
	s.forgetCommands()
	follower := s.follow()
	die := func() { s.Must(sim.ForceZone(s.Dir, "frail", sim.Installed)) }
	for death := 1; death <= facts.MaxDeaths; death++ {
		die()
		s.Until("frail to run again", func() bool { return strings.Count(follower.Output(), "frail: running") >= death })
	}
	die()
	s.hears(follower, "frail: failed", "keeps dying")
	s.untilListed(2)
	sceneEqual(s, "boots", len(s.ran("zoneadm", "frail boot")), facts.MaxDeaths)
	sceneEqual(s, "changes to the other zone", s.changesAbout("sturdy"), nil)
	sceneEqual(s, "times that the failure is shown", strings.Count(follower.Output(), "keeps dying"), 1)

	// A launch wipes the slate.
	s.run(0, "launch", "frail")
	die()
	s.untilOnline("frail")
	s.Until("frail to count as running", func() bool { return s.json(0, "status").zone("frail").State == "running" })
	s.terminate(follower)
}

func TestSIGTERMEndsAFollowerThatHasNoLedgerYet(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{})
	m2s := s.View().M2s()
	for _, pool := range m2s {
		s.pull(pool)
	}
	follower := s.Start("replay", "--follow")
	s.hears(follower, "waiting", "ledger")
	s.terminate(follower)
	for _, pool := range m2s {
		s.insert(pool, sim.Insertion{})
	}
}

func TestGCEveryFinishesCleanupAndIsQuietWhenClean(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	root := s.launch(0, s.spec("held"), s.spec("dead")).zone("held").Root
	sceneEqual(s, "gc --quiet", s.run(0, "gc", "--quiet"), "")
	idle := s.Start("gc", "--every", "50ms", "--quiet")
	s.untilListed(3)
	sceneEqual(s, "gc --every --quiet", s.terminate(idle), "")

	s.Must(sim.ForceZone(s.Dir, "dead", sim.Installed))
	s.Tool("zfs", "snapshot", root+"@backup")
	s.Tool("zfs", "hold", "tape", root+"@backup")
	s.run(3, "stop", "held")
	s.mentions(s.run(3, "gc", "--quiet"), "held", root+"@backup")
	collector := s.Start("gc", "--every", "50ms", "--quiet")
	s.hears(collector, root+"@backup")
	s.Tool("zfs", "release", "tape", root+"@backup")
	s.Until("the root to go", func() bool { return s.json(0, "status").zone("held").State == "stopped" })
	s.terminate(collector)
	sceneEqual(s, "held has a root", s.hasDataset(root), false)
	sceneEqual(s, "zones that gc started", s.running(), nil)
	s.run(0, "replay")
}
