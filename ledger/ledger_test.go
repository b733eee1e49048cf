package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"
)

func TestInit(t *testing.T) {
	s := bareSled(t)
	s.wantAllFail(ErrAbsent)
	if _, err := s.open().Init(t.Context(), []string{t.TempDir()}, Sled); err == nil {
		t.Error("made a ledger where no one will look")
	}
	s.init()
	for path, want := range map[string]os.FileMode{s.dir("a"): 0o700, s.path("a"): 0o600, s.path("b"): 0o600} {
		info, err := os.Stat(path)
		s.must(err)
		equal(t, info.Mode().Perm(), want)
	}
	s.untouched(func() {
		created, err := s.open().Init(t.Context(), s.open().Places(), Plain)
		s.must(err)
		equal(t, created, false)
	})
	equal(t, s.read().Host, Sled)
	s.wantHealth(s.verify(), Good, Good)
}

func TestPlaces(t *testing.T) {
	s := bareSled(t)
	s.must(os.Mkdir(s.disk("unmounted"), 0o755))
	l := New(Options{Paths: []string{s.path("*"), s.dir("a") + "/", "/no/such/folder", s.disk("u*")}})
	equal(t, l.Places(), []string{s.dir("a"), s.dir("b"), "/no/such/folder", s.disk("unmounted")})
}

func TestOnlyIntentAdvancesTheGeneration(t *testing.T) {
	s := newSled(t)
	for i, step := range []struct {
		change func(*Tx)
		want   uint64
	}{
		{populate(2, 0), 1}, {put("z0", Running), 1}, {progress("z0", Progress{Freed: 1}), 1}, {share("p/zone"), 1},
		{log("hello"), 1}, {put("z0", Removed), 2}, {forget("z0"), 2}, {forget("z1"), 3},
	} {
		if got := s.update(step.change).Generation; got != step.want {
			t.Errorf("step %d: generation %d, want %d", i, got, step.want)
		}
	}
	s.wantNames(s.read())
}

func TestTx(t *testing.T) {
	s := newSled(t)
	mine := intent("z", Running)
	l := s.open()
	state := s.ok(l.Update(t.Context(), all(func(tx *Tx) {
		tx.PutIntent(mine)
		tx.PutProgress("z", Progress{Made: []string{"y", "x", "y"}})
		tx.PutProgress("unknown", Progress{Freed: 1})
		_, found := tx.Get("z")
		equal(t, found, true)
		equal(t, len(tx.State().Records), 0)
	})))
	mine.Links["underlay"] = "changed by the caller afterwards"
	equal(t, state.Records, map[string]*Record{"z": {intent("z", Running), Progress{Made: []string{"x", "y"}}}})
	equal(t, s.read(), state)

	equal(t, s.update(put("z", Stopped)).Records["z"].Made, []string{"x", "y"})
	mine.ID = NewID()
	equal(t, s.update(func(tx *Tx) { tx.PutIntent(mine) }).Records["z"].Progress, Progress{})
	names, err := l.Names(t.Context())
	s.must(err)
	equal(t, names, []string{"z"})
}

func TestNothingToDoWritesNothing(t *testing.T) {
	s := newSled(t)
	same := []func(*Tx){put("z", Running), progress("z", Progress{Blocker: "not UTF-8 \xff", Made: []string{}}), share("p/zone")}
	s.update(same...)
	s.untouched(func() {
		s.update(same...)
		s.update(forget("unknown"), put("brief", Running), forget("brief"), func(tx *Tx) { tx.DropShared("unknown") })
		s.heal()
		s.repair("")
		s.repair(s.path("b"))
		refused := errors.New("refused")
		_, err := s.open().Update(t.Context(), func(tx *Tx) error { put("y", Running)(tx); return refused })
		equal(t, errors.Is(err, refused), true)
		_, err = s.open().Update(t.Context(), all(put("y", Running), put("", Running)))
		equal(t, err != nil && strings.Contains(err.Error(), "a name takes"), true)
	})
}

func TestReadReusesWhatIsUnchanged(t *testing.T) {
	s := newSled(t)
	s.update(populate(2, 0))
	l := s.open()
	first := s.ok(l.Read(t.Context()))
	s.ok(l.Heal(t.Context()))
	if s.ok(l.Read(t.Context())) != first {
		t.Error("a new state, though nothing changed")
	}
	s.update(put("z1", Stopped))
	second := s.ok(l.Read(t.Context()))
	equal(t, []Want{first.Records["z1"].Want, second.Records["z1"].Want}, []Want{Running, Stopped})
	if first.Records["z0"] != second.Records["z0"] {
		t.Error("an unchanged record was decoded again")
	}
}

func TestConcurrentUpdatesLoseNothing(t *testing.T) {
	s := newSled(t)
	s.update(put("z", Running))
	refused := errors.New("refused")
	var callers sync.WaitGroup
	for range 3 {
		l := s.open()
		for i := range 60 {
			callers.Go(func() {
				var want error
				if i%3 == 0 {
					want = refused
				}
				if _, err := l.Update(t.Context(), func(tx *Tx) error {
					tx.PutProgress("z", Progress{Freed: tx.State().Records["z"].Freed + 1})
					log(fmt.Sprint(tx.State().Records["z"].Freed))(tx)
					return want
				}); !errors.Is(err, want) {
					t.Errorf("Update: %v, want %v", err, want)
				}
				if state, err := l.Read(t.Context()); err != nil || state.Copies[0].Health != Good || state.Copies[1].Health != Good {
					t.Errorf("Read = %+v, %v", state, err)
				}
			})
		}
	}
	callers.Wait()
	equal(t, s.read().Records["z"].Freed, 120)
	equal(t, len(s.texts()), 120)
}

func TestLockHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSled(t)
		holder := flock.New(filepath.Join(s.root, "lock"))
		s.must(holder.Lock())
		l := s.open()
		if _, err := l.Update(t.Context(), all(put("late", Running))); !errors.Is(err, ErrLocked) {
			t.Errorf("Update: %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := l.Read(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Read: %v", err)
		}
		s.must(holder.Unlock())
		s.wantNames(s.ok(l.Update(t.Context(), all(put("z", Running)))), "z")
	})
}

func TestHistoryIsBounded(t *testing.T) {
	s := newSled(t)
	s.historyLimit = 3
	s.update(log("1", "2"))
	s.update(log("3", "4", "5"))
	equal(t, s.texts(), []string{"3", "4", "5"})

	s.historyLimit = 1000
	for range 4 {
		s.update(func(tx *Tx) {
			for range 100 {
				log("start" + strings.Repeat("é", 1<<14) + string(NewID()) + "éend")(tx)
			}
		})
	}
	texts := s.texts()
	last := texts[len(texts)-1]
	if len(last) > maxEventText || !strings.HasPrefix(last, "starté") || !strings.HasSuffix(last, "éend") {
		t.Errorf("a long text became %q", last)
	}
	if size := len(strings.Join(texts, "")); size > minHistoryBytes || size < minHistoryBytes/2 {
		t.Errorf("the history holds %d bytes", size)
	}
}

func TestFileStopsGrowing(t *testing.T) {
	s := newSled(t)
	s.historyLimit = 50
	l := s.open()
	var early int
	for round := range 150 {
		name := fmt.Sprint("z", round)
		s.ok(l.Update(t.Context(), all(put(name, Running), populate(0, 10))))
		s.ok(l.Update(t.Context(), all(put(name, Removed), forget(name))))
		if round == 30 {
			early = len(s.bytes("a"))
		}
	}
	equal(t, len(s.bytes("a")), early)
	s.wantHealth(s.verify(), Good, Good)
}
