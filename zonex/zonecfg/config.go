// Package zonecfg owns a zone's whole configuration as a value: it parses,
// checks, renders and compares one. It keeps what it has no name for, runs no
// command, and knows nothing of specs or records.
package zonecfg

import (
	"maps"
	"slices"
)

// OwnerAttr is the attr that says which ledger a zone belongs to.
const OwnerAttr = "sledctl-owner"

// Config is a zone's configuration, or any part of one. Its JSON form is part
// of the ledger's stored format. Methods never change their receiver.
type Config struct {
	// Properties are the global ones, such as zonepath; none is empty.
	Properties map[string]string `json:"properties,omitempty"`
	Resources  []Resource        `json:"resources,omitempty"`
}

// Type is a kind of resource, as zonecfg spells it.
type Type string

// The kinds that sledctl has fields for. Any other is kept as it is.
const (
	Attr    Type = "attr"
	Dataset Type = "dataset"
	Device  Type = "device"
	FS      Type = "fs"
	Net     Type = "net"
	Rctl    Type = "rctl"
)

const (
	cappedCPU     Type = "capped-cpu"
	cappedMemory  Type = "capped-memory"
	dedicatedCPU  Type = "dedicated-cpu"
	admin         Type = "admin"
	securityFlags Type = "security-flags"
)

// kind is what zonecfg knows of a type of resource.
type kind struct {
	Type
	// identity is the property that tells one resource of the type from another. Without one, there is one resource.
	identity string
	// required and optional are in the order of an export.
	required, optional []string
}

// kinds is in the order of an export.
var kinds = []kind{
	{FS, "dir", []string{"dir", "special", "type"}, []string{"raw"}},
	{Net, "physical", []string{"physical"}, []string{"address", "allowed-address", "mac-addr", "vlan-id", "global-nic", "defrouter"}},
	{Device, "match", []string{"match"}, nil},
	{cappedCPU, "", []string{"ncpus"}, nil},
	{cappedMemory, "", nil, []string{"physical", "swap", "locked"}},
	{Rctl, "name", []string{"name"}, nil},
	{Attr, "name", []string{"name", "type", "value"}, nil},
	{Dataset, "name", []string{"name"}, nil},
	{dedicatedCPU, "", []string{"ncpus"}, []string{"importance"}},
	{admin, "user", []string{"user", "auths"}, nil},
	{securityFlags, "", nil, []string{"default", "lower", "upper"}},
}

// rank is len(kinds) for a type that is not known.
func (t Type) rank() int {
	for i := range kinds {
		if kinds[i].Type == t {
			return i
		}
	}
	return len(kinds)
}

func (t Type) known() bool { return t.rank() < len(kinds) }

func (t Type) kind() kind {
	if t.known() {
		return kinds[t.rank()]
	}
	return kind{Type: t}
}

// ordered reports whether order has a meaning: mounts are made in it, and a guest numbers its NICs by it.
func (t Type) ordered() bool { return t == FS || t == Net }

// Resource is one block from add to end.
type Resource struct {
	Type       Type              `json:"type"`
	Properties map[string]string `json:"properties,omitempty"`
	// Options are those of an fs.
	Options []string `json:"options,omitempty"`
	// Values are those of an rctl.
	Values []RctlValue `json:"values,omitempty"`
	// Attributes are what a net or device gets with "add property".
	Attributes map[string]string `json:"attributes,omitempty"`
	// Addition marks what Extra found inside a declared resource, and that resource's place among the others.
	// It is no resource by itself: With drops it once nothing declares its key.
	Addition bool `json:"addition,omitempty"`
}

// RctlValue is one limit of a resource control.
type RctlValue struct {
	Priv   string `json:"priv"`
	Limit  uint64 `json:"limit,string"`
	Action string `json:"action"`
}

// Key names one setting: a global property, such as "autoboot", or a resource
// by what identifies it, such as "fs /data", "attr resolvers" or "dedicated-cpu".
// All the nets of one link share a key.
type Key string

// Key returns the key of the resource of this type that has an identity, such as an attr's name.
func (t Type) Key(identity string) Key {
	if identity == "" {
		return Key(t)
	}
	return Key(string(t) + " " + identity)
}

// Name returns what identifies r among those of its type: a mount's dir, a net's link, a device's match, a name.
func (r Resource) Name() string { return r.Properties[r.Type.kind().identity] }

// Key returns r's key.
func (r Resource) Key() Key { return r.Type.Key(r.Name()) }

// Address returns a net's address, under either IP type.
func (r Resource) Address() string { return r.Properties[r.addressProperty()] }

func (r Resource) addressProperty() string {
	if r.Properties["address"] != "" {
		return "address"
	}
	return "allowed-address"
}

// Equal reports whether two normalized resources are the same.
func (r Resource) Equal(other Resource) bool {
	return r.Type == other.Type && r.Addition == other.Addition && maps.Equal(r.Properties, other.Properties) &&
		slices.Equal(r.Options, other.Options) && slices.Equal(r.Values, other.Values) && maps.Equal(r.Attributes, other.Attributes)
}

// Named returns the resource that has nothing but its identity, such as a dataset or a device.
func Named(t Type, name string) Resource {
	return Resource{Type: t, Properties: map[string]string{t.kind().identity: name}}
}

// StringAttr returns an attr of type string.
func StringAttr(name, value string) Resource {
	return Resource{Type: Attr, Properties: map[string]string{"name": name, "type": "string", "value": value}}
}

// Loopback returns the mount of a host path on dir.
func Loopback(source, dir string, options ...string) Resource {
	return Resource{Type: FS, Properties: map[string]string{"dir": dir, "special": source, "type": "lofs"}, Options: options}
}

// IsZero reports whether c says nothing.
func (c Config) IsZero() bool { return len(c.Properties) == 0 && len(c.Resources) == 0 }

// Equal reports whether two configurations mean the same.
func (c Config) Equal(other Config) bool {
	c, other = c.Normalize(), other.Normalize()
	for _, properties := range []map[string]string{c.Properties, other.Properties} {
		for name := range properties {
			if c.effective(name) != other.effective(name) {
				return false
			}
		}
	}
	return slices.EqualFunc(c.Resources, other.Resources, Resource.Equal)
}

// effective returns a property's value. zadm writes limitpriv=default where others write nothing.
func (c Config) effective(name string) string {
	if value := c.Properties[name]; name != "limitpriv" || value != "default" {
		return value
	}
	return ""
}

// Keys lists c's settings, each once: the properties by name, then the resources in order.
func (c Config) Keys() []Key {
	c = c.Normalize()
	var keys []Key
	for _, name := range sortedKeys(c.Properties) {
		keys = append(keys, Key(name))
	}
	seen := map[Key]bool{}
	for _, r := range c.Resources {
		if key := r.Key(); !seen[key] {
			keys, seen[key] = append(keys, key), true
		}
	}
	return keys
}

// Without returns c less some settings.
func (c Config) Without(keys ...Key) Config {
	c = c.Normalize()
	gone := make(map[Key]bool, len(keys))
	for _, key := range keys {
		gone[key] = true
		c.Properties = respell(c.Properties, string(key), unset)
	}
	c.Resources = slices.DeleteFunc(c.Resources, func(r Resource) bool { return gone[r.Key()] })
	if c.Properties = withoutEmpty(c.Properties); len(c.Resources) == 0 {
		c.Resources = nil
	}
	return c
}

// Of returns the resources of one type, in order.
func (c Config) Of(t Type) []Resource {
	var found []Resource
	for _, r := range c.Resources {
		if r.Type == t {
			found = append(found, r)
		}
	}
	return found
}

// Find returns the first resource of a type that has a name.
func (c Config) Find(t Type, name string) (Resource, bool) {
	for _, r := range c.Resources {
		if r.Type == t && r.Name() == name {
			return r, true
		}
	}
	return Resource{}, false
}

// Attr returns an attr's value, or "" without one.
func (c Config) Attr(name string) string {
	r, _ := c.Find(Attr, name)
	return r.Properties["value"]
}

// WithAttr sets a string attr. An empty value removes it.
func (c Config) WithAttr(name, value string) Config {
	if c = c.Without(Attr.Key(name)); value != "" {
		c.Resources = append(c.Resources, StringAttr(name, value))
	}
	return c.Normalize()
}

// MapValues returns c with each of its texts changed. The names of properties stay.
func (c Config) MapValues(change func(string) string) Config {
	c = c.Normalize()
	changed := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		for name, value := range values {
			values[name] = change(value)
		}
		return values
	}
	c.Properties = changed(c.Properties)
	for i, r := range c.Resources {
		c.Resources[i].Properties, c.Resources[i].Attributes = changed(r.Properties), changed(r.Attributes)
		for j, option := range r.Options {
			r.Options[j] = change(option)
		}
	}
	return c.Normalize()
}

func sortedKeys(m map[string]string) []string { return slices.Sorted(maps.Keys(m)) }
