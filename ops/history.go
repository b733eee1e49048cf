package ops

import (
	"context"
	"slices"

	"github.com/sledctl/sledctl/ledger"
)

// History is which events to give.
type History struct {
	// Zones are all where it is empty.
	Zones []string
	// BootsAgo, unless nil, keeps one boot: 0 is this one, 1 the one before.
	BootsAgo *int
	// Last keeps that many of the newest; 0 keeps all.
	Last int
}

// History returns events in the order that they happened, whatever the clock said, and the revisions of what is named.
func (e *Engine) History(ctx context.Context, history History) ([]ledger.Event, []Revision, error) {
	state, err := e.Ledger.Read(ctx)
	if err != nil {
		return nil, nil, err
	}
	events, err := e.Ledger.History(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, zone := range history.Zones {
		if state.Records[zone] == nil && !mentions(events, zone) {
			return nil, nil, unknownName(state, zone)
		}
	}
	boots := []ledger.BootID{e.boot}
	for _, event := range slices.Backward(events) {
		if !slices.Contains(boots, event.Boot) {
			boots = append(boots, event.Boot)
		}
	}
	if ago := history.BootsAgo; ago != nil && (*ago < 0 || *ago >= len(boots)) {
		return nil, nil, Usagef("the history reaches back %d boots", len(boots)-1)
	}
	events = slices.DeleteFunc(slices.Clone(events), func(event ledger.Event) bool {
		record := state.Records[event.Zone]
		named := slices.Contains(history.Zones, event.Zone) || record != nil && slices.Contains(history.Zones, record.Set)
		return len(history.Zones) > 0 && !named || history.BootsAgo != nil && event.Boot != boots[*history.BootsAgo]
	})
	if history.Last > 0 {
		events = events[max(0, len(events)-history.Last):]
	}
	var revisions []Revision
	for _, zone := range history.Zones {
		if record := state.Records[zone]; record != nil {
			revisions = append(revisions, revisionsOf(keeper(state, record).Intent)...)
		}
	}
	return events, revisions, nil
}

func mentions(events []ledger.Event, zone string) bool {
	return slices.ContainsFunc(events, func(event ledger.Event) bool { return event.Zone == zone })
}
