package resource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/internal/fetch"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
)

// FetchImage downloads an image into a dataset of its own.
const FetchImage step.Kind = "fetch an image into"

// images are the files that the steps planned so far will read. A root that is cloned from a template needs none.
var images = Resource{Up: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	due := f.DueImages()
	reads := func(s step.Step) bool { return s.Kind == Install || s.Kind == InstallTemplate || s.Kind == FillDisk }
	if len(due) == 0 || !slices.ContainsFunc(p.Stages().Steps(), reads) {
		return nil
	}
	if o := f.Ask(facts.ImageFiles); o != nil {
		return o
	}
	for _, image := range due {
		if o := imageAtHand(f, p, image); o != nil {
			return o
		}
		p.Meet(facts.NeedImage, imageName(image))
	}
	return nil
}}

func imageAtHand(f *facts.Zone, p *step.Plan, image spec.Image) *facts.Obstacle {
	switch file := f.ImageFiles[image]; {
	case image.URL != "":
		return fetched(f, p, image)
	case file.Missing:
		return missingImage(image.Path)
	case file.Digest != image.SHA256:
		return facts.Refuse("%v", differs(image, file.Digest)).Advise("put the right file there, or launch a spec with that sha256")
	}
	return nil
}

func missingImage(path string) *facts.Obstacle {
	return facts.Wait(facts.NeedImage, facts.Paths|facts.Image|facts.ImageFiles, "image %s does not exist", path).
		Advise("put it back, or launch a spec with its new path and --replace")
}

func differs(image spec.Image, digest string) error {
	return fmt.Errorf("image %s has the sha256 %s, not the spec's %s", image.Path, digest, image.SHA256)
}

// imageName leaves out a URL's query, which may be a credential.
func imageName(image spec.Image) string {
	address, _, _ := strings.Cut(image.URL, "?")
	return cmp.Or(image.Path, address)
}

// fetched plans the download of an image that the pool lacks, or holds damaged.
func fetched(f *facts.Zone, p *step.Plan, image spec.Image) *facts.Obstacle {
	at := f.ImagePlace(image)
	dataset := f.Storage.Dataset(at)
	if dataset != nil && !f.World.Owns(facts.SharedID, dataset) {
		return facts.Conflict("dataset", at.Dataset)
	} else if f.ImageFiles[image].Digest == image.SHA256 {
		return nil
	}
	if o := cmp.Or(mountable(f, at), writable(f, p, at)); o != nil {
		return o
	}
	makeParents(f, p, at.Parent())
	p.Then(step.Fetch, at.Dataset, step.New(FetchImage, at.Dataset, func(ctx context.Context, h *step.Host) error {
		err := recordShared(ctx, h, ledger.Shared{Dataset: at.Dataset, Kind: ledger.Image, Pool: at.Pool})
		if err == nil && dataset == nil {
			err = h.ZFS.Create(ctx, at.Dataset, f.World.Tagged(facts.SharedID, at.Dataset))
		}
		if err != nil {
			return err
		}
		return h.Effects.Local(func() error { return download(ctx, h, f, image) })
	}).Under(step.DatasetLock(at.Dataset)).Meeting(facts.NeedImage, "check the network, and http_proxy or https_proxy; sledctl tries again"))
	return nil
}

func download(ctx context.Context, h *step.Host, f *facts.Zone, image spec.Image) error {
	if err := backedNow(ctx, h, f, f.ImagePlace(image)); err != nil {
		return err
	}
	err := transfer(ctx, h, f, "fetching "+path.Base(imageName(image)), func(ctx context.Context, progress func(done, total int64)) error {
		return fetch.Get(ctx, image.URL, image.SHA256, f.ImagePath(image), progress)
	})
	if errors.Is(err, fetch.ErrUnreachable) || ctx.Err() != nil {
		return err
	}
	return step.Mark(err, step.ErrCertain)
}

// transfer shows how far a long copy has come, and ends it if another command changes the zone's intent.
func transfer(ctx context.Context, h *step.Host, f *facts.Zone, text string, move func(context.Context, func(done, total int64)) error) error {
	const stride = 1 << 20
	told := int64(-stride)
	overtaken := func(_ facts.World, now *ledger.Record) bool {
		return now.Want != f.Record.Want || now.Revision != f.Record.Revision
	}
	return unless(ctx, h, f, overtaken, step.ErrStale, func(ctx context.Context) error {
		return move(ctx, func(done, total int64) {
			if done-told >= stride || done == total {
				told = done
				h.Effects.Tell(report.Event{Kind: report.Progressed, Zone: f.Name(), Text: text, Done: done, Total: max(total, 0)})
			}
		})
	})
}

// unchanged objects if a file with a sha256 was changed while it was being read. The digest of one that was not is remembered.
func unchanged(ctx context.Context, h *step.Host, images ...spec.Image) error {
	return h.Effects.Local(func() error {
		for _, image := range images {
			if image.Path == "" || image.SHA256 == "" {
				continue
			}
			if digest, err := h.Look.Digest(ctx, image.Path); err != nil {
				return err
			} else if digest != image.SHA256 {
				return differs(image, digest)
			}
		}
		return nil
	})
}
