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
	request, selected := changeFlags(c, 0), addSelectFlags(c, true)
	c.RunE = func(c *cobra.Command, names []string) error {
		selection, err := selected.selection(c, names)
		if err != nil {
			return err
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
			return e.Release(c.Context(), r, selection)
		})
	}
	return c
}
