package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// imageServer serves the files at the top of a sandbox. It is also a proxy that reaches nothing but itself.
type imageServer struct {
	*httptest.Server
	rig      *rig.Rig
	requests atomic.Int32
	down     atomic.Bool
}

func serveImages(r *rig.Rig) *imageServer {
	server := &imageServer{rig: r}
	server.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if server.requests.Add(1); server.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.ServeFile(w, request, r.Path(path.Base(request.URL.Path)))
	}))
	r.T.Cleanup(server.Close)
	return server
}

func sumOf(r *rig.Rig, file string) string {
	content, err := os.ReadFile(r.Path(file))
	r.Must(err)
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

func (s *imageServer) image(file string) string {
	return fmt.Sprintf(`{url: "%s/%s", sha256: "%s"}`, s.URL, file, sumOf(s.rig, file))
}

func TestAnImageIsFetchedOnceKeptAndCollected(t *testing.T) {
	sceneOnEachZFS(t, sim.Options{U2: 1}, func(s *scene) {
		server := serveImages(s.Rig)
		image := server.image("demo.tar.gz")
		specs := s.Spec(specOfImage("a", image), specOfImage("b", image), specOfImage("c", image, "root: keep"))
		s.Unchanged(func() { s.OK("launch", "--dry-run", "-f", specs).Says("fetch an image") })
		s.OK("launch", "-f", specs)
		server.down.Store(true)
		s.changesNothing(0, "gc")
		s.Must(sim.SetBuild(s.Dir, "another"))
		s.Reboot(sim.RebootOptions{})
		s.OK("replay")
		sceneEqual(s, "the requests", server.requests.Load(), 1)
		s.Check()
		s.OK("rm", "--purge", "--yes", "--all")
		s.OK("gc").Says("an image that nothing needs")
		s.CheckEmpty()
	})
}

func TestAServerThatIsDownIsAWaitAndAWrongDigestAFailure(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	server := serveImages(s.Rig)
	s.launch(0, s.spec("app"))
	s.Image("new.tar.gz", sim.Image{Manifests: map[string]string{"demo.xml": sim.DemoManifest}, Files: map[string]string{"etc/new": "new"}})
	spec, good := s.Spec(specOfImage("app", server.image("new.tar.gz"))), s.read(s.Path("new.tar.gz"))

	server.down.Store(true)
	s.waits(s.json(3, "launch", "--replace", "--wait", "1s", "-f", spec), "app", facts.NeedImage, "503")
	if tries := server.requests.Load(); tries != 1 {
		t.Errorf("the server was asked %d times within the first pause", tries)
	}
	s.waits(s.json(0, "status"), "app", facts.NeedImage, "503")

	server.down.Store(false)
	s.Write("new.tar.gz", "something else")
	s.Run("replay").Exits(1).Says("wrong digest")
	sceneEqual(s, "the boots of the old zone", s.Zone("app").Boots, 1)
	sceneEqual(s, "running", s.running(), []string{"app"})

	s.Write("new.tar.gz", good)
	s.OK("launch", "app")
	sceneEqual(s, "the new file", s.read(s.Zone("app").Root(), "etc/new"), "new")
}

func TestADiskImageComesThroughTheProxy(t *testing.T) {
	s := brandScene(t, "bhyve")
	server := serveImages(s.Rig)
	s.Write("os.raw", bootCode)
	s.Env = append(s.Env, "http_proxy="+server.URL)
	// Go sends nothing for a loopback address through a proxy, and no name under .invalid resolves.
	s.launch(0, vmSpec("{name: boot, size: 1M, image: "+strings.Replace(server.image("os.raw"), server.URL, "http://images.invalid", 1)+"}"))
	sceneEqual(s, "the disk", s.onDisk(bootDisk), bootCode)
	s.purgeAll()
}

func TestAStopEndsADownload(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = w.Write([]byte("the start"))
		w.(http.Flusher).Flush()
		<-request.Context().Done()
	}))
	t.Cleanup(server.Close)
	launch := s.Start("launch", "-f", s.Spec(specOfImage("app", fmt.Sprintf(`{url: "%s/slow", sha256: "%s"}`, server.URL, sumOf(s.Rig, "demo.tar.gz")))))
	s.hears(launch, "fetching slow")
	s.OK("rm", "app")
	s.mentions(s.ends(launch, 4), "removed")
	s.CheckEmpty()
}

func TestAFileThatDiffersFromItsDigestIsNeverUsed(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	image := fmt.Sprintf(`{path: demo.tar.gz, sha256: "%s"}`, sumOf(s.Rig, "demo.tar.gz"))
	s.launch(0, specOfImage("app", image))
	s.Image("demo.tar.gz", sim.Image{Manifests: map[string]string{"demo.xml": sim.DemoManifest}, Files: map[string]string{"etc/new": "new"}})
	s.Unchanged(func() {
		s.Run("launch", "-f", s.Spec(specOfImage("kept", image, "root: keep"))).Exits(4).Says("not the spec's")
	})
	s.OK("gc")
	s.Reboot(sim.RebootOptions{})
	s.OK("replay")
	if _, err := os.Stat(s.Zone("app").Root() + "/etc/new"); err == nil {
		t.Error("the zone runs on the file that differs")
	}
	s.Must(sim.SetBuild(s.Dir, "another"))
	s.Reboot(sim.RebootOptions{})
	s.Run("replay").Exits(1, 4).Says("not the spec's")
	sceneEqual(s, "running", s.running(), nil)
	s.OK("stop", "app")
}
