package zfs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// nvlist is what a channel program returns. It has no arrays: a table's indices become names.
type nvlist []nvpair

type nvpair struct {
	name  string
	value lua.LValue
	// list is a table's entries.
	list nvlist
}

func newPair(name string, value lua.LValue, depth int) (pair nvpair, err error) {
	const deepest = 20
	pair = nvpair{name: name, value: value}
	table, isTable := value.(*lua.LTable)
	switch {
	case value.Type() == lua.LTFunction:
		return pair, errProgram(fmt.Sprintf("Invalid value type 'function' for key '%s'", name))
	case !isTable:
		return pair, nil
	}
	names := map[string]bool{}
	table.ForEach(func(key, value lua.LValue) {
		switch {
		case err != nil:
		case key.Type() == lua.LTTable || key.Type() == lua.LTFunction:
			err = errProgram(fmt.Sprintf("Invalid key type '%s' in table", key.Type()))
		case names[key.String()]:
			err = errProgram(fmt.Sprintf("Collision of key '%s' in table", key))
		case depth >= deepest:
			err = errProgram(fmt.Sprintf("Maximum table depth (%d) exceeded for table", deepest))
		default:
			var entry nvpair
			entry, err = newPair(key.String(), value, depth+1)
			pair.list, names[entry.name] = append(pair.list, entry), true
		}
	})
	slices.SortFunc(pair.list, func(a, b nvpair) int { return cmp.Compare(a.name, b.name) })
	return pair, err
}

func (l nvlist) print(r *request) {
	switch {
	case r.options.Has('j'):
		r.Printf("%s", l.json())
	case len(l) == 0:
		r.Printf("Channel program fully executed and did not produce output.\n")
	default:
		r.Printf("Channel program fully executed and produced output:\n")
		l.dump(r, "    ")
	}
}

func (l nvlist) dump(r *request, indent string) {
	for _, pair := range l {
		switch pair.value.Type() {
		case lua.LTNil:
			r.Printf("%s%s\n", indent, pair.name)
		case lua.LTString:
			r.Printf("%s%s: '%s'\n", indent, pair.name, pair.value)
		case lua.LTTable:
			r.Printf("%s%s:\n", indent, pair.name)
			pair.list.dump(r, indent+"    ")
		default:
			r.Printf("%s%s: %s\n", indent, pair.name, pair.value.String())
		}
	}
}

func (l nvlist) json() string {
	quote := func(text string) string {
		quoted, _ := json.Marshal(text) // cannot fail for a string
		return string(quoted)
	}
	members := make([]string, len(l))
	for i, pair := range l {
		value := pair.value.String()
		switch pair.value.Type() {
		case lua.LTString:
			value = quote(value)
		case lua.LTTable:
			value = pair.list.json()
		case lua.LTNil:
			value = "true" // a name without a value is a flag
		default:
		}
		members[i] = quote(pair.name) + ":" + value
	}
	return "{" + strings.Join(members, ",") + "}"
}
