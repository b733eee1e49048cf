package resource

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// The steps that come right before a boot.
const (
	ReadyZone       step.Kind = "ready"
	PrepareServices step.Kind = "prepare the services"
)

// prepareServices puts the spec's values into the halted root, so that no service ever starts with others.
func prepareServices(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	fate, life := fateOf(f), f.Notes.Life
	// A copy of another system may have been booted there, and is not left mounted as an install from packages is.
	copied := f.Spec.CloneOf != "" || f.Brand.Source == brand.Seed
	booted := copied || fate != makeRoot && (f.Spec.Root == spec.Keep || life.Used || life.Booted || f.Listed().State.InKernel())
	// A root brings up only the links that it found at its first boot.
	rediscover := fate == renewRoot && slices.ContainsFunc(f.WantedConfig().Of(zonecfg.Net), func(net zonecfg.Resource) bool { return net.Address() != "" })
	if !f.Brand.SMF || len(f.WantedServices()) == 0 && !rediscover {
		return nil
	}
	if f.Brand.NestedRoot && (copied || fate != makeRoot) {
		// Until then, after a reboot of the host, the root is not mounted.
		p.Append(step.Prepare, step.New(ReadyZone, "", func(ctx context.Context, h *step.Host) error { return h.Zones.Ready(ctx, f.Name()) }))
	}
	held := heldServices(f)
	for _, fmri := range held {
		planSwitch(f, p, EnableService, fmri)
	}
	p.Append(step.Prepare, step.New(PrepareServices, "", func(ctx context.Context, h *step.Host) error {
		preparation := smfx.Preparation{Root: filepath.Join(f.Zonepath(), "root"), Booted: booted, RediscoverLinks: rediscover, HadSecrets: len(f.Record.OldSecrets) > 0}
		var err error
		if preparation.Catalog, err = catalogOf(h, f, fate); err != nil {
			return err
		}
		for _, service := range f.WantedServices() {
			values, err := typedValues(h, f, preparation.Catalog, service, nil)
			if err != nil {
				return step.Mark(err, step.ErrCertain)
			}
			noteValues(h, f, service, values)
			preparation.Instances = append(preparation.Instances, smfx.Instance{
				FMRI: service.FMRI, Enabled: !service.Disabled && !slices.Contains(held, service.FMRI), Properties: values, Remove: service.Remove,
			})
		}
		return h.SMF.Prepare(ctx, preparation)
	}))
	return nil
}

// catalogOf reads the root's manifests. A dry run has made no root, and makes do with the template or with none.
func catalogOf(h *step.Host, f *facts.Zone, fate fate) (catalog *smfx.Catalog, err error) {
	err = h.Effects.Local(func() error {
		catalog, err = observe.ReadCatalog(f.Zonepath(), f.FMRIs())
		return err
	})
	if err != nil || catalog != nil {
		return catalog, err
	}
	zonepath := f.Zonepath()
	if fate == makeRoot {
		zonepath = f.Storage.Mountpoint(facts.Place{Pool: f.Record.Pool, Dataset: templateOf(f).Dataset})
	}
	if catalog, err = observe.ReadCatalog(zonepath, f.FMRIs()); err != nil {
		return &smfx.Catalog{}, nil
	}
	return catalog, nil
}
