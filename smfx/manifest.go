package smfx

import (
	"bytes"
	"encoding/xml"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/text/encoding/charmap"

	"github.com/sledctl/sledctl/internal/names"
)

// bundle is the part of a manifest or profile that sledctl reads.
type bundle struct {
	XMLName  xml.Name     `xml:"service_bundle"`
	Type     string       `xml:"type,attr"`
	Name     string       `xml:"name,attr"`
	Services []xmlService `xml:"service"`

	file     string
	includes bool // it has an XInclude or an external entity
	untyped  bool // it has no DOCTYPE, so svccfg refuses it
}

type xmlService struct {
	xmlEntity
	Default   *xmlEntity  `xml:"create_default_instance"`
	Instances []xmlEntity `xml:"instance"`
}

// xmlEntity is what a service and an instance have in common.
type xmlEntity struct {
	Name         string          `xml:"name,attr"`
	Enabled      string          `xml:"enabled,attr"`
	Dependencies []xmlDependency `xml:"dependency"`
	Methods      []xmlMethod     `xml:"exec_method"`
	Groups       []xmlGroup      `xml:"property_group"`
	Context      *xmlContext     `xml:"method_context"`
	Patterns     []xmlPattern    `xml:"template>pg_pattern"`
}

type xmlDependency struct {
	xmlGroup
	Grouping  string     `xml:"grouping,attr"`
	RestartOn string     `xml:"restart_on,attr"`
	Targets   []xmlValue `xml:"service_fmri"`
}

type xmlMethod struct {
	xmlGroup
	Exec    string      `xml:"exec,attr"`
	Timeout string      `xml:"timeout_seconds,attr"`
	Context *xmlContext `xml:"method_context"`
}

// xmlContext is a method_context. Its attributes and its credential's are stored under their own names.
type xmlContext struct {
	Settings   []xml.Attr `xml:",any,attr"`
	Credential *struct {
		Settings []xml.Attr `xml:",any,attr"`
	} `xml:"method_credential"`
	Profile     *xmlValue  `xml:"method_profile"`
	Environment []xmlValue `xml:"method_environment>envvar"`
}

// xmlPattern is a template's description of the groups with a name, or else with a type.
type xmlPattern struct {
	Name       string        `xml:"name,attr"`
	Type       string        `xml:"type,attr"`
	Target     string        `xml:"target,attr"`
	Properties []xmlProperty `xml:"prop_pattern"`
}

type xmlValue struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type xmlGroup struct {
	Name    string        `xml:"name,attr"`
	Type    string        `xml:"type,attr"`
	Delete  string        `xml:"delete,attr"`
	Singles []xmlProperty `xml:"propval"`
	Lists   []xmlProperty `xml:"property"`
}

type xmlProperty struct {
	xmlValue
	Type names.ValueType `xml:"type,attr"`
	List struct {
		Nodes []xmlValue `xml:"value_node"`
	} `xml:",any"`
}

var (
	// XML reads a tab or a line break in an attribute as a space, which encoding/xml does not. Only attributes matter here.
	spaces    = strings.NewReplacer("\r\n", " ", "\r", " ", "\n", " ", "\t", " ")
	inclusion = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`<([^\s<>:]+:)?include\s|<!ENTITY[^>]*(SYSTEM|PUBLIC)`)
	})
)

func newDecoder(text io.Reader) *xml.Decoder {
	decoder := xml.NewDecoder(text)
	// Manifests that are not UTF-8 declare ASCII or Latin-1.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) {
		return charmap.ISO8859_1.NewDecoder().Reader(input), nil
	}
	return decoder
}

func parseBundle(text []byte) (bundle, error) {
	b := bundle{includes: (bytes.Contains(text, []byte("include")) || bytes.Contains(text, []byte("<!ENTITY"))) && inclusion().Match(text)}
	b.untyped = !bytes.Contains(text, []byte("<!DOCTYPE"))
	err := newDecoder(strings.NewReader(spaces.Replace(string(text)))).Decode(&b)
	return b, err
}

// entity is what the manifests declare of a service or an instance.
type entity struct {
	enabled  bool
	groups   groupTypes
	values   Properties
	patterns []xmlPattern
	requires map[string][]string // by dependency: the FMRIs that must all be online; none for other groupings
}

// merge adds a declaration, since several manifests may contribute to one service.
func (e *entity) merge(x xmlEntity) {
	if e.groups == nil {
		e.groups, e.values, e.requires = groupTypes{}, Properties{}, map[string][]string{}
	}
	e.enabled = x.Enabled == "true"
	e.patterns = append(e.patterns, x.Patterns...)
	if x.Context != nil {
		e.addGroup(xmlGroup{Name: "method_context"}, "framework", x.Context.values())
	}
	for _, group := range x.Groups {
		e.addGroup(group, group.Type, nil)
	}
	for _, method := range x.Methods {
		implied := method.Context.values()
		implied["exec"] = single(names.AString, method.Exec)
		implied["timeout_seconds"] = single(names.Count, method.Timeout)
		if method.Timeout == "-1" {
			implied["timeout_seconds"] = single(names.Count, strconv.FormatUint(math.MaxUint64, 10))
		}
		e.addGroup(method.xmlGroup, "method", implied)
	}
	for _, dependency := range x.Dependencies {
		targets := valuesOf(dependency.Targets)
		e.addGroup(dependency.xmlGroup, "dependency", map[string]Value{
			"entities":   {names.FMRIValue, targets},
			"grouping":   single(names.AString, dependency.Grouping),
			"restart_on": single(names.AString, dependency.RestartOn),
		})
		if dependency.Grouping != requireAll || dependency.Type != "service" || dependency.Delete == "true" {
			targets = nil
		}
		e.requires[dependency.Name] = targets
	}
}

// addGroup records a group, with the properties that its element's attributes imply.
func (e *entity) addGroup(group xmlGroup, kind string, implied map[string]Value) {
	if group.Delete == "true" {
		return
	}
	e.groups[group.Name] = kind
	add := func(name string, value Value) {
		if slices.Contains(names.ValueTypes(), value.Type) {
			e.values[names.Property(group.Name+"/"+name)] = value
		}
	}
	for name, value := range implied {
		add(name, value)
	}
	for _, property := range group.Singles {
		add(property.Name, single(property.Type, property.Value))
	}
	for _, property := range group.Lists {
		add(property.Name, Value{property.Type, valuesOf(property.List.Nodes)})
	}
}

// values returns the properties that the import makes of a method context, if there is one.
func (x *xmlContext) values() map[string]Value {
	values := map[string]Value{}
	if x == nil {
		return values
	}
	settings := x.Settings
	if x.Credential != nil {
		settings = slices.Concat(settings, x.Credential.Settings)
		values["use_profile"] = single(names.Boolean, "false")
	}
	if x.Profile != nil {
		values["use_profile"], values["profile"] = single(names.Boolean, "true"), single(names.AString, x.Profile.Name)
	}
	for _, setting := range settings {
		values[setting.Name.Local] = single(names.AString, setting.Value)
	}
	for _, variable := range x.Environment {
		values["environment"] = Value{names.AString, append(values["environment"].Values, variable.Name+"="+variable.Value)}
	}
	return values
}

// groups returns the names of the groups that the pattern describes, given those that exist.
func (p xmlPattern) groups(existing groupTypes) []string {
	switch {
	case p.Target == "delegate": // a restarter's word on other services
		return nil
	case p.Name != "":
		return []string{p.Name}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(existing)), func(group string) bool {
		return p.Type != "" && existing[group] != p.Type
	})
}

func single(kind names.ValueType, text string) Value { return Value{kind, []string{text}} }

func valuesOf(nodes []xmlValue) []string {
	var values []string
	for _, node := range nodes {
		values = append(values, node.Value)
	}
	return values
}
