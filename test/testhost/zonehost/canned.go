package zonehost

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/internal/run"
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
	Root string
	// Ctx records the commands run with it in Calls: each a command line, and then its input on further lines.
	Ctx   context.Context
	Calls []string
}

// NewCanned makes a Canned. Its tools must be run one at a time, unless each reply says whom it is To.
func NewCanned(t *testing.T, replies ...Reply) *Canned {
	t.Helper()
	dir := t.TempDir()
	var script strings.Builder
	script.WriteString("#!/bin/sh\ncd " + shellquote.Join(dir) + "\n")
	for i, reply := range replies {
		fmt.Fprintf(&script, "if [ ! -e %[1]d ] && [ \"$1\" = %[5]s ]; then : >%[1]d; printf %%s %[2]s; printf %%s %[3]s >&2; exit %[4]d; fi\n",
			i, shellquote.Join(reply.Stdout), shellquote.Join(reply.Stderr), reply.Exit, cmp.Or(reply.To, `"$1"`))
	}
	for _, tool := range []string{"zoneadm", "zonecfg", "zlogin", "dladm", "route", "beadm", "prctl", "bhyvectl", "svcs", "svcprop", "svccfg", "svcadm"} {
		if err := os.WriteFile(filepath.Join(dir, tool), []byte(script.String()), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	c := &Canned{Runner: run.New(dir, run.Timeouts{}), Root: t.TempDir()}
	var mu sync.Mutex
	c.Ctx = run.WithReporter(t.Context(), func(r run.Report) {
		mu.Lock()
		defer mu.Unlock()
		c.Calls = append(c.Calls, strings.TrimSpace(r.Command+"\n"+r.Stdin))
	})
	return c
}
