package ledger

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/sledctl/sledctl/internal/watchdog"
)

// hang leaves a call waiting at a disk, as another process would.
func (s *sled) hang(name string) (release func()) {
	answer, dog := make(chan struct{}), &watchdog.Watchdog{Deadline: time.Millisecond, Notes: s.open().options.LockFile}
	_, err := watchdog.Do(s.Context(), dog, s.dir(name), func(*watchdog.Pulse) struct{} { return <-answer })
	equal(s, errors.Is(err, watchdog.ErrHung), true)
	return func() {
		close(answer)
		s.await(func() bool { _, err := os.Stat(dog.Note(s.dir(name), "hung")); return err != nil })
	}
}

// stall makes writes to a copy wait, as bbolt does for a file that is open elsewhere.
func (s *sled) stall(name string) (release func()) {
	other, err := bolt.Open(s.path(name), 0o600, &bolt.Options{ReadOnly: true})
	s.must(err)
	return func() {
		s.must(other.Close())
		s.await(func() bool { return !s.open().isFenced(s.path(name)) })
	}
}

func (s *sled) await(done func() bool) {
	for began := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			s.Fatal("it never happened")
		}
	}
}

func TestTwinServesWhileADiskHangs(t *testing.T) {
	eitherWay(t, func(s *sled, one, _ string) {
		release := s.hang(one)
		state := s.update(put("z", Running))
		s.wantHealth(state.Copies, ordered(one, Hung, Good)...)
		equal(t, state.Whole(), false)
		s.wantNames(s.read(), "z")
		release()
		equal(t, s.read().Whole(), true)
		s.wantHealth(s.heal().Copies, Good, Good)
	})
}

func TestBothDisksHungIsAnErrorAndNoEmptyLedger(t *testing.T) {
	s := newSled(t)
	defer s.hang("a")()
	defer s.hang("b")()
	s.wantAllFail(ErrHung)
}

func TestWriteThatHangsLocksNobodyOut(t *testing.T) {
	s := newSled(t)
	s.diskDeadline = 200 * time.Millisecond
	release := s.stall("b")
	s.wantHealth(s.update(put("y", Running)).Copies, Good, Hung)
	s.wantNames(s.update(put("z", Running)), "y", "z")
	release() // the write that was given up on now lands
	s.diskDeadline = 0
	s.wantNames(s.read(), "y", "z")
	s.wantHealth(s.heal().Copies, Good, Good)
}

func TestCancellationEndsTheWaitForAWrite(t *testing.T) {
	s := newSled(t)
	s.diskDeadline = 3 * time.Second
	defer s.stall("a")()
	defer s.stall("b")()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := s.open().Update(ctx, all(put("z", Running), func(*Tx) { cancel() })); !errors.Is(err, ErrHung) {
		t.Errorf("got %v", err)
	}
}

func TestWholeNeedsEveryCopyThatMayBeAhead(t *testing.T) {
	s := newSled(t)
	s.without("b", func() { equal(t, s.read().Whole(), false) })
	s.setBytes("b", []byte("rubbish"))
	equal(t, s.read().Whole(), false)
	s.must(os.Remove(s.path("b")))
	equal(t, s.read().Whole(), true)
}
