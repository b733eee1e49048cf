package spec

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/zonex/zonecfg"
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
	escaped := Literal(b.literal.String())
	b.done.WriteString(escaped[:len(escaped)-1] + "${" + name + "}")
	b.literal.Reset()
}

func (b *templateBuilder) String() string { return b.done.String() + Literal(b.literal.String()) }

// Text undoes Literal.
func Text(template string) string { return Bindings{}.expand(template) }

// Literal returns the template that stands for just that text: it doubles each run of dollars that ends at a brace.
func Literal(literal string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(literal, "${")
		if out.WriteString(before); !found {
			return out.String()
		}
		out.WriteString(strings.Repeat("$", trailingDollars(before)) + "$${")
		literal = after
	}
}

func hasVariable(template string) bool {
	for p := range pieces(template) {
		if p.variable {
			return true
		}
	}
	return false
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

func (b Bindings) expandEach(templates ...*string) {
	for _, template := range templates {
		*template = b.expand(*template)
	}
}

func (b Bindings) expandLists(lists ...*[]string) {
	for _, list := range lists {
		*list = edited(*list, func(template *string) { b.expandEach(template) })
	}
}

func (b Bindings) expandMaps(all ...*map[string]string) {
	for _, values := range all {
		*values = maps.Clone(*values)
		for key, template := range *values {
			(*values)[key] = b.expand(template)
		}
	}
}

// exampleBindings has short values of the right shape, for checking a zone before it is placed.
func exampleBindings() Bindings { return Bindings{Pool: "pool0", Index: 1} }

func (z Zone) standIns() Bindings {
	// A name that is too long is refused by itself, and must not multiply in the values that hold it.
	clip := func(name string) string { return name[:min(len(name), names.MaxDataset+1)] }
	b := exampleBindings()
	b.Pool = clip(cmp.Or(z.Pool, b.Pool))
	b.Name, b.Data, b.Disks, b.NICs = clip(b.expand(z.Name)), map[string]string{}, map[string]string{}, map[string]string{}
	dataset := func(name, attached string) string {
		return clip(cmp.Or(b.expand(attached), b.Pool+"/data/"+b.Name+"/"+name))
	}
	for _, data := range z.Data {
		b.Data[data.Name] = dataset(data.Name, data.Dataset)
	}
	for _, disk := range z.Disks {
		b.Disks[disk.Name] = dataset(disk.Name, disk.Dataset)
	}
	for i, nic := range z.NICs {
		b.NICs[nic.Name] = clip(cmp.Or(b.expand(nic.Link), "vnic"+strconv.Itoa(i)))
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

// Expand returns a copy with every variable replaced, which shares only its files' bytes with z, and checks nothing.
// After stays as it is, since it names a set by its unexpanded name.
func (z Zone) Expand(b Bindings) Zone {
	b.expandEach(&z.Name, &z.Ready, &z.DNS.Domain)
	b.expandLists(&z.InstallArgs, &z.Devices, &z.CDROMs, &z.Setup, &z.DNS.Servers)
	b.expandMaps(&z.Labels, &z.Attrs, &z.Zonecfg.Properties)
	z.Images, z.After, z.LimitPriv, z.Packages = slices.Clone(z.Images), slices.Clone(z.After), slices.Clone(z.LimitPriv), slices.Clone(z.Packages)
	z.Mounts = edited(z.Mounts, func(m *Mount) { b.expandEach(&m.Source, &m.Dir) })
	z.NICs = edited(z.NICs, func(n *NIC) {
		b.expandEach(&n.Over, &n.Link, &n.MAC)
		b.expandLists(&n.Addresses, &n.Gateways)
		b.expandMaps(&n.Properties)
	})
	z.Data = edited(z.Data, func(d *Data) {
		b.expandEach(&d.Mount, &d.Dataset)
		b.expandMaps(&d.Properties)
	})
	z.Disks = edited(z.Disks, func(d *Disk) {
		b.expandEach(&d.Dataset)
		b.expandMaps(&d.Properties)
	})
	z.Files = edited(z.Files, func(f *File) {
		if b.expandEach(&f.Path, &f.Restart); f.Template {
			f.Content, f.Template = []byte(b.expand(string(f.Content))), false
		}
	})
	z.Services = edited(z.Services, func(s *Service) {
		s.FMRI = names.FMRI(b.expand(string(s.FMRI)))
		s.Properties = edited(s.Properties, func(p *Property) { b.expandLists(&p.Values) })
	})
	z.Zonecfg.Resources = edited(z.Zonecfg.Resources, func(r *zonecfg.Resource) {
		b.expandMaps(&r.Properties, &r.Attributes)
		b.expandLists(&r.Options)
		r.Values = slices.Clone(r.Values)
	})
	return z
}

// edited returns a copy of items, each changed by edit.
func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}
