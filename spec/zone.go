// Package spec owns what an operator may say about a zone: the types, their
// parsing, their checks and the ${...} variables. It never looks at the host or
// the ledger, so a spec can be checked on any machine.
package spec

import "github.com/sledctl/sledctl/internal/names"

// Zone is one spec document: a zone, or with EachPool a set of zones.
// Its JSON form is part of the ledger's stored format.
type Zone struct {
	Name        string            `json:"name"`
	EachPool    string            `json:"each_pool,omitempty"`
	MinPools    int               `json:"min_pools,omitempty"`
	Pool        string            `json:"pool,omitempty"`
	Brand       Brand             `json:"brand,omitempty"`
	InstallArgs []string          `json:"install_args,omitempty"`
	Images      []string          `json:"images,omitempty"`
	Root        RootKind          `json:"root,omitempty"`
	OnBoot      OnBoot            `json:"on_boot,omitempty"`
	After       []string          `json:"after,omitempty"`
	NeedsTime   bool              `json:"needs_time,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Caps        Caps              `json:"caps,omitzero"`
	LimitPriv   []string          `json:"limitpriv,omitempty"`
	Devices     []string          `json:"devices,omitempty"`
	Mounts      []Mount           `json:"mounts,omitempty"`
	NICs        []NIC             `json:"nics,omitempty"`
	Data        []Data            `json:"data,omitempty"`
	Services    []Service         `json:"services,omitempty"`
}

// Brand is a zone brand.
type Brand string

// The brands sledctl can launch.
const (
	Omicron1 Brand = "omicron1"
	Sparse   Brand = "sparse"
	Lipkg    Brand = "lipkg"
	Ipkg     Brand = "ipkg"
	Pkgsrc   Brand = "pkgsrc"
)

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

// Caps limits a zone's resources; zero means no limit.
type Caps struct {
	// CPUPercent is in hundredths of a CPU, the unit of zone.cpu-cap.
	CPUPercent  uint64 `json:"cpu_percent,omitempty"`
	MemoryBytes uint64 `json:"memory_bytes,omitempty"`
}

// Mount loops a host path into the zone.
type Mount struct {
	Source   string `json:"source"`
	Dir      string `json:"dir"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// NIC is a temporary VNIC that exists while its zone does.
type NIC struct {
	Name    string `json:"name"`
	Over    string `json:"over"`
	MTU     int    `json:"mtu,omitempty"`
	MAC     string `json:"mac,omitempty"`
	VLAN    int    `json:"vlan,omitempty"`
	Address string `json:"address,omitempty"`
	Gateway string `json:"gateway,omitempty"`
}

// Data is a dataset delegated to the zone. With Dataset it is an existing one,
// attached and never owned.
type Data struct {
	Name       string            `json:"name"`
	Mount      string            `json:"mount,omitempty"`
	Pool       string            `json:"pool,omitempty"`
	Dataset    string            `json:"dataset,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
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
