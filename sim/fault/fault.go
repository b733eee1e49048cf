// Package fault keeps a sandbox's armed faults, decides which command sets one
// off, and applies its effect. It knows nothing of what the commands do.
package fault

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

// Effect is what a fault does to a command.
type Effect string

// The effects.
const (
	// Fail prints Stderr and exits with Exit.
	Fail Effect = "fail"
	// Hang blocks until the faults are cleared, then carries on.
	Hang Effect = "hang"
	// Slow waits for Delay.
	Slow Effect = "slow"
	// Truncate keeps the first Lines lines of output, prints Stderr and exits with Exit.
	Truncate Effect = "truncate"
	// KillCaller sends SIGKILL to the command's parent, and to the command unless Survive.
	KillCaller Effect = "kill-caller"
)

// Fault makes chosen commands misbehave. A command must meet every condition that is set.
type Fault struct {
	// Tool is the command's name.
	Tool string
	// Match is a substring of the arguments, joined by spaces, or of a batch.
	Match string
	// ChangingOnly passes over commands that only read.
	ChangingOnly bool
	// Caller starts the name of the command's parent process, as Linux's /proc
	// has it. For KillCaller it is "sledctl" unless set, so no shell or test is hit.
	Caller string
	// Nth passes over the first Nth-1 commands that meet the conditions.
	Nth int
	// Times is how often it fires. 0 is until cleared, but once with Nth or KillCaller.
	Times int

	Effect Effect
	// After lets the command act before the effect.
	After bool
	// Stderr and Exit are for Fail (by default a message, and 1) and Truncate.
	Stderr string
	Exit   int
	// Lines is for Truncate.
	Lines int
	// Delay is for Slow, and is how long a command that survives its caller
	// lingers (by default 200 ms) before it goes on.
	Delay time.Duration
	// Survive lets the command outlive the caller it killed, holding the descriptors it inherited.
	Survive bool
}

// ID names an armed fault. The first is 1, and none is used twice.
type ID int

// Armed is a fault with its counts.
type Armed struct {
	Fault
	ID ID
	// Seen counts the commands that met its conditions, Fired those it acted on.
	Seen, Fired int
}

// Command is what a fault's conditions look at.
type Command struct {
	Tool     string
	Args     []string
	Batch    string
	Changing bool
}

type table struct {
	LastID ID
	Faults []Armed
}

func tablePath(dir string) string { return tool.StatePath(dir, "faults.json") }

func load(dir string) (table, error) { return tool.Load[table](tablePath(dir)) }

func (f Fault) withDefaults() (Fault, error) {
	if min(f.Nth, f.Times, f.Lines, f.Exit) < 0 || f.Delay < 0 || f.Exit > 255 {
		return f, errors.New("a fault's counts and delay cannot be negative, and its exit code is 0 to 255")
	}
	if f.Times == 0 && (f.Nth > 0 || f.Effect == KillCaller) {
		f.Times = 1
	}
	switch f.Effect {
	case Fail:
		f.Exit = max(f.Exit, 1)
		if f.Stderr == "" {
			f.Stderr = "sledsim: injected fault"
		}
	case KillCaller:
		if f.Caller == "" {
			f.Caller = "sledctl"
		}
		if f.Delay == 0 {
			f.Delay = 200 * time.Millisecond
		}
	case Hang, Slow, Truncate:
	default:
		return f, fmt.Errorf("a fault's effect is fail, hang, slow, truncate or kill-caller, not %q", f.Effect)
	}
	return f, nil
}

// Add arms a fault.
func Add(dir string, f Fault) (id ID, err error) {
	if f, err = f.withDefaults(); err != nil {
		return 0, err
	}
	err = tool.Update(tablePath(dir), func(t *table) error {
		t.LastID++
		id = t.LastID
		t.Faults = append(t.Faults, Armed{Fault: f, ID: id})
		return nil
	})
	return id, err
}

// List returns the faults, spent ones too, oldest first.
func List(dir string) ([]Armed, error) {
	t, err := load(dir)
	return t.Faults, err
}

// Clear removes the given faults, or all. A command that hangs on one carries on.
func Clear(dir string, only ...ID) error {
	return tool.Update(tablePath(dir), func(t *table) error {
		t.Faults = slices.DeleteFunc(t.Faults, func(a Armed) bool { return len(only) == 0 || slices.Contains(only, a.ID) })
		return nil
	})
}

// Firing is a fault that this process set off. The zero value has no effect.
type Firing struct {
	Armed
	// caller is the process whose name was checked. If it has died since, the
	// parent is whichever process adopts orphans, which must not be killed.
	caller int
}

// Trigger counts this process's command against the faults, and returns the one that fires.
func Trigger(dir string, command Command) (Firing, error) {
	firing := Firing{caller: os.Getppid()}
	watches := func(a Armed) bool { return a.watches(command, firing.caller) }
	if faults, err := List(dir); err != nil || !slices.ContainsFunc(faults, watches) {
		return firing, err
	}
	err := tool.Update(tablePath(dir), func(t *table) error {
		for i := range t.Faults {
			armed := &t.Faults[i]
			if !watches(*armed) {
				continue
			}
			armed.Seen++
			if armed.Seen >= armed.Nth && firing.ID == 0 {
				armed.Fired++
				firing.Armed = *armed
			}
		}
		return nil
	})
	return firing, err
}

func (a Armed) watches(command Command, caller int) bool {
	spent := a.Times > 0 && a.Fired >= a.Times
	return !spent &&
		(a.Tool == "" || a.Tool == command.Tool) &&
		(command.Changing || !a.ChangingOnly) &&
		(strings.Contains(strings.Join(command.Args, " "), a.Match) || strings.Contains(command.Batch, a.Match)) &&
		(a.Caller == "" || processIsNamed(caller, a.Caller))
}

func processIsNamed(pid int, prefix string) bool {
	name, err := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return err == nil && pid > 1 && strings.HasPrefix(string(name), prefix)
}
