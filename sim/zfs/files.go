package zfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// file is one entry of a dataset's contents. Data is a symbolic link's target.
type file struct {
	Path string
	Mode fs.FileMode
	Data []byte
}

// readTree reads the directories, files and symbolic links under top, parents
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
		switch {
		case mountpoints[path]:
			files = append(files, file{Path: entry.Path, Mode: fs.ModeDir | 0o755})
			if info.IsDir() {
				return fs.SkipDir
			}
			return nil
		case info.Mode().IsRegular():
			entry.Data, err = os.ReadFile(path)
		case info.Mode()&fs.ModeSymlink != 0:
			var target string
			target, err = os.Readlink(path)
			entry.Data = []byte(target)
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
			err = root.MkdirAll(entry.Path, 0o755)
		case entry.Mode.IsRegular():
			err = root.WriteFile(entry.Path, entry.Data, 0o644)
		default:
			err = root.Symlink(string(entry.Data), entry.Path)
		}
		if entry.Mode.IsDir() {
			entry.Mode |= 0o700 // the invoking user stands for root
		}
		if err == nil && entry.Mode&fs.ModeSymlink == 0 {
			err = root.Chmod(entry.Path, entry.Mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
