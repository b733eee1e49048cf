package main

import (
	"strings"
	"testing"
)

func TestMarkdownKeepsItsText(t *testing.T) {
	for markdown, want := range map[string]string{
		".hidden `a\\b` isn't -x":                     `\&.hidden \fBa\eb\fR isn\(aqt \-x`,
		"a [link](x.md)\nand *more* …":                `a link and \fImore\fR \[u2026]`,
		"```\n.SH no\n  two\n```":                     ".nf\n\\&.SH no\n  two\n.fi",
		"| K | Default | M |\n|-|-|-|\n| k | 1 | m |": ".TP\nk\nDefault: 1\n.br\nM: m\n",
		"3. c\n4. d": ".IP 3. 4\nc\n.IP 4. 4\nd\n",
	} {
		got, err := specTopic.page([]byte("# Title\n\n" + markdown + "\n"))
		if err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%q gave %v and\n%s\nwhich lacks\n%s", markdown, err, got, want)
		}
	}
}

func TestMarkdownThatWouldBeLostIsRefused(t *testing.T) {
	for _, markdown := range []string{"> quoted", "a <NAME> b", "- a\n  - nested"} {
		if _, err := specTopic.page([]byte(markdown)); err == nil {
			t.Errorf("%q was accepted", markdown)
		}
	}
}
