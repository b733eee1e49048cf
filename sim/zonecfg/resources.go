package zonecfg

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/zones"
)

// kind describes a type of resource. Each field is a list of properties.
type kind struct {
	// props is in export's order.
	props, required, clearable string
	// keys tell one resource from another. A zone has at most one of a type with none.
	keys string
}

func (s *session) kindOf(resourceType string) kind {
	switch resourceType {
	case "fs":
		return kind{"dir special raw type", "dir special type", "raw", "dir"}
	case "net":
		const keys = "physical address allowed-address defrouter"
		if s.omniOS {
			return kind{"address allowed-address physical mac-addr vlan-id global-nic defrouter", "physical", "allowed-address defrouter global-nic mac-addr vlan-id", keys}
		}
		return kind{"address allowed-address physical defrouter", "physical", "allowed-address defrouter", keys}
	case "device":
		return kind{"match", "match", "", "match"}
	case "attr":
		return kind{"name type value", "name type value", "", "name"}
	case "dataset", "rctl":
		return kind{"name", "name", "", "name"}
	case "admin":
		return kind{"user auths", "user auths", "", "user"}
	case "dedicated-cpu":
		return kind{"ncpus importance", "ncpus", "importance", ""}
	case "capped-cpu":
		return kind{"ncpus", "ncpus", "", ""}
	case "capped-memory":
		return kind{"physical swap locked", "", "physical swap locked", ""}
	case "security-flags":
		return kind{"default lower upper", "", "default lower upper", ""}
	default:
		return kind{}
	}
}

// listOf names the property of a resource that holds a list, or "".
func (s *session) listOf(resourceType string) string {
	return map[string]string{"fs": "options", "rctl": "value", "net": "property", "device": "property"}[resourceType]
}

// all is Config.All with the two resources that are only views of rctls.
func (s *session) all(resourceType string) []zones.Resource {
	if !isCap(resourceType) {
		return s.config.All(resourceType)
	}
	if view := s.capView(resourceType); len(view.Props) > 0 {
		return []zones.Resource{view}
	}
	return nil
}

func (s *session) has(resourceType string) bool { return len(s.all(resourceType)) > 0 }

func (s *session) add(st statement) error {
	if s.open != nil {
		return s.editList(st)
	}
	switch kind := s.kindOf(st.subject); {
	case kind.props == "":
		return failf("%s: No such resource type", st.subject)
	case kind.keys == "" && s.has(st.subject):
		return failf("The %s resource already exists.", st.subject)
	case st.subject == "dedicated-cpu" && s.has("capped-cpu"):
		return failf("The capped-cpu resource already exists.")
	case st.subject == "capped-cpu" && s.has("dedicated-cpu"):
		return failf("The dedicated-cpu resource already exists.")
	case st.subject == "dedicated-cpu" && s.config.Props["pool"] != "":
		return failf("The pool property is already set.  A persistent pool is incompatible with\nthe dedicated-cpu resource.")
	}
	s.open, s.replaces, s.dirty = &zones.Resource{Type: st.subject, Props: map[string]string{}}, -1, true
	return nil
}

func (s *session) setInResource(name, value string) error {
	if !among(s.kindOf(s.open.Type).props, name) {
		return failf("%s: No such property type", name)
	}
	if isCap(s.open.Type) {
		return s.setCap(name, value)
	}
	if err := s.checkResourceProp(s.open.Type, name, value); err != nil {
		return err
	}
	s.open.Props[name] = value
	return nil
}

func (s *session) clearInResource(name string) error {
	if !among(s.kindOf(s.open.Type).clearable, name) {
		return failf("%s: Clear not allowed", name)
	}
	if isCap(s.open.Type) {
		return s.clearAlias(name)
	}
	delete(s.open.Props, name)
	return nil
}

// editList adds a statement's values to the open resource's list, or removes them.
func (s *session) editList(st statement) (err error) {
	if st.subject != s.listOf(s.open.Type) {
		return failf("%s: No such property type", st.subject)
	}
	for _, v := range st.values {
		switch f := v.fields; {
		case st.subject == "options" && f != nil:
			return failf("A simple or list value was expected here.")
		case st.subject == "options":
			s.open.Options, err = edit(st, s.open.Options, v.word)
		case f == nil:
			return failf("A complex value was expected here.")
		case st.subject == "value":
			if _, bad := strconv.ParseUint(f["limit"], 10, 64); bad != nil || !among("priv privileged", f["priv"]) || !among("none deny", f["action"]) {
				return failf("(priv=%s, limit=%s, action=%s) is not a valid rctl value", f["priv"], f["limit"], f["action"])
			}
			s.open.Values, err = edit(st, s.open.Values, zones.RctlValue{Priv: f["priv"], Limit: f["limit"], Action: f["action"]})
		case f["name"] == "" || len(f) != 2:
			return failf("property: name and value must be specified")
		default:
			s.open.Properties, err = edit(st, s.open.Properties, zones.Property{Name: f["name"], Value: f["value"]})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func edit[T comparable](st statement, list []T, item T) ([]T, error) {
	if st.verb != "remove" {
		return append(list, item), nil
	}
	i := slices.Index(list, item)
	if i < 0 {
		return list, failf("%s: No such property with that id", st.subject)
	}
	return slices.Delete(list, i, i+1), nil
}

func (st statement) names(r zones.Resource) bool {
	return r.Type == st.subject && !slices.ContainsFunc(st.pairs, func(p pair) bool { return r.Props[p.name] != p.value })
}

// choose returns the places of the resources that select or remove names. A cap has the place -1.
func (s *session) choose(st statement, several bool) ([]int, error) {
	if s.open != nil {
		return nil, failf("usage:\n%s is only valid in the global scope.", st.verb)
	}
	if s.kindOf(st.subject).props == "" {
		return nil, failf("%s: No such resource type", st.subject)
	}
	var places []int
	for i, resource := range s.config.Resources {
		if st.names(resource) && !isCap(st.subject) {
			places = append(places, i)
		}
	}
	if isCap(st.subject) && s.has(st.subject) {
		places = []int{-1}
	}
	if len(places) == 0 {
		return nil, failf("%s %s: No such resource with that id", st.verb, st.subject)
	}
	if len(places) > 1 && !several {
		return nil, failf("%s %s: Insufficient specification", st.verb, st.subject)
	}
	s.dirty = true
	return places, nil
}

func (s *session) selectResource(st statement) error {
	places, err := s.choose(st, false)
	if err != nil {
		return err
	}
	resource := zones.Resource{Type: st.subject}
	if s.replaces = places[0]; s.replaces >= 0 {
		resource = s.config.Resources[s.replaces].Clone()
	}
	s.open = &resource
	return nil
}

func (s *session) remove(st statement) error {
	if s.open != nil && !among(resourceKeywords, st.subject) {
		return s.editList(st)
	}
	places, err := s.choose(st, len(st.options) > 0)
	if err == nil && isCap(st.subject) {
		for name := range strings.FieldsSeq(s.kindOf(st.subject).props) {
			s.dropAlias(name)
		}
		return nil
	}
	for _, place := range slices.Backward(places) {
		s.config.Resources = slices.Delete(s.config.Resources, place, place+1)
	}
	return err
}

// current is the open resource as it stands.
func (s *session) current() zones.Resource {
	if isCap(s.open.Type) {
		return s.capView(s.open.Type)
	}
	return *s.open
}

func (s *session) end(verb string) error {
	if s.open == nil {
		return failf("The %s command only makes sense in the resource scope.", verb)
	}
	if verb == "end" {
		switch err := s.checkResource(s.current()); {
		case err != nil:
			return err
		case isCap(s.open.Type):
		case s.replaces < 0:
			s.config.Resources = append(s.config.Resources, *s.open)
		default:
			s.config.Replace(s.replaces, *s.open)
		}
	}
	s.open = nil
	return nil
}
