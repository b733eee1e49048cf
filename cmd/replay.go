package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) replay() *cobra.Command {
	c := &cobra.Command{
		Use:   "replay",
		Short: "Bring every zone to its recorded state, as at boot",
		Long: `Replay starts what should run and finishes what should be gone. Each zone starts
the moment its own needs are met, and says what it waits for until then. A pool
that is present is imported, never by force, its key is loaded from its file or
from keys.command, and its datasets are mounted. A zone that has failed is left
as it is until a launch or a reboot. Unless --wait is given, it does not wait
for a dependency that is stopped, paused or failed.

It finishes a pool that pools create left unfinished, and makes one on each
blank disk that the setting disks.claim matches.

With --follow it keeps going, and acts on new intent, new pools and zones that
have died. SIGTERM ends it and leaves the zones running.`,
		Example: "  sledctl replay\n  sledctl replay --follow\n  sledctl replay --verify\n  sledctl replay --dry-run --cold",
		Args:    cobra.NoArgs,
	}
	request := changeFlags(c, 10*time.Minute)
	var replay ops.Replay
	c.Flags().BoolVar(&replay.Follow, "follow", false, "keep going until SIGTERM")
	c.Flags().BoolVar(&replay.Verify, "verify", false, "also compare SMF and dataset properties with the spec, and fix them")
	c.Flags().BoolVar(&replay.Cold, "cold", false, "with --dry-run, rehearse the next boot")
	c.Flags().BoolVar(&replay.Alone, "alone", false, "go on without a copy of the ledger that is away, until the next boot")
	c.MarkFlagsMutuallyExclusive("follow", "dry-run")
	c.RunE = func(c *cobra.Command, _ []string) error {
		if replay.Cold && !request.DryRun {
			return ops.Usagef("--cold is a rehearsal, and needs --dry-run")
		}
		request.Impatient = !c.Flags().Changed("wait")
		a.streaming, a.brief = replay.Follow, replay.Cold && !a.verbose
		err := a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) { return e.Replay(c.Context(), r, replay) })
		if replay.Follow {
			return endsCleanly(c.Context(), err)
		}
		return err
	}
	return c
}
