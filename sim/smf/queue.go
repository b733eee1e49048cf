package smf

import (
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

// instant is a time on the real clock, in nanoseconds since 1970.
type instant int64

const never instant = math.MaxInt64

func present() instant                        { return instant(time.Now().UnixNano()) }
func (t instant) add(d time.Duration) instant { return t + instant(d) }
func (t instant) time() time.Time             { return time.Unix(0, int64(t)) }

// span is a range that a delay is drawn from.
type span struct{ Min, Max time.Duration }

// timetable is how fast one boot goes.
type timetable struct {
	Boot, Door instant
	// Import is the time from boot until manifest-import is online.
	Import time.Duration
	// Lag is how late svc.startd sees a request; Step is how long a method runs.
	Lag, Step span
	// Draws counts the delays drawn, so that a command killed before it saved
	// is followed by one that draws the same.
	Seed, Draws uint64
}

// draw picks a delay: the middle of the span if there is no seed.
func (t *timetable) draw(s span) time.Duration {
	if t.Seed == 0 {
		return (s.Min + s.Max) / 2
	}
	t.Draws++
	return s.Min + time.Duration(rand.NewPCG(t.Seed, t.Draws).Uint64()%uint64(s.Max-s.Min+1))
}

// powerOn draws this boot's timetable and queues its first event.
func (s *system) powerOn(facts tool.Host, at instant) {
	const ms, us = time.Millisecond, time.Microsecond
	t := timetable{Boot: at, Seed: facts.Seed, Draws: uint64(crc32.ChecksumIEEE([]byte(s.Zone.Name)))<<32 + uint64(s.Boots)<<16}
	switch {
	case facts.Gimlet:
		t.Import, t.Lag, t.Step = 1300*ms, span{10 * ms, 40 * ms}, span{2 * ms, 6 * ms}
	case facts.Seed != 0:
		t.Import, t.Lag, t.Step = t.draw(span{10 * ms, 40 * ms}), span{ms, 15 * ms}, span{20 * us, 200 * us}
	default:
		// Not zero, so that events keep the order they have on a slow host.
		t.Import, t.Lag, t.Step = 100*us, span{us, us}, span{us / 10, us / 10}
	}
	t.Door = at.add(t.draw(span{t.Import / 50, t.Import / 8}))
	s.Timetable, s.now = t, at
	s.schedule(at.add(t.Import/5), event{Kind: eventEarlyImport})
}

type eventKind int

const (
	eventEarlyImport eventKind = iota
	eventImportStep
	eventLateProfiles
	// eventAdopt ends an instance's time in the state uninitialized.
	eventAdopt
	eventStarted
	eventStopped
	// The rest are requests. eventNotice is a change to general or general_ovr.
	eventNotice
	eventRefresh
	eventRestart
	eventClear
	eventMarkMaintenance
	eventMarkDegraded
)

type event struct {
	Due    instant
	Kind   eventKind
	Target name
	Step   importStep
}

// schedule queues e after every event that is due no later.
func (s *system) schedule(due instant, e event) {
	e.Due = due
	at := len(s.Queue)
	for at > 0 && s.Queue[at-1].Due > due {
		at--
	}
	s.Queue = slices.Insert(s.Queue, at, e)
}

// afterStep queues the end of something svc.startd has begun.
func (s *system) afterStep(kind eventKind, inst *instance) {
	s.schedule(s.now.add(s.Timetable.draw(s.Timetable.Step)), event{Kind: kind, Target: inst.name()})
}

// request leaves svc.startd a message. It reads them late, in order.
// Without it, svccfg takes a refresh's snapshot itself.
func (s *system) request(kind eventKind, inst *instance) {
	if s.offline {
		if kind == eventRefresh {
			inst.takeSnapshot()
		}
		return
	}
	s.LastRequest = max(s.LastRequest, s.now.add(s.Timetable.draw(s.Timetable.Lag)))
	s.schedule(s.LastRequest, event{Kind: kind, Target: inst.name()})
}

func (s *system) nextDue() instant {
	if len(s.Queue) == 0 {
		return never
	}
	return s.Queue[0].Due
}

// advance handles each event that is due by now, as of its own time.
func (s *system) advance(now instant) {
	for s.nextDue() <= now {
		e := s.Queue[0]
		s.Queue, s.now = s.Queue[1:], e.Due
		switch e.Kind {
		case eventEarlyImport:
			s.earlyImport()
		case eventImportStep:
			s.runImportStep(e.Step)
		case eventLateProfiles:
			s.lateProfiles()
		default:
			if inst := s.Repo.instance(e.Target); inst != nil {
				s.handle(e.Kind, inst)
			}
		}
		s.evaluate()
	}
	s.now = now
}
