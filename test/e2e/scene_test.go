package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// scene is a rig with an operator's shorthand. The checker runs when its test ends.
type scene struct {
	*rig.Rig
	// mark is where changes and ran start to look.
	mark rig.Mark
}

func newScene(t *testing.T, options sim.Options) *scene {
	t.Helper()
	s := &scene{Rig: rig.New(t, options)}
	t.Cleanup(func() {
		if !t.Failed() && !t.Skipped() {
			s.Check()
		}
	})
	return s
}

// sceneOnEachZFS plays the test on the simulated ZFS and on the machine's.
func sceneOnEachZFS(t *testing.T, options sim.Options, play func(*scene)) {
	t.Parallel()
	for _, backend := range []string{"sim", "real"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			options := options
			options.RealZFS = backend == "real"
			play(newScene(t, options))
		})
	}
}

// Lines for a spec.
const (
	specNIC    = "nics: [{name: net, over: underlay0}]"
	specData   = "data: [{name: d, mount: /data}]"
	specEachU2 = `each_pool: "oxp_*"`
)

func specPool(pool sim.Pool) string { return "pool: " + pool.Name }

// specOfImage is a zone whose demo service has the zone's name for its role.
func specOfImage(name, image string, lines ...string) string {
	return fmt.Sprintf("name: %s\nimages: [%s]\nservices: [{fmri: site/demo, properties: {config/role: \"${name}\"}}]\n%s\n",
		name, image, strings.Join(lines, "\n"))
}

func (s *scene) spec(name string, lines ...string) string {
	return specOfImage(name, s.demoImage(), lines...)
}

func (s *scene) demoImage() string { return s.Path("demo.tar.gz") }

func (s *scene) imageOf(name, manifest string) string {
	return s.Image(name+".tar.gz", sim.Image{Manifests: map[string]string{name + ".xml": manifest}})
}

// sample gives the words on each line of a listing from a real sled.
func (s *scene) sample(name string) (rows [][]string) {
	for line := range strings.Lines(s.read(testhost.Shared(s.T, "samples", name))) {
		rows = append(rows, strings.Fields(line))
	}
	return rows
}

func (s *scene) setting(key, value string) {
	s.Env = append(s.Env, "SLEDCTL_"+strings.ToUpper(strings.ReplaceAll(key, ".", "_"))+"="+value)
}

// run gives all that sledctl printed.
func (s *scene) run(exit int, args ...string) string {
	s.T.Helper()
	return s.Run(args...).Exits(exit).Output()
}

// sceneReport is a run with --json.
type sceneReport struct {
	rig.Report
	zone func(name string) rig.ZoneReport
}

func (s *scene) json(exit int, args ...string) sceneReport {
	s.T.Helper()
	result := s.Run(append(args, "--json")...).Exits(exit)
	return sceneReport{result.Report(), result.Zone}
}

func (s *scene) launch(exit int, specs ...string) sceneReport {
	s.T.Helper()
	return s.json(exit, "launch", "-f", s.Spec(specs...))
}

func (s *scene) changesNothing(exit int, args ...string) (report sceneReport) {
	s.T.Helper()
	s.Unchanged(func() { report = s.json(exit, args...) })
	if report.Changed && len(report.Collected) == 0 {
		s.T.Errorf("%q reports a change", args)
	}
	return report
}

// refuses wants exit 4 and those words from the dry run and the real one, and no change from either.
func (s *scene) refuses(words string, args ...string) {
	s.T.Helper()
	s.Unchanged(func() {
		s.mentions(s.run(4, append(slices.Clone(args), "--dry-run")...), words)
		s.mentions(s.run(4, args...), words)
	})
}

func (s *scene) hears(p *rig.Process, texts ...string) {
	s.T.Helper()
	for _, text := range texts {
		p.Await(text)
	}
}

func (s *scene) ends(p *rig.Process, exit int) string {
	s.T.Helper()
	return p.Wait().Exits(exit).Output()
}

func (s *scene) terminate(p *rig.Process) string {
	s.T.Helper()
	if p.Exited() {
		s.T.Fatalf("it ended before SIGTERM: %s", p.Wait())
	}
	return p.Signal(syscall.SIGTERM).Exits(0).Output()
}

func sceneEqual[T any](s *scene, what string, got, want T) {
	s.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s *scene) mentions(text string, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.T.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func (s *scene) waits(report sceneReport, name string, need facts.Need, words ...string) {
	s.T.Helper()
	zone := report.zone(name)
	if zone.State != "waiting" || zone.Need != string(need) {
		s.T.Errorf("want a wait for %s, got %+v", need, zone)
	}
	s.mentions(zone.Reason+"\n"+zone.Detail, words...)
}

func (s *scene) pull(pool sim.Pool) {
	s.T.Helper()
	s.Must(sim.Pull(s.Dir, pool.Name))
}

func (s *scene) insert(pool sim.Pool, how sim.Insertion) {
	s.T.Helper()
	s.Must(sim.Insert(s.Dir, pool.Name, how))
}

func (s *scene) newPool() string {
	s.T.Helper()
	pool, err := sim.InsertNew(s.Dir)
	s.Must(err)
	return pool
}

// fact sets a host fact now, and returns what sets it later.
func (s *scene) fact(key, now, later string) func() {
	s.Must(sim.Set(s.Dir, key, now))
	return func() { s.Must(sim.Set(s.Dir, key, later)) }
}

func (s *scene) rootPool() string {
	pools := s.View().Pools
	return pools[slices.IndexFunc(pools, func(p sim.Pool) bool { return p.Root })].Name
}

// installByHand does as another tool would, with the root under rpool/zone.
func (s *scene) installByHand(name string) {
	s.T.Helper()
	s.Tool("zonecfg", "-z", name, "create -b; set brand=omicron1; set ip-type=exclusive; set zonepath="+s.Path("zone", name))
	s.Tool("zoneadm", "-z", name, "install", s.demoImage())
}

func (s *scene) read(elem ...string) string {
	s.T.Helper()
	text, err := os.ReadFile(filepath.Join(elem...))
	s.Must(err)
	return string(text)
}

func (s *scene) dataset(name string) sim.Dataset {
	s.T.Helper()
	dataset, ok := s.View().Dataset(name)
	if !ok {
		s.T.Fatalf("the host has no dataset %s", name)
	}
	return dataset
}

func (s *scene) hasDataset(name string) bool {
	_, ok := s.View().Dataset(name)
	return ok
}

// inventory lists the host's zones, links and datasets, sorted.
func (s *scene) inventory() (all []string) {
	view := s.View()
	for _, zone := range view.Zones {
		all = append(all, "zone "+zone.Name)
	}
	for _, link := range view.Links {
		all = append(all, "link "+link.Name)
	}
	for _, dataset := range view.Datasets {
		all = append(all, "dataset "+dataset.Name)
	}
	slices.Sort(all)
	return all
}

func (s *scene) running() (names []string) {
	for _, zone := range s.View().Zones {
		if zone.State == sim.Running {
			names = append(names, zone.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *scene) untilOnline(zone string) {
	s.T.Helper()
	s.Until(zone+"'s service to be online", func() bool {
		return strings.TrimSpace(s.tryTool("svcs", "-z", zone, "-H", "-o", "state", rig.DemoFMRI).Stdout) == "online"
	})
}

func (s *scene) tryTool(name string, args ...string) rig.Result {
	return s.StartProgram(sim.ToolPath(s.Dir, name), args...).Wait()
}

// starts lists those of a service, of which there must be one.
func (s *scene) starts(zone, fmri string) []sim.Start {
	s.T.Helper()
	starts, err := sim.Starts(s.Dir, zone)
	s.Must(err)
	if starts = slices.DeleteFunc(starts, func(start sim.Start) bool { return start.FMRI != fmri }); len(starts) == 0 {
		s.T.Fatalf("%s never started in %s", fmri, zone)
	}
	return starts
}

// startValues gives a property's value at each start.
func (s *scene) startValues(zone, fmri, property string) (values []string) {
	s.T.Helper()
	for _, start := range s.starts(zone, fmri) {
		values = append(values, strings.Join(start.Values[property].Values, " "))
	}
	return values
}

func (s *scene) startedOnlyWith(zone, fmri, property, value string) {
	s.T.Helper()
	sceneEqual(s, "the starts of "+fmri+" in "+zone, s.startValues(zone, fmri, property), []string{value})
}

func (s *scene) forgetCommands() { s.mark = s.Mark() }

func (s *scene) changes() []sim.Command {
	return slices.DeleteFunc(s.Since(s.mark), func(c sim.Command) bool { return !c.Changing })
}

func (s *scene) changesAbout(text string) (lines []string) {
	for _, line := range s.Changes(s.mark) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

// ran lists the changing commands of a tool that have the text in them.
func (s *scene) ran(tool, text string) []sim.Command {
	return slices.DeleteFunc(s.changes(), func(c sim.Command) bool { return c.Tool != tool || !strings.Contains(c.String(), text) })
}
