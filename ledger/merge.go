package ledger

import (
	"bytes"
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// compareAdvance orders contents by how far they have come.
func compareAdvance(a, b *content) int {
	return cmp.Or(cmp.Compare(a.Generation, b.Generation), cmp.Compare(a.Writes, b.Writes))
}

// merge returns a content that lacks nothing of a or b: one of them if that will
// do, else a draft. It returns nil if they have forked.
func merge(a, b *content) *content {
	if order := compareAdvance(a, b); order < 0 || order == 0 && a.isTorn() {
		a, b = b, a
	}
	aIncludes, bIncludes := a.lineage.includes(b.lineage), b.lineage.includes(a.lineage)
	if bIncludes && !aIncludes {
		a, b, aIncludes, bIncludes = b, a, true, false
	}
	if aIncludes && a.absorbs(b) {
		return a
	}
	if !aIncludes && len(disputes(a, b)) > 0 {
		return nil
	}
	merged := blend(a, b, false)
	switch {
	case !aIncludes: // different ways to the same intents; either may still owe cleanup
		merged.lineage = a.lineage.joined(b.lineage)
		addMissing(merged.records, b.records)
		return merged
	case bIncludes: // both saw each removal, so a record that one lacks was forgotten there
		maps.DeleteFunc(merged.records, func(name string, e *entry[Record]) bool {
			return !isWanted(e) && b.records[name] == nil
		})
	}
	if merged.addsNothingTo(a) {
		return a
	}
	return merged
}

// overrule ends a fork: the winner's intents, with the progress and history of
// both.
func overrule(winner, loser *content) *content {
	merged := blend(winner, loser, true)
	merged.lineage = winner.lineage.joined(loser.lineage)
	merged.Generation = max(winner.Generation, loser.Generation) + 1
	return merged
}

// absorbs reports whether c is known to include all of other.
func (c *content) absorbs(other *content) bool {
	if c.isDraft() || other.isDraft() || c.isTorn() {
		return false
	}
	return c.mark() == other.mark() || slices.Contains(c.Absorbed, other.mark())
}

func (c *content) addsNothingTo(base *content) bool {
	return maps.EqualFunc(c.records, base.records, sameEntry) && len(c.shared) == len(base.shared) &&
		slices.Equal(c.Copies, base.Copies) && slices.Equal(c.removed, base.removed) &&
		(c.history == nil || slices.EqualFunc(c.history.events, base.history.events, sameEvent))
}

// blend returns a draft with lead's intents and all else of both.
func blend(lead, other *content, forked bool) *content {
	merged := lead.draft()
	merged.Writes = max(lead.Writes, other.Writes)
	for name, ours := range lead.records {
		if theirs := other.records[name]; theirs != nil {
			merged.records[name] = blendRecord(ours, theirs, forked)
		}
	}
	addMissing(merged.shared, other.shared)
	merged.removed = other.removed.then(lead.removed)
	if other.CopiesRevision > lead.CopiesRevision {
		merged.Copies, merged.CopiesRevision = other.Copies, other.CopiesRevision
	} else if other.CopiesRevision == lead.CopiesRevision {
		merged.Copies = union(lead.Copies, other.Copies)
	}
	merged.history = nil
	if lead.history != nil && other.history != nil {
		merged.history = lead.history.union(other.history)
	}
	return merged
}

func blendRecord(ours, theirs *entry[Record], forked bool) *entry[Record] {
	if sameEntry(ours, theirs) && theirs.write() > ours.write() {
		return theirs
	}
	if sameEntry(ours, theirs) || ours.value.ID != theirs.value.ID {
		return ours
	}
	record, agreed := ours.value, agree(ours, theirs)
	// A failure of some other intent says nothing about ours.
	if agreed && theirs.write() > ours.write() {
		record.Progress = theirs.value.Progress
	}
	record.Made = union(ours.value.Made, theirs.value.Made)
	record.AdoptedSetup = union(ours.value.AdoptedSetup, theirs.value.AdoptedSetup)
	record.Aside = union(ours.value.Aside, theirs.value.Aside)
	// The sides of a fork have counted different launches.
	if agreed || !forked {
		record.Freed = max(ours.value.Freed, theirs.value.Freed)
	}
	return sealEntry(recordsBucket, record.Name, max(ours.write(), theirs.write()), record)
}

// disputes names the records whose intent differs. A removed record counts as
// absent.
func disputes(a, b *content) []string {
	var names []string
	for name, ours := range a.records {
		if isWanted(ours) && !agree(ours, b.records[name]) {
			names = append(names, name)
		}
	}
	for name, theirs := range b.records {
		if isWanted(theirs) && !isWanted(a.records[name]) {
			names = append(names, name)
		}
	}
	return names
}

func isWanted(e *entry[Record]) bool { return e != nil && e.value.Want != Removed }

func sameIntent(a, b *entry[Record]) bool {
	return sameEntry(a, b) || a != nil && b != nil &&
		(reflect.DeepEqual(&a.value.Intent, &b.value.Intent) || bytes.Equal(encode(a.value.Intent), encode(b.value.Intent)))
}

// agree is sameIntent, but for what a writer of format 1 has dropped from one of them.
func agree(a, b *entry[Record]) bool {
	isBare := func(e *entry[Record]) bool { return len(e.value.Digests)+len(e.value.Earlier) == 0 }
	if a == nil || b == nil || isBare(a) == isBare(b) {
		return sameIntent(a, b)
	}
	return bytes.Equal(encode(essential(a.value.Intent)), encode(essential(b.value.Intent)))
}

func addMissing[T Record | Shared](to, from table[T]) {
	for key, e := range from {
		if to[key] == nil {
			to[key] = e
		}
	}
}

// union returns a new sorted list without repeats.
func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
