package zadm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// maxTOMLMarks bounds a file's keys and nesting. The TOML library's time grows with the square of the keys.
const maxTOMLMarks = 20_000

// ParseTOML turns TOML into a document for Read. It has no line numbers.
func ParseTOML(text []byte) (*yaml.Node, error) {
	marks := 0
	for _, mark := range []byte("=.[{") {
		marks += bytes.Count(text, []byte{mark})
	}
	if marks > maxTOMLMarks {
		return nil, fmt.Errorf("the file has more than %d keys, dots and brackets, which is the limit", maxTOMLMarks)
	}
	var tree map[string]any
	if err := toml.Unmarshal(text, &tree); err != nil {
		cause := errors.New("not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: "))
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return nil, &zonecfg.SyntaxError{Line: line, Cause: cause}
		}
		return nil, cause
	}
	return toNode(tree), nil
}

func toNode(tree any) *yaml.Node {
	var node yaml.Node
	switch tree := tree.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for key, item := range tree {
			node.Content = append(node.Content, toNode(key), toNode(item))
		}
	case []any:
		node.Kind = yaml.SequenceNode
		for _, item := range tree {
			node.Content = append(node.Content, toNode(item))
		}
	default:
		node.Kind, node.Value = yaml.ScalarNode, fmt.Sprint(tree)
	}
	return &node
}

// maxValues bounds the work that a document's aliases can cause.
const maxValues = 50_000

// reader keeps the first fault of a document, so that its values can be read without a check at each.
type reader struct {
	// name stands for the placeholder in a template.
	name   string
	values int
	err    error
}

// value is one place in a document. Its node is nil where nothing is set.
type value struct {
	reader *reader
	node   *yaml.Node
	at     string
}

func (v value) failf(format string, args ...any) {
	err := fmt.Errorf("%.200s: %s", cmp.Or(v.at, "the zone"), fmt.Sprintf(format, args...))
	if v.node != nil && v.node.Line > 0 {
		err = &zonecfg.SyntaxError{Line: v.node.Line, Cause: err}
	}
	v.reader.err = cmp.Or(v.reader.err, err)
}

func (v value) child(node *yaml.Node, at string) value {
	if v.reader.values++; v.reader.values > maxValues {
		v.failf("the file has more than %d values, which is the limit", maxValues)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == "!!null" || node.Kind == yaml.ScalarNode && node.Value == "" || v.reader.err != nil {
		node = nil
	}
	return value{v.reader, node, at}
}

func (v value) is(kind yaml.Kind) bool { return v.node != nil && v.node.Kind == kind }

const placeholder = "__ZONENAME__"

func (v value) text() string {
	switch {
	case v.node == nil:
		return ""
	case !v.is(yaml.ScalarNode):
		v.failf("it must be one value")
	case v.reader.name == "" && strings.Contains(v.node.Value, placeholder):
		v.failf("this is a template; give the zone's name for %s", placeholder)
	}
	return strings.ReplaceAll(v.node.Value, placeholder, v.reader.name)
}

func (v value) flag() bool {
	text := strings.ToLower(v.text())
	on := slices.Contains([]string{"true", "on", "yes", "1"}, text)
	if !on && !slices.Contains([]string{"false", "off", "no", "0", ""}, text) {
		v.failf("%.40q is not true or false", text)
	}
	return on
}

// list also takes one item alone. An empty slot stays in its place.
func (v value) list() (items []value) {
	switch {
	case v.node == nil:
		return nil
	case !v.is(yaml.SequenceNode):
		return []value{v}
	}
	for i, node := range v.node.Content {
		items = append(items, v.child(node, fmt.Sprintf("%s[%d]", v.at, i)))
	}
	return items
}

func (v value) texts() (texts []string) {
	for _, item := range v.list() {
		if text := item.text(); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (v value) joined() string { return strings.Join(v.texts(), ",") }

// object is a map whose keys are taken out as they are read.
type object struct {
	value  value
	fields map[string]value
}

// object reads a map. Where short is a key, a lone value stands for that key's.
func (v value) object(short string) object {
	o := object{v, map[string]value{}}
	switch {
	case v.node == nil:
	case v.is(yaml.ScalarNode) && short != "":
		o.fields[short] = v
	case !v.is(yaml.MappingNode):
		v.failf("it must be a map of keys and values")
	default:
		for pair := range slices.Chunk(v.node.Content, 2) {
			key := pair[0].Value
			at := strings.TrimPrefix(v.at+"."+key, ".")
			if _, seen := o.fields[key]; seen {
				value{v.reader, pair[0], at}.failf("the key is there twice")
			}
			o.fields[key] = v.child(pair[1], at)
		}
	}
	return o
}

func (o object) take(key string) value {
	v, ok := o.fields[key]
	if delete(o.fields, key); !ok {
		return value{reader: o.value.reader, at: o.value.at + "." + key}
	}
	return v
}

// need is take for text that must be there.
func (o object) need(key string) string {
	text := o.take(key).text()
	if text == "" {
		o.value.failf("%s is not set", key)
	}
	return text
}
