package facts

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// Readings is what SMF and ZFS hold of the properties that a spec sets.
type Readings struct {
	Services map[names.FMRI]Reading
	Datasets map[string]map[string]zfsx.Setting
}

// Reading is an instance's properties. Own, Composed and Manifest are read only
// where the running snapshot cannot settle the question.
type Reading struct {
	Absent                 bool
	Running, Own, Composed smfx.Properties
	// Manifest has the manifest's own instance values of the properties that left the spec.
	Manifest smfx.Properties
	// Previous is read only for a zone that has had other secrets.
	Previous smfx.Properties
	// Missing are those of its manifests that the root has lost, looked for only if Previous has such a secret.
	Missing []string
}

// Retains reports whether the snapshot previous has one of these values, where the running one has another.
func (r Reading) Retains(secrets []string) bool {
	for name, value := range r.Previous {
		if !SameValue(value, r.Running[name]) && slices.ContainsFunc(value.Values, func(text string) bool { return slices.Contains(secrets, text) }) {
			return true
		}
	}
	return false
}

// Holdup is a dependency of a service that will not come online by itself.
type Holdup struct {
	FMRI   names.FMRI
	Status smfx.Status
}

// IsOnline reports whether an instance is up and staying so.
func IsOnline(status smfx.Status) bool {
	return (status.State == smfx.Online || status.State == smfx.Degraded) && !status.Moving
}

// Service is an instance as the record wants it, earlier specs included.
type Service struct {
	FMRI       names.FMRI
	Disabled   bool
	Properties []spec.Property
	// Remove are properties that an earlier spec set.
	Remove []names.Property
	// Dropped marks a service that has left the spec, and need not exist.
	Dropped bool
}

// WantedServices are the spec's services, then those it has dropped.
func (f *Zone) WantedServices() []Service {
	services := make([]Service, len(f.Spec.Services))
	for i, service := range f.Spec.Services {
		services[i] = Service{FMRI: service.FMRI, Disabled: service.Disabled, Properties: service.Properties}
	}
	for _, retired := range f.Record.Retired.Services {
		if i := slices.IndexFunc(services, func(s Service) bool { return s.FMRI == retired.FMRI }); i >= 0 {
			services[i].Remove = retired.Properties
		} else if retired.Dropped {
			services = append(services, Service{FMRI: retired.FMRI, Disabled: true, Remove: retired.Properties, Dropped: true})
		}
	}
	return services
}

// FMRIs names the wanted services.
func (f *Zone) FMRIs() []names.FMRI {
	var fmris []names.FMRI
	for _, service := range f.WantedServices() {
		fmris = append(fmris, service.FMRI)
	}
	return fmris
}

// ErrMisfit starts the error for a value that does not fit its property's type.
var ErrMisfit = errors.New("SMF rejects a value")

// Values returns the service's properties as SMF would store them. declared
// returns the type of one that the spec leaves open, or "".
func (s Service) Values(declared func(names.Property) names.ValueType) (smfx.Properties, error) {
	values := make(smfx.Properties, len(s.Properties))
	for _, property := range s.Properties {
		value := smfx.Value{Type: cmp.Or(property.Type, declared(property.Name), names.AString)}
		for _, text := range property.Values {
			normal, err := value.Type.Normalize(text)
			if err != nil {
				return nil, fmt.Errorf("%w: %s: %s is of type %s: %w", ErrMisfit, s.FMRI, property.Name, value.Type, err)
			}
			value.Values = append(value.Values, normal)
		}
		values[property.Name] = value
	}
	return values, nil
}

// Drift names what keeps the running snapshot from being the spec's.
func (s Service) Drift(reading Reading) (drift []string, err error) {
	values, err := s.Values(func(name names.Property) names.ValueType { return reading.Running[name].Type })
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !SameValue(values[name], reading.Running[name]) {
			drift = append(drift, string(name))
		}
	}
	for _, name := range s.Remove {
		if !SameValue(reading.Own[name], reading.Manifest[name]) || !SameValue(reading.Running[name], reading.Composed[name]) {
			drift = append(drift, string(name))
		}
	}
	return drift, err
}

// SameValue compares type and values.
func SameValue(a, b smfx.Value) bool { return a.Type == b.Type && slices.Equal(a.Values, b.Values) }

// Tuning is the ZFS properties that the record sets on a volume, and has set.
type Tuning struct {
	At    Place
	Set   map[string]string
	Reset []string
}

// Tunings leaves out the volumes with nothing to set or reset.
func (f *Zone) Tunings() []Tuning {
	var tunings []Tuning
	add := func(name string, properties map[string]string) {
		volume, _ := FindVolume(f.Record.Intent, name)
		if reset := f.Record.Retired.Data[name]; len(properties)+len(reset) > 0 {
			tunings = append(tunings, Tuning{VolumePlace(volume), properties, reset})
		}
	}
	for _, data := range f.Spec.Data {
		add(data.Name, data.Properties)
	}
	for _, disk := range f.Spec.Disks {
		add(disk.Name, disk.Properties)
	}
	return tunings
}

// Due returns the part of a tuning that the dataset does not have yet.
func (f *Zone) Due(t Tuning) Tuning {
	have := f.Readback.Datasets[t.At.Dataset]
	due := Tuning{At: t.At, Set: maps.Clone(t.Set)}
	maps.DeleteFunc(due.Set, func(name, value string) bool { return have[name].Is(name, value) })
	for _, name := range t.Reset {
		if !have[name].IsReset(name) {
			due.Reset = append(due.Reset, name)
		}
	}
	return due
}

// Names lists the properties that the tuning touches.
func (t Tuning) Names() []string { return append(slices.Sorted(maps.Keys(t.Set)), t.Reset...) }
