package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) adopt() *cobra.Command {
	c := &cobra.Command{
		Use:   "adopt -f FILE",
		Short: "Take existing zones and data into the ledger",
		Long: `Adopt records and tags the zones and datasets that match the specs: zones made by
hand, and data left by rm --keep-data or by a lost ledger. It starts and restarts
nothing, and refuses a zone that differs from its spec, naming the difference.

From then on they are sledctl's: stop deletes the zone's VNICs, and its root too
if the spec makes that disposable. A zone of which only data or a kept root is
found is recorded as stopped; launch NAME starts it.`,
		Example: "  sledctl adopt -f zones.yaml --dry-run\n  sledctl adopt -f zones.yaml",
		Args:    cobra.NoArgs,
	}
	request, specs := changeFlags(c, 0), addSpecFlags(c)
	_ = c.MarkFlagRequired("file")
	c.RunE = func(c *cobra.Command, _ []string) error {
		zones, err := specs.load(a)
		if err != nil {
			return err
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
			result, err := e.Adopt(c.Context(), r, zones)
			a.printRecorded(result, "adopted")
			return result, err
		})
	}
	return c
}
