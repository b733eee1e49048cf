package ledger

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	lockDeadline = 30 * time.Second
	lockRetry    = time.Millisecond
)

type lockMode func(*flock.Flock, context.Context, time.Duration) (bool, error)

var (
	shared    lockMode = (*flock.Flock).TryRLockContext
	exclusive lockMode = (*flock.Flock).TryLockContext
)

// session is one turn at the files, under the lock that all processes share.
type session struct {
	ledger *Ledger
	// view is what the copies held when the lock was taken.
	view *view
	// unlock lets other processes in early. It may be called again.
	unlock func()
}

func (s *session) end() {
	s.unlock()
	<-s.ledger.turn
}

func (l *Ledger) withLockDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, lockDeadline,
		fmt.Errorf("%w: %s was not released within %s", ErrLocked, l.options.LockFile, lockDeadline))
}

// begin takes this process's turn and the lock, and loads the copies.
func (l *Ledger) begin(ctx context.Context, mode lockMode, depth depth) (*session, error) {
	waiting, cancel := l.withLockDeadline(ctx)
	defer cancel()
	select {
	case l.turn <- struct{}{}:
		return l.enter(ctx, waiting, mode, depth)
	case <-waiting.Done():
		return nil, context.Cause(waiting)
	}
}

// enter is the second half of begin; if it fails it gives up the turn. The lock is
// a file of its own because on illumos bbolt's is a per-process fcntl lock, which
// any close of the same file drops.
func (l *Ledger) enter(ctx, waiting context.Context, mode lockMode, depth depth) (*session, error) {
	var known []*file
	if v := l.latest.Load(); v != nil {
		known = v.files
	}
	// A process that is killed while it waits for a disk keeps its locks, so the
	// reading is done first. Under the lock, only what has changed is read again.
	known = slices.Concat(l.loadFiles(ctx, l.files(ctx), depth, known, nil), known)

	lock := flock.New(l.options.LockFile, flock.SetPermissions(fileMode))
	s := &session{ledger: l, unlock: sync.OnceFunc(func() { _ = lock.Unlock() })} // our own descriptor cannot fail to unlock
	if _, err := mode(lock, waiting, lockRetry); err != nil {
		s.end()
		if waiting.Err() != nil {
			return nil, context.Cause(waiting)
		}
		return nil, fmt.Errorf("%w: cannot lock it: %w", ErrUnusable, err)
	}
	paths := l.files(ctx)
	files := l.loadFiles(ctx, paths, min(depth, readAll), known, l.awaitWriters(ctx, paths))
	if ctx.Err() != nil {
		s.end()
		return nil, context.Cause(ctx)
	}
	if depth == readNames { // no view can be made of these
		s.view = &view{files: files}
	} else {
		s.view = l.publish(files)
	}
	return s, nil
}

// fence is held on a copy for the whole of a write, even one that was given up on.
// Nothing else uses the copy meanwhile, so a late write finds it as it left it.
func (l *Ledger) fence(path string) *flock.Flock {
	return flock.New(l.watchdog.Note(path, "fence"), flock.SetPermissions(fileMode))
}

func (l *Ledger) isFenced(path string) bool {
	fence := flock.New(l.watchdog.Note(path, "fence"), flock.SetFlag(os.O_RDWR))
	defer fence.Close()
	free, err := fence.TryRLock()
	return err == nil && !free
}

// overdue names the file that says that the copy's last write was given up on.
func (l *Ledger) overdue(path string) string { return l.watchdog.Note(path, "overdue") }

func (l *Ledger) isOverdue(path string) bool {
	_, err := os.Stat(l.overdue(path))
	return err == nil
}

func (l *Ledger) markOverdue(path string) {
	_ = os.WriteFile(l.overdue(path), nil, fileMode) // without it, others only wait longer
}

// awaitWriters waits for slow writes, and returns the copies whose write is hung.
func (l *Ledger) awaitWriters(ctx context.Context, paths []string) (fenced []string) {
	for began := time.Now(); ; time.Sleep(lockRetry) {
		fenced = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !l.isFenced(path) })
		if ctx.Err() != nil || !slices.ContainsFunc(fenced, func(path string) bool { return !l.isOverdue(path) }) {
			return fenced
		}
		if time.Since(began) > l.soleDeadline() { // the writer was killed, and cannot end
			for _, path := range fenced {
				l.markOverdue(path)
			}
			return fenced
		}
	}
}

// soleDeadline is how long a write is waited for while no copy has taken it.
func (l *Ledger) soleDeadline() time.Duration { return 4 * l.watchdog.Deadline }

// Exclusively runs change, which may move the copies' folders, while no process
// reads or writes a copy.
func (l *Ledger) Exclusively(ctx context.Context, change func() error) error {
	s, err := l.begin(ctx, exclusive, readNames)
	if err != nil {
		return err
	}
	defer s.end()
	if hung := filter(s.view.files, (*file).isHung); len(hung) > 0 {
		return fmt.Errorf("%w: %s", ErrHung, describe(hung))
	}
	return change()
}
