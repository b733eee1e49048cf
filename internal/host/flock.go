package host

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// pollInterval is how often a waiter tries again. A blocking flock could be given no deadline.
const pollInterval = 3 * time.Millisecond

// tryFlock takes a flock without waiting, or returns ErrBusy. A flock belongs to the open file, not to the process,
// so it works between goroutines and passes to children.
func tryFlock(file *os.File, how int) error {
	switch err := unix.Flock(int(file.Fd()), how|unix.LOCK_NB); {
	case err == nil:
		return nil
	case errors.Is(err, unix.EWOULDBLOCK), errors.Is(err, unix.EINTR):
		return ErrBusy
	default:
		return &fs.PathError{Op: "flock", Path: file.Name(), Err: err}
	}
}

// unlockAndClose unlocks first because a child between fork and exec shares the open file, and would keep it locked.
func unlockAndClose(file *os.File) {
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
	_ = file.Close()
}

// unlinked reports whether file was removed or replaced since it was opened. A lock on it then excludes nobody.
func unlinked(file *os.File) bool {
	opened, err := file.Stat()
	if err != nil {
		return true
	}
	named, err := os.Stat(file.Name())
	return err != nil || !os.SameFile(opened, named)
}
