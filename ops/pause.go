package ops

import (
	"context"

	"github.com/sledctl/sledctl/ledger"
)

// Pause keeps replay and gc off the selected zones; a nil pause lets them back.
func (e *Engine) Pause(ctx context.Context, request Request, selection Selection, pause *ledger.Pause) (*Result, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	d, err := inv.amend(ctx, func(d *draft) error {
		records, err := selection.resolve(d.Ledger)
		for _, record := range records {
			d.edit(record.Name, func(r *ledger.Record) { r.Pause = pause })
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	result, err := inv.status(ctx, Status{Selection: selection})
	if err != nil {
		return nil, err
	}
	if markChanged(result, d); len(result.All()) == 0 {
		inv.warn("no zone matches")
	}
	return inv.finish(ctx, result)
}

// markChanged turns a status into the result of a verb that only writes intent.
func markChanged(result *Result, d *draft) {
	for _, reports := range [][]ZoneReport{result.Sets, result.Zones} {
		for i := range reports {
			reports[i].Changed, reports[i].Outcome = d.touched[reports[i].Name], Done
		}
	}
	result.Changed = len(d.touched) > 0
}
