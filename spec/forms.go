package spec

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
)

// form ties a Go value to the way a spec writes it, so that reading, writing and the schema cannot drift apart.
type form interface {
	read(d *decoder, node *yaml.Node, at fieldPath)
	// write returns nil for a value that is left out.
	write() *yaml.Node
	schema() *jsonschema.Schema
}

func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Value: text}
	// The encoder's other styles do not keep every blank and line break, and YAML 1.1 readers retype these words.
	_, err := parseBool(text)
	if err == nil || text == "<<" || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func scalarSchema() *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{"string", "number", "boolean"}}
}

func anyOf(schemas ...*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{AnyOf: schemas}
}

// textForm is text, kept as typed.
type textForm[T ~string] struct {
	value *T
	kind  textKind
	// choices are offered by the schema; Check enforces them, unless they are open.
	choices []T
	open    bool
	// tidy, if set, returns the one spelling that is kept.
	tidy func(d *decoder, text string) T
}

func text(value *string, kind textKind) form { return textForm[string]{value: value, kind: kind} }

func choice[T ~string](value *T, choices []T) form {
	return textForm[T]{value: value, choices: choices}
}

func (f textForm[T]) read(d *decoder, node *yaml.Node, at fieldPath) {
	text, ok := d.text(node, at, f.kind)
	if ok && text == "" && (f.kind == fixedText || f.kind == placeText) {
		// An empty --set must not quietly choose the default pool, root or dataset.
		d.fail(at, "it is empty; give it a value or leave it out")
	}
	if *f.value = T(text); f.tidy != nil && text != "" {
		*f.value = f.tidy(d, text)
	}
}

func (f textForm[T]) write() *yaml.Node {
	if *f.value == "" && f.kind != freeText {
		return nil
	}
	return textNode(string(*f.value))
}

func (f textForm[T]) schema() *jsonschema.Schema {
	if f.choices == nil {
		return scalarSchema()
	}
	enum := &jsonschema.Schema{}
	for _, choice := range f.choices {
		enum.Enum = append(enum.Enum, string(choice))
	}
	if f.open {
		return anyOf(enum, scalarSchema())
	}
	return anyOf(enum, &jsonschema.Schema{Type: "string", Pattern: `\$\{var\.`})
}

// parsedForm is a number or a boolean, quoted or bare. Its zero value is left out.
type parsedForm[T comparable] struct {
	value    *T
	jsonType string
	parse    func(string) (T, error)
	format   func(T) string
}

func (f parsedForm[T]) read(d *decoder, node *yaml.Node, at fieldPath) {
	if text, ok := d.text(node, at, fixedText); ok {
		var err error
		if *f.value, err = f.parse(text); err != nil {
			d.fail(at, err.Error())
		}
	}
}

func (f parsedForm[T]) write() *yaml.Node {
	var zero T
	if *f.value == zero {
		return nil
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: f.format(*f.value)}
}

func (f parsedForm[T]) schema() *jsonschema.Schema {
	return &jsonschema.Schema{Types: []string{f.jsonType, "string"}}
}

func boolean(value *bool) form {
	return parsedForm[bool]{value, "boolean", parseBool, strconv.FormatBool}
}

// negated is a boolean that is true unless the spec says otherwise.
func negated(value *bool) form {
	parse := func(text string) (bool, error) {
		b, err := parseBool(text)
		return !b, err
	}
	return parsedForm[bool]{value, "boolean", parse, func(b bool) string { return strconv.FormatBool(!b) }}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, errors.New("it must be true or false")
}

// parseDecimal reads a number that is not negative, however a JSON tool spells it: 9000, 9000.0 or 9e3.
func parseDecimal(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && n >= 0 && strings.Trim(text, "0123456789.eE+-") == ""
}

func integer[T int | uint64](value *T) form {
	return parsedForm[T]{value, "integer", parseInteger[T], func(n T) string { return fmt.Sprint(n) }}
}

func parseInteger[T int | uint64](text string) (T, error) {
	n, ok := parseDecimal(text)
	if !ok || n != math.Trunc(n) || n > math.MaxInt32 {
		return 0, errors.New("it must be a whole decimal number from 0 to 2147483647")
	}
	return T(n), nil
}

// listForm is a list. One item may stand without the list around it.
type listForm[T any] struct {
	items *[]T
	item  func(*T) form
	// short writes a lone item that way.
	short bool
}

func list[T any](items *[]T, item func(*T) form) form { return listForm[T]{items: items, item: item} }

func shortList[T any](items *[]T, item func(*T) form) form { return listForm[T]{items, item, true} }

func texts(items *[]string, kind textKind) form {
	return list(items, func(item *string) form { return text(item, kind) })
}

func (f listForm[T]) read(d *decoder, node *yaml.Node, at fieldPath) {
	nodes := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		nodes = node.Content
	}
	*f.items = slices.Grow(*f.items, len(nodes))[:len(nodes)]
	for i, item := range nodes {
		d.read(f.item(&(*f.items)[i]), item, at.index(i), item.Line)
	}
}

func (f listForm[T]) write() *yaml.Node {
	if len(*f.items) == 0 {
		return nil
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	for i := range *f.items {
		item := f.item(&(*f.items)[i]).write()
		if item == nil {
			item = textNode("")
		}
		node.Content = append(node.Content, item)
	}
	if f.short && len(node.Content) == 1 {
		return node.Content[0]
	}
	return node
}

func (f listForm[T]) schema() *jsonschema.Schema {
	return anyOf(&jsonschema.Schema{Type: "array", Items: f.item(new(T)).schema()}, f.item(new(T)).schema())
}

// mapForm is a map of text with keys of the user's choice.
type mapForm struct {
	values *map[string]string
	// tidy, if set, returns the one spelling that is kept.
	tidy func(key, value string) string
}

func (f mapForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	for _, e := range d.entries(node, at) {
		f.readEntry(d, e, at)
	}
}

func (f mapForm) readEntry(d *decoder, e entry, at fieldPath) {
	var value string
	d.read(text(&value, freeText), e.value, at.key(e.key), e.line)
	if f.tidy != nil {
		value = f.tidy(e.key, value)
	}
	if *f.values == nil {
		*f.values = map[string]string{}
	}
	(*f.values)[e.key] = value
}

func (f mapForm) write() *yaml.Node {
	var node *yaml.Node
	for _, key := range slices.Sorted(maps.Keys(*f.values)) {
		node = withEntry(node, key, textNode((*f.values)[key]))
	}
	return node
}

func (f mapForm) schema() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", AdditionalProperties: scalarSchema()}
}

// settledForm runs settle on what its form has read, for a value that depends on others.
type settledForm struct {
	form
	settle func(d *decoder, node *yaml.Node, at fieldPath)
}

func (f settledForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	f.form.read(d, node, at)
	f.settle(d, node, at)
}

// secretForm is a map with a value that is secret if the map says so, or if it is faulty and may have meant to.
type secretForm struct {
	secret *bool
	form
}

func (f secretForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	uses, problems := len(d.uses), len(d.problems)
	d.secret = node.Kind == yaml.MappingNode
	f.form.read(d, node, at)
	d.secret = false
	for i := uses; i < len(d.uses); i++ {
		d.uses[i].secret = *f.secret || len(d.problems) > problems
	}
}

// briefForm is a map that may be written as its main value alone, and is whenever it has no other.
type briefForm struct {
	brief form
	whole objectForm
}

func (f briefForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	if node.Kind == yaml.MappingNode {
		f.whole.read(d, node, at)
	} else {
		f.brief.read(d, node, at)
	}
}

func (f briefForm) write() *yaml.Node {
	if node := f.whole.write(); node != nil && len(node.Content) > 2 {
		return node
	}
	return f.brief.write()
}

func (f briefForm) schema() *jsonschema.Schema { return anyOf(f.brief.schema(), f.whole.schema()) }

// withEntry adds to a map, which is nil until it has an entry.
func withEntry(node *yaml.Node, key string, value *yaml.Node) *yaml.Node {
	if value == nil {
		return node
	}
	if node == nil {
		node = &yaml.Node{Kind: yaml.MappingNode}
	}
	node.Content = append(node.Content, textNode(key), value)
	return node
}

type presence bool

const (
	required presence = true
	optional presence = false
)

type field struct {
	key      string
	presence presence
	form     form
	doc      string
}

// objectForm is a map with a fixed set of keys.
type objectForm []field

// isExtension reports a zone's key that is ignored: a home for anchors, or an editor's pointer to the schema.
func isExtension(key string) bool { return strings.HasPrefix(key, "x-") || key == "$schema" }

func (f objectForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	entries := d.entries(node, at)
	for _, e := range entries {
		i := slices.IndexFunc(f, func(known field) bool { return known.key == e.key })
		switch {
		case i >= 0 && (f[i].presence == required || resolve(e.value).Tag != nullTag):
			d.read(f[i].form, e.value, at.key(e.key), e.line)
		case i < 0 && (at != "" || !isExtension(e.key)):
			f.refuse(d, e, at)
		}
	}
	for _, known := range f {
		if known.presence == required && !slices.ContainsFunc(entries, func(e entry) bool { return e.key == known.key }) {
			d.failOnce(at.key(known.key), "this field is required")
		}
	}
}

func (f objectForm) refuse(d *decoder, unknown entry, at fieldPath) {
	keys := make([]string, len(f))
	for i, known := range f {
		keys[i] = known.key
	}
	if meant := closest(unknown.key, keys); meant != "" && d.lines[at.key(meant)] == 0 {
		// Its absence is the same mistake.
		d.failed[at.key(meant)] = true
	}
	cause := "unknown field; " + advise(unknown.key, keys)
	if isBlank(unknown.value) {
		cause += ` (write ": " after a key, and quote a value that has a comma)`
	}
	d.note(d.keyPath(at, unknown.key, unknown.value), unknown.line, cause)
}

func (f objectForm) write() *yaml.Node {
	var node *yaml.Node
	for _, known := range f {
		node = withEntry(node, known.key, known.form.write())
	}
	return node
}

func (f objectForm) schema() *jsonschema.Schema {
	schema := &jsonschema.Schema{
		Type:                 "object",
		Properties:           map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	for _, known := range f {
		schema.Properties[known.key] = known.form.schema()
		schema.Properties[known.key].Description = known.doc
		schema.PropertyOrder = append(schema.PropertyOrder, known.key)
		if known.presence == required {
			schema.Required = append(schema.Required, known.key)
		}
	}
	return schema
}
