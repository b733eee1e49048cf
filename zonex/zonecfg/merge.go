package zonecfg

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// With returns c with over's settings in place of those that have the same key. Inside such a resource, what over
// does not speak of stays: another mount option, a net's mac-addr or property. A declared mount always speaks of
// whether it is read-only, a link of all its addresses, and an rctl of all its values. Declared nets and mounts take
// the declared order, in the places that they have among the others.
func (c Config) With(over Config) Config {
	if c, over = c.Normalize(), over.Normalize(); c.IsZero() {
		return over
	}
	out := Config{Properties: union(c.Properties, over.Properties)}
	partners := pair(c.Resources, over.Resources)
	for i, j := range partners {
		if j >= 0 {
			over.Resources[j] = c.Resources[i].under(over.Resources[j])
		}
	}
	for _, t := range []Type{FS, Net} {
		out.Resources = append(out.Resources, arrange(t, c.Resources, partners, over.Of(t))...)
	}
	for i, r := range c.Resources {
		if !r.Type.ordered() && partners[i] == undeclared && !r.Addition {
			out.Resources = append(out.Resources, r)
		}
	}
	out.Resources = append(out.Resources, slices.DeleteFunc(over.Resources, func(r Resource) bool { return r.Type.ordered() })...)
	return out.Normalize()
}

// Extra returns all that c has and want does not speak of, so that c.Extra(want).With(want) equals c.With(want): c
// with only its drift put right. What lies inside a declared resource comes as an Addition.
func (c Config) Extra(want Config) Config {
	c, want = c.Normalize(), want.Normalize()
	out := Config{Properties: without(c.Properties, want.Properties)}
	partners := pair(c.Resources, want.Resources)
	// Declared nets and mounts come first unless their places are kept.
	passed, mixed := map[Type]bool{}, map[Type]bool{}
	for i, r := range c.Resources {
		mixed[r.Type] = mixed[r.Type] || r.Type.ordered() && passed[r.Type] && partners[i] >= 0
		passed[r.Type] = passed[r.Type] || partners[i] == undeclared
	}
	for i, r := range c.Resources {
		if j := partners[i]; j == undeclared {
			out.Resources = append(out.Resources, r)
		} else if j >= 0 {
			added := r.beyond(want.Resources[j])
			if mixed[r.Type] || len(added.Properties)+len(added.Options)+len(added.Attributes) > 0 {
				added.Properties = union(added.Properties, want.Resources[j].identity())
				out.Resources = append(out.Resources, added)
			}
		}
	}
	return out.Normalize()
}

// What pair says of a resource that has no partner.
const (
	undeclared = -1
	// surplus is one more than are declared under its key, such as another address on a link.
	surplus = -2
)

// pair returns, for each of have, the index of the resource in want that declares it. The nets of a link go by
// address first, and then in order.
func pair(have, want []Resource) []int {
	free := map[Key][]int{}
	for j, r := range want {
		key := r.Key()
		free[key] = append(free[key], j)
	}
	partners := slices.Repeat([]int{undeclared}, len(have))
	for _, anyAddress := range []bool{false, true} {
		for i, r := range have {
			key := r.Key()
			candidates, declared := free[key]
			if !declared || partners[i] >= 0 {
				continue
			}
			partners[i] = surplus
			if n := slices.IndexFunc(candidates, func(j int) bool { return anyAddress || want[j].Address() == r.Address() }); n >= 0 {
				partners[i] = candidates[n]
				free[key] = slices.Delete(candidates, n, n+1)
			}
		}
	}
	return partners
}

// arrange orders the nets or the mounts for With. Declared ones that have no place follow the last that has one, and
// the mounts that they lie under.
func arrange(t Type, have []Resource, partners []int, declared []Resource) []Resource {
	var out []Resource
	rest, at := declared, 0
	for i, r := range have {
		switch {
		case r.Type != t:
		case partners[i] >= 0:
			out, rest = append(out, rest[0]), rest[1:]
			at = len(out)
		case partners[i] == undeclared && !r.Addition:
			out = append(out, r)
		}
	}
	var arranged []Resource
	for _, r := range rest {
		for i := len(out) - 1; i >= at && t == FS; i-- {
			if strings.HasPrefix(r.Name(), out[i].Name()+"/") {
				at = i + 1
			}
		}
		arranged, out, at = append(append(arranged, out[:at]...), r), out[at:], 0
	}
	return append(arranged, out...)
}

// identity returns the properties by which pair knows r.
func (r Resource) identity() map[string]string {
	return map[string]string{r.Type.kind().identity: r.Name(), r.addressProperty(): r.Address()}
}

// beyond returns what r has that the resource which declares it does not speak of.
func (r Resource) beyond(want Resource) Resource {
	added := Resource{
		Type: r.Type, Addition: true,
		Properties: without(r.Properties, want.Properties), Attributes: without(r.Attributes, want.Attributes),
	}
	for _, option := range r.Options {
		if option != "ro" && !slices.ContainsFunc(want.Options, func(o string) bool { return subject(o) == subject(option) }) {
			added.Options = append(added.Options, option)
		}
	}
	switch {
	case r.Type == FS && !r.Addition && r.Properties["type"] != want.Properties["type"]:
		// Another kind of filesystem takes other options.
		added.Properties, added.Options = nil, nil
	case r.Type == Net:
		delete(added.Properties, "address")
		delete(added.Properties, "allowed-address")
		if r.Address() != want.Address() && !onSubnet(r.Properties["defrouter"], want.Address()) {
			delete(added.Properties, "defrouter")
		}
	}
	return added
}

// under returns want with what r has beyond it.
func (r Resource) under(want Resource) Resource {
	added := r.beyond(want)
	want.Properties, want.Attributes = union(added.Properties, want.Properties), union(added.Attributes, want.Attributes)
	want.Options = slices.Concat(want.Options, added.Options)
	return want.normalize()
}

func onSubnet(router, address string) bool {
	subnet, err := netip.ParsePrefix(address)
	ip, routerErr := netip.ParseAddr(router)
	return err == nil && routerErr == nil && subnet.Contains(ip)
}

func union(base, over map[string]string) map[string]string {
	all := make(map[string]string, len(base)+len(over))
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

func without(all, spoken map[string]string) map[string]string {
	rest := maps.Clone(all)
	for name := range spoken {
		delete(rest, name)
	}
	return rest
}
