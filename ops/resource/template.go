package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// The steps for a template, which is installed in a scratch zone that never boots.
const (
	InstallTemplate step.Kind = "install template"
	ClearTemplate   step.Kind = "clear the unfinished template"
	DeleteScratch   step.Kind = "delete the scratch zone"
)

var template = Resource{Up: templateUp}

func templateOf(f *facts.Zone) ledger.Shared {
	tree, _ := f.Storage.Tree(f.Record.Pool)
	return facts.TemplateOn(f.Record.Pool, tree, f.Image.Key)
}

func templateUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if fateOf(f) != makeRoot || !f.World.UsesTemplate(f.Spec) {
		return nil
	}
	shared := templateOf(f)
	at := facts.Place{Pool: shared.Pool, Dataset: shared.Dataset}
	tree, _ := f.Storage.Tree(at.Pool)
	if f.World.TemplateReady(tree, at.Dataset) {
		return nil
	}
	if o := cmp.Or(mountable(f, at), writable(f, p, at.Parent())); o != nil {
		return o
	}
	makeParents(f, p, at.Parent())
	add := func(s step.Step) { p.Append(step.Template, s.Under(step.DatasetLock(at.Dataset))) }
	if _, there := f.Zones[shared.Zone]; there {
		add(DeleteScratchStep(f.World, shared))
	}
	if dataset := f.Storage.Dataset(at); dataset != nil {
		if !f.World.Owns(facts.SharedID, dataset) {
			return facts.Conflict("dataset", at.Dataset)
		}
		add(step.New(ClearTemplate, at.Dataset, func(ctx context.Context, h *step.Host) error {
			snapshots, err := h.Look.Snapshots(ctx, []*zfsx.Dataset{dataset})
			if err != nil {
				return err
			}
			users, err := h.Look.Users(ctx, f.World, time.Now())
			if err != nil {
				return err
			}
			users = slices.DeleteFunc(users, func(use facts.Use) bool { return use.Zone == shared.Zone })
			if why := cmp.Or(Inhabited(tree, dataset, users, nil), Pinned(tree, snapshots, dataset)); why != "" {
				return errors.New(why)
			}
			return DestroyStep(tree, snapshots, dataset).Do(ctx, h)
		}))
	}
	add(step.New(InstallTemplate, at.Dataset, func(ctx context.Context, h *step.Host) error {
		err := installTemplate(ctx, h, f, shared)
		if err != nil && !step.MayLiveOn(ctx, err) {
			// Its dataset stays for inspection. A scratch zone that stays too is swept later.
			_ = DeleteScratchStep(f.World, shared).Do(ctx, h)
		}
		return err
	}))
	return nil
}

// cloneTemplate makes the root. Listings leave snapshots out, so only this shows that someone has destroyed
// the template's; it then loses its mark, and is installed again.
func cloneTemplate(f *facts.Zone, properties map[string]string) step.Step {
	name := templateOf(f).Dataset
	return step.New(CloneRoot, f.Record.Root, func(ctx context.Context, h *step.Host) error {
		err := h.ZFS.Clone(ctx, name+facts.TemplateSnapshot, f.Record.Root, properties)
		if !errors.Is(err, zfsx.ErrNotFound) {
			return err
		}
		snapshots, unknown := h.ZFS.Snapshots(ctx, []string{name})
		if unknown == nil && !slices.ContainsFunc(snapshots, func(s *zfsx.Dataset) bool { return s.Name == name+facts.TemplateSnapshot }) {
			return errors.Join(err, h.ZFS.Inherit(ctx, name, zfsx.ReadyProperty))
		}
		return err
	})
}

// DeleteScratchStep deletes a template's zone, if it is there and its attr confirms it.
func DeleteScratchStep(world facts.World, shared ledger.Shared) step.Step {
	return step.New(DeleteScratch, shared.Zone, func(ctx context.Context, h *step.Host) error {
		switch config, err := h.Look.Config(ctx, shared.Zone); {
		case err != nil || config.IsZero():
			return err
		case config.Attr(zonex.OwnerAttr) != world.Tag(facts.SharedID, shared.Zone):
			return fmt.Errorf("zone %s exists and does not carry this ledger's tag", shared.Zone)
		}
		return h.Zones.Delete(ctx, shared.Zone)
	}).Under(step.DatasetLock(shared.Dataset))
}

func installTemplate(ctx context.Context, h *step.Host, f *facts.Zone, shared ledger.Shared) error {
	at := facts.Place{Pool: shared.Pool, Dataset: shared.Dataset}
	config := zonecfg.Config{Properties: map[string]string{
		"zonepath": f.Storage.Mountpoint(at), "brand": string(f.Brand.Name), "autoboot": "false", "ip-type": "exclusive",
	}}.WithAttr(zonex.OwnerAttr, f.World.Tag(facts.SharedID, shared.Zone))
	if err := recordShared(ctx, h, shared); err != nil {
		return err
	}
	var before, after errgroup.Group
	before.Go(func() error { return h.ZFS.Create(ctx, at.Dataset, f.World.Tagged(facts.SharedID, at.Dataset)) })
	before.Go(func() error { return h.Zones.CreateConfig(ctx, shared.Zone, config) })
	if err := before.Wait(); err != nil {
		return err
	}
	if err := install(ctx, h, f, shared.Zone, at); err != nil {
		return err
	}
	after.Go(func() error { return h.ZFS.Snapshot(ctx, at.Dataset+facts.TemplateSnapshot) })
	after.Go(func() error { return h.Zones.Delete(ctx, shared.Zone) })
	after.Go(func() error {
		// An image that changed during the install must not be served under the old key.
		if image, err := h.Look.Image(ctx, f.World.Ledger.ID, f.Spec, time.Now()); err != nil || image.Key != f.Image.Key {
			return step.ErrStale
		}
		return nil
	})
	if err := after.Wait(); err != nil {
		return err
	}
	return h.ZFS.Set(ctx, at.Dataset, zfsx.ReadyProperty, facts.Stamp{Boot: f.World.Boot, Digest: f.Image.Digest}.String())
}
