package ops

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// CreatePools makes a pool like the host's others on each of these blank disks, and starts the zones
// that were waiting for one. name may be empty. If it refuses one disk it changes none.
func (e *Engine) CreatePools(ctx context.Context, request Request, disks []string, name string) (*report.Result, error) {
	disks = slices.Clone(disks)
	for i, disk := range disks {
		disks[i] = strings.TrimPrefix(strings.TrimPrefix(disk, "/dev/dsk/"), "/dev/rdsk/")
	}
	if disks = facts.Union(disks, nil); name != "" && len(disks) > 1 {
		return nil, Usagef("each disk gets a pool of its own, so --name goes with one disk")
	} else if err := names.CheckPool(name); name != "" && err != nil {
		return nil, Usagef("--name: %w", err)
	}
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		m := e.newPoolMaker(s)
		err := s.Executor.WithLock(ctx, disksLock, func() error { return m.create(ctx, disks, name) })
		if err != nil && len(m.reports) == 0 {
			return nil, err
		}
		for err == nil && m.waiting() && step.Sleep(ctx, observe.Backoff(s.Began)) {
			err = m.finish(ctx, func(pool string) bool { return m.reports[pool].Outcome == report.StillWaiting })
		}
		result := &report.Result{}
		if err == nil && ctx.Err() == nil && !request.DryRun {
			result, err = m.populate(ctx)
		}
		result.AddPools(m.results())
		return result, err
	})
}

func (m *poolMaker) create(ctx context.Context, named []string, name string) error {
	host, err := m.look(ctx)
	if err != nil {
		return err
	} else if host.World.Ledger.Forked {
		return ledger.ErrForked
	}
	disks, err := m.examine(ctx, func(disk ledger.Disk) bool { return slices.Contains(named, disk.Name) })
	if err != nil {
		return err
	}
	var begun []ledger.Shared
	var blank []facts.Disk
	var finished []report.NewPool
	refused := map[string]*facts.Obstacle{}
	for _, disk := range disks {
		named = facts.Without(named, disk.Name)
		pool := disk.Contents.Detail
		tree := host.Storage.Listings[pool].Tree
		switch entry, recorded := host.World.NewPoolOn(disk.Disk); {
		case recorded && name != "" && name != entry.Dataset:
			refused[disk.Name] = facts.Refuse("it is being made into pool %s", entry.Dataset).Advise("leave out --name, or: sledctl pools forget %s", entry.Dataset)
		case recorded:
			if _, o := host.Make(entry, &disk); o.Is(facts.Unsafe) {
				refused[disk.Name] = o
			}
			begun = append(begun, entry)
		case disk.Contents.Kind == zfsx.HoldsPool && facts.PoolMark(pool, tree) == facts.PoolFinished && (name == "" || name == pool):
			base, _ := tree.Get(facts.Base(pool, tree))
			finished = append(finished, report.NewPool{Disk: disk.Name, Name: pool, Encrypted: base.Encrypted})
		case disk.Contents.Kind == zfsx.HoldsPool && host.Storage.Listings[pool].Err != nil:
			return unknown(host.Storage.Listings[pool].Err)
		case disk.Contents.Kind == zfsx.Blank:
			blank = append(blank, disk)
		default:
			refused[disk.Name] = plan.NotBlank(disk)
		}
	}
	if len(named) > 0 {
		return Usagef("the host has no disk named %q; sledctl pools lists them", named[0])
	} else if err := refusals(refused); err != nil {
		return err
	}
	entries, err := m.design(ctx, host, blank, name)
	if err != nil {
		return err
	}
	for _, r := range finished {
		m.settle(r, nil)
	}
	if entries = append(entries, begun...); len(entries) > 0 {
		m.s.Journal.Log(ledger.Event{Kind: ledger.Request, Text: m.s.Request.Text})
	}
	return m.advance(ctx, host, entries, disks)
}

// populate gives the finished pools their sets' members and the zones that had no pool, and starts those.
func (m *poolMaker) populate(ctx context.Context) (*report.Result, error) {
	mode := facts.Mode{Actor: facts.Operator}
	isNew := func(pool string) bool { return m.reports[pool].Outcome == report.Done }
	if !slices.ContainsFunc(m.results(), func(r report.NewPool) bool { return isNew(r.Name) }) {
		return &report.Result{}, nil
	}
	d, err := amend(ctx, m.s, mode, func(_ facts.World, since time.Time) (edit, error) {
		storage, err := m.s.Look.AllStorage(ctx, since)
		return func(d *facts.Draft) error {
			var open []string
			for name, record := range d.Before.Records {
				if record.Pause == nil && !d.World.Lapsed(record.Intent) {
					open = append(open, name)
				}
			}
			plan.PlaceAll(d, facts.Union(open, nil), storage, nil)
			return consistent(ctx, m.s, d)
		}, unknown(err)
	})
	if errors.Is(err, ErrRefused) {
		// The pools are made, so this is no refusal of the whole command.
		return &report.Result{}, errors.New(err.Error())
	} else if err != nil {
		return &report.Result{}, err
	}
	var zones []string
	for name, record := range d.World.Ledger.Records {
		if isNew(record.Pool.Name) && record.Want == ledger.Running && record.Pause == nil {
			zones = append(zones, name)
		}
	}
	if len(zones) == 0 {
		return &report.Result{Changed: len(d.Touched) > 0}, nil
	}
	return converge(ctx, m.s, engine.Job{Names: zones, Asked: d, Mode: mode})
}
