package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
)

// writeProfile has the zone's own import apply the spec's values before any
// service that depends on that import can start.
func (d *driver) writeProfile() error {
	f := d.facts
	if len(f.Spec.Services) == 0 {
		return nil
	}
	catalog, err := d.readCatalog()
	lookup := catalog.Lookup
	if err != nil && d.DryRun {
		d.forecast[len(d.forecast)-1].Step += " (the images' manifests will settle its types and instances)"
		catalog, lookup = &smfx.Catalog{}, func(names.FMRI) smfx.Declared { return smfx.Declared{Instance: true, AfterImport: true} }
	} else if err != nil {
		return err
	}

	var instances []smfx.Instance
	var early []names.FMRI
	for _, service := range f.Spec.Services {
		declared := lookup(service.FMRI)
		if !declared.Instance {
			continue
		}
		values, err := typedValues(catalog, service)
		if err != nil {
			return err
		}
		// A service that can start before the profile applies may start with placeholders.
		safe := declared.AfterImport || len(values) == 0
		if !safe && !service.Disabled {
			early = append(early, service.FMRI)
		}
		instances = append(instances, smfx.Instance{FMRI: service.FMRI, Enabled: !service.Disabled && (safe || declared.Enabled), Properties: values})
		d.noteValues(service, values)
	}
	profile, err := catalog.Profile(instances)
	if err != nil {
		return err
	}
	if d.DryRun {
		d.forecast[len(d.forecast)-1].Input = run.Mask(string(profile), f.Secrets())
		return nil
	}
	if len(early) > 0 && !f.Notes.Life.Booted {
		if err := d.owe(early...); err != nil {
			return err
		}
	}
	root, err := evidence.OpenRoot(f.Zonepath())
	if err != nil {
		return err
	}
	defer root.Close()
	return smfx.WriteProfile(root, profile)
}

func fmrisOf(zone spec.Zone) []names.FMRI {
	fmris := make([]names.FMRI, len(zone.Services))
	for i, service := range zone.Services {
		fmris[i] = service.FMRI
	}
	return fmris
}

func (d *driver) noteValues(service spec.Service, values smfx.Properties) {
	for _, property := range service.Properties {
		if value, ok := values[property.Name]; property.Secret && ok {
			d.note("%s: %s = %s", service.FMRI, property.Name, run.Masked)
		} else if ok {
			d.note("%s: %s = %s", service.FMRI, property.Name, strings.Join(value.Values, " "))
		}
	}
}

func (d *driver) owe(restarts ...names.FMRI) error {
	return d.noteLife(func(life *plan.Life) {
		life.Owed = slices.Compact(slices.Sorted(slices.Values(append(life.Owed, restarts...))))
	})
}

func (d *driver) serviceStep(ctx context.Context, step plan.Step) error {
	services := d.facts.WantedServices()
	service := services[slices.IndexFunc(services, func(s plan.Service) bool { return string(s.FMRI) == step.Target })]
	if step.Kind == plan.TuneService {
		return d.tuneService(ctx, service)
	}
	// Disabling also takes a service out of maintenance, and settles a restart:
	// a crash after it leaves a disabled service, which the next plan enables.
	if step.Kind != plan.EnableService {
		if err := d.host.SMF.Disable(ctx, d.name, service.FMRI); err != nil {
			return err
		}
		err := d.noteLife(func(life *plan.Life) {
			life.Owed = slices.DeleteFunc(life.Owed, func(owed names.FMRI) bool { return owed == service.FMRI })
		})
		if err != nil || step.Kind == plan.DisableService {
			return err
		}
	}
	if err := d.host.SMF.Enable(ctx, d.name, service.FMRI); err != nil {
		return err
	}
	return d.awaitStartd(ctx, func() (bool, error) {
		states, err := d.host.SMF.States(ctx, d.name, []names.FMRI{service.FMRI})
		status := states[d.name][service.FMRI]
		return status.State != smfx.Disabled || status.Moving, err
	})
}

// tuneService sets what differs, and waits until the running snapshot has it.
func (d *driver) tuneService(ctx context.Context, service plan.Service) error {
	current, err := d.look.ReadCurrent(ctx, d.name, service.FMRI)
	if err != nil {
		return err
	}
	edit := smfx.Edit{FMRI: service.FMRI, Create: current.Absent, Own: current.Own, Composed: current.Composed}
	if current.Absent {
		edit.Set, err = d.newInstanceValues(service)
	} else {
		edit.Set, err = service.Differing(current.Composed)
	}
	if err != nil {
		return err
	}
	for _, name := range service.Remove {
		if _, own := current.Own[name]; own {
			edit.Delete = append(edit.Delete, name)
			d.note("%s: %s is deleted", service.FMRI, name)
		}
	}
	if !current.Absent && !service.Disabled {
		if err := d.owe(service.FMRI); err != nil {
			return err
		}
	}
	d.noteValues(service.Service, edit.Set)
	if err := d.host.SMF.Apply(ctx, d.name, edit); err != nil {
		return err
	}
	return d.awaitStartd(ctx, func() (bool, error) {
		reading, err := d.look.ReadService(ctx, d.name, service)
		if err != nil || reading.Running == nil {
			return false, err
		}
		drift, err := service.Drift(reading)
		return len(drift) == 0, err
	})
}

// newInstanceValues types the values of an instance that is yet to be added.
func (d *driver) newInstanceValues(service plan.Service) (smfx.Properties, error) {
	catalog, err := d.readCatalog()
	if err != nil {
		return nil, err
	}
	return typedValues(catalog, service.Service)
}

func (d *driver) readCatalog() (*smfx.Catalog, error) {
	f := d.facts
	zonepath := f.Zonepath()
	// A dry run has made no root, but may find the template that it would clone.
	if d.DryRun && f.Known&plan.Image != 0 {
		zonepath = ""
		if template := f.Storage.Dataset(f.Record.Pool, f.Template().Dataset); template != nil && template.Ready.Local {
			zonepath = template.Mountpoint
		}
	}
	root, err := evidence.OpenRoot(zonepath)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return smfx.ReadCatalog(root, fmrisOf(d.facts.Spec))
}

func typedValues(catalog *smfx.Catalog, service spec.Service) (smfx.Properties, error) {
	return plan.Service{Service: service}.Values(func(name names.Property) names.ValueType {
		declared, _ := catalog.Type(service.FMRI, name)
		return declared
	})
}

// awaitStartd polls until svc.startd has acted on a request, which it does late.
func (d *driver) awaitStartd(ctx context.Context, acted func() (bool, error)) error {
	began := time.Now()
	for pause := 2 * time.Millisecond; !d.DryRun; pause = min(2*pause, 250*time.Millisecond) {
		if ok, err := acted(); ok || err != nil {
			return err
		}
		if time.Since(began) > d.settings.ServiceTimeout {
			return fmt.Errorf("svc.startd did not act on the request within %s", d.settings.ServiceTimeout)
		}
		if !sleep(ctx, pause) {
			return ctx.Err()
		}
	}
	return nil
}

// diagnose gives SMF's account of a service, and the end of its log.
func (inv *invocation) diagnose(ctx context.Context, f *plan.Facts, fmri names.FMRI) string {
	const tailBytes = 2048
	account, err := inv.host.SMF.Explain(ctx, f.Record.Name, fmri)
	if err != nil {
		account = err.Error()
	}
	account = strings.TrimSpace(account)
	if root, err := evidence.OpenRoot(f.Zonepath()); err == nil {
		defer root.Close()
		if tail, _ := evidence.ReadFrom(root, smfx.LogFile(fmri), 0, tailBytes); len(tail.Text) > 0 {
			account += fmt.Sprintf("\nthe end of /%s:\n%s", smfx.LogFile(fmri), strings.TrimSpace(string(tail.Text)))
		}
	}
	return run.Mask(account, f.Secrets())
}
