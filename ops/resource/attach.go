package resource

import (
	"context"
	"path"
	"slices"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

// The steps that put a zone around a root that is there.
const (
	Attach          step.Kind = "attach"
	Detach          step.Kind = "detach"
	AttachUpdating  step.Kind = "attach and update"
	JoinEnvironment step.Kind = "give the host's boot environment to"
)

// updating is the sledctl:ready of a root that has the host's boot environment, and not yet its packages.
const updating = "updating"

func attachAsIs(f *facts.Zone) step.Step {
	return step.New(Attach, "", func(ctx context.Context, h *step.Host) error { return h.Zones.Attach(ctx, f.Name()) })
}

// attach takes the zone to installed. A root with boot environments has to be of
// the host's: if not it cannot boot, and it breaks the host's beadm create.
func attach(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	installed := staysInstalled(f)
	if !f.Brand.BootEnvironments {
		if !installed && f.Paths.EmptyRoot && !f.Brand.NestedRoot {
			return lost(f, path.Join(f.Zonepath(), "root"))
		} else if !installed {
			p.Add(step.Install, attachAsIs(f))
		}
		return nil
	}
	if o := f.Ask(facts.BootEnvironment); o != nil {
		return o
	}
	active := activeEnvironment(f, f.Record.Root)
	if active == nil {
		return lost(f, path.Join(f.Record.Root, "ROOT"))
	}
	update := step.New(AttachUpdating, "", func(ctx context.Context, h *step.Host) error {
		if err := h.Zones.AttachUpdating(ctx, f.Name()); err != nil {
			return err
		}
		return h.ZFS.Inherit(ctx, active.Name, zfsx.ReadyProperty)
	})
	if detached := !active.Zoned && path.IsAbs(active.Mountpoint); detached && !installed {
		if facts.NeedsMount(active) {
			p.Append(step.Install, step.New(Mount, active.Name, func(ctx context.Context, h *step.Host) error { return h.ZFS.Mount(ctx, active.Name) }))
		}
		p.Append(step.Install, update)
		return nil
	}
	foreign := f.BootEnvironment != "" && active.ParentBE.Value != f.BootEnvironment || active.Ready.Value == updating
	if foreign {
		p.Append(step.Install, step.New(JoinEnvironment, active.Name, func(ctx context.Context, h *step.Host) error {
			if err := h.ZFS.Set(ctx, active.Name, zfsx.ReadyProperty, updating); err != nil {
				return err
			}
			return h.ZFS.Set(ctx, active.Name, zfsx.ParentBEProperty, f.BootEnvironment)
		}))
	}
	if !installed {
		p.Append(step.Install, attachAsIs(f))
	}
	if foreign {
		p.Append(step.Install, step.New(Detach, "", func(ctx context.Context, h *step.Host) error { return h.Zones.Detach(ctx, f.Name()) }))
		p.Append(step.Install, update)
	}
	return nil
}

// activeEnvironment is the root of the host's boot environment, or else the newest of another's.
func activeEnvironment(f *facts.Zone, zonepathDataset string) *zfsx.Dataset {
	tree, _ := f.Storage.Tree(f.Record.Pool)
	roots := slices.DeleteFunc(slices.Clone(tree.Children(path.Join(zonepathDataset, "ROOT"))), func(d *zfsx.Dataset) bool {
		return d.ActiveBE.Value != "on"
	})
	if i := slices.IndexFunc(roots, func(d *zfsx.Dataset) bool { return d.ParentBE.Value == f.BootEnvironment }); i >= 0 {
		return roots[i]
	} else if len(roots) == 0 {
		return nil
	}
	return slices.MaxFunc(roots, func(a, b *zfsx.Dataset) int { return a.Created.Compare(b.Created) })
}
