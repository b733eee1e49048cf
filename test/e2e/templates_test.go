package e2e_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func (s *scene) templates() (templates []string) {
	for _, dataset := range s.View().Datasets {
		if strings.Contains(dataset.Name, "/template/") && !strings.Contains(dataset.Name, "@") {
			templates = append(templates, dataset.Name)
		}
	}
	return templates
}

// editionImage always has the same path. It is padded to the same size and
// keeps its modification time, as after `cp -p`.
func (s *scene) editionImage(edition string) string {
	const size = 4096
	packed := s.read(s.Image("unpadded.tar.gz", sim.Image{
		Manifests: map[string]string{"demo.xml": sim.DemoManifest}, Files: map[string]string{"etc/edition": edition},
	}))
	// The padding is gzip's extra field: flag 4, and after the header a length and that many bytes.
	extra := size - len(packed) - 2
	padded := packed[:3] + "\x04" + packed[4:10] + string([]byte{byte(extra), byte(extra >> 8)}) + strings.Repeat("x", extra) + packed[10:]
	old, err := os.Stat(s.Path("edition.tar.gz"))
	path := s.Write("edition.tar.gz", padded)
	if err == nil {
		s.Must(os.Chtimes(path, old.ModTime(), old.ModTime()))
	}
	return path
}

func TestZFSTemplateIsNeverStale(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		image := s.editionImage("one")
		fileOf := func(zone, file string) string {
			return s.read(s.launch(0, specOfImage(zone, image)).zone(zone).Zonepath, "root", file)
		}
		sceneEqual(s, "the first edition", fileOf("first", "etc/edition"), "one")
		baseline := fileOf("second", "etc/baseline")
		sceneEqual(s, "installs for two zones", len(s.ran("zoneadm", " install")), 1)

		s.editionImage("two")
		sceneEqual(s, "the edition after a change in place", fileOf("third", "etc/edition"), "two")
		s.Must(sim.SetBaseline(s.Dir, sim.BaselineChanged))
		if fileOf("fourth", "etc/baseline") == baseline {
			s.T.Error("a new zone has the old baseline")
		}
		sceneEqual(s, "templates", len(s.templates()), 3)
		s.changesNothing(0, "replay")
		s.changesNothing(0, "gc")

		s.Must(sim.SetBuild(s.Dir, "helios-3.0.0"))
		s.Reboot(sim.RebootOptions{})
		for _, zone := range s.json(0, "replay").Zones {
			sceneEqual(s, zone.Name+"'s edition", s.read(zone.Zonepath, "root/etc/edition"), "two")
			s.mentions(s.read(zone.Zonepath, "root/etc/release"), "helios-3.0.0")
		}
		sceneEqual(s, "stale templates collected", len(s.json(0, "gc").Collected), 3)
		sceneEqual(s, "installs in all", len(s.ran("zoneadm", " install")), 4)
	})
}

func TestZFSLaunchesAtOnceBuildOneTemplate(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1, Seed: 8}, func(s *scene) {
		const processes = 5
		s.Fault(sim.Fault{Tool: "zoneadm", Match: " install", Effect: sim.Hang})
		var launches []*rig.Process
		for i := range processes {
			n := strconv.Itoa(i)
			launches = append(launches, s.Start("launch", "-f", s.Spec(s.spec("a"+n), s.spec("b"+n))))
		}
		s.Until("all to be recorded", func() bool { return len(s.json(0, "status").Zones) == 2*processes })
		s.ClearFaults()
		for _, launch := range launches {
			s.ends(launch, 0)
		}
		sceneEqual(s, "installs", len(s.ran("zoneadm", " install")), 1)
		sceneEqual(s, "templates", len(s.templates()), 1)
		for _, zone := range s.json(0, "status").Zones {
			s.mentions(s.dataset(zone.Root).Origin, s.templates()[0]+"@")
			s.startedOnlyWith(zone.Name, rig.DemoFMRI, "config/role", zone.Name)
		}
	})
}

func TestTemplateDrawsZonesAndGoesWithTheLast(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 3})
	before, home := s.inventory(), s.View().U2s()[1]
	s.launch(0, s.spec("first", specPool(home)))
	sceneEqual(s, "the pool that is chosen", s.launch(0, s.spec("second")).zone("second").Pool, home.Name)
	s.run(0, "stop", "--all")
	s.run(0, "rm", "first")
	s.changesNothing(0, "gc")
	s.run(0, "rm", "second")
	sceneEqual(s, "templates before gc", len(s.templates()), 1)
	s.Unchanged(func() { s.mentions(s.run(0, "gc", "--dry-run"), s.templates()[0]) })
	s.run(0, "gc")
	sceneEqual(s, "the host", s.inventory(), before)
}

func TestTemplatesCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("kept", "root: keep"))
	sceneEqual(s, "templates for a kept root", s.templates(), nil)
	s.launch(0, s.spec("cloned"))

	s.setting("templates", "false")
	s.changesNothing(0, "replay")
	s.forgetCommands()
	s.launch(0, s.spec("a"), s.spec("b"))
	sceneEqual(s, "installs", len(s.ran("zoneadm", " install")), 2)
	sceneEqual(s, "clones", len(s.ran("zfs", "clone")), 0)
	s.changesNothing(0, "gc")
	s.run(0, "stop", "cloned")
	s.run(0, "gc")
	sceneEqual(s, "templates", s.templates(), nil)
}

func TestATemplateThatLostItsSnapshotIsInstalledAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	origin := s.dataset(s.launch(0, s.spec("web")).zone("web").Root).Origin
	s.run(0, "stop", "web")
	s.Tool("zfs", "destroy", origin)
	s.run(0, "launch", "web")
	sceneEqual(s, "installs", len(s.ran("zoneadm", " install")), 2)
}

func TestAnUnfinishedTemplateThatAZoneMountsIsNotCleared(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.Fault(sim.Fault{Tool: "zoneadm", Match: "install", Effect: sim.Fail, Times: 1})
	s.launch(1, s.spec("app"))
	unfinished := s.dataset(s.templates()[0])
	s.Tool("zonecfg", "-z", "debug", "create -b; set zonepath="+s.Path("zone/debug")+"; add fs; set dir=/mnt; set type=lofs; set special="+unfinished.Mountpoint+"; end")

	s.mentions(s.run(1, "launch", "app"), "zone debug uses")
	sceneEqual(s, "the template's GUID", s.dataset(unfinished.Name).GUID, unfinished.GUID)
	s.Tool("zonecfg", "-z", "debug", "delete", "-F")
	s.run(0, "launch", "app")
}
