package cmd

import (
	"cmp"
	"fmt"
	"path"
	"slices"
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
were recorded, whatever the clock said; the oldest are dropped in time.

For a zone or set that is named it then lists the revisions, which are the last
ten specs with their images. --diff compares two, with secrets masked.`,
		Example: "  sledctl history db\n  sledctl history db --diff 3,5\n  sledctl history --boot -1\n  sledctl history --last 20",
	}
	takesNames(c)
	var history ops.History
	boot := c.Flags().Int("boot", 0, "only this `boot`: 0 is the present one, -1 the one before")
	c.Flags().IntVar(&history.Last, "last", 0, "only this `many` of the newest events")
	diff := c.Flags().UintSlice("diff", nil, "show what changed between two `revisions`, such as 3,5, or from one to the present")
	c.MarkFlagsMutuallyExclusive("diff", "boot")
	c.MarkFlagsMutuallyExclusive("diff", "last")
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
		if c.Flags().Changed("diff") {
			return a.showDiff(c, engine, names, *diff)
		}
		events, revisions, err := engine.History(c.Context(), history)
		if err == nil {
			a.printHistory(events, revisions, engine.BootID())
		}
		return err
	}
	return c
}

func (a *app) showDiff(c *cobra.Command, engine *ops.Engine, names []string, numbers []uint) error {
	if len(names) != 1 || len(numbers) == 0 || len(numbers) > 2 || slices.Contains(numbers, 0) {
		return ops.Usagef("--diff takes one or two revisions of one zone or set, such as: sledctl history db --diff 3,5")
	}
	numbers = append(numbers, 0)
	diff, err := engine.Diff(c.Context(), names[0], uint64(numbers[0]), uint64(numbers[1]))
	switch {
	case err != nil:
	case a.json:
		printJSON(a, diff)
	default:
		a.out.printf("%s", cmp.Or(diff.Diff, "they are the same\n"))
	}
	return err
}

func (a *app) printRevisions(revisions []ops.Revision) {
	rows := &table{headings: []string{"NAME", "REVISION", "IMAGES", "CHANGE"}}
	for _, revision := range revisions {
		var images []string
		for _, image := range revision.Images {
			images = append(images, strings.TrimSuffix(fmt.Sprintf("%s@%.12s", path.Base(image.Source), image.SHA256), "@"))
		}
		number := fmt.Sprint(revision.Number)
		if revision.Present {
			number += " (present)"
		}
		change := strings.Join(revision.Changed, ", ")
		if revision.SameAs != 0 {
			change = fmt.Sprint("back to ", revision.SameAs)
		}
		rows.add(revision.Name, number, strings.Join(images, ","), change)
	}
	if len(revisions) > 0 {
		a.out.printf("\n")
		rows.print(a.out)
	}
}

func (a *app) printHistory(events []ledger.Event, revisions []ops.Revision, thisBoot ledger.BootID) {
	if a.json {
		printJSON(a, struct {
			Events    []ledger.Event `json:"events"`
			Revisions []ops.Revision `json:"revisions,omitempty"`
		}{append([]ledger.Event{}, events...), revisions})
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
	a.printRevisions(revisions)
}

func eventText(event ledger.Event) string {
	text := fmt.Sprintf("%s (%s, by %s)", event.Text, took(event.Took), event.Who)
	switch event.Kind {
	case ledger.Request:
		return fmt.Sprintf("%s asked: %s", event.Who, event.Text)
	case ledger.Command:
		if text = fmt.Sprintf("$ %s (exit %d, %s)", event.Text, event.Exit, took(event.Took)); event.Exit == 0 {
			return text
		}
	case ledger.Outcome:
	}
	if event.Stderr != "" {
		text += "\n" + strings.TrimSuffix(indent(event.Stderr, "  | "), "\n")
	}
	return text
}
