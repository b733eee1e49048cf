package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
)

// Completions come from the ledger alone, so that a key press runs no command.

func offer(words []string, typed string, taken []string) ([]string, cobra.ShellCompDirective) {
	slices.Sort(words)
	return slices.DeleteFunc(slices.Compact(words), func(word string) bool {
		return !strings.HasPrefix(word, typed) || slices.Contains(taken, word)
	}), cobra.ShellCompDirectiveNoFileComp
}

func completeZones(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if engine, err := open(c); err == nil {
		names, _ = engine.Ledger.Names(c.Context())
	}
	names, directive := offer(names, typed, args)
	if len(names) > 1 && strings.Contains(c.Use, "NAME...") {
		names = cobra.AppendActiveHelp(names, "a quoted glob, such as 'web*', names several")
	}
	return names, directive
}

// completeZone is for a command that takes one zone, and after it perhaps one of its services.
func completeZone(c *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeZones(c, nil, typed)
	}
	return completeFromRecords(c, typed, func(record *ledger.Record) (services []string) {
		if len(args) == 1 && record.Name == args[0] && strings.Contains(c.Use, "SERVICE") {
			for _, service := range facts.Expand(record.Intent).Services {
				services = append(services, strings.TrimPrefix(string(service.FMRI), "svc:/"))
			}
		}
		return services
	})
}

func completeFromRecords(c *cobra.Command, typed string, wordsOf func(*ledger.Record) []string) ([]string, cobra.ShellCompDirective) {
	var words []string
	if engine, err := open(c); err == nil {
		if state, err := engine.Ledger.Read(c.Context()); err == nil {
			for _, record := range state.Records {
				words = append(words, wordsOf(record)...)
			}
		}
	}
	return offer(words, typed, nil)
}

func completePools(c *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completeFromRecords(c, typed, func(record *ledger.Record) (pools []string) {
		for _, pool := range facts.RecordedPools(record.Intent) {
			pools = append(pools, pool.Name)
		}
		return pools
	})
}

func completeLabels(c *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completeFromRecords(c, typed, func(record *ledger.Record) (labels []string) {
		for key, value := range facts.Expand(record.Intent).Labels {
			labels = append(labels, key+"="+value)
		}
		return labels
	})
}
