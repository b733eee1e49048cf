package smf

import (
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	// maxTokenLength is the size of lex's buffer: 1,022 bytes and two quotes.
	maxTokenLength = 1024
	// maxArgvLength is where svccfg cuts a subcommand given as arguments.
	maxArgvLength = 2047

	errTokenTooLong refusal = "Input string too long, limit 1024"
	errBadQuote     refusal = `unrecognized character "`
	errSyntax       refusal = "Syntax error."
)

// tokenKind is a letter, so that a statement's shape can be compared as a
// string. The tokens = ( ) and > stand for themselves.
type tokenKind byte

const (
	tokenWord   tokenKind = 'w'
	tokenQuoted tokenKind = 'q'
)

type token struct {
	kind tokenKind
	text string
}

type statement []token

func (s statement) shape() string {
	kinds := make([]byte, len(s))
	for i, t := range s {
		kinds[i] = byte(t.kind)
	}
	return string(kinds)
}

// argvScript joins arguments as svccfg does: with no quoting, and cut silently.
func argvScript(args []string) string {
	script := strings.Join(args, " ") + " "
	return script[:min(len(script), maxArgvLength)] + "\n"
}

// lexer splits svccfg's input into statements.
type lexer struct {
	rest string
	// line is where the last statement ended, not counting newlines in quotes.
	line int
}

// next returns the next statement, which may be empty.
func (l *lexer) next() (statement, error) {
	var s statement
	l.line++
	for inList := false; ; {
		l.rest = strings.TrimLeft(l.rest, " \t")
		switch {
		case l.rest != "":
		case len(s) == 0:
			return nil, nil
		case inList:
			return nil, errSyntax
		default:
			return nil, tool.NotModelled("an svccfg batch whose last line has no newline")
		}
		t, length, err := scanToken(l.rest)
		if length > maxTokenLength {
			return nil, errTokenTooLong
		} else if err != nil {
			return nil, err
		}
		l.rest = l.rest[length:]
		switch {
		case t.kind == '#':
		case t.kind == '\n' && inList:
			l.line++
		case t.kind == '\n':
			return s, nil
		default:
			inList = t.kind == '(' || inList && t.kind != ')'
			s = append(s, t)
		}
	}
}

func scanToken(input string) (t token, length int, err error) {
	upTo := func(stops string) int {
		if at := strings.IndexAny(input, stops); at >= 0 {
			return at
		}
		return len(input)
	}
	switch input[0] {
	case '\n', '=', '(', ')', '>':
		return token{kind: tokenKind(input[0])}, 1, nil
	case '#':
		return token{kind: '#'}, upTo("\n"), nil
	case '"':
		return scanQuoted(input)
	}
	length = upTo(" \t\n\">=()")
	return token{tokenWord, input[:length]}, length, nil
}

func scanQuoted(input string) (t token, length int, err error) {
	var value []byte
	for length = 1; length < len(input); length++ {
		switch input[length] {
		case '"':
			return token{tokenQuoted, string(value)}, length + 1, nil
		case '\\':
			if length++; length == len(input) || input[length] == '\n' {
				return t, length, errBadQuote
			}
		}
		value = append(value, input[length])
	}
	return t, length, errBadQuote
}

// scriptChanges reports whether a script has a statement that may change the repository.
func scriptChanges(script string) bool {
	for l := (lexer{rest: script + "\n"}); l.rest != ""; {
		s, err := l.next()
		if err != nil {
			return false
		}
		if len(s) > 0 && !oneOf("select|unselect|list|listpg|listprop|validate|end|exit|quit", s[0].text) {
			return true
		}
	}
	return false
}
