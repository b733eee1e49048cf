package zfs_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim/zfs"
)

func (r *rig) addDisk(spec zfs.DiskSpec) string {
	r.Helper()
	disk, err := r.AddDisk(spec)
	r.ok(err)
	return disk
}

func TestWhatEachDiskShows(t *testing.T) {
	const (
		gpt, madeUp, noGeometry = "0 4 8 11", "0 0 2 5 8 1", "Unable to read Disk geometry errno = 0x5"
		closed, nothing         = "unknown_fstyp (cannot open device)", "unknown_fstyp (no matches)"
		needsForce              = "invalid vdev specification\nuse '-f' to override the following errors:\n/dev/dsk/$Ds0 "
	)
	for _, c := range []struct {
		contents               zfs.Contents
		blockSize              uint64
		label, p0, s0, refusal string
	}{
		{zfs.Blank, 512, "Invalid VTOC", closed, closed, ""},
		{zfs.Blank, 4096, madeUp, nothing, nothing, ""},
		{zfs.Partitioned, 512, gpt, nothing, nothing, ""},
		{zfs.DOSPartitioned, 512, noGeometry, nothing, closed, ""},
		{zfs.UFS, 512, gpt, nothing, "ufs", needsForce + "contains a ufs filesystem."},
		{zfs.BareUFS, 4096, madeUp, "ufs", "ufs", needsForce + "contains a ufs filesystem."},
		{zfs.ForeignPool, 512, gpt, nothing, "zfs", needsForce + "is part of exported or potentially active ZFS pool backup."},
		{zfs.Unreadable, 512, "Unknown problem reading VTOC", closed, closed, "cannot label '$D'"},
		{zfs.Unreadable, 4096, noGeometry, closed, closed, "cannot label '$D'"},
	} {
		t.Run(string(c.contents), func(t *testing.T) {
			r := simRig(t)
			disk := r.addDisk(zfs.DiskSpec{Contents: c.contents, Hardware: zfs.Hardware{BlockSize: c.blockSize, Product: "Model 9"}})
			r.mentions("diskinfo -Hp", "NVME\t"+disk+"\tNVMe\tModel 9\t3200631791616\tno\tyes\n")
			r.mentions("diskinfo -HP", disk+"\tNVMe\tModel 9\t")
			rows, complaint, _ := r.pipe("", "prtvtoc -h /dev/rdsk/"+disk+"s2")
			var got []string
			for row := range strings.Lines(rows) {
				got = append(got, strings.Fields(row)[:2]...)
			}
			if label := strings.Join(got, " ") + strings.TrimSpace(strings.TrimPrefix(complaint, "prtvtoc: /dev/rdsk/"+disk+"s2:")); label != c.label {
				t.Errorf("prtvtoc: %q, want %q", label, c.label)
			}
			for part, want := range map[string]string{"p0": c.p0, "s0": c.s0} {
				if stdout, stderr, _ := r.pipe("", "fstyp /dev/rdsk/"+disk+part); stdout+stderr != want+"\n" {
					t.Errorf("fstyp of %s: %q, want %q", part, stdout+stderr, want)
				}
			}
			line := "zpool create fresh " + disk
			if c.refusal != "" {
				r.fails(line, 1, strings.ReplaceAll(c.refusal, "$D", disk))
				line = "zpool create -f fresh " + disk
			}
			if c.contents != zfs.Unreadable {
				r.do(line)
				r.mentions("fstyp -a /dev/dsk/"+disk+"s0", "\nname: 'fresh'\n")
				r.prints("zpool import")
			}
		})
	}
}

func TestPoolCreate(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		disk, name := r.addDisk(zfs.DiskSpec{}), "new"+r.pool.Name
		r.fails("zpool create -f "+name+" "+r.pool.Disk, 1, "must be manually repaired:\n/dev/dsk/"+r.pool.Disk+"s0 is part of active ZFS pool $P.")
		r.fails("zpool create "+name+" c9t9d9", 1, "cannot open 'c9t9d9': no such device in /dev/dsk")
		r.fails("zpool create -o colour=red "+name+" "+disk, 1, "property 'colour' is not a valid pool property")
		r.mentions("zpool create -n "+name+" "+disk, "would create")
		r.fails("prtvtoc /dev/rdsk/"+disk, 1, "Invalid VTOC")

		// A late refusal leaves the GPT behind.
		r.fails("zpool create -o failmode=soon "+name+" "+disk, 1, "'failmode' must be one of 'wait | continue | panic'")
		r.mentions("prtvtoc /dev/rdsk/"+disk, "6251233968 sectors")
		r.fails("zpool create $P "+disk, 1, "cannot create '$P': pool already exists")

		r.do("zpool create -o failmode=continue -O atime=off -O a:b=c -m $DIR/new " + name + " /dev/dsk/" + disk)
		r.prints("zfs list -H -o atime,a:b,mounted,mountpoint "+name, "off\tc\tyes\t$DIR/new")
		r.prints("zpool list -H -o failmode "+name, "continue")
		r.do("zpool set failmode=panic " + name)
		r.ok(r.Reboot(true))
		r.ok(r.Insert(disk, zfs.Insertion{}))
		r.prints("zpool list -H -o name,failmode", name+"\tpanic")
	})
}

func TestPoolProperties(t *testing.T) {
	r := simRig(t)
	r.do("zpool set ashift=12 $P", "zpool set feature@encryption=enabled $P")
	r.prints("zpool get -H -o value,source ashift,failmode,feature@encryption $P", "12\tlocal", "wait\tdefault", "enabled\tlocal")
	r.fails("zpool set size=1 $P", 1, "cannot set property for '$P': 'size' is readonly")
	r.fails("zpool set ashift=3 $P", 1, "between 9 and 16")
	r.fails("zpool set comment=x nosuch", 1, "cannot open 'nosuch': no such pool")
	r.do("zpool create plain " + r.addDisk(zfs.DiskSpec{}))
	r.prints("zfs get -H -o value,source mountpoint plain", "$DIR/plain\tdefault")
}

func TestDisksComeAndGo(t *testing.T) {
	onBothBackends(t, func(r *rig) {
		u2, m2 := r.addDisk(zfs.DiskSpec{}), r.addDisk(zfs.DiskSpec{M2: true})
		r.ok(r.Kill(r.pool.Name))
		if r.Insert(r.pool.Name, zfs.Insertion{}) == nil {
			r.Error("a dead disk came back")
		}
		r.ok(r.Reboot(true))
		r.prints("diskinfo -Hp", "NVME\t"+m2+"\tNVMe\t"+zfs.M2Product+"\t3200631791616\tno\tyes")
		r.fails("fstyp /dev/rdsk/"+u2+"p0", 7, "cannot open device")
		r.ok(r.Insert(u2, zfs.Insertion{}))
		r.ok(r.Kill(m2))
		r.prints("diskinfo -Hp", "NVME\t"+u2+"\tNVMe\t"+zfs.U2Product+"\t3200631791616\tno\tyes")
	})
}
