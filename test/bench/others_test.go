package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/sledctl/sledctl/sim"
)

// round has every command that has no target of its own, in an order that leaves the fleet as it was. ALL stands for
// the file of the fleet's specs, NEW for that of one more zone, and FOUND for that of a zone another tool made.
var round = []string{
	"version",
	"init",
	"validate ALL",
	"status z0",
	"status --json",
	"status --check",
	"status --metrics",
	"status --verify",
	"history",
	"history z0",
	"history --last 20",
	"logs z0",
	"pools",
	"doctor",
	"ledger status",
	"ledger export",
	"ledger repair",
	"replay --verify",
	"replay --dry-run --cold",
	"gc --unowned oxp_*/zone/oxz_*",
	"launch -f ALL",
	"launch --all",
	"stop --all --dry-run",
	"pause z0",
	"resume z0",
	"pause --all",
	"resume --all",
	"stop z0",
	"launch z0",
	"launch z0 --restart",
	"launch -f NEW",
	"rm new",
	"adopt -f FOUND",
	"rm found",
}

// costTable has a line for each command and a column for each size of input.
type costTable struct {
	unit  string
	lines []string
	sizes []int
	cells map[string]map[int]*cost
}

func (t *costTable) add(line string, size int, result outcome) {
	if t.cells[line] == nil {
		t.lines, t.cells[line] = append(t.lines, line), map[int]*cost{}
	}
	if t.cells[line][size] == nil {
		t.cells[line][size] = &cost{}
	}
	t.cells[line][size].add(result)
}

// print ends each line with its growth between the last two sizes. From 100 zones to 1,000, work that is linear grows
// at most 10x.
func (t *costTable) print() error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "  ", t.unit)
	for _, size := range t.sizes {
		fmt.Fprintf(w, "\t%d\t", size)
	}
	fmt.Fprintln(w, "\tgrowth")
	for _, line := range t.lines {
		fmt.Fprint(w, "  ", line)
		var medians times
		for _, size := range t.sizes {
			c := t.cells[line][size]
			medians = append(medians, c.took.median())
			fmt.Fprintf(w, "\t%s\t%s", short(c.took.median()), c.peak)
		}
		if n := len(medians); n > 1 {
			fmt.Fprintf(w, "\t%.1fx", ratio(medians[n-1], medians[n-2]))
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}

// plantZone installs a zone by hand, for adopt to take.
func (f fleet) plantZone(name string) {
	f.Tool("zfs", "create", "-p", f.pools[0].Name+"/zone")
	f.Tool("zonecfg", "-z", name, fmt.Sprintf("create -b; set brand=omicron1; set zonepath=%s/zone/%s; set ip-type=exclusive", f.pools[0].Mountpoint, name))
	f.Tool("zoneadm", "-z", name, "install", f.Path(demoImage))
}

// BenchmarkCommands gives the median time and the peak memory of every other command, on fleets of 1, 100 and 1,000
// zones with a full history. Those that remake the whole fleet run once and use it up, so this file sorts after the
// others that need a fleet. There is no target.
func BenchmarkCommands(b *testing.B) {
	table := costTable{unit: "zones", cells: map[string]map[int]*cost{}}
	eachSize(b, []int{1, 100, 1000}, func(b *testing.B, f fleet, size int) {
		b.ReportMetric(0, "ns/op")
		delete(fleets, size)
		files := strings.NewReplacer(
			"ALL", f.specs,
			"NEW", f.specFile(zone{name: "new", image: demoImage}),
			"FOUND", f.Spec("name: found\nimages: ["+demoImage+"]"))
		// One failure does not end the benchmark, whose fleet took long to make.
		measure := func(prefix, line string) {
			result, err := start(f.Rig, f.Binary, strings.Fields(files.Replace(line))...).end()
			if err != nil {
				b.Error(err)
			}
			table.add(prefix+line, size, result)
		}
		for range repeats(b, 3) {
			f.plantZone("found")
			for _, line := range round {
				measure("", line)
			}
		}
		table.add("once: the first launch -f ALL", size, f.launched)
		f.Must(sim.Reboot(f.Dir, sim.RebootOptions{}))
		measure("once, after a reboot: ", "replay")
		for _, line := range []string{"stop --all", "rm --all", "gc"} {
			measure("once: ", line)
		}
		table.sizes = append(table.sizes, size)
	})
	newRow(b, "every other command, with a full history", noLatency)
	must(b, table.print())
}
