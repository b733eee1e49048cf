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
)

// ErrUnusable matches every error that is due to the state of the ledger.
var ErrUnusable = errors.New("the ledger is unusable")

// These errors match ErrUnusable too.
var (
	ErrAbsent error = unusable("there is no ledger")
	ErrForked error = unusable("the ledger's copies have forked")
	ErrNewer  error = unusable("a newer sledctl wrote the ledger")
	ErrLocked error = unusable("the ledger is locked")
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
	// HistoryLimit is the most events kept; zero means DefaultHistoryLimit.
	HistoryLimit int
}

// Ledger is a handle on all the copies. It keeps no file open between calls and
// is safe for concurrent use.
type Ledger struct {
	options Options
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

// Copy is the condition of one file.
type Copy struct {
	Path       string `json:"path"`
	Health     Health `json:"health"`
	Generation uint64 `json:"generation"`
	Detail     string `json:"detail,omitempty"`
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
	Unwritable Health = "unwritable" // can be read, but takes no write
	Foreign    Health = "foreign"    // belongs to another ledger
	Newer      Health = "newer"      // has a later format than this program knows
	Forked     Health = "forked"     // is one side of a fork
)

// New returns a handle. It does no I/O.
func New(options Options) *Ledger {
	options.HistoryLimit = cmp.Or(max(options.HistoryLimit, 0), DefaultHistoryLimit)
	return &Ledger{options: options, turn: make(chan struct{}, 1)}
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
	if v := l.latest.Load(); v != nil && v.err == nil && v.isCurrent(l.files()) {
		return v.state, nil
	}
	v, err := l.look(ctx, readRecords)
	if err != nil {
		return nil, err
	}
	return v.state, v.err
}

// Names returns the records' names, sorted, without decoding any. It is meant for
// shell completion: of copies that differ, it lists the one furthest ahead.
func (l *Ledger) Names(ctx context.Context) ([]string, error) {
	release, err := l.acquire(ctx, shared)
	if err != nil {
		return nil, err
	}
	defer release()
	files := loadFiles(l.files(), readNames, nil)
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
	release, err := l.acquire(ctx, shared)
	if err != nil {
		return nil, err
	}
	defer release()
	return l.survey(depth), nil
}

// survey loads what has changed since the latest view. The caller holds the lock.
func (l *Ledger) survey(depth depth) *view {
	var known []*file
	if v := l.latest.Load(); v != nil {
		known = v.files
	}
	return l.publish(loadFiles(l.files(), depth, known))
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
