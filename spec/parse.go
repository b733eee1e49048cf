package spec

import (
	"bytes"
	"fmt"
	"iter"
	"path/filepath"
	"strings"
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
		} else if problem := checkMarks(text); problem != nil {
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

func tooManyValues(line int) *Error {
	return &Error{Line: line, Cause: fmt.Sprintf("with its aliases replaced, the zone has more than %d values, which is the limit", maxZoneValues)}
}

func tooDeep(line int) *Error {
	return &Error{Line: line, Cause: fmt.Sprintf("nested more than %d deep, which is the limit", maxDepth)}
}
