package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Mode says whether a lock admits other holders.
type Mode int

// Any number may hold a lock Shared, or one Exclusive.
const (
	Exclusive Mode = iota
	Shared
)

var (
	// ErrBusy means a live process holds the lock.
	ErrBusy = errors.New("busy")
	// ErrOrphans means the last holder died or gave up, and a command that it started is still running.
	ErrOrphans = errors.New("a command of an interrupted sledctl is still running")
)

// BusyError is ErrBusy with the holder.
type BusyError struct {
	Name string
	PID  int // 0 if unknown, as for shared holders
}

func (e *BusyError) Error() string {
	if e.PID == 0 {
		return e.Name + " is locked by another sledctl"
	}
	return fmt.Sprintf("%s is locked by sledctl process %d", e.Name, e.PID)
}

// Unwrap returns ErrBusy.
func (e *BusyError) Unwrap() error { return ErrBusy }

// Lock is a held lock. The first of Release, Abandon and Remove ends it; later calls do nothing.
type Lock struct {
	actor *actor
	file  *os.File
	mode  Mode
	ended sync.Once

	actors    []string // named in the file while it is held; guarded by actor.mu
	abandoned []string // of those, the ones left by this process's earlier Abandon
}

// TryLock takes the lock called name, which may be any text, or returns a *BusyError or ErrOrphans. Held can cause a
// passing ErrBusy, so a caller that must have the lock tries again.
func (d *RunDir) TryLock(name string, mode Mode) (*Lock, error) {
	how := unix.LOCK_EX
	if mode == Shared {
		how = unix.LOCK_SH
	}
	for {
		file, err := openOrCreate(d.lockPath(name))
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", name, err)
		}
		err = tryFlock(file, how)
		if errors.Is(err, ErrBusy) {
			last, _ := readHolder(file)
			err = &BusyError{Name: name, PID: last.pid}
		}
		if err != nil {
			_ = file.Close()
			return nil, err
		}
		if unlinked(file) {
			unlockAndClose(file)
			continue
		}
		l := &Lock{actor: &d.actor, file: file, mode: mode}
		if err := l.takeOver(); err != nil {
			unlockAndClose(file)
			return nil, fmt.Errorf("locking %s: %w", name, err)
		}
		return l, nil
	}
}

// takeOver makes sure that the last holder left no command running, and records the new one.
func (l *Lock) takeOver() error {
	last, err := readHolder(l.file)
	if err != nil {
		return err
	}
	l.abandoned = l.actor.living(last.actors)
	for _, name := range l.abandoned {
		if !l.actor.owns(name) {
			return fmt.Errorf("%w; see it with: fuser %s", ErrOrphans, l.actor.path(name))
		}
	}
	if l.mode == Exclusive {
		l.actors = slices.Clone(l.abandoned)
		return l.actor.sign(l)
	}
	if last.pid != 0 && len(l.abandoned) == 0 {
		return l.file.Truncate(0) // or the dead holder would be blamed for this hold
	}
	return nil
}

// Lock waits for the lock, and for any orphans to end. If ctx ends first, the error wraps both ctx's and TryLock's.
func (d *RunDir) Lock(ctx context.Context, name string, mode Mode) (*Lock, error) {
	for {
		l, err := d.TryLock(name, mode)
		if !errors.Is(err, ErrBusy) && !errors.Is(err, ErrOrphans) {
			return l, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", err, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

// Held reports whether a live process holds the lock, in either mode. It creates nothing.
func (d *RunDir) Held(name string) bool {
	file, err := os.OpenFile(d.lockPath(name), os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer unlockAndClose(file)
	// Another caller's probe looks like a holder, but only for an instant.
	for range 3 {
		if !errors.Is(tryFlock(file, unix.LOCK_EX), ErrBusy) {
			return false
		}
		time.Sleep(50 * time.Microsecond)
	}
	return true
}

// InUse reports whether the lock has an exclusive holder, or a command of an earlier one still runs. It takes no lock.
func (d *RunDir) InUse(name string) (bool, error) {
	file, err := os.Open(d.lockPath(name))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	last, err := readHolder(file)
	return len(d.actor.living(last.actors)) > 0, errors.Join(err, file.Close())
}

// Release ends the hold, vouching that no command started under it is still running.
func (l *Lock) Release() {
	l.end(func() { _ = holder{actors: l.actor.living(l.abandoned)}.write(l.file) })
}

// Abandon ends the hold after a command was cancelled or timed out and may still be running. Others get ErrOrphans,
// as after a crash, until the commands that this process has running now have ended. This process may lock again.
func (l *Lock) Abandon() {
	l.end(func() {
		_ = holder{actors: l.actors}.write(l.file)
		l.actor.retire()
	})
}

// Remove is Release, and deletes an exclusive lock's file unless it still has an abandoned command to warn of.
func (l *Lock) Remove() {
	l.end(func() {
		left := l.actor.living(l.abandoned)
		_ = holder{actors: left}.write(l.file)
		if len(left) == 0 && !unlinked(l.file) {
			_ = os.Remove(l.file.Name())
		}
	})
}

// end unlocks, after signOff if the lock is exclusive. A failed write leaves the actor named, which is the safe side.
func (l *Lock) end(signOff func()) {
	l.ended.Do(func() {
		if l.mode == Exclusive {
			l.actor.forget(l)
			signOff()
		}
		unlockAndClose(l.file)
	})
}

func (d *RunDir) lockPath(name string) string { return d.Path("locks", fileName(name)) }

// fileName gives each text its own file name, a readable one where it fits.
func fileName(text string) string {
	if escaped := url.QueryEscape(text); len(escaped) <= 200 {
		return escaped + ".name"
	}
	return fmt.Sprintf("%x.hash", sha256.Sum256([]byte(text)))
}

// holder is a lock file's content: a process id, 0 if none holds it, then the actors whose commands may be running.
type holder struct {
	pid    int
	actors []string
}

func readHolder(file *os.File) (holder, error) {
	content, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt32))
	words := strings.Fields(string(content))
	if len(words) == 0 {
		return holder{}, err
	}
	pid, _ := strconv.Atoi(words[0])
	return holder{pid: pid, actors: words[1:]}, err
}

// write overwrites before it truncates, so a kill in between never leaves a running command unnamed.
func (h holder) write(file *os.File) error {
	content := fmt.Sprintln(h.pid, strings.Join(h.actors, " "))
	if _, err := file.WriteAt([]byte(content), 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}
