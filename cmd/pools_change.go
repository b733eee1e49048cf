package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/report"
)

func (a *app) poolsCreate() *cobra.Command {
	c := &cobra.Command{
		Use:   "create DISK...",
		Short: "Make each blank disk a pool like the host's others",
		Long: `Create makes one pool on each disk, with a name, properties and mountpoint like
those of the host's other pools, and a crypt dataset where they have one. Then
it starts the sets' members on the new pools, and the zones that had no pool.
Without --yes it shows what it would do.

It never forces. It refuses a disk that holds a partition table, a pool, a file
system or other data, or that cannot be read; it then changes no disk. If it is
cut short, running it again or sledctl replay finishes the pool.`,
		Example:           "  sledctl pools create c2t0014EE81000D2E9Dd0\n  sledctl pools create c2t0014EE81000D2E9Dd0 --yes\n  sledctl pools create c1t1d0 --name tank --yes",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	name := c.Flags().String("name", "", "give one disk's pool this `name`")
	a.confirmed(c, "make them", func(e *ops.Engine, r ops.Request, disks []string) (*report.Result, error) {
		if c.Flags().Changed("name") && *name == "" {
			return nil, ops.Usagef("--name cannot be empty")
		}
		return e.CreatePools(c.Context(), r, disks, *name)
	})
	return c
}

func (a *app) poolsForget() *cobra.Command {
	c := &cobra.Command{
		Use:   "forget POOL",
		Short: "Give up a pool whose disk is dead",
		Long: `Forget removes the sets' members on a pool that is not coming back, and frees
their indexes for the next new pool. Other zones on it move to another pool, and
stay running, stopped or paused as they were. One whose data or kept root lay
there is left waiting, unless --start-empty is given. No data is destroyed, and
a pool that works is refused. Without --yes it shows what it would do.

A unique prefix of the pool's name will do.`,
		Example: "  sledctl pools forget oxp_7b24\n  sledctl pools forget oxp_7b24 --yes\n  sledctl pools forget oxp_7b24 --start-empty --yes",
		Args:    cobra.ExactArgs(1),
		ValidArgsFunction: func(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return completePools(c, nil, typed)
		},
	}
	startEmpty := c.Flags().Bool("start-empty", false, "also move the zones whose data or kept root is lost; they get empty ones")
	a.confirmed(c, "give it up", func(e *ops.Engine, r ops.Request, args []string) (*report.Result, error) {
		return e.ForgetPool(c.Context(), r, args[0], *startEmpty)
	})
	return c
}

// confirmed makes a command a dry run unless it is given --yes.
func (a *app) confirmed(c *cobra.Command, deed string, verb func(*ops.Engine, ops.Request, []string) (*report.Result, error)) {
	request := changeFlags(c, 0)
	yes := c.Flags().BoolP("yes", "y", false, deed)
	c.RunE = func(c *cobra.Command, args []string) error {
		request.DryRun = request.DryRun || !*yes
		changes := false
		err := a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) {
			result, err := verb(e, r, args)
			changes = result != nil && result.Changed
			return result, err
		})
		if changes && !*yes && !a.json && !a.quiet {
			printAdvice(a.out, "add --yes to "+deed)
		}
		return err
	}
}

// printNewPool says what became of a disk, or in a dry run would.
func (a *app) printNewPool(pool report.NewPool, dryRun bool) {
	what := "pool " + pool.Name + ", not encrypted"
	if pool.Encrypted {
		what = "pool " + pool.Name + ", encrypted"
	}
	if pool.Like != "" {
		what += ", like " + pool.Like
	}
	switch s := a.err; {
	case pool.Outcome != report.Done:
		if dryRun {
			s = a.out
		}
		s.paint(colourOf(pool.Outcome), "%s: pool %s: %s: %s\n", pool.Disk, pool.Name, pool.Outcome, pool.Reason)
		printAdvice(s, pool.Advice)
	case a.quiet:
	case !pool.Changed:
		a.out.printf("%s: has %s\n", pool.Disk, what)
	case dryRun:
		a.out.paint(green, "%s: would get %s\n", pool.Disk, what)
	default:
		a.out.paint(green, "%s: made %s\n", pool.Disk, what)
	}
	if !a.brief {
		a.printSteps(pool.Steps)
	}
}
