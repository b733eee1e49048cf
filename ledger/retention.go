package ledger

import (
	"bytes"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// DefaultHistoryLimit is how many events of each kind are kept unless Options say otherwise.
const DefaultHistoryLimit = 5000

const (
	// Each kind may take this many bytes for each event of the limit, and
	// minHistoryBytes however low the limit.
	historyBytesPerEvent = 512
	minHistoryBytes      = 1 << 20
	// repeatLimit is how often the same event is kept.
	repeatLimit = 20
	// zoneShare is the part of each kind's limit that one zone may take.
	zoneShare = 5
)

// topic is what retention needs to know of an event.
type topic struct {
	kind, zone []byte
	// source is the same for a zone's events of one kind, and gist for an event's repeats.
	source, gist uint64
}

// topicOf does not decode the event, which for a whole history would take longer
// than the write that needs it.
func topicOf(body []byte) topic {
	t := topic{kind: between(body, `,"kind":"`, `"`), zone: between(body, `,"zone":"`, `"`)}
	t.source = xxhash.Sum64(t.kind) ^ xxhash.Sum64(t.zone)<<1
	t.gist = xxhash.Sum64(between(body, `,"kind":`, `,"exit":`)) // who, the zone and the text lie between
	return t
}

// between is safe on JSON, where a string holds no bare quote.
func between(body []byte, start, end string) []byte {
	_, rest, _ := bytes.Cut(body, []byte(start))
	found, _, _ := bytes.Cut(rest, []byte(end))
	return found
}

// allowance is what the kept events of one kind take.
type allowance struct{ events, bytes int }

// trimmed drops the oldest events that are over a limit. Each kind has limits of
// its own, so that commands never push out requests. A record's last request stays.
func (h *history) trimmed(limit int, records table[Record]) *history {
	var requests, outcomes, others allowance
	ofSource, ofGist := map[uint64]int{}, make(map[uint64]int, len(h.events))
	kept := make([]storedEvent, 0, len(h.events))
	for _, e := range slices.Backward(h.events) {
		var used *allowance
		switch EventKind(e.kind) {
		case Request:
			used = &requests
		case Outcome:
			used = &outcomes
		default:
			used = &others
		}
		if ofGist[e.gist]++; ofGist[e.gist] > repeatLimit {
			continue
		}
		ofSource[e.source]++
		newer := ofSource[e.source] - 1
		if len(e.zone) > 0 && newer >= max(limit/zoneShare, repeatLimit) {
			continue
		}
		if isLastRequest := used == &requests && newer == 0 && records[string(e.zone)] != nil; !isLastRequest {
			used.events, used.bytes = used.events+1, used.bytes+len(e.sealed)
			if used.events > limit || used.bytes > minHistoryBytes && used.bytes/historyBytesPerEvent >= limit {
				continue
			}
		}
		kept = append(kept, e)
	}
	slices.Reverse(kept)
	return &history{events: kept}
}
