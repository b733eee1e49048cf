package ship

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

func TestAlertRules(t *testing.T) {
	t.Parallel()
	promtool, u := tool(t, "promtool"), newUser(t)
	u.dir = source("examples/prometheus")
	u.run(promtool, "check", "rules", "alerts.yml")
	u.run(promtool, "test", "rules", "alerts_test.yml")
}

func TestMetricsFile(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	script, file := s.installed()+"/libexec/sledctl-metrics", filepath.Join(t.TempDir(), "sledctl.prom")
	collect := func(wantExit int) string {
		t.Helper()
		s.wantExit(wantExit, s.command(script, file))
		if files := must(os.ReadDir(filepath.Dir(file))); len(files) != 1 || must(files[0].Info()).Mode() != 0o644 {
			t.Errorf("the collector's folder has %v, want one file that all can read", files)
		}
		return string(must(os.ReadFile(file)))
	}
	s.launch(0, `{name: "store${index}", each_pool: "oxp_*", images: demo.tar.gz}`)
	check(t, sim.Reboot(s.dir, sim.RebootOptions{}))
	check(t, sim.Pull(s.dir, "oxp_"+must(os.ReadDir(s.dir + "/pool/ext"))[0].Name()))
	check(t, sim.Pull(s.dir, "oxi_"+must(os.ReadDir(s.dir + "/pool/int"))[0].Name()))
	s.sledctl(3, "replay", "--wait", "0")
	metrics := collect(0)
	wantText(t, metrics, "\nsledctl_up 1\n", "\nsledctl_zones{state=\"running\"} 1\n", "\nsledctl_zones_down 1\n", "\nsledctl_waits{reason=\"pool\"} 1\n",
		"\nsledctl_pools_expected 2\n", "\nsledctl_pools_present 1\n", "\nsledctl_ledger_copies{health=\"away\"} 1\n")

	// A rule on a series that does not exist would never fire.
	rules := string(must(os.ReadFile(source("examples/prometheus/alerts.yml"))))
	for _, series := range regexp.MustCompile(`sledctl_\w+(\{\w+="\w+"\})?`).FindAllString(rules, -1) {
		if !regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + `[ {]`).MatchString(metrics) {
			t.Errorf("the alerts use %s, which status --metrics does not print", series)
		}
	}
	manual := string(must(os.ReadFile(source("docs/fleets.md"))))
	for _, family := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(manual, "`"+family[1]+"`") {
			t.Errorf("docs/fleets.md lacks %s", family[1])
		}
	}

	s.damageLedgers()
	if broken := collect(5); !strings.HasSuffix(broken, "\nsledctl_up 0\n") {
		t.Errorf("with no usable ledger:\n%s", broken)
	}

	t.Run("promtool", func(t *testing.T) {
		u := newUser(t)
		lint := u.command(tool(t, "promtool"), "check", "metrics")
		lint.Stdin = strings.NewReader(metrics)
		u.wantExit(0, lint)
	})
}

func TestMetricsShowRolloutsDriftAndUnmanagedZones(t *testing.T) {
	t.Parallel()
	s := newSled(t)
	want := func(value string) {
		t.Helper()
		metrics := s.sledctl(0, "status", "--metrics")
		for _, name := range []string{"rollouts", "rollouts_halted", "zones_drifted", "zones_unmanaged"} {
			wantText(t, metrics, "\nsledctl_"+name+" "+value+"\n")
		}
	}
	s.launch(0, `{name: "store${index}", each_pool: "oxp_*", images: demo.tar.gz}`)
	s.launch(0, "{name: web, images: demo.tar.gz}")
	want("0")

	zonecfg := sim.ToolPath(s.dir, "zonecfg")
	s.run(zonecfg, "-z", "web", "set autoboot=true")
	s.run(zonecfg, "-z", "other", "create -b; set brand=omicron1; set zonepath="+s.dir+"/zone/other")
	must(sim.AddFault(s.dir, sim.Fault{Tool: "zoneadm", Match: "boot", Effect: sim.Fail}))
	s.sledctl(1, "restart", "store${index}")
	want("1")
}
