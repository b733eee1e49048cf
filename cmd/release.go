package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) release() *cobra.Command {
	c := &cobra.Command{
		Use:        "release NAME...",
		SuggestFor: []string{"forget", "unadopt", "disown"},
		Short:      "Forget zones, and leave them as ordinary ones",
		Long: `Release undoes adopt. The zone runs on, with its root, data and persistent links,
and loses sledctl's attr and tags. It gets autoboot if replay would have started
it at boot. Nothing is halted or destroyed.`,
		Example: "  sledctl release web1 --dry-run\n  sledctl release --all",
	}
	return a.onSelected(c, func(e *ops.Engine, r ops.Request, selection ops.Selection) (*report.Result, error) {
		return e.Release(c.Context(), r, selection)
	})
}
