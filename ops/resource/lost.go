package resource

import (
	"slices"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
)

// LostState is the refusal that a stopped zone's state would meet at its next start. A pool that is away proves nothing.
func LostState(f *facts.Zone) *facts.Obstacle {
	for _, at := range facts.Owned(f.Record.Intent) {
		switch _, away := f.Storage.Tree(at.Pool); {
		case away != nil, f.Held(at) != nil, at.Dataset == f.Record.Root && f.Spec.Root == spec.Disposable:
		case f.Storage.Dataset(at) != nil:
			return facts.Conflict("dataset", at.Dataset)
		case slices.Contains(f.Record.Made, at.Dataset) && slices.Contains(stateInUse(f), at):
			return lost(f, at.Dataset)
		}
	}
	return nil
}
