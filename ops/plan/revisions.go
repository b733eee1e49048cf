package plan

import (
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
)

// MostRevisions is how many a record keeps, with its present one.
const MostRevisions = 10

// Present is the revision that a record has now.
func Present(in ledger.Intent) ledger.Revision {
	return ledger.Revision{Number: in.Revision, Spec: in.Spec, Digests: in.Digests}
}

// Revisions lists those that a record keeps, oldest first.
func Revisions(in ledger.Intent) []ledger.Revision {
	return append(slices.Clip(in.Earlier), Present(in))
}

// FindRevision returns the one with that number, if the record keeps it.
func FindRevision(in ledger.Intent, number uint64) (ledger.Revision, bool) {
	for _, revision := range Revisions(in) {
		if revision.Number == number {
			return revision, true
		}
	}
	return ledger.Revision{}, false
}

// Previous is the revision before the last change. A rollback is no change, so that it can be repeated.
func Previous(in ledger.Intent) (ledger.Revision, bool) {
	switch {
	case in.Rollout != nil:
		return FindRevision(in, in.Rollout.From)
	case in.Restores != 0:
		return Present(in), true
	case len(in.Earlier) == 0:
		return ledger.Revision{}, false
	}
	return in.Earlier[len(in.Earlier)-1], true
}

// Retained lists the revisions whose templates gc leaves: the present one, the
// one before it, the one that a roll-out started from, and those of snapshots.
func Retained(state *ledger.State, in ledger.Intent) []ledger.Revision {
	retained := []ledger.Revision{Present(in)}
	for _, snapshot := range in.Snapshots {
		retained = append(retained, revisionOf(snapshot))
	}
	if set := state.Records[in.Set]; set != nil {
		return append(retained, Retained(state, set.Intent)...)
	}
	if previous, ok := Previous(in); ok {
		retained = append(retained, previous)
	}
	return append(retained, in.Earlier[max(len(in.Earlier)-1, 0):]...)
}

// succeed makes in the revision after old. A set keeps its members' revisions.
func succeed(in *ledger.Intent, old ledger.Intent) {
	if in.Revision, in.Restores = old.Revision+1, 0; in.Set != "" {
		return
	}
	if in.Earlier = Revisions(old); len(in.Earlier) >= MostRevisions {
		oldest := slices.IndexFunc(in.Earlier, func(r ledger.Revision) bool { return old.Rollout == nil || r.Number != old.Rollout.From })
		in.Earlier = slices.Delete(in.Earlier, oldest, oldest+1)
	}
}

// keepingData is an earlier spec as a record can return to it with its data whole:
// renamed data gets its name back, and no disk shrinks.
func keepingData(earlier, present spec.Zone) spec.Zone {
	earlier.Data, earlier.Disks = slices.Clone(earlier.Data), slices.Clone(earlier.Disks)
	// A root that has given up its zonepath may have moved since.
	if earlier.Zonepath != "" && present.Zonepath == "" {
		earlier.Zonepath, earlier.Pool = "", present.Pool
	}
	for _, data := range present.Data {
		i := slices.IndexFunc(earlier.Data, func(d spec.Data) bool { return d.Name == data.Was })
		if i >= 0 && !slices.ContainsFunc(earlier.Data, func(d spec.Data) bool { return d.Name == data.Name }) {
			earlier.Data[i].Was = data.Name
		}
	}
	for _, disk := range present.Disks {
		if i := slices.IndexFunc(earlier.Disks, func(d spec.Disk) bool { return d.Name == disk.Name && d.Dataset == "" }); i >= 0 {
			earlier.Disks[i].SizeBytes = max(earlier.Disks[i].SizeBytes, disk.SizeBytes)
		}
	}
	return earlier
}

// target is the spec that the record is to have.
func (how Relaunch) target(old ledger.Intent) spec.Zone {
	switch {
	case how.set != nil:
		return how.set.Spec
	case how.Back != nil:
		return keepingData(how.Back.Spec, old.Spec)
	case how.Spec != nil:
		return *how.Spec
	}
	return old.Spec
}

// images returns the digests that the record is to have, and whether it is held to them.
func (how Relaunch) images(old ledger.Intent, next spec.Zone, afresh bool) (digests []string, pinned bool) {
	switch {
	case how.set != nil:
		return how.set.Digests, how.set.Pinned
	case how.Back != nil && how.Back.Digests != nil:
		return how.Back.Digests, next.Root == spec.Disposable && !slices.Equal(how.Files, how.Back.Digests)
	case !slices.Equal(old.Spec.Images, next.Images):
		return how.Files, false
	case how.Files == nil || next.Root == spec.Keep:
	// A record with no digests gets them only with some other change.
	case afresh && !old.Pinned, how.Replace && (afresh || old.Digests != nil):
		return how.Files, false
	}
	return old.Digests, old.Pinned
}

// WithDigests gives a zone, or a set and its members, the digests that they lack, if the launch changes them anyway. So
// the revision that ends can be returned to. roots has what each zone's root was made from.
func (how Relaunch) WithDigests(d *facts.Draft, record *ledger.Record, roots map[string][]string) *ledger.Record {
	if len(roots) == 0 || !how.Afresh && spec.Diff(record.Spec, how.target(record.Intent)) == "" && !how.hasOldImage(d.World, record) {
		return record
	}
	for _, zone := range append(facts.Members(d.World.Ledger, record.Name), record) {
		for _, name := range []string{zone.Name, record.Name} {
			if digests := roots[zone.Name]; digests != nil && d.Record(name).Digests == nil {
				d.Edit(name, func(r *ledger.Record) { r.Digests = digests })
			}
		}
	}
	return d.Record(record.Name)
}

// hasOldImage reports whether the launch replaces the zone, or one of the set's, for its images' sake.
func (how Relaunch) hasOldImage(world facts.World, record *ledger.Record) bool {
	wanted := how.Files
	if how.Back != nil && how.Back.Digests != nil {
		wanted = how.Back.Digests
	}
	switch _, away := how.Storage.Tree(record.Pool); {
	case wanted == nil || !how.Replace && how.Back == nil || record.Spec.Root == spec.Keep:
		return false
	case facts.IsSet(record.Intent):
		return slices.ContainsFunc(facts.Members(world.Ledger, record.Name), func(m *ledger.Record) bool { return how.hasOldImage(world, m) })
	case away != nil:
		return record.Digests != nil && !slices.Equal(record.Digests, wanted)
	}
	return HasOldImage(world, record, how.Storage, facts.ImageID{}.With(wanted))
}

// unreplaced returns the epoch that still has the revision to go back to, if its replacement never began.
func (how Relaunch) unreplaced(record *ledger.Record) (epoch uint64, ok bool) {
	if how.Unapplied != nil || how.Back != nil && lacksAddedService(record, how.target(record.Intent)) {
		return record.Epoch, true
	}
	seen := how.LastSeen[record.Name]
	stamp, ready := facts.StampOf(how.Storage.Dataset(facts.RootPlace(record.Intent)))
	return stamp.Epoch, how.Back != nil && ready && stamp.Epoch < record.Epoch &&
		seen.Of == facts.Epoch{ID: record.ID, Number: stamp.Epoch} && seen.Revision == how.Back.Number
}
