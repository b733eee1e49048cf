package zfs_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
)

func TestChildOfUnmountedParent(t *testing.T) {
	r := simRig(t)
	r.do("zfs create $P/a")
	r.write("tank/a/f", "parent")
	r.do("zfs unmount $P/a")
	r.hasEntries("tank/a")
	r.do("zfs create $P/a/b")
	r.write("tank/a/b/g", "child")
	r.fails("zfs mount $P/a", 1, "cannot mount '$DIR/tank/a': directory is not empty")

	r.do("zfs mount -O $P/a")
	r.hasEntries("tank/a", "f")
	r.do("zfs snapshot $P/a/b@s", "zfs clone $P/a/b@s $P/c")
	r.holds("tank/c/g", "child")
	r.do("zfs unmount $P/a", "zfs mount $P/a/b")
	r.holds("tank/a/b/g", "child")
}

func TestCreatedButNotMounted(t *testing.T) {
	r := simRig(t)
	r.ok(os.Mkdir(r.dir+"/tank/a", 0o755))
	r.write("tank/a/stray", "x")
	r.fails("zfs create $P/a", 1, "directory is not empty\nfilesystem successfully created, but not mounted")
	r.prints("zfs get -H -o value mounted $P/a", "no")
	r.do("zfs destroy $P/a")
	r.holds("tank/a/stray", "x")
}

func TestMountpointsStayInTheSandbox(t *testing.T) {
	r := simRig(t)
	r.do("zfs create -o mountpoint=/../srv/x $P/a")
	r.hasEntries("srv", "x")
}

func TestHoldStopsDestroyAfterTheChildren(t *testing.T) {
	r := simRig(t)
	r.do("zfs create -p $P/a/b", "zfs snapshot $P/a@s", "zfs hold keep $P/a@s")
	r.mentions("zfs holds $P/a@s", "keep")
	r.prints("zfs get -Hp -o value userrefs $P/a $P/a@s", "-", "1")
	r.fails("zfs destroy -r $P/a", 1, "cannot destroy snapshot $P/a@s: dataset is busy")
	r.prints("zfs list -H -o name -t all", "$P", "$P/a", "$P/a@s")
	r.do("zfs release keep $P/a@s", "zfs destroy -r $P/a")
	r.hasEntries(fmt.Sprintf(".sim/zfs/pools/%d/store", r.pool.GUID))
}

func TestRenameCarriesClonesAndFiles(t *testing.T) {
	r := simRig(t)
	r.do("zfs create -p $P/a/b", "zfs snapshot $P/a@s", "zfs clone $P/a@s $P/c")
	r.write("tank/a/b/f", "x")
	r.do("zfs rename -p $P/a $P/x/y", "zfs rename $P/x/y@s @t")
	r.prints("zfs get -H -o value origin $P/c", "$P/x/y@t")
	r.holds("tank/x/y/b/f", "x")
	r.hasEntries("tank", "c", "x")
}

func TestMountAllSkipsWhatIsLocked(t *testing.T) {
	r := newRig(t, tool.Host{}, zfs.PoolSpec{Crypt: true})
	r.reinsert(zfs.Insertion{Locked: true, Unmounted: true})
	r.do("zfs mount -a")
	r.prints("zfs list -H -o mounted", "yes", "no")
	r.do("zfs load-key $P/crypt", "zfs mount -a")
	r.prints("zfs list -H -o mounted", "yes", "yes")
}

func TestDelegatedDataOutlivesTheRootsPool(t *testing.T) {
	r := simRig(t)
	r.addPool(zfs.PoolSpec{Name: "other", Mountpoint: r.dir + "/other"})
	r.do("zfs create $P/z", "zfs create -o zoned=on -o mountpoint=/data other/d", "zfs create other/z")
	r.ok(r.Occupy("z", r.dir+"/tank/z", []string{"other/d"}))
	r.write("tank/z/root/data/f", "kept")
	r.prints("zfs get -H -o value mounted other/d", "yes")
	r.fails("zfs destroy -f other/d", 1, "Device busy")
	r.ok(r.Pull("tank"))
	r.ok(r.Release("z"))
	r.ok(r.Occupy("z", r.dir+"/other/z", []string{"other/d"}))
	r.holds("other/z/root/data/f", "kept")
	r.ok(r.Reboot(false))
	r.hasEntries("other/z/root/data")
	r.do("zfs destroy other/d", "zfs destroy other/z")
}

func TestLegacyMount(t *testing.T) {
	r := simRig(t)
	r.do("zfs create $P/z", "zfs create -o mountpoint=legacy -o zoned=on $P/z/ROOT", "zfs create $P/z/ROOT/zbe")
	root := r.dir + "/tank/z/root"
	r.ok(r.MountAt("tank/z/ROOT/zbe", root))
	r.write("tank/z/root/f", "x")
	r.fails("zfs unmount $P/z", 1, "Device busy")
	r.ok(r.UnmountAt(root))
	r.hasEntries("tank/z/root")
	r.ok(r.MountAt("tank/z/ROOT/zbe", root))
	r.holds("tank/z/root/f", "x")
	r.do("zfs destroy -r $P/z")
	r.hasEntries("tank")
}

func TestHealth(t *testing.T) {
	r := simRig(t)
	r.write("tank/f", "x")
	r.ok(r.SetHealth("tank", zfs.Degraded))
	r.do("zfs create $P/a")
	for _, c := range []struct {
		health  zfs.Health
		printed string
	}{{zfs.Suspended, "UNAVAIL"}, {zfs.Faulted, "FAULTED"}} {
		r.ok(r.SetHealth("tank", c.health))
		r.prints("zpool list -H -o health", c.printed)
		r.mentions("zpool status -x", "state: "+c.printed)
		r.fails("zfs get -r type $P", 1, "pool I/O is currently suspended")
	}
	r.prints("zpool list -Hp -o size,free", "-\t-")
	r.holds("tank/f", "")
	r.ok(r.SetHealth("tank", zfs.Online))
	r.holds("tank/f", "x")

	r.do("zpool export $P", "zpool import -o readonly=on $P")
	r.prints("zpool get -Hp -o value readonly $P", "on")
	r.fails("zfs create $P/b", 1, "pool is read-only")
}

func TestPoolFromAnotherHost(t *testing.T) {
	from, r := simRig(t), simRig(t)
	from.write("tank/f", "theirs")
	from.ok(from.Pull("tank"))
	r.ok(r.MoveFrom(from.dir, "tank"))
	guid := fmt.Sprint(from.pool.GUID)
	r.ok(r.Insert(guid, zfs.Insertion{Exported: true}))
	r.mentions("zpool import", "last accessed by another system")
	r.fails("zpool import "+guid, 1, "previously in use from another system")
	r.fails("zpool import -f "+guid, 1, "a pool with that name already exists")
	r.do("zpool export tank")
	r.fails("zpool import tank", 1, "more than one matching pool")
	r.do("zpool import -f " + guid)
	r.holds("tank/f", "theirs")
}

func TestReservationsFillAPool(t *testing.T) {
	r := newRig(t, tool.Host{}, zfs.PoolSpec{Size: 32 << 20})
	r.do("zfs create -o reservation=30M $P/a")
	r.prints("zfs list -Hp -o available $P", fmt.Sprint(1<<20-96<<10))
	r.fails("zfs create -o reservation=2M $P/b", 1, "out of space")
	r.do("zfs create -o reservation=2M $P/a/b", "zfs set reservation=none $P/a", "zfs create -o reservation=2M $P/b")
}

func TestClockOffsetShiftsCreation(t *testing.T) {
	r := newRig(t, tool.Host{ClockOffset: time.Until(time.Date(1986, 7, 1, 0, 0, 0, 0, time.UTC))}, zfs.PoolSpec{})
	r.mentions("zfs get -H -o value creation $P", " 1986\n")
}

func TestChanging(t *testing.T) {
	for line, want := range map[string]bool{
		"zfs get all": false, "zfs list -Z": false, "zfs mount": false, "zpool import -d /x": false, "diskinfo -Hp": false,
		"zfs mount -a": true, "zfs set a:b=1 p": true, "zpool import 1": true, "zfs destroy": true, "zfs rollback p@s": true,
	} {
		words := strings.Fields(line)
		if got := zfs.Changing(words[0], words[1:]); got != want {
			t.Errorf("Changing(%s) = %v", line, got)
		}
	}
}

func TestConcurrentCreatesAllLand(t *testing.T) {
	r := simRig(t)
	var group sync.WaitGroup
	for i := range 20 {
		group.Go(func() {
			if _, err := r.ZFS("create", fmt.Sprint("tank/d", i)); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := strings.Count(r.do("zfs mount"), "\n"); got != 21 {
		t.Errorf("%d filesystems are mounted, want 21", got)
	}
}

// Whatever is mounted, moved or destroyed around it, a filesystem keeps its own file.
func TestNoCommandLosesFiles(t *testing.T) {
	names := rapid.SampledFrom([]string{"tank/a", "tank/b", "tank/a/a", "tank/a/b", "tank/b/a"})
	verbs := rapid.SampledFrom([]string{"create", "create -p", "destroy", "destroy -rf", "mount", "mount -O", "unmount", "unmount -f",
		"set zoned=on", "inherit zoned", "set canmount=off", "set canmount=on", "set mountpoint=none", "inherit mountpoint", "rename"})
	scripts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		line := "zfs " + verbs.Draw(t, "verb") + " " + names.Draw(t, "name")
		if strings.Contains(line, "rename") {
			line += " " + names.Draw(t, "to")
		}
		return line
	}), 30, 30)
	for seed := range 20 {
		r, script := simRig(t), scripts.Example(seed)
		for _, line := range append([]string{"zfs create -p tank/a/a", "zfs create -p tank/b/a"}, script...) {
			if _, stderr, _ := r.pipe("", line); stderr != "" && !strings.HasPrefix(stderr, "cannot ") {
				t.Fatalf("%q: %s: %s", script, line, stderr)
			}
			if strings.HasPrefix(line, "zfs create") {
				r.markNewFilesystems()
			}
		}
		r.ok(r.Pull("tank"))
		r.ok(r.Insert("tank", zfs.Insertion{Unmounted: true}))
		all, err := r.Inspect()
		r.ok(err)
		for _, d := range all {
			if mark := d.Local["test:mark"]; mark != "" {
				r.ok(r.MountAt(d.Name, r.dir+"/check"))
				r.holds("check/mark", mark)
				r.ok(r.UnmountAt(r.dir + "/check"))
			}
		}
	}
}

func (r *rig) markNewFilesystems() {
	all, err := r.Inspect()
	r.ok(err)
	for _, d := range all[1:] {
		if at, _ := r.MountedAt(d.Mountpoint); at == d.Name && d.Local["test:mark"] == "" {
			r.write(strings.TrimPrefix(d.Mountpoint, r.dir)+"/mark", fmt.Sprint(d.GUID))
			r.do(fmt.Sprintf("zfs set test:mark=%d %s", d.GUID, d.Name))
		}
	}
}

func BenchmarkPoolOf200(b *testing.B) {
	r := simRig(b)
	for i := range 200 {
		r.do(fmt.Sprintf("zfs create -o a:owner=%s $P/d%d", strings.Repeat("x", 100), i))
	}
	for name, lines := range map[string][]string{
		"get all":            {"zfs get -Hp -r type,guid,creation,used,available,mounted,mountpoint,origin,zoned,a:owner $P"},
		"get one":            {"zfs get -Hp a:owner $P/d1"},
		"create and destroy": {"zfs create $P/x", "zfs destroy $P/x"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.do(lines...)
			}
		})
	}
}
