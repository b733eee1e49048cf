package observe

import (
	"context"
	"sync"
	"time"
)

// source shares one kind of reading among all who want it, so that a thousand
// zones cost the host no more commands than ten.
type source[T any] struct {
	read func() (T, error)
	// linger, unless nil, is called before each reading, to let more callers join it. It is told how long the last one took.
	linger func(last time.Duration)

	mu           sync.Mutex
	last, flying *reading[T]
}

type reading[T any] struct {
	began, ended time.Time
	done         chan struct{}
	value        T
	err          error
}

// get returns a reading that began at or after since. Only one runs at a time, so
// commands do not pile up on a pool that hangs.
func (s *source[T]) get(ctx context.Context, since time.Time) (T, error) {
	for {
		s.mu.Lock()
		r := s.last
		if r == nil || r.began.Before(since) {
			r = s.start()
		}
		s.mu.Unlock()
		select {
		case <-ctx.Done():
			var none T
			return none, ctx.Err()
		case <-r.done:
		}
		if !r.began.Before(since) {
			return r.value, r.err
		}
	}
}

// start needs mu held.
func (s *source[T]) start() *reading[T] {
	if s.flying == nil {
		r := &reading[T]{done: make(chan struct{})}
		s.flying = r
		var last time.Duration
		if s.last != nil {
			last = s.last.ended.Sub(s.last.began)
		}
		go func() {
			if s.linger != nil {
				s.linger(last)
			}
			r.began = time.Now()
			r.value, r.err = s.read()
			r.ended = time.Now()
			s.mu.Lock()
			s.last, s.flying = r, nil
			s.mu.Unlock()
			close(r.done)
		}()
	}
	return s.flying
}

// peek returns the last good reading, if it began at or after since.
func (s *source[T]) peek(since time.Time) (value T, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil || s.last.err != nil || s.last.began.Before(since) {
		return value, false
	}
	return s.last.value, true
}

// lastWithin returns the last reading if it ended no longer ago than that.
func (s *source[T]) lastWithin(age time.Duration, otherwise error) (value T, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil || time.Since(s.last.ended) > age {
		return value, otherwise
	}
	return s.last.value, s.last.err
}

// recent waits only for the first reading. Later ones run behind the callers'
// backs and take a small share of the time, which suits a costly scan.
func (s *source[T]) recent(ctx context.Context) (T, error) {
	const leastRest, restFactor = 100 * time.Millisecond, 4
	s.mu.Lock()
	if r := s.last; r != nil && time.Since(r.ended) > max(leastRest, restFactor*r.ended.Sub(r.began)) {
		s.start()
	}
	s.mu.Unlock()
	return s.get(ctx, time.Time{})
}

// Sources shares a reading for each key.
type Sources[T any] struct {
	read   func(key string) (T, error)
	linger func(last time.Duration)

	mu    sync.Mutex
	byKey map[string]*source[T]
}

// NewSources shares what read returns.
func NewSources[T any](read func(key string) (T, error)) *Sources[T] { return &Sources[T]{read: read} }

// Get returns a reading that began at or after since.
func (s *Sources[T]) Get(ctx context.Context, key string, since time.Time) (T, error) {
	return s.of(key).get(ctx, since)
}

// Prefetch starts the reading that a later Get will want.
func (s *Sources[T]) Prefetch(key string, since time.Time) { s.of(key).prefetch(since) }

func (s *Sources[T]) of(key string) *source[T] {
	// Keys come and go with zones, and replay --follow runs for months.
	const mostKeys = 4096
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == nil {
		if s.byKey == nil || len(s.byKey) >= mostKeys {
			s.byKey = map[string]*source[T]{}
		}
		s.byKey[key] = &source[T]{read: func() (T, error) { return s.read(key) }, linger: s.linger}
	}
	return s.byKey[key]
}

// prefetch starts the reading that a later get will want.
func (s *source[T]) prefetch(since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil || s.last.began.Before(since) {
		s.start()
	}
}
