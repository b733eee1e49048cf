package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/sim"
)

// The labels that say what a time is a time of.
const (
	underModel = "a model's times: gimlet latency"
	noLatency  = "simulator, no added latency"
)

// times are the repeats of one measurement.
type times []time.Duration

func (t times) median() time.Duration {
	sorted := slices.Sorted(slices.Values(t))
	return (sorted[(len(t)-1)/2] + sorted[len(t)/2]) / 2
}

func (t times) String() string {
	return fmt.Sprintf("%s [%s, %s]", short(t.median()), short(slices.Min(t)), short(slices.Max(t)))
}

func short(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

// mebibytes is an amount of memory.
type mebibytes float64

func (m mebibytes) String() string { return fmt.Sprintf("%.1f MiB", float64(m)) }

// verdicts has a line for each target judged so far.
var verdicts []string

func printVerdicts() {
	if len(verdicts) > 0 {
		fmt.Printf("\nTargets\n%s\n", strings.Join(verdicts, "\n"))
	}
}

// row prints one benchmark's findings. It does not use b.Log, which cuts them short.
type row struct{ name, label string }

func newRow(b *testing.B, work, label string) row {
	b.ReportMetric(0, "ns/op") // it would count the set-up
	r := row{strings.TrimPrefix(b.Name(), "Benchmark"), label}
	fmt.Printf("\n%s: %s (%s)\n", r.name, work, label)
	return r
}

func (row) note(findings ...string) {
	for _, finding := range findings {
		fmt.Printf("          %s\n", finding)
	}
}

// timeline has a line for each kind of command: how many ran, and from when to when.
func timeline(commands []sim.Command) (lines []string) {
	var kinds []string
	byKind := map[string][]sim.Command{}
	for _, c := range commands {
		kind := c.Tool
		if len(c.Args) > 2 && c.Args[0] == "-z" {
			kind += " " + c.Args[2]
		} else if len(c.Args) > 0 {
			kind += " " + c.Args[0]
		}
		if byKind[kind] = append(byKind[kind], c); len(byKind[kind]) == 1 {
			kinds = append(kinds, kind)
		}
	}
	for _, kind := range kinds {
		ran, began := byKind[kind], commands[0].Start
		last := slices.MaxFunc(ran, func(a, b sim.Command) int { return cmp.Compare(a.End, b.End) })
		lines = append(lines, fmt.Sprintf("%4d %s, from %s to %s", len(ran), kind, short(time.Duration(ran[0].Start-began)), short(time.Duration(last.End-began))))
	}
	return lines
}

func (r row) judge(finding, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	line := fmt.Sprintf("%s; target %s", finding, target)
	fmt.Printf("  %-6s  %s\n", verdict, line)
	verdicts = append(verdicts, fmt.Sprintf("  %-6s  %s: %s (%s)", verdict, r.name, line, r.label))
}

// faster judges that sledctl is at least so many times as fast as its rival.
func (r row) faster(ours times, rival string, theirs times, target float64) {
	got := ratio(theirs.median(), ours.median())
	r.judge(fmt.Sprintf("sledctl %s, %s %s: %.2fx as fast", ours, rival, theirs, got), fmt.Sprintf("%gx", target), got >= target)
}

// within judges that sledctl takes at most so many times as long as something else.
func (r row) within(ours times, other string, theirs time.Duration, target float64) {
	got := ratio(ours.median(), theirs)
	r.judge(fmt.Sprintf("sledctl %s, %s %s: %.2fx as long", ours, other, short(theirs), got), fmt.Sprintf("at most %gx", target), got <= target)
}

// under judges a median against a limit.
func (r row) under(what string, took times, limit time.Duration) {
	r.judge(fmt.Sprintf("%s %s: %.2fx the limit", what, took, ratio(took.median(), limit)), limit.String(), took.median() <= limit)
}

// atMost judges the highest of some counts of host commands.
func (r row) atMost(counts []int, limit int) {
	r.judge(fmt.Sprintf("%d to %d host commands", slices.Min(counts), slices.Max(counts)), fmt.Sprint("at most ", limit), slices.Max(counts) <= limit)
}

// alternate measures two sides n times each, changing which goes first.
func alternate(n int, ours, theirs func(repeat int) times) (ourTimes, theirTimes times) {
	for repeat := range n {
		if repeat%2 == 0 {
			ourTimes = append(ourTimes, ours(repeat)...)
		}
		theirTimes = append(theirTimes, theirs(repeat)...)
		if repeat%2 == 1 {
			ourTimes = append(ourTimes, ours(repeat)...)
		}
	}
	return ourTimes, theirTimes
}
