package plan_test

import (
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
)

func TestARestoreReturnsToTheSnapshotsSpec(t *testing.T) {
	h := New(HasData, Up)
	then := ledger.Snapshot{Label: "before", Revision: 1, Spec: h.Record.Spec}
	h.Record.Spec.Ready, h.Record.Revision = "true", 2

	record, o := plan.Restored(h.World, h.Record, then, nil)
	if o != nil || record.Spec.Ready != "" || record.Restoring != "before" || record.Epoch <= h.Record.Epoch {
		t.Errorf("got %+v, %+v", record.Intent, o)
	}
	h.Record.Want = ledger.Removed
	if _, o := plan.Restored(h.World, h.Record, then, nil); !o.Is(facts.Unsafe) {
		t.Errorf("a zone that is being removed: %+v", o)
	}
}

func TestOnlyADisposableRootHasAnOldImage(t *testing.T) {
	for name, row := range map[string]struct {
		host   Change
		digest string
		old    bool
	}{
		"other contents":   {Up, "other", true},
		"the same":         {Up, "digest", false},
		"unknown contents": {Up, "", false},
		"a kept root":      {All(Kept, Up), "other", false},
		"being replaced":   {All(Up, Replaced), "other", false},
	} {
		h := New(row.host)
		if got := plan.HasOldImage(h.World, h.Record, h.Storage, facts.ImageID{Digest: row.digest}); got != row.old {
			t.Errorf("%s: %t", name, got)
		}
	}
}
