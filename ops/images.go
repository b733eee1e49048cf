package ops

import (
	"context"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/brand"
)

// imagesOf returns the digests of the images that the zone's root was made from, if they are known, and whether
// it is disposable and the files hold others now. Each file is hashed once a boot, and again only when it has changed.
func imagesOf(ctx context.Context, s *engine.Session, f *facts.Zone) (digests []string, changed bool) {
	stamp, ready := facts.StampOf(f.Root())
	if ready && stamp.Digest == facts.Hash(f.Record.Digests...) {
		digests = f.Record.Digests
	}
	if !ready || f.Spec.Root != spec.Disposable {
		return digests, false
	}
	files, err := s.Look.Digests(ctx, f.Record.Spec, s.Began)
	if err != nil {
		s.Journal.Warn("whether an image has changed is unknown: %v", err)
	}
	if stamp.Digest == facts.Hash(files...) {
		digests = files
	}
	return digests, files != nil && plan.HasOldImage(f.World, f.Record, f.Storage, facts.ImageID{}.With(files))
}

func imageChanged(ctx context.Context, s *engine.Session, f *facts.Zone) bool {
	_, changed := imagesOf(ctx, s, f)
	return changed
}

// factsOfRoot reads the storage of a zone's pool, which the verb has listed before.
func factsOfRoot(ctx context.Context, s *engine.Session, world facts.World, record *ledger.Record) (f *facts.Zone, err error) {
	f = facts.New(world, record, facts.Mode{})
	f.Storage, err = s.Look.Storage(ctx, []string{record.Pool.Name}, s.Began)
	return f, err
}

// warnOfOldImages names the zones that a launch has left running on other images than their files hold, or on an outdated kept root.
func warnOfOldImages(ctx context.Context, s *engine.Session, result *report.Result, d *facts.Draft) {
	for _, zone := range result.Zones {
		record, old := d.Record(zone.Name), d.Before.Records[zone.Name]
		if zone.State != facts.Running || old == nil || old.Epoch != record.Epoch || plan.AwaitsTurn(d.World.Ledger, record) ||
			brand.Of(record.Spec.Brand).Source != brand.Layers {
			continue
		}
		switch f, err := factsOfRoot(ctx, s, d.World, record); {
		case err != nil:
		case record.Spec.Root == spec.Keep:
			if s.Judge.Gather(ctx, f, facts.Build, s.Began); resource.OutdatedRoot(f) != "" {
				s.Journal.Warn("%s", resource.OutdatedRoot(f))
			}
		case !imageChanged(ctx, s, f):
		case record.Pinned:
			s.Journal.Warn("%s is held to the images that it was rolled back to; --replace uses what the files hold now", zone.Name)
		default:
			s.Journal.Warn("%s runs on images that have changed since it started; --replace uses them now, and a reboot will", zone.Name)
		}
	}
}

// checkNextImages tells of the zones that the next boot would make from other contents, and fails those whose images would not install.
func checkNextImages(ctx context.Context, s *engine.Session, result *report.Result) error {
	world, err := s.World(ctx)
	if err != nil {
		return err
	}
	checked := map[string]error{}
	for i, zone := range result.Zones {
		record := world.Ledger.Records[zone.Name]
		if record == nil || zone.Want != ledger.Running || record.Pinned || record.Spec.Root != spec.Disposable || brand.Of(record.Spec.Brand).Source != brand.Layers {
			continue
		}
		f, err := factsOfRoot(ctx, s, world, record)
		if err != nil {
			return unknown(err)
		}
		if zone.Outcome != report.Done {
			continue
		}
		if result.Zones[i].ImageChanged = imageChanged(ctx, s, f); result.Zones[i].ImageChanged {
			s.Journal.Warn("%s: the next boot would use other contents of %s than it runs on now", record.Spec.Name, strings.Join(record.Spec.ImagePaths(), ", "))
		} else if _, installed := facts.StampOf(f.Root()); installed {
			continue
		}
		for _, image := range record.Spec.ImagePaths() {
			if _, done := checked[image]; !done {
				checked[image] = s.Look.CheckImage(ctx, image)
			}
			if err := checked[image]; err != nil {
				z := &result.Zones[i]
				z.State, z.Outcome, z.Reason, z.Steps = facts.Failed, report.Failed, "the next boot could not install it: "+facts.OneLine(err.Error()), nil
				z.Advice = "put a whole image there"
			}
		}
	}
	result.RankSets()
	return nil
}
