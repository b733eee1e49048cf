package e2e_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/sim"
)

func TestAnInstallerGetsTheProxyAndIsHeard(t *testing.T) {
	t.Parallel()
	const proxy = "http://proxy.example:3128"
	s := newScene(t, sim.Options{Plain: true})
	s.Must(sim.SetProxy(s.Dir, proxy))
	web := s.launch(1, "{name: web, brand: sparse}").zone("web")
	s.mentions(web.Reason+web.Detail, "Unable to locate the incorporation")
	s.With("https_proxy="+proxy).OK("launch", "web")
}

func TestNoTailShowsPartOfAKey(t *testing.T) {
	var key strings.Builder
	for i := range 12 {
		fmt.Fprintf(&key, "%s%02d%s\n", secretWord, i, strings.Repeat("Q", 56))
	}
	pem := "-----BEGIN KEY-----\n" + key.String() + "-----END KEY-----"
	r, _ := safeSled(t)
	r.Image("demo.tar.gz", sim.Image{
		Manifests: map[string]string{"demo.xml": strings.Replace(sim.DemoManifest, "/opt/demo/bin/demo --port %{config/port}", "/usr/bin/false", 1)},
		Files:     map[string]string{"var/svc/log/site-demo:default.log": strings.Repeat(pem+"\n", 400)},
	})
	secretRun(r, true, "launch", "-f", secretSpec(r), "--set", "token="+pem).Exits(1).Says("the end of /var/svc/log/site-demo")
	secretSweep(r)
	r.OK("stop", "z")
	secretSweep(r)
}

func TestSavedLogsThatALimitDropsAreNamed(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	s.launch(0, s.spec("early"), s.spec("late"))
	s.run(0, "stop", "early")
	saved, _ := filepath.Glob(s.Path("pool/int/*/config/sledctl/logs/*"))
	s.Must(os.Truncate(saved[0], evidence.MaxTotalBytes))
	s.mentions(s.run(0, "stop", "late"), "the saved logs of early")
}

func TestRemovedZonesLeaveNothingInRunDir(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	files := func() (names []string) {
		s.Must(filepath.WalkDir(sim.RunDir(s.Dir), func(path string, _ fs.DirEntry, err error) error {
			if strings.Contains(path, "brief") {
				names = append(names, path)
			}
			return err
		}))
		return names
	}
	s.launch(0, s.spec("brief-a"), s.spec("brief-b", specData), s.spec("brief${index}", specEachU2))
	s.launch(3, s.spec("brief-c", "after: [nobody]"))
	sceneEqual(s, "run_dir names the zones", len(files()) > 0, true)
	s.run(0, "rm", "--all", "--purge", "--yes")
	sceneEqual(s, "what is left", files(), nil)
}

func TestReadingALargeImageObeysCtrlC(t *testing.T) {
	r, _ := safeSled(t)
	r.Must(os.Truncate(r.Write("large.tar.gz", ""), 1<<40))
	launch := r.Start("launch", "-v", "-f", r.Spec("{name: z, images: [large.tar.gz]}"))
	launch.Await("reading " + r.Path("large.tar.gz"))
	launch.Signal(os.Interrupt).Exits(130)
	r.CheckEmpty()
}

func TestASettingsFilePastItsLimitIsRefused(t *testing.T) {
	r, _ := safeSled(t)
	r.Run("status", "--config", r.Write("large.toml", "a = "+strings.Repeat("[", 16<<20))).Exits(2).Says("large.toml", "limit")
}
