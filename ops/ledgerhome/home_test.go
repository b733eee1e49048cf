package ledgerhome

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/zfsx"
)

const dataset = "rpool/sledctl-ledger"

// plainHost is a sandbox. Each open stands for a new process.
type plainHost struct {
	*testing.T
	Home
	zfs  *zfsx.ZFS
	lock string
}

func newHost(t *testing.T) plainHost {
	sandbox := testhost.Sandbox(t, sim.Options{Plain: true})
	t.Setenv("PATH", os.Getenv("PATH"))
	t.Setenv("LC_ALL", "C")
	zfsx.Setup(testhost.ToolPath(sandbox), run.Timeouts{})
	home := Home{sandbox, []string{sandbox + SledPath, sandbox + PlainPath}}
	return plainHost{t, home, zfsx.New(testhost.Runner(sandbox)), filepath.Join(t.TempDir(), "lock")}
}

// withOldLedger has the zone db in a ledger inside the boot environment.
func withOldLedger(t *testing.T) plainHost {
	h := newHost(t)
	h.init()
	h.add(h.open(), "db")
	h.must(os.Mkdir(filepath.Join(h.link(), "logs"), 0o700))
	h.must(os.WriteFile(filepath.Join(h.link(), "logs/1-1-db.log"), []byte("saved"), 0o600))
	return h
}

func (h plainHost) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h plainHost) open() *ledger.Ledger {
	return ledger.New(ledger.Options{Paths: h.Paths(), LockFile: h.lock})
}

func (h plainHost) init() {
	_, err := h.open().Init(h.Context(), h.open().Places(), ledger.Plain)
	h.must(err)
}

func (h plainHost) add(l *ledger.Ledger, name string) {
	h.Helper()
	_, err := l.Update(h.Context(), func(tx *ledger.Tx) error {
		tx.PutIntent(ledger.Intent{Name: name, Want: ledger.Running})
		return nil
	})
	h.must(err)
}

// settleAs checks that a dry run changes nothing and says the same.
func (h plainHost) settleAs(l *ledger.Ledger, create bool) Result {
	h.Helper()
	listing := func() []string { paths, _ := filepath.Glob(h.below("/var/*/*")); return paths }
	before := listing()
	foreseen, err := h.Settle(h.Context(), h.zfs, l, Options{Create: create, DryRun: true})
	h.must(err)
	after := listing()
	result, err := h.Settle(h.Context(), h.zfs, l, Options{Create: create})
	h.must(err)
	if foreseen != result || !slices.Equal(before, after) {
		h.Fatalf("the dry run said %+v and left %v; the real one said %+v and found %v", foreseen, after, result, before)
	}
	return result
}

func (h plainHost) wantZones(want ...string) *ledger.State {
	h.Helper()
	state, err := h.open().Read(h.Context())
	h.must(err)
	if got := slices.Sorted(maps.Keys(state.Records)); !slices.Equal(got, want) || !state.Whole() {
		h.Fatalf("the ledger has %v in %+v, want %v", got, state.Copies, want)
	}
	return state
}

func (h plainHost) wantSettled(zones ...string) {
	h.Helper()
	if copies := h.wantZones(zones...).Copies; len(copies) != 1 || copies[0].Health != ledger.Good {
		h.Fatalf("the copies are %+v", copies)
	}
	tree, err := h.zfs.Filesystems(h.Context(), dataset)
	h.must(err)
	if d := tree.All()[0]; !d.Mounted || d.Mountpoint != h.mountpoint() || !h.isLinked() || exists(h.moving()) {
		h.Fatalf("not settled: %+v", d)
	}
	// No ZFS is needed from here on.
	if result, err := h.Settle(h.Context(), nil, h.open(), Options{}); result != (Result{}) || err != nil {
		h.Fatalf("once more: %+v, %v", result, err)
	}
}

func TestNewLedgerStartsInTheDataset(t *testing.T) {
	h := newHost(t)
	if result := h.settleAs(h.open(), false); result != (Result{}) || exists(h.mountpoint()) {
		t.Fatalf("without a ledger: %+v", result)
	}
	h.settleAs(h.open(), true)
	h.init()
	h.wantSettled()
}

func TestLedgerMovesUnderARunningProcess(t *testing.T) {
	h := withOldLedger(t)
	running := h.open()
	h.add(running, "app")
	var commands errgroup.Group
	for range 3 {
		commands.Go(func() error { _, err := h.Settle(t.Context(), h.zfs, h.open(), Options{}); return err })
	}
	h.must(commands.Wait())
	h.add(running, "web")
	h.wantSettled("app", "db", "web")
	info, err := os.Stat(filepath.Join(h.folder(), "logs/1-1-db.log"))
	h.must(err)
	if left, _ := filepath.Glob(h.link() + ".*"); info.Mode().Perm() != 0o600 || len(left) > 0 {
		t.Errorf("a log has mode %v, and %v is left", info.Mode(), left)
	}
}

func TestMoveSurvivesAKillAfterAnyStep(t *testing.T) {
	steps := []func(plainHost) error{
		func(h plainHost) error { return h.create(h.Context(), h.zfs, dataset, false) },
		func(h plainHost) error { return rename(h.link(), h.moving()) },
		func(h plainHost) error { return os.MkdirAll(h.folder()+".new/logs", 0o700) },
		func(h plainHost) error { return h.fill() },
		func(h plainHost) error { return os.Remove(filepath.Join(h.moving(), ledger.FileName)) },
		func(h plainHost) error { return os.RemoveAll(h.moving()) },
	}
	for done := range steps {
		h := withOldLedger(t)
		for _, step := range steps[:done+1] {
			h.must(step(h))
		}
		h.wantZones("db")
		l := h.open()
		h.settleAs(l, false)
		h.add(l, "web")
		h.wantSettled("db", "web")
	}
}

func TestOlderBootEnvironmentNeverWins(t *testing.T) {
	h := withOldLedger(t)
	older := filepath.Join(h.HostRoot, "older")
	h.must(copyFolder(h.link(), older))
	h.settleAs(h.open(), false)
	h.add(h.open(), "web")

	h.must(errors.Join(os.Remove(h.link()), os.Rename(older, h.link())))
	unaware := ledger.New(ledger.Options{Paths: h.LedgerPaths, LockFile: h.lock})
	h.add(unaware, "x")
	h.add(unaware, "y")
	h.wantZones("db", "web")
	l := h.open()
	if result := h.settleAs(l, false); !strings.Contains(result.Note, ".stale-1") || !exists(h.link()+".stale-1/ledger.db") {
		t.Errorf("the older copy is not kept: %+v", result)
	}
	h.add(l, "z")
	h.wantSettled("db", "web", "z")

	h.must(os.Remove(h.link())) // an environment from before init
	h.settleAs(h.open(), true)
	h.wantSettled("db", "web", "z")
}

func TestUnmountedDatasetIsMountedAndNeverReplaced(t *testing.T) {
	h := withOldLedger(t)
	h.settleAs(h.open(), false)
	h.must(h.zfs.Unmount(t.Context(), dataset))
	if _, err := h.Settle(t.Context(), h.zfs, h.open(), Options{DryRun: true}); !errors.Is(err, ledger.ErrUnusable) {
		t.Errorf("a dry run: %v", err)
	}
	_, err := h.Settle(t.Context(), h.zfs, h.open(), Options{Create: true})
	h.must(err)
	h.wantSettled("db")
}

func TestLedgerServesWhereItIsIfItCannotMove(t *testing.T) {
	h := withOldLedger(t)
	h.must(os.MkdirAll(filepath.Join(h.mountpoint(), "stray"), 0o700))
	if result := h.settleAs(h.open(), false); !strings.Contains(result.Warning, "not an empty folder") {
		t.Errorf("with files at the mountpoint: %+v", result)
	}
	h.must(errors.Join(os.RemoveAll(h.mountpoint()), os.Symlink("logs", filepath.Join(h.link(), "odd"))))
	result, err := h.Settle(t.Context(), h.zfs, h.open(), Options{})
	if h.must(err); !strings.Contains(result.Warning, "odd") || exists(h.moving()) || exists(h.folder()) {
		t.Errorf("after a copy that failed: %+v", result)
	}
	h.wantZones("db")
}

func TestOperatorsOwnPlaceIsLeftAlone(t *testing.T) {
	root := t.TempDir()
	wantLeft := func(paths ...string) {
		t.Helper()
		h := Home{root, paths}
		if result, err := h.Settle(t.Context(), nil, nil, Options{Create: true}); result != (Result{}) || err != nil || !slices.Equal(h.Paths(), paths) {
			t.Errorf("with %v: %+v, %v, %v", paths, result, err, h.Paths())
		}
	}
	wantLeft(root + "/mine")
	wantLeft(root+PlainPath, root+"/mine")
	if err := errors.Join(os.MkdirAll(root+"/var/lib", 0o700), os.Symlink("/mine", root+PlainPath)); err != nil {
		t.Fatal(err)
	}
	wantLeft(root + PlainPath)
}
