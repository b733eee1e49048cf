package run

import (
	"context"
	"slices"
	"time"
)

type (
	reporterKey struct{}
	starterKey  struct{}
	secretsKey  struct{}
	dryRunKey   struct{}
)

// Report describes a command that ran, or would have but for a dry run. Secrets are masked.
type Report struct {
	Command string
	Stdin   string
	Changes bool
	Exit    int // or NoExit
	Stderr  string
	Took    time.Duration
}

// WithReporter has reporter called after each command, in place of any outer one. Commands that run at once call it
// at once.
func WithReporter(ctx context.Context, reporter func(Report)) context.Context {
	return context.WithValue(ctx, reporterKey{}, reporter)
}

func report(ctx context.Context, c Command, out Output, exit int, took time.Duration) {
	reporter, _ := ctx.Value(reporterKey{}).(func(Report))
	if reporter == nil {
		return
	}
	secrets := c.secrets(ctx)
	var stdin string
	if c.SecretStdin {
		stdin = Masked
	} else if c.Shown == nil {
		stdin = mask(c.Stdin, secrets, false)
	}
	reporter(Report{
		Command: c.masked(secrets),
		Stdin:   stdin,
		Changes: c.Class != Query,
		Exit:    exit,
		Stderr:  Mask(out.Stderr, secrets),
		Took:    took,
	})
}

// WithStartReporter has reporter called just before each command starts, in place of any outer one, with a Report's
// Command and Changes. The report of its end follows.
func WithStartReporter(ctx context.Context, reporter func(Report)) context.Context {
	return context.WithValue(ctx, starterKey{}, reporter)
}

func reportStart(ctx context.Context, c Command) {
	if reporter, _ := ctx.Value(starterKey{}).(func(Report)); reporter != nil {
		reporter(Report{Command: c.masked(c.secrets(ctx)), Changes: c.Class != Query, Exit: NoExit})
	}
}

// WithSecrets adds to the values that are masked in reports and errors.
func WithSecrets(ctx context.Context, secrets []string) context.Context {
	return context.WithValue(ctx, secretsKey{}, slices.Concat(secretsOf(ctx), secrets))
}

func secretsOf(ctx context.Context) []string {
	secrets, _ := ctx.Value(secretsKey{}).([]string)
	return secrets
}

func (c Command) secrets(ctx context.Context) []string {
	if c.SecretStdin {
		return append(slices.Clip(secretsOf(ctx)), c.Stdin)
	}
	return secretsOf(ctx)
}

// WithDryRun has changing commands reported as successes and not run. Queries still run.
func WithDryRun(ctx context.Context) context.Context {
	return context.WithValue(ctx, dryRunKey{}, true)
}

// IsDryRun reports whether ctx comes from WithDryRun.
func IsDryRun(ctx context.Context) bool { return ctx.Value(dryRunKey{}) != nil }
