// Package zonecfg simulates the zonecfg command, with its lexer and its habit
// of committing after an error. It changes only package zones' store.
package zonecfg

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	optionSpec = "f:z:"
	usage      = "usage:\n\tzonecfg -z <zone>\t\t\t(interactive)\n\tzonecfg -z <zone> <command>\n\tzonecfg -z <zone> -f <command-file>"
)

// ReadsStdin reports whether a command line takes its commands from standard input.
func ReadsStdin(args []string) bool {
	options, words, err := tool.Getopt(args, optionSpec)
	return err == nil && options.Has('z') && len(words) == 0 && (!options.Has('f') || options.Value('f') == "-")
}

// Changing reports whether a command line, with its batch, may change anything.
func Changing(args []string, batch string) bool {
	_, words, _ := tool.Getopt(args, optionSpec)
	input := lexer{rest: strings.Join(words, " ") + "\n" + batch}
	for tokens, ok := input.command(); ok; tokens, ok = input.command() {
		if tokens[0].kind == verb && !among("info export verify help ? exit", tokens[0].text) {
			return true
		}
	}
	return false
}

// session is one run of zonecfg.
type session struct {
	*tool.Call
	store  zones.Store
	omniOS bool
	// zone is the name under which the zone will be saved, and saved the one it has now.
	zone, saved string

	// file is -f's argument. fromFile also covers "-".
	file     string
	fromFile bool
	line     int

	// config is nil until it is loaded or created.
	config *zones.Config
	// fresh is set after create; dirty until the next commit.
	fresh, dirty bool
	// open is the resource being edited, and replaces its place in config, or -1.
	open     *zones.Resource
	replaces int

	exit           int
	quit, abandons bool
}

// Run is the zonecfg command.
func Run(call *tool.Call, facts tool.Host) int {
	options, words, err := tool.Getopt(call.Args, optionSpec)
	if err != nil {
		return call.Failf(2, "zonecfg: %v\n%s", err, usage)
	}
	s := &session{
		Call: call, store: zones.Open(call.Dir), omniOS: facts.Plain,
		zone: options.Value('z'), saved: options.Value('z'), file: options.Value('f'), fromFile: options.Has('f'), line: 1,
	}
	switch {
	case !options.Has('z') || s.fromFile && len(words) > 0:
		return call.Failf(2, usage)
	case s.zone == "global":
		return call.Exit(tool.NotModelled("zonecfg for the global zone"))
	case !zones.ValidName(s.zone):
		return call.Failf(2, "%s: Bogus zone name\n%s", s.zone, usage)
	case strings.HasPrefix(s.zone, "SUNW"):
		return call.Failf(1, "%s: zones beginning with SUNW are read-only.", s.zone)
	}
	input, err := s.input(words)
	if err != nil {
		return call.Exit(err)
	}
	s.read(input)
	s.leave()
	return s.exit
}

func (s *session) stopsAtError() bool { return s.fromFile && s.file != "-" }

func (s *session) input(words []string) (string, error) {
	if len(words) > 0 {
		return strings.Join(words, " ") + "\n", nil
	}
	if !s.stopsAtError() {
		input, err := io.ReadAll(s.Stdin)
		return string(input), err
	}
	if info, err := os.Stat(s.file); err != nil {
		return "", tool.Exitf(1, "could not open file %s: No such file or directory", s.file)
	} else if !info.Mode().IsRegular() {
		return "", tool.Exitf(1, "%s is not a regular file.", s.file)
	}
	input, err := os.ReadFile(s.file)
	return string(input), err
}

func (s *session) read(input string) {
	commands := lexer{rest: input, omniOS: s.omniOS}
	for !s.quit && (s.exit == 0 || !s.stopsAtError()) {
		tokens, ok := commands.command()
		if !ok {
			return
		}
		if len(tokens) > 1 {
			p := parser{tokens: tokens, omniOS: s.omniOS}
			if parsed := p.statement(); p.bad != nil {
				s.syntaxError(*p.bad)
			} else {
				s.flag(s.execute(parsed))
			}
		}
		if tokens[len(tokens)-1].is("\n") {
			s.line++
		}
	}
}

func (s *session) syntaxError(at token) {
	text := at.raw
	if at.is("\n") {
		text = `\n`
	}
	if s.fromFile {
		s.Warnf("syntax error on line %d at '%s'", s.line, text)
	} else {
		s.Warnf("syntax error at '%s'", text)
	}
	s.Warnf("Commands:\n\n%s", strings.Join(verbs, "\n"))
	s.exit = max(s.exit, 1)
}

// complain prints a message without making it an error, as zonecfg sometimes does.
func (s *session) complain(message string) {
	if s.stopsAtError() {
		s.Warnf("On line %d of %s:", s.line, s.file)
	} else if s.fromFile {
		s.Warnf("On line %d:", s.line)
	}
	s.Warnf("%s", message)
}

func (s *session) flag(err error) {
	if err == nil {
		return
	}
	s.complain(err.Error())
	s.exit = max(s.exit, 1)
	if exit, ok := errors.AsType[*tool.ExitError](err); ok {
		s.exit = max(s.exit, exit.Code)
	}
}

// leave commits whatever verifies, even after an error.
func (s *session) leave() {
	if s.abandons {
		return
	}
	s.fromFile = false // no more line numbers
	if s.open != nil {
		s.flag(failf("Resource incomplete."))
	} else if err := s.commit(); err != nil {
		s.flag(err)
		s.Warnf("Configuration not saved.")
	}
}

func failf(format string, args ...any) error { return tool.Exitf(1, format, args...) }
