package testhost

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
)

// ConformanceEnv names a pool of a real host. When it is set, the contract suites use the host's own tools, on
// scratch names under that pool.
const ConformanceEnv = "SLEDCTL_CONFORMANCE_POOL"

// Sandbox makes a simulated host, destroys it when the test ends, and returns its folder. It fills options.Binary,
// and with options.RealZFS it obeys RealZFS.
func Sandbox(t testing.TB, options sim.Options) string {
	t.Helper()
	if options.RealZFS {
		RealZFS(t)
	}
	if options.Binary == "" {
		options.Binary = Binary(t, "sledsim")
	}
	// Not t.TempDir: that has the test's name in it, and a zone's path is limited in length and characters.
	dir, err := os.MkdirTemp("", "sled")
	if err != nil {
		t.Fatal(err)
	}
	if err := sim.Create(dir, options); err != nil {
		_ = sim.Destroy(dir)
		_ = os.Remove(dir)
		t.Fatalf("creating a sandbox: %v", err)
	}
	t.Cleanup(func() {
		if err := sim.Destroy(dir); err != nil {
			t.Errorf("destroying the sandbox %s: %v", dir, err)
		}
	})
	return dir
}

// ToolPath is a sandbox's tool_path.
func ToolPath(sandbox string) string { return filepath.Dir(sim.ToolPath(sandbox, "zfs")) }

// Runner runs a sandbox's tools.
func Runner(sandbox string) *run.Runner { return run.New(ToolPath(sandbox), run.Timeouts{}) }

// HostPath is the tool_path of the machine itself.
func HostPath() string { return startPath + ":/usr/sbin:/sbin:/usr/bin" }

func lookPath(tool string) (string, error) { return run.New(HostPath(), run.Timeouts{}).Find(tool) }

// RealZFS skips the test unless it can make pools on the machine's own ZFS. With CI=true it fails instead.
func RealZFS(t testing.TB) {
	t.Helper()
	err := probeZFS()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have real ZFS: %v", err)
	}
	if err != nil {
		t.Skipf("skipped: no real ZFS: %v", err)
	}
}

var probeZFS = sync.OnceValue(func() error {
	zpool, err := lookPath("zpool")
	if err != nil {
		return errors.New("zpool is not installed")
	}
	if os.Geteuid() != 0 {
		return errors.New("making pools needs root")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, zpool, "list", "-H", "-o", "name").CombinedOutput(); err != nil {
		return fmt.Errorf("zpool list: %w: %s", err, out)
	}
	return nil
})
