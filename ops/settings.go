package ops

import (
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/ledgerhome"
	"github.com/sledctl/sledctl/ops/observe"
)

// Settings are all that the operator can set.
type Settings struct {
	ToolPath, RunDir string
	HostRoot         string
	Parallel         int
	Commands         run.Timeouts
	// LedgerGrace is how long the first command of a boot that may wait waits for a late M.2.
	LedgerGrace time.Duration
	// ClaimDisks are globs for the product names of the blank disks that replay may make into pools.
	ClaimDisks []string
	Policy     facts.Policy
	Observe    observe.Settings
}

// DefaultSettings are those of a host with no settings file.
func DefaultSettings() Settings {
	return Settings{
		ToolPath: "/usr/sbin:/usr/bin:/sbin", RunDir: "/var/run/sledctl", HostRoot: "/",
		Parallel: 32, Commands: run.DefaultTimeouts, LedgerGrace: 3 * time.Second,
		Policy: facts.Policy{
			RootPool: "rpool", Templates: true, StopTimeout: time.Minute, ServiceTimeout: 5 * time.Minute,
			LedgerPaths: []string{ledgerhome.SledPath, ledgerhome.PlainPath},
		},
		Observe: observe.Settings{
			TimeCheck:    observe.DefaultTimeCheck,
			BaselineDirs: []string{"/var/run/brand/omicron1/baseline", "/usr/lib/brand/omicron1/baseline"},
		},
	}
}
