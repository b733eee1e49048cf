package facts

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// addressPrefix starts the name of each address object that sledctl makes.
const addressPrefix = "sledctl"

// OwnNICs are those whose addresses the zone sets itself, as zonecfg has no word for a leased one.
func (f *Zone) OwnNICs() []spec.NIC {
	if !f.Brand.SMF || f.Spec.Zonecfg.Properties["ip-type"] == "shared" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Spec.NICs), func(nic spec.NIC) bool { return !nic.IsLeased() })
}

// WantedAddresses lists those of OwnNICs, in the order in which they can be made.
func (f *Zone) WantedAddresses() (wanted []zonex.Address) {
	for _, nic := range f.OwnNICs() {
		add := func(name string, a zonex.Address) {
			a.Link, a.Name = f.Record.Links[nic.Name], addressPrefix+name
			wanted = append(wanted, a)
		}
		if slices.Contains(nic.Addresses, spec.Addrconf) {
			add("auto", zonex.Address{Type: zonex.Addrconf})
		} else if slices.ContainsFunc(nic.Addresses, func(text string) bool { prefix, _ := netip.ParsePrefix(text); return prefix.Addr().Is6() }) {
			add("local", zonex.Address{Type: zonex.Addrconf, LinkLocal: true})
		}
		for _, text := range nic.Addresses {
			if text == spec.DHCP {
				add("dhcp", zonex.Address{Type: zonex.DHCP})
			} else if text != spec.Addrconf {
				add(Hash(text)[:8], zonex.Address{Type: zonex.Static, Text: text})
			}
		}
	}
	return wanted
}

// WantedRouters lists the gateways of OwnNICs.
func (f *Zone) WantedRouters() (wanted []ledger.Router) {
	for _, nic := range f.OwnNICs() {
		for _, text := range nic.Gateways {
			// The spec's check has parsed it.
			if address, err := netip.ParseAddr(text); err == nil {
				wanted = append(wanted, ledger.Router{Link: f.Record.Links[nic.Name], Address: address.String()})
			}
		}
	}
	return wanted
}

// isOwnAddress reports whether sledctl made the address object.
func isOwnAddress(a zonex.Address) bool {
	return strings.HasPrefix(a.Name, addressPrefix)
}

// serves reports whether an address that a zone has is the wanted one, or one made by hand that does as well.
func serves(have, want zonex.Address) bool {
	switch {
	case have.Link != want.Link || have.Type != want.Type:
		return false
	case isOwnAddress(have):
		return have.Name == want.Name
	case want.Type != zonex.Static:
		return true
	}
	prefix, _ := netip.ParsePrefix(have.Text)
	if wanted, err := netip.ParsePrefix(want.Text); err == nil {
		return prefix == wanted
	}
	return prefix.Addr().String() == want.Text
}

// NetworkGap is how the addresses and routes inside a zone differ from its spec.
type NetworkGap struct {
	Surplus, Missing []zonex.Address
	// Pending are there and cannot be used yet.
	Pending                    []zonex.Address
	OldRouters, MissingRouters []ledger.Router
}

// None reports whether the network is as the spec says.
func (g NetworkGap) None() bool {
	return len(g.Surplus)+len(g.Missing)+len(g.Pending)+len(g.OldRouters)+len(g.MissingRouters) == 0
}

// Gap compares a zone's network with the spec. What sledctl did not make is never surplus.
func (f *Zone) Gap(network zonex.Network) (gap NetworkGap) {
	wanted, routers := f.WantedAddresses(), f.WantedRouters()
	for _, have := range network.Addresses {
		listed := slices.ContainsFunc(gap.Surplus, func(a zonex.Address) bool { return a.Object() == have.Object() })
		if isOwnAddress(have) && !listed && !slices.ContainsFunc(wanted, func(want zonex.Address) bool { return serves(have, want) }) {
			gap.Surplus = append(gap.Surplus, have)
		}
	}
	for _, want := range wanted {
		serving := slices.DeleteFunc(slices.Clone(network.Addresses), func(have zonex.Address) bool { return !serves(have, want) })
		if len(serving) == 0 {
			gap.Missing = append(gap.Missing, want)
		} else if !slices.ContainsFunc(serving, zonex.Address.Usable) {
			gap.Pending = append(gap.Pending, serving[0])
		}
	}
	gap.OldRouters = Without(f.Record.Routers, routers...)
	gap.MissingRouters = slices.DeleteFunc(routers, func(r ledger.Router) bool { return slices.Contains(network.Routers, r.Address) })
	return gap
}
