package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// disksLock is held from the look at a disk to the end of the steps that rest on it.
const disksLock = "disks"

// poolMaker makes pools, for pools create and for replay.
type poolMaker struct {
	settings Settings
	zfs      *zfsx.ZFS
	s        *engine.Session

	mu sync.Mutex
	// reports are by the pool's name.
	reports map[string]report.NewPool
}

func (e *Engine) newPoolMaker(s *engine.Session) *poolMaker {
	return &poolMaker{settings: e.settings, zfs: e.host.ZFS, s: s, reports: map[string]report.NewPool{}}
}

func (m *poolMaker) results() []report.NewPool {
	return slices.SortedFunc(maps.Values(m.reports), func(a, b report.NewPool) int { return strings.Compare(a.Disk, b.Disk) })
}

// waiting reports whether a pool waits, and the command may wait with it.
func (m *poolMaker) waiting() bool {
	return m.patient() && slices.ContainsFunc(m.results(), func(r report.NewPool) bool { return r.Outcome == report.StillWaiting })
}

func (m *poolMaker) patient() bool {
	return !m.s.Request.DryRun && (m.s.Request.Endless || time.Since(m.s.Began) < m.s.Request.Wait)
}

// look reads the ledger, and the pools that are named or, with none, all.
func (m *poolMaker) look(ctx context.Context, pools ...string) (host plan.PoolHost, err error) {
	host = plan.PoolHost{Root: m.settings.HostRoot, HasKeyCommand: m.settings.Observe.KeyCommand != ""}
	if host.World, err = m.s.World(ctx); err != nil {
		return host, err
	}
	if len(pools) == 0 {
		host.Storage, err = m.s.Look.AllStorage(ctx, time.Now())
	} else {
		host.Storage, err = m.s.Look.Storage(ctx, pools, time.Now())
	}
	return host, unknown(err)
}

// design returns a pool for each of these blank disks that zpool would take, and an error for the rest.
func (m *poolMaker) design(ctx context.Context, host plan.PoolHost, disks []facts.Disk, name string) (entries []ledger.Shared, err error) {
	if len(disks) == 0 {
		return nil, nil
	} else if host.Importable, err = m.s.Look.ImportableList(ctx); err != nil {
		return nil, unknown(err)
	}
	var model facts.PoolModel
	if like, o := host.Model(); o != nil {
		return nil, refusal(disks[0].Name, o)
	} else if like != "" {
		if model, err = m.s.Look.PoolModel(ctx, like, host.Storage.Listings[like].Tree); err != nil {
			return nil, unknown(err)
		}
	}
	users, err := m.s.Look.DiskUsers(ctx, host.World)
	if err != nil {
		return nil, unknown(err)
	}
	var taken []string
	var errs []error
	for _, disk := range disks {
		entry, o := host.Design(model, disk.Disk, name, uuid.NewString(), taken)
		if zone := users[disk.Name]; zone != "" {
			o = facts.Refuse("it is a device of zone %s", zone)
		} else if o == nil && !m.s.Look.Sees(entry.Dataset) {
			o = facts.Refuse("the setting pools.include would hide its pool")
		}
		if o != nil {
			errs = append(errs, refusal(disk.Name, o))
		} else if err := m.zfs.CheckNewPool(ctx, plan.PoolOf(entry, disk.Name)); step.MayLiveOn(ctx, err) {
			return nil, unknown(err)
		} else if failure, ok := errors.AsType[*run.Error](err); ok {
			errs = append(errs, refusedf("%s: refused: zpool create would fail: %s", disk.Name, facts.OneLine(cmp.Or(failure.Stderr, err.Error()))))
		} else if err != nil {
			errs = append(errs, refusedf("%s: refused: %w", disk.Name, err))
		} else {
			entries, taken = append(entries, entry), append(taken, entry.Dataset)
		}
	}
	return entries, errors.Join(errs...)
}

// advance takes each pool as far as it can go, side by side. The caller holds disksLock, and
// has read the host and the disks under it. Its error is one after which a command may live on.
func (m *poolMaker) advance(ctx context.Context, host plan.PoolHost, entries []ledger.Shared, disks []facts.Disk) error {
	errs := make([]error, len(entries))
	var wg sync.WaitGroup
	for i, entry := range entries {
		var disk *facts.Disk
		if j := slices.IndexFunc(disks, func(d facts.Disk) bool { return facts.MayBeSame(entry.Design.Disk, d.Disk) }); j >= 0 {
			disk = &disks[j]
		}
		wg.Go(func() { errs[i] = m.make(ctx, host, entry, disk) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (m *poolMaker) make(ctx context.Context, host plan.PoolHost, entry ledger.Shared, disk *facts.Disk) (err error) {
	design := entry.Design
	r := report.NewPool{Disk: design.Disk.Name, Name: entry.Dataset, Like: design.Like, Encrypted: design.Crypt != nil && design.Crypt.KeyFormat != ""}
	if disk != nil && disk.Contents.Kind == zfsx.HoldsPool {
		if host.Importable, err = m.s.Look.ImportableList(ctx); err != nil {
			m.settle(r, facts.Wait(facts.NeedHost, 0, "%v", unknown(err)))
			return nil
		}
	}
	for {
		chain, o := host.Make(entry, disk)
		outcome := m.s.Executor.Run(ctx, r.Disk, step.Sequence(chain...))
		r.Changed, r.Steps = r.Changed || len(outcome.Done) > 0, m.s.Executor.Forecast(r.Disk)
		if failure := outcome.Err(); failure != nil {
			if m.settle(r, plan.ReviewPool(outcome.Failures[0])); step.MayLiveOn(ctx, failure) {
				return failure
			}
			return nil
		}
		if o.Is(facts.Unplanned) && !m.s.Request.DryRun {
			if host, err = m.look(ctx, entry.Dataset); err == nil {
				disk = nil
				continue
			}
			o = facts.Wait(facts.NeedHost, 0, "%v", err)
		}
		m.settle(r, o)
		return nil
	}
}

// settle keeps how a pool stands, and tells of it if that is news.
func (m *poolMaker) settle(r report.NewPool, o *facts.Obstacle) {
	if r.Outcome = report.Done; o != nil && !o.Is(facts.Unplanned) {
		r.Need, r.Reason, r.Advice = o.Need, o.Reason, o.Advice
		r.Outcome = map[facts.ObstacleKind]report.Outcome{facts.Unmet: report.StillWaiting, facts.Unsafe: report.Refused, facts.Broken: report.Failed}[o.Kind]
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.reports[r.Name]
	r.Changed = r.Changed || last.Changed
	if m.reports[r.Name] = r; last.Outcome == r.Outcome && last.Reason == r.Reason {
		return
	}
	if r.Changed {
		m.s.Journal.Log(ledger.Event{Kind: ledger.Outcome, Text: strings.TrimSuffix("pool "+r.Name+" on "+r.Disk+": "+string(r.Outcome)+": "+r.Reason, ": ")})
	}
	if r.Outcome != report.StillWaiting {
		m.s.Journal.Tell(report.Event{Kind: report.PoolSettled, Zone: r.Disk, Pool: &r})
	} else if m.patient() {
		m.s.Journal.Tell(report.Event{Kind: report.WaitBegan, Zone: r.Disk, Text: "waiting: " + r.Reason, Advice: r.Advice})
	}
}

// finish goes on with the recorded pools that are due. It looks at a disk only while its pool is not imported.
func (m *poolMaker) finish(ctx context.Context, due func(pool string) bool) error {
	return m.s.Executor.WithLock(ctx, disksLock, func() error {
		world, err := m.s.World(ctx)
		if err != nil {
			return err
		}
		var names []string
		for _, entry := range world.NewPools() {
			if due(entry.Dataset) {
				names = append(names, entry.Dataset)
			}
		}
		for name, r := range m.reports {
			if r.Outcome != report.Done && world.Ledger.Shared[name].Design == nil {
				m.endedElsewhere(ctx, r)
			}
		}
		if len(names) == 0 {
			return nil
		}
		host, err := m.look(ctx, names...)
		if err != nil {
			return err
		}
		entries := slices.DeleteFunc(host.World.NewPools(), func(entry ledger.Shared) bool { return !slices.Contains(names, entry.Dataset) })
		var disks []facts.Disk
		if slices.ContainsFunc(names, func(name string) bool { _, imported := host.Storage.Named(name); return !imported }) {
			disks, err = m.examine(ctx, func(disk ledger.Disk) bool { _, recorded := host.World.NewPoolOn(disk); return recorded })
		}
		if err != nil {
			return err
		}
		return m.advance(ctx, host, entries, disks)
	})
}

// endedElsewhere settles a pool that another command has finished or given up.
func (m *poolMaker) endedElsewhere(ctx context.Context, r report.NewPool) {
	r.Need, r.Reason, r.Advice = "", "", ""
	switch host, err := m.look(ctx, r.Name); {
	case err != nil:
	case facts.PoolMark(r.Name, host.Storage.Listings[r.Name].Tree) == facts.PoolFinished:
		m.settle(r, nil)
	default:
		m.settle(r, facts.Refuse("it was given up meanwhile"))
	}
}

// examine reads what the picked disks hold.
func (m *poolMaker) examine(ctx context.Context, pick func(ledger.Disk) bool) ([]facts.Disk, error) {
	disks, err := m.s.Look.Disks(ctx)
	if err != nil {
		return nil, unknown(err)
	}
	found, err := m.s.Look.Examine(ctx, m.settings.HostRoot, slices.DeleteFunc(disks, func(disk ledger.Disk) bool { return !pick(disk) }))
	return found, unknown(err)
}
