package spec

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/sledctl/sledctl/internal/names"
)

// Retired holds what a zone's earlier specs set and its present one does not, so that it can be undone on the host.
// Its JSON form is part of the ledger's stored format.
type Retired struct {
	Services []RetiredService `json:"services,omitempty"`
	// Data maps the name of data or of a disk to ZFS properties.
	Data map[string][]string `json:"data,omitempty"`
	// Files are yet to be removed from the zone.
	Files []RetiredFile `json:"files,omitempty"`
}

// RetiredFile is a file as the last spec that had it left it.
type RetiredFile struct {
	Path    string `json:"path"`
	SHA256  string `json:"sha256"`
	Restart string `json:"restart,omitempty"`
}

// RetiredService is what is no longer said of one instance.
type RetiredService struct {
	FMRI       names.FMRI       `json:"fmri"`
	Properties []names.Property `json:"properties,omitempty"`
	// Dropped means that the whole service left the spec.
	Dropped bool `json:"dropped,omitempty"`
}

// After returns r as it stands once next replaces old: with what old sets, less what next sets, all sorted.
func (r Retired) After(old, next Zone) Retired {
	return Retired{
		Services: r.servicesAfter(old, next),
		Data:     r.dataAfter(old, next),
		Files:    r.filesAfter(old, next),
	}
}

func (r Retired) filesAfter(old, next Zone) []RetiredFile {
	files := map[string]RetiredFile{}
	for _, file := range r.Files {
		files[file.Path] = file
	}
	for _, file := range old.Files {
		files[path.Clean(file.Path)] = RetiredFile{path.Clean(file.Path), fmt.Sprintf("%x", sha256.Sum256(file.Content)), file.Restart}
	}
	for _, file := range next.Files {
		delete(files, path.Clean(file.Path))
	}
	return sortedBy(slices.Collect(maps.Values(files)), func(f RetiredFile) string { return f.Path })
}

func (r Retired) servicesAfter(old, next Zone) []RetiredService {
	everSet := map[names.FMRI][]names.Property{}
	for _, service := range r.Services {
		everSet[service.FMRI] = slices.Clone(service.Properties)
	}
	for _, service := range old.Services {
		everSet[service.FMRI] = append(everSet[service.FMRI], service.propertyNames()...)
	}
	var retired []RetiredService
	for _, fmri := range slices.Sorted(maps.Keys(everSet)) {
		service, kept := next.service(fmri)
		properties := without(everSet[fmri], service.propertyNames())
		if !kept || len(properties) > 0 {
			retired = append(retired, RetiredService{FMRI: fmri, Properties: properties, Dropped: !kept})
		}
	}
	return retired
}

func (r Retired) dataAfter(old, next Zone) map[string][]string {
	everSet := map[string][]string{}
	for name, properties := range r.Data {
		everSet[name] = slices.Clone(properties)
	}
	for name, properties := range old.propertiesSet() {
		everSet[name] = append(everSet[name], properties...)
	}
	for _, data := range next.Data {
		if data.Was != "" {
			everSet[data.Name] = append(everSet[data.Name], everSet[data.Was]...)
			delete(everSet, data.Was)
		}
	}
	stillSet := next.propertiesSet()
	for name, properties := range everSet {
		if everSet[name] = without(properties, stillSet[name]); everSet[name] == nil {
			delete(everSet, name)
		}
	}
	if len(everSet) == 0 {
		return nil
	}
	return everSet
}

func (z Zone) propertiesSet() map[string][]string {
	set := map[string][]string{}
	for _, data := range z.Data {
		set[data.Name] = slices.Collect(maps.Keys(data.Properties))
	}
	for _, disk := range z.Disks {
		set[disk.Name] = slices.Collect(maps.Keys(disk.Properties))
	}
	return set
}

func (z Zone) service(fmri names.FMRI) (Service, bool) {
	for _, service := range z.Services {
		if service.FMRI == fmri {
			return service, true
		}
	}
	return Service{}, false
}

func (s Service) propertyNames() []names.Property {
	list := make([]names.Property, len(s.Properties))
	for i, property := range s.Properties {
		list[i] = property.Name
	}
	return list
}

// without returns the sorted set of all less some, or nil.
func without[T ~string](all, some []T) []T {
	var rest []T
	for _, item := range all {
		if !slices.Contains(some, item) {
			rest = append(rest, item)
		}
	}
	slices.Sort(rest)
	return slices.Compact(rest)
}
