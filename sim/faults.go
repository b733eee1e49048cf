package sim

import (
	"fmt"
	"slices"

	"github.com/sledctl/sledctl/sim/fault"
)

// Fault makes chosen commands misbehave.
type Fault = fault.Fault

// Effect is what a Fault does.
type Effect = fault.Effect

// FaultID names a fault that was added.
type FaultID = fault.ID

// The effects a Fault can have.
const (
	Fail       = fault.Fail
	Hang       = fault.Hang
	Slow       = fault.Slow
	Truncate   = fault.Truncate
	KillCaller = fault.KillCaller
)

// AddFault arms a fault. Of several that a command sets off, the oldest fires.
func AddFault(dir string, f Fault) (FaultID, error) {
	box, err := open(dir)
	if err != nil {
		return 0, err
	}
	if f.Tool != "" && !slices.Contains(toolNames, f.Tool) {
		return 0, fmt.Errorf("no tool is named %q", f.Tool)
	}
	return fault.Add(box.dir, f)
}

// Faults lists the faults added since ClearFaults, with how often each fired.
func Faults(dir string) ([]fault.Armed, error) {
	box, err := open(dir)
	if err != nil {
		return nil, err
	}
	return fault.List(box.dir)
}

// Fired says how often a fault has fired. Ask before ClearFaults, which forgets it.
func Fired(dir string, id FaultID) (int, error) {
	faults, err := Faults(dir)
	if err != nil {
		return 0, err
	}
	armed, found := find(faults, func(a fault.Armed) bool { return a.ID == id })
	if !found {
		return 0, fmt.Errorf("no fault has the id %d", id)
	}
	return armed.Fired, nil
}

// ClearFaults removes the given faults, or all. A command that hangs on one carries on.
func ClearFaults(dir string, only ...FaultID) error {
	return with(dir, func(b *sandbox) error { return fault.Clear(b.dir, only...) })
}
