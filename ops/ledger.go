package ops

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/ledgerhome"
	"github.com/sledctl/sledctl/ops/plan"
)

// LedgerReport is the ledger and the health of its copies.
type LedgerReport struct {
	Changed    bool            `json:"changed"`
	DryRun     bool            `json:"dry_run,omitempty"`
	Mounted    bool            `json:"mounted,omitempty"`
	ID         ledger.ID       `json:"id,omitempty"`
	Host       ledger.HostKind `json:"host,omitempty"`
	Format     int             `json:"format,omitempty"`
	Generation uint64          `json:"generation"`
	Records    int             `json:"records"`
	Forked     bool            `json:"forked"`
	Disputed   []string        `json:"disputed,omitempty"`
	Copies     []ledger.Copy   `json:"copies"`
	Warnings   []string        `json:"warnings,omitempty"`
}

// LedgerStatus checks every copy. It returns a report even with an error.
func (e *Engine) LedgerStatus(ctx context.Context) (*LedgerReport, error) {
	copies, err := e.Ledger.Verify(ctx)
	report := &LedgerReport{Copies: append([]ledger.Copy{}, copies...)}
	state, readErr := e.Ledger.Read(ctx)
	if readErr != nil {
		return report, readErr
	}
	report.ID, report.Host, report.Format, report.Generation = state.ID, state.Host, state.Format, state.Generation
	report.Records, report.Forked, report.Disputed = len(state.Records), state.Forked, slices.Sorted(maps.Keys(state.Disputed))
	if state.Forked {
		err = ledger.ErrForked
	}
	return report, err
}

// places returns the folders that may hold a copy, and an error for each that may not.
func (e *Engine) places(ctx context.Context, s *engine.Session) (kind ledger.HostKind, dirs []string, unfit []error, err error) {
	storage, err := s.Look.AllStorage(ctx, s.Began)
	if err != nil {
		return "", nil, nil, err
	}
	kind = facts.KindOfHost(storage.Imported)
	if state, err := e.Ledger.Read(ctx); err == nil {
		kind = state.Host
	}
	if kind == ledger.Plain {
		if _, err := e.settleLedger(ctx, s, true); err != nil {
			return "", nil, nil, err
		}
	}
	for _, dir := range e.Ledger.Places() {
		switch {
		case kind == ledger.Plain:
		case strings.HasSuffix(dir, ledgerhome.PlainPath) && len(e.settings.Policy.LedgerPaths) > 1:
			continue
		default:
			if why := plan.UnfitForLedger(e.settings.Policy, storage, dir); why != "" {
				if err := unlisted(storage); err != nil {
					return "", nil, nil, err
				}
				unfit = append(unfit, refusedf("%s cannot hold the ledger: %s", dir, why))
				continue
			}
		}
		dirs = append(dirs, dir)
	}
	return kind, dirs, unfit, nil
}

// Init creates the ledger, unless there is one.
func (e *Engine) Init(ctx context.Context, request Request) (*LedgerReport, error) {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		return nil, err
	}
	settled, err := e.settleLedger(ctx, s, false)
	if errors.Is(err, ledgerhome.ErrUnmounted) {
		return &LedgerReport{Changed: true, DryRun: true, Mounted: true, Host: ledger.Plain, Copies: []ledger.Copy{}}, nil
	} else if err != nil {
		return nil, err
	}
	if _, err := e.Ledger.Read(ctx); !errors.Is(err, ledger.ErrAbsent) {
		report, err := e.LedgerStatus(ctx)
		report.Changed, report.Mounted = settled.Mounted, settled.Mounted
		return report, err
	}
	kind, dirs, unfit, err := e.places(ctx, s)
	if err = errors.Join(append(unfit, err)...); err != nil {
		return nil, err
	}
	if len(dirs) == 0 {
		return nil, refusedf("refused: no folder matches ledger.paths (%v)\n  mount the M.2s' config datasets, or set ledger.paths", e.settings.Policy.LedgerPaths)
	}
	if request.DryRun {
		report := &LedgerReport{Changed: true, DryRun: true, Host: kind}
		for _, dir := range dirs {
			report.Copies = append(report.Copies, ledger.Copy{Path: filepath.Join(dir, ledger.FileName), Health: ledger.Missing})
		}
		return report, nil
	}
	created, err := e.Ledger.Init(ctx, dirs, kind)
	if err != nil {
		return nil, err
	}
	report, err := e.LedgerStatus(ctx)
	if report.Changed = created; kind == ledger.Sled && len(dirs) == 1 {
		report.Warnings = []string{"the ledger has one copy; when the other M.2 is there, run sledctl ledger repair"}
	}
	return report, err
}

// Repair makes missing copies, and with from decides a fork.
func (e *Engine) Repair(ctx context.Context, request Request, from string) (*LedgerReport, error) {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		return nil, err
	}
	_, dirs, unfit, err := e.places(ctx, s)
	if err != nil {
		return nil, err
	}
	before, _ := e.LedgerStatus(ctx)
	report := before
	if report.DryRun = request.DryRun; request.DryRun {
		var state *ledger.State
		if state, err = e.Ledger.RehearseRepair(ctx, from, dirs); state != nil {
			if report.Changed = !slices.Equal(before.Copies, state.Copies); err == nil && state.Forked {
				err = ledger.ErrForked
			}
		}
	} else {
		_, err = e.Ledger.Repair(ctx, from, dirs)
		after, statusErr := e.LedgerStatus(ctx)
		if report, after.Changed = after, !slices.Equal(before.Copies, after.Copies); err == nil {
			err = statusErr
		}
		if report.Changed {
			s.Journal.Log(ledger.Event{Kind: ledger.Request, Text: request.Text})
			s.Journal.Flush(ctx)
		}
	}
	if slices.ContainsFunc(report.Copies, func(c ledger.Copy) bool { return c.Health == ledger.Away }) {
		report.Warnings = append(report.Warnings, "a copy is still away; mount its M.2, or a replacement, and repair again")
	}
	for _, why := range unfit {
		report.Warnings = append(report.Warnings, why.Error())
	}
	return report, err
}
