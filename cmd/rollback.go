package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) rollback() *cobra.Command {
	c := &cobra.Command{
		Use:        "rollback NAME...",
		SuggestFor: []string{"undo", "revert"},
		Short:      "Return to the spec and images before the last change",
		Long: `Rollback makes an earlier revision the present one, with the images that it had
then, even if their files have been overwritten or deleted. It restarts only
what differs, a batch at a time in a set, and never touches data. A stopped zone
stays stopped.

Repeating it goes no further back; --to does. sledctl history NAME numbers the
revisions.

--snapshot alone touches data: it stops the zone and puts back a snapshot's data
and spec. Without --yes it only names what would be lost.`,
		Example: "  sledctl rollback db\n  sledctl rollback db --to 3 --dry-run\n  sledctl rollback db --snapshot before-upgrade --yes",
	}
	request, selected := changeFlags(c, 0), addSelectFlags(c, true)
	var rollback ops.Rollback
	c.Flags().Uint64Var(&rollback.To, "to", 0, "return to this `revision`")
	restore := addRestoreFlags(c)
	c.MarkFlagsMutuallyExclusive("to", "snapshot")
	c.RunE = func(c *cobra.Command, names []string) (err error) {
		if c.Flags().Changed("to") && rollback.To == 0 {
			return ops.Usagef("--to counts from 1; sledctl history NAME numbers the revisions")
		}
		if rollback.Selection, err = selected.selection(c, names); err != nil {
			return err
		}
		if c.Flags().Changed("snapshot") {
			return a.restore(c, *request, rollback.Selection, *restore)
		} else if restore.yes {
			return ops.Usagef("--yes goes with --snapshot")
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
			return e.Rollback(c.Context(), r, rollback)
		})
	}
	return c
}
