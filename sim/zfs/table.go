package zfs

import (
	"bufio"
	"strings"
)

// table is a listing: aligned under headings, or with -H bare and tab-separated.
type table struct {
	headings []string
	// alignRight marks the numeric columns, by index.
	alignRight map[int]bool
	rows       [][]string
}

func (t *table) print(r *request) {
	if len(t.rows) == 0 {
		return
	}
	out := bufio.NewWriter(r.Stdout)
	defer func() { _ = out.Flush() }()
	rows, separator := t.rows, "\t"
	if !r.options.Has('H') {
		rows, separator = append([][]string{t.headings}, rows...), "  "
		t.pad(rows)
	}
	for _, row := range rows {
		_, _ = out.WriteString(strings.Join(row, separator) + "\n")
	}
}

func (t *table) pad(rows [][]string) {
	for i := range t.headings {
		width := 0
		for _, row := range rows {
			width = max(width, len(row[i]))
		}
		for _, row := range rows {
			if gap := strings.Repeat(" ", width-len(row[i])); t.alignRight[i] {
				row[i] = gap + row[i]
			} else if i < len(row)-1 {
				row[i] += gap
			}
		}
	}
}

// fieldTable is the listing of `zfs get` and `zpool get`, with the columns that -o chose.
type fieldTable struct{ table }

func newFieldTable(r *request, all string) (*fieldTable, error) {
	chosen := r.options.Value('o')
	switch chosen {
	case "":
		chosen = "name,property,value,source"
	case "all":
		chosen = all
	}
	t := new(fieldTable)
	for field := range strings.SplitSeq(chosen, ",") {
		if !inList(all, field) {
			return nil, r.usage("invalid column name '%s'", field)
		}
		t.headings = append(t.headings, strings.ToUpper(field))
	}
	return t, nil
}

func (t *fieldTable) add(name, property, value, received, source string) {
	row := make([]string, len(t.headings))
	for i, heading := range t.headings {
		switch heading {
		case "NAME":
			row[i] = name
		case "PROPERTY":
			row[i] = property
		case "VALUE":
			row[i] = value
		case "RECEIVED":
			row[i] = received
		default:
			row[i] = source
		}
	}
	t.rows = append(t.rows, row)
}

// inList reports whether word is in a comma-separated list.
func inList(list, word string) bool { return strings.Contains(","+list+",", ","+word+",") }
