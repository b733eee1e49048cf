package ops

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
)

// Unowned is a request to collect the zone roots that other tools leaked.
type Unowned struct {
	Glob   string
	MinAge time.Duration
}

// CollectUnowned destroys each matching dataset that is provably a leaked zone root.
func (e *Engine) CollectUnowned(ctx context.Context, request Request, unowned Unowned) (*Result, error) {
	if _, err := path.Match(unowned.Glob, ""); err != nil || !strings.Contains(unowned.Glob, "/") {
		return nil, Usagef("--unowned %q is not a pattern for whole dataset names, such as 'rpool/zone/oxz_*'", unowned.Glob)
	}
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	rules := plan.Unowned{Glob: unowned.Glob, MinAge: unowned.MinAge, Now: time.Now()}
	if unowned.MinAge > 0 {
		rules.Clock, _ = inv.look.Clock(ctx, inv.began)
	}
	survey, err := inv.survey(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	// Zones are listed after datasets, so that one made in between is seen.
	survey.Zones, err = inv.look.ZoneList(ctx, time.Now())
	if err == nil && slices.ContainsFunc(survey.Candidates(rules), func(c plan.Candidate) bool { return c.Reason == "" }) {
		survey.Users, err = inv.look.Users(ctx, survey.World, survey.Zones, observe.UserSearch{Thorough: true}, inv.began)
	}
	if err != nil {
		return nil, fmt.Errorf("%w, so nothing was destroyed: %w", ErrUnknown, err)
	}

	candidates := survey.Candidates(rules)
	errs := make([]error, len(candidates))
	var group errgroup.Group
	group.SetLimit(inv.settings.Parallel)
	for i, c := range candidates {
		if c.Reason == "" && !inv.DryRun {
			group.Go(func() error {
				errs[i] = inv.show(ctx, "", c.Step, func() error { return inv.destroy(ctx, c.Step) })
				return nil
			})
		}
	}
	_ = group.Wait()
	poolGlob, _, _ := strings.Cut(unowned.Glob, "/")
	result := &Result{Incomplete: survey.Unlisted(poolGlob)}
	for i, c := range candidates {
		if errs[i] != nil {
			c.Reason = oneLine(errs[i].Error())
			result.Incomplete = true
		}
		if c.Reason == "" {
			result.Collected = append(result.Collected, c.Finding)
		} else {
			result.Skipped = append(result.Skipped, c.Finding)
		}
	}
	if result.Changed = len(result.Collected) > 0; result.Changed {
		inv.log(ledger.Event{Kind: ledger.Request, Text: inv.Text})
	}
	result, err = inv.finish(ctx, result)
	if failed := len(slices.DeleteFunc(errs, func(err error) bool { return err == nil || isBusy(err) })); failed > 0 && err == nil {
		err = fmt.Errorf("%d of the datasets could not be destroyed", failed)
	}
	return result, err
}
