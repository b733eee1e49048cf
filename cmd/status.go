package cmd

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

// columns are those that status can show and sort by.
var columns = map[string]func(ops.ZoneReport) string{
	"name":     func(z ops.ZoneReport) string { return z.Name },
	"want":     func(z ops.ZoneReport) string { return string(z.Want) },
	"state":    func(z ops.ZoneReport) string { return string(z.State) },
	"pool":     func(z ops.ZoneReport) string { return z.Pool },
	"reason":   func(z ops.ZoneReport) string { return z.Reason },
	"need":     func(z ops.ZoneReport) string { return string(z.Need) },
	"brand":    func(z ops.ZoneReport) string { return z.Brand },
	"set":      func(z ops.ZoneReport) string { return z.Set },
	"root":     func(z ops.ZoneReport) string { return z.Root },
	"zonepath": func(z ops.ZoneReport) string { return z.Zonepath },
	"labels":   func(z ops.ZoneReport) string { return joinPairs(z.Labels) },
	"links":    func(z ops.ZoneReport) string { return joinPairs(z.Links) },
	"data":     func(z ops.ZoneReport) string { return joinPairs(z.Data) },
	"paused":   func(z ops.ZoneReport) string { return ops.PauseText(z.Paused) },
}

func joinPairs(values map[string]string) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		list = append(list, key+"="+values[key])
	}
	return strings.Join(list, ",")
}

type statusOptions struct {
	ops.Status
	columns, sort               []string
	bare, check, watch, metrics bool
	// walk explains each zone in full, in place of the table.
	walk bool
}

func (a *app) status() *cobra.Command {
	c := &cobra.Command{
		Use:        "status [NAME...]",
		SuggestFor: []string{"list", "ls", "ps", "info", "get", "show"},
		Short:      "Show what is wanted beside what the host has",
		Long: `Status reads the live host and puts problems first. With a name, it walks that
zone's needs to the first that is unmet, and says since when, which command ran
last, and what to type next. It changes nothing and never waits for a launch.`,
		Example: `  sledctl status
  sledctl status db
  sledctl status -H -o name,pool --selector role=storage
  sledctl status --check --verify --quiet`,
	}
	var o statusOptions
	selected := addSelectFlags(c, false)
	known := slices.Sorted(maps.Keys(columns))
	flags := c.Flags()
	flags.StringSliceVarP(&o.columns, "output", "o", []string{"name", "want", "state", "pool"}, "show these `columns`: "+strings.Join(known, ", "))
	flags.StringSliceVarP(&o.sort, "sort", "s", nil, "sort by these `columns`, in place of problems first")
	flags.BoolVarP(&o.bare, "no-header", "H", false, "print only the rows, with tabs between columns")
	flags.BoolVar(&o.check, "check", false, "exit 1, 3 or 4 unless every zone is as wanted")
	flags.BoolVar(&o.Verify, "verify", false, "also compare SMF and dataset properties with the spec")
	flags.BoolVarP(&o.watch, "watch", "w", false, "show it again whenever it changes")
	flags.BoolVar(&o.metrics, "metrics", false, "print Prometheus's text format")
	for _, pair := range [][]string{{"watch", "check"}, {"watch", "metrics"}, {"metrics", "check"}} {
		c.MarkFlagsMutuallyExclusive(pair...)
	}
	for _, flag := range []string{"output", "sort"} {
		_ = c.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(known, cobra.ShellCompDirectiveNoFileComp))
	}
	c.RunE = func(c *cobra.Command, names []string) (err error) {
		for _, column := range slices.Concat(o.columns, o.sort) {
			if columns[column] == nil {
				return ops.Usagef("there is no column %q; there are %s", column, strings.Join(known, ", "))
			}
		}
		if len(o.columns) == 0 || o.metrics && a.json {
			return ops.Usagef("--output needs a column, and --metrics cannot be JSON")
		}
		if o.Selection, err = selected.selection(c, names); err != nil {
			return err
		}
		o.walk = len(names) > 0 && !o.bare && !flags.Changed("output")
		switch {
		case o.metrics:
			return a.work(c, ops.Request{}, func(e *ops.Engine, r ops.Request) error { return a.printMetrics(e.Health(c.Context(), r, o.Status)) })
		case o.watch:
			return endsSilently(c.Context(), a.watchStatus(c, o))
		}
		return a.showStatus(c, o)
	}
	return c
}

func (a *app) showStatus(c *cobra.Command, o statusOptions) error {
	return a.work(c, ops.Request{}, func(e *ops.Engine, r ops.Request) error {
		result, err := e.Status(c.Context(), r, o.Status)
		if result == nil || c.Context().Err() != nil {
			return err
		}
		slices.SortStableFunc(result.Zones, func(x, y ops.ZoneReport) (order int) {
			for _, column := range o.sort {
				order = cmp.Or(order, cmp.Compare(columns[column](x), columns[column](y)))
			}
			return order
		})
		a.printStatus(result, o)
		if o.check {
			return cmp.Or(err, outcomeError(result.Outcome()))
		}
		return err
	})
}

func (a *app) watchStatus(c *cobra.Command, o statusOptions) error {
	out, errOut, shown := a.out, a.err, ""
	return a.repeat(c, time.Second, func() error {
		var frame bytes.Buffer
		a.out = &screen{w: &frame, fd: out.fd, colour: out.colour}
		if out.isTerminal() && !a.verbose {
			a.err = a.out
		}
		code := ExitCode(a.exit(c, a.showStatus(c, o)))
		if a.out, a.err = out, errOut; frame.String() != shown && c.Context().Err() == nil {
			if shown = frame.String(); out.isTerminal() {
				fmt.Fprint(out.w, "\x1b[H\x1b[2J")
			}
			fmt.Fprint(out.w, out.top(shown))
		}
		return code
	})
}

func (a *app) printStatus(result *ops.Result, o statusOptions) {
	if a.json {
		a.printResult(result)
		return
	}
	defer a.printWarnings(result.Warnings)
	rows := table{}
	for _, column := range o.columns {
		rows.headings = append(rows.headings, strings.ToUpper(column))
	}
	for _, zone := range result.Zones {
		cells := make([]string, len(o.columns))
		for i, column := range o.columns {
			cells[i] = columns[column](zone)
		}
		rows.add(cells...)
	}
	if o.bare {
		rows.printBare(a.out)
		return
	}
	walk := o.walk && len(result.Sets) == 0 && !a.quiet
	if !a.quiet && !walk {
		a.out.paint(colourOf(result.Outcome()), "%s\n", tally(result.Zones))
	}
	for _, zone := range result.All() {
		switch {
		case walk:
			a.explain(zone)
		case zone.Outcome != ops.Done:
			zone.Detail = ""
			printZone(a.out, zone)
		case zone.Paused != nil && !a.quiet:
			a.out.printf("%s: paused %s\n", zone.Name, ops.PauseText(zone.Paused))
		case zone.IsSet && !a.quiet:
			a.out.printf("%s: a set, %s\n", zone.Name, zone.State)
		}
	}
	if !a.quiet && !walk && len(rows.rows) > 0 {
		a.out.printf("\n")
		rows.print(a.out)
	}
}

// explain walks one zone's needs to the first that is unmet.
func (a *app) explain(zone ops.ZoneReport) {
	a.out.paint(colourOf(zone.Outcome), "%s\n", headline(zone))
	for _, column := range []string{"want", "paused", "brand", "set", "labels", "root", "zonepath", "data", "links"} {
		if value := columns[column](zone); value != "" {
			a.out.printf("  %-10s%s\n", column+":", value)
		}
	}
	if !zone.FailedAt.IsZero() {
		a.out.printf("  %-10s%s\n", "since:", zone.FailedAt.Local().Format(time.DateTime))
	}
	if len(zone.Met) > 0 || zone.Need != "" {
		a.out.printf("  needs:\n")
	}
	for _, check := range zone.Met {
		a.out.printf("    ok     %-11s%s\n", check.Need, check.Subject)
	}
	if zone.Need != "" {
		a.out.paint(yellow, "    unmet  %-11s%s\n", zone.Need, zone.Reason)
	}
	if last := zone.LastCommand; last != nil && zone.Outcome != ops.Done {
		a.out.printf("  last command, at %s:\n%s", last.Time.Local().Format(time.DateTime), indent(eventText(*last), "    "))
	}
	if zone.Detail != "" {
		a.out.printf("%s", indent(zone.Detail, "  | "))
	}
	printAdvice(a.out, zone.Advice)
}
