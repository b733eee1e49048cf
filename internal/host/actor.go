package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// firstInherited keeps the inherited descriptors clear of the low numbers that shell scripts redirect.
const firstInherited = 64

// actor tracks the commands that this process starts. It flocks a file through descriptors that every child
// inherits, so the file stays locked until the process and all its commands have ended, however they end.
type actor struct {
	dir    string
	prefix string // starts the name of each file that this actor has had

	mu        sync.Mutex
	name      string         // the current file; "" before the first exclusive lock
	inherited []*os.File     // descriptors of that file
	held      map[*Lock]bool // exclusive locks, which all name that file
}

func (a *actor) init(dir string) {
	a.dir = dir
	a.prefix = fmt.Sprintf("%d-%s-", os.Getpid(), randomHex(4))
	a.held = map[*Lock]bool{}
}

func (a *actor) owns(name string) bool { return strings.HasPrefix(name, a.prefix) }

func (a *actor) path(name string) string { return filepath.Join(a.dir, filepath.Base(name)) }

// sign names the actor in an exclusive lock's file.
func (a *actor) sign(l *Lock) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if _, err := os.Stat(a.path(a.name)); a.name == "" || err != nil {
		if err := a.renew(); err != nil {
			return err
		}
	}
	if err := a.addTo(l); err != nil {
		return err
	}
	a.held[l] = true
	return nil
}

func (a *actor) addTo(l *Lock) error {
	l.actors = append(a.living(l.actors), a.name)
	return holder{pid: os.Getpid(), actors: l.actors}.write(l.file)
}

// forget stops keeping l's file up to date.
func (a *actor) forget(l *Lock) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.held, l)
}

// retire leaves the current file to the commands that are running now, so that it comes free when they have ended
// even if this process lives on. If no new file can be made, the old one stays: others then wait too long, which is
// the safe side.
func (a *actor) retire() {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.renew()
}

// renew moves to a new file. The locks that are held name it before the old one is let go, so at every instant each
// running command holds a file that its lock names.
func (a *actor) renew() error {
	a.sweep()
	name, inherited, err := a.create()
	if err != nil {
		return fmt.Errorf("tracking commands: %w", err)
	}
	a.name = name
	old := a.inherited
	a.inherited = slices.Concat(old, inherited) // both stay open if a lock cannot be written
	for l := range a.held {
		if err := a.addTo(l); err != nil {
			return err
		}
	}
	closeAll(old)
	a.inherited = inherited
	return nil
}

func (a *actor) create() (string, []*os.File, error) {
	for {
		name := a.prefix + randomHex(4)
		file, err := openOrCreate(a.path(name))
		if err != nil {
			return "", nil, err
		}
		err = tryFlock(file, unix.LOCK_EX)
		if errors.Is(err, ErrBusy) || err == nil && unlinked(file) {
			_ = file.Close() // another's sweep came between creating and locking
			continue
		}
		var inherited []*os.File
		if err == nil {
			inherited, err = inheritable(file)
		}
		_ = file.Close()
		return name, inherited, err
	}
}

// inheritable returns two duplicates of file that lack close-on-exec. One is not enough: while it arranges a child's
// descriptors, Go may overwrite the one just above those it was given.
func inheritable(file *os.File) ([]*os.File, error) {
	var duplicates []*os.File
	for range 2 {
		fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD, firstInherited)
		if err != nil {
			closeAll(duplicates)
			return nil, &fs.PathError{Op: "dup", Path: file.Name(), Err: err}
		}
		duplicates = append(duplicates, os.NewFile(uintptr(fd), file.Name()))
	}
	return duplicates, nil
}

// closeAll does not unlock: the lock stays with the children.
func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// living returns those of names whose files some process still holds.
func (a *actor) living(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), a.reap)
}

// reap reports whether an actor has ended, and if so removes its file. In doubt it has not.
func (a *actor) reap(name string) bool {
	file, err := os.Open(a.path(name))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	if tryFlock(file, unix.LOCK_SH) != nil {
		return false
	}
	_ = os.Remove(file.Name())
	return true
}

func (a *actor) sweep() {
	entries, _ := os.ReadDir(a.dir)
	for _, entry := range entries {
		a.reap(entry.Name())
	}
}
