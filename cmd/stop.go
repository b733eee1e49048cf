package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) stop() *cobra.Command {
	c := &cobra.Command{
		Use:        "stop NAME...",
		SuggestFor: []string{"halt", "shutdown", "poweroff"},
		Short:      "Stop zones, and free all they hold but their data",
		Long: `Stop records that the zones should be down, saves their service logs, and frees
each zone, its links and a disposable root. A zone with a kept root is shut down
and stays installed. The record and the data stay, so launch NAME brings it back.

A zone with data or a kept root is shut down gracefully, and halted if that takes
longer than --timeout. Cleanup that cannot be finished stays recorded, with its
blocker named, and gc and replay finish it.`,
		Example: "  sledctl stop web\n  sledctl stop --selector role=storage --timeout 5m\n  sledctl stop --all --now",
	}
	request, stopOf := changeFlags(c, 0), addStopFlags(c)
	c.RunE = func(c *cobra.Command, names []string) error {
		stop, err := stopOf(names)
		if err != nil {
			return err
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) { return e.Stop(c.Context(), r, stop) })
	}
	return c
}
