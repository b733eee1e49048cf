package dladm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/sledctl/sledctl/sim/tool"
)

// selected returns the links that a show command covers.
func (r request) selected(table links) links {
	return slices.DeleteFunc(table, func(l Link) bool {
		hidden := l.dormant
		if r.options.Has('P') {
			hidden = l.Temporary
		}
		return hidden || len(r.operands) > 0 && l.Name != r.operands[0]
	})
}

func showVNICs(r request, class Class) error {
	table, err := load(r.Dir)
	if err != nil {
		return err
	}
	if len(r.operands) > 0 && table.named(r.operands[0]) == nil {
		return failf("invalid vnic name '%s': object not found", r.operands[0])
	}
	over := r.options.Value('l')
	if r.options.Has('l') && table.named(over) == nil {
		return failf("invalid link name '%s'", over)
	}
	if r.options.Has('p') && !r.options.Has('o') {
		return failf("output fields must be specified in parsable mode")
	}
	var rows [][]string
	for _, l := range r.selected(table) {
		if l.Class != class || over != "" && l.Over != over {
			continue
		}
		macType := "random"
		if l.FixedMAC {
			macType = "fixed"
		}
		rows = append(rows, []string{l.Name, l.Over, "0", l.MAC, macType, strconv.Itoa(l.VLAN)})
	}
	fields := []string{"link", "over", "speed", "macaddress", "macaddrtype", "vid"}
	if class == Etherstub {
		fields = fields[:1]
	}
	return r.print(fields, rows, r.options.Has('p'))
}

// show prints a row for each selected link of a class, or with "" of any.
func (r request) show(class Class, fields string, row func(Link) []string) error {
	if r.options.Has('p') && !r.options.Has('o') {
		return failf("-p requires -o")
	}
	table, err := r.loadWithOperand()
	if err != nil {
		return err
	}
	var rows [][]string
	for _, l := range r.selected(table) {
		if class == "" || l.Class == class {
			rows = append(rows, row(l))
		} else if len(r.operands) > 0 {
			return failf("failed to show %s link %s: invalid argument", class, l.Name)
		}
	}
	return r.print(strings.Fields(fields), rows, r.options.Has('p'))
}

func showLinks(r request) error {
	return r.show("", "link class mtu state bridge over", func(l Link) []string {
		if r.options.Has('P') { // the stored configuration has neither
			return []string{l.Name, string(l.Class), "", "", "", l.Over}
		}
		return []string{l.Name, string(l.Class), strconv.Itoa(l.MTU), "up", "", l.Over}
	})
}

func showPhysical(r request) error {
	if r.options.Has('m') {
		return r.show(Physical, "link slot address inuse client", func(l Link) []string { return []string{l.Name, "primary", l.MAC, "yes", l.Name} })
	}
	return r.show(Physical, "link media state speed duplex device", func(l Link) []string {
		return []string{l.Name, "Ethernet", "up", "1000", "full", l.Name}
	})
}

func showVLANs(r request) error {
	return r.show(VLAN, "link vid over flags", func(l Link) []string { return []string{l.Name, strconv.Itoa(l.VLAN), l.Over, "-----"} })
}

func showAggrs(r request) error {
	return r.show(Aggr, "link policy addrpolicy lacpactivity lacptimer flags", func(l Link) []string {
		return []string{l.Name, "L4", "auto", "off", "short", "-----"}
	})
}

// loadWithOperand loads the table, and fails if it lacks the link that was asked for.
func (r request) loadWithOperand() (links, error) {
	table, err := load(r.Dir)
	if err != nil || len(r.operands) == 0 {
		return table, err
	}
	switch link := table.named(r.operands[0]); {
	case link == nil:
		return nil, failf("link %s is not valid: object not found", r.operands[0])
	case link.Temporary && r.options.Has('P'):
		return nil, failf("link %s is a temporary link: invalid argument", link.Name)
	}
	return table, nil
}

func showLinkProps(r request) error {
	if r.options.Has('c') && !r.options.Has('o') {
		return failf("-c requires -o")
	}
	table, err := r.loadWithOperand()
	if err != nil {
		return err
	}
	var rows [][]string
	for _, l := range r.selected(table) {
		values := map[string]string{"mtu": strconv.Itoa(l.MTU), "zone": l.Zone, "protection": l.Protection, "allowed-ips": l.AllowedIPs}
		if r.options.Has('P') {
			values["zone"] = "" // it is never stored
		}
		for prop := range strings.SplitSeq(cmp.Or(r.options.Value('p'), "mtu,zone,protection,allowed-ips"), ",") {
			value, modelled := values[prop]
			if !modelled {
				return tool.NotModelled("the link property %s", prop)
			}
			rows = append(rows, []string{l.Name, prop, "rw", value})
		}
	}
	return r.print([]string{"link", "property", "perm", "value"}, rows, r.options.Has('c'))
}

// print is libofmt: the columns that -o names, as a table or parsable.
func (r request) print(fields []string, rows [][]string, parsable bool) error {
	wanted := strings.ToLower(cmp.Or(r.options.Value('o'), "all"))
	if wanted == "all" {
		if parsable {
			return failf("output field `all' invalid in parsable mode")
		}
		wanted = strings.Join(fields, ",")
	}
	var columns []int
	for field := range strings.SplitSeq(wanted, ",") {
		column := slices.Index(fields, field)
		if column < 0 {
			return failf("unknown output fields: `%s'", field)
		}
		columns = append(columns, column)
	}
	out, separator, format := r.Stdout, ":", func(cell string) string { return cell }
	if !parsable {
		aligned := tabwriter.NewWriter(r.Stdout, 8, 0, 2, ' ', 0)
		defer aligned.Flush()
		out, separator, format = aligned, "\t", func(cell string) string { return cmp.Or(cell, "--") }
		if len(rows) > 0 {
			fmt.Fprintln(out, strings.ToUpper(strings.ReplaceAll(wanted, ",", "\t")))
		}
	} else if len(columns) > 1 {
		format = strings.NewReplacer(`\`, `\\`, ":", `\:`).Replace
	}
	cells := make([]string, len(columns))
	for _, row := range rows {
		for i, column := range columns {
			cells[i] = format(row[column])
		}
		fmt.Fprintln(out, strings.Join(cells, separator))
	}
	return nil
}
