package ledger

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// storedRecord holds each earlier revision as the edits that make it from the one
// after it. Once decoded, revisions share all that they have in common.
type storedRecord struct {
	Record
	Undo []undo `json:"undo,omitempty"`
}

type undo struct {
	Number  uint64   `json:"number"`
	Digests []string `json:"digests,omitempty"`
	Edits   edits    `json:"edits,omitempty"`
}

// edits maps a place in a spec, such as /services/0/disabled, to its value.
type edits map[string]json.RawMessage

func pack(record Record) storedRecord {
	packed := storedRecord{Record: record}
	packed.Earlier = nil
	later := &record.Spec
	for i, revision := range slices.Backward(record.Earlier) {
		step := undo{revision.Number, revision.Digests, edits{}}
		step.Edits.add("", reflect.ValueOf(later).Elem(), reflect.ValueOf(&record.Earlier[i].Spec).Elem())
		packed.Undo, later = append(packed.Undo, step), &record.Earlier[i].Spec
	}
	return packed
}

func (s storedRecord) unpack() (Record, error) {
	if len(s.Undo) == 0 {
		return s.Record, nil
	}
	s.Earlier = make([]Revision, len(s.Undo))
	later := &s.Spec
	for i, step := range s.Undo {
		revision := &s.Earlier[len(s.Undo)-1-i]
		*revision = Revision{step.Number, *later, step.Digests}
		for place, value := range step.Edits {
			if err := edit(reflect.ValueOf(&revision.Spec).Elem(), place, value); err != nil {
				return Record{}, fmt.Errorf("revision %d, at %s: %w", step.Number, place, err)
			}
		}
		later = &revision.Spec
	}
	return s.Record, nil
}

// add notes what turns from into to.
func (e edits) add(place string, from, to reflect.Value) {
	switch {
	case reflect.DeepEqual(from.Addr().Interface(), to.Addr().Interface()):
	case fieldNames(to.Type()) != nil:
		for i, name := range fieldNames(to.Type()) {
			e.add(place+"/"+name, from.Field(i), to.Field(i))
		}
	case to.Kind() == reflect.Slice && to.Len() == from.Len() && fieldNames(to.Type().Elem()) != nil:
		for i := range to.Len() {
			e.add(place+"/"+strconv.Itoa(i), from.Index(i), to.Index(i))
		}
	default:
		e[place], _ = json.Marshal(to.Addr().Interface()) // a spec always encodes
	}
}

// edit sets the value at a place, and copies each list on the way there.
func edit(v reflect.Value, place string, value json.RawMessage) error {
	if place == "" {
		v.SetZero()
		return json.Unmarshal(value, v.Addr().Interface())
	}
	name, _, _ := strings.Cut(place[1:], "/")
	rest := place[1+len(name):]
	if i := slices.Index(fieldNames(v.Type()), name); i >= 0 {
		return edit(v.Field(i), rest, value)
	}
	if i, err := strconv.Atoi(name); err == nil && v.Kind() == reflect.Slice && i >= 0 && i < v.Len() {
		v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v))
		return edit(v.Index(i), rest, value)
	}
	return fmt.Errorf("a spec has no %q", name)
}

var namesOfType sync.Map

// fieldNames returns nil unless t is a struct whose every field has a name in JSON.
func fieldNames(t reflect.Type) []string {
	if t.Kind() != reflect.Struct {
		return nil
	}
	if known, ok := namesOfType.Load(t); ok {
		return known.([]string)
	}
	var names []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	if slices.Contains(names, "") || slices.Contains(names, "-") {
		names = nil
	}
	namesOfType.Store(t, names)
	return names
}
