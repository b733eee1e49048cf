package run

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
)

// ErrCutShort means that a command ended in the middle of a line that was meant for Command.Lines.
var ErrCutShort = errors.New("the output is cut short")

// lineWriter hands what is written to it on, a line at a time.
type lineWriter struct {
	take func(line []byte) error
	kill func()

	mu       sync.Mutex
	partial  []byte
	err      error
	finished bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for rest := p; len(rest) > 0 && w.err == nil && !w.finished; {
		line, after, whole := bytes.Cut(rest, []byte{'\n'})
		w.partial, rest = append(w.partial, line...), after
		if !whole {
			break
		}
		if w.err = w.take(w.partial); w.err != nil {
			w.kill()
		}
		w.partial = w.partial[:0]
	}
	return len(p), nil
}

// finish ends the calls of take, and returns why the command failed, given how it ended.
func (w *lineWriter) finish(ended error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = true
	switch {
	case w.err != nil:
		return w.err
	case len(w.partial) == 0:
		return ended
	case ended == nil:
		return ErrCutShort
	}
	return fmt.Errorf("%w: %w", ended, ErrCutShort)
}
