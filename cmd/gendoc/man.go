package main

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/sledctl/sledctl/cmd"
)

// pageDate is fixed, so that a page changes only when its text does.
var pageDate = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// topics are the pages of the manual that are man pages too.
var topics = map[string]string{"spec": "what a zone is made of", "settings": "the settings file and environment of sledctl"}

// markup is what Markdown would read into plain text.
var markup = regexp.MustCompile("[*_<>\\[\\]`\\\\]")

func addCommandPages(pages map[string][]byte, c *cobra.Command) error {
	c.DisableAutoGenTag = true
	c.Long = markup.ReplaceAllString(c.Long, `\$0`) + "\n\n# EXIT STATUS\n"
	for _, code := range slices.Sorted(maps.Keys(cmd.ExitMeanings)) {
		c.Long += fmt.Sprintf("**%d**\n: %s\n\n", int(code), cmd.ExitMeanings[code])
	}
	c.InitDefaultHelpFlag()
	c.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		// Cobra prints the default where a page names the value.
		value, usage := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		flag.DefValue, flag.Usage = value, markup.ReplaceAllString(usage, `\$0`)
	})
	c.Long += "# FILES\nSee **sledctl-settings(5)** and **sledctl-spec(5)**."
	var page bytes.Buffer
	if err := doc.GenMan(c, &doc.GenManHeader{Section: "8", Date: &pageDate, Source: "sledctl"}, &page); err != nil {
		return err
	}
	pages[strings.ReplaceAll(c.CommandPath(), " ", "-")+".8"] = tidy(page.Bytes())
	for _, sub := range c.Commands() {
		if !sub.IsAvailableCommand() {
			continue
		}
		if err := addCommandPages(pages, sub); err != nil {
			return err
		}
	}
	return nil
}

func topicPage(name, summary, markdown string) []byte {
	_, body, _ := strings.Cut(markdown, "\n")
	return tidy(md2man.Render(fmt.Appendf(nil, "%% SLEDCTL-%s 5 %q sledctl\n# NAME\nsledctl-%s - %s\n\n# DESCRIPTION\n%s\n# SEE ALSO\n**sledctl(8)**\n",
		strings.ToUpper(name), pageDate.Format(time.DateOnly), name, summary, tablesAsLists(body))))
}
