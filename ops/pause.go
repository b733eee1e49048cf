package ops

import (
	"context"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
)

// Pause keeps replay and gc off the selected zones; a nil pause lets them back.
func (e *Engine) Pause(ctx context.Context, request Request, selection Selection, pause *ledger.Pause) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		d, err := s.Amend(ctx, func(d *facts.Draft) error {
			records, err := selection.resolve(d.World.Ledger)
			for _, record := range records {
				d.Edit(record.Name, func(r *ledger.Record) { r.Pause = pause })
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		result, err := e.statusAfter(ctx, s, selection, d.Touched)
		if err == nil && len(result.All()) == 0 {
			s.Journal.Warn("no zone matches")
		}
		return result, err
	})
}

// statusAfter is the result of a verb that starts and stops nothing.
func (e *Engine) statusAfter(ctx context.Context, s *engine.Session, selection Selection, changed map[string]bool) (*report.Result, error) {
	result, err := e.status(ctx, s, Status{Selection: selection})
	if err != nil {
		return nil, err
	}
	for _, reports := range [][]report.ZoneReport{result.Sets, result.Zones} {
		for i := range reports {
			reports[i].Changed, reports[i].Outcome = changed[reports[i].Name], report.Done
		}
	}
	result.Changed, result.Unmanaged = len(changed) > 0, nil
	return result, nil
}
