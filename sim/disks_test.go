package sim_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestBlankDiskBecomesAU2(t *testing.T) {
	r := newRig(t, sim.Options{Blank: 2})
	disks := r.view().Disks
	blank := disks[len(disks)-1]
	equal(t, len(disks), 5)
	equal(t, blank.Contents, sim.Blank)
	r.exits(1, "Invalid VTOC", "prtvtoc", "/dev/rdsk/"+blank.Name)
	r.ok("zpool", "create", "oxp_new", blank.Name)
	equal(t, r.ok("fstyp", "/dev/rdsk/"+blank.Name+"s0"), "zfs\n")
	equal(t, r.view().U2s()[1].Disk, blank.Name)
	equal(t, r.ok("zpool", "list", "-H", "-o", "ashift,failmode", r.pool), "12\tcontinue\n")
}

func TestFreshM2(t *testing.T) {
	r := newRig(t, sim.Options{})
	old := r.view().M2s()
	_, err := sim.InsertM2(r.dir)
	equal(t, err != nil, true)
	r.check(sim.KillDisk(r.dir, old[0].Name))
	name, err := sim.InsertM2(r.dir)
	r.check(err)
	now := r.view().M2s()
	equal(t, now[0].Name+" "+now[1].Name, old[1].Name+" "+name)
	equal(t, exists(now[1].Mountpoint+"/config"), true)
	equal(t, exists(old[0].Mountpoint+"/config"), false)
}

func TestKeysArriveOneByOne(t *testing.T) {
	r := newRig(t, sim.Options{U2: 2, Crypt: true, Keys: sim.KeyPerPool})
	r.check(sim.Reboot(r.dir, sim.RebootOptions{Cold: true}))
	r.check(sim.SetKey(r.dir, "", sim.KeyAbsent))
	r.check(sim.SetKey(r.dir, r.pool, sim.KeyPresent))
	for _, pool := range r.view().U2s() {
		r.check(sim.Insert(r.dir, pool.Name, sim.Insertion{Locked: true}))
	}
	equal(t, r.feed("", "zfs", "load-key", "-a"),
		result{"1 / 2 key(s) successfully loaded\n", "Key load error: Failed to open key material file\n", 255})
}

func TestCrowdedPool(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.check(sim.AddSnapshots(r.dir, r.pool, 1000, true))
	equal(t, strings.Count(r.ok("zfs", "list", "-H", "-o", "name", "-t", "snapshot"), "\n"), 2000)
}
