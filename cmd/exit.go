package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/ledgerhome"
	"github.com/sledctl/sledctl/ops/report"
)

// ExitCode is a contract with scripts.
type ExitCode int

// The exit codes.
const (
	ExitDone        ExitCode = 0
	ExitFailed      ExitCode = 1
	ExitUsage       ExitCode = 2
	ExitWaiting     ExitCode = 3
	ExitRefused     ExitCode = 4
	ExitLedger      ExitCode = 5
	ExitInterrupted ExitCode = 130
)

// ExitMeanings says what each code means, for the man pages.
var ExitMeanings = map[ExitCode]string{
	ExitDone:        "Done.",
	ExitFailed:      "Something failed.",
	ExitUsage:       "Bad usage, spec or setting. Nothing was recorded.",
	ExitWaiting:     "Something is still waiting, or the host could not be read. Replay or gc goes on with recorded intent.",
	ExitRefused:     "Refused for safety, and nothing was changed; or overtaken by another command.",
	ExitLedger:      "The ledger is absent, unusable or forked.",
	ExitInterrupted: "Interrupted. Running the command again goes on from there.",
}

// Error lets a code stand for a failure that the output has already explained.
func (c ExitCode) Error() string { return fmt.Sprintf("exit %d", int(c)) }

func outcomeError(outcome report.Outcome) error {
	switch outcome {
	case report.StillWaiting:
		return ExitWaiting
	case report.Refused:
		return ExitRefused
	case report.Failed:
		return ExitFailed
	default:
		return nil
	}
}

// explainAbsence advises init only if no dataset may hide a ledger.
func explainAbsence(c *cobra.Command, text string) string {
	engine, err := open(c)
	if err == nil {
		defer engine.Close()
		err = engine.Absence(c.Context())
	}
	if err != nil {
		return text + " in sight: " + err.Error()
	}
	return text + "\n  on a new host, run sledctl init; else bring back the disks that hold it, or check the setting ledger.paths"
}

// exit says what went wrong, and returns the code for it.
func (a *app) exit(c *cobra.Command, err error) ExitCode {
	var code ExitCode
	if err == nil || errors.As(err, &code) && !errors.Is(err, errInterrupted) {
		return code
	}
	text := err.Error()
	switch {
	case errors.Is(err, errInterrupted):
		code, text = ExitInterrupted, "interrupted; nothing is lost\n  run the command again to go on, or see where things stand with sledctl status"
	case a.out.failure != nil && errors.Is(err, a.out.failure):
		// Main judges a failed write.
		return ExitDone
	case !a.parsed:
		code, text = ExitUsage, explainUsage(c, err)
	case errors.Is(err, ops.ErrUsage):
		code = ExitUsage
	case errors.Is(err, ledger.ErrAbsent):
		code, text = ExitLedger, explainAbsence(c, text)
	case errors.Is(err, ledgerhome.ErrUnmounted), errors.Is(err, ledgerhome.ErrMisplaced):
		code = ExitLedger
	case errors.Is(err, ledger.ErrUnusable):
		if code = ExitLedger; c.Parent() == nil || c.Parent().Name() != "ledger" {
			text += "\n  sledctl ledger status shows each copy, and sledctl ledger repair --from COPY chooses one"
		}
	case errors.Is(err, ops.ErrRefused):
		code = ExitRefused
	case errors.Is(err, ops.ErrUnknown):
		code = ExitWaiting
	default:
		code = ExitFailed
	}
	a.err.printf("sledctl: %s\n", text)
	if a.json && !a.wroteJSON {
		printJSON(a, struct {
			Changed bool   `json:"changed"`
			Error   string `json:"error"`
			Exit    int    `json:"exit"`
		}{errors.Is(err, ops.ErrChanged), text, int(code)})
	}
	return code
}
