package ops

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
)

// Selection picks records: those named, or else all, narrowed by the rest. A set
// brings its members. A name may be a glob, and a pool a prefix that only one has.
type Selection struct {
	Names  []string
	Labels map[string]string
	Pool   string
}

func (s Selection) isAll() bool { return len(s.Names)+len(s.Labels)+len(s.Pool) == 0 }

// resolve returns the records in the order of their names.
func (s Selection) resolve(state *ledger.State) (records []*ledger.Record, err error) {
	all := slices.Sorted(maps.Keys(state.Records))
	named := map[string]bool{}
	for _, name := range s.Names {
		matches := []string{name}
		if state.Records[name] == nil {
			matches = slices.DeleteFunc(slices.Clone(all), func(other string) bool {
				matched, _ := path.Match(name, other) // a bad pattern matches nothing
				return !matched
			})
		}
		if len(matches) == 0 {
			return nil, unknownName(state, name)
		}
		for _, match := range matches {
			named[match] = true
		}
	}
	if s.Pool, err = wholePoolName(plan.PoolNames(state), s.Pool); err != nil {
		return nil, err
	}
	for _, name := range all {
		if record := state.Records[name]; (len(named) == 0 || named[name] || named[record.Set]) && s.admits(record) {
			records = append(records, record)
		}
	}
	return records, nil
}

// wholePoolName completes a prefix among the pools that the ledger knows.
func wholePoolName(known []string, prefix string) (string, error) {
	if prefix == "" {
		return "", nil
	}
	pools := slices.DeleteFunc(slices.Sorted(slices.Values(known)), func(pool string) bool { return !strings.HasPrefix(pool, prefix) })
	switch {
	case len(pools) == 0 || pools[0] == prefix:
		return prefix, nil
	case len(pools) > 1:
		return "", Usagef("--pool %s could be %s; give more of its name", prefix, strings.Join(pools, " or "))
	}
	return pools[0], nil
}

func (s Selection) admits(record *ledger.Record) bool {
	if s.Pool != "" && !slices.ContainsFunc(facts.RecordedPools(record.Intent), func(p ledger.Pool) bool { return p.Name == s.Pool }) {
		return false
	}
	if len(s.Labels) == 0 {
		return true
	}
	labels := facts.Expand(record.Intent).Labels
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
		return Usagef("no zone or set is named %q; did you mean %s?", name, facts.Quote(nearest))
	}
	return Usagef("no zone or set is named %q; sledctl status lists them", name)
}
