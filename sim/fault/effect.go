package fault

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const hangPoll = 20 * time.Millisecond

// Result is what a command printed, and its exit code.
type Result struct {
	Stdout, Stderr []byte
	Exit           int
}

// Apply runs the command, act, under the fault's effect.
func (f Firing) Apply(dir string, act func() Result) Result {
	switch f.Effect {
	case Fail:
		if f.After {
			act()
		}
		return f.ending(nil)
	case Truncate:
		lines := slices.Collect(bytes.Lines(act().Stdout))
		return f.ending(bytes.Join(lines[:min(f.Lines, len(lines))], nil))
	case Slow:
		return f.around(act, func() { time.Sleep(f.Delay) })
	case Hang:
		return f.around(act, func() { f.hang(dir) })
	case KillCaller:
		return f.around(act, f.killCaller)
	default:
		return act()
	}
}

func (f Firing) ending(stdout []byte) Result {
	result := Result{Stdout: stdout, Exit: f.Exit}
	if f.Stderr != "" {
		result.Stderr = []byte(strings.TrimSuffix(f.Stderr, "\n") + "\n")
	}
	return result
}

func (f Firing) around(act func() Result, effect func()) Result {
	if f.After {
		defer effect()
	} else {
		effect()
	}
	return act()
}

func (f Firing) hang(dir string) {
	for ; ; time.Sleep(hangPoll) {
		t, err := load(dir)
		if err != nil || t.LastID == 0 {
			die() // the sandbox is gone, and acting would make part of it again
		}
		if !slices.ContainsFunc(t.Faults, func(a Armed) bool { return a.ID == f.ID }) {
			return
		}
	}
}

func (f Firing) killCaller() {
	if os.Getppid() == f.caller {
		_ = unix.Kill(f.caller, unix.SIGKILL)
	}
	if !f.Survive {
		die()
	}
	time.Sleep(f.Delay)
}

func die() {
	_ = unix.Kill(os.Getpid(), unix.SIGKILL)
	time.Sleep(time.Minute) // until the signal lands
}
