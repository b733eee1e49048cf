package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) rm() *cobra.Command {
	c := &cobra.Command{
		Use:        "rm NAME...",
		SuggestFor: []string{"delete", "destroy", "remove"},
		Short:      "Stop zones and forget them",
		Long: `Rm stops the zones and drops their records. It refuses a zone that has data or a
kept root unless told what to do with them: --purge --yes destroys them, and
--keep-data leaves them for adopt. --keep-data also gives up on a pool that is
not coming back. An attached dataset is never destroyed.

Removing a member of a set keeps the set off that pool until its next launch -f.`,
		Example: "  sledctl rm web\n  sledctl rm db --keep-data\n  sledctl rm db --purge --yes",
	}
	request, stopOf := changeFlags(c, 0), addStopFlags(c)
	purge := c.Flags().Bool("purge", false, "destroy data and kept roots too; needs --yes")
	yes := c.Flags().BoolP("yes", "y", false, "confirm --purge")
	keep := c.Flags().Bool("keep-data", false, "leave data and kept roots on disk, and give up on an absent pool")
	c.MarkFlagsMutuallyExclusive("purge", "keep-data")
	c.RunE = func(c *cobra.Command, names []string) error {
		stop, err := stopOf(names)
		var disposal ledger.Disposal
		switch {
		case err != nil:
			return err
		case *purge && !*yes && !request.DryRun:
			return fmt.Errorf("%w: --purge destroys data for good\n  see what would go with --dry-run; confirm with --yes", ops.ErrRefused)
		case *purge:
			disposal = ledger.Purge
		case *keep:
			disposal = ledger.KeepData
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
			return e.Remove(c.Context(), r, stop, disposal)
		})
	}
	return c
}
