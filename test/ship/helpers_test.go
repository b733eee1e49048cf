package ship

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// source gives a path in the source tree. Looking at all below it tells go test's cache what the result depends on.
func source(path string) string {
	path = must(filepath.Abs(filepath.Join("../..", path)))
	_ = filepath.Walk(path, func(string, os.FileInfo, error) error { return nil })
	return path
}

func absent(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI must have %s", what)
	}
	t.Skipf("skipped: %s is not installed", what)
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		absent(t, name)
	}
	return path
}

// user runs programs with an environment that holds none of the developer's settings.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T) user {
	home := t.TempDir()
	bin := filepath.Dir(testhost.Binary(t, "sledctl"))
	testhost.Binary(t, "sledsim")
	return user{t, home, []string{"HOME=" + home, "LC_ALL=C.UTF-8", "PATH=" + bin + ":" + os.Getenv("PATH")}}
}

func (u user) with(env ...string) user {
	u.env = slices.Concat(u.env, env)
	return u
}

func (u user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), program, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

// wantExit gives the command's standard output and error together.
func (u user) wantExit(want int, cmd *exec.Cmd) string {
	u.t.Helper()
	out, err := cmd.CombinedOutput()
	if exit := new(exec.ExitError); err != nil && !errors.As(err, &exit) || cmd.ProcessState.ExitCode() != want {
		u.t.Fatalf("%s: %v, want exit %d\n%s", cmd, err, want, out)
	}
	return string(out)
}

func (u user) run(program string, args ...string) string {
	u.t.Helper()
	return u.wantExit(0, u.command(program, args...))
}

// install runs the Makefile's install on the binaries that the tests have built.
func (u user) install(destdir, prefix string) {
	u.t.Helper()
	for _, input := range []string{"Makefile", "man", "completions", "packaging"} {
		source(input)
	}
	program, err := exec.LookPath("gmake")
	if err != nil {
		program = tool(u.t, "make")
	}
	bin := filepath.Dir(testhost.Binary(u.t, "sledctl"))
	u.run(program, "-C", filepath.Dir(source("Makefile")), "install-built", "BIN="+bin, "DESTDIR="+destdir, "PREFIX="+prefix)
}

// sled is a user of a simulated sled, whose folder is dir.
type sled struct{ user }

func newSled(t *testing.T) sled {
	dir := testhost.Sandbox(t, sim.Options{U2: 2})
	u := newUser(t).with("SLEDCTL_CONFIG=" + sim.ConfigPath(dir))
	u.dir = dir
	s := sled{u}
	s.sledctl(0, "init")
	return s
}

// installed gives a prefix that the product is installed under.
func (s sled) installed() string {
	prefix := s.t.TempDir()
	s.install("", prefix)
	return prefix
}

func (s sled) sledctl(wantExit int, args ...string) string {
	s.t.Helper()
	return s.wantExit(wantExit, s.command(testhost.Binary(s.t, "sledctl"), args...))
}

func (s sled) launch(wantExit int, spec string) {
	s.t.Helper()
	cmd := s.command(testhost.Binary(s.t, "sledctl"), "launch", "-f", "-")
	cmd.Stdin = strings.NewReader(spec)
	s.wantExit(wantExit, cmd)
}

func (s sled) running() []string {
	return strings.Fields(s.run(sim.ToolPath(s.dir, "zoneadm"), "list"))[1:]
}

func (s sled) ledgers() []string {
	return must(filepath.Glob(filepath.Join(s.dir, "pool/int/*/config/sledctl/ledger.db")))
}

func (s sled) damageLedgers() {
	for _, path := range s.ledgers() {
		check(s.t, os.WriteFile(path, bytes.Repeat([]byte("junk"), 1<<13), 0o600))
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
