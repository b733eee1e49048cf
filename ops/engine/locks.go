package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ops/step"
)

// locker takes locks in run_dir. In a dry run it has none, and every lock is had at once.
type locker struct {
	dir      *host.RunDir
	timeouts run.Timeouts
}

// held are locks, by name. Its zero value holds none.
type held map[string]*host.Lock

// isTaken reports an error that says that someone else has a lock.
func isTaken(err error) bool { return errors.Is(err, host.ErrBusy) || errors.Is(err, host.ErrOrphans) }

// try takes all the locks or none, and names the one that it could not.
func (l locker) try(mode host.Mode, names ...string) (locks held, missed string, err error) {
	locks = held{}
	for _, name := range names {
		if locks[name] = nil; l.dir == nil {
			continue
		}
		if locks[name], err = l.dir.TryLock(name, mode); err != nil {
			locks.release(false)
			return nil, name, err
		}
	}
	return locks, "", nil
}

// wait takes all the locks, in their order, however long an install may hold one.
func (l locker) wait(ctx context.Context, names ...string) (locks held, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeouts.Install+l.timeouts.Change)
	defer cancel()
	locks = held{}
	for _, name := range names {
		if locks[name] = nil; l.dir == nil {
			continue
		}
		if locks[name], err = l.dir.Lock(ctx, name, host.Exclusive); err != nil {
			locks.release(false)
			return nil, err
		}
	}
	return locks, nil
}

// forSteps takes the locks of the steps that come next. If another has one, it waits for that to end and
// takes none: the other has most likely done the work, and all who waited can then look at once.
func (l locker) forSteps(ctx context.Context, stages step.Stages) (held, error) {
	locks, missed, err := l.try(host.Exclusive, stages.Locks()...)
	if isTaken(err) {
		locks, err = l.wait(ctx, missed)
		locks.release(false)
	}
	return locks, err
}

func (h held) cover(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, ok := h[name]
		return !ok
	})
}

// keepFor lets go of each lock that these stages do not need.
func (h held) keepFor(stages step.Stages) {
	if len(h) == 0 {
		return
	}
	needed := stages.Locks()
	maps.DeleteFunc(h, func(name string, lock *host.Lock) bool {
		if lock != nil && !slices.Contains(needed, name) {
			lock.Release()
		}
		return !slices.Contains(needed, name)
	})
}

// release lets go of all. With abandon, they stay held by any command that lives on.
func (h held) release(abandon bool) {
	for _, lock := range h {
		if lock != nil && abandon {
			lock.Abandon()
		}
	}
	h.keepFor(nil)
}
