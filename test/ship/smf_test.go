package ship

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

const (
	smfFatal  = 95
	smfConfig = 96

	webSpec = "{name: web, images: demo.tar.gz, services: [{fmri: site/demo}]}"
)

type manifest struct {
	Service struct {
		Methods []struct {
			Name string `xml:"name,attr"`
			Exec string `xml:"exec,attr"`
		} `xml:"exec_method"`
		Groups []struct {
			Name   string `xml:"name,attr"`
			Values []struct {
				Name  string `xml:"name,attr"`
				Value string `xml:"value,attr"`
			} `xml:"propval"`
		} `xml:"property_group"`
	} `xml:"service"`
}

// startMethod does as svc.startd does with an installed manifest. Overrides are pairs of a token and its value.
func (s sled) startMethod(prefix, service string, overrides ...string) *exec.Cmd {
	var m manifest
	check(s.t, xml.Unmarshal(must(os.ReadFile(prefix+"/share/sledctl/smf/sledctl-"+service+".xml")), &m))
	for _, group := range m.Service.Groups {
		for _, property := range group.Values {
			overrides = append(overrides, "%{"+group.Name+"/"+property.Name+"}", property.Value)
		}
	}
	methods := map[string]string{}
	for _, method := range m.Service.Methods {
		methods[method.Name] = strings.NewReplacer(overrides...).Replace(method.Exec)
	}
	if methods["stop"] != ":kill" {
		s.t.Fatalf("these tests stop a service as :kill does, not as %q", methods["stop"])
	}
	smf := s.with("PATH=/usr/sbin:/usr/bin:/bin", "SMF_FMRI=svc:/site/sledctl/"+service+":default")
	return smf.command(illumosShell(s.t), slices.Concat([]string{"-c", `. "$0" "$@"`}, strings.Fields(methods["start"]))...)
}

// illumosShell is ksh93, which is /bin/sh there.
func illumosShell(t *testing.T) string { return tool(t, "ksh93") }

// enable starts a service. Disable signals each of its processes, as :kill does, and wants a clean exit.
func (s sled) enable(method *exec.Cmd) (disable func()) {
	pgrep := tool(s.t, "pgrep")
	log := must(os.Create(filepath.Join(s.t.TempDir(), "log")))
	// A session stands in for the process contract.
	method.Stdout, method.Stderr, method.SysProcAttr = log, log, &syscall.SysProcAttr{Setsid: true}
	signal := func(signal syscall.Signal) {
		pids, _ := exec.Command(pgrep, "-s", strconv.Itoa(method.Process.Pid)).Output()
		for pid := range strings.FieldsSeq(string(pids)) {
			_ = syscall.Kill(must(strconv.Atoi(pid)), signal)
		}
	}
	method.Cancel = func() error { signal(syscall.SIGKILL); return nil }
	check(s.t, method.Start())
	s.t.Cleanup(func() {
		_ = method.Wait()
		_ = log.Close()
		if s.t.Failed() {
			s.t.Logf("the service's log:\n%s", must(os.ReadFile(log.Name())))
		}
	})
	return func() {
		s.t.Helper()
		signal(syscall.SIGTERM)
		check(s.t, method.Wait())
	}
}

func (s sled) isHealthy() bool {
	return s.command(testhost.Binary(s.t, "sledctl"), "status", "--check").Run() == nil
}

// oweCleanup leaves a stop unfinished.
func (s sled) oweCleanup() {
	must(sim.AddFault(s.dir, sim.Fault{Tool: "zoneadm", Match: "halt", Effect: sim.Fail}))
	s.sledctl(1, "stop", "web")
	check(s.t, sim.ClearFaults(s.dir))
}

func TestManifestsAreValid(t *testing.T) {
	t.Parallel()
	dtd := testhost.Shared(t, "illumos", "dtd", "service_bundle.dtd.1")
	for _, path := range must(filepath.Glob(source("packaging/smf") + "/*.xml")) {
		u := newUser(t)
		lint := u.command(tool(t, "xmllint"), "--noout", "--nonet", "--valid", "-")
		lint.Stdin = strings.NewReader(strings.Replace(string(must(os.ReadFile(path))), "/usr/share/lib/xml/dtd/service_bundle.dtd.1", dtd, 1))
		if out := u.wantExit(0, lint); out != "" {
			t.Errorf("%s: %s", path, out)
		}
	}
}

func TestReplayServiceStartsZonesAndLeavesThemRunning(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	prefix := s.installed()
	s.launch(0, webSpec)
	check(t, sim.Reboot(s.dir, sim.RebootOptions{}))

	// Stopping the service kills the command in hand too, which must not count as the zone's failure.
	hang := must(sim.AddFault(s.dir, sim.Fault{Tool: "zoneadm", Match: "boot", Effect: sim.Hang}))
	disable := s.enable(s.startMethod(prefix, "replay"))
	eventually(t, "the boot hangs", func() bool { return must(sim.Fired(s.dir, hang)) > 0 })
	disable()
	check(t, sim.ClearFaults(s.dir))

	disable = s.enable(s.startMethod(prefix, "replay"))
	eventually(t, "web runs", s.isHealthy)
	disable()
	if !s.isHealthy() || !slices.Equal(s.running(), []string{"web"}) {
		t.Errorf("after the service has stopped: %s", s.sledctl(0, "status"))
	}
	wantText(t, s.sledctl(0, "history", "--json"), "svc:/site/sledctl/replay:default")
}

func TestGCServiceFinishesCleanup(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	s.launch(0, webSpec)
	s.oweCleanup()
	disable := s.enable(s.startMethod(s.installed(), "gc"))
	eventually(t, "web is gone", func() bool { return len(s.running()) == 0 && s.isHealthy() })
	disable()
}

func TestMethodMapsExitCodes(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	prefix := s.installed()
	wantText(t, s.wantExit(smfConfig, s.startMethod(prefix, "gc", "%{config/interval}", "often")), "often", "svcadm clear svc:/site/sledctl/gc:default")
	s.wantExit(smfConfig, sled{s.with("SLEDCTL_PARALLEL=0")}.startMethod(prefix, "replay"))

	// Any other failure is worth a restart.
	s.launch(3, "{name: late, images: absent.tar.gz}")
	s.wantExit(1, s.command(prefix+"/libexec/sledctl-method", "replay", "--wait", "0"))

	s.damageLedgers()
	wantText(t, s.wantExit(smfConfig, s.startMethod(prefix, "replay")), "the ledger is unusable")
	check(t, os.Remove(prefix+"/bin/sledctl"))
	wantText(t, s.wantExit(smfConfig, s.startMethod(prefix, "replay")), "cannot be run")
}

func TestBootScript(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	boot := s.installed() + "/libexec/sledctl-boot"
	s.launch(0, webSpec)
	s.launch(0, "{name: linked, images: demo.tar.gz, nics: [{name: net, over: underlay0}]}")
	check(t, sim.Reboot(s.dir, sim.RebootOptions{}))
	check(t, sim.SetLink(s.dir, sim.Underlay, false))
	wantText(t, s.wantExit(smfFatal, s.command(boot, "start", "0")), "linked: waiting", "web: running")

	check(t, sim.SetLink(s.dir, sim.Underlay, true))
	s.run(boot, "start")
	s.run(boot, "stop")
	if running := s.running(); len(running) != 2 {
		t.Errorf("running: %v, want both zones", running)
	}
	s.wantExit(smfConfig, s.command(boot))
	s.wantExit(smfConfig, s.command(boot, "start", "soon"))
}

func TestCrontabCollectsInSilence(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	lines := strings.Split(strings.TrimSpace(string(must(os.ReadFile(s.installed()+"/share/sledctl/crontab")))), "\n")
	job := strings.SplitN(lines[len(lines)-1], " ", 6)[5]
	s.launch(0, webSpec)
	s.oweCleanup()
	s.run("sh", "-c", job)
	if running := s.running(); len(running) > 0 {
		t.Errorf("still running: %v", running)
	}
	if out := s.run("sh", "-c", job); out != "" {
		t.Errorf("cron would mail: %s", out)
	}
}
