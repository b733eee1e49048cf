package plan

import (
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
)

// Restored returns the record with a snapshot's spec, on a new incarnation, and wanting to run only if it did.
func Restored(world facts.World, old *ledger.Record, snapshot ledger.Snapshot) (ledger.Record, *facts.Obstacle) {
	if old.Want == ledger.Removed {
		return *old, facts.Refuse("it is being removed")
	}
	record, o := Relaunch{Spec: &snapshot.Spec, Replace: true, Afresh: true}.Apply(world, old)
	if o != nil {
		return record, facts.Refuse("it cannot return to the spec of snapshot %s: %s", snapshot.Label, o.Reason)
	}
	record.Want, record.Launches, record.LaunchBoot, record.Grace = old.Want, old.Launches, old.LaunchBoot, old.Grace
	if !facts.IsSet(old.Intent) {
		record.Restoring = snapshot.Label
	}
	return record, nil
}
