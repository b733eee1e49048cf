package ops

import (
	"time"
)

// Event is something worth showing while a command works.
type Event struct {
	Kind EventKind
	// Zone is empty for what concerns the whole host.
	Zone string
	Text string
	Took time.Duration
	// Advice may come with WaitBegan.
	Advice string
	// Report comes with Settled.
	Report *ZoneReport
}

// EventKind tells events apart.
type EventKind int

// The kinds of event.
const (
	StepBegan EventKind = iota
	StepEnded
	StepFailed
	WaitBegan
	// Noted is a value that was set.
	Noted
	Warned
	CommandRan
	Settled
)
