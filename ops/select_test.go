package ops

import (
	"errors"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
)

func TestSelection(t *testing.T) {
	state := &ledger.State{Records: map[string]*ledger.Record{}}
	for _, in := range []ledger.Intent{
		{Name: "web1", Root: "r", Pool: ledger.Pool{Name: "oxp_a1"}, Spec: spec.Zone{Labels: map[string]string{"tier": "front"}}},
		{Name: "web2", Root: "r", Pool: ledger.Pool{Name: "oxp_a2"}},
		{Name: "m${index}", Spec: spec.Zone{EachPool: "*"}},
		{Name: "m1", Set: "m${index}", Root: "r", Pool: ledger.Pool{Name: "oxp_b"}},
	} {
		state.Records[in.Name] = &ledger.Record{Intent: in}
	}
	for want, selection := range map[string]Selection{
		"m${index} m1 web1 web2": {},
		"web1 web2":              {Names: []string{"web*"}},
		"m${index} m1":           {Names: []string{"m${index}"}},
		"web1":                   {Labels: map[string]string{"tier": "front"}},
		"m1":                     {Pool: "oxp_b"},
		"web2":                   {Names: []string{"web?", "m1"}, Pool: "oxp_a2"},
		"":                       {Pool: "oxp_c"},
		"oxp_a1 or oxp_a2":       {Pool: "oxp_a"},
		"did you mean web1?":     {Names: []string{"wb1"}},
		`"db*"`:                  {Names: []string{"db*"}},
	} {
		records, err := selection.resolve(state)
		if got := strings.Join(namesOf(records), " "); err == nil && got != want || err != nil && (!errors.Is(err, ErrUsage) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%+v: %q, %v; want %s", selection, got, err, want)
		}
	}
}
