package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// countCommands runs sledctl with the command log on, and checks that it changes nothing.
func (f fleet) countCommands(args ...string) int {
	f.logged(func() { f.Unchanged(func() { sledctl(f.Rig, args...) }) })
	return len(f.Since(0))
}

// BenchmarkNothingToDo times status, replay and gc on fleets in which all is as recorded. The times include the
// simulated commands; the memory is sledctl's alone. An untimed run before the others counts the commands.
func BenchmarkNothingToDo(b *testing.B) {
	const memoryLimit mebibytes = 60
	timeLimits := map[int]time.Duration{100: 100 * time.Millisecond, 1000: 500 * time.Millisecond}
	eachSize(b, []int{10, 100, 1000}, func(b *testing.B, f fleet, size int) {
		row := newRow(b, "status, and replay and gc with nothing to do", noLatency)
		for _, command := range []string{"status", "replay", "gc"} {
			count := f.countCommands(command)
			c := f.repeat(repeats(b, 9), command)
			row.note(fmt.Sprintf("%s: %s, %s, %d commands", command, c.took, c.peak, count))
			if limit, ok := timeLimits[size]; ok {
				row.under(command, c.took, limit)
				atTen := fleetOf(b, 10).countCommands(command)
				row.judge(fmt.Sprintf("%s runs %d commands", command, count), fmt.Sprintf("%d, as at 10 zones", atTen), count == atTen)
			}
			if size == 1000 {
				row.judge(fmt.Sprintf("%s peaks at %s", command, c.peak), memoryLimit.String(), c.peak <= memoryLimit)
			}
		}
	})
}

// BenchmarkIdleFollow leaves `replay --follow` on 100 running zones. After 10 s to settle it is watched for 10 s a
// repeat. The CPU time is that of sledctl and of the commands it ran, over the whole watch, so that rare work counts.
// Memory is flat if the highest resident size of the second half is within a tenth of that of the first.
func BenchmarkIdleFollow(b *testing.B) {
	const period, pace = 10 * time.Second, 250 * time.Millisecond
	f := fleetOf(b, 100)
	follow := start(f.Rig, f.Binary, "replay", "--follow")
	pid := follow.cmd.Process.Pid
	time.Sleep(period)

	began := time.Now()
	ownBefore, childrenBefore, err := cpuTime(pid)
	must(b, err)
	sizes := make([]mebibytes, repeats(b, 4)*int(period/pace))
	for i := range sizes {
		time.Sleep(pace)
		sizes[i] = memory(pid, "VmRSS")
	}
	own, children, err := cpuTime(pid)
	must(b, err)
	watched := time.Since(began)
	follow.terminate()

	row := newRow(b, fmt.Sprintf("replay --follow on 100 zones, idle for %.0f s", watched.Seconds()), noLatency)
	ownShare, childShare := 100*ratio(own-ownBefore, watched), 100*ratio(children-childrenBefore, watched)
	row.judge(fmt.Sprintf("%.2f%% of a core: sledctl %.2f%%, its commands %.2f%%", ownShare+childShare, ownShare, childShare),
		"under 1%", ownShare+childShare < 1)
	early, late := slices.Max(sizes[:len(sizes)/2]), slices.Max(sizes[len(sizes)/2:])
	row.judge(fmt.Sprintf("%s, then %s: %.2fx", early, late, float64(late/early)), "flat, at most 1.1x", late <= 1.1*early)
}

// BenchmarkHelp times --help, and the process that a shell runs to complete a zone's name. They are so quick that a
// repeat is ten runs.
func BenchmarkHelp(b *testing.B) {
	const limit = 10 * time.Millisecond
	eachSize(b, []int{100, 1000}, func(b *testing.B, f fleet, _ int) {
		complete := []string{"__complete", "stop", "z4"}
		if offered := sledctl(f.Rig, complete...).output; !strings.Contains(offered, "z42\n") {
			b.Fatalf("completion does not offer z42:\n%s", offered)
		}
		row, runs := newRow(b, "help and completion", noLatency), 10*repeats(b, 5)
		row.under("--help", f.repeat(runs, "--help").took, limit)
		row.under("completion of a zone's name", f.repeat(runs, complete...).took, limit)
	})
}
