package resource_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/step"
)

// effectRows map what a case is called to the host, and to what its next steps do.
type effectRows map[string]struct {
	host Change
	// does has patterns for the transcript, in order. One that starts with ! must match nowhere.
	does []string
	// leaves, unless nil, judges the ledger and the notes afterwards.
	leaves func(Taken) bool
}

func (rows effectRows) check(t *testing.T) {
	t.Helper()
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			taken := New(row.host).TakeNext(t)
			wantInOrder(t, taken, row.does...)
			if row.leaves != nil && !row.leaves(taken) {
				t.Errorf("left %+v, %+v and %+v after:\n%s", taken.Ledger.Records["db"], taken.Ledger.Shared, taken.Notes.Life.Hint("db"), taken.Transcript)
			}
		})
	}
}

func wantInOrder(t *testing.T, taken Taken, patterns ...string) {
	t.Helper()
	rest := taken.Transcript
	for _, pattern := range patterns {
		if unwanted, negated := strings.CutPrefix(pattern, "!"); negated {
			if regexp.MustCompile("(?m)" + unwanted).MatchString(taken.Transcript) {
				t.Errorf("want no %s in:\n%s", unwanted, taken.Transcript)
			}
		} else if at := regexp.MustCompile("(?m)" + pattern).FindStringIndex(rest); at != nil {
			rest = rest[at[1]:]
		} else {
			t.Errorf("want %s, in its turn, in:\n%s", pattern, taken.Transcript)
		}
	}
}

// verdictRows map what a case is called to the host, the summary of its verdict, and words of its reason, advice or warnings.
type verdictRows map[string]struct {
	host       Change
	next, says string
}

func (rows verdictRows) check(t *testing.T) {
	t.Helper()
	for name, row := range rows {
		v := plan.Next(New(row.host).Zone)
		if said := strings.Join(append(v.Warnings, v.Reason, v.Advice), "\n"); Summary(v) != row.next || !strings.Contains(said, row.says) {
			t.Errorf("%s:\nnext: %s (%s)\nwant: %s (%s)", name, Summary(v), said, row.next, row.says)
		}
	}
}

// firm lists the steps that come before the next look.
func firm(h *Host) []step.Step { return plan.Next(h.Zone).Stages.Firm().Steps() }
