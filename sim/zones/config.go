package zones

import (
	"slices"
	"strings"
)

// Config is a zone's configuration, with values as zonecfg accepted them.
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
}

// All returns the resources of a type, in the order they were added.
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

// Exclusive reports whether the zone has an IP stack, and so links, of its own.
func (c Config) Exclusive() bool { return c.Props["ip-type"] == "exclusive" }

// Omicron1 is the brand of a sled's zones.
const Omicron1 = "omicron1"

// KnownBrand reports whether a host has a brand. Only a sled has omicron1.
func KnownBrand(brand string, plain bool) bool {
	return brand == Omicron1 && !plain || slices.Contains([]string{"sparse", "lipkg", "ipkg", "pkgsrc"}, brand)
}

// Alphanumerics are the characters that may start a zone's or an attr's name.
const Alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// ValidName reports whether name may name a non-global zone.
func ValidName(name string) bool {
	return name != "" && len(name) <= 63 && name != "global" &&
		strings.Contains(Alphanumerics, name[:1]) && strings.Trim(name, Alphanumerics+"-_.") == ""
}
