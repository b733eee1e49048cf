package resource

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// The steps for a root that is a clone of another zone's. sledctl takes the snapshot itself, so that it can tell it from others.
const (
	TakeOrigin step.Kind = "take the snapshot"
	CloneZone  step.Kind = "clone"
	DropOrigin step.Kind = "destroy the snapshot"
)

// cloneSource finds the dataset of the zonepath of the zone that clone_of names, once that can be cloned.
func cloneSource(f *facts.Zone) (*zfsx.Dataset, *facts.Obstacle) {
	const watch = facts.Zones | facts.Storage
	name := f.Spec.CloneOf
	source, exists := f.Zones[name]
	tree, _ := f.Storage.Tree(f.Record.Pool)
	switch dataset := tree.Holder(source.Path); {
	case !exists:
		return nil, facts.NoSource(name)
	case source.State != zonex.Unreadable && source.Brand != string(f.Brand.Name):
		return nil, facts.Refuse("%s, which it is a clone of, has the brand %s, not %s", name, source.Brand, f.Brand.Name).Advise("give the spec brand: %s", source.Brand)
	case source.State.InKernel() && f.World.Ledger.Records[name] != nil:
		return nil, facts.Wait(facts.NeedSource, watch, "%s, which it is a clone of, is %s", name, source.State).Advise("sledctl stop %s", name)
	case source.State.InKernel():
		return nil, facts.Wait(facts.NeedSource, watch, "%s, which it is a clone of, is %s", name, source.State).Advise("zoneadm -z %s shutdown", name)
	case source.State != zonex.Installed:
		return nil, facts.Wait(facts.NeedSource, watch, "%s, which it is a clone of, is %s and not installed", name, source.State)
	case dataset == nil || dataset.Mountpoint != source.Path:
		return nil, facts.Refuse("a clone lies on the pool of its source, and the zonepath of %s is not a dataset on %s", name, f.Record.Pool.Name).
			Advise("name the pool of %s in the spec", source.Path)
	default:
		return dataset, nil
	}
}

func cloneRoot(f *facts.Zone, p *step.Plan, properties map[string]string) *facts.Obstacle {
	source, o := cloneSource(f)
	if o != nil {
		return o
	}
	p.Meet(facts.NeedSource, f.Spec.CloneOf)
	origin := f.NewOrigin(source.Name)
	snapshots := []string{origin.Dataset}
	if f.Brand.BootEnvironments {
		if snapshots, o = environmentSnapshots(f, origin); o != nil {
			return o
		}
	}
	// The source's lock keeps sledctl from starting it meanwhile.
	lock := facts.ZoneLock(f.Spec.CloneOf)
	p.Then(step.Make, rootChain, step.New(TakeOrigin, origin.Dataset, func(ctx context.Context, h *step.Host) error {
		if err := recordShared(ctx, h, origin); err != nil {
			return err
		}
		return h.ZFS.SnapshotAll(ctx, snapshots, nil)
	}).Under(lock))
	if f.Brand.BootEnvironments {
		p.Then(step.Make, rootChain, create(f.Record.Root, properties))
		p.Append(step.Install, step.New(CloneZone, f.Spec.CloneOf, func(ctx context.Context, h *step.Host) error {
			if err := prepareZonepath(ctx, h, f, facts.RootPlace(f.Record.Intent)); err != nil {
				return err
			}
			return h.Zones.Clone(ctx, f.Name(), f.Spec.CloneOf, facts.OriginSuffix(origin))
		}).Under(lock))
		return nil
	}
	// For a brand with no clone hook this is all that zoneadm would do, but it would leave the dataset untagged.
	p.Then(step.Make, rootChain, step.New(CloneRoot, f.Record.Root, func(ctx context.Context, h *step.Host) error {
		return h.ZFS.Clone(ctx, origin.Dataset, f.Record.Root, properties)
	}))
	p.Append(step.Install, attachAsIs(f))
	return nil
}

// environmentSnapshots names those of the source's root in the host's boot environment, and of all below that.
func environmentSnapshots(f *facts.Zone, origin ledger.Shared) (snapshots []string, o *facts.Obstacle) {
	if o := f.Ask(facts.BootEnvironment); o != nil {
		return nil, o
	}
	active := activeEnvironment(f, facts.SourceOf(origin).Name)
	if active == nil || f.BootEnvironment != "" && active.ParentBE.Value != f.BootEnvironment {
		return nil, facts.Wait(facts.NeedSource, facts.Storage, "%s, which it is a clone of, has no root in the host's boot environment", f.Spec.CloneOf).
			Advise("zfs get -r %s %s", zfsx.ParentBEProperty, path.Join(facts.SourceOf(origin).Name, "ROOT"))
	}
	tree, _ := f.Storage.Tree(f.Record.Pool)
	for _, dataset := range append(tree.Below(active.Name), active) {
		snapshots = append(snapshots, dataset.Name+facts.OriginSuffix(origin))
	}
	return snapshots, nil
}

// dropOrigins follows the end of the record's root.
func dropOrigins(f *facts.Zone, p *step.Plan, phase step.Phase) {
	for _, origin := range f.Origins() {
		p.Then(phase, rootChain, DropOriginStep(origin))
	}
}

// origins are left to gc unless their root is gone by the end of this cleanup.
var origins = Resource{Down: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	_, away := f.Storage.Tree(f.Record.Pool)
	if away != nil || facts.Freed(f.Record) && f.Record.Want != ledger.Removed || len(f.Origins()) == 0 {
		return nil
	}
	if f.Root() == nil || p.Stages().Has(step.Step{Kind: Destroy, Target: f.Record.Root}) {
		dropOrigins(f, p, step.PurgeParents)
	}
	return nil
}}

// DropOriginStep destroys an origin's snapshots and forgets it. One that has a hold or a clone stays recorded, for gc.
func DropOriginStep(origin ledger.Shared) step.Step {
	return step.New(DropOrigin, origin.Dataset, func(ctx context.Context, h *step.Host) error {
		snapshots, err := h.Look.Snapshots(ctx, []*zfsx.Dataset{facts.SourceOf(origin)})
		if err != nil {
			return err
		}
		for _, snapshot := range SnapshotsOf(origin, snapshots) {
			if snapshot.Holds > 0 {
				err = errors.New("it has a hold")
			} else if err = h.ZFS.Destroy(ctx, snapshot.Name, false); !errors.Is(err, zfsx.ErrHasClones) && err != nil {
				return err
			}
			if err != nil {
				h.Warn(fmt.Sprintf("the snapshot %s is left for sledctl gc: %s", snapshot.Name, facts.OneLine(err.Error())))
				return nil
			}
		}
		return h.Effects.Update(ctx, func(tx *ledger.Tx) error {
			tx.DropShared(origin.Dataset)
			return nil
		})
	})
}

// SnapshotsOf picks those that are an origin's.
func SnapshotsOf(origin ledger.Shared, snapshots []*zfsx.Dataset) []*zfsx.Dataset {
	return slices.DeleteFunc(slices.Clone(snapshots), func(s *zfsx.Dataset) bool { return !strings.HasSuffix(s.Name, facts.OriginSuffix(origin)) })
}
