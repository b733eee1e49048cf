package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
)

// The steps for the services of a running zone.
const (
	TuneService    step.Kind = "configure service"
	ForgetSecrets  step.Kind = "clear old secrets from"
	RemoveBackups  step.Kind = "remove the backups of its SMF repository"
	RestartService step.Kind = "restart"
	EnableService  step.Kind = "enable"
	DisableService step.Kind = "disable"
)

// startup is the zone's own manifest import. SMF is not touched until that is
// over, since a write before then can be lost or can break the import.
var startup = Resource{Live: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !f.Brand.SMF {
		return initStarted(f)
	}
	if o := askSMF(f, facts.Services); o != nil {
		return o
	}
	return online(f, p, smfx.ManifestImport)
}}

var services = Resource{Up: prepareServices, Live: servicesLive}

// initStarted is for a brand whose zone shows as running even if its init never starts.
func initStarted(f *facts.Zone) *facts.Obstacle {
	if f.Brand.Starter == "" || !looksInside(f) {
		return nil
	}
	if o := f.Ask(facts.Initless); o != nil || !f.Initless {
		return o
	}
	o := Starting(f, "", facts.Initless, "its init has not started")
	o.Detail = fmt.Sprintf("%s says why on the console: watch sledctl console %[2]s during sledctl restart %[2]s", f.Brand.Starter, f.Name())
	return o
}

// askSMF is Ask, where a repository that has gone means a zone that is going.
func askSMF(f *facts.Zone, kind facts.Kind) *facts.Obstacle {
	o := f.Ask(kind)
	if o.Is(facts.Unmet) && errors.Is(f.Failed[kind], smfx.ErrUnavailable) {
		return Starting(f, smfx.ManifestImport, facts.Zones|facts.Config|facts.Services|facts.Readback, "its SMF repository does not answer")
	}
	return o
}

// Starting is a wait for something inside the zone, which fails once it has lasted too long.
func Starting(f *facts.Zone, service names.FMRI, watch facts.Kind, reason string) *facts.Obstacle {
	o := facts.Wait(facts.NeedService, watch, "%s", reason).Expect(facts.InProgress)
	if limit := f.World.Policy.ServiceTimeout; f.Waited > limit {
		o = facts.Fail("%s after %s", reason, limit)
	}
	o.Service = service
	return o.Advise("sledctl logs %s", f.Name())
}

// isManaged reports whether svc.startd has taken an instance on, which it does not with one that is only held.
func isManaged(status smfx.Status) bool {
	return status.State != smfx.Absent && status.State != smfx.Unseen
}

func online(f *facts.Zone, p *step.Plan, fmri names.FMRI) *facts.Obstacle {
	// An instance is offline for a moment at every start, and asking why costs commands.
	const moment = time.Second
	status := f.Services[fmri]
	reason := fmt.Sprintf("%s is %s", fmri, status.State)
	failed := func(reason string) *facts.Obstacle {
		o := facts.Fail("%s", reason).Advise("sledctl logs %s", f.Name())
		o.Service = fmri
		return o
	}
	switch {
	case facts.IsOnline(status):
		p.Meet(facts.NeedService, string(fmri))
		return nil
	case status.State == smfx.Maintenance && !status.Moving:
		return failed(string(fmri) + " is in maintenance")
	case !isManaged(status):
		reason = string(fmri) + " is not there yet"
	case status.State == smfx.Offline && !status.Moving && (f.Waited > moment || f.Mode.Actor == facts.Viewer):
		if o := f.Ask(facts.Holdups); o.Is(facts.Unread) {
			return o
		}
		switch holdup := f.Holdups[fmri]; {
		case holdup.Status.State == smfx.Maintenance:
			return failed(fmt.Sprintf("%s cannot start: %s, which it depends on, is in maintenance", fmri, holdup.FMRI))
		case holdup.FMRI != "":
			reason += fmt.Sprintf(": %s, which it depends on, is %s", holdup.FMRI, cmp.Or(holdup.Status.State, "absent"))
		}
	}
	return Starting(f, fmri, facts.Services, reason)
}

// Differences plans what the read-back shows to differ from the spec, in datasets and services.
func Differences(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if len(f.Tunings())+len(f.WantedServices()) == 0 {
		return nil
	}
	if o := askSMF(f, facts.Readback); o != nil {
		return o
	}
	if f.Mode.Actor != facts.Dependent {
		tuneDatasets(f, p)
	}
	for _, service := range f.WantedServices() {
		reading := f.Readback.Services[service.FMRI]
		switch drift, err := service.Drift(reading); {
		case err != nil:
			return facts.Fail("%v", err)
		case reading.Running == nil && service.Dropped:
			continue
		case reading.Absent || reading.Running == nil:
			p.Differs("%s is not set up", service.FMRI)
		case len(drift) > 0:
			p.Differs("%s differs from the spec in %s", service.FMRI, strings.Join(drift, ", "))
		default:
			continue
		}
		p.Add(step.Configure, step.New(TuneService, string(service.FMRI), func(ctx context.Context, h *step.Host) error {
			return tuneService(ctx, h, f, service)
		}))
		if !service.Disabled {
			planSwitch(f, p, RestartService, service.FMRI)
		}
	}
	return nil
}

// planForgetting is for an instance that has the spec's values. Its snapshot start takes them when it next comes online.
func planForgetting(f *facts.Zone, p *step.Plan, fmri names.FMRI) {
	reading := f.Readback.Services[fmri]
	manifests := facts.Without(reading.Running.Manifests(), reading.Missing...)
	if len(manifests) == 0 && len(reading.Missing) > 0 {
		p.Record(step.New(ForgetSecrets, string(fmri), func(_ context.Context, h *step.Host) error {
			h.Warn(fmt.Sprintf("%s: the snapshot previous of %s keeps an old secret, since its manifest %s is gone; put that back, then: sledctl replay --verify",
				f.Name(), fmri, some(reading.Missing)))
			return nil
		}))
	}
	if len(manifests) == 0 || !reading.Retains(f.Record.OldSecrets) {
		return
	}
	p.Differs("a snapshot of %s has a secret that has left the spec", fmri)
	// In turn, since two imports of one service break each other.
	p.Append(step.Configure, step.New(ForgetSecrets, string(fmri), func(ctx context.Context, h *step.Host) error {
		if err := h.Effects.Local(func() error { return forgetProfile(f) }); err != nil {
			return err
		}
		return h.SMF.Reimport(ctx, f.Name(), manifests)
	}))
}

func servicesLive(f *facts.Zone, p *step.Plan) (worst *facts.Obstacle) {
	if f.NeedsReadback() {
		if o := Differences(f, p); o != nil || p.Has(step.Configure) {
			return o
		}
		for _, fmri := range f.FMRIs() {
			planForgetting(f, p, fmri)
		}
		if p.Has(step.Configure) {
			return nil
		}
	}
	for _, service := range f.WantedServices() {
		if kind := switchFor(f, service); kind != "" {
			p.Differs("it needs to %s %s", kind, service.FMRI)
			planSwitch(f, p, kind, service.FMRI)
		} else if !service.Disabled {
			o := online(f, p, service.FMRI)
			if o.Is(facts.Unread) {
				return o
			} else if worst == nil || o.Is(facts.Broken) && !worst.Is(facts.Broken) {
				worst = o
			}
		}
	}
	if p.Has(step.Address, step.Provision, step.Switch) {
		return nil
	}
	if worst == nil {
		planBackupRemoval(f, p)
	}
	return worst
}

// planBackupRemoval is for a zone whose services have just come online. SMF copied its repository at the boot, when
// their snapshots start still had the old values.
func planBackupRemoval(f *facts.Zone, p *step.Plan) {
	if len(f.Record.OldSecrets) == 0 || len(f.WantedServices()) == 0 || f.Notes.Verified == f.Verification() {
		return
	}
	p.Record(step.New(RemoveBackups, "", func(_ context.Context, h *step.Host) error {
		return h.Effects.Local(func() error {
			root, err := evidence.OpenRoot(f.Zonepath())
			if err != nil {
				return err
			}
			defer root.Close()
			return smfx.RemoveBackups(root)
		})
	}))
}

// switchFor returns the svcadm step that a service needs, or "".
func switchFor(f *facts.Zone, service facts.Service) step.Kind {
	status, exists := f.Services[service.FMRI]
	switch owed := slices.Contains(f.Notes.Life.Restarts, service.FMRI); {
	case !exists, service.Dropped && !isManaged(status), service.Disabled && status.State == smfx.Disabled && !owed:
		return ""
	case service.Disabled:
		return DisableService
	case owed, status.State == smfx.Maintenance && f.Mode.Retry:
		return RestartService
	case status.State == smfx.Disabled && !status.Moving:
		return EnableService
	}
	return ""
}

// oweSwitch notes that the service is to be restarted or, if the spec has it off, disabled.
func oweSwitch(h *step.Host, f *facts.Zone, fmri names.FMRI) error {
	return h.NoteLife(f, func(life *facts.Life) { life.Restarts = facts.Union(life.Restarts, []names.FMRI{fmri}) })
}

// planSwitch plans a step once, however many reasons it has.
func planSwitch(f *facts.Zone, p *step.Plan, kind step.Kind, fmri names.FMRI) {
	p.Then(step.Switch, string(fmri), switchService(f, kind, fmri))
}

func switchService(f *facts.Zone, kind step.Kind, fmri names.FMRI) step.Step {
	s := step.New(kind, string(fmri), func(ctx context.Context, h *step.Host) error {
		// Disabling also takes a service out of maintenance, and settles a restart:
		// a crash after it leaves a disabled service, which the next plan enables.
		if kind != EnableService {
			if err := h.SMF.Disable(ctx, f.Name(), fmri); err != nil {
				return err
			}
			err := h.NoteLife(f, func(life *facts.Life) { life.Restarts = facts.Without(life.Restarts, fmri) })
			if err != nil || kind == DisableService {
				return err
			}
		}
		if err := h.SMF.Enable(ctx, f.Name(), fmri); err != nil {
			return err
		}
		return awaitStartd(ctx, h, f, func() (bool, error) {
			states, err := h.SMF.States(ctx, f.Name(), []names.FMRI{fmri})
			status := states[f.Name()][fmri]
			return status.State != smfx.Disabled || status.Moving, err
		})
	})
	if kind == RestartService {
		return s.That(step.Starts)
	}
	return s
}

// awaitStartd polls until svc.startd has acted on a request, which it does late.
func awaitStartd(ctx context.Context, h *step.Host, f *facts.Zone, acted func() (bool, error)) error {
	return h.Effects.Await(ctx, "svc.startd did not act on the request", f.World.Policy.ServiceTimeout, acted)
}

// tuneService sets what differs, and waits until the running snapshot has it.
func tuneService(ctx context.Context, h *step.Host, f *facts.Zone, service facts.Service) error {
	current, err := h.Look.ReadCurrent(ctx, f.Name(), service.FMRI)
	if err != nil {
		return err
	}
	catalog, err := observe.ReadCatalog(f.Zonepath(), f.FMRIs())
	if err != nil {
		return err
	}
	edit := smfx.Edit{FMRI: service.FMRI, Create: current.Absent, Own: current.Own, Composed: current.Composed, Catalog: catalog}
	if edit.Set, err = typedValues(h, f, catalog, service, current.Composed); err != nil {
		return err
	}
	maps.DeleteFunc(edit.Set, func(name names.Property, value smfx.Value) bool {
		return facts.SameValue(value, current.Composed[name])
	})
	for _, name := range service.Remove {
		if manifest, _ := catalog.InstanceValue(service.FMRI, name); !facts.SameValue(current.Own[name], manifest) {
			edit.Delete = append(edit.Delete, name)
			h.Note(f.Name(), fmt.Sprintf("%s: %s is deleted", service.FMRI, name))
		}
	}
	if !current.Absent && !service.Disabled {
		if err := oweSwitch(h, f, service.FMRI); err != nil {
			return err
		}
	}
	// The profile has done its work, and may hold a secret that has left the spec.
	if err := h.Effects.Local(func() error { return forgetProfile(f) }); err != nil {
		return err
	}
	noteValues(h, f, service, edit.Set)
	if err := h.SMF.Apply(ctx, f.Name(), edit); errors.Is(err, smfx.ErrNoService) {
		return cmp.Or(catalog.Unimported(service.FMRI), err)
	} else if err != nil {
		return err
	}
	return awaitStartd(ctx, h, f, func() (bool, error) {
		reading, err := h.Look.ReadService(ctx, f, service)
		if err != nil || reading.Running == nil {
			return false, err
		}
		drift, err := service.Drift(reading)
		return len(drift) == 0, err
	})
}

func forgetProfile(f *facts.Zone) error {
	root, err := evidence.OpenRoot(f.Zonepath())
	if err != nil {
		return err
	}
	defer root.Close()
	if err := smfx.ForgetProfile(root); err != nil || len(f.Record.OldSecrets) == 0 {
		return err
	}
	return smfx.RemoveBackups(root)
}

// typedValues gives each property the type that it has, or else that the manifests declare.
func typedValues(h *step.Host, f *facts.Zone, catalog *smfx.Catalog, service facts.Service, have smfx.Properties) (smfx.Properties, error) {
	return service.Values(func(name names.Property) names.ValueType {
		declared, ok := catalog.Type(service.FMRI, name)
		if meant, typo := catalog.Suggest(service.FMRI, name); typo && !ok {
			h.Warn(fmt.Sprintf("%s: no manifest declares %s of %s; did you mean %s?", f.Record.Spec.Name, name, service.FMRI, meant))
		}
		return cmp.Or(have[name].Type, declared)
	})
}

func noteValues(h *step.Host, f *facts.Zone, service facts.Service, values smfx.Properties) {
	for _, property := range service.Properties {
		if value, ok := values[property.Name]; property.Secret && ok {
			h.Note(f.Name(), fmt.Sprintf("%s: %s = %s", service.FMRI, property.Name, run.Masked))
		} else if ok {
			h.Note(f.Name(), fmt.Sprintf("%s: %s = %s", service.FMRI, property.Name, strings.Join(value.Values, " ")))
		}
	}
}
