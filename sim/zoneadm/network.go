package zoneadm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/shell"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

const (
	// ipadmStore has a line for each interface that a root brings up, and for each address that it stores.
	ipadmStore    = "/etc/ipadm/ipadm.conf"
	firstBootDone = "ipmgmtd/first_boot_done"
	// fromHost is how ipadm names an address that the zone's configuration gives.
	fromHost = "_a"
)

// writeResolvers is the brands' hook before ready. Without the attrs it undoes nothing.
func writeResolvers(root *rootfs.Root, config zones.Config) error {
	domain, resolvers := config.Attr("dns-domain"), config.Attr("resolvers")
	if domain+resolvers == "" {
		return nil
	}
	text := "# Auto-generated from zone configuration\n"
	if domain != "" {
		text += "domain " + domain + "\n"
	}
	for _, server := range strings.FieldsFunc(resolvers, func(r rune) bool { return r == ',' }) {
		text += "nameserver " + server + "\n"
	}
	err := root.PutText("/etc/resolv.conf", text)
	if withDNS := root.Text("/etc/nsswitch.dns"); withDNS != "" && !strings.Contains(root.Text("/etc/nsswitch.conf"), "files dns") {
		err = errors.Join(err, root.PutText("/etc/nsswitch.conf", withDNS))
	}
	return err
}

func allowedAddresses(config zones.Config) (all []zones.Address) {
	for _, net := range config.All("net") {
		if address := cmp.Or(net.Props["allowed-address"], net.Props["address"]); address != "" {
			all = append(all, zones.Address{Link: net.Props["physical"], Name: fromHost, Address: address})
		}
	}
	return all
}

// stored reads the store, in which an interface is an Address with only its Link.
func stored(root *rootfs.Root) (all []zones.Address) {
	for line := range strings.Lines(root.Text(ipadmStore)) {
		fields := map[string]string{}
		for field := range strings.SplitSeq(line, ";") {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = value
		}
		if link := fields["_ifname"]; link != "" {
			all = append(all, zones.Address{Link: link, Name: strings.TrimPrefix(fields["_aobjname"], link+"/"), Address: fields["_addr"]})
		}
	}
	return all
}

func store(root *rootfs.Root, all []zones.Address) error {
	var text strings.Builder
	for _, a := range all {
		if a.Name == "" {
			fmt.Fprintf(&text, "_ifname=%s;_family=2;\n", a.Link)
		} else {
			fmt.Fprintf(&text, "_ifname=%[1]s;_aobjname=%[1]s/%s;_addr=%s;\n", a.Link, a.Name, a.Address)
		}
	}
	return root.PutText(ipadmStore, text.String())
}

func with(all []zones.Address, one zones.Address) []zones.Address {
	if slices.Contains(all, one) {
		return all
	}
	return append(all, one)
}

// discoverLinks is ipmgmtd at a boot, before SMF has the root's repository. Only the first
// boot stores the links that have an allowed-address, and only stored links come up.
func discoverLinks(root *rootfs.Root, entry zones.Entry, config zones.Config) (up []zones.Address, err error) {
	allowed, known := allowedAddresses(config), stored(root)
	if !config.Exclusive() {
		return allowed, nil
	}
	halted := smf.Zone{Root: rootOf(entry)}
	done, err := smf.Property(halted, smf.IPManagement, firstBootDone)
	if err == nil && !slices.Contains(done.Values, "true") {
		for _, address := range allowed {
			known = with(known, zones.Address{Link: address.Link})
		}
		err = errors.Join(store(root, known), smf.SetProperty(halted, smf.IPManagement, firstBootDone, smf.Value{Type: "boolean", Values: []string{"true"}}))
	}
	return slices.DeleteFunc(append(allowed, known...), func(a zones.Address) bool {
		return a.Name == "" || !slices.Contains(known, zones.Address{Link: a.Link}) || !slices.Contains(config.Values("net", "physical"), a.Link)
	}), err
}

func (h *Host) setAddresses(root *rootfs.Root, zone string, up []zones.Address) error {
	if len(up) == 0 {
		return nil
	}
	return h.store.ChangeLive(zone, func(live *zones.Live) error {
		live.Addresses, live.Routers = up, slices.DeleteFunc(storedRouters(root), func(router string) bool { return !reaches(up, router) })
		return nil
	})
}

func (h *Host) ipadm(p *shell.Process) error {
	if len(p.Args) == 0 {
		p.Args = []string{"show-addr"}
	}
	verb := p.Args[0]
	p.Args = p.Args[1:]
	letters := "o:pt"
	if verb == "create-addr" {
		letters = "a:p:T:tw:"
	}
	options, operands, err := p.Parse(letters, 0)
	if err != nil {
		return err
	}
	link, name, _ := strings.Cut(strings.Join(operands, ""), "/")
	return h.store.ChangeLive(p.Zone, func(live *zones.Live) error {
		known, selected := stored(p.Root), func(a zones.Address) bool { return (link == "" || a.Link == link) && (name == "" || a.Name == name) }
		switch verb {
		case "show-addr":
			return showAddresses(p, slices.DeleteFunc(slices.Clone(live.Addresses), func(a zones.Address) bool { return !selected(a) }), options, link != "")
		case "delete-if", "delete-addr":
			if link == "" || !slices.ContainsFunc(slices.Concat(known, live.Addresses), selected) {
				return problemf("ipadm: Could not delete %s: Object not found", strings.Join(operands, ""))
			}
			live.Addresses = slices.DeleteFunc(live.Addresses, selected)
			return store(p.Root, slices.DeleteFunc(known, selected))
		case "create-if", "create-addr":
		default:
			return tool.NotModelled("ipadm %s", verb)
		}
		address := zones.Address{Link: link, Name: name, Address: cmp.Or(strings.TrimPrefix(options.Value('a'), "local="), options.Value('T'))}
		switch {
		case !slices.Contains(live.Config.Values("net", "physical"), link):
			return problemf("ipadm: Could not create %s : Could not open DLPI link", link)
		case slices.ContainsFunc(slices.Concat(known, live.Addresses), selected):
			return problemf("ipadm: Could not create %s: Object already exists", operands[0])
		case verb == "create-addr":
			live.Addresses = append(live.Addresses, address)
		default: // a new interface takes the addresses that the host allows it
			live.Addresses = append(live.Addresses, slices.DeleteFunc(allowedAddresses(live.Config), func(a zones.Address) bool { return !selected(a) })...)
		}
		if options.Has('t') {
			return nil
		} else if h.isTemporary(link) {
			return problemf("ipadm: Could not create %s: Persistent operation on temporary object", operands[0])
		}
		return store(p.Root, with(with(known, zones.Address{Link: link}), address))
	})
}

func (h *Host) isTemporary(link string) bool { return h.dladm("show-link", "-P", link) != nil }

// shownAddress is what the network has handed out for dhcp and addrconf.
func shownAddress(a zones.Address) string {
	return cmp.Or(map[string]string{"dhcp": "192.0.2.100/24", "addrconf": "fe80::1/10"}[a.Address], a.Address)
}

func showAddresses(p *shell.Process, addresses []zones.Address, options tool.Options, named bool) error {
	if named && len(addresses) == 0 {
		return problemf("ipadm: Address object not found")
	}
	fields, separator := strings.Split(strings.ToLower(cmp.Or(options.Value('o'), "addrobj,type,state,addr")), ","), ":"
	if !options.Has('p') {
		separator = "  "
		p.Printf("%s\n", strings.ToUpper(strings.Join(fields, separator)))
	}
	for _, a := range addresses {
		values := map[string]string{"addrobj": a.Link + "/" + a.Name, "type": "static", "state": "ok", "addr": shownAddress(a)}
		if a.Name == fromHost {
			values["type"] = "from-gz"
		} else if values["addr"] != a.Address {
			values["type"] = a.Address
		}
		var cells []string
		for _, field := range fields {
			if values[field] == "" {
				return tool.NotModelled("ipadm's field %s", field)
			} else if options.Has('p') && len(fields) > 1 {
				values[field] = strings.ReplaceAll(values[field], ":", `\:`)
			}
			cells = append(cells, values[field])
		}
		p.Printf("%s\n", strings.Join(cells, separator))
	}
	return nil
}
