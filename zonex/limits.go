package zonex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

const privileged = "privileged"

var (
	errNoLimit   = errors.New("no such limit")
	errNoControl = errors.New("the host has no such resource control")
)

// weights are the controls that are 1 in a zone that does not set them. With that value deleted, the system's
// maximum would apply.
var weights = []string{"zone.cpu-shares", "zone.zfs-io-priority"}

// SetLimit replaces or adds a limit of a running zone, until its next halt.
func (z *Zones) SetLimit(ctx context.Context, zone, rctl string, value zonecfg.RctlValue) error {
	if value.Priv != privileged || value.Action != "deny" && value.Action != "none" {
		return fmt.Errorf("%s: a zone's limit is privileged, with the action deny or none, not %q with %q", rctl, value.Priv, value.Action)
	}
	args := []string{"-v", strconv.FormatUint(value.Limit, 10)}
	if value.Action == "deny" {
		args = append(args, "-e", "deny")
	}
	err := z.changeLimit(ctx, zone, rctl, "-r", args...)
	switch {
	case errors.Is(err, errNoLimit):
		return z.changeLimit(ctx, zone, rctl, "-s", args...)
	case errors.Is(err, errNoControl) && rctl == zonecfg.PhysicalMemory:
		return z.capMemory(ctx, zone, value.Limit)
	}
	return err
}

// RemoveLimit leaves a running zone as if it had booted without a limit. It succeeds if there is none.
func (z *Zones) RemoveLimit(ctx context.Context, zone, rctl string) error {
	if slices.Contains(weights, rctl) {
		return z.SetLimit(ctx, zone, rctl, zonecfg.RctlValue{Priv: privileged, Limit: 1, Action: "none"})
	}
	err := z.changeLimit(ctx, zone, rctl, "-x")
	switch {
	case errors.Is(err, errNoLimit):
		return nil
	case errors.Is(err, errNoControl) && rctl == zonecfg.PhysicalMemory:
		return z.capMemory(ctx, zone, 0)
	}
	return err
}

// capMemory sets the cap, or with 0 removes it, outside OmniOS. There it is no resource control, and holds only while
// rcapd runs, which a capped zone's boot would have started.
func (z *Zones) capMemory(ctx context.Context, zone string, bytes uint64) error {
	if bytes > 0 {
		enable := run.Command{Tool: "svcadm", Args: []string{"enable", "-t", "svc:/system/rcap:default"}, Class: run.Change}
		if _, err := z.runner.Run(ctx, enable); err != nil {
			return err
		}
	}
	_, err := z.runOn(ctx, zone, run.Command{Tool: "rcapadm", Args: []string{"-m", strconv.FormatUint(bytes, 10)}, Class: run.Change})
	return err
}

func (z *Zones) changeLimit(ctx context.Context, zone, rctl, how string, value ...string) error {
	if !strings.HasPrefix(rctl, "zone.") {
		return fmt.Errorf("%.80q is not a zone's resource control", rctl)
	}
	if err := cmp.Or(checkZone(zone), ctx.Err()); err != nil {
		return err
	}
	args := slices.Concat([]string{how, "-t", privileged, "-n", rctl}, value, []string{"-i", "zone", zone})
	// prctl works through a process of the zone, such as its init, which dies if prctl is killed at the wrong time.
	_, err := z.runner.Run(context.WithoutCancel(ctx), run.Command{Tool: "prctl", Args: args, Class: run.Change})
	return run.Classify(err,
		run.Complaint{Text: "no matching resource control", Means: errNoLimit},
		run.Complaint{Text: "control for " + rctl + ": Invalid argument", Means: errNoControl})
}
