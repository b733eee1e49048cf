// Package ops owns sledctl's verbs, a file each. A verb checks its request,
// records intent, and hands a selection of records to ops/engine. It prints
// nothing and parses no flags.
package ops

import (
	"context"
	"errors"
	"fmt"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/ledgerhome"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Request is what every verb is told.
type Request = engine.Request

// Engine is sledctl on one host.
type Engine struct {
	// Ledger is open for reading and repair; intent is written only by the verbs.
	Ledger *ledger.Ledger

	settings Settings
	host     observe.Host
	home     ledgerhome.Home
	boot     ledger.BootID
}

// Open prepares run_dir and runs no command.
func Open(settings Settings) (*Engine, error) {
	dir, err := host.OpenRunDir(settings.RunDir)
	if err != nil {
		return nil, fmt.Errorf("%w\n  sledctl needs root, or a run_dir it can write", err)
	}
	boot, err := dir.BootID()
	if err != nil {
		return nil, err
	}
	runner := run.New(settings.ToolPath, settings.Commands)
	zfsx.Setup(settings.ToolPath, settings.Commands)
	settings.Policy.ImportDirs = settings.Observe.ImportDirs
	home := ledgerhome.Home{HostRoot: settings.HostRoot, LedgerPaths: settings.Policy.LedgerPaths}
	return &Engine{
		Ledger: ledger.New(ledger.Options{Paths: home.Paths(), LockFile: dir.Path("ledger.lock")}),
		host: observe.Host{
			Runner: runner, ZFS: zfsx.New(runner), Zones: zonex.New(runner, settings.HostRoot), SMF: smfx.New(runner),
			RunDir: dir, Notes: notes.In(dir),
		},
		settings: settings, home: home, boot: ledger.BootID(boot),
	}, nil
}

// Close ends the listings that are still under way.
func (e *Engine) Close() { e.host.Runner.Close() }

// BootID names this boot of the host.
func (e *Engine) BootID() ledger.BootID { return e.boot }

// requiredTools are those without which no verdict can be had.
var requiredTools = []string{"zfs", "zpool", "zoneadm", "zonecfg", "dladm", "svcs", "svcprop", "svccfg", "svcadm", "uname"}

// session starts a verb. It returns a session even with an error.
func (e *Engine) session(ctx context.Context, request Request) (context.Context, *engine.Session, error) {
	ctx, s := engine.Begin(ctx, engine.Setup{
		Host: e.host, Ledger: e.Ledger, Boot: e.boot, Policy: e.settings.Policy, Observe: e.settings.Observe,
		Parallel: e.settings.Parallel, LedgerGrace: e.settings.LedgerGrace,
	}, request)
	for _, tool := range requiredTools {
		if _, err := e.host.Runner.Find(tool); err != nil {
			return ctx, s, fmt.Errorf("%w\n  sledctl runs on illumos, or on a host made by sledsim; see the setting tool_path", err)
		}
	}
	return ctx, s, nil
}

// settleLedger keeps a plain host's ledger out of its boot environment.
func (e *Engine) settleLedger(ctx context.Context, s *engine.Session, create bool) (ledgerhome.Result, error) {
	settled, err := e.home.Settle(ctx, e.host.ZFS, e.Ledger, ledgerhome.Options{Create: create, DryRun: s.Request.DryRun})
	for _, text := range []string{settled.Note, settled.Warning} {
		if text != "" && (!create || text == settled.Warning) {
			s.Journal.Warn("%s", text)
		}
	}
	return settled, err
}

// Absence says why no ledger is in sight, and changes nothing. It is nil if no dataset hides one.
func (e *Engine) Absence(ctx context.Context) error {
	_, err := e.home.Settle(ctx, e.host.ZFS, e.Ledger, ledgerhome.Options{DryRun: true})
	if errors.Is(err, run.ErrNoTool) {
		return nil
	}
	return err
}

// verb is the work of a command on zones. With an error it may still return what it has done.
type verb func(ctx context.Context, s *engine.Session) (*report.Result, error)

// change runs a verb that may change the ledger or the host.
func (e *Engine) change(ctx context.Context, request Request, work verb) (*report.Result, error) {
	return e.view(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		if _, err := e.settleLedger(ctx, s, false); err != nil {
			return nil, err
		}
		if request.Wait > 0 || request.Endless {
			if err := s.AwaitLedger(ctx); err != nil {
				return nil, err
			}
		}
		return work(ctx, s)
	})
}

// view runs a verb, completes its result, and returns the error that outranks its zones.
func (e *Engine) view(ctx context.Context, request Request, work verb) (*report.Result, error) {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := work(ctx, s)
	if s.Journal.Flush(ctx); result != nil {
		err = errors.Join(err, e.complete(ctx, s, result, err == nil))
	}
	if s.Journal.Changed() {
		err = step.Mark(err, ErrChanged)
	}
	return result, err
}

func (e *Engine) complete(ctx context.Context, s *engine.Session, result *report.Result, judgeLedger bool) (err error) {
	if result.Zones == nil {
		result.Zones = []report.ZoneReport{}
	}
	result.DryRun = s.Request.DryRun
	result.Sort()
	if judgeLedger {
		var state *ledger.State
		if state, err = e.Ledger.Read(context.WithoutCancel(ctx)); err == nil {
			result.Generation = state.Generation
			if s.Journal.WarnOfCopies(state); state.Forked {
				err = ledger.ErrForked
			}
		}
	}
	if result.Warnings = s.Journal.Warnings(); ctx.Err() != nil && judgeLedger {
		return ctx.Err()
	}
	return err
}
