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
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
)

// Replay is how to converge every record.
type Replay struct {
	// Follow goes on until the context ends.
	Follow bool
	// Verify compares and mends properties that were found right before.
	Verify bool
	// Cold, in a dry run, judges the host as it will be after its next boot.
	Cold bool
}

// Replay brings every zone that is not paused to its recorded intent.
func (e *Engine) Replay(ctx context.Context, request Request, replay Replay) (*Result, error) {
	if replay.Cold {
		next := *e
		next.boot = "next"
		e = &next
	}
	ctx, inv, err := e.begin(ctx, request)
	if inv.endless = replay.Follow; err == nil {
		err = inv.awaitLedger(ctx)
	}
	if err != nil {
		return nil, err
	}
	inv.heal(ctx)
	result := inv.converge(ctx, job{unattended: true, follow: replay.Follow, mode: plan.Mode{Import: true, Verify: replay.Verify, Cold: replay.Cold}})
	if replay.Cold {
		inv.warnOfColdStart(ctx, result)
	}
	inv.sweepScratch(ctx, result)
	return inv.finish(ctx, result)
}

// awaitLedger waits for an M.2, and once in each boot gives the second a
// moment: the first to come may be the stale one.
func (inv *invocation) awaitLedger(ctx context.Context) error {
	const pace = 50 * time.Millisecond
	marker := inv.host.RunDir.Path("replayed")
	_, err := os.Stat(marker)
	firstOfBoot := err != nil
	var found time.Time
	for said := ""; ; {
		state, err := inv.Ledger.Read(ctx)
		patient := !inv.DryRun && (inv.endless || time.Since(inv.began) < inv.Wait)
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

// warnOfColdStart names what a rehearsal cannot see: needs that are met now,
// and that something other than sledctl must meet again after a boot.
func (inv *invocation) warnOfColdStart(ctx context.Context, result *Result) {
	world, err := inv.world(ctx)
	if err != nil {
		return
	}
	links, _ := inv.look.LinkList(ctx, inv.began)
	for i, report := range result.Zones {
		record := world.Ledger.Records[report.Name]
		if record == nil || record.Want != ledger.Running {
			continue
		}
		if record.Spec.OnBoot == spec.StopOnBoot {
			result.Zones[i].Reason = "its spec says on_boot: stop"
			continue
		}
		for _, nic := range plan.Expand(record.Intent).NICs {
			if link, ok := links[nic.Over]; ok && link.Class != "phys" {
				inv.warn("link %s is of class %s: its zones wait after a boot unless it is persistent or is made again", nic.Over, link.Class)
			}
		}
		if key := plan.CryptDataset(record.Root); key != "" {
			inv.warn("zones under %s wait after a boot until its key is loaded", key)
		}
	}
}
