package plan

import "github.com/sledctl/sledctl/ledger"

// Kind is what a step does, worded to stand before its target.
type Kind string

// The steps. Each is safe to plan again after a crash at any point in it.
const (
	Place           Kind = "place"
	ImportPool      Kind = "import pool"
	Mount           Kind = "mount"
	CreateContainer Kind = "create parent"
	BuildTemplate   Kind = "install template"
	CreateDataset   Kind = "create"
	CloneRoot       Kind = "clone root"
	CreateLink      Kind = "create link"
	SetMTU          Kind = "set the MTU of"
	Configure       Kind = "configure"
	Install         Kind = "install"
	Attach          Kind = "attach"
	WriteProfile    Kind = "write the SMF profile"
	MarkReady       Kind = "mark ready"
	RecordMade      Kind = "record the data"
	Boot            Kind = "boot"
	TuneDataset     Kind = "set properties of"
	TuneService     Kind = "configure service"
	RestartService  Kind = "restart"
	EnableService   Kind = "enable"
	DisableService  Kind = "disable"
	Shutdown        Kind = "shut down"
	Halt            Kind = "halt"
	UnmountZone     Kind = "unmount the zone"
	SaveLogs        Kind = "save logs"
	Uninstall       Kind = "uninstall"
	DeleteZone      Kind = "delete the configuration"
	DeleteLink      Kind = "delete link"
	Destroy         Kind = "destroy"
	RecordFreed     Kind = "record the cleanup"
	Forget          Kind = "forget"
	// LookAgain ends a run of steps: those after it are a forecast, and are
	// planned afresh, so that nothing is destroyed on an old observation.
	LookAgain Kind = "look again"
)

// Step is one idempotent piece of work.
type Step struct {
	Kind Kind
	// Target is a pool, dataset, link or FMRI; empty for the zone itself.
	Target string
	Pool   ledger.Pool
	// Path is where Target is, or will be, mounted.
	Path string
	// Recursive lets a destroy take what was seen below Target. Without it, ZFS
	// itself refuses if anything has appeared there since.
	Recursive bool
	// Properties are set as a dataset is made.
	Properties map[string]string
}

// Stage is steps that do not depend on one another.
type Stage []Step

func (s Step) String() string {
	if s.Target == "" {
		return string(s.Kind)
	}
	return string(s.Kind) + " " + s.Target
}

func only(kind Kind) Stage { return Stage{{Kind: kind}} }
