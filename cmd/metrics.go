package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
)

// gauges is Prometheus's text format. Every name, label and help text is a constant that needs no escaping.
type gauges struct {
	text strings.Builder
	name string
}

// add starts a gauge, to which set and setFor then add values.
func (g *gauges) add(name, help string) *gauges {
	g.name = "sledctl_" + name
	fmt.Fprintf(&g.text, "# HELP %s %s\n# TYPE %[1]s gauge\n", g.name, help)
	return g
}

func (g *gauges) set(value int) { fmt.Fprintf(&g.text, "%s %g\n", g.name, float64(value)) }

func (g *gauges) setFor(label, is string, value int) {
	fmt.Fprintf(&g.text, "%s{%s=%q} %g\n", g.name, label, is, float64(value))
}

func countOf[T any](list []T, is func(T) bool) int {
	return len(slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !is(item) }))
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// printMetrics prints sledctl_up even where all else is unknown, so that the
// collector's file says so. Every label value is always there, also at zero.
func (a *app) printMetrics(health *ops.Health, err error) error {
	if errors.Is(err, ops.ErrUsage) {
		return err
	}
	var all gauges
	all.add("up", "Whether sledctl could read the ledger and the host.").set(oneIf(err == nil))
	if err == nil {
		all.describe(health)
	}
	_, writeErr := fmt.Fprint(a.out, all.text.String())
	return cmp.Or(err, writeErr)
}

func (g *gauges) describe(health *ops.Health) {
	zones := func(is func(report.ZoneReport) bool) int { return countOf(health.Zones, is) }
	g.add("zones", "Recorded zones by state.")
	for _, state := range []facts.State{facts.Running, facts.Starting, facts.Waiting, facts.Failed, facts.Stopping, facts.Stopped} {
		g.setFor("state", string(state), zones(func(z report.ZoneReport) bool { return z.State == state }))
	}
	g.add("zones_down", "Zones that should run, are not paused and are not running.").
		set(zones(func(z report.ZoneReport) bool {
			return z.Want == ledger.Running && z.State != facts.Running && z.Paused == nil
		}))
	g.add("zones_paused", "Zones that replay and gc keep off.").set(zones(func(z report.ZoneReport) bool { return z.Paused != nil }))
	g.add("zones_drifted", "Zones that differ from their spec.").set(zones(func(z report.ZoneReport) bool { return len(z.Drift) > 0 }))
	g.add("zones_image_changed", "Zones whose image files have changed since their root was made.").
		set(zones(func(z report.ZoneReport) bool { return z.ImageChanged }))
	g.add("zones_unmanaged", "Zones of the host that have no record.").set(len(health.Unmanaged))
	g.add("rollouts", "Sets with an unfinished roll-out.").set(countOf(health.Sets, func(z report.ZoneReport) bool { return z.Rollout != "" }))
	g.add("rollouts_halted", "Sets whose roll-out has halted at a failure.").
		set(countOf(health.Sets, func(z report.ZoneReport) bool { return z.RolloutHalted }))
	g.add("waits", "Zones and sets by what they wait for.")
	for _, need := range facts.Needs {
		g.setFor("reason", string(need), countOf(health.All(), func(z report.ZoneReport) bool {
			// A set also reports its worst member's need, which is no second wait.
			return z.Need == need && (!z.IsSet || zones(func(m report.ZoneReport) bool { return m.Set == z.Name && m.Need == need }) == 0)
		}))
	}
	g.add("cleanup_owed", "Zones whose cleanup is unfinished.").set(zones(func(z report.ZoneReport) bool { return z.State == facts.Stopping }))
	g.add("leaks", "Datasets and links that look leaked.").set(len(health.Leaked))
	g.add("leaked_bytes", "Space used by datasets that look leaked.").set(int(totalBytes(health.Leaked)))

	g.add("ledger_copies", "Copies of the ledger by health.")
	for _, kind := range []ledger.Health{
		ledger.Good, ledger.Stale, ledger.Damaged, ledger.Missing, ledger.Away, ledger.Hung, ledger.Unwritable, ledger.Foreign, ledger.Newer, ledger.Forked,
	} {
		g.setFor("health", string(kind), countOf(health.Copies, func(c ledger.Copy) bool { return c.Health == kind }))
	}
	g.add("ledger_forked", "Whether the ledger's copies have forked.").set(oneIf(health.Forked))
	g.add("ledger_generation", "Changes of intent so far.").set(int(health.Generation))
	g.add("pools_expected", "Pools on which a record has datasets.").set(countOf(health.Pools, func(p ops.PoolReport) bool { return len(p.Zones) > 0 }))
	g.add("pools_present", "Expected pools that are imported and usable.").
		set(countOf(health.Pools, func(p ops.PoolReport) bool { return len(p.Zones) > 0 && p.Health.Usable() }))
}
