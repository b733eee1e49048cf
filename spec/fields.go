package spec

import (
	"cmp"
	"errors"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/zonex/brand"
)

func (z *Zone) form() form {
	brandName := textForm[brand.Name]{value: &z.Brand, choices: brand.Names(), open: true}
	return objectForm{
		{"name", required, text(&z.Name, nameText), "The zone's name. A set's has ${pool} or ${index}."},
		{"each_pool", optional, text(&z.EachPool, fixedText), "Makes a set: one zone on every pool that matches this glob, now and later."},
		{"min_pools", optional, integer(&z.MinPools), "The set counts as waiting until it has this many pools."},
		{"rollout", optional, parsedForm[int]{&z.Rollout, "integer", parseRollout, formatRollout}, "How many of a set's members change at a time, or all. The default is 1."},
		{"pool", optional, text(&z.Pool, fixedText), "The pool for the root. By default one is chosen once and recorded."},
		{"zonepath", optional, cleanPath(&z.Zonepath, placeText), "Where the root lies, in place of pool. Its parent is a dataset's mountpoint."},
		{"brand", optional, brandName, "The zone brand. The default is omicron1 on a sled or with images, else sparse."},
		{"install_args", optional, texts(&z.InstallArgs, templateText), "Words for the brand's installer."},
		{"images", optional, list(&z.Images, (*Image).form), "What the root is made from: omicron1's layers in order, or one image for lx."},
		{"clone_of", optional, text(&z.CloneOf, fixedText), "An installed, halted zone to clone, in place of an install."},
		{"root", optional, choice(&z.Root, rootKinds), "Whether the root outlives a stop. The default is disposable for omicron1, else keep."},
		{"on_boot", optional, choice(&z.OnBoot, bootChoices), "After a host reboot, start the zone again (the default) or free it."},
		{"restart", optional, choice(&z.Restart, restartChoices), "Whether a zone that halts by itself starts again. The default is never for a VM and with on_boot: stop."},
		{"after", optional, texts(&z.After, nameText), "Zones or sets that must be running first."},
		{"needs_time", optional, boolean(&z.NeedsTime), "Wait for a synchronised clock before starting."},
		{"labels", optional, mapForm{values: &z.Labels}, "Keys and values for selectors."},
		{"caps", optional, z.Caps.form(), "Limits on what the zone may use."},
		{"limitpriv", optional, privilegesForm(&z.LimitPriv), "The zone's privilege limit, as in zonecfg."},
		{"devices", optional, texts(&z.Devices, templateText), "Patterns of host devices that the zone sees."},
		{"mounts", optional, list(&z.Mounts, (*Mount).form), "Host paths looped into the zone."},
		{"nics", optional, list(&z.NICs, (*NIC).form), "The zone's network links."},
		{"dns", optional, z.DNS.form(), "What the brand writes into the zone's resolv.conf."},
		{"data", optional, list(&z.Data, (*Data).form), "Datasets that are delegated to the zone and outlive it."},
		{"disks", optional, list(&z.Disks, (*Disk).form), "A VM's zvols, which outlive it. The first boots."},
		{"cdroms", optional, texts(&z.CDROMs, templateText), "Absolute paths of a VM's ISO files."},
		{"packages", optional, texts(&z.Packages, fixedText), "Packages to install in the zone."},
		{"files", optional, list(&z.Files, (*File).form), "Files to keep in the zone."},
		{"setup", optional, texts(&z.Setup, templateText), "Shell lines that run in the zone, in order, once for each root."},
		{"services", optional, list(&z.Services, (*Service).form), "SMF instances to configure and wait for."},
		{"ready", optional, text(&z.Ready, templateText), "A shell line. The zone counts as running once it has exited 0 there."},
		{"attrs", optional, mapForm{values: &z.Attrs}, "String attrs, such as lx's kernel-version or bhyve's ram and vcpus."},
		{"zonecfg", optional, zonecfgForm{&z.Zonecfg}, "Any other property or resource, by zonecfg's own names."},
		{"stopped", optional, texts(&z.Stopped, nameText), "The zone, the set or some of its members, which launch then does not start. An export writes it."},
		{"paused", optional, mapForm{values: &z.Paused}, "Like stopped, with a reason for each name; those zones are paused too."},
	}
}

func parseRollout(text string) (int, error) {
	switch n, _ := parseInteger[int](text); {
	case strings.EqualFold(text, "all"):
		return RolloutAll, nil
	case n == 0:
		return 0, errors.New("it must be a whole number from 1 up, or all")
	case n == 1:
		return 0, nil
	default:
		return n, nil
	}
}

func formatRollout(n int) string {
	if n == RolloutAll {
		return "all"
	}
	return strconv.Itoa(n)
}

// cleanPath drops repeated and trailing slashes. A .. stays, for Check to refuse.
func cleanPath(value *string, kind textKind) form {
	return textForm[string]{value: value, kind: kind, tidy: func(_ *decoder, text string) string {
		if strings.Contains(text, "..") {
			return text
		}
		return path.Clean(text)
	}}
}

func (i *Image) form() form {
	file := textForm[string]{value: &i.Path, tidy: (*decoder).hostPath}
	digest := textForm[string]{value: &i.SHA256, tidy: func(_ *decoder, text string) string { return strings.ToLower(text) }}
	// A URL alone is read as one, so that the error asks for its digest.
	fileOrURL := textForm[string]{value: &i.Path, tidy: func(d *decoder, text string) string {
		if strings.Contains(text, "://") {
			i.URL = text
			return ""
		}
		return d.hostPath(text)
	}}
	return briefForm{fileOrURL, objectForm{
		{"path", optional, file, "A file on the host, relative to the spec file."},
		{"url", optional, text(&i.URL, fixedText), "An http or https address to fetch it from. It needs sha256."},
		{"sha256", optional, digest, "The file's SHA-256 in hex. An image that differs is never used."},
	}}
}

// privilegesForm also takes zonecfg's own spelling, one text with commas.
func privilegesForm(items *[]string) form {
	return settledForm{texts(items, fixedText), func(_ *decoder, node *yaml.Node, _ fieldPath) {
		if node.Kind == yaml.ScalarNode {
			*items = strings.SplitN(strings.ReplaceAll((*items)[0], ", ", ","), ",", maxText)
		}
	}}
}

func (c *Caps) form() form {
	return objectForm{
		{"cpus", optional, parsedForm[uint64]{&c.CPUPercent, "number", parseCPUs, formatCPUs}, "How many CPUs' time the zone may use, in steps of 0.01."},
		{"memory", optional, size(&c.MemoryBytes), "Physical memory, such as 512M or 4G."},
		{"swap", optional, size(&c.SwapBytes), "Virtual memory, at least 50M."},
		{"locked", optional, size(&c.LockedBytes), "Locked memory."},
		{"shares", optional, integer(&c.Shares), "The zone's share of busy CPUs, up to 65535."},
		{"lwps", optional, integer(&c.LWPs), "Threads, at least 100."},
		{"processes", optional, integer(&c.Processes), "Processes, at least 100."},
		{"root", optional, size(&c.RootBytes), "The quota of the root's dataset."},
	}
}

func parseCPUs(text string) (uint64, error) {
	cpus, ok := parseDecimal(text)
	percent := math.Round(cpus * 100)
	if !ok || percent/100 != cpus || cpus < 0.01 || cpus > 10_000 {
		return 0, errors.New("it must be a number from 0.01 to 10000 with at most two decimals; leave it out for no limit")
	}
	return uint64(percent), nil
}

func formatCPUs(percent uint64) string { return strconv.FormatFloat(float64(percent)/100, 'f', -1, 64) }

func size(value *uint64) form {
	parse := func(text string) (uint64, error) {
		size, err := names.ParseSize(text)
		if err == nil && size < 1<<20 {
			err = errors.New("it must be at least 1M, and a bare number is bytes")
		}
		return size, err
	}
	return parsedForm[uint64]{value, "integer", parse, formatSize}
}

func formatSize(size uint64) string { return names.FormatSize(size, "KMGTPE") }

func (m *Mount) form() form {
	return objectForm{
		{"source", required, text(&m.Source, templateText), "An absolute path on the host."},
		{"dir", required, text(&m.Dir, templateText), "Where it appears in the zone."},
		{"read_only", optional, boolean(&m.ReadOnly), "Mount it read-only."},
	}
}

func (n *NIC) form() form {
	return objectForm{
		{"name", required, text(&n.Name, fixedText), "Its name in this spec; ${nic.NAME} is the link."},
		{"over", optional, text(&n.Over, templateText), "The host link or etherstub to make a VNIC on, or auto."},
		{"link", optional, text(&n.Link, placeText), "The link's name. Without over it is an existing link, never made or deleted."},
		{"global_nic", optional, boolean(&n.GlobalNIC), "Leave it to the brand to make the VNIC at boot, as zonecfg's global-nic does."},
		{"mtu", optional, integer(&n.MTU), "The MTU in bytes."},
		{"mac", optional, text(&n.MAC, templateText), "A unicast MAC address. By default one is chosen once and recorded."},
		{"vlan", optional, integer(&n.VLAN), "A VLAN id from 1 to 4094."},
		{"address", optional, addressesForm(&n.Addresses), "The zone's IP addresses with their prefix lengths, dhcp or addrconf."},
		{"gateway", optional, addressesForm(&n.Gateways), "The default router, one for each family. It needs address."},
		{"properties", optional, mapForm{values: &n.Properties}, "Properties of zonecfg's net resource."},
	}
}

// addressesForm takes "" for none, which is what an empty --set gives.
func addressesForm(items *[]string) form {
	addresses := shortList(items, func(item *string) form { return text(item, templateText) })
	return settledForm{addresses, func(*decoder, *yaml.Node, fieldPath) {
		if slices.Equal(*items, []string{""}) {
			*items = nil
		}
	}}
}

func (dns *DNS) form() form {
	return objectForm{
		{"servers", optional, texts(&dns.Servers, templateText), "The IP addresses of name servers."},
		{"domain", optional, text(&dns.Domain, templateText), "The zone's DNS domain."},
	}
}

func (data *Data) form() form {
	mount := &data.Mount
	if data.Dataset != "" {
		// A record may have a mount here that never had any effect, and that Load refuses. It is not written.
		mount = new(string)
	}
	return objectForm{
		{"name", required, text(&data.Name, fixedText), "Its name in this spec; ${data.NAME} is the dataset."},
		{"was", optional, text(&data.Was, fixedText), "Its earlier name, whose dataset it takes over."},
		{"mount", optional, text(mount, templateText), "Where it is mounted in the zone."},
		{"pool", optional, text(&data.Pool, fixedText), "The pool to make it on. The default is the root's."},
		{"encrypted", optional, negated(&data.Unencrypted), "false puts it outside the pool's crypt dataset."},
		{"dataset", optional, text(&data.Dataset, placeText), "An existing dataset, attached and never owned."},
		{"properties", optional, mapForm{&data.Properties, tidyDatasetProperty}, "ZFS properties, such as quota."},
	}
}

func (disk *Disk) form() form {
	return objectForm{
		{"name", required, text(&disk.Name, fixedText), "Its name in this spec; ${disk.NAME} is the zvol."},
		{"size", optional, size(&disk.SizeBytes), "Its size, a multiple of 1M. It can only grow."},
		{"image", optional, disk.Image.form(), "What fills it when it is made."},
		{"pool", optional, text(&disk.Pool, fixedText), "The pool to make it on. The default is the root's."},
		{"dataset", optional, text(&disk.Dataset, placeText), "An existing zvol, attached and never owned."},
		{"properties", optional, mapForm{&disk.Properties, tidyDatasetProperty}, "ZFS properties, such as volblocksize."},
	}
}

func (s *Service) form() form {
	fmri := textForm[names.FMRI]{value: &s.FMRI, kind: templateText, tidy: func(_ *decoder, text string) names.FMRI {
		return names.WholeFMRI(text)
	}}
	return objectForm{
		{"fmri", required, fmri, "The instance, as in svc:/site/web:default. svc:/ and :default may be left out."},
		{"enabled", optional, negated(&s.Disabled), "false turns the instance off."},
		{"properties", optional, propertiesForm{&s.Properties}, "GROUP/NAME with a value, a list, or {type, value, secret}."},
	}
}

func (p *Property) form() form {
	values := valuesForm{texts(&p.Values, freeText), &p.Values}
	return secretForm{&p.Secret, briefForm{values, objectForm{
		{"type", optional, choice(&p.Type, valueTypes), "The SMF type. The default is the manifest's, else astring."},
		{"value", required, values, "A value or a list of values."},
		{"secret", optional, boolean(&p.Secret), "Keep the value out of logs, history, argv and ordinary output."},
	}}}
}

// valuesForm is a property's values: one stands alone, and none is [].
type valuesForm struct {
	form
	values *[]string
}

func (f valuesForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	*f.values = []string{}
	if node.Kind == yaml.SequenceNode {
		f.form.read(d, node, at)
	} else if value, ok := d.text(node, at, freeText); ok {
		*f.values = []string{value}
	}
}

func (f valuesForm) write() *yaml.Node {
	switch len(*f.values) {
	case 0:
		return &yaml.Node{Kind: yaml.SequenceNode}
	case 1:
		return textNode((*f.values)[0])
	}
	return f.form.write()
}

// propertiesForm maps each property's name to its values or, to say more of it, to a map.
type propertiesForm struct{ properties *[]Property }

func (f propertiesForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	for _, e := range d.entries(node, at) {
		property := Property{Name: names.Property(e.key)}
		d.read(property.form(), e.value, at.key(e.key), e.line)
		*f.properties = append(*f.properties, property)
	}
	slices.SortFunc(*f.properties, func(a, b Property) int { return cmp.Compare(a.Name, b.Name) })
}

func (f propertiesForm) write() *yaml.Node {
	var node *yaml.Node
	for _, property := range *f.properties {
		node = withEntry(node, string(property.Name), property.form().write())
	}
	return node
}

func (f propertiesForm) schema() *jsonschema.Schema {
	return &jsonschema.Schema{
		Type:                 "object",
		PropertyNames:        &jsonschema.Schema{Pattern: "^[^/]+/[^/]+$"},
		AdditionalProperties: new(Property).form().schema(),
	}
}
