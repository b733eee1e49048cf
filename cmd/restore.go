package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

// restoreFlags turn rollback into the restore of a snapshot.
type restoreFlags struct {
	label string
	yes   bool
}

func addRestoreFlags(c *cobra.Command) *restoreFlags {
	r := &restoreFlags{}
	c.Flags().StringVar(&r.label, "snapshot", "", "put back the data and spec of the snapshot with this `label`; needs --yes")
	c.Flags().BoolVarP(&r.yes, "yes", "y", false, "confirm --snapshot, which loses all that was written since")
	_ = c.RegisterFlagCompletionFunc("snapshot", completeSnapshots)
	return r
}

// restore without --yes is a dry run that exits as a refusal, so that no script takes it for done.
func (a *app) restore(c *cobra.Command, request ops.Request, selection ops.Selection, flags restoreFlags) error {
	if err := ops.CheckLabel(flags.label); err != nil {
		return err
	}
	preview := !flags.yes && !request.DryRun
	if preview {
		request.DryRun, a.brief = true, true
	}
	err := a.change(c, request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
		return e.Restore(c.Context(), r, selection, flags.label)
	})
	if preview && (err == nil || errors.Is(err, ExitWaiting)) {
		return fmt.Errorf("%w: a restore destroys data for good\n  confirm with --yes", ops.ErrRefused)
	}
	return err
}
