package zfs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/sledctl/sledctl/sim/tool"
)

// The product names that diskinfo shows by default.
const (
	U2Product = "WUS4C6432DSP3X3"
	M2Product = "Micron_7300_MTFDHBG1T9TDF"
)

// Contents is what a disk holds.
type Contents string

// What a disk can hold.
const (
	Blank          Contents = "blank"
	Partitioned    Contents = "gpt"         // a GPT, and nothing that illumos knows in its slices
	DOSPartitioned Contents = "mbr"         // an fdisk table, with pcfs in p1
	UFS            Contents = "ufs"         // a GPT, with ufs in s0
	BareUFS        Contents = "bare-ufs"    // ufs from the first block on, and no table
	ForeignPool    Contents = "foreign-zfs" // the pool `backup`, last used by another system; sim backend only
	Unreadable     Contents = "unreadable"  // it tells its size, and fails all I/O
	ZFSPool        Contents = "zfs"         // any pool, as Disks shows it
)

// Hardware is what a disk is, whatever it holds. Zero fields pick defaults.
type Hardware struct {
	Product string `json:",omitempty"`
	// BlockSize is 512 or 4096, and decides how a large disk without a label answers.
	BlockSize uint64 `json:",omitempty"`
}

// DiskSpec describes a disk to add. The zero value is a blank U.2.
type DiskSpec struct {
	Hardware
	Contents Contents
	// Size is in bytes; 0 picks a default.
	Size uint64
	// M2 is a disk that a cold reboot leaves in place.
	M2 bool
}

// Disk is a disk, wherever it is.
type Disk struct {
	DiskSpec
	Name   string
	Pulled bool
	// Pool is the name of the pool on it, or "".
	Pool string
}

func newDiskName() string { return fmt.Sprintf("c1t%016Xd0", newGUID()) }

func (s *storage) AddDisk(spec DiskSpec) (string, error) {
	const smallest = 64 << 20 // for a pool
	disk := Disk{DiskSpec: spec, Name: newDiskName()}
	disk.Contents = cmp.Or(spec.Contents, Blank)
	switch {
	case !slices.Contains([]Contents{Blank, Partitioned, DOSPartitioned, UFS, BareUFS, ForeignPool, Unreadable}, disk.Contents):
		return "", fmt.Errorf("a new disk is blank, gpt, mbr, ufs, bare-ufs, foreign-zfs or unreadable, not %q", spec.Contents)
	case !slices.Contains([]uint64{0, 512, 4096}, spec.BlockSize):
		return "", fmt.Errorf("a disk's blocks have 512 or 4096 bytes, not %d", spec.BlockSize)
	case spec.Size != 0 && spec.Size < smallest:
		return "", fmt.Errorf("a disk has at least %d bytes, not %d", smallest, spec.Size)
	case disk.Contents == ForeignPool && s.host.RealZFS:
		return "", tool.NotModelled("a real pool from another system")
	case disk.Contents == ForeignPool:
		pool := disk.newPool("backup", s.under("/backup"))
		pool.Place, pool.Foreign = Exported, true
		return disk.Name, (&model{s.sandbox}).makePool(&pool, nil, nil)
	}
	return disk.Name, s.updateRegistry(func(reg *registry) error {
		reg.SpareDisks = append(reg.SpareDisks, disk)
		return nil
	})
}

// newPool is the entry of a pool that is to take the whole disk.
func (d Disk) newPool(name, mountpoint string) Pool {
	return Pool{
		PoolSpec: PoolSpec{Name: name, Mountpoint: mountpoint, Size: d.Size, Removable: !d.M2, Hardware: d.Hardware},
		GUID:     newGUID(), Disk: d.Name, Place: Imported, Health: Online,
	}
}

// disks lists the pools' disks, then the others, as they were specified.
func (r *registry) disks() []Disk {
	var disks []Disk
	for _, pool := range r.Pools {
		if pool.Disk != ramdisk {
			spec := DiskSpec{Hardware: pool.Hardware, Contents: ZFSPool, Size: pool.Size, M2: !pool.Removable}
			disks = append(disks, Disk{DiskSpec: spec, Name: pool.Disk, Pulled: pool.Place == Pulled, Pool: pool.Name})
		}
	}
	return append(disks, r.SpareDisks...)
}

func (d Disk) withDefaults() Disk {
	product := U2Product
	if d.M2 {
		product = M2Product
	}
	d.Product, d.BlockSize, d.Size = cmp.Or(d.Product, product), cmp.Or(d.BlockSize, 512), cmp.Or(d.Size, defaultPoolSize)
	return d
}

func (s *storage) Disks() ([]Disk, error) {
	reg, err := s.registry()
	disks := reg.disks()
	for i, disk := range disks {
		disks[i] = disk.withDefaults()
	}
	return disks, err
}

// present finds a disk that is in, and the pool on it, if any.
func (r *registry) present(name string) (disk Disk, pool Pool, ok bool) {
	disks := r.disks()
	i := slices.IndexFunc(disks, func(d Disk) bool { return d.Name == name && !d.Pulled })
	if i < 0 {
		return disk, pool, false
	}
	if j := slices.IndexFunc(r.Pools, func(p Pool) bool { return p.Disk == name }); j >= 0 {
		pool = r.Pools[j]
	}
	return disks[i], pool, true
}

// changeSpare changes the named disk if it holds no pool, and reports whether it is such a disk.
func (s sandbox) changeSpare(name string, change func(*Disk) error) (found bool, err error) {
	err = s.updateRegistry(func(reg *registry) error {
		i := slices.IndexFunc(reg.SpareDisks, func(d Disk) bool { return d.Name == name })
		if found = i >= 0; !found {
			return nil
		}
		return change(&reg.SpareDisks[i])
	})
	return found, err
}

func (s sandbox) moveSpare(name string, pulled bool) (found bool, err error) {
	return s.changeSpare(name, func(disk *Disk) error {
		if disk.Pulled && pulled {
			return fmt.Errorf("disk %s is pulled", name)
		} else if disk.Pulled == pulled {
			return fmt.Errorf("disk %s is in", name)
		}
		disk.Pulled = pulled
		return nil
	})
}

func (s sandbox) pullSpareU2s() error {
	return s.updateRegistry(func(reg *registry) error {
		for i, disk := range reg.SpareDisks {
			reg.SpareDisks[i].Pulled = disk.Pulled || !disk.M2
		}
		return nil
	})
}

func (s *storage) Kill(name string) error {
	if spare, err := s.changeSpare(name, func(*Disk) error { return nil }); err != nil {
		return err
	} else if spare {
		return s.updateRegistry(func(reg *registry) error { reg.dropDisk(name); return nil })
	}
	pool, err := s.findPool(name, Imported, Exported, Pulled)
	if err == nil && pool.Place != Pulled {
		err = s.Pull(pool.id())
	}
	if err != nil {
		return err
	}
	if err := s.updateRegistry(func(reg *registry) error { reg.dropDisk(pool.Disk); return nil }); err != nil {
		return err
	}
	return errors.Join(removeTree(s.path("pools", pool.id())), os.RemoveAll(s.diskDir(Pulled)+"/"+pool.Disk))
}

// dropDisk forgets a disk with what it holds.
func (r *registry) dropDisk(name string) {
	r.SpareDisks = slices.DeleteFunc(r.SpareDisks, func(d Disk) bool { return d.Name == name })
	r.Pools = slices.DeleteFunc(r.Pools, func(p Pool) bool { return p.Disk == name })
}

func (s *storage) diskinfo(call *tool.Call) error {
	const usage = "Usage: diskinfo [-Hp] [{-c|-P}]\ndiskinfo: "
	options, _, err := tool.Getopt(call.Args, "cHPp")
	if bad, ok := errors.AsType[*tool.OptionError](err); ok {
		return fail(usage+"unknown option -%c", bad.Letter)
	} else if options.Has('c') && options.Has('P') {
		return fail(usage + "-c and -P are mutually exclusive")
	} else if options.Has('c') {
		return tool.NotModelled("diskinfo -c")
	}
	disks, err := s.Disks()
	format, headings := "%-7s %-22s  %-8s %-16s %-13s %-3s %-3s\n", []any{"TYPE", "DISK", "VID", "PID", "SIZE", "RMV", "SSD"}
	if options.Has('P') {
		format, headings = "%-22s  %-8s %-16s %-20s %-3s %-3s %s\n", []any{"DISK", "VID", "PID", "SERIAL", "FLT", "LOC", "LOCATION"}
	}
	if options.Has('H') {
		format = "%s\t%s\t%s\t%s\t%s\t%s\t%s\n"
	} else {
		call.Printf(format, headings...)
	}
	for _, disk := range slices.DeleteFunc(disks, func(d Disk) bool { return d.Pulled }) {
		size, location := fmt.Sprintf("%7.2f GiB", float64(disk.Size)/(1<<30)), noValue
		if options.Has('p') {
			size, location = strconv.FormatUint(disk.Size, 10), "-1,-1"
		}
		if options.Has('P') {
			call.Printf(format, disk.Name, "NVMe", disk.Product, disk.Name[3:11], noValue, noValue, location)
		} else {
			call.Printf(format, "NVME", disk.Name, "NVMe", disk.Product, size, "no", "yes")
		}
	}
	return err
}
