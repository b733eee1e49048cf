// Package layer builds and unpacks the omicron1 brand's archives: gzipped tars
// with oxide.json, and files under root/. It knows nothing of zones.
package layer

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// Kind is an archive's type, as oxide.json gives it.
type Kind string

// The kinds of archive.
const (
	Layer    Kind = "layer"
	Baseline Kind = "baseline"
)

const metadataName = "oxide.json"

type metadata struct {
	Version string `json:"v"`
	Kind    Kind   `json:"t"`
}

// Entry is something to put in an archive, by its path below the zone's root.
type Entry struct {
	header   tar.Header
	contents string
}

// File is a regular file.
func File(name, contents string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(contents))}, contents}
}

// Dir is a directory.
func Dir(name string) Entry {
	return Entry{header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

// Symlink is a symbolic link.
func Symlink(name, target string) Entry {
	return Entry{header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}}
}

// Build makes an archive, adding the entries' parent directories. The same
// entries, in any order, give the same bytes.
func Build(kind Kind, entries []Entry) ([]byte, error) {
	about, err := json.Marshal(metadata{Version: "1", Kind: kind})
	if err != nil {
		return nil, err
	}
	byName := map[string]Entry{metadataName: File(metadataName, string(about)), "root": Dir("root")}
	for _, entry := range entries {
		name := path.Join("root", path.Clean("/"+entry.header.Name))
		entry.header.Name = name
		byName[name] = entry
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			if _, present := byName[parent]; !present {
				byName[parent] = Dir(parent)
			}
		}
	}
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	writer := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		entry := byName[name]
		if err := writer.WriteHeader(&entry.header); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(writer, entry.contents); err != nil {
			return nil, err
		}
	}
	err = errors.Join(writer.Close(), zipper.Close())
	return archive.Bytes(), err
}

// Unpack checks that the archive is of the given kind, then unpacks it into root.
func Unpack(archive string, kind Kind, root *os.Root) error {
	var about *metadata
	err := walk(archive, func(header *tar.Header, contents io.Reader) error {
		if path.Clean(header.Name) != metadataName || header.Typeflag != tar.TypeReg {
			return nil
		}
		about = new(metadata)
		if err := json.NewDecoder(contents).Decode(about); err != nil {
			return fmt.Errorf("parsing %q: %w", metadataName, err)
		}
		return fs.SkipAll
	})
	switch {
	case err != nil && !errors.Is(err, fs.SkipAll):
		return err
	case about == nil:
		return fmt.Errorf("could not find metadata file, %q, in archive", metadataName)
	case about.Version != "1":
		return fmt.Errorf("unexpected metadata version %s", about.Version)
	case about.Kind != kind:
		return fmt.Errorf("image is not a %s", kind)
	}
	return walk(archive, func(header *tar.Header, contents io.Reader) error { return extract(root, header, contents) })
}

func walk(archive string, visit func(*tar.Header, io.Reader) error) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return fmt.Errorf("reading %q: %w", archive, err)
	}
	reader := tar.NewReader(unzipped)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading %q: %w", archive, err)
		}
		if err := visit(header, reader); err != nil {
			return err
		}
	}
}

func extract(root *os.Root, header *tar.Header, contents io.Reader) error {
	name, underRoot := strings.CutPrefix(path.Clean(header.Name), "root/")
	if !underRoot {
		return nil
	}
	mode := fs.FileMode(header.Mode).Perm()
	if existing, err := root.Lstat(name); err == nil {
		if existing.IsDir() && header.Typeflag == tar.TypeDir {
			return nil
		}
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		// Without root, a directory that its owner cannot write could be neither filled nor removed.
		return root.Mkdir(name, mode|0o700)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return root.Link(strings.TrimPrefix(path.Clean(header.Linkname), "root/"), name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode|0o400)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, contents)
		return errors.Join(err, file.Close())
	default:
		return fmt.Errorf("unsupported entry type %q for %q", header.Typeflag, header.Name)
	}
}
