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
	SpareDisks []Disk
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
			reg.dropDisk(pool.Disk)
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

// findPool finds a pool by name, GUID or disk in the first of places that has it.
func (s sandbox) findPool(word string, places ...Place) (Pool, error) {
	reg, err := s.registry()
	if err != nil {
		return Pool{}, err
	}
	for _, place := range places {
		for _, pool := range reg.Pools {
			if pool.Place == place && (pool.goesBy(word) || pool.Disk == word) {
				return pool, nil
			}
		}
	}
	for _, pool := range reg.Pools {
		if pool.goesBy(word) || pool.Disk == word {
			return Pool{}, fmt.Errorf("pool %s is %s", word, pool.Place)
		}
	}
	return Pool{}, fmt.Errorf("the sandbox has no pool or disk %s", word)
}

func (s *storage) Pools() ([]Pool, error) {
	reg, err := s.registry()
	return reg.Pools, err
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
