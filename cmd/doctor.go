package cmd

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the host and the ledger",
		Long: `Doctor checks the tools, privilege, the ledger's copies, the pools, the brands,
the sled agent and the clock, and prints the fix for each problem. It changes
nothing, and exits 1 if there is a problem; a warning is not one.`,
		Example: "  sledctl doctor",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			checks, err := work(a, c, ops.Request{}, func(e *ops.Engine, r ops.Request) ([]ops.Diagnosis, error) { return e.Doctor(c.Context(), r), nil })
			if err != nil {
				return err
			}
			a.printChecks(checks)
			if slices.ContainsFunc(checks, func(d ops.Diagnosis) bool { return d.Grade == ops.Problem }) {
				return ExitFailed
			}
			return nil
		},
	}
}

func (a *app) printChecks(checks []ops.Diagnosis) {
	if a.json {
		printJSON(a, struct {
			Checks []ops.Diagnosis `json:"checks"`
		}{checks})
		return
	}
	colours := map[ops.Grade]colour{ops.Fine: green, ops.Warning: yellow, ops.Problem: red}
	for _, check := range checks {
		if check.Grade == ops.Fine && a.quiet {
			continue
		}
		a.out.paint(colours[check.Grade], "%-9s", check.Grade)
		a.out.printf("%s: %s\n", check.Check, check.Detail)
		printAdvice(a.out, check.Cure)
	}
}
