package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// job sets a host up for some number of things, and times commands on it.
type job func(b *testing.B, size int, measure func(s *sled, label string, args ...string))

// BenchmarkJobs times, once each, the commands whose work grows with their input: at a large size, and at a tenth of it.
func BenchmarkJobs(b *testing.B) {
	for _, j := range []struct {
		things string
		size   int
		run    job
	}{{"zones", 300, handOver}, {"files", 500, provide}, {"members", 100, rollOut}, {"megabytes", 4000, fillDisk}} {
		b.Run(j.things, func(b *testing.B) {
			table := costTable{unit: j.things, sizes: []int{j.size / 10, j.size}, cells: map[string]map[int]*cost{}}
			row := newRow(b, "one run of each", noLatency)
			for _, size := range table.sizes {
				j.run(b, size, func(s *sled, label string, args ...string) {
					var result outcome
					s.logged(func() { result = sledctl(s.Rig, args...) })
					table.add(label, size, result)
					row.note(fmt.Sprintf("%s, %d %s: %d commands, %s of sledctl's own CPU", label, size, j.things, len(s.Since(0)), short(result.cpu)))
				})
			}
			must(b, table.print())
		})
	}
}

func handOver(b *testing.B, zones int, measure func(*sled, string, ...string)) {
	s := newSled(b, sim.Options{Plain: true, NoCommandLog: true})
	s.Tool("zfs", "create", "-o", "mountpoint="+s.Path("zones"), "rpool/zones")
	release := []string{"release"}
	for i := range zones {
		name := fmt.Sprint("z", i)
		s.Tool("dladm", "create-vnic", "-l", "igb0", name+"_0")
		s.Tool("zonecfg", "-z", name, fmt.Sprintf("create; set brand=sparse; set ip-type=exclusive; set zonepath=%s; add net; set physical=%s_0; end", s.Path("zones", name), name))
		s.Tool("zoneadm", "-z", name, "install")
		release = append(release, name)
	}
	measure(s, "import --all", "import", "--all")
	measure(s, "adopt --all", "adopt", "--all")
	measure(s, "snapshot of each", "snapshot", "z*")
	measure(s, "release of each", release...)
}

func provide(b *testing.B, files int, measure func(*sled, string, ...string)) {
	s := newSled(b, sim.Options{Plain: true, NoCommandLog: true})
	spec := func(first string) string {
		lines := []string{"name: web", "brand: sparse", "files:", "- {path: /srv/first, content: " + first + "}"}
		for i := range files - 1 {
			lines = append(lines, fmt.Sprintf("- {path: /srv/%d/%d, content: %s}", i%10, i, strings.Repeat("text ", 200)))
		}
		return s.Spec(strings.Join(lines, "\n"))
	}
	measure(s, "launch", "launch", "-f", spec("one"))
	measure(s, "launch, one file changed", "launch", "-f", spec("two"))
	measure(s, "status --verify", "status", "--verify")
}

func rollOut(b *testing.B, members int, measure func(*sled, string, ...string)) {
	s := newSled(b, sim.Options{U2: members, NoCommandLog: true})
	spec := func(image string) string {
		s.newImage(image)
		return s.Spec(fmt.Sprintf("name: m${index}\neach_pool: oxp_*\nimages: [%s]\nservices: [{fmri: %q, properties: {config/port: 80}}]", image, rig.DemoFMRI))
	}
	measure(s, "launch", "launch", "-f", spec("old.tar.gz"))
	measure(s, "roll-out of an image", "launch", "--replace", "-f", spec("new.tar.gz"))
	measure(s, "rollback", "rollback", "m${index}")
}

func fillDisk(b *testing.B, megabytes int, measure func(*sled, string, ...string)) {
	s := newSled(b, sim.Options{Plain: true, NoCommandLog: true})
	s.Must(sim.SetBrand(s.Dir, "bhyve", true))
	image, err := os.Create(s.Path("os.raw"))
	s.Must(err)
	_, err = io.CopyN(image, rand.NewChaCha8([32]byte{}), int64(megabytes)*1e6)
	s.Must(err)
	s.Must(image.Close())
	measure(s, "launch of a VM", "launch", "-f", s.Spec("name: vm\nbrand: bhyve\ndisks: [{name: boot, size: 4G, image: os.raw}]"))
}
