package e2e_test

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// brandScene is a plain host with more brands.
func brandScene(t *testing.T, brands ...string) *scene {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	for _, brand := range brands {
		s.Must(sim.SetBrand(s.Dir, brand, true))
	}
	return s
}

func seedOf(r *rig.Rig, system sim.System, files map[string]string) string {
	path := r.Path(string(system) + ".tar.gz")
	r.Must(sim.WriteSeed(path, system, sim.Image{Files: files}))
	return path
}

// byHand installs a zone under the dataset rpool/hand, as another tool would.
func byHand(r *rig.Rig, name, brand string, installArgs ...string) {
	r.Plant(func() {
		r.Tool("zfs", "create", "-p", "rpool/hand")
		r.Tool("zonecfg", "-z", name, "create -b; set ip-type=exclusive; set brand="+brand+"; set zonepath="+r.Path("rpool/hand", name))
		r.Tool("zoneadm", append([]string{"-z", name, "install"}, installArgs...)...)
	})
}

// lxStream makes an image from which the installer destroys the root's dataset and receives another.
func lxStream(r *rig.Rig) string {
	byHand(r, "seed", "lx", "-s", seedOf(r, "debian", nil))
	r.Plant(func() { r.Tool("zfs", "snapshot", "rpool/hand/seed@s") })
	return r.Write("debian.zfs", r.Tool("zfs", "send", "rpool/hand/seed@s"))
}

func (s *scene) purgeAll() {
	s.T.Helper()
	s.OK("rm", "--purge", "--yes", "--all")
	s.CheckEmpty()
}

func (s *scene) rootPassword(zone string) string {
	return strings.Split(s.read(s.Zone(zone).Root(), "etc/shadow"), ":")[1]
}

func TestLXKeepsItsTagAndQuotaThroughTheInstaller(t *testing.T) {
	s := brandScene(t, "lx")
	s.launch(0, "name: app\nbrand: lx\ncaps: {root: 1G}\nimages: "+lxStream(s.Rig)+"\n"+specNIC+"\n"+specData)
	sceneEqual(s, "kernel-version", s.Zone("app").Attrs["kernel-version"], "4.4")
	sceneEqual(s, "the init", s.Zone("app").Live.Hung, "")
	sceneEqual(s, "the quota", s.dataset(s.Record("app").Root).Local["quota"], "1073741824")
	s.ProtectZone("app")
	s.Reboot(sim.RebootOptions{})
	s.OK("replay")
	s.Check()
	s.changesNothing(0, "replay", "--verify")
	s.ReleaseZone("app")
	s.purgeAll()
}

func TestAnUntaggedLXRootIsTaggedBeforeItsZoneGoes(t *testing.T) {
	s := brandScene(t, "lx")
	spec := s.Spec("name: app\nbrand: lx\nimages: " + lxStream(s.Rig))
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "install", ChangingOnly: true, Effect: sim.KillCaller, After: true})
	s.Run("launch", "-f", spec).Exits(rig.Killed)
	s.ClearFaults()
	s.Quiet()
	s.Fault(sim.Fault{Tool: "zfs", Match: "sledctl:owner=", ChangingOnly: true, Effect: sim.Fail})
	s.run(1, "launch", "app")
	s.ClearFaults()
	s.OK("launch", "app")
	s.purgeAll()
}

func TestAnUntaggedLXRootIsKnownAfterASledsReboot(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.Must(sim.SetBrand(s.Dir, "lx", true))
	spec := s.Spec("name: app\nbrand: lx\nroot: disposable\nimages: " + lxStream(s.Rig))
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "install", ChangingOnly: true, Effect: sim.KillCaller, After: true})
	s.Run("launch", "-f", spec).Exits(rig.Killed)
	s.ClearFaults()
	s.Quiet()
	s.Reboot(sim.RebootOptions{})
	s.OK("replay")

	// Once the install is over, a dataset without the tag is another's again.
	s.Reboot(sim.RebootOptions{})
	root := s.Record("app").Root
	s.Tool("zfs", "destroy", "-r", root)
	s.Tool("zfs", "create", root)
	s.changesNothing(4, "replay")
	s.Tool("zfs", "destroy", root)
	s.purgeAll()
}

func TestAnLXZoneWithoutItsInitIsNotRunning(t *testing.T) {
	s := brandScene(t, "lx")
	spec := "name: app\nbrand: lx\nimages: " + seedOf(s.Rig, "alpine", nil)
	s.launch(0, spec)
	s.forgetCommands()
	s.OK("status", "--check")
	sceneEqual(s, "a look for the init of a verified zone", slices.ContainsFunc(s.Since(s.mark), func(c sim.Command) bool { return c.Tool == "pgrep" }), false)

	init := filepath.Join(s.Zone("app").Root(), "sbin/init")
	s.Must(os.Rename(init, init+".away"))
	s.setting("timeouts.service", "300ms")
	s.mentions(s.json(1, "restart", "app").zone("app").Reason, "its init has not started")
	s.run(1, "status", "--check")
	s.Must(os.Rename(init+".away", init))
	s.OK("restart", "app")
}

func TestALateLXErrorShowsTheZoneLog(t *testing.T) {
	s := brandScene(t, "lx")
	for name, tc := range map[string]struct{ image, detail string }{
		"tar": {seedOf(s.Rig, "alpine", map[string]string{"noise": strings.Repeat("x", 1<<20)}), "log/zone.log"},
		"zfs": {lxStream(s.Rig), "is the stream whole"},
	} {
		whole := s.read(tc.image)
		s.Write(path.Base(tc.image), whole[:len(whole)*2/3])
		s.mentions(s.launch(1, "name: "+name+"\nbrand: lx\nimages: "+tc.image).zone(name).Detail, tc.detail)
		s.Write(path.Base(tc.image), whole)
		s.OK("launch", name)
	}
}

func TestNoRootIsMadeWithoutAnImage(t *testing.T) {
	s := brandScene(t, "lx")
	s.Unchanged(func() {
		s.Run("launch", "-f", s.Spec("name: app\nbrand: lx\nzonepath: "+s.Path("rpool/app"))).Exits(4).Says("installs from an image")
	})
}

func TestOtherBrandsAreAdoptedStartedAndStopped(t *testing.T) {
	s := brandScene(t, "illumos", "kvm")
	byHand(s.Rig, "other", "illumos", "-s", seedOf(s.Rig, "illumos", nil))
	byHand(s.Rig, "vm", "kvm")
	s.Release("other", "vm", "rpool/hand/other", "rpool/hand/vm")
	s.OK("adopt", "-f", s.Spec("name: other\nbrand: illumos\nzonepath: "+s.Path("rpool/hand/other"), "name: vm\nbrand: kvm\nzonepath: "+s.Path("rpool/hand/vm")))
	s.OK("start", "--all")
	s.Check()
	s.OK("stop", "--all")
	sceneEqual(s, "running", s.running(), nil)
	s.Reboot(sim.RebootOptions{})
	s.Tool("zonecfg", "-z", "other", "delete -F")
	s.OK("start", "other")
	s.purgeAll()
}

func TestTheIllumosBrandInstalls(t *testing.T) {
	s := brandScene(t, "illumos")
	s.launch(0, strings.Replace(tortureKept("new", "images: "+seedOf(s.Rig, "illumos", nil)), "sparse", "illumos", 1))
	s.Check()
	s.purgeAll()
}

func TestACloneWaitsForItsSourceAndLeavesItAsItWas(t *testing.T) {
	s := brandScene(t)
	clone := s.Spec(tortureKept("new", "clone_of: golden"))
	s.waits(s.json(3, "launch", "--wait", "0", "-f", clone), "app", facts.NeedSource, "golden", "does not exist")
	s.launch(0, strings.Replace(tortureKept("old"), "app", "golden", 1))
	sceneEqual(s, "a new root's password", s.rootPassword("golden"), "NP")
	s.Must(os.WriteFile(s.Zone("golden").Root()+"/etc/mark", []byte("gold"), 0o644))
	s.waits(s.json(3, "replay", "--wait", "0"), "app", facts.NeedSource, "golden", "is running")

	s.OK("stop", "golden")
	before := s.inventory()
	s.Unchanged(func() { s.OK("replay", "--dry-run").Says("clone -s @sledctl-clone-") })
	s.OK("replay")
	sceneEqual(s, "the clone's file", s.read(s.Zone("app").Root(), "etc/mark"), "gold")
	sceneEqual(s, "the clone's password", s.rootPassword("app"), "NP")
	sceneEqual(s, "the source's start and the clone's", s.startValues("app", "svc:/system/system-log:default", "config/role"), []string{"old", "new"})
	s.changesNothing(0, "gc")
	s.Unchanged(func() {
		s.Run("rm", "--purge", "--yes", "golden").Exits(4).Says("is a clone of", "zfs promote")
		s.Run("launch", "-f", s.Spec("name: other\nbrand: lipkg\nclone_of: golden")).Exits(4).Says("has the brand sparse")
	})
	s.OK("rm", "--purge", "--yes", "app")
	sceneEqual(s, "the host", s.inventory(), before)
	s.purgeAll()
}

func TestAHeldOriginIsLeftForGC(t *testing.T) {
	s := brandScene(t, "lx")
	byHand(s.Rig, "golden", "lx", "-s", seedOf(s.Rig, "alpine", map[string]string{"etc/shadow": "root::19000:0:::::\n"}))
	s.launch(0, "name: app\nbrand: lx\nroot: disposable\nclone_of: golden")
	sceneEqual(s, "the clone's password", s.rootPassword("app"), "NP")
	held := s.dataset(s.Record("app").Root).Origin
	s.Tool("zfs", "hold", "backup", held)
	s.OK("restart", "app").Says(held + " is left for sledctl gc")
	s.OK("rm", "app")
	s.OK("gc")
	s.Tool("zfs", "release", "backup", held)
	s.OK("gc").Says(held)
	s.CheckEmpty()
}

func TestACloneGoesOnThePoolOfItsSource(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	s.launch(0, s.spec("golden", "root: keep", "pool: "+s.U2(1)))
	s.OK("stop", "golden")
	s.Run("launch", "-f", s.Spec("name: app\nclone_of: golden\npool: "+s.U2(0))).Exits(4).Says("the pool of its source")
	sceneEqual(s, "the pool", s.launch(0, "name: app\nclone_of: golden").zone("app").Pool, s.U2(1))
}
