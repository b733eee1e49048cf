package cmd

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
)

// open reads the settings; nothing before it touches the host.
func open(c *cobra.Command) (*ops.Engine, error) {
	settings, err := loadSettings(c.Flags())
	if err != nil {
		return nil, err
	}
	return ops.Open(settings)
}

// work runs a verb on the engine, and shows its progress until it returns.
func work[T any](a *app, c *cobra.Command, request ops.Request, verb func(*ops.Engine, ops.Request) (T, error)) (none T, err error) {
	if request.Wait < 0 {
		return none, ops.Usagef("--wait cannot be negative")
	}
	engine, err := open(c)
	if err != nil {
		return none, err
	}
	progress := a.newProgress(request.DryRun)
	defer progress.stop()
	defer engine.Close()
	request.Who, request.Text, request.OnEvent = ledger.Who(), commandLine(c), progress.show
	return verb(engine, request)
}

// change runs a verb that converges, and prints its result.
func (a *app) change(c *cobra.Command, request ops.Request, verb func(*ops.Engine, ops.Request) (*report.Result, error)) error {
	result, err := work(a, c, request, verb)
	if result == nil {
		return err
	}
	a.printResult(result)
	return cmp.Or(err, outcomeError(result.Outcome()))
}

// onSelected makes c a command that changes the recorded zones which its operands and flags select.
func (a *app) onSelected(c *cobra.Command, verb func(*ops.Engine, ops.Request, ops.Selection) (*report.Result, error)) *cobra.Command {
	request, selected := changeFlags(c, 0), addSelectFlags(c, true)
	c.RunE = func(c *cobra.Command, names []string) error {
		selection, err := selected.selection(c, names)
		if err != nil {
			return err
		}
		return a.change(c, *request, func(e *ops.Engine, r ops.Request) (*report.Result, error) { return verb(e, r, selection) })
	}
	return c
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
				words = append(words, "--"+flag.Name, facts.Quote(value))
			case value == "true":
				words = append(words, "--"+flag.Name)
			}
		}
	})
	for i, arg := range c.Flags().Args() {
		if i == mostArgs {
			return strings.Join(words, " ") + " ..."
		}
		words = append(words, facts.Quote(arg))
	}
	return strings.Join(words, " ")
}

// view runs what only a signal ends, or the loss of its reader.
func (a *app) view(ctx context.Context, show func() error) error {
	a.out.onFailure = func() { a.cancel(errNoReader) }
	switch err, cause := show(), context.Cause(ctx); {
	case errors.Is(cause, errInterrupted):
		return ExitInterrupted
	case cause != nil:
		return nil
	default:
		return err
	}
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
		if err := round(); ctx.Err() == nil && a.exit(c, err) == ExitUsage {
			return ExitUsage
		}
		select {
		case <-ctx.Done():
			return endsCleanly(ctx, context.Cause(ctx))
		case <-time.After(interval):
		}
	}
}
