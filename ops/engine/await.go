package engine

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/ledgerhome"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
)

// AwaitLedger waits for an M.2, and once in each boot gives the second a
// moment: the first to come may be the stale one.
func (s *Session) AwaitLedger(ctx context.Context) error {
	const pace = 50 * time.Millisecond
	flags := s.setup.Host.Notes.Flags
	firstOfBoot := !flags.Hint(notes.LedgerAwaited)
	var found time.Time
	for said := ""; ; {
		state, err := s.setup.Ledger.Read(ctx)
		patient := !s.Request.DryRun && (s.Request.Endless || time.Since(s.Began) < s.Request.Wait)
		reason := "no copy of the ledger is there"
		switch {
		case errors.Is(err, ledger.ErrAbsent) && patient:
		case errors.Is(err, ledger.ErrLocked) && patient:
			reason = err.Error()
		case err != nil && patient && !errors.Is(err, ledger.ErrNewer) && s.twinMayCome(ctx):
			reason = "the only copy of the ledger that is there cannot be read"
		case err != nil:
			return err
		default:
			if found.IsZero() {
				found = time.Now()
			}
			away := slices.IndexFunc(state.Copies, func(c ledger.Copy) bool { return c.Health == ledger.Away })
			if !firstOfBoot {
				return nil
			} else if away < 0 || !patient || time.Since(found) >= s.setup.LedgerGrace {
				return s.Local(func() error { return flags.Put(notes.LedgerAwaited, true) })
			}
			reason = "ledger copy " + state.Copies[away].Path + " is not there yet"
		}
		if reason != said {
			said = reason
			s.Journal.Tell(report.Event{Kind: report.WaitBegan, Text: s.Request.waitingFor(reason)})
		}
		if !step.Sleep(ctx, min(max(pace, time.Since(s.Began)/100), beat)) {
			return ctx.Err()
		}
	}
}

// twinMayCome reports whether just one copy is there, on an M.2.
func (s *Session) twinMayCome(ctx context.Context) bool {
	copies, _ := s.setup.Ledger.Verify(ctx) // it lists them even when the ledger is unusable
	copies = slices.DeleteFunc(slices.Clone(copies), func(c ledger.Copy) bool { return c.Health == ledger.Away || c.Health == ledger.Missing })
	paths := s.setup.Policy.LedgerPaths
	hasTwin := len(paths) > 1 || strings.ContainsAny(paths[0], "*?[")
	return len(copies) == 1 && hasTwin && !strings.HasSuffix(filepath.Dir(copies[0].Path), ledgerhome.PlainPath)
}
