package cmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
)

// stateWord is the state as people would put it.
func stateWord(zone report.ZoneReport) string {
	switch {
	case zone.Want == ledger.Removed && zone.State == facts.Stopped:
		return "removed"
	case zone.Outcome == report.Refused && zone.State == facts.Failed:
		return "refused"
	}
	return string(zone.State)
}

// headline says what became of a zone, and why.
func headline(zone report.ZoneReport) string {
	text := zone.Name + ": " + stateWord(zone)
	if waited := zone.Waited(); waited > 0 {
		text += " for " + waited.String()
	}
	if zone.Reason != "" {
		text += ": " + zone.Reason
	}
	return text
}

func printZone(s *screen, zone report.ZoneReport) {
	s.paint(colourOf(zone.Outcome), "%s\n", headline(zone))
	printHiddenCause(s, zone.Reason, zone.Cause)
	printEvidence(s, zone)
}

// printHiddenCause adds the cause to a reason that does not give it.
func printHiddenCause(s *screen, reason, cause string) {
	if !strings.Contains(reason, cause) {
		s.printf("  cause: %s\n", cause)
	}
}

// causeOf is what a zone has in common with others that wait, or else its own reason.
func causeOf(zone report.ZoneReport) string { return cmp.Or(zone.Cause, zone.Reason) }

// printWaits reports the zones that are still waiting. Those that share a cause are reported once, and first.
func printWaits(s *screen, zones []report.ZoneReport) {
	var causes []string
	waiting, held := []report.ZoneReport{}, map[string][]report.ZoneReport{}
	for _, zone := range zones {
		if zone.Outcome == report.StillWaiting {
			waiting, held[causeOf(zone)] = append(waiting, zone), append(held[causeOf(zone)], zone)
		}
	}
	for _, zone := range waiting {
		if len(held[zone.Cause]) > 1 && zone.Cause != "" && !slices.Contains(causes, zone.Cause) {
			causes = append(causes, zone.Cause)
			printCause(s, zone.Cause, held[zone.Cause])
		}
	}
	for _, zone := range waiting {
		if !slices.Contains(causes, causeOf(zone)) {
			printZone(s, zone)
		}
	}
}

func printCause(s *screen, cause string, zones []report.ZoneReport) {
	const mostNames = 6
	// The zone that meets the cause itself has the evidence and the advice.
	root := zones[max(0, slices.IndexFunc(zones, func(z report.ZoneReport) bool { return z.Need != facts.NeedDependency && !z.IsSet }))]
	var names []string
	for _, zone := range zones {
		if !zone.IsSet {
			names = append(names, zone.Name)
		}
	}
	text := "holds back " + count(len(names), "zone")
	if waited := root.Waited(); waited > 0 {
		text += " for " + waited.String()
	}
	if len(names) > mostNames {
		names = append(names[:mostNames], fmt.Sprintf("and %d more", len(names)-mostNames))
	}
	s.paint(yellow, "%s\n", cause)
	s.printf("  %s\n", strings.TrimSuffix(text+": "+strings.Join(names, ", "), ": "))
	printEvidence(s, root)
}

func printEvidence(s *screen, zone report.ZoneReport) {
	if zone.Detail != "" {
		s.printf("%s", indent(zone.Detail, "  | "))
	}
	printAdvice(s, zone.Advice)
}

func printAdvice(s *screen, advice string) {
	if advice != "" {
		s.printf("  next: %s\n", advice)
	}
}

// tally counts zones by state, in the order in which they come.
func tally(zones []report.ZoneReport) string {
	var words []string
	counts := map[string]int{}
	for _, zone := range zones {
		word := stateWord(zone)
		if zone.State == facts.Stopped && zone.Want == ledger.Running {
			word = "down"
		}
		if counts[word]++; counts[word] == 1 {
			words = append(words, word)
		}
	}
	if len(zones) == 0 {
		return "no zones"
	}
	for i, word := range words {
		words[i] = fmt.Sprintf("%d %s", counts[word], word)
	}
	return count(len(zones), "zone") + ": " + strings.Join(words, ", ")
}

// printResult closes a changing command; progress has shown each zone that is not waiting.
func (a *app) printResult(result *report.Result) {
	a.printWarnings(result.Warnings)
	if a.json && a.streaming {
		printJSONLine(a, result)
		return
	} else if a.json {
		printJSON(a, result)
		return
	}
	for _, pool := range result.Pools {
		if result.DryRun || pool.Outcome == report.StillWaiting && !a.streaming {
			a.printNewPool(pool, result.DryRun)
		}
	}
	zones := result.All()
	switch {
	case result.DryRun:
		slices.SortStableFunc(zones, func(x, y report.ZoneReport) int { return x.Order - y.Order })
		for _, zone := range zones {
			a.printForecast(zone)
		}
		printWaits(a.out, slices.DeleteFunc(zones, hasForecast))
	case !a.streaming:
		// A failure may have scrolled off the screen since progress showed it.
		if a.err.isTerminal() && result.Changed && (a.verbose || len(zones) > liveLines) {
			for _, zone := range zones {
				if zone.Outcome == report.Failed || zone.Outcome == report.Refused {
					a.err.paint(red, "%s\n", headline(zone))
				}
			}
		}
		printWaits(a.err, zones)
	}
	verb := "destroyed"
	if result.DryRun {
		verb = "would destroy"
	}
	if !a.quiet {
		a.printFindings(verb, result.Collected)
		a.printFindings("skipped", result.Skipped)
	}
	a.printFindings("looks leaked:", result.Leaked)
	if !a.quiet {
		a.out.printf("%s\n", summary(result, verb))
	}
}

func (a *app) printFindings(verb string, findings []report.Finding) {
	for _, finding := range findings {
		a.out.printf("%s %s (%s)", verb, finding.Name, size(finding.Bytes))
		if finding.Reason != "" {
			a.out.printf(": %s", finding.Reason)
		}
		a.out.printf("\n")
	}
}

func totalBytes(findings []report.Finding) (total uint64) {
	for _, finding := range findings {
		total += finding.Bytes
	}
	return total
}

func summary(result *report.Result, destroyed string) string {
	var parts []string
	if len(result.Zones) > 0 && (!result.DryRun || !result.Changed) {
		parts = append(parts, tally(result.Zones))
	}
	if n := len(result.Collected); n > 0 {
		parts = append(parts, fmt.Sprintf("%s %s (%s)", destroyed, count(n, "dataset"), size(totalBytes(result.Collected))))
	}
	if n := len(result.Skipped); n > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", n))
	}
	if n := len(result.Leaked); n > 0 {
		parts = append(parts, fmt.Sprintf("%d left alone (%s)", n, size(totalBytes(result.Leaked))))
	}
	switch {
	case result.DryRun:
		parts = append(parts, "dry run: nothing was changed")
	case !result.Changed && result.Outcome() == report.Done:
		parts = append(parts, "nothing to do")
	case result.Incomplete, len(parts) == 0 && result.Outcome() != report.Done:
		parts = append(parts, "it is incomplete; run it again")
	case len(parts) == 0:
		parts = append(parts, "done")
	}
	return strings.Join(parts, "; ")
}

func hasForecast(zone report.ZoneReport) bool { return len(zone.Steps) > 0 || zone.Diff != "" }

func (a *app) printForecast(zone report.ZoneReport) {
	switch {
	case zone.Outcome == report.StillWaiting && !hasForecast(zone):
		// It is reported with its cause.
	case len(zone.Steps) > 0 && zone.Outcome == report.Done:
		a.out.paint(green, "%s\n", strings.TrimSuffix(zone.Name+": would be "+string(zone.Want)+": "+zone.Reason, ": "))
	case zone.Changed || zone.Outcome != report.Done || zone.Reason != "":
		printZone(a.out, zone)
	}
	if zone.Diff != "" {
		a.out.printf("%s", indent(zone.Diff, "  "))
	}
	for _, loss := range zone.Lost {
		a.out.paint(red, "  would lose %s\n", loss)
	}
	if !a.brief {
		a.printSteps(zone.Steps)
	}
}

func (a *app) printSteps(steps []report.Forecast) {
	for _, step := range steps {
		a.out.printf("  %s\n", step.Step)
		var lines []string
		for _, command := range step.Commands {
			lines = append(lines, "    $ "+command+"\n")
		}
		if step.Input != "" {
			lines = slices.Insert(lines, step.InputAfter, indent(step.Input, "      "))
		}
		if len(lines) > 0 {
			a.out.paint(dim, "%s", strings.Join(lines, ""))
		}
	}
}
