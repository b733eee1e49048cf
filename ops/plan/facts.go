// Package plan decides. From a record and what the host showed it gives a
// verdict: the zone's state, and the steps or the wait that come next. It does
// no I/O: when it lacks a fact it asks for it, and is called again.
package plan

import (
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Fact is a set of things that can be read from the host.
type Fact uint

// Each fact fills the field of Facts with the same name.
const (
	Zones Fact = 1 << iota
	Links
	Storage
	Notes
	Owner
	Importable
	Strays
	Files
	Image
	Clock
	Dependencies
	Services
	Readback
	Users

	// Basics are the facts that every verdict rests on.
	Basics = Zones | Links | Storage | Notes
)

// Policy is the part of the settings that decisions depend on.
type Policy struct {
	RootPool    string
	LedgerPaths []string
	Templates   bool
	StopTimeout time.Duration
}

// Mode is what the running command is allowed or asked to do.
type Mode struct {
	// Purge lets a foreground rm destroy data.
	Purge bool
	// Retry gives an explicit launch one more try at what had given up.
	Retry bool
	// Import lets cleanup import a pool, as a start always may.
	Import bool
	// Verify compares properties even where they were found right before.
	Verify bool
	// Rehearse counts a dependency that would start as running.
	Rehearse bool
	// Cold judges the host as it will be after its next boot.
	Cold bool
}

// World is what all zones have in common.
type World struct {
	Ledger *ledger.State
	Boot   ledger.BootID
	Policy Policy
}

// Facts is all that is known of one record.
type Facts struct {
	World
	Mode   Mode
	Record *ledger.Record
	// Spec is the record's spec with every variable replaced.
	Spec spec.Zone

	// Known says which fields below were read; Failed, which reads failed.
	Known  Fact
	Failed map[Fact]error

	Zones      map[string]zonex.Zone
	Links      map[string]zonex.Link
	Storage    Pools
	Notes      ZoneNotes
	Owner      string
	Importable []zfsx.Importable
	// Strays maps an unmounted dataset to a file that lies under its mountpoint.
	Strays       map[string]string
	Files        MissingFiles
	Image        ImageID
	Clock        ClockState
	Dependencies []Dependency
	Services     map[names.FMRI]smfx.Status
	Readback     Readings
	Users        []Use
}

// NewFacts starts with nothing read.
func NewFacts(world World, record *ledger.Record, mode Mode) *Facts {
	return &Facts{World: world, Mode: mode, Record: record, Spec: Expand(record.Intent)}
}

// Secrets are the values to mask in all that concerns the zone.
func (f *Facts) Secrets() []string { return append(f.Spec.Secrets(), f.Record.OldSecrets...) }

// Forget makes the planner ask for these facts again.
func (f *Facts) Forget(facts Fact) { f.Known &^= facts }

// Expand gives a record's spec with its placement filled in.
func Expand(in ledger.Intent) spec.Zone {
	if IsSet(in) {
		return in.Spec
	}
	data := make(map[string]string, len(in.Volumes))
	for _, volume := range in.Volumes {
		data[volume.Name] = volume.Dataset
	}
	return in.Spec.Expand(spec.Bindings{Name: in.Name, Pool: in.Pool.Name, Index: in.Index, Data: data, NICs: in.Links})
}

// Pools is the imported pools, and the datasets of those that were asked for.
type Pools struct {
	Imported []zfsx.Pool
	Listings map[string]Listing
}

// Listing is a pool's datasets, or why they are unknown.
type Listing struct {
	Tree *zfsx.Tree
	Err  error
}

// MissingFiles are the host paths that a start needs and that are not there.
type MissingFiles struct {
	Images, Mounts []string
	Baseline       bool
}

// ImageID identifies what an omicron1 install would produce.
type ImageID struct {
	// Digest covers the images; Key covers the baseline and host build too.
	Digest, Key string
}

// ClockState is the answer of the time_check command.
type ClockState struct {
	Synced bool
	Why    string
}

// Dependency is the state of one name in a spec's after.
type Dependency struct {
	Name string
	// Obstacle is empty if it is running.
	Obstacle string
	// Coming marks one that some command is bringing up now; Stuck, one that no replay will.
	Coming, Stuck bool
}

// Readings is what SMF and ZFS hold of the properties that a spec sets.
type Readings struct {
	Services map[names.FMRI]Reading
	Datasets map[string]map[string]zfsx.Setting
}

// Reading is an instance's properties. Own and Composed are read only where
// the running snapshot cannot settle the question.
type Reading struct {
	Absent                 bool
	Running, Own, Composed smfx.Properties
}

// Use is a zone's claim on a dataset or a host path.
type Use struct {
	Zone, Dataset, Path string
}

// ZoneNotes is what this boot has seen of a zone.
type ZoneNotes struct {
	// Now is the host's uptime when the notes were read.
	Now      time.Duration
	Life     Life
	Verified Verified
}

// Life is noted under the zone's lock.
type Life struct {
	Of     Tenure `json:"of"`
	Booted bool   `json:"booted,omitempty"`
	// Deaths are the uptimes at which the zone was found dead and booted again.
	Deaths []time.Duration `json:"deaths,omitempty"`
	// Owed are the services that must restart before the zone counts as running.
	Owed []names.FMRI `json:"owed,omitempty"`
}

// Tenure tells one making of a zone from another under the same name.
type Tenure struct {
	ID          ledger.ID `json:"id"`
	Incarnation uint64    `json:"incarnation"`
}

// Verified says that one boot of a zone was seen running with one revision of
// its spec, which spares later commands the read-back.
type Verified struct {
	Of       Tenure `json:"of"`
	ZoneID   int    `json:"zone_id"`
	Revision uint64 `json:"revision"`
}

// Tenure is that of the record as it stands.
func (f *Facts) Tenure() Tenure { return Tenure{f.Record.ID, f.Record.Incarnation} }

// Verification is the note that a running verdict earns.
func (f *Facts) Verification() Verified {
	return Verified{f.Tenure(), f.Zones[f.Record.Name].ID, f.Record.Revision}
}

// HasBeenUp reports whether this boot of the zone was ever seen running.
func (f *Facts) HasBeenUp() bool {
	seen := f.Notes.Verified
	return seen.Of == f.Tenure() && seen.ZoneID == f.Zones[f.Record.Name].ID
}

// NewReadings is ready to be filled.
func NewReadings() Readings {
	return Readings{map[names.FMRI]Reading{}, map[string]map[string]zfsx.Setting{}}
}

// Reboot takes from the facts what a host reboot takes from the zone.
func (f *Facts) Reboot() {
	f.Notes = ZoneNotes{}
	zone, exists := f.Zones[f.Record.Name]
	f.Zones = map[string]zonex.Zone{}
	if exists && f.Ledger.Host != ledger.Sled {
		if zone.State.InKernel() {
			zone.State = zonex.Installed
		}
		f.Zones[zone.Name] = zone
	}
	links := map[string]zonex.Link{}
	for _, nic := range f.Spec.NICs {
		if link, ok := f.Links[nic.Over]; ok {
			links[nic.Over] = link
		}
	}
	f.Links = links
}
