package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/sledctl/sledctl/internal/watchdog"
)

// request is one call of Update.
type request struct {
	fn func(*Tx) error
	// whenCancelled arranges a call for when the caller no longer wants to wait.
	whenCancelled func(func()) (stop func() bool)
	done          chan struct{}
	state         *State
	err           error
}

// Update runs fn once on the latest state, and syncs what it changes to every copy
// that takes it; one is enough. It also heals. An error from fn writes nothing and
// is returned as it is.
//
// Concurrent calls share a commit, so fn may run on another caller's goroutine,
// and the result may show later changes too. fn must not call the Ledger.
func (l *Ledger) Update(ctx context.Context, fn func(*Tx) error) (*State, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	waiting, cancel := l.withLockDeadline(ctx)
	defer cancel()
	r := &request{fn: fn, done: make(chan struct{})}
	r.whenCancelled = func(call func()) func() bool { return context.AfterFunc(ctx, call) }
	l.queueMutex.Lock()
	l.queue = append(l.queue, r)
	l.queueMutex.Unlock()

	var err error
	select {
	case <-r.done:
	case l.turn <- struct{}{}:
		err = l.serveQueue(ctx, waiting, r)
	case <-waiting.Done():
		err = context.Cause(waiting)
	}
	if err != nil && l.withdraw(r) {
		return nil, err
	}
	<-r.done // once taken up, a request's outcome is reported truly
	return r.state, r.err
}

func (l *Ledger) withdraw(r *request) bool {
	l.queueMutex.Lock()
	defer l.queueMutex.Unlock()
	i := slices.Index(l.queue, r)
	if i >= 0 {
		l.queue = slices.Delete(l.queue, i, i+1)
	}
	return i >= 0
}

// serveQueue commits all waiting requests at once, unless own has been served
// meanwhile. The caller has the turn.
func (l *Ledger) serveQueue(ctx, waiting context.Context, own *request) error {
	select {
	case <-own.done:
		<-l.turn
		return nil
	default:
	}
	s, err := l.enter(ctx, waiting, exclusive, readAll)
	if err != nil {
		return err
	}
	defer s.end()

	l.queueMutex.Lock()
	requests := l.queue
	l.queue = nil
	l.queueMutex.Unlock()

	var state *State
	outcome := errors.New("the update was abandoned") // stands if a function does not return
	defer func() {
		for _, r := range requests {
			if r.err == nil {
				r.state, r.err = state, outcome
			}
			close(r.done)
		}
	}()
	// The commit is wanted for as long as any of its callers wants it.
	wanted, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var gone atomic.Int64
	for _, r := range requests {
		defer r.whenCancelled(func() {
			if gone.Add(1) == int64(len(requests)) {
				cancel()
			}
		})()
	}
	state, outcome = s.serve(wanted, requests)
	return nil
}

// serve sets the error of each request that fails alone, and returns the outcome
// for the rest.
func (s *session) serve(ctx context.Context, requests []*request) (*State, error) {
	v := s.view
	if v.err != nil {
		return nil, v.err
	}
	b := &batch{sides: slices.Clone(v.sides), copies: v.copies, state: v.state}
	accepted := false
	for _, r := range requests {
		r.err = b.run(r.fn)
		accepted = accepted || r.err == nil
	}
	if !accepted {
		return nil, nil
	}
	if len(b.events) > 0 {
		for _, side := range b.sides {
			side.content.history = side.content.history.appended(b.events)
		}
	}
	after, taken, refusals := s.commit(ctx, s.planWrites(b.sides, v.healable()))
	if b.changed && !taken {
		if errors.Is(refusals, watchdog.ErrHung) {
			return nil, fmt.Errorf("%w, and the change may or may not be recorded: %w", ErrHung, refusals)
		}
		return nil, fmt.Errorf("%w: no copy took the change: %w", ErrUnusable, refusals)
	}
	return after.state, after.err
}

// Heal checks every copy afresh and brings those that are stale or damaged up to
// date. State.Copies tells which could not be.
func (l *Ledger) Heal(ctx context.Context) (*State, error) {
	s, err := l.begin(ctx, exclusive, readAfresh)
	if err != nil {
		return nil, err
	}
	defer s.end()
	v := s.view
	if v.err == nil {
		v, _, _ = s.commit(ctx, s.planWrites(v.sides, v.healable()))
	}
	return v.state, v.err
}

// healable returns the unreadable files that may be replaced unasked: those known
// to be ours. One that could not be opened may be sound, and ahead.
func (v *view) healable() []*file {
	if len(v.sides) > 1 {
		return nil
	}
	c := v.sides[0].content
	return filter(v.files, func(f *file) bool {
		if f.head != nil {
			return f.head.ID == c.ID && f.content == nil
		}
		return f.exists() && f.stamp.unopenable == "" && slices.Contains(c.Copies, f.path)
	})
}

// batch is the transactions of one commit.
type batch struct {
	// sides are drafts of the batch's own once changed is set.
	sides   []side
	changed bool
	events  []storedEvent
	copies  []Copy
	// state is nil until someone asks for it after a change.
	state *State
}

func (b *batch) currentState() *State {
	if b.state == nil {
		b.state = newState(b.sides, b.copies)
	}
	return b.state
}

func (b *batch) run(fn func(*Tx) error) error {
	tx := &Tx{batch: b, base: shown(b.sides), records: map[string]*Record{}, shared: map[string]*Shared{}}
	if err := fn(tx); err != nil {
		return err
	}
	c, err := tx.change()
	if err != nil || c.isEmpty() {
		return err
	}
	if len(c.intents) > 0 && len(b.sides) > 1 {
		return fmt.Errorf("%w, so no intent may change; choose one with `sledctl ledger repair --from PATH`", ErrForked)
	}
	for i := range b.sides {
		if !b.changed {
			b.sides[i].content = b.sides[i].content.draft()
		}
		b.sides[i].content.apply(c, tx.base)
	}
	b.events = append(b.events, c.events...)
	b.changed, b.state = true, nil
	return nil
}

// apply makes a change, but for its events, to a draft. Across a fork, progress
// goes only to the sides that hold the intent which the transaction saw in base.
func (c *content) apply(change *change, base *content) {
	for name, e := range change.records {
		if agree(c.records[name], base.records[name]) {
			c.records.set(name, e)
		}
	}
	for dataset, e := range change.shared {
		c.shared.set(dataset, e)
	}
	c.removed = c.removed.then(change.removed)
	c.Writes = base.Writes
	if len(change.intents) > 0 {
		c.Generation++
		c.lineage = c.lineage.after(change.intents)
	}
}
