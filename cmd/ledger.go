package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/spec"
)

func (a *app) ledger() *cobra.Command {
	c := &cobra.Command{
		Use:     "ledger",
		Short:   "Check, repair or export the ledger",
		Long:    "The ledger holds what should run, and the history. A sled has a copy\non each M.2.",
		Example: "  sledctl ledger status",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(a.ledgerStatus(), a.ledgerRepair(), a.ledgerExport())
	return c
}

func (a *app) ledgerStatus() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "Show the health of each copy",
		Long:    "Ledger status reads every copy whole and checks it. After a fork it names the\nzones on which the copies disagree. It changes nothing.",
		Example: "  sledctl ledger status",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return a.onLedger(c, ops.Request{}, "", func(e *ops.Engine, _ ops.Request) (*ops.LedgerReport, error) { return e.LedgerStatus(c.Context()) })
		},
	}
}

func (a *app) ledgerRepair() *cobra.Command {
	c := &cobra.Command{
		Use:   "repair",
		Short: "Make missing copies, or decide a fork",
		Long: `Ledger repair heals stale and damaged copies, and makes a copy wherever one is
missing, as on a replaced M.2. After a fork, or with another host's ledger on one
M.2, --from names the copy that wins; the other is kept aside.`,
		Example: "  sledctl ledger repair\n  sledctl ledger repair --from /pool/int/4f0a/config/sledctl/ledger.db",
		Args:    cobra.NoArgs,
	}
	request := &ops.Request{}
	addDryRun(c, request)
	from := c.Flags().String("from", "", "the `path` of the copy that wins")
	c.RunE = func(c *cobra.Command, _ []string) error {
		return a.onLedger(c, *request, "repaired", func(e *ops.Engine, r ops.Request) (*ops.LedgerReport, error) { return e.Repair(c.Context(), r, *from) })
	}
	return c
}

func (a *app) ledgerExport() *cobra.Command {
	c := &cobra.Command{
		Use:   "export [NAME...]",
		Short: "Print the recorded specs",
		Long: `Ledger export prints the records as specs that launch and adopt read. Kept off
the host, they are the way back if both M.2s are lost. Each secret becomes a
variable that --set must supply, unless --secrets is given. A spec lists its
zones that are stopped or paused, and launching it does not start those.`,
		Example: "  sledctl ledger export > zones.yaml\n  sledctl ledger export db --secrets",
	}
	selected := addSelectFlags(c, false)
	secrets := c.Flags().Bool("secrets", false, "print the values of secrets too")
	c.RunE = func(c *cobra.Command, names []string) error {
		selection, err := selected.selection(c, names)
		if err != nil {
			return err
		}
		engine, err := open(c)
		if err != nil {
			return err
		}
		zones, err := engine.Export(c.Context(), selection)
		if err != nil {
			return err
		}
		mode, marshal := spec.SecretsAsVars, spec.Marshal
		if *secrets {
			mode = spec.ShowSecrets
		}
		if a.json {
			marshal = spec.MarshalJSON
		}
		text, err := marshal(zones, mode)
		if err == nil {
			// YAML has escaped every control character already.
			_, err = fmt.Fprint(a.out, escapeControls(string(text), jsonEscape))
		}
		return err
	}
	return c
}

// onLedger takes the word for what the verb does if it changes anything.
func (a *app) onLedger(c *cobra.Command, request ops.Request, done string, verb func(*ops.Engine, ops.Request) (*ops.LedgerReport, error)) error {
	report, err := work(a, c, request, verb)
	a.printLedger(report, err, done)
	return err
}

func (a *app) printLedger(report *ops.LedgerReport, err error, done string) {
	if report == nil || err != nil && len(report.Copies) == 0 {
		return
	}
	defer a.printWarnings(report.Warnings)
	if a.json {
		printJSON(a, report)
		return
	}
	copies := table{headings: []string{"HEALTH", "GEN", "COPY"}}
	for _, c := range report.Copies {
		copies.add(string(c.Health), decimal(c.Generation), c.Path)
		if c.Health != ledger.Good && (report.ID != "" || c.Detail != "") {
			a.out.paint(yellow, "%s\n", strings.TrimSuffix(fmt.Sprintf("%s is %s: %s", c.Path, c.Health, c.Detail), ": "))
		}
	}
	if report.Forked {
		a.out.paint(red, "the copies have forked, and disagree about: %s\n", strings.Join(report.Disputed, " "))
		printAdvice(a.out, "compare them with SLEDCTL_LEDGER_PATHS=COPY sledctl ledger export, then: sledctl ledger repair --from COPY")
	}
	if a.quiet {
		return
	}
	if report.ID != "" {
		a.out.printf("ledger %s of a %s host: generation %d, %s\n", report.ID, report.Host, report.Generation, count(report.Records, "record"))
	}
	// A path is for pasting into repair --from, so it is never cut.
	if len(report.Copies) > 0 {
		copies.printWithin(a.out, 0)
	}
	if report.Mounted {
		done = "mounted"
	}
	switch {
	case done == "" || err != nil:
	case report.Changed && report.DryRun:
		a.out.printf("dry run: the ledger would be %s\n", done)
	case report.Changed:
		a.out.printf("the ledger is %s\n", done)
	default:
		a.out.printf("nothing to do\n")
	}
}
