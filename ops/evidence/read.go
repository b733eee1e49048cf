// Package evidence owns the logs of zones: reading them from a root
// without ever leaving it, and keeping bounded copies once the root is gone. It
// knows nothing of records, and runs no command.
package evidence

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/internal/run"
)

// Limits of one collection of logs.
const (
	MaxFileBytes = 256 << 10
	MaxZoneBytes = 2 << 20
	maxFiles     = 10000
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

// ReadFrom returns the last limit bytes of what a regular file holds past from, in
// whole lines. Secrets are masked before that cut is made.
func ReadFrom(root *os.Root, name string, from, limit int64, secrets ...string) (Piece, error) {
	file, info, err := fileio.OpenRegular(root.OpenFile, name)
	if err != nil {
		return Piece{}, err
	}
	defer file.Close()
	if from > info.Size() {
		from = 0
	}
	// Reading from further back takes in the whole of a secret that the limit would cut.
	const escapedBytes = 6 // the most that escaping makes of one byte
	var lead int64
	for _, secret := range secrets {
		lead = max(lead, escapedBytes*int64(len(secret)))
	}
	start := max(from, info.Size()-limit-lead)
	raw, err := io.ReadAll(io.NewSectionReader(file, start, info.Size()-start))
	masked := []byte(run.Mask(string(raw), secrets))
	text := masked[max(0, int64(len(masked))-limit):]
	if start > from || len(text) < len(masked) {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return Piece{text, start - from + int64(len(masked)-len(text)), start + int64(len(raw))}, err
}

// serviceLogs lists a root's service logs, and reports whether those are all.
func serviceLogs(root *os.Root) (files []string, all bool, err error) {
	folder, err := root.OpenFile(logFolder, fileio.ReadNoWait, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, true, nil
	} else if err != nil {
		return nil, true, err
	}
	defer folder.Close()
	entries, err := folder.Readdirnames(maxFiles + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, true, err
	}
	slices.Sort(entries)
	for _, entry := range entries {
		if strings.HasSuffix(entry, ".log") {
			files = append(files, path.Join(logFolder, entry))
		}
	}
	return files, len(entries) <= maxFiles, nil
}

// Reader reads a zone's logs as one text, and each time only what is new.
type Reader struct {
	Zonepath string
	// BrandLogs are relative to the zonepath, as the brand's row has them. They come first.
	BrandLogs []string
	// First are the service logs that matter most, should the limits cut in. Only,
	// unless empty, is the one log to read. Both are relative to the root.
	First []string
	Only  string
	// Secrets are masked.
	Secrets []string

	offsets map[string]int64
}

// source is a log, and the folder that it may not lead out of.
type source struct {
	folder *os.Root
	file   string
}

// sources lists the logs to read. root is nil if the zone has none.
func (r *Reader) sources(zonepath, root *os.Root) (sources []source, all bool, err error) {
	seen := map[source]bool{}
	addIfThere := func(folder *os.Root, files ...string) {
		for _, file := range files {
			if s := (source{folder, file}); folder != nil && !seen[s] {
				if _, err := folder.Lstat(file); !errors.Is(err, fs.ErrNotExist) {
					sources, seen[s] = append(sources, s), true
				}
			}
		}
	}
	if r.Only != "" {
		addIfThere(root, r.Only)
		return sources, true, nil
	}
	for _, file := range r.BrandLogs {
		if inRoot, ok := strings.CutPrefix(file, "root/"); ok {
			addIfThere(root, inRoot)
		} else {
			addIfThere(zonepath, file)
		}
	}
	if root == nil {
		return sources, true, nil
	}
	files, all, err := serviceLogs(root)
	addIfThere(root, slices.Concat(r.First, files)...)
	return sources, all, err
}

// Next returns the logs' new lines under headings, and names what it cut. It may return
// both text and an error.
func (r *Reader) Next() (string, error) {
	zonepath, err := os.OpenRoot(r.Zonepath)
	if err != nil {
		return "", err
	}
	defer zonepath.Close()
	root, rootErr := zonepath.OpenRoot("root")
	if rootErr == nil {
		defer root.Close()
	}
	sources, all, err := r.sources(zonepath, root)
	if len(sources) == 0 || !errors.Is(rootErr, fs.ErrNotExist) {
		err = cmp.Or(rootErr, err)
	}
	var out strings.Builder
	if !all && r.offsets == nil {
		fmt.Fprintf(&out, "[sledctl: /%s has over %d files; the rest were not listed]\n", logFolder, maxFiles)
	}
	if r.offsets == nil {
		r.offsets = map[string]int64{}
	}
	began := time.Now()
	for _, s := range sources {
		room := int64(MaxZoneBytes - out.Len())
		if room > 0 && time.Since(began) <= timeBudget {
			r.read(&out, s, min(room, MaxFileBytes))
		} else if _, seen := r.offsets[s.file]; !seen {
			r.offsets[s.file] = 0
			out.WriteString(heading(s.file) + "[sledctl: cut, past the limit of size or time]\n")
		}
	}
	return out.String(), err
}

func (r *Reader) read(out *strings.Builder, s source, limit int64) {
	from, seen := r.offsets[s.file]
	piece, err := ReadFrom(s.folder, s.file, from, limit, r.Secrets...)
	r.offsets[s.file] = piece.End
	if err != nil && !seen {
		fmt.Fprintf(out, "%s[sledctl: not read: %v]\n", heading(s.file), err)
	}
	if err != nil || piece.End == from {
		return
	}
	out.WriteString(heading(s.file))
	if piece.Skipped > 0 {
		fmt.Fprintf(out, "[sledctl: %d earlier bytes cut]\n", piece.Skipped)
	}
	out.Write(piece.Text)
	if len(piece.Text) > 0 && !bytes.HasSuffix(piece.Text, []byte("\n")) {
		out.WriteByte('\n')
	}
}

const headingStart, headingEnd = "==> ", ".log <==\n"

func heading(file string) string {
	return headingStart + strings.TrimSuffix(path.Base(file), ".log") + headingEnd
}

// Pick returns the part of a saved text that Reader.Only would have given, or "".
func Pick(text, file string) string {
	var out strings.Builder
	picking := false
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, headingStart) && strings.HasSuffix(line, headingEnd) {
			picking = line == heading(file)
		}
		if picking {
			out.WriteString(line)
		}
	}
	return out.String()
}
