package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestMarkdownKeepsItsText(t *testing.T) {
	for markdown, want := range map[string]string{
		"run `a\\b` with -x":                                 `run \fBa\\b\fR with \-x`,
		strings.Repeat("x", 69) + " .hidden":                 "\n\\&.hidden\n",
		"```\n.SH no\n\n  two\n```":                          ".EX\n\\&.SH no\n\n  two\n.EE",
		"| K | Default | M |\n|-|-|-|\n| k | 1 | a \\| b. |": ".TP\nk\nDefault: 1. M: a | b.\n",
	} {
		if got := string(topicPage("spec", "a topic", "# Title\n\n"+markdown+"\n")); !strings.Contains(got, want) {
			t.Errorf("%q gave\n%s\nwhich lacks\n%s", markdown, got, want)
		}
	}
}

func TestACommandsPageKeepsItsText(t *testing.T) {
	c := &cobra.Command{Use: "demo", Long: "Globs are 'a*' or 'b*', as in <NAME>."}
	c.Flags().String("pool", "tank", "only this `pool`")
	c.Flags().BoolP("yes", "y", false, "go on")
	pages := map[string][]byte{}
	if err := addCommandPages(pages, c); err != nil {
		t.Fatal(err)
	}
	page := strings.ReplaceAll(string(pages["demo.8"]), `\&`, "")
	for _, want := range []string{
		"Globs are 'a*' or 'b*', as in <NAME>.",
		".TP\n" + `\fB\-\-pool\fP \fIpool\fP` + "\nonly this pool (default tank)\n",
		".TP\n" + `\fB\-y\fP, \fB\-\-yes\fP` + "\ngo on\n",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
}
