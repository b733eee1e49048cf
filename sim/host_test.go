package sim_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestCreateAndDestroyLeaveOtherFoldersAlone(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/mine", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, sim.Create(dir, sim.Options{}) != nil, true)
	equal(t, sim.Destroy(dir) != nil, true)
	equal(t, exists(dir+"/mine"), true)

	r := newRig(t, sim.Options{})
	r.check(sim.Destroy(r.dir))
	equal(t, exists(r.dir), false)
}

func TestColdRebootOfASled(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("a", "")
	r.check(os.MkdirAll(sim.RunDir(r.dir), 0o700))
	r.check(sim.Reboot(r.dir, sim.RebootOptions{Cold: true, NoBaseline: true}))
	equal(t, len(r.view().Zones), 0)
	equal(t, exists(sim.RunDir(r.dir)), false)
	equal(t, exists(r.zones), false)

	r.check(sim.Insert(r.dir, r.pool, sim.Insertion{}))
	r.configure("a", "omicron1", "")
	r.exits(1, "File exists", "zoneadm", "-z", "a", "install")
	r.configure("b", "omicron1", "")
	r.exits(1, `could not locate "gzonly.txt"`, "zoneadm", "-z", "b", "install")
}

func TestZoneOnAPulledPool(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("a", "")
	r.check(sim.Pull(r.dir, r.pool))
	equal(t, r.state("a"), sim.Running)
	r.ok("zoneadm", "-z", "a", "halt")
	r.exits(1, "No such file or directory", "zoneadm", "-z", "a", "boot")
	r.ok("zoneadm", "-z", "a", "uninstall", "-F")
	equal(t, exists(r.zones), false)
	r.check(sim.Insert(r.dir, r.pool, sim.Insertion{}))
	equal(t, exists(r.zones+"/a/root"), true)
}

func TestFacts(t *testing.T) {
	r := newRig(t, sim.Options{})
	baseline := r.dir + "/var/run/brand/omicron1/baseline/files.tar.gz"
	first := r.read(baseline)
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, r.read(baseline), first)
	r.ok("timesync")
	for key, value := range map[string]string{
		"baseline": "changed", "build": "next", "clock": "unsynchronised", "sled-agent": "online", "link/underlay0": "absent",
	} {
		r.check(sim.Set(r.dir, key, value))
	}
	r.check(sim.Reboot(r.dir, sim.RebootOptions{}))
	equal(t, r.read(baseline) == first, false)
	equal(t, r.ok("uname", "-v"), "next\n")
	r.exits(1, "not synchronised", "timesync")
	equal(t, r.ok("svcs", "-H", "-o", "state", "sled-agent"), "online\n")
	equal(t, len(r.view().Links), 0)
	equal(t, sim.Set(r.dir, "clock", "soon") != nil, true)
}

func TestLaterImagesReplaceEarlierOnes(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.check(sim.WriteImage(r.dir+"/1", sim.Image{Files: map[string]string{"opt/a/x": "old", "opt/y": "old"}}))
	r.check(sim.WriteImage(r.dir+"/2", sim.Image{Files: map[string]string{"opt/a/x": "new"}, Symlinks: map[string]string{"opt/y": "a/x"}}))
	r.configure("a", "omicron1", "")
	r.ok("zoneadm", "-z", "a", "install", r.dir+"/1", r.dir+"/2")
	equal(t, r.read(r.zones+"/a/root/opt/y"), "new")

	r.configure("b", "omicron1", "")
	r.exits(1, "image is not a layer", "zoneadm", "-z", "b", "install", r.dir+"/var/run/brand/omicron1/baseline/files.tar.gz")
}

func TestCommandLog(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.check(sim.ClearCommands(r.dir))
	r.feed(minimal, "zonecfg", "-z", "a")
	r.exits(1, "", "zonecfg", "-z", "b", "info")
	r.check(sim.SetCommandLog(r.dir, false))
	r.ok("zonename")
	commands, err := sim.Commands(r.dir)
	r.check(err)
	equal(t, len(commands), 2)
	equal(t, commands[0].Stdin, minimal)
	equal(t, commands[0].Changing, true)
	equal(t, commands[0].End > commands[0].Start, true)
	equal(t, commands[1].String(), "zonecfg -z b info")
	equal(t, commands[1].Changing, false)
	equal(t, commands[1].Exit, 1)
	equal(t, strings.Count(r.read(r.dir+"/commands.log"), "\n"), 2)
}
