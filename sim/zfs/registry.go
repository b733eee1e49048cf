package zfs

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	// ramdisk is the disk of a sled's root pool; diskinfo does not list it.
	ramdisk         = "ramdisk"
	bootEnvironment = "/ROOT/be"
	defaultPoolSize = 3_200_631_791_616 // a gimlet's U.2
)

// registry lists a sandbox's pools and disks. It changes only when a pool
// moves. Whoever needs both locks takes the pool's first.
type registry struct {
	Pools      []Pool
	SpareDisks []string
	// Suffix ends the name of each real pool, and ToolDir holds the real commands.
	Suffix, ToolDir string
}

func (s sandbox) registry() (registry, error) { return tool.Load[registry](s.path("pools.json")) }

func (s sandbox) updateRegistry(change func(*registry) error) error {
	return tool.Update(s.path("pools.json"), change)
}

// register adds the pool's entry, or replaces it.
func (s sandbox) register(pool Pool) error {
	return s.updateRegistry(func(reg *registry) error {
		if other, ok := reg.imported(pool.Name); ok && other.GUID != pool.GUID && pool.Place == Imported {
			return fail("cannot import '%s': a pool with that name already exists\n"+
				"use the form 'zpool import <pool | id> <newpool>' to give it a new name", pool.Name)
		}
		if i := slices.IndexFunc(reg.Pools, func(p Pool) bool { return p.GUID == pool.GUID }); i >= 0 {
			reg.Pools[i] = pool
		} else {
			reg.Pools = append(reg.Pools, pool)
		}
		return nil
	})
}

func (r *registry) imported(name string) (Pool, bool) {
	for _, pool := range r.Pools {
		if pool.Name == name && pool.Place == Imported {
			return pool, true
		}
	}
	return Pool{}, false
}

// in lists the pools in one place, by name.
func (r *registry) in(place Place) []Pool {
	pools := slices.DeleteFunc(slices.Clone(r.Pools), func(p Pool) bool { return p.Place != place })
	slices.SortStableFunc(pools, func(a, b Pool) int { return strings.Compare(a.Name, b.Name) })
	return pools
}

func (r *registry) importedNames() []string {
	var names []string
	for _, pool := range r.in(Imported) {
		names = append(names, pool.Name)
	}
	return names
}

func (p Pool) id() string { return strconv.FormatUint(p.GUID, 10) }

func (p Pool) goesBy(word string) bool { return p.Name == word || p.id() == word }

// findPool finds a pool by name or GUID in the first of places that has it.
func (s sandbox) findPool(word string, places ...Place) (Pool, error) {
	reg, err := s.registry()
	if err != nil {
		return Pool{}, err
	}
	for _, place := range places {
		for _, pool := range reg.Pools {
			if pool.Place == place && pool.goesBy(word) {
				return pool, nil
			}
		}
	}
	for _, pool := range reg.Pools {
		if pool.goesBy(word) {
			return Pool{}, fmt.Errorf("pool %s is %s", word, pool.Place)
		}
	}
	return Pool{}, fmt.Errorf("the sandbox has no pool %s", word)
}

func (s *storage) Pools() ([]Pool, error) {
	reg, err := s.registry()
	return reg.Pools, err
}

func newDiskName() string { return fmt.Sprintf("c1t%016Xd0", newGUID()) }

func (s *storage) AddDisk() (string, error) {
	disk := newDiskName()
	return disk, s.updateRegistry(func(reg *registry) error {
		reg.SpareDisks = append(reg.SpareDisks, disk)
		return nil
	})
}

func (s *storage) diskinfo(call *tool.Call) error {
	options, _, err := tool.Getopt(call.Args, "cHPp")
	if err != nil {
		return tool.Exitf(2, "%s\nUsage: diskinfo [-Hp] [{-c|-P}]", err)
	}
	if options.Has('c') || options.Has('P') {
		return tool.NotModelled("diskinfo -c and -P")
	}
	reg, err := s.registry()
	if err != nil {
		return err
	}
	format := "%s\t%s\t%s\t%s\t%s\t%s\t%s\n"
	if !options.Has('H') {
		format = "%-7s %-23s %-8s %-16s %-13s %-3s %-3s\n"
		call.Printf(format, "TYPE", "DISK", "VID", "PID", "SIZE", "RMV", "SSD")
	}
	show := func(disk string, bytes uint64) {
		size := strconv.FormatUint(bytes, 10)
		if !options.Has('p') {
			size = fmt.Sprintf("%7.2f GiB", float64(bytes)/(1<<30))
		}
		call.Printf(format, "NVME", disk, "NVMe", "Simulated disk", size, "no", "yes")
	}
	for _, pool := range reg.Pools {
		if pool.Place != Pulled && pool.Disk != ramdisk {
			show(pool.Disk, pool.Size)
		}
	}
	for _, disk := range reg.SpareDisks {
		show(disk, defaultPoolSize)
	}
	return nil
}

// vdevName is how zpool shows the pool's disk; full is its -P.
func (p Pool) vdevName(full bool) string {
	switch {
	case p.Disk == ramdisk:
		return "/devices/ramdisk:a"
	case full:
		return "/dev/dsk/" + p.Disk + "s0"
	}
	return p.Disk
}
