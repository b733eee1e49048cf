package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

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
