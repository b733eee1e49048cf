// Package fileio holds the few ways of opening, reading and syncing files that several packages need and package os lacks.
package fileio

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadNoWait is O_RDONLY for a name that may be a FIFO's, which would otherwise wait for a writer.
const ReadNoWait = os.O_RDONLY | syscall.O_NONBLOCK

// ErrNotRegular means a folder, a FIFO, a device or a socket.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens a regular file for reading, with os.OpenFile or with an os.Root's.
func OpenRegular(open func(string, int, fs.FileMode) (*os.File, error), name string) (*os.File, fs.FileInfo, error) {
	file, err := open(name, ReadNoWait, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is %w", name, ErrNotRegular)
	}
	if err != nil {
		return nil, nil, cmp.Or(err, file.Close())
	}
	return file, info, nil
}

// Text decodes a file as people save it, with any byte-order mark and line ending.
func Text(data []byte) (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

// SyncFolder makes the changes to a folder's entries durable.
func SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}
