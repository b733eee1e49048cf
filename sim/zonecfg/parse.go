package zonecfg

import (
	"slices"
	"strings"
)

// Every name that zonecfg's grammar knows. Any other is a syntax error.
const (
	resourceKeywords = "fs net device rctl attr dataset dedicated-cpu capped-cpu capped-memory admin security-flags"
	propertyKeywords = "zonename zonepath brand autoboot bootargs pool limitpriv scheduling-class ip-type hostid fs-allowed " +
		"dir special raw type options address allowed-address physical defrouter name value match ncpus importance swap locked " +
		"priv limit action user auths default lower upper cpu-shares max-lwps max-processes max-shm-memory max-shm-ids max-msg-ids max-sem-ids"
	omniOSKeywords = "global-nic mac-addr vlan-id property zfs-io-priority"
)

func among(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// statement is one parsed command.
type statement struct {
	verb string
	// options are the words after create, delete, exit, export and revert, and remove's -F.
	options []string
	// subject is a resource type or a property's name.
	subject string
	// pairs are the filter of select, remove and info.
	pairs []pair
	// values are what a property is set to, or what is added to or removed from it.
	values []value
	// listed is set if the values came in brackets.
	listed bool
}

// value is a word, or the fields of a (name=word,...).
type value struct {
	word   string
	fields map[string]string
}

type pair struct{ name, value string }

// parser reads one command's tokens. The first that does not fit stays in bad.
type parser struct {
	tokens []token
	omniOS bool
	bad    *token
}

func (p *parser) peek() token { return p.tokens[0] }
func (p *parser) done() bool  { return p.bad != nil || p.peek().terminates() }

func (p *parser) expect(fits bool) string {
	next := p.peek()
	if p.bad == nil && !fits {
		p.bad = &next
	}
	if !p.done() {
		p.tokens = p.tokens[1:]
	}
	return next.text
}

func (p *parser) atResource() bool {
	return p.peek().kind == bareWord && among(resourceKeywords, p.peek().text)
}

func (p *parser) atProperty() bool {
	next := p.peek()
	return next.kind == bareWord && (among(propertyKeywords, next.text) || p.omniOS && among(omniOSKeywords, next.text))
}

func (p *parser) word() string { return p.expect(p.peek().isWord()) }

func (p *parser) pair() pair {
	name := p.expect(p.atProperty())
	p.expect(p.peek().is("="))
	return pair{name, p.word()}
}

// sequence reads items, with commas between, from an opening mark to closer.
func (p *parser) sequence(closer string, item func()) {
	p.expect(true)
	for first := true; !p.done() && !p.peek().is(closer); first = false {
		if !first {
			p.expect(p.peek().is(","))
		}
		item()
	}
	p.expect(p.peek().is(closer))
}

func (p *parser) value() value {
	if !p.peek().is("(") {
		return value{word: p.word()}
	}
	fields := map[string]string{}
	p.sequence(")", func() {
		field := p.pair()
		fields[field.name] = field.value
	})
	return value{fields: fields}
}

// values reads a value or a [list] of them.
func (p *parser) values(s *statement) {
	item := func() { s.values = append(s.values, p.value()) }
	if s.listed = p.peek().is("["); s.listed {
		p.sequence("]", item)
	} else {
		item()
	}
}

func (p *parser) statement() statement {
	s := statement{verb: p.expect(p.peek().kind == verb)}
	switch s.verb {
	case "create", "delete", "exit", "export", "revert", "help", "?":
		for !p.done() && len(s.options) < 3 {
			s.options = append(s.options, p.word())
		}
	case "set":
		s.subject = p.expect(p.atProperty())
		p.expect(p.peek().is("="))
		p.values(&s)
	case "clear":
		s.subject = p.expect(p.atProperty())
	case "add", "remove", "select", "info":
		p.subject(&s)
	}
	p.expect(p.peek().terminates())
	return s
}

func (p *parser) subject(s *statement) {
	if s.verb == "remove" && p.peek().text == "-F" {
		s.options = []string{p.word()}
	}
	switch {
	case s.verb == "info" && p.done():
	case p.atResource():
		s.subject = p.word()
		for s.verb != "add" && !p.done() {
			s.pairs = append(s.pairs, p.pair())
		}
	default:
		s.subject = p.expect(s.verb != "select" && p.atProperty())
		if s.verb != "info" {
			p.values(s)
		}
	}
}
