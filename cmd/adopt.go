package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) adopt() *cobra.Command {
	c := &cobra.Command{
		Use:   "adopt {NAME... | --all | -f FILE}",
		Short: "Take existing zones and data into the ledger",
		Long: `Adopt records and tags zones made by other means, and data left by rm --keep-data
or by a lost ledger. It starts and restarts nothing. A NAME, which may be a quoted
glob, is recorded with the spec that import prints; one that has a record gets
back any tag that it has lost. With -f, a zone that differs from its spec is
refused. --all takes what it can and names the rest; otherwise it is all or none.

From then on they are sledctl's: stop deletes the zone's VNICs, and its root too
if the spec makes that disposable. A zone that is not running is recorded as
stopped; start NAME starts it. Release gives a zone back.`,
		Example:           "  sledctl adopt --all --dry-run\n  sledctl adopt web1 db\n  sledctl adopt -f zones.yaml",
		ValidArgsFunction: completeHostZones,
	}
	request, specs := changeFlags(c, 0), addSpecFlags(c)
	all := c.Flags().Bool("all", false, "every zone of the host, and all that a lost ledger has left")
	c.RunE = func(c *cobra.Command, names []string) (err error) {
		adopt := ops.Adopt{Names: names, All: *all}
		if err = oneSource(len(names) > 0, *all, len(specs.files) > 0); err != nil {
			return err
		} else if len(specs.files) > 0 {
			adopt.Specs, err = specs.load(a)
		} else if len(specs.vars) > 0 {
			err = ops.Usagef("--set goes with -f FILE")
		}
		if err != nil {
			return err
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
			result, err := e.Adopt(c.Context(), r, adopt)
			a.printRecorded(result, "adopted")
			if result != nil && !result.DryRun && !a.json {
				for _, zone := range result.Zones {
					if zone.Outcome == report.Refused {
						printZone(a.err, zone)
					}
				}
			}
			return result, err
		})
	}
	return c
}
