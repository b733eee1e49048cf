// Package cmd owns the command line: flags, settings, output and exit codes, one
// file a verb. It decides nothing about zones, and reaches the host only through ops.
package cmd

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// app is what the verbs share.
type app struct {
	streams  Streams
	out, err *screen
	cancel   context.CancelCauseFunc
	// environment is the operator's own: opening the engine changes PATH and the locale.
	environment []string

	json, verbose, quiet bool
	// streaming prints JSON a value a line; brief leaves the steps out of a dry run;
	// showNotes shows without -v what ops remarks on.
	streaming, brief, showNotes bool
	// parsed is set once the command line has been accepted, and wroteJSON once a
	// result has been printed, so that an error knows what is left to say.
	parsed, wroteJSON bool
}

// Why a command's context has ended.
var (
	errTerminated  = errors.New("terminated")
	errInterrupted = errors.New("interrupted")
	errNoReader    = errors.New("standard output cannot be written")
)

// Main runs sledctl and returns its exit code.
func Main(args []string, streams Streams) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	// A closed pipe must not kill a change half-way. Ignoring the signal would pass on to the host's commands.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		cause := errInterrupted
		if <-signals == syscall.SIGTERM {
			cause = errTerminated
		}
		// A second signal kills.
		signal.Stop(signals)
		cancel(cause)
	}()

	a := newApp(streams)
	a.cancel = cancel
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && ctx.Err() != nil && !errors.Is(err, ExitInterrupted) {
		err = errors.Join(errInterrupted, err)
	}
	code := a.exit(command, err)
	// A reader that has left, as head does, has had all that it wanted.
	if failure := a.out.failure; failure != nil && !errors.Is(failure, syscall.EPIPE) {
		a.err.printf("sledctl: the output is incomplete: %v\n", failure)
		code = cmp.Or(code, ExitFailed)
	}
	return int(code)
}

// NewRoot returns the tree of commands, for generating man pages and completions.
func NewRoot(streams Streams) *cobra.Command { return newApp(streams).root() }

func newApp(streams Streams) *app {
	return &app{streams: streams, environment: os.Environ(), out: newScreen(streams.Out), err: newScreen(streams.Err)}
}

// root lists the verbs. A new one is a file with a constructor, named here, that
// calls change if it converges zones, and else work.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sledctl",
		Short: "Launch, stop and replay zones on an illumos host",
		Long: `sledctl records which zones should run in a ledger, then brings zones, ZFS
datasets and SMF services to that state. Every command can be repeated, and goes
on from wherever an earlier one was cut short.

A NAME may be a glob, such as 'web*', and --pool takes a unique prefix.`,
		Example:       "  sledctl init\n  sledctl example sparse > zones.yaml\n  sledctl launch -f zones.yaml\n  sledctl status",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(c *cobra.Command, _ []string) error {
			err := errors.Join(c.ValidateRequiredFlags(), c.ValidateFlagGroups())
			a.parsed = err == nil
			return err
		},
	}
	root.SetIn(a.streams.In)
	root.SetOut(a.out)
	root.SetErr(a.err)
	fitHelp(root)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print JSON")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "show every step, and every command that is run")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only problems")
	addSettingFlags(flags)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Changing zones:", []*cobra.Command{a.launch(), a.edit(), a.start(), a.stop(), a.restart(), a.rollback(), a.rm(), a.snapshot(), a.replay(), a.gc(), a.pause(), a.resume(), a.adopt(), a.release()}},
		{"Looking:", []*cobra.Command{a.status(), a.pools(), a.logs(), a.history(), a.console(), a.shell()}},
		{"Setting up and checking:", []*cobra.Command{a.init(), a.example(), a.importZones(), a.validate(), a.doctor(), a.ledger(), a.version()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}
