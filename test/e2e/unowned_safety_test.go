package e2e_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestUnownedTakesOnlyLeakedRoots(t *testing.T) {
	r, pool := safeSled(t, rig.Demo("oxz_ours"))
	at := pool + "/sledctl/zone/oxz_"
	spared := map[string]string{"ours": "zonepath"}
	for name, kind := range map[string]struct{ why, lines string }{
		"leak1":    {"zonepath of vm", "create D"},
		"lent":     {"zone vm uses", "create D"},
		"attached": {"a record names it", "create -o mountpoint=none D"},
		"held":     {"hold", "create D; snapshot D@s; hold k D@s"},
		"cloned":   {"clone", "create D; snapshot D@s; clone D@s " + pool + "/copy"},
		"parent":   {"lies under it", "create D; create D/child"},
		"tagged":   {safeOwner, "create -o " + safeOwner + "=x D"},
		"oxide":    {"oxide:uuid", "create -o oxide:uuid=x D"},
		"legacy":   {"no mountpoint", "create -o mountpoint=legacy D"},
	} {
		safeZFS(r, strings.Split(strings.ReplaceAll(kind.lines, "D", at+name), ";")...)
		spared[name] = kind.why
	}
	safeZFS(r, "create "+pool+"/sledctl/zone/other", "create -p "+pool+"/sledctl/elsewhere/oxz_x")
	safeStranger(r, "vm", safeDataset(r, at+"leak1").Mountpoint, safeDelegates(at+"lent"))
	r.OK("launch", "-f", r.Spec(rig.Demo("user", "data: [{name: a, dataset: "+at+"attached}]")))
	r.OK("stop", "user")
	// Both inherit the tag of the parent that sledctl made.
	leaks := []string{at + "leak", at + "leak10"}
	safeZFS(r, "create "+leaks[0], "create "+leaks[1], "snapshot "+leaks[1]+"@s")

	collect := []string{"gc", "--json", "--unowned", "*/sledctl/*/oxz_*", "--min-age", "0s"}
	r.Unchanged(func() {
		r.OK("gc").Says(leaks...)
		if got := safeNames(r.OK(collect...).Report().Collected); !slices.Equal(got, leaks) {
			t.Errorf("the preview has %v", got)
		}
		r.OK(append(collect, "--yes", "--dry-run")...)
		for _, glob := range []string{"", "*", "oxz_*", "*/zone/["} {
			r.Run("gc", "--unowned", glob, "--yes").Exits(2)
		}
	})
	r.Release(leaks...)
	report := r.OK(append(collect, "--yes")...).Report()
	for name, why := range spared {
		if !slices.ContainsFunc(report.Skipped, func(f rig.Finding) bool { return f.Name == at+name && strings.Contains(f.Reason, why) }) {
			t.Errorf("%s was not skipped with the reason %q: %v", name, why, report.Skipped)
		}
	}
	r.Check()
}

func TestUnownedTrustsNoAgeFromAClockThatJumped(t *testing.T) {
	const fortyYears = 40 * 365 * 24 * time.Hour
	r, _ := safeSled(t)
	for name, offset := range map[string]time.Duration{"past": -fortyYears, "future": fortyYears, "young": 0, "old": -48 * time.Hour} {
		r.Must(sim.SetClockOffset(r.Dir, offset))
		safeZFS(r, "create rpool/zone/"+name)
	}
	collect := []string{"gc", "--unowned", "rpool/zone/*", "--min-age", "24h", "--yes"}
	r.Must(sim.SetClockSynchronised(r.Dir, false))
	r.Unchanged(func() { r.OK(collect...).Says("not synchronised") })
	r.Must(sim.SetClockSynchronised(r.Dir, true))
	r.Release("rpool/zone/old")
	r.OK(collect...).Says("its age is unknown")
	r.CheckEmpty()
}

func TestOwnCleanupIgnoresTheClock(t *testing.T) {
	const fortyYears = 40 * 365 * 24 * time.Hour
	r, _ := safeSled(t)
	spec := r.Spec(rig.Demo("db", safeData))
	for _, offset := range []time.Duration{fortyYears, -fortyYears} {
		r.Must(sim.SetClockOffset(r.Dir, offset))
		r.OK("launch", "-f", spec)
		r.ProtectZone("db")
		r.Must(sim.SetClockOffset(r.Dir, -offset))
		for _, file := range r.LedgerFiles() {
			offset = -offset
			r.Must(os.Chtimes(file, time.Time{}, time.Now().Add(offset)))
		}
		r.Unchanged(func() { r.OK("gc"); r.OK("replay") })
		r.OK("stop", "db")
		r.Check()
	}
}

func TestUnownedDestroysInOneTransaction(t *testing.T) {
	r, _ := safeSled(t)
	leaks := []string{"rpool/zone/a", "rpool/zone/b", "rpool/zone/c"}
	safeZFS(r, "create "+leaks[0], "create "+leaks[1], "snapshot "+leaks[1]+"@s", "create "+leaks[2])
	r.Release(leaks...)
	collect := []string{"gc", "--json", "--unowned", "rpool/zone/*", "--min-age", "0s", "--yes"}
	r.Fault(sim.Fault{Tool: "zfs", Match: "program", ChangingOnly: true, Effect: sim.Fail})
	if report := r.Run(collect...).Exits(1).Report(); len(report.Collected) > 0 || !safeDataset(r, leaks[0]).Mounted {
		t.Errorf("a program that failed destroyed %v, or left %s unmounted", report.Collected, leaks[0])
	}
	r.ClearFaults()

	mark := r.Mark()
	if got := safeNames(r.OK(collect...).Report().Collected); !slices.Equal(got, leaks) {
		t.Errorf("it collected %v", got)
	}
	changes := slices.DeleteFunc(r.Changes(mark), func(line string) bool { return strings.HasPrefix(line, "zfs unmount") })
	if len(changes) != 1 || !strings.HasPrefix(changes[0], "zfs program") {
		t.Errorf("want one zfs program, got %q", changes)
	}
	r.CheckEmpty()
}
