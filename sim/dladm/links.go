// Package dladm simulates a sandbox's datalinks and the dladm command. It knows
// zones only as the holders of links.
package dladm

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// Class is a kind of link.
type Class string

// The classes that are modelled.
const (
	Physical  Class = "phys"
	VNIC      Class = "vnic"
	Etherstub Class = "etherstub"
	VLAN      Class = "vlan"
	Aggr      Class = "aggr"
	Misc      Class = "misc" // an OPTE port
)

const (
	minMTU      = 576
	ethernetMTU = 1500
	jumboMTU    = 9000
)

// Link is one datalink.
type Link struct {
	Name  string
	Class Class
	// Over is the link under a VNIC or a VLAN, or an aggregation's ports with spaces between.
	Over string
	// MAC is as dladm prints it, without leading zeros.
	MAC string
	// FixedMAC is set if the address was given rather than random.
	FixedMAC bool
	VLAN     int
	MTU      int
	// Temporary links vanish at a reboot.
	Temporary bool
	// Zone is the zone that holds the link, or "".
	Zone string
	// Protection and AllowedIPs are the link properties of those names.
	Protection, AllowedIPs string

	// dormant is a persistent link deleted with -t: its name stays taken, and a reboot brings it back.
	dormant bool
}

// links is a sandbox's link table. On disk it is a line a link, which is
// several times quicker to read than JSON.
type links []Link

func tablePath(dir string) string { return tool.StatePath(dir, "links") }

func load(dir string) (links, error) {
	data, err := os.ReadFile(tablePath(dir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text := string(data)
	table := make(links, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		f := strings.Split(line[:len(line)-1], "\t")
		if len(f) != 12 {
			return nil, fmt.Errorf("damaged link table line %q", line)
		}
		vlan, vlanErr := strconv.Atoi(f[5])
		mtu, mtuErr := strconv.Atoi(f[6])
		if err := errors.Join(vlanErr, mtuErr); err != nil {
			return nil, err
		}
		table = append(table, Link{
			Name: f[0], Class: Class(f[1]), Over: f[2], MAC: f[3], FixedMAC: f[4] == "true", VLAN: vlan, MTU: mtu,
			Temporary: f[7] == "true", Zone: f[8], Protection: f[9], AllowedIPs: f[10], dormant: f[11] == "true",
		})
	}
	return table, nil
}

func update(dir string, change func(*links) error) error {
	unlock, err := tool.Lock(tablePath(dir) + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	table, err := load(dir)
	if err != nil {
		return err
	}
	if err := change(&table); err != nil {
		return err
	}
	data := make([]byte, 0, 128*len(table))
	for _, l := range table {
		for _, field := range [...]string{
			l.Name, string(l.Class), l.Over, l.MAC, strconv.FormatBool(l.FixedMAC), strconv.Itoa(l.VLAN), strconv.Itoa(l.MTU),
			strconv.FormatBool(l.Temporary), l.Zone, l.Protection, l.AllowedIPs, strconv.FormatBool(l.dormant),
		} {
			data = append(append(data, field...), '\t')
		}
		data[len(data)-1] = '\n'
	}
	return tool.WriteFile(tablePath(dir), data)
}

// named returns the link that has a name, dormant or not, or nil.
func (t links) named(name string) *Link {
	for i := range t {
		if t[i].Name == name {
			return &t[i]
		}
	}
	return nil
}

// active is named without the dormant links.
func (t links) active(name string) *Link {
	if link := t.named(name); link != nil && !link.dormant {
		return link
	}
	return nil
}

func (t *links) remove(name string) {
	*t = slices.DeleteFunc(*t, func(l Link) bool { return l.Name == name })
}

const maxNameLength = 31

// ValidName reports whether name may name a link: letters, digits, _ and .,
// no digit first, and a number without a leading zero last.
func ValidName(name string) bool {
	const digits = "0123456789"
	stem := strings.TrimRight(name, digits)
	number := name[len(stem):]
	return len(name) <= maxNameLength && stem != "" && !strings.Contains(digits, stem[:1]) &&
		(number == "0" || number != "" && number[0] != '0') &&
		strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_."+digits) == ""
}

// Links lists the active links, in order of creation.
func Links(dir string) ([]Link, error) {
	table, err := load(dir)
	return slices.DeleteFunc(table, func(l Link) bool { return l.dormant }), err
}

// SetPhysical adds a physical link, or removes it or a port. VNICs over it stay.
func SetPhysical(dir, name string, present bool) error {
	link := Link{Name: name, Class: Physical, MAC: randomMAC(), MTU: jumboMTU}
	if strings.HasPrefix(name, "igb") {
		link.MTU = ethernetMTU
	}
	return setDevice(dir, link, present)
}

// AddPort adds an OPTE port.
func AddPort(dir, name string) error {
	return setDevice(dir, Link{Name: name, Class: Misc, MAC: randomMAC(), MTU: ethernetMTU, Temporary: true}, true)
}

// SetStub adds or removes a temporary etherstub with the host's VNIC over it. Other VNICs over it stay.
func SetStub(dir, stub, vnic string, present bool) error {
	return errors.Join(
		setDevice(dir, Link{Name: stub, Class: Etherstub, MTU: jumboMTU, Temporary: true}, present),
		setDevice(dir, Link{Name: vnic, Class: VNIC, Over: stub, MAC: randomMAC(), MTU: jumboMTU, Temporary: true}, present),
	)
}

// setDevice adds or removes a link that dladm cannot.
func setDevice(dir string, device Link, present bool) error {
	if !ValidName(device.Name) {
		return fmt.Errorf("invalid link name %q", device.Name)
	}
	return update(dir, func(t *links) error {
		switch link := t.named(device.Name); {
		case link != nil && link.Class != device.Class && (present || link.Class != Misc):
			return fmt.Errorf("%s is a link of class %s", link.Name, link.Class)
		case !present:
			t.remove(device.Name)
		case link == nil:
			*t = append(*t, device)
		}
		return nil
	})
}

// carries reports whether an active link lies over the one named.
func (t links) carries(name string) bool {
	return slices.ContainsFunc(t, func(l Link) bool { return !l.dormant && slices.Contains(strings.Fields(l.Over), name) })
}

// Claim is a link that a zone wants.
type Claim struct {
	Link string
	// Protected is set for a net with an allowed-address.
	Protected bool
}

// Assign gives a zone all its links or none. The error is zoneadmd's text.
func Assign(dir, zone string, claims []Claim) error {
	if len(claims) == 0 {
		return nil
	}
	known, err := tool.Load[routes](routesPath(dir))
	if err != nil {
		return err
	}
	plumbed := slices.Collect(maps.Values(known))
	return update(dir, func(t *links) error {
		for _, claim := range claims {
			switch link := t.active(claim.Link); {
			case link == nil:
				return fmt.Errorf("failed to add network device: %s: object not found", claim.Link)
			case link.Zone != "" && link.Zone != zone, slices.Contains(plumbed, link.Name):
				return fmt.Errorf("failed to add network device: %s: link busy", claim.Link)
			case claim.Protected && link.Protection+link.AllowedIPs != "":
				return fmt.Errorf("cannot set the allowed-address of %s: 'protection' or 'allowed-ips' is already set", claim.Link)
			default:
				link.Zone = zone
			}
		}
		return nil
	})
}

// Release takes back a zone's links.
func Release(dir, zone string) error {
	return update(dir, func(t *links) error {
		for i := range *t {
			if link := &(*t)[i]; link.Zone == zone {
				link.Zone = ""
			}
		}
		return nil
	})
}

// Reboot drops the temporary links and brings back the persistent ones. A ramdisk keeps only the physical ones.
func Reboot(dir string, ramdisk bool) error {
	return update(dir, func(t *links) error {
		*t = slices.DeleteFunc(*t, func(l Link) bool { return l.Temporary || ramdisk && l.Class != Physical })
		for i := range *t {
			(*t)[i].Zone, (*t)[i].dormant = "", false
		}
		return nil
	})
}
