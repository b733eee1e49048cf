package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/host"
)

// Limits of what one folder keeps. The earliest copies go first, whatever the clock says.
const (
	MaxTotalBytes = 64 << 20
	MaxCopies     = 2000
	MaxPerZone    = 5
	// Reserve is the free space that saving leaves to the ledger beside it.
	Reserve = 128 << 20
)

// Store is the saved logs in some folders, one on each M.2.
type Store []string

// Copy is the logs of one root.
type Copy struct {
	Path string
	// Seq orders copies; the clock cannot.
	Seq  uint64
	Root uint64
	Zone string
}

// Of returns a zone's copies, newest first.
func (s Store) Of(zone string) []Copy {
	return slices.DeleteFunc(s.all(), func(c Copy) bool { return c.Zone != zone })
}

func (s Store) all() []Copy {
	var copies []Copy
	for _, dir := range s {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			parts := strings.SplitN(entry.Name(), "-", 3)
			if len(parts) != 3 {
				continue
			}
			seq, seqErr := strconv.ParseUint(parts[0], 10, 64)
			root, rootErr := strconv.ParseUint(parts[1], 16, 64)
			if zone, ok := strings.CutSuffix(parts[2], ".log"); ok && seqErr == nil && rootErr == nil {
				copies = append(copies, Copy{filepath.Join(dir, entry.Name()), seq, root, zone})
			}
		}
	}
	slices.SortFunc(copies, func(a, b Copy) int { return cmp.Compare(b.Seq, a.Seq) })
	return copies
}

// Save keeps the logs of the root with that GUID in the first folder that has
// room, unless they are kept already. read is not called in that case.
// It returns the other zones whose copies had to make room.
func (s Store) Save(zone string, root uint64, read func() (string, error)) (dropped []string, _ error) {
	copies := s.all()
	if slices.ContainsFunc(copies, func(c Copy) bool { return c.Zone == zone && c.Root == root }) {
		return nil, nil
	}
	text, err := read()
	if text == "" {
		return nil, err
	}
	seq := uint64(1)
	if len(copies) > 0 {
		seq = copies[0].Seq + 1
	}
	dropped = prune(copies, zone, int64(len(text)))
	var errs []error
	for _, dir := range s {
		if err = write(filepath.Join(dir, fmt.Sprintf("%d-%x-%s.log", seq, root, zone)), text); err == nil {
			return dropped, nil
		}
		errs = append(errs, err)
	}
	return dropped, errors.Join(errs...)
}

func write(file, text string) error {
	dir := filepath.Dir(file)
	// Not MkdirAll: a missing parent is an M.2 that has gone.
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	free, err := host.FreeBytes(dir)
	if err != nil {
		return err
	}
	if free < Reserve+uint64(len(text)) {
		return fmt.Errorf("%s has only %d MiB free, which is left to the ledger", dir, free>>20)
	}
	if err = os.WriteFile(file, []byte(text), 0o600); err != nil {
		_ = os.Remove(file)
	}
	return err
}

// prune makes room for one more copy of that size.
func prune(newestFirst []Copy, zone string, total int64) (dropped []string) {
	count, ofZone := 1, 1
	for _, c := range newestFirst {
		info, err := os.Stat(c.Path)
		if err != nil {
			continue
		}
		if c.Zone == zone {
			ofZone++
		}
		if count >= MaxCopies || total+info.Size() > MaxTotalBytes || c.Zone == zone && ofZone > MaxPerZone {
			if os.Remove(c.Path) == nil && c.Zone != zone {
				dropped = append(dropped, c.Zone)
			}
			continue
		}
		count, total = count+1, total+info.Size()
	}
	return dropped
}
