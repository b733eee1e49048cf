package facts

import (
	"path"
	"slices"

	"github.com/sledctl/sledctl/ledger"
)

// LedgerDataset holds a plain host's ledger, on the root pool.
const LedgerDataset = "sledctl-ledger"

// KeepsForItself refuses to give a zone a dataset that the host lives on, since the zone's boot would take it away.
func (w World) KeepsForItself(storage Pools, at Place) *Obstacle {
	refuse := func(what string) *Obstacle {
		return Refuse("%s cannot go to a zone: the host needs it for %s", at.Dataset, what).Advise("name another dataset")
	}
	overlaps := func(name string) bool { return Within(at.Dataset, name) || Within(name, at.Dataset) }
	if pool, _ := storage.Find(at.Pool.GUID); w.Policy.IsRoot(pool) {
		for name, what := range map[string]string{"ROOT": "its boot environments", "swap": "swap", "dump": "crash dumps", LedgerDataset: "the ledger"} {
			if Within(at.Dataset, path.Join(pool.Name, name)) {
				return refuse(what)
			}
		}
	}
	tree, _ := storage.Tree(at.Pool)
	if dataset, _ := tree.Get(at.Dataset); slices.ContainsFunc(append(tree.Below(at.Dataset), dataset), w.holdsLedger) {
		return refuse("the ledger")
	}
	for name, shared := range w.Ledger.Shared {
		if shared.Kind == ledger.Container && Within(name, at.Dataset) || (shared.Kind == ledger.Template || shared.Kind == ledger.Image) && overlaps(name) {
			return refuse("what sledctl keeps there")
		}
	}
	return nil
}
