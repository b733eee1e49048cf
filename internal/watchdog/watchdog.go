// Package watchdog gives file I/O a deadline. A call on a hung disk cannot be
// interrupted, so it runs on a goroutine that can be left behind.
package watchdog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/gofrs/flock"
)

// ErrHung means that a disk did not answer in time, now or to a call that is still waiting.
var ErrHung = errors.New("its disk does not answer")

// Watchdog watches places, each on one disk, and remembers those that hung.
type Watchdog struct {
	// Deadline is how long one system call may take.
	Deadline time.Duration
	// Notes, unless empty, starts the names of files that tell other processes of a hang.
	Notes string

	// waiting has each place with a call that was left behind.
	waiting sync.Map
}

// Brief is the deadline at a place that hung before, and after a cancellation.
func (w *Watchdog) Brief() time.Duration { return w.Deadline / briefShare }

const briefShare = 10

// Note names a file about a place.
func (w *Watchdog) Note(place, kind string) string {
	return fmt.Sprintf("%s.%016x.%s", w.Notes, xxhash.Sum64String(place), kind)
}

// Pulse is how long work shows that it is not stuck.
type Pulse struct {
	beats     atomic.Uint64
	computing atomic.Bool
}

// Beat restarts the deadline.
func (p *Pulse) Beat() { p.beats.Add(1) }

// Compute suspends the deadline until done is called.
func (p *Pulse) Compute() (done func()) {
	p.computing.Store(true)
	return func() { p.Beat(); p.computing.Store(false) }
}

// Reader beats at each read.
func (p *Pulse) Reader(file io.ReaderAt) io.ReaderAt { return beatingReader{file, p} }

type beatingReader struct {
	io.ReaderAt
	pulse *Pulse
}

func (r beatingReader) ReadAt(into []byte, offset int64) (int, error) {
	r.pulse.Beat()
	return r.ReaderAt.ReadAt(into, offset)
}

// Do returns the result of work, or ErrHung. Work that is left behind may still
// finish, so it must share nothing with the caller. While it waits no other work
// starts at that place, since each would be one more thread that cannot end.
func Do[T any](ctx context.Context, w *Watchdog, place string, work func(*Pulse) T) (T, error) {
	var none T
	stuck, hungBefore := w.recall(place)
	if stuck {
		return none, ErrHung
	}
	var pulse Pulse
	result := make(chan T, 1)
	go func() { result <- work(&pulse) }()

	ticker := time.NewTicker(w.Brief())
	defer ticker.Stop()
	// Counting ticks keeps a process that was stopped or starved from blaming the disk.
	for quiet, seen := 0, uint64(0); ; {
		select {
		case value := <-result:
			if hungBefore {
				_ = os.Remove(w.Note(place, "hung")) // if it stays, the deadline is only shorter
			}
			return value, nil
		case <-ticker.C:
		}
		if beats := pulse.beats.Load(); beats != seen || pulse.computing.Load() {
			quiet, seen = 0, beats
		} else if quiet++; len(result) == 0 && (quiet >= briefShare || hungBefore || ctx.Err() != nil) {
			forget := w.remember(place)
			go func() { <-result; forget() }()
			return none, ErrHung
		}
	}
}

// recall reports whether some process still waits at the place, and whether one did.
func (w *Watchdog) recall(place string) (stuck, hungBefore bool) {
	if _, stuck = w.waiting.Load(place); stuck || w.Notes == "" {
		return stuck, stuck
	}
	note := flock.New(w.Note(place, "hung"), flock.SetFlag(os.O_RDWR))
	defer note.Close()
	free, err := note.TryRLock()
	return err == nil && !free, err == nil
}

// remember holds the place's note locked for as long as the call waits.
func (w *Watchdog) remember(place string) (forget func()) {
	w.waiting.Store(place, true)
	if w.Notes == "" {
		return func() { w.waiting.Delete(place) }
	}
	note := flock.New(w.Note(place, "hung"), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	_, _ = note.TryLock() // without the note, others only wait as long as this process did
	return func() {
		_ = os.Remove(note.Path())
		_ = note.Close()
		w.waiting.Delete(place)
	}
}
