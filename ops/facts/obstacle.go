package facts

import (
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/sledctl/sledctl/internal/names"
)

// Need is a kind of thing that a zone can wait for.
type Need string

// The named waits.
const (
	NeedLedger     Need = "ledger"
	NeedHost       Need = "host"
	NeedPool       Need = "pool"
	NeedKey        Need = "key"
	NeedMount      Need = "mount"
	NeedDataset    Need = "dataset"
	NeedLink       Need = "link"
	NeedPath       Need = "path"
	NeedImage      Need = "image"
	NeedSource     Need = "source"
	NeedBrand      Need = "brand"
	NeedBaseline   Need = "baseline"
	NeedClock      Need = "clock"
	NeedDependency Need = "dependency"
	NeedService    Need = "service"
	NeedAddress    Need = "address"
	NeedRepository Need = "repository"
	NeedReady      Need = "ready"
	NeedIdle       Need = "busy"
	NeedLock       Need = "lock"
)

// Needs lists every Need.
var Needs = []Need{
	NeedLedger, NeedHost, NeedPool, NeedKey, NeedMount, NeedDataset, NeedLink, NeedPath,
	NeedImage, NeedSource, NeedBrand, NeedBaseline, NeedClock, NeedDependency, NeedService, NeedIdle, NeedLock,
	NeedAddress, NeedRepository, NeedReady,
}

// IsStartup reports whether the need is one that a booted zone meets by itself, within timeouts.service.
func (n Need) IsStartup() bool { return n == NeedService || n == NeedReady }

// Check is one need of one zone.
type Check struct {
	Need    Need   `json:"need"`
	Subject string `json:"subject"`
}

// ObstacleKind says what is to be done about an obstacle.
type ObstacleKind int

const (
	// Unread means that the facts in Watch must be read before there is an answer.
	Unread ObstacleKind = iota + 1
	// Unplanned means that nothing more can be planned until the steps so far are done.
	Unplanned
	// Unmet means that a need is waited for.
	Unmet
	// Unsafe means that sledctl refuses to go on.
	Unsafe
	// Broken means that something went wrong.
	Broken
)

// Outlook says how a wait can end.
type Outlook int

const (
	// Open means that the need may be met at any time, or never.
	Open Outlook = iota
	// InProgress means that work that is under way meets it, so it is always waited for.
	InProgress
	// NeedsOperator means that only a person can meet it.
	NeedsOperator
)

// Obstacle is why a zone cannot go further. Functions return nil for none.
type Obstacle struct {
	Kind ObstacleKind
	// Reason says why in one line, Advice what to type, Detail the evidence.
	Reason, Advice, Detail string
	// Cause is the reason at the root of a chain of dependencies.
	Cause string

	// Need is what is waited for, and Watch the facts that would show it.
	Need    Need
	Watch   Kind
	Outlook Outlook
	// Service is the one that a wait or a failure concerns.
	Service names.FMRI
	// InBrandLogs marks a failure whose cause the brand may have logged.
	InBrandLogs bool
}

// Wait is an unmet need.
func Wait(need Need, watch Kind, format string, args ...any) *Obstacle {
	return &Obstacle{Kind: Unmet, Need: need, Watch: watch, Reason: fmt.Sprintf(format, args...)}
}

// Fail is something that went wrong.
func Fail(format string, args ...any) *Obstacle {
	return &Obstacle{Kind: Broken, Reason: fmt.Sprintf(format, args...)}
}

// Refuse is a halt for safety's sake.
func Refuse(format string, args ...any) *Obstacle {
	return &Obstacle{Kind: Unsafe, Reason: fmt.Sprintf(format, args...)}
}

// Replan ends a plan at the steps that it has so far.
func Replan() *Obstacle { return &Obstacle{Kind: Unplanned} }

// Advise sets what to type.
func (o *Obstacle) Advise(format string, args ...any) *Obstacle {
	o.Advice = fmt.Sprintf(format, args...)
	return o
}

// Expect sets how the wait can end.
func (o *Obstacle) Expect(outlook Outlook) *Obstacle {
	o.Outlook = outlook
	return o
}

// Is reports whether there is an obstacle of that kind.
func (o *Obstacle) Is(kind ObstacleKind) bool { return o != nil && o.Kind == kind }

// Awaits reports whether there is a wait for that need.
func (o *Obstacle) Awaits(need Need) bool { return o != nil && o.Need == need }

// First returns the first obstacle that the checks find, and runs none after it.
func First(checks ...func() *Obstacle) *Obstacle {
	for _, check := range checks {
		if o := check(); o != nil {
			return o
		}
	}
	return nil
}

// Conflict is the refusal to use a name that something else holds.
func Conflict(kind, name string) *Obstacle {
	return Refuse("%s %s exists and does not carry this record's tag, so it is left alone", kind, name).
		Advise("take it in with sledctl adopt, or remove or rename it")
}

// MayAdd objects unless the command may add intent for the zone.
func (f *Zone) MayAdd(what string) *Obstacle {
	if f.World.Ledger.Forked {
		return Forked(what + " while the ledger is forked")
	}
	return f.MayMake(what)
}

// MayMake objects unless the command may make a dataset that is to hold the zone's state.
func (f *Zone) MayMake(what string) *Obstacle {
	if f.World.Doubted && f.Mode.Actor != Operator {
		return Wait(NeedLedger, 0, "%s while a copy of the ledger is away, as the copy that is here may be old", what).
			Advise("bring the other M.2 back, or go on without it: sledctl replay --alone")
	}
	return nil
}

// Forked is a wait for a fork of the ledger to be decided.
func Forked(reason string) *Obstacle {
	return Wait(NeedLedger, 0, "%s", reason).Expect(NeedsOperator).Advise("sledctl ledger status")
}

// Quote makes a name safe to paste into a shell; a set's has a $ in it.
func Quote(name string) string {
	if strings.Contains(name, "$") && !strings.Contains(name, "'") {
		return "'" + name + "'"
	}
	return shellquote.Join(name)
}

// OneLine keeps a reason short; the whole text belongs in the detail.
func OneLine(text string) string {
	const longest = 400
	if text = strings.Join(strings.Fields(text), " "); len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}
