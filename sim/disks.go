package sim

import (
	"errors"
	"os"

	"github.com/google/uuid"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
)

// Insertion says how far Insert takes a pool. The zero value imports it, loads
// its key and mounts it.
type Insertion = zfs.Insertion

// Health is a pool's state: ONLINE, DEGRADED, FAULTED or SUSPENDED, which zpool prints as UNAVAIL.
type Health = zfs.Health

func (b *sandbox) createPools(options Options) error {
	root, err := b.storage.CreatePool(zfs.PoolSpec{Name: "rpool", Mountpoint: b.path("rpool"), Root: true})
	if err != nil {
		return err
	}
	if options.Plain {
		return os.MkdirAll(b.path("var/lib"), 0o755)
	}
	if _, err := b.storage.ZFS("create", "-o", "mountpoint="+b.path("zone"), root.Name+"/zone"); err != nil {
		return err
	}
	for range 2 {
		id := uuid.NewString()
		m2, err := b.storage.CreatePool(zfs.PoolSpec{Name: options.M2Prefix + "_" + id, Mountpoint: b.path("pool/int", id)})
		if err != nil {
			return err
		}
		if _, err := b.storage.ZFS("create", m2.Name+"/config"); err != nil {
			return err
		}
	}
	for range options.U2 {
		if _, err := b.createU2(options.Crypt); err != nil {
			return err
		}
	}
	return nil
}

func (b *sandbox) createU2(crypt bool) (string, error) {
	id := uuid.NewString()
	pool, err := b.storage.CreatePool(zfs.PoolSpec{
		Name: "oxp_" + id, Mountpoint: b.path("pool/ext", id), Removable: true, Crypt: crypt,
	})
	return pool.Name, err
}

// InsertNew adds an empty oxp_* pool, imported, and returns its name.
func InsertNew(dir string) (string, error) {
	box, err := open(dir)
	if err != nil {
		return "", err
	}
	setup, err := tool.Load[setup](box.setupPath())
	if err != nil {
		return "", err
	}
	return box.createU2(setup.Crypt)
}

// InsertBlank adds a disk that holds no pool, and returns the disk's name.
func InsertBlank(dir string) (string, error) {
	box, err := open(dir)
	if err != nil {
		return "", err
	}
	return box.storage.AddDisk()
}

// Pull takes a pool, by name or GUID, away with its files. Zones that run on
// it stay in the kernel.
func Pull(dir, pool string) error {
	return with(dir, func(b *sandbox) error {
		// What was due before the pull has reached the disk.
		if err := b.zones.CatchUp(); err != nil {
			return err
		}
		return b.storage.Pull(pool)
	})
}

// Insert brings a pulled pool back.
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
