package main

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/sim"
)

func rebootCommand() *cobra.Command {
	var options sim.RebootOptions
	cmd := &cobra.Command{
		Use:   "reboot DIR",
		Short: "Halt the zones, and drop what a reboot drops",
		Args:  cobra.ExactArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return sim.Reboot(args[0], options) },
	}
	cmd.Flags().BoolVar(&options.Cold, "cold", false, "leave the U.2s away until insert")
	cmd.Flags().BoolVar(&options.NoBaseline, "no-baseline", false, "leave the omicron1 baseline absent")
	return cmd
}

func setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set DIR KEY VALUE",
		Short: "Change a fact about the host",
		Long: `Change a fact about the host.

  baseline              present, absent, changed
  build                 what uname -v prints
  clock                 synchronised, unsynchronised
  clock-offset          a duration, such as -48h
  sled-agent            online, absent
  replay-service        online, disabled, absent
  svcs-scan-errors      how many of the next scans by svcs meet a deleted object
  command-log           on, off
  latency               none, gimlet
  proxy                 a URL that package managers then need, or none
  repositories          reachable, host-only, unreachable
  guest/NAME            poweroff, crash, fails-to-start, starts
  brand/NAME            present, absent
  link/NAME             present, absent, misc (an OPTE port)
  route/NETWORK         a link, or absent; NETWORK is a CIDR or default
  pool/NAME             online, degraded, faulted, suspended
  zone/NAME             down, shutting_down, mounted, ready, incomplete, died
  ignore-shutdown/NAME  how long a shutdown of that zone, or a bhyve halt, waits in vain; 0 to obey`,
		Args: cobra.ExactArgs(3),
		RunE: func(_ *cobra.Command, args []string) error { return sim.Set(args[0], args[1], args[2]) },
	}
	cmd.Flags().SetInterspersed(false) // a value may be negative
	return cmd
}

func inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect DIR",
		Short: "Print the host's zones, links, pools and datasets as JSON",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			view, err := sim.Inspect(args[0])
			if err != nil {
				return err
			}
			encoder := json.NewEncoder(cmd.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(view)
		},
	}
}
