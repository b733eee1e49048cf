package plan

import (
	"path"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
)

// Unhide mounts the parents that loading a key has left unmounted on a pool that no record uses, so that gc can see whether they are empty.
func (s Survey) Unhide(pool ledger.Pool) (chain step.Chain) {
	tree, _ := s.Storage.Tree(pool)
	mounted := map[string]bool{}
	for _, d := range tree.All() {
		ours := s.World.Ledger.Shared[d.Name].Kind == ledger.Container && s.World.Owns(facts.SharedID, d)
		hidden := ours && d.Encrypted && !d.KeyMissing && facts.NeedsMount(d) && mounted[path.Dir(d.Name)] && !s.World.HasRecordOn(pool)
		if mounted[d.Name] = d.Mounted || hidden; hidden {
			chain = append(chain, resource.MountStep(pool, d))
		}
	}
	return chain
}
