package resource

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
)

// RecordProvisioned lets a kept root's services start by themselves at its next boot.
const RecordProvisioned step.Kind = "record that it is provisioned"

// contents is a resource that is put into a running zone.
func contents(plan func(*facts.Zone, *step.Plan, facts.Shortfall)) Resource {
	return Resource{
		Up: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
			return forecast(p, func() { plan(f, p, expectedShortfall(f)) })
		},
		Live: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
			if !f.HasContents() || !looksInside(f) {
				return nil
			}
			o := askInside(f, facts.Lacks)
			if o == nil {
				plan(f, p, f.Lacks)
			}
			return o
		},
	}
}

// forecast plans steps without their drift, which only a running zone can have.
func forecast(p *step.Plan, plan func()) *facts.Obstacle {
	drift := p.Drift
	plan()
	p.Drift = drift
	return nil
}

// provisioned is what follows once packages, files and setup have had their turn.
var provisioned = Resource{Live: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	restartOthers(f, p)
	if !looksInside(f) || p.Has(step.Address, step.Provision) {
		return nil
	}
	forgetFiles(f, p)
	if now := f.Provisioned(); f.Spec.Root == spec.Keep && !reflect.DeepEqual(now, f.Record.Provisioned) {
		p.Record(step.New(RecordProvisioned, "", func(ctx context.Context, h *step.Host) error {
			return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.Provisioned = now })
		}))
	}
	return nil
}}

// looksInside is NeedsReadback, where a failure also outweighs what was verified before it.
func looksInside(f *facts.Zone) bool { return f.NeedsReadback() || f.World.Failure(f.Record) != nil }

// askInside is Ask for what commands in the zone tell, which waits until the zone has its network and its data.
func askInside(f *facts.Zone, kind facts.Kind) *facts.Obstacle {
	if o := f.Ask(facts.Unbooted); o != nil {
		return o
	} else if f.Unbooted != "" {
		return Starting(f, "", facts.Unbooted, "it has not finished booting: "+facts.OneLine(f.Unbooted))
	}
	o := f.Ask(kind)
	if o.Is(facts.Unmet) {
		return Starting(f, "", kind, "it cannot be read from inside: "+facts.OneLine(f.Failed[kind].Error()))
	}
	return o
}

// inside is a step that changes a running zone. The zone is verified again after it, also if it is cut short.
func inside(f *facts.Zone, kind step.Kind, target string, do step.Action) step.Step {
	return step.New(kind, target, func(ctx context.Context, h *step.Host) error {
		if verified := f.Notes.Verified; verified == f.Verification() {
			verified.Revision = 0
			if err := h.Effects.Local(func() error { return h.Notes.Verified.Put(f.Name(), verified) }); err != nil {
				return err
			}
		}
		return do(ctx, h)
	})
}

// importing is inside for a step that may bring a declared service, which must not start with its manifest's values.
func importing(f *facts.Zone, kind step.Kind, target string, do step.Action) step.Step {
	return inside(f, kind, target, func(ctx context.Context, h *step.Host) error {
		if err := holdAbsent(ctx, h, f); err != nil {
			return err
		}
		return do(ctx, h)
	})
}

// holdAbsent looks again, since the step before may have brought a service, or had SMF clear away its hold.
func holdAbsent(ctx context.Context, h *step.Host, f *facts.Zone) error {
	absent := slices.DeleteFunc(f.FMRIs(), func(fmri names.FMRI) bool { return isManaged(f.Services[fmri]) })
	err := h.Effects.Local(func() error {
		states, err := h.SMF.States(ctx, f.Name(), absent)
		absent = slices.DeleteFunc(absent, func(fmri names.FMRI) bool { return isManaged(states[f.Name()][fmri]) })
		return err
	})
	for _, service := range f.Spec.Services {
		if err != nil || !slices.Contains(absent, service.FMRI) {
			continue
		}
		// A hold ends with the zone's run, so a service that is to stay off must be disabled too.
		if err = h.SMF.Hold(ctx, f.Name(), service.FMRI); err == nil && service.Disabled {
			err = oweSwitch(h, f, service.FMRI)
		}
	}
	return err
}

// expectedShortfall is what a root that is about to boot may lack, as far as the record knows.
func expectedShortfall(f *facts.Zone) facts.Shortfall {
	if fateOf(f) == makeRoot {
		return facts.Shortfall{Packages: f.Spec.Packages, Files: f.Spec.Files, Setup: f.SetupLines()}
	}
	had, want := f.Record.Provisioned, f.Provisioned()
	lacks := facts.Shortfall{Retired: f.Record.Retired.Files}
	if had.Packages != want.Packages {
		lacks.Packages = f.Spec.Packages
	}
	if had.Files != want.Files {
		lacks.Files = f.Spec.Files
	}
	lacks.Setup = slices.DeleteFunc(f.OwedLines(), func(line facts.SetupLine) bool { return slices.Contains(had.Setup, line.ID) })
	return lacks
}

// bootServices start the names of the services without which a zone cannot be provisioned.
var bootServices = []string{
	"svc:/milestone/", "svc:/system/filesystem/", "svc:/system/identity:", "svc:/system/manifest-import:", "svc:/system/name-service-cache:",
	"svc:/network/loopback:", "svc:/network/physical:", "svc:/network/ip-interface-management:", "svc:/network/initial:",
	"svc:/network/routing-setup:", "svc:/network/service:", "svc:/network/dns/client:",
}

// heldServices are those that stay disabled at the next boot, until the root has all that they need.
func heldServices(f *facts.Zone) (held []names.FMRI) {
	if expectedShortfall(f).None() && !expectsAddresses(f) {
		return nil
	}
	for _, service := range f.Spec.Services {
		needed := slices.ContainsFunc(bootServices, func(start string) bool { return strings.HasPrefix(string(service.FMRI), start) })
		if !service.Disabled && !needed {
			held = append(held, service.FMRI)
		}
	}
	return held
}

// ContentDifferences notes the packages and files that a running zone lacks.
func ContentDifferences(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if len(f.Spec.Packages)+len(f.Spec.Files) == 0 {
		return nil
	}
	o := askInside(f, facts.Lacks)
	if o == nil {
		planPackages(f, p, f.Lacks)
		planFiles(f, p, f.Lacks)
	}
	return o
}

// some keeps a list short enough for one line.
func some(items []string) string {
	const most = 3
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most-1], ", "), len(items)-most+1)
	}
	return strings.Join(items, ", ")
}
