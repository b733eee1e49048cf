package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// raceBuild builds sledctl with the race detector, unless it is prebuilt or there is no compiler for that.
func raceBuild(t *testing.T) string {
	t.Helper()
	if os.Getenv(testhost.BinEnv) != "" {
		return testhost.Binary(t, "sledctl")
	}
	if cgo, _ := exec.Command("go", "env", "CGO_ENABLED").Output(); strings.TrimSpace(string(cgo)) != "1" {
		t.Log("running without the race detector, which needs Go and cgo")
		return testhost.Binary(t, "sledctl")
	}
	path := filepath.Join(t.TempDir(), "sledctl")
	if out, err := exec.Command("go", "build", "-race", "-buildvcs=false", "-o", path, "../../cmd/sledctl").CombinedOutput(); err != nil {
		t.Fatalf("go build -race: %v\n%s", err, out)
	}
	return path
}

// TestRace has 16 processes at a time give orders about the same few zones, beside replay --follow. Whichever order
// wins, none may fail, and the host must end up as the ledger says.
func TestRace(t *testing.T) {
	const processes = 16
	rounds, each := 1, 4
	if tortureAll() {
		rounds, each = 8, 10
	}
	r := rig.NewFarm(t).New(t, sim.Options{U2: 2, Seed: 3}).With("GORACE=atexit_sleep_ms=0", "SLEDCTL_TIMEOUTS_QUERY=2m")
	r.Binary = raceBuild(t)
	tortureNeighbours(r)
	tortureRunning(r, tortureDisposable("old"))
	r.OK("launch", "-f", r.Spec(rig.Demo("bystander")))
	bystander := r.Zone("bystander").ID

	var orders [][]string
	for _, value := range []string{"old", "new"} {
		role := "      config/role: " + value
		a, ab, abc := rig.Demo("a", role), rig.Demo("ab", role), rig.Demo("abc", role, tortureData)
		for _, spec := range []string{r.Spec(a), r.Spec(ab), r.Spec(abc), r.Spec(a, ab), r.Spec(tortureDisposable(value))} {
			orders = append(orders, []string{"launch", "-f", spec})
		}
	}
	for _, order := range []string{
		"stop a", "stop ab", "stop abc", "stop app", "stop a ab", "launch app", "rm a", "rm ab", "rm --purge --yes abc",
		"gc", "gc", "replay --wait 0", "status",
	} {
		orders = append(orders, strings.Fields(order))
	}

	follow := r.Start("replay", "--follow")
	seed := uint64(tortureNumber(t, "SLEDCTL_SEED", 1))
	for round := range rounds {
		var wg sync.WaitGroup
		for process := range processes {
			random := rand.New(rand.NewPCG(seed, uint64(round*processes+process)))
			wg.Go(func() {
				for range each {
					if result := r.Run(orders[random.IntN(len(orders))]...); !raceAllows(result) {
						t.Errorf("round %d: %s", round, result)
					}
				}
			})
		}
		wg.Wait()
		// Whoever gave the last order about a zone saw it through, but --follow may still hold a template's lock.
		var problems []string
		func() {
			defer func() {
				if len(problems) > 0 {
					t.Logf("%s\n%s", strings.Join(problems, "\n"), follow.Output())
				}
			}()
			r.Until("the host to settle", func() bool {
				problems = r.Problems()
				return len(problems) == 0
			})
		}()
	}
	if follow.Exited() {
		t.Fatalf("it ended by itself: %s", follow.Wait())
	}
	follow.Signal(syscall.SIGTERM).Exits(0, 130)
	r.OK("replay")
	r.Check()
	r.Unchanged(func() { r.OK("replay") })
	if r.Zone("bystander").ID != bystander {
		t.Error("the bystander was restarted")
	}
	r.ReleaseZone("app")
	r.OK("rm", "--purge", "--yes", "--all")
	r.CheckEmpty()
	if tortureAll() {
		fmt.Printf("race: %d commands, %d at a time\n", rounds*processes*each, processes)
	}
}

// raceAllows knows the answers that losing a race explains.
func raceAllows(result rig.Result) bool {
	says := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(result.Output(), text) })
	}
	switch result.Exit {
	case 0:
		return true
	case 1:
		return says("purge is unfinished") && !says(": failed")
	case 2:
		return says("no zone", "no record")
	case 4:
		return says("purge is unfinished", "being removed", " meanwhile")
	}
	return false
}
