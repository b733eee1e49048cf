package zonex

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

// Probe runs a user's shell line, which is taken to change nothing, as Exec does. The line is on no command line.
func (z *Zones) Probe(ctx context.Context, zone, line string) error {
	return z.runLine(ctx, zone, line, evaluate(line), run.Query)
}

// RunOnce runs a user's shell line unless the file mark exists, and makes that file once the line has succeeded. The
// zone does both, so the mark is made even if this process is killed meanwhile.
func (z *Zones) RunOnce(ctx context.Context, zone, line, mark string) error {
	if err := checkPaths([]string{mark}); err != nil {
		return err
	}
	script := fmt.Sprintf("test -f %[1]s || { mkdir -p %[2]s && %[3]s && touch %[1]s; }", quote(mark), quote(path.Dir(mark)), evaluate(line))
	return z.runLine(ctx, zone, line, script, run.Install)
}

// evaluate keeps a line from reading, or ending, the script around it. The space keeps it from being an option.
func evaluate(line string) string { return "( eval " + quote(" "+line) + " ) </dev/null" }

func (z *Zones) runLine(ctx context.Context, zone, line, script string, class run.Class) error {
	if strings.ContainsRune(line, 0) {
		return errNUL
	}
	script = "{ " + script + "; } && echo " + finished + "\n"
	_, err := z.login(ctx, zone, "sh", line, run.Command{Stdin: script, Class: class, ComplainsOnStdout: true})
	return err
}

// Runs reports whether the zone with that id has a process of that name.
func (z *Zones) Runs(ctx context.Context, id int, process string) (bool, error) {
	const exitNone = 1
	_, err := z.runner.Run(ctx, run.Command{Tool: "pgrep", Args: []string{"-x", "-z", strconv.Itoa(id), process}})
	if failure, ok := errors.AsType[*run.Error](err); ok && failure.Exit == exitNone && failure.Stderr == "" {
		return false, nil
	}
	return err == nil, err
}

// InitReady returns nil once a zone without SMF runs commands and, if it has systemd, that has mounted its filesystems
// and takes requests.
func (z *Zones) InitReady(ctx context.Context, zone string) error {
	const script = "if command -v systemctl >/dev/null; then systemctl is-system-running; else echo running; fi; true"
	out, err := z.runScript(ctx, zone, script, "systemctl is-system-running", run.Query)
	switch state := strings.TrimSpace(out.Stdout); {
	case err != nil || state == "starting" || state == "running" || state == "degraded":
		return err
	case state == "":
		return errors.New("systemd does not answer")
	default:
		return fmt.Errorf("systemd is %.80s", state)
	}
}
