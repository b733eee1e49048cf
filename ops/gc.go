package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// GC finishes pending cleanup, collects the templates and parents that nothing
// needs, and reports what looks leaked. It never starts a zone.
func (e *Engine) GC(ctx context.Context, request Request) (*report.Result, error) {
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		if _, err := s.World(ctx); err != nil {
			return nil, err
		}
		s.Heal(ctx)
		result, err := s.Converge(ctx, engine.Job{Mode: facts.Mode{Actor: facts.Collector}})
		isUneventful := func(zone report.ZoneReport) bool { return zone.Outcome == report.Done && !zone.Changed }
		result.Zones, result.Sets = slices.DeleteFunc(result.Zones, isUneventful), slices.DeleteFunc(result.Sets, isUneventful)
		if err != nil {
			return result, err
		}
		sweepErr := sweepScratch(ctx, s, result)
		since := s.Began
		if result.Changed {
			since = time.Now()
		}
		host, err := survey(ctx, s, since)
		if errors.Is(err, ErrUnknown) && ctx.Err() == nil {
			s.Journal.Warn("%v", err)
			result.Incomplete = true
			return result, sweepErr
		} else if err != nil {
			return result, err
		}
		result.Leaked, result.Incomplete = host.Leaks(), host.Unlisted("*")
		return result, errors.Join(sweepErr, collect(ctx, s, host, result), s.Local(func() error {
			return e.host.RunDir.Sweep(func(lock string) bool { return facts.IsLockOf(host.World.Ledger, lock) })
		}))
	})
}

// converge runs a job, and then deletes what an install that was cut short has left.
func converge(ctx context.Context, s *engine.Session, job engine.Job) (*report.Result, error) {
	result, err := s.Converge(ctx, job)
	if err == nil && ctx.Err() == nil {
		if err := sweepScratch(ctx, s, result); err != nil && !errors.Is(err, ErrUnknown) {
			s.Journal.Warn("%v; sledctl gc tries again", err)
		}
	}
	return result, err
}

// survey reads the whole host, and then the ledger: a name is recorded before
// the thing is made, so nothing new can look leaked.
func survey(ctx context.Context, s *engine.Session, since time.Time) (host plan.Survey, err error) {
	if host, err = surveyHost(ctx, s, since); err != nil {
		return host, err
	}
	if host.World, err = s.World(ctx); err != nil {
		return host, err
	}
	host.Lent, err = lentLinks(ctx, s, host)
	return host, unknown(err)
}

func surveyHost(ctx context.Context, s *engine.Session, since time.Time) (host plan.Survey, _ error) {
	var group errgroup.Group
	group.Go(func() (err error) { host.Storage, err = s.Look.AllStorage(ctx, since); return err })
	group.Go(func() (err error) { host.Zones, err = s.Look.ZoneList(ctx, since); return err })
	group.Go(func() (err error) { host.Links, err = s.Look.LinkList(ctx, since); return err })
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return host, unknown(err)
	}
	for _, pool := range host.Storage.Imported {
		if _, away := host.Storage.Tree(facts.Identify(pool)); away != nil {
			s.Journal.Warn("%s", away.Reason)
		}
	}
	return host, nil
}

// sweepScratch deletes the zones of template builds that were cut short.
func sweepScratch(ctx context.Context, s *engine.Session, result *report.Result) error {
	world, err := s.World(ctx)
	if err != nil || len(world.Ledger.Shared) == 0 {
		return err
	}
	zones, err := s.Look.ZoneList(ctx, s.Began)
	errs := []error{unknown(err)}
	for _, deletion := range (plan.Survey{World: world, Zones: zones}).ScratchZones() {
		outcome, err := s.Executor.RunIfFree(ctx, deletion.Lock, func() (step.Stages, error) { return step.Sequence(deletion), nil })
		errs, result.Changed = append(errs, err, outcome.Err()), result.Changed || len(outcome.Done) > 0
	}
	return errors.Join(errs...)
}

// collect destroys what nothing needs on each pool, judged again with launches kept out.
// A pool on which one is at work is left for the next gc.
func collect(ctx context.Context, s *engine.Session, host plan.Survey, result *report.Result) error {
	var mu sync.Mutex
	failed := func(err error) {
		s.Journal.Warn("which templates are needed is unknown: %v", err)
		mu.Lock()
		defer mu.Unlock()
		result.Incomplete = true
	}
	host.TemplateKeys = templateKeys(ctx, s, host.World.Ledger, failed)
	pools := map[ledger.Pool]bool{}
	for _, shared := range host.World.Ledger.Shared {
		pools[shared.Pool] = true
	}
	var group errgroup.Group
	for pool := range pools {
		group.Go(func() error {
			mounted, unneeded := unhide(ctx, s, host, pool), host.Unneeded(pool)
			if len(unneeded) == 0 && !mounted {
				return nil
			}
			outcome, err := s.Executor.RunIfFree(ctx, step.PoolLock(pool), func() (step.Stages, error) {
				if busy, err := isAtWorkOn(ctx, s, pool); busy || err != nil {
					return nil, err
				}
				now, err := surveyPool(ctx, s, pool)
				if err != nil {
					return nil, unknown(err)
				}
				now.TemplateKeys = templateKeys(ctx, s, now.World.Ledger, failed)
				var chain step.Chain
				unneeded = now.Unneeded(pool)
				for _, c := range unneeded {
					chain = append(chain, c.Steps...)
				}
				return step.Sequence(chain...), nil
			})
			mu.Lock()
			defer mu.Unlock()
			for _, c := range unneeded {
				if c.Dataset != nil && slices.ContainsFunc(outcome.Done, c.Steps[0].Is) {
					result.Collected, result.Changed = append(result.Collected, c.Finding), true
				}
			}
			return errors.Join(err, outcome.Err())
		})
	}
	err := group.Wait()
	report.SortFindings(result.Collected)
	return err
}

// isAtWorkOn also sees what the pool's lock does not: a command of a killed start, which may yet make a recorded dataset.
func isAtWorkOn(ctx context.Context, s *engine.Session, pool ledger.Pool) (bool, error) {
	world, err := s.World(ctx)
	if err != nil {
		return false, err
	}
	for name, record := range world.Ledger.Records {
		if !slices.Contains(facts.RecordedPools(record.Intent), pool) {
			continue
		}
		if busy, err := s.Executor.IsAtWorkOn(name); busy || err != nil {
			return busy, err
		}
	}
	return false, nil
}

// unhide reports whether it has mounted a parent. One that stays unmounted is only left alone.
func unhide(ctx context.Context, s *engine.Session, host plan.Survey, pool ledger.Pool) bool {
	chain := host.Unhide(pool)
	if len(chain) == 0 {
		return false
	}
	outcome, err := s.Executor.RunIfFree(ctx, step.MountsLock(pool), func() (step.Stages, error) { return step.Sequence(chain...), nil })
	if err := errors.Join(err, outcome.Err()); err != nil {
		s.Journal.Warn("%v", err)
	}
	return len(outcome.Done) > 0
}

// surveyPool reads all that decides whether a pool's shared datasets may go.
func surveyPool(ctx context.Context, s *engine.Session, pool ledger.Pool) (host plan.Survey, err error) {
	since := time.Now()
	var group errgroup.Group
	group.Go(func() (err error) { host.Storage, err = s.Look.Storage(ctx, []string{pool.Name}, since); return err })
	group.Go(func() (err error) { host.Zones, err = s.Look.ZoneList(ctx, since); return err })
	group.Go(func() (err error) { host.World, err = s.World(ctx); return err })
	if err := errors.Join(group.Wait(), host.Storage.Listings[pool.Name].Err); err != nil {
		return host, err
	}
	if host.Users, err = s.Look.Users(ctx, host.World, since); err != nil {
		return host, err
	}
	host.Filled = map[string]bool{}
	tree, _ := host.Storage.Tree(pool)
	var suspects []*zfsx.Dataset
	for _, dataset := range tree.All() {
		if kind := host.World.Ledger.Shared[dataset.Name].Kind; kind == ledger.Template || kind == ledger.Image {
			suspects = append(suspects, dataset)
		} else if kind == ledger.Container && !host.World.HasRecordOn(pool) {
			suspects = append(suspects, dataset)
			if host.Filled[dataset.Name], err = observe.HasOwnFiles(tree, dataset); err != nil {
				return host, err
			}
		}
	}
	for _, shared := range host.World.Ledger.Shared {
		if shared.Kind == ledger.Origin && shared.Pool == pool {
			suspects = append(suspects, facts.SourceOf(shared))
		}
	}
	host.Snapshots, err = s.Look.Snapshots(ctx, suspects)
	return host, err
}

// templateKeys gives, for each revision that a record retains, the key of the images that it
// was launched with; and for the present one, also that of what its files hold now. A template stays
// while the images that would identify it are away; failed hears of any other error.
func templateKeys(ctx context.Context, s *engine.Session, state *ledger.State, failed func(error)) func(ledger.Intent) ([]string, bool) {
	type reading struct {
		image facts.ImageID
		err   error
	}
	var readings sync.Map
	read := func(zone spec.Zone) (facts.ImageID, error) {
		images := fmt.Sprintf("%#v", zone.Images)
		r, ok := readings.Load(images)
		if !ok {
			image, err := s.Look.Image(ctx, state.ID, zone, s.Began)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, observe.ErrNoBaseline) {
				failed(err)
			}
			r = reading{image, err}
			readings.Store(images, r)
		}
		return r.(reading).image, r.(reading).err
	}
	return func(in ledger.Intent) (keys []string, known bool) {
		platform, err := read(spec.Zone{Brand: in.Spec.Brand})
		if err != nil {
			return nil, false
		}
		for i, revision := range plan.Retained(state, in) {
			if revision.Digests != nil {
				keys = append(keys, platform.With(revision.Digests).Key)
			}
			if revision.Digests != nil && (i > 0 || in.Pinned) {
				continue
			}
			if image, err := read(revision.Spec); err == nil {
				keys = append(keys, image.Key)
			} else if i == 0 && (revision.Digests == nil || !errors.Is(err, fs.ErrNotExist)) {
				return nil, false
			}
		}
		return keys, true
	}
}
