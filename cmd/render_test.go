package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
)

const longPool = "oxp_7b24c1d0-1111-2222-3333-444455556666"

// printed gives both streams as one.
func printed(show func(*app)) string {
	var text strings.Builder
	show(newApp(Streams{Out: &text, Err: &text}))
	return text.String()
}

func wantPrinted(t *testing.T, want string, show func(*app)) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), printed(show)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func running(name string) report.ZoneReport {
	return report.ZoneReport{Name: name, Want: ledger.Running, State: facts.Running, Outcome: report.Done, Pool: longPool, Brand: "sparse"}
}

func waiting(name string, need facts.Need, reason, cause, advice string) report.ZoneReport {
	zone := running(name)
	zone.State, zone.Outcome, zone.Need, zone.Reason, zone.Cause, zone.Advice = facts.Waiting, report.StillWaiting, need, reason, cause, advice
	return zone
}

func busyHost() *report.Result {
	db, web := running("db"), running("web")
	db.Addresses, db.Image, db.UptimeSeconds, db.UsedBytes, db.Revision = []string{"192.0.2.7/24"}, "db.tar.gz", 273600, 3<<30, 4
	db.Drift, db.ImageChanged = []string{"memory is 1G, not 4G", "autoboot is on"}, true
	web.UptimeSeconds, web.UsedBytes, web.Rollout, web.RunningCommand = 95, 900<<20, "3 of 10", "pkg install"
	return &report.Result{
		Zones:     []report.ZoneReport{db, web},
		Unmanaged: []report.UnmanagedZone{{Name: "old", State: "installed", Brand: "lipkg", Zonepath: "/zones/old"}},
	}
}

func TestStatusTable(t *testing.T) {
	t.Setenv("COLUMNS", "")
	wantPrinted(t, `
2 zones: 2 running; 1 unmanaged

NAME  STATE    NOTES                            BRAND   ADDRESS       UPTIME  DISK  POOL          IMAGE
db    running  drift; image changed             sparse  192.0.2.7/24  3d4h    3G    oxp_7b24c1d0  db.tar.gz
web   running  roll-out 3 of 10; $ pkg install  sparse  -             1m35s   900M  oxp_7b24c1d0  -

UNMANAGED  STATE      BRAND  ZONEPATH
old        installed  lipkg  /zones/old
`, func(a *app) { a.printStatus(busyHost(), statusOptions{}) })

	t.Setenv("COLUMNS", "80")
	if text := printed(func(a *app) { a.printStatus(busyHost(), statusOptions{}) }); !strings.Contains(text, "192.0.2.7/24  3d4h\n") {
		t.Errorf("a narrow screen should drop columns, and cut none:\n%s", text)
	}
}

func TestRowsForScriptsAreExact(t *testing.T) {
	wantPrinted(t, "db\trunning\trunning\t"+longPool+"\nweb\trunning\trunning\t"+longPool+"\n",
		func(a *app) { a.printStatus(busyHost(), statusOptions{bare: true}) })
	wantPrinted(t, "web\t95\t943718400\ndb\t273600\t3221225472\n", func(a *app) {
		a.printStatus(busyHost(), statusOptions{bare: true, columns: []string{"name", "uptime", "disk"}, sort: []string{"brand", "disk"}})
	})
}

func TestPoolsThatWouldLookAlikeStayWhole(t *testing.T) {
	zones := []report.ZoneReport{running("a"), running("b")}
	zones[1].Pool = strings.Replace(longPool, "1111", "9999", 1)
	if short := shortenPools(zones); short[0].Pool != longPool {
		t.Errorf("got %s", short[0].Pool)
	}
}

func TestStatusOfNamedZones(t *testing.T) {
	wantPrinted(t, `
db: running
  want:     running
  brand:    sparse
  image:    db.tar.gz
  revision: 4
  address:  192.0.2.7/24
  uptime:   3d4h
  disk:     3G
  image:    it has changed on disk; use it with: sledctl launch --replace db
  drift:    memory is 1G, not 4G
  drift:    autoboot is on
web: running
  want:     running
  command:  pkg install
  rollout:  3 of 10
  brand:    sparse
  uptime:   1m35s
  disk:     900M
`, func(a *app) { a.printStatus(busyHost(), statusOptions{walk: true}) })
}

func TestACauseIsReportedOnce(t *testing.T) {
	const cause = "pool tank is not imported"
	result := &report.Result{Zones: []report.ZoneReport{
		waiting("edge", facts.NeedLink, "link up0 does not exist", "", "dladm show-link"),
		waiting("lone", facts.NeedDependency, "it is after dns", "dns is paused", ""),
	}}
	for i := range 7 {
		result.Zones = append(result.Zones, waiting(fmt.Sprint("app", i), facts.NeedDependency, "it is after db", cause, "sledctl status db"))
	}
	result.Zones = append(result.Zones, waiting("db", facts.NeedPool, cause, "", "sledctl pools"))
	const want = `
pool tank is not imported
  holds back 8 zones: app0, app1, app2, app3, app4, app5, and 2 more
  next: sledctl pools
edge: waiting: link up0 does not exist
  next: dladm show-link
lone: waiting: it is after dns
  cause: dns is paused
`
	wantPrinted(t, want+"10 zones: 10 waiting\n", func(a *app) {
		p := a.newProgress(false)
		for _, zone := range result.Zones {
			p.show(report.Event{Kind: report.Settled, Zone: zone.Name, Report: &zone})
		}
		a.printResult(result)
	})
	wantPrinted(t, want, func(a *app) {
		a.quiet = true
		a.printStatus(result, statusOptions{})
	})
}

func TestADryRunListsZonesAsTheyWouldStart(t *testing.T) {
	result := &report.Result{DryRun: true, Changed: true, Zones: []report.ZoneReport{running("app"), running("db")}}
	for i := range result.Zones {
		result.Zones[i].Order, result.Zones[i].Steps = 2-i, []report.Forecast{{Step: "boot"}}
	}
	wantPrinted(t, "db: would be running\n  boot\napp: would be running\n  boot\ndry run: nothing was changed\n", func(a *app) { a.printResult(result) })
}

func TestProgressInAPipe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wantPrinted(t, `
db: waiting: no pool
  next: sledctl pools
vm: fetch debian.raw: 1K of 4K, 25%
slow: waiting for svc:/site/slow:default
`, func(a *app) {
			p := a.newProgress(false)
			defer p.stop()
			for _, event := range []report.Event{
				{Kind: report.WaitBegan, Zone: "db", Text: "waiting: no pool", Cause: "no pool", Advice: "sledctl pools"},
				{Kind: report.WaitBegan, Zone: "dns", Text: "waiting: no pool", Cause: "no pool", Advice: "sledctl pools"},
				{Kind: report.WaitBegan, Zone: "web", Text: "waiting: it is after db", Cause: "no pool"},
				{Kind: report.WaitBegan, Zone: "slow", Text: "waiting for svc:/site/slow:default"},
				{Kind: report.WaitBegan, Zone: "vm", Text: "waiting for a moment"},
				{Kind: report.StepBegan, Zone: "vm", Text: "fill"},
				{Kind: report.Progressed, Zone: "vm", Text: "fetch debian.raw", Done: 1024, Total: 4096},
				{Kind: report.Progressed, Zone: "vm", Text: "fetch debian.raw", Done: 2048, Total: 4096},
				{Kind: report.StepEnded, Zone: "vm", Text: "fill"},
			} {
				p.show(event)
			}
			time.Sleep(2 * longWait)
		})
	})
}

func TestProgressOnATerminal(t *testing.T) {
	t.Setenv("COLUMNS", "80")
	synctest.Test(t, func(t *testing.T) {
		text := printed(func(a *app) {
			const noSuchTerminal = 1 << 20
			a.out.fd, a.err.fd = noSuchTerminal, noSuchTerminal
			p, done := a.newProgress(false), running("vm")
			done.Changed = true
			p.show(report.Event{Kind: report.Progressed, Zone: "vm", Text: "fetch", Done: 1024, Total: 4096})
			p.show(report.Event{Kind: report.Progressed, Zone: "vm", Text: "fetch", Done: 2048, Total: 4096})
			p.show(report.Event{Kind: report.WaitBegan, Zone: "db", Text: "waiting: no pool", Cause: "no pool"})
			p.show(report.Event{Kind: report.WaitBegan, Zone: "web", Text: "waiting: it is after db", Cause: "no pool"})
			time.Sleep(time.Second)
			p.show(report.Event{Kind: report.Settled, Zone: "vm", Report: &done})
			p.stop()
		})
		for _, want := range []string{"vm: fetch: 2K of 4K, 50% (500ms)", "2 zones: no pool (500ms)", "vm: running (0ms)\n"} {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in:\n%s", want, text)
			}
		}
	})
}

func TestTheErrorJSONSaysWhetherAnythingChanged(t *testing.T) {
	failure := errors.New("it broke")
	for err, want := range map[error]bool{
		failure: false, fmt.Errorf("%w: %w", ops.ErrChanged, failure): true, errors.Join(errInterrupted, ops.ErrChanged): true,
	} {
		var out strings.Builder
		a := newApp(Streams{Out: &out, Err: &strings.Builder{}})
		root := a.root()
		a.json, a.parsed = true, true
		code := a.exit(root, err)
		var got struct{ Changed bool }
		if code == ExitDone || json.Unmarshal([]byte(out.String()), &got) != nil || got.Changed != want {
			t.Errorf("%v gave %s", err, &out)
		}
	}
}
