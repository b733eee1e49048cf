package cmd

import (
	"time"

	"github.com/sledctl/sledctl/ops"
)

// defaultSettings suit a sled and an OmniOS host alike.
func defaultSettings() ops.Settings {
	s := ops.Settings{
		ToolPath: "/usr/sbin:/usr/bin:/sbin", RunDir: "/var/run/sledctl", HostRoot: "/",
		Parallel: 32, ServiceTimeout: 5 * time.Minute, LedgerGrace: 3 * time.Second,
	}
	s.Commands.Query, s.Commands.Change, s.Commands.Install = 15*time.Second, 2*time.Minute, 30*time.Minute
	s.Policy.RootPool, s.Policy.Templates, s.Policy.StopTimeout = "rpool", true, time.Minute
	s.Policy.LedgerPaths = []string{ops.SledLedgerPath, ops.PlainLedgerPath}
	s.Observe.TimeCheck = "chronyc waitsync 1"
	s.Observe.BaselineDirs = []string{"/var/run/brand/omicron1/baseline", "/usr/lib/brand/omicron1/baseline"}
	return s
}
