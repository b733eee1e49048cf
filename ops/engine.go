// Package ops owns sledctl's verbs and the executor behind them, and is the only
// writer of intent. A verb amends the ledger and then converges: ops/observe
// reads the host, ops/plan decides, and the steps here act. It prints nothing
// and parses no flags.
package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Settings are all that the operator can set.
type Settings struct {
	ToolPath, RunDir string
	HostRoot         string
	Parallel         int
	Commands         run.Timeouts
	// ServiceTimeout bounds the time from a boot or a change to services online.
	ServiceTimeout time.Duration
	// LedgerGrace is how long the first command of a boot that may wait waits for a late M.2.
	LedgerGrace time.Duration
	// KeyCommand prints a pool's key.
	KeyCommand string
	// ClaimDisks are globs for the product names of the blank disks that replay may make into pools.
	ClaimDisks []string
	Policy     plan.Policy
	Observe    observe.Settings
}

// Errors that decide an exit code.
var (
	ErrUsage   = errors.New("bad usage")
	ErrRefused = errors.New("refused")
	// ErrUnknown is a listing that failed, so that the work is still to do.
	ErrUnknown = errors.New("the host's state is unknown")
	// ErrChanged marks an error that came after the command had changed the ledger or the host.
	ErrChanged = errors.New("something was changed")
)

// classified keeps its own text, and matches its class in errors.Is.
type classified struct {
	error
	class error
}

func (c classified) Unwrap() []error { return []error{c.error, c.class} }

// Usagef gives an error that matches ErrUsage.
func Usagef(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ErrUsage}
}

func refusedf(format string, args ...any) error {
	return classified{fmt.Errorf(format, args...), ErrRefused}
}

func refusal(name string, v *plan.Verdict) error {
	if v.Advice == "" {
		return refusedf("%s: refused: %s", name, v.Reason)
	}
	return refusedf("%s: refused: %s\n  %s", name, v.Reason, v.Advice)
}

// Engine is sledctl on one host.
type Engine struct {
	// Ledger is open for reading and mending; intent is written only here.
	Ledger *ledger.Ledger

	host     observe.Host
	settings Settings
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
	return &Engine{
		Ledger: ledger.New(ledger.Options{Paths: settings.Policy.LedgerPaths, LockFile: dir.Path("ledger.lock")}),
		host: observe.Host{
			Runner: runner, ZFS: zfsx.New(runner), Zones: zonex.New(runner, settings.HostRoot), SMF: smfx.New(runner),
			RunDir: dir, Notes: notes.In(dir),
		},
		settings: settings,
		boot:     ledger.BootID(boot),
	}, nil
}

// Close ends the listings that are still under way.
func (e *Engine) Close() { e.host.Runner.Close() }

// BootID names this boot of the host.
func (e *Engine) BootID() ledger.BootID { return e.boot }

func (e *Engine) worldOf(state *ledger.State) plan.World {
	return plan.World{Ledger: state, Boot: e.boot, Policy: e.settings.Policy}
}

func (e *Engine) readWorld(ctx context.Context) (plan.World, error) {
	state, err := e.Ledger.Read(ctx)
	return e.worldOf(state), err
}

// requiredTools are those without which no verdict can be had.
var requiredTools = []string{"zfs", "zpool", "zoneadm", "zonecfg", "dladm", "svcs", "svcprop", "svccfg", "svcadm", "uname"}

func (e *Engine) findTools() error {
	for _, tool := range requiredTools {
		if _, err := e.host.Runner.Find(tool); err != nil {
			return fmt.Errorf("%w\n  sledctl runs on illumos, or on a host made by sledsim; see the setting tool_path", err)
		}
	}
	return nil
}
