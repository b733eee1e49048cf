package spec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is one problem in a spec. It never quotes a secret.
type Error struct {
	File  string
	Line  int
	Field string
	Cause string
}

// Error returns "file:line: field: cause", without the parts that are not known.
func (e *Error) Error() string {
	text := e.Cause
	if e.Field != "" {
		text = e.Field + ": " + text
	}
	if e.Line > 0 {
		return fmt.Sprintf("%s:%d: %s", e.File, e.Line, text)
	}
	if e.File != "" {
		return e.File + ": " + text
	}
	return text
}

func joinErrors(problems []*Error) error {
	list := make([]error, len(problems))
	for i, problem := range problems {
		list[i] = problem
	}
	return errors.Join(list...)
}

// fieldPath locates a value within a zone, as in services[0].fmri.
type fieldPath string

const maxShownKey = 250

func (p fieldPath) key(key string) fieldPath {
	if key == "" || len(key) > maxShownKey || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		key = fmt.Sprintf("%.40q", key)
	}
	if p == "" {
		return fieldPath(key)
	}
	return p + "." + fieldPath(key)
}

func (p fieldPath) index(i int) fieldPath { return p + "[" + fieldPath(strconv.Itoa(i)) + "]" }

// item is index for a list that is mostly written as a lone value.
func (p fieldPath) item(i, count int) fieldPath {
	if count == 1 {
		return p
	}
	return p.index(i)
}

func (p fieldPath) parent() fieldPath { return p[:max(0, strings.LastIndexAny(string(p), ".["))] }

// closest returns the choice that word most likely misspells, or "".
func closest[T ~string](word string, choices []T) T {
	if len(word) > maxShownKey {
		return ""
	}
	word = strings.ToLower(word)
	var best T
	least := 2 + len(word)/4
	for _, choice := range choices {
		distance := levenshtein.ComputeDistance(word, string(choice))
		if len(word) > 2 && (strings.HasPrefix(string(choice), word) || strings.HasPrefix(word, string(choice))) {
			distance = min(distance, least-1)
		}
		if distance < least {
			best, least = choice, distance
		}
	}
	return best
}

// advise says which of the choices was meant, or lists them all.
func advise[T ~string](word string, choices []T) string {
	if best := closest(word, choices); best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	list := make([]string, len(choices))
	for i, choice := range choices {
		list[i] = string(choice)
	}
	return "use one of " + strings.Join(list, ", ")
}
