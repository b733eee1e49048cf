package resource

import (
	"context"
	"errors"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// LoadKey unlocks an encrypted dataset.
const LoadKey step.Kind = "load the key of"

// Unlocked objects unless every key on the way to the dataset is loaded, and loads one that can be had.
func Unlocked(f *facts.Zone, p *step.Plan, storage facts.Pools, at facts.Place) *facts.Obstacle {
	if _, away := storage.Tree(at.Pool); away != nil {
		return away
	}
	for _, dataset := range storage.Lineage(at) {
		if dataset.KeyMissing {
			return unlock(f, p, facts.Place{Pool: at.Pool, Dataset: dataset.Name})
		}
	}
	return nil
}

func unlock(f *facts.Zone, p *step.Plan, at facts.Place) *facts.Obstacle {
	locked := facts.Wait(facts.NeedKey, facts.Storage|facts.Keys, "pool %s is imported, but the key of %s is not loaded", at.Pool.Name, at.Dataset).
		Advise("zfs load-key %s", at.Dataset)
	if f.Mode.Actor == facts.Collector {
		return locked
	}
	if o := f.AskKey(at.Dataset); o != nil {
		return o
	}
	key := f.Keys[at.Dataset]
	if _, hasFile := key.File(); hasFile {
		locked.Advise("put the key there, or: zfs load-key -L prompt %s", key.Root)
	}
	switch {
	case key.Refused != "":
		return facts.Fail("%s", key.Refused)
	case key.Loaded:
		// Since the pool was listed.
		return locked.Expect(facts.InProgress)
	case key.Absent != "":
		locked.Reason += ": " + key.Absent
		return locked
	}
	p.Append(step.Access, step.New(LoadKey, key.Root, func(ctx context.Context, h *step.Host) error {
		return certainIfWrong(h.Look.WithKey(ctx, key.Key, func(secret []byte) error { return h.ZFS.LoadKey(ctx, key.Key, secret) }))
	}).Under(step.MountsLock(at.Pool)).Meeting(facts.NeedKey, locked.Advice))
	return facts.Replan()
}

func certainIfWrong(err error) error {
	if errors.Is(err, zfsx.ErrWrongKey) {
		return step.Mark(err, step.ErrCertain)
	}
	return err
}

// openSource unlocks the dataset that holds the source of a mount, and mounts what an import left
// unmounted for want of the key.
func openSource(f *facts.Zone, p *step.Plan, source string) *facts.Obstacle {
	pool, holder := f.AllStorage.Holder(f.Paths.Mounts[source].Real)
	if holder == nil || !holder.Encrypted {
		return nil
	}
	at := facts.Place{Pool: facts.Identify(pool), Dataset: holder.Name}
	if o := Unlocked(f, p, f.AllStorage, at); o.Awaits(facts.NeedKey) {
		o.Reason, o.Watch = source+", the source of a mount, lies in "+holder.Name+": "+o.Reason, facts.Paths|facts.AllStorage|facts.Keys
		return o
	} else if o != nil {
		return o
	}
	for _, dataset := range f.AllStorage.Lineage(at) {
		if !facts.NeedsMount(dataset) {
			continue
		} else if !dataset.Encrypted || dataset.CanMount != zfsx.CanMountOn {
			break
		}
		p.Append(step.Access, MountStep(at.Pool, dataset))
		return facts.Replan()
	}
	return nil
}
