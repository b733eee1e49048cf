package main

import (
	"fmt"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// topic is a page of the manual that is a man page too.
type topic struct{ name, summary string }

var (
	specTopic     = topic{"spec", "What a zone is made of"}
	settingsTopic = topic{"settings", "The settings file and environment of sledctl"}
	topics        = []topic{specTopic, settingsTopic}
)

func (t topic) ref() ref { return ref{"sledctl-" + t.name, 5} }

func (t topic) page(markdown []byte) ([]byte, error) {
	c := converter{page: newPage(t.ref(), t.summary), source: markdown}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(markdown))
	for _, block := range children(document) {
		c.block(block)
	}
	return c.page.finish(ref{"sledctl", 8}), c.err
}

// converter writes Markdown into a page. What it has no rule for is an error, so no text is dropped unseen.
type converter struct {
	page   *page
	source []byte
	err    error
}

func children(parent ast.Node) (nodes []ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		nodes = append(nodes, node)
	}
	return nodes
}

func (c *converter) refuse(node ast.Node) {
	c.err = fmt.Errorf("a man page cannot show this %s", node.Kind())
}

func (c *converter) block(node ast.Node) {
	switch node := node.(type) {
	case *ast.Heading:
		switch title := strings.ReplaceAll(string(node.Lines().Value(c.source)), "`", ""); node.Level {
		case 1:
			c.page.section("description")
		case 2:
			c.page.section(title)
		default:
			c.page.heading("SS", title)
		}
	case *ast.Paragraph:
		c.page.paragraph(c.inline(node))
	case *ast.FencedCodeBlock:
		c.page.verbatim(string(node.Lines().Value(c.source)))
	case *ast.List:
		for i, item := range children(node) {
			if node.IsOrdered() {
				c.page.macro(fmt.Sprintf("IP %d. 4", node.Start+i))
			} else {
				c.page.macro(`IP \(bu 2`)
			}
			c.page.fill(c.inline(item))
		}
	case *tables.Table:
		c.table(node)
	default:
		c.refuse(node)
	}
}

// table becomes a tagged list, which unlike columns suits any width. A row's first cell is the tag. Where several
// follow, each has a line and its column's title.
func (c *converter) table(table *tables.Table) {
	rows := children(table)
	titles := children(rows[0])[1:]
	for _, row := range rows[1:] {
		cells := children(row)
		var lines []roff
		for i, cell := range cells[1:] {
			if value := c.inline(cell); value != "" && len(titles) > 1 {
				lines = append(lines, c.inline(titles[i])+": "+value)
			} else if value != "" {
				lines = append(lines, value)
			}
		}
		c.page.item(c.inline(cells[0]), lines...)
	}
}

func (c *converter) inline(parent ast.Node) (out roff) {
	for _, node := range children(parent) {
		switch node := node.(type) {
		case *ast.Text:
			value := node.Value(c.source)
			if !node.IsRaw() {
				value = util.UnescapePunctuations(value)
			}
			if out += escape(string(value)); node.SoftLineBreak() || node.HardLineBreak() {
				out += " "
			}
		case *ast.CodeSpan:
			out += bold(c.inline(node))
		case *ast.Emphasis:
			out += italic(c.inline(node))
		case *ast.Link, *ast.TextBlock:
			out += c.inline(node)
		default:
			c.refuse(node)
		}
	}
	return out
}
