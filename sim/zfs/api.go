// Package zfs is a sandbox's storage: the commands for ZFS and disks, and
// what the other simulated commands need from ZFS. One backend models ZFS with
// plain directories; the other confines the machine's own zfs to the sandbox's
// file-backed pools. It knows nothing of zones beyond their names and paths.
package zfs

import (
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

// Storage is one sandbox's pools. It keeps no state in memory and is safe for
// concurrent use. Errors carry the text that zfs would print. Wherever a
// method takes a pool, its name, its GUID in decimal or its disk will do.
type Storage interface {
	// Run is the tool.Main of zfs, zpool, diskinfo, fstyp and prtvtoc, chosen by call.Name.
	Run(call *tool.Call) int
	// ZFS runs one zfs command line and returns its standard output.
	ZFS(args ...string) (string, error)

	// CreatePool makes a pool on a new disk, imported and mounted.
	CreatePool(spec PoolSpec) (Pool, error)
	// AddDisk adds a disk, and returns its name. Pull, Insert and Kill take that too.
	AddDisk(spec DiskSpec) (string, error)
	// Disks lists every disk, wherever it is.
	Disks() ([]Disk, error)
	// Kill is Pull for good: the disk and its pool leave the sandbox.
	Kill(pool string) error
	// SetKey changes the key files of a pool or dataset and all below it, or with "" all key files.
	// A key that is loaded stays so.
	SetKey(top string, state KeyState) error
	// Pools lists every pool, in order of creation, wherever it is.
	Pools() ([]Pool, error)
	// Pull takes a pool's disk away with its files, whatever runs on it.
	// An empty directory stays at the pool's mountpoint.
	Pull(pool string) error
	// Insert brings a pulled pool back.
	Insert(pool string, how Insertion) error
	// MoveFrom takes a pool that is pulled in the sandbox otherDir. It arrives
	// pulled, and last used by another system. Sim backend only.
	MoveFrom(otherDir, pool string) error
	// SetHealth changes a pool's health. Sim backend only.
	SetHealth(pool string, health Health) error
	// Reboot releases every zone's datasets, unmounts everything and mounts what
	// `zfs mount -a` would. Cold pulls each U.2, which unloads its keys.
	Reboot(cold bool) error
	// Close lets go of all that lies outside the sandbox, so that its folder can be removed.
	Close() error
	// Confinement is the [pools] table that keeps a caller to this sandbox.
	// It is zero for the sim backend.
	Confinement() (Confinement, error)

	// Lookup describes one dataset. It is an error if there is none.
	Lookup(name string) (Dataset, error)
	// Tree lists a dataset and all below it, snapshots too, parents first.
	Tree(name string) ([]Dataset, error)
	// AddSnapshots gives a dataset count more snapshots, auto-N, as a backup tool
	// would over time. The sim backend makes them in one step, and without files.
	AddSnapshots(name string, count int) error
	// MountedAt names the filesystem mounted exactly at path, or "".
	MountedAt(path string) (string, error)
	// MountAt mounts a legacy filesystem on path, an empty or missing
	// directory. The real backend only makes the directory.
	MountAt(name, path string) error
	// UnmountAt undoes MountAt. Nothing mounted there is no error.
	UnmountAt(path string) error
	// Occupy is ZFS's part in readying a zone: it sets zoned=on on each
	// delegated dataset, shows the mountable ones under ZONEPATH/root (as
	// symbolic links; sim backend only), and makes those and the filesystems
	// that hold the zone's root busy.
	Occupy(zone, zonepath string, delegated []string) error
	// OpenVolumes, after Occupy, keeps volumes busy until Release, as a running VM does.
	OpenVolumes(zone string, volumes []string) error
	// Release undoes Occupy, except for zoned=on, also when the pool has gone.
	// A zone that occupies nothing is no error.
	Release(zone string) error

	// Inspect lists the datasets of every pool. With the real backend, a pool
	// that is not imported shows what it held when Pull took it.
	Inspect() ([]Dataset, error)
}

// Open returns the storage of the sandbox at dir, an absolute path. It does no
// I/O. host.RealZFS picks the backend, and host.ClockOffset shifts `creation`.
func Open(dir string, host tool.Host) Storage { return newStorage(dir, host) }

// Changing reports whether a storage command line may change anything.
func Changing(name string, args []string) bool { return changing(name, args) }

// PoolSpec describes a pool to create.
type PoolSpec struct {
	// Name is the pool's name. The real backend adds a suffix unique to the
	// sandbox, so use the name that CreatePool returns.
	Name string
	// Mountpoint is where the pool's top dataset mounts, inside the sandbox.
	Mountpoint string
	// Size is in bytes; 0 picks a default.
	Size uint64
	// Root marks the root pool, which gets `bootfs` (and ROOT/be, unmounted).
	Root bool
	// Removable marks a U.2, which a cold reboot takes away.
	Removable bool
	// Crypt adds the encrypted dataset `crypt`, with its key loaded.
	Crypt bool
	// KeyLocation is crypt's: "prompt", a file:// URI at which Key is written, or "" for SharedKeyPath.
	KeyLocation string `json:",omitempty"`
	// Properties are the pool's own, such as ashift. The real backend's CreatePool leaves them out.
	Properties map[string]string `json:",omitempty"`
	Hardware
}

// Place says where a pool is.
type Place string

// The places a pool can be in.
const (
	Imported Place = "imported"
	Exported Place = "exported" // its disk is in
	Pulled   Place = "pulled"
)

// Health is a pool's state, as zpool prints it.
type Health string

// The healths a pool can have. No dataset of a Faulted or Suspended pool can
// be opened, and a Faulted pool's files are gone from their mountpoints.
const (
	Online    Health = "ONLINE"
	Degraded  Health = "DEGRADED"
	Faulted   Health = "FAULTED"
	Suspended Health = "SUSPENDED"
)

// Pool is one pool and its disk.
type Pool struct {
	PoolSpec
	GUID   uint64
	Disk   string
	Place  Place
	Health Health
	// ReadOnly is set by `zpool import -o readonly=on`.
	ReadOnly bool
	// Foreign is a pool last used by another system: importing it needs -f.
	Foreign bool
}

// Insertion says how far Insert takes a pool. The zero value imports it,
// loads its keys and mounts its filesystems.
type Insertion struct {
	// Exported leaves it for `zpool import`.
	Exported bool
	// Locked loads no key.
	Locked bool
	// Unmounted mounts nothing.
	Unmounted bool
	// Foreign is Exported, and last used by another system. Sim backend only.
	Foreign bool
}

// Confinement tells a caller which of the machine's pools are the sandbox's.
type Confinement struct {
	Root       string
	Include    []string
	ImportDirs []string
}

// Type is the kind of a dataset.
type Type string

// The types of dataset.
const (
	Filesystem Type = "filesystem"
	Volume     Type = "volume"
	Snapshot   Type = "snapshot"
)

// Dataset describes a filesystem, a volume or a snapshot.
type Dataset struct {
	Name string
	Type Type
	Pool string
	// Place is where its pool is.
	Place Place
	// GUID differs for a dataset made again under the same name.
	GUID     uint64
	Creation time.Time
	// Origin is a clone's snapshot, or "".
	Origin  string
	Mounted bool
	// Mountpoint is the property: a path, "legacy" or "none".
	Mountpoint string
	// MountpointInherited is true if an ancestor sets the mountpoint.
	MountpointInherited bool
	CanMount            string
	Zoned               bool
	// Holds counts a snapshot's user holds.
	Holds int
	// Local has the properties whose source is `local`, native and user, as -p prints them.
	Local map[string]string
	// Received has those that came in a stream. Sim backend only.
	Received map[string]string
	// CreateTxg is the same for snapshots that were taken as one.
	CreateTxg uint64
	// VolSize is a volume's size in bytes.
	VolSize uint64
	// EncryptionRoot is the dataset whose key it needs, or "". Locked says that the key is not loaded.
	EncryptionRoot string
	Locked         bool
}
