// Package tool holds what every simulated command shares: the invocation,
// illumos's getopt, and locked state files. It knows no particular command
// and imports no other package of this module.
package tool

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
)

// Call is one run of a simulated command.
type Call struct {
	// Dir is the sandbox: the absolute DIR given to `sledsim create`.
	Dir string
	// Name is the command's base name, such as "zfs".
	Name string
	// Args are the arguments after the name.
	Args []string
	// Zone is the zone the command runs in (under zlogin); empty in the global zone.
	Zone string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Main runs a command and returns its exit code. The dispatcher buffers
// Stdout, and applies latency, faults and the command log around it.
type Main func(*Call) int

// Printf writes to the command's standard output.
func (c *Call) Printf(format string, args ...any) {
	_, _ = fmt.Fprintf(c.Stdout, format, args...)
}

// Warnf writes one line to the command's standard error.
func (c *Call) Warnf(format string, args ...any) {
	_, _ = fmt.Fprintf(c.Stderr, format+"\n", args...)
}

// Failf writes one line to standard error and returns code.
func (c *Call) Failf(code int, format string, args ...any) int {
	c.Warnf(format, args...)
	return code
}

// Exit returns the exit code for err, printing its text as a line on standard
// error: 0 for nil, an ExitError's own code, otherwise 1.
func (c *Call) Exit(err error) int {
	if err == nil {
		return 0
	}
	if text := err.Error(); text != "" {
		c.Warnf("%s", text)
	}
	if exit, ok := errors.AsType[*ExitError](err); ok {
		return exit.Code
	}
	return 1
}

// ExitError is a command's own failure message and exit code.
type ExitError struct {
	Code    int
	Message string
}

func (e *ExitError) Error() string { return e.Message }

// Exitf builds an ExitError. Use it for messages copied from illumos, which
// do not follow Go's rules for error strings.
func Exitf(code int, format string, args ...any) error {
	return &ExitError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NotModelled is the loud failure for something the real command supports and
// the simulator does not. Its exit code, 99, is one no real tool uses.
func NotModelled(format string, args ...any) error {
	return Exitf(99, "sledsim: not modelled: "+format, args...)
}

// StatePath returns a path under the sandbox's private folder, DIR/.sim.
func StatePath(dir string, elem ...string) string {
	return filepath.Join(append([]string{dir, ".sim"}, elem...)...)
}
