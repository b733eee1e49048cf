package ship

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

const (
	fleetSecret = "hunter2secret"
	// Neither Ansible nor a shell may touch this.
	fleetMotto = `~ it's "$HOME"; $(id)  x`
	fleetSpec  = `name: web
images: [%q]
nics: [{name: net, over: underlay0}]
services:
  - fmri: site/demo
    properties:
      config/role: ${var.motto}
      config/token: {value: ` + fleetSecret + `, secret: true}
`
)

// roleVars are a host's variables.
type roleVars struct {
	Connection   string            `json:"ansible_connection"`
	Program      string            `json:"sledctl_program"`
	Config       string            `json:"sledctl_config"`
	Spec         string            `json:"sledctl_spec"`
	Vars         map[string]string `json:"sledctl_vars"`
	Replace      bool              `json:"sledctl_replace,omitempty"`
	Rollback     bool              `json:"sledctl_rollback,omitempty"`
	Snapshot     bool              `json:"sledctl_snapshot,omitempty"`
	WaitingFails bool              `json:"sledctl_waiting_fails,omitempty"`
	IfGeneration *int              `json:"sledctl_if_generation,omitempty"`
}

type fleet struct {
	user
	playbook string
	sleds    [3]sled
	vars     [3]roleVars
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{playbook: tool(t, "ansible-playbook"), user: newUser(t).with("ANSIBLE_PIPELINING=1", "ANSIBLE_PYTHON_INTERPRETER="+tool(t, "python3"))}
	for i := range f.sleds {
		f.sleds[i] = newSled(t)
		dir := f.sleds[i].dir
		f.vars[i] = roleVars{
			Connection: "local", Program: testhost.Binary(t, "sledctl"), Config: sim.ConfigPath(dir),
			Spec: fmt.Sprintf(fleetSpec, dir+"/demo.tar.gz"), Vars: map[string]string{"motto": fleetMotto},
		}
	}
	return f
}

// play runs the example playbook. Each sled's want is the role's status, then what Ansible's recap counts.
func (f *fleet) play(want [3]string, flags ...string) string {
	f.t.Helper()
	hosts, exit := map[string]roleVars{}, 0
	for i, vars := range f.vars {
		hosts[fmt.Sprint("sled", i)] = vars
		if strings.HasSuffix(want[i], "failed=1") {
			exit = 2
		}
	}
	inventory := filepath.Join(f.dir, "inventory.json")
	check(f.t, os.WriteFile(inventory, fmt.Appendf(nil, `{"sleds": {"hosts": %s}}`, must(json.Marshal(hosts))), 0o600))
	out := f.wantExit(exit, f.command(f.playbook, append(flags, "-vvv", "-i", inventory, source("examples/ansible")+"/site.yml")...))
	for i := range want {
		report := regexp.MustCompile(fmt.Sprintf(`(?s)\[sled%d\] => \{\s+"msg": \[\s+"(\w+)".*\nsled%[1]d +:[^\n]*(changed=\d+)[^\n]*(failed=\d+)`, i)).FindStringSubmatch(out)
		if report == nil || strings.Join(report[1:], " ") != want[i] {
			f.t.Fatalf("sled%d: want %q in:\n%s", i, want[i], out)
		}
	}
	if strings.Contains(out, fleetSecret) {
		f.t.Errorf("the secret shows in:\n%s", out)
	}
	return out
}

// rehearse plays in check mode, and wants every sled left exactly as it was.
func (f *fleet) rehearse(want [3]string) string {
	f.t.Helper()
	ledgers := func() (all []byte) {
		for _, s := range f.sleds {
			for _, path := range s.ledgers() {
				all = append(all, must(os.ReadFile(path))...)
			}
		}
		return all
	}
	for _, s := range f.sleds {
		check(f.t, sim.ClearCommands(s.dir))
	}
	before := ledgers()
	out := f.play(want, "--check")
	for _, s := range f.sleds {
		if slices.ContainsFunc(must(sim.Commands(s.dir)), func(c sim.Command) bool { return c.Changing }) {
			f.t.Errorf("check mode ran a changing command in %s", s.dir)
		}
	}
	if !slices.Equal(before, ledgers()) {
		f.t.Error("check mode wrote to a ledger")
	}
	return out
}

const (
	changed   = "changed changed=1 failed=0"
	unchanged = "unchanged changed=0 failed=0"
	failed    = "failed changed=0 failed=1"
)

func TestAnsibleReportsTruthfully(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	check(t, sim.SetLink(f.sleds[1].dir, sim.Underlay, false))
	must(sim.AddFault(f.sleds[2].dir, sim.Fault{Tool: "zoneadm", Match: "boot", Effect: sim.Fail, Stderr: "out of swap"}))

	f.rehearse([3]string{changed, "waiting changed=1 failed=0", changed})
	wantText(t, f.play([3]string{changed, "waiting changed=1 failed=0", "failed changed=1 failed=1"}), "web: waiting: ", "web: failed: ", "out of swap")
	if got := must(sim.Starts(f.sleds[0].dir, "web")); !strings.Contains(fmt.Sprint(got), fleetMotto) {
		t.Errorf("web started with %v, want the value %s", got, fleetMotto)
	}

	check(t, sim.ClearFaults(f.sleds[2].dir))
	want := [3]string{unchanged, "waiting changed=0 failed=0", changed}
	f.rehearse(want)
	f.play(want)
}

func TestAnsibleRefusals(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	good := f.vars
	// Someone writes to sled0 after its generation, 0, was read.
	f.vars[0].IfGeneration = new(0)
	f.sleds[0].launch(0, "{name: other, images: demo.tar.gz}")
	f.vars[1].Spec += "memroy: 1G\n"
	f.vars[2].Program = "/nonexistent/sledctl"
	f.vars[2].Spec += strings.Repeat("# More than a pipe holds, and nothing reads it.\n", 2000)
	want := [3]string{failed, failed, failed}
	wantText(t, f.play(want), "at generation 1, not 0", "memroy: unknown field", "/nonexistent/sledctl")
	if running := f.sleds[0].running(); !slices.Equal(running, []string{"other"}) {
		t.Errorf("after a refusal sled0 runs %v", running)
	}

	f.vars = good
	f.vars[0].IfGeneration = new(1)
	// A JSON spec stays text, and needs --replace here.
	f.sleds[1].launch(0, "{name: web, images: demo.tar.gz}")
	f.vars[1].Spec = fmt.Sprintf(`{"name": "web", "images": [%q], "devices": ["/dev/tun"], "labels": {"v": 1.10}}`, f.sleds[1].dir+"/demo.tar.gz")
	f.vars[2].WaitingFails = true
	check(t, sim.SetLink(f.sleds[2].dir, sim.Underlay, false))
	out := f.rehearse([3]string{changed, failed, "waiting changed=1 failed=1"})
	wantText(t, out, "--replace")
	// What check mode reports is what the real run is to be held to.
	if !regexp.MustCompile(`(?s)\[sled0\] => \{\s+"ansible_facts"[^\[]*"generation": 1,`).MatchString(out) {
		t.Errorf("check mode did not report sled0's generation as 1:\n%s", out)
	}

	f.vars[1].Replace = true
	check(t, sim.SetLink(f.sleds[2].dir, sim.Underlay, true))
	f.play([3]string{changed, changed, changed})
	wantText(t, f.sleds[1].sledctl(0, "status", "--json"), `"1.10"`)
}

func TestAnsibleChangesWithAWayBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for i, s := range f.sleds {
		s.launch(0, "{name: web, images: demo.tar.gz, data: [{name: files}]}")
		f.vars[i].Spec = fmt.Sprintf("{name: web, images: %q, data: [{name: files}], devices: [/dev/tun]}", s.dir+"/demo.tar.gz")
	}
	must(sim.AddFault(f.sleds[0].dir, sim.Fault{Tool: "zoneadm", Match: "boot", Effect: sim.Fail, Times: 1}))
	f.vars[0].Replace, f.vars[0].Rollback = true, true
	f.vars[1].Replace, f.vars[1].Snapshot = true, true
	// sled2 is refused for want of sledctl_replace, and a refusal changes nothing.
	f.play([3]string{"failed changed=1 failed=1", changed, failed})
	f.sleds[0].sledctl(0, "status", "--check")
	wantText(t, f.sleds[1].sledctl(0, "snapshot", "--list", "--json"), `"taken"`)
}
