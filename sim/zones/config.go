package zones

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Config is a zone's configuration as libzonecfg keeps it. So caps are rctls,
// except that illumos-gate has a capped-memory resource for physical, in bytes.
type Config struct {
	// Props holds the global properties, such as zonepath.
	Props     map[string]string
	Resources []Resource `json:",omitempty"`
}

// Resource is one `add TYPE ... end` block.
type Resource struct {
	Type  string
	Props map[string]string
	// Options are an fs resource's mount options.
	Options []string `json:",omitempty"`
	// Properties are what `add property` gives a net or a device.
	Properties []Property `json:",omitempty"`
	// Values are an rctl's.
	Values []RctlValue `json:",omitempty"`
}

// Property is a free-form setting of a net or a device.
type Property struct{ Name, Value string }

// RctlValue is one threshold of a resource control.
type RctlValue struct{ Priv, Limit, Action string }

// Clone returns a copy that shares nothing.
func (r Resource) Clone() Resource {
	return Resource{r.Type, maps.Clone(r.Props), slices.Clone(r.Options), slices.Clone(r.Properties), slices.Clone(r.Values)}
}

// Property returns the value of a net's or a device's property, or "".
func (r Resource) Property(name string) string {
	if i := slices.IndexFunc(r.Properties, func(p Property) bool { return p.Name == name }); i >= 0 {
		return r.Properties[i].Value
	}
	return ""
}

// All returns the resources of a type, in the order they were added or last selected.
func (c Config) All(resourceType string) []Resource {
	return slices.DeleteFunc(slices.Clone(c.Resources), func(r Resource) bool { return r.Type != resourceType })
}

// Values returns one property of each resource of a type.
func (c Config) Values(resourceType, prop string) []string {
	var values []string
	for _, resource := range c.All(resourceType) {
		values = append(values, resource.Props[prop])
	}
	return values
}

// Named returns the attr or rctl of a name.
func (c Config) Named(resourceType, name string) (Resource, bool) {
	if i := slices.IndexFunc(c.Resources, func(r Resource) bool { return r.Type == resourceType && r.Props["name"] == name }); i >= 0 {
		return c.Resources[i], true
	}
	return Resource{}, false
}

// Attr returns an attr's value, or "".
func (c Config) Attr(name string) string {
	attr, _ := c.Named("attr", name)
	return attr.Props["value"]
}

// Limits returns each rctl's first limit, by name.
func (c Config) Limits() map[string]uint64 {
	limits := map[string]uint64{}
	for _, rctl := range c.All("rctl") {
		if len(rctl.Values) > 0 {
			limits[rctl.Props["name"]], _ = strconv.ParseUint(rctl.Values[0].Limit, 10, 64)
		}
	}
	return limits
}

// Replace swaps the resource at a place for another, which goes last, as in libzonecfg.
func (c *Config) Replace(place int, resource Resource) {
	c.Resources = append(slices.Delete(c.Resources, place, place+1), resource)
}

// Exclusive reports whether the zone has an IP stack, and so links, of its own.
func (c Config) Exclusive() bool { return c.Props["ip-type"] == "exclusive" }

// Alphanumerics are the characters that may start a zone's or an attr's name.
const Alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// ValidName reports whether name may name a non-global zone.
func ValidName(name string) bool {
	return name != "" && len(name) <= 63 && name != "global" &&
		strings.Contains(Alphanumerics, name[:1]) && strings.Trim(name, Alphanumerics+"-_.") == ""
}
