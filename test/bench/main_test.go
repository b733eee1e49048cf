package bench

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/sledctl/sledctl/test/testhost"
)

// atExit undoes what benchmarks share.
var atExit []func() error

func TestMain(m *testing.M) {
	code := m.Run()
	printVerdicts()
	for _, undo := range atExit {
		if err := undo(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// buildPrograms builds without cgo, as a release is, since a dynamic binary starts more slowly. Prebuilt ones win.
var buildPrograms = sync.OnceValue(func() error {
	if os.Getenv(testhost.BinEnv) != "" {
		return nil
	}
	dir, err := os.MkdirTemp("", "sledctl-bench")
	if err != nil {
		return err
	}
	atExit = append(atExit, func() error { return os.RemoveAll(dir) })
	if err := goBuild(dir, "../../cmd/sledctl", "../../cmd/sledsim"); err != nil {
		return err
	}
	return os.Setenv(testhost.BinEnv, dir)
})

func goBuild(dir string, packages ...string) error {
	cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-o", dir + "/"}, packages...)...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

func buildBaseline(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	err := goBuild(dir, "./baseline")
	if errors.Is(err, exec.ErrNotFound) {
		tb.Skip("skipped: the baseline needs Go to build it")
	}
	must(tb, err)
	return filepath.Join(dir, "baseline")
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// The OpenZFS guest takes flags, but no environment.
var wantedRepeats = flag.String("repeats", os.Getenv("SLEDCTL_BENCH_REPEATS"), "how often each benchmark measures")

// repeats is how often to measure: usual, unless the user says otherwise.
func repeats(b *testing.B, usual int) int {
	b.Helper()
	if *wantedRepeats == "" {
		return usual
	}
	n, err := strconv.Atoi(*wantedRepeats)
	if err != nil || n < 1 {
		b.Fatalf("the number of repeats is %q, not a number from 1", *wantedRepeats)
	}
	return n
}
