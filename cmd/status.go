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
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
)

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
		Aliases:    []string{"list", "ls"},
		SuggestFor: []string{"ps", "info", "get", "show"},
		Short:      "Show what is wanted beside what the host has",
		Long: `Status reads the live host and puts problems first. With a name, it walks that
zone's needs to the first that is unmet, and says since when, which command ran
last, and what to type next. It changes nothing and never waits for a launch.

Without --output the table has the columns that say something and that fit, and
-H has name, want, state and pool. With -H a pool's name is whole, uptime is in
seconds and disk in bytes.`,
		Example: `  sledctl status
  sledctl status db
  sledctl status -H -o name,pool --selector role=storage
  sledctl status --check --verify --quiet`,
	}
	var o statusOptions
	selected := addSelectFlags(c, false)
	known := slices.Sorted(maps.Keys(columns))
	flags := c.Flags()
	flags.StringSliceVarP(&o.columns, "output", "o", nil, "show these `columns`: "+strings.Join(known, ", "))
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
			if !slices.Contains(known, column) {
				return ops.Usagef("there is no column %q; there are %s", column, strings.Join(known, ", "))
			}
		}
		if flags.Changed("output") && len(o.columns) == 0 || o.metrics && a.json {
			return ops.Usagef("--output needs a column, and --metrics cannot be JSON")
		}
		if o.Selection, err = selected.selection(c, names); err != nil {
			return err
		}
		o.walk = len(names) > 0 && !strings.ContainsAny(strings.Join(names, ""), "*?[") && !o.bare && !flags.Changed("output")
		switch {
		case o.metrics:
			return a.printMetrics(work(a, c, ops.Request{}, func(e *ops.Engine, r ops.Request) (*ops.Health, error) { return e.Health(c.Context(), r, o.Status) }))
		case o.watch:
			return a.view(c.Context(), func() error { return a.watchStatus(c, o) })
		}
		return a.showStatus(c, o)
	}
	return c
}

func (a *app) showStatus(c *cobra.Command, o statusOptions) error {
	result, err := work(a, c, ops.Request{}, func(e *ops.Engine, r ops.Request) (*report.Result, error) { return e.Status(c.Context(), r, o.Status) })
	if result == nil || c.Context().Err() != nil {
		return err
	}
	a.printStatus(result, o)
	if o.check {
		return cmp.Or(err, outcomeError(result.Outcome()))
	}
	return err
}

func (a *app) watchStatus(c *cobra.Command, o statusOptions) error {
	out, errOut, shown := a.out, a.err, ""
	return a.repeat(c, time.Second, func() error {
		var frame bytes.Buffer
		a.out = &screen{w: &frame, fd: out.fd, colour: out.colour}
		if out.isTerminal() && !a.verbose {
			a.err = a.out
		}
		code := a.exit(c, a.showStatus(c, o))
		if a.out, a.err = out, errOut; frame.String() != shown && c.Context().Err() == nil {
			if shown = frame.String(); out.isTerminal() {
				fmt.Fprint(out, "\x1b[H\x1b[2J")
			}
			fmt.Fprint(out, out.top(shown))
		}
		return code
	})
}

func (a *app) printStatus(result *report.Result, o statusOptions) {
	sortZones(result.Zones, o.sort)
	if a.json {
		a.printResult(result)
		return
	}
	defer a.printWarnings(result.Warnings)
	switch {
	case o.bare:
		scriptTable(result.Zones, o.columns).printBare(a.out)
	case a.quiet:
		a.printProblems(result)
	case o.walk && len(result.Sets) == 0:
		for _, zone := range result.Zones {
			a.explain(zone)
		}
	default:
		a.printOverview(result, o.columns)
	}
}

// printProblems leaves the evidence to status NAME.
func (a *app) printProblems(result *report.Result) {
	zones := result.All()
	for i := range zones {
		if zones[i].Detail = ""; zones[i].Outcome == report.Failed || zones[i].Outcome == report.Refused {
			printZone(a.out, zones[i])
		}
	}
	printWaits(a.out, zones)
}

func (a *app) printOverview(result *report.Result, chosen []string) {
	counts := tally(result.Zones)
	if n := len(result.Unmanaged); n > 0 {
		counts += fmt.Sprintf("; %d unmanaged", n)
	}
	a.out.paint(colourOf(result.Outcome()), "%s\n", counts)
	a.printProblems(result)
	for _, zone := range result.All() {
		switch {
		case zone.IsSet && zone.Rollout != "":
			a.out.printf("%s: a set, roll-out %s\n", zone.Name, zone.Rollout)
		case zone.Outcome != report.Done:
		case zone.Paused != nil:
			a.out.printf("%s: paused %s\n", zone.Name, plan.PauseText(zone.Paused))
		case zone.IsSet:
			a.out.printf("%s: a set, %s\n", zone.Name, zone.State)
		}
	}
	unmanaged := &table{headings: []string{"UNMANAGED", "STATE", "BRAND", "ZONEPATH"}}
	for _, zone := range result.Unmanaged {
		unmanaged.add(zone.Name, zone.State, zone.Brand, zone.Zonepath)
	}
	for _, rows := range []*table{zoneTable(result.Zones, chosen), unmanaged} {
		if len(rows.rows) > 0 {
			a.out.printf("\n")
			rows.print(a.out)
		}
	}
}

// explain walks one zone's needs to the first that is unmet.
func (a *app) explain(zone report.ZoneReport) {
	a.out.paint(colourOf(zone.Outcome), "%s\n", headline(zone))
	field := func(name, value string) {
		if value != "" {
			a.out.printf("  %-10s%s\n", name+":", value)
		}
	}
	if !strings.Contains(zone.Reason, zone.Cause) {
		field("cause", zone.Cause)
	}
	for _, name := range strings.Fields("want paused command rollout brand image revision set labels address uptime disk root zonepath data links") {
		field(name, columns[name].forPeople(zone))
	}
	for _, digest := range zone.ImageDigests {
		field("sha256", digest)
	}
	if zone.ImageChanged {
		field("image", "it has changed on disk; use it with: sledctl launch --replace "+facts.Quote(zone.Name))
	}
	for _, difference := range zone.Drift {
		if !strings.Contains(zone.Reason, difference) {
			field("drift", difference)
		}
	}
	if !zone.FailedAt.IsZero() {
		field("since", zone.FailedAt.Local().Format(time.DateTime))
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
	if last := zone.LastCommand; last != nil && zone.Outcome != report.Done {
		a.out.printf("  last command, at %s:\n%s", last.Time.Local().Format(time.DateTime), indent(eventText(*last), "    "))
	}
	printEvidence(a.out, zone)
}
