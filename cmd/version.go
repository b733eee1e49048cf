package cmd

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
)

// release is set by the Makefile; go install leaves it to the module's version.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Long:    "Version prints sledctl's version, its platform and the ledger format that it\nwrites.",
		Example: "  sledctl version",
		Args:    cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if !a.json {
				a.out.printf("sledctl %s %s, ledger format %d\n", version(), platform, ledger.Format)
				return
			}
			printJSON(a, struct {
				Version      string `json:"version"`
				Platform     string `json:"platform"`
				LedgerFormat int    `json:"ledger_format"`
			}{version(), platform, ledger.Format})
		},
	}
}
