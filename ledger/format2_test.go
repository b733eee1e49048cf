package ledger

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/spec"
)

var updateFixture = flag.Bool("update", false, "write testdata/format2 again; never once a release has written that format")

// fill gives v and all within it a value other than zero. With random, it leaves
// out some parts and varies the rest.
func fill(v reflect.Value, random *rand.Rand) {
	n := 2
	if random != nil {
		if n = random.IntN(4); n == 0 {
			return
		}
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(format1Time))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, random)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random)
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), (n+1)/2, (n+1)/2))
		for i := range v.Len() {
			fill(v.Index(i), random)
		}
	case kind == reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, random)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf("a/key").Convert(v.Type().Key()), value)
	case kind == reflect.String:
		v.SetString(strings.Repeat("x", n))
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(int64(n))
	default:
		v.SetUint(uint64(n))
	}
}

func filled[T Record | Shared | spec.Zone](random *rand.Rand) (value T) {
	fill(reflect.ValueOf(&value).Elem(), random)
	return value
}

func indented(t testing.TB, value any) string {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text) + "\n"
}

// The fixture uses every field that there was when it was written.
func TestFormat2OpensWhole(t *testing.T) {
	fixture, contents := filepath.Join("testdata", "format2", FileName), filepath.Join("testdata", "format2", "contents.json")
	if *updateFixture {
		s, record, shared := newSled(t), filled[Record](nil), filled[Shared](nil)
		record.Earlier = append(record.Earlier, Revision{Number: 3, Spec: filled[spec.Zone](rand.New(rand.NewPCG(1, 1)))})
		s.update(put("gone", Running))
		s.update(forget("gone"), func(tx *Tx) { tx.PutIntent(record.Intent); tx.PutShared(shared) }, progress(record.Name, record.Progress))
		v, err := s.open().current(t.Context(), readAll)
		s.must(err)
		c := v.sides[0].content.draft()
		c.Copies = []string{"/pool/int/a/config/sledctl/ledger.db"}
		c.finish(nil, DefaultHistoryLimit)
		s.must(replaceFile(fixture, c, Missing))
		s.must(os.WriteFile(contents, []byte(indented(t, []any{record, shared})), 0o644))
	}
	s := bareSled(t)
	data, err := os.ReadFile(fixture)
	s.must(err)
	want, err := os.ReadFile(contents)
	s.must(err)
	s.must(os.Mkdir(s.dir("a"), 0o700))
	s.setBytes("a", data)

	state := s.read()
	equal(t, state.Format, 2)
	equal(t, indented(t, []any{state.Records["xx"], state.Shared["xx"]}), string(want))
	equal(t, s.wasRemoved("gone"), true)
	s.untouched(func() { s.update(func(tx *Tx) { tx.PutIntent(state.Records["xx"].Intent) }) })
}

// format1Record uses every field of format 1, so each field that it leaves zero came later.
func TestEveryLaterFieldRaisesTheFormat(t *testing.T) {
	var record Record
	if err := unmarshal(encode(format1Record), &record); err != nil {
		t.Fatal(err)
	}
	equal(t, formatOf(record), 1)
	formats := map[int][]string{}
	var visit func(path string, v reflect.Value)
	visit = func(path string, v reflect.Value) {
		switch {
		case v.IsZero():
			fill(v, nil)
			formats[formatOf(record)] = append(formats[formatOf(record)], path)
			v.SetZero()
		case v.Kind() == reflect.Pointer:
			visit(path, v.Elem())
		case v.Kind() == reflect.Slice:
			visit(path, v.Index(0))
		case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for field, value := range v.Fields() {
				visit(field.Name, value)
			}
		}
	}
	visit("", reflect.ValueOf(&record).Elem())
	equal(t, formats[1], []string{"Digests", "Restores", "Earlier", "Dropped", "SourcePools", "SourceDatasets"})
	if len(formats[2]) == 0 {
		t.Error("no field raises the format")
	}
}

func TestFormatFollowsTheRecords(t *testing.T) {
	s := newSled(t)
	plain := revised("z", 10)
	kept := func(tx *Tx) { tx.PutShared(Shared{Dataset: "p/data/gone", Kind: Kept}) }
	equal(t, s.update(kept, func(tx *Tx) { tx.PutIntent(plain) }).Format, 1)
	for _, change := range []func(*spec.Zone){
		func(z *spec.Zone) { z.Brand = "lx" },
		func(z *spec.Zone) { z.NICs[0].Over = spec.AutoLink },
		func(z *spec.Zone) { z.NICs[0].Addresses = []string{spec.DHCP} },
		func(z *spec.Zone) { z.NICs[0].Addresses = []string{"192.0.2.1/24", "192.0.2.2/24"} },
	} {
		later := intent("z", Running)
		change(&later.Spec)
		s.update(func(tx *Tx) { tx.PutIntent(later) })
		equal(t, s.read().Format, 2)
		plain.Earlier[0].Spec = later.Spec
		equal(t, s.update(func(tx *Tx) { tx.PutIntent(plain) }).Format, 1)
	}
}

func TestRevisionsComeBackAsTheyWere(t *testing.T) {
	s, random := newSled(t), rand.New(rand.NewPCG(7, 7))
	for range 20 {
		in := Intent{Name: "z", Spec: filled[spec.Zone](random)}
		for n := range uint64(10) {
			in.Earlier = append(in.Earlier, Revision{Number: n, Spec: filled[spec.Zone](random)})
		}
		s.update(func(tx *Tx) { tx.PutIntent(in) })
		equal(t, s.read().Records["z"].Intent, in)
	}
}

func TestRevisionsShareWhatTheyHaveInCommon(t *testing.T) {
	s, in := newSled(t), revised("z", 10)
	s.update(func(tx *Tx) { tx.PutIntent(in) })
	got := s.read().Records["z"]
	equal(t, got.Intent, in)
	equal(t, &got.Earlier[0].Spec.Data[0] == &got.Spec.Data[0], true)
	equal(t, strings.Count(string(encode(*got)), "config/uuid"), 1)
}
