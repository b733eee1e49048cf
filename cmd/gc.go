package cmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) gc() *cobra.Command {
	c := &cobra.Command{
		Use:   "gc",
		Short: "Finish pending cleanup, and report what looks leaked",
		Long: `Gc finishes the cleanup of stopped and removed zones, and destroys the templates
and empty parent datasets that nothing needs. What looks leaked but is not
provably sledctl's, it only reports. It never starts a zone or destroys data.

--unowned collects zone roots that other tools leaked. It takes only a dataset
that lies directly in a pool's zone-root parent, is no zone's zonepath, has no
owner tag, hold, clone or child, and is older than --min-age by a synchronised
clock. Without --yes it shows what it would take, and why it skips the rest.`,
		Example: `  sledctl gc
  sledctl gc --every 15m --quiet
  sledctl gc --unowned 'rpool/zone/oxz_*'
  sledctl gc --unowned 'rpool/zone/oxz_*' --yes`,
		Args: cobra.NoArgs,
	}
	request := changeFlags(c, 0)
	var unowned ops.Unowned
	every := c.Flags().Duration("every", 0, "run again at this interval, until SIGTERM")
	c.Flags().StringVar(&unowned.Glob, "unowned", "", "collect other tools' zone roots whose full names match this `pattern`")
	c.Flags().DurationVar(&unowned.MinAge, "min-age", 10*time.Minute, "with --unowned, take only datasets at least this old")
	yes := c.Flags().BoolP("yes", "y", false, "with --unowned, destroy them")
	c.RunE = func(c *cobra.Command, _ []string) error {
		flags := c.Flags()
		switch {
		case !flags.Changed("unowned") && (flags.Changed("min-age") || *yes):
			return ops.Usagef("--min-age and --yes go with --unowned")
		case unowned.MinAge < 0, flags.Changed("every") && *every <= 0:
			return ops.Usagef("--every must be above 0, and --min-age not below")
		}
		preview := flags.Changed("unowned") && !*yes
		request.DryRun = request.DryRun || preview
		var found bool
		collect := func() error {
			return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
				if flags.Changed("unowned") {
					result, err := e.CollectUnowned(c.Context(), r, unowned)
					found = result != nil && len(result.Collected) > 0
					return result, err
				}
				return e.GC(c.Context(), r)
			})
		}
		if *every > 0 {
			return a.repeat(c, *every, collect)
		}
		err := collect()
		if preview && found && !a.json && !a.quiet {
			printAdvice(a.out, "add --yes to destroy them")
		}
		return err
	}
	return c
}
