package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

const (
	minMTU  = 576
	maxMTU  = 65535
	maxAttr = 255
)

// IsLeased reports whether the network hands out one of the NIC's addresses.
func (n NIC) IsLeased() bool {
	return slices.Contains(n.Addresses, DHCP) || slices.Contains(n.Addresses, Addrconf)
}

func (c *checker) nic(at fieldPath, nic NIC) {
	c.check(at.key("name"), names.CheckName("name", nic.Name, maxKey, "-_."))
	c.unique(at.key("name"), "nic", nic.Name)
	switch {
	case nic.Over == "" && nic.Link == "":
		c.failf(at.key("over"), "this field is required, unless link names an existing link")
	case nic.Over == "":
		const existing = "without over the link is an existing one, which sledctl never changes"
		c.refuse(at.key("mtu"), nic.MTU != 0, existing)
		c.refuse(at.key("mac"), nic.MAC != "", existing)
		c.refuse(at.key("vlan"), nic.VLAN != 0, existing)
		c.refuse(at.key("global_nic"), nic.GlobalNIC, existing)
	case nic.Over != AutoLink:
		c.check(at.key("over"), names.CheckLink(nic.Over))
	}
	if nic.Link != "" {
		c.check(at.key("link"), names.CheckLink(nic.Link))
		c.unique(at.key("link"), "link", nic.Link)
		c.refuse(at.key("link"), nic.Link == nic.Over, "a VNIC cannot have the name of the link under it; leave over out to use that link itself")
	}
	c.refuse(at.key("mtu"), nic.GlobalNIC && nic.MTU != 0, "with global_nic the brand makes the VNIC, and takes no MTU")
	c.check(at.key("mtu"), within(nic.MTU, minMTU, maxMTU))
	c.check(at.key("vlan"), within(nic.VLAN, 1, names.MaxVLAN))
	if nic.MAC != "" {
		c.mac(at.key("mac"), nic.MAC)
	}
	c.addresses(at, nic)
	for _, name := range slices.Sorted(maps.Keys(nic.Properties)) {
		value := cmp.Or(nic.Properties[name], "empty")
		c.check(at.key("properties").key(name), cmp.Or(names.CheckWord("property", name, maxAttr, "-_.:/"), names.CheckZonecfgValue(value)))
	}
}

func (c *checker) mac(at fieldPath, text string) {
	if mac, err := names.ParseMAC(text); err != nil {
		c.check(at, err)
	} else if mac[0]&1 != 0 || mac == (names.MAC{}) {
		c.failf(at, "%s is a multicast or zero address, which a VNIC cannot have", text)
	} else {
		c.unique(at, "mac", mac.String())
	}
}

func (c *checker) addresses(at fieldPath, nic NIC) {
	// Both are keyed by whether the family is IPv4.
	addressed, routed := map[bool]bool{}, map[bool]bool{}
	for i, text := range nic.Addresses {
		here := at.key("address").item(i, len(nic.Addresses))
		switch address, err := names.ParseAddress(text); {
		case text == DHCP || text == Addrconf:
			addressed[text == DHCP] = true
			c.unique(here, string(at), text)
		case err != nil:
			addressed[true], addressed[false] = true, true
			c.failf(here, "%.80q is %w", text, err)
		default:
			addressed[address.Is4()] = true
			c.refuse(here, address.Is6() && !strings.Contains(text, "/"), "an IPv6 address needs its prefix length, as in "+text+"/64")
			c.unique(here, "address", address.String())
		}
	}
	for i, text := range nic.Gateways {
		here := at.key("gateway").item(i, len(nic.Gateways))
		gateway, err := parseHost(text)
		switch {
		case len(nic.Addresses) == 0:
			err = errors.New("a gateway needs an address beside it")
		case err != nil:
		case !addressed[gateway.Is4()]:
			err = errors.New("the gateway and an address must both be IPv4 or both IPv6")
		case routed[gateway.Is4()]:
			err = errors.New("a NIC has at most one gateway for IPv4 and one for IPv6")
		default:
			routed[gateway.Is4()] = true
		}
		c.check(here, err)
	}
}

func parseHost(text string) (netip.Addr, error) {
	address, err := names.ParseAddress(text)
	if err != nil || strings.Contains(text, "/") {
		return address, fmt.Errorf("%.80q is not an IP address without a prefix length", text)
	}
	return address, nil
}

func (c *checker) dns(dns DNS) {
	c.uniqueList("dns.servers", dns.Servers, func(text string) error {
		_, err := parseHost(text)
		return err
	})
	c.checkIfSet("dns.domain", dns.Domain, func(domain string) error { return names.CheckName("domain", domain, maxAttr, "-_.") })
	if len(strings.Join(dns.Servers, ",")) > maxAttr {
		c.failf("dns.servers", "the list is longer than %d bytes, which is zonecfg's limit", maxAttr)
	}
}
