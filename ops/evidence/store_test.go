package evidence_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ops/evidence"
)

func newStore(t *testing.T) evidence.Store {
	return evidence.Store{filepath.Join(t.TempDir(), "logs"), filepath.Join(t.TempDir(), "logs")}
}

func save(t *testing.T, store evidence.Store, zone string, root uint64) string {
	t.Helper()
	_, err := store.Save(zone, root, func() (string, error) { return "text\n", nil })
	must(t, err)
	return store.Of(zone)[0].Path
}

func wantRoots(t *testing.T, store evidence.Store, zone string, want ...uint64) {
	t.Helper()
	var got []uint64
	for _, saved := range store.Of(zone) {
		got = append(got, saved.Root)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s has the logs of roots %v, want %v", zone, got, want)
	}
}

func TestStoreKeepsTheNewestOfEachZone(t *testing.T) {
	store := newStore(t)
	save(t, store, "db-1", 99)
	for root := range uint64(12) {
		save(t, store, "db", root)
	}
	wantRoots(t, store, "db", 11, 10, 9, 8, 7)
	wantRoots(t, store, "db-1", 99)
}

func TestStoreSavesARootOnce(t *testing.T) {
	store := newStore(t)
	info, err := os.Stat(save(t, store, "db", 1))
	must(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	broken := errors.New("it broke")
	read := func() (string, error) { return "", broken }
	if _, err := store.Save("db", 1, read); err != nil {
		t.Fatal(err)
	}
	if _, err := store.Save("db", 2, read); !errors.Is(err, broken) {
		t.Errorf("a failed read gave %v", err)
	}
	wantRoots(t, store, "db", 1)
}

func TestStoreDoesNotWriteWhereAnM2Was(t *testing.T) {
	store := newStore(t)
	gone := filepath.Dir(store[0])
	must(t, os.Remove(gone))
	if path := save(t, store, "db", 1); filepath.Dir(path) != store[1] {
		t.Errorf("saved as %s", path)
	}
	if _, err := store[:1].Save("db", 2, func() (string, error) { return "text", nil }); err == nil {
		t.Error("no error with no folder")
	}
	if _, err := os.Stat(gone); err == nil {
		t.Errorf("%s was made again", gone)
	}
}

func TestStoreBoundsItsSizeAndLeavesOtherFiles(t *testing.T) {
	store := newStore(t)
	must(t, os.Truncate(save(t, store, "big", 1), evidence.MaxTotalBytes))
	put(t, store[0], "my-own-notes.log", "mine")
	save(t, store, "db", 2)
	wantRoots(t, store, "big")
	_, err := os.Stat(filepath.Join(store[0], "my-own-notes.log"))
	must(t, err)
}

func TestStoreKeepsCopiesWhateverTheClockSays(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, age := range []time.Duration{year, 40 * year, -40 * year} {
		store := newStore(t)
		when := time.Now().Add(-age)
		must(t, os.Chtimes(save(t, store, "old", 1), when, when))
		save(t, store, "db", 2)
		save(t, store, "db", 3)
		wantRoots(t, store, "old", 1)
	}
}
