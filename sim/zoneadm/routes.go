package zoneadm

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

// staticRoutes has, a line each, the arguments that route -p was given.
const staticRoutes = "/etc/inet/static_routes"

func storedRouters(root *rootfs.Root) (routers []string) {
	for line := range strings.Lines(root.Text(staticRoutes)) {
		if words := strings.Fields(line); slices.Contains(words[:max(len(words)-1, 0)], "default") {
			routers = append(routers, words[slices.Index(words, "default")+1])
		}
	}
	return routers
}

func reaches(addresses []zones.Address, router string) bool {
	address, _ := netip.ParseAddr(router)
	return slices.ContainsFunc(addresses, func(a zones.Address) bool {
		prefix, _ := netip.ParsePrefix(shownAddress(a))
		return prefix.Contains(address)
	})
}

// route adds and deletes default routes, for now and for later boots.
func (h *Host) route(p *shell.Process) error {
	const exitUnreachable = 128
	if len(p.Args) < 5 || p.Args[0] != "-p" || p.Args[3] != "default" || p.Args[1] != "add" && p.Args[1] != "delete" {
		return tool.NotModelled("route in a zone, other than -p add or delete FAMILY default GATEWAY")
	}
	adds, router, line := p.Args[1] == "add", p.Args[4], strings.Join(p.Args[2:], " ")+"\n"
	if address, err := netip.ParseAddr(router); err != nil || address.Is6() != (p.Args[2] == "-inet6") {
		return problemf("route: %s: bad value", router)
	}
	err := h.store.ChangeLive(p.Zone, func(live *zones.Live) error {
		if adds && !reaches(live.Addresses, router) {
			p.Printf("add net default: gateway %s: Network is unreachable\n", router)
			return tool.Exitf(exitUnreachable, "")
		}
		if live.Routers = slices.DeleteFunc(live.Routers, func(r string) bool { return r == router }); adds {
			live.Routers = append(live.Routers, router)
		}
		return nil
	})
	switch text := p.Root.Text(staticRoutes); {
	case err != nil:
		return err
	case adds && strings.Contains(text, line):
		return problemf("add persistent net default: gateway %s: entry exists", router)
	case adds:
		return p.Root.PutText(staticRoutes, text+line)
	case !strings.Contains(text, line):
		return problemf("delete persistent net default: gateway %s: not in file", router)
	default:
		return p.Root.PutText(staticRoutes, strings.Replace(text, line, "", 1))
	}
}

// netstat shows only the default routes that route has made.
func (h *Host) netstat(p *shell.Process) error {
	live, err := h.store.Live(p.Zone)
	if !slices.Equal(p.Args, []string{"-rn"}) {
		return errors.Join(err, tool.NotModelled("netstat, other than -rn"))
	}
	for _, family := range []string{"IPv4", "IPv6"} {
		p.Printf("\nRouting Table: %s\n  Destination            Gateway          Flags  Ref     Use     Interface\n", family)
		p.Printf("-------------------- -------------------- ----- ----- ---------- ---------\n")
		for _, router := range live.Routers {
			if strings.Contains(router, ":") == (family == "IPv6") {
				p.Printf("%-20s %-20s UG        1          0\n", "default", router)
			}
		}
	}
	return err
}
