package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// secretWord is part of every secret, so that it shows however the rest is escaped.
const secretWord = "hunter"

// secretRun runs a command as it is, verbosely and for JSON; first as a dry run, if it changes anything.
func secretRun(r *rig.Rig, changing bool, args ...string) (last rig.Result) {
	r.T.Helper()
	variants := [][]string{{"-v"}, {"--json"}, nil}
	if changing {
		variants = [][]string{{"--dry-run"}, {"--dry-run", "-v"}, {"--dry-run", "--json"}, {"-v"}}
	}
	for _, flags := range variants {
		last = r.Run(slices.Concat(args, flags)...)
		for line := range strings.Lines(last.Output()) {
			if strings.Contains(line, secretWord) {
				r.T.Errorf("%q shows a secret: %s", last.Args[1:], line)
			}
		}
	}
	return last
}

// secretSweep looks wherever a secret could have come to lie.
func secretSweep(r *rig.Rig) {
	r.T.Helper()
	for _, line := range []string{"status z", "history", "logs z", "logs z --previous", "ledger export", "doctor"} {
		secretRun(r, false, strings.Fields(line)...)
	}
	for _, command := range r.Since(0) {
		if strings.Contains(command.String(), secretWord) {
			r.T.Errorf("a secret in the arguments of %s", command)
		}
	}
	saved, _ := filepath.Glob(r.Path("pool/int/*/config/sledctl/logs/*"))
	notes, _ := filepath.Glob(filepath.Join(sim.RunDir(r.Dir), "*/*"))
	for _, file := range append(saved, notes...) {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), secretWord) {
			r.T.Errorf("a secret in %s", file)
		}
	}
}

func secretSpec(r *rig.Rig, more ...string) string {
	return r.Spec(rig.Demo("z", append([]string{`      config/token: {value: "${var.token}", secret: true}`}, more...)...))
}

func TestSecretsStayHiddenThroughAZonesLife(t *testing.T) {
	for name, tail := range map[string]string{"plain": "", "awkward": "  \"<&'\\\n\té"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, sim.Options{U2: 1, OldSvccfg: tail == ""})
			spec := secretSpec(r)
			secretRun(r, true, "launch", "-f", spec, "--set", "token=hunter1"+tail).Exits(0)
			secretSweep(r)
			secretRun(r, true, "launch", "-f", spec, "--set=token=hunter2"+tail).Exits(0)
			r.Check()
			secretRun(r, true, "launch", "--replace", "-f", secretSpec(r, "caps: {cpus: 1}"), "--set", "token=hunter3"+tail).Exits(0)
			secretRun(r, true, "launch", "-f", r.Spec(rig.Demo("z", "      config/token: public", "caps: {cpus: 1}"))).Exits(0)
			secretSweep(r)
			secretRun(r, true, "rm", "z").Exits(0)
			secretSweep(r)
			r.CheckEmpty()
		})
	}
}

func TestSecretsStayOutOfFailures(t *testing.T) {
	secret := secretWord + "  2 " + strings.Repeat("x", 600)
	for name, fail := range map[string]func(r *rig.Rig){
		"a tool echoes it": func(r *rig.Rig) {
			r.OK("launch", "-f", r.Spec(rig.Demo("z")))
			r.Fault(sim.Fault{Tool: "svccfg", Match: "setprop", Effect: sim.Fail, Stderr: "svccfg: bad value " + secret})
			secretRun(r, true, "launch", "-f", secretSpec(r), "--set", "token="+secret).Exits(1)
		},
		"the service fails": func(r *rig.Rig) {
			r.Image("demo.tar.gz", sim.Image{Manifests: map[string]string{"demo.xml": strings.Replace(sim.DemoManifest, "/opt/demo/bin/demo --port %{config/port}", "/usr/bin/false", 1)}})
			secretRun(r, true, "launch", "-f", secretSpec(r), "--set", "token="+secret).Exits(1).Says("maintenance")
		},
		"the manifest wants a count": func(r *rig.Rig) {
			spec := strings.Replace(rig.Demo("z"), "80", "{secret: true, value: "+secret+"}", 1)
			secretRun(r, true, "launch", "-f", r.Spec(spec)).Exits(1).Says("count")
		},
		"the spec wants a count": func(r *rig.Rig) {
			secretRun(r, true, "launch", "-f", r.Spec(rig.Demo("z", "      config/a: {secret: true, type: count, value: "+secret+"}"))).Exits(2)
		},
		"it is too long": func(r *rig.Rig) {
			secretRun(r, true, "launch", "-f", secretSpec(r), "--set", "token="+secret+secret).Exits(2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, _ := safeSled(t)
			fail(r)
			r.ClearFaults()
			secretSweep(r)
			r.OK("rm", "--all")
			r.CheckEmpty()
		})
	}
}
