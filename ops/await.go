package ops

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
)

// awaitLedger waits for an M.2, and once in each boot gives the second a
// moment: the first to come may be the stale one.
func (inv *invocation) awaitLedger(ctx context.Context) error {
	const pace = 50 * time.Millisecond
	marker := inv.host.RunDir.Path("ledger-awaited")
	_, err := os.Stat(marker)
	firstOfBoot := err != nil
	var found time.Time
	for said := ""; ; {
		state, err := inv.Ledger.Read(ctx)
		patient := !inv.DryRun && (inv.Endless || time.Since(inv.began) < inv.Wait)
		reason := "no copy of the ledger is there"
		switch {
		case errors.Is(err, ledger.ErrAbsent) && patient:
		case err != nil && patient && !errors.Is(err, ledger.ErrNewer) && inv.twinMayCome(ctx):
			reason = "the only copy of the ledger that is there cannot be read"
		case err != nil:
			return err
		default:
			if found.IsZero() {
				found = time.Now()
			}
			away := slices.IndexFunc(state.Copies, func(c ledger.Copy) bool { return c.Health == ledger.Away })
			if away < 0 || !patient || !firstOfBoot || time.Since(found) >= inv.settings.LedgerGrace {
				if firstOfBoot && !inv.DryRun {
					return os.WriteFile(marker, nil, 0o600)
				}
				return nil
			}
			reason = "ledger copy " + state.Copies[away].Path + " is not there yet"
		}
		if reason != said {
			said = reason
			inv.emit(Event{Kind: WaitBegan, Text: inv.waitingFor(reason)})
		}
		if !sleep(ctx, min(max(pace, time.Since(inv.began)/100), beat)) {
			return ctx.Err()
		}
	}
}

// twinMayCome reports whether just one copy is there, on an M.2.
func (e *Engine) twinMayCome(ctx context.Context) bool {
	copies, _ := e.Ledger.Verify(ctx)
	copies = slices.DeleteFunc(slices.Clone(copies), func(c ledger.Copy) bool { return c.Health == ledger.Away || c.Health == ledger.Missing })
	paths := e.settings.Policy.LedgerPaths
	hasTwin := len(paths) > 1 || strings.ContainsAny(paths[0], "*?[")
	return len(copies) == 1 && hasTwin && filepath.Dir(copies[0].Path) != PlainLedgerPath
}
