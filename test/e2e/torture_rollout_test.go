package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// modelSet changes a set of three, one member at a time, and never by a command that names a member.
type modelSet struct {
	r     *rig.Rig
	disks []string
	away  map[string]bool
	// struck are the members that a reboot, a restore or their disk has taken down, and that have not run since.
	struck map[string]bool
	// failed are those last seen in maintenance. One that left so is stranded: no roll-out could mend it, or wait for it.
	failed, stranded map[string]bool
	role             string
	editions         int
}

func (m *modelSet) members() (names []string) {
	for _, member := range facts.Members(m.r.Ledger(), rollSet) {
		names = append(names, member.Name)
	}
	return names
}

func (m *modelSet) isAway(name string) bool { return m.away[m.r.Record(name).Pool.Name] }

// run may kill the command at a halt, a boot or the restart of a service.
func (m *modelSet) run(t *rapid.T, args ...string) {
	at := rapid.SampledFrom([]string{"", "", "halt", "boot", "enable"}).Draw(t, "kill at")
	if at != "" {
		m.r.Fault(sim.Fault{Match: " " + at, ChangingOnly: true, Effect: sim.KillCaller, After: true, Nth: rapid.IntRange(1, 2).Draw(t, "nth")})
	}
	result := m.r.Run(args...)
	if t.Log(result); at == "" {
		result.Exits(0, 1, 3, 4)
	}
	m.r.ClearFaults()
	m.r.Quiet()
}

func (m *modelSet) launch(t *rapid.T, flags ...string) {
	m.run(t, append([]string{"launch", "-f", m.r.Spec(rollSpec(rollSet, m.role, tortureData))}, flags...)...)
}

func (m *modelSet) newImage(t *rapid.T) {
	m.editions++
	rollImage(m.r, rapid.SampledFrom([]string{fmt.Sprint("e", m.editions), rollBroken}).Draw(t, "edition"))
	// Never killed: until a launch is recorded, a reboot takes whatever the file holds.
	t.Log(m.r.Run("launch", "--replace", "-f", m.r.Spec(rollSpec(rollSet, m.role, tortureData))).Exits(0, 1, 3))
}

func (m *modelSet) newValue(t *rapid.T) {
	m.role = rapid.SampledFrom([]string{"x", "y", "z, start/exec: /usr/bin/false"}).Draw(t, "role")
	m.launch(t)
}

func (m *modelSet) reboot(*rapid.T) {
	m.r.Reboot(sim.RebootOptions{})
	m.strikeAll()
}

// restore stops every member, as the operator has asked.
func (m *modelSet) restore(t *rapid.T) {
	m.run(t, "rollback", rollSet, "--snapshot", "first", "--yes")
	m.strikeAll()
}

func (m *modelSet) strikeAll() {
	for _, name := range m.members() {
		m.struck[name] = true
	}
}

func (m *modelSet) pullOrInsert(t *rapid.T) {
	disk := m.disks[rapid.IntRange(0, len(m.disks)-1).Draw(t, "disk")]
	if m.away[disk] = !m.away[disk]; m.away[disk] {
		m.r.Must(sim.Pull(m.r.Dir, disk))
	} else {
		m.r.Must(sim.Insert(m.r.Dir, disk, sim.Insertion{}))
	}
}

// check wants at most one member down that nothing but sledctl has touched, and at most one to have a revision that cannot work.
func (m *modelSet) check(t *rapid.T) {
	var down, doomed []string
	for _, name := range m.members() {
		if m.isAway(name) {
			m.struck[name], m.stranded[name] = true, m.failed[name]
			continue
		}
		zone, _ := m.r.View().Zone(name)
		state := m.r.StartProgram(sim.ToolPath(m.r.Dir, "svcs"), "-z", name, "-H", "-o", "state", rig.DemoFMRI).Wait().Stdout
		state = strings.TrimSpace(state)
		m.failed[name] = state == "maintenance"
		m.stranded[name] = m.stranded[name] && m.failed[name]
		switch {
		case m.failed[name] && !m.stranded[name]:
			doomed = append(doomed, name)
		case zone.State == sim.Running && state == "online":
			delete(m.struck, name)
			continue
		}
		if !m.struck[name] {
			down = append(down, name)
		}
	}
	if len(down) > 1 || len(doomed) > 1 {
		t.Fatalf("%v are down by sledctl's doing, and %v have failed", down, doomed)
	}
	m.r.CheckSafe()
}

// TestModelOfRollouts mixes good and bad changes, rollbacks, restores, kills, reboots and pulled disks.
func TestModelOfRollouts(t *testing.T) {
	modelSequences(t, 1)
	modelFlag(t, "rapid.steps", "12")
	farm := rig.NewFarm(t)
	rapid.Check(t, func(rt *rapid.T) {
		r := farm.New(modelT{t, rt}, sim.Options{U2: 3})
		m := &modelSet{r: r, disks: []string{r.U2(0), r.U2(1), r.U2(2)}, away: map[string]bool{}, struck: map[string]bool{}, role: "x"}
		m.failed, m.stranded = map[string]bool{}, map[string]bool{}
		rollImage(r, "first")
		r.OK("launch", "-f", r.Spec(rollSpec(rollSet, m.role, tortureData)))
		for _, name := range m.members() {
			r.ProtectZone(name)
		}
		r.OK("snapshot", rollSet, "--name", "first")
		command := func(args ...string) func(*rapid.T) { return func(t *rapid.T) { m.run(t, args...) } }
		rt.Repeat(map[string]func(*rapid.T){
			"new image": m.newImage, "new value": m.newValue, "restart": command("restart", rollSet), "rollback": command("rollback", rollSet),
			"replay": command("replay", "--wait", "0"), "gc": command("gc"), "restore": m.restore, "reboot": m.reboot,
			"pull or insert": m.pullOrInsert, "": m.check,
		})
		for _, disk := range m.disks {
			if m.away[disk] {
				r.Must(sim.Insert(r.Dir, disk, sim.Insertion{}))
			}
		}
		rollImage(r, "last")
		r.OK("launch", "--replace", "-f", r.Spec(rollSpec(rollSet, "x", tortureData)))
		if got := rollEditions(r); got != "last last last" || r.Record(rollSet).Rollout != nil {
			rt.Fatalf("the members run %q, with the roll-out %+v", got, r.Record(rollSet).Rollout)
		}
		r.Check()
	})
}

// BenchmarkRollout restarts a set of 100, in batches of each size.
func BenchmarkRollout(b *testing.B) {
	r := rig.New(b, sim.Options{U2: 100})
	rollImage(r, "one")
	for _, size := range []string{"1", "10", "all"} {
		b.Run(size, func(b *testing.B) {
			r := r.For(b)
			r.OK("launch", "-f", r.Spec(rollSpec(rollSet, "a", "rollout: "+size)))
			r.Must(sim.ClearCommands(r.Dir))
			for b.Loop() {
				r.OK("restart", rollSet)
			}
			b.ReportMetric(float64(len(r.Since(0)))/float64(b.N), "commands/op")
		})
	}
}
