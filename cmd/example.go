package cmd

import (
	"embed"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

//go:embed examples/*.yaml
var exampleFiles embed.FS

// example is a starting spec, whose first line is a comment that sums it up.
type example struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Text    string `json:"text"`
}

func examples() (all []example) {
	files, _ := exampleFiles.ReadDir("examples")
	for _, file := range files {
		text, _ := exampleFiles.ReadFile("examples/" + file.Name())
		summary, _, _ := strings.Cut(string(text), "\n")
		all = append(all, example{strings.TrimSuffix(file.Name(), ".yaml"), strings.Trim(summary, "#. "), string(text)})
	}
	return all
}

func (a *app) example() *cobra.Command {
	c := &cobra.Command{
		Use:   "example [NAME]",
		Short: "Print a starting spec",
		Long: `Example prints a spec to start from. There is one for each brand, and for a set,
a web server and a database; without a NAME it lists them. It works on any
machine.`,
		Example: "  sledctl example\n  sledctl example sparse > web.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	all, list := examples(), table{headings: []string{"NAME", "WHAT IT IS"}}
	for _, e := range all {
		c.ValidArgs = append(c.ValidArgs, e.Name)
		list.add(e.Name, e.Summary)
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		if len(args) > 0 {
			if all = slices.DeleteFunc(all, func(e example) bool { return e.Name != args[0] }); len(all) == 0 {
				return ops.Usagef("there is no example %q; there are %s", args[0], strings.Join(c.ValidArgs, ", "))
			}
		}
		switch {
		case a.json:
			printJSON(a, struct {
				Examples []example `json:"examples"`
			}{all})
		case len(args) > 0:
			a.out.printf("%s", all[0].Text)
		default:
			list.print(a.out)
			printAdvice(a.out, "sledctl example NAME > zones.yaml")
		}
		return nil
	}
	return c
}
