package zfs_test

import (
	"fmt"
	"testing"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
)

// These tests hold the model and the machine's ZFS to the same expectations.

func TestRefusals(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create -p $P/a/b", "zfs snapshot -r $P/a@s", "zfs clone $P/a@s $P/c", "zfs hold t $P/a@s",
			"zfs create -o zoned=on -o mountpoint=/data $P/z", "zfs create -o mountpoint=legacy $P/l", "zfs create -p $P/a")
		for line, want := range map[string]string{
			"zfs create $P/a":                   "cannot create '$P/a': dataset already exists",
			"zfs create $P/x/y":                 "cannot create '$P/x/y': parent does not exist",
			"zfs create other/x":                "cannot create 'other/x': no such pool 'other'",
			"zfs create $P/x*":                  "cannot create '$P/x*': invalid character '*' in name",
			"zfs create $P/x/":                  "trailing slash in name",
			"zfs create -o foo=1 $P/x":          "cannot create '$P/x': invalid property 'foo'",
			"zfs create -o a:b=1 -o a:b=2 $P/x": "property 'a:b' specified multiple times",
			"zfs clone $P/a@s $P/c":             "cannot create '$P/c': dataset already exists",
			"zfs snapshot $P/a@s":               "cannot create snapshot '$P/a@s': dataset already exists",
			"zfs destroy $P/x":                  "cannot open '$P/x': dataset does not exist",
			"zfs destroy $P/a":                  "filesystem has children\nuse '-r' to destroy the following datasets:\n$P/a/b@s\n$P/a/b\n$P/a@s\n",
			"zfs destroy -r $P/a":               "cannot destroy '$P/a': filesystem has dependent clones\nuse '-R' to destroy the following datasets:\n$P/c\n",
			"zfs destroy $P/a@s":                "snapshot has dependent clones",
			"zfs destroy $P":                    "operation does not apply to pools",
			"zfs hold t $P/a@s":                 "tag already exists on this dataset",
			"zfs release x $P/a@s":              "no such tag on this dataset",
			"zfs set quota=x $P/a":              "cannot set property for '$P/a': bad numeric value 'x'",
			"zfs set quota=1X $P/a":             "invalid numeric suffix 'X'",
			"zfs set quota=0 $P/a":              "use 'none' to disable quota/refquota",
			"zfs set quota=1K $P/a":             "size is less than current used or reserved space",
			"zfs set reservation=1P $P/a":       "size is greater than available space",
			"zfs set recordsize=3000 $P/a":      "'recordsize' must be power of 2",
			"zfs set atime=ON $P/a":             "'atime' must be one of 'on | off'",
			"zfs set used=1 $P/a":               "'used' is readonly",
			"zfs set A:b=1 $P/a":                "invalid property 'A:b'",
			"zfs set atime=off $P/a@s":          "can not be modified for snapshots",
			"zfs set mountpoint=/x $P/z":        "'mountpoint' cannot be set on dataset in a non-global zone",
			"zfs inherit quota $P/a":            "'quota' property cannot be inherited",
			"zfs mount $P/a":                    "cannot mount '$P/a': filesystem already mounted",
			"zfs mount $P/z":                    "dataset is exported to a local zone",
			"zfs mount $P/l":                    "legacy mountpoint",
			"zfs rename $P/a $P/a/q":            "cannot be a descendant",
			"zfs get -H used other":             "cannot open 'other': dataset does not exist",
			"zpool list other":                  "cannot open 'other': no such pool",
			"zpool import 123":                  "cannot import '123': no such pool available",
		} {
			r.fails(line, 1, want)
		}
		r.fails("zfs get foo $P", 2, "bad property list: invalid property 'foo'")
		r.fails("zfs destroy $P/c -r", 2, "too many arguments")
		r.fails("zfs list -Z", 2, "invalid option 'Z'")
		r.fails("zfs destroy -n $P/c", 99, "not modelled")
		r.fails("zfs diff $P/a@s", 99, "not modelled")
	})
}

func TestProperties(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create -o a:b=x=y -o quota=1.5m -o compress=gzip -o recordsize=8kb $P/a", "zfs create $P/a/b",
			"zfs snapshot $P/a@s", "zfs clone $P/a@s $P/c")
		r.prints("zfs get -Hp -r -o name,value,source a:b $P",
			"$P\t-\t-", "$P/a\tx=y\tlocal", "$P/a@s\tx=y\tinherited from $P/a", "$P/a/b\tx=y\tinherited from $P/a", "$P/c\t-\t-")
		r.prints("zfs get -Hp -o value quota,compression,recordsize,origin $P/a", "1572864", "gzip", "8192", "-")
		r.prints("zfs get -H -o value quota,recordsize,reservation $P/a", "1.50M", "8K", "none")
		r.prints("zfs get -Hp -o value,source quota,mountpoint,mounted $P/a/b", "0\tdefault", "$DIR/tank/a/b\tinherited from $P", "yes\t-")
		r.prints("zfs get -H -o property -s local all $P/a", "quota", "recordsize", "compression", "a:b")
		r.prints("zfs get -H -d 1 -o name,value type $P/a", "$P/a\tfilesystem", "$P/a@s\tsnapshot", "$P/a/b\tfilesystem")
		r.prints("zfs list -H -o name,origin -S name", "$P/c\t$P/a@s", "$P/a/b\t-", "$P/a\t-", "$P\t-")
		r.prints("zfs list -H -o name -r -t snapshot $P", "$P/a@s")
		r.prints("zfs list -H -o name $DIR/tank/a", "$P/a")
		r.do("zfs inherit a:b $P/a")
		r.prints("zfs get -H -o value a:b $P/a/b", "-")
		if stdout, _, code := r.pipe("", "zfs get -H -o name type $P/x other $P/c"); code != 1 || stdout != r.expand("$P/c\n") {
			r.Errorf("with absent operands: exit %d, %q", code, stdout)
		}
	})
}

func TestReceivedProperty(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create -o a:b=1 $P/a")
		r.write("tank/a/f", "sent")
		if _, stderr, code := r.pipe(r.do("zfs snapshot $P/a@s", "zfs send -p $P/a@s"), "zfs receive $P/b"); code != 0 {
			r.Fatal(stderr)
		}
		r.prints("zfs get -H -o value,source a:b $P/b", "1\treceived")
		r.holds("tank/b/f", "sent")
	})
}

func TestFilesFollowTheirDataset(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create -p $P/a/b")
		r.write("tank/a/f", "old")
		r.write("tank/a/b/g", "child")
		r.do("zfs snapshot $P/a@s")
		r.write("tank/a/f", "new")
		r.do("zfs clone $P/a@s $P/c")
		r.holds("tank/c/f", "old")
		r.hasEntries("tank/c/b")

		r.do("zfs unmount $P/a")
		r.holds("tank/a/f", "")
		r.prints("zfs get -H -o value mounted $P/a/b", "no")
		r.do("zfs mount $P/a", "zfs mount $P/a/b", "zfs set mountpoint=$DIR/moved $P/a")
		r.holds("moved/b/g", "child")
		_, err := r.ZFS("destroy", r.expand("$P/c"))
		r.ok(err)
		r.hasEntries("tank")
	})
}

func TestPullAndInsert(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create -o 'a:b=two\tcolumns\nand lines' $P/a")
		r.write("tank/a/f", "kept")
		before, err := r.Lookup(r.expand("$P/a"))
		r.ok(err)
		r.mentions("diskinfo -Hp", "\t"+r.pool.Disk+"\t")
		r.mentions("zpool status -P $P", "/dev/dsk/"+r.pool.Disk+"s0")

		r.ok(r.Pull(r.pool.Name))
		r.hasEntries("tank")
		r.prints("diskinfo -Hp")
		r.prints("zpool list -H")
		r.prints("zpool import")
		r.fails("zfs list $P/a", 1, "dataset does not exist")
		all, err := r.Inspect()
		r.ok(err)
		if a := all[len(all)-1]; a.GUID != before.GUID || a.GUID == 0 || a.Place != zfs.Pulled || a.Mounted || a.Local["a:b"] != "two\tcolumns\nand lines" {
			r.Errorf("on a pulled pool: %+v; before: %+v", a, before)
		}

		r.ok(r.Insert(r.pool.Name, zfs.Insertion{Exported: true}))
		r.mentions("zpool import", fmt.Sprintf("id: %d\n", r.pool.GUID))
		r.do(fmt.Sprint("zpool import ", r.pool.GUID))
		r.prints("zpool list -H -o name,guid,health", fmt.Sprintf("$P\t%d\tONLINE", r.pool.GUID))
		r.holds("tank/a/f", "kept")
		r.fails("zpool import $P", 1, "already created/imported")

		r.ok(r.Reboot(true))
		r.ok(r.Insert(r.pool.Name, zfs.Insertion{Unmounted: true}))
		r.holds("tank/a/f", "")
		r.ok(r.Reboot(false))
		r.holds("tank/a/f", "kept")
	})
}

func TestZoneKeepsItsRootBusy(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		r.do("zfs create -p $P/zone/z", "zfs create -o canmount=noauto -o mountpoint=/data $P/data")
		for path, want := range map[string]string{"/tank/zone": "$P/zone", "/tank/zone/z/root": ""} {
			if got, err := r.MountedAt(r.dir + path); err != nil || got != r.expand(want) {
				r.Errorf("MountedAt(%s) = %q, %v", path, got, err)
			}
		}
		r.ok(r.Occupy("z", r.dir+"/tank/zone/z", []string{r.expand("$P/data")}))
		r.prints("zfs get -H -o value zoned $P/data", "on")
		for _, line := range []string{"zfs destroy $P/zone/z", "zfs destroy -r $P/zone", "zfs unmount $P/zone", "zpool export $P"} {
			r.fails(line, 1, "cannot unmount '$DIR/tank/zone/z': Device busy")
		}
		r.ok(r.Release("z"))
		_, err := r.ZFS("destroy", r.expand("$P/zone/z"))
		r.ok(err)
	})
}

func TestRootPool(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		root := r.addPool(zfs.PoolSpec{Name: "rpool", Mountpoint: r.dir + "/rpool", Root: true})
		r.prints("zpool list -H -o name", root.Name, "$P")
		if r.Pull(root.Name) == nil {
			r.Error("pulled the root pool")
		}
	})
}

func TestRealSandboxesAreApart(t *testing.T) {
	host := tool.Host{RealZFS: true}
	r, other := newRig(t, host, zfs.PoolSpec{}), newRig(t, host, zfs.PoolSpec{})
	theirs := other.pool.Name
	other.do("zfs create $P/a", "zfs snapshot $P/a@s")
	r.prints("zpool list -H -o name", "$P")
	r.prints("zfs list -H -o name", "$P")
	for _, line := range []string{"zfs destroy -r %s/a", "zfs set a:b=1 %s", "zfs create %s/x", "zfs clone %s/a@s $P/c", "zpool export %s"} {
		r.fails(fmt.Sprintf(line, theirs), 1, theirs)
	}
	other.prints("zfs list -H -o name,a:b", "$P\t-", "$P/a\t-")
	r.fails("zfs create -o mountpoint="+other.dir+"/x $P/x", 99, "outside the sandbox")
	other.hasEntries(".", ".sim", "tank")
}
