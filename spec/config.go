package spec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Config returns all that an expanded spec says of its zone's configuration, normalized. The zonepath and the owner
// attr are the caller's to add.
func (z Zone) Config(b Bindings) zonecfg.Config {
	fields := zonecfg.Config{Properties: map[string]string{"brand": string(z.Brand), "autoboot": "false"}}
	for _, part := range z.configParts(b) {
		maps.Copy(fields.Properties, part.Properties)
		fields.Resources = append(fields.Resources, part.Resources...)
	}
	defaults := zonecfg.Config{Properties: map[string]string{"ip-type": "exclusive"}, Resources: stringAttrs(brand.Of(z.Brand).Attrs)}
	return defaults.With(z.Zonecfg.With(fields))
}

// overlaps returns each setting that a spec has in two fields, or that is sledctl's own.
func (z Zone) overlaps() []*Error {
	var c checker
	reserved := map[zonecfg.Key]string{
		"zonename": "use the field name", "zonepath": "use the field zonepath", "brand": "use the field brand",
		"autoboot":                          "sledctl starts the zone itself; use the field on_boot",
		zonecfg.Attr.Key(zonecfg.OwnerAttr): "this is sledctl's proof of ownership",
	}
	first := map[zonecfg.Key]fieldPath{}
	for _, part := range append(z.configParts(Bindings{}), configPart{"zonecfg", z.Zonecfg}) {
		for _, key := range part.Keys() {
			if advice, ok := reserved[key]; ok {
				c.failf(part.field, "%s: %s", key, advice)
			} else if other, said := first[zonecfg.Slot(key)]; said && other != part.field {
				c.failf(part.field, "%.200s is already set by %s; keep one of the two", key, other)
			}
			first[zonecfg.Slot(key)] = part.field
		}
	}
	return c.problems
}

// configPart is what one field adds to the configuration.
type configPart struct {
	field fieldPath
	zonecfg.Config
}

func (z Zone) configParts(b Bindings) []configPart {
	var nets, datasets, mounts, devices, disks, cdroms, caps []zonecfg.Resource
	for _, nic := range z.NICs {
		nets = append(nets, z.nets(nic, cmp.Or(b.NICs[nic.Name], nic.Link))...)
	}
	for _, data := range z.Data {
		datasets = append(datasets, zonecfg.Named(zonecfg.Dataset, cmp.Or(b.Data[data.Name], data.Dataset)))
	}
	for _, mount := range z.Mounts {
		mounts = append(mounts, mount.resource())
	}
	for _, match := range z.Devices {
		devices = append(devices, zonecfg.Named(zonecfg.Device, match))
	}
	for i, disk := range z.Disks {
		disks = append(disks, zonecfg.Disk(zonecfg.DiskAttr(i), cmp.Or(b.Disks[disk.Name], disk.Dataset))...)
	}
	for i, path := range z.CDROMs {
		cdroms = append(cdroms, zonecfg.CDROM(i, path)...)
	}
	for rctl, limit := range z.Caps.rctls() {
		if *limit > 0 {
			caps = append(caps, zonecfg.Cap(rctl, *limit))
		}
	}
	dns := zonecfg.Config{}.WithAttr(resolversAttr, strings.Join(z.DNS.Servers, ",")).WithAttr(domainAttr, z.DNS.Domain)
	return []configPart{
		{"limitpriv", zonecfg.Config{Properties: map[string]string{"limitpriv": strings.Join(z.LimitPriv, ",")}}},
		{"nics", zonecfg.Config{Resources: nets}},
		{"data", zonecfg.Config{Resources: datasets}},
		{"disks", zonecfg.Config{Resources: disks}},
		{"mounts", zonecfg.Config{Resources: mounts}},
		{"cdroms", zonecfg.Config{Resources: cdroms}},
		{"devices", zonecfg.Config{Resources: devices}},
		{"caps", zonecfg.Config{Resources: caps}},
		{"dns", dns},
		{"attrs", zonecfg.Config{Resources: stringAttrs(z.Attrs)}},
	}
}

// The attrs from which a brand writes resolv.conf.
const (
	resolversAttr = "resolvers"
	domainAttr    = "dns-domain"
)

func stringAttrs(values map[string]string) (attrs []zonecfg.Resource) {
	for name, value := range values {
		attrs = append(attrs, zonecfg.StringAttr(name, value))
	}
	return attrs
}

// rctls returns the caps that are resource controls, by the control's name.
func (c *Caps) rctls() map[string]*uint64 {
	return map[string]*uint64{
		zonecfg.CPUCap: &c.CPUPercent, zonecfg.PhysicalMemory: &c.MemoryBytes, zonecfg.Swap: &c.SwapBytes,
		zonecfg.LockedMemory: &c.LockedBytes, zonecfg.CPUShares: &c.Shares, zonecfg.LWPs: &c.LWPs, zonecfg.Processes: &c.Processes,
	}
}

func (m Mount) resource() zonecfg.Resource {
	if m.ReadOnly {
		return zonecfg.Loopback(m.Source, m.Dir, "ro")
	}
	return zonecfg.Loopback(m.Source, m.Dir)
}

// nets returns a net for each of a NIC's addresses. The first has what concerns the whole link.
func (z Zone) nets(nic NIC, link string) []zonecfg.Resource {
	nets := []zonecfg.Resource{zonecfg.Named(zonecfg.Net, link)}
	nets[0].Attributes = map[string]string{}
	leased := nic.IsLeased()
	switch {
	case brand.Of(z.Brand).NetProperties && (leased || len(nic.Addresses) > 1):
		nets[0].Attributes["ips"] = strings.Join(nic.Addresses, ",")
		if len(nic.Gateways) > 0 {
			nets[0].Attributes["gateway"], nets[0].Attributes["primary"] = nic.Gateways[0], "true"
		}
	case leased:
		// One allowed-address makes the link refuse all others, so the zone has to set each of them itself.
	default:
		property := "allowed-address"
		if z.Zonecfg.Properties["ip-type"] == "shared" {
			property = "address"
		}
		for i, address := range nic.Addresses {
			if i > 0 {
				nets = append(nets, zonecfg.Named(zonecfg.Net, link))
			}
			nets[i].Properties[property] = address
		}
		for _, gateway := range nic.Gateways {
			sameFamily := func(address string) bool { return strings.Contains(address, ":") == strings.Contains(gateway, ":") }
			nets[max(slices.IndexFunc(nic.Addresses, sameFamily), 0)].Properties["defrouter"] = gateway
		}
	}
	if p := nets[0].Properties; nic.GlobalNIC {
		if p["global-nic"], p["mac-addr"] = nic.Over, nic.MAC; nic.VLAN != 0 {
			p["vlan-id"] = strconv.Itoa(nic.VLAN)
		}
	}
	for name, value := range nic.Properties {
		if !nic.GlobalNIC && slices.Contains(idleNetProperties(), name) {
			nets[0].Properties[name] = value
		} else {
			nets[0].Attributes[name] = value
		}
	}
	return nets
}

// idleNetProperties do nothing without global-nic, but zadm stores them all the same.
func idleNetProperties() []string { return []string{"mac-addr", "vlan-id"} }
