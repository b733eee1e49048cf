package spec

import (
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Surroundings is what a zone's configuration does not say of the things that it names. All of it may be missing.
type Surroundings struct {
	// VNICs holds, by link, the Over, VLAN, MAC and MTU of those that are VNICs.
	VNICs map[string]NIC
	// Zvols holds, by dataset, the SizeBytes and Properties of a guest's disks.
	Zvols map[string]Disk
}

// Imported is the spec of a zone that was made by other means.
type Imported struct {
	Zone Zone
	// Notes say what else it takes to make the zone on another host, a line each.
	Notes []string
	// Losses say what the host does not show of a zone that sledctl made.
	Losses []string
}

// Remarks are the losses, then the notes.
func (i Imported) Remarks() []string { return slices.Concat(i.Losses, i.Notes) }

// FromConfig returns the unexpanded spec that a person would write for a zone. A setting gets a field of its own
// where that loses nothing, and otherwise stays under zonecfg. Its errors are *Error values joined.
func FromConfig(name string, c zonecfg.Config, around Surroundings) (Imported, error) {
	c = withStockDefaults(c.Normalize())
	z := Zone{Name: name, Zonepath: Literal(c.Properties["zonepath"]), Brand: brand.Name(c.Properties["brand"]), Root: Keep}
	// sledctl turns autoboot off in its own zones, so there it says nothing.
	if c.Properties["autoboot"] != "true" && c.Attr(zonecfg.OwnerAttr) == "" {
		z.OnBoot = StopOnBoot
	}
	c = c.Without("zonename", "zonepath", "brand", "autoboot", zonecfg.Attr.Key(zonecfg.OwnerAttr))
	defaults := z.Config(Bindings{})
	m := importer{want: defaults.With(c), source: withoutDefaults(c, defaults).MapValues(Literal), around: around}
	m.zone, m.problems, _ = m.complete(z)

	m.privileges()
	m.caps()
	m.nics()
	m.dns()
	m.data()
	m.disks()
	m.mounts()
	m.cdroms()
	m.devices()
	m.attrs()
	return Imported{Zone: m.zone, Notes: m.notes()}, joinErrors(m.problems)
}

// withStockDefaults fills in what a script leaves to the host's default template.
func withStockDefaults(c zonecfg.Config) zonecfg.Config {
	stock := map[string]string{"brand": string(brand.Stock)}
	if slices.ContainsFunc(c.Of(zonecfg.Net), func(net zonecfg.Resource) bool { return net.Properties["address"] != "" }) {
		stock["ip-type"] = "shared"
	}
	return zonecfg.Config{Properties: stock}.With(c)
}

func withoutDefaults(c, defaults zonecfg.Config) zonecfg.Config {
	for _, key := range append(defaults.Keys(), "limitpriv") {
		if less := c.Without(key); defaults.With(less).Equal(defaults.With(c)) {
			c = less
		}
	}
	return c
}

// importer moves settings from zonecfg to fields of their own. It proposes, and Config and Check decide, so that it
// repeats neither's rules.
type importer struct {
	// want is what the spec has to give. source is what it has to say, with its text escaped.
	want, source zonecfg.Config
	around       Surroundings
	zone         Zone
	problems     []*Error
}

// complete puts under zonecfg all that z's other fields do not speak of.
func (m *importer) complete(z Zone) (whole Zone, problems []*Error, exact bool) {
	var spoken []zonecfg.Key
	for _, part := range z.configParts(Bindings{}) {
		spoken = append(spoken, part.Keys()...)
	}
	z.Zonecfg = m.source.Without(spoken...)
	expanded := z.Expand(Bindings{})
	return z, expanded.problems(), expanded.Config(Bindings{}).Equal(m.want)
}

// try keeps a change if the spec then means the same, and is no less valid.
func (m *importer) try(change func(*Zone)) bool {
	z := m.zone
	change(&z)
	z, problems, exact := m.complete(z)
	if !exact || len(problems) > len(m.problems) {
		return false
	}
	m.zone, m.problems = z, problems
	return true
}

// tryPrefix keeps as many of items, from the first on, as try allows.
func tryPrefix[T any](m *importer, items []T, set func(*Zone, []T)) {
	if len(items) == 0 || m.try(func(z *Zone) { set(z, items) }) {
		return
	}
	// The last try that passes is the longest.
	sort.Search(len(items)-1, func(i int) bool { return !m.try(func(z *Zone) { set(z, items[:i+1]) }) })
}

// tryEach is tryPrefix for items whose order is free: one that is invalid by itself does not hold up the rest.
func tryEach[T any](m *importer, items []T, set func(*Zone, []T)) {
	bare := Zone{Name: m.zone.Name, Brand: m.zone.Brand}
	known := len(bare.problems())
	tryPrefix(m, slices.DeleteFunc(items, func(item T) bool {
		alone := bare
		set(&alone, []T{item})
		return len(alone.Expand(Bindings{}).problems()) > known
	}), set)
}

func (m *importer) privileges() {
	if list := m.source.Properties["limitpriv"]; list != "" {
		m.try(func(z *Zone) { z.LimitPriv = strings.Split(list, ",") })
	}
}

func (m *importer) caps() {
	for _, rctl := range m.source.Of(zonecfg.Rctl) {
		if limit, ok := m.source.Limit(rctl.Name()); ok && m.zone.Caps.rctls()[rctl.Name()] != nil {
			m.try(func(z *Zone) { *z.Caps.rctls()[rctl.Name()] = limit })
		}
	}
}

func (m *importer) nics() {
	var nics []NIC
	for _, net := range m.source.Of(zonecfg.Net) {
		if len(nics) == 0 || nics[len(nics)-1].Link != net.Name() {
			nics = append(nics, m.nic("net"+strconv.Itoa(len(nics)), net))
		}
		nic := &nics[len(nics)-1]
		nic.Addresses = append(nic.Addresses, strings.Fields(net.Address())...)
		nic.Gateways = append(nic.Gateways, strings.Fields(net.Properties["defrouter"])...)
	}
	tryPrefix(m, nics, func(z *Zone, nics []NIC) { z.NICs = nics })
	for i, nic := range m.zone.NICs {
		m.tryNIC(i, nic.withAddressesFromProperties())
		if vnic, ok := m.vnic(nic.Link); ok {
			m.tryNIC(i, m.zone.NICs[i].on(vnic))
		}
	}
}

func (m *importer) tryNIC(i int, nic NIC) {
	m.try(func(z *Zone) { z.NICs = slices.Replace(slices.Clone(z.NICs), i, i+1, nic) })
}

// nic returns what a link's first net says of the link.
func (m *importer) nic(name string, net zonecfg.Resource) NIC {
	p := net.Properties
	nic := NIC{Name: name, Link: net.Name(), Over: p["global-nic"], GlobalNIC: p["global-nic"] != ""}
	for key, value := range net.Attributes {
		nic.Properties = withValue(nic.Properties, key, value)
	}
	if nic.GlobalNIC {
		// What is not a number comes back as another configuration, which try refuses.
		nic.VLAN, _ = strconv.Atoi(p["vlan-id"])
		nic.MAC = p["mac-addr"]
		return nic
	}
	for _, key := range idleNetProperties() {
		if p[key] != "" {
			nic.Properties = withValue(nic.Properties, key, p[key])
		}
	}
	return nic
}

func (n NIC) withAddressesFromProperties() NIC {
	all := n.Properties
	n.Properties = nil
	for key, value := range all {
		switch key {
		case "ips":
			n.Addresses = strings.Split(value, ",")
		case "gateway":
			n.Gateways = []string{value}
		case "primary":
		default:
			n.Properties = withValue(n.Properties, key, value)
		}
	}
	return n
}

// vnic returns a link's VNIC, unless the brand makes it or it serves a shared IP stack, and so the host.
func (m *importer) vnic(link string) (NIC, bool) {
	vnic, ok := m.around.VNICs[link]
	return vnic, ok && m.source.Properties["ip-type"] != "shared" && !slices.ContainsFunc(m.source.Resources, func(r zonecfg.Resource) bool {
		return r.Properties["global-nic"] != "" && r.Name() == link
	})
}

// on makes an existing link one that sledctl can make again.
func (n NIC) on(vnic NIC) NIC {
	n.Over, n.VLAN, n.MAC, n.MTU = vnic.Over, vnic.VLAN, vnic.MAC, vnic.MTU
	return n
}

func withValue(values map[string]string, key, value string) map[string]string {
	if values == nil {
		values = map[string]string{}
	}
	values[key] = value
	return values
}

func (m *importer) dns() {
	if servers := m.source.Attr(resolversAttr); servers != "" {
		m.try(func(z *Zone) { z.DNS.Servers = strings.Split(servers, ",") })
	}
	if domain := m.source.Attr(domainAttr); domain != "" {
		m.try(func(z *Zone) { z.DNS.Domain = domain })
	}
}

func (m *importer) data() {
	var all []Data
	uses := map[string]int{}
	for _, dataset := range m.source.Of(zonecfg.Dataset) {
		name := path.Base(dataset.Name())
		if (Zone{Name: "z", Data: []Data{{Name: name}}}).Check() != nil {
			name = "data"
		}
		if uses[name]++; uses[name] > 1 {
			name += "-" + strconv.Itoa(uses[name])
		}
		all = append(all, Data{Name: name, Dataset: dataset.Name()})
	}
	tryEach(m, all, func(z *Zone, data []Data) { z.Data = data })
}

func (m *importer) disks() {
	var disks []Disk
	for i := 0; m.source.Attr(zonecfg.DiskAttr(i)) != ""; i++ {
		attr := zonecfg.DiskAttr(i)
		disks = append(disks, Disk{Name: strings.TrimSuffix(attr, "disk"), Dataset: m.source.Attr(attr)})
	}
	tryPrefix(m, disks, func(z *Zone, disks []Disk) { z.Disks = disks })
}

func (m *importer) mounts() {
	var mounts []Mount
	for _, fs := range m.source.Of(zonecfg.FS) {
		mount := Mount{Source: fs.Properties["special"], Dir: fs.Name(), ReadOnly: slices.Contains(fs.Options, "ro")}
		if mount.resource().Equal(fs) {
			mounts = append(mounts, mount)
		}
	}
	tryPrefix(m, mounts, func(z *Zone, mounts []Mount) { z.Mounts = mounts })
}

func (m *importer) cdroms() {
	var paths []string
	for i := 0; m.source.Attr(zonecfg.Numbered("cdrom", i)) != ""; i++ {
		paths = append(paths, m.source.Attr(zonecfg.Numbered("cdrom", i)))
	}
	tryPrefix(m, paths, func(z *Zone, paths []string) { z.CDROMs = paths })
}

func (m *importer) devices() {
	var matches []string
	for _, device := range m.zone.Zonecfg.Of(zonecfg.Device) {
		if device.Equal(zonecfg.Named(zonecfg.Device, device.Name())) {
			matches = append(matches, device.Name())
		}
	}
	tryEach(m, matches, func(z *Zone, matches []string) { z.Devices = matches })
}

func (m *importer) attrs() {
	attrs := slices.DeleteFunc(m.zone.Zonecfg.Of(zonecfg.Attr), func(attr zonecfg.Resource) bool {
		return !attr.Equal(zonecfg.StringAttr(attr.Name(), attr.Properties["value"]))
	})
	tryEach(m, attrs, func(z *Zone, attrs []zonecfg.Resource) {
		z.Attrs = nil
		for _, attr := range attrs {
			z.Attrs = withValue(z.Attrs, attr.Name(), attr.Properties["value"])
		}
	})
}
