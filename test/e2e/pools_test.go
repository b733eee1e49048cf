package e2e_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func (s *scene) disk(spec sim.DiskSpec) (name string) {
	s.T.Helper()
	s.Plant(func() {
		var err error
		name, err = sim.InsertDisk(s.Dir, spec)
		s.Must(err)
	})
	return name
}

// poolsMade gives the pools of a command's result.
func (s *scene) poolsMade(exit int, args ...string) []report.NewPool {
	s.T.Helper()
	return rig.Decode[struct{ Pools []report.NewPool }](s.Run(append(args, "--json")...).Exits(exit)).Pools
}

// killDisk takes a pool away for good, and tells the checker.
func (s *scene) killDisk(pool string) {
	s.T.Helper()
	s.Release(pool)
	s.Must(sim.KillDisk(s.Dir, pool))
}

func TestZFSNewPoolIsLikeTheOthers(t *testing.T) {
	sceneOnEachCrypt(t, sim.Options{U2: 1, Keys: sim.KeyPerPool}, func(s *scene) {
		model := s.View().U2s()[0]
		s.Plant(func() { s.Tool("zfs", "set", "atime=off", model.Name) })
		s.Tool("zpool", "set", "failmode=continue", model.Name)
		s.launch(0, s.spec("store${index}", specEachU2, "data: [{name: d, encrypted: false}, {name: e}]"))
		disk := s.disk(sim.DiskSpec{})
		s.Unchanged(func() { s.mentions(s.run(3, "pools", "create", disk), "zpool create", ".key does not exist") })

		s.T.Log("no zone goes on the pool while it waits for its key")
		pool := s.poolsMade(3, "pools", "create", disk, "--yes")[0]
		sceneEqual(s, "the need", pool.Need, facts.NeedKey)
		sceneEqual(s, "its entry", s.Ledger().Shared[pool.Name].Kind, ledger.NewPool)
		s.waits(s.launch(3, s.spec("pinned", "pool: "+pool.Name)), "pinned", facts.NeedPool, "not finished")
		s.json(3, "replay", "--wait", "0")
		s.mentions(s.run(0, "pools"), pool.Name+": it is not finished")
		sceneEqual(s, "zones", s.running(), []string{"store1"})

		s.bootLocked()
		replay := s.Start("replay")
		s.hears(replay, keyFile(pool.Name)+" does not exist")
		s.Write("etc/keys/"+keyFile(pool.Name), sim.Key)
		s.ends(replay, 0)
		sceneEqual(s, "zones", s.running(), []string{"pinned", "store1", "store2"})
		sceneEqual(s, "the data", s.Status("store2").Data, map[string]string{"d": pool.Name + "/data/store2/d", "e": pool.Name + "/crypt/data/store2/e"})
		sceneEqual(s, "the mountpoint", s.dataset(pool.Name).Mountpoint, s.Path("pool/ext", pool.Name[4:40]))
		sceneEqual(s, "the properties", s.Tool("zfs", "get", "-H", "-o", "value", "atime,encryption,keyformat", pool.Name+"/crypt"), "off\naes-256-gcm\nraw\n")
		s.mentions(s.Tool("zpool", "get", "failmode", pool.Name), "continue")
		s.changesNothing(0, "pools", "create", disk, "--yes")
		sceneEqual(s, "pools that are not finished", facts.World{Ledger: s.Ledger()}.NewPools(), nil)
	})
}

func TestZFSBlankDiskGetsItsSetsZone(t *testing.T) {
	if !tortureAll() {
		t.Skip("make torture runs it")
	}
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		s.launch(0, s.spec("store${index}", specEachU2))
		disk := s.disk(sim.DiskSpec{})
		pool := s.poolsMade(0, "pools", "create", "/dev/dsk/"+disk, "--yes")[0]
		sceneEqual(s, "the model", pool.Like, s.U2(0))
		sceneEqual(s, "store2's pool", s.Status("store2").Pool, pool.Name)
		s.changesNothing(0, "pools", "create", disk, "--yes")
	})
}

func TestOnlyABlankDiskGetsAPool(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	blank := s.disk(sim.DiskSpec{})
	named := map[string]string{s.View().U2s()[0].Disk: "a pool (oxp_", s.View().M2s()[0].Disk: "a pool (oxi_"}
	for spec, found := range map[sim.DiskSpec]string{
		{Contents: sim.Partitioned}: "a partition table", {Contents: sim.DOSPartitioned}: "a file system (pcfs)", {Contents: sim.UFS}: "a file system (ufs)",
		{Contents: sim.ForeignPool}: "a pool (backup)", {Contents: sim.Unreadable}: "something that cannot be read",
	} {
		named[s.disk(spec)] = found
	}
	s.Unchanged(func() {
		said := s.run(4, append([]string{"pools", "create", "--yes", blank}, slices.Collect(maps.Keys(named))...)...)
		for disk, found := range named {
			s.mentions(said, disk+": refused: it is not blank: it holds "+found)
		}
		s.run(2, "pools", "create", "--yes", blank, "c9t9d9")
		s.run(2, "pools", "create", "--yes", blank, "--name", "mirror/1")
		s.run(4, "pools", "create", "--yes", blank, "--name", s.U2(0))
		sceneEqual(s, "commands that pools offers", strings.Count(s.run(0, "pools"), "sledctl pools create"), 1)
	})

	lent := s.disk(sim.DiskSpec{})
	s.Plant(func() {
		s.Tool("zonecfg", "-z", "guest", "create -b; set zonepath="+s.Path("zone/guest")+"; add device; set match=/dev/rdsk/"+lent+"p0; end")
	})
	s.Unchanged(func() { s.mentions(s.run(4, "pools", "create", "--yes", blank, lent), "a device of zone guest") })
	s.Must(sim.KillDisk(s.Dir, lent))

	t.Log("disks.claim takes only the blank disk, and none of the M.2s' model")
	m2 := s.disk(sim.DiskSpec{M2: true})
	s.changesNothing(0, "replay")
	s.setting("disks.claim", "*")
	agentGoes := s.fact("sled-agent", "online", "absent")
	s.mentions(strings.Join(s.changesNothing(0, "replay").Warnings, "\n"), "sled-agent:default is enabled")
	agentGoes()
	away := s.View().M2s()[1]
	s.pull(away)
	s.Reboot(sim.RebootOptions{})
	s.mentions(strings.Join(s.changesNothing(0, "replay", "--wait", "0").Warnings, "\n"), "no pool is made while a copy of the ledger is away")
	s.insert(away, sim.Insertion{})
	s.Unchanged(func() { s.mentions(s.run(0, "replay", "--dry-run"), blank+": would get pool") })
	s.forgetCommands()
	s.mentions(s.run(0, "replay"), blank+": made pool", m2+" is left alone")
	sceneEqual(s, "pools made", len(s.ran("zpool", "create")), 1)
	sceneEqual(s, "the ledger's format", s.Ledger().Format, 1)
}

func TestAKilledCreateThatLeftALabelGoesOn(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	disk := s.disk(sim.DiskSpec{})
	s.Unchanged(func() { s.mentions(s.run(4, "pools", "create", disk, "--yes"), "--name") })
	s.Fault(sim.Fault{Tool: "zpool", Match: "create", ChangingOnly: true, Effect: sim.KillCaller})
	s.run(rig.Killed, "pools", "create", disk, "--name", "tank", "--yes")
	// zpool labels the disk before it looks at the name.
	s.tryTool("zpool", "create", "mirror", disk).Exits(1)
	s.mentions(s.run(0, "pools"), "a partition table", "tank: it is to be made on "+disk)

	s.Must(sim.Pull(s.Dir, disk))
	other := s.disk(sim.DiskSpec{Contents: sim.Partitioned})
	s.mentions(s.run(3, "replay", "--wait", "0"), "the disk is not there", "sledctl pools forget tank")
	s.run(4, "pools", "create", other, "--yes")
	s.Must(sim.Insert(s.Dir, disk, sim.Insertion{}))
	s.mentions(s.run(0, "replay"), disk+": made pool tank")

	t.Log("the next pool is named after it, and one that is given up leaves nothing")
	next := s.disk(sim.DiskSpec{})
	s.Fault(sim.Fault{Tool: "zpool", Match: "create", ChangingOnly: true, Effect: sim.Fail, Times: 1})
	sceneEqual(s, "the name", s.poolsMade(1, "pools", "create", next, "--yes")[0].Name, "tank2")
	s.run(0, "pools", "forget", "tank2", "--yes")
	s.changesNothing(0, "replay")
	sceneEqual(s, "the ledger's format", s.Ledger().Format, 1)
}

func TestANewPoolDoesNotTakeAWrongKey(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1, Crypt: true})
	disk := s.disk(sim.DiskSpec{})
	s.key("", sim.KeyWrong)
	pool := s.poolsMade(1, "pools", "create", disk, "--yes")[0]
	s.mentions(pool.Reason, "wrong key")
	sceneEqual(s, "it has a crypt", s.hasDataset(pool.Name+"/crypt"), false)
	s.key("", sim.KeyPresent)
	sceneEqual(s, "the pool", s.poolsMade(0, "pools", "create", disk, "--yes")[0].Name, pool.Name)
}

func TestASetAttachesADatasetOnEachPool(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2, Crypt: true})
	var pools []string
	for _, pool := range s.View().U2s() {
		pools = append(pools, pool.Name)
	}
	slices.Sort(pools)
	plant := func(pool string) {
		s.Plant(func() { s.Tool("zfs", "create", "-o", "mountpoint=/data", "-o", "zoned=on", pool+"/crucible") })
	}
	plant(pools[0])
	spec := s.spec("store${index}", specEachU2, `data: [{name: d, dataset: "${pool}/crucible"}]`)
	s.waits(s.launch(3, spec), "store2", facts.NeedDataset, pools[1]+"/crucible")
	plant(pools[1])
	s.run(0, "replay")
	s.changesNothing(0, "launch", "-f", s.Spec(spec))
	s.launch(0, spec+"labels: {role: storage}")
	for i, zone := range []string{"store1", "store2"} {
		sceneEqual(s, "the datasets of "+zone, s.Zone(zone).Datasets, []string{pools[i] + "/crucible"})
		s.mentions(s.Record(zone).Root, pools[i]+"/crypt/")
	}
	s.run(0, "rm", "store${index}")
	s.CheckEmpty()
	for _, c := range s.Since(0) {
		if strings.Contains(strings.Join(c.Args, " "), "${") {
			t.Errorf("a variable reached the host: %s", c)
		}
	}
}

func TestForgettingAPoolKeepsEveryOtherRecord(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	dead := s.U2(0)
	s.launch(0, s.spec("store${index}", specEachU2, specData), s.spec("web"), s.spec("idle"), s.spec("held"), s.spec("db", specData))
	alive := s.newPool()
	s.launch(0, s.spec("split", "data: [{name: d, pool: "+alive+"}]", "pool: "+dead), s.spec("other", "pool: "+alive))
	s.run(0, "replay")
	s.run(0, "stop", "idle", "store2")
	s.run(0, "pause", "held", "other", "store1")
	s.ProtectZone("split")
	before := s.Ledger().Records
	s.killDisk(dead)

	s.Unchanged(func() { s.run(0, "pools", "forget", dead) })
	said := strings.Join(s.json(0, "pools", "forget", dead[:12], "--yes").Warnings, "\n")
	s.mentions(said, "db is left waiting", "split is left waiting")
	after := s.Ledger().Records
	sceneEqual(s, "store1 has a record", after["store1"] != nil, false)
	for _, name := range []string{"store2", "other", "db", "split"} {
		sceneEqual(s, name+" is as it was", facts.SameIntent(before[name], after[name]), true)
	}
	for _, name := range []string{"store${index}", "web", "idle", "held"} {
		sceneEqual(s, "what is wanted of "+name, after[name].Want, before[name].Want)
		sceneEqual(s, "the pause of "+name, after[name].Pause, before[name].Pause)
	}
	sceneEqual(s, "web's pool", s.Status("web").Pool, alive)

	s.run(0, "pools", "forget", dead, "--start-empty", "--yes")
	s.run(0, "rm", "split", "--keep-data", "--now")
	s.run(0, "resume", "held")
	s.run(0, "start", "idle", "held")
	disk := s.disk(sim.DiskSpec{})
	fresh := s.poolsMade(0, "pools", "create", disk, "--yes")[0].Name
	sceneEqual(s, "store1's pool", s.Status("store1").Pool, fresh)
	sceneEqual(s, "zones", s.running(), []string{"db", "held", "idle", "other", "store1", "web"})
	if said := s.run(0, "pools"); strings.Contains(said, dead) {
		t.Errorf("the dead pool is still shown:\n%s", said)
	}
}

func TestForgettingAPoolAgainFinishesTheMove(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	s.launch(0, s.spec("web"))
	dead := s.Record("web").Pool.Name
	s.killDisk(dead)
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "halt", Effect: sim.KillCaller})
	s.run(rig.Killed, "pools", "forget", dead, "--yes")
	s.run(0, "pools", "forget", dead, "--yes")
	s.Check()
	s.changesNothing(0, "pools", "forget", dead, "--yes")
}

func TestForgettingAPoolMovesNoZoneOfOneWithALongerName(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	for _, pool := range []string{"tank", "tank2"} {
		s.run(0, "pools", "create", s.disk(sim.DiskSpec{}), "--name", pool, "--yes")
		s.launch(0, "{name: on-"+pool+", brand: sparse, root: disposable, pool: "+pool+"}")
	}
	for _, pool := range []string{"tank2", "tank"} {
		s.killDisk(pool)
		zones := s.Run("pools", "forget", pool, "--yes", "--wait", "0", "--json").Report().Zones
		if len(zones) != 1 || zones[0].Name != "on-"+pool {
			t.Errorf("forgetting %s concerns %+v", pool, zones)
		}
	}
	s.OK("rm", "--all")
}

func TestFollowLooksAtAnIdleDiskOnce(t *testing.T) {
	t.Parallel()
	if !tortureAll() {
		t.Skip("make torture runs it")
	}
	s := newScene(t, sim.Options{U2: 2})
	s.setting("disks.claim", sim.U2Product)
	follower := s.follow()
	count := func(tool string) int {
		return len(slices.DeleteFunc(s.Since(0), func(c sim.Command) bool { return c.Tool != tool }))
	}
	s.Until("three scans", func() bool { return count("diskinfo") >= 3 })
	s.terminate(follower)
	sceneEqual(s, "looks at a disk", count("prtvtoc"), 2)
}
