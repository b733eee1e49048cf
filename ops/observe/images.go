package observe

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

var errNoBaseline = errors.New("the omicron1 brand has no baseline yet")

// hostDefaults has the time zone and locale, which an install copies into the root.
const hostDefaults = "/etc/default/init"

func absent(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (o *Observer) missingFiles(zone spec.Zone) plan.MissingFiles {
	var missing plan.MissingFiles
	for _, image := range zone.ImagePaths() {
		if absent(image) {
			missing.Images = append(missing.Images, image)
		}
	}
	for _, mount := range zone.Mounts {
		if absent(mount.Source) {
			missing.Mounts = append(missing.Mounts, mount.Source)
		}
	}
	_, found := zonex.FindBaseline(o.settings.BaselineDirs)
	missing.Baseline = !found
	return missing
}

// Image identifies all that an omicron1 install of the zone reads. The ledger's
// id is in the key, so that a disk from another host brings no template that
// holds a name this host wants.
func (o *Observer) Image(ctx context.Context, owner ledger.ID, zone spec.Zone, since time.Time) (plan.ImageID, error) {
	if zone.Brand != "omicron1" {
		return plan.ImageID{}, nil
	}
	dir, found := zonex.FindBaseline(o.settings.BaselineDirs)
	if !found {
		return plan.ImageID{}, errNoBaseline
	}
	o.build.prefetch(since)
	files := slices.Clone(zone.ImagePaths())
	for _, file := range zonex.BaselineFiles {
		files = append(files, filepath.Join(dir, file))
	}
	if !absent(hostDefaults) {
		files = append(files, hostDefaults)
	}
	digests := make([]string, len(files))
	var group errgroup.Group
	for i, file := range files {
		group.Go(func() (err error) {
			digests[i], err = o.RunDir.Digest(ctx, file, nil)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return plan.ImageID{}, err
	}
	build, err := o.build.get(ctx, since)
	return plan.ImageID{
		Digest: plan.Hash(digests[:len(zone.ImagePaths())]...),
		Key:    plan.Hash(append(digests, build, string(owner))...),
	}, err
}
