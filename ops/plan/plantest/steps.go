package plantest

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Taken is what some steps did.
type Taken struct {
	// Transcript has a line for each changing command, each line of its input, each note, warning and error.
	Transcript string
	// Ledger is the state after them.
	Ledger *ledger.State
	Notes  notes.Notes
}

// Take runs steps in turn, with a ledger and a run_dir of their own, on a host
// where changing commands are only noted and every query finds nothing.
func (h *Host) Take(t *testing.T, steps ...step.Step) Taken {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	for _, tool := range []string{"zfs", "zpool", "zonecfg", "svcs", "svcprop", "svccfg", "zlogin", "uname"} {
		must(os.Symlink("/bin/true", filepath.Join(dir, tool)))
	}
	// A child forked while the script is open for writing would make it busy.
	syscall.ForkLock.RLock()
	err := os.WriteFile(filepath.Join(dir, "zoneadm"), []byte("#!/bin/sh\necho 0:global:running:/::ipkg:shared\n"), 0o755)
	syscall.ForkLock.RUnlock()
	must(err)
	runDir, err := host.OpenRunDir(filepath.Join(dir, "run"))
	must(err)
	e := &effects{world: h.World, ledger: ledger.New(ledger.Options{Paths: []string{dir}, LockFile: runDir.Path("lock")})}
	_, err = e.ledger.Init(t.Context(), []string{dir}, h.World.Ledger.Host)
	must(err)
	must(e.Update(t.Context(), func(tx *ledger.Tx) error {
		for name, record := range h.World.Ledger.Records {
			tx.PutIntent(record.Intent)
			tx.PutProgress(name, record.Progress)
		}
		for _, shared := range h.World.Ledger.Shared {
			tx.PutShared(shared)
		}
		return nil
	}))
	runner := run.New(dir, run.Timeouts{})
	adapters := observe.Host{Runner: runner, ZFS: zfsx.New(runner), Zones: zonex.New(runner, dir), SMF: smfx.New(runner), RunDir: runDir, Notes: notes.In(runDir)}
	ctx := run.WithReporter(run.WithDryRun(t.Context()), func(r run.Report) {
		if r.Changes {
			e.say(strings.TrimSpace(r.Command + "\n" + r.Stdin))
		}
	})
	look := observe.New(ctx, adapters, observe.Settings{}, func(context.Context) (facts.World, error) { return h.World, nil }, e.Tell)
	on := &step.Host{ZFS: adapters.ZFS, Zones: adapters.Zones, SMF: adapters.SMF, Notes: adapters.Notes, Look: look, Effects: e}
	for _, s := range steps {
		if err := s.Do(ctx, on); err != nil {
			e.say("error: " + s.String() + ": " + err.Error())
		}
	}
	state, err := e.ledger.Read(t.Context())
	must(err)
	return Taken{strings.Join(e.said, "\n"), state, adapters.Notes}
}

// TakeNext is Take for the verdict's steps and records.
func (h *Host) TakeNext(t *testing.T) Taken {
	t.Helper()
	v := plan.Next(h.Zone)
	return h.Take(t, append(v.Stages.Steps(), v.Records...)...)
}

// Has fails the test unless the transcript matches each pattern, in which ^ and $ stand for the ends of a line.
func (taken Taken) Has(t *testing.T, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(taken.Transcript) {
			t.Errorf("want %s in:\n%s", pattern, taken.Transcript)
		}
	}
}

// effects write the ledger and the notes. Any other local change finds no file, and counts as made.
type effects struct {
	world  facts.World
	ledger *ledger.Ledger
	mu     sync.Mutex
	said   []string
}

func (e *effects) say(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.said = append(e.said, text)
}

func (*effects) Local(change func() error) error {
	_ = change()
	return nil
}

func (*effects) Await(context.Context, string, time.Duration, func() (bool, error)) error { return nil }

func (e *effects) Tell(event report.Event) { e.say("told: " + event.Text) }

func (e *effects) Update(ctx context.Context, change func(*ledger.Tx) error) error {
	_, err := e.ledger.Update(ctx, change)
	return err
}

func (e *effects) Amend(ctx context.Context, _ string, edit func(*facts.Draft) error) error {
	return e.Update(ctx, func(tx *ledger.Tx) error {
		world := e.world
		world.Ledger = tx.State()
		d := facts.NewDraft(world)
		err := edit(d)
		for _, name := range d.Names() {
			tx.PutIntent(d.Record(name).Intent)
			tx.PutProgress(name, d.Record(name).Progress)
		}
		return err
	})
}
