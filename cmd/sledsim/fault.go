package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/sim"
)

func faultCommand() *cobra.Command {
	var fault sim.Fault
	var clearAll, list bool
	cmd := &cobra.Command{
		Use:   "fault DIR",
		Short: "Make chosen commands fail, hang, be slow, stop short or kill their caller",
		Example: `  sledsim fault DIR --tool zfs --match destroy --times 2 --fail --stderr 'dataset is busy'
  sledsim fault DIR --tool zoneadm --match boot --slow 5s
  sledsim fault DIR --nth 7 --changing --kill-caller --after
  sledsim fault DIR --clear`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if clearAll {
				return sim.ClearFaults(args[0])
			}
			if list {
				return listFaults(cmd.OutOrStdout(), args[0])
			}
			for _, effect := range []sim.Effect{sim.Fail, sim.Hang, sim.Slow, sim.Truncate, sim.KillCaller} {
				if cmd.Flags().Changed(string(effect)) {
					fault.Effect = effect
				}
			}
			_, err := sim.AddFault(args[0], fault)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&fault.Tool, "tool", "", "only this command")
	flags.StringVar(&fault.Match, "match", "", "only commands with this text in their arguments or batch")
	flags.BoolVar(&fault.ChangingOnly, "changing", false, "only commands that may change something")
	flags.StringVar(&fault.Caller, "caller", "", "only commands whose parent's name starts with this (for --kill-caller, sledctl)")
	flags.IntVar(&fault.Nth, "nth", 0, "start at the Nth such command from now")
	flags.IntVar(&fault.Times, "times", 0, "fire this often (default until --clear; once with --nth or --kill-caller)")
	flags.Bool("fail", false, "print --stderr and exit with --exit")
	flags.Bool("hang", false, "block until --clear")
	flags.DurationVar(&fault.Delay, "slow", 0, "wait this long")
	flags.IntVar(&fault.Lines, "truncate", 0, "keep only this many lines of output, then print --stderr and exit with --exit")
	flags.Bool("kill-caller", false, "send SIGKILL to the command's parent, and to the command")
	flags.BoolVar(&fault.After, "after", false, "let the command act first")
	flags.StringVar(&fault.Stderr, "stderr", "", "the message for --fail or --truncate")
	flags.IntVar(&fault.Exit, "exit", 0, "the exit code for --fail (default 1) or --truncate (default 0)")
	flags.BoolVar(&fault.Survive, "survive", false, "with --kill-caller, let the command live on")
	flags.DurationVar(&fault.Delay, "linger", 0, "how long a command that survives waits before it goes on (default 200ms)")
	flags.BoolVar(&list, "list", false, "print each fault and how often it fired")
	flags.BoolVar(&clearAll, "clear", false, "remove every fault")
	actions := []string{"fail", "hang", "slow", "truncate", "kill-caller", "list", "clear"}
	cmd.MarkFlagsOneRequired(actions...)
	cmd.MarkFlagsMutuallyExclusive(actions...)
	return cmd
}

func listFaults(out io.Writer, dir string) error {
	faults, err := sim.Faults(dir)
	for _, f := range faults {
		fmt.Fprintf(out, "%d %s tool=%q match=%q seen=%d fired=%d\n", f.ID, f.Effect, f.Tool, f.Match, f.Seen, f.Fired)
	}
	return err
}
