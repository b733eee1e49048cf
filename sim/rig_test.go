package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
)

// TestMain lets the test binary serve as a sandbox's tools.
func TestMain(m *testing.M) {
	if exit, isTool := sim.RunAsTool(); isTool {
		os.Exit(exit)
	}
	os.Exit(m.Run())
}

type rig struct {
	testing.TB
	dir string
	// pool is the first U.2, or rpool. Zonepaths lie in its dataset zone, mounted at zones.
	pool, zones string
}

func newRig(tb testing.TB, options sim.Options) rig {
	tb.Helper()
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	r := rig{TB: tb, dir: dir}
	r.check(err)
	options.Binary, err = os.Executable()
	r.check(err)
	options.U2 = max(options.U2, 1)
	r.check(sim.Create(dir, options))
	pool := r.view().Pools[0]
	if !options.Plain {
		pool = r.view().U2s()[0]
	}
	r.pool, r.zones = pool.Name, pool.Mountpoint+"/zone"
	r.ok("zfs", "create", r.pool+"/zone")
	return r
}

func (r rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(sim.ToolPath(r.dir, name), args...)
	cmd.Env = []string{"GORACE=atexit_sleep_ms=0"}
	return cmd
}

type result struct {
	stdout, stderr string
	exit           int
}

func (r rig) feed(stdin, name string, args ...string) result {
	r.Helper()
	var stdout, stderr bytes.Buffer
	cmd := r.command(name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		r.check(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// exits runs a command, and wants an exit code and some text on stderr.
func (r rig) exits(exit int, stderr, name string, args ...string) string {
	r.Helper()
	got := r.feed("", name, args...)
	if got.exit != exit || !strings.Contains(got.stderr, stderr) {
		r.Fatalf("%s %q: exit %d, stderr %q; want %d, %q", name, args, got.exit, got.stderr, exit, stderr)
	}
	return got.stdout
}

func (r rig) ok(name string, args ...string) string {
	r.Helper()
	return r.exits(0, "", name, args...)
}

func (r rig) view() sim.View {
	r.Helper()
	view, err := sim.Inspect(r.dir)
	r.check(err)
	return view
}

func (r rig) state(zone string) sim.ZoneState {
	r.Helper()
	return r.zone(zone).State
}

func (r rig) hasDataset(name string) bool {
	r.Helper()
	_, found := r.view().Dataset(name)
	return found
}

func (r rig) configure(zone, brand, more string) {
	r.Helper()
	r.ok("zonecfg", "-z", zone, fmt.Sprintf("create -F -b; set brand=%s; set zonepath=%s/%s; set ip-type=exclusive; %s", brand, r.zones, zone, more))
}

// launch boots an omicron1 zone with the demo image.
func (r rig) launch(zone, more string) {
	r.Helper()
	r.start(zone, "omicron1", more, r.dir+"/demo.tar.gz")
}

// start installs a zone of any brand, and boots it.
func (r rig) start(zone, brand, more string, install ...string) {
	r.Helper()
	r.configure(zone, brand, more)
	r.ok("zoneadm", append([]string{"-z", zone, "install"}, install...)...)
	r.zoneadm(zone, "boot")
}

// zoneadm runs subcommands that must succeed.
func (r rig) zoneadm(zone string, subcommands ...string) {
	r.Helper()
	for _, subcommand := range subcommands {
		r.ok("zoneadm", strings.Fields("-z "+zone+" "+subcommand)...)
	}
}

func (r rig) zone(name string) sim.Zone {
	r.Helper()
	found, _ := r.view().Zone(name)
	return found
}

func withAttr(name, value string) string {
	return fmt.Sprintf("add attr; set name=%s; set type=string; set value=%q; end; ", name, value)
}

func (r rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatal("gave up waiting until", what)
		}
	}
}

func (r rig) read(path string) string {
	r.Helper()
	data, err := os.ReadFile(path)
	r.check(err)
	return string(data)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func equal[T comparable](tb testing.TB, got, want T) {
	tb.Helper()
	if got != want {
		tb.Fatalf("got %#v, want %#v", got, want)
	}
}

func contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Fatalf("%q lacks %q", text, part)
		}
	}
}
