package smf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// element is one node of a service bundle.
type element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Children []element  `xml:",any"`
	Text     string     `xml:",chardata"`
}

func (e element) tag() string { return e.XMLName.Local }

func (e element) lookup(name string) (string, bool) {
	for _, a := range e.Attrs {
		if a.Name.Local == name {
			return a.Value, true
		}
	}
	return "", false
}

func (e element) attr(name string) string {
	value, _ := e.lookup(name)
	return value
}

// all returns the descendants reached by following tags downwards.
func (e element) all(tags ...string) []element {
	if len(tags) == 0 {
		return []element{e}
	}
	var found []element
	for _, child := range e.Children {
		if child.tag() == tags[0] {
			found = append(found, child.all(tags[1:]...)...)
		}
	}
	return found
}

// rule is what service_bundle.dtd.1 says of an element. children is a sequence
// of choices, each ending in ?, * or + if it need not occur exactly once. An
// attribute is name[=choices], after ? if optional, or ~ if optional in a
// document that switches on the DTD's profile section.
type rule struct{ children, attributes string }

func ruleFor(tag string) (rule, bool) {
	const (
		boolean = "=true|false"
		body    = "restarter? dependency* dependent* method_context? exec_method* notification_parameters* property_group* "
		props   = "stability? propval|property*"
		depends = "name grouping=require_all|require_any|exclude_all|optional_all restart_on=error|restart|refresh|none ?delete" + boolean
		typed   = "name ~type=" + valueTypes + " ?override" + boolean
	)
	if kind, ok := strings.CutSuffix(tag, "_list"); ok {
		return rule{"value_node+", ""}, oneOf(valueTypes, kind)
	}
	switch tag {
	case "service_bundle":
		return rule{"service*", "type name"}, true
	case "service":
		return rule{"create_default_instance? single_instance? " + body + "instance* stability? template?",
			"name version type=service|restarter|milestone"}, true
	case "instance":
		return rule{body + "template?", "name enabled" + boolean}, true
	case "create_default_instance":
		return rule{"", "enabled" + boolean}, true
	case "single_instance":
		return rule{}, true
	case "restarter":
		return rule{"service_fmri", ""}, true
	case "dependency":
		return rule{"service_fmri* " + props, depends + " type"}, true
	case "dependent":
		return rule{"service_fmri " + props, depends + " ?override" + boolean}, true
	case "exec_method":
		return rule{"method_context? " + props, "type=method|monitor name exec timeout_seconds ?delete" + boolean}, true
	case "method_context":
		return rule{"method_profile|method_credential? method_environment?",
			"?security_flags ?working_directory ?project ?resource_pool"}, true
	case "method_profile":
		return rule{"", "name"}, true
	case "method_credential":
		return rule{"", "user ?group ?supp_groups ?privileges ?limit_privileges"}, true
	case "method_environment":
		return rule{"envvar+", ""}, true
	case "envvar":
		return rule{"", "name value"}, true
	case "property_group":
		return rule{props, "name ~type ?delete" + boolean}, true
	case "propval":
		return rule{"", typed + " value"}, true
	case "property":
		return rule{strings.ReplaceAll(valueTypes, "|", "_list|") + "_list?", typed}, true
	case "value_node", "service_fmri":
		return rule{"", "value"}, true
	case "stability":
		return rule{"", "value=Standard|Stable|Evolving|Unstable|External|Obsolete"}, true
	case "template":
		return rule{"common_name description? documentation? pg_pattern*", ""}, true
	}
	return rule{}, false
}

// validate checks an element against the DTD. The insides of templates and of
// notification parameters, which have no rule here, are not checked.
func (e element) validate(relaxed bool) error {
	r, ok := ruleFor(e.tag())
	if !ok {
		return nil
	}
	if !e.follows(r.children) {
		return fmt.Errorf("element %s: content does not follow the DTD", e.tag())
	}
	if err := e.checkAttributes(r.attributes, relaxed); err != nil {
		return fmt.Errorf("element %s: %w", e.tag(), err)
	}
	for _, child := range e.Children {
		if err := child.validate(relaxed); err != nil {
			return err
		}
	}
	return nil
}

func (e element) follows(sequence string) bool {
	rest := e.Children
	for item := range strings.FieldsSeq(sequence) {
		choices := strings.TrimRight(item, "?*+")
		repeat := item[len(choices):]
		count := 0
		for len(rest) > 0 && oneOf(choices, rest[0].tag()) && (count == 0 || oneOf("*|+", repeat)) {
			rest, count = rest[1:], count+1
		}
		if count == 0 && !oneOf("?|*", repeat) {
			return false
		}
	}
	return len(rest) == 0 && (e.Text == "" || sequence != "" && strings.TrimSpace(e.Text) == "")
}

func (e element) checkAttributes(declarations string, relaxed bool) error {
	var unused []string
	for declaration := range strings.FieldsSeq(declarations) {
		optional := declaration[0] == '?' || declaration[0] == '~' && relaxed
		name, choices, limited := strings.Cut(strings.TrimLeft(declaration, "?~"), "=")
		unused = append(unused, name)
		value, present := e.lookup(name)
		if !present && !optional {
			return fmt.Errorf("does not carry attribute %s", name)
		}
		if present && limited && !oneOf(choices, value) {
			return fmt.Errorf("value %q for attribute %s is not among the enumerated set", value, name)
		}
	}
	for _, a := range e.Attrs {
		at := slices.Index(unused, a.Name.Local)
		if at < 0 {
			return fmt.Errorf("attribute %s is undeclared or repeated", a.Name.Local)
		}
		unused = slices.Delete(unused, at, at+1)
	}
	return nil
}

// parseDocument returns a valid service bundle's root element.
func parseDocument(data []byte) (element, error) {
	var root element
	var doctype string
	decoder := xml.NewDecoder(bytes.NewReader(normaliseAttributes(data)))
	for {
		token, err := decoder.Token()
		if directive, ok := token.(xml.Directive); ok {
			doctype = string(directive)
		} else if start, ok := token.(xml.StartElement); ok && root.tag() == "" {
			err = decoder.DecodeElement(&root, &start)
		} else if ok {
			err = errors.New("extra content at the end of the document")
		}
		if errors.Is(err, io.EOF) && root.tag() != "" {
			break
		} else if err != nil {
			return root, fmt.Errorf("couldn't parse document: %w", err)
		}
	}
	switch {
	case doctype == "":
		return root, errors.New("document has no DTD")
	case !strings.Contains(doctype, "/service_bundle.dtd.1") || root.tag() != "service_bundle":
		return root, errors.New("document DTD unknown; not service bundle?")
	}
	words := strings.Join(strings.Fields(strings.ReplaceAll(doctype, "'", `"`)), " ")
	if err := root.validate(strings.Contains(words, `% profile "INCLUDE"`)); err != nil {
		return root, refusef("%v\nDocument is not valid.", err)
	}
	return root, nil
}

// normaliseAttributes turns a literal tab or newline inside a tag into a
// space. XML requires that of attribute values, and encoding/xml leaves it out.
func normaliseAttributes(data []byte) []byte {
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	decoder := xml.NewDecoder(bytes.NewReader(bytes.Clone(data)))
	for {
		from := decoder.InputOffset()
		token, err := decoder.RawToken()
		if err != nil {
			return data
		}
		if _, ok := token.(xml.StartElement); !ok {
			continue
		}
		for i := from; i < decoder.InputOffset(); i++ {
			if data[i] == '\n' || data[i] == '\t' || data[i] == '\r' {
				data[i] = ' '
			}
		}
	}
}
