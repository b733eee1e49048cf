package report

import "fmt"

// RankSets makes no set better than its worst member.
func (r *Result) RankSets() {
	for i := range r.Sets {
		set := &r.Sets[i]
		var worst *ZoneReport
		for j, zone := range r.Zones {
			if zone.Set != set.Name || zone.Outcome.severity() <= set.Outcome.severity() {
				continue
			}
			if worst == nil || zone.Outcome.severity() > worst.Outcome.severity() || zone.Outcome == worst.Outcome && zone.Index < worst.Index {
				worst = &r.Zones[j]
			}
		}
		if worst != nil {
			set.State, set.Outcome, set.Overtaken, set.Need = worst.State, worst.Outcome, worst.Overtaken, worst.Need
			set.Reason, set.Advice, set.Cause = fmt.Sprintf("its zone %s %s", worst.Name, worst.State.Phrase()), "", worst.Cause
		}
	}
}
