package dladm

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// request is a parsed dladm command line.
type request struct {
	*tool.Call
	options  tool.Options
	operands []string
}

func failf(format string, args ...any) error { return tool.Exitf(1, "dladm: "+format, args...) }

// Changing reports whether a dladm command line may change anything.
func Changing(args []string) bool { return len(args) > 0 && !strings.HasPrefix(args[0], "show-") }

// Run is the dladm command.
func Run(call *tool.Call) error {
	if len(call.Args) == 0 {
		return tool.Exitf(1, "usage:  dladm <subcommand> <args> ...")
	}
	var spec string
	var run func(request) error
	switch call.Args[0] {
	case "create-vnic":
		spec, run = "tfl:m:v:p:", createVNIC
	case "create-etherstub":
		spec, run = "t", createEtherstub
	case "delete-vnic":
		spec, run = "t", func(r request) error { return deleteLink(r, VNIC) }
	case "delete-etherstub":
		spec, run = "t", func(r request) error { return deleteLink(r, Etherstub) }
	case "create-vlan":
		spec, run = "tfl:v:", createVLAN
	case "create-aggr":
		spec, run = "tl:P:L:", createAggr
	case "delete-vlan":
		spec, run = "t", func(r request) error { return deleteLink(r, VLAN) }
	case "delete-aggr":
		spec, run = "t", func(r request) error { return deleteLink(r, Aggr) }
	case "show-phys":
		spec, run = "pPmo:", showPhysical
	case "show-vlan":
		spec, run = "pPo:", showVLANs
	case "show-aggr":
		spec, run = "pPo:", showAggrs
	case "set-linkprop":
		spec, run = "tp:", setLinkProp
	case "show-vnic":
		spec, run = "pPl:o:", func(r request) error { return showVNICs(r, VNIC) }
	case "show-etherstub":
		spec, run = "pPo:", func(r request) error { return showVNICs(r, Etherstub) }
	case "show-link":
		spec, run = "pPo:", showLinks
	case "show-linkprop":
		spec, run = "cPp:o:", showLinkProps
	default:
		return tool.NotModelled("dladm %s", call.Args[0])
	}
	options, operands, err := tool.Getopt(call.Args[1:], spec)
	if bad, ok := errors.AsType[*tool.OptionError](err); ok {
		if bad.MissingArgument {
			return failf("option '-%c' requires a value", bad.Letter)
		}
		return failf("unrecognized option '-%c'", bad.Letter)
	}
	if len(operands) > 1 || len(operands) == 0 && Changing(call.Args) {
		return tool.Exitf(1, "usage:  dladm %s [options] link", call.Args[0])
	}
	return run(request{call, options, operands})
}

func checkName(name string) error {
	if len(name) > maxNameLength {
		return failf("link name too long '%s'", name)
	}
	if !ValidName(name) {
		return failf("invalid link name '%s'", name)
	}
	return nil
}

func randomMAC() string {
	return fmt.Sprintf("2:8:20:%x:%x:%x", rand.N(256), rand.N(256), rand.N(256))
}

// parseMAC returns an address as dladm prints it.
func parseMAC(text string) (mac string, multicast bool, err error) {
	octets := strings.Split(text, ":")
	for i, octet := range octets {
		value, err := strconv.ParseUint(octet, 16, 8)
		if err != nil || len(octets) != 6 {
			return "", false, failf("invalid MAC address")
		}
		multicast = multicast || i == 0 && value&1 == 1
		octets[i] = strconv.FormatUint(value, 16)
	}
	return strings.Join(octets, ":"), multicast, nil
}

func createVNIC(r request) error {
	vnic := Link{Name: r.operands[0], Class: VNIC, Over: r.options.Value('l'), Temporary: r.options.Has('t')}
	refuse := func(reason string) error { return failf("vnic creation over %s failed: %s", vnic.Over, reason) }
	if !r.options.Has('l') {
		return tool.Exitf(1, "usage:  dladm create-vnic [-t] -l link [-m value] [-v vid] [-p prop=value] vnic-link")
	}
	if r.options.Has('v') {
		var err error
		if vnic.VLAN, err = r.vlanID(); err != nil {
			return err
		}
	}
	if text := r.options.Value('m'); r.options.Has('m') && text != "auto" && text != "random" {
		mac, multicast, err := parseMAC(text)
		if err != nil {
			return err
		} else if multicast {
			return refuse("invalid MAC address")
		}
		vnic.MAC, vnic.FixedMAC = mac, true
	}
	if err := checkName(vnic.Name); err != nil {
		return err
	}
	return update(r.Dir, func(t *links) error {
		macTaken := func(l Link) bool {
			return (l.Over == vnic.Over || l.Name == vnic.Over) && l.MAC == vnic.MAC && l.VLAN == vnic.VLAN
		}
		lower := t.active(vnic.Over)
		switch {
		case lower == nil:
			return failf("invalid link name '%s'", vnic.Over)
		case t.named(vnic.Name) != nil:
			return refuse("object already exists")
		case lower.Class == VNIC || lower.Class == VLAN:
			return refuse("invalid argument")
		case lower.Temporary && !vnic.Temporary:
			return refuse("can't create persistent object on top of temporary object")
		case vnic.FixedMAC && slices.ContainsFunc(*t, macTaken):
			return refuse("MAC address is already in use")
		}
		for vnic.MAC == "" || slices.ContainsFunc(*t, macTaken) {
			vnic.MAC = randomMAC()
		}
		vnic.MTU = lower.MTU
		for _, list := range r.options.Values('p') {
			if err := t.setProps(&vnic, list, func(_, reason string) error { return refuse(reason) }); err != nil {
				return err
			}
		}
		// illumos can accept an MTU here without applying it (illumos issue 15695).
		vnic.MTU = lower.MTU
		*t = append(*t, vnic)
		return nil
	})
}

func (r request) vlanID() (int, error) {
	id, err := strconv.Atoi(r.options.Value('v'))
	if err != nil || id < 1 || id > 4094 {
		return 0, failf("invalid VLAN identifier '%s'", r.options.Value('v'))
	}
	return id, nil
}

func createVLAN(r request) error {
	id, err := r.vlanID()
	if err != nil {
		return err
	}
	return r.createOverPorts(Link{Class: VLAN, VLAN: id})
}

func createAggr(r request) error { return r.createOverPorts(Link{Class: Aggr}) }

// createOverPorts makes a VLAN or an aggregation, which takes its first port's address.
func (r request) createOverPorts(link Link) error {
	ports := r.options.Values('l')
	link.Name, link.Over, link.Temporary = r.operands[0], strings.Join(ports, " "), r.options.Has('t')
	if len(ports) == 0 {
		return tool.Exitf(1, "usage:  dladm create-%s [-t] -l link ... link", link.Class)
	}
	if err := checkName(link.Name); err != nil {
		return err
	}
	return update(r.Dir, func(t *links) error {
		for _, name := range slices.Backward(ports) {
			switch port := t.active(name); {
			case port == nil:
				return failf("invalid link name '%s'", name)
			case t.named(link.Name) != nil:
				return failf("create operation failed: object already exists")
			case port.Class != Physical && (link.Class == Aggr || port.Class != Aggr):
				return failf("create operation failed: invalid argument")
			case link.Class == Aggr && t.carries(name):
				return failf("create operation failed: link busy")
			default:
				link.MAC, link.MTU = port.MAC, port.MTU
			}
		}
		*t = append(*t, link)
		return nil
	})
}

func createEtherstub(r request) error {
	name := r.operands[0]
	if err := checkName(name); err != nil {
		return err
	}
	return update(r.Dir, func(t *links) error {
		if t.named(name) != nil {
			return failf("etherstub creation failed: object already exists")
		}
		*t = append(*t, Link{Name: name, Class: Etherstub, MTU: jumboMTU, Temporary: r.options.Has('t')})
		return nil
	})
}

func deleteLink(r request, class Class) error {
	name := r.operands[0]
	return update(r.Dir, func(t *links) error {
		switch link := t.named(name); {
		case link == nil:
			return failf("invalid link name '%s'", name)
		case link.Class != class && (class == VNIC || class == VLAN):
			return failf("'%s' is not a %s", name, class)
		case link.Class != class:
			return failf("'%s' is not an %s", name, class)
		case link.Zone != "" || t.carries(name):
			return failf("%s deletion failed: link busy", class)
		case r.options.Has('t') && !link.Temporary:
			link.dormant = true
		default:
			t.remove(name)
		}
		return nil
	})
}

func setLinkProp(r request) error {
	name := r.operands[0]
	if !r.options.Has('p') {
		return failf("link property must be specified")
	}
	return update(r.Dir, func(t *links) error {
		link := t.active(name)
		if link == nil {
			return failf("link %s is not valid: object not found", name)
		}
		refuse := func(prop, reason string) error {
			return failf("warning: cannot set link property '%s' on '%s': %s", prop, name, reason)
		}
		list := strings.Join(r.options.Values('p'), ",")
		prop, _, _ := strings.Cut(list, "=")
		if link.Temporary && !r.options.Has('t') {
			return refuse(prop, "change cannot be persistent")
		}
		if link.Zone != "" && prop == "mtu" {
			return refuse(prop, "link busy")
		}
		return t.setProps(link, list, refuse)
	})
}

// setProps applies a list such as "mtu=1500,protection=ip-nospoof,mac-nospoof".
func (t links) setProps(link *Link, list string, refuse func(prop, reason string) error) error {
	var settings []string
	for word := range strings.SplitSeq(list, ",") {
		if strings.Contains(word, "=") || len(settings) == 0 {
			settings = append(settings, word)
		} else {
			settings[len(settings)-1] += "," + word
		}
	}
	for _, setting := range settings {
		prop, value, _ := strings.Cut(setting, "=")
		if value == "" || strings.ContainsAny(value, "\t\n") {
			return failf("invalid link properties specified")
		}
		switch prop {
		case "mtu":
			most := jumboMTU
			if lower := t.active(link.Over); lower != nil {
				most = lower.MTU
			}
			mtu, err := strconv.Atoi(value)
			if err != nil || mtu < minMTU || mtu > most {
				return refuse(prop, "invalid argument")
			}
			link.MTU = mtu
		case "protection":
			link.Protection = value
		case "allowed-ips":
			link.AllowedIPs = value
		default:
			return tool.NotModelled("the link property %s", prop)
		}
	}
	return nil
}
