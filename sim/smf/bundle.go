package smf

import (
	"cmp"
	"strings"
)

type bundleKind string

const (
	kindManifest bundleKind = "manifest"
	kindProfile  bundleKind = "profile"
	kindAny      bundleKind = ""
)

// declaration is what a manifest or profile says of a service or an instance.
type declaration struct {
	Name        name
	Description string
	// Groups of an instance include general. In a profile, types may be empty.
	Groups, Patterns groups
	Dependents       []dependent
	Instances        []declaration
}

// dependent is a dependency that a manifest gives to another service.
type dependent struct {
	Target name
	Group  *group
}

// parseBundle returns the services in a manifest or profile.
func parseBundle(data []byte, want bundleKind) ([]declaration, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	if want != kindAny && bundleKind(root.attr("type")) != want {
		return nil, refusef("document is not a %s.", want)
	}
	var services []declaration
	for _, e := range root.Children {
		svc, err := declare(e, name{Service: e.attr("name")})
		if err != nil {
			return nil, err
		}
		services = append(services, svc)
	}
	return services, nil
}

func declare(e element, n name) (declaration, error) {
	d := declaration{Name: n}
	enabled, isInstance := e.lookup("enabled")
	if !validServiceName(n.Service) || isInstance && !validName(n.Instance) {
		return d, refusef("Invalid name %q.", n.String())
	}
	if isInstance {
		d.Groups.overlay(generalGroup(enabled == "true"))
	}
	for _, child := range e.Children {
		if err := d.add(child); err != nil {
			return d, err
		}
	}
	for _, g := range d.Groups {
		if err := g.normalise(); err != nil {
			return d, err
		}
	}
	return d, nil
}

func (d *declaration) add(e element) error {
	var g *group
	switch e.tag() {
	case "create_default_instance", "instance":
		instanceName, named := e.lookup("name")
		if !named {
			instanceName = "default"
		}
		inst, err := declare(e, name{d.Name.Service, instanceName})
		d.Instances = append(d.Instances, inst)
		return err
	case "template":
		d.addTemplate(e)
		return nil
	case "dependent":
		dep := dependencyIn(e)
		target, _ := parseName(dep.fmris[0])
		dep.fmris = []string{d.Name.String()}
		d.Dependents = append(d.Dependents, dependent{target, dep.group(e.attr("name"), "service")})
		return nil
	case "dependency":
		g = dependencyIn(e).group(e.attr("name"), e.attr("type"))
	case "exec_method":
		g = &group{Name: e.attr("name"), Type: groupMethod, Props: []property{
			text("exec", e.attr("exec")), {"timeout_seconds", typeCount, []string{e.attr("timeout_seconds")}}, text("type", e.attr("type")),
		}}
		for _, context := range e.all("method_context") {
			g.Props = append(g.Props, contextIn(context)...)
		}
	case "method_context":
		g = &group{Name: "method_context", Type: groupFramework, Props: contextIn(e)}
	case "single_instance":
		g = &group{Name: "general", Type: groupFramework, Props: []property{flag("single_instance", true)}}
	case "restarter":
		g = &group{Name: "general", Type: groupFramework, Props: []property{{"restarter", typeFMRI, valuesOf(e.all("service_fmri"))}}}
	case "property_group":
		g = &group{Name: e.attr("name"), Type: e.attr("type")}
	default:
		return nil
	}
	if e.attr("delete") == "true" {
		return nil
	}
	for _, child := range e.Children {
		if err := g.declare(child); err != nil {
			return err
		}
	}
	if !oneOf("general|method_context", g.Name) && d.Groups.find(g.Name) != nil {
		return refusef("Duplicate property group %q in %s.", g.Name, d.Name)
	}
	d.Groups.overlay(g)
	return nil
}

// contextIn returns the properties that a method_context element stands for.
func contextIn(e element) []property {
	props := []property{}
	if len(e.all("method_profile"))+len(e.all("method_credential")) > 0 {
		props = append(props, flag("use_profile", len(e.all("method_profile")) > 0))
	}
	for _, holder := range append(e.all("method_credential"), e) {
		for _, a := range holder.Attrs {
			props = append(props, text(a.Name.Local, a.Value))
		}
	}
	var environment []string
	for _, variable := range e.all("method_environment", "envvar") {
		environment = append(environment, variable.attr("name")+"="+variable.attr("value"))
	}
	if environment != nil {
		props = append(props, property{"environment", typeAstring, environment})
	}
	return props
}

func dependencyIn(e element) dependency {
	return dependency{grouping(e.attr("grouping")), e.attr("restart_on"), valuesOf(e.all("service_fmri"))}
}

func valuesOf(elements []element) []string {
	var values []string
	for _, e := range elements {
		values = append(values, e.attr("value"))
	}
	return values
}

func (d *declaration) addTemplate(e element) {
	if texts := e.all("common_name", "loctext"); len(texts) > 0 {
		d.Description = strings.Join(strings.Fields(texts[0].Text), " ")
	}
	for _, pg := range e.all("pg_pattern") {
		g := d.Patterns.ensure(&group{Name: pg.attr("name"), Type: pg.attr("type")})
		for _, p := range pg.all("prop_pattern") {
			g.set(property{Name: p.attr("name"), Type: valueType(p.attr("type"))})
		}
	}
}

// declare adds the property that e holds, if it is a propval or a property.
func (g *group) declare(e element) error {
	p := property{Name: e.attr("name"), Type: valueType(e.attr("type"))}
	switch e.tag() {
	case "propval":
		p.Values = []string{e.attr("value")}
	case "property":
		for _, list := range e.Children {
			listed := valueType(strings.TrimSuffix(list.tag(), "_list"))
			if p.Type = cmp.Or(p.Type, listed); p.Type != listed {
				return refusef("Type-list mismatch for property %q.", p.Name)
			}
			p.Values = valuesOf(list.Children)
		}
	default:
		return nil
	}
	if g.prop(p.Name) != nil {
		return refusef("Duplicate property %q in property group %q.", p.Name, g.Name)
	}
	g.set(p)
	return nil
}

// normalise checks the group's names, and the values whose type is known.
func (g *group) normalise() error {
	if !validName(g.Name) || g.Type != "" && !validName(g.Type) {
		return refusef("Invalid property group name or type %q.", g.Name)
	}
	for i := range g.Props {
		p := &g.Props[i]
		if !validName(p.Name) {
			return refusef("Invalid property name %q.", p.Name)
		}
		if p.Type == "" {
			continue
		}
		if err := p.normalise(); err != nil {
			return err
		}
	}
	return nil
}

func (p *property) normalise() error {
	for i, value := range p.Values {
		normal, ok := p.Type.normalise(value)
		if !ok {
			return refusef(`Invalid "%s" value "%s".`, p.Type, value)
		}
		p.Values[i] = normal
	}
	return nil
}
