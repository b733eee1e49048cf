package zonecfg

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// Normalize returns the canonical form, which shares with c the maps that it leaves as they are. Aliases, capped-cpu and capped-memory become
// their rctls, and resources are ordered by type and name, except that nets and mounts keep their order. A value
// that cannot be read stays as it is, for Check to name.
func (c Config) Normalize() Config {
	out := Config{Properties: c.Properties, Resources: slices.Grow([]Resource(nil), len(c.Resources))}
	for name, value := range c.Properties {
		if a, ok := aliasNamed("", name); ok {
			if r, err := a.parse(value); err == nil {
				out.Resources = append(out.Resources, r)
				out.Properties = respell(out.Properties, name, unset)
			}
		}
	}
	out.Properties = withoutEmpty(respell(out.Properties, "zonepath", squeezeSlashes))
	for _, r := range c.Resources {
		if r = r.normalize(); r.Type.capped() {
			if rctls, err := r.rctls(); err == nil {
				out.Resources = append(out.Resources, rctls...)
				continue
			}
		}
		out.Resources = append(out.Resources, r)
	}
	slices.SortStableFunc(out.Resources, func(a, b Resource) int {
		switch {
		case a.Type != b.Type:
			return cmp.Or(cmp.Compare(a.Type.rank(), b.Type.rank()), cmp.Compare(a.Type, b.Type))
		case a.Type.ordered():
			return 0
		}
		return cmp.Compare(a.Name(), b.Name())
	})
	return out
}

func (r Resource) normalize() Resource {
	r.Properties = withoutEmpty(r.Properties)
	r.Options, r.Values = append([]string(nil), r.Options...), append([]RctlValue(nil), r.Values...)
	if len(r.Attributes) == 0 {
		r.Attributes = nil
	}
	// Of two options that contradict each other the last wins, so those stay in order.
	slices.SortStableFunc(r.Options, func(a, b string) int { return cmp.Compare(subject(a), subject(b)) })
	r.Options = slices.Compact(r.Options)
	slices.SortStableFunc(r.Values, func(a, b RctlValue) int {
		return cmp.Or(cmp.Compare(a.Limit, b.Limit), cmp.Compare(a.Action, b.Action))
	})
	switch r.Type {
	case Net:
		r.Properties = respell(r.Properties, "mac-addr", spellMAC)
		for _, property := range []string{"address", "allowed-address", "defrouter"} {
			r.Properties = respell(r.Properties, property, spellAddress)
		}
	case dedicatedCPU:
		if low, high, _ := strings.Cut(r.Properties["ncpus"], "-"); low == high && low != "" {
			r.Properties = union(r.Properties, map[string]string{"ncpus": low})
		}
	default:
	}
	return r
}

// subject is what a mount option decides: size for size=1g, devices for nodevices, and "" for ro and rw.
func subject(option string) string {
	if option == "ro" || option == "rw" {
		return ""
	}
	name, _, _ := strings.Cut(option, "=")
	return cmp.Or(strings.TrimPrefix(name, "no"), option)
}

func withoutEmpty(properties map[string]string) map[string]string {
	for _, value := range properties {
		if value == "" {
			properties = maps.Clone(properties)
			maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })
			break
		}
	}
	if len(properties) == 0 {
		return nil
	}
	return properties
}

func respell(properties map[string]string, name string, spell func(string) string) map[string]string {
	if value, ok := properties[name]; ok && spell(value) != value {
		return union(properties, map[string]string{name: spell(value)})
	}
	return properties
}

func unset(string) string { return "" }

func squeezeSlashes(path string) string {
	if !strings.HasPrefix(path, "/") || !strings.Contains(path+"/", "//") {
		return path
	}
	return "/" + strings.Join(strings.FieldsFunc(path, func(r rune) bool { return r == '/' }), "/")
}

func spellMAC(text string) string {
	if mac, err := names.ParseMAC(text); err == nil {
		return mac.String()
	}
	return text
}

func spellAddress(text string) string {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.String()
	}
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	return text
}
