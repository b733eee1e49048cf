package report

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
	// Cause may come with WaitBegan: the reason at the root of a chain of dependencies.
	Cause string
	// Done and Total come with Progressed, in bytes. Total is 0 if it is unknown.
	Done, Total int64
	// Report comes with Settled.
	Report *ZoneReport
	// Pool comes with PoolSettled.
	Pool *NewPool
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
	PoolSettled
	// Progressed is how far hashing or fetching a large image has come. Done reaching Total ends it.
	Progressed
)
