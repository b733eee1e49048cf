package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const (
	nginxFMRI = "svc:/network/http:nginx"
	nginxConf = "/etc/opt/ooce/nginx/nginx.conf"
	syslog    = "svc:/system/system-log:default"
)

// nginxSpec is the zone web, whose file and property have these values.
func nginxSpec(file, property string, lines ...string) string {
	return fmt.Sprintf(`name: web
brand: sparse
packages: [ooce/server/nginx]
files:
  - {path: %s, content: %q, restart: "network/http:nginx"}
  - {path: /etc/motd, content: hello}
services:
  - {fmri: "network/http:nginx", properties: {config/role: %s}}
  - {fmri: system/system-log}
ready: curl -fs localhost/ok
%s
`, nginxConf, file, property, strings.Join(lines, "\n"))
}

func plainScene(t *testing.T) *scene {
	t.Parallel()
	return newScene(t, sim.Options{Plain: true})
}

func (s *scene) inZone(zone, line string) string { return s.Tool("zlogin", zone, line) }

// logins lists the zlogins since the mark whose command or script has the text.
func (s *scene) logins(text string) []sim.Command {
	return slices.DeleteFunc(s.Since(s.mark), func(c sim.Command) bool { return c.Tool != "zlogin" || !strings.Contains(c.String()+c.Stdin, text) })
}

func (s *scene) inOrder(text string, parts ...string) {
	s.T.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			s.T.Fatalf("want %q in turn in:\n%s", parts, text)
		}
	}
}

func TestProvisioningComesBeforeTheServicesAndOnlyOnce(t *testing.T) {
	s := plainScene(t)
	const setup = `setup: ["svcs -H -o state system-log >> /states", "svcs -H -o state http:nginx >> /states"]`
	file := s.Spec(nginxSpec("one", "a", setup))
	s.Unchanged(func() {
		s.inOrder(s.run(0, "launch", "--dry-run", "-f", file),
			"boot", "pkg install ooce/server/nginx", "write "+nginxConf, "svcs -H -o state system-log", "enable "+nginxFMRI, "ready check")
	})
	s.OK("launch", "-f", file)
	s.startedOnlyWith("web", nginxFMRI, "config/role", "a")
	sceneEqual(s, "the starts of a stock service", len(s.starts("web", syslog)), 1)
	sceneEqual(s, "the file", s.inZone("web", "cat "+nginxConf), "one")

	s.forgetCommands()
	s.changesNothing(0, "status")
	s.changesNothing(0, "replay")
	s.changesNothing(0, "launch", "-f", file)
	sceneEqual(s, "zlogins into a verified zone", len(s.logins("")), 0)
	s.changesNothing(0, "replay", "--verify")

	s.Reboot(sim.RebootOptions{})
	s.forgetCommands()
	s.OK("replay")
	sceneEqual(s, "svcadm after a reboot", len(s.ran("svcadm", "")), 0)
	sceneEqual(s, "what the setup saw", s.inZone("web", "cat /states"), "disabled\ndisabled\n")
}

func TestAChangedFileRestartsItsServiceOnce(t *testing.T) {
	s := plainScene(t)
	started := func(want ...string) {
		t.Helper()
		sceneEqual(s, "nginx's starts", s.startValues("web", nginxFMRI, "config/role"), want)
		sceneEqual(s, "the other service's starts", len(s.starts("web", syslog)), 1)
	}
	s.launch(0, nginxSpec("one", "a"))
	s.Unchanged(func() {
		out := s.run(0, "launch", "--dry-run", "-f", s.Spec(nginxSpec("two", "b")))
		s.inOrder(out, "write "+nginxConf, "restart "+nginxFMRI)
		sceneEqual(s, "restarts in the dry run", strings.Count(out, "restart "+nginxFMRI), 1)
	})
	s.launch(0, nginxSpec("two", "b"))
	started("a", "b")

	s.Fault(sim.Fault{Tool: "zlogin", Match: "mv -f", Effect: sim.KillCaller, After: true})
	s.Run("launch", "-f", s.Spec(nginxSpec("three", "b")))
	started("a", "b")
	s.OK("replay")
	started("a", "b", "b")

	s.inZone("web", "chmod 666 /etc/motd")
	s.mentions(s.Run("status", "--verify").Output(), "/etc/motd")
	s.OK("replay", "--verify")
	s.mentions(s.inZone("web", "ls -l /etc/motd"), "-rw-r--r--")
	started("a", "b", "b")

	s.OK("stop", "web")
	s.launch(0, nginxSpec("four", "b"))
	sceneEqual(s, "nginx's starts, with a file changed while it was stopped", len(s.starts("web", nginxFMRI)), 4)
}

func TestAFileThatLeavesTheSpecIsRemovedOnce(t *testing.T) {
	s := plainScene(t)
	const bare = "name: web\nbrand: sparse\n"
	s.launch(0, bare+`files: [{path: /a, content: a, restart: system/system-log}, {path: /b, content: b}]`)
	before := len(s.starts("web", syslog))
	s.inZone("web", "echo mine > /b")
	s.mentions(strings.Join(s.launch(0, bare).Warnings, "\n"), "/b")
	sceneEqual(s, "what is left", s.inZone("web", "test ! -e /a && cat /b"), "mine\n")
	sceneEqual(s, "the starts of a service that the spec does not list", len(s.starts("web", syslog)), before+1)
	s.inZone("web", "printf a > /a")
	s.changesNothing(0, "replay", "--verify")
}

func TestAFailedSetupLineHoldsTheZoneAndIsResumed(t *testing.T) {
	s := plainScene(t)
	spec := func(second string) string {
		return `name: web
brand: sparse
files: [{path: /key, content: hunter2-hunter2, secret: true}]
services: [{fmri: system/system-log}]
setup: ["echo 1 >> /ran", "` + second + `", "echo 1 >> /ran"]`
	}
	zone := s.launch(1, spec("echo it said $(cat /key); exit 3")).zone("web")
	s.mentions(zone.State+zone.Reason, "failed", "line 2", "status 3", "it said ********")
	s.changesNothing(1, "replay")
	if all := fmt.Sprint(zone) + s.run(0, "history", "web"); strings.Contains(all, "hunter2") {
		t.Errorf("the secret shows in %s", all)
	}
	sceneEqual(s, "the service", s.Tool("svcs", "-z", "web", "-H", "-o", "state", syslog), "disabled\n")

	s.Fault(sim.Fault{Tool: "zlogin", Match: "echo 2", Effect: sim.KillCaller, After: true})
	s.Run("launch", "-f", s.Spec(spec("echo 2 >> /ran")))
	s.OK("replay")
	s.OK("restart", "web")
	sceneEqual(s, "the lines that ran", s.inZone("web", "cat /ran"), "1\n2\n1\n")
}

func TestSetupRunsOnEachNewRootAndOnNoAdoptedOne(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.installByHand("app")
	s.Tool("zoneadm", "-z", "app", "boot")
	file := s.Spec("name: app\nimages: [demo.tar.gz]\nsetup: [echo ran >> /ran]")
	s.OK("adopt", "-f", file)
	s.OK("replay")
	s.inZone("app", "test ! -e /ran")
	for range 2 {
		s.OK("restart", "app")
		sceneEqual(s, "a new root", s.inZone("app", "cat /ran"), "ran\n")
	}
}

func TestADependentWaitsForReady(t *testing.T) {
	s := plainScene(t)
	p := s.Start("launch", "-f", s.Spec("name: db\nbrand: sparse\nready: cat /open", "name: app\nbrand: sparse\nafter: [db]"))
	s.hears(p, "its ready check has not passed")
	sceneEqual(s, "the need", s.Status("db").Need, string(facts.NeedReady))
	sceneEqual(s, "the zones that run", s.running(), []string{"db"})
	s.inZone("db", "touch /open")
	s.ends(p, 0)

	s.inZone("db", "rm /open")
	s.forgetCommands()
	s.setting("timeouts.service", "1s")
	zone := s.json(1, "replay", "--verify").zone("db")
	s.mentions(zone.Reason+zone.Detail, "ready check has not passed after 1s", "/open")
	// Tries lie at least 200 ms apart, so a slow machine only makes fewer.
	if tries := len(s.logins("cat /open")); tries > 15 {
		t.Errorf("the ready line ran %d times", tries)
	}
	s.json(1, "replay")
	s.inZone("db", "touch /open")
	s.OK("replay")
}

func TestARepositoryOutOfReachIsAWait(t *testing.T) {
	s := plainScene(t)
	reach := s.fact("repositories", "host-only", "reachable")
	s.waits(s.json(3, "launch", "--wait", "0", "-f", s.Spec(nginxSpec("one", "a"))), "web", facts.NeedRepository, "Unable to contact")
	sceneEqual(s, "the need in status", s.Status("web").Need, string(facts.NeedRepository))
	reach()
	// The root has booted, and still lacks its package.
	s.Reboot(sim.RebootOptions{})
	s.OK("replay")
	s.startedOnlyWith("web", nginxFMRI, "config/role", "a")

	typo := strings.Replace(nginxSpec("one", "a"), "[ooce/server/nginx]", "[ooce/server/nginx, ngnix]", 1)
	s.mentions(s.launch(1, typo).zone("web").Reason, "did not match", "ngnix")
	s.launch(0, nginxSpec("one", "a"))
}

const eagerFMRI = "svc:/site/eager:default"

// publishEager offers a package whose manifest enables its service.
func publishEager(r *rig.Rig) {
	manifest := `<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="eager"><service name="site/eager" type="service" version="1">
<create_default_instance enabled="true"/>
<exec_method type="method" name="start" exec=":true" timeout_seconds="10"/><exec_method type="method" name="stop" exec=":true" timeout_seconds="10"/>
</service></service_bundle>`
	r.Must(sim.Publish(r.Dir, sim.Package{Name: "eager", Files: map[string]string{"/lib/svc/manifest/site/eager.xml": manifest}}))
}

func TestAServiceThatItsPackageEnablesStartsOnlyWithTheSpecsValues(t *testing.T) {
	t.Parallel()
	const bare, packaged = "name: web\nbrand: sparse\n", "packages: [eager]\n"
	const service = bare + "services: [{fmri: site/eager, properties: {config/role: a}}]\n"
	for name, play := range map[string]func(*scene){
		"at once": func(s *scene) { s.launch(0, service+packaged) },
		"as a dry run shows": func(s *scene) {
			s.launch(0, bare)
			s.mentions(s.run(0, "launch", "--dry-run", "-v", "-f", s.Spec(service+packaged)), "setprop general_ovr/enabled")
			s.launch(0, service+packaged)
		},
		"by a setup": func(s *scene) { s.launch(0, service+"setup: [pkg install eager, sleep 0.1]") },
		"after a reboot": func(s *scene) {
			reach := s.fact("repositories", "host-only", "reachable")
			s.json(3, "launch", "--wait", "0", "-f", s.Spec(service+packaged))
			reach()
			s.Reboot(sim.RebootOptions{})
			s.OK("replay")
		},
		"after the wrong package": func(s *scene) {
			s.mentions(s.launch(1, service+"packages: [tmux]").zone("web").Reason, "has no service for "+eagerFMRI)
			s.launch(0, bare)
			s.launch(0, service+packaged)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := plainScene(t)
			publishEager(s.Rig)
			play(s)
			s.startedOnlyWith("web", eagerFMRI, "config/role", "a")
		})
	}
	t.Run("disabled", func(t *testing.T) {
		s := plainScene(t)
		publishEager(s.Rig)
		s.launch(0, bare+packaged+"services: [{fmri: site/eager, enabled: false}]")
		s.mentions(s.Tool("svcprop", "-z", "web", "-C", eagerFMRI), "general/enabled boolean false")
		starts, err := sim.Starts(s.Dir, "web")
		s.Must(err)
		sceneEqual(s, "whether it started", slices.ContainsFunc(starts, func(start sim.Start) bool { return start.FMRI == eagerFMRI }), false)
	})
}

func TestASetupLineWaitsForTheImportThatTheLastOneBegan(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1, Seed: 7})
	s.forgetCommands()
	s.launch(0, "name: app\nimages: [demo.tar.gz]\n"+
		"setup: [svcadm restart manifest-import, echo second]")
	// The import is over too soon to be caught at it.
	commands := s.Since(s.mark)
	restart := slices.IndexFunc(commands, func(c sim.Command) bool { return c.Changing && c.Tool == "zlogin" })
	s.mentions(commands[restart+1].String(), "svcs", "manifest-import")
}

func TestAnLXZoneIsProvisioned(t *testing.T) {
	s := plainScene(t)
	s.Must(sim.WriteSeed(s.Path("debian.tar.gz"), "debian", sim.Image{}))
	spec := func(text string) string {
		return `name: linux
brand: lx
images: [debian.tar.gz]
files: [{path: /etc/nginx/nginx.conf, content: ` + text + `, restart: nginx}]
setup: [apt-get update, apt-get install -y nginx]
ready: curl -fs localhost`
	}
	s.Fault(sim.Fault{Tool: "zlogin", Match: "is-system-running", Effect: sim.Fail, Times: 2})
	s.launch(0, spec("one"))
	starts := s.Zone("linux").Live.Units["nginx"].Starts
	s.launch(0, spec("two"))
	s.changesNothing(0, "replay", "--verify")
	sceneEqual(s, "nginx's starts", s.Zone("linux").Live.Units["nginx"].Starts, starts+1)
}

func TestManyFilesTakeFewCommandsAndStayInTheZone(t *testing.T) {
	s := plainScene(t)
	s.launch(0, "name: web\nbrand: sparse")
	bait := s.Write("bait/file", "the host's")
	s.inZone("web", "ln -s "+bait+" /file && mkdir -p "+s.Path("bait")+" && ln -s "+s.Path("bait")+" /folder")
	const text = "$(touch /oops) `id` '\" %s \\n\r\n-é"
	spec := fmt.Sprintf("name: web\nbrand: sparse\nfiles:\n- {path: /file, content: x}\n- {path: /folder/file, content: x}\n- {path: \"/a b;'c\", content: %q}\n", text)
	for i := range 497 {
		spec += fmt.Sprintf("- {path: /srv/%d/%d, content: \"%d\"}\n", i%10, i, i)
	}
	s.forgetCommands()
	s.launch(0, spec)
	if logins := len(s.logins("")); logins > 4 {
		t.Errorf("500 files took %d zlogins", logins)
	}
	sceneEqual(s, "the host's file", s.read(bait), "the host's")
	sceneEqual(s, "the text", s.read(s.Zone("web").Root(), "a b;'c"), text)
	if _, err := os.Stat(s.Zone("web").Root() + "/oops"); err == nil {
		t.Error("a file's text was run")
	}
}

func (s *scene) hasNetwork(zone string, want ...string) {
	s.T.Helper()
	live := s.Zone(zone).Live
	got := live.Routers
	for _, address := range live.Addresses {
		got = append(got, address.Address)
	}
	sceneEqual(s, "the addresses and routers", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

const leasedNIC = `nics: [{name: lan, over: underlay0, address: [dhcp, 198.51.100.7/24, "2001:db8::7/64"], gateway: [192.0.2.1, "2001:db8::1"]}]`

var leasedNetwork = []string{"dhcp", "198.51.100.7/24", "addrconf", "2001:db8::7/64", "192.0.2.1", "2001:db8::1"}

func TestLeasedAddressesAreSetFromInside(t *testing.T) {
	s := plainScene(t)
	const head = "name: web\nbrand: sparse\npackages: [ooce/text/jq]\n"
	s.mentions(s.run(0, "launch", "--dry-run", "-f", s.Spec(head+leasedNIC)), "ipadm create-addr -T dhcp", "route -p add -inet6 default 2001:db8::1")
	s.launch(0, head+leasedNIC)
	s.hasNetwork("web", leasedNetwork...)

	if routed, installed := s.logins("route "), s.logins("pkg install"); routed[len(routed)-1].Start > installed[0].Start {
		t.Error("packages came before the routes")
	}
	s.changesNothing(0, "replay", "--verify")
	s.Tool("zoneadm", "-z", "web", "reboot")
	s.hasNetwork("web", leasedNetwork...)

	s.OK("launch", "--replace", "-f", s.Spec(head+`nics: [{name: lan, over: underlay0, address: [addrconf, 198.51.100.8/24], gateway: [198.51.100.1, "fe80::2"]}]`))
	s.hasNetwork("web", "addrconf", "198.51.100.8/24", "198.51.100.1", "fe80::2")
	s.OK("launch", "--replace", "-f", s.Spec(head+`nics: [{name: lan, over: underlay0, address: 198.51.100.9/24}]`))
	s.hasNetwork("web", "198.51.100.9/24")
}

func TestLeasedAddressesOnATemporaryLink(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("app", leasedNIC))
	s.hasNetwork("app", leasedNetwork...)
	s.Tool("zoneadm", "-z", "app", "reboot")
	s.OK("replay")
	s.hasNetwork("app", leasedNetwork...)
}

// provisionScenarios are for the crash sweep.
func provisionScenarios() []sweepScenario {
	spec := func(value string) string {
		return strings.NewReplacer("name: web", "name: app").Replace(nginxSpec(value, value, tortureData, leasedNIC, "setup: [mkdir /once-"+value+"]"))
	}
	return []sweepScenario{
		{name: "provision", host: sim.Options{Plain: true}, prepare: func(r *rig.Rig) []string { return []string{"launch", "-f", r.Spec(spec("old"))} }},
		{name: "provision-change", host: sim.Options{Plain: true}, prepare: func(r *rig.Rig) []string {
			tortureRunning(r, spec("old"))
			return []string{"launch", "-f", r.Spec(strings.Replace(spec("new"), "/etc/motd", "/etc/issue", 1))}
		}},
	}
}

func TestARolloutStopsAtAMemberThatIsNotReady(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 2})
	set := func(text string) string {
		return s.spec("m${index}", specEachU2, "files: [{path: /conf, content: "+text+", restart: site/demo}]", "ready: grep good /conf || cat /open")
	}
	s.launch(0, set("good"))
	p := s.Start("launch", "-f", s.Spec(set("bad")))
	s.hears(p, "m1: waiting: its ready check has not passed")
	sceneEqual(s, "the second member's file", s.inZone("m2", "cat /conf"), "good")
	s.inZone("m1", "touch /open")
	s.hears(p, "m2: waiting: its ready check has not passed")
	s.inZone("m2", "touch /open")
	s.ends(p, 0)
}
