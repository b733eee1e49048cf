package smfx

import (
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sledctl/sledctl/internal/names"
)

// Type returns a property's type: the one that SMF fixes, or else the manifests' on the instance, on its service, or
// in a template.
func (c *Catalog) Type(fmri names.FMRI, property names.Property) (names.ValueType, bool) {
	switch {
	case property.Name() == "use_profile", property == "general/single_instance":
		return names.Boolean, true
	case property == "general/restarter":
		return names.FMRIValue, true
	}
	kind := c.declared(fmri)[property]
	return kind, kind != ""
}

// declared returns the properties that the manifests know for an instance. A template may leave the type empty.
func (c *Catalog) declared(fmri names.FMRI) map[names.Property]names.ValueType {
	service, instance := c.entities[fmri.Service()], c.entities[string(fmri)]
	groups := c.groupTypes(fmri)
	types := map[names.Property]names.ValueType{}
	for _, pattern := range slices.Concat(service.patterns, instance.patterns) {
		for _, group := range pattern.groups(groups) {
			for _, property := range pattern.Properties {
				types[names.Property(group+"/"+property.Name)] = property.Type
			}
		}
	}
	for _, values := range []Properties{service.values, instance.values} {
		for name, value := range values {
			types[name] = value.Type
		}
	}
	return types
}

// InstanceValue returns the value that the manifests give a property on the instance itself, not on its service.
func (c *Catalog) InstanceValue(fmri names.FMRI, property names.Property) (Value, bool) {
	if c == nil {
		return Value{}, false
	}
	value, ok := c.entities[string(fmri)].values[property]
	return value, ok
}

// restore turns the removal of each property that has an InstanceValue into a setting of that value: deleting it
// would leave nothing. A property that is set is not removed.
func (c *Catalog) restore(fmri names.FMRI, set Properties, remove []names.Property) (Properties, []names.Property) {
	all := Properties{}
	maps.Copy(all, set)
	var deleted []names.Property
	for _, name := range remove {
		if _, isSet := set[name]; isSet {
			continue
		}
		if value, ok := c.InstanceValue(fmri, name); ok {
			all[name] = value
		} else {
			deleted = append(deleted, name)
		}
	}
	return all, deleted
}

// Suggest returns the declared property that is one typo from one that is not declared.
func (c *Catalog) Suggest(fmri names.FMRI, property names.Property) (names.Property, bool) {
	declared := c.declared(fmri)
	if _, ok := declared[property]; ok {
		return "", false
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		if isTypo(strings.ToLower(string(property)), strings.ToLower(string(name))) {
			return name, true
		}
	}
	return "", false
}

// isTypo reports whether two names differ by at most one letter or one swap. server1 and server2 are two names.
func isTypo(a, b string) bool {
	const digits = "0123456789"
	if a != b && strings.TrimRight(a, digits) == strings.TrimRight(b, digits) {
		return false
	}
	for i := 1; i < len(a); i++ {
		if a[:i-1]+a[i:i+1]+a[i-1:i]+a[i+1:] == b {
			return true
		}
	}
	return levenshtein.ComputeDistance(a, b) <= 1
}
