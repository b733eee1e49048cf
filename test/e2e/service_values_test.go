package e2e_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// siteService is a manifest of one enabled service. inService and inInstance are more XML; start and stop are programs.
type siteService struct{ name, start, stop, needs, inInstance, inService string }

func (m siteService) fmri() string { return "svc:/site/" + m.name + ":default" }

func (s *scene) imageWith(services ...siteService) string {
	manifests := map[string]string{}
	for _, m := range services {
		dependency := ""
		if m.needs != "" {
			dependency = `<dependency name="d" grouping="require_all" restart_on="none" type="service"><service_fmri value="` + m.needs + `"/></dependency>`
		}
		manifests[m.name+".xml"] = fmt.Sprintf(`<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="%[1]s"><service name="site/%[1]s" type="service" version="1">%[2]s
<exec_method type="method" name="start" exec="/usr/bin/%[3]s" timeout_seconds="0"/>
<exec_method type="method" name="stop" exec="/usr/bin/%[4]s" timeout_seconds="0"/>
<property_group name="config" type="application"><propval name="role" type="astring" value="manifest"/></property_group>
<instance name="default" enabled="true">%[5]s</instance>%[6]s
</service></service_bundle>`, m.name, dependency, cmp.Or(m.start, "true"), cmp.Or(m.stop, "true"), m.inInstance, m.inService)
	}
	return s.Image(services[0].name+".tar.gz", sim.Image{Manifests: manifests})
}

func specWithValues(image string, service siteService, properties string, lines ...string) string {
	return fmt.Sprintf("name: app\nimages: [%s]\nservices: [{fmri: %q, properties: {%s}}]\n%s\n", image, service.fmri(), properties, strings.Join(lines, "\n"))
}

// filesHolding lists those of a root, but for the logs in which the simulator shows each start's values.
func (s *scene) filesHolding(root, text string) (files []string) {
	s.Must(filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(file, ".log") {
			return err
		}
		content, err := os.ReadFile(file)
		if strings.Contains(string(content), text) {
			files = append(files, file)
		}
		return err
	}))
	return files
}

func TestAScanThatMeetsADeletedObjectIsRepeated(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	broken := sim.Fault{Tool: "svcs", Effect: sim.Fail, Times: 2, Stderr: "svcs: failed to iterate over instances: object has been deleted"}
	for _, zones := range [][]string{{s.spec("a")}, {s.spec("b"), s.spec("c"), s.spec("d"), s.spec("e"), s.spec("f")}} {
		id := s.Fault(broken)
		s.OK("launch", "--wait", "0", "-f", s.Spec(zones...))
		sceneEqual(s, "the broken scans", s.Fired(id), 2)
	}
	s.Fault(broken)
	s.OK("status", "--check", "--verify")
}

func TestNoServiceEverStartsWithOtherValues(t *testing.T) {
	t.Parallel()
	for _, root := range []string{"keep", "disposable"} {
		t.Run(root, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, sim.Options{U2: 1, Seed: 7})
			eager := siteService{name: "eager"}
			image := s.imageWith(eager)
			var wanted []string
			launch := func(role, more string, flags ...string) {
				t.Helper()
				s.OK(append(flags, "launch", "-f", s.Spec(specWithValues(image, eager, "config/role: "+role+more, "root: "+root)))...)
				if root == "disposable" && role != "live" {
					wanted = nil
				}
				wanted = append(wanted, role)
				sceneEqual(s, "its starts", s.startValues("app", eager.fmri(), "config/role"), wanted)
			}
			secret := func(value string) string { return ", config/key: {value: " + value + ", secret: true}" }
			// SMF copies its repository at each boot, which the simulator does not.
			backUp := func(text string) {
				s.Must(os.WriteFile(filepath.Join(s.Zone("app").Root(), "etc/svc/repository-boot-20270101_000000"), []byte(text), 0o600))
			}
			launch("first", secret("hunter-one"))
			backUp("hunter-one")
			s.OK("stop", "app")
			launch("stopped", secret("hunter-two"))
			sceneEqual(s, "the files with the first secret", s.filesHolding(s.Zone("app").Root(), "hunter-one"), nil)
			backUp("hunter-two")
			launch("live", secret("hunter-three"))
			sceneEqual(s, "the files with the second secret", s.filesHolding(s.Zone("app").Root(), "hunter-two"), nil)
			s.Reboot(sim.RebootOptions{})
			launch("rebooted", "")
			sceneEqual(s, "the files with a secret", s.filesHolding(s.Zone("app").Root(), "hunter-"), nil)
		})
	}
}

func TestAnOldSecretLeavesSMFsSnapshots(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	service := siteService{name: "app"}
	image := s.imageWith(service)
	launch := func(secret string) {
		s.launch(0, specWithValues(image, service, "config/key: {value: "+secret+", secret: true}", "root: keep"))
	}
	// As an update of its package does, which leaves the values of the time in the snapshot previous.
	importAgain := func() { s.inZone("app", "svccfg import /var/svc/manifest/site/app.xml") }
	launch("hunter-one")
	importAgain()
	launch("hunter-two")
	root := s.Zone("app").Root()
	sceneEqual(s, "the files with the secret that left while it ran", s.filesHolding(root, "hunter-one"), nil)
	importAgain()
	s.OK("stop", "app")
	launch("hunter-three")
	s.OK("stop", "app")
	sceneEqual(s, "the files with the secret that left while it was halted", s.filesHolding(root, "hunter-two"), nil)
}

func TestAnOldSecretLeavesTheBackupsThatABootTakes(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	service := siteService{name: "app"}
	image := s.imageWith(service)
	spec := func(secret string) string {
		return s.Spec(specWithValues(image, service, "config/key: {value: "+secret+", secret: true}", "root: keep"))
	}
	s.OK("launch", "-f", spec("hunter-one"))
	s.OK("stop", "app")
	hang := s.Fault(sim.Fault{Tool: "zoneadm", Match: "boot", Effect: sim.Hang})
	launch := s.Start("launch", "-f", spec("hunter-two"))
	s.Until("the boot", func() bool { return s.Fired(hang) > 0 })
	// The snapshot start has the old value until the service is online.
	root := s.Zone("app").Root()
	s.Must(os.WriteFile(filepath.Join(root, "etc/svc/repository-boot-20270101_000000"), []byte("hunter-one"), 0o600))
	s.ClearFaults()
	s.ends(launch, 0)
	s.OK("stop", "app")
	sceneEqual(s, "the files with the old secret", s.filesHolding(root, "hunter-one"), nil)
}

func TestAManifestThatIsGoneFailsNoChangeOfASecret(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	service := siteService{name: "app"}
	image := s.imageWith(service)
	launch := func(secret string) string {
		return s.run(0, "launch", "-f", s.Spec(specWithValues(image, service, "config/key: {value: "+secret+", secret: true}", "root: keep")))
	}
	launch("hunter-one")
	s.inZone("app", "cp /var/svc/manifest/site/app.xml /copy.xml && svccfg import /copy.xml && rm /copy.xml")
	launch("hunter-two")
	sceneEqual(s, "the files with the first secret", s.filesHolding(s.Zone("app").Root(), "hunter-one"), nil)
	s.inZone("app", "svccfg import /var/svc/manifest/site/app.xml && rm /var/svc/manifest/site/app.xml")
	s.mentions(launch("hunter-three"), "keeps an old secret", "/var/svc/manifest/site/app.xml")
}

func TestAPackageRootsServiceNeverStartsWithOldValues(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true, Seed: 7})
	s.launch(0, tortureKept("first"))
	s.OK("stop", "app")
	s.launch(0, tortureKept("stopped"))
	s.Reboot(sim.RebootOptions{})
	s.launch(0, tortureKept("rebooted"))
	sceneEqual(s, "its starts", s.startValues("app", "svc:/system/system-log:default", "config/role"), []string{"first", "stopped", "rebooted"})
}

func TestAFailingStopMethodHoldsUpNoRestart(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	stubborn := siteService{name: "stubborn", stop: "false"}
	image := s.imageWith(stubborn)
	s.launch(0, specWithValues(image, stubborn, "config/role: old"))
	s.setting("timeouts.change", "1h")
	s.launch(0, specWithValues(image, stubborn, "config/role: new"))
}

func TestADependencyInMaintenanceFailsTheLaunchAtOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.setting("timeouts.service", "1h")
	broken := siteService{name: "broken", start: "false"}
	middle := siteService{name: "middle", needs: broken.fmri()}
	app := siteService{name: "app", needs: middle.fmri()}
	s.Run("launch", "-f", s.Spec(specWithValues(s.imageWith(app, middle, broken), app, "config/role: x"))).
		Exits(1).Says(broken.fmri(), "maintenance", "site-broken:default.log")
	s.OK("rm", "app")
}

func TestStatusShowsTheCommandThatIsRunning(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	hang := s.Fault(sim.Fault{Tool: "zoneadm", Match: "boot", Effect: sim.Hang})
	launch := s.Start("launch", "-f", s.Spec(rig.Demo("app")))
	s.Until("the boot", func() bool { return s.Fired(hang) > 0 })
	s.Until("status to show it", func() bool { return strings.Contains(s.run(0, "status", "app"), "zoneadm -z app boot") })
	s.ClearFaults()
	s.ends(launch, 0)
}

func TestPropertiesFollowTheManifest(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	typed := siteService{
		name:       "typed",
		inInstance: `<property_group name="own" type="application"><propval name="level" type="count" value="3"/></property_group>`,
		inService: `<template><common_name><loctext xml:lang="C">t</loctext></common_name><pg_pattern name="config" type="application">
<prop_pattern name="threads" type="count"/><prop_pattern name="peer" type="fmri"/></pg_pattern></template>`,
	}
	image := s.imageWith(typed)
	spec := func(properties string) string { return s.Spec(specWithValues(image, typed, properties, "root: keep")) }
	started := func(property string) string {
		starts := s.starts("app", typed.fmri())
		return fmt.Sprint(starts[len(starts)-1].Values[property])
	}
	all := `own/level: 9, config/threads: 4, start/use_profile: false, general/single_instance: true, config/rol: x`
	s.OK("launch", "-f", spec(all)).Says("did you mean config/role")
	s.mentions(s.Tool("svcprop", "-z", "app", typed.fmri()),
		"own/level count 9", "config/threads count 4", "start/use_profile boolean false", "general/single_instance boolean true")
	s.OK("launch", "-f", spec("config/role: live"))
	sceneEqual(s, "own/level, dropped while it runs", started("own/level"), "{count [3]}")
	s.OK("launch", "-f", spec(all))
	s.OK("stop", "app")
	s.OK("launch", "-f", spec("config/role: halted"))
	sceneEqual(s, "own/level, dropped while it is halted", started("own/level"), "{count [3]}")
	s.OK("status", "--check", "--verify")

	for _, bad := range []string{"file:/", "file:///", "file://other/x", "svc:/a/b", "svc:/site/x:default/:properties/"} {
		s.Unchanged(func() { s.Run("launch", "-f", spec(fmt.Sprintf("config/peer: {type: fmri, value: %q}", bad))).Exits(2) })
	}
	// Only the manifest says that this one is an fmri.
	s.OK("stop", "app")
	starts := len(s.starts("app", typed.fmri()))
	s.Run("launch", "-f", spec(`config/role: never, config/peer: "svc:/a/b"`)).Exits(1).Says("config/peer", "rolled back")
	sceneEqual(s, "the starts since", s.startValues("app", typed.fmri(), "config/role")[starts:], []string{})
	s.OK("launch", "-f", spec("config/role: again"))
}
