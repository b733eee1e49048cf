// Package testhost gives tests what they share: built binaries, simulated hosts that clean up after themselves, and
// the rules for skipping when real ZFS or the sample files are absent. Only tests may import it.
package testhost

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// BinEnv names a folder of prebuilt binaries, for a machine that has no Go or no source.
const BinEnv = "SLEDCTL_TEST_BIN"

// The environment as the test binary started with it: zfsx.Setup replaces PATH.
var (
	startEnv  = os.Environ()
	startPath = os.Getenv("PATH")
	startDir  = func() string { dir, _ := os.Getwd(); return dir }()
)

var binaries = map[string]func() (string, error){
	"sledctl": sync.OnceValues(func() (string, error) { return build("sledctl") }),
	"sledsim": sync.OnceValues(func() (string, error) { return build("sledsim") }),
}

// Binary returns the path of "sledctl" or "sledsim", built from this tree at most once per test binary, or taken from
// the folder that BinEnv names.
func Binary(t testing.TB, name string) string {
	t.Helper()
	path, err := FindBinary(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// FindBinary is Binary for TestMain.
func FindBinary(name string) (string, error) {
	built, ok := binaries[name]
	if !ok {
		return "", fmt.Errorf("no binary is called %q", name)
	}
	if dir := os.Getenv(BinEnv); dir != "" {
		if !filepath.IsAbs(dir) {
			return "", fmt.Errorf("%s must be an absolute path, not %q", BinEnv, dir)
		}
		return exec.LookPath(filepath.Join(dir, name))
	}
	return built()
}

// build keeps one copy for each source tree, which go build leaves alone while it is up to date.
func build(name string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	dir := filepath.Join(cache, "sledctl-test", fmt.Sprintf("%.8x", sha256.Sum256([]byte(root))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()

	// Other test binaries may be running path, so it is only ever replaced by a rename. go build unlinks a stale
	// draft before writing it.
	draft := path + ".draft"
	if _, err := goTool(root, "build", "-buildvcs=false", "-o", draft, "./cmd/"+name); err != nil {
		return "", err
	}
	if err := publish(draft, path); err != nil {
		return "", err
	}
	return path, dependOnSources(root, name)
}

func publish(draft, path string) error {
	link := path + ".link"
	_ = os.Remove(link) // a rename between two links to one file leaves both
	if err := os.Link(draft, link); err != nil {
		return err
	}
	return os.Rename(link, path)
}

// dependOnSources lists the binary's source folders, so that go test's cache, which notes the files that a test
// opens, does not replay a result after they change.
func dependOnSources(root, name string) error {
	dirs, err := goTool(root, "list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", "./cmd/"+name)
	for dir := range strings.Lines(dirs) {
		_, _ = os.ReadDir(strings.TrimSuffix(dir, "\n"))
	}
	return err
}

// goTool links statically, as the Makefile does: a sandbox starts thousands of processes.
func goTool(root string, args ...string) (string, error) {
	tool, err := lookPath("go")
	if err != nil {
		return "", fmt.Errorf("%w; or set %s", err, BinEnv)
	}
	var stderr strings.Builder
	cmd := exec.Command(tool, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = root, slices.Concat(startEnv, []string{"PWD=" + root, "CGO_ENABLED=0"}), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}

func moduleRoot() (string, error) {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the test is not running inside the source tree")
}

// Shared returns a path in the folder "shared" beside the source tree, which holds real manifests, listings and DTDs.
// It skips the test if the path is absent.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	root, err := moduleRoot()
	if err != nil {
		t.Skipf("skipped: no sample files: %v", err)
	}
	path := filepath.Join(filepath.Dir(root), "shared", filepath.Join(elem...))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("skipped: no sample files: %v", err)
	}
	return path
}
