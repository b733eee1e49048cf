package cmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops"
)

func (a *app) history() *cobra.Command {
	c := &cobra.Command{
		Use:   "history [NAME...]",
		Short: "Show who asked for what, and what ran",
		Long: `History prints each request, each command that changed the host with its exit and
duration, and what became of each zone. Events are in the order in which they
were recorded, whatever the clock said; the oldest are dropped in time.`,
		Example: "  sledctl history db\n  sledctl history --boot -1\n  sledctl history --last 20",
	}
	takesNames(c)
	var history ops.History
	boot := c.Flags().Int("boot", 0, "only this `boot`: 0 is the present one, -1 the one before")
	c.Flags().IntVar(&history.Last, "last", 0, "only this `many` of the newest events")
	c.RunE = func(c *cobra.Command, names []string) error {
		if *boot > 0 || history.Last < 0 {
			return ops.Usagef("--boot counts back from 0, and --last cannot be negative")
		}
		if history.Zones = names; c.Flags().Changed("boot") {
			history.BootsAgo = new(-*boot)
		}
		engine, err := open(c)
		if err != nil {
			return err
		}
		events, err := engine.History(c.Context(), history)
		if err == nil {
			a.printHistory(events, engine.BootID())
		}
		return err
	}
	return c
}

func (a *app) printHistory(events []ledger.Event, thisBoot ledger.BootID) {
	if a.json {
		printJSON(a, struct {
			Events []ledger.Event `json:"events"`
		}{append([]ledger.Event{}, events...)})
		return
	}
	var text strings.Builder
	var boot ledger.BootID
	for _, event := range events {
		if event.Boot != boot {
			which := "an earlier boot"
			if boot = event.Boot; boot == thisBoot {
				which = "this boot"
			}
			fmt.Fprintf(&text, "-- %s, %.8s --\n", which, boot)
		}
		fmt.Fprintf(&text, "%s %s\n", event.Time.Local().Format(time.DateTime), about(event.Zone, eventText(event)))
	}
	a.out.printf("%s", text.String())
}

func eventText(event ledger.Event) string {
	switch event.Kind {
	case ledger.Request:
		return fmt.Sprintf("%s asked: %s", event.Who, event.Text)
	case ledger.Command:
		text := fmt.Sprintf("$ %s (exit %d, %s)", event.Text, event.Exit, took(event.Took))
		if event.Exit != 0 && event.Stderr != "" {
			text += "\n" + strings.TrimSuffix(indent(event.Stderr, "  | "), "\n")
		}
		return text
	default:
		return fmt.Sprintf("%s (%s, by %s)", event.Text, took(event.Took), event.Who)
	}
}
