package zonecfg

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Difference is one declared setting that a zone does not have. Have is empty where the setting is missing.
type Difference struct {
	Key  Key    `json:"key"`
	Have string `json:"have,omitempty"`
	Want string `json:"want"`
}

func (d Difference) String() string {
	name := strings.TrimPrefix(string(d.Key), string(Rctl)+" ")
	if d.Have == "" {
		return name + " is missing"
	}
	return fmt.Sprintf("%s is %s, not %s", name, d.Have, d.Want)
}

// Drift lists the settings of want that c lacks or contradicts. What With keeps is no drift, nor is order, nor
// physical memory as illumos-gate's export rounds it.
func (c Config) Drift(want Config) []Difference {
	c, want = c.Normalize(), want.Normalize()
	var drift []Difference
	for _, name := range sortedKeys(want.Properties) {
		if c.effective(name) != want.effective(name) {
			drift = append(drift, Difference{Key(name), c.Properties[name], want.Properties[name]})
		}
	}
	differs, met := map[Key]bool{}, make([]bool, len(want.Resources))
	for i, j := range pair(c.Resources, want.Resources) {
		if r := c.Resources[i]; j == surplus {
			differs[r.Key()] = true
		} else if j >= 0 {
			met[j] = r.Equal(r.under(want.Resources[j])) || r.rounds(want.Resources[j])
		}
	}
	told := map[Key]bool{}
	for j, r := range want.Resources {
		if key := r.Key(); (!met[j] || differs[key]) && !told[key] {
			drift, told[key] = append(drift, Difference{key, c.describe(key), want.describe(key)}), true
		}
	}
	return drift
}

func (r Resource) rounds(want Resource) bool {
	have, ok := r.limit()
	exact, wanted := want.limit()
	return ok && wanted && r.Name() == PhysicalMemory && have == asExported(exact)
}

func (c Config) describe(key Key) string {
	var each []string
	for _, r := range c.Resources {
		if r.Key() == key {
			each = append(each, r.describe())
		}
	}
	return strings.Join(each, " and ")
}

// describe words all of r but its key.
func (r Resource) describe() string {
	p := without(r.Properties, map[string]string{r.Type.kind().identity: ""})
	take := func(name string) string {
		defer delete(p, name)
		return p[name]
	}
	var words []string
	switch r.Type {
	case Attr:
		if words = []string{take("value")}; p["type"] == "string" {
			take("type")
		}
	case FS:
		words = append([]string{take("type"), take("special")}, r.Options...)
		if !slices.Contains(r.Options, "ro") && !slices.Contains(r.Options, "rw") {
			words = append(words, "rw")
		}
	case Net:
		words = []string{cmp.Or(take(r.addressProperty()), "without an address")}
	case Rctl:
		if limit, ok := r.limit(); ok {
			return aliasFor(r.Name()).format(limit)
		}
		for _, value := range r.Values {
			words = append(words, value.String())
		}
	default:
	}
	for _, settings := range []map[string]string{p, r.Attributes} {
		for _, name := range sortedKeys(settings) {
			words = append(words, name+"="+settings[name])
		}
	}
	return cmp.Or(strings.Join(words, " "), "present")
}

// String writes the value as zonecfg does.
func (v RctlValue) String() string {
	return fmt.Sprintf("(priv=%s,limit=%d,action=%s)", v.Priv, v.Limit, v.Action)
}
