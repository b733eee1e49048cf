// Package cmd owns the command line: flags, settings, output and exit codes, one
// file a verb. It decides nothing about zones, and reaches the host only through ops.
package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/plan"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// app is what the verbs share.
type app struct {
	in       io.Reader
	out, err *screen

	json, verbose, quiet bool
	// streaming prints JSON a value a line; brief leaves the steps out of a dry run.
	streaming, brief bool
	// parsed is set once the command line has been accepted, and wroteJSON once a
	// result has been printed, so that an error knows what is left to say.
	parsed, wroteJSON bool
}

var (
	errTerminated  = errors.New("terminated")
	errInterrupted = errors.New("interrupted")
)

// Main runs sledctl and gives its exit code.
func Main(args []string, streams Streams) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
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
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && ctx.Err() != nil && !errors.Is(err, ExitInterrupted) {
		err = errInterrupted
	}
	return a.exit(command, err)
}

// NewRoot gives the tree of commands, for generating man pages and completions.
func NewRoot(streams Streams) *cobra.Command { return newApp(streams).root() }

func newApp(streams Streams) *app {
	return &app{in: streams.In, out: newScreen(streams.Out), err: newScreen(streams.Err)}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "sledctl",
		Short: "Launch, stop and replay zones on an illumos host",
		Long: `sledctl records which zones should run in a ledger, then brings zones, ZFS
datasets and SMF services to that state. Every command can be repeated, and goes
on from wherever an earlier one was cut short.`,
		Example:       "  sledctl init\n  sledctl launch -f zones.yaml\n  sledctl status",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(c *cobra.Command, _ []string) error {
			err := errors.Join(c.ValidateRequiredFlags(), c.ValidateFlagGroups())
			a.parsed = err == nil
			return err
		},
	}
	root.SetIn(a.in)
	root.SetOut(a.out.w)
	root.SetErr(a.err.w)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print JSON")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "show every command that is run")
	flags.BoolVarP(&a.quiet, "quiet", "q", false, "print only problems")
	addSettingFlags(flags)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Changing zones:", []*cobra.Command{a.launch(), a.stop(), a.rm(), a.replay(), a.gc(), a.pause(), a.resume(), a.adopt()}},
		{"Looking:", []*cobra.Command{a.status(), a.pools(), a.logs(), a.history()}},
		{"Setting up and checking:", []*cobra.Command{a.init(), a.validate(), a.doctor(), a.ledger(), a.version()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	return root
}

// open reads the settings; nothing before it touches the host.
func open(c *cobra.Command) (*ops.Engine, error) {
	settings, err := loadSettings(c.Flags())
	if err != nil {
		return nil, err
	}
	return ops.Open(settings)
}

// work runs a verb on the engine, and shows its progress meanwhile.
func (a *app) work(c *cobra.Command, request ops.Request, verb func(*ops.Engine, ops.Request) error) error {
	if request.Wait < 0 {
		return ops.Usagef("--wait cannot be negative")
	}
	engine, err := open(c)
	if err != nil {
		return err
	}
	progress := a.newProgress(request.DryRun)
	defer progress.stop()
	defer engine.Close()
	request.Who = cmp.Or(os.Getenv("SMF_FMRI"), os.Getenv("SUDO_USER"), os.Getenv("LOGNAME"), os.Getenv("USER"), fmt.Sprintf("uid %d", os.Getuid()))
	request.Text, request.OnEvent = commandLine(c), progress.show
	return verb(engine, request)
}

// change runs a verb that converges, and prints its result.
func (a *app) change(c *cobra.Command, request ops.Request, verb func(*ops.Engine, ops.Request) (*ops.Result, error)) error {
	var result *ops.Result
	err := a.work(c, request, func(engine *ops.Engine, request ops.Request) (err error) {
		result, err = verb(engine, request)
		return err
	})
	if result == nil {
		return err
	}
	a.printResult(result)
	return cmp.Or(err, outcomeError(result.Outcome()))
}

// commandLine is for the history, so it leaves out the values of --set, which may be secrets.
func commandLine(c *cobra.Command) string {
	const mostArgs = 8
	words := strings.Fields(c.CommandPath())[1:]
	c.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			if flag.Name == "set" {
				value, _, _ = strings.Cut(value, "=")
				value += "=..."
			}
			switch {
			case flag.Value.Type() != "bool":
				words = append(words, "--"+flag.Name, plan.Quote(value))
			case value == "true":
				words = append(words, "--"+flag.Name)
			}
		}
	})
	for i, arg := range c.Flags().Args() {
		if i == mostArgs {
			return strings.Join(words, " ") + " ..."
		}
		words = append(words, plan.Quote(arg))
	}
	return strings.Join(words, " ")
}

// endsSilently is for a view that only a signal ends.
func endsSilently(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), errInterrupted) {
		return ExitInterrupted
	}
	return endsCleanly(ctx, err)
}

// endsCleanly makes SIGTERM, which is how SMF stops a service, no error.
func endsCleanly(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), errTerminated) {
		return nil
	}
	return err
}

// repeat runs until a signal. A bad round is reported, and the next may do
// better; only bad usage cannot.
func (a *app) repeat(c *cobra.Command, interval time.Duration, round func() error) error {
	a.streaming = true
	for ctx := c.Context(); ; {
		a.wroteJSON = false
		if err := round(); ctx.Err() == nil && ExitCode(a.exit(c, err)) == ExitUsage {
			return ExitUsage
		}
		select {
		case <-ctx.Done():
			return endsCleanly(ctx, context.Cause(ctx))
		case <-time.After(interval):
		}
	}
}
