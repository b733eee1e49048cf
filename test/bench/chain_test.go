package bench

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
)

// BenchmarkChain launches three zones, each after the last and on a pool of its own, from an image that the host has
// never seen. It then reboots the host and replays them. Each repeat has a new host.
func BenchmarkChain(b *testing.B) {
	chain := []zone{{name: "a", image: demoImage}, {"b", 1, demoImage, "after: [a]"}, {"c", 2, demoImage, "after: [b]"}}
	var launches, replays times
	var commands []int
	for range repeats(b, 3) {
		s := newSled(b, sim.Options{U2: 3})
		s.modelled(func() {
			commands = append(commands, s.count(func() { launches = append(launches, s.launch(chain...)) }))
		})
		s.reboot(sim.RebootOptions{})
		s.modelled(func() { replays = append(replays, s.startReplay(chain).wait().took) })
	}
	row := newRow(b, "three zones in a chain: the first launch, and a replay", underModel)
	row.within(launches, "one install and three boots", installTime+3*bootAndImport, 1.15)
	row.atMost(commands, 120)
	row.within(replays, "three boots", 3*bootAndImport, 1.1)
}

// BenchmarkReplace gives a zone a new image. It is down from the start of the halt until SMF starts its service.
func BenchmarkReplace(b *testing.B) {
	s, z := newSled(b, gimlet), numbered(0, demoImage)
	s.launch(z)
	var down times
	for repeat := range repeats(b, 5) {
		z.image = fmt.Sprintf("new%d.tar.gz", repeat)
		s.newImage(z.image)
		mark := s.Mark()
		s.modelled(func() { sledctl(s.Rig, "launch", "--replace", "-f", s.specFile(z)) })
		commands := s.Since(mark)
		halt := time.Unix(0, commands[slices.IndexFunc(commands, func(c sim.Command) bool { return slices.Contains(c.Args, "halt") })].Start)
		down = append(down, s.onlineSince(halt, []zone{z})[0].Sub(halt))
	}
	newRow(b, "the downtime of a --replace", underModel).within(down, "halt, boot and import", haltTime+bootAndImport, 1.1)
}
