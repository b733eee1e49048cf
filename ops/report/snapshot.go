package report

import (
	"time"

	"github.com/sledctl/sledctl/ledger"
)

// Snapshot is one snapshot of one zone.
type Snapshot struct {
	Zone  string               `json:"zone"`
	Label string               `json:"label"`
	State ledger.SnapshotState `json:"state"`
	// Problem says why a taken snapshot is not whole, or cannot be seen.
	Problem  string    `json:"problem,omitempty"`
	Revision uint64    `json:"revision"`
	Created  time.Time `json:"created,omitzero"`
	// UsedBytes is what it alone holds.
	UsedBytes uint64 `json:"used_bytes"`
	// Parts are its ZFS snapshots.
	Parts []string `json:"parts,omitempty"`
	// Steps are given by a dry run.
	Steps []Forecast `json:"steps,omitempty"`
}

// SnapshotDestroyed is the state of one that has just left the ledger.
const SnapshotDestroyed ledger.SnapshotState = "destroyed"
