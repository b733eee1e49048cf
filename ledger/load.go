package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/watchdog"
)

// depth says how much of a file to read.
type depth int

const (
	readNames   depth = iota // check the records, and decode none
	readRecords              // all but the history
	readAll                  // every page in use, unless that was done lately
	readAfresh               // every page in use
)

// checkLife is how long a check of every page is trusted while the file looks the
// same. Decay changes no timestamp.
const checkLife = time.Second

// leastRoom is the free space without which a disk counts as full. ZFS needs room
// even to overwrite.
const leastRoom = 256 << 10

// stamp is what can be learnt of a file cheaply. Any commit changes it.
type stamp struct {
	// absence is Missing or Away if there is no file.
	absence Health
	// unopenable and unwritable are the system's reasons.
	unopenable, unwritable string
	inode                  uint64
	size, modified         int64
	metas                  metaPages
}

// file is one place as it was loaded. It never changes once it is in a view.
type file struct {
	path  string
	stamp stamp
	// checked is when every page was last read.
	checked time.Time
	// head is nil if not even that can be read.
	head *head
	// content is nil unless the records are intact and known to be the latest.
	content *content
	// doubtful has intact records that may be one commit old.
	doubtful *content
	// damage beside a content lies outside the records.
	damage error
	// refusal is why the last write failed.
	refusal error
}

func (f *file) exists() bool     { return f.stamp.absence == "" }
func (f *file) isHung() bool     { return errors.Is(f.damage, watchdog.ErrHung) }
func (f *file) isNewer() bool    { return errors.Is(f.damage, ErrNewer) }
func (f *file) holds(id ID) bool { return f.content != nil && f.content.ID == id }

// openStamped returns a nil file if there is none to read. It creates nothing.
func openStamped(path string) (*os.File, stamp) {
	handle, info, err := fileio.OpenRegular(os.OpenFile, path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		if isFolder(filepath.Dir(filepath.Dir(path))) {
			return nil, stamp{absence: Missing}
		}
		return nil, stamp{absence: Away}
	}
	if errors.Is(err, fileio.ErrNotRegular) {
		err = fileio.ErrNotRegular // whoever reports it names the copy
	}
	if err != nil {
		return nil, stamp{unopenable: err.Error()}
	}
	s := stamp{size: info.Size(), modified: info.ModTime().UnixNano()}
	if system, ok := info.Sys().(*syscall.Stat_t); ok {
		s.inode = system.Ino
	}
	if err := checkWritable(path); err != nil {
		s.unwritable = err.Error()
	}
	for i := range s.metas {
		_, _ = handle.ReadAt(s.metas[i][:], int64(i)*pageSize) // what is not read fails its checksum
	}
	return handle, s
}

// checkWritable tells, without writing, why a file or folder would take no write.
func checkWritable(path string) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return err
	}
	free, err := host.FreeBytes(path)
	if err == nil && free < leastRoom {
		return syscall.ENOSPC
	}
	return err
}

func stampOf(path string) stamp {
	handle, s := openStamped(path)
	if handle != nil {
		handle.Close()
	}
	return s
}

// loadFiles reuses each known file that has not changed, and each entry already
// decoded from any file. It does not touch those that are fenced.
func (l *Ledger) loadFiles(ctx context.Context, paths []string, depth depth, known []*file, fenced []string) []*file {
	files := make([]*file, 0, len(paths))
	for _, path := range paths {
		if slices.Contains(fenced, path) || l.isOverdue(path) && l.isFenced(path) {
			files = append(files, hungFile(path))
			continue
		}
		known := slices.Concat(known, files)
		f, err := watchdog.Do(ctx, l.watchdog, folderOf(path), func(pulse *watchdog.Pulse) *file { return loadFile(path, depth, known, pulse) })
		if err != nil {
			f = hungFile(path)
		}
		files = append(files, f)
	}
	return files
}

// hungFile is like one that cannot be opened: it may be sound, and ahead.
func hungFile(path string) *file {
	return &file{path: path, stamp: stamp{unopenable: watchdog.ErrHung.Error()}, damage: watchdog.ErrHung}
}

func loadFile(path string, depth depth, known []*file, pulse *watchdog.Pulse) *file {
	handle, s := openStamped(path)
	if handle != nil {
		defer handle.Close()
	}
	r := reader{depth: depth, pulse: pulse}
	for _, k := range known {
		deepEnough := depth < readAll || depth == readAll && time.Since(k.checked) < checkLife
		if k.path == path && k.stamp == s && (deepEnough || handle == nil) {
			return k
		}
		if k.content != nil {
			r.knownRecords = append(r.knownRecords, k.content.records)
			r.knownShared = append(r.knownShared, k.content.shared)
		}
	}
	f := &file{path: path, stamp: s}
	if depth >= readAll {
		f.checked = time.Now()
	}
	if handle != nil {
		f.damage = r.fill(f, pulse.Reader(handle))
	} else if f.exists() {
		f.damage = errors.New(s.unopenable)
	}
	return f
}

// reader turns one file's pages into a content.
type reader struct {
	depth        depth
	pulse        *watchdog.Pulse
	knownRecords []table[Record]
	knownShared  []table[Shared]
	walker       *walker
	buckets      map[string][]byte
}

// fill sets as much of f as can be trusted, and returns the damage it found.
func (r *reader) fill(f *file, handle io.ReaderAt) error {
	m, bothMetas, err := f.stamp.metas.newest()
	if err != nil {
		return err
	}
	if m.version != boltVersion || m.pageSize != pageSize {
		return fmt.Errorf("%w: bbolt version %d with pages of %d bytes", ErrNewer, m.version, m.pageSize)
	}
	r.walker = newWalker(handle, f.stamp.size, m)
	var damage error
	r.buckets, damage = r.walker.buckets() // the checksums tell whether this touched the records
	c := &content{}
	if err := r.readHead(c); err != nil {
		return err
	}
	f.head = &c.head
	if err := r.readState(c); err != nil {
		return err
	}
	if uint64(f.stamp.size/pageSize) < m.pages {
		damage = errors.New("the file is cut short")
	}
	if r.depth >= readAll {
		damage = cmp.Or(damage, r.readHistory(c), r.walker.checkFreelist())
	}
	if !bothMetas {
		f.doubtful = c
		return errors.New("a meta page is invalid, so its last change may be lost; `sledctl ledger repair --from` this file accepts that")
	}
	f.content = c
	if damage != nil {
		return fmt.Errorf("the records are intact, but %w", damage)
	}
	return nil
}

// each visits the values of a bucket that match their checksums.
func (r *reader) each(bucket string, visit func(key []byte, value sealed)) error {
	err := r.walker.each(r.buckets[bucket], func(key, value []byte) error {
		if !sealed(value).intact(bucket, key) {
			return errors.New("a value fails its checksum")
		}
		visit(key, value)
		return nil
	})
	if err != nil {
		return fmt.Errorf("in the %s, %w", bucket, err)
	}
	return nil
}

// sole returns the value of soleKey, and that of removedKey if there is one.
func (r *reader) sole(bucket string) (found, removed sealed, err error) {
	err = r.each(bucket, func(key []byte, value sealed) {
		if string(key) == removedKey {
			removed = bytes.Clone(value)
		} else {
			found = bytes.Clone(value)
		}
	})
	if err == nil && found == nil {
		err = fmt.Errorf("the %s is missing", bucket)
	}
	return found, removed, err
}

func (r *reader) readHead(c *content) (err error) {
	c.sealedHead, _, err = r.sole(headBucket)
	if c.sealedHead != nil && c.sealedHead.word() > Format {
		return fmt.Errorf("%w: it has format %d, and this one reads up to %d", ErrNewer, c.sealedHead.word(), Format)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(c.sealedHead.body(), &c.head)
}

func (r *reader) readState(c *content) error {
	value, removed, err := r.sole(lineageBucket)
	if err != nil {
		return err
	}
	c.lineage = lineage(value)
	if removed != nil {
		c.removed = decodeRemovals(removed.body())
	}
	if c.records, err = readTable(r, recordsBucket, r.knownRecords); err != nil {
		return err
	}
	if c.shared, err = readTable(r, sharedBucket, r.knownShared); err != nil {
		return err
	}
	if c.total() != c.Sum {
		return errors.New("the records do not add up to their checksum")
	}
	return nil
}

func readTable[T Record | Shared](r *reader, bucket string, known []table[T]) (table[T], error) {
	found := table[T]{}
	var undecoded []*entry[T]
	err := r.each(bucket, func(key []byte, value sealed) {
		for _, t := range known {
			if e := t[string(key)]; e != nil && e.sum() == value.sum() {
				found[string(key)] = e
				return
			}
		}
		if r.depth == readNames {
			value = value[:wordSize]
		}
		e := &entry[T]{sealed: bytes.Clone(value)}
		found[string(key)] = e
		undecoded = append(undecoded, e)
	})
	if err != nil || r.depth == readNames {
		return found, err
	}
	defer r.pulse.Compute()()
	var decoders errgroup.Group
	for share := range slices.Chunk(undecoded, max(32, len(undecoded)/runtime.GOMAXPROCS(0)+1)) {
		decoders.Go(func() error {
			for _, e := range share {
				if err := unmarshal(e.body(), &e.value); err != nil {
					return fmt.Errorf("in the %s, %w", bucket, err)
				}
			}
			return nil
		})
	}
	return found, decoders.Wait()
}

func (r *reader) readHistory(c *content) error {
	h := &history{}
	err := r.each(historyBucket, func(key []byte, value sealed) {
		if len(key) == wordSize {
			h.events = append(h.events, newStoredEvent(stored.Uint64(key), bytes.Clone(value)))
		}
	})
	if err == nil && h.total() != c.HistorySum {
		err = errors.New("the history does not add up to its checksum")
	}
	if err != nil { // a bad pointer may have led to pages of earlier commits
		slices.SortStableFunc(h.events, compareSeq)
		h.events = slices.CompactFunc(h.events, func(a, b storedEvent) bool { return a.seq == b.seq })
		h.torn = true
	}
	c.history = h
	return err
}
