package plan

import (
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
)

// Restored returns the record with a snapshot's spec and images, on a new epoch, and wanting to run
// only if it did. files are the digests of what those images' files hold now.
func Restored(world facts.World, old *ledger.Record, snapshot ledger.Snapshot, files []string) (ledger.Record, *facts.Obstacle) {
	if old.Want == ledger.Removed {
		return *old, facts.Refuse("it is being removed")
	}
	record, o := Relaunch{Back: new(revisionOf(snapshot)), Afresh: true, Files: files}.Apply(world, old)
	if o != nil {
		return record, facts.Refuse("it cannot return to the spec of snapshot %s: %s", snapshot.Label, o.Reason)
	}
	if set := world.Ledger.Records[old.Set]; set != nil {
		record.Revision = max(record.Revision, set.Revision)
	}
	if facts.IsSet(old.Intent) {
		record.Rollout = nil
	} else {
		record.Restoring = snapshot.Label
	}
	return record, nil
}

func revisionOf(snapshot ledger.Snapshot) ledger.Revision {
	return ledger.Revision{Number: snapshot.Revision, Spec: snapshot.Spec, Digests: snapshot.Digests}
}
