package host_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/host"
)

func TestSweepLeavesOnlyLocksThatAreWantedOrHeld(t *testing.T) {
	dir := newRunDir(t)
	wanted := func(name string) bool { return name == "zone/web" }
	check(t, dir.Sweep(wanted))
	for _, name := range []string{"zone/web", "zone/gone", strings.Repeat("long", 100)} {
		mustLock(t, dir, name, host.Exclusive).Release()
	}
	held, shared := mustLock(t, dir, "held", host.Exclusive), mustLock(t, dir, "shared", host.Shared)
	check(t, dir.Sweep(wanted))
	if got := files(dir, "locks"); got != 3 {
		t.Errorf("%d lock files are left, want 3", got)
	}
	wantTry(t, dir, "held", host.Exclusive, host.ErrBusy)
	wantTry(t, dir, "shared", host.Exclusive, host.ErrBusy)

	held.Release()
	shared.Release()
	check(t, dir.Sweep(wanted))
	if got := files(dir, "locks"); got != 1 {
		t.Errorf("%d lock files are left, want 1", got)
	}
}

func TestSweepForgetsTheDigestsOfFilesThatAreGone(t *testing.T) {
	dir, images := newRunDir(t), t.TempDir()
	for _, name := range []string{"kept", "gone"} {
		check(t, os.WriteFile(filepath.Join(images, name), []byte(name), 0o600))
		wantDigest(t, dir, filepath.Join(images, name), name)
	}
	check(t, os.Remove(filepath.Join(images, "gone")))
	check(t, dir.Sweep(func(string) bool { return false }))
	if left, _ := filepath.Glob(dir.Path("digests", "*")); len(left) != 1 || !strings.HasSuffix(left[0], "kept.name") {
		t.Errorf("the cache holds %q", left)
	}
}
