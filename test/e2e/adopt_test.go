package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestImportNeedsNoLedgerAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := &scene{Rig: rig.Bare(t, sim.Options{Plain: true})}
	makeZonesParent(s.Rig)
	runSparse(s.Rig, "web", "add capped-memory; set physical=1G; end", "set fs-allowed=ufs")
	runSparse(s.Rig, "shaped")
	s.Tool("dladm", "set-linkprop", "-p", "protection=mac-nospoof", "shaped0")
	var text string
	s.Unchanged(func() { text = s.OK("import", "--all").Stdout })
	s.mentions(text, "name: web\n", "memory: 1G", "fs-allowed: ufs", "over: igb0", "link: web0", "# The VNIC shaped0 has protection set")
	s.OK("validate", s.Write("all.yaml", text)).Says("2 specs")
	s.OK("validate", s.Write("all.json", s.OK("import", "w*", "--json").Stdout)).Says("1 spec")
	s.Run("import", "nope").Exits(2).Says(`no zone named "nope"`)
	s.Run("import").Exits(2)
	s.Run("import", "web", "--name", "x").Exits(2)
	s.Run("import", "-f", s.Path("missing")).Exits(2).Says("missing")
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		script := strings.ReplaceAll(s.Tool("zonecfg", "-z", "web", "export"), "\n", lineEnd)
		s.Stdin(script).OK("import", "-f", "-", "--name", "copy").Says("name: copy\n", "memory: 1G")
	}
}

func TestAdoptAllTakesWhatItCan(t *testing.T) {
	s := omniosScene(t)
	runSparse(s.Rig, "web")
	s.Tool("dladm", "create-vnic", "-l", "igb0", "-v", "7", "idle0")
	installSparse(s.Rig, "idle", "add net; set physical=idle0; end")
	s.Plant(func() {
		s.Tool("zonecfg", "-z", "draft", "create -b; set zonepath="+s.Path("zones/draft"))
		installSparse(s.Rig, "web2", "set autoboot=false", "add net; set physical=web0; end")
	})
	s.OK("status").Says("no zones; 4 unmanaged", "draft")
	s.changesNothing(4, "adopt", "web", "draft")
	s.Release("web2", "rpool/zones/web2")
	web, id := s.link("web0"), s.Zone("web").ID

	s.Unchanged(func() { s.Run("adopt", "--all", "--dry-run").Exits(1).Says("web: would be running", "draft: refused") })
	s.Run("adopt", "--all").Exits(1).Says("draft: refused: its zonepath", "web2: refused: link web0 is web's", "web: adopted; it is running",
		"idle: adopted; it is stopped", "idle: It is halted")
	s.Disown("web2", "rpool/zones/web2")
	sceneEqual(s, "the zone's id", s.Zone("web").ID, id)
	s.changesNothing(4, "adopt", "--all")
	s.changesNothing(0, "gc")

	s.OK("stop", "web")
	s.OK("start", "web", "idle")
	now := s.link("web0")
	sceneEqual(s, "the link", []any{now.MAC, now.Over, now.Temporary}, []any{web.MAC, web.Over, false})
	s.Reboot(sim.RebootOptions{})
	s.OK("replay")
}

func TestAdoptKeepsAutobootWhileNothingElseWouldStartTheZone(t *testing.T) {
	s := omniosScene(t)
	s.Plant(func() { runSparse(s.Rig, "web") })
	s.Must(sim.SetReplayService(s.Dir, "absent"))
	s.Unchanged(func() { s.Run("adopt", "web").Exits(4).Says("svcadm enable") })
}

func TestAdoptRepairsARecordedZonesMarks(t *testing.T) {
	s := omniosScene(t)
	s.launch(0, "name: db\n"+specData)
	record, id := s.Record("db"), s.Zone("db").ID
	s.ProtectZone("db")
	for _, damage := range [][]string{
		{"zonecfg", "-z", "db", "remove attr name=sledctl-owner"},
		{"zfs", "inherit", "sledctl:owner", record.Root},
		{"zfs", "inherit", "sledctl:ready", record.Root},
		{"zfs", "inherit", "sledctl:owner", record.Volumes[0].Dataset},
	} {
		s.Tool(damage[0], damage[1:]...)
		s.OK("adopt", "db").Says("db: adopted; it is running")
		s.changesNothing(0, "replay")
	}
	sceneEqual(s, "the zone's id", s.Zone("db").ID, id)
}

func (s *scene) loseLedger() {
	for _, file := range s.LedgerFiles() {
		s.Must(os.Remove(file))
	}
	s.OK("init")
}

func TestAdoptAllAfterALostLedger(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2, Crypt: true})
	db := rig.Demo("db", "data: [{name: tables, mount: /data}, {name: raw, encrypted: false}]")
	specs := []string{db, rig.Demo("idle", specData), rig.Demo("kept", "root: keep")}
	s.launch(0, append(specs, rig.Demo("gone", specData))...)
	s.OK("stop", "idle")
	for _, name := range []string{"db", "idle", "kept"} {
		s.ProtectZone(name)
	}
	s.OK("rm", "gone", "--purge", "--yes")
	before, id := s.Ledger(), s.Zone("db").ID
	s.loseLedger()

	s.OK("import", "db").Says("root: disposable", "mount: /data", "encrypted: false", "# Only the ledger that made it has images, services")
	s.OK("adopt", "--all").Says("db: adopted; it is running", "idle: adopted; it is stopped", "It gets no new root until", "kept: Only the ledger")
	for _, name := range []string{"db", "idle", "kept"} {
		was, now := before.Records[name], s.Record(name)
		sceneEqual(s, name+"'s root", []string{now.Root, string(now.Spec.Root)}, []string{was.Root, string(was.Spec.Root)})
		sceneEqual(s, name+"'s own data", now.Made, was.Made)
	}
	sceneEqual(s, "the zone's id", s.Zone("db").ID, id)
	s.Check()
	s.changesNothing(0, "adopt", "--all")
	s.changesNothing(4, "restart", "db")

	s.OK("launch", "--replace", "-f", s.Spec(specs[:2]...))
	report := s.json(0, "gc")
	if len(report.Leaked) > 0 || len(report.Collected) == 0 || !strings.Contains(report.Collected[0].Name, "/template/") {
		t.Errorf("gc should take the old templates and find no leak: %+v", report.Report)
	}
	for _, d := range s.View().Datasets {
		if strings.HasPrefix(d.Local["sledctl:owner"], string(before.ID)) {
			t.Errorf("%s is still the old ledger's", d.Name)
		}
	}
}

func TestAVMsDisksAreItsOwnAgainAfterALostLedger(t *testing.T) {
	s := omniosScene(t)
	vm := "name: vm\nbrand: bhyve\ndisks: [{name: boot, size: 8M}, {name: scratch, size: 16M}]"
	s.launch(0, vm)
	before := s.Record("vm")
	s.loseLedger()
	s.OK("adopt", "--all")
	sceneEqual(s, "its disks", s.Record("vm").Volumes, before.Volumes)
	s.changesNothing(0, "replay")
	s.OK("launch", "--replace", "-f", s.Spec(vm))
	s.OK("rm", "vm", "--purge", "--yes")
	s.CheckEmpty()
}

func TestAZoneWhoseImagesAreLostDoesNotStartWithoutThem(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	db := rig.Demo("db", specData)
	s.launch(0, db, rig.Demo("kept", "root: keep"))
	s.ProtectZone("db")
	s.ProtectZone("kept")
	s.loseLedger()
	s.Reboot(sim.RebootOptions{})
	s.Run("adopt", "--all").Exits(1).Says("kept: refused: its configuration is gone", "db: adopted")
	s.waits(s.json(3, "replay", "--wait", "0"), "db", "image", "lost")
	s.OK("launch", "--replace", "-f", s.Spec(db))
}

func TestAdoptAllLeavesWhatWasRemovedOnPurpose(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	db := rig.Demo("db", specData)
	s.launch(0, db)
	s.ProtectZone("db")
	s.OK("rm", "db", "--keep-data")
	s.changesNothing(0, "adopt", "--all")
	s.OK("adopt", "db").Says("db: adopted; it is stopped")
	s.launch(0, db)
}

func TestDataUnderTheZonepath(t *testing.T) {
	for _, brand := range []string{"sparse", "lx"} {
		t.Run(brand, func(t *testing.T) {
			s := omniosScene(t)
			s.Tool("zonecfg", "-z", "db", "create -t "+brand+"; set zonepath="+s.Path("zones/db")+"; add attr; set name=kernel-version; set type=string; set value=4.4; end")
			s.Tool("zoneadm", append([]string{"-z", "db", "install"}, installArguments(s.Rig, brand)...)...)
			s.Tool("zfs", "create", "-o", "zoned=on", "-o", "mountpoint=/data", "rpool/zones/db/tables")
			s.Tool("zfs", "snapshot", "rpool/zones/db/tables@backup")
			s.Tool("zfs", "hold", "backup", "rpool/zones/db/tables@backup")
			s.Tool("zonecfg", "-z", "db", "add dataset; set name=rpool/zones/db/tables; end")
			s.Tool("zoneadm", "-z", "db", "boot")
			s.OK("shell", "db", "--", "sh", "-c", "echo rows > /data/file")
			guid, text := s.dataset("rpool/zones/db/tables").GUID, s.OK("import", "db").Stdout
			s.changesNothing(4, "adopt", "-f", s.Spec(strings.Replace(text, "root: keep\n", "", 1)+"root: disposable"))

			s.OK("adopt", "db")
			s.OK("stop", "db")
			s.OK("start", "db")
			s.OK("launch", "--replace", "-f", s.Spec(text+"devices: [/dev/tun]"))
			s.OK("shell", "db", "--", "cat", "/data/file").Says("rows")
			s.Unchanged(func() { s.OK("rm", "db", "--purge", "--dry-run").Says("move out rpool/zones/db/tables") })
			s.OK("rm", "db", "--purge", "--yes").Says("it moves to rpool/zones/db-tables")
			moved := s.dataset("rpool/zones/db-tables")
			sceneEqual(s, "the data", []any{moved.GUID, moved.Zoned, s.hasDataset("rpool/zones/db")}, []any{guid, true, false})
			s.Disown(moved.Name)
			s.Unchanged(func() { s.Run("launch", "-f", s.Spec(text)).Exits(4) })
			s.CheckEmpty()
		})
	}
}
