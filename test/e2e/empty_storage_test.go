package e2e_test

import (
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
)

func TestKeptDataIsFoundOnASlowPoolAndUnderAnyName(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	other, home := s.View().U2s()[0], s.View().U2s()[1]
	s.launch(0, s.spec("db", specPool(home), "data: [{name: tables, mount: /data}]"))
	data := s.Record("db").Volumes[0].Dataset
	s.Protect(data)
	s.OK("rm", "db", "--keep-data")
	s.OK("gc")
	// Its template draws new zones to the other pool.
	s.launch(0, s.spec("other", specPool(other)))
	same, renamed := s.Spec(s.spec("db", "data: [{name: tables, mount: /data}]")), s.Spec(s.spec("db", "data: [{name: table, was: tables, mount: /data}]"))

	s.Fault(sim.Fault{Tool: "zfs", Match: home.Name, Effect: sim.Slow, Delay: 1200 * time.Millisecond, Times: 1})
	s.changesNothing(4, "launch", "-f", same)
	s.changesNothing(4, "launch", "-f", renamed)
	if s.Run("adopt", "-f", renamed).Exit == 0 {
		s.Run("launch", "db").Exits(4).Says("new and empty", data)
		s.OK("rm", "db", "--keep-data")
	}

	s.pull(home)
	s.waits(s.json(3, "launch", "-f", same, "--wait", "0"), "db", facts.NeedPool, data)
	s.OK("rm", "db")
	s.insert(home, sim.Insertion{})
	s.OK("adopt", "-f", same)
	s.OK("launch", "-f", renamed)
	sceneEqual(s, "its data", s.Zone("db").Datasets, []string{path.Dir(data) + "/table"})
}

func TestAStaleLedgerCopyStartsWhatExistsAndAddsNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	fresh, stale := s.View().M2s()[0], s.View().M2s()[1]
	s.launch(0, s.spec("cru${index}", specEachU2, specData))
	s.pull(stale)
	// The later pool gets the earlier index, which a choice by name would not repeat.
	pools := []sim.Pool{{}, {}}
	pools[0].Name, pools[1].Name = s.newPool(), s.newPool()
	if pools[0].Name < pools[1].Name {
		pools[0], pools[1] = pools[1], pools[0]
	}
	s.pull(pools[1])
	s.OK("replay", "--wait", "0")
	s.insert(pools[1], sim.Insertion{})
	s.OK("replay", "--wait", "0")
	s.ProtectZone("cru2")
	s.ProtectZone("cru3")

	s.Reboot(sim.RebootOptions{})
	s.pull(fresh)
	s.insert(stale, sim.Insertion{})
	generation := s.Ledger().Generation
	s.forgetCommands()
	s.Run("replay", "--wait", "0").Exits(3).Says("replay --alone")
	s.Run("gc").Exits(0, 3)
	sceneEqual(s, "the running zones", s.running(), []string{"cru1"})
	sceneEqual(s, "the generation", s.Ledger().Generation, generation)
	sceneEqual(s, "the commands on data", s.changesAbout("zfs create"), nil)

	s.OK("replay", "--alone", "--wait", "0")
	sceneEqual(s, "the pools", []string{s.Record("cru2").Pool.Name, s.Record("cru3").Pool.Name}, []string{pools[0].Name, pools[1].Name})
	s.insert(fresh, sim.Insertion{})
	s.OK("replay", "--wait", "0")
}

func TestRenamedDataIsRefusedUnlessItSaysWas(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		s.launch(0, s.spec("db", "data: [{name: tables, mount: /data}]"))
		was := s.dataset(s.Record("db").Volumes[0].Dataset)
		// As the zone would make them.
		s.Tool("zfs", "create", was.Name+"/inherits")
		s.Tool("zfs", "create", "-o", "canmount=noauto", was.Name+"/manual")
		s.ProtectZone("db")
		typo := s.Spec(s.spec("db", "data: [{name: table, mount: /data}]"))
		s.Unchanged(func() { s.Run("launch", "--replace", "-f", typo).Exits(4).Says("was: tables") })
		s.OK("stop", "db")
		s.Unchanged(func() { s.Run("launch", "-f", typo).Exits(4).Says("was: tables") })
		s.Unchanged(func() {
			s.Run("launch", "-f", s.Spec(s.spec("db", "data: [{name: table, was: tabels, mount: /data}]"))).Exits(4).Says("was: tables")
		})

		s.launch(0, s.spec("db", "data: [{name: table, was: tables, mount: /data}]"))
		now := s.dataset(path.Dir(was.Name) + "/table")
		sceneEqual(s, "its GUID", now.GUID, was.GUID)
		for name, canmount := range map[string]string{"": "on", "/inherits": "on", "/manual": "noauto"} {
			if d := s.dataset(now.Name + name); !d.Zoned || d.CanMount != canmount || d.Local["sledctl:ready"] != "" {
				s.T.Errorf("it is not as it was: %+v", d)
			}
		}
		s.changesNothing(4, "launch", "--replace", "-f", s.Spec(s.spec("db", "data: [{name: tables, mount: /data}]")))
	})
}

func TestAMountWaitsForTheDatasetUnderItsSource(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2, Crypt: true})
	home, other := s.View().U2s()[0], s.View().U2s()[1]
	share := other.Name + "/crypt/share"
	s.Plant(func() { s.Tool("zfs", "create", "-o", "canmount=noauto", share) })
	source := s.dataset(share).Mountpoint
	s.Must(os.Symlink(source, s.Path("link")))
	s.Must(os.MkdirAll(source, 0o755))
	specs := s.Spec(
		s.spec("direct", specPool(home), "mounts: [{source: "+source+", dir: /share}]"),
		s.spec("linked", specPool(home), "mounts: [{source: "+s.Path("link")+", dir: /share}]"),
		s.spec("raw", specPool(home), "zonecfg: {fs: [{special: "+source+", dir: /share, type: lofs}]}"))
	allWait := func(need facts.Need, words string) {
		t.Helper()
		report := s.json(3, "launch", "-f", specs, "--wait", "0")
		for _, name := range []string{"direct", "linked", "raw"} {
			s.waits(report, name, need, words)
		}
	}
	allWait(facts.NeedMount, share)
	s.pull(other)
	s.insert(other, sim.Insertion{Locked: true})
	s.Must(sim.SetKey(s.Dir, "", sim.KeyAbsent))
	s.Must(os.MkdirAll(source, 0o755))
	allWait(facts.NeedKey, "key")
	s.Must(os.Remove(source))
	s.Must(sim.SetKey(s.Dir, "", sim.KeyPresent))
	s.Tool("zfs", "load-key", "-a")
	s.Tool("zfs", "mount", "-a")
	s.Tool("zfs", "mount", share)
	s.OK("replay", "--wait", "0")

	// An exported pool leaves its mountpoint behind as a bare folder.
	s.Reboot(sim.RebootOptions{})
	s.Tool("zfs", "load-key", "-a")
	s.pull(other)
	s.Must(os.MkdirAll(source, 0o755))
	report := s.json(3, "replay", "--wait", "0")
	for _, name := range []string{"direct", "linked", "raw"} {
		s.waits(report, name, facts.NeedPool, other.Name)
	}
	s.Must(os.RemoveAll(other.Mountpoint))
	s.insert(other, sim.Insertion{})
	s.OK("stop", "--all")
}

func TestAMountIsGuardedBeforeTheZonesNextStart(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	home, other := s.View().U2s()[0], s.View().U2s()[1]
	s.Plant(func() { s.Tool("zfs", "create", other.Name+"/share") })
	source := s.dataset(other.Name + "/share").Mountpoint
	spec := func(name string, more ...string) string {
		return s.spec(name, append(more, specPool(home), "mounts: [{source: "+source+", dir: /share}]")...)
	}
	zones := []string{"again", "changed", "stopped", "replayed"}
	s.launch(0, spec("again"), spec("changed"), spec("stopped"), spec("replayed"))
	for _, name := range zones {
		s.Rewrite(name, func(r *ledger.Record) { r.SourcePools, r.SourceDatasets = nil, nil })
	}
	s.OK("adopt", "again")
	s.launch(0, spec("changed", "labels: {a: b}"))
	s.OK("stop", "stopped")
	for _, name := range zones {
		sceneEqual(s, "that the pool of "+name+"'s mount is known", s.Record(name).SourcePools != nil, name != "replayed")
	}
	s.OK("replay")
	s.changesNothing(0, "replay")
	s.isOfFormat1()

	s.installByHand("hand")
	s.Tool("zonecfg", "-z", "hand", "add fs; set dir=/share; set special="+source+"; set type=lofs; end")
	s.OK("adopt", "-f", s.Spec("name: hand\nimages: [demo.tar.gz]"))

	s.Reboot(sim.RebootOptions{})
	s.pull(other)
	s.Must(os.MkdirAll(source, 0o755))
	report := s.json(3, "start", "--all", "--wait", "0")
	for _, name := range append(zones, "hand") {
		s.waits(report, name, facts.NeedPool, other.Name)
	}
	s.Must(os.RemoveAll(other.Mountpoint))
	s.insert(other, sim.Insertion{})
	s.OK("stop", "--all")
}

func TestMountBesideDatasetIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.Unchanged(func() {
		s.Run("launch", "-f", s.Spec(s.spec("db", "data: [{name: d, dataset: rpool/zone, mount: /data}]"))).Exits(2).Says("mount")
	})
}

func TestNoRootIsInstalledIntoAPlainFolder(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	pool := s.View().U2s()[0]
	for _, c := range []struct{ parent, property, root string }{
		{"sledctl", "zoned=on", "keep"}, {"sledctl", "mountpoint=legacy", "keep"}, {"sledctl", "mountpoint=none", "disposable"},
		{"template", "zoned=on", "disposable"}, {"template", "mountpoint=none", "disposable"},
	} {
		parent := pool.Name + "/" + c.parent
		s.Tool("zfs", "create", "-o", c.property, parent)
		s.forgetCommands()
		s.waits(s.json(3, "launch", "--wait", "0", "-f", s.Spec(s.spec("app", specPool(pool), "root: "+c.root))), "app", facts.NeedMount, parent)
		sceneEqual(s, "the changes", s.Changes(s.mark), nil)
		s.OK("rm", "--purge", "--yes", "app")
		s.Tool("zfs", "destroy", parent)
	}

	// A parent that is never mounted itself still gives its children their place.
	s.Plant(func() {
		s.Tool("zfs", "create", "-o", "canmount=off", "-o", "mountpoint="+s.Path("elsewhere"), pool.Name+"/sledctl")
	})
	s.launch(0, s.spec("app", "root: keep"))
	s.OK("stop", "app")
	root := s.dataset(s.Record("app").Root)
	s.Tool("zfs", "set", "zoned=on", path.Dir(root.Name))
	s.waits(s.json(3, "launch", "--wait", "0", "app"), "app", facts.NeedMount, root.Name)
	s.Tool("zfs", "inherit", "zoned", path.Dir(root.Name))
	s.OK("launch", "app")
}

func TestAPoolWithoutCryptWaitsWhereOthersHaveIt(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2, Crypt: true})
	encrypted, bare := s.View().U2s()[0], s.View().U2s()[1]
	s.Plant(func() { s.Tool("zfs", "destroy", "-r", bare.Name+"/crypt") })
	s.forgetCommands()
	report := s.json(3, "launch", "--wait", "0", "-f", s.Spec(
		s.spec("cru${index}", specEachU2, specData), s.spec("free1", specData), s.spec("free2"), s.spec("named", specPool(bare)),
		s.spec("split", specPool(encrypted), "data: [{name: d, pool: "+bare.Name+"}]")))
	for _, name := range []string{"named", "split"} {
		s.waits(report, name, facts.NeedDataset, bare.Name, "crypt")
	}
	if running := strings.Join(s.running(), " "); running != "cru1 free1 free2" && running != "cru2 free1 free2" {
		t.Errorf("these run: %s", running)
	}
	// Nor when the pool that has one is away.
	s.Reboot(sim.RebootOptions{})
	s.pull(encrypted)
	s.Run("replay", "--wait", "0").Exits(3)
	sceneEqual(s, "the changes to "+bare.Name, s.changesAbout(bare.Name), nil)
	s.insert(encrypted, sim.Insertion{})
	s.Tool("zfs", "create", "-o", "encryption=on", "-o", "keyformat=raw", "-o", "keylocation=file://"+sim.KeyPath(s.Dir), bare.Name+"/crypt")
	s.OK("replay", "--wait", "0")
}
