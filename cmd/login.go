package cmd

import (
	"errors"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

func (a *app) console() *cobra.Command {
	c := &cobra.Command{
		Use:   "console NAME",
		Short: "Attach to a zone's console",
		Long: `Console runs zlogin -C on any zone of the host. A VM's console is its guest's
first serial port. To leave, type ~. at the start of a line; through ssh, ~~.`,
		Example:           "  sledctl console vm1",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeHostZone,
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		return a.login(c, func(e *ops.Engine) (ops.Program, error) { return e.Console(c.Context(), args[0]) })
	}
	return c
}

func (a *app) shell() *cobra.Command {
	c := &cobra.Command{
		Use:        "shell NAME [-- COMMAND...]",
		SuggestFor: []string{"exec", "login", "zlogin", "ssh"},
		Short:      "Run a shell or a command in a zone",
		Long: `Shell logs in as root to any running zone of the host, or runs COMMAND there
with each word as it is. It exits with the command's own code.`,
		Example:           "  sledctl shell web1\n  sledctl shell web1 -- svcs -x\n  sledctl shell web1 -- sh -c 'ls /var/log | wc -l'",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeHostZone,
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		if c.ArgsLenAtDash() != 1 && len(args) > 1 {
			return ops.Usagef("put -- between the zone and the command")
		}
		return a.login(c, func(e *ops.Engine) (ops.Program, error) { return e.Shell(c.Context(), args[0], args[1:]) })
	}
	return c
}

// login hands the operator's streams and environment to a program, and passes on its exit code.
func (a *app) login(c *cobra.Command, find func(*ops.Engine) (ops.Program, error)) error {
	program, err := work(a, c, ops.Request{}, func(e *ops.Engine, _ ops.Request) (ops.Program, error) { return find(e) })
	if err != nil {
		return err
	}
	command := exec.CommandContext(c.Context(), program.Path)
	command.Args, command.Env = program.Argv, a.environment
	command.Stdin, command.Stdout, command.Stderr = a.streams.In, a.streams.Out, a.streams.Err
	// zlogin has the terminal's modes to put back.
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	err = command.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); c.Context().Err() != nil {
		return ExitInterrupted
	} else if ok && exit.Exited() {
		return ExitCode(exit.ExitCode())
	}
	return err
}

func completeHostZone(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeHostZones(c, args, typed)
}

// completeHostZones runs zoneadm, since the ledger does not have these.
func completeHostZones(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if engine, err := open(c); err == nil {
		names, _ = engine.ZoneNames(c.Context())
	}
	return offer(names, typed, args)
}
