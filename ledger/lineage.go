package ledger

import (
	"bytes"
	"crypto/sha256"
	"slices"
)

// lineageLimit is how many changes of intent a copy remembers. A copy further
// behind than that cannot be told from a fork, and is treated as one.
const lineageLimit = 4096

// lineage is a sealed list of hashes, oldest first: one for each state of intent
// that led to this one. Each covers the one before and the change made.
type lineage sealed

func sealLineage(hashes ...[]byte) lineage {
	all := slices.Concat(hashes...)
	return lineage(seal(lineageBucket, soleKey, 0, all[max(0, len(all)-lineageLimit*wordSize):]))
}

func lineageHash(parts ...[]byte) []byte {
	sum := sha256.Sum256(slices.Concat(parts...))
	return sum[:wordSize]
}

func firstLineage(id ID) lineage { return sealLineage(lineageHash([]byte(id))) }

func (l lineage) hashes() []byte { return sealed(l).body() }
func (l lineage) tip() []byte    { return l[len(l)-wordSize:] }

// includes reports whether l is other, or came from it.
func (l lineage) includes(other lineage) bool {
	for hash := range slices.Chunk(l.hashes(), wordSize) {
		if bytes.Equal(hash, other.tip()) {
			return true
		}
	}
	return false
}

func (l lineage) after(change []byte) lineage {
	return sealLineage(l.hashes(), lineageHash(l.tip(), change))
}

// joined comes from both lineages, so a copy left at either is merely stale.
func (l lineage) joined(other lineage) lineage {
	return sealLineage(l.hashes(), other.tip(), lineageHash(l.tip(), other.tip()))
}
