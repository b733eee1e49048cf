package zonex

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"github.com/sledctl/sledctl/internal/run"
)

// AddressType is how an address is come by, as ipadm spells it.
type AddressType string

// The types that can be made. A listing may show others.
const (
	Static   AddressType = "static"
	DHCP     AddressType = "dhcp"
	Addrconf AddressType = "addrconf"
)

// Address is one of ipadm's address objects, inside a zone.
type Address struct {
	Link, Name string
	Type       AddressType
	// Text is the address, which may have a prefix length. It is empty for one that is yet to be leased.
	Text string
	// LinkLocal keeps an Addrconf object to the link-local address, which any other IPv6 address needs.
	LinkLocal bool
	// State is "ok" once the address can be used.
	State string
}

// Object is the name that ipadm knows the address by.
func (a Address) Object() string { return a.Link + "/" + a.Name }

// Usable reports whether packets can be sent from the address.
func (a Address) Usable() bool { return a.State == "ok" && a.Text != "" }

// Network is what a running zone has set up for itself.
type Network struct {
	// Addresses has an Addrconf object once for each of its addresses.
	Addresses []Address
	// Routers are the gateways of its default routes, as netip spells them.
	Routers []string
}

// ReadNetwork lists a running zone's addresses and default routes.
func (z *Zones) ReadNetwork(ctx context.Context, zone string) (Network, error) {
	const script = "ipadm show-addr -p -o addrobj,type,state,addr && echo && netstat -rn"
	out, err := z.runScript(ctx, zone, script, script, run.Query)
	if err != nil {
		return Network{}, err
	}
	return parseNetwork(out.Stdout)
}

func parseNetwork(text string) (Network, error) {
	var network Network
	addresses, routes, _ := strings.Cut("\n"+text, "\n\n")
	for _, line := range strings.Split(addresses, "\n")[1:] {
		var fields [4]string
		rest := line
		for i := range fields {
			fields[i], rest = cutField(rest, true)
		}
		link, name, named := strings.Cut(fields[0], "/")
		if !named || fields[2] == "" {
			return Network{}, fmt.Errorf("ipadm show-addr: cannot read the line %.200q", line)
		}
		network.Addresses = append(network.Addresses, Address{
			Link: link, Name: name, Type: AddressType(fields[1]), State: fields[2], Text: strings.TrimPrefix(fields[3], "?"),
		})
	}
	for line := range strings.Lines(routes) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "default" {
			router, err := netip.ParseAddr(fields[1])
			if err != nil {
				return Network{}, fmt.Errorf("netstat -rn: cannot read the line %.200q", line)
			}
			network.Routers = append(network.Routers, router.String())
		}
	}
	return network, nil
}

// CreateAddress makes an address in a running zone. It waits a while for a lease, and succeeds without one, since the
// zone goes on asking. ErrTemporary means that the link can hold only a temporary address.
func (z *Zones) CreateAddress(ctx context.Context, zone string, a Address, temporary bool) error {
	const leaseSeconds = "20"
	words := []string{"create-addr", "-T", string(a.Type)}
	if temporary {
		words = append(words, "-t")
	}
	switch {
	case a.Type == Static:
		words = append(words, "-a", "local="+a.Text)
	case a.Type == DHCP:
		words = append(words, "-w", leaseSeconds)
	case a.LinkLocal:
		words = append(words, "-p", "stateless=no,stateful=no")
	}
	err := z.change(ctx, zone, "ipadm", append(words, a.Object())...)
	return run.Classify(err, run.Complaint{Text: "Persistent operation on temporary object", Means: ErrTemporary})
}

// DeleteAddress removes an address from a running zone, and from its later boots.
func (z *Zones) DeleteAddress(ctx context.Context, zone string, a Address) error {
	return z.change(ctx, zone, "ipadm", "delete-addr", a.Object())
}

// AddRouter gives a running zone a default route, also at its later boots. It succeeds if that is there.
func (z *Zones) AddRouter(ctx context.Context, zone, link, router string) error {
	return z.route(ctx, zone, "add", link, router, ": entry exists")
}

// DeleteRouter undoes AddRouter, and succeeds if there is nothing to undo.
func (z *Zones) DeleteRouter(ctx context.Context, zone, link, router string) error {
	return z.route(ctx, zone, "delete", link, router, ": not in file")
}

func (z *Zones) route(ctx context.Context, zone, verb, link, text, doneAlready string) error {
	router, err := netip.ParseAddr(text)
	if err != nil {
		return err
	}
	words := []string{"-p", verb, "-inet", "default", text}
	if router.Is6() {
		words[2] = "-inet6"
	}
	// Only such a router needs the link, and a route that names one cannot be deleted once the link has gone.
	if router.IsLinkLocalUnicast() {
		words = append(words, "-ifp", link)
	}
	err = z.change(ctx, zone, "route", words...)
	if run.Complains(err, doneAlready) || verb == "delete" && run.Complains(err, ": no such interface") {
		return nil
	}
	return err
}

// change runs one of a zone's own tools.
func (z *Zones) change(ctx context.Context, zone, tool string, words ...string) error {
	_, err := z.exec(ctx, zone, tool+" "+quote(words...), tool+" "+strings.Join(words, " "), run.Change)
	return err
}
