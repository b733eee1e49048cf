package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost"
)

// Killed is the Exit of a process that a signal ended.
const Killed = -1

// Result is one finished run.
type Result struct {
	Args           []string
	Exit           int
	Stdout, Stderr string

	rig *Rig
}

func (res Result) String() string {
	return fmt.Sprintf("%s: exit %d\n%s", strings.Join(res.Args, " "), res.Exit, res.Output())
}

// Output is both streams.
func (res Result) Output() string { return res.Stdout + res.Stderr }

// Exits ends the test unless the exit code is one of these.
func (res Result) Exits(codes ...int) Result {
	res.rig.T.Helper()
	if !slices.Contains(codes, res.Exit) {
		res.rig.T.Fatalf("want exit %v of %s", codes, res)
	}
	return res
}

// Says fails the test unless each text is in the output.
func (res Result) Says(texts ...string) Result {
	res.rig.T.Helper()
	for _, text := range texts {
		if !strings.Contains(res.Output(), text) {
			res.rig.T.Errorf("want %q in the output of %s", text, res)
		}
	}
	return res
}

// Report is what --json prints for status and for the changing commands.
type Report struct {
	Changed                    bool
	Generation                 uint64
	Zones, Sets                []ZoneReport
	Collected, Skipped, Leaked []Finding
	Warnings                   []string
	Error                      string
}

// ZoneReport is one of a report's zones or sets.
type ZoneReport struct {
	Name, Want, State, Reason, Pool string
	Outcome, Need, Advice, Detail   string
	Changed                         bool
	Set                             string
	Index                           int
	Root, Zonepath                  string
	Rollout                         string
	Revision                        uint64
	ImageChanged                    bool `json:"image_changed"`
	Labels, Links, Data             map[string]string
}

// Finding is something that gc came upon.
type Finding struct {
	Name, Reason string
	Bytes        uint64
}

// Decode reads the standard output of a run with --json.
func Decode[T any](res Result) (value T) {
	res.rig.T.Helper()
	if err := json.Unmarshal([]byte(res.Stdout), &value); err != nil {
		res.rig.T.Fatalf("%v, in the output of %s", err, res)
	}
	return value
}

// Report decodes a run with --json.
func (res Result) Report() Report {
	res.rig.T.Helper()
	return Decode[Report](res)
}

// Zone finds a zone or set that a run with --json must have reported.
func (res Result) Zone(name string) ZoneReport {
	res.rig.T.Helper()
	report := res.Report()
	for _, zone := range slices.Concat(report.Zones, report.Sets) {
		if zone.Name == name {
			return zone
		}
	}
	res.rig.T.Fatalf("no zone %s in the output of %s", name, res)
	return ZoneReport{}
}

// Run runs sledctl in the sandbox's folder. A stack trace, a data race or a run longer than Patience fails the test.
func (r *Rig) Run(args ...string) Result {
	r.T.Helper()
	return r.Start(args...).Wait()
}

// OK runs sledctl and ends the test unless it exits 0.
func (r *Rig) OK(args ...string) Result {
	r.T.Helper()
	return r.Run(args...).Exits(0)
}

// Status is what `sledctl status` says of one zone or set.
func (r *Rig) Status(name string) ZoneReport {
	r.T.Helper()
	return r.OK("status", "--json", name).Zone(name)
}

// Tool runs one of the sandbox's commands, which must succeed, and returns its standard output.
func (r *Rig) Tool(name string, args ...string) string {
	r.T.Helper()
	return r.StartProgram(sim.ToolPath(r.Dir, name), args...).Wait().Exits(0).Stdout
}

// Process is a program in the background. It is killed when the test ends.
type Process struct {
	rig            *Rig
	cmd            *exec.Cmd
	stdout, stderr sharedText
	done           chan struct{}
}

// Start runs sledctl in the background.
func (r *Rig) Start(args ...string) *Process {
	r.T.Helper()
	return r.StartProgram(r.Binary, args...)
}

// StartProgram runs any program with sledctl's environment, in which PATH starts with the sandbox's commands.
func (r *Rig) StartProgram(path string, args ...string) *Process {
	r.T.Helper()
	p := &Process{rig: r, cmd: exec.Command(path, args...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = r.Dir, &p.stdout, &p.stderr
	p.cmd.Env = slices.Concat([]string{
		"SLEDCTL_CONFIG=" + sim.ConfigPath(r.Dir),
		"PATH=" + testhost.ToolPath(r.Dir) + ":" + testhost.HostPath(),
	}, r.Env)
	if r.stdin != "" {
		p.cmd.Stdin = strings.NewReader(r.stdin)
	}
	r.Must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.done)
	}()
	r.known.started(r.T, p)
	return p
}

// Output is what the process has printed so far, on both streams.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Await waits until the process has printed the text.
func (p *Process) Await(text string) {
	p.rig.T.Helper()
	printed := false
	defer func() {
		if !printed {
			p.rig.T.Logf("it has printed:\n%s", p.Output())
		}
	}()
	p.rig.Until(fmt.Sprintf("%s to print %q", p.cmd, text), func() bool {
		exited := p.Exited()
		printed = strings.Contains(p.Output(), text)
		if exited && !printed {
			p.rig.T.Fatalf("want %q in the output of %s", text, p.Wait())
		}
		return printed
	})
}

// Signal sends a signal, unless the process has ended, and waits for the end.
func (p *Process) Signal(signal os.Signal) Result {
	p.rig.T.Helper()
	_ = p.cmd.Process.Signal(signal)
	return p.Wait()
}

func (p *Process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

var crashReport = regexp.MustCompile(`(?m)^(goroutine \d+ .*\[|WARNING: DATA RACE)`)

// Wait waits for the end. It may be called from any goroutine.
func (p *Process) Wait() Result {
	t := p.rig.T
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	select {
	case <-p.done:
	case <-ctx.Done():
		p.kill()
		t.Errorf("%s still ran after %s:\n%s", p.cmd, Patience, p.Output())
	}
	res := Result{
		Args: p.cmd.Args, Exit: p.cmd.ProcessState.ExitCode(),
		Stdout: p.stdout.String(), Stderr: p.stderr.String(), rig: p.rig,
	}
	if crashReport.MatchString(res.Stderr) {
		t.Errorf("a stack trace from %s", res)
	}
	return res
}

// sharedText can be read while a process writes it.
type sharedText struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *sharedText) Write(p []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(p)
}

func (s *sharedText) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}
