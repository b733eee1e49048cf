package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

const demoImage = "demo.tar.gz"

// zone is the work that both sides get: an omicron1 zone with a disposable root, one NIC with an MTU, and one service
// with two properties.
type zone struct {
	name string
	// pool counts the U.2s from 0.
	pool int
	// image is a file in the sandbox.
	image string
	// more is a line for sledctl's spec.
	more string
}

// sled is a sandbox, and either sledctl or the baseline to run its zones.
type sled struct {
	*rig.Rig
	pools []sim.Pool
	// baseline is that program's path, on its own sled.
	baseline string
	// seed picks the baseline's jitter.
	seed int
	// steady turns that off.
	steady bool
}

func sledOn(r *rig.Rig) *sled { return &sled{Rig: r, pools: r.View().U2s()} }

func newSled(tb testing.TB, options sim.Options) *sled {
	tb.Helper()
	return sledOn(rig.New(tb, options))
}

// newBaselineSled has the parent of each pool's roots, which the agent makes when it takes a disk into use.
func newBaselineSled(tb testing.TB, options sim.Options) *sled {
	tb.Helper()
	s := sledOn(rig.Bare(tb, options))
	s.baseline = buildBaseline(tb)
	for _, pool := range s.pools {
		s.Tool("zfs", "create", pool.Name+"/zone")
	}
	return s
}

// race gives each side a sled of its own, prepares both alike, and alternates their runs.
func race(b *testing.B, options sim.Options, n int, prepare func(*sled), measure func(s *sled, repeat int) times) (ours, baseline times) {
	b.Helper()
	side := func(s *sled) func(int) times {
		prepare(s)
		return func(repeat int) times {
			s.seed = repeat
			return measure(s, repeat)
		}
	}
	theirs := side(newBaselineSled(b, options))
	return alternate(n, side(newSled(b, options)), theirs)
}

// modelled runs do under the latency model. Set-up runs without it.
func (s *sled) modelled(do func()) {
	s.Must(sim.SetGimlet(s.Dir, true))
	do()
	s.Must(sim.SetGimlet(s.Dir, false))
}

// newImage makes a small image with the demo service, unlike any other by its name.
func (s *sled) newImage(name string) {
	s.Image(name, withDemoService(map[string]string{"etc/image": name}))
}

func withDemoService(files map[string]string) sim.Image {
	return sim.Image{Manifests: map[string]string{"demo.xml": sim.DemoManifest}, Files: files}
}

func (s *sled) root(z zone) string {
	if s.baseline != "" {
		return s.pools[z.pool].Name + "/zone/" + z.name
	}
	return s.pools[z.pool].Name + "/sledctl/zone/" + z.name
}

func (s *sled) specFile(zones ...zone) string {
	var documents []string
	for _, z := range zones {
		documents = append(documents, fmt.Sprintf(`name: %s
pool: %s
images: [%s]
nics: [{name: net, over: underlay0, mtu: 9000}]
services:
  - fmri: %s
    properties: {config/datalink: "${nic.net}", config/port: 80}
%s
`, z.name, s.pools[z.pool].Name, z.image, rig.DemoFMRI, z.more))
	}
	return s.Spec(documents...)
}

func (s *sled) startBaseline(verb string, zones []zone) process {
	args := []string{fmt.Sprint("-seed=", s.seed), fmt.Sprint("-jitter=", !s.steady && os.Getenv("SLEDCTL_BENCH_JITTER") != "false"), verb}
	for _, z := range zones {
		pool := s.pools[z.pool]
		args = append(args, strings.Join([]string{z.name, pool.Name, pool.Mountpoint, s.Path(z.image)}, ","))
	}
	return start(s.Rig, s.baseline, args...)
}

// launch times the start of new zones, and checks that they run.
func (s *sled) launch(zones ...zone) time.Duration {
	began := time.Now()
	var result outcome
	if s.baseline != "" {
		result = s.startBaseline("launch", zones).wait()
	} else {
		result = sledctl(s.Rig, "launch", "-f", s.specFile(zones...))
	}
	s.onlineSince(began, zones)
	return result.took
}

// stop times the end of a zone, and checks that only the baseline leaves its dataset.
func (s *sled) stop(z zone) time.Duration {
	var result outcome
	if s.baseline != "" {
		result = s.startBaseline("stop", []zone{z}).wait()
	} else {
		result = sledctl(s.Rig, "stop", z.name)
	}
	view := s.View()
	if _, there := view.Zone(z.name); there {
		s.T.Fatalf("%s is still configured after its stop", z.name)
	}
	if _, leaked := view.Dataset(s.root(z)); leaked != (s.baseline != "") {
		s.T.Fatalf("after the stop, that %s exists is %t", s.root(z), leaked)
	}
	return result.took
}

// startReplay begins to bring zones back after a reboot.
func (s *sled) startReplay(zones []zone) process { return s.startBoot("boot", zones) }

func (s *sled) startBoot(baselineVerb string, zones []zone) process {
	if s.baseline != "" {
		return s.startBaseline(baselineVerb, zones)
	}
	return start(s.Rig, s.Binary, "replay")
}

// onlineSince gives the moment at which SMF started each zone's service, which must be after began and with the
// zone's values. It does not depend on when anyone noticed.
func (s *sled) onlineSince(began time.Time, zones []zone) (moments []time.Time) {
	s.T.Helper()
	for _, z := range zones {
		starts, err := sim.Starts(s.Dir, z.name)
		s.Must(err)
		i := slices.IndexFunc(starts, func(start sim.Start) bool {
			return start.FMRI == rig.DemoFMRI && start.Time.After(began) && slices.Equal(start.Values["config/port"].Values, []string{"80"})
		})
		if i < 0 {
			s.T.Fatalf("the service of %s did not start with its values: %v", z.name, starts)
		}
		moments = append(moments, starts[i].Time)
	}
	return moments
}

// count is how many host commands do runs.
func (s *sled) count(do func()) int {
	mark := s.Mark()
	do()
	return len(s.Since(mark))
}
