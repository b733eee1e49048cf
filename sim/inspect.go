package sim

import (
	"path/filepath"
	"slices"

	"github.com/sledctl/sledctl/sim/dladm"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zones"
)

type (
	// ZoneState is a state that `zoneadm list` shows.
	ZoneState = zones.State
	// Link is a datalink.
	Link = dladm.Link
	// Pool is a pool and its disk, wherever it is.
	Pool = zfs.Pool
	// Dataset is a filesystem or a snapshot, wherever its pool is.
	Dataset = zfs.Dataset
	// Start is one start of a service, with the values it started with.
	Start = smf.Start
)

// The states a zone can be in.
const (
	Configured   = zones.Configured
	Incomplete   = zones.Incomplete
	Installed    = zones.Installed
	Ready        = zones.Ready
	Running      = zones.Running
	ShuttingDown = zones.ShuttingDown
	Down         = zones.Down
	Mounted      = zones.Mounted
)

// The places a pool can be in.
const (
	Imported = zfs.Imported
	Exported = zfs.Exported
	Pulled   = zfs.Pulled
)

// View is all that a sandbox holds. Taking it runs no command, so it is not
// logged and meets no fault.
type View struct {
	Zones    []Zone
	Links    []Link
	Pools    []Pool
	Disks    []Disk
	Datasets []Dataset
}

// Zone is a non-global zone.
type Zone struct {
	Name  string
	State ZoneState
	Path  string
	Brand string
	// ID is 0 unless the zone is in the kernel. Each boot gets a new one.
	ID int
	// UUID names one installation.
	UUID string
	// Boots counts the zone's boots since it was configured.
	Boots int
	// Attrs holds each attr resource's value, by name.
	Attrs map[string]string
	// Nets and Datasets name the links and the delegated datasets.
	Nets, Datasets []string
	// Config is the whole configuration, as last committed.
	Config zones.Config
	// Live has the caps in force, the addresses that are up, and an lx zone's services. It is zero in a halted zone.
	Live zones.Live
}

// Root is the zone's root directory.
func (z Zone) Root() string { return filepath.Join(z.Path, "root") }

// Inspect brings time-driven state up to date and describes the sandbox.
func Inspect(dir string) (View, error) {
	var view View
	err := with(dir, func(b *sandbox) (err error) {
		if err = b.zones.CatchUp(); err != nil {
			return err
		}
		if view.Zones, err = b.inspectZones(); err != nil {
			return err
		}
		if view.Links, err = dladm.Links(b.dir); err != nil {
			return err
		}
		if view.Pools, err = b.storage.Pools(); err != nil {
			return err
		}
		if view.Disks, err = b.storage.Disks(); err != nil {
			return err
		}
		view.Datasets, err = b.storage.Inspect()
		return err
	})
	return view, err
}

func (b *sandbox) inspectZones() ([]Zone, error) {
	store := zones.Open(b.dir)
	entries, err := store.List()
	if err != nil {
		return nil, err
	}
	var all []Zone
	for _, entry := range entries {
		config, err := store.Config(entry.Name)
		if err != nil {
			return nil, err
		}
		live, err := store.Live(entry.Name)
		if err != nil {
			return nil, err
		}
		attrs := map[string]string{}
		for _, attr := range config.All("attr") {
			attrs[attr.Props["name"]] = attr.Props["value"]
		}
		all = append(all, Zone{
			Name: entry.Name, State: entry.State(), Path: entry.Path, Brand: entry.Brand,
			ID: entry.ID, UUID: entry.UUID, Boots: entry.Boots, Attrs: attrs,
			Nets: config.Values("net", "physical"), Datasets: config.Values("dataset", "name"), Config: config, Live: live,
		})
	}
	return all, nil
}

func find[T any](items []T, match func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
}

// Zone finds a zone by name.
func (v View) Zone(name string) (Zone, bool) {
	return find(v.Zones, func(z Zone) bool { return z.Name == name })
}

// Link finds a link by name.
func (v View) Link(name string) (Link, bool) {
	return find(v.Links, func(l Link) bool { return l.Name == name })
}

// Dataset finds a dataset by name.
func (v View) Dataset(name string) (Dataset, bool) {
	return find(v.Datasets, func(d Dataset) bool { return d.Name == name })
}

// U2s lists the U.2 pools, in order of creation.
func (v View) U2s() []Pool {
	return slices.DeleteFunc(slices.Clone(v.Pools), func(p Pool) bool { return !p.Removable })
}

// M2s lists the M.2 pools. A ledger copy lies in Mountpoint/config/sledctl.
func (v View) M2s() []Pool {
	return slices.DeleteFunc(slices.Clone(v.Pools), func(p Pool) bool { return p.Removable || p.Root })
}

// Starts lists every service start that the logs in a zone's root record, oldest first.
func Starts(dir, zone string) ([]Start, error) {
	box, err := open(dir)
	if err != nil {
		return nil, err
	}
	return box.zones.Starts(zone)
}
