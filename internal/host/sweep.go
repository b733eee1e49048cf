package host

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Sweep deletes the files of the locks that keep does not name, and the digests of files that are gone. It spares a
// lock that is held, or whose last holder left a command running, so a wrong keep does no harm; like Held, it can
// cause a passing ErrBusy on the others. keep is not asked about a name too long to be a file's.
func (d *RunDir) Sweep(keep func(name string) bool) error {
	exists := func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, fs.ErrNotExist)
	}
	return errors.Join(d.sweep("locks", keep, d.hasNoOrphans), d.sweep("digests", exists, func(*os.File) bool { return true }))
}

func (d *RunDir) hasNoOrphans(lock *os.File) bool {
	last, err := readHolder(lock)
	return err == nil && len(d.actor.living(last.actors)) == 0
}

func (d *RunDir) sweep(folder string, keep func(name string) bool, unneeded func(*os.File) bool) error {
	entries, err := os.ReadDir(d.Path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		escaped, named := strings.CutSuffix(entry.Name(), ".name")
		if name, bad := url.QueryUnescape(escaped); !named || bad != nil || !keep(name) {
			err = errors.Join(err, removeUnlocked(d.Path(folder, entry.Name()), unneeded))
		}
	}
	return err
}

// removeUnlocked deletes a file while holding its lock. Whoever had opened it finds it unlinked, and makes another.
func removeUnlocked(path string, unneeded func(*os.File) bool) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unlockAndClose(file)
	switch err := tryFlock(file, unix.LOCK_EX); {
	case errors.Is(err, ErrBusy):
		return nil
	case err != nil || unlinked(file) || !unneeded(file):
		return err
	}
	return os.Remove(path)
}
