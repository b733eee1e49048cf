package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// BenchmarkSnapshots times status of five zones before and after another tool has taken snapshots of its 50
// datasets on their pool.
func BenchmarkSnapshots(b *testing.B) {
	const children = 49
	measure := func(b *testing.B, options sim.Options, label string, count int, take func(s *sled, dataset string)) {
		s := newSled(b, options)
		for i := range 5 {
			s.launch(numbered(i, demoImage))
		}
		dataset := s.pools[0].Name + "/backups"
		s.Must(s.zfs("create", dataset))
		for i := range children {
			s.Must(s.zfs("create", "-o", "mountpoint=none", fmt.Sprint(dataset, "/", i)))
		}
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

// readBack is the least that --verify can run, as no SMF command reads the properties of more than one zone.
const readBack = `seq 0 "$1" | xargs -P 16 -I N svcprop -z zN -s running "$2" >/dev/null`

// BenchmarkLargeFleet judges the launch that made the fleet of 1,000 zones, and a status --verify of it.
func BenchmarkLargeFleet(b *testing.B) {
	const size, memoryLimit = 1000, mebibytes(100e6) / (1 << 20)
	f := fleetOf(b, size)
	row := newRow(b, "1,000 zones", noLatency)
	row.judge(fmt.Sprintf("their launch runs %.1f commands a zone", float64(f.launchCommands)/size), "8", f.launchCommands <= 8*size)
	row.judge(fmt.Sprintf("it takes %s and peaks at %s", short(f.launched.took), f.launched.peak), memoryLimit.String(), f.launched.peak <= memoryLimit)
	verify, floor := alternate(repeats(b, 3),
		func(int) times { return f.repeat(1, "status", "--verify").took },
		func(int) times {
			return times{start(f.Rig, "/bin/sh", "-c", readBack, "sh", fmt.Sprint(size-1), rig.DemoFMRI).wait().took}
		})
	row.under("status --verify", verify, 750*time.Millisecond)
	row.note("its svcprop commands alone, from xargs: " + floor.String())
}

// BenchmarkBusyRoot leaves replay --follow for a minute with a stopped zone whose root stays busy, and counts its commands
// in each third. It tries the root at 0, 10, 30 and 70 s, so the last third is between tries.
func BenchmarkBusyRoot(b *testing.B) {
	const third = 20 * time.Second
	s := newSled(b, sim.Options{U2: 1})
	s.launch(numbered(0, demoImage))
	s.Fault(sim.Fault{Tool: "zfs", Match: "destroy", Effect: sim.Fail, Stderr: "cannot destroy 'z0': dataset is busy"})
	s.Run("stop", "z0").Exits(3)
	events := func() int { return strings.Count(sledctl(s.Rig, "history").output, "zfs destroy") }
	before := events()
	follow := start(s.Rig, s.Binary, "replay", "--follow")
	var rates [3]float64
	for i := range rates {
		rates[i] = float64(s.count(func() { time.Sleep(third) })) / third.Seconds()
	}
	follow.terminate()
	row := newRow(b, "replay --follow with one busy root", noLatency)
	row.judge(fmt.Sprintf("%.1f commands a second", rates), "down to an idle follower's 1.1", rates[2] <= 1.2)
	row.judge(fmt.Sprint(events()-before, " history events"), "1", events()-before <= 1)
}
