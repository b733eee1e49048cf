package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// shortage is a need that is unmet: the spec line that has it, the words that
// name it, and how the world comes to meet it.
type shortage struct {
	line, subject string
	end           func()
}

func TestEachNeedIsANamedWait(t *testing.T) {
	t.Parallel()
	// The needy zone's root is on home; a bystander runs on another pool.
	for name, test := range map[string]struct {
		need  facts.Need
		begin func(s *scene, home, spare sim.Pool) shortage
	}{
		"root's pool": {facts.NeedPool, func(s *scene, home, _ sim.Pool) shortage {
			s.pull(home)
			return shortage{"", home.Name, func() { s.insert(home, sim.Insertion{}) }}
		}},
		"data's pool": {facts.NeedPool, func(s *scene, _, spare sim.Pool) shortage {
			s.pull(spare)
			return shortage{"data: [{name: d, pool: " + spare.Name + "}]", spare.Name, func() { s.insert(spare, sim.Insertion{}) }}
		}},
		"faulted pool": {facts.NeedPool, func(s *scene, home, _ sim.Pool) shortage {
			return shortage{"", "FAULTED", s.fact("pool/"+home.Name, "faulted", "degraded")}
		}},
		"data's key": {facts.NeedKey, func(s *scene, _, spare sim.Pool) shortage {
			s.pull(spare)
			s.insert(spare, sim.Insertion{Locked: true})
			s.key("", sim.KeyAbsent)
			crypt := spare.Name + "/crypt"
			return shortage{"data: [{name: d, pool: " + spare.Name + "}]", crypt, func() { s.key("", sim.KeyPresent) }}
		}},
		"read-only parent": {facts.NeedMount, func(s *scene, home, _ sim.Pool) shortage {
			crypt := home.Name + "/crypt"
			s.Tool("zfs", "set", "readonly=on", crypt)
			return shortage{"", crypt, func() { s.Tool("zfs", "inherit", "readonly", crypt) }}
		}},
		"attached dataset": {facts.NeedDataset, func(s *scene, _, spare sim.Pool) shortage {
			dataset := spare.Name + "/theirs"
			return shortage{"data: [{name: d, dataset: " + dataset + "}]", dataset, func() {
				s.Tool("zfs", "create", "-o", "mountpoint=none", dataset)
				s.Protect(dataset)
			}}
		}},
		"link": {facts.NeedLink, func(s *scene, _, _ sim.Pool) shortage {
			return shortage{"nics: [{name: net, over: cxgbe0}]", "cxgbe0", s.fact("link/cxgbe0", "absent", "present")}
		}},
		"mount's source": {facts.NeedPath, func(s *scene, _, _ sim.Pool) shortage {
			source := filepath.Join(s.Dir, "isos")
			return shortage{"mounts: [{source: " + source + ", dir: /isos}]", source, func() { s.Must(os.Mkdir(source, 0o755)) }}
		}},
		"image": {facts.NeedImage, func(s *scene, _, _ sim.Pool) shortage {
			image := s.demoImage()
			s.Must(os.Rename(image, image+".away"))
			return shortage{"", image, func() { s.Must(os.Rename(image+".away", image)) }}
		}},
		"baseline": {facts.NeedBaseline, func(s *scene, _, _ sim.Pool) shortage {
			return shortage{"", "baseline", s.fact("baseline", "absent", "present")}
		}},
		"clock": {facts.NeedClock, func(s *scene, _, _ sim.Pool) shortage {
			return shortage{"needs_time: true", "clock", s.fact("clock", "unsynchronised", "synchronised")}
		}},
		"dependency": {facts.NeedDependency, func(s *scene, _, _ sim.Pool) shortage {
			arrive := s.fact("link/cxgbe0", "absent", "present")
			s.launch(3, s.spec("dns", "nics: [{name: net, over: cxgbe0}]"))
			return shortage{"after: [dns]", "dns", arrive}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, sim.Options{U2: 3, Crypt: true})
			pools := s.View().U2s()
			bystander := specOfImage("bystander", s.imageOf("other", sim.DemoManifest), specPool(pools[2]))
			if test.need == facts.NeedBaseline {
				s.launch(0, bystander)
			}
			lack := test.begin(s, pools[0], pools[1])

			result := s.launch(3, s.spec("needy", specPool(pools[0]), lack.line), bystander)
			sceneEqual(s, "the bystander", result.zone("bystander").State, "running")
			s.waits(result, "needy", test.need, lack.subject)
			s.waits(s.changesNothing(3, "replay", "--wait", "0"), "needy", test.need, lack.subject)
			s.mentions(s.run(3, "status", "--check", "needy"), lack.subject)
			// All but the boot is done while the clock or a dependency is waited for.
			about := "needy"
			if test.need == facts.NeedClock || test.need == facts.NeedDependency {
				about = "needy boot"
			}
			sceneEqual(s, "changes for the waiting zone", s.changesAbout(about), nil)

			replay := s.Start("replay", "-v")
			s.hears(replay, "needy: waiting", lack.subject)
			lack.end()
			s.ends(replay, 0)
			s.startedOnlyWith("needy", rig.DemoFMRI, "config/role", "needy")
		})
	}
}

func TestZFSLateKey(t *testing.T) {
	for backend, realZFS := range map[string]bool{"sim": false, "real": true} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			if realZFS {
				// zfs-fuse does not know the property.
				probe := newScene(t, sim.Options{RealZFS: true})
				if probe.tryTool("zfs", "get", "encryption", probe.rootPool()).Exit != 0 {
					t.Skip("skipped: this ZFS has no encryption")
				}
			}
			s := newScene(t, sim.Options{U2: 2, Crypt: true, RealZFS: realZFS})
			pools := s.View().U2s()
			crypt := pools[0].Name + "/crypt"
			locked := s.launch(0, s.spec("locked", specPool(pools[0]), specData), s.spec("open", specPool(pools[1]))).zone("locked")
			sceneEqual(s, "the root", locked.Root, crypt+"/sledctl/zone/locked")
			sceneEqual(s, "the data", locked.Data["d"], crypt+"/data/locked/d")
			data := s.dataset(locked.Data["d"]).GUID

			s.Reboot(sim.RebootOptions{Cold: true})
			s.insert(pools[0], sim.Insertion{Locked: true})
			s.insert(pools[1], sim.Insertion{})
			s.forgetCommands()
			s.key("", sim.KeyAbsent)
			replay := s.Start("replay")
			s.hears(replay, "zfs load-key -L prompt "+crypt, "open: running")
			s.waits(s.json(0, "status"), "locked", facts.NeedKey, crypt)
			sceneEqual(s, "changes on the locked pool", s.changesAbout(pools[0].Name), nil)

			s.Stdin(sim.Key).Tool("zfs", "load-key", "-L", "prompt", crypt)
			s.ends(replay, 0)
			sceneEqual(s, "zones", s.running(), []string{"locked", "open"})
			sceneEqual(s, "the data's GUID", s.dataset(locked.Data["d"]).GUID, data)
		})
	}
}

func TestDependenciesStartInOrder(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2, Seed: 4})
	// One slot is enough only if a waiting zone holds none.
	s.setting("parallel", "1")
	s.launch(0, s.spec("a", "after: ['b${index}']"), s.spec("b${index}", specEachU2, "after: [c]"), s.spec("c"))
	s.Reboot(sim.RebootOptions{})
	s.forgetCommands()
	s.run(0, "replay", "--wait", "0")
	for _, pair := range [][2]string{{"c", "b1"}, {"c", "b2"}, {"b1", "a"}, {"b2", "a"}} {
		if up := s.starts(pair[0], rig.DemoFMRI)[0].Time; s.ran("zoneadm", "-z "+pair[1]+" boot")[0].Start < up.UnixNano() {
			t.Errorf("%s was booted before the service of %s had started", pair[1], pair[0])
		}
	}
}

func TestDependencyCycleIsRefusedWhenRecorded(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("alpha"), s.spec("beta", "after: [alpha]"), s.spec("set${index}", specEachU2, "after: [beta]"))
	for cycle, specs := range map[string][]string{
		"solo -> solo":                   {s.spec("solo", "after: [solo]")},
		"x -> y -> x":                    {s.spec("x", "after: [y]"), s.spec("y", "after: [x]")},
		"alpha -> beta -> alpha":         {s.spec("alpha", "after: [beta]")},
		"alpha -> set${index} -> ":       {s.spec("alpha", "after: ['set${index}']")},
		"alpha -> set1 -> beta -> alpha": {s.spec("alpha", "after: [set1]")},
	} {
		s.Unchanged(func() { s.mentions(s.run(2, "launch", "-f", s.Spec(specs...)), cycle) })
	}
}

func TestZFSReplayImportsAndMountsARecordedPool(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 3}, func(s *scene) {
		pools := s.View().U2s()
		s.launch(0, s.spec("a", specPool(pools[0]), specData), s.spec("b", specPool(pools[0])), s.spec("c", specPool(pools[1]), "root: keep"))
		s.Reboot(sim.RebootOptions{Cold: true})
		s.insert(pools[0], sim.Insertion{Exported: true})
		s.insert(pools[1], sim.Insertion{Unmounted: true})
		s.insert(pools[2], sim.Insertion{Exported: true})
		s.changesNothing(0, "status")
		s.forgetCommands()
		s.run(0, "replay", "--wait", "0")
		sceneEqual(s, "zones", s.running(), []string{"a", "b", "c"})
		sceneEqual(s, "imports", len(s.ran("zpool", "import")), 1)
		sceneEqual(s, "forced imports", len(s.ran("zpool", " -f")), 0)
		sceneEqual(s, "the pool that no record names", s.View().U2s()[2].Place, sim.Exported)
	})
}

func TestReplayNeverForcesAnImport(t *testing.T) {
	t.Parallel()
	s, pool := sceneWithAbsentPool(t)
	s.insert(pool, sim.Insertion{Foreign: true})
	s.waits(s.json(3, "replay", "--wait", "0"), "tardy", facts.NeedPool, pool.Name, "another system")
	sceneEqual(s, "forced imports", len(s.ran("zpool", " -f")), 0)
	sceneEqual(s, "zones", s.running(), []string{"prompt"})

	// It is a wait, so the operator's own import is all that it takes.
	s.Tool("zpool", "import", "-f", pool.Name)
	s.run(0, "replay", "--wait", "0")
}

func TestZFSStrayFilesAreReportedAndKept(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		pool := s.View().U2s()[0]
		s.launch(0, s.spec("db", specData))
		s.Reboot(sim.RebootOptions{Cold: true})
		s.insert(pool, sim.Insertion{Unmounted: true})
		stray := filepath.Join(pool.Mountpoint, "core")
		s.Must(os.MkdirAll(pool.Mountpoint, 0o755))
		s.Must(os.WriteFile(stray, []byte("dump"), 0o644))

		s.waits(s.changesNothing(3, "replay", "--wait", "0"), "db", facts.NeedMount, "stray", "core")
		s.changesNothing(0, "gc")
		sceneEqual(s, "the stray file", s.read(stray), "dump")
		replay := s.Start("replay")
		s.hears(replay, "stray")
		s.Must(os.Remove(stray))
		s.ends(replay, 0)
	})
}

func TestHangingPoolHoldsUpOnlyItsOwnZones(t *testing.T) {
	t.Parallel()
	s, pool := sceneWithAbsentPool(t)
	s.insert(pool, sim.Insertion{})
	s.Fault(sim.Fault{Tool: "zfs", Match: pool.Name, Effect: sim.Hang})
	s.setting("timeouts.query", "1h")
	replay := s.Start("replay", "--parallel", "1")
	s.hears(replay, "prompt: running")
	sceneEqual(s, "zones", s.running(), []string{"prompt"})
	s.ClearFaults()
	s.ends(replay, 0)

	// Past the deadline the pool is unknown, which is not gone.
	s.Fault(sim.Fault{Tool: "zfs", Match: pool.Name, Effect: sim.Hang})
	s.setting("timeouts.query", "3s")
	s.waits(s.changesNothing(3, "replay", "--wait", "0"), "tardy", facts.NeedPool, pool.Name, "unknown")
	s.ClearFaults()
	sceneEqual(s, "zones", s.running(), []string{"prompt", "tardy"})
}

func TestSledAgentKeepsItsPrefix(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	leave := s.fact("sled-agent", "online", "absent")
	for _, spec := range []string{s.spec("oxz_dns"), s.spec("oxz_crucible_${index}", specEachU2)} {
		s.Unchanged(func() {
			s.mentions(strings.ReplaceAll(s.run(4, "launch", "-f", s.Spec(spec)), "-", " "), "sled agent", "oxz_")
		})
	}
	s.launch(0, s.spec("dns"))
	leave()
	s.launch(0, s.spec("oxz_dns"))
}
