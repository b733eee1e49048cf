package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
)

// GC finishes owed cleanup, collects the templates and containers that nothing
// needs, and reports what looks leaked. It never starts a zone.
func (e *Engine) GC(ctx context.Context, request Request) (*Result, error) {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	if _, err = inv.world(ctx); err != nil {
		return nil, err
	}
	inv.heal(ctx)
	result := inv.converge(ctx, job{unattended: true, cleanupOnly: true})
	result.Zones = slices.DeleteFunc(result.Zones, isUneventful)
	result.Sets = slices.DeleteFunc(result.Sets, isUneventful)
	inv.sweepScratch(ctx, result)

	since := inv.began
	if result.Changed {
		since = time.Now()
	}
	survey, err := inv.survey(ctx, since)
	if err == nil {
		result.Leaked = survey.Leaks()
		err = inv.collectSpares(ctx, survey, result)
		result.Incomplete = survey.Unlisted("*")
	} else if ctx.Err() == nil {
		inv.warn("%v", err)
		result.Incomplete, err = true, nil
	}
	result, finishErr := inv.finish(ctx, result)
	return result, errors.Join(finishErr, err)
}

func isUneventful(zone ZoneReport) bool { return zone.Outcome == Done && !zone.Changed }

// survey reads the whole host, and then the ledger: a name is recorded before
// the thing is made, so nothing new can look leaked.
func (inv *invocation) survey(ctx context.Context, since time.Time) (survey plan.Survey, err error) {
	err = together(
		func() (err error) { survey.Storage, err = inv.look.AllStorage(ctx, since); return err },
		func() (err error) { survey.Zones, err = inv.look.ZoneList(ctx, since); return err },
		func() (err error) { survey.Links, err = inv.look.LinkList(ctx, since); return err },
	)
	if err != nil {
		return survey, fmt.Errorf("%w: %w", ErrUnknown, err)
	}
	if ctx.Err() != nil {
		return survey, ctx.Err()
	}
	for _, pool := range survey.Storage.Imported {
		if _, unknown := survey.Storage.Tree(plan.Identify(pool)); unknown != nil {
			inv.warn("%s", unknown.Reason)
		}
	}
	survey.World, err = inv.world(ctx)
	return survey, err
}

// sweepScratch deletes the zones of template builds that were cut short.
func (inv *invocation) sweepScratch(ctx context.Context, result *Result) {
	world, err := inv.world(ctx)
	if err != nil || inv.DryRun || len(world.Ledger.Shared) == 0 {
		return
	}
	zones, _ := inv.look.ZoneList(ctx, inv.began)
	for _, template := range world.Ledger.Shared {
		if _, there := zones[template.Zone]; !there {
			continue
		}
		lock, err := inv.host.RunDir.TryLock(datasetLock(template.Dataset), host.Exclusive)
		if err != nil {
			continue
		}
		if err = inv.deleteScratch(ctx, world, template); err != nil {
			inv.warn("zone %s, left by an unfinished install, is still there: %v", template.Zone, err)
		}
		release(ctx, lock, err)
		result.Changed = result.Changed || err == nil
	}
}

func (inv *invocation) spares(ctx context.Context, survey plan.Survey, pool ledger.Pool) []plan.Spare {
	keys := map[string]string{}
	return survey.Spares(pool, func(in ledger.Intent) (string, bool) {
		images := strings.Join(in.Spec.ImagePaths(), "\x00")
		if _, ok := keys[images]; !ok {
			image, err := inv.look.Image(ctx, survey.Ledger.ID, in.Spec, inv.began)
			if err != nil {
				return "", false
			}
			keys[images] = image.Key
		}
		return keys[images], true
	})
}

func (inv *invocation) collectSpares(ctx context.Context, survey plan.Survey, result *Result) error {
	if survey.Ledger.Forked {
		return nil
	}
	pools := map[ledger.Pool]bool{}
	for _, shared := range survey.Ledger.Shared {
		pools[shared.Pool] = true
	}
	var mu sync.Mutex
	var group errgroup.Group
	for pool := range pools {
		group.Go(func() error {
			if len(inv.spares(ctx, survey, pool)) == 0 {
				return nil
			}
			collected, err := inv.collectOn(ctx, pool)
			mu.Lock()
			defer mu.Unlock()
			result.Collected = append(result.Collected, collected...)
			result.Changed = result.Changed || len(collected) > 0
			return err
		})
	}
	err := group.Wait()
	plan.SortFindings(result.Collected)
	return err
}

// collectOn destroys a pool's spares, judged again with launches kept out. A
// pool on which one is at work is left for the next gc.
func (inv *invocation) collectOn(ctx context.Context, pool ledger.Pool) (collected []plan.Finding, err error) {
	if !inv.DryRun {
		lock, lockErr := inv.host.RunDir.TryLock(poolLock(pool), host.Exclusive)
		if errors.Is(lockErr, host.ErrBusy) || errors.Is(lockErr, host.ErrOrphans) {
			return nil, nil
		} else if lockErr != nil {
			return nil, lockErr
		}
		defer func() { release(ctx, lock, err) }()
	}
	since := time.Now()
	var survey plan.Survey
	err = together(
		func() (err error) {
			survey.Storage, err = inv.look.Storage(ctx, []string{pool.Name}, since)
			return err
		},
		func() (err error) { survey.Zones, err = inv.look.ZoneList(ctx, since); return err },
		func() (err error) { survey.World, err = inv.world(ctx); return err },
	)
	if err != nil {
		return nil, err
	}
	if survey.Users, err = inv.look.Users(ctx, survey.World, survey.Zones, observe.UserSearch{}, since); err != nil {
		return nil, err
	}
	tree, _ := survey.Storage.Tree(pool)
	for _, spare := range inv.spares(ctx, survey, pool) {
		if dataset := spare.Dataset; dataset != nil {
			if spare.Kind == ledger.Container && !inv.DryRun && observe.FirstFile(dataset.Mountpoint) != "" {
				continue
			}
			if err := whileBusy(ctx, func() error { return inv.destroy(ctx, plan.DestroyStep(pool, tree, dataset, true)) }); err != nil {
				return collected, err
			}
			found := plan.Finding{Name: dataset.Name, Bytes: dataset.Used, Reason: "a template that nothing needs"}
			if spare.Kind == ledger.Container {
				// What it used was its templates', which are counted already.
				found.Bytes, found.Reason = 0, "an empty parent that sledctl made"
			}
			collected = append(collected, found)
		}
		if err := inv.update(ctx, func(tx *ledger.Tx) error { tx.DropShared(spare.Shared.Dataset); return nil }); err != nil {
			return collected, err
		}
	}
	return collected, nil
}
