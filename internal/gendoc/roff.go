package main

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// pageDate is fixed, so that a page changes only when its text does.
const pageDate = "2026-01-01"

// roff is text that is safe to put in a page.
type roff string

// escape keeps text as it is typed: formatters would make dashes and quotes typographic, and unfit for pasting.
func escape(text string) roff {
	var out strings.Builder
	for _, r := range text {
		switch special := glyphs[r]; {
		case special != "":
			out.WriteString(special)
		case r > unicode.MaxASCII:
			fmt.Fprintf(&out, `\[u%04X]`, r)
		default:
			out.WriteRune(r)
		}
	}
	return roff(out.String())
}

var glyphs = map[rune]string{'\\': `\e`, '-': `\-`, '\'': `\(aq`, '"': `\(dq`, '`': `\(ga`, '~': `\(ti`, '^': `\(ha`}

func bold(text roff) roff   { return `\fB` + text + `\fR` }
func italic(text roff) roff { return `\fI` + text + `\fR` }

// ref names a man page.
type ref struct {
	name    string
	section int
}

func (r ref) file() string { return fmt.Sprintf("%s.%d", r.name, r.section) }
func (r ref) cite() roff   { return bold(escape(r.name)) + roff(fmt.Sprintf("(%d)", r.section)) }

// page is a man(7) page being written.
type page struct {
	bytes.Buffer
	// atHeading is set where a paragraph macro would be redundant.
	atHeading bool
}

func newPage(name ref, summary string) *page {
	p := &page{}
	fmt.Fprintf(p, ".\\\" Written by make generate. DO NOT EDIT.\n.TH %s %d %s sledctl\n.nh\n.ad l\n", strings.ToUpper(name.name), name.section, pageDate)
	p.section("name")
	p.paragraph(escape(name.name + " - " + strings.ToLower(summary[:1]) + summary[1:]))
	return p
}

func (p *page) macro(text string) {
	p.WriteString("." + text + "\n")
	p.atHeading = false
}

func (p *page) section(title string) { p.heading("SH", strings.ToUpper(title)) }

func (p *page) heading(macro, title string) {
	p.macro(macro + ` "` + string(escape(title)) + `"`)
	p.atHeading = true
}

func (p *page) line(text string) {
	if strings.HasPrefix(text, ".") {
		p.WriteString(`\&`)
	}
	p.WriteString(strings.TrimRight(text, " ") + "\n")
	p.atHeading = false
}

// fill keeps source lines short, as mandoc's lint asks.
func (p *page) fill(text roff) {
	const width = 76
	line := ""
	for word := range strings.FieldsSeq(string(text)) {
		if line != "" && len(line)+len(word) > width {
			p.line(line)
			line = ""
		}
		line += word + " "
	}
	if line != "" {
		p.line(line)
	}
}

func (p *page) paragraph(text roff) {
	if !p.atHeading {
		p.macro("PP")
	}
	p.fill(text)
}

func (p *page) item(tag roff, lines ...roff) {
	p.macro("TP")
	p.line(string(tag))
	for i, text := range lines {
		if i > 0 {
			p.macro("br")
		}
		p.fill(text)
	}
}

// verbatim shows lines indented and unfilled.
func (p *page) verbatim(text string) {
	p.paragraph("")
	p.macro("RS 4")
	p.macro("nf")
	for line := range strings.Lines(text) {
		p.line(string(escape(strings.TrimSuffix(line, "\n"))))
	}
	p.macro("fi")
	p.macro("RE")
}

// finish closes the page with its references.
func (p *page) finish(seeAlso ...ref) []byte {
	slices.SortFunc(seeAlso, func(a, b ref) int { return cmp.Or(a.section-b.section, cmp.Compare(a.name, b.name)) })
	var cited []string
	for _, other := range seeAlso {
		cited = append(cited, string(other.cite()))
	}
	p.section("see also")
	p.paragraph(roff(strings.Join(cited, ", ")))
	return p.Bytes()
}
