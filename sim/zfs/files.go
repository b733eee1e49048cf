package zfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// file is one entry of a dataset's contents.
type file struct {
	Path     string
	Mode     fs.FileMode
	Modified time.Time
	// Target is a symbolic link's.
	Target string
	// A regular file's bytes are at source or, once it is in a stream, in Extents.
	Size    int64
	Extents []extent
	source  string
	weight  uint64
}

// extent is a part of a file that is not a hole.
type extent struct {
	Offset int64
	Data   []byte
}

// eachExtent visits a regular file's data in pieces, so that a sparse volume stays cheap.
func (f file) eachExtent(visit func(extent) error) error {
	const seekData, seekHole, longest = 3, 4, 4 << 20 // as on Linux and illumos
	for _, part := range f.Extents {
		if err := visit(part); err != nil {
			return err
		}
	}
	if f.source == "" || f.Size == 0 {
		return nil
	}
	in, err := os.Open(f.source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // removed meanwhile
	} else if err != nil {
		return err
	}
	defer in.Close()
	for at := int64(0); at < f.Size; {
		start, err := in.Seek(at, seekData)
		if errors.Is(err, unix.ENXIO) {
			return nil
		} else if err != nil {
			return err
		}
		end, err := in.Seek(start, seekHole)
		if err != nil {
			return err
		}
		data := make([]byte, min(end-start, longest))
		if _, err := in.ReadAt(data, start); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := visit(extent{start, data}); err != nil {
			return err
		}
		at = start + int64(len(data))
	}
	return nil
}

// isLoan reports whether path is the link by which a zone sees a delegated filesystem.
func isLoan(path string) bool {
	target, _ := os.Readlink(path)
	return strings.Contains(target, "/.sim/zfs/pools/")
}

// readTree lists the directories, files and symbolic links under top, parents
// first. Each path in mountpoints is another filesystem's, and reads as empty.
func readTree(top string, mountpoints map[string]bool) ([]file, error) {
	var files []file
	err := filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) && path != top {
			return nil // removed meanwhile
		} else if err != nil {
			return err
		}
		entry := file{Path: "." + path[len(top):], Mode: info.Mode()}
		isLink := info.Mode()&fs.ModeSymlink != 0
		switch {
		case mountpoints[path] || isLink && isLoan(path):
			files = append(files, file{Path: entry.Path, Mode: fs.ModeDir | 0o755})
			if info.IsDir() {
				return fs.SkipDir
			}
			return nil
		case info.Mode().IsRegular():
			entry.source, entry.Size, entry.Modified = path, info.Size(), info.ModTime()
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				entry.weight = uint64(stat.Blocks) * 512
			}
		case isLink:
			entry.Target, err = os.Readlink(path)
		case !info.IsDir():
			return nil
		}
		files = append(files, entry)
		return err
	})
	return files, err
}

// writeTree makes the directory top and the files in it.
func writeTree(top string, files []file) error {
	if err := os.MkdirAll(top, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, entry := range files {
		switch {
		case entry.Mode.IsDir():
			// The invoking user stands for root.
			err = errors.Join(root.MkdirAll(entry.Path, 0o755), root.Chmod(entry.Path, entry.Mode|0o700))
		case entry.Mode.IsRegular():
			err = entry.writeIn(root)
		default:
			err = root.Symlink(entry.Target, entry.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f file) writeIn(root *os.Root) error {
	out, err := root.Create(f.Path)
	if err != nil {
		return err
	}
	err = f.eachExtent(func(part extent) error {
		_, err := out.WriteAt(part.Data, part.Offset)
		return err
	})
	return errors.Join(err, out.Truncate(f.Size), out.Chmod(f.Mode), out.Close(), root.Chtimes(f.Path, f.Modified, f.Modified))
}

// emptyTree deletes all under dir but other filesystems, and the directories that lead to them.
func emptyTree(dir string, mountpoints map[string]bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if mountpoints[path] || isLoan(path) {
			continue
		}
		if entry.IsDir() {
			if err = errors.Join(err, os.Chmod(path, 0o755), emptyTree(path, mountpoints)); hasEntries(path) {
				continue
			}
		}
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// removeTree deletes a tree, even one with directories closed to their owner.
func removeTree(top string) error {
	if os.RemoveAll(top) == nil {
		return nil
	}
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(top)
}

// moveDir renames a directory. Unlike os.Rename, it replaces an empty one.
func moveDir(from, to string) error {
	if err := unix.Rename(from, to); err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return nil
}

func exists(path string) bool {
	var stat unix.Stat_t
	return unix.Lstat(path, &stat) == nil
}

func hasEntries(dir string) bool {
	open, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer open.Close()
	_, err = open.Readdirnames(1)
	return !errors.Is(err, io.EOF)
}
