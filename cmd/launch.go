package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) launch() *cobra.Command {
	c := &cobra.Command{
		Use:        "launch {-f FILE | NAME...}",
		SuggestFor: []string{"create", "apply", "update"},
		Short:      "Record that zones should run, and bring them up",
		Long: `Launch records the specs in the ledger, or marks recorded zones as running again,
clears any failure, and brings each zone up until its services are online with
the spec's values.

Service and dataset properties change on a running zone; a service whose values
change is restarted. A change of anything that the zone is built from needs
--replace, which checks the new images first and keeps the zone's data.

A change that restarts something in a set reaches its members a batch at a time,
and halts at the first failure. Zones changed together go in the order of after.`,
		Example: `  sledctl launch -f zones.yaml
  sledctl launch -f vm.yaml --set id=7 --wait 2m
  sledctl launch -f zones.yaml --replace --dry-run
  sledctl launch db --restart`,
	}
	request, specs, selected := changeFlags(c, 0), addSpecFlags(c), addSelectFlags(c, true)
	var launch ops.Launch
	addReplace(c, &launch)
	c.Flags().BoolVar(&launch.Restart, "restart", false, "stop and start it, on a new root if that is disposable; a kept root and data stay")
	c.Flags().BoolVar(&launch.Rollback, "rollback", false, "if the change fails, save the evidence and return to the revision before")
	c.Flags().BoolVar(&launch.Snapshot, "snapshot", false, "snapshot the data, disks and kept root of each zone before changing it")
	generation := c.Flags().Uint64("if-generation", 0, "refuse unless the ledger is still at this `generation`")
	for _, other := range []string{"selector", "pool", "all"} {
		c.MarkFlagsMutuallyExclusive("file", other)
	}
	c.RunE = func(c *cobra.Command, names []string) (err error) {
		switch fromFiles := len(specs.files) > 0; {
		case fromFiles && len(names) > 0:
			err = ops.Usagef("give -f or names, not both; each file needs a -f of its own")
		case fromFiles:
			launch.Specs, err = specs.load(a)
		case len(specs.vars) > 0:
			err = ops.Usagef("--set needs -f: a recorded spec has its variables replaced already")
		case c.Flags().NFlag()+len(names) == 0:
			err = ops.Usagef("give specs with -f FILE, or name a recorded zone")
		default:
			launch.Selection, err = selected.selection(c, names)
		}
		if err != nil {
			return err
		}
		if c.Flags().Changed("if-generation") {
			launch.IfGeneration = generation
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) { return e.Launch(c.Context(), r, launch) })
	}
	return c
}

func addReplace(c *cobra.Command, launch *ops.Launch) {
	c.Flags().BoolVar(&launch.Replace, "replace", false, "restart the zone if its spec or images have changed; a kept root and data stay")
}
