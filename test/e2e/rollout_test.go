package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const (
	rollSet = "m${index}"
	// rollBroken is the edition whose service fails.
	rollBroken = "broken"
)

// rollImage overwrites the one image file with an edition.
func rollImage(r *rig.Rig, edition string) string {
	manifest := sim.DemoManifest
	if edition == rollBroken {
		manifest = regexp.MustCompile(`(name=.start.\s+exec=.)[^'"]*`).ReplaceAllString(manifest, "${1}/usr/bin/false")
	}
	return r.Image("roll.tar.gz", sim.Image{Manifests: map[string]string{"demo.xml": manifest}, Files: map[string]string{"etc/edition": edition}})
}

func rollSpec(name, role string, lines ...string) string {
	if name == rollSet {
		lines = append(lines, specEachU2)
	}
	return fmt.Sprintf("name: %s\nimages: [roll.tar.gz]\nservices: [{fmri: site/demo, properties: {config/role: %s}}]\n%s\n", name, role, strings.Join(lines, "\n"))
}

// rollEditions has what each running zone's root holds, in the order of their names.
func rollEditions(r *rig.Rig) string {
	zones := r.View().Zones
	slices.SortFunc(zones, func(a, b sim.Zone) int { return strings.Compare(a.Name, b.Name) })
	var editions []string
	for _, zone := range zones {
		if edition, err := os.ReadFile(zone.Path + "/root/etc/edition"); err == nil && zone.State == sim.Running {
			editions = append(editions, string(edition))
		}
	}
	return strings.Join(editions, " ")
}

// rollOutages lists the zones as the commands took them or their service down, and the most that were down at once.
func rollOutages(commands []sim.Command) (order []string, most int) {
	down := map[string]bool{}
	for _, c := range commands {
		if !c.Changing || len(c.Args) < 3 || c.Args[0] != "-z" {
			continue
		}
		switch zone := c.Args[1]; c.Args[2] {
		case "halt", "shutdown", "disable":
			if !down[zone] {
				order, down[zone] = append(order, zone), true
			}
			most = max(most, len(down))
		case "boot", "enable":
			delete(down, zone)
		}
	}
	return order, most
}

func (s *scene) tookDown(most int, order ...string) {
	s.T.Helper()
	got, atOnce := rollOutages(s.changes())
	if most > 1 {
		slices.Sort(got)
	}
	if !slices.Equal(got, order) || atOnce > most {
		s.T.Errorf("%v went down, %d at once; want %v, at most %d", got, atOnce, order, most)
	}
	s.forgetCommands()
}

func newRollScene(t *testing.T, pools int, specs ...string) *scene {
	t.Parallel()
	s := newScene(t, sim.Options{U2: pools})
	rollImage(s.Rig, "one")
	s.launch(0, specs...)
	s.forgetCommands()
	return s
}

func (s *scene) replace(exit int, specs ...string) sceneReport {
	s.T.Helper()
	return s.json(exit, "launch", "--replace", "-f", s.Spec(specs...))
}

func (s *scene) runsEditions(want string) {
	s.T.Helper()
	sceneEqual(s, "the editions", rollEditions(s.Rig), want)
}

func TestRolloutOfBrokenImageCostsOneMember(t *testing.T) {
	s := newRollScene(t, 3, rollSpec(rollSet, "a", specData))
	s.ProtectZone("m1")
	image := rollImage(s.Rig, rollBroken)
	set := s.replace(1, rollSpec(rollSet, "a", specData)).zone(rollSet)
	sceneEqual(s, "the set", set.State+", "+set.Rollout, "failed, 0 of 3, halted")
	s.tookDown(1, "m1")

	s.Must(os.Remove(image))
	s.run(0, "gc")
	s.Reboot(sim.RebootOptions{})
	rollImage(s.Rig, rollBroken)
	s.run(1, "replay")
	s.runsEditions("broken one one")
	s.mentions(s.run(1, "status", "--check"), "roll-out 0 of 3, halted", "sledctl rollback 'm${index}'")
	s.run(0, "stop", rollSet)
	s.run(1, "start", rollSet)
	s.runsEditions("broken one one")

	s.forgetCommands()
	s.run(0, "rollback", rollSet)
	s.tookDown(1, "m1")
	s.runsEditions("one one one")
	s.changesNothing(0, "rollback", rollSet)

	rollImage(s.Rig, "two")
	s.replace(0, rollSpec(rollSet, "a", specData))
	s.tookDown(1, "m1", "m2", "m3")
	s.runsEditions("two two two")
	sceneEqual(s, "the ledger's format", s.Ledger().Format, 1)
	s.changesNothing(0, "launch", "--replace", "-f", s.Spec(rollSpec(rollSet, "a", specData)))
}

func TestRolloutGoesOnUnderReplay(t *testing.T) {
	s := newRollScene(t, 3, rollSpec(rollSet, "a"))
	change := []string{"launch", "-f", s.Spec(rollSpec(rollSet, "b"))}
	s.Unchanged(func() {
		s.mentions(s.run(0, append(change, "--dry-run")...), "roll out to m1\n  roll out to m2\n  roll out to m3\n", "config/role: b")
	})
	s.Fault(sim.Fault{Tool: "svcadm", Match: "m2 enable", Effect: sim.KillCaller})
	s.Run(change...)
	s.Quiet()
	sceneEqual(s, "the roll-out", s.json(0, "status").zone(rollSet).Rollout, "1 of 3")

	s.run(0, "pause", "m3")
	s.run(0, "replay")
	s.tookDown(1, "m1", "m2")
	s.run(0, "resume", "m3")
	sceneEqual(s, "the roll-out", s.json(0, "replay").zone(rollSet).Rollout, "")
	s.tookDown(1, "m3")

	s.launch(1, rollSpec(rollSet, "c, start/exec: /usr/bin/false"))
	s.newPool()
	s.run(1, "replay")
	s.startedOnlyWith("m4", rig.DemoFMRI, "config/role", "b")
	s.run(0, "rollback", rollSet)
	s.tookDown(1, "m1", "m1")
}

func TestRolloutPassesOverMemberThatIsAway(t *testing.T) {
	s := newRollScene(t, 4, rollSpec(rollSet, "a", "rollout: 2"))
	first := s.View().U2s()[slices.IndexFunc(s.View().U2s(), func(p sim.Pool) bool { return p.Name == s.Record("m1").Pool.Name })]
	s.pull(first)
	rollImage(s.Rig, "two")
	set := s.replace(3, rollSpec(rollSet, "a", "rollout: 2")).zone(rollSet)
	sceneEqual(s, "the set", set.State+": "+set.Reason+set.Rollout, "waiting: its zone m1 is waiting")
	s.tookDown(2, "m2", "m3", "m4")
	s.insert(first, sim.Insertion{})
	s.run(0, "replay")
	s.runsEditions("two two two two")
}

func TestZonesChangeInOrder(t *testing.T) {
	specs := func(role string, db ...string) []string {
		return []string{rollSpec("app", role, "after: ['"+rollSet+"']"), rollSpec(rollSet, role, "after: [db]"), rollSpec("db", role, db...)}
	}
	s := newRollScene(t, 2, specs("a")...)
	s.run(0, "launch", "--all", "--restart")
	s.tookDown(1, "db", "m1", "m2", "app")
	s.launch(0, specs("b")...)
	s.tookDown(1, "db", "m1", "m2", "app")

	rollImage(s.Rig, rollBroken)
	s.waits(s.replace(1, specs("c")...), "app", "dependency")
	s.tookDown(1, "db")
	s.run(0, "rollback", "--all")
	s.tookDown(1, "db")
	s.runsEditions("one one one one")

	broken := specs("d")
	broken[2] = strings.Replace(broken[2], "config/role: d", "start/exec: /usr/bin/false", 1)
	s.mentions(s.run(1, "launch", "--rollback", "-f", s.Spec(broken...)), "app was rolled back", "db was rolled back")
	s.tookDown(1, "db", "db")
	s.mentions(s.run(0, "history", "db"), "to be rolled back: "+rig.DemoFMRI+" is in maintenance", "  | ")
}

func TestRollbackOutlivesTheImageFile(t *testing.T) {
	s := newRollScene(t, 1, rollSpec("app", "{value: hunter2, secret: true}", specData))
	s.ProtectZone("app")
	s.mentions(s.run(4, "rollback", "app"), "no earlier revision")
	running := fmt.Sprintf("%x", sha256.Sum256([]byte(s.read(s.Path("roll.tar.gz")))))
	image := rollImage(s.Rig, "two")
	s.mentions(s.run(0, "status", "app"), running)
	s.mentions(s.run(0, "history", "app"), "1 (present)", "roll.tar.gz@"+running[:12])
	sceneEqual(s, "whether the image has changed", s.Status("app").ImageChanged, true)
	s.mentions(s.run(0, "replay", "--dry-run", "--cold"), "the next boot would use other contents")
	s.Write("roll.tar.gz", "half an image")
	s.mentions(s.run(1, "replay", "--dry-run", "--cold"), "the next boot could not install it")

	rollImage(s.Rig, "two")
	s.replace(0, rollSpec("app", "{value: hunter3, secret: true}", "data: [{name: e, was: d, mount: /data}]"))
	diff := s.run(0, "history", "app", "--diff", "1,2")
	if s.mentions(diff, "(revision 1)", "sha256:", "was: d"); strings.Contains(diff, "hunter") {
		t.Errorf("a secret shows in:\n%s", diff)
	}
	s.run(0, "gc")
	s.Reboot(sim.RebootOptions{})
	s.run(0, "replay")
	s.Must(os.Remove(image))
	s.changesNothing(2, "rollback", "app", "--to", "7")
	s.run(0, "rollback", "app")
	s.run(0, "gc")
	s.Reboot(sim.RebootOptions{})
	s.run(0, "replay")
	s.runsEditions("one")
	s.Check()

	s.Must(sim.SetBuild(s.Dir, "helios-3.0.0"))
	s.Reboot(sim.RebootOptions{})
	s.waits(s.json(3, "replay", "--wait", "0"), "app", "image", "an OS update has outdated")
	rollImage(s.Rig, "three")
	s.run(0, "launch", "--replace", "app")
	s.Unchanged(func() { s.mentions(s.run(4, "rollback", "app"), "an OS update has outdated") })
	s.runsEditions("three")
}

func TestRollbackOutlivesAnImageWhoseDigestWasNotRecorded(t *testing.T) {
	s := newRollScene(t, 2, rollSpec("app", "a"), rollSpec(rollSet, "a"))
	for name := range s.Ledger().Records {
		s.Rewrite(name, func(r *ledger.Record) { r.Digests = nil })
	}
	s.changesNothing(0, "launch", "--replace", "--all")
	rollImage(s.Rig, rollBroken)
	s.run(1, "launch", "--replace", "--all")
	s.run(0, "gc")
	s.Reboot(sim.RebootOptions{})
	s.run(1, "replay")
	s.runsEditions("broken broken one")
	s.run(0, "rollback", "app", rollSet)
	s.runsEditions("one one one")
	if history := s.run(0, "history", "app"); strings.Contains(history, "roll.tar.gz@template") {
		t.Errorf("a template passes for a digest in:\n%s", history)
	}
}

func TestAnAdoptedZoneHasItsImagesDigests(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.installByHand("app")
	s.Tool("zoneadm", "-z", "app", "boot")
	s.OK("adopt", "-f", s.Spec("name: app\nimages: [demo.tar.gz]"))
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(s.read(s.demoImage()))))
	s.mentions(s.run(0, "history", "app"), "demo.tar.gz@"+digest[:12])
	s.Image("demo.tar.gz", sim.Image{Files: map[string]string{"etc/edition": "two"}})
	s.mentions(s.run(0, "status", "app"), digest)
	s.OK("launch", "--replace", "app")
	s.runsEditions("two")
}

func TestOutdatedKeptRootIsReported(t *testing.T) {
	s := newRollScene(t, 1, rollSpec("app", "a", "root: keep"))
	sceneEqual(s, "the warnings", s.json(0, "status").Warnings, nil)
	s.Must(sim.SetBuild(s.Dir, "helios-3.0.0"))
	s.Reboot(sim.RebootOptions{})
	for _, command := range [][]string{{"replay"}, {"restart", "app"}, {"launch", "app"}, {"status"}} {
		s.mentions(s.run(0, command...), "app: its kept root was installed under another OS build")
	}
}

// A member that is down starts on its old image while it awaits its turn.
func TestRolloutReplacesAMemberThatStartedMeanwhile(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	rollImage(s.Rig, "one")
	s.launch(0, rollSpec(rollSet, "a"))
	s.Tool("zoneadm", "-z", "m2", "halt")
	s.Tool("zfs", "destroy", s.Record("m2").Root)
	s.Reboot(sim.RebootOptions{})
	rollImage(s.Rig, "two")
	held := s.heldUp("-z m1 boot", "launch", "--replace", "-f", s.Spec(rollSpec(rollSet, "b")))
	s.Until("m2 to start on the old image", func() bool { return rollEditions(s.Rig) == "one" })
	s.ClearFaults()
	s.ends(held, 0)
	sceneEqual(s, "the editions", rollEditions(s.Rig), "two two")
}

func TestABrokenImageCostsOneMemberThoughAllAreDueANewRoot(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 3})
	rollImage(s.Rig, "one")
	s.launch(0, rollSpec(rollSet, "a"))
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "halt", Effect: sim.KillCaller})
	s.Run("restart", "m1", "m2", "m3").Exits(rig.Killed)
	s.Quiet()
	rollImage(s.Rig, rollBroken)
	s.run(1, "launch", "--replace", "-f", s.Spec(rollSpec(rollSet, "a")))
	sceneEqual(s, "the broken members", strings.Count(rollEditions(s.Rig), rollBroken), 1)
	s.run(0, "rollback", rollSet)
	sceneEqual(s, "the editions", rollEditions(s.Rig), "one one one")
}
