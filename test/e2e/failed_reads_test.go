package e2e_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// readScenarios each prepare a sled with two U.2s, on the first of which db runs, and give a command.
var readScenarios = map[string]func(s *scene, db string) []string{
	"launch": func(s *scene, _ string) []string {
		return []string{"launch", "-f", s.Spec(s.spec("app", specNIC, specData, "after: [db]", "pool: "+s.U2(1)))}
	},
	"launch-set": func(s *scene, _ string) []string {
		return []string{"launch", "-f", s.Spec(s.spec("s_${pool}", specEachU2))}
	},
	"new-image": func(s *scene, db string) []string {
		s.newDemoImage()
		return []string{"launch", "--replace", "-f", db}
	},
	"verify": func(s *scene, _ string) []string {
		s.Tool("svccfg", "-z", "db", "-s", rig.DemoFMRI, "setprop config/role = astring: other")
		s.Tool("svcadm", "-z", "db", "refresh", rig.DemoFMRI)
		return []string{"replay", "--verify", "--wait", "0"}
	},
	"replay": func(s *scene, _ string) []string {
		s.Reboot(sim.RebootOptions{Cold: true})
		s.insert(s.View().U2s()[0], sim.Insertion{Exported: true})
		return []string{"replay", "--wait", "0"}
	},
	"stop":      func(*scene, string) []string { return []string{"stop", "db"} },
	"purge":     func(*scene, string) []string { return []string{"rm", "--purge", "--yes", "db"} },
	"keep-data": func(*scene, string) []string { return []string{"rm", "--keep-data", "db"} },
	"gc": func(s *scene, _ string) []string {
		s.newDemoImage()
		s.run(0, "restart", "db")
		s.Tool("zfs", "create", "-p", s.U2(1)+"/zone/leaked")
		return []string{"gc"}
	},
	"gc-unowned": func(s *scene, _ string) []string {
		s.Tool("zfs", "create", "-p", s.U2(1)+"/zone/leaked")
		return []string{"gc", "--unowned", "*/zone/*", "--min-age", "0", "--yes"}
	},
	"adopt": func(s *scene, db string) []string {
		set := s.Spec(s.spec("store${index}", specEachU2, specData))
		s.run(0, "launch", "-f", set)
		s.run(0, "rm", "--keep-data", "--all")
		return []string{"adopt", "-f", set, "-f", db}
	},
	"repair": func(s *scene, _ string) []string {
		s.Must(os.Remove(s.LedgerFiles()[0]))
		return []string{"ledger", "repair"}
	},
	"check": func(*scene, string) []string { return []string{"status", "--check", "--verify"} },
}

func (s *scene) newDemoImage() {
	s.Image("demo.tar.gz", sim.Image{Manifests: map[string]string{"demo.xml": sim.DemoManifest}, Files: map[string]string{"etc/edition": "2"}})
}

// achieved describes what a command has left and reported, without the names that it drew at random.
func (s *scene) achieved(result rig.Result) []string {
	view, state, report := s.View(), s.Ledger(), result.Report()
	lines := []string{fmt.Sprint(len(view.Links), " links, ", len(s.LedgerFiles()), " copies")}
	add := func(words ...any) { lines = append(lines, fmt.Sprintln(words...)) }
	for _, zone := range view.Zones {
		add(zone.Name, zone.State, zone.Boots, s.Started(zone.Name, rig.DemoFMRI)["config/role"])
	}
	for _, dataset := range view.Datasets {
		add(dataset.Name, dataset.Origin, dataset.Local["sledctl:owner"] != "")
	}
	for name, record := range state.Records {
		add(name, record.Want, record.Epoch, record.Made)
	}
	for name, shared := range state.Shared {
		add(name, shared.Kind)
	}
	for _, zone := range report.Zones {
		add(zone.Name, zone.Outcome)
	}
	for _, finding := range slices.Concat(report.Leaked, report.Collected) {
		add(finding.Name, finding.Reason)
	}
	slices.Sort(lines)
	return lines
}

// readFaults fail each reading of a trace by itself, and each kind of reading for good.
func readFaults(trace []sim.Command) map[string]sim.Fault {
	faults := map[string]sim.Fault{}
	for i, c := range trace {
		// A listing's columns end in a random word.
		match := strings.Join(c.Args, " ")
		if _, operands, marked := strings.Cut(match, "end:"); marked {
			_, match, _ = strings.Cut(operands, " ")
		}
		if line := c.Tool + " " + match; !c.Changing {
			fault := sim.Fault{Tool: c.Tool, Match: match, Effect: sim.Fail, Stderr: "I/O error"}
			faults["always "+line] = fault
			for _, earlier := range trace[:i+1] {
				if earlier.Tool == c.Tool && strings.Contains(earlier.String(), match) {
					fault.Nth++
				}
			}
			faults[fmt.Sprint("number ", fault.Nth, " of ", line)] = fault
		}
	}
	return faults
}

// TestSweepOfFailedReads wants exit 0 to mean the same whichever reading of the host fails, and no failure to pass for a refusal.
func TestSweepOfFailedReads(t *testing.T) {
	t.Parallel()
	farm, seed := rig.NewFarm(t), uint64(tortureNumber(t, "SLEDCTL_SEED", 1))
	for name, prepare := range readScenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &scene{Rig: farm.New(t, sim.Options{U2: 2})}
			db := s.Spec(s.spec("db", specNIC, specData, "pool: "+s.U2(0)))
			s.run(0, "launch", "-f", db)
			command := append(prepare(s, db), "--json")
			s.Must(sim.ClearCommands(s.Dir))
			restore := s.Save()
			want := s.achieved(s.OK(command...))
			faults := readFaults(s.Since(0))
			cases := slices.Sorted(maps.Keys(faults))
			if !tortureAll() {
				rand.New(rand.NewPCG(seed, 0)).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
				cases = cases[:min(len(cases), 3)]
			}
			fired := 0
			for _, c := range cases {
				s.Must(restore())
				id := s.Fault(faults[c])
				result := s.Run(command...)
				fired += s.Fired(id)
				if s.Quiet(); result.Exit == 0 {
					sceneEqual(s, fmt.Sprintf("after exit 0 with a failure of %s, and the warnings %q", c, result.Report().Warnings), s.achieved(result), want)
				} else if result.Exit != 1 && result.Exit != 3 {
					t.Errorf("with a failure of %s, %s", c, result)
				}
			}
			if fired == 0 {
				t.Error("no fault fired")
			}
		})
	}
}
