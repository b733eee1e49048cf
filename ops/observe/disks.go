package observe

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Disks lists the host's disks with their serial numbers, which are slow to read.
func (o *Observer) Disks(ctx context.Context) ([]ledger.Disk, error) {
	listed, err := o.host.ZFS.Disks(ctx)
	if err != nil {
		return nil, err
	}
	serials, err := o.host.ZFS.Serials(ctx)
	disks := make([]ledger.Disk, len(listed))
	for i, disk := range listed {
		disks[i] = ledger.Disk{Name: disk.Name, Product: disk.Product, Serial: serials[disk.Name], Bytes: disk.Bytes}
	}
	return disks, err
}

// Examine reads, side by side, what the disks hold.
func (o *Observer) Examine(ctx context.Context, hostRoot string, disks []ledger.Disk) ([]facts.Disk, error) {
	found := make([]facts.Disk, len(disks))
	var group errgroup.Group
	group.SetLimit(fanOut)
	for i, disk := range disks {
		group.Go(func() (err error) {
			found[i].Disk = disk
			if found[i].Contents, err = o.host.ZFS.Examine(ctx, hostRoot, disk.Name); found[i].Contents.Kind == zfsx.HoldsTable {
				found[i].PoolLabel = o.host.ZFS.HasPoolLabel(ctx, disk.Name)
			}
			return err
		})
	}
	return found, group.Wait()
}

// PoolModel reads what a new pool would copy from this one.
func (o *Observer) PoolModel(ctx context.Context, pool string, tree *zfsx.Tree) (model facts.PoolModel, err error) {
	top, _ := tree.Get(pool)
	base := facts.Base(pool, tree)
	model = facts.PoolModel{Name: pool, Mountpoint: top.Mountpoint, HasCrypt: base != pool}
	var group errgroup.Group
	group.Go(func() (err error) { model.Properties, err = o.host.ZFS.PoolProperties(ctx, pool); return err })
	group.Go(func() (err error) { model.RootProperties, err = o.ownProperties(ctx, pool); return err })
	group.Go(func() (err error) { model.Key, err = o.host.ZFS.KeyOf(ctx, base); return err })
	if model.HasCrypt {
		group.Go(func() (err error) { model.CryptProperties, err = o.ownProperties(ctx, base, "mountpoint"); return err })
	}
	err = group.Wait()
	return model, err
}

// ownProperties are those set on the dataset itself that say how it stores files, as against how many.
func (o *Observer) ownProperties(ctx context.Context, dataset string, more ...string) (map[string]string, error) {
	settings, err := o.host.ZFS.Get(ctx, dataset, append(more, "aclinherit", "atime", "canmount", "checksum", "compression", "copies",
		"dedup", "devices", "exec", "logbias", "primarycache", "recordsize", "secondarycache", "setuid", "snapdir", "xattr"))
	var own map[string]string
	for name, setting := range settings {
		if setting.Local {
			own = facts.With(own, name, setting.Value)
		}
	}
	return own, err
}

// Sees reports whether the settings let sledctl see a pool of that name.
func (o *Observer) Sees(pool string) bool { return o.included(pool) }

// DiskUsers maps each disk that a zone or a record is given as a device to that zone. A guest may not have written to its disk yet.
func (o *Observer) DiskUsers(ctx context.Context, world facts.World) (map[string]string, error) {
	users := map[string]string{}
	note := func(zone string, config zonecfg.Config) {
		for _, disk := range facts.DisksOf(config) {
			users[disk] = zone
		}
	}
	zones, err := o.zones.get(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	for name := range zones {
		config, err := o.Config(ctx, name)
		if err != nil {
			return nil, err
		}
		note(name, config)
	}
	for name, record := range world.Ledger.Records {
		if record.Want != ledger.Removed {
			note(name, record.Extra.With(facts.SpecConfig(record.Intent)))
		}
	}
	return users, nil
}
