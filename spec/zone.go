// Package spec owns what an operator may say about a zone: the types, their
// parsing, their checks and the ${...} variables. It never looks at the host or
// the ledger, so a spec can be checked on any machine.
package spec

import (
	"io/fs"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Zone is one spec document: a zone, or with EachPool a set of zones.
// Its JSON form is part of the ledger's stored format.
type Zone struct {
	Name     string `json:"name"`
	EachPool string `json:"each_pool,omitempty"`
	MinPools int    `json:"min_pools,omitempty"`
	// Rollout is 0 for the default; see BatchSize.
	Rollout     int        `json:"rollout,omitempty"`
	Pool        string     `json:"pool,omitempty"`
	Zonepath    string     `json:"zonepath,omitempty"`
	Brand       brand.Name `json:"brand,omitempty"`
	InstallArgs []string   `json:"install_args,omitempty"`
	Images      []Image    `json:"images,omitempty"`
	CloneOf     string     `json:"clone_of,omitempty"`
	Root        RootKind   `json:"root,omitempty"`
	OnBoot      OnBoot     `json:"on_boot,omitempty"`
	// Restart is empty unless written; see Restarts.
	Restart   Restart           `json:"restart,omitempty"`
	After     []string          `json:"after,omitempty"`
	NeedsTime bool              `json:"needs_time,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Caps      Caps              `json:"caps,omitzero"`
	LimitPriv []string          `json:"limitpriv,omitempty"`
	Devices   []string          `json:"devices,omitempty"`
	Mounts    []Mount           `json:"mounts,omitempty"`
	NICs      []NIC             `json:"nics,omitempty"`
	DNS       DNS               `json:"dns,omitzero"`
	Data      []Data            `json:"data,omitempty"`
	Disks     []Disk            `json:"disks,omitempty"`
	CDROMs    []string          `json:"cdroms,omitempty"`
	Packages  []string          `json:"packages,omitempty"`
	Files     []File            `json:"files,omitempty"`
	// Setup and Ready are shell lines that run in the zone.
	Setup    []string          `json:"setup,omitempty"`
	Services []Service         `json:"services,omitempty"`
	Ready    string            `json:"ready,omitempty"`
	Attrs    map[string]string `json:"attrs,omitempty"`
	Zonecfg  zonecfg.Config    `json:"zonecfg,omitzero"`

	// Stopped and Paused name the zone, or the set or some of its members, as an export found them. Paused has the
	// reasons. A record's spec has neither; see Bare.
	Stopped []string          `json:"stopped,omitempty"`
	Paused  map[string]string `json:"paused,omitempty"`
}

// Bare returns z without what is stopped or paused.
func (z Zone) Bare() Zone {
	z.Stopped, z.Paused = nil, nil
	return z
}

// IsSet reports whether z stands for one zone on each matching pool.
func (z Zone) IsSet() bool { return z.EachPool != "" }

// Restarts reports whether the zone is started again after it has halted by itself.
func (z Zone) Restarts() bool {
	if z.Restart != "" {
		return z.Restart == RestartAlways
	}
	return z.OnBoot != StopOnBoot && !brand.Of(z.Brand).VM
}

// RolloutAll is the Rollout that changes every member at once.
const RolloutAll = -1

// BatchSize returns how many of a set's members change at a time, at least one.
func (z Zone) BatchSize(members int) int {
	if z.Rollout == RolloutAll {
		return max(members, 1)
	}
	return max(min(z.Rollout, members), 1)
}

// RootKind says whether a zone's root outlives a stop.
type RootKind string

// A disposable root is made afresh for each start; a kept root holds state.
const (
	Disposable RootKind = "disposable"
	Keep       RootKind = "keep"
)

// OnBoot says what becomes of a running zone after a host reboot.
type OnBoot string

// After a reboot a zone is started again, or freed.
const (
	StartOnBoot OnBoot = "start"
	StopOnBoot  OnBoot = "stop"
)

// Restart says what becomes of a zone that halts by itself.
type Restart string

// Such a zone is started again, or freed.
const (
	RestartAlways Restart = "always"
	RestartNever  Restart = "never"
)

// Image is a file on the host or, with URL, one to fetch.
type Image struct {
	Path string `json:"path,omitempty"`
	URL  string `json:"url,omitempty"`
	// SHA256 is in lower-case hex. A URL always has one.
	SHA256 string `json:"sha256,omitempty"`
}

// Caps limits a zone's resources; zero means no limit.
type Caps struct {
	// CPUPercent is in hundredths of a CPU, the unit of zone.cpu-cap.
	CPUPercent  uint64 `json:"cpu_percent,omitempty"`
	MemoryBytes uint64 `json:"memory_bytes,omitempty"`
	SwapBytes   uint64 `json:"swap_bytes,omitempty"`
	LockedBytes uint64 `json:"locked_bytes,omitempty"`
	Shares      uint64 `json:"shares,omitempty"`
	LWPs        uint64 `json:"lwps,omitempty"`
	Processes   uint64 `json:"processes,omitempty"`
	// RootBytes is the quota of the root's dataset.
	RootBytes uint64 `json:"root_bytes,omitempty"`
}

// Mount loops a host path into the zone.
type Mount struct {
	Source   string `json:"source"`
	Dir      string `json:"dir"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// The words that may stand for a NIC's lower link and for an address.
const (
	// AutoLink is the link that the host itself would use.
	AutoLink = "auto"
	DHCP     = "dhcp"
	Addrconf = "addrconf"
)

// NIC is a VNIC over a host link or, with no Over, the existing link Link, which is never made or deleted.
type NIC struct {
	Name string `json:"name"`
	Over string `json:"over,omitempty"`
	Link string `json:"link,omitempty"`
	// GlobalNIC leaves it to the brand to make the VNIC at boot.
	GlobalNIC bool   `json:"global_nic,omitempty"`
	MTU       int    `json:"mtu,omitempty"`
	MAC       string `json:"mac,omitempty"`
	VLAN      int    `json:"vlan,omitempty"`
	// Properties are those of zonecfg's net resource.
	Properties map[string]string `json:"properties,omitempty"`
	// Addresses may include DHCP and Addrconf. Gateways has at most one of each family.
	Addresses []string `json:"address,omitempty"`
	Gateways  []string `json:"gateway,omitempty"`
}

// DNS is what the brand writes into the zone's resolv.conf.
type DNS struct {
	Servers []string `json:"servers,omitempty"`
	Domain  string   `json:"domain,omitempty"`
}

// Data is a dataset delegated to the zone. With Dataset it is an existing one,
// attached and never owned.
type Data struct {
	Name       string            `json:"name"`
	Mount      string            `json:"mount,omitempty"`
	Pool       string            `json:"pool,omitempty"`
	Dataset    string            `json:"dataset,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	// Unencrypted puts it outside the pool's crypt dataset.
	Unencrypted bool `json:"unencrypted,omitempty"`
	// Was is its earlier name, whose dataset it takes over.
	Was string `json:"was,omitempty"`
}

// Disk is a VM's zvol, kept like Data. With Dataset it is an existing one, attached and never owned.
type Disk struct {
	Name      string `json:"name"`
	SizeBytes uint64 `json:"size_bytes,omitempty"`
	// Image fills the zvol when it is made.
	Image      Image             `json:"image,omitzero"`
	Dataset    string            `json:"dataset,omitempty"`
	Pool       string            `json:"pool,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}

// File is a file that is kept in the zone.
type File struct {
	Path string `json:"path"`
	// Content is final, unless Template is set; in an expanded zone it never is.
	Content  []byte `json:"content,omitempty"`
	Template bool   `json:"template,omitempty"`
	// Mode holds chmod's twelve bits as they are: setuid is 04000, not fs.ModeSetuid. Load fills in the default.
	Mode   fs.FileMode `json:"mode,omitempty"`
	Owner  string      `json:"owner,omitempty"`
	Group  string      `json:"group,omitempty"`
	Secret bool        `json:"secret,omitempty"`
	// Restart is what to restart when the file changes: a whole FMRI or, for a brand without SMF, a systemd unit.
	Restart string `json:"restart,omitempty"`
}

// Service is an SMF instance inside the zone.
type Service struct {
	FMRI     names.FMRI `json:"fmri"`
	Disabled bool       `json:"disabled,omitempty"`
	// Properties are sorted by name.
	Properties []Property `json:"properties,omitempty"`
}

// Property is one SMF property of an instance.
type Property struct {
	Name names.Property `json:"name"`
	// Type is empty where the manifest decides.
	Type   names.ValueType `json:"type,omitempty"`
	Values []string        `json:"values"`
	Secret bool            `json:"secret,omitempty"`
}
