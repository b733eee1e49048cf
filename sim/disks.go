package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
)

// Insertion says how far Insert takes a pool. The zero value imports it, loads
// its key and mounts it.
type Insertion = zfs.Insertion

// Health is a pool's state: ONLINE, DEGRADED, FAULTED or SUSPENDED, which zpool prints as UNAVAIL.
type Health = zfs.Health

type (
	// Disk is a disk, wherever it is.
	Disk = zfs.Disk
	// DiskSpec describes a disk to add. The zero value is a blank U.2.
	DiskSpec = zfs.DiskSpec
	// Hardware is a disk's product name and block size.
	Hardware = zfs.Hardware
)

// What a disk can hold, as package zfs describes it.
const (
	Blank          = zfs.Blank
	Partitioned    = zfs.Partitioned
	DOSPartitioned = zfs.DOSPartitioned
	UFS            = zfs.UFS
	BareUFS        = zfs.BareUFS
	ForeignPool    = zfs.ForeignPool
	Unreadable     = zfs.Unreadable
	ZFSPool        = zfs.ZFSPool
)

// The product names that diskinfo shows by default.
const (
	U2Product = zfs.U2Product
	M2Product = zfs.M2Product
)

const m2Slots = 2

func (b *sandbox) createPools(options Options) error {
	root, err := b.storage.CreatePool(zfs.PoolSpec{Name: "rpool", Mountpoint: b.path("rpool"), Root: true})
	if err != nil {
		return err
	}
	for range options.Blank {
		if _, err := b.storage.AddDisk(DiskSpec{}); err != nil {
			return err
		}
	}
	if options.Crypt {
		if err := tool.WriteFile(KeyPath(b.dir), []byte(Key)); err != nil {
			return err
		}
	}
	if options.Plain {
		return b.zones.Environments().Init(root.Name)
	}
	if _, err := b.storage.ZFS("create", "-o", "mountpoint="+b.path("zone"), root.Name+"/zone"); err != nil {
		return err
	}
	for i := range m2Slots + options.U2 {
		create := (*sandbox).createU2
		if i < m2Slots {
			create = (*sandbox).createM2
		}
		if _, err := b.addPool(create); err != nil {
			return err
		}
	}
	return nil
}

func (b *sandbox) addPool(create func(*sandbox, setup) (Pool, error)) (string, error) {
	setup, err := tool.Load[setup](b.setupPath())
	if err != nil {
		return "", err
	}
	pool, err := create(b, setup)
	return pool.Name, err
}

// sledPool is a pool as the sled agent makes it, mounted in the given folder.
func (b *sandbox) sledPool(prefix, folder string) zfs.PoolSpec {
	id := uuid.NewString()
	return zfs.PoolSpec{
		Name: prefix + "_" + id, Mountpoint: b.path(folder, id),
		Properties: map[string]string{"ashift": "12", "failmode": "continue"},
	}
}

func (b *sandbox) createM2(setup setup) (Pool, error) {
	pools, err := b.storage.Pools()
	if err != nil {
		return Pool{}, err
	}
	in := slices.DeleteFunc(View{Pools: pools}.M2s(), func(p Pool) bool { return p.Place == Pulled })
	if b.facts.Plain || len(in) >= m2Slots {
		return Pool{}, errors.New("the host has no free M.2 slot")
	}
	pool, err := b.storage.CreatePool(b.sledPool(setup.M2Prefix, "pool/int"))
	if err == nil {
		_, err = b.storage.ZFS("create", pool.Name+"/config")
	}
	return pool, err
}

func (b *sandbox) createU2(setup setup) (Pool, error) {
	spec := b.sledPool("oxp", "pool/ext")
	spec.Removable, spec.Crypt, spec.KeyLocation = true, setup.Crypt, b.keyLocation(setup.Keys, spec.Name)
	return b.storage.CreatePool(spec)
}

func insertPool(dir string, create func(*sandbox, setup) (Pool, error)) (string, error) {
	box, err := open(dir)
	if err != nil {
		return "", err
	}
	return box.addPool(create)
}

// InsertNew adds an empty oxp_* pool, imported, and returns its name.
func InsertNew(dir string) (string, error) { return insertPool(dir, (*sandbox).createU2) }

// InsertM2 puts a fresh M.2, with an empty config dataset, in the slot of one
// that is dead or pulled. It returns the new pool's name.
func InsertM2(dir string) (string, error) { return insertPool(dir, (*sandbox).createM2) }

// InsertDisk adds a disk that holds no pool of this host's, and returns the disk's name.
func InsertDisk(dir string, spec DiskSpec) (string, error) {
	box, err := open(dir)
	if err != nil {
		return "", err
	}
	return box.storage.AddDisk(spec)
}

// InsertBlank adds a blank U.2, and returns the disk's name.
func InsertBlank(dir string) (string, error) { return InsertDisk(dir, DiskSpec{}) }

// KillDisk is Pull for good: the disk and its pool leave the sandbox and its View.
func KillDisk(dir, pool string) error { return takeAway(dir, pool, zfs.Storage.Kill) }

// AddSnapshots quickly gives a dataset count snapshots named auto-N, as a backup tool would
// over time. With recursive, each filesystem and volume below it gets as many.
func AddSnapshots(dir, dataset string, count int, recursive bool) error {
	if count < 0 {
		return fmt.Errorf("cannot take %d snapshots", count)
	}
	return with(dir, func(b *sandbox) error {
		if !recursive {
			return b.storage.AddSnapshots(dataset, count)
		}
		names, err := b.storage.ZFS("list", "-H", "-r", "-o", "name", "-t", "filesystem,volume", dataset)
		for name := range strings.Lines(names) {
			err = errors.Join(err, b.storage.AddSnapshots(strings.TrimSuffix(name, "\n"), count))
		}
		return err
	})
}

// Pull takes a disk, by its name or its pool's name or GUID, away with its files. Zones that run on
// it stay in the kernel.
func Pull(dir, pool string) error { return takeAway(dir, pool, zfs.Storage.Pull) }

func takeAway(dir, pool string, how func(zfs.Storage, string) error) error {
	return with(dir, func(b *sandbox) error {
		// What was due before the pull has reached the disk.
		if err := b.zones.CatchUp(); err != nil {
			return err
		}
		return how(b.storage, pool)
	})
}

// Insert brings a pulled pool or disk back.
func Insert(dir, pool string, how Insertion) error {
	return with(dir, func(b *sandbox) error { return b.storage.Insert(pool, how) })
}

// Move carries a pool that is pulled in the sandbox from to the sandbox dir,
// where it is pulled until Insert. Importing it there needs -f.
func Move(dir, pool, from string) error {
	source, err := open(from)
	if err != nil {
		return err
	}
	return with(dir, func(b *sandbox) error { return b.storage.MoveFrom(source.dir, pool) })
}

// SetHealth changes a pool's health.
func SetHealth(dir, pool string, health Health) error {
	switch health {
	case zfs.Online, zfs.Degraded, zfs.Faulted, zfs.Suspended:
		return with(dir, func(b *sandbox) error { return b.storage.SetHealth(pool, health) })
	default:
		return errors.New("a pool is ONLINE, DEGRADED, FAULTED or SUSPENDED")
	}
}
