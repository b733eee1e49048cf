package spec

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/names"
)

// SecretMode says how Marshal writes secret values.
type SecretMode int

const (
	// HideSecrets writes a fixed mask, which Load refuses.
	HideSecrets SecretMode = iota
	// SecretsAsVars writes ${var.secret_...} with stable names, so that loading needs --set.
	SecretsAsVars
	// ShowSecrets writes them as they are.
	ShowSecrets
)

const (
	hiddenSecret  = "(hidden)"
	changedSecret = "(hidden, changed)"
)

// Secrets returns the secret values that are not empty.
func (z Zone) Secrets() []string {
	var secrets []string
	for _, service := range z.Services {
		for _, property := range service.Properties {
			for _, value := range property.Values {
				if property.Secret && value != "" {
					secrets = append(secrets, value)
				}
			}
		}
	}
	return secrets
}

// Marshal writes unexpanded zones as YAML documents that Load reads back to equal values.
func Marshal(zones []Zone, mode SecretMode) ([]byte, error) {
	documents := make([][]byte, len(zones))
	for i, zone := range zones {
		var err error
		if documents[i], err = marshalZone(zone.withSecrets(mode)); err != nil {
			return nil, fmt.Errorf("writing the spec of %s: %w", zone.Name, err)
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// MarshalJSON is Marshal as one JSON list, in which every value is a string.
func MarshalJSON(zones []Zone, mode SecretMode) ([]byte, error) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, zone := range zones {
		zone = zone.withSecrets(mode)
		list.Content = append(list.Content, zone.form().write())
	}
	text, err := json.MarshalIndent(jsonNode{list}, "", "  ")
	return append(text, '\n'), err
}

// jsonNode keeps a scalar's text as it is, which a JSON number would not.
type jsonNode struct{ *yaml.Node }

func (n jsonNode) MarshalJSON() ([]byte, error) {
	switch n.Kind {
	case yaml.SequenceNode:
		items := make([]jsonNode, len(n.Content))
		for i, item := range n.Content {
			items[i] = jsonNode{item}
		}
		return json.Marshal(items)
	case yaml.MappingNode:
		fields := map[string]jsonNode{}
		for pair := range slices.Chunk(n.Content, 2) {
			fields[pair[0].Value] = jsonNode{pair[1]}
		}
		return json.Marshal(fields)
	default:
		return json.Marshal(n.Value)
	}
}

func (z Zone) withSecrets(mode SecretMode) Zone {
	return z.mapValues(func(fmri names.FMRI, p Property) []string {
		if !p.Secret || mode == ShowSecrets {
			return p.Values
		}
		if mode != SecretsAsVars {
			return []string{hiddenSecret}
		}
		// The name says which property it is; the digest of its place keeps it apart from its namesakes.
		label := strings.NewReplacer("-", "_", ".", "_", ",", "_").Replace(p.Name.Name())
		variables := make([]string, len(p.Values))
		for i := range variables {
			place := sha256.Sum256(fmt.Appendln(nil, z.Name, fmri, p.Name, i))
			variables[i] = fmt.Sprintf("${var.secret_%s_%x}", label, place[:6])
		}
		return variables
	})
}

func marshalZone(zone Zone) ([]byte, error) {
	node := zone.form().write()
	if node == nil {
		return nil, nil
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return out.Bytes(), err
}

// Schema returns a JSON Schema of a spec document, for editors.
func Schema() ([]byte, error) {
	zone := new(Zone).form().schema()
	zone.PatternProperties = map[string]*jsonschema.Schema{`^(x-|\$schema$)`: {}}
	const ref = "#/definitions/zone"
	text, err := json.MarshalIndent(&jsonschema.Schema{
		Schema:      "http://json-schema.org/draft-07/schema#",
		Title:       "sledctl spec",
		Description: "A zone, a set of zones, or a list of them.",
		Definitions: map[string]*jsonschema.Schema{"zone": zone},
		AnyOf:       []*jsonschema.Schema{{Ref: ref}, {Type: "array", Items: &jsonschema.Schema{Ref: ref}}},
	}, "", "  ")
	return append(text, '\n'), err
}
