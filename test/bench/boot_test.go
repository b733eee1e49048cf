package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// thirteen is a sled's load: one image on each of ten pools, and three zones with images of their own.
func thirteen() (zones []zone) {
	for pool := range gimlet.U2 {
		zones = append(zones, zone{name: fmt.Sprint("crucible", pool), pool: pool, image: demoImage})
	}
	for pool, name := range []string{"dns", "nexus", "oximeter"} {
		zones = append(zones, zone{name: name, pool: pool, image: name + ".tar.gz"})
	}
	return zones
}

func withThirteen(s *sled) { s.launchWithImages(thirteen()) }

func (s *sled) launchWithImages(zones []zone) {
	for _, z := range zones {
		if z.image != demoImage {
			s.newImage(z.image)
		}
	}
	s.launch(zones...)
}

// reboot cuts the power under running zones. Their configurations and links go, and their roots stay on the pools, as
// do sledctl's templates. Each side clears the old roots within its timed run.
func (s *sled) reboot(options sim.RebootOptions) {
	s.Must(sim.Reboot(s.Dir, options))
	s.Must(sim.ClearCommands(s.Dir))
}

// insertPools brings every U.2 back, imported and mounted, at moments drawn evenly from the next 5 s. The draw depends
// on the repeat alone, so both sides get the same. A pool counts as there from when its insertion begins.
func (s *sled) insertPools(repeat int) (arrivals []time.Time) {
	const span = 5 * time.Second
	random := rand.New(rand.NewPCG(uint64(repeat), 0))
	began := time.Now()
	var order []int
	var delays []time.Duration
	for pool := range s.pools {
		order, delays = append(order, pool), append(delays, time.Duration(random.Int64N(int64(span))))
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(delays[a], delays[b]) })
	arrivals = make([]time.Time, len(s.pools))
	for _, pool := range order {
		time.Sleep(time.Until(began.Add(delays[pool])))
		arrivals[pool] = time.Now()
		s.Must(sim.Insert(s.Dir, s.pools[pool].Name, sim.Insertion{}))
	}
	return arrivals
}

// BenchmarkColdBoot times the process that brings 13 zones back after a reboot, with all ten pools there, until it
// exits with every service online. The baseline's polls have no jitter here.
func BenchmarkColdBoot(b *testing.B) {
	var profile []string
	ours, baseline := race(b, gimlet, repeats(b, 5), withThirteen, func(s *sled, _ int) (took times) {
		s.steady = true
		s.reboot(sim.RebootOptions{})
		began := time.Now()
		s.modelled(func() { took = times{s.startReplay(thirteen()).wait().took} })
		if s.onlineSince(began, thirteen()); s.baseline == "" {
			profile = timeline(s.Since(0))
		}
		return took
	})
	row := newRow(b, "replay of 13 zones on 10 pools", underModel)
	row.faster(ours, "baseline", baseline, 2)
	row.within(ours, "floor", bootAndImport, 1.15)
	row.note(profile...)
}

// BenchmarkGatedBoot is the cold boot of a real sled's shape: DNS and NTP, then the clock, then 11 zones that need
// both. The model has no time for a clock, so on each side it is set one second after NTP's service has started.
func BenchmarkGatedBoot(b *testing.B) {
	zones := []zone{{name: "dns", image: "dns.tar.gz"}, {name: "oxz_ntp", pool: 1, image: "oxz_ntp.tar.gz"}}
	for _, z := range append(thirteen()[:gimlet.U2], zone{name: "nexus", pool: 2, image: "nexus.tar.gz"}) {
		z.more = "after: [dns]\nneeds_time: true"
		zones = append(zones, z)
	}
	ours, baseline := race(b, gimlet, repeats(b, 3), func(s *sled) { s.launchWithImages(zones) }, func(s *sled, _ int) (took times) {
		s.reboot(sim.RebootOptions{})
		s.Must(sim.SetClockSynchronised(s.Dir, false))
		began := time.Now()
		s.modelled(func() {
			boot := s.startBoot("gated-boot", zones)
			var started time.Time
			for started.Before(began) {
				time.Sleep(100 * time.Millisecond)
				if starts, _ := sim.Starts(s.Dir, "oxz_ntp"); len(starts) > 0 && starts[len(starts)-1].FMRI == rig.DemoFMRI {
					started = starts[len(starts)-1].Time
				}
			}
			time.Sleep(time.Until(started.Add(time.Second)))
			s.Must(sim.SetClockSynchronised(s.Dir, true))
			took = times{boot.wait().took}
		})
		s.onlineSince(began, zones)
		return took
	})
	row := newRow(b, "replay of DNS and NTP, then the clock, then 11 zones", underModel)
	row.faster(ours, "baseline", baseline, 3)
	row.note(fmt.Sprintf("%.2fx the floor of two boots and the clock", ratio(ours.median(), 2*bootAndImport+time.Second)))
}

// BenchmarkLatePools starts the same process with no U.2 there, and lets them arrive. For each zone it takes the time
// from its pool's arrival until SMF starts its service, so the baseline is not charged for noticing that late. The
// median is over all zones of all repeats.
func BenchmarkLatePools(b *testing.B) {
	zones := thirteen()
	ours, baseline := race(b, gimlet, repeats(b, 5), withThirteen, func(s *sled, repeat int) (took times) {
		s.reboot(sim.RebootOptions{Cold: true})
		s.modelled(func() {
			began, replay := time.Now(), s.startReplay(zones)
			arrivals := s.insertPools(repeat)
			replay.wait()
			for i, online := range s.onlineSince(began, zones) {
				took = append(took, online.Sub(arrivals[zones[i].pool]))
			}
		})
		return took
	})
	newRow(b, "13 zones, pools arriving over 5 s: pool there to service online", underModel).faster(ours, "baseline", baseline, 3)
}

// BenchmarkPoolArrival lets the pools arrive in the same way under `replay --follow`, which is what a host runs at
// boot. For each pool it takes the time until the first changing command that names the pool begins, by the
// simulator's log. The target holds for every zone, so the worst of each repeat is judged too.
func BenchmarkPoolArrival(b *testing.B) {
	const limit = 300 * time.Millisecond
	s := newSled(b, gimlet)
	withThirteen(s)
	var all, worst times
	for repeat := range repeats(b, 3) {
		s.reboot(sim.RebootOptions{Cold: true})
		s.modelled(func() {
			follow := start(s.Rig, s.Binary, "replay", "--follow")
			var took times
			arrivals := s.insertPools(repeat)
			time.Sleep(2 * limit) // reading the log would compete with the last pool's step
			for pool, arrival := range arrivals {
				took = append(took, firstChange(s.Rig, s.pools[pool].Name).Sub(arrival))
			}
			sledctl(s.Rig, "replay") // returns once every zone is up
			follow.terminate()
			all, worst = append(all, took...), append(worst, slices.Max(took))
		})
	}
	row := newRow(b, "a pool's arrival to the first step on it", underModel)
	row.under("every pool", all, limit)
	row.under("the worst of ten", worst, limit)
}

func firstChange(r *rig.Rig, pool string) (began time.Time) {
	r.Until("a step on "+pool, func() bool {
		for _, command := range r.Since(0) {
			if command.Changing && strings.Contains(command.String(), pool) {
				began = time.Unix(0, command.Start)
				return true
			}
		}
		return false
	})
	return began
}
