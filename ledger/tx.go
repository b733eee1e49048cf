package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// maxKeyLength bounds a record's name and a shared dataset's.
const maxKeyLength = 1024

// Tx gathers the changes of one Update. It is valid only during that call.
type Tx struct {
	batch *batch
	base  *content
	// In records and shared, nil is a deletion.
	records map[string]*Record
	shared  map[string]*Shared
	events  []Event
}

// State returns the state as of the start of the transaction.
func (tx *Tx) State() *State { return tx.batch.currentState() }

// Get returns a record with this transaction's changes. The copy is shallow: clone
// a slice or map before changing it.
func (tx *Tx) Get(name string) (Record, bool) {
	record, changed := tx.records[name]
	if e := tx.base.records[name]; !changed && e != nil {
		record = &e.value
	}
	if record == nil {
		return Record{}, false
	}
	return *record, true
}

// PutIntent adds or changes a record. Its progress stays if the ID is the same.
func (tx *Tx) PutIntent(intent Intent) {
	record, _ := tx.Get(intent.Name)
	if record.ID != intent.ID {
		record.Progress = Progress{}
	}
	record.Intent = intent
	tx.records[intent.Name] = &record
}

// PutProgress replaces a record's progress. It does nothing for an unknown name.
func (tx *Tx) PutProgress(name string, progress Progress) {
	if record, ok := tx.Get(name); ok {
		progress.Made, progress.Aside = union(progress.Made), union(progress.Aside)
		record.Progress = progress
		tx.records[name] = &record
	}
}

// Forget deletes a record. For a removed record that is progress. For any other
// it is also the removal, and so a change of intent.
func (tx *Tx) Forget(name string) { tx.records[name] = nil }

// PutShared adds or changes a shared dataset.
func (tx *Tx) PutShared(s Shared) { tx.shared[s.Dataset] = &s }

// DropShared deletes a shared dataset's entry.
func (tx *Tx) DropShared(dataset string) { tx.shared[dataset] = nil }

// Log adds events to the history, which numbers them.
func (tx *Tx) Log(events ...Event) { tx.events = append(tx.events, events...) }

// change is what a transaction really alters. In its tables nil is a deletion.
type change struct {
	records table[Record]
	shared  table[Shared]
	events  []storedEvent
	removed removals
	// intents is the input to the lineage's hash; it is empty if none changed.
	intents []byte
}

func (c *change) isEmpty() bool { return len(c.records)+len(c.shared)+len(c.events) == 0 }

func (tx *Tx) change() (*change, error) {
	var c change
	var err error
	write := tx.base.Writes + 1
	if c.records, err = changedEntries(recordsBucket, write, tx.base.records, tx.records); err != nil {
		return nil, err
	}
	if c.shared, err = changedEntries(sharedBucket, write, tx.base.shared, tx.shared); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(c.records)) {
		if c.records[name] == nil {
			c.removed = append(c.removed, xxhash.Sum64String(name))
		}
		switch before, after := tx.base.records[name], c.records[name]; {
		case after == nil && isWanted(before):
			c.intents = fmt.Appendf(c.intents, "%q\n", name)
		case after != nil && !sameIntent(before, after):
			c.intents = fmt.Appendf(c.intents, "%s\n", encode(after.value.Intent))
		}
	}
	c.events = make([]storedEvent, len(tx.events))
	for i, e := range tx.events {
		if c.events[i], err = encodeEvent(e); err != nil {
			return nil, err
		}
	}
	return &c, nil
}

func changedEntries[T Record | Shared](bucket string, write uint64, base table[T], values map[string]*T) (table[T], error) {
	changed := table[T]{}
	for key, value := range values {
		var e *entry[T]
		if value != nil {
			if key == "" || len(key) > maxKeyLength {
				return nil, fmt.Errorf("cannot record %.40q: a name takes 1 to %d bytes", key, maxKeyLength)
			}
			var err error
			if e, err = newEntry(bucket, key, write, *value); err != nil {
				return nil, err
			}
		}
		if !sameEntry(base[key], e) {
			changed[key] = e
		}
	}
	return changed, nil
}
