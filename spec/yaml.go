package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const maxMarks = 250_000

// checkMarks bounds the parser's memory, since it builds a whole document before that can be measured. A mark makes
// at most two nodes. Comments are kept until the file ends.
func checkMarks(text []byte) *Error {
	var number, inDocument, inFile int
	for line := range bytes.Lines(text) {
		number++
		if rest, ok := bytes.CutPrefix(line, []byte("---")); ok && len(rest) > 0 && rest[0] <= ' ' {
			inDocument = 0
			inFile++
		}
		// The parser compares each tag directive with all the others.
		inFile += bytes.Count(line, []byte("#")) + 100*bytes.Count(line, []byte("%TAG"))
		for i, c := range line {
			// YAML also breaks lines at characters beyond ASCII.
			if strings.IndexByte(",:[{?", c) >= 0 || c == '-' && i+1 < len(line) && (line[i+1] <= ' ' || line[i+1] > '~') {
				inDocument++
			}
		}
		if inDocument+inFile > maxMarks {
			const cause = "the document has more than %d punctuation marks, which is the limit; put a line of --- between zones"
			return &Error{Line: number, Cause: fmt.Sprintf(cause, maxMarks)}
		}
	}
	return nil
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
	if at := p.findLine(line, hasBareHostPort); at > 0 && strings.HasPrefix(message, "did not find expected") {
		return &Error{Line: at, Cause: `not valid YAML: an address in brackets must be quoted, as in "[fd00::1]:80"`}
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
	case p.findLine(1, hasNoBreakSpace) > 0:
		line, message = p.findLine(1, hasNoBreakSpace), "this line has a no-break space (U+00A0) where YAML needs a plain one"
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

// hasNoBreakSpace reports one in the indentation or after the key, as text pasted from a web page has.
func hasNoBreakSpace(line []byte) bool {
	key, value, _ := bytes.Cut(line, []byte(":"))
	space := []byte("\u00a0")
	return !bytes.ContainsAny(key, `#"'`) && (bytes.Contains(key, space) || bytes.HasPrefix(value, space))
}

func hasBareHostPort(line []byte) bool {
	before, rest, _ := bytes.Cut(line, []byte(": ["))
	host, _, found := bytes.Cut(rest, []byte("]:"))
	return found && !bytes.ContainsAny(before, `#"'`) && !bytes.ContainsAny(host, `[ "'`)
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
