package ops

import (
	"context"

	"github.com/sledctl/sledctl/ledger"
)

// Health is all that monitoring wants to know.
type Health struct {
	*Result
	Pools  []PoolReport
	Copies []ledger.Copy
	Forked bool
}

// Health is a status, with the leaks, pools and ledger copies beside it.
func (e *Engine) Health(ctx context.Context, request Request, status Status) (*Health, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := inv.status(ctx, status)
	if err != nil {
		return nil, err
	}
	survey, err := inv.survey(ctx, inv.began)
	if err != nil {
		return nil, err
	}
	result.Leaked, result.Generation = survey.Leaks(), survey.Ledger.Generation
	return &Health{result, poolReports(survey.World, survey.Storage), survey.Ledger.Copies, survey.Ledger.Forked}, ctx.Err()
}
