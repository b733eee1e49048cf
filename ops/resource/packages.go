package resource

import (
	"context"
	"errors"
	"slices"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zonex"
)

// InstallPackages adds to a running zone. Nothing removes a package.
const InstallPackages step.Kind = "install packages"

var packages = contents(planPackages)

func planPackages(f *facts.Zone, p *step.Plan, lacks facts.Shortfall) {
	if len(lacks.Packages) == 0 {
		return
	}
	p.Differs("it lacks the packages %s", some(lacks.Packages))
	p.Append(step.Provision, importing(f, InstallPackages, some(lacks.Packages), func(ctx context.Context, h *step.Host) error {
		err := h.Zones.InstallPackages(ctx, f.Name(), f.Brand.Packager, lacks.Packages)
		if errors.Is(err, zonex.ErrUnreachable) {
			return step.Unmet{Err: err, Need: facts.NeedRepository, Advice: "the zone installs over its own network: check its nics and dns, and https_proxy"}
		} else if err != nil {
			return err
		}
		return h.Effects.Local(func() error { return awaitManifests(ctx, h, f) })
	}))
}

// awaitManifests waits for the import of the declared services, which pkg only asks for.
func awaitManifests(ctx context.Context, h *step.Host, f *facts.Zone) error {
	if len(f.Spec.Services) == 0 {
		return nil
	}
	catalog, err := observe.ReadCatalog(f.Zonepath(), f.FMRIs())
	if err != nil {
		return err
	}
	declared := slices.DeleteFunc(f.FMRIs(), func(fmri names.FMRI) bool { return !catalog.Lookup(fmri).Instance })
	declared = facts.Union(declared, []names.FMRI{smfx.ManifestImport})
	return h.Effects.Await(ctx, "the packages' manifests were not imported", f.World.Policy.ServiceTimeout, func() (bool, error) {
		states, err := h.SMF.States(ctx, f.Name(), declared)
		pending := slices.ContainsFunc(declared, func(fmri names.FMRI) bool { return !isManaged(states[f.Name()][fmri]) })
		return !pending && facts.IsOnline(states[f.Name()][smfx.ManifestImport]), err
	})
}
