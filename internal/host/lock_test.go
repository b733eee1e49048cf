package host_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/host"
)

// wantTry checks what TryLock says, and lets go of any lock that it got.
func wantTry(t *testing.T, dir *host.RunDir, name string, mode host.Mode, want error) {
	t.Helper()
	lock, err := dir.TryLock(name, mode)
	if err == nil {
		lock.Release()
	}
	if !errors.Is(err, want) {
		t.Fatalf("TryLock(%q, %d) = %v, want %v", name, mode, err, want)
	}
}

func mustLock(t *testing.T, dir *host.RunDir, name string, mode host.Mode) *host.Lock {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	lock, err := dir.Lock(ctx, name, mode)
	check(t, err)
	return lock
}

func files(dir *host.RunDir, folder string) int {
	entries, _ := os.ReadDir(dir.Path(folder))
	return len(entries)
}

func TestModesBetweenGoroutines(t *testing.T) {
	dir := newRunDir(t)
	exclusive := mustLock(t, dir, "z", host.Exclusive)
	wantTry(t, dir, "z", host.Exclusive, host.ErrBusy)
	wantTry(t, dir, "z", host.Shared, host.ErrBusy)
	exclusive.Release()

	shared := mustLock(t, dir, "z", host.Shared)
	exclusive.Remove() // already ended, so it must not touch the new hold
	wantTry(t, dir, "z", host.Shared, nil)
	wantTry(t, dir, "z", host.Exclusive, host.ErrBusy)
	mustLock(t, dir, "z", host.Shared).Remove()
	wantTry(t, dir, "z", host.Exclusive, host.ErrBusy)
	shared.Release()
	wantTry(t, dir, "z", host.Exclusive, nil)
}

func TestAnyTextNamesItsOwnLock(t *testing.T) {
	dir := newRunDir(t)
	names := []string{"", ".", "..", "../x", "a/b", "a%2Fb", "a b", "a+b", "a\x00\n", "crucible_${pool}", strings.Repeat("é", 500), strings.Repeat("é", 501)}
	for _, name := range names {
		lock, err := dir.TryLock(name, host.Exclusive)
		check(t, err)
		defer lock.Release()
	}
	if got := files(dir, "locks"); got != len(names) {
		t.Errorf("%d files for %d locks", got, len(names))
	}
}

func TestAnotherProcessHoldsTheLock(t *testing.T) {
	dir := newRunDir(t)
	if dir.Held("z") || files(dir, "") != 0 {
		t.Fatal("a lock that nobody took is held, or Held made a file")
	}
	p := newPeer(t, dir)
	p.do("lock z", "share s")
	_, err := dir.TryLock("z", host.Exclusive)
	if busy, ok := errors.AsType[*host.BusyError](err); !ok || busy.PID != p.cmd.Process.Pid {
		t.Errorf("got %v, want process %d", err, p.cmd.Process.Pid)
	}
	if !dir.Held("z") || !dir.Held("s") {
		t.Error("Held misses a holder")
	}

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := dir.Lock(ctx, "z", host.Shared); !errors.Is(err, host.ErrBusy) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("giving up: %v", err)
	}

	mustLock(t, dir, "s", host.Shared).Release()
	p.send("release z")
	mustLock(t, dir, "z", host.Exclusive).Release()
	if dir.Held("z") {
		t.Error("held after its release")
	}
}

func TestRemovingLocksKeepsThemExclusive(t *testing.T) {
	dir := newRunDir(t)
	var peers []*peer
	for range 4 {
		p := newPeer(t, dir)
		p.send("count n")
		peers = append(peers, p)
	}
	for _, p := range peers {
		if answer := p.answer(); answer != "ok" {
			t.Fatal(answer)
		}
	}
	got, err := os.ReadFile(dir.Path("n"))
	if want := strconv.Itoa(len(peers) * countsPerPeer); err != nil || string(got) != want {
		t.Errorf("counted %s (%v), want %s", got, err, want)
	}
	if n := files(dir, "locks"); n != 0 {
		t.Errorf("%d lock files are left", n)
	}
}

func TestAKilledHolderWithNoCommandBlocksNobody(t *testing.T) {
	dir := newRunDir(t)
	for i := range 3 {
		p := newPeer(t, dir)
		p.do(fmt.Sprint("lock z", i))
		p.kill()
	}
	wantTry(t, dir, "z2", host.Exclusive, nil)
	if n := files(dir, "actors"); n != 1 {
		t.Errorf("%d actor files, want only this process's", n)
	}
}

func TestACommandThatOutlivesItsCallerHoldsTheZone(t *testing.T) {
	dir := newRunDir(t)
	p := newPeer(t, dir)
	p.do("lock z", "lock done")
	finish := p.startCommand()
	p.do("release done")
	p.kill()
	check(t, dir.Sweep(func(string) bool { return false }))

	wantTry(t, dir, "z", host.Exclusive, host.ErrOrphans)
	wantTry(t, dir, "z", host.Shared, host.ErrOrphans)
	if _, err := dir.TryLock("z", host.Exclusive); !strings.Contains(err.Error(), dir.Path("actors")) {
		t.Errorf("%q does not name the actor file", err)
	}
	wantTry(t, dir, "done", host.Exclusive, nil)
	finish()
	mustLock(t, dir, "z", host.Exclusive).Release()
}

func TestAbandonBlocksOthersOnlyWhileTheCommandRuns(t *testing.T) {
	dir := newRunDir(t)
	p := newPeer(t, dir)
	p.do("lock held-for-life", "lock z")
	finish := p.startCommand()
	p.do("abandon z")
	wantTry(t, dir, "z", host.Exclusive, host.ErrOrphans)

	p.do("lock z", "release z")
	wantTry(t, dir, "z", host.Exclusive, host.ErrOrphans)

	p.startCommand() // a later command is none of z's concern
	finish()
	mustLock(t, dir, "z", host.Exclusive).Release()
}

func TestALockIsInUseWhileItsHolderOrACommandOfThatRuns(t *testing.T) {
	dir := newRunDir(t)
	want := func(when string, want bool) {
		t.Helper()
		if got, err := dir.InUse("z"); got != want || err != nil {
			t.Errorf("%s: got %t, %v", when, got, err)
		}
	}
	want("never locked", false)
	p := newPeer(t, dir)
	p.do("lock z")
	want("held", true)
	p.do("release z")
	want("released", false)
	p.do("lock z")
	finish := p.startCommand()
	p.do("abandon z")
	want("abandoned", true)
	finish()
	mustLock(t, dir, "z", host.Exclusive).Release()
	want("after the command", false)
}

func TestOtherLocksStayGuardedAcrossAnAbandon(t *testing.T) {
	for _, survivor := range []string{"before", "after"} {
		t.Run("command started "+survivor, func(t *testing.T) {
			dir := newRunDir(t)
			p := newPeer(t, dir)
			p.do("lock z", "lock other")
			var finish func()
			if survivor == "before" {
				finish = p.startCommand()
			}
			p.do("abandon other")
			if survivor == "after" {
				finish = p.startCommand()
			}
			p.kill()
			wantTry(t, dir, "z", host.Exclusive, host.ErrOrphans)
			finish()
			mustLock(t, dir, "z", host.Exclusive).Release()
		})
	}
}

func TestCommandsAreTrackedAfterRunDirIsEmptied(t *testing.T) {
	dir := newRunDir(t)
	p := newPeer(t, dir)
	p.do("lock z", "release z")
	check(t, os.RemoveAll(dir.Path()))
	p.do("lock z")
	p.startCommand()
	p.kill()
	wantTry(t, dir, "z", host.Exclusive, host.ErrOrphans)
}

func BenchmarkLock(b *testing.B) {
	dir := newRunDir(b)
	for b.Loop() {
		lock, err := dir.TryLock("z", host.Exclusive)
		check(b, err)
		lock.Release()
	}
}
