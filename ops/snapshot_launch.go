package ops

import (
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
)

// snapshotFirst has each zone with state that a launch changes, itself or through its set, take a snapshot before that.
func snapshotFirst(s *engine.Session, d *facts.Draft, selected []string) error {
	changes := func(name string) bool {
		old, now := d.Before.Records[name], d.Record(name)
		return old != nil && (old.Revision != now.Revision || old.Epoch != now.Epoch || now.Rollout != nil && old.Rollout == nil)
	}
	refused, label := map[string]*facts.Obstacle{}, freeLabel(d.Before, s.Began)
	for _, name := range facts.Union(selected, nil) {
		old := d.Before.Records[name]
		if old == nil || !changes(name) && !changes(old.Set) || facts.IsSet(old.Intent) || len(withState(s, []*ledger.Record{old})) == 0 {
			continue
		}
		if in, o := withSnapshot(d.Record(name), facts.Moment(old.Intent, label, ledger.SnapshotDue)); o != nil {
			refused[name] = o
		} else {
			d.Put(in)
		}
	}
	return refusals(refused)
}
