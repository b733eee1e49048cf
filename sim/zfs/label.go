package zfs

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// fstyp and prtvtoc see a disk through the kernel's label code, which makes up
// a VTOC for a disk that has no table, unless it has too many blocks for one.

// device is a node in /dev/dsk or /dev/rdsk.
type device struct {
	Disk
	pool Pool
	// part is "" for the whole disk, or a suffix such as s0 or p1.
	part string
}

// slice is a row of a label.
type slice struct {
	number, tag, flags int
	first, count       uint64
}

func (d Disk) blocks() uint64 { return d.Size / d.BlockSize }

func (d Disk) tooLargeForVTOC() bool { return d.blocks() > math.MaxUint32 }

func (d Disk) hasGPT() bool {
	return slices.Contains([]Contents{Partitioned, UFS, ZFSPool}, d.Contents)
}

// gptBlocks is what a GPT takes at each end of the disk.
func (d Disk) gptBlocks() uint64 { return 1 + (16<<10)/d.BlockSize }

// geometry is the one that the kernel makes up for a solid-state disk.
func (d Disk) geometry() (heads, sectors, cylinders uint64) {
	heads = 224
	sectors = ((d.blocks()-1)/(math.MaxUint16*heads*56) + 1) * 56
	return heads, sectors, d.blocks() / (heads * sectors)
}

// label lists the disk's slices. It is empty if the kernel has no label for the disk.
func (d Disk) label() []slice {
	const unassigned, boot, usr, backup, reserved, unmountable, firstBlock = 0, 1, 4, 5, 11, 1, 256
	switch {
	case d.hasGPT():
		tail := (8 << 20) / d.BlockSize
		end := d.blocks() - d.gptBlocks() - tail
		return []slice{{0, usr, 0, firstBlock, end - firstBlock}, {8, reserved, 0, end, tail}}
	case d.Contents == Unreadable || d.Contents == DOSPartitioned || d.tooLargeForVTOC():
		return nil
	}
	heads, sectors, _ := d.geometry()
	return []slice{{0, unassigned, 0, 0, d.blocks()}, {2, backup, unmountable, 0, d.blocks()}, {8, boot, unmountable, 0, heads * sectors}}
}

func (r *registry) device(path string) (dev device, ok bool) {
	name, ok := strings.CutPrefix(strings.Replace(path, "/dev/rdsk/", "/dev/dsk/", 1), "/dev/dsk/")
	if !ok {
		return dev, false
	}
	if i := strings.LastIndexAny(name, "sp"); i > 0 {
		name, dev.part = name[:i], name[i:]
	}
	disk, pool, ok := r.present(name)
	dev.Disk, dev.pool = disk.withDefaults(), pool
	// The whole disk's node takes the place of s7.
	if whole := dev.hasGPT() || dev.tooLargeForVTOC(); dev.part == "" || dev.part == "s7" {
		return dev, ok && whole == (dev.part == "")
	}
	n, err := strconv.ParseUint(dev.part[1:], 10, 8)
	return dev, ok && err == nil && (n <= 4 || dev.part[0] == 's' && n <= 15)
}

// opens reports whether a blocking open succeeds, which takes a label and a part with blocks in it.
func (d device) opens() bool {
	if d.Contents == DOSPartitioned {
		return d.part == "p0" || d.part == "p1"
	}
	return slices.ContainsFunc(d.label(), func(s slice) bool {
		return d.part == "" || d.part == "p0" || d.part == fmt.Sprint("s", s.number)
	})
}

// filesystem names what starts at the device's first block, or is "".
func (d device) filesystem() string {
	switch {
	case d.Contents == ZFSPool && d.part == "s0":
		return "zfs"
	case d.Contents == UFS && d.part == "s0", d.Contents == BareUFS && inList("p0,s0,s2", d.part):
		return "ufs"
	case d.Contents == DOSPartitioned && d.part == "p1":
		return "pcfs"
	}
	return ""
}

func (s *storage) fstyp(call *tool.Call) error {
	const exitCannotOpen = 7
	options, operands, err := tool.Getopt(call.Args, "av")
	if err != nil || len(operands) != 1 {
		return fail("Usage: fstyp [-av] <device>")
	} else if options.Has('v') {
		return tool.NotModelled("fstyp -v")
	}
	reg, err := s.registry()
	if err != nil {
		return err
	}
	dev, ok := reg.device(operands[0])
	if !ok || !dev.opens() {
		return tool.Exitf(exitCannotOpen, "unknown_fstyp (cannot open device)")
	} else if dev.filesystem() == "" {
		return fail("unknown_fstyp (no matches)")
	}
	call.Printf("%s\n", dev.filesystem())
	if !options.Has('a') {
		return nil
	}
	if pool := dev.pool; dev.Contents == ZFSPool {
		state := 0 // active
		if pool.Place == Exported && !pool.Foreign {
			state = 1
		}
		call.Printf("version: 5000\nname: '%s'\nstate: %d\npool_guid: %d\nvdev_children: 1\n", pool.Name, state, pool.GUID)
		call.Printf("vdev_tree:\n    type: 'disk'\n    id: 0\n    path: '%s'\n    whole_disk: 1\n", pool.vdevName(true))
		call.Printf("gen_guid: '%d'\ngen_volume_label: '%s'\n", pool.GUID, pool.Name)
	}
	call.Printf("gen_clean: true\n")
	return nil
}

func (s *storage) prtvtoc(call *tool.Call) error {
	options, operands, err := tool.Getopt(call.Args, "fhst:m:")
	if err != nil || len(operands) == 0 {
		return fail("Usage:\tprtvtoc [ -fhs ] [ -t fstab ] [ -m mnttab ] rawdisk ...")
	} else if options.Has('f') {
		return tool.NotModelled("prtvtoc -f")
	}
	reg, err := s.registry()
	if err != nil {
		return err
	}
	var errs []error
	for _, path := range operands {
		switch dev, ok := reg.device(path); {
		case !ok:
			errs = append(errs, fail("prtvtoc: %s: failed to open device: No such file or directory", path))
		case dev.label() == nil:
			errs = append(errs, fail("prtvtoc: %s: %s", strings.Replace(path, "/dev/dsk/", "/dev/rdsk/", 1), dev.whyNoLabel()))
		default:
			dev.printLabel(call, path, options)
		}
	}
	return errors.Join(errs...)
}

func (d Disk) whyNoLabel() string {
	switch {
	case d.Contents == DOSPartitioned || !d.tooLargeForVTOC():
		return "Unable to read Disk geometry errno = 0x5"
	case d.Contents == Unreadable:
		return "Unknown problem reading VTOC"
	}
	return "Invalid VTOC"
}

func (d Disk) printLabel(call *tool.Call, path string, options tool.Options) {
	const flags = "*\n* Flags:\n*   1: unmountable\n*  10: read-only\n*\n"
	label := d.label()
	if !options.Has('h') && !options.Has('s') {
		call.Printf("* %s partition map\n*\n* Dimensions:\n* %11d bytes/sector\n", path, d.BlockSize)
		if first := d.gptBlocks() + 1; d.hasGPT() {
			call.Printf("* %11d sectors\n* %11d accessible sectors\n"+flags, d.blocks(), d.blocks()-d.gptBlocks()-first)
			call.Printf("* Unallocated space:\n*         First       Sector      Last\n*         Sector       Count      Sector\n"+
				"*   %11d %11d %11d\n*\n", first, label[0].first-first, label[0].first-1)
		} else {
			heads, sectors, cylinders := d.geometry()
			call.Printf("* %11d sectors/track\n* %11d tracks/cylinder\n* %11d sectors/cylinder\n", sectors, heads, heads*sectors)
			call.Printf("* %11d cylinders\n* %11[1]d accessible cylinders\n", cylinders)
			call.Printf("* %11d sectors\n* %11[1]d accessible sectors\n"+flags, heads*sectors*cylinders)
		}
	}
	if !options.Has('h') {
		call.Printf("*                            First       Sector      Last\n" +
			"* Partition  Tag  Flags      Sector       Count      Sector  Mount Directory\n")
	}
	for _, s := range label {
		call.Printf("  %6d   %4d    %02x  %11d %11d %11d\n", s.number, s.tag, s.flags, s.first, s.count, s.first+s.count-1)
	}
}
