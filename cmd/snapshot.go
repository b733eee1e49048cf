package cmd

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) snapshot() *cobra.Command {
	c := &cobra.Command{
		Use:   "snapshot NAME...",
		Short: "Snapshot zones' data, disks and kept roots",
		Long: `Snapshot keeps a zone's data, disks and kept root as they are now, with its
spec, for rollback --snapshot to put back. The zone runs on, so the snapshot is
what a power cut would have left. All that lies on one pool is of one instant.
An attached dataset is left out.

A snapshot stays until --destroy or rm --purge. It is no backup: it is lost with
its pool.`,
		Example: `  sledctl snapshot db --name before-upgrade
  sledctl snapshot --list
  sledctl snapshot db --destroy before-upgrade`,
	}
	request, selected := &ops.Request{}, addSelectFlags(c, true)
	addDryRun(c, request)
	name := c.Flags().String("name", "", "give the snapshot this `label` (default: the time, in UTC)")
	list := c.Flags().Bool("list", false, "list the snapshots, of every zone if none is named")
	destroy := c.Flags().String("destroy", "", "destroy the snapshot with this `label`")
	c.MarkFlagsMutuallyExclusive("name", "list", "destroy")
	_ = c.RegisterFlagCompletionFunc("destroy", completeSnapshots)
	_ = c.RegisterFlagCompletionFunc("name", cobra.NoFileCompletions)
	c.RunE = func(c *cobra.Command, names []string) error {
		selected.all = selected.all || *list
		selection, err := selected.selection(c, names)
		if err == nil && (c.Flags().Changed("name") || c.Flags().Changed("destroy")) {
			err = ops.CheckLabel(*name + *destroy)
		}
		if err != nil {
			return err
		}
		result, err := work(a, c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
			switch {
			case *list:
				return e.Snapshots(c.Context(), r, selection)
			case *destroy != "":
				return e.DestroySnapshot(c.Context(), r, selection, *destroy)
			}
			return e.Snapshot(c.Context(), r, selection, *name)
		})
		if result != nil {
			a.printSnapshots(result, *list)
		}
		return err
	}
	return c
}

func (a *app) printSnapshots(result *report.Result, asTable bool) {
	a.printWarnings(result.Warnings)
	switch {
	case a.json:
		printJSON(a, result)
	case asTable:
		a.printSnapshotTable(result.Snapshots)
	case result.DryRun:
		for _, s := range result.Snapshots {
			a.out.paint(green, "%s: snapshot %s would be %s\n", s.Zone, s.Label, s.State)
			a.printSteps(s.Steps)
		}
		a.out.printf("%s\n", summary(result, ""))
	case !a.quiet:
		for _, s := range result.Snapshots {
			a.out.printf("%s: snapshot %s is %s\n", s.Zone, s.Label, s.State)
		}
	}
}

func (a *app) printSnapshotTable(snapshots []report.Snapshot) {
	if len(snapshots) == 0 {
		a.out.printf("no snapshots\n")
		return
	}
	rows := table{headings: []string{"ZONE", "LABEL", "TAKEN", "REVISION", "USED"}}
	for _, s := range snapshots {
		taken := string(s.State)
		if s.Problem != "" {
			taken = "unusable"
			defer a.out.paint(yellow, "%s: %s\n", s.Zone, s.Problem)
		} else if s.State == ledger.SnapshotTaken {
			taken = s.Created.Format(time.DateTime)
		}
		rows.add(s.Zone, s.Label, taken, decimal(s.Revision), size(s.UsedBytes))
	}
	// A label is for pasting, so it is never cut.
	rows.printWithin(a.out, 0)
}

func completeSnapshots(c *cobra.Command, names []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completeFromRecords(c, typed, func(record *ledger.Record) (labels []string) {
		for _, snapshot := range record.Snapshots {
			if len(names) == 0 || slices.Contains(names, record.Name) || slices.Contains(names, record.Set) {
				labels = append(labels, snapshot.Label)
			}
		}
		return labels
	})
}
