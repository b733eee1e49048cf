package e2e_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// tooSmall passes the spec's checks, but an empty dataset takes 96K where sectors have 4K.
const tooSmall = "quota: 20K"

func twoDatasets(properties string) string {
	return "data: [{name: a}, {name: b, properties: {" + properties + "}}]"
}

func TestSizesThatCannotFitAreRefusedAsADryRunForesees(t *testing.T) {
	// More than the pool's 3.2 TB, and less than the 16 TiB that ext4 allows the file behind a volume.
	const tooLarge = "4T"
	s := brandScene(t, "bhyve")
	for spec, exit := range map[string]int{
		"name: app\nbrand: sparse\n" + twoDatasets("quota: 2G, reservation: 3G"): 2,
		"name: app\nbrand: sparse\n" + twoDatasets("reservation: "+tooLarge):     4,
		vmSpec("{name: boot, size: " + tooLarge + "}"):                           4,
	} {
		s.changesNothing(exit, "launch", "--dry-run", "-f", s.Spec(spec))
		s.changesNothing(exit, "launch", "-f", s.Spec(spec))
	}
	s.launch(0, vmSpec("{name: boot, size: "+tooLarge+", properties: {refreservation: none}}"))
}

func TestRejectedPropertyLeavesNoNewZone(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	bad := twoDatasets(tooSmall)
	report := s.launch(1, s.spec("app", bad), s.spec("cru${index}", specEachU2, bad), s.spec("good"))
	for _, name := range []string{"app", "cru1"} {
		s.mentions(report.zone(name).Reason, "not recorded", "ZFS rejects")
	}
	sceneEqual(s, "the records", slices.Sorted(maps.Keys(s.Ledger().Records)), []string{"good"})
	s.Check()
	s.launch(0, s.spec("app", twoDatasets("quota: 2G")))
}

// TestSweepOfAWithdrawal kills a launch that ZFS rejects at each changing command, and then corrects the spec.
func TestSweepOfAWithdrawal(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("good"))
	bad, corrected := s.Spec(s.spec("app", twoDatasets(tooSmall))), s.spec("app", twoDatasets("quota: 2G"))
	rewind := s.Save()
	s.forgetCommands()
	s.run(1, "launch", "-f", bad)
	last, first := len(s.changes()), 1
	if !tortureAll() {
		first = last - 1
	}
	for nth := first; nth <= last; nth++ {
		for _, after := range []bool{false, true} {
			s.Must(rewind())
			s.Fault(sim.Fault{ChangingOnly: true, Nth: nth, After: after, Effect: sim.KillCaller})
			// The rejection may come before a command that runs beside it has begun.
			s.Run("launch", "-f", bad).Exits(rig.Killed, 1)
			s.ClearFaults()
			s.Quiet()
			s.CheckSafe()
			if app := s.Ledger().Records["app"]; app != nil && app.Want == ledger.Removed {
				s.mentions(s.run(4, "launch", "-f", s.Spec(corrected)), "sledctl rm --purge --yes app")
				s.OK("rm", "--purge", "--yes", "app")
			}
			s.launch(0, corrected)
			s.Check()
		}
	}
}

func TestRejectedPropertyDoesNotStayRecorded(t *testing.T) {
	data := func(properties string) string {
		return "data: [{name: d, mount: /data, properties: {" + properties + "}}]"
	}
	s := newRollScene(t, 1, rollSpec("app", "a", data("quota: 1G")))
	s.mentions(s.launch(1, rollSpec("app", "b", data("reservation: 900T"))).zone("app").Reason, "rolled back", "ZFS rejects")
	s.tookDown(0)
	sceneEqual(s, "the properties", s.Record("app").Spec.Data[0].Properties, map[string]string{"quota": "1G"})
	s.changesNothing(0, "replay", "--verify")
}

func TestAQuotaThatWasLaunchedWhileThePoolWasAway(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("db", "data: [{name: a}]"), s.spec("app", "after: [db]"))
	pool := s.View().U2s()[0]
	launchWithoutThePool := func(data string) {
		s.Must(sim.Pull(s.Dir, pool.Name))
		s.Reboot(sim.RebootOptions{})
		s.replace(3, s.spec("db", data))
		s.insert(pool, sim.Insertion{})
	}

	launchWithoutThePool(twoDatasets(tooSmall))
	s.mentions(s.json(1, "replay").zone("db").Reason, "ZFS rejects")
	s.OK("rollback", "db")
	s.OK("replay")
	sceneEqual(s, "the zones after a rollback", s.running(), []string{"app", "db"})

	launchWithoutThePool("data: [{name: a, properties: {" + tooSmall + "}}]")
	s.OK("replay").Says("so it is not set")
	sceneEqual(s, "the zones beside a quota on data that exists", s.running(), []string{"app", "db"})
}

func TestAServiceThatSMFRejectsDoesNotStayRecorded(t *testing.T) {
	t.Parallel()
	const good = "{fmri: site/demo, properties: {config/port: 80}}"
	for reason, bad := range map[string]string{
		"SMF rejects a value": strings.Replace(good, "80", "abc", 1),
		"has no service":      good + ", {fmri: site/dmeo, properties: {config/port: 80}}",
	} {
		for _, root := range []string{"keep", "disposable"} {
			t.Run(reason+"/"+root, func(t *testing.T) {
				t.Parallel()
				s := newScene(t, sim.Options{U2: 1})
				db := func(services string) string {
					return "name: db\nimages: [demo.tar.gz]\nroot: " + root + "\nservices: [" + services + "]"
				}
				s.launch(0, db(good), s.spec("app", "after: [db]"))
				before := s.Record("db").Spec
				isUndone := func() {
					t.Helper()
					s.mentions(s.launch(1, db(bad)).zone("db").Reason, "rolled back", reason)
					sceneEqual(s, "the spec", s.Record("db").Spec, before)
					s.changesNothing(0, "replay", "--verify")
				}
				isUndone()
				sceneEqual(s, "the starts", len(s.starts("db", "svc:/site/demo:default")), 1)
				sceneEqual(s, "the epoch", s.Record("db").Epoch, 1)
				s.OK("stop", "app", "db")
				isUndone()
				sceneEqual(s, "the running zones", s.running(), nil)
				s.Reboot(sim.RebootOptions{})
				s.OK("start", "db", "app")
				s.OK("replay")
				s.Check()
			})
		}
	}
}

func TestAMistypedServiceInThePlaceOfTheRightOneIsUndone(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	const good = "name: db\nimages: [demo.tar.gz]\nservices: [{fmri: site/demo}]"
	s.launch(0, good)
	zone := s.json(1, "launch", "--replace", "-f", s.Spec(strings.Replace(good, "site/demo", "site/dmeo", 1))).zone("db")
	s.mentions(zone.Reason, "rolled back")
	s.changesNothing(0, "launch", "-f", s.Spec(good))
}

func TestAQuotaThatWasRaisedByHandKeepsNoZoneDown(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	sparse := func(name, line string) string { return "name: " + name + "\nbrand: sparse\n" + line }
	data := func(property string) string {
		return "data: [{name: d, mount: /data, properties: {" + property + ": 1M}}]"
	}
	s.launch(0, sparse("root", "caps: {root: 10M}"), sparse("db", data("quota")), sparse("over", data("refquota")), sparse("app", "after: [root, db]"))
	s.Tool("zfs", "set", "quota=100M", s.Record("root").Root)
	s.Tool("zfs", "set", "quota=100M", s.Record("db").Volumes[0].Dataset)
	s.inZone("root", "dd if=/dev/zero of=/big bs=1048576 count=12")
	for _, name := range []string{"db", "over"} {
		s.inZone(name, "dd if=/dev/zero of=/data/big bs=1048576 count=2")
	}
	s.OK("restart", "over")
	s.Reboot(sim.RebootOptions{})
	s.OK("replay", "--dry-run")
	s.OK("replay").Says("caps.root is less", "a quota of 1M is less")
	sceneEqual(s, "the running zones", s.running(), []string{"app", "db", "over", "root"})
	for _, name := range []string{"root", "db"} {
		s.mentions(s.json(4, "status", "--check", name).zone(name).Reason, "is less than")
	}
	s.OK("status", "--check", "app", "over")
}

func TestAServiceThatSMFRejectsStaysWhereNoRevisionIsBetter(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	const head = "name: db\nimages: [demo.tar.gz]\n"
	stays := func(revision uint64, spec string) {
		t.Helper()
		s.launch(1, head+spec)
		sceneEqual(s, "the revision", s.Record("db").Revision, revision)
		sceneEqual(s, "the state", s.Status("db").State, "failed")
	}
	stays(1, "services: [{fmri: site/demo, properties: {config/port: abc}}]")
	stays(2, "services: [{fmri: site/demo, properties: {config/port: abd}}]")
	s.launch(0, head)
	// The image may be what is wrong, and to go back would replace the zone once more.
	s.run(1, "launch", "--replace", "-f", s.Spec("name: db\nimages: ["+s.imageWith(siteService{name: "other"})+"]\nservices: [{fmri: site/dmeo}]"))
	sceneEqual(s, "the revision", s.Record("db").Revision, 4)
	s.OK("rm", "db")
}

func TestAValueThatSMFRejectsLeavesASetAsItWas(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	set := func(port string) string {
		return "name: m${index}\nimages: [demo.tar.gz]\n" + specEachU2 + "\nservices: [{fmri: site/demo, properties: {config/port: " + port + "}}]"
	}
	s.launch(0, set("80"))
	s.mentions(s.launch(1, set("abc")).zone("m1").Reason, "rolled back", "SMF rejects")
	s.changesNothing(0, "launch", "-f", s.Spec(set("80")))

	for _, first := range [][][]string{{{"stop", "m2"}}, {{"stop", "m${index}"}, {"start", "m1"}}} {
		for _, command := range first {
			s.OK(command...)
		}
		s.launch(1, set("abc"))
		s.changesNothing(0, "replay")
		sceneEqual(s, "the running zones", s.running(), []string{"m1"})
	}
}

func TestARollbackLeavesADependentThatNeverGotItsChangeAsItRuns(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	const app = "name: app\nimages: [demo.tar.gz]\nafter: [db]\n"
	s.launch(0, s.spec("db"), app)
	before := s.Record("app")
	s.forgetCommands()
	s.run(1, "launch", "--rollback", "-f", s.Spec(s.spec("db", "setup: ['false']"), app+"services: [{fmri: site/demo, properties: {config/port: 5}}]"))
	s.OK("replay", "--verify")
	sceneEqual(s, "its spec", s.Record("app").Spec, before.Spec)
	sceneEqual(s, "the changes to it", s.changesAbout("-z app"), nil)
}
