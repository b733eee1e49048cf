package smf

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	svcpropSynopsis = "[-fqtv] [-C | -c | -s snapshot] [-z zone] [-p [name/]name]... \n         {FMRI | pattern}...\n" +
		"       svcprop -w [-fqtv] [-z zone] [-p [name/]name] {FMRI | pattern}"
	// propertiesMarker separates an entity from a group in an FMRI.
	propertiesMarker = "/:properties/"
)

// query is one run of svcprop.
type query struct {
	*command
	options tool.Options
	// qualify prefixes each record with its entity.
	qualify bool
}

// subject is an entity to print, and which of its groups and properties.
type subject struct {
	name name
	// reference is the "PG" or "PG/P" of an operand with propertiesMarker.
	reference string
}

func (c *command) svcprop() error {
	options, operands, err := tool.Getopt(c.Args, "Ccfp:qs:tvwz:")
	views := len(slices.DeleteFunc([]byte("Ccsw"), func(letter byte) bool { return !options.Has(letter) }))
	if err != nil || len(operands) == 0 || views > 1 || options.Has('w') && (len(operands) > 1 || len(options.Values('p')) > 1) {
		return c.usage(err, svcpropSynopsis)
	}
	for _, reference := range options.Values('p') {
		for _, part := range strings.SplitN(reference, "/", 2) {
			if !validName(part) {
				return c.fatal(exitUsage, "Invalid component name `"+part+"'.")
			}
		}
	}
	zones, err := c.zones(options)
	if err != nil {
		return err
	}
	s, err := view(zones[0])
	if err != nil {
		return c.unavailable(err, "Could not connect to configuration repository: %v.")
	}
	q := &query{command: c, options: options}
	subjects := q.subjects(&s.Repo, operands)
	if options.Has('w') && len(subjects) > 0 {
		return q.wait(s, newPattern(operands[0]), subjects)
	}
	q.qualify = options.Has('f') || len(subjects) > 1
	for _, sub := range subjects {
		if err := q.show(&s.Repo, sub); err != nil {
			return err
		}
	}
	return nil
}

func (q *query) subjects(r *repository, operands []string) []subject {
	var subjects []subject
	for _, operand := range operands {
		entity, reference, _ := strings.Cut(operand, propertiesMarker)
		found := newPattern(entity).entities(r, preferInstances)
		if groupName, propName, isProperty := strings.Cut(reference, "/"); reference != "" {
			found = slices.DeleteFunc(found, func(n name) bool {
				g := ownGroups(r, n).find(groupName)
				return g == nil || isProperty && g.prop(propName) == nil
			})
		}
		if len(found) == 0 {
			q.missing(newPattern(operand).noMatch("entities"))
		}
		for _, n := range found {
			if sub := (subject{n, reference}); !slices.Contains(subjects, sub) {
				subjects = append(subjects, sub)
			}
		}
	}
	return subjects
}

func (q *query) missing(message string) {
	if q.options.Has('q') {
		q.status = exitFatal
	} else {
		q.warn(exitFatal, message)
	}
}

// ownGroups returns an entity's current groups, or none if it is absent.
func ownGroups(r *repository, n name) groups {
	if inst := r.instance(n); inst != nil {
		return inst.own()
	} else if own := r.groupsOf(n); own != nil {
		return *own
	}
	return nil
}

// source returns the groups that the options choose.
func (q *query) source(r *repository, sub subject) (groups, error) {
	inst, snapshot := r.instance(sub.name), q.options.Value('s')
	switch {
	case sub.reference != "" || q.options.Has('C') || inst == nil && snapshot == "":
		return ownGroups(r, sub.name), nil
	case inst == nil:
		return nil, q.fatal(exitFatal, "Only instances have snapshots.")
	case snapshot == "previous" && inst.Previous != nil:
		return inst.Previous, nil
	case oneOf("initial|last-import|start", snapshot):
		return nil, tool.NotModelled("svcprop -s %s", snapshot)
	case snapshot == "running" && inst.HasRunning:
		return inst.Running, nil
	case snapshot != "":
		return nil, q.fatal(exitFatal, "No such snapshot.")
	case q.options.Has('c') || !inst.HasRunning:
		return inst.composed(), nil
	}
	return slices.Concat(inst.Running, inst.composed().copyOf(true)), nil
}

func (q *query) show(r *repository, sub subject) error {
	source, err := q.source(r, sub)
	if err != nil {
		return err
	}
	references := q.options.Values('p')
	if sub.reference != "" {
		references = []string{sub.reference}
	}
	if len(references) == 0 {
		for _, g := range source {
			references = append(references, g.Name)
		}
	}
	for _, reference := range references {
		q.printReference(sub.name, source, reference)
	}
	return nil
}

func (q *query) printReference(n name, source groups, reference string) {
	kind := "instance"
	if n.Instance == "" {
		kind = "service"
	}
	groupName, propName, isProperty := strings.Cut(reference, "/")
	switch g := source.find(groupName); {
	case isProperty && g.prop(propName) != nil:
		q.printProperty(n, g, *g.prop(propName), q.options.Has('t'))
	case isProperty:
		q.missing(fmt.Sprintf("Couldn't find property `%s' for %s `%s'.", reference, kind, n))
	case g == nil:
		q.missing(fmt.Sprintf("Couldn't find property group `%s' for %s `%s'.", reference, kind, n))
	default:
		// Last written first: the real order is not defined, and callers must key by name.
		for _, p := range slices.Backward(g.Props) {
			q.printProperty(n, g, p, true)
		}
	}
}

func (q *query) printProperty(n name, g *group, p property, typed bool) {
	if q.options.Has('q') {
		return
	}
	if q.qualify {
		q.Printf("%s%s", n, propertiesMarker)
	}
	if typed || q.qualify {
		q.Printf("%s/%s %s ", g.Name, p.Name, p.Type)
	}
	q.Printf("%s\n", joinForShell(p.Values, " "))
}

func joinForShell(values []string, separator string) string {
	var out strings.Builder
	for i, value := range values {
		if i > 0 {
			out.WriteString(separator)
		}
		if value == "" {
			out.WriteString(`""`)
		}
		for _, c := range []byte(value) {
			if strings.IndexByte(";&()|^<>\\\"'` \t\n", c) >= 0 {
				out.WriteByte('\\')
			}
			out.WriteByte(c)
		}
	}
	return out.String()
}

// wait blocks until the next change to the group, whatever it holds now.
func (q *query) wait(first *system, p pattern, subjects []subject) error {
	if len(subjects) > 1 {
		return q.fatal(exitFatal, p.ambiguous("Pattern", p.entities(&first.Repo, preferInstances)))
	}
	n, reference := subjects[0].name, subjects[0].reference+q.options.Value('p')
	if reference == "" {
		return tool.NotModelled("svcprop -w without a property group")
	}
	groupName, propName, isProperty := strings.Cut(reference, "/")
	latest := ownGroups(&first.Repo, n)
	before := latest.find(groupName)
	if before == nil || isProperty && before.prop(propName) == nil {
		return q.fatal(exitFatal, "Not found.")
	}
	err := watch(first, func(s *system) bool {
		latest = ownGroups(&s.Repo, n)
		return !reflect.DeepEqual(before, latest.find(groupName))
	})
	if errors.Is(err, errUnavailable) {
		return q.fatal(exitFatal, "connection to repository broken")
	} else if err != nil {
		return err
	}
	q.qualify = q.options.Has('f')
	q.printReference(n, latest, reference)
	return nil
}
