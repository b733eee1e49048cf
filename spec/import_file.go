package spec

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/zonex/zadm"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// MaxImportBytes is the size of the largest file that ImportFile reads.
const MaxImportBytes = 1 << 20

const (
	maxImportZones     = 1000
	maxImportResources = 500
)

// ImportFile returns the specs for a zonecfg script or export, a zone's XML, or zadm's JSON, TOML or YAML. The content
// decides which it is. Only zadm's listing of a host has several zones, and then zoneName picks one. Otherwise
// zoneName names the zone, ahead of the file's own name for it and the last part of its zonepath. Its errors are
// *Error values joined.
func ImportFile(file string, data []byte, zoneName string) ([]Imported, error) {
	zones, err := importText(file, data, zoneName)
	if err != nil {
		return nil, joinErrors(locate(displayName(file), err))
	}
	return zones, nil
}

// locate turns any of the readers' errors into problems in a file.
func locate(file string, err error) (problems []*Error) {
	if joined := unjoin(err); joined != nil {
		for _, one := range joined[:min(len(joined), maxProblems)] {
			problems = append(problems, locate(file, one)...)
		}
		return problems
	}
	problem := &Error{Cause: err.Error()}
	if syntax, ok := errors.AsType[*zonecfg.SyntaxError](err); ok {
		problem = &Error{Line: syntax.Line, Cause: syntax.Cause.Error()}
	} else if own, ok := errors.AsType[*Error](err); ok {
		problem = own
	}
	problem.File = file
	return []*Error{problem}
}

func importText(file string, data []byte, zoneName string) ([]Imported, error) {
	if len(data) > MaxImportBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB, which is the limit", MaxImportBytes>>20)
	}
	text, err := fileio.Text(data)
	if err != nil || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return nil, errors.New("the file is not valid UTF-8; save it as UTF-8")
	}
	found, err := readZones(file, []byte(text), zoneName)
	if err != nil {
		return nil, err
	}
	if len(found) > maxImportZones {
		return nil, fmt.Errorf("the file has more than %d zones, which is the limit", maxImportZones)
	}
	zones := make([]Imported, len(found))
	for i, zone := range found {
		if zones[i], err = importZone(zone, zoneName); err != nil {
			if len(found) > 1 {
				err = fmt.Errorf("zone %.80s: %s", zone.Properties["zonename"], err.Error())
			}
			return nil, err
		}
	}
	return zones, nil
}

// readZones returns every format as a zadm.Zone, which is a configuration with what lies around it.
func readZones(file string, text []byte, zoneName string) ([]zadm.Zone, error) {
	firstLine := regexp.MustCompile(`(?m)^[ \t]*([^#\s].*)`)
	// A zonecfg script has neither a colon nor an equals sign right after its first word.
	yamlStart := regexp.MustCompile(`^(\{|//|---|%YAML|["']?[\w.-]+["']?[ \t]*:)`)
	tomlStart := regexp.MustCompile(`^(\[|["']?[\w.-]+["']?[ \t]*=)`)
	var document *yaml.Node
	var err error
	switch first := firstLine.FindSubmatch(text); {
	case first == nil:
		return nil, errors.New("no zone is defined here: the input is empty")
	case first[1][0] == '<':
		name, c, err := zonecfg.ParseNamedXML(text)
		return []zadm.Zone{{Config: c.With(zonecfg.Config{Properties: map[string]string{"zonename": name}})}}, err
	case tomlStart.Match(first[1]):
		document, err = zadm.ParseTOML(text)
	case yamlStart.Match(first[1]):
		document, err = onlyDocument(file, text)
	default:
		c, err := zonecfg.Parse(string(text))
		return []zadm.Zone{{Config: c}}, err
	}
	if err != nil {
		return nil, err
	}
	return zadm.Read(document, zoneName)
}

// onlyDocument reads YAML or JSON. JSON that has # comments or trailing commas passes as YAML.
func onlyDocument(file string, text []byte) (only *yaml.Node, err error) {
	for document, problem := range documents("", text) {
		switch {
		case problem != nil && path.Ext(file) == ".json":
			return nil, cmp.Or(jsonSyntax(text), problem)
		case problem != nil:
			return nil, problem
		case document.Tag == nullTag:
		case only != nil:
			return nil, &Error{Line: document.Line, Cause: "a second document starts here; zadm has one in a file"}
		default:
			only = document
		}
	}
	return cmp.Or(only, &yaml.Node{Kind: yaml.MappingNode}), nil
}

func importZone(zone zadm.Zone, name string) (Imported, error) {
	zonepath := zone.Properties["zonepath"]
	if zonepath == "" {
		return Imported{}, errors.New("this is not a zone's whole configuration: it sets no zonepath")
	}
	if len(zone.Resources) > maxImportResources {
		return Imported{}, fmt.Errorf("the zone has more than %d resources, which is the limit", maxImportResources)
	}
	notes := fixLinkNames(zone.Of(zonecfg.Net))
	if err := zone.Check(); err != nil {
		return Imported{}, err
	}
	around := Surroundings{VNICs: map[string]NIC{}, Zvols: map[string]Disk{}}
	for link, over := range zone.VNICs {
		around.VNICs[link] = NIC{Over: cmp.Or(over, AutoLink)}
	}
	for dataset, zvol := range zone.Zvols {
		around.Zvols[dataset] = Disk{SizeBytes: zvol.SizeBytes, Properties: zvol.Properties}
	}
	imported, err := FromConfig(cmp.Or(name, zone.Properties["zonename"], path.Base(zonepath)), zone.Config, around)
	imported.Notes = append(notes, imported.Notes...)
	return imported, err
}

var leadingZero = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.*\D0\d*)(\d)$`)
})

// fixLinkNames renames a link such as vm010, which zadm offers for the zone vm01 and dladm refuses. Only a link that
// the brand makes is renamed: nothing outside the zone knows its name.
func fixLinkNames(nets []zonecfg.Resource) (notes []string) {
	for _, net := range nets {
		if link := net.Name(); net.Properties["global-nic"] != "" && leadingZero().MatchString(link) {
			net.Properties["physical"] = leadingZero().ReplaceAllString(link, "${1}_$2")
			notes = append(notes, fmt.Sprintf("The link %s is named %s here, since dladm refuses a number with a leading zero", link, net.Name()))
		}
	}
	return notes
}
