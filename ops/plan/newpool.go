package plan

import (
	"context"
	"errors"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps that make a pool.
const (
	RecordPool   step.Kind = "record the new pool"
	CreatePool   step.Kind = "create pool"
	FinishPool   step.Kind = "mark finished"
	RecordFinish step.Kind = "record the finished pool"
)

// NotBlank refuses a disk that may hold something.
func NotBlank(disk facts.Disk) *facts.Obstacle {
	if disk.Contents.Kind == zfsx.Blank {
		return nil
	}
	return facts.Refuse("it is not blank: it holds %s", disk.Contents).Advise("sledctl never overwrites a disk; if nothing on it is wanted, erase it first")
}

// PoolOf is the pool that zpool is to make for an entry.
func PoolOf(entry ledger.Shared, disk string) zfsx.NewPool {
	return zfsx.NewPool{
		Name: entry.Dataset, Disk: disk, Mountpoint: entry.Design.Mountpoint, Properties: entry.Design.Properties,
		RootProperties: facts.With(entry.Design.RootProperties, zfsx.ReadyProperty, facts.PoolUnfinished),
	}
}

// Make plans what is left to do for a pool, from any half-made state. disk is nil if that is not there, and is not
// looked at once the pool is imported. An obstacle beside steps calls for another plan after them.
func (h PoolHost) Make(entry ledger.Shared, disk *facts.Disk) (chain step.Chain, o *facts.Obstacle) {
	name, crypt := entry.Dataset, facts.CryptOn(entry.Dataset)
	giveUp := "sledctl pools forget " + name
	recorded := h.World.Ledger.Shared[name].Design != nil
	var tree *zfsx.Tree
	switch pool, imported := h.Storage.Named(name); {
	case imported:
		if tree, o = h.Storage.Tree(pool); o != nil {
			return nil, o
		} else if facts.PoolMark(name, tree) == "" {
			return nil, facts.Refuse("another pool has taken the name %s", name).Advise("%s", giveUp)
		}
	case disk == nil:
		return nil, facts.Wait(facts.NeedPool, 0, "the disk is not there").Advise("put it back, or: %s", giveUp)
	case disk.Contents == zfsx.Contents{Kind: zfsx.HoldsPool, Detail: name}:
		return h.importNew(name)
	case disk.Contents.Kind == zfsx.Unreadable:
		return nil, facts.Wait(facts.NeedPool, 0, "the disk holds %s", disk.Contents).Advise("replace it, then: %s", giveUp)
	// zpool writes the partition table first, so a kill can leave that alone.
	case disk.Contents.Kind != zfsx.Blank && (!recorded || !disk.PoolLabel || !facts.Identifiable(disk.Disk)):
		return nil, NotBlank(*disk).Advise("if nothing on it is wanted, erase it; or: %s", giveUp)
	default:
		if !recorded {
			chain = append(chain, sharedStep(RecordPool, name, func(tx *ledger.Tx) { tx.PutShared(entry) }))
		}
		chain = append(chain, step.New(CreatePool, name, func(ctx context.Context, host *step.Host) error {
			return host.ZFS.CreatePool(ctx, PoolOf(entry, disk.Name))
		}))
	}
	if facts.PoolMark(name, tree) != facts.PoolFinished {
		if top, ok := tree.Get(name); ok && facts.NeedsMount(top) && top.CanMount == zfsx.CanMountOn {
			chain = append(chain, step.New(resource.Mount, name, func(ctx context.Context, host *step.Host) error { return host.ZFS.Mount(ctx, name) }))
		}
		switch made, exists := tree.Get(crypt); {
		case entry.Design.Crypt == nil:
		case !exists:
			chain = append(chain, createCrypt(crypt, *entry.Design.Crypt))
		case entry.Design.Crypt.KeyFormat != "" && !made.Encrypted:
			return nil, facts.Refuse("%s was to be encrypted, and someone has made it without", crypt).Advise("rename or destroy it")
		}
		chain = append(chain, step.New(FinishPool, name, func(ctx context.Context, host *step.Host) error {
			return host.ZFS.Set(ctx, name, zfsx.ReadyProperty, facts.PoolFinished)
		}))
	}
	return append(chain, sharedStep(RecordFinish, name, func(tx *ledger.Tx) { tx.DropShared(name) })), nil
}

func (h PoolHost) importNew(name string) (step.Chain, *facts.Obstacle) {
	i := slices.IndexFunc(h.Importable, func(pool zfsx.Importable) bool { return pool.Name == name })
	if i < 0 {
		return nil, facts.Wait(facts.NeedPool, 0, "pool %s is on the disk, and zpool does not offer to import it", name).Advise("zpool import")
	}
	return step.Chain{step.New(resource.ImportPool, name, func(ctx context.Context, host *step.Host) error {
		return host.ZFS.Import(ctx, h.Importable[i].GUID, h.World.Policy.ImportDirs)
	})}, facts.Replan()
}

func sharedStep(kind step.Kind, target string, change func(*ledger.Tx)) step.Step {
	return step.New(kind, target, func(ctx context.Context, h *step.Host) error {
		return h.Effects.Update(ctx, func(tx *ledger.Tx) error {
			change(tx)
			return nil
		})
	})
}

func createCrypt(name string, design ledger.CryptDesign) step.Step {
	key := zfsx.Key{Root: name, Cipher: design.Cipher, Format: zfsx.KeyFormat(design.KeyFormat), Location: design.KeyLocation}
	return step.New(resource.Create, name, func(ctx context.Context, h *step.Host) error {
		if key.Format == "" {
			return h.ZFS.Create(ctx, name, design.Properties)
		}
		err := askWitness(ctx, h, design)
		if err == nil {
			err = h.Look.WithKey(ctx, key, func(secret []byte) error { return h.ZFS.CreateEncrypted(ctx, name, key, secret, design.Properties) })
		}
		return step.Mark(err, step.ErrCertain)
	})
}

// askWitness fails if the key's source is wrong for another pool. ZFS would take any key
// for a new dataset, which would then be locked for good once the source is put right.
func askWitness(ctx context.Context, h *step.Host, design ledger.CryptDesign) error {
	if design.Witness == "" {
		return nil
	}
	key, err := h.ZFS.KeyOf(ctx, design.Witness)
	if err == nil && key.Location == design.KeyLocation {
		err = h.Look.WithKey(ctx, key, func(secret []byte) error {
			if _, hasFile := key.File(); hasFile && len(secret) > 0 {
				return nil // keys.command need not know a key that is kept in a file
			}
			return h.ZFS.CheckKey(ctx, key, secret)
		})
	}
	if errors.Is(err, zfsx.ErrNotFound) || errors.Is(err, zfsx.ErrKeyAbsent) {
		return nil
	}
	return err
}

// ReviewPool judges the error of a step that makes a pool.
func ReviewPool(failure *step.Failure) *facts.Obstacle {
	const again = "sledctl replay, or the same pools create, goes on"
	if errors.Is(failure, zfsx.ErrKeyAbsent) {
		return facts.Wait(facts.NeedKey, 0, "%s: %s", failure.Step.Target, facts.OneLine(failure.Err.Error())).Advise("supply the key; " + again)
	}
	return facts.Fail("%s", facts.OneLine(failure.Error())).Advise("fix the cause; " + again)
}
