package zonecfg

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

func (s *session) execute(st statement) error {
	switch st.verb {
	case "create":
		return s.create(st)
	case "delete":
		return s.delete(st)
	case "exit":
		s.quit, s.abandons = true, slices.Contains(st.options, "-F")
		return nil
	case "help", "?", "revert":
		return tool.NotModelled("zonecfg %s", st.verb)
	}
	if err := s.load(); err != nil {
		return err
	}
	switch st.verb {
	case "set":
		return s.set(st.pairs[0].name, st.pairs[0].value)
	case "clear":
		return s.clear(st.subject)
	case "add":
		return s.add(st)
	case "select":
		return s.selectResource(st)
	case "remove":
		return s.remove(st)
	case "end", "cancel":
		return s.end(st.verb)
	case "info":
		return s.info(st)
	case "export":
		return s.export(st)
	case "verify":
		return s.verify()
	default:
		return s.commit()
	}
}

func (s *session) load() error {
	if s.config != nil {
		return nil
	}
	config, err := s.store.Config(s.zone)
	if err != nil {
		return err
	}
	if _, err := s.store.Get(s.zone); err != nil || config.Props == nil {
		return failf("%s: %v\nUse 'create' to begin configuring a new zone.", s.zone, zones.ErrNoZone)
	}
	s.config = &config
	return nil
}

// entry returns the zone's index entry, which is empty for a new zone.
func (s *session) entry() (zones.Entry, error) {
	entry, err := s.store.Get(s.zone)
	if errors.Is(err, zones.ErrNoZone) {
		return entry, nil
	}
	return entry, err
}

func (s *session) options(st statement, spec string) (tool.Options, error) {
	options, operands, err := tool.Getopt(st.options, spec)
	if err == nil && len(operands) == 0 {
		return options, nil
	}
	if s.fromFile {
		return nil, failf("syntax error on line %d of %s\nusage:\n%s [-F]", s.line, s.file, st.verb)
	}
	return nil, failf("usage:\n%s [-F]", st.verb)
}

func (s *session) create(st statement) error {
	options, err := s.options(st, "Fbt:a:")
	if err != nil {
		return err
	}
	if options.Has('t') || options.Has('a') {
		return tool.NotModelled("zonecfg create -t and -a")
	}
	entry, err := s.entry()
	switch {
	case err != nil:
		return err
	case entry.AtLeastInstalled():
		s.complain("Zone " + s.zone + " already installed; create not allowed.")
		return nil
	case entry.Name != "" && !options.Has('F'):
		s.quit, s.abandons = true, true
		return failf("Zone exists, input not from terminal and -F not specified:\ncreate command ignored, exiting.")
	case entry.Name != "":
		s.Printf("Zone %s already exists; overwriting.\n", s.zone)
	}
	s.config = &zones.Config{Props: map[string]string{"brand": "ipkg", "autoboot": "false", "ip-type": "exclusive"}}
	if options.Has('b') {
		s.config.Props["ip-type"] = "shared"
	}
	s.fresh, s.dirty, s.open = true, true, nil
	return nil
}

func (s *session) delete(st statement) error {
	options, err := s.options(st, "F")
	if err != nil {
		return err
	}
	entry, err := s.entry()
	switch {
	case err != nil:
		return err
	case entry.Name == "" && s.config == nil:
		return failf("%[1]s: %[2]v\n%[1]s: %[2]v", s.zone, zones.ErrNoZone)
	case !options.Has('F'):
		s.quit, s.abandons = true, true
		return failf("Input not from terminal and -F not specified:\ndelete command ignored, exiting.")
	case entry.Kernel != "":
		return failf("%s: Zone state is invalid for the requested operation", s.zone)
	}
	s.config, s.open, s.fresh, s.dirty = nil, nil, false, false
	return s.store.Delete(s.zone)
}

func (s *session) commit() error {
	if !s.dirty {
		return nil
	}
	if err := s.verify(); err != nil {
		return err
	}
	if err := s.store.Commit(s.zone, *s.config, s.fresh); err != nil {
		return err
	}
	s.fresh, s.dirty = false, false
	return nil
}

func (s *session) set(name, value string) error {
	if s.open != nil {
		return s.setInResource(name, value)
	}
	if name == "zonepath" || name == "brand" {
		if entry, err := s.entry(); err != nil {
			return err
		} else if entry.AtLeastInstalled() {
			s.complain("Zone " + s.zone + " already installed; set " + name + " not allowed.")
			return nil
		}
	}
	value, err := s.checkGlobal(name, value)
	if err != nil {
		return err
	}
	s.config.Props[name], s.dirty = value, true
	return nil
}

func (s *session) setInResource(name, value string) error {
	if !slices.Contains(s.propsOf(s.open.Type), name) {
		return failf("%s: No such property type", name)
	}
	if name == "options" {
		s.open.Options = strings.Split(value, ",")
		return nil
	}
	if err := s.checkResourceProp(s.open.Type, name, value); err != nil {
		return err
	}
	s.open.Props[name] = value
	return nil
}

func (s *session) clear(name string) error {
	switch {
	case s.open != nil:
		delete(s.open.Props, name)
	case name == "autoboot":
		return s.set(name, "false")
	case name == "ip-type":
		return s.set(name, "shared")
	case among(optionalGlobals, name):
		return s.set(name, "")
	default:
		return failf("%s: Clear not allowed", name)
	}
	return nil
}

func (s *session) add(st statement) error {
	if s.open != nil {
		if s.open.Type != "fs" || st.subject != "options" {
			return failf("%s: No such property type", st.subject)
		}
		s.open.Options = append(s.open.Options, st.values...)
		return nil
	}
	if err := s.checkModelled(st.subject); err != nil {
		return err
	}
	if strings.HasPrefix(st.subject, "capped-") && len(s.config.All(st.subject)) > 0 {
		return failf("The %s resource already exists.", st.subject)
	}
	s.open, s.replaces, s.dirty = &zones.Resource{Type: st.subject, Props: map[string]string{}}, -1, true
	return nil
}

func (s *session) checkModelled(resourceType string) error {
	if !among(resourceKeywords, resourceType) {
		return failf("%s: No such resource type", resourceType)
	}
	if s.propsOf(resourceType) == nil {
		return tool.NotModelled("the zonecfg resource %s", resourceType)
	}
	return nil
}

// matching returns the places of the resources that a statement names.
func (s *session) matching(st statement) []int {
	var places []int
	for i, resource := range s.config.Resources {
		differs := func(p pair) bool { return resource.Props[p.name] != p.value }
		if resource.Type == st.subject && !slices.ContainsFunc(st.pairs, differs) {
			places = append(places, i)
		}
	}
	return places
}

// choose is matching for select and remove, which need a match.
func (s *session) choose(st statement, several bool) ([]int, error) {
	if s.open != nil {
		return nil, failf("usage:\n%s is only valid in the global scope.", st.verb)
	}
	if err := s.checkModelled(st.subject); err != nil {
		return nil, err
	}
	places := s.matching(st)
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
	resource := s.config.Resources[places[0]]
	resource.Props, resource.Options = maps.Clone(resource.Props), slices.Clone(resource.Options)
	s.open, s.replaces = &resource, places[0]
	return nil
}

func (s *session) remove(st statement) error {
	if s.open != nil && st.subject == "options" {
		s.open.Options = slices.DeleteFunc(s.open.Options, func(o string) bool { return slices.Contains(st.values, o) })
		return nil
	}
	places, err := s.choose(st, len(st.options) > 0)
	for _, place := range slices.Backward(places) {
		s.config.Resources = slices.Delete(s.config.Resources, place, place+1)
	}
	return err
}

func (s *session) end(verb string) error {
	if s.open == nil {
		return failf("The %s command only makes sense in the resource scope.", verb)
	}
	if verb == "end" {
		if err := s.checkResource(*s.open); err != nil {
			return err
		}
		if s.replaces < 0 {
			s.config.Resources = append(s.config.Resources, *s.open)
		} else {
			s.config.Resources[s.replaces] = *s.open
		}
	}
	s.open = nil
	return nil
}
