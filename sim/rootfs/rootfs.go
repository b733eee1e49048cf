// Package rootfs shows a zone's files as a process in the zone sees them: ..
// and symbolic links stay inside its root, and mounts lead elsewhere in the
// sandbox. No name, whatever it passes through, leaves the sandbox.
package rootfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

const maxLinks = 20

// Mount is a loopback mount of a file or folder of the sandbox.
type Mount struct {
	Dir, Source string
	ReadOnly    bool
}

// Root is one zone's files. Its methods take the zone's absolute paths.
type Root struct {
	box *os.Root
	// top and each mount's Source are relative to the sandbox.
	top    string
	mounts []Mount
}

// Open opens the root at the host's path top. A mount from outside the sandbox dir is left out.
func Open(dir, top string, mounts ...Mount) (*Root, error) {
	box, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	r := &Root{box: box}
	for _, mount := range mounts {
		if source, inside := r.relative(mount.Source); inside {
			r.mounts = append(r.mounts, Mount{path.Clean(mount.Dir), source, mount.ReadOnly})
		}
	}
	var inside bool
	if r.top, inside = r.relative(top); !inside {
		return nil, errors.Join(tool.NotModelled("the root %s is outside the sandbox %s", top, dir), box.Close())
	}
	return r, nil
}

// Close lets go of the root.
func (r *Root) Close() error { return r.box.Close() }

func (r *Root) relative(hostPath string) (string, bool) {
	return strings.CutPrefix(path.Clean(hostPath), r.box.Name()+"/")
}

// place is a file by its path in the zone and in the sandbox, both free of links.
type place struct {
	zone, box            string
	readOnly, mountpoint bool
}

// step goes to a folder's entry. target is set if that is a symbolic link.
func (r *Root) step(from place, name string) (to place, target string) {
	to = place{zone: path.Join(from.zone, name), box: from.box + "/" + name, readOnly: from.readOnly}
	if i := slices.IndexFunc(r.mounts, func(m Mount) bool { return m.Dir == to.zone }); i >= 0 {
		return place{to.zone, r.mounts[i].Source, r.mounts[i].ReadOnly, true}, ""
	}
	target, _ = r.box.Readlink(to.box)
	// Storage shows a delegated dataset as a link to its store.
	if store, inside := r.relative(target); inside && strings.HasPrefix(store, ".sim/zfs/pools/") {
		return place{zone: to.zone, box: store, mountpoint: true}, ""
	}
	return to, target
}

func (r *Root) resolve(name string, followLast bool) (place, error) {
	trail := []place{{zone: "/", box: r.top, mountpoint: true}}
	pending := strings.Split(name, "/")
	for links := 0; len(pending) > 0; {
		part := pending[0]
		if pending = pending[1:]; part == "" || part == "." {
			continue
		} else if part == ".." {
			trail = trail[:max(1, len(trail)-1)]
			continue
		}
		next, target := r.step(trail[len(trail)-1], part)
		if target == "" || len(pending) == 0 && !followLast {
			trail = append(trail, next)
			continue
		}
		if links++; links > maxLinks {
			return place{}, syscall.ELOOP
		}
		if path.IsAbs(target) {
			trail = trail[:1]
		}
		pending = append(strings.Split(target, "/"), pending...)
	}
	return trail[len(trail)-1], nil
}

// How an operation treats the file that it names.
type access int

const (
	follows access = 1 << iota
	writes
	unlinks
)

// at runs do on a file, and words its error with the zone's name for it.
func (r *Root) at(name string, how access, do func(place) error) error {
	p, err := r.resolve(name, how&follows != 0)
	switch {
	case err != nil:
	case how&(writes|unlinks) != 0 && p.readOnly:
		err = syscall.EROFS
	case how&unlinks != 0 && p.mountpoint:
		err = syscall.EBUSY
	default:
		err = do(p)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: "open", Path: name, Err: errno}
	}
	return err
}

// RealPath is a name without its symbolic links.
func (r *Root) RealPath(name string) (resolved string, err error) {
	err = r.at(name, follows, func(p place) error { resolved = p.zone; return nil })
	return resolved, err
}

func (r *Root) stat(name string, how access) (info fs.FileInfo, err error) {
	err = r.at(name, how, func(p place) error { info, err = r.box.Lstat(p.box); return err })
	return info, err
}

// Stat is os.Stat.
func (r *Root) Stat(name string) (fs.FileInfo, error) { return r.stat(name, follows) }

// Lstat is os.Lstat.
func (r *Root) Lstat(name string) (fs.FileInfo, error) { return r.stat(name, 0) }

// Exists reports whether a name leads to a file.
func (r *Root) Exists(name string) bool {
	_, err := r.Stat(name)
	return err == nil
}

// OpenFile is os.OpenFile.
func (r *Root) OpenFile(name string, flag int, mode fs.FileMode) (file *os.File, err error) {
	how := follows
	if flag&os.O_EXCL != 0 {
		how = 0
	}
	if flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE) != 0 {
		how |= writes
	}
	err = r.at(name, how, func(p place) error { file, err = r.box.OpenFile(p.box, flag, mode.Perm()); return err })
	return file, err
}

// ReadFile is os.ReadFile.
func (r *Root) ReadFile(name string) (data []byte, err error) {
	err = r.at(name, follows, func(p place) error { data, err = r.box.ReadFile(p.box); return err })
	return data, err
}

// Text is a file's contents, or "" if it cannot be read.
func (r *Root) Text(name string) string {
	data, _ := r.ReadFile(name)
	return string(data)
}

// Put writes a file, making its folders.
func (r *Root) Put(name string, contents io.Reader, mode fs.FileMode) error {
	if err := r.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := r.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, contents)
	return errors.Join(err, file.Close())
}

// PutText is Put for a text file that anyone may read.
func (r *Root) PutText(name, text string) error { return r.Put(name, strings.NewReader(text), 0o644) }

// ReadDir is os.ReadDir.
func (r *Root) ReadDir(name string) (entries []fs.DirEntry, err error) {
	err = r.at(name, follows, func(p place) error { entries, err = fs.ReadDir(r.box.FS(), p.box); return err })
	return entries, err
}

// Walk visits a tree, parents first, and follows no link. visit may return fs.SkipDir.
func (r *Root) Walk(name string, visit func(name string, info fs.FileInfo) error) error {
	info, err := r.Lstat(name)
	if err != nil {
		return err
	}
	if err := visit(name, info); errors.Is(err, fs.SkipDir) {
		return nil
	} else if err != nil || !info.IsDir() {
		return err
	}
	entries, err := r.ReadDir(name)
	for _, entry := range entries {
		err = errors.Join(err, r.Walk(strings.TrimSuffix(name, "/")+"/"+entry.Name(), visit))
	}
	return err
}

// Mkdir is os.Mkdir.
func (r *Root) Mkdir(name string, mode fs.FileMode) error {
	return r.at(name, writes, func(p place) error { return r.box.Mkdir(p.box, mode.Perm()) })
}

// MkdirAll is os.MkdirAll.
func (r *Root) MkdirAll(name string, mode fs.FileMode) error {
	if info, err := r.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	return r.at(name, follows|writes, func(p place) error { return r.box.MkdirAll(p.box, mode.Perm()) })
}

// Remove is os.Remove.
func (r *Root) Remove(name string) error {
	return r.at(name, unlinks, func(p place) error {
		if err := r.box.Remove(p.box); err != nil {
			return err
		}
		return r.moveOwners(p.zone, "")
	})
}

// RemoveAll is os.RemoveAll. It empties a mountpoint, and fails to remove it.
func (r *Root) RemoveAll(name string) error {
	info, err := r.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && info.IsDir() {
		var entries []fs.DirEntry
		entries, err = r.ReadDir(name)
		for _, entry := range entries {
			err = errors.Join(err, r.RemoveAll(name+"/"+entry.Name()))
		}
	}
	if err != nil {
		return err
	}
	return r.Remove(name)
}

// Rename is os.Rename.
func (r *Root) Rename(from, to string) error {
	return r.at(from, unlinks, func(source place) error {
		return r.at(to, unlinks, func(target place) error {
			if err := r.box.Rename(source.box, target.box); err != nil {
				return err
			}
			return r.moveOwners(source.zone, target.zone)
		})
	})
}

// Link is os.Link.
func (r *Root) Link(existing, name string) error {
	return r.at(existing, writes, func(source place) error {
		return r.at(name, writes, func(target place) error { return r.box.Link(source.box, target.box) })
	})
}

// Symlink is os.Symlink.
func (r *Root) Symlink(target, name string) error {
	return r.at(name, writes, func(p place) error { return r.box.Symlink(target, p.box) })
}

// Readlink is os.Readlink.
func (r *Root) Readlink(name string) (target string, err error) {
	err = r.at(name, 0, func(p place) error { target, err = r.box.Readlink(p.box); return err })
	return target, err
}

// Chmod is os.Chmod.
func (r *Root) Chmod(name string, mode fs.FileMode) error {
	return r.at(name, follows|writes, func(p place) error { return r.box.Chmod(p.box, mode) })
}

// Touch sets a file's times.
func (r *Root) Touch(name string, when time.Time) error {
	return r.at(name, follows|writes, func(p place) error { return r.box.Chtimes(p.box, when, when) })
}

// Strerror is the C library's text for the errno in err, which starts with a capital.
func Strerror(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	text := err.Error()
	return strings.ToUpper(text[:1]) + text[1:]
}
