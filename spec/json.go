package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// jsonSyntax returns nil if the text is a run of JSON values.
func jsonSyntax(text []byte) *Error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		start := int(decoder.InputOffset())
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			continue
		}
		// A stream's offsets leave out the blanks between values, so the faulty value is read again alone.
		var syntax *json.SyntaxError
		if errors.As(json.Unmarshal(text[start:], new(json.RawMessage)), &syntax) {
			start += int(syntax.Offset) - 1
		}
		if strings.Contains(err.Error(), "exceeded max depth") {
			return tooDeep(lineAt(text, start))
		}
		cause := "not valid JSON: " + err.Error()
		if strings.Contains(cause, "looking for beginning") {
			cause += "; JSON has no comments, trailing commas or bare words, but a .yaml file may"
		}
		return &Error{Line: lineAt(text, start), Cause: cause}
	}
}

// jsonParser builds YAML nodes from valid JSON, keeping lines, duplicate keys and the text of numbers.
type jsonParser struct {
	decoder      *json.Decoder
	text         []byte
	offset, line int
	// values counts those of the present zone, and inList says that it is one of a list.
	values int
	inList bool
}

func newJSONParser(text []byte) *jsonParser {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return &jsonParser{decoder: decoder, text: text, line: 1}
}

// document returns a list's zones one by one, so that only one is in memory.
func (p *jsonParser) document() (*yaml.Node, *Error) {
	for {
		p.values = 0
		if !p.inList && bytes.HasPrefix(bytes.TrimSpace(p.text[p.offset:]), []byte("[")) {
			_, err := p.decoder.Token()
			p.inList = err == nil
		}
		node, problem := p.value(0)
		if node != nil || problem != nil || !p.inList {
			return node, problem
		}
		p.inList = false
	}
}

// value returns nil, nil at the end of a list, a map or the text.
func (p *jsonParser) value(depth int) (*yaml.Node, *Error) {
	token, err := p.decoder.Token()
	if errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, &Error{Line: p.line, Cause: "not valid JSON: " + err.Error()}
	}
	raw := p.text[p.offset:p.decoder.InputOffset()]
	p.offset, p.line = p.offset+len(raw), p.line+bytes.Count(raw, []byte("\n"))
	if p.values++; p.values > 2*maxZoneValues {
		return nil, tooManyValues(p.line)
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Line: p.line}
	switch token := token.(type) {
	case nil:
		node.Tag = nullTag
	case bool:
		node.Value = strconv.FormatBool(token)
	case json.Number:
		node.Value = token.String()
	case string:
		node.Value = token
		if lost := strings.Count(token, "\uFFFD"); lost > 0 && lost > bytes.Count(raw, []byte("\uFFFD"))+bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`)) {
			return nil, &Error{Line: p.line, Cause: `a \u escape is half of a surrogate pair, which is no character`}
		}
	case json.Delim:
		if token == ']' || token == '}' {
			return nil, nil
		}
		if depth > maxDepth {
			return nil, tooDeep(p.line)
		}
		if node.Kind, node.Tag = yaml.SequenceNode, ""; token == '{' {
			node.Kind = yaml.MappingNode
		}
		for {
			child, problem := p.value(depth + 1)
			if problem != nil {
				return nil, problem
			} else if child == nil {
				return node, nil
			}
			node.Content = append(node.Content, child)
		}
	}
	return node, nil
}
