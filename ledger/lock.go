package ledger

import (
	"context"
	"fmt"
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

func (l *Ledger) withLockDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, lockDeadline,
		fmt.Errorf("%w: %s was not released within %s", ErrLocked, l.options.LockFile, lockDeadline))
}

// acquire takes this process's turn, then the lock that all processes share.
func (l *Ledger) acquire(ctx context.Context, mode lockMode) (release func(), err error) {
	ctx, cancel := l.withLockDeadline(ctx)
	defer cancel()
	select {
	case l.turn <- struct{}{}:
		return l.lockFile(ctx, mode)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// lockFile is the second half of acquire; if it fails it gives up the turn. The
// lock is a file of its own because on illumos bbolt's is a per-process fcntl
// lock, which any close of the same file drops.
func (l *Ledger) lockFile(ctx context.Context, mode lockMode) (release func(), err error) {
	lock := flock.New(l.options.LockFile, flock.SetPermissions(fileMode))
	if _, err := mode(lock, ctx, lockRetry); err != nil {
		<-l.turn
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, fmt.Errorf("%w: cannot lock it: %w", ErrUnusable, err)
	}
	return func() {
		_ = lock.Unlock() // unlocking a descriptor of our own cannot fail
		<-l.turn
	}, nil
}
