package e2e_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestABackupsHoldsKeepNoZoneDown(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]sim.Options{"sled": {U2: 1}, "real ZFS": {U2: 1, RealZFS: true}, "plain": {Plain: true}, "plain restart": {Plain: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, options)
			spec := s.spec("web", specData)
			if options.Plain {
				spec = "{name: web, brand: sparse, root: disposable}"
			}
			web := s.launch(0, spec).zone("web")
			backup := web.Root[:strings.LastIndex(web.Root, "/")] + "@backup"
			s.Tool("zfs", "snapshot", "-r", backup)
			s.Tool("zfs", "hold", "-r", "tape", backup)
			if strings.HasSuffix(name, "restart") {
				s.run(0, "restart", "web")
			} else {
				s.Reboot(sim.RebootOptions{})
				s.run(0, "replay", "--wait", "0")
			}
			old := s.Record("web").Aside
			sceneEqual(s, "roots set aside", len(old), 1)
			s.mentions(s.run(3, "gc"), old[0], "@backup has a hold")
			s.run(0, "status", "--check")
			for _, d := range s.View().Datasets {
				if strings.HasPrefix(d.Name, old[0]+"/") && !strings.Contains(d.Name, "@") && !d.Zoned && d.Local["canmount"] != "off" {
					t.Errorf("the host could mount %s", d.Name)
				}
			}
			s.Tool("zfs", "release", "-r", "tape", backup)
			s.run(0, "gc")
			sceneEqual(s, "the old root is there", s.hasDataset(old[0]), false)
			s.Tool("zfs", "destroy", backup)
		})
	}
}

func TestAZoneThatIsNotToRestartIsFreedWhenItHalts(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	once := s.launch(0, s.spec("once", specNIC, "restart: never"), s.spec("job", "on_boot: stop"), s.spec("always", "on_boot: stop", "restart: always")).zone("once")
	for _, name := range []string{"once", "job", "always"} {
		s.Tool("zoneadm", "-z", name, "halt")
	}
	s.run(0, "replay")
	sceneEqual(s, "zones", s.running(), []string{"always"})
	_, hasLink := s.View().Link(once.Links["net"])
	sceneEqual(s, "once has a root or a link", s.hasDataset(once.Root) || hasLink, false)
	s.changesNothing(0, "replay")
	s.run(0, "status", "--check")
	s.run(0, "launch", "once", "job")
}

func TestZonesStopInReverseOrder(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("db", specData), s.spec("store${index}", specEachU2, "after: [db]"), s.spec("app", specData, `after: ["store${index}"]`))
	restore := s.Save()
	for _, c := range []struct{ before, command, order string }{
		{"status", "stop --all", "app store1 db"},
		{"status", "rm --all --keep-data --parallel 1", "app store1 db"},
		{"stop store1", "stop --all", "app db"},
	} {
		s.Must(restore())
		s.run(0, strings.Fields(c.before)...)
		s.Fault(sim.Fault{Tool: "zoneadm", Match: "app shutdown", Effect: sim.Slow, Delay: 300 * time.Millisecond})
		s.forgetCommands()
		s.run(0, strings.Fields(c.command)...)
		var order []string
		var last sim.Command
		for _, halt := range s.ran("zoneadm", "") {
			if halt.Start < last.End {
				t.Errorf("%s: %s began before %s had ended", c.command, halt, last)
			}
			order, last = append(order, halt.Args[1]), halt
		}
		sceneEqual(s, c.command+" after "+c.before, strings.Join(slices.Compact(order), " "), c.order)
	}
}

func TestStopNowCutsShortAnothersGracefulStop(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.setting("timeouts.stop", "1h")
	s.launch(0, s.spec("db", specData))
	s.Must(sim.IgnoreShutdown(s.Dir, "db", time.Hour))
	shutdowns := func(n int) {
		s.Until("a shutdown", func() bool { return len(s.ran("zoneadm", "shutdown")) >= n })
	}
	stop := s.Start("stop", "db")
	shutdowns(1)
	s.run(0, "stop", "--now", "db")
	s.ends(stop, 0)

	s.run(0, "launch", "db")
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "shutdown", Effect: sim.KillCaller})
	s.run(rig.Killed, "stop", "db")
	follower := s.Start("replay", "--follow")
	shutdowns(3)
	s.run(0, "stop", "--now", "db")
	s.terminate(follower)
}

func TestStopNowWaitsForNoDependentsGracefulStop(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.setting("timeouts.stop", "1h")
	s.launch(0, s.spec("db"), s.spec("app", specData, "after: [db]"))
	s.Must(sim.IgnoreShutdown(s.Dir, "app", time.Hour))
	stop := s.Start("stop", "app")
	s.Until("a shutdown", func() bool { return len(s.ran("zoneadm", "shutdown")) > 0 })
	s.OK("stop", "--now", "db")
	s.OK("stop", "--now", "app")
	s.ends(stop, 0)
}

func TestAdoptKeepsAutobootUntilReplayIsEnabled(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.installByHand("old")
	s.Tool("zonecfg", "-z", "old", "set autoboot=true")
	s.Tool("zoneadm", "-z", "old", "boot")
	spec := s.Spec("{name: old, images: [demo.tar.gz], root: keep}")
	for _, presence := range []sim.Presence{"absent", "disabled"} {
		s.Must(sim.SetReplayService(s.Dir, presence))
		s.mentions(s.changesNothing(4, "adopt", "-f", spec).Error, "svcadm enable")
	}
	s.Must(sim.SetReplayService(s.Dir, "online"))
	s.run(0, "adopt", "-f", spec)
}

func TestTwoRecordsCannotClaimOneThing(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	pool := s.U2(0)
	s.Plant(func() {
		s.Tool("zfs", "create", "-p", "-o", "mountpoint=none", pool+"/theirs/top")
		s.Tool("zfs", "create", pool+"/theirs/top/below")
	})
	nic := func(fields string) string { return "nics: [{name: net, " + fields + "}]" }
	attach := func(dataset string) string { return "data: [{name: x, dataset: " + dataset + "}]" }
	one := s.launch(0,
		s.spec("one", specData, nic(`over: underlay0, mac: "a8:40:25:0:0:1", address: "fd00::7/64"`)), s.spec("two", attach(pool+"/theirs/top")),
	).zone("one")
	s.run(0, "stop", "--all")
	for _, claim := range []string{
		nic(`over: underlay0, address: "fd00:0::7/48"`),
		nic(`over: underlay_stub0, address: "fd00::7/64"`),
		nic(`over: underlay0, mac: "A8:40:25:00:00:01"`),
		nic(`over: underlay_stub0, mac: "a8:40:25:0:0:1"`),
		nic("link: " + one.Links["net"]),
		attach(one.Data["d"]), attach(one.Root), attach(one.Data["d"] + "/below"), attach(pool + "/data"),
		attach(pool + "/theirs/top"), attach(pool + "/theirs/top/below"), attach(pool + "/theirs"),
	} {
		s.Unchanged(func() {
			if result := s.Run("launch", "-f", s.Spec(s.spec("other", claim))); result.Exit != 4 {
				t.Errorf("with %s, %s", claim, result)
				s.run(0, "rm", "other")
			}
		})
	}
	s.launch(0, s.spec("chosen", specNIC))
	chosen := s.Record("chosen")
	s.changesNothing(4, "launch", "-f", s.Spec(s.spec("other", nic(`over: underlay0, mac: "`+facts.MACOf(chosen.Intent, chosen.Spec.NICs[0])+`"`))))
	both := nic(`over: underlay0, address: "fd00::8/64"`)
	s.changesNothing(4, "launch", "-f", s.Spec(s.spec("a", both), s.spec("b", both)))
	s.launch(0, s.spec("other", nic(`over: underlay0, vlan: 7, address: "fd00::7/64"`)))
}

func TestASledsZonesUseItsStubAndItsNTPZone(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.setting("time_check", "chronyc waitsync 1")
	s.waits(s.launch(3, s.spec("db", specNIC, "needs_time: true")), "db", facts.NeedClock)
	s.launch(0, s.spec("oxz_ntp"))
	link, _ := s.View().Link(s.json(0, "replay", "--wait", "0").zone("db").Links["net"])
	sceneEqual(s, "the link under db's", link.Over, sim.UnderlayStub)
}

func TestABrandThatIsNotInstalledIsAWait(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	install := s.fact("brand/sparse", "absent", "present")
	report := s.launch(3, "{name: web, brand: sparse}")
	s.waits(report, "web", facts.NeedBrand, "sparse")
	s.mentions(report.zone("web").Advice, "pkg install ", "sparse")
	install()
	s.run(0, "replay")
}

func TestFollowBacksOffFromABusyRoot(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("web"))
	s.Fault(sim.Fault{Tool: "zfs", Match: "destroy", Effect: sim.Fail, Stderr: "cannot destroy 'web': dataset is busy"})
	s.run(3, "stop", "web")
	events := func() int { return len(rig.Decode[struct{ Events []ledger.Event }](s.OK("history", "--json")).Events) }
	before := events()
	follower := s.Start("replay", "--follow")
	s.hears(follower, "dataset is busy")
	s.forgetCommands()
	s.untilListed(3)
	// A slow machine may reach the next try, which reads the host and makes a few attempts.
	if commands := s.Since(s.mark); len(commands) > 30 {
		t.Errorf("%d commands ran in three beats: %s", len(commands), commands)
	}
	if added := events() - before; added > 1 {
		t.Errorf("the history has %d more events:\n%s", added, s.run(0, "history"))
	}
	s.terminate(follower)
	s.ClearFaults()
	s.run(0, "gc")
}
