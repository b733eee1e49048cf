package zfs_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim/zfs"
)

func (r *rig) lookup(name string) zfs.Dataset {
	r.Helper()
	d, err := r.Lookup(r.expand(name))
	r.ok(err)
	return d
}

// feed runs a command line that must succeed on the given input.
func (r *rig) feed(stdin, line string) {
	r.Helper()
	if _, stderr, code := r.pipe(stdin, line); code != 0 {
		r.Fatalf("%s: exit %d: %s", line, code, stderr)
	}
}

func (r *rig) refuses(stdin, line, want string) {
	r.Helper()
	if _, stderr, code := r.pipe(stdin, line); code == 0 || !strings.Contains(stderr, r.expand(want)) {
		r.Errorf("%s: exit %d, %q; want %q", line, code, stderr, r.expand(want))
	}
}

func TestRollback(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create $P/a")
		r.write("tank/a/f", "old")
		r.do("zfs snapshot $P/a@1")
		r.write("tank/a/f", "new")
		r.write("tank/a/g", "added")
		r.do("zfs snapshot $P/a@2", "zfs snapshot $P/a@3", "zfs clone -o canmount=off $P/a@2 $P/c", "zfs hold keep $P/a@3")
		r.fails("zfs rollback $P/a@1", 1, "cannot rollback to '$P/a@1': more recent snapshots")
		r.fails("zfs rollback -r $P/a@1", 1, "clones of previous snapshots exist")
		r.do("zfs destroy $P/c")
		r.fails("zfs rollback -r $P/a@1", 1, "cannot destroy '$P/a@3': dataset is busy")
		r.prints("zfs list -H -o name -t snapshot -r $P", "$P/a@1", "$P/a@3")
		r.do("zfs release keep $P/a@3", "zfs rollback -r $P/a@1", "zfs clone $P/a@1 $P/d", "zfs unmount $P/a", "zfs mount $P/a")
		r.holds("tank/a/f", "old")
		r.hasEntries("tank/a", "f")
	})
}

func TestRollbackLeavesChildrenAndReachesAZone(t *testing.T) {
	r := simRig(t)
	r.do("zfs create -p $P/z/child", "zfs create -o zoned=on -o mountpoint=/data $P/d")
	r.ok(r.Occupy("z", r.dir+"/tank/z", []string{"tank/d"}))
	r.write("tank/z/root/data/f", "old")
	r.do("zfs snapshot $P/z@s $P/d@s")
	r.write("tank/z/root/data/f", "new")
	r.write("tank/z/child/f", "child")
	r.do("zfs rollback $P/z@s", "zfs clone $P/z@s $P/c")
	r.holds("tank/z/child/f", "child")
	r.holds("tank/z/root/data/f", "new")
	r.hasEntries("tank/c/root/data")
	r.do("zfs rollback $P/d@s")
	r.holds("tank/z/root/data/f", "old")
}

func TestPromote(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create $P/a", "zfs snapshot $P/a@1", "zfs snapshot $P/a@2", "zfs snapshot $P/a@3",
			"zfs clone $P/a@2 $P/b", "zfs clone $P/a@1 $P/c", "zfs snapshot $P/b@1")
		r.fails("zfs promote $P/a", 1, "cannot promote '$P/a': not a cloned filesystem")
		r.fails("zfs promote $P/b", 1, "conflicting snapshot '1' from parent '$P/a@2'")
		r.do("zfs rename $P/b@1 $P/b@4", "zfs promote $P/b")
		r.prints("zfs list -H -o name,origin -r $P", "$P\t-", "$P/a\t$P/b@2", "$P/b\t-", "$P/c\t$P/b@1")
		r.prints("zfs list -H -o name -t snapshot -r $P", "$P/a@3", "$P/b@1", "$P/b@2", "$P/b@4")
	})
}

func TestRenameAndZones(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create $P/a", "zfs create -o zoned=on -o mountpoint=legacy $P/a/ROOT", "zfs create $P/a/ROOT/zbe", "zfs snapshot -r $P/a@s")
		r.fails("zfs rename $P/a $P/b", 1, "cannot rename '$P/a': child dataset with inherited mountpoint is used in a non-global zone")
		r.fails("zfs rename $P/a/ROOT $P/b", 1, "cannot rename '$P/a/ROOT': dataset is used in a non-global zone")
		r.do("zfs set zoned=off $P/a/ROOT", "zfs rename -r $P/a@s $P/a@t", "zfs hold -r keep $P/a@t")
		r.prints("zfs list -H -o name,userrefs -t snapshot -r $P", "$P/a@t\t1", "$P/a/ROOT@t\t1", "$P/a/ROOT/zbe@t\t1")
		r.do("zfs create -o zoned=on $P/z", "zfs create $P/z/child")
		r.prints("zfs get -H -o value mounted $P/z/child", "no")
	})
}

func TestRenameUnmountsClones(t *testing.T) {
	r := simRig(t)
	r.do("zfs create $P/a", "zfs snapshot $P/a@s", "zfs clone $P/a@s $P/z")
	r.ok(r.Occupy("z", r.dir+"/tank/z", nil))
	r.fails("zfs rename $P/a $P/b", 1, "cannot unmount '$DIR/tank/z': Device busy")
	r.ok(r.Release("z"))
	r.do("zfs rename $P/a $P/b")
	r.prints("zfs list -H -o clones $P/b@s", "$P/z")
	r.prints("zfs list -H -o mounted $P/z", "yes")
}

func TestSnapshotsAreTakenAsOne(t *testing.T) {
	r := simRig(t)
	r.do("zfs create $P/a", "zfs create $P/b", "zfs snapshot $P/b@x")
	r.fails("zfs snapshot $P/a@x $P/b@x", 1, "dataset already exists\nno snapshots were created")
	r.fails("zfs snapshot $P/a@x $P/a@y", 1, "multiple snapshots of same fs not allowed")
	r.do("zfs snapshot -o a:b=1 $P/a@y $P/b@y")
	r.prints("zfs get -H -o name,value -t snapshot -d 2 a:b $P", "$P/a@y\t1", "$P/b@x\t-", "$P/b@y\t1")
	if a, b := r.lookup("$P/a@y"), r.lookup("$P/b@y"); a.CreateTxg != b.CreateTxg || a.CreateTxg <= r.lookup("$P/b@x").CreateTxg {
		t.Errorf("transaction groups %d and %d", a.CreateTxg, b.CreateTxg)
	}
	r.do("zfs destroy $P/b@x,y")
	r.prints("zfs list -H -o name -t snapshot", "$P/a@y")
}

func TestReplication(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create -o a:b=1 $P/a", "zfs create $P/a/b", "zfs create -o c:d=2 -o canmount=noauto $P/d")
		r.write("tank/a/b/f", "sent")
		stream := r.do("zfs snapshot -r $P/a@1", "zfs snapshot -r $P/a@2", "zfs send -R $P/a@2")
		if !zfs.IsStream([]byte(stream)) {
			r.Error("the stream has no magic number")
		}
		r.feed(stream, "zfs recv -u $P/c")
		r.prints("zfs list -H -o name,mounted -t all -r $P/c", "$P/c\tno", "$P/c@1\t-", "$P/c@2\t-", "$P/c/b\tno", "$P/c/b@1\t-", "$P/c/b@2\t-")
		r.do("zfs mount $P/c", "zfs mount $P/c/b")
		r.holds("tank/c/b/f", "sent")
		if c := r.lookup("$P/c@2"); c.GUID != r.lookup("$P/a@2").GUID || c.Type != zfs.Snapshot {
			r.Errorf("received %+v", c)
		}

		stream = r.do("zfs send $P/a/b@2")
		r.refuses(stream, "zfs recv $P/d", "destination '$P/d' exists")
		r.refuses(stream, "zfs recv -F $P/c/b", "destination has snapshots")
		r.refuses(stream[:len(stream)/2], "zfs recv $P/e", "cannot receive")
		r.feed(stream, "zfs recv -F $P/d")
		r.prints("zfs get -H -o value,source c:d $P/d", "2\tlocal")
		r.do("zfs mount $P/d")
		r.holds("tank/d/f", "sent")
	})
}

func TestVolumeProperties(t *testing.T) {
	r := simRig(t)
	r.do("zfs create -V 1G $P/v", "zfs create -s -b 16K -V 1G $P/s")
	r.prints("zfs list -H -o type,volsize,volblocksize,refreservation,mountpoint -t volume", "volume\t1G\t16K\tnone\t-", "volume\t1G\t8K\t1.03G\t-")
	r.do("zfs set volsize=2G $P/v")
	r.prints("zfs get -H -o value refreservation $P/v", "2.06G")
	r.fails("zfs create -V 1000 $P/x", 1, "volume size must be a multiple of volume block size")
	r.fails("zfs create -V 1P $P/x", 1, "out of space")
	r.fails("zfs set volsize=1P $P/v", 1, "size is greater than available space")
	r.fails("zfs set quota=1G $P/v", 1, "'quota' does not apply to datasets of this type")
	r.fails("zfs create $P/v/x", 1, "parent is not a filesystem")
}

func TestVolumeDevices(t *testing.T) {
	r := simRig(t)
	const size = 4 << 30
	device := func(name string, size int64, want, write string) {
		t.Helper()
		file, err := os.OpenFile(zfs.DevicePath(r.dir, name), os.O_RDWR, 0)
		r.ok(err)
		defer file.Close()
		got := make([]byte, len(want))
		_, err = file.ReadAt(got, 1<<30)
		r.ok(err)
		if end, _ := file.Seek(0, 2); string(got) != want || end != size {
			t.Errorf("%s has %q and %d bytes, want %q and %d", name, got, end, want, size)
		}
		_, err = file.WriteAt([]byte(write), 1<<30)
		r.ok(err)
	}
	r.do("zfs create -p -V 4G $P/a/v")
	device("tank/a/v", size, "\x00\x00\x00", "old")
	r.do("zfs snapshot $P/a/v@s", "zfs set volsize=8G $P/a/v")
	device("tank/a/v", 2*size, "old", "new")
	r.ok(r.OpenVolumes("vm", []string{"tank/a/v"}))
	r.fails("zfs rollback $P/a/v@s", 1, "dataset is busy")
	r.ok(r.Release("vm"))
	r.do("zfs rollback $P/a/v@s", "zfs clone $P/a/v@s $P/c", "zfs rename $P/a $P/b")
	r.feed(r.do("zfs send $P/b/v@s"), "zfs recv $P/r")
	r.ok(r.Pull("tank"))
	r.hasEntries("dev/zvol/dsk")
	r.ok(r.Insert("tank", zfs.Insertion{}))
	for _, name := range []string{"tank/b/v", "tank/c", "tank/r"} {
		device(name, size, "old", "")
	}
	r.do("zfs destroy -R $P/b")
	r.hasEntries("dev/zvol/dsk/tank", "r")
}

func TestQuotaBelowUse(t *testing.T) {
	r := simRig(t)
	r.do("zfs create $P/a")
	r.write("tank/a/f", strings.Repeat("x", 2<<20))
	r.fails("zfs set quota=1M $P/a", 1, "size is less than current used or reserved space")
	r.do("zfs set quota=4M $P/a")
	r.prints("zfs list -H -o used $P/a", "2.09M")
	r.fails("zfs set reservation=8M $P/a", 1, "size is greater than available space")
}

func TestManySnapshots(t *testing.T) {
	r := simRig(t)
	r.do("zfs create $P/a", "zfs create $P/b", "zfs snapshot $P/b@s")
	r.ok(r.AddSnapshots("tank/a", 20000))
	if got := strings.Count(r.do("zfs list -H -o name -t snapshot"), "\n"); got != 20001 {
		t.Errorf("%d snapshots, want 20001", got)
	}
	// Others' snapshots are not even read.
	if allocations := testing.AllocsPerRun(1, func() { r.prints("zfs list -H -o name -t all -r $P/b", "$P/b", "$P/b@s") }); allocations > 2000 {
		t.Errorf("listing two datasets took %v allocations", allocations)
	}
	for _, line := range []string{"zfs list -r -t filesystem,volume $P", "zfs get -r -t filesystem,volume all $P/a", "zfs set a:b=c $P/a"} {
		if allocations := testing.AllocsPerRun(1, func() { r.do(line) }); allocations > 2000 {
			t.Errorf("%s took %v allocations", line, allocations)
		}
	}
}
