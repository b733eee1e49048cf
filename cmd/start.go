package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) start() *cobra.Command {
	return a.launchRecorded(&cobra.Command{
		Use:        "start NAME...",
		SuggestFor: []string{"boot", "up"},
		Short:      "Bring up recorded zones",
		Long: `Start records that the zones should run, clears any failure, and brings them up.
A zone that is running stays as it is. It is the same as launch NAME.`,
		Example: "  sledctl start db\n  sledctl start 'web*' --wait 2m",
	}, ops.Launch{})
}

func (a *app) restart() *cobra.Command {
	return a.launchRecorded(&cobra.Command{
		Use:        "restart NAME...",
		SuggestFor: []string{"reboot"},
		Short:      "Stop zones and start them again",
		Long: `Restart stops each zone and starts it again, on a new root if that is
disposable; a kept root and data stay. A zone that was stopped is started. It is
the same as launch --restart NAME.`,
		Example: "  sledctl restart db\n  sledctl restart --selector role=web",
	}, ops.Launch{Restart: true})
}

func (a *app) launchRecorded(c *cobra.Command, launch ops.Launch) *cobra.Command {
	return a.onSelected(c, func(e *ops.Engine, r ops.Request, selection ops.Selection) (*report.Result, error) {
		launch.Selection = selection
		return e.Launch(c.Context(), r, launch)
	})
}
