package dladm

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// routes holds the host's interface for each network, and for "default".
type routes map[string]string

const defaultRoute = "default"

func routesPath(dir string) string { return tool.StatePath(dir, "routes.json") }

// SetRoute makes the host reach a network, or "default", through a link, or with "" no longer.
func SetRoute(dir, destination, link string) error {
	if _, err := netip.ParsePrefix(destination); err != nil && destination != defaultRoute {
		return fmt.Errorf("a route leads to default or a network: %w", err)
	}
	return tool.Update(routesPath(dir), func(r *routes) error {
		if *r == nil {
			*r = routes{}
		}
		if (*r)[destination] = link; link == "" {
			delete(*r, destination)
		}
		return nil
	})
}

// RouteTo returns the narrowest route to an address, which may have a prefix
// length, over a link that is present. The link is "" if there is none.
func RouteTo(dir, target string) (network netip.Prefix, link string, err error) {
	known, err := tool.Load[routes](routesPath(dir))
	if err != nil {
		return network, "", err
	}
	table, err := load(dir)
	host, _, _ := strings.Cut(target, "/")
	address, _ := netip.ParseAddr(host)
	for destination, via := range known {
		prefix, _ := netip.ParsePrefix(destination) // that of default has -1 bits
		if table.active(via) != nil && (destination == defaultRoute || prefix.Contains(address)) && prefix.Bits() >= network.Bits() {
			network, link = prefix, via
		}
	}
	return network, link, err
}

// Route is the route command.
func Route(call *tool.Call) error {
	words := slices.DeleteFunc(slices.Clone(call.Args), func(w string) bool { return slices.Contains([]string{"-n", "-inet", "-inet6", "-host", "-net"}, w) })
	if len(words) != 2 || words[0] != "get" {
		return tool.NotModelled("route, other than get")
	}
	host, _, _ := strings.Cut(words[1], "/")
	if address, err := netip.ParseAddr(host); host != defaultRoute && (err != nil || address.Is6() != slices.Contains(call.Args, "-inet6")) {
		return tool.Exitf(1, "route: %s: bad value", host)
	}
	network, link, err := RouteTo(call.Dir, host)
	if err != nil {
		return err
	} else if link == "" {
		call.Printf("%s: not in table\n", host)
		return tool.Exitf(3, "")
	}
	call.Printf("   route to: %s\n", host)
	flags := "UP,DONE"
	if network.IsValid() {
		ones := netip.MustParseAddr("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff")
		if network.Addr().Is4() {
			ones = netip.MustParseAddr("255.255.255.255")
		}
		call.Printf("destination: %s\n       mask: %s\n", network.Masked().Addr(), netip.PrefixFrom(ones, network.Bits()).Masked().Addr())
	} else {
		flags = "UP,GATEWAY,DONE,STATIC"
		call.Printf("destination: default\n       mask: default\n    gateway: 192.0.2.1\n")
	}
	call.Printf("  interface: %s\n      flags: <%s>\n", link, flags)
	call.Printf(" recvpipe  sendpipe  ssthresh    rtt,ms rttvar,ms  hopcount      mtu     expire\n")
	call.Printf("       0         0         0         0         0         0      1500         0 \n")
	return nil
}
