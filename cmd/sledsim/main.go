// Command sledsim makes and drives a simulated illumos host. Started through a
// sandbox's bin folder, it is one of that host's commands instead.
//
// A command lives for milliseconds, so the runtime is spared its look at cgroups and its naming of mappings.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/sim"
)

func main() {
	if exit, isTool := sim.RunAsTool(); isTool {
		os.Exit(exit)
	}
	root := &cobra.Command{
		Use:           "sledsim",
		Short:         "A stand-in illumos host, for tests, demos and trying specs",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		createCommand(), imageCommand(), rebootCommand(), pullCommand(), insertCommand(),
		killCommand(), keyCommand(), snapshotsCommand(),
		setCommand(), faultCommand(), inspectCommand(), destroyCommand(),
	)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "sledsim:", err)
		os.Exit(1)
	}
}
