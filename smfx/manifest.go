package smfx

import (
	"bytes"
	"encoding/xml"
	"io"
	"slices"

	"golang.org/x/text/encoding/charmap"

	"github.com/sledctl/sledctl/internal/names"
)

// bundle is the part of a manifest or profile that sledctl reads.
type bundle struct {
	XMLName  xml.Name     `xml:"service_bundle"`
	Type     string       `xml:"type,attr"`
	Name     string       `xml:"name,attr"`
	Services []xmlService `xml:"service"`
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
	Methods      []xmlGroup      `xml:"exec_method"`
	Groups       []xmlGroup      `xml:"property_group"`
}

type xmlDependency struct {
	xmlGroup
	Grouping string `xml:"grouping,attr"`
	Targets  []struct {
		FMRI string `xml:"value,attr"`
	} `xml:"service_fmri"`
}

type xmlGroup struct {
	Name    string        `xml:"name,attr"`
	Type    string        `xml:"type,attr"`
	Delete  string        `xml:"delete,attr"`
	Singles []xmlProperty `xml:"propval"`
	Lists   []xmlProperty `xml:"property"`
}

type xmlProperty struct {
	Name string          `xml:"name,attr"`
	Type names.ValueType `xml:"type,attr"`
}

func parseBundle(text []byte) (bundle, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	// Only names are read, which are ASCII, so any declared encoding that extends ASCII can pass as Latin-1.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) {
		return charmap.ISO8859_1.NewDecoder().Reader(input), nil
	}
	var b bundle
	err := decoder.Decode(&b)
	return b, err
}

// entity is what the manifests declare of a service or an instance.
type entity struct {
	enabled  bool
	groups   groupTypes
	types    map[names.Property]names.ValueType
	requires map[string][]string // by dependency: the FMRIs that must all be online; none for other groupings
}

// merge adds a declaration, since several manifests may contribute to one service.
func (e *entity) merge(x xmlEntity) {
	if e.groups == nil {
		e.groups, e.types, e.requires = groupTypes{}, map[names.Property]names.ValueType{}, map[string][]string{}
	}
	e.enabled = x.Enabled == "true"
	for _, group := range x.Groups {
		e.addGroup(group, group.Type)
	}
	for _, method := range x.Methods {
		e.addGroup(method, "method", xmlProperty{"exec", names.AString}, xmlProperty{"timeout_seconds", names.Count})
	}
	for _, dependency := range x.Dependencies {
		e.addGroup(dependency.xmlGroup, "dependency", xmlProperty{"entities", names.FMRIValue})
		var required []string
		if dependency.Grouping == "require_all" && dependency.Type == "service" && dependency.Delete != "true" {
			for _, target := range dependency.Targets {
				required = append(required, target.FMRI)
			}
		}
		e.requires[dependency.Name] = required
	}
}

// addGroup records a group, with the properties that its element's attributes imply.
func (e *entity) addGroup(group xmlGroup, kind string, implied ...xmlProperty) {
	if group.Delete == "true" {
		return
	}
	e.groups[group.Name] = kind
	for _, property := range slices.Concat(implied, group.Singles, group.Lists) {
		if slices.Contains(names.ValueTypes(), property.Type) {
			e.types[names.Property(group.Name+"/"+property.Name)] = property.Type
		}
	}
}
