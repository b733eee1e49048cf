package ops

import (
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
)

// Selection picks records: those named, or else all, narrowed by the rest.
// A set brings its members.
type Selection struct {
	Names  []string
	Labels map[string]string
	Pool   string
}

// resolve gives the records in the order of their names.
func (s Selection) resolve(state *ledger.State) ([]*ledger.Record, error) {
	named := map[string]bool{}
	for _, name := range s.Names {
		if state.Records[name] == nil {
			return nil, unknownName(state, name)
		}
		named[name] = true
	}
	var records []*ledger.Record
	for _, name := range slices.Sorted(maps.Keys(state.Records)) {
		record := state.Records[name]
		if (len(named) == 0 || named[name] || named[record.Set]) && s.admits(record) {
			records = append(records, record)
		}
	}
	return records, nil
}

func (s Selection) admits(record *ledger.Record) bool {
	if s.Pool != "" && !slices.ContainsFunc(plan.RecordedPools(record.Intent), func(p ledger.Pool) bool { return p.Name == s.Pool }) {
		return false
	}
	if len(s.Labels) == 0 {
		return true
	}
	labels := plan.Expand(record.Intent).Labels
	for key, want := range s.Labels {
		if have, ok := labels[key]; !ok || have != want {
			return false
		}
	}
	return true
}

func unknownName(state *ledger.State, name string) error {
	nearest, distance := "", min(3, len(name)/2+1)
	for _, other := range slices.Sorted(maps.Keys(state.Records)) {
		if d := levenshtein.ComputeDistance(name, other); d < distance {
			nearest, distance = other, d
		}
	}
	if nearest != "" {
		return Usagef("no zone or set is named %q; did you mean %s?", name, plan.Quote(nearest))
	}
	return Usagef("no zone or set is named %q; sledctl status lists them", name)
}

func namesOf(records []*ledger.Record) []string {
	list := make([]string, len(records))
	for i, record := range records {
		list[i] = record.Name
	}
	return list
}
