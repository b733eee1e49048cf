package e2e_test

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// modelZone is what the operator may expect of one zone.
type modelZone struct {
	want ledger.Want
	role string
	// settled says that the host is known to be as wanted.
	settled bool
	// id is the running zone's, which stays while nothing gives cause for a restart.
	id int
}

// modelSled drives a sled with two U.2s. The zones a and ab are on the first, b on the second; ab and b have data.
type modelSled struct {
	r     *rig.Rig
	zones map[string]*modelZone
	// disks are the U.2s, then the one M.2 that may go: the other never does, so the ledger cannot fork.
	disks []string
	away  map[string]bool
}

var modelHomes = map[string]int{"a": 0, "ab": 0, "b": 1}

func (m *modelSled) isAway(name string) bool { return m.away[m.disks[modelHomes[name]]] }

func (m *modelSled) pick(t *rapid.T) (string, *modelZone) {
	if len(m.zones) == 0 {
		t.Skip("no zones")
	}
	name := rapid.SampledFrom(slices.Sorted(maps.Keys(m.zones))).Draw(t, "zone")
	return name, m.zones[name]
}

// run runs a command that converges these zones. It may wait only if one of their disks, or an M.2, is away.
func (m *modelSled) run(t *rapid.T, names []string, args ...string) {
	result := m.r.Run(args...)
	t.Log(result)
	exits := []int{0}
	for _, name := range names {
		zone := m.zones[name]
		switch {
		case zone.want == ledger.Removed && args[0] != "rm" && name != "a":
			// A purge is left to rm. Saying so is no refusal once something else has changed.
			if exits = append(exits, 3, 4); strings.Contains(result.Output(), name+": stopping: its purge is unfinished") {
				exits = append(exits, 1)
			}
		case m.isAway(name) && zone.want == ledger.Running:
			exits[0] = 3
		case m.isAway(name):
			exits = append(exits, 3)
		case args[0] == "replay" && m.away[m.disks[2]] && zone.want == ledger.Running && len(m.r.Record(name).Made) == 0 &&
			regexp.MustCompile(`(?m)^`+name+`: waiting.* a copy of the ledger is away`).MatchString(result.Output()):
			exits[0] = 3 // replay places no zone and makes no data on the word of one copy
		default:
			zone.settled = true
		}
	}
	result.Exits(exits...)
	for _, name := range names {
		if zone := m.zones[name]; zone.want == ledger.Removed && (zone.settled || m.r.Ledger().Records[name] == nil) {
			delete(m.zones, name)
		}
	}
}

func (m *modelSled) launch(t *rapid.T) {
	name := rapid.SampledFrom(slices.Sorted(maps.Keys(modelHomes))).Draw(t, "zone")
	zone := m.zones[name]
	if zone == nil {
		zone = &modelZone{}
	} else if zone.want == ledger.Removed {
		t.Skip("it is being removed")
	}
	zone.want, zone.settled, zone.role = ledger.Running, false, rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "role")
	m.zones[name] = zone
	lines := []string{"      config/role: " + zone.role, "pool: " + m.disks[modelHomes[name]]}
	if name != "a" {
		lines = append(lines, tortureData)
	}
	m.run(t, []string{name}, "launch", "-f", m.r.Spec(rig.Demo(name, lines...)))
}

func (m *modelSled) stop(t *rapid.T) {
	name, zone := m.pick(t)
	if zone.want == ledger.Running {
		*zone = modelZone{want: ledger.Stopped}
	}
	m.run(t, []string{name}, "stop", name)
}

func (m *modelSled) remove(t *rapid.T) {
	name, zone := m.pick(t)
	*zone = modelZone{want: ledger.Removed}
	if name == "a" {
		m.run(t, []string{name}, "rm", name)
		return
	}
	if !m.isAway(name) {
		m.r.ReleaseZone(name)
	}
	m.run(t, []string{name}, "rm", "--purge", "--yes", name)
}

func (m *modelSled) replay(t *rapid.T) {
	m.run(t, slices.Collect(maps.Keys(m.zones)), "replay", "--wait", "0")
}

func (m *modelSled) gc(t *rapid.T) {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(m.zones)), func(name string) bool { return m.zones[name].want == ledger.Running })
	m.run(t, names, "gc")
}

func (m *modelSled) disturb(hit func(name string) bool) {
	for name, zone := range m.zones {
		if hit(name) && zone.want == ledger.Running {
			zone.settled, zone.id = false, 0
		}
	}
}

func (m *modelSled) reboot(*rapid.T) {
	m.r.Reboot(sim.RebootOptions{})
	m.disturb(func(string) bool { return true })
}

func (m *modelSled) pullOrInsert(t *rapid.T) {
	disk := m.disks[rapid.IntRange(0, len(m.disks)-1).Draw(t, "disk")]
	if m.away[disk] = !m.away[disk]; m.away[disk] {
		m.r.Must(sim.Pull(m.r.Dir, disk))
		m.disturb(m.isAway)
	} else {
		m.r.Must(sim.Insert(m.r.Dir, disk, sim.Insertion{}))
	}
}

func (m *modelSled) check(t *rapid.T) {
	records := m.r.Ledger().Records
	if len(records) != len(m.zones) {
		t.Fatalf("the ledger has %v, the model %v", slices.Sorted(maps.Keys(records)), slices.Sorted(maps.Keys(m.zones)))
	}
	var unsettled []string
	for name, zone := range m.zones {
		if got := m.r.Record(name).Want; got != zone.want {
			t.Fatalf("%s is recorded as %s, not %s", name, got, zone.want)
		}
		if !zone.settled {
			unsettled = append(unsettled, name)
		}
	}
	m.r.Check(unsettled...)
	for name, zone := range m.zones {
		if !zone.settled || zone.want != ledger.Running {
			continue
		}
		if got := m.r.Started(name, rig.DemoFMRI)["config/role"]; !slices.Equal(got, []string{zone.role}) {
			t.Fatalf("%s runs with the role %v, not %s", name, got, zone.role)
		}
		id := m.r.Zone(name).ID
		if zone.id != 0 && zone.id != id {
			t.Fatalf("%s was healthy, and was restarted", name)
		}
		zone.id = id
		m.r.ProtectZone(name)
	}
}

// modelT lets the rig report to rapid, which then shrinks the sequence.
type modelT struct {
	testing.TB
	rapid *rapid.T
}

func (t modelT) Fatal(args ...any)                 { t.rapid.Fatal(args...) }
func (t modelT) Fatalf(format string, args ...any) { t.rapid.Fatalf(format, args...) }
func (t modelT) Errorf(format string, args ...any) { t.rapid.Errorf(format, args...) }
func (t modelT) Cleanup(cleanup func())            { t.rapid.Cleanup(cleanup) }

// modelFlag sets one of rapid's flags for this test, unless the command line has.
func modelFlag(t *testing.T, name, value string) {
	t.Helper()
	if f := flag.Lookup(name); f.Value.String() == f.DefValue {
		if err := f.Value.Set(value); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
	}
}

// modelFlags is held by the one test that may set rapid's flags.
var modelFlags sync.Mutex

// modelSequences has rapid try that many, or a hundred under torture, beside the other tests.
func modelSequences(t *testing.T, sequences int) {
	t.Helper()
	t.Parallel()
	modelFlags.Lock()
	t.Cleanup(modelFlags.Unlock)
	if tortureAll() {
		sequences = 100
	}
	modelFlag(t, "rapid.checks", strconv.Itoa(sequences))
	modelFlag(t, "rapid.seed", strconv.Itoa(tortureNumber(t, "SLEDCTL_SEED", 1)))
	modelFlag(t, "rapid.nofailfile", "true")
}

// TestModel mixes commands, reboots and pulled disks, and compares the sled with a model after each.
func TestModel(t *testing.T) {
	modelSequences(t, 3)
	farm, steps := rig.NewFarm(t), 0
	rapid.Check(t, func(rt *rapid.T) {
		r := farm.New(modelT{t, rt}, sim.Options{U2: 2})
		tortureNeighbours(r)
		m := &modelSled{r: r, zones: map[string]*modelZone{}, away: map[string]bool{}, disks: []string{r.U2(0), r.U2(1), r.View().M2s()[0].Name}}
		rt.Repeat(map[string]func(*rapid.T){
			"launch": m.launch, "launch again": m.launch, "stop": m.stop, "rm": m.remove, "replay": m.replay, "gc": m.gc,
			"reboot": m.reboot, "pull or insert": m.pullOrInsert, "": func(t *rapid.T) { steps++; m.check(t) },
		})
		for _, disk := range m.disks {
			if m.away[disk] {
				r.Must(sim.Insert(r.Dir, disk, sim.Insertion{}))
			}
		}
		clear(m.away)
		m.replay(rt)
		m.check(rt)
		for name := range m.zones {
			r.ReleaseZone(name)
		}
		r.OK("rm", "--purge", "--yes", "--all")
		r.CheckEmpty()
	})
	if tortureAll() {
		fmt.Printf("model: %d steps\n", steps)
	}
}
