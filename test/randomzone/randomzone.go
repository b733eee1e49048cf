// Package randomzone draws zone configurations such as people make by hand, for property tests.
package randomzone

import (
	"fmt"
	"strconv"

	"pgregory.net/rapid"

	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Config draws a whole, valid configuration, normalized, over every brand, property and resource. Its zonepath and
// links are named after the zone.
func Config(t *rapid.T, name string) zonecfg.Config {
	row := brand.Of(rapid.SampledFrom(append(brand.Names(), "emu")).Draw(t, "brand"))
	d := drawer{t: t, Config: zonecfg.Config{Properties: map[string]string{"zonepath": "/zones/" + name, "brand": string(row.Name)}}}
	d.globals()
	d.limits()
	d.nets(name, row)
	d.storage(name)
	if row.VM {
		d.drives(name)
	}
	d.attrs(row)
	return d.Normalize()
}

type drawer struct {
	t *rapid.T
	zonecfg.Config
}

func (d *drawer) one(choices ...string) string { return rapid.SampledFrom(choices).Draw(d.t, "choice") }
func (d *drawer) upTo(most int) int            { return rapid.IntRange(0, most).Draw(d.t, "count") }
func (d *drawer) chance() bool                 { return rapid.Bool().Draw(d.t, "chance") }

// maybe is one of the choices, or half of the time nothing.
func (d *drawer) maybe(choices ...string) string {
	if d.chance() {
		return d.one(choices...)
	}
	return ""
}

// text is what trips a script, XML, YAML or a spec's variables.
func (d *drawer) text() string {
	return d.one("plain", "two words", "a;b=c", "# no", "${name}", "$${var.x}$", "010", "no", "null", "~", "[a,b]", "(x)", `a\b`, "<&'>", "é: ü", " pad ", "end")
}

func (d *drawer) add(t zonecfg.Type, pairs ...string) *zonecfg.Resource {
	r := zonecfg.Resource{Type: t, Properties: map[string]string{}, Attributes: map[string]string{}}
	for i := 0; i < len(pairs); i += 2 {
		r.Properties[pairs[i]] = pairs[i+1]
	}
	d.Resources = append(d.Resources, r)
	return &d.Resources[len(d.Resources)-1]
}

func (d *drawer) globals() {
	p := d.Properties
	p["autoboot"], p["ip-type"] = d.one("true", "false"), d.one("exclusive", "exclusive", "exclusive", "shared")
	p["bootargs"] = d.maybe("-v", "-m verbose", "-m milestone=none")
	p["limitpriv"] = d.maybe("default", "default,dtrace_proc,dtrace_user", "default,!net_rawaccess", "default,-sys_time")
	p["scheduling-class"], p["hostid"], p["fs-allowed"] = d.maybe("FSS", "FX"), d.maybe("0x1a2b", "00c0ffee"), d.maybe("ufs", "ufs,pcfs")
	if d.chance() {
		d.add("admin", "user", "root", "auths", d.one("login", "login,manage"))
	}
	if d.chance() {
		d.add("security-flags", "default", "aslr", "lower", d.maybe("aslr"), "upper", d.maybe("aslr,noexecstack"))
	}
}

func (d *drawer) limits() {
	p := d.Properties
	for _, alias := range []string{"max-lwps", "max-processes", "max-shm-ids", "max-msg-ids", "max-sem-ids", "zfs-io-priority"} {
		p[alias] = d.maybe("100", "1000")
	}
	p["max-shm-memory"] = d.maybe("1G", "1000000")
	if d.upTo(3) == 3 {
		d.add("dedicated-cpu", "ncpus", d.one("1", "2-4"), "importance", d.maybe("10"))
	} else {
		p["cpu-shares"], p["pool"] = d.maybe("0", "1", "100"), d.maybe("pool_default")
		if p["scheduling-class"] == "FX" {
			p["cpu-shares"] = ""
		}
		if ncpus := d.maybe("0.29", "1.5", "4"); ncpus != "" {
			d.add("capped-cpu", "ncpus", ncpus)
		}
	}
	if physical, swap, locked := d.maybe("1G", "1536M"), d.maybe("2G", "123456789"), d.maybe("0", "4K", "512M"); physical+swap+locked != "" {
		d.add("capped-memory", "physical", physical, "swap", swap, "locked", locked)
	}
	for i := range d.upTo(2) {
		if i == 0 {
			d.add(zonecfg.Rctl, "name", "zone.max-lofi")
		}
		last := &d.Resources[len(d.Resources)-1]
		last.Values = append(last.Values, zonecfg.RctlValue{Priv: "privileged", Limit: uint64(10 + i), Action: d.one("deny", "none")})
	}
}

func (d *drawer) nets(name string, row brand.Brand) {
	shared := d.Properties["ip-type"] == "shared"
	for i := range d.upTo(3) {
		link, property, count := name+"_"+strconv.Itoa(i), "allowed-address", d.upTo(2)
		if shared {
			link, property, count = d.one("igb0", "igb1"), "address", max(count, 1)
		}
		for j := range max(count, 1) {
			net := d.add(zonecfg.Net, "physical", link)
			p := net.Properties
			switch {
			case count == 0:
			case d.chance():
				p[property], p["defrouter"] = fmt.Sprintf("fd00:%d::%d/64", i+1, j+7), d.maybe(fmt.Sprintf("fd00:%d::1", i+1))
			default:
				p[property], p["defrouter"] = fmt.Sprintf("10.0.%d.%d%s", i, j+7, d.one("/24", "/24", "")), d.maybe(fmt.Sprintf("10.0.%d.1", i))
			}
			if !shared && (j == 0 || d.upTo(3) == 3) {
				p["global-nic"], p["vlan-id"] = d.maybe("igb0", "auto"), d.maybe("7", "0")
				// No zone boots with auto and no address to find the route by.
				if p["global-nic"] == "auto" && count == 0 {
					p["global-nic"] = "igb0"
				}
				p["mac-addr"] = d.maybe(fmt.Sprintf("2:8:20:0:%d:%d", i, j))
				d.netProperties(net, row)
			}
		}
	}
}

func (d *drawer) netProperties(net *zonecfg.Resource, row brand.Brand) {
	if row.NetProperties && net.Address() == "" && d.chance() {
		net.Attributes["ips"] = d.one("dhcp", "192.0.2.7/24", "192.0.2.7/24,addrconf", "192.0.2.7/24,192.0.2.8/24")
		if d.chance() {
			net.Attributes["gateway"], net.Attributes["primary"] = "192.0.2.1", d.one("true", "false")
		}
	}
	if d.upTo(3) == 3 {
		net.Attributes[d.one("netif", "feature_mask", "vlan-id")] = d.text()
	}
}

func (d *drawer) storage(name string) {
	for i := range d.upTo(4) {
		dir := d.one("/srv/", "/my files/", "/${name}/") + strconv.Itoa(i) + d.maybe("/")
		switch d.upTo(4) {
		case 3:
			d.add(zonecfg.FS, "dir", dir, "special", "swap", "type", "tmpfs").Options = []string{"size=512m"}
		case 4:
			d.add(zonecfg.FS, "dir", dir, "special", "/dev/dsk/c1t0d0s0", "raw", "/dev/rdsk/c1t0d0s0", "type", "ufs")
		default:
			options := rapid.SampledFrom([][]string{nil, {"ro"}, {"rw"}, {"ro", "nodevices"}}).Draw(d.t, "options")
			d.Resources = append(d.Resources, zonecfg.Loopback(d.one("/export", "/export/../opt", "/a b"), dir, options...))
		}
	}
	for i := range d.upTo(2) {
		d.add(zonecfg.Dataset, "name", fmt.Sprintf("tank/%s%d/%s", name, i, d.one("data", "a:b", "_x")))
	}
	for _, match := range []string{"/dev/tun", "/dev/vmm/*", "lofi*"} {
		if d.chance() {
			if device := d.add(zonecfg.Device, "match", match); d.upTo(3) == 3 {
				device.Attributes["model"] = d.text()
			}
		}
	}
}

func (d *drawer) drives(name string) {
	for i := range d.upTo(3) {
		path := fmt.Sprintf("%s/%s/disk%d", d.one("tank", "tank", "/images"), name, i)
		options := rapid.SampledFrom([][]string{nil, nil, {"nocache", "serial=1"}}).Draw(d.t, "options")
		if disk := zonecfg.Disk(zonecfg.DiskAttr(i), path, options...); d.upTo(5) < 5 {
			d.Resources = append(d.Resources, disk...)
		}
	}
	for i := range d.upTo(2) {
		cdrom := zonecfg.CDROM(i, fmt.Sprintf("/iso/%d.iso", i))
		if i == 0 {
			cdrom[0].Properties["name"] = d.one("cdrom", "cdrom0")
		}
		d.Resources = append(d.Resources, cdrom...)
	}
}

func (d *drawer) attrs(row brand.Brand) {
	for attr, value := range row.Attrs {
		d.Config = d.WithAttr(attr, d.one(value, "5.10"))
	}
	d.Config = d.WithAttr("resolvers", d.maybe("192.0.2.53", "192.0.2.53,fd00::53", "ns.example.org", "192.0.2.53, 192.0.2.54"))
	d.Config = d.WithAttr("dns-domain", d.maybe("example.org", "not a domain"))
	for _, attr := range []string{"comment", "site.note", "1"} {
		if d.chance() {
			d.Config = d.WithAttr(attr, d.text())
		}
	}
	for _, typed := range [][2]string{{"boolean", "true"}, {"int", "-7"}, {"uint", "7"}} {
		if d.upTo(3) == 3 {
			d.add(zonecfg.Attr, "name", "a-"+typed[0], "type", typed[0], "value", typed[1])
		}
	}
}
