package smf

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

const repositoryFile = "etc/svc/repository.db"

// errUnavailable is libscf's word for a zone that is not booted, or whose door is not up yet.
var errUnavailable = errors.New("repository server unavailable")

// system is all of a booted zone's SMF. It is one file in StateDir, a summary
// for svcs followed by this struct, so that every change is one rename. The
// repository in the root is a copy for the next boot.
type system struct {
	Zone        Zone
	Boots       int
	ClockOffset time.Duration
	Timetable   timetable
	Repo        repository
	Queue       []event
	// LastRequest is when svc.startd will have read every request made so far.
	LastRequest instant
	// Importing holds the manifests that the import is working through.
	Importing []importJob
	// StoredSum is the checksum of the repository in the root.
	StoredSum uint32

	// now is the present, or the due time of the event in hand.
	now     instant
	entries []logEntry
	// offline is a repository file with no svc.startd behind it.
	offline bool
}

func statePath(zone Zone) string { return filepath.Join(zone.StateDir, "state") }
func lockPath(zone Zone) string  { return filepath.Join(zone.StateDir, "lock") }

// load reads the zone's state as it was saved.
func load(zone Zone) (*system, error) {
	data, err := tool.ReadFile(statePath(zone))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errUnavailable
	} else if err != nil {
		return nil, err
	}
	s, err := decodeSystem(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", statePath(zone), err)
	}
	s.Repo.link()
	return s, nil
}

func decodeSystem(data []byte) (*system, error) {
	_, body, _ := bytes.Cut(data, []byte(summaryEnd))
	s := new(system)
	return s, gob.NewDecoder(bytes.NewReader(body)).Decode(s)
}

// locked calls use with the zone's state, caught up to the present, under its lock.
func locked(zone Zone, use func(*system) error) error {
	if _, err := os.Stat(statePath(zone)); errors.Is(err, fs.ErrNotExist) {
		return errUnavailable
	}
	unlock, err := tool.Lock(lockPath(zone))
	if err != nil {
		if _, gone := os.Stat(statePath(zone)); gone != nil {
			return errUnavailable
		}
		return err
	}
	defer unlock()
	s, err := load(zone)
	if errors.Is(err, errUnavailable) {
		// It halted meanwhile, and taking the lock made the folder again.
		_ = os.Remove(lockPath(zone))
		_ = os.Remove(zone.StateDir)
	}
	if err != nil {
		return err
	}
	s.advance(present())
	return use(s)
}

// update changes the zone's state. What change did is kept even if it fails:
// SMF undoes nothing.
func update(zone Zone, change func(*system) error) error {
	return locked(zone, func(s *system) error {
		if s.now < s.Timetable.Door {
			return errUnavailable
		}
		failure := change(s)
		if err := s.save(); err != nil {
			return err
		}
		return failure
	})
}

// view returns the zone's present state. It locks and writes only if an event is due.
func view(zone Zone) (*system, error) {
	s, err := load(zone)
	if err != nil {
		return nil, err
	}
	s.now = present()
	if s.now < s.Timetable.Door {
		return nil, errUnavailable
	}
	if s.nextDue() <= s.now {
		err = update(zone, func(current *system) error { s = current; return nil })
	}
	return s, err
}

func (s *system) save() error {
	s.writeRoot()
	data := bytes.NewBuffer(s.summary().encode())
	if err := gob.NewEncoder(data).Encode(s); err != nil {
		return err
	}
	return tool.WriteFile(statePath(s.Zone), data.Bytes())
}

// writeRoot brings the logs and the repository in the zone's root up to date.
// The zone runs on when its root is gone or full, so failure is no error.
func (s *system) writeRoot() {
	root, err := os.OpenRoot(s.Zone.Root)
	if err != nil {
		return
	}
	defer root.Close()
	for _, entry := range s.entries {
		_ = entry.appendTo(root)
	}
	s.entries = nil
	_ = s.storeRepository(root, repositoryFile)
}

func (s *system) storeRepository(root *os.Root, file string) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(s.Repo.persistent()); err != nil {
		return err
	}
	sum := crc32.ChecksumIEEE(data.Bytes())
	if sum == s.StoredSum {
		return nil
	}
	temporary := file + ".new"
	if err := root.MkdirAll(path.Dir(file), 0o755); err != nil {
		return err
	}
	if err := root.WriteFile(temporary, data.Bytes(), 0o600); err != nil {
		return err
	}
	if err := root.Rename(temporary, file); err != nil {
		return err
	}
	s.StoredSum = sum
	return nil
}

// readInRoot reads a file by its path inside a zone. No link leads out of the root.
func readInRoot(rootDir, file string) ([]byte, error) {
	root, err := os.OpenRoot(rootDir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.ReadFile(path.Join(".", path.Join("/", file)))
}

// loadRepository returns what an earlier boot left in the root, or the stock services.
func loadRepository(rootDir, file string) (repository, error) {
	data, err := readInRoot(rootDir, file)
	if errors.Is(err, fs.ErrNotExist) {
		return stockRepository(), nil
	}
	var repo repository
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(data)).Decode(&repo)
	}
	if err != nil {
		return repo, fmt.Errorf("%s: not a repository that sledsim wrote: %w", filepath.Join(rootDir, file), err)
	}
	repo.link()
	return repo, nil
}
