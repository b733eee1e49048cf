package spec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// zonecfgForm maps a global property to its value, and a type of resource to one resource or a list of them.
type zonecfgForm struct{ config *zonecfg.Config }

func (f zonecfgForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	config := zonecfg.Config{Properties: map[string]string{}}
	for _, e := range d.entries(node, at) {
		var value string
		var resources []zonecfg.Resource
		shape := list(&resources, newResourceForm)
		if resolve(e.value).Kind == yaml.ScalarNode {
			shape = text(&value, templateText)
		}
		d.read(shape, e.value, at.key(e.key), e.line)
		config.Properties[e.key] = value
		config.Resources = append(config.Resources, edited(resources, func(r *zonecfg.Resource) { r.Type = zonecfg.Type(e.key) })...)
	}
	*f.config = config.Normalize()
}

func (f zonecfgForm) write() *yaml.Node {
	config := f.config.Normalize()
	properties, resources := map[string]string{}, map[zonecfg.Type][]zonecfg.Resource{}
	maps.Copy(properties, config.Properties)
	for _, r := range config.Resources {
		if name, value, ok := r.Alias(); ok && properties[name] == "" {
			properties[name] = value
		} else {
			resources[r.Type] = append(resources[r.Type], r)
		}
	}
	node := mapForm{values: &properties}.write()
	for _, t := range slices.Sorted(maps.Keys(resources)) {
		node = withEntry(node, string(t), shortList(new(resources[t]), newResourceForm).write())
	}
	return node
}

func (zonecfgForm) schema() *jsonschema.Schema {
	resources := list(new([]zonecfg.Resource), newResourceForm)
	return &jsonschema.Schema{Type: "object", AdditionalProperties: anyOf(scalarSchema(), resources.schema())}
}

// resourceForm maps what zonecfg would set to its value, and what it would add to a list or map.
type resourceForm struct {
	set   mapForm
	added objectForm
}

func newResourceForm(r *zonecfg.Resource) form {
	return resourceForm{mapForm{values: &r.Properties}, objectForm{
		{"options", optional, texts(&r.Options, templateText), "The mount options of an fs."},
		{"value", optional, shortList(&r.Values, rctlValueForm), "The limits of an rctl, or the value of an attr."},
		{"property", optional, mapForm{values: &r.Attributes}, "The properties that are added to a net or a device."},
	}}
}

func rctlValueForm(v *zonecfg.RctlValue) form {
	limit := parsedForm[uint64]{&v.Limit, "integer", names.ParseSize, func(n uint64) string { return strconv.FormatUint(n, 10) }}
	return objectForm{
		{"priv", required, text(&v.Priv, fixedText), "Who may raise the limit: privileged."},
		{"limit", required, zeroForm{limit}, "The limit."},
		{"action", required, text(&v.Action, fixedText), "What happens at the limit: deny or none."},
	}
}

// zeroForm writes a number even if it is 0.
type zeroForm struct{ form }

func (f zeroForm) write() *yaml.Node {
	return cmp.Or(f.form.write(), &yaml.Node{Kind: yaml.ScalarNode, Value: "0"})
}

func (f resourceForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	for _, e := range d.entries(node, at) {
		i := slices.IndexFunc(f.added, func(added field) bool { return added.key == e.key })
		if i < 0 || e.key == "value" && resolve(e.value).Kind == yaml.ScalarNode {
			f.set.readEntry(d, e, at)
		} else {
			d.read(f.added[i].form, e.value, at.key(e.key), e.line)
		}
	}
}

func (f resourceForm) write() *yaml.Node {
	node := f.set.write()
	for _, added := range f.added {
		node = withEntry(node, added.key, added.form.write())
	}
	return cmp.Or(node, &yaml.Node{Kind: yaml.MappingNode})
}

func (f resourceForm) schema() *jsonschema.Schema {
	schema := f.added.schema()
	schema.AdditionalProperties = scalarSchema()
	schema.Properties["value"].AnyOf = append(schema.Properties["value"].AnyOf, scalarSchema())
	return schema
}

// configuration applies zonecfg's rules to attrs and zonecfg, and then to all that the spec makes of them.
func (c *checker) configuration(z Zone) {
	// No other field can set what another does.
	if len(z.Attrs)+len(z.CDROMs)+len(z.Disks) == 0 && z.Zonecfg.IsZero() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(z.Attrs)) {
		attr := zonecfg.Config{Resources: []zonecfg.Resource{zonecfg.StringAttr(name, z.Attrs[name])}}
		c.check(fieldPath("attrs").key(name), attr.Check())
	}
	c.problems = append(c.problems, z.overlaps()...)
	err := z.Zonecfg.Check()
	if err == nil && len(c.problems) == 0 {
		err = z.Config(z.standIns()).Check()
	}
	for _, err := range unjoin(err) {
		// Each starts with its setting's key, whose first word is the key in the spec.
		key, _, _ := strings.Cut(err.Error(), " ")
		c.check(fieldPath("zonecfg").key(strings.TrimSuffix(key, ":")), err)
	}
}

func unjoin(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	return nil
}
