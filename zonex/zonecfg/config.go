// Package zonecfg owns a zone's whole configuration as a value: it parses,
// checks, renders and compares one. It keeps what it has no name for, runs no
// command, and knows nothing of specs or records.
package zonecfg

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
