package observe

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/brand"
)

// Digests returns what a zone's layers hold now, and nil if one is missing or its brand has none.
// A sha256 is taken at its word, as by Image.
func (o *Observer) Digests(ctx context.Context, zone spec.Zone, since time.Time) (digests []string, err error) {
	if brand.Of(zone.Brand).Source != brand.Layers || zone.CloneOf != "" {
		return nil, nil
	}
	for _, image := range zone.Images {
		digest := image.SHA256
		if digest == "" {
			digest, err = o.digests.Get(ctx, image.Path, since)
		} else if image.Path != "" {
			_, err = os.Stat(image.Path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		digests = append(digests, digest)
	}
	return digests, nil
}

// Platform is the Image of a zone of this brand with no images of its own.
func (o *Observer) Platform(ctx context.Context, owner ledger.ID, name brand.Name, since time.Time) (facts.ImageID, error) {
	return o.Image(ctx, owner, spec.Zone{Brand: name}, since)
}

// ImageOf identifies what a new root of the record is to hold.
func (o *Observer) ImageOf(ctx context.Context, owner ledger.ID, in ledger.Intent, since time.Time) (facts.ImageID, error) {
	if !in.Pinned {
		return o.Image(ctx, owner, in.Spec, since)
	}
	platform, err := o.Platform(ctx, owner, in.Spec.Brand, since)
	image := platform.With(in.Digests)
	// A file that cannot be read is as good as gone: the template needs none.
	now, _ := o.Digests(ctx, in.Spec, since)
	image.Gone = facts.Hash(now...) != image.Digest
	return image, err
}

// RootDigests finds out what a disposable root was made from, for a record that does not say. It is nil if nothing shows that.
func (o *Observer) RootDigests(ctx context.Context, world facts.World, in ledger.Intent, since time.Time) ([]string, error) {
	storage, err := o.Storage(ctx, []string{in.Pool.Name}, since)
	root := storage.Dataset(facts.RootPlace(in))
	stamp, ready := facts.StampOf(root)
	if err != nil || !ready || !world.Owns(in.ID, root) || stamp.Epoch != in.Epoch || stamp.Digest == "" {
		return nil, cmp.Or(err, storage.Listings[in.Pool.Name].Err)
	}
	files, err := o.Digests(ctx, in.Spec, since)
	if err != nil || facts.Hash(files...) == stamp.Digest {
		return files, err
	}
	// Only in the boot that made the root is the platform sure to be its template's.
	template, cloned := strings.CutSuffix(root.Origin, facts.TemplateSnapshot)
	if !cloned || facts.SharedKindOf(template) != ledger.Template || stamp.Boot != world.Boot {
		return nil, nil
	}
	platform, err := o.Platform(ctx, world.Ledger.ID, in.Spec.Brand, since)
	if err != nil {
		return nil, err
	}
	return platform.InPlaceOfDigests(stamp, path.Base(template)), nil
}
