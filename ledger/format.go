package ledger

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/cespare/xxhash/v2"
)

// Format is the latest version of the stored format, which docs/ledger.md
// describes. A ledger has the oldest version that can hold its records.
const Format = 2

const (
	headBucket    = "head"
	lineageBucket = "lineage"
	recordsBucket = "records"
	sharedBucket  = "shared"
	historyBucket = "history"
	// soleKey is the one key of the head and lineage buckets.
	soleKey = "value"

	wordSize = 8

	fileMode   = 0o600
	folderMode = 0o700
)

var stored = binary.BigEndian

// sealed is a stored value: a checksum, a word whose use depends on the bucket,
// and a body.
type sealed []byte

func seal(bucket, key string, word uint64, body []byte) sealed {
	value := make(sealed, 2*wordSize, 2*wordSize+len(body))
	stored.PutUint64(value[wordSize:], word)
	value = append(value, body...)
	stored.PutUint64(value, value.compute(bucket, []byte(key)))
	return value
}

func (s sealed) sum() uint64  { return stored.Uint64(s) }
func (s sealed) word() uint64 { return stored.Uint64(s[wordSize:]) }
func (s sealed) body() []byte { return s[2*wordSize:] }

func (s sealed) compute(bucket string, key []byte) uint64 {
	var digest xxhash.Digest
	digest.Reset()
	_, _ = digest.WriteString(bucket)
	_, _ = digest.Write(key)
	_, _ = digest.Write(s[wordSize:])
	return digest.Sum64()
}

func (s sealed) intact(bucket string, key []byte) bool {
	return len(s) >= 2*wordSize && s.sum() == s.compute(bucket, key)
}

// head describes a copy as a whole. Its word is the format version.
type head struct {
	ID         ID       `json:"id"`
	Host       HostKind `json:"host"`
	Generation uint64   `json:"generation"`
	// Writes counts commits, and so orders them without a clock.
	Writes uint64 `json:"writes"`
	// Copies lists the files; CopiesRevision counts the changes to the list.
	Copies         []string `json:"copies"`
	CopiesRevision uint64   `json:"copies_revision"`
	// Absorbed holds the marks of earlier contents that this one includes.
	Absorbed []uint64 `json:"absorbed,omitempty"`
	// Sum and HistorySum add up the other values' checksums, so that a value that
	// is missing, or left from an earlier commit, is noticed.
	Sum        uint64 `json:"sum"`
	HistorySum uint64 `json:"history_sum"`
}

// entry is a stored value beside its decoded form. It never changes. Its word is
// the commit that wrote it, below a byte for the format that it needs, less one.
type entry[T Record | Shared] struct {
	sealed
	value T
}

const formatShift = 56

func sealEntry[T Record | Shared](bucket, key string, write uint64, value T) *entry[T] {
	return &entry[T]{seal(bucket, key, uint64(formatOf(value)-1)<<formatShift|write, encode(value)), value}
}

func (e *entry[T]) write() uint64 { return e.word() & (1<<formatShift - 1) }

type table[T Record | Shared] map[string]*entry[T]

// newEntry holds a copy of value, as a later process will decode it.
func newEntry[T Record | Shared](bucket, key string, write uint64, value T) (*entry[T], error) {
	var decoded T
	body, err := marshal(value)
	if err == nil {
		err = unmarshal(body, &decoded)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot record %q: %w", key, err)
	}
	return sealEntry(bucket, key, write, decoded), nil
}

// encode is for values that were decoded from JSON or hold only strings and
// integers, which always encode.
func encode[T Record | Shared | Intent | head](value T) []byte {
	body, _ := marshal(value)
	return body
}

func marshal[T Record | Shared | Intent | head](value T) ([]byte, error) {
	if record, ok := any(value).(Record); ok {
		return json.Marshal(pack(record))
	}
	return json.Marshal(value)
}

func unmarshal[T Record | Shared](body []byte, into *T) (err error) {
	record, ok := any(into).(*Record)
	if !ok {
		return json.Unmarshal(body, into)
	}
	var packed storedRecord
	if err = json.Unmarshal(body, &packed); err == nil {
		*record, err = packed.unpack()
	}
	return err
}

func sameEntry[T Record | Shared](a, b *entry[T]) bool {
	return a == b || a != nil && b != nil && bytes.Equal(a.body(), b.body())
}

func (t table[T]) total() (sum uint64) {
	for _, e := range t {
		sum += e.sum()
	}
	return sum
}

func (t table[T]) format() int {
	var later uint64
	for _, e := range t {
		later = max(later, e.word()>>formatShift)
	}
	return 1 + int(later)
}

// set with nil deletes.
func (t table[T]) set(key string, e *entry[T]) {
	if e == nil {
		delete(t, key)
	} else {
		t[key] = e
	}
}

// content is all that one copy holds. Only a draft may be changed.
type content struct {
	head
	// sealedHead is nil in a draft.
	sealedHead sealed
	lineage    lineage
	records    table[Record]
	shared     table[Shared]
	removed    removals
	// history is nil if it was not read.
	history *history
}

func (c *content) isDraft() bool { return c.sealedHead == nil }

func (c *content) isTorn() bool { return c.history != nil && c.history.torn }

// mark identifies a stored content, since the head covers all the rest.
func (c *content) mark() uint64 { return c.sealedHead.sum() }

func (c *content) draft() *content {
	d := *c
	d.sealedHead = nil
	d.records, d.shared = maps.Clone(c.records), maps.Clone(c.shared)
	return &d
}

func (c *content) format() int { return max(c.records.format(), c.shared.format()) }

func (c *content) total() uint64 {
	return sealed(c.lineage).sum() + c.records.total() + c.shared.total()
}

// finish makes a draft ready to store, as the commit after those it came from.
func (c *content) finish(absorbed []uint64, historyLimit int) {
	c.history = c.history.trimmed(historyLimit, c.records)
	c.Writes++
	c.Absorbed, c.Sum, c.HistorySum = absorbed, c.total(), c.history.total()
	c.sealedHead = seal(headBucket, soleKey, uint64(c.format()), encode(c.head))
}
