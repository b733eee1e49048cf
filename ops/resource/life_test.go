package resource_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

func TestABootCountsRecentDeaths(t *testing.T) {
	const now = time.Hour
	died := All(installed, func(h *Host) {
		h.Notes.Now, h.Notes.Life = now, facts.Life{Of: h.Epoch(), Booted: true, Deaths: []time.Duration{time.Minute, now - time.Minute}}
	})
	// The boot reads the note again, under the zone's lock.
	noted := func(h *Host) step.Step {
		return step.New("note", "", func(_ context.Context, on *step.Host) error { return on.Notes.Life.Put("db", h.Notes.Life) })
	}
	for name, row := range map[string]struct {
		host Change
		want []time.Duration
	}{
		"an old one lapses":      {died, []time.Duration{now - time.Minute, now}},
		"a launch starts afresh": {All(died, func(h *Host) { h.Mode.Retry = true }), nil},
	} {
		h := New(row.host)
		taken := h.Take(t, append([]step.Step{noted(h)}, firm(h)...)...)
		if taken.Has(t, `^zoneadm -z db boot$`); !slices.Equal(taken.Notes.Life.Hint("db").Deaths, row.want) {
			t.Errorf("%s: the note is %+v", name, taken.Notes.Life.Hint("db"))
		}
	}
}

func TestAZoneThatIsNotToRestart(t *testing.T) {
	once := All(Spec(func(z *spec.Zone) { z.Restart = spec.RestartNever }), func(h *Host) { h.Notes.Life.Booted = true })
	ran := func(h *Host) { h.Notes.Verified = facts.Verified{Of: h.Epoch(), ZoneID: 1} }
	verdictRows{
		"on its way down":  {All(once, ReadyRoot, Zone(zonex.ShuttingDown), ran), "wait for busy", "it is shutting_down"},
		"it never came up": {All(once, installed), "failed", "it halted before it had come up"},
	}.check(t)
	effectRows{
		"a start forgets its last run": {
			All(once, Kept, Made(Root), installed, ran, func(h *Host) { h.Mode.Retry = true }), []string{`^zoneadm -z db boot$`},
			func(taken Taken) bool { return taken.Notes.Verified.Hint("db") == facts.Verified{} },
		},
	}.check(t)

	h := New(Up)
	adopted := h.Take(t, resource.NoteRunStep(h.Zone)).Notes
	halted := New(once, installed, func(h *Host) { h.Notes.Life, h.Notes.Verified = adopted.Life.Hint("db"), adopted.Verified.Hint("db") })
	if !halted.Exited() {
		t.Errorf("a zone that was adopted as it ran, and has halted, is yet to start: %+v", halted.Notes)
	}
}

func TestAKeptRootOfAnotherBuildIsToldOf(t *testing.T) {
	under := func(installed, now string) Change {
		return All(Kept, Made(Root), func(h *Host) {
			h.Spec, h.Brand, h.Build = facts.Expand(h.Record.Intent), brand.Of(h.Record.Spec.Brand), installed
		}, Up, func(h *Host) { h.Build = now })
	}
	verdictRows{"after an OS update": {under("old", "new"), "running", "its kept root was installed under another OS build"}}.check(t)
	if v := plan.Next(New(under("old", "old")).Zone); len(v.Warnings) > 0 {
		t.Errorf("under the same build: %v", v.Warnings)
	}
}

func TestWhatAReleaseLeaves(t *testing.T) {
	releasing := func(h *Host) { h.Record.Intent = plan.Released(h.World, h.Record.Intent) }
	snapshots := func(h *Host) {
		h.Record.Snapshots = []ledger.Snapshot{facts.Moment(h.Record.Intent, "a", ledger.SnapshotTaken)}
		h.Add(Volume + "@sledctl-a").Owner = Local(h.SnapshotTag("a"))
		h.Add(Volume + "@zrepl")
	}
	effectRows{
		"snapshots before their datasets": {All(keptUp, HasData, snapshots, releasing), []string{
			`^zfs inherit sledctl:owner p/data/db/d@sledctl-a$`, `^zfs inherit sledctl:owner p/data/db/d$`, `!zrepl|destroy`,
		}, nil},
		"after a reboot it boots the zone": {All(Kept, Made(Root), installed, releasing, Rebooted), []string{`^set autoboot="true"$`, `^zoneadm -z db boot$`}, nil},
	}.check(t)
	const steps = "hand the zone to the host > untag p/zone/db of sledctl:owner, untag p/zone/db of sledctl:ready > forget"
	verdictRows{
		"on a sled":        {All(Sled, Up, releasing), steps, "a released zone runs only until then"},
		"a temporary link": {All(Up, HasNIC, releasing), steps, "its link vnic0 is temporary"},
	}.check(t)
	for says, host := range map[string]Change{
		"its restore to snapshot a is unfinished": func(h *Host) { h.Record.Restoring = "a" },
		"the renaming, restoring or filling":      func(h *Host) { h.Record.Moves = map[string]string{Root: "p/old"} },
	} {
		if o := resource.Releasable(New(keptUp, host).Zone); !o.Is(facts.Unsafe) || !strings.Contains(o.Reason, says) {
			t.Errorf("want %q, got %+v", says, o)
		}
	}
}
