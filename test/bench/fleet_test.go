package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// fleet is a sled of ten pools with running zones spread over them, and a full history. It has no added latency, and
// its command log is off.
type fleet struct {
	*sled
	// specs is the file that launched the zones, and launched is how that went.
	specs          string
	launched       outcome
	launchCommands int
}

// fleets holds them by size, since a large one takes long to launch. A benchmark that spoils one deletes it here.
var fleets = map[int]fleet{}

func fleetOf(b *testing.B, size int) fleet {
	b.Helper()
	if _, ok := fleets[size]; !ok {
		fleets[size] = launchFleet(b, size)
	}
	f := fleets[size]
	f.sled = &sled{Rig: f.For(b), pools: f.pools}
	return f
}

func launchFleet(b *testing.B, size int) fleet {
	b.Helper()
	dir, err := os.MkdirTemp("", "sled")
	must(b, err)
	must(b, sim.Create(dir, sim.Options{Binary: testhost.Binary(b, "sledsim"), U2: gimlet.U2, NoCommandLog: true}))
	atExit = append(atExit, func() error { return sim.Destroy(dir) })
	f := fleet{sled: sledOn(rig.At(b, dir))}
	sledctl(f.Rig, "init")
	zones := make([]zone, size)
	for i := range zones {
		zones[i] = zone{name: fmt.Sprint("z", i), pool: i % len(f.pools), image: demoImage}
	}
	f.specs = f.specFile(zones...)
	f.logged(func() { f.launchCommands = f.count(func() { f.launched = sledctl(f.Rig, "launch", "-f", f.specs) }) })
	f.fillHistory()
	return f
}

// logged has the command log on for a while.
func (s *sled) logged(do func()) {
	s.Must(sim.SetCommandLog(s.Dir, true))
	s.Must(sim.ClearCommands(s.Dir))
	do()
	s.Must(sim.SetCommandLog(s.Dir, false))
}

// fillHistory repeats the events of the launch until the history holds all it can.
func (f fleet) fillHistory() {
	var folders []string
	for _, file := range f.LedgerFiles() {
		folders = append(folders, filepath.Dir(file))
	}
	book := ledger.New(ledger.Options{Paths: folders, LockFile: filepath.Join(sim.RunDir(f.Dir), "ledger.lock")})
	events, err := book.History(f.T.Context())
	f.Must(err)
	_, err = book.Update(f.T.Context(), func(tx *ledger.Tx) error {
		for i := len(events); i < ledger.DefaultHistoryLimit; i++ {
			tx.Log(events[i%len(events)])
		}
		return nil
	})
	f.Must(err)
}

// eachSize runs a sub-benchmark, zones=N, for each size of fleet.
func eachSize(b *testing.B, sizes []int, measure func(b *testing.B, f fleet, size int)) {
	for _, size := range sizes {
		b.Run(fmt.Sprint("zones=", size), func(b *testing.B) { measure(b, fleetOf(b, size), size) })
	}
}

// cost is the time of each run of a command, and the highest peak memory of any.
type cost struct {
	took times
	peak mebibytes
}

func (c *cost) add(result outcome) {
	c.took, c.peak = append(c.took, result.took), max(c.peak, result.peak)
}

func (f fleet) repeat(n int, args ...string) (c cost) {
	for range n {
		c.add(sledctl(f.Rig, args...))
	}
	return c
}
