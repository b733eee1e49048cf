package cmd

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

func (a *app) pools() *cobra.Command {
	c := &cobra.Command{
		Use:   "pools",
		Short: "Show each pool and disk, and the pools that are missing",
		Long: `Pools lists each pool with its role, health, room, zones and disks; the recorded
pools that are exported or absent; and the disks that are in no imported pool,
with what each holds and, for a blank one, the command that makes it a pool.
On a sled, only a pool whose role is zones is ever chosen for a zone.
If a reading fails, it shows the rest and exits 3.`,
		Example: "  sledctl pools\n  sledctl pools --json",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			report, err := work(a, c, ops.Request{}, func(e *ops.Engine, r ops.Request) (*ops.PoolsReport, error) { return e.Pools(c.Context(), r) })
			if err != nil {
				return err
			}
			if a.printPools(report); report.Incomplete {
				return ExitWaiting
			}
			return nil
		},
	}
	c.AddCommand(a.poolsCreate(), a.poolsForget())
	return c
}

func (a *app) printPools(report *ops.PoolsReport) {
	defer a.printWarnings(report.Warnings)
	if a.json {
		printJSON(a, report)
		return
	}
	pools := table{headings: []string{"POOL", "ROLE", "HEALTH", "ZONES", "FREE", "SIZE", "DISKS"}}
	for _, pool := range report.Pools {
		var free, total string
		if pool.Size > 0 {
			free, total = size(pool.Free), size(pool.Size)
		}
		pools.add(pool.Name, string(pool.Role), string(pool.Health), strconv.Itoa(len(pool.Zones)), free, total, strings.Join(pool.Disks, ","))
		if pool.Problem != "" {
			a.out.paint(yellow, "%s: %s\n", pool.Name, pool.Problem)
			if len(pool.Zones) > 0 {
				a.out.printf("  zones: %s\n", strings.Join(pool.Zones, " "))
			}
		}
	}
	unused := table{headings: []string{"DISK WITHOUT A POOL", "TYPE", "SIZE", "PRODUCT", "HOLDS"}}
	for _, disk := range report.Disks {
		if disk.Pool == "" {
			unused.add(disk.Name, disk.Type, size(disk.Size), disk.Product, disk.Holds)
		}
	}
	if a.quiet {
		return
	}
	if pools.print(a.out); len(unused.rows) > 0 {
		a.out.printf("\n")
		unused.print(a.out)
	}
	for _, disk := range report.Disks {
		printAdvice(a.out, disk.Advice)
	}
}
