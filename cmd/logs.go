package cmd

import (
	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ops"
)

func (a *app) logs() *cobra.Command {
	c := &cobra.Command{
		Use:   "logs NAME",
		Short: "Show a zone's service logs, also after it is gone",
		Long: `Logs prints the SMF logs in the zone's root, those of its declared services first.
Once the root is gone it prints the copy that was saved just before. Secrets are
masked, control characters are escaped, and it says what a limit has cut.`,
		Example:           "  sledctl logs db\n  sledctl logs db -f\n  sledctl logs db --previous",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeZones,
	}
	var logs ops.Logs
	c.Flags().BoolVarP(&logs.Follow, "follow", "f", false, "keep printing new lines")
	c.Flags().BoolVarP(&logs.Previous, "previous", "p", false, "print the logs of the root before this one")
	c.MarkFlagsMutuallyExclusive("follow", "previous")
	c.RunE = func(c *cobra.Command, args []string) error {
		logs.Zone = args[0]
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
		err := a.work(c, ops.Request{}, func(e *ops.Engine, r ops.Request) error { return e.Logs(c.Context(), r, logs) })
		if logs.Follow {
			return endsSilently(c.Context(), err)
		}
		return err
	}
	return c
}
