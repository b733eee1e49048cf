package ledger

import "github.com/sledctl/sledctl/spec"

// Snapshot is one moment of a zone's state. ZFS has its time.
type Snapshot struct {
	Label string        `json:"label"`
	State SnapshotState `json:"state"`
	// Spec and Digests are those of the record's revision at that moment.
	Revision uint64    `json:"revision"`
	Spec     spec.Zone `json:"spec"`
	Digests  []string  `json:"digests,omitempty"`
	// Parts are the datasets that it covers, once it is taken.
	Parts []SnapshotPart `json:"parts,omitempty"`
}

// SnapshotState is how far a snapshot has come.
type SnapshotState string

// A due snapshot is taken before the zone next changes. An incomplete one is
// being taken or destroyed, or was when its command was cut short.
const (
	SnapshotDue        SnapshotState = "due"
	SnapshotIncomplete SnapshotState = "incomplete"
	SnapshotTaken      SnapshotState = "taken"
)

// SnapshotPart is a dataset in a snapshot; the GUID is its identity.
type SnapshotPart struct {
	Dataset string `json:"dataset"`
	GUID    uint64 `json:"guid,string"`
	// Active is a boot environment's own mark, which zfs rollback does not put back.
	Active string `json:"active,omitempty"`
}
