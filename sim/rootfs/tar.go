package rootfs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/sledctl/sledctl/sim/tool"
)

// Decompress goes by the content, and passes on what is not compressed.
func Decompress(in io.Reader) (*bufio.Reader, error) {
	buffered := bufio.NewReader(in)
	switch head, _ := buffered.Peek(6); {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		unzipped, err := gzip.NewReader(buffered)
		return bufio.NewReader(unzipped), err
	case bytes.HasPrefix(head, []byte("BZh")):
		return bufio.NewReader(bzip2.NewReader(buffered)), nil
	case bytes.HasPrefix(head, []byte("\xfd7zXZ")), bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return nil, tool.NotModelled("xz and zstd")
	}
	return buffered, nil
}

// Untar unpacks an archive's folders, files and links into dir.
func (r *Root) Untar(in io.Reader, dir string) error {
	for archive := tar.NewReader(in); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.extract(header, archive, dir); err != nil {
			return err
		}
	}
}

func (r *Root) extract(header *tar.Header, contents io.Reader, dir string) error {
	name, mode := path.Join(dir, path.Clean("/"+header.Name)), fs.FileMode(header.Mode).Perm()
	if header.Typeflag == tar.TypeDir {
		return r.MkdirAll(name, mode|0o700) // the invoking user stands for root
	}
	if err := r.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := r.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeSymlink:
		return r.Symlink(header.Linkname, name)
	case tar.TypeLink:
		return r.Link(path.Join(dir, path.Clean("/"+header.Linkname)), name)
	case tar.TypeReg:
		return r.Put(name, contents, mode|0o600)
	}
	return nil
}
