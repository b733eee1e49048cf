package cmd_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

// TestScript runs the operators' transcripts in testdata/script against the real binaries.
func TestScript(t *testing.T) {
	t.Parallel()
	path := binaryPath(t)
	examples, err := filepath.Abs("../examples")
	if err != nil {
		t.Fatal(err)
	}
	commands := map[string]func(*testscript.TestScript, bool, []string){
		"host": newHost, "exits": exits, "capture": capture, "edit": edit, "await": await, "changes": changes,
		"fill": fill, "misdated": misdated,
	}
	for _, tool := range []string{"sledctl", "sledsim", "zfs", "zpool", "zoneadm", "zonecfg", "dladm", "svcs", "svccfg", "svcadm", "svcprop", "zlogin"} {
		commands[tool] = program(tool)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script", Cmds: commands,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", path)
			env.Setenv("LOGNAME", "operator")
			env.Setenv("EXAMPLES", examples)
			env.Setenv("SLEDCTL_CONFIG", filepath.Join(env.WorkDir, "no-host-yet.toml"))
			return nil
		},
	})
}

// binaryPath is a PATH with this tree's programs first.
func binaryPath(t *testing.T) string {
	t.Helper()
	return strings.Join([]string{
		filepath.Dir(testhost.Binary(t, "sledctl")), filepath.Dir(testhost.Binary(t, "sledsim")), os.Getenv("PATH"),
	}, ":")
}

func usage(ts *testscript.TestScript, ok bool, form string) {
	if !ok {
		ts.Fatalf("usage: %s", form)
	}
}

// program lets a script leave out "exec". The host's tools are only ever a sandbox's.
func program(name string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		path := name
		if !strings.HasPrefix(name, "sled") {
			path = sim.ToolPath(ts.Getenv("SLED"), name)
		}
		if err := ts.Exec(path, args...); negated == (err == nil) {
			ts.Fatalf("%s: error %v, wanted one: %t", name, err, negated)
		}
	}
}

// newHost is "host [FLAG...]": sledsim create, and ". env". The host's folder is $SLED, and its demo is copied here.
func newHost(ts *testscript.TestScript, _ bool, flags []string) {
	dir, err := os.MkdirTemp("", "sled")
	ts.Check(err)
	ts.Defer(func() { _ = sim.Destroy(dir) })
	ts.Check(ts.Exec("sledsim", append([]string{"create", dir}, flags...)...))
	ts.Setenv("SLED", dir)
	ts.Setenv("SLEDCTL_CONFIG", sim.ConfigPath(dir))
	ts.Setenv("COMMANDS_SEEN", "0")
	demo, err := filepath.Glob(filepath.Join(dir, "demo.*"))
	ts.Check(err)
	for _, file := range demo {
		write(ts, filepath.Base(file), ts.ReadFile(file))
	}
}

// exits is "exits CODE PROGRAM ARG...".
func exits(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) > 1, "exits CODE PROGRAM ARG...")
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit %d, want %s", code, args[0])
	}
}

// capture is "capture PATTERN VAR...": the pattern's groups in the last stdout become variables.
func capture(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) > 1, "capture PATTERN VAR...")
	groups := pattern(ts, args[0]).FindStringSubmatch(ts.ReadFile("stdout"))
	if len(groups) != len(args) {
		ts.Fatalf("no match with %d groups for %#q in stdout", len(args)-1, args[0])
	}
	for i, name := range args[1:] {
		ts.Setenv(name, groups[i+1])
	}
}

// edit is "edit FILE OLD NEW", where the texts may have Go's escapes.
func edit(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 3, "edit FILE OLD NEW")
	text := ts.ReadFile(args[0])
	from, to := unescape(ts, args[1]), unescape(ts, args[2])
	if !strings.Contains(text, from) {
		ts.Fatalf("%s does not have %q", args[0], from)
	}
	write(ts, args[0], strings.ReplaceAll(text, from, to))
}

// fill is "fill FILE COUNT TEXT": it appends the text that many times.
func fill(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 3, "fill FILE COUNT TEXT")
	times, err := strconv.Atoi(args[1])
	ts.Check(err)
	old, _ := os.ReadFile(ts.MkAbs(args[0]))
	write(ts, args[0], string(old)+strings.Repeat(unescape(ts, args[2]), times))
}

// await is "await PATTERN FILE", for the output of a program in the background.
func await(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 2, "await PATTERN FILE")
	want := pattern(ts, args[0])
	var text []byte
	for began := time.Now(); time.Since(began) < 2*time.Minute; time.Sleep(20 * time.Millisecond) {
		if text, _ = os.ReadFile(ts.MkAbs(args[1])); want.Match(text) {
			return
		}
	}
	ts.Fatalf("%s never matched %#q:\n%s", args[1], args[0], text)
}

// changes prints the changing commands that the host has run since it was last asked.
func changes(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 0, "changes")
	seen, err := strconv.Atoi(ts.Getenv("COMMANDS_SEEN"))
	ts.Check(err)
	commands, err := sim.Commands(ts.Getenv("SLED"))
	ts.Check(err)
	out := ts.Stdout()
	for _, command := range commands[seen:] {
		if command.Changing {
			fmt.Fprintln(out, command.Tool, strings.Join(command.Args, " "))
			fmt.Fprint(out, command.Stdin)
		}
	}
	ts.Setenv("COMMANDS_SEEN", strconv.Itoa(len(commands)))
}

// misdated is "misdated ZONE TEXT": a request in the history, from a sled whose clock was not yet set.
func misdated(ts *testscript.TestScript, negated bool, args []string) {
	usage(ts, !negated && len(args) == 2, "misdated ZONE TEXT")
	copies := ledger.New(ledger.Options{
		Paths: []string{filepath.Join(ts.Getenv("SLED"), "pool/int/*/config/sledctl")}, LockFile: ts.MkAbs("ledger.lock"),
	})
	events, err := copies.History(context.Background())
	ts.Check(err)
	_, err = copies.Update(context.Background(), func(tx *ledger.Tx) error {
		tx.Log(ledger.Event{
			Boot: events[len(events)-1].Boot, Time: time.Date(1986, 12, 28, 12, 0, 0, 0, time.UTC),
			Kind: ledger.Request, Who: "operator", Zone: args[0], Text: args[1],
		})
		return nil
	})
	ts.Check(err)
}

func pattern(ts *testscript.TestScript, text string) *regexp.Regexp {
	compiled, err := regexp.Compile("(?m)" + text)
	ts.Check(err)
	return compiled
}

func unescape(ts *testscript.TestScript, text string) string {
	plain, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	ts.Check(err)
	return plain
}

func write(ts *testscript.TestScript, file, text string) {
	ts.Check(os.WriteFile(ts.MkAbs(file), []byte(text), 0o600))
}
