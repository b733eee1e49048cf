package e2e_test

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestZFSRealManifestsNeverStartWithPlaceholders(t *testing.T) {
	const setup = "svc:/oxide/zone-network-setup:default"
	zones := []struct{ name, fmri, first, second string }{
		{"cockroachdb", "svc:/oxide/cockroachdb:default", "config/listen_addr", "config/store"},
		{"internal-dns", "svc:/oxide/internal_dns:default", "config/http_address", "config/dns_address"},
		{"oximeter", "svc:/oxide/oximeter:default", "config/address", "config/id"},
	}
	manifests := testhost.Shared(t, "samples", "manifests")
	sceneOnEachZFS(t, sim.Options{U2: 2, Seed: 11}, func(s *scene) {
		var specs []string
		for _, z := range zones {
			var image sim.Image
			s.Must(image.AddManifest(filepath.Join(manifests, z.name+".xml")))
			s.Must(image.AddManifest(filepath.Join(manifests, "zone-network-setup.xml")))
			specs = append(specs, fmt.Sprintf(`name: %s
images: [%s]
nics: [{name: net, over: underlay0, mtu: 9000}]
services:
  - {fmri: "%s", properties: {config/datalink: "${nic.net}", config/static_addr: "fd00::5"}}
  - {fmri: "%s", properties: {%s: "[fd00::5]:53", %s: "${name}"}}
`, z.name, s.Image(z.name+".tar.gz", image), setup, z.fmri, z.first, z.second))
		}
		verify := func(result sceneReport) {
			for _, z := range zones {
				s.startedOnlyWith(z.name, setup, "config/datalink", result.zone(z.name).Links["net"])
				s.startedOnlyWith(z.name, setup, "config/static_addr", "fd00::5")
				s.startedOnlyWith(z.name, z.fmri, z.first, "[fd00::5]:53")
				s.startedOnlyWith(z.name, z.fmri, z.second, z.name)
			}
		}
		verify(s.launch(0, specs...))

		// Once more on roots that are installed, not cloned.
		s.setting("templates", "false")
		s.Reboot(sim.RebootOptions{})
		verify(s.json(0, "replay"))
	})
}

func TestZFSNewInstanceStartsWithItsAddress(t *testing.T) {
	const fmri = "svc:/site/demo:vm-7b24c1d0-3c1e-4f0a-9d55-0a1b2c3d4e5f"
	manifest := strings.NewReplacer(`<create_default_instance enabled="true"/>`, "", "listen_addr", "server_addr").Replace(sim.DemoManifest)
	sceneOnEachZFS(t, sim.Options{U2: 1, Seed: 5}, func(s *scene) {
		said := s.run(0, "launch", "-v", "-f", s.Spec(fmt.Sprintf(
			"name: vm\nimages: [%s]\nservices: [{fmri: %q, properties: {config/server_addr: '[fd00::9]:12400'}}]\n",
			s.imageOf("vm", manifest), fmri)))
		s.startedOnlyWith("vm", fmri, "config/server_addr", "[fd00::9]:12400")
		if !slices.ContainsFunc(strings.Split(said, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "vm: ") && strings.Contains(line, fmri) && strings.Contains(line, "[fd00::9]:12400")
		}) {
			s.T.Errorf("no line has the zone, the service and the value:\n%s", said)
		}
	})
}

// Such a service can start before the profile is applied, so it must be restarted.
func TestServiceThatIgnoresTheImportEndsUpWithTheSpecsValues(t *testing.T) {
	t.Parallel()
	before, rest, _ := strings.Cut(sim.DemoManifest, "<dependency ")
	_, after, _ := strings.Cut(rest, "</dependency>")
	s := newScene(t, sim.Options{U2: 1, Seed: 23})
	image := s.imageOf("eager", before+after)
	var specs, names []string
	for i := range 6 {
		name := "eager" + strconv.Itoa(i)
		names, specs = append(names, name), append(specs, specOfImage(name, image, "root: "+[]string{"disposable", "keep"}[i%2]))
	}
	s.launch(0, specs...)
	for _, name := range names {
		if got := s.startValues(name, rig.DemoFMRI, "config/role"); got[len(got)-1] != name {
			t.Errorf("%s started with %q in turn, and the last should be its name", name, got)
		}
	}
	s.changesNothing(0, "replay", "--verify")
}

// runLoop runs examples/loop.sh with the sledctl that is in that folder.
func (s *scene) runLoop(bin string, args ...string) (string, error) {
	script, err := filepath.Abs("../../examples/loop.sh")
	s.Must(err)
	// Not through the rig, whose patience is that for one command.
	loop := exec.Command("sh", append([]string{script}, args...)...)
	loop.Env = []string{
		"SLEDCTL_CONFIG=" + sim.ConfigPath(s.Dir),
		"PATH=" + bin + ":" + testhost.ToolPath(s.Dir) + ":" + testhost.HostPath(),
	}
	said, err := loop.CombinedOutput()
	return string(said), err
}

func (s *scene) loopLeavesNothing(rounds int, image ...string) {
	s.T.Helper()
	before := s.inventory()
	if said, err := s.runLoop(filepath.Dir(s.Binary), append([]string{strconv.Itoa(rounds)}, image...)...); err != nil {
		s.T.Fatalf("loop.sh: %v\n%s", err, said)
	}
	sceneEqual(s, "the host after the loop", s.inventory(), before)
	sceneEqual(s, "boots", len(s.ran("zoneadm", "boot")), rounds)
	sceneEqual(s, "records", len(s.json(0, "status").Zones), 0)
}

func TestZFSLoopLeavesNothing(t *testing.T) {
	rounds := 10
	if tortureAll() {
		rounds = 200
	}
	sceneOnEachZFS(t, sim.Options{U2: 2, Seed: 42}, func(s *scene) { s.loopLeavesNothing(rounds, s.demoImage()) })
}

func TestLoopLeavesNothingOnAPlainHost(t *testing.T) {
	t.Parallel()
	newScene(t, sim.Options{Plain: true, Seed: 42}).loopLeavesNothing(2)
}

func TestLoopNoticesALeak(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	bin := t.TempDir()
	s.Must(os.Symlink(testhost.Binary(t, "sledctl"), filepath.Join(bin, "real-sledctl")))
	leaky := "#!/bin/sh\n[ \"$1\" != stop ] || zfs create rpool/zone/leak\nexec real-sledctl \"$@\"\n"
	s.Must(os.WriteFile(filepath.Join(bin, "sledctl"), []byte(leaky), 0o755))
	said, err := s.runLoop(bin, "1", s.demoImage())
	if err == nil {
		t.Error("loop.sh succeeded")
	}
	s.mentions(said, "dataset rpool/zone/leak")
	s.Tool("zfs", "destroy", "rpool/zone/leak")
}

// The simulator must be harsh enough for the loop to mean something.
func TestZFSNaiveSequenceLeaksAndLosesTheRace(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1, Seed: 42}, func(s *scene) {
		const rounds = 5
		want, lost := s.inventory(), 0
		for round := range rounds {
			name := "naive" + strconv.Itoa(round)
			s.installByHand(name)
			s.Tool("zoneadm", "-z", name, "boot")
			// These fail if the import has not come to the service yet.
			s.tryTool("zlogin", name, "svccfg", "-s", "site/demo", "setprop", "config/role", "=", name)
			s.tryTool("zlogin", name, "svcadm", "refresh", rig.DemoFMRI)
			s.untilOnline(name)
			if s.startValues(name, rig.DemoFMRI, "config/role")[0] == "unknown" {
				lost++
			}
			s.Tool("zoneadm", "-z", name, "halt")
			s.Tool("zoneadm", "-z", name, "uninstall", "-F")
			s.Tool("zonecfg", "-z", name, "delete", "-F")
			want = append(want, "dataset "+s.rootPool()+"/zone/"+name)
		}
		slices.Sort(want)
		sceneEqual(s, "the host, with a leak from each round", s.inventory(), want)
		s.run(0, "gc", "--unowned", s.rootPool()+"/zone/naive*", "--min-age", "0", "--yes")
		if lost == 0 {
			s.T.Errorf("the naive sequence won the race in all %d rounds", rounds)
		}
	})
}

func TestZFSRepeatsChangeNothing(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 2, Seed: 3}, func(s *scene) {
		file := s.Spec(s.spec("db", specNIC, specData), s.spec("kept", "root: keep", specNIC), s.spec("store${index}", specEachU2))
		for _, args := range [][]string{
			{"launch", "-f", file}, {"stop", "db", "kept"}, {"launch", "db"}, {"replay"}, {"stop", "--all"}, {"rm", "--all", "--purge", "--yes"}, {"gc"},
		} {
			if args[0] == "replay" {
				s.Reboot(sim.RebootOptions{})
			}
			if !s.json(0, args...).Changed {
				s.T.Errorf("the first %q reports no change", args)
			}
			s.changesNothing(0, args...)
			s.changesNothing(0, "replay")
		}
	})
}

func TestZFSRebootBringsBackOnlyWhatRan(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 2, Seed: 9}, func(s *scene) {
		first := s.launch(0, s.spec("db", specNIC, specData), s.spec("kept", "root: keep"), s.spec("idle", specNIC, specData))
		s.run(0, "stop", "idle")
		const note = "root/etc/note"
		s.Must(os.WriteFile(filepath.Join(first.zone("kept").Zonepath, note), []byte("mine"), 0o644))
		// The checker then wants the same datasets, with the files it has put in them.
		s.ProtectZone("db")
		s.ProtectZone("idle")
		oldRoot := s.dataset(first.zone("db").Root).GUID

		s.Reboot(sim.RebootOptions{})
		sceneEqual(s, "zones after the reboot", s.running(), nil)
		again := s.json(0, "replay")
		sceneEqual(s, "zones after replay", s.running(), []string{"db", "kept"})
		sceneEqual(s, "idle", again.zone("idle").State, "stopped")
		sceneEqual(s, "db's links", again.zone("db").Links, first.zone("db").Links)
		s.startedOnlyWith("db", rig.DemoFMRI, "config/role", "db")
		if s.dataset(first.zone("db").Root).GUID == oldRoot {
			s.T.Error("a disposable root outlived the reboot")
		}
		sceneEqual(s, "the kept root's file", s.read(first.zone("kept").Zonepath, note), "mine")
	})
}

func TestZFSCollectsTheSampleLeaks(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		rows := s.sample("zfs-list-leaked.txt")
		parent, user := s.rootPool()+"/zone/", path.Base(rows[1][0])
		s.Plant(func() { s.installByHand(user) })
		want := s.inventory()
		var leaked []string
		for _, row := range rows {
			if name := path.Base(row[0]); name != user {
				s.Tool("zfs", "create", parent+name)
				leaked = append(leaked, parent+name)
			}
		}
		sceneEqual(s, "leaks in the sample", len(leaked), 6)
		named := func(findings []rig.Finding) (names []string) {
			for _, f := range findings {
				if names = append(names, f.Name); f.Bytes == 0 {
					s.T.Errorf("%s is shown without a size", f.Name)
				}
			}
			return names
		}
		sceneEqual(s, "reported", named(s.changesNothing(0, "gc").Leaked), leaked)
		sceneEqual(s, "previewed", named(s.changesNothing(0, "gc", "--unowned", parent+"oxz_*", "--min-age", "0").Collected), leaked)
		sceneEqual(s, "skipped as young or in use", len(s.changesNothing(0, "gc", "--unowned", parent+"oxz_*", "--yes").Skipped), 7)

		result := s.json(0, "gc", "--unowned", parent+"oxz_*", "--min-age", "0", "--yes")
		sceneEqual(s, "collected", named(result.Collected), leaked)
		sceneEqual(s, "skipped", named(result.Skipped), []string{parent + user})
		s.mentions(result.Skipped[0].Reason, "zonepath of "+user)
		sceneEqual(s, "the host", s.inventory(), want)
	})
}
