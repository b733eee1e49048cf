package observe

import (
	"cmp"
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
	"github.com/sledctl/sledctl/zfsx"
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
	// About, unless nil, keeps only the claims on these datasets.
	About []*zfsx.Dataset
}

func (o *Observer) readUsers(ctx context.Context, f *plan.Facts, since time.Time) ([]plan.Use, error) {
	search := UserSearch{Except: f.Record.Name, Thorough: f.Mode.Purge && plan.HoldsState(f.Record.Intent)}
	search.About = f.Storage.Present(f.Record.Intent)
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
	var uses []plan.Use
	add := func(use plan.Use) {
		if search.About == nil || slices.ContainsFunc(search.About, use.Touches) {
			uses = append(uses, use)
		}
	}
	for _, use := range plan.RecordedUses(world.Ledger, zones, search.Except) {
		add(use)
	}
	toRead := map[string]time.Time{}
	for name, zone := range zones {
		if name == search.Except {
			continue
		}
		if zone.State == zonex.Unreadable {
			return nil, fmt.Errorf("zoneadm cannot read the configuration of zone %s, so what it uses is unknown", name)
		}
		add(plan.Use{Zone: name, Path: zone.Path})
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
				add(plan.Use{Zone: name, Dataset: dataset})
			}
			for _, mount := range config.Mounts {
				use := plan.Use{Zone: name, Path: mount.Source}
				if !strings.HasPrefix(mount.Source, "/") {
					// The special of a type=zfs mount is a dataset.
					use = plan.Use{Zone: name, Dataset: mount.Source}
				}
				add(use)
			}
			return err
		})
	}
	err := group.Wait()
	// The first blocker found is recorded as debt, so it must be the same each time.
	slices.SortFunc(uses, func(a, b plan.Use) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Dataset+a.Path, b.Dataset+b.Path))
	})
	return uses, err
}
