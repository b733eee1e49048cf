package zfsx_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/zfsx"
)

// backend is a ZFS with a scratch pool, or on a real host a scratch dataset.
type backend struct {
	*zfsx.ZFS
	runner     *run.Runner
	sandbox    string // empty on a real ZFS
	pool       string
	scratch    string   // the dataset that the cases work under
	ownPool    bool     // the pool may be exported
	importDirs []string // where its devices lie
	hasDisks   bool     // diskinfo exists
}

// newBackend also points go-zfs at toolPath, which is global: no test in this package is parallel.
func newBackend(t *testing.T, toolPath string) backend {
	t.Setenv("PATH", os.Getenv("PATH"))
	t.Setenv("LC_ALL", "C")
	zfsx.Setup(toolPath, run.Timeouts{})
	runner := run.New(toolPath, run.Timeouts{})
	return backend{ZFS: zfsx.New(runner), runner: runner}
}

func simulated(t *testing.T) (b backend, sandbox string) {
	sandbox = testhost.Sandbox(t, sim.Options{U2: 1, Crypt: true})
	view, err := sim.Inspect(sandbox)
	check(t, err)
	b = newBackend(t, testhost.ToolPath(sandbox))
	b.pool, b.ownPool, b.hasDisks = view.U2s()[0].Name, true, true
	b.scratch, b.sandbox = b.pool, sandbox
	return b, sandbox
}

func scratchName() string { return "sledctl-test-" + strings.ToLower(rand.Text()[:10]) }

func fileBacked(t *testing.T) backend {
	testhost.RealZFS(t)
	dir := t.TempDir()
	device := filepath.Join(dir, "disk")
	check(t, errors.Join(os.WriteFile(device, nil, 0o600), os.Truncate(device, 256<<20)))
	b := newBackend(t, testhost.HostPath())
	b.pool, b.ownPool, b.importDirs = scratchName(), true, []string{dir}
	b.scratch = b.pool
	b.must(t, "zpool", "create", "-m", filepath.Join(dir, "mnt"), b.pool, device)
	t.Cleanup(func() { b.must(t, "zpool", "destroy", b.pool) })
	return b
}

func conformance(t *testing.T, pool string) backend {
	b := newBackend(t, testhost.HostPath())
	_, err := b.runner.Find("diskinfo")
	b.pool, b.scratch, b.hasDisks = pool, pool+"/"+scratchName(), err == nil
	b.must(t, "zfs", "create", "-o", "mountpoint="+filepath.Join(t.TempDir(), "mnt"), b.scratch)
	t.Cleanup(func() { b.must(t, "zfs", "destroy", "-r", b.scratch) })
	return b
}

// must runs a command behind zfsx's back.
func (b backend) must(t *testing.T, tool string, args ...string) {
	t.Helper()
	check(t, patiently(func() error {
		_, err := b.runner.Run(context.Background(), run.Command{Tool: tool, Args: args, Class: run.Change})
		return err
	}))
}

// patiently retries while ZFS says busy, as zfs-fuse often does just after an unmount.
func patiently(try func() error) error {
	err := try()
	for tries := 0; err != nil && strings.Contains(err.Error(), "busy") && tries < 100; tries++ {
		time.Sleep(50 * time.Millisecond)
		err = try()
	}
	return err
}

func (b backend) destroy(t *testing.T, name string, recursive bool) error {
	return patiently(func() error { return b.Destroy(t.Context(), name, recursive) })
}

func (b backend) tree(t *testing.T) *zfsx.Tree {
	t.Helper()
	filesystems, err := b.Filesystems(t.Context(), b.scratch)
	check(t, err)
	snapshots, err := b.Snapshots(t.Context(), []string{b.scratch})
	check(t, err)
	var all []zfsx.Dataset
	for _, d := range slices.Concat(filesystems.All(), snapshots) {
		all = append(all, *d)
	}
	return zfsx.NewTree(all)
}

func (b backend) dataset(t *testing.T, name string) *zfsx.Dataset {
	t.Helper()
	d, ok := b.tree(t).Get(name)
	if !ok {
		t.Fatalf("%s is not listed", name)
	}
	return d
}

func (b backend) wantBelow(t *testing.T, top string, want ...string) {
	t.Helper()
	wantNames(t, b.tree(t).Below(top), top, want...)
}

// modern reports whether the ZFS is younger than zfs-fuse, and so has encryption and channel programs.
func (b backend) modern(t *testing.T) bool {
	_, err := b.Get(t.Context(), b.scratch, []string{"keystatus"})
	return err == nil || !strings.Contains(err.Error(), "invalid property")
}

// occupy keeps a filesystem that has one child busy.
func (b backend) occupy(t *testing.T, name string) {
	if b.sandbox != "" {
		_, err := sim.AddFault(b.sandbox, sim.Fault{
			Tool: "zfs", Match: "unmount " + name, Nth: 2, Effect: sim.Fail, Stderr: "cannot unmount '/" + name + "': Device busy\n",
		})
		check(t, err)
		return
	}
	folder, err := os.Open(b.dataset(t, name).Mountpoint)
	check(t, err)
	t.Cleanup(func() { folder.Close() })
}

// recorder notes the verb of each command.
func (backend) recorder(verbs *[]string) func(run.Report) {
	var mu sync.Mutex
	return func(r run.Report) {
		mu.Lock()
		defer mu.Unlock()
		*verbs = append(*verbs, strings.Fields(r.Command)[1])
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantComplaint checks that a command ran and failed in the given way.
func wantComplaint(t *testing.T, err, kind error) {
	t.Helper()
	if failure, ok := errors.AsType[*run.Error](err); !ok || failure.Exit <= 0 || !errors.Is(err, kind) {
		t.Errorf("got %v, want %q", err, kind)
	}
}
