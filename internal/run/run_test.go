package run_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sledctl/sledctl/internal/run"
)

const toolPath = "/usr/bin:/bin"

var runner = run.New(toolPath, run.Timeouts{})

func sh(class run.Class, script string, args ...string) run.Command {
	return run.Command{Tool: "sh", Args: append([]string{"-c", script, "sh"}, args...), Class: class}
}

func recording(ctx context.Context) (context.Context, *[]run.Report) {
	var reports []run.Report
	return run.WithReporter(ctx, func(r run.Report) { reports = append(reports, r) }), &reports
}

func TestArgumentsAndInputArriveExactly(t *testing.T) {
	const text = "a b; $(c) 'd' \"e\"\n-f"
	command := sh(run.Query, `printf %s "$1"; cat >&2`, text)
	command.Stdin = text
	out, err := runner.Run(t.Context(), command)
	if err != nil || out != (run.Output{Stdout: text, Stderr: text}) {
		t.Fatalf("got %+v, %v", out, err)
	}
	pasted, err := runner.Run(t.Context(), sh(run.Query, command.String()))
	if err != nil || pasted.Stdout != text {
		t.Errorf("String, pasted into a shell, gave %+v, %v", pasted, err)
	}
}

func TestEnvironmentIsFixed(t *testing.T) {
	t.Setenv("LC_ALL", "de_DE")
	out, err := runner.Run(t.Context(), run.Command{Tool: "env"})
	if want := "PATH=" + toolPath + "\nLC_ALL=C\n"; err != nil || out.Stdout != want {
		t.Errorf("got %q, %v; want %q", out.Stdout, err, want)
	}
}

func TestToolsComeOnlyFromTheToolPath(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := errors.Join(os.Symlink("/bin/sh", "here"), os.WriteFile("plain", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ path, tool, want string }{
		{dir, "here", filepath.Join(dir, "here")},
		{".", "here", filepath.Join(dir, "here")},
		{dir, "/bin/sh", "/bin/sh"},
		{dir, "sh", ""},
		{dir, "plain", ""},
		{":/nowhere:", "here", ""},
		{dir, "/nowhere/sh", ""},
	} {
		r := run.New(c.path, run.Timeouts{})
		if got, err := r.Find(c.tool); got != c.want || errors.Is(err, run.ErrNoTool) != (c.want == "") {
			t.Errorf("%s on %q: got %q, %v; want %q", c.tool, c.path, got, err, c.want)
		}
		if _, err := r.Run(t.Context(), run.Command{Tool: c.tool}); errors.Is(err, run.ErrNoTool) != (c.want == "") {
			t.Errorf("running %s on %q: %v", c.tool, c.path, err)
		}
	}
}

func TestFailureIsReportedWithSecretsMasked(t *testing.T) {
	const secret = "it's $ecret"
	ctx, reports := recording(run.WithSecrets(run.WithSecrets(t.Context(), []string{secret}), []string{"other"}))
	command := sh(run.Change, `echo out; cat >&2; exit 3`, secret)
	command.Stdin = "bad " + secret
	out, err := runner.Run(ctx, command)

	failure, ok := errors.AsType[*run.Error](err)
	if !ok || failure.Exit != 3 || failure.Stderr != command.Stdin || out.Stdout != "out\n" {
		t.Fatalf("got %+v, %#v", out, err)
	}
	line := sh(run.Change, `echo out; cat >&2; exit 3`, run.Masked).String()
	if want := line + ": exit status 3: bad " + run.Masked; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
	want := []run.Report{{Command: line, Stdin: "bad " + run.Masked, Changes: true, Exit: 3, Stderr: "bad " + run.Masked}}
	if diff := cmp.Diff(want, *reports, cmpopts.IgnoreFields(run.Report{}, "Took")); diff != "" {
		t.Error(diff)
	}
}

func TestDryRunRunsOnlyQueries(t *testing.T) {
	ctx, reports := recording(run.WithDryRun(t.Context()))
	for _, class := range []run.Class{run.Query, run.Change, run.Install} {
		file := filepath.Join(t.TempDir(), "made")
		if _, err := runner.Run(ctx, sh(class, `: >"$1"`, file)); err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(file); (err == nil) != (class == run.Query) {
			t.Errorf("class %d: %v", class, err)
		}
	}
	if len(*reports) != 3 || !run.IsDryRun(ctx) || run.IsDryRun(t.Context()) {
		t.Errorf("reports: %+v", *reports)
	}
}

func TestEachClassHasItsDeadline(t *testing.T) {
	const short = 20 * time.Millisecond
	for class, timeouts := range map[run.Class]run.Timeouts{run.Query: {Query: short}, run.Change: {Change: short}, run.Install: {Install: short}} {
		_, err := run.New(toolPath, timeouts).Run(t.Context(), sh(class, "sleep 20"))
		if failure, ok := errors.AsType[*run.Error](err); !ok || !errors.Is(err, run.ErrTimeout) || failure.Exit != run.NoExit {
			t.Errorf("class %d: %v", class, err)
		}
	}
	if _, err := runner.Run(t.Context(), run.Command{Tool: "sleep", Args: []string{"20"}, Timeout: short}); !errors.Is(err, run.ErrTimeout) {
		t.Errorf("a command's own timeout: %v", err)
	}
}

func TestCancellingKillsTheWholeGroup(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := exec.Command("mkfifo", fifo).Run(); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	heard := make(chan string)
	go func() {
		file, _ := os.Open(fifo) // returns once the grandchild runs
		defer file.Close()
		cancel()
		text, _ := io.ReadAll(file)
		heard <- string(text)
	}()
	out, err := runner.Run(ctx, sh(run.Change, `echo begun; (sleep 20; echo survived) >"$1" & wait`, fifo))
	if !errors.Is(err, context.Canceled) || errors.Is(err, run.ErrTimeout) || out.Stdout != "begun\n" {
		t.Errorf("got %+v, %v", out, err)
	}
	if text := <-heard; text != "" {
		t.Errorf("the grandchild %s", text)
	}

	ctx, reports := recording(ctx)
	if _, err := runner.Run(ctx, sh(run.Query, ":")); !errors.Is(err, context.Canceled) || len(*reports) > 0 {
		t.Errorf("after cancelling: %v, %+v", err, *reports)
	}
}

func TestADaemonThatKeepsTheOutputOpenIsLeftAlone(t *testing.T) {
	t.Parallel()
	out, err := runner.Run(t.Context(), sh(run.Change, `sleep 60 & echo $!`))
	pid, parseErr := strconv.Atoi(strings.TrimSpace(out.Stdout))
	if err != nil || parseErr != nil {
		t.Fatalf("got %+v, %v", out, err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Errorf("the daemon did not outlive the command: %v", err)
	}
}

func TestACommandThatCannotBeKilledIsGivenUp(t *testing.T) {
	t.Parallel()
	stuck := make(chan struct{})
	defer close(stuck)
	_, err := runner.Delegate(t.Context(), run.Command{Tool: "sh", Timeout: time.Millisecond}, func() (run.Output, error) {
		<-stuck
		return run.Output{}, nil
	})
	if !errors.Is(err, run.ErrTimeout) {
		t.Errorf("got %v", err)
	}
}

func TestMask(t *testing.T) {
	const secret = "a \"b\"\\<c>\n"
	for _, c := range []struct {
		text    string
		secrets []string
		want    string
	}{
		{"x" + secret + "y", []string{secret}, "x#y"},
		{"setprop p = \"a \\\"b\\\"\\\\<c>\n\"", []string{secret}, `setprop p = "#"`},
		{"astring a\\ \\\"b\\\"\\\\\\<c\\>\\\n", []string{secret}, "astring #"},
		{`value="a &#34;b&#34;\&lt;c&gt;&#xA;"`, []string{secret}, `value="#"`},
		{fmt.Sprintf("%q", secret), []string{secret}, `"#"`},
		{"1abcde2", []string{"abc", "cde"}, "1#2"},
		{"1ababa2", []string{"aba"}, "1#2"},
		{"abcd ab", []string{"ab", "abcd"}, "# #"},
		{"plain", []string{""}, "plain"},
	} {
		if got, want := run.Mask(c.text, c.secrets), strings.ReplaceAll(c.want, "#", run.Masked); got != want {
			t.Errorf("Mask(%q, %q) = %q, want %q", c.text, c.secrets, got, want)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("before ", "s3cret", " after")
	f.Add("aa", "aa", "a")
	f.Add("\\", "\"\xff", "&")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		if secret == "" || strings.Contains(secret, "*") {
			return
		}
		if got := run.Mask(before+secret+after, []string{secret}); strings.Contains(got, secret) {
			t.Errorf("%q is still in %q", secret, got)
		}
	})
}

const pemKey = `-----BEGIN PRIVATE KEY-----
MC4CAQAwBQYDK2VwBCIEIHRoaXMgaXMgbm90IGEga2V5LCBvbmx5IGEgdGVzdCEh
b25lIG1vcmUgbGluZSBvZiBub3RoaW5nIGF0IGFsbCwgdG8gZmlsbCBpdCBvdXQu
Qg==
-----END PRIVATE KEY-----
`

func TestMaskHidesASecretWhereverItWasCut(t *testing.T) {
	for _, log := range []string{pemKey, strings.ReplaceAll(pemKey, "\n", "\r\n")} {
		for cut := range len(log) {
			for _, piece := range []string{log[:cut], log[cut:]} {
				for shown := range strings.FieldsSeq(strings.ReplaceAll(run.Mask(piece, []string{pemKey}), run.Masked, " ")) {
					if len(shown) > 3 {
						t.Fatalf("%q shows of %q", shown, piece)
					}
				}
			}
		}
	}
}

func TestMaskHidesEachLineOfASecret(t *testing.T) {
	secrets := []string{"user admin\npin\nlast line\n"}
	for text, want := range map[string]string{
		"[ 12:00 ] user admin\n[ 12:01 ] last line\n": "[ 12:00 ] #\n[ 12:01 ] #\n",
		"before\n  pin\nafter\n":                      "before\n  #\nafter\n",
		"ping failed\n\n":                             "ping failed\n\n",
	} {
		if got := run.Mask(text, secrets); got != strings.ReplaceAll(want, "#", run.Masked) {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestTheEndOfStdoutIsKeptAndMasked(t *testing.T) {
	for filler := range 21 {
		command := sh(run.Install, `cat; exit 255`)
		command.ComplainsOnStdout = true
		command.Stdin = strings.Repeat("start\n", 30) + pemKey + strings.Repeat(strings.Repeat("x", 230)+"\n", filler) + "ERROR: no publisher\n"
		_, err := runner.Run(run.WithSecrets(t.Context(), []string{pemKey}), command)
		if text := fmt.Sprint(err); !strings.HasSuffix(text, "ERROR: no publisher") || strings.Count(text, "\n") >= 20 ||
			strings.Contains(text, "Qg==") || strings.Contains(text, "dXQu") || strings.Contains(text, "KEY") {
			t.Fatalf("got %s", text)
		}
	}
}

func TestShownStandsForAScript(t *testing.T) {
	ctx, reports := recording(t.Context())
	ctx = run.WithStartReporter(ctx, func(r run.Report) { *reports = append(*reports, r) })
	out, err := runner.Run(ctx, run.Command{Tool: "sh", Stdin: "echo $WHO; exit 1", Env: []string{"WHO=me"}, Shown: []string{"greet"}})
	if fmt.Sprint(err) != "sh greet: exit status 1" || out.Stdout != "me\n" {
		t.Errorf("got %+v, %v", out, err)
	}
	want := []run.Report{{Command: "sh greet", Exit: run.NoExit}, {Command: "sh greet", Exit: 1}}
	if diff := cmp.Diff(want, *reports, cmpopts.IgnoreFields(run.Report{}, "Took")); diff != "" {
		t.Error(diff)
	}
}

// A library has its own timer for the same deadline, which may be served before the runner's.
func TestALibraryThatGivesUpAtTheDeadlineHasTimedOut(t *testing.T) {
	const timeout = time.Millisecond
	for range 100 {
		_, err := runner.Delegate(t.Context(), run.Command{Tool: "sh", Timeout: timeout}, func() (run.Output, error) {
			<-time.After(timeout)
			return run.Output{}, errors.New("signal: terminated")
		})
		if !errors.Is(err, run.ErrTimeout) {
			t.Fatalf("got %v", err)
		}
	}
}
