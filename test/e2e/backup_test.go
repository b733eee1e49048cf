package e2e_test

import (
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// runbook runs the nth block of commands in the manual's section on backups, with its placeholders filled in.
func (s *scene) runbook(nth int, folder string, fill ...string) string {
	s.T.Helper()
	_, section, _ := strings.Cut(s.read("../../docs/recovery.md"), "\n## Backups\n")
	script, _, _ := strings.Cut(strings.Split(section, "```sh\n")[nth], "```")
	var output strings.Builder
	for line := range strings.Lines(strings.NewReplacer(append(fill, "zones.yaml", path.Join(folder, "zones.yaml"))...).Replace(script)) {
		if words := strings.Fields(line); words[0] == "sledctl" {
			output.WriteString(s.OK(words[1:]...).Output())
		} else if text, err := exec.Command("/bin/sh", "-c", sim.ToolPath(s.Dir, words[0])+strings.TrimPrefix(line, words[0])).CombinedOutput(); err != nil {
			s.T.Fatalf("%s: %v: %s", line, err, text)
		}
	}
	return output.String()
}

func TestAFreshHostIsRestoredFromStreamsOfZFS(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]sim.Options{"sim": {U2: 1}, "real": {U2: 1, RealZFS: true}, "plain": {Plain: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			old, fresh, vault := newScene(t, options), newScene(t, options), t.TempDir()
			specs := []string{withRole("old", "root: keep", unmountedData), rig.Demo("idle", unmountedData)}
			if options.Plain {
				specs = []string{"{name: app, brand: sparse, " + unmountedData + "}", "{name: idle, brand: sparse}"}
			}
			old.launch(0, specs...)
			old.OK("stop", "idle")
			app := old.Record("app")
			old.Tool("zfs", "create", app.Volumes[0].Dataset+"/child")
			noted := func(app *ledger.Record) []string {
				return []string{app.Root, app.Volumes[0].Dataset, app.Volumes[0].Dataset + "/child"}
			}
			writeNote(old.Rig, "kept", noted(app)...)

			// The images lie in each sandbox's own folder.
			export := strings.ReplaceAll(old.OK("ledger", "export", "--secrets").Stdout, old.Dir, fresh.Dir)
			old.Must(os.WriteFile(path.Join(vault, "zones.yaml"), []byte(export), 0o600))
			for row := range strings.Lines(old.runbook(1, vault)) {
				for _, dataset := range strings.Fields(row)[1:] {
					stream, copied := path.Join(vault, "stream"), dataset
					if !options.Plain {
						copied = strings.Replace(dataset, old.U2(0), fresh.U2(0), 1)
					}
					old.runbook(2, vault, "DATASET", dataset, "STREAM", stream)
					fresh.runbook(3, vault, "PARENT", path.Dir(copied), "DATASET", copied, "STREAM", stream)
					fresh.Protect(copied)
				}
			}
			fresh.mentions(fresh.runbook(4, vault), "idle is left down")
			sceneEqual(fresh, "the running zones", fresh.running(), []string{"app"})
			fresh.wantNote("kept", noted(fresh.Record("app"))...)
			fresh.OK("start", "idle")
		})
	}
}

func TestAnExportKeepsWhatIsStoppedOrPaused(t *testing.T) {
	t.Parallel()
	old, fresh := newScene(t, sim.Options{U2: 2}), newScene(t, sim.Options{U2: 2})
	old.launch(0, rig.Demo("idle"), rig.Demo("mended"), rig.Demo("some${index}", specEachU2), rig.Demo("all${pool}", specEachU2))
	old.OK("stop", "idle", "some2", "all${pool}")
	old.OK("pause", "mended", "--reason", "a bad ${disk}")
	for _, format := range [][]string{nil, {"--json"}} {
		file := old.Write("zones.yaml", old.OK(append([]string{"ledger", "export"}, format...)...).Stdout)
		old.Unchanged(func() { old.OK("launch", "-f", file).Says("idle is left down", "some2 is left down") })
	}

	fresh.OK("launch", "-f", old.Path("zones.yaml")).Says("mended is left down", "all${pool} is left down")
	sceneEqual(fresh, "the running zones", fresh.running(), []string{"some1"})
	sceneEqual(fresh, "the pause", fresh.Record("mended").Pause.Reason, "a bad ${disk}")
	fresh.OK("start", "idle")
	fresh.Unchanged(func() { fresh.OK("launch", "-f", old.Path("zones.yaml")) })
	fresh.Run("validate", "-f", fresh.Spec(rig.Demo("idle", "stopped: true"))).Exits(2).Says("own name")
}

func TestAdoptingAnExportKeepsAPause(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, rig.Demo("mended", "root: keep"))
	s.OK("pause", "mended", "--reason", "a bad disk")
	file := s.Write("zones.yaml", s.OK("ledger", "export").Stdout)
	s.ProtectZone("mended")
	for _, copied := range s.LedgerFiles() {
		s.Must(os.Remove(copied))
	}
	s.OK("init")
	s.OK("adopt", "-f", file)
	sceneEqual(s, "the pause", s.Record("mended").Pause.Reason, "a bad disk")
	sceneEqual(s, "the running zones", s.running(), []string{"mended"})
}
