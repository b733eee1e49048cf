package bench

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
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

// buildBaseline builds without cgo, as sledctl is, since a dynamic binary starts more slowly.
func buildBaseline(tb testing.TB) string {
	tb.Helper()
	dir := tb.TempDir()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", dir+"/", "./baseline")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		tb.Skip("skipped: the baseline needs Go to build it")
	}
	if err != nil {
		tb.Fatalf("%s: %v\n%s", cmd, err, output)
	}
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
