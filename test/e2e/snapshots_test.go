package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// withFiles mounts a delegated dataset on the host for a moment, as a test cannot write from inside a zone.
func withFiles(r *rig.Rig, dataset string, do func(folder string)) {
	r.T.Helper()
	d, _ := r.View().Dataset(dataset)
	if !d.Zoned {
		do(d.Mountpoint)
		return
	}
	folder := r.Path("peek")
	r.Tool("zfs", "set", "zoned=off", dataset)
	r.Tool("zfs", "set", "mountpoint="+folder, dataset)
	if d, _ := r.View().Dataset(dataset); !d.Mounted {
		r.Tool("zfs", "mount", dataset)
	}
	do(folder)
	r.Tool("zfs", "set", "mountpoint=none", dataset)
	r.Tool("zfs", "set", "zoned=on", dataset)
}

func writeNote(r *rig.Rig, text string, datasets ...string) {
	r.T.Helper()
	for _, dataset := range datasets {
		withFiles(r, dataset, func(folder string) { r.Must(os.WriteFile(filepath.Join(folder, "note"), []byte(text), 0o644)) })
	}
}

func (s *scene) wantNote(text string, datasets ...string) {
	s.T.Helper()
	for _, dataset := range datasets {
		withFiles(s.Rig, dataset, func(folder string) { sceneEqual(s, "the note in "+dataset, s.read(folder, "note"), text) })
	}
}

func (s *scene) zfsSnapshots(part string) []string {
	names := slices.DeleteFunc(strings.Fields(s.Tool("zfs", "list", "-H", "-t", "snapshot", "-o", "name")), func(name string) bool { return !strings.Contains(name, part) })
	slices.Sort(names)
	return names
}

type listedSnapshot struct {
	Zone, Label, State, Problem string
	Parts                       []string
}

func (s *scene) snapshots() []listedSnapshot {
	return rig.Decode[struct{ Snapshots []listedSnapshot }](s.OK("snapshot", "--list", "--json")).Snapshots
}

const unmountedData = "data: [{name: d}]"

func withRole(role string, more ...string) string {
	return rig.Demo("app", append([]string{"      config/role: " + role}, more...)...)
}

func TestSnapshotAndRestoreOnZFS(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 2}, func(s *scene) {
		const secret = "hunter2hunter2"
		state := []string{"      config/token: {value: " + secret + ", secret: true}", "root: keep", "pool: " + s.U2(0), "data: [{name: d}, {name: far, pool: " + s.U2(1) + "}]"}
		s.launch(0, withRole("old", state...))
		record := s.Record("app")
		root, data, far := record.Root, record.Volumes[0].Dataset, record.Volumes[1].Dataset
		s.Tool("zfs", "create", data+"/child")
		all := []string{root, data, data + "/child", far}
		writeNote(s.Rig, "old", all...)

		s.Unchanged(func() {
			s.OK("snapshot", "app", "--name", "good", "--dry-run").Says("zfs snapshot", data+"/child@sledctl-good")
		})
		s.OK("snapshot", "app", "--name", "good").Says("app: snapshot good is taken")
		s.Unchanged(func() { s.Run("snapshot", "app", "--name", "good").Exits(4).Says("already") })
		sceneEqual(s, "the parts", len(s.snapshots()[0].Parts), len(all))
		if properties := s.Tool("zfs", "get", "-H", "all", data+"@sledctl-good"); strings.Contains(properties, secret) {
			s.T.Errorf("a secret is in:\n%s", properties)
		}

		s.launch(0, withRole("new", state...))
		writeNote(s.Rig, "new", all...)
		s.Tool("zfs", "create", data+"/newer")
		s.OK("snapshot", "app", "--name", "later")
		s.Unchanged(func() {
			s.Run("rollback", "app", "--snapshot", "good").Exits(4).
				Says("the later snapshot later", data+"/newer, which was made since", "every change to "+far, "config/role: old", "--yes")
		})
		s.OK("rollback", "app", "--snapshot", "good", "--yes")
		s.wantNote("old", all...)
		sceneEqual(s, "the service's value", s.Started("app", rig.DemoFMRI)["config/role"], []string{"old"})
		sceneEqual(s, "what came since", append(s.zfsSnapshots("later"), s.zfsSnapshots("newer")...), []string{})
		sceneEqual(s, "the newer dataset is there", s.hasDataset(data+"/newer"), false)
		sceneEqual(s, "the snapshots", len(s.snapshots()), 1)
		s.Check()

		s.OK("stop", "app")
		writeNote(s.Rig, "new", far)
		s.OK("rollback", "app", "--snapshot", "good", "--yes")
		s.wantNote("old", far)
		sceneEqual(s, "the running zones", s.running(), nil)

		s.OK("rm", "app", "--purge", "--yes")
		sceneEqual(s, "what a purge leaves", s.zfsSnapshots("@sledctl-"), []string{})
	})
}

func TestRestoreSparesWhatIsAnothersOnZFS(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		s.launch(0, withRole("old", unmountedData))
		data := s.Record("app").Volumes[0].Dataset
		s.Tool("zfs", "snapshot", data+"@earlier")
		s.OK("snapshot", "app", "--name", "good")
		s.OK("snapshot", "app", "--name", "later")
		refused := func(words string, args ...string) {
			s.T.Helper()
			s.Unchanged(func() { s.Run(args...).Exits(4).Says(words) })
		}
		restore := []string{"rollback", "app", "--snapshot", "good", "--yes"}

		s.Tool("zfs", "snapshot", data+"@zrepl_1")
		refused(data+"@zrepl_1", restore...)
		s.Tool("zfs", "destroy", data+"@zrepl_1")
		s.Tool("zfs", "hold", "backup", data+"@sledctl-later")
		refused(data+"@sledctl-later has a hold", restore...)
		refused(data+"@sledctl-later has a hold", "snapshot", "app", "--destroy", "later")
		s.Tool("zfs", "release", "backup", data+"@sledctl-later")
		s.OK("snapshot", "app", "--destroy", "later")
		s.Unchanged(func() { s.OK("snapshot", "app", "--destroy", "later") })

		// A hold on the snapshot itself is in nobody's way.
		s.Tool("zfs", "hold", "backup", data+"@sledctl-good")
		s.OK(restore...)
		s.Tool("zfs", "release", "backup", data+"@sledctl-good")

		s.Protect(data)
		s.OK("rm", "app", "--keep-data")
		sceneEqual(s, "what --keep-data leaves", s.zfsSnapshots(data), []string{data + "@earlier", data + "@sledctl-good"})
	})
}

func TestAKilledRestoreNeverBootsHalfDone(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, withRole("old", "data: [{name: a}, {name: b}]"))
	a, b := s.Record("app").Volumes[0].Dataset, s.Record("app").Volumes[1].Dataset
	writeNote(s.Rig, "old", a, b)
	s.OK("snapshot", "app", "--name", "good")
	writeNote(s.Rig, "new", a, b)
	s.Fault(sim.Fault{Tool: "zfs", Match: "rollback", Nth: 2, Effect: sim.KillCaller})
	s.Run("rollback", "app", "--snapshot", "good", "--yes").Exits(rig.Killed)
	s.ClearFaults()
	s.Quiet()
	s.mentions(s.Status("app").Reason, "restore to snapshot good is unfinished")
	s.Run("snapshot", "app").Exits(4)
	s.Run("snapshot", "app", "--destroy", "good").Exits(4)

	s.Tool("zfs", "snapshot", b+"@sanoid")
	s.Reboot(sim.RebootOptions{})
	s.Run("replay", "--wait", "0").Exits(4).Says(b + "@sanoid")
	s.Run("launch", "app").Exits(4)
	sceneEqual(s, "the running zones", s.running(), nil)
	s.Tool("zfs", "destroy", b+"@sanoid")
	s.OK("replay")
	s.wantNote("old", a, b)
}

func TestASnapshotCoversBootEnvironments(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	s.launch(0, tortureKept("old"))
	note := filepath.Join(s.Zone("app").Path, "root/etc/note")
	s.Must(os.WriteFile(note, []byte("old"), 0o644))
	s.OK("snapshot", "app", "--name", "good")
	s.Must(os.WriteFile(note, []byte("new"), 0o644))
	s.OK("rollback", "app", "--snapshot", "good", "--yes")
	sceneEqual(s, "the note", s.read(note), "old")
}

func TestARestoredVMHasItsOldDiskAndStaysOffIfItWas(t *testing.T) {
	s := brandScene(t, "bhyve")
	s.launch(0, vmSpec("{name: boot, size: 1M}"))
	disk := s.Record("app").Volumes[0].Dataset
	s.writeDisk(disk, "old")
	s.OK("snapshot", "app", "--name", "good")
	s.launch(0, vmSpec("{name: boot, size: 2M}"))
	s.writeDisk(disk, "new")
	s.OK("rollback", "app", "--snapshot", "good", "--yes")
	sceneEqual(s, "the disk", s.onDisk(disk), "old")
	s.Check()

	s.Must(sim.Guest(s.Dir, "app", sim.PowerOff))
	s.OK("rollback", "app", "--snapshot", "good", "--yes")
	sceneEqual(s, "the running zones", s.running(), nil)
}

func TestARestoreBringsBackAnOverwrittenImage(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	replace := func(version string) {
		s.Image("app.tar.gz", sim.Image{Files: map[string]string{"etc/version": version}})
		s.OK("launch", "--replace", "-f", s.Spec("{name: app, images: app.tar.gz, "+unmountedData+"}"))
	}
	replace("1")
	s.OK("snapshot", "app", "--name", "good")
	replace("2")
	replace("3")
	s.OK("gc")
	s.OK("rollback", "app", "--snapshot", "good", "--yes")
	sceneEqual(s, "the image's version", s.read(s.Zone("app").Path, "root/etc/version"), "1")
}

func TestAFailedSnapshotIsNeverTakenForWhole(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	s.launch(0, withRole("old", "pool: "+s.U2(0), "data: [{name: d}, {name: far, pool: "+s.U2(1)+"}]"), rig.Demo("bare"))
	s.Run("snapshot", "bare").Exits(4).Says("nothing to snapshot")
	s.Run("snapshot", "app", "--name", "a/b").Exits(2)
	s.Fault(sim.Fault{Tool: "zfs", Match: "snapshot", ChangingOnly: true, Nth: 2, Effect: sim.Fail})
	s.Run("snapshot", "app", "--name", "good").Exits(1)
	s.ClearFaults()
	sceneEqual(s, "its state", s.snapshots()[0].State, "incomplete")
	s.Run("rollback", "app", "--snapshot", "good", "--yes").Exits(4)
	s.Unchanged(func() { s.OK("replay") })

	s.OK("snapshot", "--all", "--name", "good").Says("bare has no data")
	parts := s.snapshots()[0].Parts
	s.Tool("zfs", "destroy", parts[0])
	s.OK("snapshot", "--list").Says("unusable", parts[0])
	s.Run("rollback", "app", "--snapshot", "good", "--yes").Exits(4).Says(parts[0])
	s.OK("snapshot", "app", "--destroy", "good")
	sceneEqual(s, "the ledger's snapshots", s.Record("app").Snapshots, []ledger.Snapshot(nil))
}

func TestLaunchTakesASnapshotBeforeAChange(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	launch := func(exit int, role string, more ...string) {
		s.T.Helper()
		s.Run("launch", "--snapshot", "-f", s.Spec(withRole(role, append(more, unmountedData)...))).Exits(exit)
	}
	launch(0, "old")
	s.Unchanged(func() {
		launch(0, "old")
		launch(4, "new", "limitpriv: [default, dtrace_user]")
	})
	s.Fault(sim.Fault{Tool: "zfs", Match: "snapshot", ChangingOnly: true, Effect: sim.Fail})
	launch(1, "new")
	s.ClearFaults()
	sceneEqual(s, "the value without a snapshot", s.Started("app", rig.DemoFMRI)["config/role"], []string{"old"})
	launch(0, "new")
	taken := s.snapshots()
	sceneEqual(s, "the snapshots", len(taken), 1)
	s.OK("rollback", "app", "--snapshot", taken[0].Label, "--yes")
	sceneEqual(s, "the value after the restore", s.Started("app", rig.DemoFMRI)["config/role"], []string{"old"})
}

func TestASetIsRestoredToOneSpec(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	const set = "db${index}"
	of := func(role string) string { return rig.Demo(set, "      config/role: "+role, specEachU2, unmountedData) }
	s.launch(0, of("old"))
	s.OK("snapshot", set, "--name", "good")
	s.OK("rollback", "db1", "--snapshot", "good", "--yes")
	s.launch(0, of("new"))
	s.Unchanged(func() { s.Run("rollback", "db1", "--snapshot", "good", "--yes").Exits(4).Says("whole set") })
	s.OK("rollback", set, "--snapshot", "good", "--yes")
	s.Unchanged(func() { s.launch(0, of("old")) })
}

func snapshotScenarios() []sweepScenario {
	restore := func(spec tortureSpec) func(*rig.Rig) []string {
		return func(r *rig.Rig) []string {
			tortureRunning(r, spec("old"))
			r.OK("snapshot", "app", "--name", "good")
			r.OK("launch", "-f", r.Spec(spec("new")))
			r.Tool("zfs", "create", r.Record("app").Volumes[0].Dataset+"/newer")
			r.OK("snapshot", "app", "--name", "later")
			return []string{"rollback", "app", "--snapshot", "good", "--yes"}
		}
	}
	sled := sim.Options{U2: 1}
	return []sweepScenario{
		{name: "restore", host: sled, prepare: restore(tortureDisposable)},
		{name: "plain-restore", host: sim.Options{Plain: true}, prepare: restore(tortureKept)},
		{name: "launch-snapshot", host: sled, prepare: func(r *rig.Rig) []string {
			tortureRunning(r, tortureDisposable("old"))
			return []string{"launch", "--snapshot", "-f", r.Spec(tortureDisposable("new"))}
		}},
	}
}
