package ledger

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// eitherWay runs a test with each M.2 in each role.
func eitherWay(t *testing.T, test func(s *sled, one, other string)) {
	t.Run("a", func(t *testing.T) { test(newSled(t), "a", "b") })
	t.Run("b", func(t *testing.T) { test(newSled(t), "b", "a") })
}

// ordered lists the health of one and of the other M.2 as Copies does.
func ordered(one string, ofOne, ofOther Health) []Health {
	if one == "a" {
		return []Health{ofOne, ofOther}
	}
	return []Health{ofOther, ofOne}
}

func TestCopyThatWasAwayCatchesUp(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		s.update(populate(2, 0), share("p/old"), progress("z1", Progress{Made: []string{"purged"}}), log("before"))
		s.without(one, func() {
			s.wantHealth(s.update(put("z0", Removed), put("new", Running)).Copies, ordered(one, Away, Good)...)
			for range 2 * absorbedLimit {
				s.update(forget("z0"), progress("z1", Progress{}), func(tx *Tx) { tx.DropShared("p/old") }, log("apart"))
			}
			if _, err := os.Stat(s.disk(one)); err == nil {
				s.Fatal("wrote under the absent disk")
			}
		})
		s.untouched(func() { s.wantHealth(s.read().Copies, ordered(one, Stale, Good)...) })
		s.wantHealth(s.heal().Copies, Good, Good)
		s.pull(other)
		state := s.read()
		s.wantNames(state, "new", "z1")
		equal(s, len(state.Shared)+len(state.Records["z1"].Made), 0)
		equal(s, len(s.texts()), 1+2*absorbedLimit)
	})
}

func TestKillBetweenTheTwoCommits(t *testing.T) {
	for name, change := range map[string]func(*Tx){
		"intent": put("z0", Stopped), "progress": progress("z0", Progress{Blocker: "busy"}), "forget": forget("gone"), "history": log("ran"),
	} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, func(s *sled, one, other string) {
				s.update(populate(1, 1), put("gone", Removed))
				old := s.bytes(one)
				want, texts := s.update(change), s.texts()
				s.setBytes(one, old)
				equal(s, s.read().Records, want.Records)
				s.wantHealth(s.verify(), ordered(one, Stale, Good)...)
				s.update()
				s.pull(other)
				equal(s, s.read().Records, want.Records)
				equal(s, s.texts(), texts)
			})
		})
	}
}

func TestProgressMadeApartIsMerged(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		s.update(populate(2, 0), put("gone", Removed), log("both"))
		s.without(one, func() {
			s.update(progress("z0", Progress{Made: []string{"x"}, Freed: 5, Blocker: "early"}), progress("z1", Progress{Blocker: "only"}),
				forget("gone"), share("p/x"), log("x1", "x2"))
		})
		s.without(other, func() {
			s.update(log("y1"))
			s.update(progress("z0", Progress{Made: []string{"y"}, Freed: 2, Blocker: "late"}), share("p/y"), log("y2"))
		})
		check := func(state *State) {
			equal(s, state.Forked, false)
			equal(s, state.Generation, 1)
			s.wantNames(state, "z0", "z1")
			equal(s, state.Records["z0"].Progress, Progress{Made: []string{"x", "y"}, Freed: 5, Blocker: "late"})
			equal(s, state.Records["z1"].Blocker, "only")
			equal(s, slices.Sorted(maps.Keys(state.Shared)), []string{"p/x", "p/y"})
			equal(s, s.texts(), []string{"both", "y1", "y2", "x1", "x2"})
		}
		check(s.read())
		s.heal()
		s.without(one, func() { check(s.read()) })
		s.without(other, func() { check(s.read()) })
	})
}

func TestCopyBehindInIntentGivesOnlyProgress(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		s.update(populate(2, 0))
		s.without(one, func() { s.update(put("z0", Removed), forget("z0"), put("z1", Stopped)) })
		s.without(other, func() {
			for i := range 5 {
				s.update(progress("z0", Progress{Freed: uint64(i)}), progress("z1", Progress{Made: []string{"x"}, Blocker: fmt.Sprint(i)}))
			}
		})
		equal(s, s.heal().Records, map[string]*Record{"z1": {intent("z1", Stopped), Progress{Made: []string{"x"}}}})
	})
}

func TestEqualIntentsAreNoFork(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		s.without(one, func() { s.update(put("z", Running)); s.update(put("y", Running)) })
		s.without(other, func() { s.update(put("z", Running)) })
		s.wantNames(s.heal(), "y", "z") // the same change made apart, and then one more

		s.without(one, func() { s.update(put("z", Stopped)); s.update(put("y", Stopped)) })
		s.without(other, func() { s.update(put("y", Stopped), put("z", Stopped), put("owed", Removed)) })
		old := s.bytes(other)
		s.wantNames(s.heal(), "owed", "y", "z")
		s.update(put("z", Running))
		s.setBytes(other, old)
		s.wantHealth(s.heal().Copies, Good, Good)
	})
}

func TestFork(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		s.update(populate(2, 0))
		backup := filepath.Join(s.root, "backup")
		s.must(os.WriteFile(backup, s.bytes(one), 0o600))
		s.without(other, func() { s.update(put("z1", Stopped), put("mine", Running), log("mine")) })
		s.without(one, func() {
			s.update(put("theirs", Running), progress("z1", Progress{Made: []string{"x"}, Freed: 9}), log("theirs"))
		})
		s.untouched(func() {
			state := s.heal()
			s.wantHealth(state.Copies, Forked, Forked)
			equal(s, state.Disputed, map[string]bool{"z1": true, "mine": true, "theirs": true})
			_, updating := s.open().Update(s.Context(), all(put("z0", Stopped)))
			_, undecided := s.tryRepair("", nil)
			_, tooOld := s.tryRepair(backup, nil)
			for _, err := range []error{updating, undecided, tooOld} {
				equal(s, errors.Is(err, ErrForked) && errors.Is(err, ErrUnusable), true)
			}
		})
		equal(s, s.update(progress("z0", Progress{Blocker: "busy"}), log("during")).Forked, true)
		s.without(one, func() { equal(s, s.read().Records["z0"].Blocker, "busy") })
		s.without(other, func() { equal(s, s.read().Records["z0"].Blocker, "busy") })
		equal(s, len(s.texts()), 3)

		loser := s.bytes(other)
		state := s.repair(s.dir(one))
		s.wantHealth(state.Copies, Good, Good)
		s.wantNames(state, "mine", "z0", "z1")
		equal(s, *state.Records["z1"], Record{intent("z1", Stopped), Progress{Made: []string{"x"}}})
		equal(s, s.texts(), []string{"mine", "during", "theirs"})
		aside, err := os.ReadFile(s.path(other) + ".forked-1")
		s.must(err)
		equal(s, slices.Equal(aside, loser), true)

		s.setBytes(other, loser) // as if the repair had been killed halfway
		equal(s, s.heal().Records, state.Records)
	})
}

func TestCopyBehindTheWholeLineageIsAFork(t *testing.T) {
	for behind, want := range map[int]bool{lineageLimit - 1: false, lineageLimit: true} {
		s := newSled(t)
		s.without("b", func() {
			l := s.open()
			requests := make([]*request, behind)
			for i := range requests {
				requests[i] = &request{fn: all(func(tx *Tx) { tx.PutIntent(Intent{Name: "z", Want: Running, Revision: uint64(i)}) })}
			}
			turn, err := l.begin(t.Context(), exclusive, readAll)
			s.must(err)
			defer turn.end()
			s.ok(turn.serve(t.Context(), requests)) // one commit, for speed
		})
		equal(t, s.read().Forked, want)
	}
}

func TestOnlyRepairMakesAMissingFile(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		s.must(os.RemoveAll(s.dir(one)))
		s.update(put("z", Running))
		s.wantHealth(s.heal().Copies, ordered(one, Missing, Good)...)
		s.wantHealth(s.repair("").Copies, Good, Good)
		s.pull(other)
		s.wantNames(s.read(), "z")
	})
}

func TestRepairLeavesAnAbsentDiskAlone(t *testing.T) {
	s := newSled(t)
	s.pull("b")
	l := New(Options{Paths: []string{s.dir("a"), s.dir("b")}, LockFile: filepath.Join(s.root, "lock")})
	s.untouched(func() { s.wantHealth(s.ok(l.Repair(t.Context(), "", l.Places())).Copies, Good, Away) })
}

func TestReplacementDisk(t *testing.T) {
	s := newSled(t)
	s.update(put("z", Running))
	s.pull("b")
	s.addDisk("c")
	s.wantHealth(s.heal().Copies, Good, Away)
	equal(t, s.repair("").Copies, []Copy{{Path: s.path("a"), Health: Good, Generation: 1}, {Path: s.path("c"), Health: Good, Generation: 1}})
	s.insert("b")
	s.heal()
	s.pull("b")
	s.wantHealth(s.read().Copies, Good, Good)
}

func TestBothGone(t *testing.T) {
	s := newSled(t)
	s.update(put("z", Running))
	backup := filepath.Join(s.root, "backup")
	s.must(os.Rename(s.path("a"), backup))
	s.must(os.Remove(s.path("b")))
	s.wantAllFail(ErrAbsent)

	s.setBytes("a", nil)
	s.setBytes("b", []byte("not a ledger"))
	s.wantAllFail(ErrUnusable)
	copies, _ := s.open().Verify(t.Context())
	s.wantHealth(copies, Damaged, Damaged)

	s.wantNames(s.repair(backup), "z")
	s.wantHealth(s.verify(), Good, Good)
}

func TestNewerFormatIsRefused(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		s.edit(one, func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(headBucket)).Put([]byte(soleKey), seal(headBucket, soleKey, Format+1, []byte("anything")))
		})
		s.wantAllFail(ErrNewer)
		s.untouched(func() {
			_, err := s.tryRepair(s.dir(other), s.open().Places())
			equal(s, errors.Is(err, ErrNewer), true)
		})
		copies, _ := s.open().Verify(s.Context())
		s.wantHealth(copies, ordered(one, Newer, Stale)...)
	})
}

func TestForeignFileInOurPlace(t *testing.T) {
	eitherWay(t, func(s *sled, one, other string) {
		stranger := newSled(s.TB)
		stranger.update(populate(3, 0))
		foreign := stranger.bytes(one)
		s.setBytes(one, foreign)
		s.update(put("ours", Running))
		s.wantHealth(s.repair("").Copies, ordered(one, Foreign, Good)...)
		equal(s, slices.Equal(s.bytes(one), foreign), true)

		s.wantNames(s.repair(s.path(other)), "ours")
		s.wantHealth(s.verify(), Good, Good)
		_, err := os.Stat(s.path(one) + ".foreign-1")
		s.must(err)
	})
}

// A disk from another sled mounts under its own name, so its ledger is at home too.
func TestForeignDisk(t *testing.T) {
	s := newSled(t)
	s.update(put("ours", Running))
	s.pull("a")
	s.pull("b")
	s.addDisk("x")
	s.addDisk("y")
	s.init()
	s.update(put("theirs", Running))
	s.pull("y")
	s.insert("a")
	s.insert("b")
	s.wantNames(s.read(), "ours")
	s.wantHealth(s.heal().Copies, Good, Good, Foreign)

	s.pull("b")
	s.wantAllFail(ErrUnusable)
	ours := s.bytes("a")
	s.setBytes("a", nil)
	s.wantAllFail(ErrUnusable)
	s.setBytes("a", ours)

	s.wantNames(s.repair(s.dir("a")), "ours")
	s.wantHealth(s.verify(), Good, Good)
}
