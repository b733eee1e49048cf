package observe

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ops/facts"
)

func TestCallersShareAReadingThatIsNewEnough(t *testing.T) {
	var reads atomic.Int64
	s := source[int64]{read: func() (int64, error) { return reads.Add(1), nil }}
	since := time.Now()
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			if got, _ := s.get(t.Context(), since); got != 1 {
				t.Errorf("a caller got reading %d", got)
			}
		})
	}
	wg.Wait()
	if got, _ := s.get(t.Context(), time.Now()); got != 2 {
		t.Errorf("a later caller got reading %d", got)
	}
}

func TestAReadingThatHangsIsNeitherWaitedOutNorRepeated(t *testing.T) {
	var reads atomic.Int64
	release := make(chan struct{})
	s := source[int64]{read: func() (int64, error) {
		<-release
		return reads.Add(1), nil
	}}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for range 3 {
		if _, err := s.get(ended, time.Now()); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	close(release)
	if got, _ := s.get(t.Context(), time.Time{}); got != 1 {
		t.Errorf("%d readings ran", got)
	}
}

func TestAMountSourceIsFoundThroughItsSymlinks(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	at := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(err, os.Mkdir(at("empty"), 0o755), os.Symlink("empty", at("link")), os.WriteFile(at("file"), nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]facts.MountSource{
		".":      {Real: dir},
		"link":   {Real: at("empty"), Empty: true},
		"file":   {Real: at("file")},
		"file/x": {Real: at("file/x"), Missing: true},
	} {
		if got, err := examineSource(at(name)); got != want || err != nil {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}
