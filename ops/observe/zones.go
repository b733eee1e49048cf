package observe

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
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

// UserSearch says whose claims to look for.
type UserSearch struct {
	// Except is the zone whose own datasets are in question.
	Except string
	// Thorough reads the configuration even of zones that the ledger answers for,
	// in case one was edited by hand. It is for what cannot be made again.
	Thorough bool
}

func (o *Observer) readUsers(ctx context.Context, f *plan.Facts, since time.Time) ([]plan.Use, error) {
	search := UserSearch{Except: f.Record.Name, Thorough: f.Mode.Purge && plan.HoldsState(f.Record.Intent)}
	if f.Known&plan.Owner != 0 && f.Owner != f.OwnerTag(f.Record.ID, f.Record.Name) {
		search.Except = ""
	}
	return o.Users(ctx, f.World, f.Zones, search, since)
}

// answersFor reports whether the ledger knows what the zone's configuration holds.
func answersFor(state *ledger.State, zone zonex.Zone) bool {
	record := state.Records[zone.Name]
	if record == nil {
		return strings.HasPrefix(zone.Name, names.ScratchPrefix) && strings.Contains(zone.Path, "/template/")
	}
	freed := record.Freed == record.Launches && record.Spec.Root == spec.Disposable
	return !freed && path.Base(zone.Path) == path.Base(record.Root)
}

// Users lists what zones have a claim on.
func (o *Observer) Users(ctx context.Context, world plan.World, zones map[string]zonex.Zone, search UserSearch, since time.Time) ([]plan.Use, error) {
	// A purge of many zones must not read each configuration once for each of them.
	const recheckOwnAfter = 30 * time.Second
	uses := plan.RecordedUses(world.Ledger, zones, search.Except)
	toRead := map[string]time.Time{}
	for name, zone := range zones {
		if name == search.Except {
			continue
		}
		if zone.State == zonex.Unreadable {
			return nil, fmt.Errorf("zoneadm cannot read the configuration of zone %s, so what it uses is unknown", name)
		}
		uses = append(uses, plan.Use{Zone: name, Path: zone.Path})
		if !answersFor(world.Ledger, zone) {
			toRead[name] = since
		} else if search.Thorough {
			toRead[name] = since.Add(-recheckOwnAfter)
		}
	}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(fanOut)
	for name, since := range toRead {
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
