package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// Unowned is a request to collect the zone roots that other tools leaked.
type Unowned struct {
	Glob   string
	MinAge time.Duration
}

// CollectUnowned destroys each matching dataset that is provably a leaked zone root.
func (e *Engine) CollectUnowned(ctx context.Context, request Request, unowned Unowned) (*report.Result, error) {
	if _, err := path.Match(unowned.Glob, ""); err != nil || !strings.Contains(unowned.Glob, "/") {
		return nil, Usagef("--unowned %q is not a pattern for whole dataset names, such as 'rpool/zone/oxz_*'", unowned.Glob)
	}
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		host, candidates, err := findUnowned(ctx, s, unowned)
		if err != nil {
			return nil, err
		}
		failures := destroyUnowned(ctx, s, host, candidates)
		result, failed := &report.Result{Incomplete: host.Unlisted(facts.PoolOf(unowned.Glob))}, 0
		for _, c := range candidates {
			if err := failures[c.Name]; err != nil {
				if c.Reason, result.Incomplete = facts.OneLine(err.Error()), true; !plan.MayPass(err) {
					failed++
				}
			}
			if c.Reason == "" {
				result.Collected = append(result.Collected, c.Finding)
			} else {
				result.Skipped = append(result.Skipped, c.Finding)
			}
		}
		if result.Changed = len(result.Collected) > 0; result.Changed {
			s.Journal.Log(ledger.Event{Kind: ledger.Request, Text: request.Text})
		}
		if failed > 0 && ctx.Err() == nil {
			return result, fmt.Errorf("%d of the datasets could not be destroyed", failed)
		}
		return result, nil
	})
}

// destroyUnowned takes each pool's candidates in one transaction, and singly those that are busy or that no channel program can take.
func destroyUnowned(ctx context.Context, s *engine.Session, host plan.Survey, candidates []plan.Candidate) map[string]error {
	failures := map[string]error{}
	run := func(stage step.Stage) {
		if len(stage) > 0 {
			for _, failure := range s.Executor.Run(ctx, "", step.Stages{stage}).Failures {
				failures[failure.Step.Target] = failure.Err
			}
		}
	}
	var mu sync.Mutex
	run(host.DestroyTogether(candidates, func(left map[string]error) {
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(failures, left)
	}))
	var singly step.Stage
	for _, c := range candidates {
		if err := failures[c.Name]; errors.Is(err, zfsx.ErrNoPrograms) || step.IsBusy(err) {
			delete(failures, c.Name)
			singly = append(singly, c.Steps)
		}
	}
	run(singly)
	return failures
}

func findUnowned(ctx context.Context, s *engine.Session, unowned Unowned) (host plan.Survey, _ []plan.Candidate, err error) {
	rules := plan.Unowned{Glob: unowned.Glob, MinAge: unowned.MinAge, Now: time.Now()}
	if unowned.MinAge > 0 {
		if rules.Clock, err = s.Look.Clock(ctx, s.Began); err != nil {
			return host, nil, unknown(err)
		}
	}
	if host, err = survey(ctx, s, time.Now()); err != nil {
		return host, nil, err
	}
	// Zones are listed after datasets, so that one made in between is seen.
	host.Zones, err = s.Look.ZoneList(ctx, time.Now())
	var suspects []*zfsx.Dataset
	for _, c := range slices.DeleteFunc(host.Unowned(rules), func(c plan.Candidate) bool { return c.Steps == nil }) {
		suspects = append(suspects, c.Dataset)
	}
	if err == nil && len(suspects) > 0 {
		host.Users, err = s.Look.Users(ctx, host.World, s.Began)
	}
	if err == nil {
		host.Snapshots, err = s.Look.Snapshots(ctx, suspects)
	}
	if err != nil {
		return host, nil, fmt.Errorf("%w, so nothing was destroyed: %w", ErrUnknown, err)
	}
	return host, host.Unowned(rules), nil
}
