package zonecfg

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
)

// ErrUnknownElement says that a zone's XML has something that only the host's zonecfg can put into words.
var ErrUnknownElement = errors.New("not known in a zone's XML")

// elementTypes are the elements whose attributes are a resource's properties.
var elementTypes = map[string]Type{
	"filesystem": FS, "network": Net, "device": Device, "rctl": Rctl, "attr": Attr, "dataset": Dataset,
	"admin": admin, "security-flags": securityFlags,
}

// unexported are the elements that zonecfg export passes over.
var unexported = []string{"inherited-pkg-dir", "deleted-device", "package", "patch", "dev-perm"}

type element struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []element  `xml:",any"`
}

// ParseXML reads /etc/zones/NAME.xml, and returns what Parse returns for that zone's export, except that physical memory
// is never rounded.
func ParseXML(data []byte) (Config, error) {
	_, c, err := ParseNamedXML(data)
	return c, err
}

// ParseNamedXML is ParseXML with the zone's name.
func ParseNamedXML(data []byte) (name string, c Config, err error) {
	decoder := xml.NewDecoder(bytes.NewReader(data))
	// The data is UTF-8 by now, whatever the file once declared.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	var zone element
	if err := decoder.Decode(&zone); err != nil {
		line, _ := decoder.InputPos()
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			err = errors.New(syntax.Msg)
		}
		return "", Config{}, &SyntaxError{line, fmt.Errorf("not valid XML: %w", err)}
	}
	if zone.XMLName.Local != "zone" {
		return "", Config{}, fmt.Errorf("the XML holds a %.40s, not a zone", zone.XMLName.Local)
	}
	if c.Properties, err = zone.values(append([]string{"name", "version", "debugid"}, globals...)...); err != nil {
		return "", Config{}, err
	}
	name = c.Properties["name"]
	c.Properties = without(c.Properties, map[string]string{"name": "", "version": "", "debugid": ""})
	if c.Properties["ip-type"] == "" {
		c.Properties["ip-type"] = "shared"
	}
	if c.Resources, err = resources(zone.Children); err != nil {
		return "", Config{}, err
	}
	return name, c.Normalize(), nil
}

func resources(elements []element) ([]Resource, error) {
	var c Config
	apart := map[string]string{}
	for _, e := range elements {
		t, isResource := elementTypes[e.XMLName.Local]
		switch name := e.XMLName.Local; {
		case isResource:
			r, err := e.resource(t)
			if err != nil {
				return nil, err
			}
			c.Resources = append(c.Resources, r)
		case (name == "pset" || name == "tmp_pool" || name == "mcap") && len(e.Children) == 0:
			values, err := e.values("ncpu_min", "ncpu_max", "importance", "physcap")
			if err != nil {
				return nil, err
			}
			apart = union(apart, values)
		case !slices.Contains(unexported, name):
			return nil, e.unknown()
		}
	}
	if apart["ncpu_min"] != "" {
		c.Resources = append(c.Resources, Resource{Type: dedicatedCPU, Properties: map[string]string{
			"ncpus": apart["ncpu_min"] + "-" + apart["ncpu_max"], "importance": apart["importance"],
		}})
	}
	if _, found := c.Find(Rctl, PhysicalMemory); !found && apart["physcap"] != "" {
		c.Resources = append(c.Resources, Resource{Type: cappedMemory, Properties: map[string]string{"physical": apart["physcap"]}})
	}
	return c.Resources, nil
}

func (e element) resource(t Type) (r Resource, err error) {
	k := t.kind()
	r.Type = t
	if r.Properties, err = e.values(slices.Concat(k.required, k.optional)...); err != nil {
		return r, err
	}
	for _, child := range e.Children {
		v, err := child.values("name", "value", "priv", "limit", "action")
		switch name := child.XMLName.Local; {
		case err != nil:
			return r, err
		case len(child.Children) > 0:
			return r, child.Children[0].unknown()
		case name == "fsoption":
			r.Options = append(r.Options, v["name"])
		case name == "net-attr":
			r.Attributes = union(r.Attributes, map[string]string{v["name"]: v["value"]})
		case name == "rctl-value":
			value, err := ParseRctlValue(v["priv"], v["limit"], v["action"])
			if err != nil {
				return r, about(string(r.Key()), err)
			}
			r.Values = append(r.Values, value)
		default:
			return r, child.unknown()
		}
	}
	return r, nil
}

// values returns the attributes by zonecfg's names. An empty one is unset, and so need not be known.
func (e element) values(known ...string) (map[string]string, error) {
	values := make(map[string]string, len(e.Attributes))
	for _, a := range e.Attributes {
		name := a.Name.Local
		if name == "directory" {
			name = "dir"
		}
		if a.Value != "" && !slices.Contains(known, name) {
			return nil, fmt.Errorf("attribute %.40s of <%s> is %w", name, e.XMLName.Local, ErrUnknownElement)
		}
		values[name] = a.Value
	}
	return values, nil
}

func (e element) unknown() error {
	return fmt.Errorf("<%.40s> is %w", e.XMLName.Local, ErrUnknownElement)
}
