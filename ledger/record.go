package ledger

import (
	"time"

	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// ID is 32 random hex digits that name a ledger or a record in ownership tags.
type ID string

// BootID names one boot of the host.
type BootID string

// HostKind decides the default brand and which pools may hold zones.
type HostKind string

// A sled has M.2 and U.2 pools; any other host is plain.
const (
	Sled  HostKind = "sled"
	Plain HostKind = "plain"
)

// Want is what the operator last asked for.
type Want string

// A removed record stays until all that it made is gone or given up.
const (
	Running Want = "running"
	Stopped Want = "stopped"
	Removed Want = "removed"
	// Released is never stored: it is how a record that is removed by Release is reported.
	Released Want = "released"
)

// Disposal is what rm was told to do with data and a kept root.
type Disposal string

// Purge destroys them; KeepData leaves them and gives up on an absent pool.
const (
	Purge    Disposal = "purge"
	KeepData Disposal = "keep-data"
	// Release leaves the whole zone, as an ordinary one.
	Release Disposal = "release"
)

// Record is all that the ledger holds of one zone or set.
type Record struct {
	Intent   `json:"intent"`
	Progress `json:"progress,omitzero"`
}

// Intent is what was asked for, with every name fixed. A change to it advances
// the ledger's generation. It holds no wall-clock time, so that two copies that
// make the same change apart still agree.
type Intent struct {
	Name string `json:"name"`
	ID   ID     `json:"id"`
	Want Want   `json:"want"`
	// Spec still holds the variables that placement decides.
	Spec spec.Zone `json:"spec"`
	// Revision counts changes of Spec.
	Revision uint64 `json:"revision"`
	// Digests are the SHA-256 of each of Spec's images when this revision was launched, or what stands for them.
	Digests []string `json:"digests,omitempty"`
	// Pinned holds the zone to Digests, whatever the files hold now.
	Pinned bool `json:"pinned,omitempty"`
	// Restores is the number of the revision that this one has returned to, if a rollback made it.
	Restores uint64 `json:"restores,omitempty"`
	// Earlier are the revisions before this one, oldest first. A set keeps its members'.
	Earlier []Revision `json:"earlier,omitempty"`
	// Epoch counts the times the zone was to be made afresh.
	Epoch uint64 `json:"incarnation"`
	// Launches counts the moves to Running; LaunchBoot is the boot of the last.
	Launches   uint64 `json:"launches"`
	LaunchBoot BootID `json:"launch_boot,omitempty"`

	// Pool and Root are empty until the zone is placed.
	Pool    Pool     `json:"pool,omitzero"`
	Root    string   `json:"root,omitempty"`
	Volumes []Volume `json:"volumes,omitempty"`
	// Links maps a NIC of the spec to its VNIC.
	Links map[string]string `json:"links,omitempty"`
	// MACs maps a NIC to the address that its link had when it was adopted.
	MACs map[string]string `json:"macs,omitempty"`
	// Moves maps a root or volume to the name that its dataset had before.
	Moves map[string]string `json:"moves,omitempty"`
	// OldLinks are VNICs of earlier specs that may still exist.
	OldLinks []string `json:"old_links,omitempty"`
	// OldSecrets are the latest secrets of earlier specs, which logs may still hold.
	OldSecrets []string `json:"old_secrets,omitempty"`
	// Retired holds what earlier specs set and this one does not.
	Retired spec.Retired `json:"retired,omitzero"`

	// Snapshots are those that were asked for, oldest first.
	Snapshots []Snapshot `json:"snapshots,omitempty"`
	// Restoring is the label of the one that the zone's state must return to before it boots.
	Restoring string `json:"restoring,omitempty"`

	// Grace is how long a zone with state may take to shut down; nil means the
	// default, and zero halts it at once.
	Grace    *time.Duration `json:"grace,omitempty"`
	Disposal Disposal       `json:"disposal,omitempty"`
	Pause    *Pause         `json:"pause,omitempty"`
	// Autoboot has the host start the zone at boot once it is released.
	Autoboot bool `json:"autoboot,omitempty"`

	// Set and Index are those of a set's member.
	Set   string `json:"set,omitempty"`
	Index int    `json:"index,omitempty"`
	// MemberPools are a set's pools, in the order of their indexes.
	MemberPools []MemberPool `json:"seats,omitempty"`
	// Rollout is nil but while some of a set's members are still to get its revision.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Rollout is how far a change to a set has come.
type Rollout struct {
	// From is the number of the revision that a new member gets meanwhile.
	From uint64 `json:"from"`
	// Batch are the members that have the change, and are not yet known to run with it.
	Batch   []string `json:"batch,omitempty"`
	Pending []Turn   `json:"pending,omitempty"`
	// Halted says which member failed, and how. Only an operator's command goes on from there.
	Halted string `json:"halted,omitempty"`
}

// Turn is a member that a roll-out has not reached.
type Turn struct {
	Name string `json:"name"`
	// Afresh makes a new zone of it even if its spec does not call for one.
	Afresh bool `json:"afresh,omitempty"`
}

// Revision is a spec that a record once had.
type Revision struct {
	Number  uint64    `json:"number"`
	Spec    spec.Zone `json:"spec"`
	Digests []string  `json:"digests,omitempty"`
}

// Pool names a pool; the GUID is its identity.
type Pool struct {
	Name string `json:"name"`
	GUID uint64 `json:"guid,string"`
}

// Volume is a data dataset. It stays listed after the spec drops it.
type Volume struct {
	Name    string `json:"name"`
	Dataset string `json:"dataset"`
	Pool    Pool   `json:"pool"`
	Mount   string `json:"mount,omitempty"`
	// Attached marks a dataset that sledctl uses and does not own.
	Attached bool `json:"attached,omitempty"`
	// Disk marks a zvol, which the spec lists under disks.
	Disk bool `json:"disk,omitempty"`
}

// MemberPool is a pool that has an index in a set.
type MemberPool struct {
	Pool Pool `json:"pool"`
	// Excluded marks a pool whose member was removed.
	Excluded bool `json:"excluded,omitempty"`
}

// Pause keeps replay and gc off a zone.
type Pause struct {
	Reason string `json:"reason,omitempty"`
	By     string `json:"by,omitempty"`
}

// Progress is what came of the intent. A change to it leaves the generation
// alone, and copies that differ only in it are merged.
type Progress struct {
	// Made lists, sorted, the data datasets and kept root that have existed.
	// Copies merge by union, so that lost data is never made again empty.
	Made []string `json:"made,omitempty"`
	// Freed is the value of Launches when cleanup was last seen complete.
	Freed   uint64   `json:"freed,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	// Blocker names what last blocked cleanup.
	Blocker string `json:"debt,omitempty"`
	// Seeding is the value of Launches while an installer may have replaced the root's dataset with one that has no tag.
	Seeding uint64 `json:"seeding,omitempty"`
	// Aside lists, sorted, old roots that could not be destroyed and were renamed.
	Aside []string `json:"aside,omitempty"`
	// Extra is what the zone's configuration has held that no spec speaks of.
	Extra zonecfg.Config `json:"extra,omitzero"`
	// Dropped are the settings of earlier specs that the zone's configuration may still hold.
	Dropped []zonecfg.Key `json:"dropped,omitempty"`
	// SourcePools maps the source of a mount to the pool that last held it, unless the zone waits for that pool anyway.
	SourcePools map[string]Pool `json:"source_pools,omitempty"`
	// SourceDatasets maps it to the GUID of the dataset that last held it.
	SourceDatasets map[string]uint64 `json:"source_datasets,omitempty"`
	// Provisioned is what a kept root was last seen to hold in full.
	Provisioned Provisioned `json:"provisioned,omitzero"`
	// AdoptedSetup has a digest for each setup line that counts as run on the root that was adopted.
	AdoptedSetup []string `json:"adopted_setup,omitempty"`
	// Addressed says that a kept root may hold addresses that sledctl set from inside; Routers are the default routes.
	Addressed bool     `json:"addressed,omitempty"`
	Routers   []Router `json:"routers,omitempty"`
}

// Provisioned has digests of a spec's packages, its files and each of its setup lines.
type Provisioned struct {
	Packages string   `json:"packages,omitempty"`
	Files    string   `json:"files,omitempty"`
	Setup    []string `json:"setup,omitempty"`
}

// Router is the gateway of a default route inside a zone.
type Router struct {
	Link    string `json:"link"`
	Address string `json:"address"`
}

// Failure holds a zone as it is until an explicit launch or the next boot.
type Failure struct {
	Boot BootID    `json:"boot"`
	Time time.Time `json:"time"`
	// Reason is one line; Detail has the command, its stderr or a log's end.
	Reason string `json:"reason"`
	Detail string `json:"detail,omitempty"`
	// Live marks a failure of a zone that had already come up.
	Live bool `json:"live,omitempty"`
}

// SharedKind tells the kinds of dataset that belong to no one zone.
type SharedKind string

// A container is a parent such as POOL/zone; a template is an installed image; a
// kept dataset is one that `rm --keep-data` left on a pool. An image was fetched from
// a URL; an origin is the snapshot of another zone that a root was cloned from.
const (
	Container SharedKind = "container"
	Template  SharedKind = "template"
	Kept      SharedKind = "kept"
	Image     SharedKind = "image"
	Origin    SharedKind = "origin"
)

// Shared is a dataset of sledctl's that no record names. It counts as progress,
// and copies merge by union.
type Shared struct {
	Dataset string     `json:"dataset"`
	Kind    SharedKind `json:"kind"`
	Pool    Pool       `json:"pool"`
	// Zone is the scratch zone that installs a template.
	Zone string `json:"zone,omitempty"`
	// Design is that of a NewPool.
	Design *PoolDesign `json:"design,omitempty"`
}

// EventKind classes an entry of the history.
type EventKind string

// A request is what someone asked for, a command one that changed the host, and
// an outcome what became of a zone.
const (
	Request EventKind = "request"
	Command EventKind = "command"
	Outcome EventKind = "outcome"
)

// Event is one entry of the history. Seq orders events; Time may lie.
type Event struct {
	Seq    uint64        `json:"seq"`
	Boot   BootID        `json:"boot"`
	Time   time.Time     `json:"time"`
	Kind   EventKind     `json:"kind"`
	Who    string        `json:"who"`
	Zone   string        `json:"zone,omitempty"`
	Text   string        `json:"text"`
	Exit   int           `json:"exit"`
	Took   time.Duration `json:"took_ns,omitempty"`
	Stderr string        `json:"stderr,omitempty"`
}
