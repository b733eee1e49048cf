package main

import (
	"regexp"
	"strings"
	"time"
)

var (
	markdownTable = regexp.MustCompile(`(?m)^\|.*\n\|[-:| ]+\n(\|.*\n)+`)
	cell          = regexp.MustCompile(`\|((?:\\.|[^|\\])*)`)
	// option is how cobra writes one: its names, its value, and its use after a tab.
	option = regexp.MustCompile(`(?m)^(?:\.PP\n)?(\\fB-.*\\fP)(?:\[=\]|="?([^"\n]*)"?)\n\t`)
	// longTag would not fit a line, and a tag cannot be folded.
	longTag  = regexp.MustCompile(`(?m)^\.TP\n(.{70,})$`)
	textLine = regexp.MustCompile(`(.{1,70}|\S+)( +|$)`)
)

// tablesAsLists makes each row a term and its definition, as md2man's tables are wider than a screen.
func tablesAsLists(markdown string) string {
	return markdownTable.ReplaceAllStringFunc(markdown, func(table string) (list string) {
		rows := strings.Split(strings.TrimSpace(table), "\n")
		titles := cells(rows[0])
		for _, row := range rows[2:] {
			var parts []string
			values := cells(row)
			for i, value := range values[1:] {
				if value != "" && len(titles) > 2 {
					value = titles[i+1] + ": " + strings.TrimSuffix(value, ".") + "."
				}
				parts = append(parts, value)
			}
			list += values[0] + "\n: " + strings.TrimSpace(strings.Join(parts, " ")) + "\n\n"
		}
		return list
	})
}

func cells(row string) (values []string) {
	for _, found := range cell.FindAllStringSubmatch(strings.TrimSuffix(strings.TrimSpace(row), "|"), -1) {
		values = append(values, strings.ReplaceAll(strings.TrimSpace(found[1]), `\|`, "|"))
	}
	return values
}

// tidy makes md2man's roff pass mandoc's lint, with options as a list and dashes that can be pasted.
func tidy(page []byte) []byte {
	text := option.ReplaceAllString(string(page), ".TP\n$1 \\fI$2\\fP\n")
	text = strings.NewReplacer(` \fI\fP`, "", pageDate.Format(`"Jan 2006"`), pageDate.Format(time.DateOnly)).Replace(text)
	text = longTag.ReplaceAllString(text, ".PP\n$1:")
	dashes := strings.NewReplacer(`\\`, `\\`, `\-`, `\-`, "-", `\-`)
	var out strings.Builder
	verbatim, isTag := false, false
	for line := range strings.SplitSeq(text, "\n") {
		switch {
		case strings.HasPrefix(line, "."):
			verbatim = line == ".EX"
			out.WriteString(line + "\n")
		case verbatim || isTag:
			out.WriteString(dashes.Replace(line) + "\n")
		default:
			for _, piece := range textLine.FindAllStringSubmatch(dashes.Replace(strings.TrimSpace(line)), -1) {
				if strings.ContainsAny(piece[1][:1], ".'") {
					out.WriteString(`\&`)
				}
				out.WriteString(strings.TrimSpace(piece[1]) + "\n")
			}
		}
		isTag = line == ".TP"
	}
	return []byte(out.String())
}
