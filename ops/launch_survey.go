package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// launchSurvey is what a launch reads of the host before it records anything.
type launchSurvey struct {
	storage plan.Pools
	zones   map[string]zonex.Zone
	links   map[string]zonex.Link
	// images has, by name, the image of each zone whose placement or root depends on it.
	images map[string]plan.ImageID
}

// place gives new zones their pools, and refuses names that something else holds.
func (s launchSurvey) place(d *draft, selected []string) error {
	keys := map[string]string{}
	for name, image := range s.images {
		keys[name] = image.Key
	}
	objections := d.place(selected, s.storage, keys)
	for _, name := range d.names() {
		in := d.Ledger.Records[name].Intent
		if v := d.DatasetConflict(in, s.storage); v != nil {
			objections[name] = v
		} else if _, taken := s.zones[name]; taken && d.before.Records[name] == nil {
			objections[name] = plan.ZoneConflict(name)
		}
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(objections)) {
		errs = append(errs, refusal(name, objections[name]))
	}
	return errors.Join(append(errs, d.refuseCycle())...)
}

// surveyFor reads, side by side, only what this launch depends on. What cannot
// be read now is left to the planner, which makes a wait of it.
func (inv *invocation) surveyFor(ctx context.Context, launch Launch, preview *draft, selected []string) (launchSurvey, error) {
	survey := launchSurvey{images: map[string]plan.ImageID{}}
	since := time.Now()
	var open []ledger.Intent
	newImages := map[string]bool{}
	var mu sync.Mutex
	var group, hashing errgroup.Group
	hashing.SetLimit(inv.settings.Parallel)
	for _, name := range selected {
		in := preview.Ledger.Records[name].Intent
		if !plan.Placed(in) || launch.Replace {
			open = append(open, in)
		}
		if old := preview.before.Records[name]; old != nil && in.Spec.Root == spec.Disposable && (launch.Replace || launch.Restart) {
			for _, image := range in.Spec.ImagePaths() {
				newImages[image] = true
			}
		}
	}
	if len(open) > 0 {
		group.Go(func() error {
			survey.storage, _ = inv.look.StorageFor(ctx, preview.World, open, since)
			return nil
		})
		group.Go(func() error {
			survey.zones, _ = inv.look.ZoneList(ctx, since)
			return nil
		})
	}
	if slices.ContainsFunc(selected, func(name string) bool { return plan.HasAdoptedLink(preview.Ledger.Records[name].Intent) }) {
		group.Go(func() (err error) {
			if survey.links, err = inv.look.LinkList(ctx, since); err != nil {
				return fmt.Errorf("%w: %w", ErrUnknown, err)
			}
			return nil
		})
	}
	group.Go(func() error { return inv.refuseSledAgent(ctx, selected) })
	for image := range newImages {
		group.Go(func() error {
			if err := zonex.CheckImage(image); err != nil {
				return refusedf("refused: image %s would not install, so nothing was stopped: %w", image, err)
			}
			return nil
		})
	}
	for _, in := range open {
		if !launch.Replace && (!plan.NeedsChoice(in) || !preview.UsesTemplate(in.Spec)) {
			continue
		}
		hashing.Go(func() error {
			if image, err := inv.look.Image(ctx, preview.Ledger.ID, in.Spec, since); err == nil {
				mu.Lock()
				defer mu.Unlock()
				survey.images[in.Name] = image
			}
			return nil
		})
	}
	err := errors.Join(hashing.Wait(), group.Wait(), ctx.Err())
	return survey, err
}

const sledAgentPrefix = "oxz_"

// refuseSledAgent keeps zones out from under Oxide's sled agent, which removes
// every oxz_ zone when it starts.
func (inv *invocation) refuseSledAgent(ctx context.Context, zones []string) error {
	i := slices.IndexFunc(zones, func(name string) bool { return strings.HasPrefix(name, sledAgentPrefix) })
	if i < 0 {
		return nil
	}
	enabled, err := inv.sledAgentEnabled(ctx)
	if err != nil {
		return fmt.Errorf("cannot tell whether the sled agent is enabled: %w", err)
	}
	if enabled {
		return refusedf("%s: refused: %s is enabled, and removes every oxz_ zone when it starts\n  choose another name, or disable it", zones[i], smfx.SledAgent)
	}
	return nil
}

func (inv *invocation) sledAgentEnabled(ctx context.Context) (bool, error) {
	states, err := inv.host.SMF.States(ctx, smfx.Global, []names.FMRI{smfx.SledAgent})
	status, exists := states[smfx.Global][smfx.SledAgent]
	return exists && status.State != smfx.Disabled, err
}
