package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sledctl/sledctl/internal/fileio"
	"github.com/sledctl/sledctl/internal/watchdog"
)

// absorbedLimit bounds the marks kept from before a copy went away.
const absorbedLimit = 6

// write is what one file is to get.
type write struct {
	// index is the file's place in the view.
	index   int
	file    *file
	content *content
	// whole makes a new file in place of the old.
	whole bool
	// obstacle, if known beforehand, is why the write is not tried.
	obstacle error
}

// written is the file after a write, and why it refused it.
type written struct {
	index int
	file  *file
	err   error
}

// planWrites gives each side to its files, and the first side to a new file in
// place of each of replaced. A file that already matches is not touched.
func (s *session) planWrites(sides []side, replaced []*file) (writes []write) {
	for n, side := range sides {
		c := side.storable(s.ledger.options.HistoryLimit)
		for i, f := range s.view.files {
			if replace := n == 0 && slices.Contains(replaced, f); replace || slices.Contains(side.files, f) && !f.matches(c) {
				writes = append(writes, write{index: i, file: f, content: c, whole: replace || f.damage != nil})
			}
		}
	}
	return writes
}

// commit makes the writes in parallel. taken reports whether any succeeded.
func (s *session) commit(ctx context.Context, writes []write) (after *view, taken bool, refusals error) {
	files, errs := slices.Clone(s.view.files), make([]error, len(s.view.files))
	results := make(chan written, len(writes))
	for _, w := range writes {
		s.start(w, results)
	}
	// A process that is killed while it waits for a disk keeps its locks. The fences
	// guard the copies from here on, so a slow write lets go of the common lock.
	defer time.AfterFunc(s.ledger.watchdog.Brief()/2, s.unlock).Stop()
	pending := slices.Clone(writes)
	for waited := 0; len(pending) > 0; {
		select {
		case result := <-results:
			files[result.index], errs[result.index], taken = result.file, result.err, taken || result.err == nil
			pending = slices.DeleteFunc(pending, func(w write) bool { return w.index == result.index })
		case <-time.After(s.ledger.watchdog.Brief()):
			waited++
			pending = slices.DeleteFunc(pending, func(w write) bool {
				if ctx.Err() == nil && time.Duration(waited)*s.ledger.watchdog.Brief() < s.patience(w, files) {
					return false
				}
				s.ledger.markOverdue(w.file.path)
				files[w.index], errs[w.index] = hungFile(w.file.path), fmt.Errorf("%s: %w", w.file.path, watchdog.ErrHung)
				return true
			})
		}
	}
	return s.ledger.publish(files), taken, errors.Join(errs...)
}

// patience is how long a write is waited for: longest while no copy has its content.
func (s *session) patience(w write, files []*file) time.Duration {
	switch {
	case !slices.ContainsFunc(files, func(f *file) bool { return f.matches(w.content) }):
		return s.ledger.soleDeadline()
	case s.ledger.isOverdue(w.file.path):
		return s.ledger.watchdog.Brief()
	}
	return s.ledger.watchdog.Deadline
}

// start fences the copy, and writes to it on a goroutine that may be left behind.
func (s *session) start(w write, results chan<- written) {
	fence := s.ledger.fence(w.file.path)
	if w.obstacle == nil {
		// Others hold a fence only for the instant that it takes to test it.
		ctx, cancel := context.WithTimeout(context.Background(), s.ledger.watchdog.Deadline)
		defer cancel()
		_, w.obstacle = fence.TryLockContext(ctx, lockRetry)
	}
	if w.obstacle != nil {
		results <- w.refused(w.file, w.obstacle)
		return
	}
	go func() {
		result := w.run()
		_ = os.Remove(s.ledger.overdue(w.file.path)) // there is seldom one
		_ = fence.Unlock()
		results <- result
	}()
}

// storable returns the side's content, as a new commit unless it is stored already.
func (s side) storable(historyLimit int) *content {
	if !s.content.isDraft() && !s.content.isTorn() {
		return s.content
	}
	var marks []uint64
	// While a copy is away the oldest marks stay: it holds one of them.
	if slices.ContainsFunc(s.content.Copies, func(path string) bool { return fileAt(s.files, path) == nil }) {
		marks = slices.Clone(s.content.Absorbed[:min(absorbedLimit, len(s.content.Absorbed))])
	}
	for _, f := range slices.Concat(s.files, s.overruled) {
		if !slices.Contains(marks, f.content.mark()) {
			marks = append(marks, f.content.mark())
		}
	}
	c := *s.content // finish changes no table, so these need no clone
	c.finish(marks, historyLimit)
	return &c
}

func (w write) run() written {
	var err error
	f, checked := w.file, w.file.checked
	if w.whole {
		if checked, err = time.Now(), makeFolder(filepath.Dir(f.path)); err == nil {
			err = replaceFile(f.path, w.content, f.asideKind(w.content))
		}
	} else {
		err = patchFile(f.path, f.content, w.content)
	}
	if err != nil {
		return w.refused(loadFile(f.path, readAll, []*file{f}, new(watchdog.Pulse)), err)
	}
	return w.done(stampOf(f.path), checked)
}

func (w write) done(s stamp, checked time.Time) written {
	return written{index: w.index, file: &file{path: w.file.path, stamp: s, checked: checked, head: &w.content.head, content: w.content}}
}

func (w write) refused(now *file, err error) written {
	refused := *now
	refused.refusal = err
	return written{w.index, &refused, fmt.Errorf("%s: %w", now.path, err)}
}

func makeFolder(dir string) error {
	if isFolder(dir) {
		return nil
	}
	return cmp.Or(os.MkdirAll(dir, folderMode), fileio.SyncFolder(filepath.Dir(dir)))
}

// asideKind says why the file gives way to c.
func (f *file) asideKind(c *content) Health {
	switch {
	case !f.exists():
		return Missing
	case f.head != nil && f.head.ID != c.ID:
		return Foreign
	case f.damage != nil:
		return Damaged
	}
	return Forked
}
