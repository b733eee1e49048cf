package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/spec"
)

// sled is a host with M.2s named a and b. Each open stands for a new process.
type sled struct {
	testing.TB
	root         string
	historyLimit int
	diskDeadline time.Duration
}

func bareSled(t testing.TB) *sled {
	s := &sled{TB: t, root: t.TempDir()}
	s.addDisk("a")
	s.addDisk("b")
	return s
}

func newSled(t testing.TB) *sled {
	s := bareSled(t)
	s.init()
	return s
}

func (s *sled) init() {
	s.Helper()
	if created, err := s.open().Init(s.Context(), s.open().Places(), Sled); !created || err != nil {
		s.Fatalf("Init = %v, %v", created, err)
	}
}

func (s *sled) open() *Ledger {
	return New(Options{Paths: []string{s.dir("*")}, LockFile: filepath.Join(s.root, "lock"), HistoryLimit: s.historyLimit, DiskDeadline: s.diskDeadline})
}

func (s *sled) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *sled) disk(name string) string { return filepath.Join(s.root, "int", name) }
func (s *sled) dir(name string) string  { return filepath.Join(s.disk(name), "config", "sledctl") }
func (s *sled) path(name string) string { return filepath.Join(s.dir(name), FileName) }
func (s *sled) addDisk(name string)     { s.must(os.MkdirAll(filepath.Dir(s.dir(name)), 0o755)) }
func (s *sled) pull(name string)        { s.must(os.Rename(s.disk(name), filepath.Join(s.root, name))) }
func (s *sled) insert(name string)      { s.must(os.Rename(filepath.Join(s.root, name), s.disk(name))) }

func (s *sled) without(name string, do func()) {
	s.pull(name)
	do()
	s.insert(name)
}

func (s *sled) bytes(name string) []byte {
	data, err := os.ReadFile(s.path(name))
	s.must(err)
	return data
}

func (s *sled) setBytes(name string, data []byte) { s.must(os.WriteFile(s.path(name), data, 0o600)) }

// edit changes a file behind the ledger's back.
func (s *sled) edit(name string, change func(*bolt.Tx) error) {
	db, err := bolt.Open(s.path(name), 0o600, nil)
	s.must(err)
	s.must(errors.Join(db.Update(change), db.Close()))
}

// untouched fails if do changes the name, time or bytes of any file on the M.2s.
func (s *sled) untouched(do func()) {
	s.Helper()
	listing := func() (all []byte) {
		paths, _ := filepath.Glob(filepath.Join(s.dir("*"), "*"))
		for _, path := range paths {
			info, err := os.Stat(path)
			s.must(err)
			data, _ := os.ReadFile(path)
			all = append(fmt.Append(all, path, info.ModTime()), data...)
		}
		return all
	}
	before := listing()
	do()
	if !bytes.Equal(before, listing()) {
		s.Fatal("a file changed")
	}
}

func (s *sled) ok(state *State, err error) *State {
	s.Helper()
	s.must(err)
	return state
}

func (s *sled) read() *State { s.Helper(); return s.ok(s.open().Read(s.Context())) }
func (s *sled) heal() *State { s.Helper(); return s.ok(s.open().Heal(s.Context())) }

func (s *sled) repair(from string) *State {
	s.Helper()
	return s.ok(s.tryRepair(from, s.open().Places()))
}

// tryRepair also checks that a rehearsal writes nothing and ends as the repair does.
func (s *sled) tryRepair(from string, dirs []string) (*State, error) {
	s.Helper()
	var foreseen *State
	var foreseenErr error
	s.untouched(func() { foreseen, foreseenErr = s.open().RehearseRepair(s.Context(), from, dirs) })
	state, err := s.open().Repair(s.Context(), from, dirs)
	equal(s, fmt.Sprint(foreseenErr), fmt.Sprint(err))
	equal(s, foreseen, state)
	return state, err
}

func all(changes ...func(*Tx)) func(*Tx) error {
	return func(tx *Tx) error {
		for _, change := range changes {
			change(tx)
		}
		return nil
	}
}

func (s *sled) update(changes ...func(*Tx)) *State {
	s.Helper()
	return s.ok(s.open().Update(s.Context(), all(changes...)))
}

func (s *sled) verify() []Copy {
	s.Helper()
	copies, err := s.open().Verify(s.Context())
	s.must(err)
	return copies
}

func (s *sled) texts() (texts []string) {
	s.Helper()
	events, err := s.open().History(s.Context())
	s.must(err)
	for i, e := range events {
		if i > 0 && e.Seq <= events[i-1].Seq {
			s.Fatalf("event %d follows %d", e.Seq, events[i-1].Seq)
		}
		texts = append(texts, e.Text)
	}
	return texts
}

func (s *sled) wantHealth(copies []Copy, want ...Health) {
	s.Helper()
	if !slices.EqualFunc(copies, want, func(c Copy, h Health) bool { return c.Health == h }) {
		s.Fatalf("copies are %+v, want %v", copies, want)
	}
}

func (s *sled) wantNames(state *State, want ...string) {
	s.Helper()
	equal(s, slices.Sorted(maps.Keys(state.Records)), want)
}

// wantAllFail checks that every call refuses, and that none writes.
func (s *sled) wantAllFail(want error) {
	s.Helper()
	s.untouched(func() {
		l, ctx := s.open(), s.Context()
		errs := map[string]error{}
		_, errs["Read"] = l.Read(ctx)
		_, errs["Names"] = l.Names(ctx)
		_, errs["Update"] = l.Update(ctx, all(put("new", Running)))
		_, errs["Heal"] = l.Heal(ctx)
		_, errs["Repair"] = s.tryRepair("", l.Places())
		_, errs["History"] = l.History(ctx)
		_, errs["Verify"] = l.Verify(ctx)
		if !errors.Is(want, ErrAbsent) {
			_, errs["Init"] = l.Init(ctx, l.Places(), Sled)
		}
		for call, err := range errs {
			if !errors.Is(err, want) || !errors.Is(err, ErrUnusable) {
				s.Errorf("%s: %v, want %v", call, err, want)
			}
		}
	})
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

// intent is about the size of a storage zone's.
func intent(name string, want Want) Intent {
	pool := Pool{Name: "oxp_7b24095a-72df-45e3-984f-2b795e052ac7", GUID: 1<<63 + 12345}
	var properties []spec.Property
	for _, p := range []string{"dataset", "datalink", "listen_addr", "listen_port", "uuid"} {
		properties = append(properties, spec.Property{Name: names.Property("config/" + p), Values: []string{"${data.regions}/" + p}})
	}
	return Intent{
		Name: name, ID: ID(fmt.Sprintf("%032x", name)), Want: want, Revision: 1, Launches: 1, LaunchBoot: BootID(strings.Repeat("b", 32)),
		Spec: spec.Zone{
			Name: name, Brand: "omicron1", Images: []spec.Image{{Path: "/opt/oxide/crucible.tar.gz"}}, Root: spec.Disposable, OnBoot: spec.StartOnBoot,
			Labels:   map[string]string{"role": "storage"},
			NICs:     []spec.NIC{{Name: "underlay", Over: "underlay0", MTU: 9000}},
			Data:     []spec.Data{{Name: "regions", Mount: "/data", Properties: map[string]string{"quota": "1T"}}},
			Services: []spec.Service{{FMRI: "svc:/oxide/crucible/agent:default", Properties: properties}},
		},
		Pool: pool, Root: pool.Name + "/crypt/zone/" + name, Links: map[string]string{"underlay": "sl0123456789abcdef0"},
		Volumes: []Volume{{Name: "regions", Dataset: pool.Name + "/crypt/data/" + name + "/regions", Pool: pool, Mount: "/data"}},
	}
}

// revised has earlier revisions that each differ in one property.
func revised(name string, revisions int) Intent {
	in := intent(name, Running)
	for n := range revisions {
		earlier := intent(name, Running).Spec
		earlier.Services[0].Properties[3].Values = []string{fmt.Sprint(n)}
		in.Earlier = append(in.Earlier, Revision{Number: uint64(n), Spec: earlier, Digests: []string{fmt.Sprintf("%064d", n)}})
	}
	return in
}

func put(name string, want Want) func(*Tx) { return func(tx *Tx) { tx.PutIntent(intent(name, want)) } }
func forget(name string) func(*Tx)         { return func(tx *Tx) { tx.Forget(name) } }

func progress(name string, p Progress) func(*Tx) { return func(tx *Tx) { tx.PutProgress(name, p) } }

func share(dataset string) func(*Tx) {
	return func(tx *Tx) { tx.PutShared(Shared{Dataset: dataset, Kind: Container}) }
}

func log(texts ...string) func(*Tx) {
	return func(tx *Tx) {
		for _, text := range texts {
			tx.Log(Event{Kind: Command, Who: "root", Text: text, Time: time.Unix(536457600, 0).UTC()})
		}
	}
}

// populate adds zones z0, z1, ... and events of about 300 bytes.
func populate(zones, events int) func(*Tx) {
	return func(tx *Tx) {
		for i := range zones {
			put(fmt.Sprint("z", i), Running)(tx)
		}
		for i := range events {
			log(fmt.Sprintf("%0200d", i))(tx)
		}
	}
}
