package e2e_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestStatusSaysDriftOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("app"))
	s.Tool("zonecfg", "-z", "app", "set autoboot=true")
	sceneEqual(s, "the mentions of autoboot", strings.Count(s.run(0, "status", "app"), "autoboot"), 1)
	s.OK("replay")
}

func TestASetSaysWhichZoneHasFailed(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	rollImage(s.Rig, rollBroken)
	sceneEqual(s, "the reason", s.launch(1, rollSpec(rollSet, "a")).zone(rollSet).Reason, "its zone m1 has failed")
	s.OK("rm", "--all")
}

func TestAManifestThatDoesNotImportIsNamed(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	bare := regexp.MustCompile(`<!DOCTYPE[^>]*>`).ReplaceAllString(sim.DemoManifest, "")
	// One that does not wait for the boot's import is imported from the host.
	eager := regexp.MustCompile(`(?s)<dependency.*</dependency>`).ReplaceAllString(bare, "")
	for name, manifest := range map[string]string{"late": bare, "eager": eager} {
		zone := s.launch(1, specOfImage(name, s.imageOf(name, manifest))).zone(name)
		s.mentions(zone.Reason, "/var/svc/manifest/site/"+name+".xml", "DOCTYPE")
	}
	s.OK("rm", "--all")
}

func TestAdoptsDryRunGivesTheStateThatItWouldLeave(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	for _, name := range []string{"up", "down"} {
		s.installByHand(name)
	}
	s.Tool("zoneadm", "-z", "up", "boot")
	s.untilOnline("up")
	file := s.Spec("name: up\nimages: [demo.tar.gz]", "name: down\nimages: [absent.tar.gz]")
	dry, done := s.json(0, "adopt", "--dry-run", "-f", file), s.json(0, "adopt", "-f", file)
	for name, state := range map[string]string{"up": "running", "down": "waiting"} {
		sceneEqual(s, "the states of "+name, []string{dry.zone(name).State, done.zone(name).State}, []string{state, state})
	}
	s.Must(os.Link(s.demoImage(), s.Path("absent.tar.gz")))
	s.OK("replay")
}

func TestHistoryHasOneRequestForASnapshot(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("db", specData))
	s.OK("snapshot", "db")
	sceneEqual(s, "the requests", strings.Count(s.run(0, "history", "db", "--json"), `"kind": "request"`), 2)
}
