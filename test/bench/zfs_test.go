package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

// realZFS labels a time on the machine's own ZFS.
func realZFS() string {
	if version, err := os.ReadFile("/sys/module/zfs/version"); err == nil {
		return "real ZFS: OpenZFS " + strings.TrimSpace(string(version))
	}
	return "real ZFS: zfs-fuse"
}

// bulkyFiles stands for a large image's contents: a few thousand files, most of them small, with most of the bytes in
// a few large ones. A third of each is noise and the rest is recurring phrases, so gzip shrinks it as it does programs.
func bulkyFiles(total int) map[string]string {
	const medianSize, spread, largest, phrase, phrases = 8 << 10, 2.0, 32 << 20, 64, 128
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	vocabulary := make([]byte, phrase*phrases)
	_, _ = source.Read(vocabulary)
	files := map[string]string{}
	for total > 0 {
		contents := make([]byte, min(total, largest, 1+int(medianSize*math.Exp(spread*random.NormFloat64()))))
		for chunk := range slices.Chunk(contents, phrase) {
			if random.IntN(3) == 0 {
				_, _ = source.Read(chunk)
			} else {
				copy(chunk, vocabulary[phrase*random.IntN(phrases):])
			}
		}
		files[fmt.Sprintf("opt/bulk/%d/%d", len(files)/25, len(files))] = string(contents)
		total -= len(contents)
	}
	return files
}

// BenchmarkCloneRoot launches a zone from an image of 400 MB unpacked, on the machine's ZFS with no added latency. Of
// each launch it counts the processes that make the root, by the simulator's log: `zfs clone` and `zoneadm attach` for
// sledctl, whose template is there, and `zoneadm install` for the baseline, which is not made to wait for the disk.
// The whole launches are shown too. Each root is destroyed, untimed, before the other side runs.
func BenchmarkCloneRoot(b *testing.B) {
	testhost.RealZFS(b)
	image, files := b.TempDir()+"/bulky.tar.gz", bulkyFiles(400e6)
	must(b, sim.WriteImage(image, withDemoService(files)))
	info, err := os.Stat(image)
	must(b, err)
	work := fmt.Sprintf("a root of 400 MB in %d files, %d MB as an image", len(files), info.Size()/1e6)

	var ourLaunches, baselineLaunches times
	prepare := func(s *sled) {
		s.Must(os.Link(image, s.Path("bulky.tar.gz")))
		if s.baseline == "" {
			s.launch(zone{name: "neighbour", image: "bulky.tar.gz"})
		}
	}
	ours, baseline := race(b, sim.Options{U2: 1, RealZFS: true}, repeats(b, 3), prepare, func(s *sled, repeat int) times {
		z, mark := numbered(repeat, "bulky.tar.gz"), s.Mark()
		launch := s.launch(z)
		var making time.Duration
		for _, command := range s.Since(mark) {
			if slices.ContainsFunc(command.Args, func(arg string) bool { return arg == "clone" || arg == "attach" || arg == "install" }) {
				making += time.Duration(command.End - command.Start)
			}
		}
		s.stop(z)
		if s.baseline == "" {
			ourLaunches = append(ourLaunches, launch)
		} else {
			baselineLaunches = append(baselineLaunches, launch)
			s.Until("the leaked root to go", func() bool { return s.zfs("destroy", s.root(z)) == nil }) // zfs-fuse may be busy
		}
		return times{making}
	})
	row := newRow(b, work, realZFS())
	row.faster(ours, "unpacking", baseline, 20)
	row.note(fmt.Sprintf("the whole launch: sledctl %s, baseline %s: %.2fx as fast",
		ourLaunches, baselineLaunches, ratio(baselineLaunches.median(), ourLaunches.median())))
}

// zfs runs the sandbox's zfs, from any goroutine.
func (s *sled) zfs(args ...string) error {
	if output, err := exec.Command(sim.ToolPath(s.Dir, "zfs"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("zfs %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return nil
}

// pipeline is what an operator types, repeated until no dataset that starts with $1 is left.
const pipeline = `while leaked=$(zfs list -H -o name | grep "^$1"); do echo "$leaked" | xargs -n1 zfs destroy; done; true`

// BenchmarkCollectLeaks times one `gc --unowned` against the shell pipeline, each on 200 fresh datasets such as the
// sled agent leaks: mounted, emptied roots on one pool of the machine's ZFS. Both find zfs in the sandbox, whose
// wrapper keeps them to its pools. It needs no Go and no tools but sh, grep and xargs.
func BenchmarkCollectLeaks(b *testing.B) {
	const leaks = 200
	s := newSled(b, sim.Options{U2: 1, RealZFS: true, NoCommandLog: true})
	prefix := s.pools[0].Name + "/zone/oxz_"
	s.Must(s.zfs("create", s.pools[0].Name+"/zone"))
	var profile []string
	side := func(program string, args ...string) func(int) times {
		return func(int) times {
			var group errgroup.Group
			group.SetLimit(16)
			for i := range leaks {
				group.Go(func() error { return s.zfs("create", fmt.Sprint(prefix, "propolis-server_", i)) })
			}
			s.Must(group.Wait())
			var result outcome
			if s.logged(func() { result = start(s.Rig, program, args...).wait() }); program == s.Binary {
				profile = timeline(s.Since(0))
			}
			if left := strings.Count(s.Tool("zfs", "list", "-H", "-o", "name"), prefix); left > 0 {
				b.Fatalf("%s left %d datasets:\n%s", program, left, result.output)
			}
			return times{result.took}
		}
	}
	ours, shell := alternate(repeats(b, 3),
		side(s.Binary, "gc", "--unowned", prefix+"*", "--min-age", "0s", "--yes"),
		side("/bin/sh", "-c", pipeline, "sh", prefix))
	row := newRow(b, fmt.Sprintf("gc of %d leaked datasets", leaks), realZFS())
	row.faster(ours, "pipeline", shell, 5)
	row.note(profile...)
}
