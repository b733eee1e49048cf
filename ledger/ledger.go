// Package ledger owns what sledctl remembers across reboots: a record for each
// zone, the datasets they share, and a history, kept in one bbolt file on each
// M.2. It checks, merges and heals those copies. It never looks at zones or
// pools, runs no command, and does not judge what a record means.
package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sledctl/sledctl/internal/watchdog"
)

// ErrUnusable matches every error that is due to the state of the ledger.
var ErrUnusable = errors.New("the ledger is unusable")

// These errors match ErrUnusable too.
var (
	ErrAbsent error = unusable("there is no ledger")
	ErrForked error = unusable("the ledger's copies have forked")
	ErrNewer  error = unusable("a newer sledctl wrote the ledger")
	ErrLocked error = unusable("the ledger is locked")
	ErrHung   error = unusable("the ledger is out of reach")
)

type unusable string

func (u unusable) Error() string { return string(u) }
func (unusable) Unwrap() error   { return ErrUnusable }

// Options say where a ledger lives.
type Options struct {
	// Paths are globs of folders, with or without a trailing /ledger.db. The last
	// element need not exist.
	Paths []string
	// LockFile is in a folder that exists, and the same for every process.
	LockFile string
	// HistoryLimit is the most events kept of each kind; zero means DefaultHistoryLimit.
	HistoryLimit int
	// DiskDeadline is how long a disk may take to answer; zero means DefaultDiskDeadline.
	DiskDeadline time.Duration
}

// DefaultDiskDeadline applies unless Options say otherwise.
const DefaultDiskDeadline = 5 * time.Second

// Ledger is a handle on all the copies. It keeps no file open between calls and
// is safe for concurrent use.
type Ledger struct {
	options  Options
	watchdog *watchdog.Watchdog
	// turn is held by the one goroutine that may lock and load the files.
	turn   chan struct{}
	latest atomic.Pointer[view]

	queueMutex sync.Mutex
	queue      []*request
}

// State is the ledger at one instant. Nothing in it may be changed.
type State struct {
	ID         ID
	Host       HostKind
	Format     int
	Generation uint64
	Records    map[string]*Record
	Shared     map[string]Shared
	Copies     []Copy
	Forked     bool
	// Disputed names the records whose intent differs across a fork. Records holds
	// one side's version of each.
	Disputed map[string]bool
}

// Whole reports whether every copy was read, so that none can hold later intent.
// A file that is missing from its disk holds none.
func (s *State) Whole() bool {
	return !slices.ContainsFunc(s.Copies, func(c Copy) bool { return c.Health == Away || c.Health == Hung || c.Unread })
}

// Copy is the condition of one file.
type Copy struct {
	Path       string `json:"path"`
	Health     Health `json:"health"`
	Generation uint64 `json:"generation"`
	Detail     string `json:"detail,omitempty"`
	// Unread marks a damaged copy whose records cannot be read.
	Unread bool `json:"-"`
}

// Health is one word for a copy's condition.
type Health string

// The conditions of a copy.
const (
	Good       Health = "good"       // holds everything
	Stale      Health = "stale"      // lacks something that another copy holds
	Damaged    Health = "damaged"    // cannot be read whole, or fails a check
	Missing    Health = "missing"    // its folder's parent is there, the file is not
	Away       Health = "away"       // its M.2 is not there
	Hung       Health = "hung"       // its disk does not answer
	Unwritable Health = "unwritable" // can be read, but takes no write
	Foreign    Health = "foreign"    // belongs to another ledger
	Newer      Health = "newer"      // has a later format than this program knows
	Forked     Health = "forked"     // is one side of a fork
)

// New returns a handle. It does no I/O.
func New(options Options) *Ledger {
	options.HistoryLimit = cmp.Or(max(options.HistoryLimit, 0), DefaultHistoryLimit)
	dog := &watchdog.Watchdog{Deadline: cmp.Or(options.DiskDeadline, DefaultDiskDeadline), Notes: options.LockFile}
	return &Ledger{options: options, watchdog: dog, turn: make(chan struct{}, 1)}
}

// NewID returns a fresh random ID.
func NewID() ID {
	var random [16]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return ID(hex.EncodeToString(random[:]))
}

// Read returns the state and writes to no copy. While no file has changed it
// takes no lock and returns the same pointer.
func (l *Ledger) Read(ctx context.Context) (*State, error) {
	v, err := l.current(ctx, readRecords)
	if err != nil {
		return nil, err
	}
	return v.state, nil
}

// current returns a usable view, the latest one if no file has changed.
func (l *Ledger) current(ctx context.Context, depth depth) (*view, error) {
	if v := l.latest.Load(); v != nil && v.err == nil && (depth < readAll || v.hasHistory()) && l.isCurrent(ctx, v) {
		return v, nil
	}
	v, err := l.look(ctx, depth)
	if err != nil {
		return nil, err
	}
	return v, v.err
}

// isCurrent reports whether the files are still those of the view.
func (l *Ledger) isCurrent(ctx context.Context, v *view) bool {
	return slices.EqualFunc(v.files, l.files(ctx), func(f *file, path string) bool {
		if f.path != path || f.isHung() && l.isFenced(path) {
			return f.path == path
		}
		now, err := watchdog.Do(ctx, l.watchdog, folderOf(path), func(*watchdog.Pulse) stamp { return stampOf(path) })
		return err == nil && now == f.stamp || err != nil && f.isHung()
	})
}

// Names returns the records' names, sorted, without decoding any. It is meant for
// shell completion: of copies that differ, it lists the one furthest ahead.
func (l *Ledger) Names(ctx context.Context) ([]string, error) {
	v, err := l.look(ctx, readNames)
	if err != nil {
		return nil, err
	}
	files := v.files
	id, err := identify(files)
	if err != nil {
		return nil, err
	}
	var contents []*content
	for _, f := range files {
		if f.holds(id) {
			contents = append(contents, f.content)
		}
	}
	return slices.Sorted(maps.Keys(slices.MaxFunc(contents, compareAdvance).records)), nil
}

// Verify checks every copy afresh, history included. It returns their condition
// even when the ledger is unusable.
func (l *Ledger) Verify(ctx context.Context) ([]Copy, error) {
	v, err := l.look(ctx, readAfresh)
	if err != nil {
		return nil, err
	}
	return slices.Clone(v.copies), v.err
}

// look loads the copies under the shared lock.
func (l *Ledger) look(ctx context.Context, depth depth) (*view, error) {
	s, err := l.begin(ctx, shared, depth)
	if err != nil {
		return nil, err
	}
	defer s.end()
	return s.view, nil
}

// publish makes the view of files the latest.
func (l *Ledger) publish(files []*file) *view {
	old := l.latest.Load()
	if old != nil && slices.Equal(old.files, files) {
		return old
	}
	v := newView(files)
	if old != nil && v.showsSameAs(old) {
		v.state = old.state
	}
	l.latest.Store(v)
	return v
}
