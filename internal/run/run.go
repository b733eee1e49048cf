// Package run starts the host's commands: with a fixed environment, in a process group of their own, under a
// deadline, and reported with secrets masked. It knows nothing of what a command means, and never retries one.
package run

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"
)

// Grace is how long a killed command, or a daemon that inherited a finished command's output, is waited for.
const Grace = time.Second

// Timeouts are the deadlines of each Class. A zero one takes its default.
type Timeouts struct{ Query, Change, Install time.Duration }

// DefaultTimeouts apply unless the settings say otherwise.
var DefaultTimeouts = Timeouts{Query: 15 * time.Second, Change: 2 * time.Minute, Install: 30 * time.Minute}

// withDefaults fills the timeouts that are not positive: nothing runs without a deadline.
func (t Timeouts) withDefaults() Timeouts {
	return Timeouts{
		Query:   positiveOr(t.Query, DefaultTimeouts.Query),
		Change:  positiveOr(t.Change, DefaultTimeouts.Change),
		Install: positiveOr(t.Install, DefaultTimeouts.Install),
	}
}

func positiveOr(d, fallback time.Duration) time.Duration {
	if d > 0 {
		return d
	}
	return fallback
}

// Class says how long a command may take and whether it alters the host.
type Class int

// Change and Install alter the host; Query does not.
const (
	Query Class = iota
	Change
	Install
)

// Command is one invocation of a tool.
type Command struct {
	Tool    string // looked up on the tool path, or absolute
	Args    []string
	Stdin   string
	Class   Class
	Timeout time.Duration // overrides the class's
	// Env holds NAME=VALUE for variables beyond the fixed ones.
	Env []string
	// SecretStdin keeps Stdin out of reports, and masks it in errors.
	SecretStdin bool
	// ComplainsOnStdout adds the end of stdout to a failure.
	ComplainsOnStdout bool
	// Shown stands for Args and Stdin in reports and errors, where those are a script that nobody wants to read.
	Shown []string
	// Lines is given each line of stdout, which is then not kept: without its newline, valid only during the call,
	// and never after Run has returned. Its error kills the command, and becomes the failure's cause.
	Lines func(line []byte) error
}

// String returns the command line, quoted for a shell.
func (c Command) String() string {
	return shellquote.Join(append([]string{c.Tool}, c.Args...)...)
}

// Output is what a command printed. Secrets are not masked.
type Output struct{ Stdout, Stderr string }

// Runner runs commands. It is safe for concurrent use.
type Runner struct {
	dirs     []string
	timeouts Timeouts
	// running is held for reading by each Run.
	running sync.RWMutex
	closed  context.Context
	close   context.CancelFunc
}

// New returns a Runner that finds tools on toolPath, a PATH-style list. Empty entries are ignored.
func New(toolPath string, timeouts Timeouts) *Runner {
	r := &Runner{timeouts: timeouts.withDefaults()}
	r.closed, r.close = context.WithCancel(context.Background())
	for _, dir := range filepath.SplitList(toolPath) {
		if abs, err := filepath.Abs(dir); dir != "" && err == nil {
			r.dirs = append(r.dirs, abs)
		}
	}
	return r
}

// Close kills the commands that are still running and waits for that, so that none outlives its deadline's keeper.
func (r *Runner) Close() {
	r.close()
	r.running.Lock()
	defer r.running.Unlock()
}

// Timeouts returns the deadlines in force.
func (r *Runner) Timeouts() Timeouts { return r.timeouts }

// Environment returns the fixed environment of every command, as NAME=VALUE.
func (r *Runner) Environment() []string {
	return []string{"PATH=" + r.toolPath(), "LC_ALL=C"}
}

func (r *Runner) toolPath() string { return strings.Join(r.dirs, string(filepath.ListSeparator)) }

// Find returns the file that Run would execute for tool, or ErrNoTool.
func (r *Runner) Find(tool string) (string, error) {
	if filepath.IsAbs(tool) {
		if _, err := exec.LookPath(tool); err != nil {
			return "", fmt.Errorf("%w: %s is not an executable file", ErrNoTool, tool)
		}
		return tool, nil
	}
	for _, dir := range r.dirs {
		if path, err := exec.LookPath(filepath.Join(dir, tool)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%w: no %s on tool_path (%s)", ErrNoTool, tool, r.toolPath())
}

// Run runs c and returns its output, also when it fails. Any error is an *Error.
//
// At the deadline, or when ctx ends, the command's whole process group is killed. Run returns within Grace of that
// even if a process is stuck in the kernel. The command inherits the descriptors that lack close-on-exec.
func (r *Runner) Run(ctx context.Context, c Command) (Output, error) {
	r.running.RLock()
	defer r.running.RUnlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.closed, cancel)()
	if r.closed.Err() != nil {
		cancel()
	}
	return r.supervise(ctx, c, func(ctx context.Context, path string) (Output, error) {
		var stdout, stderr buffer
		ctx, kill := context.WithCancel(ctx)
		defer kill()
		lines := lineWriter{take: c.Lines, kill: kill}
		cmd := exec.CommandContext(ctx, path, c.Args...)
		cmd.Env = append(r.Environment(), c.Env...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if c.Lines != nil {
			cmd.Stdout = &lines
		}
		if c.Stdin != "" {
			cmd.Stdin = strings.NewReader(c.Stdin)
		}
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		// An answer is read to its end, however busy this process is; await bounds that.
		if c.Class != Query {
			cmd.WaitDelay = Grace
		}

		_, err := await(ctx, func() (Output, error) { return Output{}, cmd.Run() })
		return Output{Stdout: stdout.String(), Stderr: stderr.String()}, lines.finish(err)
	})
}

// Delegate treats call, a library's own way of running c, as Run would c: it obeys dry runs, is reported, and gives
// an *Error. The library's process cannot be killed from here, so when ctx ends it is left to finish.
func (r *Runner) Delegate(ctx context.Context, c Command, call func() (Output, error)) (Output, error) {
	return r.supervise(ctx, c, func(ctx context.Context, _ string) (Output, error) { return await(ctx, call) })
}

func (r *Runner) supervise(ctx context.Context, c Command, execute func(ctx context.Context, path string) (Output, error)) (Output, error) {
	if err := ctx.Err(); err != nil {
		return Output{}, NewError(ctx, c, Output{}, interruption(err, 0))
	}
	if c.Class != Query && IsDryRun(ctx) {
		report(ctx, c, Output{}, 0, 0)
		return Output{}, nil
	}
	path, err := r.Find(c.Tool)
	if err != nil {
		return Output{}, NewError(ctx, c, Output{}, err)
	}

	reportStart(ctx, c)
	start := time.Now()
	limited, cancel := context.WithTimeout(ctx, r.timeout(c))
	defer cancel()
	out, err := execute(limited, path)
	took := time.Since(start)
	// ErrWaitDelay is exit 0 with the output still open, as a daemon that the command started may keep it.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		report(ctx, c, out, 0, took)
		return out, nil
	}
	if cause := limited.Err(); cause != nil {
		err = interruption(cause, took)
	} else if took >= r.timeout(c) { // a library's own timer may be served before ours
		err = interruption(context.DeadlineExceeded, took)
	}
	failure := NewError(ctx, c, out, err)
	report(ctx, c, out, failure.Exit, took)
	return out, failure
}

func (r *Runner) timeout(c Command) time.Duration {
	switch c.Class {
	case Change:
		return positiveOr(c.Timeout, r.timeouts.Change)
	case Install:
		return positiveOr(c.Timeout, r.timeouts.Install)
	default:
		return positiveOr(c.Timeout, r.timeouts.Query)
	}
}

// await returns what call does, unless call is still going Grace after ctx ended.
func await(ctx context.Context, call func() (Output, error)) (Output, error) {
	var (
		out  Output
		err  error
		done = make(chan struct{})
	)
	go func() {
		defer close(done)
		out, err = call()
	}()
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(Grace):
			return Output{}, ctx.Err()
		}
	}
	return out, err
}

// buffer can be read while a command that was given up on still writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
