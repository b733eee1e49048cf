package zfs

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// walk visits the datasets that a get or list names, once each and in order.
// Unless -t says otherwise, it finds the given types below its operands.
func (m *model) walk(r *request, types string, visit func(*pool, *dataset)) error {
	depth := 0
	if r.options.Has('r') || len(r.names) == 0 {
		depth = many
	}
	if r.options.Has('d') {
		var err error
		if depth, err = strconv.Atoi(r.options.Value('d')); err != nil {
			return r.usage("%s is not an integer", r.options.Value('d'))
		} else if depth < 0 {
			return r.usage("Depth can not be negative.")
		}
	}
	types = cmp.Or(r.options.Value('t'), types)
	for kind := range strings.SplitSeq(types, ",") {
		if !inList("filesystem,volume,snapshot,snap,bookmark,all", kind) {
			return r.usage("invalid type '%s'", kind)
		}
	}
	wanted := map[Type]bool{Snapshot: inList(types, "snap")}
	for _, kind := range []Type{Filesystem, Volume, Snapshot} {
		wanted[kind] = wanted[kind] || inList(types, "all") || inList(types, string(kind))
	}
	typed := r.options.Has('t')
	if len(r.names) == 0 {
		if err := m.defaultToAllPools(r); err != nil {
			return err
		}
	}
	var errs []error
	byPool := map[string][]string{}
	for _, name := range r.names {
		if nameFault(name) != "" {
			errs = append(errs, fail("cannot open '%s': invalid dataset name", name))
		} else {
			byPool[poolOf(name)] = append(byPool[poolOf(name)], name)
		}
	}
	for _, poolName := range slices.Sorted(maps.Keys(byPool)) {
		names := byPool[poolName]
		found := map[string]bool{}
		err := m.withPool(names[0], nil, func(p *pool) error {
			for _, name := range names {
				d := p.find(name)
				if found[name] = d != nil; d != nil && typed && !wanted[d.kind()] && (depth == 0 || d.of != nil) {
					errs = append(errs, errWrongType(name))
				}
			}
			listed := func(d *dataset) bool {
				return found[d.name] && !typed || wanted[d.kind()] && reaches(found, d.name, depth)
			}
			for _, d := range p.datasets {
				if listed(d) {
					visit(p, d)
				}
				if wanted[Snapshot] && reaches(found, d.name, depth-1) {
					p.snapshotsOf(d)
				}
				for _, snapshot := range d.snapshots {
					if listed(snapshot) {
						visit(p, snapshot)
					}
				}
			}
			return nil
		})
		errs = append(errs, err)
		for _, name := range names {
			if err == nil && !found[name] {
				errs = append(errs, errNoDataset(name))
			}
		}
	}
	return errors.Join(errs...)
}

// reaches reports whether name is at most depth levels below one of tops.
func reaches(tops map[string]bool, name string, depth int) bool {
	for ; name != "" && depth >= 0; name, depth = parentOf(name), depth-1 {
		if tops[name] {
			return true
		}
	}
	return false
}

func (r *request) propertyList(list string) ([]*property, error) {
	var props []*property
	for name := range strings.SplitSeq(list, ",") {
		prop := findProperty(name)
		if prop == nil {
			return nil, r.usage("bad property list: invalid property '%s'", name)
		}
		props = append(props, prop)
	}
	return props, nil
}

// allProperties lists the native properties that d has a value for, then its user properties.
func (p *pool) allProperties(d *dataset) []*property {
	var props []*property
	for i := range properties {
		if prop := &properties[i]; !prop.is(hidden) {
			if value, _ := p.lookup(d, prop); value != noValue {
				props = append(props, prop)
			}
		}
	}
	var names []string
	for ; d != nil; d = p.parent(d) {
		names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(d.local)), maps.Keys(d.received))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if isUserProperty(name) {
			props = append(props, findProperty(name))
		}
	}
	return props
}

func (r *request) shown(prop *property, value string) string {
	if r.options.Has('p') {
		return value
	}
	return prop.display(value)
}

func (m *model) get(r *request) error {
	const allSources = "local,default,inherited,received,temporary,none"
	out, err := newFieldTable(r, "name,property,value,received,source")
	if err != nil {
		return err
	}
	sources := cmp.Or(r.options.Value('s'), allSources)
	for source := range strings.SplitSeq(sources, ",") {
		if !inList(allSources, source) {
			return r.usage("invalid source '%s'", source)
		}
	}
	var props []*property
	all := r.words[0] == "all"
	if !all {
		if props, err = r.propertyList(r.words[0]); err != nil {
			return err
		}
	}
	defer out.print(r)
	return m.walk(r, "all", func(p *pool, d *dataset) {
		if all {
			props = p.allProperties(d)
		}
		for _, prop := range props {
			value, source := p.lookup(d, prop)
			kind, _, _ := strings.Cut(source, " ")
			if kind == noValue {
				kind = "none"
			}
			if sources == allSources || inList(sources, kind) {
				out.add(d.name, prop.name, r.shown(prop, value), r.shown(prop, cmp.Or(d.received[prop.name], noValue)), source)
			}
		}
	})
}

func (m *model) list(r *request) error {
	columns, err := r.propertyList(cmp.Or(r.options.Value('o'), "name,used,available,referenced,mountpoint"))
	if err != nil {
		return err
	}
	out := table{alignRight: map[int]bool{}}
	for i, prop := range columns {
		out.headings = append(out.headings, cmp.Or(prop.column, strings.ToUpper(prop.name)))
		out.alignRight[i] = prop.is(byteCount)
	}
	// Sort keys ride along as further columns, and are cut off at the end.
	var descending []bool
	shown := len(columns)
	for _, option := range r.options {
		if option.Letter == 's' || option.Letter == 'S' {
			key := findProperty(option.Value)
			if key == nil {
				return r.usage("invalid property '%s'", option.Value)
			}
			columns, descending = append(columns, key), append(descending, option.Letter == 'S')
		}
	}
	err = m.walk(r, "filesystem,volume", func(p *pool, d *dataset) {
		row := make([]string, len(columns))
		for i, prop := range columns {
			if row[i], _ = p.lookup(d, prop); i < shown {
				row[i] = r.shown(prop, row[i])
			}
		}
		out.rows = append(out.rows, row)
	})
	slices.SortStableFunc(out.rows, func(a, b []string) int {
		for i, reversed := range descending {
			if order := compareValues(a[shown+i], b[shown+i]); order != 0 && reversed {
				return -order
			} else if order != 0 {
				return order
			}
		}
		return 0
	})
	for i := range out.rows {
		out.rows[i] = out.rows[i][:shown]
	}
	out.print(r)
	if len(out.rows) == 0 && err == nil && !r.options.Has('H') {
		r.Printf("no datasets available\n")
	}
	return err
}
