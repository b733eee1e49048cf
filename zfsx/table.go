package zfsx

import (
	"context"
	"slices"
	"strings"
)

// table reads the output of zfs get. ZFS prints values raw, and root in a zone can put tabs and newlines in those
// of a delegated dataset, so one value can look like further rows. Each dataset's rows therefore end with those of
// endMark, a property with a random name that nobody has set: no value can imitate that row, so none can reach beyond
// its own dataset.
type table struct {
	properties []string
	endMark    string
}

type row struct{ property, value, source string }

const (
	sourceLocal     = "local"
	sourceReceived  = "received"
	sourceInherited = "inherited from "
	unset           = "-"
)

// get runs zfs get for t.
func (z *ZFS) get(ctx context.Context, t table, flags []string, operands ...string) (string, error) {
	properties := strings.Join(t.properties, ",") + "," + t.endMark
	args := slices.Concat([]string{"get", "-Hp"}, flags, []string{"-o", "name,property,value,source", properties}, operands)
	return z.list(ctx, args...)
}

// list runs a zfs command that prints a listing. A complaint with exit 0 means that something was left out.
func (z *ZFS) list(ctx context.Context, args ...string) (string, error) {
	out, err := z.query(ctx, "zfs", args...)
	if err == nil && strings.Contains(out.Stderr, "cannot ") {
		err = badListing("zfs "+args[0], "%s", strings.TrimSpace(out.Stderr))
	}
	return out.Stdout, err
}

// each visits every dataset's rows, which are valid only during the call. More rows than properties means that a
// value imitates a row: only those before the first property that holds free text can then be believed.
func (t table) each(text string, visit func(name string, rows []row) error) error {
	var rows []row
	end := t.endMark + "\t" + unset + "\t" + unset
	for text != "" {
		name, _, _ := strings.Cut(text, "\t")
		head := text[:min(len(name)+1, len(text))]
		rows = rows[:0]
		rowStart := len(head)
		for at := 0; ; {
			length := strings.IndexByte(text[at:], '\n')
			if length < 0 {
				return badListing("zfs get", "it stops within %.300q", name)
			}
			// A line that does not start with the name continues a value.
			rest, startsRow := strings.CutPrefix(text[at:at+length], head)
			if startsRow && at > rowStart {
				rows = append(rows, parseRow(text[rowStart:at-1]))
				rowStart = at + len(head)
			}
			at += length + 1
			if startsRow && rest == end {
				text = text[at:]
				break
			}
			if !startsRow && strings.HasSuffix(rest, end) {
				return badListing("zfs get", "the rows of %.300q run into another dataset's", name)
			}
		}
		if len(rows) < len(t.properties) {
			return badListing("zfs get", "%.300q lacks a property", name)
		}
		if err := visit(name, rows); err != nil {
			return err
		}
	}
	return nil
}

// parseRow splits at the first tab and the last, since only the value can hold more. A row that lacks one has no
// property.
func parseRow(text string) row {
	first, last := strings.IndexByte(text, '\t'), strings.LastIndexByte(text, '\t')
	if first == last {
		return row{}
	}
	return row{property: text[:first], value: text[first+1 : last], source: text[last+1:]}
}
