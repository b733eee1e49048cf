package ops

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

func datasetLock(name string) string { return "dataset/" + name }

// mayLiveOn reports whether a command was given up on, and so may still be running.
func mayLiveOn(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, run.ErrTimeout)
}

// release lets go of a lock, which stays held by any command that lives on.
func release(ctx context.Context, lock *host.Lock, err error) {
	if mayLiveOn(ctx, err) {
		lock.Abandon()
	} else {
		lock.Remove()
	}
}

// shared works on something that other zones want too: under its own lock, and
// on a listing made after that was taken, since another may have done the work.
func (d *driver) shared(ctx context.Context, name string, pool ledger.Pool, work func(plan.Pools) error) (err error) {
	if d.DryRun {
		return work(d.facts.Storage)
	}
	timeouts := d.host.Runner.Timeouts()
	waiting, cancel := context.WithTimeout(ctx, timeouts.Install+timeouts.Change)
	defer cancel()
	lock, err := d.host.RunDir.Lock(waiting, datasetLock(name), host.Exclusive)
	if err != nil {
		return err
	}
	defer func() { release(ctx, lock, err) }()
	storage, err := d.look.Storage(ctx, []string{pool.Name}, time.Now())
	if err != nil {
		return fmt.Errorf("%w: %w", errOvertaken, err)
	}
	return work(storage)
}

// onPool is shared for work that needs the pool's datasets.
func (d *driver) onPool(ctx context.Context, step plan.Step, work func(*zfsx.Tree) error) error {
	return d.shared(ctx, step.Target, step.Pool, func(storage plan.Pools) error {
		tree, away := storage.Tree(step.Pool)
		if away != nil {
			return fmt.Errorf("%w: %s", errOvertaken, away.Reason)
		}
		return work(tree)
	})
}

func (d *driver) importPool(ctx context.Context, pool ledger.Pool) error {
	return d.shared(ctx, pool.Name, pool, func(storage plan.Pools) error {
		if _, imported := storage.Find(pool.GUID); imported {
			return nil
		}
		return d.host.ZFS.Import(ctx, pool.GUID, d.settings.Observe.ImportDirs)
	})
}

func (d *driver) mount(ctx context.Context, step plan.Step) error {
	return d.onPool(ctx, step, func(tree *zfsx.Tree) error {
		if dataset, ok := tree.Get(step.Target); !ok || dataset.Mounted {
			return nil
		}
		return d.host.ZFS.Mount(ctx, step.Target)
	})
}

func (d *driver) recordShared(ctx context.Context, shared ledger.Shared) error {
	return d.update(ctx, func(tx *ledger.Tx) error {
		tx.PutShared(shared)
		return nil
	})
}

func (d *driver) createContainer(ctx context.Context, step plan.Step) error {
	return d.onPool(ctx, step, func(tree *zfsx.Tree) error {
		if dataset, ok := tree.Get(step.Target); ok && plan.NeedsMount(dataset) {
			return errOvertaken
		} else if ok {
			return nil
		}
		if err := d.recordShared(ctx, ledger.Shared{Dataset: step.Target, Kind: ledger.Container, Pool: step.Pool}); err != nil {
			return err
		}
		return d.host.ZFS.Create(ctx, step.Target, step.Properties)
	})
}

// buildTemplate installs the zone's images in a scratch zone that is never
// booted. A build that fails leaves its dataset for inspection.
func (d *driver) buildTemplate(ctx context.Context, step plan.Step) error {
	f, template := d.facts, d.facts.Template()
	return d.onPool(ctx, step, func(tree *zfsx.Tree) error {
		if f.TemplateReady(tree, template.Dataset) {
			return nil
		}
		if err := d.recordShared(ctx, template); err != nil {
			return err
		}
		if err := d.clearTemplate(ctx, template, tree); err != nil {
			return err
		}
		err := d.installTemplate(ctx, template, step.Path)
		if err != nil && !mayLiveOn(ctx, err) {
			_ = d.deleteScratch(ctx, f.World, template)
		}
		return err
	})
}

// clearTemplate removes what an earlier build left.
func (d *driver) clearTemplate(ctx context.Context, template ledger.Shared, tree *zfsx.Tree) error {
	f := d.facts
	dataset, exists := tree.Get(template.Dataset)
	if _, scratch := f.Zones[template.Zone]; scratch || exists {
		if err := d.deleteScratch(ctx, f.World, template); err != nil {
			return err
		}
	}
	if !exists {
		return nil
	}
	if !f.Owns(plan.SharedID, dataset) {
		return fmt.Errorf("%s exists and does not carry this ledger's tag", dataset.Name)
	}
	if why := plan.Blocker(tree, dataset, nil, plan.NoChild); why != "" {
		return fmt.Errorf("the unfinished template %s cannot be destroyed: %s", dataset.Name, why)
	}
	return d.destroy(ctx, plan.DestroyStep(template.Pool, tree, dataset, false))
}

// deleteScratch deletes a template's zone, if it is there and its attr confirms it.
func (inv *invocation) deleteScratch(ctx context.Context, world plan.World, template ledger.Shared) error {
	config, err := inv.host.Zones.Config(ctx, template.Zone)
	switch {
	case errors.Is(err, zonex.ErrNoZone):
		return nil
	case err != nil:
		return err
	case config.Owner != world.OwnerTag(plan.SharedID, template.Zone):
		return fmt.Errorf("zone %s exists and does not carry this ledger's tag", template.Zone)
	}
	return inv.host.Zones.Delete(ctx, template.Zone)
}

func (d *driver) installTemplate(ctx context.Context, template ledger.Shared, zonepath string) error {
	f, zfs, zones := d.facts, d.host.ZFS, d.host.Zones
	config := zonex.Config{Name: template.Zone, Path: zonepath, Brand: "omicron1", Owner: f.OwnerTag(plan.SharedID, template.Zone)}
	err := together(
		func() error { return zfs.Create(ctx, template.Dataset, f.Tagged(plan.SharedID, template.Dataset)) },
		func() error { return zones.Configure(ctx, config) },
	)
	if err == nil {
		err = d.install(ctx, template.Zone, zonepath)
	}
	if err != nil {
		return err
	}
	err = together(
		func() error { return zfs.Snapshot(ctx, template.Dataset+plan.TemplateSnapshot) },
		func() error { return zones.Delete(ctx, template.Zone) },
		func() error {
			// An image that changed during the install must not be served under the old key.
			if image, err := d.look.Image(ctx, f.Ledger.ID, f.Spec, time.Now()); err != nil || image != f.Image {
				return errOvertaken
			}
			return nil
		},
	)
	if err != nil {
		return err
	}
	return zfs.Set(ctx, template.Dataset, zfsx.ReadyProperty, plan.Stamp{Boot: f.Boot, Digest: f.Image.Digest}.String())
}

// together runs all of the work at once, and to its end.
func together(work ...func() error) error {
	var group errgroup.Group
	for _, w := range work {
		group.Go(w)
	}
	return group.Wait()
}
