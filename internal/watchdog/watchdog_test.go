package watchdog

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

const deadline = 5 * time.Second

// wantAfter does work that takes a while, on the test's own clock.
func wantAfter(ctx context.Context, t *testing.T, w *Watchdog, place string, work func(*Pulse), want error, after time.Duration) {
	t.Helper()
	began := time.Now()
	_, err := Do(ctx, w, place, func(p *Pulse) bool { work(p); return true })
	if took := time.Since(began); !errors.Is(err, want) || took != after {
		t.Errorf("got %v after %v, want %v after %v", err, took, want, after)
	}
}

func TestHungPlaceIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		notes, ctx := filepath.Join(t.TempDir(), "note"), t.Context()
		w, other := &Watchdog{Deadline: deadline, Notes: notes}, &Watchdog{Deadline: deadline, Notes: notes}
		answer, quick := make(chan struct{}), func(*Pulse) {}
		wantAfter(ctx, t, w, "a", func(*Pulse) { <-answer }, ErrHung, deadline)
		wantAfter(ctx, t, w, "a", quick, ErrHung, 0)
		wantAfter(ctx, t, other, "a", quick, ErrHung, 0)
		wantAfter(ctx, t, w, "b", quick, nil, 0)
		close(answer)
		synctest.Wait()
		wantAfter(ctx, t, w, "a", quick, nil, 0)
		wantAfter(ctx, t, other, "a", quick, nil, 0)
	})
}

func TestSlowWorkIsNoHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantAfter(t.Context(), t, &Watchdog{Deadline: deadline}, "a", func(p *Pulse) {
			for range 10 {
				time.Sleep(deadline / 2)
				p.Beat()
			}
			defer p.Compute()()
			time.Sleep(5 * deadline)
		}, nil, 10*deadline)
	})
}

func TestCancellationShortensTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		w := &Watchdog{Deadline: deadline}
		wantAfter(ctx, t, w, "a", func(*Pulse) { <-t.Context().Done() }, ErrHung, w.Brief())
	})
}
