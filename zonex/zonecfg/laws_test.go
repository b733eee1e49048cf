package zonecfg_test

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/test/randomzone"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// TestMain seeds the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func same(t rapid.TB, what string, got, want zonecfg.Config) {
	t.Helper()
	if !got.Equal(want) {
		t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want.Resources, got.Resources)+cmp.Diff(want.Properties, got.Properties))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCreateReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := randomzone.Config(t, "z")
		if err := c.Check(); err != nil {
			t.Fatal(err)
		}
		same(t, "parsed", must(zonecfg.Parse(must(c.Create()))), c)
	})
}

func TestEditsAndDrift(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		have, want := randomzone.Config(t, "z"), randomzone.Config(t, "z").Without("brand")
		edited := must(have.Apply(must(have.EditTo(want))))
		same(t, "edited", edited.Without("brand"), want)
		if again := must(edited.EditTo(want)); again != "" {
			t.Fatalf("a second edit: %s", again)
		}
		fixed := have.With(want)
		if drift := fixed.Drift(want); len(drift) > 0 {
			t.Fatalf("drift after With: %v", drift)
		}
		same(t, "the extra under what is declared", have.Extra(want).With(want), fixed)
		same(t, "a zone under itself", have.With(have), have)
	})
}

// FuzzParse holds that no script panics, and that whatever can be written reads back the same.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"create -t lx\nset zonepath=/zones/a\nadd net\nset physical=a0\nadd property (name=ips,value=\"dhcp,addrconf\")\nend\nset max-lwps=2000\nexit",
		"create -t sparse; set zonepath=/a; add fs; set dir=/a; set special=swap; set type=tmpfs; add options [ro,\"size=1g\"]; end; commit; revert",
		"create -t bhyve; set zonepath=/a; add capped-memory; set physical=1g; set swap=2g; end; select capped-memory; clear swap; end",
		"create -t ipkg; set zonepath=/a; add rctl; set name=zone.max-lofi; add value (priv=privileged,limit=1,action=deny); end; remove -F rctl",
		"create -t ipkg; set zonepath=/a\nset bootargs=-m verbose; set future=1 # c\nadd future; set a=b; end; info attr name=x",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		c, err := zonecfg.Parse(script)
		if err != nil || c.Check() != nil {
			return
		}
		if written, err := c.Create(); err == nil {
			same(t, written, must(zonecfg.Parse(written)), c.Without("zonename"))
		}
	})
}

// Configurations share their maps, so one that a method changed would change others.
func TestNoMethodChangesWhatItIsGiven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := randomzone.Config(t, "z").Normalize(), randomzone.Config(t, "z").Without("brand")
		before := string(must(json.Marshal([]zonecfg.Config{a, b})))
		must(a.Apply(must(a.EditTo(b))))
		must(a.Create())
		a.With(b).Extra(a).Without(a.Keys()...)
		a.Without(a.Keys()...).WithAttr("comment", "x")
		a.MapValues(strings.ToUpper).Drift(b)
		a.Drift(b)
		if diff := cmp.Diff(before, string(must(json.Marshal([]zonecfg.Config{a, b})))); diff != "" {
			t.Fatal(diff)
		}
	})
}
