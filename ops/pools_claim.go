package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
)

// retryFailed is how long --follow leaves a pool that failed, or a disk that could not be read.
const retryFailed = 5 * time.Minute

// dealtWith stands for what a disk holds once it has been claimed, or passed over.
const dealtWith zfsx.ContentKind = "dealt with"

// poolTender is replay's care of pools: it finishes those that are recorded, and claims blank disks.
type poolTender struct {
	e     *Engine
	s     *engine.Session
	maker *poolMaker
	// contents spares a disk that stays in its slot a second look.
	contents          map[zfsx.Disk]zfsx.ContentKind
	nextScan, retried time.Time
	// busySince is zero while there is nothing to do.
	busySince time.Time
}

// tend goes on until converged is closed and no pool is waited for.
func (t *poolTender) tend(ctx context.Context, converged <-chan struct{}) error {
	t.contents, t.retried = map[zfsx.Disk]zfsx.ContentKind{}, time.Now()
	for {
		err := t.round(ctx)
		if err != nil && t.s.Request.Endless && ctx.Err() == nil {
			t.s.Journal.Warn("%v", err)
		}
		pause := time.Second
		if !t.busySince.IsZero() {
			pause = observe.Backoff(t.busySince)
		}
		ended := converged
		if t.maker.waiting() {
			ended = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ended:
			return err
		case <-time.After(pause):
		}
	}
}

func (t *poolTender) round(ctx context.Context) error {
	if t.s.Request.Endless && time.Since(t.retried) > retryFailed {
		t.retried = time.Now()
		maps.DeleteFunc(t.maker.reports, func(_ string, r report.NewPool) bool { return r.Outcome != report.StillWaiting })
		maps.DeleteFunc(t.contents, func(_ zfsx.Disk, holds zfsx.ContentKind) bool { return holds == zfsx.Unreadable })
	}
	due := func(pool string) bool {
		r, tried := t.maker.reports[pool]
		return !tried || r.Outcome == report.StillWaiting
	}
	blank, scanErr := t.scan(ctx)
	world, err := t.s.World(ctx)
	if err != nil {
		return err
	}
	if len(blank) == 0 && !t.maker.waiting() && !slices.ContainsFunc(world.NewPools(), func(entry ledger.Shared) bool { return due(entry.Dataset) }) {
		t.busySince = time.Time{}
		return scanErr
	} else if t.busySince.IsZero() {
		t.busySince = time.Now()
	}
	if why, err := t.forbidden(ctx, world); why != "" || err != nil {
		if why != "" {
			t.s.Journal.Warn("no pool is made while %s", why)
		}
		return err
	}
	if err = t.maker.finish(ctx, due); err == nil && len(blank) > 0 {
		err = t.s.Executor.WithLock(ctx, disksLock, func() error { return t.claim(ctx, blank) })
	}
	if errors.Is(err, ErrRefused) {
		t.s.Journal.Warn("disks.claim: %v", err)
		err = nil
	}
	return errors.Join(scanErr, err)
}

// forbidden says why no disk may be written to unattended, or "".
func (t *poolTender) forbidden(ctx context.Context, world facts.World) (string, error) {
	switch {
	case world.Ledger.Forked:
		return "the ledger is forked", nil
	case world.Doubted:
		return "a copy of the ledger is away; to go on without it: sledctl replay --alone", nil
	}
	if enabled, err := t.e.isEnabled(ctx, smfx.SledAgent); !enabled {
		return "", unknown(err)
	}
	return string(smfx.SledAgent) + " is enabled, which claims disks itself", nil
}

// scan returns the names of the blank disks that disks.claim matches. diskinfo is slow on a
// real host, so it gets a small share of the time.
func (t *poolTender) scan(ctx context.Context) (blank []string, err error) {
	if len(t.e.settings.ClaimDisks) > 0 && time.Now().After(t.nextScan) {
		began := time.Now()
		listed, err := t.e.host.ZFS.Disks(ctx)
		t.nextScan = time.Now().Add(min(max(2*time.Second, 20*time.Since(began)), time.Minute))
		if err == nil {
			err = t.examineNew(ctx, listed)
		}
		if err != nil {
			return nil, fmt.Errorf("disks.claim: %w", unknown(err))
		}
	}
	for disk, holds := range t.contents {
		if holds == zfsx.Blank {
			blank = append(blank, disk.Name)
		}
	}
	return blank, nil
}

func (t *poolTender) examineNew(ctx context.Context, listed []zfsx.Disk) error {
	maps.DeleteFunc(t.contents, func(disk zfsx.Disk, _ zfsx.ContentKind) bool { return !slices.Contains(listed, disk) })
	listed = slices.DeleteFunc(listed, func(disk zfsx.Disk) bool {
		return t.contents[disk] != "" || !slices.ContainsFunc(t.e.settings.ClaimDisks, func(glob string) bool {
			matched, _ := path.Match(glob, disk.Product)
			return matched
		})
	})
	found, err := t.s.Look.Examine(ctx, t.e.settings.HostRoot, byName(listed))
	if err != nil {
		return err
	}
	for i, disk := range found {
		if t.contents[listed[i]] = disk.Contents.Kind; disk.Contents.Kind != zfsx.Blank && disk.Contents.Kind != zfsx.HoldsPool {
			t.s.Journal.Warn("disks.claim: %s is left alone: it holds %s", disk.Name, disk.Contents)
		}
	}
	return nil
}

// claim makes pools on those of the disks that are still blank and have none recorded.
func (t *poolTender) claim(ctx context.Context, named []string) error {
	host, err := t.maker.look(ctx)
	if err != nil {
		return err
	}
	disks, err := t.maker.examine(ctx, func(disk ledger.Disk) bool { return slices.Contains(named, disk.Name) })
	if err != nil {
		return err
	}
	internal, err := t.internalProducts(ctx, host)
	if err != nil {
		return err
	}
	disks = slices.DeleteFunc(disks, func(disk facts.Disk) bool {
		_, recorded := host.World.NewPoolOn(disk.Disk)
		likeAnM2 := slices.Contains(internal, disk.Product) && !slices.Contains(t.e.settings.ClaimDisks, disk.Product)
		if likeAnM2 {
			t.s.Journal.Warn("disks.claim: %s is left alone: it is of the M.2s' model, %s", disk.Name, disk.Product)
		}
		return recorded || likeAnM2 || disk.Contents.Kind != zfsx.Blank
	})
	entries, err := t.maker.design(ctx, host, disks, "")
	for disk := range t.contents {
		isIt := func(d facts.Disk) bool { return d.Name == disk.Name }
		designed := slices.ContainsFunc(entries, func(entry ledger.Shared) bool { return entry.Design.Disk.Name == disk.Name })
		if designed || slices.Contains(named, disk.Name) && !slices.ContainsFunc(disks, isIt) {
			t.contents[disk] = dealtWith
		}
	}
	for _, entry := range entries {
		t.s.Journal.Log(ledger.Event{Kind: ledger.Request, Text: "claimed " + entry.Design.Disk.Name + ", by " + t.s.Request.Text})
	}
	return cmp.Or(t.maker.advance(ctx, host, entries, disks), err)
}

// internalProducts are the product names of the M.2s in use.
func (t *poolTender) internalProducts(ctx context.Context, host plan.PoolHost) (products []string, err error) {
	disks, err := t.e.host.ZFS.Disks(ctx)
	for pool, tree := range host.Storage.Trees {
		if err != nil || host.World.RoleOf(pool, tree) != facts.InternalPool {
			continue
		}
		var devices []string
		devices, err = t.e.host.ZFS.Devices(ctx, pool.Name)
		for _, disk := range disks {
			if slices.Contains(devices, disk.Name) {
				products = append(products, disk.Product)
			}
		}
	}
	return products, unknown(err)
}

// byName is for a look at disks that rests on no serial number.
func byName(listed []zfsx.Disk) []ledger.Disk {
	disks := make([]ledger.Disk, len(listed))
	for i, disk := range listed {
		disks[i].Name = disk.Name
	}
	return disks
}
