package zonecfg

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// What ends a bare word: anywhere, and inside brackets or parentheses.
const (
	stops     = " \t\";=[]()"
	listStops = stops + ","
)

var verbs = []string{
	"add", "cancel", "clear", "commit", "create", "delete", "end", "exit", "export", "help", "info", "remove", "revert", "select", "set", "verify",
}

// scanner reads the commands of one line. After its first error it reads nothing more.
type scanner struct {
	rest string
	err  error
}

// item is a simple value, or with fields a complex one such as (name=a,value=b).
type item struct {
	text   string
	fields map[string]string
}

func (s *scanner) fail(err error) {
	if s.err == nil && err != nil {
		s.err, s.rest = err, ""
	}
}

func (s *scanner) expected(what string) {
	if s.skipBlanks(); s.rest == "" {
		s.fail(fmt.Errorf("expected %s at the end of the line", what))
	}
	s.fail(fmt.Errorf("expected %s at %.40q", what, s.rest))
}

func (s *scanner) skipBlanks() { s.rest = strings.TrimLeft(s.rest, " \t") }

// atEnd reports whether the command is over.
func (s *scanner) atEnd() bool {
	if s.skipBlanks(); strings.HasPrefix(s.rest, "#") {
		s.rest = ""
	}
	return s.rest == "" || s.rest[0] == ';'
}

func (s *scanner) accept(mark string) (found bool) {
	s.skipBlanks()
	s.rest, found = strings.CutPrefix(s.rest, mark)
	return found
}

func (s *scanner) expect(mark string) {
	if !s.accept(mark) {
		s.expected(mark)
	}
}

// word reads a bare word or a quoted one, which has no escapes.
func (s *scanner) word(what, stops string) (word string) {
	if s.accept(`"`) {
		var closed bool
		if word, s.rest, closed = strings.Cut(s.rest, `"`); !closed {
			s.fail(errors.New("a double quote is not closed"))
		}
		return word
	}
	end := strings.IndexAny(s.rest, stops)
	if end < 0 {
		end = len(s.rest)
	}
	if word, s.rest = s.rest[:end], s.rest[end:]; word == "" {
		s.expected(what)
	}
	return word
}

// text reads a value that export prints unquoted, whatever it holds. It ends where another command starts.
func (s *scanner) text() string {
	if s.skipBlanks(); strings.HasPrefix(s.rest, `"`) {
		return s.word("a value", stops)
	}
	end := len(s.rest)
	for i := range len(s.rest) {
		if s.rest[i] != ';' {
			continue
		}
		next := scanner{rest: s.rest[i+1:]}
		if next.atEnd() || slices.Contains(verbs, next.word("", stops)) {
			end = i
			break
		}
	}
	text := strings.TrimRight(s.rest[:end], " \t")
	s.rest = s.rest[end:]
	return text
}

// items reads a value, or a list of them in brackets.
func (s *scanner) items() (list []item) {
	if !s.accept("[") {
		return []item{s.item(stops)}
	}
	for s.err == nil && !s.accept("]") {
		if len(list) > 0 {
			s.expect(",")
		}
		list = append(list, s.item(listStops))
	}
	return list
}

func (s *scanner) item(stops string) item {
	if !s.accept("(") {
		return item{text: s.word("a value", stops)}
	}
	fields := map[string]string{}
	for more := true; more; more = s.accept(",") {
		name := s.word("a name", listStops)
		s.expect("=")
		fields[name] = s.word("a value", listStops)
	}
	s.expect(")")
	return item{fields: fields}
}
