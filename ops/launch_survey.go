package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

// launchSurvey is what a launch reads of the host before it records anything.
type launchSurvey struct {
	storage facts.Pools
	zones   map[string]zonex.Zone
	// keys has the template of each zone whose placement depends on it.
	keys map[string]string
	// files has the digests of each zone's or set's images, where the launch may record them.
	files map[string][]string
	// roots has those of the images that each zone's root was made from, where its record has none.
	roots    map[string][]string
	lastSeen map[string]facts.Verified
}

// surveyFor reads, side by side, only what this launch depends on. What a new zone needs and cannot
// be read now is left to the planner, which makes a wait of it. What --replace compares must be known.
func (e *Engine) surveyFor(ctx context.Context, s *engine.Session, l *launching, preview *facts.Draft, since time.Time) (launchSurvey, error) {
	survey := launchSurvey{keys: map[string]string{}, files: map[string][]string{}, roots: map[string][]string{}, lastSeen: map[string]facts.Verified{}}
	var open, compared, hashed, unrecorded []ledger.Intent
	newImages, selected, compares := map[string]bool{}, l.selected, l.Replace || l.back != nil
	for _, name := range selected {
		in, old := preview.Record(name).Intent, preview.Before.Records[name]
		layered := old != nil && in.Spec.Root == spec.Disposable && brand.Of(in.Spec.Brand).Source == brand.Layers
		if !facts.Placed(in) {
			open = append(open, in)
		} else if l.back != nil || layered && l.Replace && old.Epoch == in.Epoch {
			compared = append(compared, in)
		}
		if l.back != nil {
			survey.lastSeen[name] = e.host.Notes.Verified.Hint(name)
		}
		mayChange := old == nil || !slices.Equal(old.Spec.Images, in.Spec.Images) || layered && (compares || l.Restart || preview.Touched[name])
		if mayChange && !slices.Contains(selected, in.Set) {
			hashed = append(hashed, in)
		}
		if mayChange && layered && old.Digests == nil && old.Root != "" {
			unrecorded = append(unrecorded, old.Intent)
		}
		for _, image := range in.Spec.ImagePaths() {
			newImages[image] = newImages[image] || layered && (l.Replace || l.Restart && !in.Pinned)
		}
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(e.settings.Parallel + 3)
	if len(open)+len(compared) > 0 {
		s.Look.Prefetch(open, since)
		group.Go(func() error {
			var err error
			survey.storage, err = s.Look.StorageFor(ctx, preview.World, slices.Concat(open, compared), since)
			for _, in := range compared {
				if err = errors.Join(err, survey.storage.Listings[in.Pool.Name].Err); err != nil {
					return fmt.Errorf("%w, so nothing was recorded: whether %s runs on an old image cannot be told: %w", ErrUnknown, in.Name, err)
				}
			}
			return nil
		})
		group.Go(func() error {
			survey.zones, _ = s.Look.ZoneList(ctx, since)
			return nil
		})
	}
	group.Go(func() error { return e.refuseSledAgent(ctx, selected) })
	for image, check := range newImages {
		if check {
			group.Go(func() error {
				if err := s.Look.CheckImage(ctx, image); err != nil {
					return refusedf("refused: image %s would not install, so nothing was stopped: %w", image, err)
				}
				return nil
			})
		}
	}
	for _, in := range hashed {
		group.Go(func() error {
			digests, err := s.Look.Digests(ctx, in.Spec, since)
			if err != nil && l.Replace && preview.Before.Records[in.Name] != nil {
				return fmt.Errorf("%w, so nothing was recorded: the images of %s cannot be read: %w", ErrUnknown, in.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			survey.files[in.Name] = digests
			return nil
		})
	}
	for _, in := range unrecorded {
		group.Go(func() error {
			digests, err := s.Look.RootDigests(ctx, preview.World, in, since)
			if err != nil && l.Replace {
				return fmt.Errorf("%w, so nothing was recorded: what a rollback of %s would return to cannot be told: %w", ErrUnknown, in.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			survey.roots[in.Name] = digests
			return nil
		})
	}
	for _, in := range open {
		if facts.NeedsChoice(in) && preview.World.UsesTemplate(in.Spec) {
			group.Go(func() error {
				image, _ := s.Look.Image(ctx, preview.Before.ID, in.Spec, since)
				mu.Lock()
				defer mu.Unlock()
				survey.keys[in.Name] = image.Key
				return nil
			})
		}
	}
	err := group.Wait()
	return survey, errors.Join(err, ctx.Err())
}

const sledAgentPrefix = "oxz_"

// refuseSledAgent keeps zones out from under Oxide's sled agent, which removes
// every oxz_ zone when it starts.
func (e *Engine) refuseSledAgent(ctx context.Context, zones []string) error {
	i := slices.IndexFunc(zones, func(name string) bool { return strings.HasPrefix(name, sledAgentPrefix) })
	if i < 0 {
		return nil
	}
	enabled, err := e.isEnabled(ctx, smfx.SledAgent)
	if enabled {
		return refusedf("%s: refused: %s is enabled, and removes every oxz_ zone when it starts\n  choose another name, or disable it", zones[i], smfx.SledAgent)
	}
	return err
}

// isEnabled asks about a service of the host.
func (e *Engine) isEnabled(ctx context.Context, fmri names.FMRI) (bool, error) {
	states, err := e.host.SMF.States(ctx, smfx.Global, []names.FMRI{fmri})
	if err != nil {
		return false, fmt.Errorf("cannot tell whether %s is enabled: %w", fmri, err)
	}
	status, exists := states[smfx.Global][fmri]
	return exists && status.State != smfx.Disabled, nil
}
