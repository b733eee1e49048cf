package zonecfg

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxCommands is far above any zone's script, and bounds the time that one can take.
const maxCommands = 20000

// SyntaxError is a script's or an XML file's first fault.
type SyntaxError struct {
	Line  int
	Cause error
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }
func (e *SyntaxError) Unwrap() error { return e.Cause }

// Parse runs a zonecfg script, or the output of export, from an empty configuration. It leaves unset what the
// script leaves to the host's default template. A name that the script sets is the property zonename. It does not
// Check the result. Its error is a *SyntaxError.
func Parse(script string) (Config, error) { return Config{}.Apply(script) }

// Apply is Parse, starting from c.
func (c Config) Apply(script string) (Config, error) {
	c = c.Normalize()
	p := parser{config: Config{union(c.Properties, nil), slices.Clone(c.Resources)}, committed: c}
	number, commands := 0, 0
	for line := range strings.Lines(script) {
		number++
		for p.scan.rest = strings.TrimRight(line, "\r\n"); p.scan.rest != "" && !p.exited; p.scan.accept(";") {
			if p.scan.atEnd() {
				continue
			}
			if commands++; commands > maxCommands {
				p.scan.fail(fmt.Errorf("more than %d commands, which is the limit", maxCommands))
			}
			if p.command(number); !p.scan.atEnd() {
				p.scan.expected("the end of the command")
			}
		}
		if p.scan.err != nil {
			return Config{}, &SyntaxError{number, p.scan.err}
		}
	}
	if p.open != nil {
		return Config{}, &SyntaxError{p.openedAt, fmt.Errorf("this %.40s has no end", p.open.Type)}
	}
	return p.config.Normalize(), nil
}

type parser struct {
	scan              scanner
	config, committed Config
	// open is the resource between an add or a select and its end; selected are those that it then replaces.
	open     *Resource
	openedAt int
	selected []int
	exited   bool
}

func (p *parser) command(line int) {
	verb := p.scan.word("a command", stops)
	switch {
	case verb == "info", verb == "export", verb == "help", verb == "?", verb == "verify":
		for !p.scan.atEnd() && p.scan.err == nil {
			_ = p.scan.accept("=") || p.scan.items() != nil
		}
	case !slices.Contains(verbs, verb):
		p.scan.fail(fmt.Errorf("%.40q is not a zonecfg command", verb))
	case p.open != nil:
		p.inResource(verb)
	default:
		p.openedAt = line
		p.inGlobal(verb)
	}
}

func (p *parser) inGlobal(verb string) {
	forced := verb != "create" && p.scan.accept("-F")
	switch verb {
	case "create":
		p.create()
	case "set":
		p.setGlobal()
	case "clear":
		p.clearGlobal(p.scan.word("a property", stops))
	case "add":
		p.open, p.selected = &Resource{Type: Type(p.scan.word("a resource type", stops)), Properties: map[string]string{}}, nil
	case "select":
		p.selectOne()
	case "remove":
		t, found, qualified := p.lookup()
		if len(found) > 1 && !t.capped() && (qualified || !forced) {
			p.scan.fail(fmt.Errorf("more than one %s matches", t))
		}
		p.drop(found)
	case "commit":
		p.committed = Config{maps.Clone(p.config.Properties), slices.Clone(p.config.Resources)}
	case "revert":
		p.config = Config{union(p.committed.Properties, nil), slices.Clone(p.committed.Resources)}
	case "delete":
		p.config, p.committed = Config{Properties: map[string]string{}}, Config{}
	case "exit":
		p.exited = true
	default:
		p.scan.fail(fmt.Errorf("%s needs an add or a select before it", verb))
	}
}

func (p *parser) create() {
	if len(p.config.Resources) > 0 || p.config.Properties["zonepath"] != "" {
		if !strings.Contains(p.scan.rest, "-F") {
			p.scan.fail(errors.New("a second create would discard the zone above it; keep one zone in a script"))
		}
	}
	p.config = Config{Properties: map[string]string{"zonename": p.config.Properties["zonename"]}}
	for !p.scan.atEnd() {
		switch option := p.scan.word("an option", stops); option {
		case "-b", "-F", "-bF", "-Fb":
		case "-t", "-Ft":
			p.template(p.scan.word("a template", stops))
		default:
			p.scan.fail(fmt.Errorf("create %.40s cannot be followed without its host; use the output of zonecfg export", option))
		}
	}
}

// template applies one of OmniOS's, which are named after their brands.
func (p *parser) template(name string) {
	brand := strings.TrimPrefix(name, "OMNI")
	switch {
	case name == "SUNWblank", name == "SUNWdefault":
	case brand == "" || unicode.IsUpper(rune(brand[0])):
		p.scan.fail(fmt.Errorf("the template %.40q cannot be read without its host; use the output of zonecfg export", name))
	default:
		maps.Copy(p.config.Properties, map[string]string{"brand": brand, "ip-type": "exclusive", "autoboot": "false"})
	}
}

func (p *parser) setGlobal() {
	name := p.scan.word("a property", stops)
	p.scan.expect("=")
	if a, ok := aliasNamed("", name); ok {
		r, err := a.parse(p.scan.word("a value", stops))
		p.scan.fail(err)
		p.clearGlobal(name)
		p.config.Resources = append(p.config.Resources, r)
	} else if name == "bootargs" || name == "pool" || !slices.Contains(globals, name) || name == "zonepath" && !strings.Contains(p.scan.rest, " #") {
		p.config.Properties[name] = p.scan.text()
	} else {
		p.config.Properties[name] = p.scan.word("a value", stops)
	}
}

func (p *parser) clearGlobal(name string) {
	a, aliased := aliasNamed("", name)
	switch {
	case aliased:
		p.config.Resources = slices.DeleteFunc(p.config.Resources, func(r Resource) bool { return r.Type == Rctl && r.Name() == a.rctl })
	case name == "autoboot":
		p.config.Properties[name] = "false"
	case name == "ip-type":
		p.config.Properties[name] = "shared"
	default:
		delete(p.config.Properties, name)
	}
}

// lookup reads a type and the properties that qualify it, and finds at least one resource.
func (p *parser) lookup() (t Type, found []int, qualified bool) {
	wanted := Resource{Type: Type(p.scan.word("a resource type", stops)), Properties: map[string]string{}}
	for !p.scan.atEnd() {
		name := p.scan.word("a property", stops)
		p.scan.expect("=")
		wanted.Properties[name] = p.scan.word("a value", stops)
	}
	wanted, t = wanted.normalize(), wanted.Type
	for i, r := range p.config.Resources {
		matches := r.Type == t
		for name, value := range wanted.Properties {
			matches = matches && r.Properties[name] == value
		}
		if _, isCap := r.limit(); matches || t.capped() && isCap && aliasFor(r.Name()).in == t {
			found = append(found, i)
		}
	}
	if len(found) == 0 {
		p.scan.fail(fmt.Errorf("no %.40s matches", t))
	}
	return t, found, len(wanted.Properties) > 0
}

func (p *parser) selectOne() {
	t, found, _ := p.lookup()
	r := p.config.capped(t)
	if !t.capped() && len(found) > 1 {
		p.scan.fail(fmt.Errorf("more than one %s matches", t))
	} else if !t.capped() && len(found) == 1 {
		r = p.config.Resources[found[0]].normalize()
		r.Properties, r.Attributes = union(r.Properties, nil), maps.Clone(r.Attributes)
	}
	p.open, p.selected = &r, found
}

func (p *parser) drop(indexes []int) {
	for _, i := range slices.Backward(indexes) {
		p.config.Resources = slices.Delete(p.config.Resources, i, i+1)
	}
}

func (p *parser) inResource(verb string) {
	switch verb {
	case "end":
		p.end()
	case "cancel":
		p.open = nil
	case "set", "clear":
		name := p.scan.word("a property", stops)
		isList := p.open.clearList(name)
		if delete(p.open.Properties, name); verb == "clear" {
			return
		}
		if p.scan.expect("="); isList {
			p.changeList(name, true)
		} else {
			p.open.Properties[name] = p.scan.word("a value", stops)
		}
	case "add", "remove":
		p.changeList(p.scan.word("a property", stops), verb == "add")
	default:
		p.scan.fail(p.unended())
	}
}

func (p *parser) unended() error {
	return fmt.Errorf("the %.40s on line %d needs its end first", p.open.Type, p.openedAt)
}

// clearList empties a property if it is a list, and reports whether it is.
func (r *Resource) clearList(name string) bool {
	switch {
	case name == "options":
		r.Options = nil
	case name == "property":
		r.Attributes = nil
	case name == "value" && r.Type == Rctl:
		r.Values = nil
	default:
		return false
	}
	return true
}

func (p *parser) changeList(name string, add bool) {
	if name != "options" && name != "value" && name != "property" {
		p.scan.fail(p.unended())
	}
	r := p.open
	for _, it := range p.scan.items() {
		switch {
		case name == "options" && it.fields == nil:
			r.Options = changed(r.Options, it.text, add)
		case name == "value" && len(it.fields) == 3:
			value, err := ParseRctlValue(it.fields["priv"], it.fields["limit"], it.fields["action"])
			p.scan.fail(err)
			r.Values = changed(r.Values, value, add)
		case name == "property" && len(it.fields) == 2 && it.fields["name"] != "":
			if r.Attributes == nil {
				r.Attributes = map[string]string{}
			}
			if r.Attributes[it.fields["name"]] = it.fields["value"]; !add {
				delete(r.Attributes, it.fields["name"])
			}
		default:
			p.scan.fail(errors.New("expected options OPTION, value (priv=P,limit=N,action=A) or property (name=N,value=V)"))
		}
	}
}

func changed[T comparable](list []T, one T, add bool) []T {
	if add {
		return append(list, one)
	}
	return slices.DeleteFunc(list, func(other T) bool { return other == one })
}

// ParseRctlValue reads the three parts of an rctl's value.
func ParseRctlValue(priv, limit, action string) (RctlValue, error) {
	n, err := strconv.ParseUint(limit, 10, 64)
	if err != nil {
		return RctlValue{}, fmt.Errorf("the limit %.40q is not a whole number", limit)
	}
	if priv == "priv" {
		priv = privileged
	}
	return RctlValue{priv, n, action}, nil
}

func (p *parser) end() {
	r := p.open.normalize()
	p.open = nil
	p.drop(p.selected)
	made, err := []Resource{r}, r.checkShape()
	if err == nil && r.Type.capped() {
		made, err = r.rctls()
	}
	p.scan.fail(about(string(r.Key()), err))
	for _, r := range made {
		name := r.Name()
		same := func(other Resource) bool {
			return other.Type == r.Type && other.Name() == name && other.Address() == r.Address()
		}
		if r.Type.known() && slices.ContainsFunc(p.config.Resources, same) {
			p.scan.fail(fmt.Errorf("%.200s is there already", r.unique()))
		}
		p.config.Resources = append(p.config.Resources, r)
	}
}
