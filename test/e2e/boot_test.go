package e2e_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// sceneWithAbsentPool has just booted. Zone "prompt" has its pool, and zone "tardy" has not.
func sceneWithAbsentPool(t *testing.T) (*scene, sim.Pool) {
	s := newScene(t, sim.Options{U2: 2})
	pools := s.View().U2s()
	s.launch(0, s.spec("tardy", specPool(pools[0]), specData), s.spec("prompt", specPool(pools[1])))
	s.Reboot(sim.RebootOptions{})
	s.pull(pools[0])
	return s, pools[0]
}

// arrival is one thing that the world does during a boot.
type arrival func()

// arrivalsOf gives one of the ways in which an encrypted pool becomes usable.
// The last of them meets the need; sledctl does whatever is left.
func (s *scene) arrivalsOf(pool sim.Pool, way int) []arrival {
	insert := func(how sim.Insertion) arrival { return func() { s.insert(pool, how) } }
	loadKey := func() { s.key(pool.Name, sim.KeyPresent) }
	if way%5 >= 2 {
		s.key(pool.Name, sim.KeyAbsent)
	}
	return [][]arrival{
		{insert(sim.Insertion{})},
		{insert(sim.Insertion{Unmounted: true})},
		{insert(sim.Insertion{Locked: true}), loadKey},
		{insert(sim.Insertion{Locked: true, Unmounted: true}), loadKey},
		{insert(sim.Insertion{Exported: true}), loadKey},
	}[way%5]
}

func TestColdBootInRandomOrders(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= 3; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			s := newScene(t, sim.Options{U2: 5, Crypt: true, Keys: sim.KeyPerPool, Seed: seed})
			pools := s.View().U2s()
			specs := []string{s.spec("split", specPool(pools[0]), "data: [{name: d, pool: "+pools[1].Name+"}]", "needs_time: true")}
			needs := map[string][]string{"split": {pools[0].Name, pools[1].Name, "baseline", "clock"}}
			for i, pool := range pools {
				name := "store" + strconv.Itoa(i)
				specs, needs[name] = append(specs, s.spec(name, specPool(pool), specData, specNIC)), []string{pool.Name, "baseline", "link"}
			}
			launched := s.launch(0, specs...)

			s.Reboot(sim.RebootOptions{Cold: true})
			pending := map[string][]arrival{
				"baseline": {s.fact("baseline", "absent", "present")},
				"clock":    {s.fact("clock", "unsynchronised", "synchronised")},
				"link":     {s.fact("link/"+sim.Underlay, "absent", "present")},
			}
			order := []string{"baseline", "clock", "link"}
			for i, way := range random.Perm(len(pools)) {
				name := pools[i].Name
				pending[name] = s.arrivalsOf(pools[i], way)
				order = append(order, slices.Repeat([]string{name}, len(pending[name]))...)
			}
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			s.forgetCommands()
			replay := s.Start("replay", "-v")
			s.hears(replay, "split: waiting")
			met := map[string]int64{}
			for _, need := range order {
				// The pause only varies the interleaving.
				time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
				if i := slices.IndexFunc(pools, func(p sim.Pool) bool { return p.Name == need }); i >= 0 {
					sceneEqual(s, "files where "+need+" is not ready", filesUnder(pools[i].Mountpoint), nil)
				}
				met[need] = time.Now().UnixNano()
				pending[need][0]()
				pending[need] = pending[need][1:]
			}
			s.ends(replay, 0)

			sceneEqual(s, "zones that run", len(s.running()), len(specs))
			for _, c := range s.changes() {
				sceneEqual(s, "the exit of "+c.String(), c.Exit, 0)
				for name, needs := range needs {
					link := launched.zone(name).Links["net"]
					mine := strings.Contains(c.String(), name) || link != "" && strings.Contains(c.String(), link)
					for _, need := range needs {
						if mine && c.Start < met[need] && !strings.HasPrefix(c.String(), "zfs mount ") {
							t.Errorf("%s ran before %s had %s", c, name, need)
						}
					}
				}
			}
			// A file under a mountpoint shows once its pool has gone.
			s.Reboot(sim.RebootOptions{Cold: true})
			for _, pool := range pools {
				sceneEqual(s, "files hidden by "+pool.Name, filesUnder(pool.Mountpoint), nil)
				s.insert(pool, sim.Insertion{})
			}
			s.run(0, "replay", "--wait", "0")
		})
	}
}

func filesUnder(dir string) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func TestPoolThatNeverComes(t *testing.T) {
	t.Parallel()
	s, pool := sceneWithAbsentPool(t)
	s.forgetCommands()
	s.mentions(s.run(3, "replay", "--wait", "300ms"), "tardy: waiting", pool.Name)
	sceneEqual(s, "zones", s.running(), []string{"prompt"})
	sceneEqual(s, "changes for the waiting zone", s.changesAbout("tardy"), nil)
	s.waits(s.changesNothing(3, "status", "--check"), "tardy", facts.NeedPool, pool.Name)
	s.insert(pool, sim.Insertion{})
	s.run(0, "replay", "--wait", "0")
}

func TestBrokenImageGetsOneAttempt(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 3})
	image := filepath.Join(s.Dir, "broken.tar.gz")
	whole := s.read(s.demoImage())
	s.Must(os.WriteFile(image, []byte(whole[:len(whole)/2]), 0o644))
	specs := []string{specOfImage("broken", image)}
	for i := range 12 {
		specs = append(specs, s.spec("well"+strconv.Itoa(i), specNIC))
	}
	s.mentions(s.run(1, "launch", "-f", s.Spec(specs...)), "broken: failed", image)
	healthy := s.running()
	sceneEqual(s, "zones that run", len(healthy), 12)
	for range 3 {
		sceneEqual(s, "broken", s.changesNothing(1, "replay").zone("broken").State, "failed")
	}
	sceneEqual(s, "attempts", len(s.ran("zoneadm", image)), 1)

	s.Must(os.WriteFile(image, []byte(whole), 0o644))
	s.changesNothing(1, "replay")
	s.forgetCommands()
	s.run(0, "launch", "broken")
	sceneEqual(s, "changes to the twelve", s.changesAbout("well"), nil)
}

func TestFailedCommandShowsAtOnceAndHoldsUntilAReboot(t *testing.T) {
	t.Parallel()
	const complaint = "zoneadm: the kernel said no"
	s := newScene(t, sim.Options{U2: 1})
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "-z bad boot", Effect: sim.Fail, Stderr: complaint, Times: 1})
	launch := s.Start("launch", "--wait", "1h", "-f", s.Spec(s.spec("bad"), s.spec("slow", "nics: [{name: net, over: cxgbe0}]")))
	s.hears(launch, "bad: failed", "zoneadm -z bad boot", complaint)
	s.Must(sim.SetLink(s.Dir, "cxgbe0", true))
	sceneEqual(s, "times that the failure is shown", strings.Count(s.ends(launch, 1), "zoneadm -z bad boot"), 1)

	bad := s.changesNothing(1, "replay").zone("bad")
	s.mentions(s.run(0, "status", "bad"), complaint, "sledctl launch bad")
	root := s.dataset(bad.Root).GUID
	s.run(0, "gc")
	sceneEqual(s, "the root after gc", s.dataset(bad.Root).GUID, root)
	sceneEqual(s, "attempts", len(s.ran("zoneadm", "-z bad boot")), 1)
	s.Reboot(sim.RebootOptions{})
	s.run(0, "replay")
}

func TestServiceInMaintenanceShowsItsReasonAndLog(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1, Seed: 2})
	image := s.imageOf("sick", strings.Replace(sim.DemoManifest, "/opt/demo/bin/demo --port %{config/port}", "/usr/bin/false", 1))
	said := s.run(1, "launch", "-f", s.Spec(specOfImage("sick", image), s.spec("after", "after: [sick]"), s.spec("well")))
	log := strings.Split(strings.TrimSpace(s.read(s.Zone("sick").Root(), "var/svc/log/site-demo:default.log")), "\n")
	_, reason, _ := strings.Cut(s.Tool("svcs", "-z", "sick", "-x", rig.DemoFMRI), "Reason: ")
	reason, _, _ = strings.Cut(reason, "\n")
	for _, text := range []string{said, s.run(0, "status", "sick")} {
		s.mentions(text, rig.DemoFMRI, "maintenance", strings.TrimSuffix(reason, "."), log[len(log)-1])
	}
	sceneEqual(s, "times that SMF's reason is shown", strings.Count(said, strings.TrimSuffix(reason, ".")), 1)
	// A dependency that has failed will not come, so replay does not sit out its wait.
	s.waits(s.changesNothing(1, "replay"), "after", facts.NeedDependency, "sick", "failed")
	sceneEqual(s, "zones, with the sick one left for inspection", s.running(), []string{"sick", "well"})
	s.run(0, "rm", "after", "sick")
}

func TestOnBootStopIsFreedByAReboot(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	vm := s.launch(0, s.spec("vm", "on_boot: stop", specNIC, specData), s.spec("dns", "pool: rpool")).zone("vm")
	s.changesNothing(0, "replay")
	s.Reboot(sim.RebootOptions{Cold: true})
	s.insert(s.View().U2s()[0], sim.Insertion{Exported: true})
	sceneEqual(s, "vm", s.json(0, "replay", "--wait", "0").zone("vm").State, "stopped")
	sceneEqual(s, "zones", s.running(), []string{"dns"})
	sceneEqual(s, "vm has a root", s.hasDataset(vm.Root), false)
	sceneEqual(s, "vm has its data", s.hasDataset(vm.Data["d"]), true)
	s.changesNothing(0, "replay")
	s.changesNothing(0, "status", "--check")

	s.run(0, "launch", "vm")
	s.changesNothing(0, "replay")
	sceneEqual(s, "zones", s.running(), []string{"dns", "vm"})
}

func TestReplayWaitsForTheM2s(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	stale, fresh := s.View().M2s()[0], s.View().M2s()[1]
	s.launch(0, s.spec("retired"), s.spec("wanted"))
	s.pull(stale)
	s.run(0, "stop", "retired")
	s.Reboot(sim.RebootOptions{})
	s.pull(fresh)
	s.run(5, "replay", "--wait", "0")

	s.setting("ledger.grace", "1h")
	s.forgetCommands()
	replay := s.Start("replay")
	s.hears(replay, "waiting", "ledger")
	s.insert(stale, sim.Insertion{})
	s.hears(replay, fresh.Mountpoint)
	s.insert(fresh, sim.Insertion{})
	s.ends(replay, 0)
	sceneEqual(s, "zones", s.running(), []string{"wanted"})
	sceneEqual(s, "changes that only the stale copy called for", s.changesAbout("retired"), nil)

	// One copy is enough once the grace is over, and the stale one has been healed.
	s.Reboot(sim.RebootOptions{})
	s.pull(fresh)
	s.setting("ledger.grace", "100ms")
	s.mentions(s.run(0, "replay"), "warning", fresh.Mountpoint)
	sceneEqual(s, "zones", s.running(), []string{"wanted"})
	s.insert(fresh, sim.Insertion{})
	s.run(0, "replay")
}
