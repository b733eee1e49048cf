package facts

import (
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zfsx"
)

// SnapshotSuffix follows a dataset's name to give its part of a snapshot. Its form is stored on hosts.
func SnapshotSuffix(label string) string { return "@sledctl-" + label }

// SnapshotTag proves each part of a snapshot to be this record's.
func (f *Zone) SnapshotTag(label string) string { return f.Tag(SnapshotSuffix(label)) }

// LabelOf returns the label of a ZFS snapshot that is this record's, and else "".
func (f *Zone) LabelOf(snapshot *zfsx.Dataset) string {
	if _, label, ok := strings.Cut(snapshot.Name, SnapshotSuffix("")); ok && snapshot.Owner.Local && snapshot.Owner.Value == f.SnapshotTag(label) {
		return label
	}
	return ""
}

// PartsOf lists what the host has of one of the record's snapshots.
func (f *Zone) PartsOf(label string) []*zfsx.Dataset {
	return slices.DeleteFunc(slices.Clone(f.Snapshots), func(s *zfsx.Dataset) bool { return f.LabelOf(s) != label })
}

// SnapshotIndex returns the place of a label among a record's snapshots, or -1.
func SnapshotIndex(in ledger.Intent, label string) int {
	return slices.IndexFunc(in.Snapshots, func(s ledger.Snapshot) bool { return s.Label == label })
}

// WithoutSnapshots returns the record's snapshots but those with these labels.
func WithoutSnapshots(in ledger.Intent, labels ...string) (kept []ledger.Snapshot) {
	for _, snapshot := range in.Snapshots {
		if !slices.Contains(labels, snapshot.Label) {
			kept = append(kept, snapshot)
		}
	}
	return kept
}

// Moment is a snapshot, not yet taken, of the record as it stands.
func Moment(in ledger.Intent, label string, state ledger.SnapshotState) ledger.Snapshot {
	return ledger.Snapshot{Label: label, State: state, Revision: in.Revision, Spec: in.Spec, Digests: in.Digests}
}

// Covered lists the places of which a snapshot is taken: those that have held state, and that its spec or the record's uses.
func Covered(record *ledger.Record, snapshot ledger.Snapshot) []Place {
	wishes := slices.Concat(Wishes(record.Spec), Wishes(snapshot.Spec))
	return slices.DeleteFunc(Stateful(record.Intent), func(at Place) bool {
		inUse := at.Dataset == record.Root || slices.ContainsFunc(wishes, func(w Wish) bool {
			volume, _ := FindVolume(record.Intent, w.Name)
			return volume.Dataset == at.Dataset
		})
		return !inUse || !slices.Contains(record.Made, at.Dataset)
	})
}

// Family returns the record's dataset for a place, then what is the zone's below it: all under a volume,
// and the boot environments under a root.
func (f *Zone) Family(at Place) []*zfsx.Dataset {
	top := f.Held(at)
	if top == nil {
		return nil
	}
	tree, _ := f.Storage.Tree(at.Pool)
	return append([]*zfsx.Dataset{top}, slices.DeleteFunc(tree.Below(top.Name), func(d *zfsx.Dataset) bool {
		return at.Dataset == f.Record.Root && (!f.Brand.BootEnvironments || !Within(d.Name, path.Join(top.Name, "ROOT")))
	})...)
}

// HeldState lists the record's kept root and own volumes, as far as they are here.
func (f *Zone) HeldState() (held []*zfsx.Dataset) {
	for _, at := range Stateful(f.Record.Intent) {
		if dataset := f.Held(at); dataset != nil {
			held = append(held, dataset)
		}
	}
	return held
}
