package cmd

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/docker/go-units"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

const (
	gutter = "  "
	// narrowest is the least to which a column is cut.
	narrowest = 12
)

// table is rows under headings. On a narrow screen the first column stays
// whole, as it names what commands take; others are cut, then dropped from the right.
type table struct {
	headings []string
	rows     [][]string
	// uncut drops columns without cutting any first.
	uncut bool
}

func (t *table) add(cells ...string) {
	for i, cell := range cells {
		cells[i] = cmp.Or(strings.Join(strings.Fields(escapeControls(cell, textEscape)), " "), "-")
	}
	t.rows = append(t.rows, cells)
}

// printBare is for scripts: tabs, no headings, nothing cut.
func (t *table) printBare(s *screen) {
	var text strings.Builder
	for _, row := range t.rows {
		text.WriteString(strings.Join(row, "\t") + "\n")
	}
	s.printf("%s", text.String())
}

func (t *table) print(s *screen) { t.printWithin(s, s.width()) }

// printWithin takes 0 for any width.
func (t *table) printWithin(s *screen, room int) {
	rows := append([][]string{t.headings}, t.rows...)
	widths := t.fit(room)
	var text strings.Builder
	writer := tablewriter.NewTable(&text,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Symbols: tw.NewSymbols(tw.StyleNone),
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: gutter, Overwrite: true}),
		tablewriter.WithRowAutoWrap(tw.WrapNone), tablewriter.WithRowAlignment(tw.AlignLeft),
	)
	for _, row := range rows {
		cells := make([]string, len(widths))
		for i, width := range widths {
			cells[i] = elide(row[i], width)
		}
		_ = writer.Append(cells)
	}
	_ = writer.Render()
	var trimmed strings.Builder
	for line := range strings.Lines(text.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	s.printf("%s", trimmed.String())
}

// fit returns the width of each column that there is room for.
func (t *table) fit(room int) []int {
	natural := make([]int, len(t.headings))
	for _, row := range append([][]string{t.headings}, t.rows...) {
		for i, cell := range row {
			natural[i] = max(natural[i], utf8.RuneCountInString(cell))
		}
	}
	for ; room > 0 && len(natural) > 1; natural = natural[:len(natural)-1] {
		widths := slices.Clone(natural)
		excess := len(gutter)*(len(widths)-1) - room
		for _, width := range widths {
			excess += width
		}
		for ; excess > 0 && !t.uncut && slices.Max(widths[1:]) > narrowest; excess-- {
			widths[1+slices.Index(widths[1:], slices.Max(widths[1:]))]--
		}
		if excess <= 0 || t.uncut && len(widths) == 2 {
			return widths
		}
	}
	return natural
}

// elide cuts the middle: names here differ at both ends.
func elide(text string, width int) string {
	runes := []rune(text)
	if len(runes) <= width {
		return text
	}
	tail := (width - 1) / 3
	return string(runes[:width-1-tail]) + "…" + string(runes[len(runes)-tail:])
}

func size(bytes uint64) string {
	return units.CustomSize("%.4g%s", float64(bytes), 1024, []string{"B", "K", "M", "G", "T", "P", "E"})
}
