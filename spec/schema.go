package spec

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
)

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
