package spec

import (
	"cmp"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/sledctl/sledctl/internal/names"
)

func (z *Zone) form() form {
	return objectForm{
		{"name", required, text(&z.Name, nameText), "The zone's name. A set's has ${pool} or ${index}."},
		{"each_pool", optional, text(&z.EachPool, fixedText), "Makes a set: one zone on every pool that matches this glob, now and later."},
		{"min_pools", optional, integer(&z.MinPools), "The set counts as waiting until it has this many pools."},
		{"pool", optional, text(&z.Pool, fixedText), "The pool for the root. By default one is chosen once and recorded."},
		{"brand", optional, choice(&z.Brand, brands()), "The zone brand. The default on a sled is omicron1."},
		{"install_args", optional, texts(&z.InstallArgs, templateText), "Words for the brand's installer. Not for omicron1."},
		{"images", optional, list(&z.Images, imageForm), "omicron1 layers, unpacked in order. Relative to the spec file."},
		{"root", optional, choice(&z.Root, rootKinds()), "Whether the root outlives a stop. The default is disposable for omicron1, else keep."},
		{"on_boot", optional, choice(&z.OnBoot, bootChoices()), "After a host reboot, start the zone again (the default) or free it."},
		{"after", optional, texts(&z.After, nameText), "Zones or sets that must be running first."},
		{"needs_time", optional, boolean(&z.NeedsTime), "Wait for a synchronised clock before starting."},
		{"labels", optional, mapForm{values: &z.Labels}, "Keys and values for selectors."},
		{"caps", optional, z.Caps.form(), "Limits on CPU and memory."},
		{"limitpriv", optional, privilegesForm{texts(&z.LimitPriv, fixedText), &z.LimitPriv}, "The zone's privilege limit, as in zonecfg."},
		{"devices", optional, texts(&z.Devices, templateText), "Patterns of host devices that the zone sees."},
		{"mounts", optional, list(&z.Mounts, (*Mount).form), "Host paths looped into the zone."},
		{"nics", optional, list(&z.NICs, (*NIC).form), "VNICs that exist while the zone does."},
		{"data", optional, list(&z.Data, (*Data).form), "Datasets that are delegated to the zone and outlive it."},
		{"services", optional, list(&z.Services, (*Service).form), "SMF instances to configure and wait for."},
	}
}

func imageForm(image *Image) form {
	return textForm[string]{value: &image.Path, tidy: func(d *decoder, path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(d.dir, path)
	}}
}

// privilegesForm also takes zonecfg's own spelling, one text with commas.
type privilegesForm struct {
	form
	items *[]string
}

func (f privilegesForm) read(d *decoder, node *yaml.Node, at fieldPath) {
	if f.form.read(d, node, at); node.Kind == yaml.ScalarNode {
		*f.items = strings.Split(strings.ReplaceAll((*f.items)[0], ", ", ","), ",")
	}
}

func (c *Caps) form() form {
	cpus := parsedForm[uint64]{&c.CPUPercent, "number", parseCPUs, formatCPUs}
	memory := parsedForm[uint64]{&c.MemoryBytes, "integer", parseMemory, formatSize}
	return objectForm{
		{"cpus", optional, cpus, "How many CPUs' time the zone may use, in steps of 0.01."},
		{"memory", optional, memory, "Physical memory, such as 512M or 4G."},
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

func parseMemory(text string) (uint64, error) {
	size, err := names.ParseSize(text)
	if err == nil && size < 1<<20 {
		err = errors.New("it must be at least 1M, and a bare number is bytes; leave it out for no limit")
	}
	return size, err
}

// formatSize uses the largest unit that loses nothing.
func formatSize(size uint64) string {
	unit := ""
	for _, next := range "KMGTPE" {
		if size%1024 != 0 {
			break
		}
		size, unit = size/1024, string(next)
	}
	return strconv.FormatUint(size, 10) + unit
}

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
		{"over", required, text(&n.Over, templateText), "The host link or etherstub under it."},
		{"mtu", optional, integer(&n.MTU), "The MTU in bytes."},
		{"mac", optional, text(&n.MAC, templateText), "A fixed unicast MAC address."},
		{"vlan", optional, integer(&n.VLAN), "A VLAN id from 1 to 4094."},
		{"address", optional, texts(&n.Addresses, templateText), "The zone's IP address, with its prefix length."},
		{"gateway", optional, texts(&n.Gateways, templateText), "The default router. It needs address."},
	}
}

func (data *Data) form() form {
	return objectForm{
		{"name", required, text(&data.Name, fixedText), "Its name in this spec; ${data.NAME} is the dataset."},
		{"mount", optional, text(&data.Mount, templateText), "Where it is mounted in the zone."},
		{"pool", optional, text(&data.Pool, fixedText), "The pool to make it on. The default is the root's."},
		{"dataset", optional, text(&data.Dataset, fixedText), "An existing dataset, attached and never owned."},
		{"properties", optional, mapForm{&data.Properties, tidyDatasetProperty}, "ZFS properties, such as quota."},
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
	return objectForm{
		{"type", optional, choice(&p.Type, names.ValueTypes()), "The SMF type. The default is the manifest's, else astring."},
		{"value", required, p.valuesForm(), "A value or a list of values."},
		{"secret", optional, boolean(&p.Secret), "Keep the value out of logs, history, argv and ordinary output."},
	}
}

func (p *Property) valuesForm() form { return valuesForm{texts(&p.Values, freeText), &p.Values} }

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
		shape := property.valuesForm()
		if resolve(e.value).Kind == yaml.MappingNode {
			shape, d.secret = property.form(), true
		}
		uses, problems := len(d.uses), len(d.problems)
		d.read(shape, e.value, at.key(e.key), e.line)
		// A faulty map may have meant to say secret.
		for i := uses; i < len(d.uses); i++ {
			d.uses[i].secret = property.Secret || len(d.problems) > problems
		}
		d.secret = false
		*f.properties = append(*f.properties, property)
	}
	slices.SortFunc(*f.properties, func(a, b Property) int { return cmp.Compare(a.Name, b.Name) })
}

func (f propertiesForm) write() *yaml.Node {
	var node *yaml.Node
	for _, property := range *f.properties {
		shape := property.valuesForm()
		if property.Type != "" || property.Secret {
			shape = property.form()
		}
		node = withEntry(node, string(property.Name), shape.write())
	}
	return node
}

func (f propertiesForm) schema() *jsonschema.Schema {
	var property Property
	return &jsonschema.Schema{
		Type:                 "object",
		PropertyNames:        &jsonschema.Schema{Pattern: "^[^/]+/[^/]+$"},
		AdditionalProperties: anyOf(property.valuesForm().schema(), property.form().schema()),
	}
}
