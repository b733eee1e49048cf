package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
)

// Service is an instance as the record wants it, earlier specs included.
type Service struct {
	spec.Service
	// Remove are properties that an earlier spec set.
	Remove []names.Property
	// Dropped marks a service that has left the spec, and need not exist.
	Dropped bool
}

// WantedServices are the spec's services, then those it has dropped.
func (f *Facts) WantedServices() []Service {
	services := make([]Service, len(f.Spec.Services))
	for i, service := range f.Spec.Services {
		services[i].Service = service
	}
	for _, retired := range f.Record.Retired.Services {
		if i := slices.IndexFunc(services, func(s Service) bool { return s.FMRI == retired.FMRI }); i >= 0 {
			services[i].Remove = retired.Properties
		} else if retired.Dropped {
			services = append(services, Service{spec.Service{FMRI: retired.FMRI, Disabled: true}, retired.Properties, true})
		}
	}
	return services
}

// Values gives the service's properties as SMF would store them. declared
// gives the type of one that the spec leaves open, or "".
func (s Service) Values(declared func(names.Property) names.ValueType) (smfx.Properties, error) {
	values := make(smfx.Properties, len(s.Properties))
	for _, property := range s.Properties {
		value := smfx.Value{Type: cmp.Or(property.Type, declared(property.Name), names.AString)}
		for _, text := range property.Values {
			normal, err := value.Type.Normalize(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %s is of type %s: %w", s.FMRI, property.Name, value.Type, err)
			}
			value.Values = append(value.Values, normal)
		}
		values[property.Name] = value
	}
	return values, nil
}

// Differing gives the service's properties that are not so in have.
func (s Service) Differing(have smfx.Properties) (smfx.Properties, error) {
	values, err := s.Values(func(name names.Property) names.ValueType { return have[name].Type })
	maps.DeleteFunc(values, func(name names.Property, value smfx.Value) bool { return sameValue(value, have[name]) })
	return values, err
}

// Drift names what keeps the running snapshot from being the spec's.
func (s Service) Drift(reading Reading) (drift []string, err error) {
	differing, err := s.Differing(reading.Running)
	for _, name := range slices.Sorted(maps.Keys(differing)) {
		drift = append(drift, string(name))
	}
	for _, name := range s.Remove {
		if _, own := reading.Own[name]; own || !sameValue(reading.Running[name], reading.Composed[name]) {
			drift = append(drift, string(name))
		}
	}
	return drift, err
}

func sameValue(a, b smfx.Value) bool { return a.Type == b.Type && slices.Equal(a.Values, b.Values) }

// Tuning is the ZFS properties that the record sets on a volume, and has set.
type Tuning struct {
	Dataset string
	Set     map[string]string
	Reset   []string
}

// Tunings leaves out the volumes with nothing to set or reset.
func (f *Facts) Tunings() []Tuning {
	var tunings []Tuning
	for _, data := range f.Spec.Data {
		volume, _ := findVolume(f.Record.Intent, data.Name)
		if reset := f.Record.Retired.Data[data.Name]; len(data.Properties)+len(reset) > 0 {
			tunings = append(tunings, Tuning{volume.Dataset, data.Properties, reset})
		}
	}
	return tunings
}

// Due gives the part of a tuning that the dataset does not have yet.
func (f *Facts) Due(t Tuning) Tuning {
	have := f.Readback.Datasets[t.Dataset]
	due := Tuning{Dataset: t.Dataset, Set: maps.Clone(t.Set)}
	maps.DeleteFunc(due.Set, func(name, value string) bool { return have[name].Is(name, value) })
	for _, name := range t.Reset {
		if !have[name].IsReset(name) {
			due.Reset = append(due.Reset, name)
		}
	}
	return due
}

// services judges a zone that is booted. SMF is not touched until the zone's own
// import is over, since a write before then can be lost or can break the import.
func (p *planner) services() *Verdict {
	if v := p.askSMF(Services); v != nil {
		return v
	}
	if v := p.awaitService(smfx.ManifestImport); v != nil {
		return v
	}
	readBack := p.Mode.Verify || p.Notes.Verified != p.Verification()
	if readBack {
		if v := firstObjection(func() *Verdict { return p.askSMF(Readback) }, p.tune); v != nil {
			return v
		}
	}
	var switches Stage
	var worst *Verdict
	for _, service := range p.WantedServices() {
		if kind := p.switchFor(service); kind != "" {
			switches = append(switches, Step{Kind: kind, Target: string(service.FMRI)})
		} else if !service.Disabled {
			if v := p.awaitService(service.FMRI); v != nil && (worst == nil || v.State == Failed && worst.State != Failed) {
				worst = v
			}
		}
	}
	if len(switches) > 0 {
		return p.change(fmt.Sprintf("it needs to %s", switches[0]), switches)
	}
	return cmp.Or(worst, &Verdict{State: Running})
}

// askSMF is ask, where a repository that has gone means a zone that is going.
func (p *planner) askSMF(fact Fact) *Verdict {
	v := p.ask(fact)
	if v != nil && v.Ask == 0 && errors.Is(p.Failed[fact], smfx.ErrUnavailable) {
		v = wait(NeedService, Zones|Services|Readback, "its SMF repository does not answer")
		v.State, v.Coming, v.Service = Starting, true, smfx.ManifestImport
	}
	return v
}

func (p *planner) change(reason string, stages ...Stage) *Verdict {
	if v := p.zoneIsOurs(); v != nil {
		return v
	}
	v := do(stages...)
	v.Reason = reason
	return v
}

// tune plans the changes of properties.
func (p *planner) tune() *Verdict {
	stage, reason, err := p.Differences()
	switch {
	case err != nil:
		return fail("%v", err)
	case len(stage) == 0:
		return nil
	}
	var restarts Stage
	for _, service := range p.WantedServices() {
		if !service.Disabled && slices.ContainsFunc(stage, func(s Step) bool { return s.Target == string(service.FMRI) }) {
			restarts = append(restarts, Step{Kind: RestartService, Target: string(service.FMRI)})
		}
	}
	if len(restarts) == 0 {
		return p.change(reason, stage)
	}
	return p.change(reason, stage, only(LookAgain), restarts)
}

// Differences gives a step for each service and dataset whose read-back is not
// the spec's, and describes them.
func (f *Facts) Differences() (stage Stage, reason string, err error) {
	var reasons []string
	differs := func(what string, properties []string) {
		reasons = append(reasons, what+" differs from the spec in "+strings.Join(properties, ", "))
	}
	for _, tuning := range f.Tunings() {
		if due := f.Due(tuning); len(due.Set)+len(due.Reset) > 0 {
			stage = append(stage, Step{Kind: TuneDataset, Target: due.Dataset})
			differs(due.Dataset, append(slices.Sorted(maps.Keys(due.Set)), due.Reset...))
		}
	}
	for _, service := range f.WantedServices() {
		reading := f.Readback.Services[service.FMRI]
		drift, err := service.Drift(reading)
		switch {
		case err != nil:
			return nil, "", err
		case reading.Absent && service.Dropped:
			continue
		case reading.Absent || reading.Running == nil:
			reasons = append(reasons, string(service.FMRI)+" is not set up")
		case len(drift) > 0:
			differs(string(service.FMRI), drift)
		default:
			continue
		}
		stage = append(stage, Step{Kind: TuneService, Target: string(service.FMRI)})
	}
	return stage, strings.Join(reasons, "; "), nil
}

// switchFor gives the svcadm step that a service needs, or "".
func (p *planner) switchFor(service Service) Kind {
	status, exists := p.Services[service.FMRI]
	switch {
	case !exists:
		return ""
	case service.Disabled && status.State == smfx.Disabled:
		return ""
	case service.Disabled:
		return DisableService
	case slices.Contains(p.Notes.Life.Owed, service.FMRI), status.State == smfx.Maintenance && p.Mode.Retry:
		return RestartService
	case status.State == smfx.Disabled && !status.Moving:
		return EnableService
	}
	return ""
}

// IsOnline reports whether an instance is up and staying so.
func IsOnline(status smfx.Status) bool {
	return (status.State == smfx.Online || status.State == smfx.Degraded) && !status.Moving
}

func (p *planner) awaitService(fmri names.FMRI) *Verdict {
	status, exists := p.Services[fmri]
	if IsOnline(status) {
		p.meet(NeedService, string(fmri))
		return nil
	}
	var v *Verdict
	if status.State == smfx.Maintenance && !status.Moving {
		v = fail("%s is in maintenance", fmri)
	} else {
		v = wait(NeedService, Services, "%s is not there yet", fmri)
		if exists && status.State != smfx.Unseen {
			v.Reason = fmt.Sprintf("%s is %s", fmri, status.State)
		}
		v.State, v.Coming = Starting, true
	}
	v.Service = fmri
	return v.advise("sledctl logs %s", p.Record.Name)
}
