package zonecfg

import "strings"

var verbs = []string{
	"add", "cancel", "clear", "commit", "create", "delete", "end", "exit", "export",
	"help", "?", "info", "remove", "revert", "select", "set", "verify",
}

type tokenKind int

const (
	verb tokenKind = iota
	bareWord
	quotedWord
	// mark is any other single character, such as = or a terminator.
	mark
)

type token struct {
	kind tokenKind
	text string
	// raw is the token as written, for error messages.
	raw string
}

func (t token) is(text string) bool { return t.kind == mark && t.text == text }
func (t token) isWord() bool        { return t.kind == bareWord || t.kind == quotedWord }
func (t token) terminates() bool    { return t.is(";") || t.is("\n") }

// lexState says which characters end a bare word.
type lexState string

const (
	atCommand lexState = ""
	inCommand lexState = " \t\n\";=[]()"
	inList    lexState = " \t\n\";=[](),"
	inParens  lexState = " \t\n\";=(),"
)

// lexer follows zonecfg's own, which has no escapes: a quoted value ends at
// the next quote or newline.
type lexer struct {
	rest         string
	state, outer lexState
	// omniOS knows quotes inside parentheses.
	omniOS bool
}

// command returns the tokens up to and including the next terminator. A last
// command that lacks one is dropped, as zonecfg drops it.
func (l *lexer) command() (tokens []token, ok bool) {
	for {
		next, ok := l.next()
		if !ok {
			return nil, false
		}
		if tokens = append(tokens, next); next.terminates() {
			return tokens, true
		}
	}
}

func (l *lexer) take(kind tokenKind, length int) token {
	raw := l.rest[:length]
	l.rest = l.rest[length:]
	return token{kind: kind, text: raw, raw: raw}
}

func (l *lexer) until(stops string) int {
	if length := strings.IndexAny(l.rest, stops); length >= 0 {
		return length
	}
	return len(l.rest)
}

func (l *lexer) next() (token, bool) {
	l.rest = strings.TrimLeft(l.rest, " \t")
	if l.state == atCommand && strings.HasPrefix(l.rest, "#") {
		l.rest = l.rest[l.until("\n"):]
	}
	if l.rest == "" {
		return token{}, false
	}
	if l.state == atCommand {
		for _, name := range verbs {
			if strings.HasPrefix(l.rest, name) {
				l.state = inCommand
				return l.take(verb, len(name)), true
			}
		}
		return l.take(mark, 1), true
	}
	if length := l.until(string(l.state)); length > 0 {
		return l.take(bareWord, length), true
	}
	if l.rest[0] == '"' && (l.state != inParens || l.omniOS) {
		if length := strings.IndexAny(l.rest[1:], "\"\n"); length >= 0 {
			quoted := l.take(quotedWord, length+2)
			quoted.text = strings.TrimSuffix(quoted.raw[1:], `"`)
			return quoted, true
		}
	}
	next := l.take(mark, 1)
	switch {
	case next.terminates():
		l.state = atCommand
	case next.is("[") && l.state == inCommand:
		l.state = inList
	case next.is("]") && l.state == inList:
		l.state = inCommand
	case next.is("(") && l.state != inParens:
		l.state, l.outer = inParens, l.state
	case next.is(")") && l.state == inParens:
		l.state = l.outer
	}
	return next, true
}
