package smf

import (
	"path"
	"slices"
	"strings"
)

// withGroups makes a subcommand that works on the selection's own groups.
// svc.startd hears of it if general/enabled is then different.
func (e *session) withGroups(use func(*groups, statement) error) func(statement) error {
	return func(args statement) error {
		own := e.Repo.groupsOf(e.selection)
		if e.selection.Service == "" {
			return errNoSelection
		} else if own == nil {
			return refusal("Current selection has been deleted.")
		}
		inst := e.Repo.instance(e.selection)
		if inst == nil {
			return use(own, args)
		}
		managed, enabled := inst.managed(), inst.enabled()
		err := use(own, args)
		if inst.managed() != managed || inst.enabled() != enabled {
			e.request(eventNotice, inst)
		}
		return err
	}
}

func addGroup(own *groups, args statement) error {
	g := &group{Name: args[0].text, Type: args[1].text, Volatile: len(args) == 3 && args[2].text == "P"}
	switch {
	case len(args) == 3 && !oneOf("P|p", args[2].text):
		return refusal("Invalid flag '" + args[2].text[:1] + "'.")
	case !validName(g.Name) || !validName(g.Type):
		return refusal("Name, type, or flags are invalid.")
	case own.find(g.Name) != nil:
		return refusal("Property group already exists.")
	}
	own.ensure(g)
	return nil
}

func findGroup(own *groups, groupName string) (*group, error) {
	if !validName(groupName) {
		return nil, refusef(`Invalid property group name "%s".`, groupName)
	}
	g := own.find(groupName)
	if g == nil {
		return nil, refusef(`No such property group "%s".`, groupName)
	}
	return g, nil
}

func deleteProperty(own *groups, args statement) error {
	groupName, propName, isProperty := strings.Cut(args[0].text, "/")
	g, err := findGroup(own, groupName)
	switch {
	case err != nil:
		return err
	case !isProperty:
		own.remove(groupName)
	case g.prop(propName) == nil:
		return refusef("No such property %s/%s.", groupName, propName)
	default:
		g.remove(propName)
	}
	return nil
}

// target finds the group for "PG/P" and settles the property's type, which
// typed gives if it is not empty.
func (e *session) target(own *groups, reference, typed string) (*group, property, error) {
	groupName, propName, ok := strings.Cut(reference, "/")
	p := property{Name: propName, Type: valueType(strings.TrimSuffix(typed, ":"))}
	if !ok {
		return nil, p, refusal("Property names must contain a `/'.")
	}
	g, err := findGroup(own, groupName)
	switch {
	case err != nil:
	case !validName(propName):
		err = refusef(`Invalid property name "%s".`, propName)
	case typed == "":
		if p.Type = e.Repo.knownType(e.selection, groupName, propName); p.Type == "" {
			err = refusal("Type required for new properties.")
		}
	case !oneOf(valueTypes, string(p.Type)):
		err = refusef(`Unknown type "%s".`, typed)
	}
	return g, p, err
}

func (e *session) setProperty(own *groups, args statement) error {
	if !strings.HasPrefix(args.shape(), "w=") {
		return errSyntax
	}
	typed, values := "", args[2:]
	if len(values) > 1 && values[0].kind == tokenWord {
		typed, values = values[0].text, values[1:]
	}
	isList := len(values) > 1 && values[0].kind == '(' && values[len(values)-1].kind == ')'
	if isList {
		values = values[1 : len(values)-1]
	}
	if strings.Trim(values.shape(), "wq") != "" || !isList && len(values) != 1 {
		return errSyntax
	}
	g, p, err := e.target(own, args[0].text, typed)
	if err != nil {
		return err
	}
	for _, value := range values {
		if isList && value.kind == tokenWord && (p.Type == typeAstring || p.Type == typeUstring) {
			return refusal(`Multiple string values or string values with spaces must be quoted with '"'.`)
		}
		p.Values = append(p.Values, value.text)
	}
	if err := p.normalise(); err != nil {
		return err
	}
	g.set(p)
	return nil
}

func (e *session) addValue(own *groups, args statement) error {
	typed := ""
	if len(args) == 3 {
		typed = args[1].text
	}
	g, p, err := e.target(own, args[0].text, typed)
	if err != nil {
		return err
	}
	if old := g.prop(p.Name); old != nil && old.Type != p.Type {
		return refusef(`Property "%s" is not of type "%s".`, p.Name, typed)
	} else if old != nil {
		p.Values = slices.Clone(old.Values)
	}
	p.Values = append(p.Values, args[len(args)-1].text)
	if err := p.normalise(); err != nil {
		return err
	}
	g.set(p)
	return nil
}

// listGroups is listpg, or with properties listprop.
func (e *session) listGroups(args statement, properties bool) error {
	own := *e.Repo.groupsOf(e.selection)
	if inst := e.Repo.instance(e.selection); inst != nil {
		own = inst.own()
	}
	wanted := func(name string) bool {
		if len(args) == 0 {
			return true
		}
		matched, _ := path.Match(hideSlashes(args[0].text), hideSlashes(name)) // A malformed glob matches nothing.
		return matched
	}
	var lines [][2]string
	for _, g := range own {
		if wanted(g.Name) && g.Volatile {
			lines = append(lines, [2]string{g.Name, g.Type + "\tNONPERSISTENT"})
		} else if wanted(g.Name) {
			lines = append(lines, [2]string{g.Name, g.Type})
		}
		for _, p := range g.Props {
			if full := g.Name + "/" + p.Name; properties && (wanted(full) || wanted(g.Name)) {
				lines = append(lines, [2]string{full, p.listing()})
			}
		}
	}
	width := 0
	for _, line := range lines {
		width = max(width, len(line[0]))
	}
	for _, line := range lines {
		e.Printf("%-*s  %s\n", width, line[0], line[1])
	}
	return nil
}

func (p property) listing() string {
	words := []string{string(p.Type) + strings.Repeat(" ", max(0, 8-len(p.Type)))}
	for _, value := range p.Values {
		if len(p.Values) > 1 && p.Type == typeAstring || strings.ContainsAny(value, " \t\n\"()") {
			value = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`
		}
		words = append(words, value)
	}
	return strings.Join(words, " ")
}
