package zfs

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// poolProperty is a property of pools; column, in lower case, is also an alias.
type poolProperty struct {
	name, column string
	// initial is the default of a property that is not computed.
	initial string
}

var poolProperties = []poolProperty{
	{"name", "", ""}, {"size", "", ""}, {"capacity", "CAP", ""}, {"altroot", "", noValue}, {"health", "", ""},
	{"guid", "", ""}, {"version", "", noValue}, {"bootfs", "", noValue}, {"delegation", "", "on"},
	{"autoreplace", "REPLACE", "off"}, {"cachefile", "", noValue}, {"failmode", "", "wait"},
	{"listsnapshots", "LISTSNAPS", "off"}, {"autoexpand", "EXPAND", "off"}, {"dedupratio", "DEDUP", "1.00x"},
	{"free", "", ""}, {"allocated", "ALLOC", ""}, {"readonly", "RDONLY", "off"}, {"comment", "", noValue},
	{"expandsize", "EXPANDSZ", noValue}, {"freeing", "", "0"}, {"fragmentation", "FRAG", "0%"}, {"leaked", "", "0"},
	{"checkpoint", "CKPOINT", noValue}, {"multihost", "", "off"}, {"ashift", "", "0"}, {"autotrim", "", "off"},
}

// features are all enabled on every pool.
const features = "async_destroy,empty_bpobj,lz4_compress,multi_vdev_crash_dump,spacemap_histogram,enabled_txg,hole_birth," +
	"extensible_dataset,embedded_data,bookmarks,filesystem_limits,large_blocks,large_dnode,sha512,skein,edonr,device_removal," +
	"obsolete_counts,zpool_checkpoint,spacemap_v2,allocation_classes,resilver_defer,encryption,bookmark_v2,userobj_accounting," +
	"project_quota,log_spacemap"

func allPoolProperties() []poolProperty {
	all := slices.Clone(poolProperties)
	for feature := range strings.SplitSeq(features, ",") {
		all = append(all, poolProperty{name: "feature@" + feature})
	}
	return all
}

func findPoolProperty(name string) *poolProperty {
	if feature, ok := strings.CutPrefix(name, "feature@"); ok && inList(features, feature) {
		return &poolProperty{name: name}
	}
	for i, prop := range poolProperties {
		if prop.name == name || name != "" && strings.ToLower(prop.column) == name {
			return &poolProperties[i]
		}
	}
	return nil
}

func (r *request) poolPropertyList(list string) ([]poolProperty, error) {
	if list == "all" {
		return allPoolProperties()[1:], nil
	}
	var props []poolProperty
	for name := range strings.SplitSeq(list, ",") {
		prop := findPoolProperty(name)
		if prop == nil {
			return nil, r.usage("bad property list: invalid property '%s'", name)
		}
		props = append(props, *prop)
	}
	return props, nil
}

// poolValue returns a pool property's value and source; exact is -p.
func (m *model) poolValue(entry Pool, prop poolProperty, exact bool) (value, source string, err error) {
	switch {
	case prop.name == "name":
		return entry.Name, noValue, nil
	case prop.name == "health":
		return entry.Health.printed(), noValue, nil
	case prop.name == "guid":
		return entry.id(), noValue, nil
	case entry.Health == Faulted:
		return noValue, noValue, nil
	case prop.isFeature():
		return m.featureState(entry, prop.name)
	case entry.Properties[prop.name] != "":
		return entry.Properties[prop.name], "local", nil
	case prop.name == "bootfs" && entry.Root:
		return entry.Name + bootEnvironment, "local", nil
	case prop.name == "readonly" && entry.ReadOnly:
		return "on", noValue, nil
	case prop.initial != "" && exact:
		return strings.TrimSuffix(prop.initial, "%"), "default", nil
	case prop.initial != "":
		return prop.initial, "default", nil
	}
	bytes := entry.Size
	if prop.name != "size" {
		// Reservations are not allocations: they lower a dataset's `available` alone.
		err = m.locked(entry, func(p *pool) error {
			bytes = min(entry.Size, uint64(len(p.filter(func(d *dataset) bool { return !isSnapshot(d.name) })))*filesystemBytes)
			return nil
		})
	}
	format := niceSize
	switch prop.name {
	case "free":
		bytes = entry.Size - bytes
	case "capacity":
		bytes, format = bytes*100/entry.Size, func(n uint64) string { return strconv.FormatUint(n, 10) + "%" }
	}
	if exact {
		return strconv.FormatUint(bytes, 10), noValue, err
	}
	return format(bytes), noValue, err
}

func (m *model) featureState(entry Pool, name string) (value, source string, err error) {
	value = "enabled"
	if name == "feature@encryption" {
		err = m.locked(entry, func(p *pool) error {
			if slices.ContainsFunc(p.datasets, func(d *dataset) bool { return d.key != "" }) {
				value = "active"
			}
			return nil
		})
	}
	return value, "local", err
}

// eachPool runs act on the imported pools that the request names, or on all.
func (m *model) eachPool(r *request, act func(Pool) error) error {
	reg, err := m.registry()
	if err != nil {
		return err
	}
	if len(r.names) == 0 {
		r.names = reg.importedNames()
	}
	r.names = slices.Compact(slices.Sorted(slices.Values(r.names)))
	return r.each(func(name string) error {
		entry, ok := reg.imported(name)
		if !ok {
			return errNoPool(name)
		}
		return act(entry)
	})
}

func (m *model) poolList(r *request) error {
	columns, err := r.poolPropertyList(cmp.Or(r.options.Value('o'), "name,size,alloc,free,ckpoint,expandsz,frag,cap,dedup,health,altroot"))
	if err != nil {
		return err
	}
	out := table{alignRight: map[int]bool{}}
	for i, prop := range columns {
		out.headings = append(out.headings, cmp.Or(prop.column, strings.ToUpper(prop.name)))
		out.alignRight[i] = !inList("name,health,altroot,bootfs", prop.name)
	}
	err = m.eachPool(r, func(entry Pool) (err error) {
		row := make([]string, len(columns))
		for i, prop := range columns {
			if row[i], _, err = m.poolValue(entry, prop, r.options.Has('p')); err != nil {
				return err
			}
		}
		out.rows = append(out.rows, row)
		return nil
	})
	out.print(r)
	if len(r.names) == 0 && !r.options.Has('H') {
		r.Printf("no pools available\n")
	}
	return err
}

func (m *model) poolGet(r *request) error {
	out, err := newFieldTable(r, "name,property,value,source")
	if err != nil {
		return err
	}
	props, err := r.poolPropertyList(r.words[0])
	if err != nil {
		return err
	}
	defer out.print(r)
	return m.eachPool(r, func(entry Pool) error {
		for _, prop := range props {
			value, source, err := m.poolValue(entry, prop, r.options.Has('p'))
			if err != nil {
				return err
			}
			out.add(entry.Name, prop.name, value, "", source)
		}
		return nil
	})
}

// printed is the state of the root vdev, which is all illumos shows: SUSPENDED is OpenZFS's word.
func (h Health) printed() string {
	if h == Suspended {
		return "UNAVAIL"
	}
	return string(h)
}

func (h Health) advice() string {
	switch h {
	case Degraded:
		return "status: One or more devices has experienced an unrecoverable error.  An\n" +
			"\tattempt was made to correct the error.  Applications are unaffected.\n" +
			"action: Determine if the device needs to be replaced, and clear the errors\n" +
			"\tusing 'zpool clear' or replace the device with 'zpool replace'.\n"
	case Faulted:
		return "status: The pool metadata is corrupted and the pool cannot be opened.\n" +
			"action: Destroy and re-create the pool from\n\ta backup source.\n"
	case Suspended:
		return "status: One or more devices are faulted in response to IO failures.\n" +
			"action: Make sure the affected devices are connected, then run 'zpool clear'.\n"
	default:
		return ""
	}
}

func (m *model) poolStatus(r *request) error {
	named, shown := len(r.names) > 0, 0
	err := m.eachPool(r, func(entry Pool) error {
		if r.options.Has('x') && entry.Health == Online {
			if named {
				r.Printf("pool '%s' is healthy\n", entry.Name)
			}
			return nil
		}
		if shown++; shown > 1 {
			r.Printf("\n")
		}
		disk, state := entry.vdevName(r.options.Has('P')), entry.Health.printed()
		width := max(10, len(entry.Name), len(disk)+2)
		r.Printf("  pool: %s\n state: %s\n%s  scan: none requested\nconfig:\n\n", entry.Name, state, entry.Health.advice())
		r.Printf("\t%-*s  STATE     READ WRITE CKSUM\n", width, "NAME")
		for _, name := range []string{entry.Name, "  " + disk} {
			r.Printf("\t%-*s  %-8s     0     0     0\n", width, name, state)
		}
		if entry.usable() {
			r.Printf("\nerrors: No known data errors\n")
		}
		return nil
	})
	if !named && shown == 0 && r.options.Has('x') {
		r.Printf("all pools are healthy\n")
	}
	return err
}
