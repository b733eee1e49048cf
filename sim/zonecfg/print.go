package zonecfg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	exportOrder = "fs net device capped-memory rctl attr dataset dedicated-cpu admin security-flags"
	infoOrder   = "fs net device dedicated-cpu capped-cpu capped-memory attr dataset admin rctl security-flags"
)

// items is a resource's list, with each item as it is written.
func items(r zones.Resource) []string {
	var list []string
	for _, option := range r.Options {
		list = append(list, quoteIfHas(option, "="))
	}
	for _, p := range r.Properties {
		list = append(list, fmt.Sprintf(`(name=%s,value="%s")`, p.Name, p.Value))
	}
	for _, v := range r.Values {
		list = append(list, fmt.Sprintf("(priv=%s,limit=%s,action=%s)", v.Priv, v.Limit, v.Action))
	}
	return list
}

func (s *session) export(st statement) error {
	if len(st.options) > 0 {
		return tool.NotModelled("zonecfg export -f")
	}
	s.Printf("create -b\n")
	for name := range strings.FieldsSeq(globals) {
		if value := s.config.Props[name]; value != "" {
			s.Printf("set %s=%s\n", name, value)
		}
	}
	for resourceType := range strings.FieldsSeq(exportOrder) {
		for _, resource := range s.config.All(resourceType) {
			s.exportResource(resource)
		}
	}
	return nil
}

func (s *session) exportResource(r zones.Resource) {
	s.Printf("add %s\n", r.Type)
	for name := range strings.FieldsSeq(s.kindOf(r.Type).props) {
		switch value := r.Props[name]; {
		case value == "":
		case r.Type == "capped-memory":
			s.Printf("set %s=\"%s\"\n", name, s.capView(r.Type).Props[name])
		case r.Type == "dedicated-cpu":
			s.Printf("set %s=%s\n", name, value)
		default:
			s.Printf("set %s=\"%s\"\n", name, value)
		}
	}
	for _, item := range items(r) {
		s.Printf("add %s %s\n", s.listOf(r.Type), item)
	}
	s.Printf("end\n")
}

func quoteIfHas(value, special string) string {
	if strings.Contains(value, special) {
		return `"` + value + `"`
	}
	return value
}

func (s *session) info(st statement) error {
	switch {
	case s.open != nil:
		s.printResource(s.current())
	case st.subject == "":
		for name := range strings.FieldsSeq("zonename " + globals + " " + globalAliases) {
			s.printGlobal(name)
		}
		for resourceType := range strings.FieldsSeq(infoOrder) {
			for _, resource := range s.all(resourceType) {
				s.printResource(resource)
			}
		}
	case among("zonename "+globals+" "+globalAliases, st.subject):
		s.printGlobal(st.subject)
	case !among(infoOrder, st.subject):
		return failf("%s: No such resource type", st.subject)
	default:
		matches := slices.DeleteFunc(s.all(st.subject), func(r zones.Resource) bool { return !st.names(r) })
		for _, resource := range matches {
			s.printResource(resource)
		}
		if len(matches) == 0 && len(st.pairs) > 0 {
			s.Printf("No such %s resource.\n", st.subject)
		}
	}
	return nil
}

func (s *session) printGlobal(name string) {
	switch limit, set := s.alias(name); {
	case name == "zonename":
		s.Printf("%s: %s\n", name, s.zone)
	case among(globals, name):
		s.Printf("%s: %s\n", name, s.config.Props[name])
	case set && name == "max-shm-memory":
		s.Printf("[%s: %s]\n", name, roundedSize(limit))
	case set:
		s.Printf("[%s: %d]\n", name, limit)
	}
}

func (s *session) printResource(r zones.Resource) {
	s.Printf("%s:\n", r.Type)
	names := strings.Fields(s.kindOf(r.Type).props)
	if r.Type == "net" && s.omniOS {
		slices.Sort(names)
	}
	for _, name := range names {
		switch value := r.Props[name]; {
		case value == "" && (isCap(r.Type) || name == "importance"):
		case value == "":
			s.Printf("\t%s not specified\n", name)
		case isCap(r.Type) && !s.isMcap(name):
			s.Printf("\t[%s: %s]\n", name, value)
		default:
			s.Printf("\t%s: %s\n", name, quoteIfHas(value, " "))
		}
	}
	if r.Type == "fs" {
		s.Printf("\toptions: [%s]\n", strings.Join(items(r), ","))
		return
	}
	for _, item := range items(r) {
		s.Printf("\t%s: %s\n", s.listOf(r.Type), item)
	}
}
