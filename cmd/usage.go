package cmd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// valueForms say what a flag of each type takes.
var valueForms = map[string]string{
	"duration": "a time with its unit, such as 30s or 5m",
	"int":      "a whole number",
	"uint64":   "a whole number that is not negative",
	"bool":     "no value, or true or false",
}

// explainUsage says what is wrong with a command line that cobra has refused, and what to do next.
func explainUsage(c *cobra.Command, err error) string {
	// Cobra's errors have no types, so they are known by their text.
	var (
		unknownWord  = regexp.MustCompile(`^unknown command "(.*)" for `)
		wrongCount   = regexp.MustCompile(`^(accepts|requires) .* arg\(s\)`)
		clashingFlag = regexp.MustCompile(`\[([\w-]+) ([\w-]+)[^[]*\] were all set$`)
		missingFlag  = regexp.MustCompile(`^required flag\(s\) "([^"]*)"`)
	)
	text, path := err.Error(), c.CommandPath()
	form := fmt.Sprintf("\n  usage: %s", strings.TrimSuffix(c.UseLine(), " [flags]"))
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		text = fmt.Sprintf("%s has no option -%s", c.Name(), unknown.GetSpecifiedName())
		if name := unknown.GetSpecifiedName(); unknown.GetSpecifiedShortnames() == "" {
			text = fmt.Sprintf("%s has no option --%s%s", c.Name(), name, didYouMean(nearFlags(c, name)))
		}
	} else if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		_, use := pflag.UnquoteUsage(bare.GetFlag())
		text = fmt.Sprintf("--%s needs a value: %s", bare.GetFlag().Name, use)
	} else if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok && valueForms[bad.GetFlag().Value.Type()] != "" {
		text = fmt.Sprintf("--%s cannot be %q: it takes %s", bad.GetFlag().Name, bad.GetValue(), valueForms[bad.GetFlag().Value.Type()])
	} else if found := unknownWord.FindStringSubmatch(text); found != nil && c.HasSubCommands() {
		c.SuggestionsMinimumDistance = 2
		text = fmt.Sprintf(`there is no command "%s"%s`, found[1], didYouMean(c.SuggestionsFor(found[1])))
	} else if found != nil {
		text = fmt.Sprintf(`%s takes no arguments, and got "%s"`, c.Name(), found[1])
	} else if wrongCount.MatchString(text) {
		text = fmt.Sprintf("%s cannot work with %s%s", c.Name(), count(c.Flags().NArg(), "argument"), form)
	} else if found := clashingFlag.FindStringSubmatch(text); found != nil {
		text = fmt.Sprintf("--%s and --%s do not go together; give one of them", found[1], found[2])
	} else if found := missingFlag.FindStringSubmatch(text); found != nil {
		text = fmt.Sprintf("%s needs --%s%s", c.Name(), found[1], form)
	}
	return fmt.Sprintf("%s\n  see %s --help", text, path)
}

func nearFlags(c *cobra.Command, typed string) (near []string) {
	c.Flags().VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, typed) || levenshtein.ComputeDistance(flag.Name, typed) <= min(2, len(typed)/2) {
			near = append(near, "--"+flag.Name)
		}
	})
	return near
}

func didYouMean(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "; did you mean " + strings.Join(words, " or ") + "?"
}

// fitHelp keeps help within 80 columns, by filling each paragraph that has a longer line.
func fitHelp(root *cobra.Command) {
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	help := root.HelpFunc()
	root.SetHelpFunc(func(c *cobra.Command, args []string) {
		helpLine := regexp.MustCompile(`(.{1,80})( |$)`)
		paragraphs := strings.Split(c.Long, "\n\n")
		for i, text := range paragraphs {
			if slices.ContainsFunc(strings.Split(text, "\n"), func(line string) bool { return len(line) > 80 }) {
				paragraphs[i] = strings.TrimSpace(helpLine.ReplaceAllString(strings.Join(strings.Fields(text), " "), "$1\n"))
			}
		}
		c.Long = strings.Join(paragraphs, "\n\n")
		help(c, args)
	})
}
