package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
)

// gimlet has a sled's ten U.2s. Benchmarks switch its latency on for the timed part.
var gimlet = sim.Options{U2: 10}

// The model's times that no tool can be under.
const (
	installTime   = 1800 * time.Millisecond
	haltTime      = 500 * time.Millisecond
	bootAndImport = 1900 * time.Millisecond
)

func numbered(i int, image string) zone { return zone{name: fmt.Sprint("z", i), image: image} }

// withNeighbour starts a zone from the demo image, which leaves sledctl its template and the parent datasets.
func withNeighbour(s *sled) { s.launch(zone{name: "neighbour", image: demoImage}) }

// BenchmarkWarmLaunch times the process that launches one new zone, until it exits with the service online. Another
// zone on the pool already runs the image. The floor is the model's boot and manifest import.
func BenchmarkWarmLaunch(b *testing.B) {
	var commands []int
	ours, baseline := race(b, gimlet, repeats(b, 7), withNeighbour, func(s *sled, repeat int) (took times) {
		count := s.count(func() { s.modelled(func() { took = times{s.launch(numbered(repeat, demoImage))} }) })
		if s.baseline == "" {
			commands = append(commands, count)
		}
		return took
	})
	row := newRow(b, "one launch, template present", underModel)
	row.faster(ours, "baseline", baseline, 2)
	row.within(ours, "floor", bootAndImport, 1.15)
	row.atMost(commands, 30)
}

// BenchmarkFirstLaunch is BenchmarkWarmLaunch with an image that the host has never seen, a new one for each repeat.
// sledctl hashes it and builds the template within the timed run.
func BenchmarkFirstLaunch(b *testing.B) {
	ours, baseline := race(b, gimlet, repeats(b, 5), withNeighbour, func(s *sled, repeat int) (took times) {
		z := numbered(repeat, fmt.Sprintf("new%d.tar.gz", repeat))
		s.newImage(z.image)
		s.modelled(func() { took = times{s.launch(z)} })
		return took
	})
	row := newRow(b, "the first launch of an image", underModel)
	row.within(ours, "baseline", baseline.median(), 1.1)
	row.note("baseline " + baseline.String())
}

// BenchmarkStop times the process that stops one running zone without data. sledctl must have destroyed the root's
// dataset by then; the baseline leaks it.
func BenchmarkStop(b *testing.B) {
	ours, baseline := race(b, gimlet, repeats(b, 5), withNeighbour, func(s *sled, repeat int) (took times) {
		z := numbered(repeat, demoImage)
		s.launch(z)
		s.modelled(func() { took = times{s.stop(z)} })
		return took
	})
	newRow(b, "the stop of a stateless zone", underModel).faster(ours, "baseline", baseline, 1.5)
}
