package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// maxEventText bounds each string of an event.
const maxEventText = 4096

// storedEvent's word is random. It identifies the event on every copy, whatever
// its number there.
type storedEvent struct {
	seq uint64
	sealed
	*topic
}

func newStoredEvent(seq uint64, value sealed) storedEvent {
	return storedEvent{seq, value, new(topicOf(value.body()))}
}

func (e storedEvent) decode() (event Event, err error) {
	if err := json.Unmarshal(e.body(), &event); err != nil {
		return Event{}, fmt.Errorf("%w: event %d: %w", ErrUnusable, e.seq, err)
	}
	event.Seq = e.seq
	return event, nil
}

// history is in order of seq, and never changes.
type history struct {
	events []storedEvent
	// torn marks what was saved from a damaged history.
	torn bool
}

// History returns the events of all copies, oldest first, leaving out any that
// are damaged on every copy.
func (l *Ledger) History(ctx context.Context) ([]Event, error) {
	v, err := l.current(ctx, readAll)
	if err != nil {
		return nil, err
	}
	all := v.history().trimmed(l.options.HistoryLimit, shown(v.sides).records)
	events := make([]Event, len(all.events))
	for i, e := range all.events {
		if events[i], err = e.decode(); err != nil {
			return nil, err
		}
	}
	return events, nil
}

// LastRequest returns the latest request about a zone or set. The history keeps
// that for as long as the record exists.
func (l *Ledger) LastRequest(ctx context.Context, name string) (Event, bool, error) {
	v, err := l.current(ctx, readAll)
	if err != nil {
		return Event{}, false, err
	}
	for _, e := range slices.Backward(v.history().events) {
		if string(e.zone) == name && EventKind(e.kind) == Request {
			event, err := e.decode()
			return event, err == nil, err
		}
	}
	return Event{}, false, nil
}

func (v *view) history() *history {
	all := v.sides[0].content.history
	for _, s := range v.sides[1:] {
		all = all.union(s.content.history)
	}
	return all
}

// encodeEvent returns an event that has no number yet.
func encodeEvent(e Event) (storedEvent, error) {
	e.Seq = 0
	e.Who, e.Zone, e.Text, e.Stderr = shorten(e.Who), shorten(e.Zone), shorten(e.Text), shorten(e.Stderr)
	body, err := json.Marshal(e)
	if err != nil {
		return storedEvent{}, fmt.Errorf("cannot record an event: %w", err)
	}
	return storedEvent{sealed: seal(historyBucket, "", rand.Uint64(), body)}, nil
}

// shorten keeps both ends, since a command's last words tend to be the cause.
func shorten(text string) string {
	const gap = " [...] "
	if len(text) <= maxEventText {
		return text
	}
	keep := (maxEventText - len(gap)) / 2
	return strings.ToValidUTF8(text[:keep]+gap+text[len(text)-keep:], "")
}

func eventKey(seq uint64) []byte { return stored.AppendUint64(nil, seq) }

func compareSeq(a, b storedEvent) int { return cmp.Compare(a.seq, b.seq) }

func sameEvent(a, b storedEvent) bool { return a.sum() == b.sum() }

// appended numbers more after the last event.
func (h *history) appended(more []storedEvent) *history {
	var seq uint64
	if len(h.events) > 0 {
		seq = h.events[len(h.events)-1].seq
	}
	events := append(make([]storedEvent, 0, len(h.events)+len(more)), h.events...)
	for _, e := range more {
		seq++
		events = append(events, newStoredEvent(seq, seal(historyBucket, string(eventKey(seq)), e.word(), e.body())))
	}
	return &history{events: events}
}

// union adds what only other holds. An event keeps its number if that is free;
// from the first that clashes, the rest follow h's own in their order.
func (h *history) union(other *history) *history {
	known := make(map[uint64]bool, len(h.events))
	for _, e := range h.events {
		known[e.word()] = true
	}
	var fitting, displaced []storedEvent
	for _, e := range other.events {
		if known[e.word()] {
			continue
		}
		if _, taken := slices.BinarySearchFunc(h.events, e, compareSeq); taken || len(displaced) > 0 {
			displaced = append(displaced, e)
		} else {
			fitting = append(fitting, e)
		}
	}
	events := slices.Concat(h.events, fitting)
	slices.SortFunc(events, compareSeq)
	return (&history{events: events}).appended(displaced)
}

func (h *history) total() (sum uint64) {
	for _, e := range h.events {
		sum += e.sum()
	}
	return sum
}
