package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
)

// Revision describes one of a zone's or set's last specs.
type Revision struct {
	Name    string          `json:"name"`
	Number  uint64          `json:"revision"`
	Present bool            `json:"present,omitempty"`
	Images  []RevisionImage `json:"images,omitempty"`
	// Changed names the fields that differ from the revision before; SameAs is an earlier one from which none does.
	Changed []string `json:"changed,omitempty"`
	SameAs  uint64   `json:"same_as,omitempty"`
}

// RevisionImage is an image's path or URL, and what it held if that was recorded.
type RevisionImage struct {
	Source string `json:"source"`
	SHA256 string `json:"sha256,omitempty"`
}

// RevisionDiff is a unified diff of two revisions, with secrets masked.
type RevisionDiff struct {
	Name string `json:"name"`
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
	Diff string `json:"diff"`
}

// keeper is the record that has this one's revisions: for a member, its set.
func keeper(state *ledger.State, record *ledger.Record) *ledger.Record {
	return cmp.Or(state.Records[record.Set], record)
}

// withDigests is a revision's spec with what its images held.
func withDigests(revision ledger.Revision) spec.Zone {
	zone := revision.Spec
	if !facts.AreDigests(revision.Digests) {
		return zone
	}
	zone.Images = slices.Clone(zone.Images)
	for i := range min(len(zone.Images), len(revision.Digests)) {
		zone.Images[i].SHA256 = revision.Digests[i]
	}
	return zone
}

func revisionsOf(in ledger.Intent) (list []Revision) {
	var earlier []spec.Zone
	for i, kept := range plan.Revisions(in) {
		zone := withDigests(kept)
		revision := Revision{Name: in.Name, Number: kept.Number, Present: kept.Number == in.Revision}
		for _, image := range zone.Images {
			revision.Images = append(revision.Images, RevisionImage{image.String(), image.SHA256})
		}
		if i > 0 {
			revision.Changed = spec.Changed(earlier[i-1], zone)
		}
		if same := slices.IndexFunc(earlier, func(z spec.Zone) bool { return len(spec.Changed(z, zone)) == 0 }); same >= 0 {
			revision.SameAs = list[same].Number
		}
		list, earlier = append(list, revision), append(earlier, zone)
	}
	return list
}

func findRevision(in ledger.Intent, number uint64) (ledger.Revision, error) {
	revision, ok := plan.FindRevision(in, number)
	if !ok {
		return revision, Usagef("%s has no revision %d; sledctl history %s lists those that are kept", in.Name, number, facts.Quote(in.Name))
	}
	return revision, nil
}

// Diff compares two revisions of a zone or set; a to of 0 is the present one.
func (e *Engine) Diff(ctx context.Context, name string, from, to uint64) (*RevisionDiff, error) {
	state, err := e.Ledger.Read(ctx)
	if err != nil {
		return nil, err
	} else if state.Records[name] == nil {
		return nil, unknownName(state, name)
	}
	in := keeper(state, state.Records[name]).Intent
	old, oldErr := findRevision(in, from)
	next, nextErr := findRevision(in, cmp.Or(to, in.Revision))
	if err := cmp.Or(oldErr, nextErr); err != nil {
		return nil, err
	}
	diff := spec.DiffAs(withDigests(old), withDigests(next), fmt.Sprint("revision ", old.Number), fmt.Sprint("revision ", next.Number))
	return &RevisionDiff{in.Name, old.Number, next.Number, diff}, nil
}
