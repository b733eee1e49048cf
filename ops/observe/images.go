package observe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/meter"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

// ErrNoBaseline says that no image can be identified yet.
var ErrNoBaseline = errors.New("the brand has no baseline yet")

// hostDefaults has the time zone and locale, which an install copies into the root.
const hostDefaults = "/etc/default/init"

func absent(path string) (bool, error) {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return true, nil
	}
	return false, err
}

func (o *Observer) pathsOf(f *facts.Zone) (paths facts.HostPaths, err error) {
	for _, image := range f.Spec.Images {
		// With a sha256, its template can be found without it.
		if image.SHA256 != "" {
			continue
		}
		if missing, err := absent(image.Path); err != nil {
			return paths, err
		} else if missing {
			paths.Images = append(paths.Images, image.Path)
		}
	}
	paths.Mounts = map[string]facts.MountSource{}
	for _, source := range f.MountSources() {
		if paths.Mounts[source], err = examineSource(source); err != nil {
			return paths, err
		}
	}
	if root := f.Root(); root != nil && root.Mounted && f.Spec.Root == spec.Keep {
		file, err := FirstFile(filepath.Join(root.Mountpoint, "root"))
		if paths.EmptyRoot = file == ""; err != nil {
			return paths, err
		}
	}
	if f.Brand.Source == brand.Layers {
		_, found := zonex.FindBaseline(o.settings.BaselineDirs)
		paths.Baseline = !found
	}
	installed, err := o.host.Zones.HasBrand(f.Brand.Name)
	paths.Brand = !installed
	return paths, err
}

func examineSource(path string) (facts.MountSource, error) {
	if missing, err := absent(path); missing || err != nil {
		return facts.MountSource{Real: path, Missing: true}, err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return facts.MountSource{}, err
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return facts.MountSource{Real: resolved}, err
	}
	file, err := FirstFile(resolved)
	return facts.MountSource{Real: resolved, Empty: file == ""}, err
}

// Image identifies all that an install from layers reads. The ledger's id is in
// the key, so that a disk from another host brings no template that holds a name
// this host wants. An image with a sha256 is taken at its word; an install checks it.
func (o *Observer) Image(ctx context.Context, owner ledger.ID, zone spec.Zone, since time.Time) (facts.ImageID, error) {
	if brand.Of(zone.Brand).Source != brand.Layers || zone.CloneOf != "" {
		return facts.ImageID{}, nil
	}
	dir, found := zonex.FindBaseline(o.settings.BaselineDirs)
	if !found {
		return facts.ImageID{}, ErrNoBaseline
	}
	o.build.prefetch(time.Time{})
	var files []string
	for _, image := range zone.Images {
		files = append(files, image.Path)
	}
	for _, file := range zonex.BaselineFiles {
		files = append(files, filepath.Join(dir, file))
	}
	if missing, err := absent(hostDefaults); err != nil {
		return facts.ImageID{}, err
	} else if !missing {
		files = append(files, hostDefaults)
	}
	digests := make([]string, len(files))
	var group errgroup.Group
	for i, file := range files {
		if i < len(zone.Images) && zone.Images[i].SHA256 != "" {
			digests[i] = zone.Images[i].SHA256
			continue
		}
		group.Go(func() (err error) {
			digests[i], err = o.digests.Get(ctx, file, since)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return facts.ImageID{}, err
	}
	build, err := o.build.get(ctx, since)
	return facts.ImageID{Platform: append(digests[len(zone.Images):], build, string(owner))}.With(slices.Clip(digests[:len(zone.Images)])), err
}

func (o *Observer) imageFilesOf(ctx context.Context, f *facts.Zone) (map[spec.Image]facts.ImageFile, error) {
	files := map[spec.Image]facts.ImageFile{}
	for _, image := range f.DueImages() {
		var file facts.ImageFile
		var err error
		if file.Missing, err = absent(f.ImagePath(image)); err == nil && !file.Missing && image.SHA256 != "" {
			file.Digest, err = o.Digest(ctx, f.ImagePath(image))
		}
		if files[image] = file; err != nil {
			return nil, err
		}
	}
	return files, nil
}

// sourcesOf finds the zonepaths of the zones that these records are clones of, as far as their placement needs them.
func (o *Observer) sourcesOf(ctx context.Context, intents []ledger.Intent, since time.Time) (sources map[string]string, err error) {
	for _, in := range intents {
		if source := in.Spec.CloneOf; source != "" && facts.NeedsChoice(in) {
			zones, err := o.zones.get(ctx, since)
			if err != nil {
				return nil, err
			}
			sources = facts.With(sources, source, zones[source].Path)
		}
	}
	return sources, nil
}

// brandLogs returns the ends of the logs in which the brand says why a zone did not start.
func brandLogs(f *facts.Zone) (parts []string) {
	const tailBytes = 1024
	zonepath, err := os.OpenRoot(f.Zonepath())
	if errors.Is(err, fs.ErrNotExist) && f.Brand.Source == brand.Seed && f.Listed().State == zonex.Incomplete {
		return []string{"the installer destroyed the zonepath, with its log, and could not make it again: is the stream whole, or the snapshot on this pool?"}
	} else if err != nil {
		return nil
	}
	defer zonepath.Close()
	for _, log := range slices.Backward(f.Brand.Logs) {
		if tail, _ := evidence.ReadFrom(zonepath, log, 0, tailBytes, f.Secrets()...); len(tail.Text) > 0 {
			parts = append(parts, fmt.Sprintf("the end of %s:\n%s", filepath.Join(f.Zonepath(), log), bytes.TrimSpace(tail.Text)))
		}
	}
	return parts
}

// Digest returns a file's SHA-256, and tells how far the reading of a large one has come.
func (o *Observer) Digest(ctx context.Context, file string) (string, error) {
	return o.host.RunDir.Digest(ctx, file, o.progress("reading "+file))
}

// CheckImage objects to a layer that would not install.
func (o *Observer) CheckImage(ctx context.Context, file string) error {
	return zonex.CheckImage(file, func(image io.Reader, size int64) io.Reader {
		return meter.Reader(ctx, image, size, o.progress("checking "+file))
	})
}

func (o *Observer) progress(what string) func(done, total int64) {
	const large = 64 << 20
	return func(done, total int64) {
		if total >= large {
			o.tell(report.Event{Kind: report.Progressed, Text: what, Done: done, Total: total})
		}
	}
}
