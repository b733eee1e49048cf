package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

func (a *app) init() *cobra.Command {
	c := &cobra.Command{
		Use:   "init",
		Short: "Create the ledger",
		Long: `Init creates the ledger: on a sled, a copy on each M.2; on any other host, one
copy in a dataset that all boot environments share, with a link to it at
/var/lib/sledctl. It records which kind of host this is. On a sled it refuses a
place that is not on a mounted dataset outside the root pool. Where there is a
ledger already it changes nothing, but to mount its dataset.`,
		Example: "  sledctl init",
		Args:    cobra.NoArgs,
	}
	request := &ops.Request{}
	addDryRun(c, request)
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.onLedger(c, *request, "created", func(e *ops.Engine, r ops.Request) (*ops.LedgerReport, error) { return e.Init(c.Context(), r) })
	}
	return c
}
