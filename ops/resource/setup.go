package resource

import (
	"context"
	"fmt"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
)

// RunSetup runs one of the spec's lines, once for each root.
const RunSetup step.Kind = "run setup"

var setup = contents(func(f *facts.Zone, p *step.Plan, lacks facts.Shortfall) {
	for _, line := range lacks.Setup {
		which := fmt.Sprint("line ", line.Number)
		p.Differs("setup %s has not run", which)
		p.Append(step.Provision, importing(f, RunSetup, which, func(ctx context.Context, h *step.Host) error {
			if err := h.Zones.RunOnce(ctx, f.Name(), line.Text, line.Mark()); err != nil {
				return fmt.Errorf("%s: %w", which, err)
			}
			return h.Effects.Local(func() error { return awaitImport(ctx, h, f) })
		}))
	}
})

// awaitImport waits out an import that a line has asked for, as pkg does. It cannot wait for the declared services,
// since a later line may be the one to import them. The next plan judges an import that has failed.
func awaitImport(ctx context.Context, h *step.Host, f *facts.Zone) error {
	if !f.Brand.SMF {
		return nil
	}
	return h.Effects.Await(ctx, "the import of its manifests did not end", f.World.Policy.ServiceTimeout, func() (bool, error) {
		states, err := h.SMF.States(ctx, f.Name(), []names.FMRI{smfx.ManifestImport})
		status := states[f.Name()][smfx.ManifestImport]
		return !status.Moving && status.State != smfx.Offline, err
	})
}

// AsSetUp returns the progress of a record that takes in a root, on which no line of its present spec is to run.
func AsSetUp(f *facts.Zone, progress ledger.Progress) ledger.Progress {
	if root := f.Storage.Dataset(facts.RootPlace(f.Record.Intent)); root == nil || f.Owns(root) {
		return progress
	}
	for _, line := range f.SetupLines() {
		progress.AdoptedSetup = facts.Union(progress.AdoptedSetup, []string{f.AdoptedLine(line)})
	}
	return progress
}
