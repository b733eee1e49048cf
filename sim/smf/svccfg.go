package smf

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/sledctl/sledctl/sim/tool"
)

const (
	svccfgOptions  = "vf:s:z:"
	svccfgSynopsis = "[-v] [-z zone] [-s FMRI] [-f file]\n\tsvccfg [-v] [-z zone] [-s FMRI] <command> [args]"

	errNoSelection refusal = "An entity is not selected."
)

// session is svccfg working through a script in one zone.
type session struct {
	*command
	*system
	// selection is the zero name at the top.
	selection name
}

func (c *command) svccfg(old bool) error {
	spec, synopsis := svccfgOptions, svccfgSynopsis
	if old {
		spec, synopsis = strings.TrimSuffix(spec, "z:"), strings.ReplaceAll(synopsis, "[-z zone] ", "")
	}
	options, operands, err := tool.Getopt(c.Args, spec)
	if err != nil {
		return c.usage(err, synopsis)
	}
	open := func(use func(*system) error) error { return useFile(c.getenv("SVCCFG_REPOSITORY"), use) }
	if c.getenv("SVCCFG_REPOSITORY") == "" {
		zones, err := c.zones(options)
		if err != nil {
			return err
		}
		open = func(use func(*system) error) error { return update(zones[0], use) }
	}
	script, source, err := c.readScript(options, operands)
	if err != nil {
		return err
	}
	if strings.Contains(script, "\x00") || source == "" && strings.ContainsFunc(script, func(r rune) bool { return r > unicode.MaxASCII }) {
		return tool.NotModelled("svccfg with a NUL in a batch, or an argument that is not ASCII")
	}
	err = open(func(s *system) error {
		e := &session{command: c, system: s}
		if options.Has('s') {
			if err := e.choose(options.Value('s')); err != nil {
				return c.fatal(exitFatal, err.Error())
			}
		}
		return e.run(script, source)
	})
	return c.unavailable(err, "Could not connect to repository server: %v.")
}

// readScript returns the commands to run, and the batch's name if they are one.
func (c *command) readScript(options tool.Options, operands []string) (script, source string, err error) {
	var data []byte
	switch file := options.Value('f'); {
	case ReadsStdin(c.Name, c.Args):
		if c.Stdin != nil {
			data, err = io.ReadAll(c.Stdin)
		}
		return string(data), "<stdin>", err
	case options.Has('f'):
		data, err = c.readFile(file)
		if err != nil {
			err = c.fatal(exitFatal, err.Error())
		}
		return string(data), file, err
	}
	return argvScript(operands), "", nil
}

// readFile reads a file of the zone that svccfg runs in, which -z does not change.
func (c *command) readFile(file string) ([]byte, error) {
	stat, read := os.Stat, os.ReadFile
	path := file
	if c.Zone != "" && c.Zone != GlobalZone {
		zone, _, err := c.host.Zone(c.Zone)
		if err != nil {
			return nil, err
		}
		s, err := load(zone)
		if err != nil {
			return nil, err
		}
		root, err := os.OpenRoot(s.Zone.Root)
		if err != nil {
			return nil, err
		}
		defer root.Close()
		stat, read, path = root.Stat, root.ReadFile, "./"+file
	}
	info, err := stat(path)
	if err != nil {
		return nil, refusef("Could not open %s: %v", file, errors.Unwrap(err))
	} else if !info.Mode().IsRegular() {
		return nil, refusef("%s is not a regular file.", file)
	}
	return read(path)
}

// run stops at the first error and undoes nothing.
func (e *session) run(script, source string) error {
	for l := (lexer{rest: script}); l.rest != ""; {
		s, err := l.next()
		if len(s) == 1 && s[0].kind == tokenWord && oneOf("end|exit|quit", s[0].text) {
			return nil
		} else if len(s) > 0 {
			err = e.execute(s)
		}
		_, final := errors.AsType[*tool.ExitError](err)
		switch {
		case err == nil:
		case final:
			return err
		case errors.Is(err, errTokenTooLong):
			e.Printf("%v\n", err)
			return &tool.ExitError{Code: exitFatal}
		case source == "" || errors.Is(err, errBadQuote):
			return e.fatal(exitFatal, err.Error())
		default:
			return tool.Exitf(exitFatal, "svccfg (%s, line %d): %v", source, l.line, err)
		}
	}
	return nil
}

// subcommand returns the shapes that a subcommand's arguments may have, "*" if
// it checks them itself, and the function that runs it.
func (e *session) subcommand(verb string) (shapes string, run func(statement) error) {
	switch verb {
	case "select":
		return "w", func(args statement) error { return e.choose(args[0].text) }
	case "unselect":
		return "", e.unselect
	case "add":
		return "w", e.add
	case "delete":
		return "w|ww", e.delete
	case "refresh":
		return "", e.refreshSelection
	case "list":
		return "", e.list
	case "import":
		return "*", e.importFiles
	case "apply":
		return "*", e.applyFiles
	case "validate":
		return "w", func(args statement) error {
			_, err := e.readBundleFile(args[0].text, kindAny)
			return err
		}
	case "addpg":
		return "ww|www", e.withGroups(addGroup)
	case "delpg", "delprop":
		return "w", e.withGroups(deleteProperty)
	case "setprop":
		return "*", e.withGroups(e.setProperty)
	case "addpropvalue":
		return "ww|wq|www|wwq", e.withGroups(e.addValue)
	case "listpg":
		return "|w|q", e.withGroups(func(_ *groups, args statement) error { return e.listGroups(args, false) })
	case "listprop":
		return "|w|q", e.withGroups(func(_ *groups, args statement) error { return e.listGroups(args, true) })
	}
	return "", nil
}

func (e *session) execute(s statement) error {
	const others = "archive|cleanup|delhash|delnotify|delpropvalue|describe|editprop|export|extract|help|inventory|" +
		"listnotify|listsnap|repository|restore|revert|selectsnap|set|setenv|setnotify|unsetenv"
	verb, args := s[0].text, s[1:]
	shapes, run := e.subcommand(verb)
	switch {
	case s[0].kind != tokenWord:
		return errSyntax
	case oneOf(others, verb):
		return tool.NotModelled("svccfg %s", verb)
	case run == nil:
		return refusef(`Unknown command "%s".`, verb)
	case oneOf("validate|list", verb) && !oneOf(shapes, args.shape()):
		return tool.NotModelled("svccfg %s with these arguments", verb)
	case shapes != "*" && !oneOf(shapes, args.shape()):
		return errSyntax
	}
	return run(args)
}

// resolve finds a child of the selection, or else the one entity that matches a pattern.
func (e *session) resolve(operand string) (name, error) {
	if child := (name{e.selection.Service, operand}); e.selection.Instance == "" && e.Repo.instance(child) != nil {
		return child, nil
	}
	p := newPattern(operand)
	switch found := p.entities(&e.Repo, preferService); len(found) {
	case 0:
		return name{}, refusal(p.noMatch("instances or services"))
	case 1:
		return found[0], nil
	default:
		return name{}, refusal(p.ambiguous("Pattern", found))
	}
}

func (e *session) choose(operand string) (err error) {
	e.selection, err = e.resolve(operand)
	return err
}

func (e *session) unselect(statement) error {
	switch {
	case e.selection.Instance != "":
		e.selection.Instance = ""
	case e.selection.Service != "":
		e.selection.Service = ""
	default:
		return refusal("Cannot unselect at scope level.")
	}
	return nil
}

func (e *session) add(args statement) error {
	svc, newName := e.Repo.service(e.selection.Service), args[0].text
	switch {
	case e.selection.Instance != "":
		return refusal("Cannot add entities to an instance.")
	case svc == nil && e.selection.Service != "":
		return refusal("Current selection has been deleted.")
	case !validServiceName(newName) || svc != nil && !validName(newName):
		return refusal("Invalid name.")
	case svc == nil && e.Repo.service(newName) != nil:
		return refusal("Service already exists.")
	case svc == nil:
		e.Repo.addService(newName)
	case svc.instance(newName) != nil:
		return refusal("Instance already exists.")
	default:
		svc.addInstance(newName)
	}
	return nil
}

func (e *session) delete(args statement) error {
	force := len(args) == 2
	if force && args[0].text != "-f" {
		return errSyntax
	}
	target, err := e.resolve(args[len(args)-1].text)
	if err != nil {
		return err
	}
	for _, inst := range e.Repo.instancesOf(target) {
		if inst.Status.running() && !force {
			return refusef("Instance %s may be running.  Use delete -f if it is not.", inst.name())
		}
	}
	if svc := e.Repo.service(target.Service); target.Instance != "" {
		svc.Instances = slices.DeleteFunc(svc.Instances, func(i *instance) bool { return i.Name == target.Instance })
	} else {
		e.Repo.removeService(target.Service)
	}
	e.evaluate()
	return nil
}

func (e *session) refreshSelection(statement) error {
	if e.selection.Instance == "" {
		return refusal("Instance not selected.")
	}
	if e.Repo.instance(e.selection) == nil {
		e.warn(0, "Current selection has been deleted.")
	}
	e.refreshAll(e.selection)
	return nil
}

func (e *session) list(statement) error {
	if e.selection.Service == "" {
		for _, svc := range e.Repo.Services {
			fmt.Fprintln(e.Stdout, svc.Name)
		}
		return nil
	}
	fmt.Fprintln(e.Stdout, ":properties")
	if e.selection.Instance == "" {
		for _, inst := range e.Repo.instancesOf(e.selection) {
			fmt.Fprintln(e.Stdout, inst.Name)
		}
	}
	return nil
}
