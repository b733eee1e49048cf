package ledger

import (
	"context"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	// removedLimit is how many forgotten records' names are remembered.
	removedLimit = 8192
	// removedKey lies in the lineage bucket, before soleKey. A reader of format 1
	// takes only that bucket's last value, and would call a new bucket damage.
	removedKey = "removed"
)

// removals are hashes of the names of forgotten records, oldest first. No sum in
// the head covers them, since a writer of format 1 would not keep it.
type removals []uint64

func decodeRemovals(body []byte) removals {
	r := make(removals, len(body)/wordSize)
	for i := range r {
		r[i] = stored.Uint64(body[i*wordSize:])
	}
	return r
}

func (r removals) seal() sealed {
	var body []byte
	for _, hash := range r {
		body = stored.AppendUint64(body, hash)
	}
	return seal(lineageBucket, removedKey, 0, body)
}

// then returns a new list that ends with later, and has each name once.
func (r removals) then(later removals) removals {
	if len(later) == 0 {
		return r
	}
	again := make(map[uint64]bool, len(later))
	for _, hash := range later {
		again[hash] = true
	}
	all := append(slices.DeleteFunc(slices.Clone(r), func(hash uint64) bool { return again[hash] }), later...)
	return all[max(0, len(all)-removedLimit):]
}

// WasRemoved reports whether the last record of that name was removed or
// forgotten. It knows the last 8,192 such names, and any that the history has.
func (l *Ledger) WasRemoved(ctx context.Context, name string) (bool, error) {
	v, err := l.current(ctx, readAll)
	if err != nil {
		return false, err
	}
	if record := v.state.Records[name]; record != nil {
		return record.Want == Removed, nil
	}
	return name != "" && slices.ContainsFunc(v.sides, func(s side) bool {
		return slices.Contains(s.content.removed, xxhash.Sum64String(name)) ||
			slices.ContainsFunc(s.content.history.events, func(e storedEvent) bool { return string(e.zone) == name })
	}), nil
}
