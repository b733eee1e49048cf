package ops

import (
	"context"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
)

// refuseDiskChanges compares each VM's new spec with the disks that it has.
func refuseDiskChanges(ctx context.Context, s *engine.Session, preview *facts.Draft, since time.Time) error {
	refused := map[string]*facts.Obstacle{}
	for name := range preview.Touched {
		old, next := preview.Before.Records[name], preview.Record(name)
		if old == nil || old.Root == "" || old.Revision == next.Revision || len(next.Spec.Disks) == 0 {
			continue
		}
		storage, err := s.Look.StorageFor(ctx, preview.World, []ledger.Intent{old.Intent}, since)
		if err != nil {
			return unknown(err)
		}
		if o := plan.DiskChange(old, next.Spec, storage); o != nil {
			refused[name] = o
		}
	}
	return refusals(refused)
}
