package plan

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex/brand"
)

// TakeShared makes a template, image or parent of a lost ledger this one's, for gc to judge.
const TakeShared step.Kind = "take over"

// lostImage stands for the images of a disposable root whose record is lost. As there is no such file, the
// zone waits for its real spec, where it would otherwise start on a root without its software.
const lostImage = "/images/lost/with/the/ledger"

// remains are the datasets that carry one record's tag.
type remains struct {
	zone    string
	pool    ledger.Pool
	root    *zfsx.Dataset
	volumes []ledger.Volume
}

func (s Survey) remainsByOwner() map[facts.Owner]*remains {
	byOwner := map[facts.Owner]*remains{}
	for pool, tree := range s.Storage.Trees {
		for _, d := range tree.All() {
			owner, zone := facts.OwnerOf(d), facts.ZoneOf(d.Name)
			if owner.IsZero() || owner.Record == facts.SharedID || facts.IsVolumeParent(d.Name) {
				continue
			}
			if byOwner[owner] == nil {
				byOwner[owner] = &remains{zone: zone, pool: facts.Identify(pool)}
			}
			if left := byOwner[owner]; facts.IsVolumeParent(path.Dir(d.Name)) {
				left.volumes = append(left.volumes, volumeOf(facts.Identify(pool), d))
			} else {
				left.root, left.pool = d, facts.Identify(pool)
			}
		}
	}
	return byOwner
}

// Orphans names the zones that are gone and have left datasets: with another ledger's tag or, if kept is set, with any.
func (m Importer) Orphans(kept bool) (zones []string) {
	for owner, left := range m.remains {
		if _, exists := m.Host.Zones[left.zone]; !exists && (kept || owner.Ledger != m.Host.World.Ledger.ID) {
			zones = append(zones, left.zone)
		}
	}
	return facts.Union(zones, nil)
}

func (m Importer) fromRemains(name string) (spec.Imported, error) {
	var left *remains
	for _, other := range m.remains {
		if other.zone == name && left != nil {
			pools := facts.Union([]string{left.pool.Name}, []string{other.pool.Name})
			return spec.Imported{}, fmt.Errorf("two zones of that name have left datasets, on %v; choose with pool in a spec for sledctl adopt -f", pools)
		} else if other.zone == name {
			left = other
		}
	}
	switch {
	case left == nil:
		return spec.Imported{}, errors.New("it is no longer on the host")
	case left.root != nil && !left.isDisposable():
		return spec.Imported{}, fmt.Errorf("its configuration is gone, so the brand of its root %s is unknown; give its spec to sledctl adopt -f", left.root.Name)
	}
	zone := spec.Zone{Name: name, Brand: brand.Default(true, true)}
	for _, volume := range left.volumes {
		if volume.Disk {
			return spec.Imported{}, fmt.Errorf("its configuration is gone, and with it the order of its disks, such as %s; give its spec to sledctl adopt -f", volume.Dataset)
		}
		zone.Data = append(zone.Data, spec.Data{Dataset: volume.Dataset})
	}
	imported := m.withRemains(spec.Imported{Zone: zone}, left)
	imported.Losses = append(imported.Losses, "Its configuration is gone: only its data is known")
	return imported, nil
}

// isDisposable reports whether the root is as it was cloned from a template. One that has since been adopted as kept has no digest.
func (r *remains) isDisposable() bool {
	stamp, _ := facts.StampOf(r.root)
	return stamp.Digest != "" && facts.SharedKindOf(r.root.Origin) == ledger.Template
}

// withRemains makes the datasets that were the zone's own its own again.
func (m Importer) withRemains(imported spec.Imported, left *remains) spec.Imported {
	zone := &imported.Zone
	for _, volume := range left.volumes {
		tree, _ := m.Host.Storage.Tree(volume.Pool)
		pool, unencrypted := "", !facts.Within(volume.Dataset, facts.Base(volume.Pool.Name, tree))
		if volume.Pool != left.pool {
			pool = volume.Pool.Name
		}
		if i := slices.IndexFunc(zone.Data, func(d spec.Data) bool { return d.Dataset == volume.Dataset }); i >= 0 {
			zone.Data[i] = spec.Data{Name: volume.Name, Mount: volume.Mount, Pool: pool, Unencrypted: unencrypted}
		} else if i := slices.IndexFunc(zone.Disks, func(d spec.Disk) bool { return d.Dataset == volume.Dataset }); i >= 0 {
			zone.Disks[i] = spec.Disk{Name: volume.Name, Pool: pool, SizeBytes: m.Host.Storage.Dataset(facts.VolumePlace(volume)).VolSize}
		}
	}
	configured := zone.Zonepath != ""
	if !configured || left.root != nil && facts.IsRootName(left.root.Name) && path.Base(left.root.Name) == zone.Name && zone.Installable() == nil {
		zone.Pool, zone.Zonepath = left.pool.Name, ""
	}
	lost := "services, provisioning, snapshots, labels, after, needs_time, on_boot, its set and the names of its NICs"
	if !configured || left.isDisposable() {
		zone.Root, lost = spec.Disposable, "images, "+lost
		if stamp, _ := facts.StampOf(left.root); stamp.Digest != facts.Hash() {
			zone.Images = []spec.Image{{Path: lostImage}}
			imported.Losses = append(imported.Losses, "It gets no new root until a spec with its images is launched with --replace")
		}
	} else {
		lost = "whether its root was disposable, " + lost
	}
	imported.Losses = slices.Insert(imported.Losses, 0, "Only the ledger that made it has "+lost)
	return imported
}

// IsStandIn reports whether a spec only holds the place of one that was lost.
func IsStandIn(zone spec.Zone) bool {
	return len(zone.Images) == 1 && zone.Images[0].Path == lostImage
}

// withDroppedVolumes adds the data that the record's former self still had, though its spec no longer used it.
func (s Survey) withDroppedVolumes(in ledger.Intent) ledger.Intent {
	for _, volume := range in.Volumes {
		tree, _ := s.Storage.Tree(volume.Pool)
		owner := facts.OwnerOf(s.Storage.Dataset(facts.VolumePlace(volume)))
		if volume.Attached || owner.IsZero() {
			continue
		}
		for _, d := range tree.Children(path.Dir(volume.Dataset)) {
			if _, has := facts.FindVolume(in, path.Base(d.Name)); !has && facts.OwnerOf(d) == owner {
				in.Volumes = append(slices.Clip(in.Volumes), volumeOf(volume.Pool, d))
			}
		}
	}
	return in
}

func volumeOf(pool ledger.Pool, d *zfsx.Dataset) ledger.Volume {
	volume := ledger.Volume{Name: path.Base(d.Name), Dataset: d.Name, Pool: pool, Disk: d.Type == zfsx.Volume}
	if path.IsAbs(d.Mountpoint) {
		volume.Mount = d.Mountpoint
	}
	return volume
}

// TakeOver plans the claim of the templates, images and parents of the other ledgers that lost picks.
func (s Survey) TakeOver(lost func(ledger.ID) bool) (chain step.Chain) {
	for pool, tree := range s.Storage.Trees {
		for _, d := range tree.All() {
			owner := facts.OwnerOf(d)
			shared := ledger.Shared{Dataset: d.Name, Kind: facts.SharedKindOf(d.Name), Pool: facts.Identify(pool)}
			if owner.Record != facts.SharedID || owner.Ledger == s.World.Ledger.ID || shared.Kind == "" || !lost(owner.Ledger) {
				continue
			}
			chain = append(chain, step.New(TakeShared, d.Name, func(ctx context.Context, h *step.Host) error {
				if err := h.Effects.Update(ctx, func(tx *ledger.Tx) error { tx.PutShared(shared); return nil }); err != nil {
					return err
				}
				return h.ZFS.Set(ctx, d.Name, zfsx.OwnerProperty, s.World.Tag(facts.SharedID, d.Name))
			}))
		}
	}
	return chain
}
