package rig

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

// file is a folder, a regular file, or a symbolic link whose content is its target.
type file struct {
	mode     fs.FileMode
	uid, gid int
	modified time.Time
	content  []byte
}

// files reads all of the sandbox but its copy of sledsim, by path.
func (r *Rig) files() (map[string]file, error) {
	files, sledsim := map[string]file{}, tool.StatePath(r.Dir, "sledsim")
	return files, filepath.Walk(r.Dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == sledsim {
			return err
		}
		f := file{mode: info.Mode()}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			f.uid, f.gid = int(stat.Uid), int(stat.Gid)
		}
		switch {
		case f.mode.IsRegular():
			if f.modified = info.ModTime(); info.Size() > 0 {
				f.content, err = os.ReadFile(path)
			}
		case !f.mode.IsDir():
			var target string
			target, err = os.Readlink(path)
			f.content = []byte(target)
		}
		files[path] = f
		return err
	})
}

func (f file) equal(other file) bool {
	return f.mode == other.mode && f.uid == other.uid && f.gid == other.gid && f.modified.Equal(other.modified) && bytes.Equal(f.content, other.content)
}

func (f file) write(path string) error {
	switch {
	case f.mode.IsDir():
		return errors.Join(os.MkdirAll(path, 0o700), os.Chown(path, f.uid, f.gid), os.Chmod(path, f.mode))
	case f.mode.IsRegular():
		return errors.Join(writeSparse(path, f.content), os.Chown(path, f.uid, f.gid), os.Chmod(path, f.mode), os.Chtimes(path, f.modified, f.modified))
	}
	return errors.Join(os.Symlink(string(f.content), path), os.Lchown(path, f.uid, f.gid))
}

// writeSparse leaves the zeros at the end a hole, as they are in a disk that is partly written.
func writeSparse(path string, content []byte) error {
	// A child forked while a script is open for writing would make it busy.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return errors.Join(os.WriteFile(path, bytes.TrimRight(content, "\x00"), 0o600), os.Truncate(path, int64(len(content))))
}

// Save remembers an idle sandbox of simulated ZFS, and returns what puts it back so. That rewrites only what differs.
func (r *Rig) Save() (restore func() error) {
	r.T.Helper()
	saved, err := r.files()
	r.Must(err)
	parentsFirst := slices.Sorted(maps.Keys(saved))
	return func() error {
		present, err := r.files()
		if err != nil {
			return err
		}
		for _, path := range slices.Backward(slices.Sorted(maps.Keys(present))) {
			if was, is := saved[path], present[path]; !was.equal(is) && (!was.mode.IsDir() || !is.mode.IsDir()) {
				err = errors.Join(err, os.Remove(path))
			}
		}
		for _, path := range parentsFirst {
			if !saved[path].equal(present[path]) {
				err = errors.Join(err, saved[path].write(path))
			}
		}
		return err
	}
}
