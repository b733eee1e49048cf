package observe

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
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/zonex"
)

// fanOut bounds the commands that one reading runs at once.
const fanOut = 16

func (o *Observer) owner(ctx context.Context, zone string) (string, error) {
	config, err := o.Zones.Config(ctx, zone)
	if errors.Is(err, zonex.ErrNoZone) {
		return "", nil
	}
	return config.Owner, err
}

// Users lists what every zone but except has a claim on. The ledger answers for
// its own zones; the configuration of each other zone is read.
func (o *Observer) Users(ctx context.Context, world plan.World, zones map[string]zonex.Zone, except string, since time.Time) ([]plan.Use, error) {
	uses := plan.RecordedUses(world.Ledger)
	var foreign []string
	for name, zone := range zones {
		if name == except {
			continue
		}
		if zone.State == zonex.Unreadable {
			return nil, fmt.Errorf("zoneadm cannot read the configuration of zone %s, so what it uses is unknown", name)
		}
		uses = append(uses, plan.Use{Zone: name, Path: zone.Path})
		if world.Ledger.Records[name] == nil && !strings.HasPrefix(name, names.ScratchPrefix) {
			foreign = append(foreign, name)
		}
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(fanOut)
	for _, name := range foreign {
		group.Go(func() error {
			config, err := o.configs.of(name).get(ctx, since)
			if errors.Is(err, zonex.ErrNoZone) {
				return nil
			}
			mu.Lock()
			defer mu.Unlock()
			for _, dataset := range config.Datasets {
				uses = append(uses, plan.Use{Zone: name, Dataset: dataset})
			}
			for _, mount := range config.Mounts {
				use := plan.Use{Zone: name, Path: mount.Source}
				if !strings.HasPrefix(mount.Source, "/") {
					// The special of a type=zfs mount is a dataset.
					use = plan.Use{Zone: name, Dataset: mount.Source}
				}
				uses = append(uses, use)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Clip(uses), err
}
