// Package zadm reads the files of OmniOS's zadm as zone configurations, with the
// defaults and the derived resources that zadm adds. It runs no command.
package zadm

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Zone is a configuration, with what zadm would make for it on the host.
type Zone struct {
	zonecfg.Config
	// VNICs maps a link to the one under it, or to "" for the host's first. zadm gives them no VLAN or MAC.
	VNICs map[string]string
	// Zvols are by dataset.
	Zvols map[string]Zvol
}

// Zvol is a disk that zadm makes. Its Properties are ZFS's.
type Zvol struct {
	SizeBytes  uint64
	Properties map[string]string
}

// Read reads one zone, or the map of names to zones that zadm shows for a host. A name picks one from that map, and
// fills in a template. Read does not Check the configurations.
func Read(document *yaml.Node, name string) ([]Zone, error) {
	r := &reader{name: name}
	top := value{reader: r}.child(document, "").object("")
	_, hasPath := top.fields["zonepath"]
	listing := !hasPath && len(top.fields) > 0 && !slices.ContainsFunc(top.keys(), func(key string) bool { return !top.fields[key].is(yaml.MappingNode) })
	if !listing {
		zone := readZone(top)
		return []Zone{zone}, r.err
	}
	if _, ok := top.fields[name]; !ok && name != "" {
		return nil, fmt.Errorf("the file has no zone %.80q, only %.500s", name, strings.Join(top.keys(), ", "))
	}
	var zones []Zone
	for _, key := range top.keys() {
		if name == "" || name == key {
			zone := readZone(top.take(key).object(""))
			zone.Properties["zonename"] = key
			zones = append(zones, zone)
		}
	}
	return zones, r.err
}

func (o object) keys() []string { return slices.Sorted(maps.Keys(o.fields)) }

// done refuses the keys that nothing took, so that no setting is dropped.
func (o object) done() {
	for _, key := range o.keys() {
		if v := o.take(key); v.node != nil {
			v.failf("zadm has no such key here")
		}
	}
}

// globals are the keys that are zonecfg's global properties.
var globals = []string{
	"zonename", "zonepath", "brand", "ip-type", "limitpriv", "bootargs", "hostid", "scheduling-class", "fs-allowed", "pool",
	"cpu-shares", "max-lwps", "max-processes", "max-msg-ids", "max-sem-ids", "max-shm-ids", "max-shm-memory",
}

// attrs are the keys that are string attrs, for one brand or another.
var attrs = []string{
	"dns-domain", "resolvers", "kernel-version", "ipv6", "ram", "vcpus", "type", "acpi", "bootrom", "diskif", "netif", "hostbridge",
	"rng", "uefivars", "xhci", "cloud-init", "console", "vga", "memreserve", "bootnext", "sshkey", "password", "bootorder", "arch", "cpu",
}

// plain are the resources whose keys are their properties, each with the key that a lone value stands for.
var plain = []struct {
	zonecfg.Type
	short string
}{
	{zonecfg.FS, ""}, {zonecfg.Dataset, "name"}, {zonecfg.Device, "match"}, {zonecfg.Attr, ""},
	{"capped-cpu", ""}, {"capped-memory", ""}, {"dedicated-cpu", ""}, {"security-flags", ""}, {"admin", ""},
}

func readZone(o object) Zone {
	z := Zone{Config: zonecfg.Config{Properties: map[string]string{}}, VNICs: map[string]string{}, Zvols: map[string]Zvol{}}
	p := z.Properties
	for _, key := range globals {
		p[key] = o.take(key).joined()
	}
	p["autoboot"] = strconv.FormatBool(o.take("autoboot").flag())
	p["brand"], p["ip-type"] = cmp.Or(p["brand"], string(brand.Zadm)), cmp.Or(p["ip-type"], "exclusive")
	row := brand.Of(brand.Name(p["brand"]))
	for _, kind := range plain {
		for _, item := range o.take(string(kind.Type)).list() {
			z.addPlain(kind.Type, item.object(kind.short))
		}
	}
	for _, item := range o.take("net").list() {
		z.addNet(item.object(""), cmp.Or(p["zonename"], o.value.reader.name, path.Base(p["zonepath"])))
	}
	if _, isGuest := o.fields["bootdisk"]; isGuest || row.VM {
		z.addGuest(o)
	}
	for _, name := range attrs {
		z.addAttr(name, o.take(name).joined())
	}
	for _, defaults := range []map[string]string{row.Attrs, row.ZadmAttrs} {
		for name, value := range defaults {
			if z.Attr(name) == "" {
				z.addAttr(name, value)
			}
		}
	}
	o.done()
	z.Config = z.Normalize()
	return z
}

func (z *Zone) add(resources ...zonecfg.Resource) { z.Resources = append(z.Resources, resources...) }

func (z *Zone) addAttr(name, value string) {
	if value != "" {
		z.add(zonecfg.StringAttr(name, value))
	}
}

func (z *Zone) addPlain(t zonecfg.Type, o object) {
	r := zonecfg.Resource{Type: t, Properties: map[string]string{}}
	if t == zonecfg.FS {
		r.Options = o.take("options").texts()
	}
	for _, key := range o.keys() {
		if text := o.take(key).joined(); text != "" {
			r.Properties[key] = text
		}
	}
	if len(r.Properties)+len(r.Options) > 0 {
		z.add(r)
	}
}

// netAttributes are the keys of a net that are stored with "add property".
var netAttributes = []string{
	"ips", "gateway", "primary", "netif", "mtu", "vqsize", "feature_mask", "backend",
	"promiscphys", "promiscsap", "promiscmulti", "promiscrxonly",
}

func (z *Zone) addNet(o object, zoneName string) {
	link := o.need("physical")
	net := zonecfg.Named(zonecfg.Net, link)
	p := net.Properties
	for _, key := range []string{"address", "allowed-address", "defrouter", "global-nic", "mac-addr", "vlan-id"} {
		p[key] = o.take(key).text()
	}
	net.Attributes = map[string]string{}
	for _, key := range netAttributes {
		if text := o.take(key).joined(); text != "" {
			net.Attributes[key] = text
		}
	}
	// zadm makes the link only if the host lacks it. Offline, it counts as made if it has over or its zone's name.
	number, named := strings.CutPrefix(link, zoneName)
	if over := o.take("over").text(); over != "" || named && strings.Trim(number, "_0123456789") == "" {
		z.VNICs[link] = over
	}
	o.done()
	z.add(net)
}
