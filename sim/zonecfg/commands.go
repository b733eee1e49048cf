package zonecfg

import (
	"errors"
	"path/filepath"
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
	case "revert":
		return s.revert(st)
	case "help", "?":
		return tool.NotModelled("zonecfg %s", st.verb)
	}
	if err := s.load(); err != nil {
		if entry, _ := s.entry(); entry.Name == "" && st.verb == "set" && st.subject == "zonename" && len(st.values) == 1 {
			return s.nameBeforeCreate(st.values[0].word)
		}
		return err
	}
	switch st.verb {
	case "set":
		return s.set(st)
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
	config, err := s.store.Config(s.saved)
	if err != nil {
		return err
	}
	if _, err := s.store.Get(s.saved); err != nil || config.Props == nil {
		return failf("%s: %v\nUse 'create' to begin configuring a new zone.", s.zone, zones.ErrNoZone)
	}
	s.config = &config
	return nil
}

// entry returns the zone's index entry, which is empty for a new zone.
func (s *session) entry() (zones.Entry, error) {
	entry, err := s.store.Get(s.saved)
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
	config, err := s.template(options)
	if err != nil {
		return err
	}
	s.config, s.fresh, s.dirty, s.open = &config, true, true, nil
	return nil
}

// template is what create starts from.
func (s *session) template(options tool.Options) (zones.Config, error) {
	name := "SUNWdefault"
	switch {
	case options.Has('a'):
		config, err := zones.ReadConfig(filepath.Join(options.Value('a'), "SUNWdetached.xml"))
		if err != nil || config.Props == nil {
			return config, failf("invalid path to detached zone")
		}
		config.Props["zonepath"], err = checkZonepath(options.Value('a'))
		return config, err
	case options.Has('b'):
		name = "SUNWblank"
	case options.Has('t'):
		name = options.Value('t')
	}
	file := name
	if s.omniOS && (name == "" || name[0] < 'A' || name[0] > 'Z') {
		file = "OMNI" + name
	}
	config, err := s.store.Config(filepath.Base(file))
	if err == nil && config.Props == nil {
		err = failf("%s: %v", name, zones.ErrNoZone)
	}
	return config, err
}

func (s *session) revert(st statement) error {
	options, err := s.options(st, "F")
	if err != nil {
		return err
	} else if !options.Has('F') {
		s.quit, s.abandons = true, true
		return failf("Input not from terminal and -F not specified:\nrevert command ignored, exiting.")
	}
	s.zone, s.config, s.open, s.fresh, s.dirty = s.saved, nil, nil, false, false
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
	return s.store.Delete(s.saved)
}

func (s *session) commit() error {
	if !s.dirty {
		return nil
	}
	if err := s.verify(); err != nil {
		return err
	}
	if err := s.store.Commit(s.saved, s.zone, *s.config, s.fresh); err != nil {
		return err
	}
	s.saved, s.fresh, s.dirty = s.zone, false, false
	return nil
}

func (s *session) nameBeforeCreate(name string) error {
	if !zones.ValidName(name) {
		return failf("%s: Bogus zone name", name)
	}
	s.zone, s.saved = name, name
	return nil
}

func (s *session) rename(name string) error {
	entry, err := s.entry()
	if err != nil || name == s.zone {
		return err
	}
	switch _, absent := s.store.Get(name); {
	case entry.Kernel != "":
		return failf("%s: Zone state is invalid for the requested operation", name)
	case !zones.ValidName(name) || strings.HasPrefix(name, "SUNW"):
		return failf("%s: Bogus zone name", name)
	case absent == nil && name != s.saved:
		return failf("%s: Zone name already in use", name)
	}
	s.zone, s.dirty = name, true
	return nil
}

func (s *session) set(st statement) error {
	if s.open != nil && st.subject == s.listOf(s.open.Type) {
		s.open.Options, s.open.Properties, s.open.Values = nil, nil, nil
		return s.editList(st)
	}
	if st.listed || st.values[0].fields != nil {
		return failf("A simple value was expected here.")
	}
	if s.open != nil {
		return s.setInResource(st.subject, st.values[0].word)
	}
	return s.setGlobal(st.subject, st.values[0].word)
}

func (s *session) setGlobal(name, value string) error {
	switch {
	case name == "zonename":
		return s.rename(value)
	case among(globalAliases, name):
		return s.setGlobalAlias(name, value)
	case name == "zonepath" || name == "brand":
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

func (s *session) clear(name string) error {
	switch {
	case s.open != nil:
		return s.clearInResource(name)
	case name == "autoboot":
		return s.setGlobal(name, "false")
	case name == "ip-type":
		return s.setGlobal(name, "shared")
	case among(globalAliases, name):
		return s.clearAlias(name)
	case among(optionalGlobals, name):
		delete(s.config.Props, name)
		s.dirty = true
		return nil
	default:
		return failf("%s: Clear not allowed", name)
	}
}
