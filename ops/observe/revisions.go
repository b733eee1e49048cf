package observe

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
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
	image.Gone = !slices.Equal(now, in.Digests)
	return image, err
}
