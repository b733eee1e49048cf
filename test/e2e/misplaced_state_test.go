package e2e_test

import (
	"os"
	"path"
	"slices"
	"testing"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
)

func TestAZoneDoesNotBootWithItsDataMountedElsewhere(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("db", specData))
	s.ProtectZone("db")
	data := s.Record("db").Volumes[0].Dataset
	elsewhere := s.Spec(s.spec("db", "data: [{name: d, mount: /srv/}]"))
	s.refuses("the spec says /srv", "launch", "-f", elsewhere)

	s.Tool("zfs", "set", "canmount=noauto", data)
	s.mentions(s.json(4, "status", "--check").zone("db").Reason, "canmount=noauto")
	s.refuses("canmount=noauto", "restart", "db")
	s.OK("stop", "db")
	s.refuses("canmount=noauto", "start", "db")

	// As the zone's admin could have done; the simulated zone has no zfs.
	for _, property := range []string{"zoned=off", "mountpoint=/srv", "zoned=on", "canmount=on"} {
		s.Tool("zfs", "set", property, data)
	}
	s.refuses("has the mountpoint /srv", "start", "db")
	s.OK("launch", "-f", elsewhere)
	s.OK("status", "--check")
}

func TestNewDataTakesThePlaceOfNoOtherStorage(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	theirs := s.U2(0) + "/theirs"
	s.Plant(func() { s.Tool("zfs", "create", "-o", "mountpoint=/data", "-o", "zoned=on", theirs) })
	s.Write("share/file", "")
	s.launch(0, s.spec("own", "data: [{name: old, mount: /data/}]"), s.spec("attached", "data: [{name: d, dataset: "+theirs+"}]"),
		s.spec("looped", "mounts: [{source: "+s.Path("share")+", dir: /data}]"))
	for _, name := range []string{"own", "attached", "looped"} {
		s.refuses("new and empty", "launch", "--replace", "-f", s.Spec(s.spec(name, specData)))
	}
	s.refuses("new and empty", "launch", "--replace", "-f", s.Spec(s.spec("own", "data: [{name: old}, {name: d, mount: /data}]")))
	s.launch(0, s.spec("own", "data: [{name: old}]"))
	s.refuses("new and empty", "launch", "--replace", "-f", s.Spec(s.spec("own", specData)))
	s.OK("launch", "--replace", "-f", s.Spec(s.spec("attached")))
	s.OK("launch", "--replace", "-f", s.Spec(s.spec("attached", specData)))
}

func TestKeptStateIsNotPassedByOnAnotherPool(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	home, other := s.View().U2s()[0], s.View().U2s()[1]
	states := map[string]string{"data": specData, "root": "root: keep"}
	for name, state := range states {
		s.launch(0, s.spec(name, specPool(home), state))
		s.ProtectZone(name)
		s.OK("rm", "--keep-data", name)
		s.refuses("its state was left in "+home.Name, "launch", "-f", s.Spec(s.spec(name, specPool(other), state)))
	}
	s.changesNothing(4, "launch", "-f", s.Spec(s.spec("data", "data: [{name: d, mount: /data, pool: "+other.Name+"}]")))
	s.launch(0, s.spec("data", specPool(other), "data: [{name: unrelated, mount: /else}]"))
}

func TestASetThatIsLaunchedAgainGivesNoKeptIndexToAnotherPool(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	set := s.spec("cru${index}", specEachU2, specData)
	s.launch(0, set)
	pools := s.View().U2s()
	first := pools[slices.IndexFunc(pools, func(p sim.Pool) bool { return p.Name == s.Record("cru1").Pool.Name })]
	s.ProtectZone("cru1")
	s.OK("rm", "--keep-data", "cru1")
	s.OK("rm", "--purge", "--yes", "cru${index}")
	s.pull(first)
	s.launch(0, set)
	sceneEqual(s, "the running zones", s.running(), []string{"cru2"})
	s.OK("rm", "--purge", "--yes", "cru${index}")
	s.insert(first, sim.Insertion{})
}

func TestAMountWaitsForADatasetThatNoLongerMountsThere(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	share := s.U2(0) + "/share"
	s.Tool("zfs", "create", share)
	source := s.dataset(share).Mountpoint
	s.launch(0, s.spec("db", "mounts: [{source: "+source+", dir: /share}]"))
	for _, property := range []string{"canmount=off", "mountpoint=legacy", "mountpoint=none", "mountpoint=" + s.Path("elsewhere")} {
		s.OK("stop", "db")
		s.Tool("zfs", "set", property, share)
		s.Must(os.MkdirAll(source, 0o755))
		s.waits(s.json(3, "start", "db", "--wait", "0"), "db", facts.NeedMount, share)
		s.Tool("zfs", "set", "canmount=on", share)
		s.Tool("zfs", "set", "mountpoint="+source, share)
		s.Tool("zfs", "mount", "-a")
		s.OK("start", "db")
	}
	s.OK("stop", "db")
	s.Tool("zfs", "set", "mountpoint="+s.Path("elsewhere"), share)
	s.Tool("zfs", "rename", share, share+"-old")
	s.Must(os.MkdirAll(source, 0o755))
	s.waits(s.json(3, "start", "db", "--wait", "0"), "db", facts.NeedMount, share+"-old")
	s.Tool("zfs", "destroy", share+"-old")
	s.OK("start", "db")
}

func TestNoZoneGetsADatasetThatTheHostLivesOn(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]sim.Options{"plain": {Plain: true}, "sled": {U2: 1}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, options)
			head, needed := "name: db\nbrand: sparse\n", []string{"rpool/ROOT", "rpool/" + facts.LedgerDataset}
			if !options.Plain {
				s.launch(0, s.spec("web"))
				head, needed = s.spec("db"), []string{s.View().M2s()[0].Name + "/config", s.U2(0) + "/template"}
			}
			for _, dataset := range needed {
				for _, line := range []string{"data: [{name: d, dataset: " + dataset + "}]", "zonecfg: {dataset: {name: " + dataset + "}}"} {
					s.refuses("the host needs it", "launch", "-f", s.Spec(head+line))
				}
			}
		})
	}
}

func TestADatasetThatInheritsItsMountpointIsRefused(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		theirs := s.U2(0) + "/theirs"
		s.Tool("zfs", "create", theirs)
		s.Protect(theirs)
		attached := s.Spec(s.spec("db", "data: [{name: d, dataset: "+theirs+"}]"))
		s.refuses("inherits its mountpoint", "launch", "-f", attached)
		s.refuses("inherits its mountpoint", "launch", "-f", s.Spec(s.spec("db", "zonecfg: {dataset: {name: "+theirs+"}}")))
		s.Tool("zfs", "set", "mountpoint="+s.dataset(theirs).Mountpoint, theirs)
		s.OK("launch", "-f", attached)
	})
}

func TestASnapshotOutlivesTheMoveOfItsRoot(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.Plant(func() { s.Tool("zfs", "create", s.U2(0)+"/zone") })
	const kept = "name: db\nimages: [demo.tar.gz]\nroot: keep\n"
	zonepath := path.Join(s.dataset(s.U2(0)+"/zone").Mountpoint, "db")
	s.Tool("zonecfg", "-z", "db", "create -b; set brand=omicron1; set ip-type=exclusive; set zonepath="+zonepath)
	s.Tool("zoneadm", "-z", "db", "install", s.demoImage())
	s.OK("adopt", "-f", s.Spec(kept+"zonepath: "+zonepath))
	s.OK("start", "db")
	s.inZone("db", "echo before > /mark")
	s.OK("launch", "--replace", "--snapshot", "-f", s.Spec(kept))
	s.inZone("db", "echo after > /mark")
	s.OK("rollback", "db", "--snapshot", s.Record("db").Snapshots[0].Label, "--yes")
	sceneEqual(s, "its root", s.Record("db").Root, s.U2(0)+"/sledctl/zone/db")
	sceneEqual(s, "its file", s.read(s.Zone("db").Path, "root/mark"), "before\n")
}

func TestAKeptRootWithAZonepathStaysOutOfTheSledAgentsReach(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	parent := s.U2(0) + "/zone"
	s.Plant(func() { s.Tool("zfs", "create", parent) })
	zonepath := path.Join(s.dataset(parent).Mountpoint, "db")
	s.refuses("sled agent", "launch", "-f", s.Spec(s.spec("db", "root: keep", "zonepath: "+zonepath)))

	s.Tool("zonecfg", "-z", "db", "create -b; set brand=omicron1; set ip-type=exclusive; set zonepath="+zonepath)
	s.Tool("zoneadm", "-z", "db", "install", s.demoImage())
	s.OK("adopt", "db")
	s.OK("start", "db")
	sceneEqual(s, "its root", s.Record("db").Root, s.U2(0)+"/sledctl/zone/db")
}
