// Package facts owns the values that decisions are made from: a record, what the
// host showed of it, and the obstacle that stands in its way. It also fixes the
// names and tags that sledctl stores on a host. It does no I/O.
package facts

import (
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Kind is a set of things that can be read from the host.
type Kind uint64

// Each kind fills the field of Zone with the same name.
const (
	Zones Kind = 1 << iota
	Storage
	Config
	Notes
	Links
	Routes
	PersistentLinks
	AllStorage
	Importable
	Keys
	Strays
	Snapshots
	Bookmarks
	Users
	Paths
	Image
	ImageFiles
	Build
	BootEnvironment
	Clock
	Dependencies
	Dependents
	Services
	Readback
	Holdups
	Initless
	Unbooted
	Network
	Lacks
	Unready
	Diagnosis
	Activity

	// Basics are what every verdict on a zone rests on.
	Basics = Zones | Storage | Config | Notes
	// Inside are read from the zone's processes, or by running commands in it.
	Inside = Initless | Unbooted | Network | Lacks | Unready
)

// Actor is who a verdict is for.
type Actor int

const (
	// Viewer only reports, as status does.
	Viewer Actor = iota
	// Operator typed a command that names the zone.
	Operator
	// Replayer starts and frees zones unattended, and keeps off paused ones.
	Replayer
	// Collector is a Replayer that never starts a zone.
	Collector
	// Dependent asks only whether the zone serves.
	Dependent
)

// Unattended reports whether nobody is there to have asked for this zone.
func (a Actor) Unattended() bool { return a == Replayer || a == Collector }

// Mode is what the running command is allowed or asked to do.
type Mode struct {
	Actor Actor
	// Purge lets a foreground rm destroy data.
	Purge bool
	// Retry gives an explicit launch one more try at what had given up.
	Retry bool
	// Verify compares properties even where they were found right before.
	Verify bool
	// Explain gathers the evidence of a failure that is not recorded.
	Explain bool
	// Forecast counts a dependency that would start as running.
	Forecast bool
	// Cold judges the host as it will be after its next boot.
	Cold bool
	// Rollback refuses a zone whose images are gone, where a launch would wait for them.
	Rollback bool
}

// State is how a zone stands against its record.
type State string

// The states, as status prints them.
const (
	// Running: every declared service is online with the spec's values.
	Running State = "running"
	// Starting: steps are due, or SMF is still bringing services up.
	Starting State = "starting"
	// Waiting: a need is unmet, and nothing is tried until it is.
	Waiting State = "waiting"
	// Failed: something went wrong, and the zone is left as it is.
	Failed State = "failed"
	// Stopping: cleanup is pending.
	Stopping State = "stopping"
	// Stopped: the zone is down.
	Stopped State = "stopped"
	// Released: the zone is no longer sledctl's.
	Released State = "released"
)

// Phrase words the state to follow a zone's name.
func (s State) Phrase() string {
	if s == Failed {
		return "has failed"
	}
	return "is " + string(s)
}

// Policy is the part of the settings that decisions depend on.
type Policy struct {
	RootPool    string
	LedgerPaths []string
	ImportDirs  []string
	Templates   bool
	// ServiceTimeout bounds the time from a boot or a change to services online.
	StopTimeout, ServiceTimeout time.Duration
}

// World is what all zones have in common.
type World struct {
	Ledger *ledger.State
	Boot   ledger.BootID
	Policy Policy
	// Doubted means that this boot has not seen every copy of the ledger, so that its intent may be old.
	Doubted bool
}

// Zone is all that is known of one record.
type Zone struct {
	World  World
	Mode   Mode
	Record *ledger.Record
	// Spec is the record's spec with every variable replaced.
	Spec  spec.Zone
	Brand brand.Brand
	// Waited is how long this command has waited for the zone's services.
	Waited time.Duration
	// Wary looks for snapshots before a disposable root is destroyed, where otherwise ZFS is left to object.
	Wary bool
	// Imported says that the zone's manifest import has just been seen to end.
	Imported bool

	// Known says which fields below were read; Failed, which reads failed.
	Known  Kind
	Failed map[Kind]error

	Zones map[string]zonex.Zone
	// Storage has the pools that the record uses or may come to use, and AllStorage every pool.
	Storage, AllStorage Pools
	// Config is that of the zone with the record's name, and zero without one.
	Config zonecfg.Config
	Notes  ZoneNotes
	Links  map[string]zonex.Link
	// PersistentLinks are those that outlast a reboot.
	PersistentLinks map[string]zonex.Link
	// Routes maps each NIC with over: auto to the link that its address is reached by.
	Routes     map[string]string
	Importable []zfsx.Importable
	// Keys has those that AskKey has named, by dataset.
	Keys map[string]Key
	// Strays maps an unmounted dataset to a file that lies under its mountpoint.
	Strays map[string]string
	// Snapshots are those of the record's datasets, and of all below them.
	Snapshots []*zfsx.Dataset
	// Bookmarks are those of its state.
	Bookmarks []zfsx.Bookmark
	// Users are other zones' claims on the record's datasets.
	Users []Use
	Paths HostPaths
	Image ImageID
	// ImageFiles has each of DueImages.
	ImageFiles map[spec.Image]ImageFile
	// Build names the OS build that the host runs.
	Build string
	// BootEnvironment is the uuid of the host's, or "" where it has none.
	BootEnvironment string
	Clock           ClockState
	// Dependencies are the names in after; Dependents, the zones that must stop first.
	Dependencies, Dependents []Dependency
	Services                 map[names.FMRI]smfx.Status
	Readback                 Readings
	// Holdups maps an offline service to the dependency that keeps it so.
	Holdups map[names.FMRI]Holdup
	// Initless means that the brand's starter is still there.
	Initless bool
	// Unbooted says why the zone cannot be provisioned yet, and Unready how its ready line failed; "" if all is well.
	Unbooted, Unready string
	Network           NetworkGap
	Lacks             Shortfall
	// Diagnosis is SMF's account of what is not online, and the ends of the logs that may say why.
	Diagnosis string
	Activity  Work
}

// New starts with nothing read.
func New(world World, record *ledger.Record, mode Mode) *Zone {
	return &Zone{World: world, Mode: mode, Record: record, Spec: Expand(record.Intent), Brand: brand.Of(record.Spec.Brand)}
}

// Name is the zone's.
func (f *Zone) Name() string { return f.Record.Name }

// Listed is the zone as zoneadm has it; its state is empty if there is none.
func (f *Zone) Listed() zonex.Zone { return f.Zones[f.Record.Name] }

// Secrets are the values to mask in all that concerns the zone.
func (f *Zone) Secrets() []string { return append(f.Spec.Secrets(), f.Record.OldSecrets...) }

// Mask hides the zone's secrets in a text.
func (f *Zone) Mask(text string) string {
	if text == "" {
		return ""
	}
	return run.Mask(text, f.Secrets())
}

// Forget makes the planner ask for these facts again.
func (f *Zone) Forget(kinds Kind) {
	// A zone that has booted seldom asks for the links again, and each in a crowd would hold a listing of its own.
	if f.Known &^= kinds; kinds&Links != 0 {
		f.Links = nil
	}
}

// Fail notes that a fact could not be read.
func (f *Zone) Fail(kind Kind, err error) {
	if f.Failed == nil {
		f.Failed = map[Kind]error{}
	}
	f.Failed[kind] = err
}

// Ask objects unless all these facts were read, and read well.
func (f *Zone) Ask(kinds Kind) *Obstacle {
	if missing := kinds &^ f.Known; missing != 0 {
		return &Obstacle{Kind: Unread, Watch: missing}
	}
	for kind := range kinds.Each {
		if err := f.Failed[kind]; err != nil {
			return Wait(NeedHost, kind, "the host's state is unknown: %v", err).Advise("sledctl doctor")
		}
	}
	return nil
}

// HostPaths is what a start needs of the host's files. All but Mounts name what is missing.
type HostPaths struct {
	Images          []string
	Baseline, Brand bool
	// EmptyRoot means that the zonepath holds no files.
	EmptyRoot bool
	Mounts    map[string]MountSource
}

// MountSource is a host path that a zone loops in.
type MountSource struct {
	// Real is the path with its symlinks resolved, as far as it exists.
	Real           string
	Missing, Empty bool
}

// ImageID identifies what an install from layers would produce.
type ImageID struct {
	// Digests are the images' own. Digest covers them all; Key covers the baseline and host build too.
	Digests     []string
	Digest, Key string
	// Platform is what Key covers beside the images.
	Platform []string
	// Gone means that the zone is pinned to contents that its image files no longer hold.
	Gone bool
}

// ClockState is the answer of the time check.
type ClockState struct {
	Synced bool
	Why    string
}

// Dependency is the state of a zone or set that another has to wait for.
type Dependency struct {
	Name string
	// Problem is empty if there is nothing to wait for. Cause is the reason at the root of it.
	Problem, Cause string
	Outlook        Outlook
	Down           Down
}

// Down is why a dependency does not run, where that changes what others do about it. It is zero otherwise.
type Down int

const (
	// DownOnPurpose is a zone that is not meant to run, whatever else is wrong with it.
	DownOnPurpose Down = iota + 1
	// DownFailed is one that is meant to run, and has failed.
	DownFailed
	// DownWithPool is one that waits for a pool which is not there.
	DownWithPool
)

// Use is a zone's claim on a dataset or a host path.
type Use struct {
	Zone, Dataset, Path string
}

// Reboot takes from the facts what a host reboot takes from the zone.
func (f *Zone) Reboot() {
	f.Notes = ZoneNotes{}
	zone, exists := f.Zones[f.Name()]
	f.Zones = map[string]zonex.Zone{}
	if f.World.Ledger.Host == ledger.Sled {
		f.Config = zonecfg.Config{}
		links := map[string]zonex.Link{}
		for name, link := range f.Links {
			if !IsGeneratedLink(name) {
				links[name] = link
			}
		}
		f.Links = links
	} else if exists {
		if zone.State.InKernel() {
			zone.State = zonex.Installed
		}
		f.Zones[zone.Name] = zone
	}
}

// Each yields the single kinds in a set.
func (kinds Kind) Each(yield func(Kind) bool) {
	for kind := Kind(1); kind <= kinds; kind <<= 1 {
		if kinds&kind != 0 && !yield(kind) {
			return
		}
	}
}
