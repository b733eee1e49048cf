package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

func (a *app) logs() *cobra.Command {
	c := &cobra.Command{
		Use:   "logs NAME [SERVICE]",
		Short: "Show a zone's service logs, also after it is gone",
		Long: `Logs prints the SMF logs in the zone's root, those of its declared services
first, or with SERVICE only that service's. Once the root is gone it prints the
copy that was saved just before. Secrets are masked, control characters are
escaped, and it says what a limit has cut.`,
		Example:           "  sledctl logs db\n  sledctl logs db site/demo -f\n  sledctl logs db --previous",
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeZone,
	}
	var logs ops.Logs
	c.Flags().BoolVarP(&logs.Follow, "follow", "f", false, "keep printing new lines")
	c.Flags().BoolVarP(&logs.Previous, "previous", "p", false, "print the logs of the root before this one")
	c.MarkFlagsMutuallyExclusive("follow", "previous")
	c.RunE = func(c *cobra.Command, args []string) error {
		a.showNotes = true
		if logs.Zone = args[0]; len(args) > 1 {
			logs.Service = args[1]
		}
		logs.Write = func(source, text string) {
			if !a.json {
				a.out.printf("%s", text)
				return
			}
			printJSONLine(a, struct {
				Zone   string `json:"zone"`
				Source string `json:"source"`
				Text   string `json:"text"`
			}{logs.Zone, source, text})
		}
		show := func() error {
			_, err := work(a, c, ops.Request{}, func(e *ops.Engine, r ops.Request) (none struct{}, _ error) { return none, e.Logs(c.Context(), r, logs) })
			return err
		}
		if logs.Follow {
			return a.view(c.Context(), show)
		}
		return show()
	}
	return c
}
