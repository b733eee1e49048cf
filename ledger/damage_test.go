package ledger

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// busySled has branch, overflow and free pages, and a last change that a fall back
// to the commit before would lose.
func busySled(t *testing.T) *sled {
	s := newSled(t)
	s.update(populate(8, 30), share("p/zone"))
	s.update(progress("z3", Progress{Blocker: strings.Repeat("long ", 1000)}), log("second"))
	s.update(put("z0", Stopped), log("last"))
	return s
}

// eachFault calls try with the file damaged in several ways at every page.
func eachFault(sound []byte, try func(fault string, damaged []byte)) {
	random := rand.New(rand.NewPCG(1, 2))
	pages := (len(bytes.TrimRight(sound, "\x00")) + pageSize - 1) / pageSize
	for page := range pages {
		start := page * pageSize
		with := func(fault string, damage func(page []byte)) {
			damaged := bytes.Clone(sound)
			damage(damaged[start:][:pageSize])
			try(fmt.Sprintf("page %d %s", page, fault), damaged)
		}
		try(fmt.Sprintf("cut at page %d", page), sound[:start])
		try(fmt.Sprintf("cut within page %d", page), sound[:start+50])
		with("zeroed", func(p []byte) { clear(p) })
		with("holding another's data", func(p []byte) { copy(p[8:], sound[random.IntN(pages)*pageSize+8:]) })
		with("pointing at itself", func(p []byte) { copy(p[pageHeaderSize+8:], p[:8]) })
		for _, offset := range []int{0, 8, 10, 12, 16, 20, 24, 28, 64, random.IntN(256), random.IntN(pageSize)} {
			bit := random.IntN(8)
			with(fmt.Sprintf("byte %d bit %d flipped", offset, bit), func(p []byte) { p[offset] ^= 1 << bit })
		}
	}
}

func TestDamageToOneOfTwoCopiesCostsNothing(t *testing.T) {
	s := busySled(t)
	want, texts := s.read(), s.texts()
	sound := map[string][]byte{"a": s.bytes("a"), "b": s.bytes("b")}
	one, other, faults, noticed := "a", "b", 0, 0
	eachFault(sound["a"], func(fault string, damaged []byte) {
		one, other, faults = other, one, faults+1
		s.setBytes(one, damaged)
		s.setBytes(other, sound[other])
		defer func() {
			if t.Failed() {
				t.Logf("copy %s, %s", one, fault)
			}
		}()
		equal(t, reflect.DeepEqual(s.read().Records, want.Records), true)
		if copies := s.verify(); copies[0].Health != Good || copies[1].Health != Good {
			s.wantHealth(copies, ordered(one, Damaged, Good)...)
			noticed++
		}
		s.wantHealth(s.update(log("after")).Copies, Good, Good)
		s.without(other, func() {
			equal(t, reflect.DeepEqual(s.read().Records, want.Records), true)
			equal(t, slices.Equal(s.texts(), slices.Concat(texts, []string{"after"})), true)
			s.wantHealth(s.verify(), ordered(one, Good, Away)...)
		})
	})
	t.Logf("%d faults, %d in bytes that matter", faults, noticed)
	aside, _ := filepath.Glob(s.path("a") + ".*")
	equal(t, len(aside), asideLimit)
}

func TestDamageToTheOnlyCopyNeverPassesAsGood(t *testing.T) {
	s := busySled(t)
	want, texts := s.read(), s.texts()
	s.pull("b")
	eachFault(s.bytes("a"), func(fault string, damaged []byte) {
		s.setBytes("a", damaged)
		state, err := s.open().Read(t.Context())
		if err != nil {
			s.wantAllFail(ErrUnusable)
			return
		}
		if !reflect.DeepEqual(state.Records, want.Records) || !reflect.DeepEqual(state.Shared, want.Shared) {
			t.Fatalf("%s: read other records", fault)
		}
		if s.verify()[0].Health == Good && !slices.Equal(s.texts(), texts) {
			t.Fatalf("%s: passed as good with another history", fault)
		}
		s.update(put("after", Running))
		s.wantHealth(s.verify(), Good, Away)
	})
}

func TestDamageToHistoryCostsOnlyThatEvent(t *testing.T) {
	s := busySled(t)
	want, texts := s.read(), s.texts()
	for name, lost := range map[string]int{"a": 3, "b": 20} {
		s.setBytes(name, bytes.ReplaceAll(s.bytes(name), []byte(texts[lost]), make([]byte, len(texts[lost]))))
	}
	s.wantHealth(s.verify(), Damaged, Damaged)
	s.without("b", func() {
		equal(t, s.read().Records, want.Records)
		equal(t, s.texts(), slices.Delete(slices.Clone(texts), 3, 4))
	})
	s.wantHealth(s.heal().Copies, Good, Good)
	equal(t, s.texts(), texts)
}

func TestLostValueIsNoticed(t *testing.T) {
	for bucket, key := range map[string][]byte{recordsBucket: []byte("z1"), sharedBucket: []byte("p/zone"), historyBucket: eventKey(2)} {
		s := busySled(t)
		s.edit("a", func(tx *bolt.Tx) error { return tx.Bucket([]byte(bucket)).Delete(key) })
		s.wantHealth(s.verify(), Damaged, Good)
	}
}

func TestBadMetaPageOfTheOnlyCopyNeedsRepair(t *testing.T) {
	var outcomes []Want
	for page := range 2 {
		s := busySled(t)
		s.pull("b")
		damaged := s.bytes("a")
		damaged[page*pageSize+40] ^= 1
		s.setBytes("a", damaged)
		s.wantAllFail(ErrUnusable)
		outcomes = append(outcomes, s.repair(s.path("a")).Records["z0"].Want)
		aside, err := os.ReadFile(s.path("a") + ".damaged-1")
		s.must(err)
		equal(t, bytes.Equal(aside, damaged), true)
	}
	slices.Sort(outcomes)
	equal(t, outcomes, []Want{Running, Stopped})
}

func TestDamagedCopyAheadOfItsTwin(t *testing.T) {
	s := newSled(t)
	s.without("b", func() { s.update(put("precious", Running)); s.update(log("later")) })
	ahead := s.bytes("a")

	s.setBytes("a", bytes.ReplaceAll(ahead, []byte("precious"), []byte("perished")))
	copies := s.read().Copies
	s.wantHealth(copies, Damaged, Good)
	equal(t, strings.Contains(copies[0].Detail, "no readable copy has"), true)

	ahead[40] ^= 1 // whichever meta page this is, both commits hold the record
	s.setBytes("a", ahead)
	s.wantNames(s.heal(), "precious")
	s.wantHealth(s.verify(), Good, Good)
}

func TestFIFOIsNeitherReadNorReplaced(t *testing.T) {
	s := newSled(t)
	s.must(os.Remove(s.path("a")))
	s.must(syscall.Mknod(s.path("a"), syscall.S_IFIFO|0o600, 0))
	s.wantHealth(s.update(put("z", Running)).Copies, Damaged, Good)
}

func TestCopyThatTakesNoWrite(t *testing.T) {
	s := newSled(t)
	s.update(share("p/old"))
	// bbolt cannot open for writing a file that something else has open.
	other, err := bolt.Open(s.path("b"), 0o600, &bolt.Options{ReadOnly: true})
	s.must(err)
	state := s.update(put("z", Running), func(tx *Tx) { tx.DropShared("p/old") })
	s.must(other.Close())
	s.wantHealth(state.Copies, Good, Unwritable)
	equal(t, s.read().Records, state.Records)
	equal(t, len(s.read().Shared), 0)
	s.wantHealth(s.heal().Copies, Good, Good)
}

func TestReadOnlyCopy(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write to a read-only file")
	}
	eitherWay(t, func(s *sled, one, _ string) {
		s.must(os.Chmod(s.path(one), 0o400))
		s.wantHealth(s.read().Copies, ordered(one, Unwritable, Good)...)
		s.wantHealth(s.update(put("z", Running)).Copies, ordered(one, Unwritable, Good)...)
		s.must(os.Chmod(s.path(one), 0o600))
		s.wantHealth(s.heal().Copies, Good, Good)
	})
}
