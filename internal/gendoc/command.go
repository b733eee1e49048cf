package main

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sledctl/sledctl/cmd"
)

func refOf(c *cobra.Command) ref { return ref{strings.ReplaceAll(c.CommandPath(), " ", "-"), 8} }

func addCommandPages(pages map[string][]byte, c *cobra.Command) {
	pages[refOf(c).file()] = commandPage(c)
	for _, sub := range c.Commands() {
		addCommandPages(pages, sub)
	}
}

func commandPage(c *cobra.Command) []byte {
	p := newPage(refOf(c), c.Short)
	p.section("synopsis")
	operands := strings.TrimPrefix(c.Use, c.Name())
	if c.HasSubCommands() {
		operands = " COMMAND"
	}
	p.paragraph(bold(escape(c.CommandPath())) + escape(operands+" [OPTION...]"))

	p.section("description")
	for paragraph := range strings.SplitSeq(cmp.Or(c.Long, c.Short+"."), "\n\n") {
		p.paragraph(escape(paragraph))
	}
	addSubcommands(p, c)
	addOptions(p, "options", c.NonInheritedFlags())
	addOptions(p, "options of every command", c.InheritedFlags())

	p.section("exit status")
	for _, code := range slices.Sorted(maps.Keys(cmd.ExitMeanings)) {
		p.item(bold(escape(strconv.Itoa(int(code)))), escape(cmd.ExitMeanings[code]))
	}
	p.section("examples")
	p.verbatim(strings.ReplaceAll("\n"+c.Example, "\n  ", "\n")[1:])

	seeAlso := []ref{settingsTopic.ref()}
	c.VisitParents(func(parent *cobra.Command) { seeAlso = append(seeAlso, refOf(parent)) })
	if !c.HasParent() {
		seeAlso = append(seeAlso, specTopic.ref(), ref{"smf", 7}, ref{"zones", 7}, ref{"zfs", 8}, ref{"zoneadm", 8})
	} else if c.Flags().Lookup("file") != nil {
		seeAlso = append(seeAlso, specTopic.ref())
	}
	return p.finish(seeAlso...)
}

func addSubcommands(p *page, c *cobra.Command) {
	if !c.HasSubCommands() {
		return
	}
	p.section("commands")
	for _, group := range append([]*cobra.Group{{}}, c.Groups()...) {
		if group.Title != "" {
			p.heading("SS", strings.TrimSuffix(group.Title, ":"))
		}
		for _, sub := range c.Commands() {
			if sub.GroupID == group.ID {
				p.item(refOf(sub).cite(), escape(sub.Short+"."))
			}
		}
	}
}

func addOptions(p *page, title string, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	p.section(title)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		tag := bold(escape("--" + flag.Name))
		if flag.Shorthand != "" {
			tag = bold(escape("-"+flag.Shorthand)) + ", " + tag
		}
		if value != "" {
			tag += " " + italic(escape(value))
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		p.item(tag, escape(strings.ToUpper(usage[:1])+usage[1:]+"."))
	})
}
