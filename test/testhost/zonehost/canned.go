package zonehost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zonex"
)

// Reply is what a canned tool does.
type Reply struct {
	Stdout, Stderr string
	Exit           int
	// To is the first argument of the only command that gets this reply, for commands that run side by side.
	To string
}

// Fails is the reply of a tool that complains and exits 1.
func Fails(complaint string) Reply { return Reply{Stderr: complaint + "\n", Exit: 1} }

// Canned is a host whose tools give set replies, in order, and then succeed in silence.
type Canned struct {
	Runner *run.Runner
	// Root is an empty folder to be the host's root.
	Root  string
	Zones *zonex.Zones
	// Ctx records the commands run with it in Calls: each a command line, and then its input on further lines.
	Ctx   context.Context
	Calls []string
}

// NewCanned makes a Canned. Its tools must be run one at a time, unless each reply says whom it is To.
func NewCanned(t *testing.T, replies ...Reply) *Canned {
	t.Helper()
	dir := t.TempDir()
	var script strings.Builder
	script.WriteString("cd " + shellquote.Join(dir) + "\n")
	for i, reply := range replies {
		fmt.Fprintf(&script, "if [ ! -e %[1]d ] && [ \"$1\" = %[5]s ]; then : >%[1]d; printf %%s %[2]s; printf %%s %[3]s >&2; exit %[4]d; fi\n",
			i, shellquote.Join(reply.Stdout), shellquote.Join(reply.Stderr), reply.Exit, cmp.Or(reply.To, `"$1"`))
	}
	for _, tool := range []string{"zoneadm", "zonecfg", "zlogin", "dladm", "route", "beadm", "prctl", "rcapadm", "bhyvectl", "svcs", "svcprop", "svccfg", "svcadm"} {
		Is(t, writeTool(dir, tool, script.String()), nil)
	}
	return record(t, dir)
}

func record(t *testing.T, toolPath string) *Canned {
	c := &Canned{Runner: run.New(toolPath, run.Timeouts{}), Root: t.TempDir()}
	c.Zones = zonex.New(c.Runner, c.Root)
	var mu sync.Mutex
	c.Ctx = run.WithReporter(t.Context(), func(r run.Report) {
		mu.Lock()
		defer mu.Unlock()
		c.Calls = append(c.Calls, strings.TrimSpace(r.Command+"\n"+r.Stdin))
	})
	return c
}

// Shells runs a suite once for each POSIX shell of the machine, with a zlogin that hands its command to that shell.
// The machine stands for the zone, so the suite must keep to temporary folders. ksh93 is illumos's sh. tools are
// further commands of the zone, as shell scripts by name.
func Shells(t *testing.T, tools map[string]string, suite func(*testing.T, *Canned)) {
	for _, name := range []string{"sh", "ksh93", "bash"} {
		t.Run(name, func(t *testing.T) {
			shell, err := exec.LookPath(name)
			if err != nil {
				t.Skip(err)
			}
			dir := t.TempDir()
			err = errors.Join(os.Symlink(shell, filepath.Join(dir, "sh")), writeTool(dir, "zlogin", `exec sh -c "$2"`))
			for tool, script := range tools {
				err = errors.Join(err, writeTool(dir, tool, script))
			}
			Is(t, err, nil)
			suite(t, record(t, dir+":/usr/bin:/bin"))
		})
	}
}

func writeTool(dir, name, script string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o700)
}
