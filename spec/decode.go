package spec

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/names"
)

// decoder reads one zone from its nodes, and gives each problem its line.
type decoder struct {
	vars map[string]string
	dir  string
	// room is how many more bytes variables and files may add.
	room int
	// variables counts those that are left for Expand.
	variables int
	// secret is set while reading a property or file that may be one: nothing of it is quoted.
	secret bool

	lines    map[fieldPath]int
	failed   map[fieldPath]bool
	uses     []variableUse
	problems []*Error
}

// variableUse is a variable that can be judged only once the whole zone is read.
type variableUse struct {
	at     fieldPath
	name   string
	secret bool
}

func (d *decoder) zone(node *yaml.Node) Zone {
	d.lines, d.failed = map[fieldPath]int{}, map[fieldPath]bool{}
	var zone Zone
	d.read(zone.form(), node, "", node.Line)
	if d.room < 0 {
		return zone
	}
	d.checkSet(zone)
	d.settle(&zone)
	standIns := zone.standIns()
	variable := map[fieldPath]bool{}
	for _, use := range d.uses {
		variable[use.at], variable[fieldPath(strings.TrimSuffix(string(use.at), "[0]"))] = true, true
		d.checkUse(use, zone, standIns)
	}
	// A name that is wrong is reported once, not again in each value that holds it.
	badName := checkZoneName(zone.Name) != nil
	for _, problem := range zone.Expand(standIns).problems() {
		at := fieldPath(problem.Field)
		if variable[at] && badName && at != "name" {
			continue
		} else if variable[at] {
			problem.Cause += " (with examples in place of its variables)"
		}
		d.failOnce(at, problem.Cause)
	}
	slices.SortStableFunc(d.problems, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	return zone
}

func (d *decoder) checkSet(zone Zone) {
	switch {
	case d.failed["each_pool"]:
	case zone.IsSet() && zone.Pool != "":
		d.failOnce("pool", "a zone has pool or each_pool, not both")
	case zone.IsSet() && !strings.Contains(zone.Name, "${"):
		d.failOnce("name", "a set's name needs ${pool} or ${index}, so that its members differ")
	case !zone.IsSet() && strings.Contains(zone.Name, "${"):
		d.failOnce("name", "only a set, which has each_pool, may have ${pool} or ${index} in its name")
	case !zone.IsSet() && zone.MinPools != 0:
		d.failOnce("min_pools", "only a set, which has each_pool, may have min_pools")
	case !zone.IsSet() && d.given("rollout"):
		d.failOnce("rollout", "only a set, which has each_pool, may have rollout")
	}
	unshared := func(list fieldPath, i int, key, template string) {
		if zone.IsSet() && template != "" && !hasVariable(template) {
			d.failOnce(list.index(i).key(key), "the members of a set cannot share one "+key+"; put ${pool}, ${index} or ${name} in it")
		}
	}
	for i, nic := range zone.NICs {
		unshared("nics", i, "link", nic.Link)
	}
	for i, disk := range zone.Disks {
		unshared("disks", i, "dataset", disk.Dataset)
	}
	for i, data := range zone.Data {
		unshared("data", i, "dataset", data.Dataset)
	}
}

// settle finishes the fields that depend on others, and refuses what a record may hold but a new spec may not.
func (d *decoder) settle(zone *Zone) {
	if strings.Contains(zone.Zonepath, "${pool}") {
		d.failOnce("zonepath", "${pool} cannot stand here, since the zonepath decides the pool")
	}
	zone.Zonepath = Bindings{Name: zone.standIns().Name}.expand(zone.Zonepath)
	for i, file := range zone.Files {
		if file.Restart != "" && zone.row().SMF {
			zone.Files[i].Restart = string(names.WholeFMRI(file.Restart))
		}
	}
	for i, data := range zone.Data {
		if data.Dataset != "" && data.Mount != "" {
			d.failOnce(fieldPath("data").index(i).key("mount"), "an attached dataset appears at its own mountpoint; leave mount out, and set that with zfs")
		}
	}
}

func (d *decoder) given(at fieldPath) bool { return d.lines[at] != 0 }

// hostPath makes a path absolute, from the spec file's folder.
func (d *decoder) hostPath(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(d.dir, path)
}

func (d *decoder) checkUse(use variableUse, zone Zone, standIns Bindings) {
	if _, known := standIns.lookup(use.name); !known && len(d.problems) <= maxProblems {
		choices := []string{"name", "pool", "index"}
		for _, data := range zone.Data {
			choices = append(choices, "data."+data.Name)
		}
		for _, disk := range zone.Disks {
			choices = append(choices, "disk."+disk.Name)
		}
		for _, nic := range zone.NICs {
			choices = append(choices, "nic."+nic.Name)
		}
		for _, name := range slices.Sorted(maps.Keys(d.vars)) {
			choices = append(choices, "var."+name)
		}
		cause := "unknown variable"
		if !use.secret {
			cause += fmt.Sprintf(" %.80q; %s", "${"+use.name+"}", advise(use.name, choices))
		}
		d.failOnce(use.at, cause+" (write $${ for a literal ${)")
	} else if use.name == "index" && !zone.IsSet() {
		d.failOnce(use.at, "${index} is known only in a set, which has each_pool")
	}
}

// line returns the line of a field, or of the nearest one around it.
func (d *decoder) line(at fieldPath) int {
	for at != "" && d.lines[at] == 0 {
		at = at.parent()
	}
	return d.lines[at]
}

func (d *decoder) fail(at fieldPath, cause string) {
	d.failed[at] = true
	d.note(at, d.line(at), cause)
}

// note reports a problem that leaves the rest of the field fit to check.
func (d *decoder) note(at fieldPath, line int, cause string) {
	if len(d.problems) <= maxProblems {
		d.problems = append(d.problems, &Error{Line: line, Field: string(at), Cause: cause})
	}
}

// failOnce drops a problem that only follows from one already reported.
func (d *decoder) failOnce(at fieldPath, cause string) {
	for around := at; !d.failed[around]; around = around.parent() {
		if around == "" {
			d.fail(at, cause)
			return
		}
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (d *decoder) read(f form, node *yaml.Node, at fieldPath, line int) {
	d.lines[at] = line
	node = resolve(node)
	if node.Style&yaml.TaggedStyle != 0 && !slices.Contains([]string{stringTag, "!!int", "!!float", "!!bool", "!!map", "!!seq"}, node.Tag) {
		d.fail(at, "YAML tags are not supported; quote a value that starts with !")
		return
	}
	f.read(d, node, at)
}

// expect reports whether the node is of the kind wanted.
func (d *decoder) expect(node *yaml.Node, kind yaml.Kind, at fieldPath) bool {
	if node.Kind == kind {
		return true
	}
	kinds := map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a map of KEY: VALUE"}
	cause := "expected " + kinds[kind] + ", found " + kinds[node.Kind]
	if kind == yaml.ScalarNode && node.Style&yaml.FlowStyle != 0 {
		cause += "; quote a value that starts with [ or {"
	}
	d.fail(at, cause)
	return false
}

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// entries returns a map's own entries, then those that its merge keys add.
func (d *decoder) entries(node *yaml.Node, at fieldPath) []entry {
	if !d.expect(node, yaml.MappingNode, at) {
		return nil
	}
	entries := make([]entry, 0, len(node.Content)/2)
	firstLine := map[string]int{}
	var merged []*yaml.Node
	for i := 0; i < len(node.Content); i += 2 {
		key, value, line := resolve(node.Content[i]), node.Content[i+1], node.Content[i].Line
		switch {
		case key.Kind != yaml.ScalarNode:
			d.note(at, line, "a key must be text, not a list or a map; quote a value that starts with {")
		case key.Tag == mergeTag && resolve(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolve(value).Content...)
		case key.Tag == mergeTag:
			merged = append(merged, value)
		case firstLine[key.Value] != 0:
			cause := fmt.Sprintf("duplicate key: it is already set on line %d", firstLine[key.Value])
			if at == "" && key.Value == "name" {
				cause += "; put a line of --- between zones"
			}
			d.note(d.keyPath(at, key.Value, value), line, cause)
		default:
			firstLine[key.Value] = line
			entries = append(entries, entry{key.Value, line, value})
		}
	}
	for _, source := range merged {
		d.lines[at.key("<<")] = source.Line
		if !d.expect(resolve(source), yaml.MappingNode, at.key("<<")) {
			continue
		}
		for _, e := range d.entries(resolve(source), at) {
			if firstLine[e.key] == 0 {
				firstLine[e.key] = e.line
				entries = append(entries, e)
			}
		}
	}
	return entries
}

func isBlank(node *yaml.Node) bool { return node.Tag == nullTag && node.Value == "" }

// keyPath is the path to report for a faulty key. Beside a secret, a key with no value may be a piece of the secret
// that a comma cut off.
func (d *decoder) keyPath(at fieldPath, key string, value *yaml.Node) fieldPath {
	if d.secret && isBlank(value) {
		return at
	}
	return at.key(key)
}

// textKind says which variables a field takes, besides ${var.X}.
type textKind int

const (
	// fixedText takes none.
	fixedText textKind = iota
	// nameText takes those of a set's name.
	nameText
	// placeText names something on the host, and takes ${name}, ${pool} and ${index}.
	placeText
	// templateText takes all.
	templateText
	// freeText takes all, and a bare null or ~ is text like any other.
	freeText
)

// text reads a scalar as it was typed, and replaces ${var.X}.
func (d *decoder) text(node *yaml.Node, at fieldPath, kind textKind) (string, bool) {
	if !d.expect(node, yaml.ScalarNode, at) {
		return "", false
	}
	if node.Tag == nullTag && (kind != freeText || node.Value == "") {
		d.fail(at, `it has no value; write "" for empty text, and quote a value that starts with # or &`)
		return "", false
	}
	if !strings.Contains(node.Value, "${") {
		return node.Value, true
	}
	var out templateBuilder
	for p := range pieces(node.Value) {
		if !p.variable {
			out.addLiteral(p.text)
		} else if cause := d.addVariable(&out, p, at, kind); cause != "" {
			d.fail(at, cause)
			return "", false
		}
	}
	return out.String(), true
}

// addVariable returns the cause if the variable cannot stand here.
func (d *decoder) addVariable(out *templateBuilder, p piece, at fieldPath, kind textKind) string {
	name, isVar := strings.CutPrefix(p.text, "var.")
	value, isSet := d.vars[name]
	switch {
	case p.unclosed:
		return "a ${ has no closing }; write $${ for a literal ${"
	case isVar && !isSet:
		return fmt.Sprintf("the variable %.80q is not set; give it with --set NAME=VALUE", name)
	case isVar:
		if d.room -= len(value); d.room >= 0 {
			out.addLiteral(value)
		}
	case kind == fixedText:
		return fmt.Sprintf("%.80q cannot stand here; only ${var.NAME} can", "${"+p.text+"}")
	case kind == nameText && p.text != "pool" && p.text != "index":
		return fmt.Sprintf("%.80q cannot stand in a name; only ${var.NAME} can, and in a set's ${pool} and ${index}", "${"+p.text+"}")
	case kind == placeText && !slices.Contains([]string{"name", "pool", "index"}, p.text):
		return fmt.Sprintf("%.80q cannot stand here; only ${name}, ${pool}, ${index} and ${var.NAME} can", "${"+p.text+"}")
	case d.variables == maxZoneValues:
		return fmt.Sprintf("the zone has more than %d variables, which is the limit", maxZoneValues)
	default:
		if d.variables++; kind != nameText {
			d.uses = append(d.uses, variableUse{at: at, name: p.text})
		}
		out.addVariable(p.text)
	}
	return ""
}
