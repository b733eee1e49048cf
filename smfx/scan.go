package smfx

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/sledctl/sledctl/internal/fileio"
)

// Limits on what is read from one root.
const (
	maxFileBytes  = 4 << 20
	maxTotalBytes = 64 << 20
	maxEntries    = 20_000
	maxDepth      = 32
)

// scanner reads a root's files, which the zone controls, within the limits.
type scanner struct {
	root           *os.Root
	bytes, entries int
}

// manifests returns the manifests below dir in the order of their import: subfolders only, and site last.
func (s *scanner) manifests(dir string, depth int) ([]bundle, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("%q: the manifest folders nest deeper than the limit of %d", dir, maxDepth)
	}
	entries, err := s.list(dir)
	if err != nil {
		return nil, err
	}
	rank := func(entry fs.DirEntry) int {
		if depth == 0 && entry.Name() == "site" {
			return 1
		}
		return 0
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.Name(), b.Name())) })

	var manifests []bundle
	for _, entry := range entries {
		var found []bundle
		switch name := path.Join(dir, entry.Name()); {
		case entry.IsDir():
			found, err = s.manifests(name, depth+1)
		case depth > 0 && strings.HasSuffix(name, ".xml"):
			var b bundle
			if b, err = s.bundle(name); b.Type == "manifest" {
				found = []bundle{b}
			}
		}
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, found...)
	}
	return manifests, nil
}

func (s *scanner) list(dir string) ([]fs.DirEntry, error) {
	file, err := s.open(dir, fs.ModeDir)
	if file == nil {
		return nil, err
	}
	defer file.Close()
	entries, err := file.ReadDir(maxEntries - s.entries + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if s.entries += len(entries); s.entries > maxEntries {
		return nil, fmt.Errorf("%q: the manifest folders have more entries than the limit of %d", dir, maxEntries)
	}
	return entries, nil
}

// bundle reads a file. The result is zero if there is no regular file or it is not a bundle.
func (s *scanner) bundle(name string) (bundle, error) {
	file, err := s.open(name, 0)
	if file == nil {
		return bundle{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return bundle{}, err
	}
	if s.bytes += len(text); len(text) > maxFileBytes || s.bytes > maxTotalBytes {
		return bundle{}, fmt.Errorf("%q: SMF files are limited to %d MiB each and %d MiB in all", name, maxFileBytes>>20, maxTotalBytes>>20)
	}
	if b, err := parseBundle(text); err == nil {
		b.file = name
		return b, nil
	}
	return bundle{}, nil
}

// open returns no file and no error if the root has nothing of that kind by that name, as when a link dangles or
// leads outside. A failure to read what is there is an error.
func (s *scanner) open(name string, kind fs.FileMode) (*os.File, error) {
	file, err := s.root.OpenFile(name, fileio.ReadNoWait, 0)
	if err != nil {
		errno, fromSystem := errors.AsType[syscall.Errno](err)
		absent := []syscall.Errno{syscall.ENOENT, syscall.ENOTDIR, syscall.ELOOP, syscall.ENXIO, syscall.EOPNOTSUPP}
		if errors.Is(err, fs.ErrClosed) || fromSystem && !slices.Contains(absent, errno) {
			return nil, err
		}
		return nil, nil
	}
	info, err := file.Stat()
	if err != nil || info.Mode().Type() != kind {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
