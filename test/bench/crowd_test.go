package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

// BenchmarkSnapshots times status of five zones before and after another tool has taken snapshots on their pool.
func BenchmarkSnapshots(b *testing.B) {
	measure := func(b *testing.B, options sim.Options, label string, count int, take func(s *sled, dataset string)) {
		s := newSled(b, options)
		for i := range 5 {
			s.launch(numbered(i, demoImage))
		}
		dataset := s.pools[0].Name + "/backups"
		s.Must(s.zfs("create", dataset))
		before := fleet{sled: s}.repeat(repeats(b, 15), "status")
		take(s, dataset)
		after := fleet{sled: s}.repeat(repeats(b, 15), "status")
		row := newRow(b, fmt.Sprintf("status beside %d snapshots", count), label)
		if options.RealZFS {
			row.within(after.took, "with none", before.took.median(), 1.2)
		}
		row.judge(fmt.Sprintf("%s, and %s with none", after.peak, before.peak), "flat, at most 1.1x", after.peak <= 1.1*before.peak)
	}
	b.Run("real", func(b *testing.B) {
		const count = 1000
		testhost.RealZFS(b)
		measure(b, sim.Options{U2: 1, RealZFS: true, NoCommandLog: true}, realZFS(), count, func(s *sled, dataset string) {
			const children = 49
			for i := range children {
				s.Must(s.zfs("create", "-o", "mountpoint=none", fmt.Sprint(dataset, "/", i)))
			}
			for i := range count / (children + 1) {
				s.Must(s.zfs("snapshot", "-r", fmt.Sprint(dataset, "@", i)))
			}
		})
	})
	b.Run("simulated", func(b *testing.B) {
		const count = 20000
		measure(b, sim.Options{U2: 1, NoCommandLog: true}, noLatency, count, func(s *sled, dataset string) {
			s.Must(sim.AddSnapshots(s.Dir, dataset, count, false))
		})
	})
}

// BenchmarkPurgeInACrowd counts the commands that remove one zone, with its data, from a fleet.
func BenchmarkPurgeInACrowd(b *testing.B) {
	count := func(f fleet) (commands int) {
		sledctl(f.Rig, "launch", "-f", f.specFile(zone{name: "doomed", image: demoImage, more: "data: [{name: d}]"}))
		f.logged(func() { commands = f.count(func() { sledctl(f.Rig, "rm", "--purge", "--yes", "doomed") }) })
		return commands
	}
	few, many := count(fleetOf(b, 10)), count(fleetOf(b, 1000))
	newRow(b, "rm --purge of one zone among 1,000", noLatency).judge(fmt.Sprint(many, " commands"), fmt.Sprint(few, ", as among 10"), many <= few)
}

// BenchmarkLargeFleet judges the launch that made the fleet of 1,000 zones, and a status --verify of it.
func BenchmarkLargeFleet(b *testing.B) {
	const size, memoryLimit = 1000, mebibytes(100e6) / (1 << 20)
	f := fleetOf(b, size)
	row := newRow(b, "1,000 zones", noLatency)
	row.judge(fmt.Sprintf("their launch runs %.1f commands a zone", float64(f.launchCommands)/size), "8", f.launchCommands <= 8*size)
	row.judge(fmt.Sprintf("it takes %s and peaks at %s", short(f.launched.took), f.launched.peak), memoryLimit.String(), f.launched.peak <= memoryLimit)
	row.under("status --verify", f.repeat(repeats(b, 3), "status", "--verify").took, 750*time.Millisecond)
}

// BenchmarkBusyRoot leaves replay --follow for 40 s with a stopped zone whose root stays busy, and counts the last 20 s.
func BenchmarkBusyRoot(b *testing.B) {
	const half = 20 * time.Second
	s := newSled(b, sim.Options{U2: 1})
	s.launch(numbered(0, demoImage))
	rate := func() float64 {
		follow := start(s.Rig, s.Binary, "replay", "--follow")
		defer follow.terminate()
		time.Sleep(half)
		return float64(s.count(func() { time.Sleep(half) })) / half.Seconds()
	}
	s.Fault(sim.Fault{Tool: "zfs", Match: "destroy", Effect: sim.Fail, Stderr: "cannot destroy 'z0': dataset is busy"})
	s.Run("stop", "z0").Exits(3)
	events := func() int { return strings.Count(sledctl(s.Rig, "history").output, "zfs destroy") }
	before := events()
	busy := rate()
	row := newRow(b, "replay --follow with one busy root", noLatency)
	row.judge(fmt.Sprintf("%.1f commands a second", busy), "2, near an idle follower's 1.1", busy <= 2)
	row.judge(fmt.Sprint(events()-before, " history events"), "1", events()-before <= 1)
}
