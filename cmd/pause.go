package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) pause() *cobra.Command {
	c := &cobra.Command{
		Use:   "pause NAME...",
		Short: "Keep replay and gc off zones",
		Long: `Pause leaves the zones as they are and keeps replay and gc from touching them,
across reboots too, so that you can work on one by hand. Launch, stop and rm
still act on a paused zone, and leave it paused.`,
		Example: `  sledctl pause db --reason "checking the disk"`,
	}
	reason := c.Flags().String("reason", "", "say why, for status to show")
	return a.withPause(c, "paused", func(r ops.Request) *ledger.Pause { return &ledger.Pause{Reason: *reason, By: r.Who} })
}

func (a *app) resume() *cobra.Command {
	return a.withPause(&cobra.Command{
		Use:     "resume NAME...",
		Short:   "Let replay and gc act on paused zones again",
		Long:    "Resume ends a pause. It starts nothing itself: the next replay or gc does what\nis due.",
		Example: "  sledctl resume db\n  sledctl replay",
	}, "resumed", func(ops.Request) *ledger.Pause { return nil })
}

func (a *app) withPause(c *cobra.Command, done string, pause func(ops.Request) *ledger.Pause) *cobra.Command {
	return a.onSelected(c, func(e *ops.Engine, r ops.Request, selection ops.Selection) (*report.Result, error) {
		result, err := e.Pause(c.Context(), r, selection, pause(r))
		a.printRecorded(result, done)
		return result, err
	})
}

// printRecorded stands in for progress where a verb only writes intent.
func (a *app) printRecorded(result *report.Result, done string) {
	if result == nil || result.DryRun || a.json || a.quiet {
		return
	}
	for _, zone := range result.All() {
		switch {
		case zone.Changed && zone.State == facts.Stopped && zone.Want == ledger.Running && zone.Paused == nil:
			a.out.printf("%s: %s; it is down, and replay will start it\n", zone.Name, done)
		case zone.Changed:
			a.out.printf("%s: %s; it is %s\n", zone.Name, done, zone.State)
		}
	}
}
