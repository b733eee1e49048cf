package spec

import (
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/internal/names"
)

// TestMain seeds the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func mustMarshal(t testing.TB, zones []Zone, mode SecretMode) string {
	t.Helper()
	text, err := Marshal(zones, mode)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func awkwardText() *rapid.Generator[string] {
	bits := rapid.OneOf(rapid.SampledFrom([]string{
		"$", "{", "}", "${name}", " ", "\n", "\r", "\t", "#", ": ", "-", "---", "'", `"`, `\`, "null", "~", "no", "010", "1.10", "<<", "*", "&", "!",
		"\u0085", "\u2028", "\ufeff", "\u00a0", "😀",
	}), rapid.StringN(0, 4, -1).Filter(func(text string) bool { return names.CheckXMLText(text) == nil }))
	return rapid.Custom(func(t *rapid.T) string { return strings.Join(rapid.SliceOfN(bits, 0, 5).Draw(t, "bits"), "") })
}

func drawZone(t *rapid.T, name string) Zone {
	template := rapid.Map(awkwardText(), Literal)
	zone := fullZone()
	zone.Name, zone.NeedsTime = name+"${index}", rapid.Bool().Draw(t, "time")
	zone.Caps = Caps{CPUPercent: rapid.Uint64Range(0, 1_000_000).Draw(t, "cpus"), MemoryBytes: rapid.Uint64Range(1<<20, 1<<63-1).Draw(t, "memory")}
	oneLine := template.Filter(func(text string) bool { return checkLine(text) == nil })
	zone.Labels[rapid.SampledFrom([]string{"null", "010", "no", "a.b/c"}).Draw(t, "key")] = oneLine.Draw(t, "label")
	service := Service{FMRI: "svc:/s:default", Disabled: rapid.Bool().Draw(t, "disabled")}
	for i := range rapid.IntRange(0, 4).Draw(t, "properties") {
		service.Properties = append(service.Properties, Property{
			Name:   names.Property(fmt.Sprint("g/p", i)),
			Type:   rapid.SampledFrom([]names.ValueType{"", names.UString}).Draw(t, "type"),
			Values: append([]string{}, rapid.SliceOfN(template, 0, 3).Draw(t, "values")...),
			Secret: rapid.Bool().Draw(t, "secret"),
		})
	}
	zone.Services = append(zone.Services, service)
	zone.Setup = []string{"a" + template.Draw(t, "setup")}
	lines := rapid.Map(rapid.SliceOfN(awkwardText(), 0, 4), func(lines []string) []byte { return []byte(strings.Join(lines, "\n")) })
	zone.Files = []File{{
		Path: "/a", Content: append([]byte(nil), rapid.OneOf(lines, rapid.SliceOf(rapid.Byte())).Draw(t, "content")...),
		Mode: fs.FileMode(rapid.IntRange(0, 0o7777).Draw(t, "mode")), Secret: rapid.Bool().Draw(t, "secret file"),
	}}
	return zone
}

func TestMarshalThenLoad(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		want := []Zone{drawZone(r, "a"), drawZone(r, "b")}
		text := mustMarshal(t, want, ShowSecrets)
		got, err := loadText(text, nil)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			r.Fatalf("%v\n%s\n%s", err, diff, text)
		}
	})
}

func TestSetVariablesStayLiteral(t *testing.T) {
	const text = "name: z\nservices: {fmri: s, properties: {g/p: '${var.a}${var.b}${name}${var.a}{'}}"
	rapid.Check(t, func(r *rapid.T) {
		a, b := awkwardText().Draw(r, "a"), awkwardText().Draw(r, "b")
		zones, err := loadText(text, map[string]string{"a": a, "b": b})
		if err != nil {
			r.Fatal(err)
		}
		if got := zones[0].Expand(Bindings{Name: "z"}).Services[0].Properties[0].Values[0]; got != a+b+"z"+a+"{" {
			r.Fatalf("got %q", got)
		}
	})
}

func TestSecretModes(t *testing.T) {
	zones := []Zone{fullZone(), fullZone()}
	zones[1].Name = "other${index}"
	equal(t, zones[0].Secrets(), []string{"s3cret"})
	asVars := mustMarshal(t, zones, SecretsAsVars)
	if strings.Contains(asVars, "s3cret") {
		t.Errorf("a secret shows in:\n%s", asVars)
	}
	hidden := strings.ReplaceAll(mustMarshal(t, zones, ShowSecrets), "s3cret", hiddenSecret)
	if _, err := loadText(hidden, nil); err == nil {
		t.Error("the mask was loaded as a secret")
	}
	vars := map[string]string{}
	for _, name := range regexp.MustCompile(`secret_token_\w+`).FindAllString(asVars, -1) {
		vars[name] = "s3cret"
	}
	equal(t, len(vars), 2)
	equal(t, mustLoad(t, asVars, vars), zones)
}

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	text, err := Schema()
	var schema jsonschema.Schema
	if err != nil || json.Unmarshal(text, &schema) != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return &schema
}

func TestSchema(t *testing.T) {
	resolved, err := loadSchema(t).Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		fullSpec: true, hostSpec: true, vmSpec: true, "{name: a, brand: emu}": true, "[{name: a, x-b: 1, after: b, root: '${var.r}'}]": true,
		"pool: a": false, "{name: a, pol: b}": false, "{name: a, root: b}": false, "{name: a, nics: [{over: b0}]}": false,
	} {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		if err := resolved.Validate(document); (err == nil) != valid {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func schemaKeys(schema *jsonschema.Schema) []string {
	if schema == nil {
		return nil
	}
	keys := slices.Collect(maps.Keys(schema.Properties))
	for _, part := range slices.AppendSeq(append(slices.Clone(schema.AnyOf), schema.Items, schema.AdditionalProperties), maps.Values(schema.Properties)) {
		keys = append(keys, schemaKeys(part)...)
	}
	return keys
}

func TestManual(t *testing.T) {
	manual, err := os.ReadFile("../docs/spec.md")
	if err != nil {
		t.Fatal(err)
	}
	keys := schemaKeys(loadSchema(t).Definitions["zone"])
	for _, key := range slices.AppendSeq(keys, maps.Keys(zfsProperties)) {
		if !strings.Contains(string(manual), "`"+key+"`") {
			t.Errorf("the manual lacks %s", key)
		}
	}
	for _, block := range strings.Split(string(manual), "```yaml\n")[1:] {
		example, _, _ := strings.Cut(block, "```")
		mustLoad(t, example, map[string]string{"token": "t"})
	}
}

// FuzzLoad holds that any input gives printable problems, or zones that survive being written and read again.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		fullSpec, hostSpec, vmSpec, "", "\ufeff[{\"name\": \"a\\/\", \"labels\": {\"a\": \"\\ud83d\\ude00\"}}]", "- &a {name: a}\n- {<<: *a, name: b}",
		"name: a\nlabels: {a: '$$${name}${var.v}{'}", "{name: ${var.v}}", "&a [*a]", "name: a\ndata: {name: b, properties: {quota: 1 GiB}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		zones, err := loadText(text, map[string]string{"v": "1$"})
		if err == nil {
			equal(t, mustLoad(t, mustMarshal(t, zones, ShowSecrets), nil), zones)
			return
		}
		for _, problem := range problemsOf(t, err) {
			if problem.File == "" || problem.Cause == "" || strings.ContainsFunc(problem.Error(), unicode.IsControl) {
				t.Errorf("%q", problem)
			}
		}
	})
}
