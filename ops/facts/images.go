package facts

import (
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// These forms are stored on hosts.
const (
	// Unfilled is the sledctl:ready of a disk whose image is not wholly written. Any other disk may hold data.
	Unfilled = "unfilled"

	imageParent = "image"
	imageFile   = "file"
	imageDigits = 32
)

// templateMark starts what a revision has in place of digests that were never recorded, and whose files are overwritten.
const templateMark = "template:"

// InPlaceOfDigests stands for the images of a root that was cloned, on this platform, from the template with that key.
func (id ImageID) InPlaceOfDigests(stamp Stamp, key string) []string {
	return []string{templateMark + stamp.Digest + ":" + Hash(id.Platform...) + ":" + key}
}

// AreDigests tells those of files from InPlaceOfDigests.
func AreDigests(digests []string) bool {
	return len(digests) != 1 || !strings.HasPrefix(digests[0], templateMark)
}

// With identifies an install of images with these digests on the same platform.
func (id ImageID) With(digests []string) ImageID {
	with := ImageID{Digests: digests, Digest: Hash(digests...), Key: Hash(slices.Concat(digests, id.Platform)...), Platform: id.Platform}
	if !AreDigests(digests) {
		var rest string
		with.Digest, rest, _ = strings.Cut(strings.TrimPrefix(digests[0], templateMark), ":")
		if key, samePlatform := strings.CutPrefix(rest, Hash(id.Platform...)+":"); samePlatform {
			with.Key = key
		}
	}
	return with
}

// ImageFile is what the host has at an image's path. Digest is read only where the spec has a sha256.
type ImageFile struct {
	Missing bool
	Digest  string
}

// ImageKey is the last part of the name of the dataset that keeps an image from a URL.
func ImageKey(image spec.Image) string { return image.SHA256[:min(len(image.SHA256), imageDigits)] }

// ImagePlace is where the record's pool keeps an image from a URL.
func (f *Zone) ImagePlace(image spec.Image) Place {
	tree, _ := f.Storage.Tree(f.Record.Pool)
	return Place{f.Record.Pool, path.Join(Base(f.Record.Pool.Name, tree), imageParent, ImageKey(image))}
}

// ImagePath is the file that holds an image, or will once it is fetched.
func (f *Zone) ImagePath(image spec.Image) string {
	if image.URL == "" {
		return image.Path
	}
	return path.Join(f.Storage.Mountpoint(f.ImagePlace(image)), imageFile)
}

// ImagesOf lists the images of a spec's root and of its disks.
func ImagesOf(zone spec.Zone) []spec.Image {
	images := slices.Clone(zone.Images)
	for _, disk := range zone.Disks {
		images = append(images, disk.Image)
	}
	return Without(images, spec.Image{})
}

// DueImages are those that a start may read: the root's, and those of the disks that are still to be filled.
func (f *Zone) DueImages() []spec.Image {
	images := slices.Clone(f.Spec.Images)
	for _, disk := range f.Spec.Disks {
		volume, _ := FindVolume(f.Record.Intent, disk.Name)
		if held := f.Held(VolumePlace(volume)); held == nil || IsUnfilled(held) {
			images = append(images, disk.Image)
		}
	}
	return Without(images, spec.Image{})
}

// IsUnfilled reports whether a dataset is a disk whose filling was cut short.
func IsUnfilled(dataset *zfsx.Dataset) bool {
	return dataset != nil && dataset.Type == zfsx.Volume && dataset.Ready.Local && dataset.Ready.Value == Unfilled
}

// NeedsImage reports whether the record's spec, or the one before it, has the image with that key from a URL.
func NeedsImage(record *ledger.Record, key string) bool {
	images := ImagesOf(record.Spec)
	if n := len(record.Earlier); n > 0 {
		images = append(images, ImagesOf(record.Earlier[n-1].Spec)...)
	}
	return record.Want != ledger.Removed && slices.ContainsFunc(images, func(i spec.Image) bool { return i.URL != "" && ImageKey(i) == key })
}
