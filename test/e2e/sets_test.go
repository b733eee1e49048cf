package e2e_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestSampleSledGetsOneCrucibleOnEachU2(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 10, M2Prefix: "oxp", Seed: 1})
	sceneEqual(s, "pools, beside the sample's", len(s.pools().Pools), len(s.sample("zpool-list.txt"))-1)
	sceneEqual(s, "disks, beside the sample's", len(s.pools().Disks), len(s.sample("diskinfo.txt"))-1)
	pools := s.View().U2s()
	var want []string
	for _, pool := range pools {
		want = append(want, "oxz_crucible_"+pool.Name)
	}
	slices.Sort(want)
	late := pools[6:]
	for _, pool := range late {
		s.pull(pool)
	}
	result := s.launch(3, s.spec("oxz_crucible_${pool}", specEachU2, "min_pools: 10", specData, specNIC))
	s.mentions(result.Sets[0].Reason, "6 of 10")
	sceneEqual(s, "zones that start regardless", len(s.running()), 6)

	replay := s.Start("replay")
	s.hears(replay, "6 of 10")
	for _, pool := range late {
		s.insert(pool, sim.Insertion{})
	}
	s.ends(replay, 0)
	sceneEqual(s, "zones", s.running(), want)

	follower := s.follow()
	eleventh := s.newPool()
	s.untilOnline("oxz_crucible_" + eleventh)
	s.hears(follower, eleventh+": running")
	s.terminate(follower)
	for _, zone := range s.json(0, "status", "--check").Zones {
		sceneEqual(s, "the root", zone.Root, strings.TrimPrefix(zone.Name, "oxz_crucible_")+"/sledctl/zone/"+zone.Name)
	}
	sceneEqual(s, "zones that run", len(s.running()), 11)
	for _, pool := range []string{s.View().M2s()[0].Name, s.View().M2s()[1].Name, s.rootPool()} {
		sceneEqual(s, "changes on "+pool, s.changesAbout(pool), nil)
	}
}

// zonePools returns the pool of each zone.
func (s *scene) zonePools() map[string]string {
	placed := map[string]string{}
	for _, zone := range s.json(0, "status").Zones {
		placed[zone.Name] = zone.Pool
	}
	return placed
}

func TestSetLifecycle(t *testing.T) {
	t.Parallel()
	const set = "store${index}"
	s := newScene(t, sim.Options{U2: 2})
	empty := s.inventory()
	spec := s.spec(set, specEachU2, specData)
	s.launch(0, spec)
	s.startedOnlyWith("store2", rig.DemoFMRI, "config/role", "store2")
	placed := s.zonePools()

	t.Log("a stopped set starts nothing on a new disk")
	s.run(0, "stop", set)
	placed["store3"] = s.newPool()
	s.changesNothing(0, "replay")
	sceneEqual(s, "zones", s.running(), nil)
	s.run(0, "launch", set)
	sceneEqual(s, "the pools of the zones", s.zonePools(), placed)

	t.Log("a stopped member stays stopped")
	s.run(0, "stop", "store1")
	s.Reboot(sim.RebootOptions{})
	s.run(0, "replay")
	sceneEqual(s, "zones", s.running(), []string{"store2", "store3"})
	s.run(0, "launch", "store1")

	t.Log("a removed member's pool is excluded, and its index is not reused")
	s.Unchanged(func() { s.mentions(s.run(4, "rm", "store2"), "--purge") })
	s.run(0, "rm", "store2", "--purge", "--yes")
	s.changesNothing(0, "replay")
	placed["store4"] = s.newPool()
	s.run(0, "launch", set)
	sceneEqual(s, "zones", s.running(), []string{"store1", "store3", "store4"})
	s.launch(0, spec)
	sceneEqual(s, "the pools of the zones", s.zonePools(), placed)

	t.Log("a change of the spec reaches every member")
	s.launch(0, strings.Replace(spec, `"${name}"`, `"${pool}"`, 1))
	for name, pool := range placed {
		sceneEqual(s, name+"'s starts", s.startValues(name, rig.DemoFMRI, "config/role"), []string{name, pool})
	}
	s.Unchanged(func() { s.mentions(s.run(4, "launch", "-f", s.Spec(spec+specNIC)), "--replace") })

	t.Log("removing the set removes its members")
	s.Unchanged(func() { s.run(4, "rm", set) })
	s.run(0, "rm", set, "--purge", "--yes")
	s.run(0, "gc")
	sceneEqual(s, "records", len(s.Ledger().Records), 0)
	empty = append(empty, "dataset "+placed["store3"], "dataset "+placed["store4"])
	slices.Sort(empty)
	sceneEqual(s, "the host", s.inventory(), empty)
}

func TestStopAllCoversSets(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("store${index}", specEachU2))
	s.run(0, "stop", "--all")
	s.newPool()
	s.Reboot(sim.RebootOptions{})
	s.run(0, "replay")
	sceneEqual(s, "zones", s.running(), nil)
	s.run(0, "launch", "--all")
	sceneEqual(s, "zones", s.running(), []string{"store1", "store2"})
}

func TestSetGivesUpOnADeadDisk(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	dead := s.launch(0, s.spec("store${index}", specEachU2, "min_pools: 2", specData)).zone("store1").Pool
	s.Protect(dead)
	s.Reboot(sim.RebootOptions{})
	s.Must(sim.Pull(s.Dir, dead))
	s.waits(s.json(3, "replay", "--wait", "0"), "store1", facts.NeedPool, dead)
	s.run(0, "rm", "store1", "--keep-data")
	s.mentions(s.json(3, "replay", "--wait", "0").Sets[0].Reason, "1 of 2")
	s.newPool()
	s.run(0, "replay", "--wait", "0")
	sceneEqual(s, "zones", s.running(), []string{"store2", "store3"})
}

func TestSledWithOnlyM2sWaitsForAU2(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"oxi", "oxp"} {
		s := newScene(t, sim.Options{M2Prefix: prefix})
		result := s.launch(3, s.spec("free"), s.spec("store${index}", `each_pool: "*"`))
		s.waits(result, "free", facts.NeedPool, "no pool")
		sceneEqual(s, "the set", result.Sets[0].State, "waiting")
		sceneEqual(s, "changes", len(s.changes()), 0)
		pool := s.newPool()
		s.run(0, "replay", "--wait", "0")
		sceneEqual(s, "the pools of the zones", s.zonePools(), map[string]string{"free": pool, "store1": pool})
	}
}

func TestPlacementSpreadsZonesAndIsFixed(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 5, Crypt: true})
	pools := s.View().U2s()
	s.Must(sim.SetHealth(s.Dir, pools[3].Name, "FAULTED"))
	s.pull(pools[4])
	s.insert(pools[4], sim.Insertion{Locked: true})
	var specs []string
	for i := range 6 {
		specs = append(specs, s.spec("free"+strconv.Itoa(i)))
	}
	s.launch(0, specs...)
	placed, load := s.zonePools(), map[string]int{}
	for pool := range maps.Values(placed) {
		load[pool]++
	}
	sceneEqual(s, "zones on each pool", load, map[string]int{pools[0].Name: 2, pools[1].Name: 2, pools[2].Name: 2})

	s.Must(sim.SetHealth(s.Dir, pools[3].Name, "ONLINE"))
	s.run(0, "stop", "--all")
	s.pull(pools[0])
	s.launch(3, specs...)
	sceneEqual(s, "the pools of the zones", s.zonePools(), placed)
	s.insert(pools[0], sim.Insertion{})
	s.run(0, "replay")
}

func (s *scene) pools() ops.PoolsReport {
	return rig.Decode[ops.PoolsReport](s.OK("pools", "--json"))
}

func TestPoolsShowsWhatIsThereAndWhatIsMissing(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 4, M2Prefix: "oxp"})
	u2, m2 := s.View().U2s(), s.View().M2s()
	s.launch(0, s.spec("a", specPool(u2[0])), s.spec("b", specPool(u2[1])), s.spec("c", specPool(u2[2])))
	s.Reboot(sim.RebootOptions{})
	s.pull(u2[1])
	s.Tool("zpool", "export", u2[2].Name)
	s.Must(sim.SetHealth(s.Dir, u2[3].Name, "DEGRADED"))
	blank, err := sim.InsertBlank(s.Dir)
	s.Must(err)

	var report ops.PoolsReport
	s.Unchanged(func() { report = s.pools() })
	got, disks := map[string]string{}, map[string]string{}
	for _, pool := range report.Pools {
		got[pool.Name] = strings.Join(append([]string{string(pool.Role), string(pool.Health)}, pool.Zones...), " ")
		if pool.Health.Usable() && (pool.Free == 0 || pool.Free > pool.Size) {
			t.Errorf("%s has %d of %d bytes free", pool.Name, pool.Free, pool.Size)
		}
	}
	sceneEqual(s, "pools", got, map[string]string{
		"rpool": "root ONLINE", m2[0].Name: "m.2 ONLINE", m2[1].Name: "m.2 ONLINE",
		u2[0].Name: "zones ONLINE a", u2[1].Name: "zones ABSENT b", u2[2].Name: "zones EXPORTED c", u2[3].Name: "zones DEGRADED",
	})
	for _, disk := range report.Disks {
		disks[disk.Name] = disk.Pool
	}
	sceneEqual(s, "disks", disks, map[string]string{
		m2[0].Disk: m2[0].Name, m2[1].Disk: m2[1].Name, u2[0].Disk: u2[0].Name, u2[2].Disk: "", u2[3].Disk: u2[3].Name, blank: "",
	})
	s.mentions(s.run(0, "pools"), blank, u2[1].Name, "ABSENT")
	s.insert(u2[1], sim.Insertion{})
	s.run(0, "replay")
}
