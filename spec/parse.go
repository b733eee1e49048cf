package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const (
	nullTag   = "!!null"
	stringTag = "!!str"
	mergeTag  = "!!merge"
)

// documents yields each document of a file, or the one error that ends it. JSON has its own parser because YAML's
// refuses some valid JSON, such as \/ and surrogate pairs.
func documents(file string, text []byte) iter.Seq2[*yaml.Node, *Error] {
	return func(yield func(*yaml.Node, *Error) bool) {
		if !utf8.Valid(text) {
			line := lineAt(text, bytes.IndexRune(text, utf8.RuneError))
			yield(nil, &Error{Line: line, Cause: "the file is not valid UTF-8; save it as UTF-8"})
			return
		}
		var next func() (*yaml.Node, *Error)
		if problem := jsonSyntax(text); problem == nil {
			next = newJSONParser(text).document
		} else if strings.EqualFold(filepath.Ext(file), ".json") {
			yield(nil, problem)
			return
		} else {
			next = yamlParser{yaml.NewDecoder(bytes.NewReader(text)), text}.document
		}
		for {
			node, problem := next()
			if node == nil && problem == nil || !yield(node, problem) || problem != nil {
				return
			}
		}
	}
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(max(offset, 0), len(text))], []byte("\n"))
}

func tooDeep(line int) *Error {
	return &Error{Line: line, Cause: fmt.Sprintf("nested more than %d deep, which is the limit", maxDepth)}
}

type yamlParser struct {
	decoder *yaml.Decoder
	text    []byte
}

// document returns nil, nil at the end.
func (p yamlParser) document() (*yaml.Node, *Error) {
	var node yaml.Node
	if err := p.decoder.Decode(&node); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, p.explain(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	return node.Content[0], nil
}

// explain turns the YAML library's message into a line and a cause that an operator can act on.
func (p yamlParser) explain(message string) *Error {
	line := 1
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		var number string
		number, message, _ = strings.Cut(rest, ": ")
		line, _ = strconv.Atoi(number)
		if countsLinesFromZero(message) {
			line++
		}
	}
	switch {
	case strings.HasPrefix(message, "exceeded max depth"):
		return tooDeep(line)
	case strings.HasPrefix(message, "unknown anchor"):
		// The anchor's name stays out of the message: it may be a secret that starts with a star.
		_, name, _ := strings.Cut(strings.TrimSuffix(message, "' referenced"), "'")
		line = lineAt(p.text, bytes.Index(p.text, []byte("*"+name)))
		message = "an alias names no anchor; quote a value that starts with *"
	case strings.HasPrefix(message, "control characters"):
		line = lineAt(p.text, bytes.IndexFunc(p.text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }))
	case strings.HasPrefix(message, "did not find expected ','"):
		if at := p.findLine(line, hasBareVariable); at > 0 {
			line, message = at, `inside [...] or {...}, a value with ${...} must be quoted, as in "${name}"`
		}
	case strings.HasPrefix(message, "did not find expected alphabetic"):
		message += "; quote a value that starts with * or &"
	case strings.HasPrefix(message, "mapping values are not allowed"):
		message += `; check the indentation, and quote a value that has ": " or ends in ":"`
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "tab character"):
		if at := p.findLine(line, startsWithTab); at == line || at == line+1 {
			line, message = at, "a tab indents this line; use spaces"
		} else {
			message += "; quote a value that starts with @, % or `"
		}
	case message == "did not find expected key", message == "did not find expected '-' indicator":
		message += " in the block that starts here; check its indentation and quotes"
	}
	return &Error{Line: line, Cause: "not valid YAML: " + message}
}

// countsLinesFromZero picks out the errors of the library's parser; those of its scanner count from one.
func countsLinesFromZero(message string) bool {
	for _, expected := range []string{"','", "key", "'-'", "node content", "<document start>"} {
		if strings.HasPrefix(message, "did not find expected "+expected) {
			return true
		}
	}
	return false
}

// findLine returns the first line, from start on, that matches, or 0.
func (p yamlParser) findLine(start int, matches func(line []byte) bool) int {
	number := 0
	for line := range bytes.Lines(p.text) {
		if number++; number >= start && matches(line) {
			return number
		}
	}
	return 0
}

func startsWithTab(line []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t"))
}

// hasBareVariable reports a ${ outside quotes on a line that opens or continues a flow collection.
func hasBareVariable(line []byte) bool {
	var quote byte
	for i, c := range line {
		switch {
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"', c == '\'':
			quote = c
		case c == '#':
			return false
		case bytes.HasPrefix(line[i:], []byte("${")):
			_, rest, _ := bytes.Cut(line[i:], []byte("}"))
			return bytes.ContainsAny(line[:i], "[{") || bytes.ContainsAny(rest, ",]") || bytes.Count(rest, []byte("}")) > bytes.Count(rest, []byte("{"))
		}
	}
	return false
}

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
}

func newJSONParser(text []byte) *jsonParser {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return &jsonParser{decoder: decoder, text: text, line: 1}
}

func (p *jsonParser) document() (*yaml.Node, *Error) { return p.value(0) }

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
			if child == nil {
				return node, problem
			} else if problem != nil {
				return nil, problem
			}
			node.Content = append(node.Content, child)
		}
	}
	return node, nil
}
