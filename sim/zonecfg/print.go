package zonecfg

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

// rctl is a cap as it is really stored.
type rctl struct {
	name  string
	limit uint64
}

func (r rctl) value() string { return fmt.Sprintf("(priv=privileged,limit=%d,action=deny)", r.limit) }

func (s *session) rctls() []rctl {
	var rctls []rctl
	for _, resource := range s.config.Resources {
		if resource.Type == "capped-cpu" {
			rctls = append(rctls, rctl{"zone.cpu-cap", uint64(s.cpuCap(resource.Props["ncpus"]))})
		}
		if size, set := parseSize(resource.Props["physical"]); set && s.omniOS && resource.Type == "capped-memory" {
			rctls = append(rctls, rctl{"zone.max-physical-memory", size})
		}
		if size, set := parseSize(resource.Props["swap"]); set {
			rctls = append(rctls, rctl{"zone.max-swap", size})
		}
		if size, set := parseSize(resource.Props["locked"]); set {
			rctls = append(rctls, rctl{"zone.max-locked-memory", size})
		}
	}
	return rctls
}

// roundedSize prints a size in its largest unit, with one decimal if it is not whole.
func roundedSize(text string) string {
	size, _ := parseSize(text)
	if size < 1024 {
		return strconv.FormatUint(size, 10)
	}
	scaled, unit := float64(size)/1024, 0
	for ; scaled >= 1024 && unit < 3; unit++ {
		scaled /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", scaled), ".0") + "KMGT"[unit:unit+1]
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
	s.exportResources("fs", "net", "device")
	for _, size := range s.config.Values("capped-memory", "physical") {
		if size != "" && !s.omniOS {
			s.Printf("add capped-memory\nset physical=\"%s\"\nend\n", roundedSize(size))
		}
	}
	for _, r := range s.rctls() {
		s.Printf("add rctl\nset name=\"%s\"\nadd value %s\nend\n", r.name, r.value())
	}
	s.exportResources("attr", "dataset")
	return nil
}

func (s *session) exportResources(resourceTypes ...string) {
	for _, resourceType := range resourceTypes {
		for _, resource := range s.config.All(resourceType) {
			s.Printf("add %s\n", resourceType)
			for _, name := range s.propsOf(resourceType) {
				if value := resource.Props[name]; value != "" {
					s.Printf("set %s=\"%s\"\n", name, value)
				}
			}
			for _, option := range resource.Options {
				s.Printf("add options %s\n", quoteIfHas(option, "="))
			}
			s.Printf("end\n")
		}
	}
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
		s.printResource(*s.open)
	case st.subject == "":
		for name := range strings.FieldsSeq("zonename " + globals) {
			s.printGlobal(name)
		}
		for resourceType := range strings.FieldsSeq("fs net device capped-cpu capped-memory attr dataset") {
			for _, resource := range s.config.All(resourceType) {
				s.printResource(resource)
			}
		}
		for _, r := range s.rctls() {
			s.Printf("rctl:\n\tname: %s\n\tvalue: %s\n", r.name, r.value())
		}
	case among("zonename "+globals, st.subject):
		s.printGlobal(st.subject)
	default:
		if err := s.checkModelled(st.subject); err != nil {
			return err
		}
		places := s.matching(st)
		for _, place := range places {
			s.printResource(s.config.Resources[place])
		}
		if len(places) == 0 && len(st.pairs) > 0 {
			s.Printf("No such %s resource.\n", st.subject)
		}
	}
	return nil
}

func (s *session) printGlobal(name string) {
	value := s.config.Props[name]
	if name == "zonename" {
		value = s.zone
	}
	s.Printf("%s: %s\n", name, value)
}

func (s *session) printResource(r zones.Resource) {
	s.Printf("%s:\n", r.Type)
	for _, name := range s.propsOf(r.Type) {
		switch value := r.Props[name]; {
		case name == "options":
			options := slices.Clone(r.Options)
			for i := range options {
				options[i] = quoteIfHas(options[i], "=")
			}
			s.Printf("\toptions: [%s]\n", strings.Join(options, ","))
		case value == "" && r.Type == "capped-memory":
		case value == "":
			s.Printf("\t%s not specified\n", name)
		case name == "ncpus":
			s.Printf("\t[ncpus: %.2f]\n", float64(s.cpuCap(value))/100)
		case r.Type == "capped-memory" && name == "physical":
			s.Printf("\tphysical: %s\n", roundedSize(value))
		case r.Type == "capped-memory":
			s.Printf("\t[%s: %s]\n", name, roundedSize(value))
		default:
			s.Printf("\t%s: %s\n", name, quoteIfHas(value, " "))
		}
	}
}
