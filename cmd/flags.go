package cmd

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/spec"
)

func addDryRun(c *cobra.Command, request *ops.Request) {
	c.Flags().BoolVarP(&request.DryRun, "dry-run", "n", false, "show what would be done, and change nothing")
}

// changeFlags adds what every changing command takes.
func changeFlags(c *cobra.Command, wait time.Duration) *ops.Request {
	request := &ops.Request{}
	addDryRun(c, request)
	c.Flags().DurationVar(&request.Wait, "wait", wait, "wait this long for a missing need; work in progress is always finished")
	return request
}

// selectFlags narrow a command to some zones.
type selectFlags struct {
	labels []string
	pool   string
	all    bool
}

// addSelectFlags with needsOne makes "every zone" something that must be asked for.
func addSelectFlags(c *cobra.Command, needsOne bool) *selectFlags {
	s := &selectFlags{all: !needsOne}
	c.Flags().StringSliceVarP(&s.labels, "selector", "l", nil, "only zones with this label, as `key=value`; several must all match")
	c.Flags().StringVar(&s.pool, "pool", "", "only zones with a root or data on this `pool`; a unique prefix of its name will do")
	if needsOne {
		c.Flags().BoolVar(&s.all, "all", false, "every zone and set")
	}
	takesNames(c)
	_ = c.RegisterFlagCompletionFunc("selector", completeLabels)
	_ = c.RegisterFlagCompletionFunc("pool", completePools)
	return s
}

// takesNames is for a command whose operands are recorded zones.
func takesNames(c *cobra.Command) {
	c.ValidArgsFunction = completeZones
	c.Long += "\n\nA NAME is a zone, a set, or a quoted glob such as 'web*'."
}

func (s *selectFlags) selection(c *cobra.Command, names []string) (ops.Selection, error) {
	labels, err := pairs("--selector", s.labels)
	switch flags := c.Flags(); {
	case err != nil:
	// An unset shell variable must not widen a selection.
	case flags.Changed("pool") && s.pool == "", flags.Changed("selector") && len(labels) == 0:
		err = ops.Usagef("--pool and --selector cannot be empty")
	case flags.Changed("all") && s.all && len(names) > 0:
		err = ops.Usagef("give names or --all, not both")
	case !s.all && len(names) == 0 && len(labels) == 0 && s.pool == "":
		err = ops.Usagef("name a zone, or give --selector, --pool or --all")
	}
	return ops.Selection{Names: names, Labels: labels, Pool: s.pool}, err
}

func pairs(flag string, items []string) (map[string]string, error) {
	values := map[string]string{}
	for i, item := range items {
		key, value, ok := strings.Cut(item, "=")
		if !ok || key == "" {
			// Not quoted, as it may be a secret.
			return nil, ops.Usagef("%s takes key=value, and number %d is not of that form", flag, i+1)
		}
		if old, twice := values[key]; twice && old != value {
			return nil, ops.Usagef("%s gives %s two values", flag, key)
		}
		values[key] = value
	}
	return values, nil
}

// specFlags name spec files and their variables.
type specFlags struct{ files, vars []string }

func addSpecFlags(c *cobra.Command) *specFlags {
	s := &specFlags{}
	c.Flags().StringArrayVarP(&s.files, "file", "f", nil, "read specs from this `file` or folder, or from standard input with -")
	c.Flags().StringArrayVar(&s.vars, "set", nil, "give ${var.X} a value, as `X=value`")
	_ = c.MarkFlagFilename("file", "yaml", "yml", "json")
	return s
}

func (s *specFlags) load(a *app, more ...string) ([]spec.Zone, error) {
	vars, err := pairs("--set", s.vars)
	if err != nil {
		return nil, err
	}
	zones, err := spec.Load(spec.Source{Paths: slices.Concat(s.files, more), Stdin: a.streams.In, Vars: vars})
	if err != nil {
		return nil, ops.Usagef("%w", err)
	}
	return zones, nil
}

// stopFlags say how gently a zone with state is stopped.
func addStopFlags(c *cobra.Command) (stop func(names []string) (ops.Stop, error)) {
	selected := addSelectFlags(c, true)
	timeout := c.Flags().Duration("timeout", 0, "halt a zone with data or a kept root if it has not shut down by then (default: the setting timeouts.stop)")
	now := c.Flags().Bool("now", false, "halt at once, without a graceful shutdown")
	c.MarkFlagsMutuallyExclusive("timeout", "now")
	return func(names []string) (ops.Stop, error) {
		selection, err := selected.selection(c, names)
		stop := ops.Stop{Selection: selection}
		if *timeout < 0 {
			return stop, ops.Usagef("--timeout cannot be negative")
		}
		if *now || c.Flags().Changed("timeout") {
			stop.Grace = timeout
		}
		return stop, err
	}
}
