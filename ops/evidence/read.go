// Package evidence owns the service logs of zones: reading them from a root
// without ever leaving it, and keeping bounded copies once the root is gone. It
// knows nothing of records, and runs no command.
package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Limits of one collection of logs.
const (
	MaxFileBytes = 256 << 10
	MaxZoneBytes = 2 << 20
	maxFiles     = 512
	timeBudget   = 2 * time.Second

	logFolder = "var/svc/log"
)

// OpenRoot opens a zone's root so that no path or symlink leads out of it.
func OpenRoot(zonepath string) (*os.Root, error) {
	outer, err := os.OpenRoot(zonepath)
	if err != nil {
		return nil, err
	}
	defer outer.Close()
	return outer.OpenRoot("root")
}

// Piece is part of a log.
type Piece struct {
	Text []byte
	// Skipped bytes precede it; End is where the next piece would start.
	Skipped, End int64
}

// ReadFrom gives the last limit bytes of what a regular file holds past from.
func ReadFrom(root *os.Root, name string, from, limit int64) (Piece, error) {
	// Opening a FIFO that a zone planted would otherwise block.
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Piece{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Piece{}, err
	}
	if !info.Mode().IsRegular() {
		return Piece{}, fmt.Errorf("%s is not a regular file", name)
	}
	if from > info.Size() {
		from = 0
	}
	start := max(from, info.Size()-limit)
	text, err := io.ReadAll(io.NewSectionReader(file, start, info.Size()-start))
	end := start + int64(len(text))
	if start > from {
		// Half a line could hold half a secret, which no mask would match.
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return Piece{text, end - from - int64(len(text)), end}, err
}

// Files lists a root's service logs, those in first before the rest.
func Files(root *os.Root, first []string) ([]string, error) {
	folder, err := root.OpenFile(logFolder, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.Readdirnames(maxFiles)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.Sort(entries)
	files := slices.DeleteFunc(slices.Clone(first), func(file string) bool {
		_, err := root.Lstat(file)
		return err != nil
	})
	for _, entry := range entries {
		if file := path.Join(logFolder, entry); strings.HasSuffix(entry, ".log") && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files, nil
}

// Reader reads a root's logs as one text, and each time only what is new.
type Reader struct {
	Zonepath string
	// First are the logs that matter most, should the limits cut in.
	First []string

	offsets map[string]int64
}

// Next gives the logs' new lines under headings, and says what it cut.
func (r *Reader) Next() (string, error) {
	root, err := OpenRoot(r.Zonepath)
	if err != nil {
		return "", err
	}
	defer root.Close()
	files, err := Files(root, r.First)
	if r.offsets == nil {
		r.offsets = map[string]int64{}
	}
	var out strings.Builder
	began := time.Now()
	for i, file := range files {
		room := int64(MaxZoneBytes - out.Len())
		if room <= 0 || time.Since(began) > timeBudget {
			fmt.Fprintf(&out, "[sledctl: %d more logs cut, past the limit of size or time]\n", len(files)-i)
			break
		}
		from, seen := r.offsets[file]
		piece, err := ReadFrom(root, file, from, min(room, MaxFileBytes))
		r.offsets[file] = piece.End
		if err != nil && !seen {
			fmt.Fprintf(&out, "==> %s <==\n[sledctl: not read: %v]\n", path.Base(file), err)
		}
		if err != nil || piece.End == from {
			continue
		}
		fmt.Fprintf(&out, "==> %s <==\n", path.Base(file))
		if piece.Skipped > 0 {
			fmt.Fprintf(&out, "[sledctl: %d earlier bytes cut]\n", piece.Skipped)
		}
		out.Write(piece.Text)
		if !bytes.HasSuffix(piece.Text, []byte("\n")) {
			out.WriteByte('\n')
		}
	}
	return out.String(), err
}
