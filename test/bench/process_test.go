package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// patience ends a run that hangs.
const patience = 20 * time.Minute

// outcome is what a process took and printed.
type outcome struct {
	took time.Duration
	// peak is its own highest resident size, without its children's.
	peak mebibytes
	// cpu is its own CPU time too, in the kernel's ticks.
	cpu    time.Duration
	output string
}

// process is a program being timed, from before its fork until its exit.
type process struct {
	rig *rig.Rig
	cmd *exec.Cmd
	// end waits for the exit. Any code but 0 is an error.
	end func() (outcome, error)
}

// wait ends the benchmark unless the program exits 0.
func (p process) wait() outcome {
	p.rig.T.Helper()
	result, err := p.end()
	p.rig.Must(err)
	return result
}

// start runs a program with nothing in its environment but the way to a sandbox and its commands.
func start(r *rig.Rig, program string, args ...string) process {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), patience)
	var output strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = r.Dir, &output, &output, time.Minute
	cmd.Env = []string{"SLEDCTL_CONFIG=" + sim.ConfigPath(r.Dir), "PATH=" + testhost.ToolPath(r.Dir) + ":" + testhost.HostPath()}
	var (
		result   outcome
		err      error
		watchers sync.WaitGroup
	)
	r.T.Cleanup(watchers.Wait)
	began := time.Now()
	if err := cmd.Start(); err != nil {
		cancel()
		r.T.Fatal(err)
	}
	watchers.Go(func() {
		defer cancel()
		err = cmd.Wait()
		result.took, result.output = time.Since(began), output.String()
	})
	watchers.Go(func() { result.peak, result.cpu = watch(ctx, cmd.Process.Pid) })
	return process{r, cmd, func() (outcome, error) {
		const shown = 2000
		if watchers.Wait(); err == nil {
			return result, nil
		}
		text := result.output
		if len(text) > 2*shown {
			text = text[:shown] + "\n...\n" + text[len(text)-shown:]
		}
		return result, fmt.Errorf("%s: %w\n%s", cmd, err, text)
	}}
}

func sledctl(r *rig.Rig, args ...string) outcome {
	r.T.Helper()
	return start(r, r.Binary, args...).wait()
}

func (p process) terminate() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // wait reports an earlier end
	p.wait()
}

// watch samples the kernel's high-water mark and CPU time, so it can miss only what the last moments add. The figure that wait4
// gives would not do: it includes the children, and on Linux the size of this process, from which the program forked.
func watch(ctx context.Context, pid int) (peak mebibytes, cpu time.Duration) {
	began := time.Now()
	for {
		select {
		case <-ctx.Done():
			return peak, cpu
		case <-time.After(max(2*time.Millisecond, time.Since(began)/100)):
			own, _, _ := cpuTime(pid) // 0 once it has ended
			peak, cpu = max(peak, memory(pid, "VmHWM")), max(cpu, own)
		}
	}
}

// memory reads a size in /proc/PID/status. It is 0 once the process has ended.
func memory(pid int, field string) mebibytes {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return mebibytes(kibibytes / 1024)
}

// cpuTime returns the user and system time of a process, and that of the children it has waited for.
func cpuTime(pid int) (own, children time.Duration, err error) {
	const tick, firstTime = 10 * time.Millisecond, 11
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0, err
	}
	_, afterName, _ := strings.Cut(string(stat), ") ")
	fields := strings.Fields(afterName)
	var spent [4]time.Duration
	_, err = fmt.Sscan(strings.Join(fields[min(firstTime, len(fields)):], " "), &spent[0], &spent[1], &spent[2], &spent[3])
	return (spent[0] + spent[1]) * tick, (spent[2] + spent[3]) * tick, err
}
