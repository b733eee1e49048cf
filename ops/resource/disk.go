package resource

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"

	"github.com/sledctl/sledctl/internal/fetch"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps for a VM's zvols.
const (
	CreateDisk step.Kind = "create disk"
	FillDisk   step.Kind = "fill disk"
	GrowDisk   step.Kind = "grow disk"
)

// disks are kept like data, which makes their parent, records them and purges them.
var disks = Resource{
	Up:   func(f *facts.Zone, p *step.Plan) *facts.Obstacle { return eachDisk(f, p, diskUp) },
	Live: func(f *facts.Zone, p *step.Plan) *facts.Obstacle { return eachDisk(f, p, diskLive) },
}

// eachDisk plans the record's own disks, and checks those that are attached.
func eachDisk(f *facts.Zone, p *step.Plan, plan func(*facts.Zone, *step.Plan, spec.Disk, facts.Place) *facts.Obstacle) *facts.Obstacle {
	for _, disk := range f.Spec.Disks {
		volume, _ := facts.FindVolume(f.Record.Intent, disk.Name)
		at := facts.VolumePlace(volume)
		if dataset := f.Storage.Dataset(at); dataset != nil && dataset.Type != zfsx.Volume {
			return facts.Refuse("%s is a %s, so it cannot be the disk %s", at.Dataset, dataset.Type, disk.Name).Advise("name a zvol; zfs list -t volume")
		} else if volume.Attached && facts.IsUnfilled(dataset) {
			return facts.Refuse("%s holds only part of the image that it was being filled from", at.Dataset)
		} else if volume.Attached {
			continue
		}
		if o := plan(f, p, disk, at); o != nil {
			return o
		}
	}
	return nil
}

func diskUp(f *facts.Zone, p *step.Plan, disk spec.Disk, at facts.Place) *facts.Obstacle {
	then := func(s step.Step) { p.Then(step.Early, at.Parent().Dataset, s) }
	switch held := f.Held(at); {
	case facts.IsUnfilled(held):
		// A copy passes over zeros, so it needs a new zvol.
		inhabited, pinned, o := blockers(f, at, held)
		if why := cmp.Or(inhabited, pinned); why != "" {
			return facts.Refuse("%s is half-written and cannot be made again: %s", held.Name, why).Advise("remove that blocker, then: sledctl launch %s", f.Name())
		} else if o != nil {
			return o
		}
		then(DestroyStep(nil, f.Snapshots, held))
	case held != nil:
		if held.VolSize < disk.SizeBytes {
			then(grow(disk, at))
		}
		return nil
	}
	properties := f.Tagged(at.Dataset)
	maps.Copy(properties, disk.Properties)
	hasImage := disk.Image != spec.Image{}
	if hasImage {
		properties[zfsx.ReadyProperty] = facts.Unfilled
		delete(properties, "readonly")
	}
	then(step.New(CreateDisk, at.Dataset, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.CreateVolume(ctx, at.Dataset, disk.SizeBytes, properties)
	}))
	if hasImage {
		then(step.New(FillDisk, at.Dataset, func(ctx context.Context, h *step.Host) error { return fill(ctx, h, f, disk, at.Dataset) }))
	}
	return nil
}

func fill(ctx context.Context, h *step.Host, f *facts.Zone, disk spec.Disk, volume string) error {
	err := h.Effects.Local(func() error {
		return transfer(ctx, h, f, "writing "+path.Base(imageName(disk.Image)), func(ctx context.Context, progress func(done, total int64)) error {
			return fetch.WriteDisk(ctx, f.ImagePath(disk.Image), h.Zones.ZvolPath(volume), progress)
		})
	})
	if err == nil {
		err = unchanged(ctx, h, disk.Image)
	}
	if readonly, given := disk.Properties["readonly"]; given && err == nil {
		err = h.ZFS.Set(ctx, volume, "readonly", readonly)
	}
	if err != nil {
		return err
	}
	return h.ZFS.Set(ctx, volume, zfsx.ReadyProperty, f.Stamp().String())
}

func diskLive(f *facts.Zone, p *step.Plan, disk spec.Disk, at facts.Place) *facts.Obstacle {
	if held := f.Held(at); held != nil && held.VolSize < disk.SizeBytes && f.Mode.Actor != facts.Dependent {
		p.Differs("%s is smaller than the spec's size", at.Dataset)
		p.Add(step.Tune, grow(disk, at))
	}
	return nil
}

func grow(disk spec.Disk, at facts.Place) step.Step {
	return step.New(GrowDisk, at.Dataset, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.Set(ctx, at.Dataset, "volsize", fmt.Sprint(disk.SizeBytes))
	})
}
