package ops

import (
	"context"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/report"
)

// Health is all that monitoring wants to know.
type Health struct {
	*report.Result
	Pools  []PoolReport
	Copies []ledger.Copy
	Forked bool
}

// Health is a status, with the leaks, pools and ledger copies beside it.
func (e *Engine) Health(ctx context.Context, request Request, status Status) (*Health, error) {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := e.status(ctx, s, status)
	if err != nil {
		return nil, err
	}
	host, err := survey(ctx, s, s.Began)
	if err != nil {
		return nil, err
	}
	result.Leaked, result.Generation = host.Leaks(), host.World.Ledger.Generation
	return &Health{result, poolReports(host.World, host.Storage), host.World.Ledger.Copies, host.World.Ledger.Forked}, ctx.Err()
}
