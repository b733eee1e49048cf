package spec

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
)

// piece is a run of literal text, or the name inside one ${...}.
type piece struct {
	text     string
	variable bool
	// unclosed marks a ${ with no }.
	unclosed bool
}

// pieces splits a template. In a run of dollars that ends at a brace, each pair is one literal dollar and an odd one
// starts a variable, so any text can stand before a variable.
func pieces(template string) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		for template != "" {
			before, after, found := strings.Cut(template, "${")
			if !found {
				yield(piece{text: template})
				return
			}
			extra := trailingDollars(before)
			literal := before[:len(before)-extra/2]
			next := piece{text: "{"}
			if extra%2 == 0 {
				name, rest, closed := strings.Cut(after, "}")
				next, after = piece{text: name, variable: true, unclosed: !closed}, rest
			}
			if !yield(piece{text: literal}) || !yield(next) {
				return
			}
			template = after
		}
	}
}

func trailingDollars(text string) int { return len(text) - len(strings.TrimRight(text, "$")) }

// templateBuilder is the inverse of pieces.
type templateBuilder struct{ done, literal strings.Builder }

func (b *templateBuilder) addLiteral(text string) { b.literal.WriteString(text) }

func (b *templateBuilder) addVariable(name string) {
	b.literal.WriteByte('{')
	escaped := escape(b.literal.String())
	b.done.WriteString(escaped[:len(escaped)-1] + "${" + name + "}")
	b.literal.Reset()
}

func (b *templateBuilder) String() string { return b.done.String() + escape(b.literal.String()) }

// escape doubles each run of dollars that ends at a brace.
func escape(literal string) string {
	parts := strings.Split(literal, "{")
	for i, part := range parts[:len(parts)-1] {
		parts[i] = part + strings.Repeat("$", trailingDollars(part))
	}
	return strings.Join(parts, "{")
}

// Bindings are the values of the variables that placement decides.
type Bindings struct {
	Name, Pool string
	Index      int
	// Data maps a data name to its dataset, Disks a disk's name to its zvol, and NICs a NIC's name to its link.
	Data, Disks, NICs map[string]string
}

func (b Bindings) lookup(variable string) (value string, ok bool) {
	switch variable {
	case "name":
		return b.Name, true
	case "pool":
		return b.Pool, true
	case "index":
		return strconv.Itoa(b.Index), true
	}
	switch kind, name, _ := strings.Cut(variable, "."); kind {
	case "data":
		value, ok = b.Data[name]
	case "disk":
		value, ok = b.Disks[name]
	case "nic":
		value, ok = b.NICs[name]
	}
	return value, ok
}

// expand leaves a variable that has no binding as it is written.
func (b Bindings) expand(template string) string {
	if !strings.Contains(template, "${") {
		return template
	}
	var out strings.Builder
	for p := range pieces(template) {
		if !p.variable {
			out.WriteString(p.text)
		} else if value, ok := b.lookup(p.text); ok {
			out.WriteString(value)
		} else {
			out.WriteString("${" + p.text + "}")
		}
	}
	return out.String()
}

func (b Bindings) expandList(templates []string) []string {
	list := slices.Clone(templates)
	for i := range list {
		list[i] = b.expand(list[i])
	}
	return list
}

func (b Bindings) expandMap(templates map[string]string) map[string]string {
	values := maps.Clone(templates)
	for key, template := range templates {
		values[key] = b.expand(template)
	}
	return values
}

// exampleBindings has short values of the right shape, for checking a zone before it is placed.
func exampleBindings() Bindings { return Bindings{Pool: "pool0", Index: 1} }

func (z Zone) standIns() Bindings {
	b := exampleBindings()
	if z.Pool != "" {
		b.Pool = z.Pool
	}
	b.Name, b.Data, b.NICs = b.expand(z.Name), map[string]string{}, map[string]string{}
	for _, data := range z.Data {
		if b.Data[data.Name] = data.Dataset; data.Dataset == "" {
			b.Data[data.Name] = b.Pool + "/data/" + b.Name + "/" + data.Name
		}
	}
	for i, nic := range z.NICs {
		b.NICs[nic.Name] = "vnic" + strconv.Itoa(i)
	}
	return b
}

// MemberName returns the checked name of a set's member.
func (z Zone) MemberName(pool string, index int) (string, error) {
	name := Bindings{Pool: pool, Index: index}.expand(z.Name)
	if err := names.CheckZone(name); err != nil {
		return "", fmt.Errorf("the member of %s on pool %s: %w", z.Name, pool, err)
	}
	return name, nil
}

// Expand returns a deep copy with every variable replaced, and checks nothing. After stays as it is, since it names a
// set by its unexpanded name.
func (z Zone) Expand(b Bindings) Zone {
	z.Name = b.expand(z.Name)
	z.InstallArgs, z.Devices, z.Labels = b.expandList(z.InstallArgs), b.expandList(z.Devices), b.expandMap(z.Labels)
	z.Images, z.After, z.LimitPriv = slices.Clone(z.Images), slices.Clone(z.After), slices.Clone(z.LimitPriv)
	z.Mounts, z.NICs, z.Data = slices.Clone(z.Mounts), slices.Clone(z.NICs), slices.Clone(z.Data)
	for i := range z.Mounts {
		mount := &z.Mounts[i]
		mount.Source, mount.Dir = b.expand(mount.Source), b.expand(mount.Dir)
	}
	for i := range z.NICs {
		nic := &z.NICs[i]
		nic.Over, nic.MAC, nic.Addresses, nic.Gateways = b.expand(nic.Over), b.expand(nic.MAC), b.expandList(nic.Addresses), b.expandList(nic.Gateways)
	}
	for i := range z.Data {
		data := &z.Data[i]
		data.Mount, data.Properties = b.expand(data.Mount), b.expandMap(data.Properties)
	}
	z = z.mapValues(func(_ names.FMRI, p Property) []string { return b.expandList(p.Values) })
	for i := range z.Services {
		z.Services[i].FMRI = names.FMRI(b.expand(string(z.Services[i].FMRI)))
	}
	return z
}

// mapValues returns z with a copy of its services, in which each property has the values that change gives.
func (z Zone) mapValues(change func(names.FMRI, Property) []string) Zone {
	z.Services = slices.Clone(z.Services)
	for i := range z.Services {
		service := &z.Services[i]
		service.Properties = slices.Clone(service.Properties)
		for j, property := range service.Properties {
			service.Properties[j].Values = change(service.FMRI, property)
		}
	}
	return z
}
