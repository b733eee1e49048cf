package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// DefaultTimeCheck asks the host's own chrony. On a sled, the NTP zone's is asked after it.
const DefaultTimeCheck = "chronyc waitsync 1"

// ZoneList returns every zone of the host.
func (o *Observer) ZoneList(ctx context.Context, since time.Time) (map[string]zonex.Zone, error) {
	return o.zones.get(ctx, since)
}

// LinkList returns every link of the host.
func (o *Observer) LinkList(ctx context.Context, since time.Time) (map[string]zonex.Link, error) {
	return o.links.get(ctx, since)
}

// Clock says whether the wall clock can be trusted.
func (o *Observer) Clock(ctx context.Context, since time.Time) (facts.ClockState, error) {
	return o.clock.get(ctx, since)
}

// Busy reports whether some command is acting on the zone now.
func (o *Observer) Busy(zone string) bool { return o.host.RunDir.Held(facts.ZoneLock(zone)) }

func (o *Observer) activity(f *facts.Zone) facts.Work {
	work := facts.Work{Busy: o.Busy(f.Name()), Now: host.Uptime()}
	if work.Busy {
		work.Command = o.host.Notes.Command.Hint(f.Name())
	}
	if wait := o.host.Notes.Waiting.Hint(f.Name()); wait.Of == f.Record.ID {
		work.Wait = wait
	}
	return work
}

// Config returns a zone's configuration, which is zero if there is no such zone.
func (o *Observer) Config(ctx context.Context, zone string) (zonecfg.Config, error) {
	config, err := o.host.Zones.ReadConfig(ctx, zone)
	if errors.Is(err, zonex.ErrNoZone) {
		return zonecfg.Config{}, nil
	}
	return config, err
}

func (o *Observer) configOf(ctx context.Context, f *facts.Zone) (zonecfg.Config, error) {
	if state := f.Listed().State; state == "" || state == zonex.Unreadable {
		return zonecfg.Config{}, nil
	}
	return o.Config(ctx, f.Name())
}

func (o *Observer) routesOf(ctx context.Context, f *facts.Zone, since time.Time) (map[string]string, error) {
	routes := map[string]string{}
	for _, nic := range f.Spec.NICs {
		if nic.Over != spec.AutoLink {
			continue
		}
		address := ""
		if i := slices.IndexFunc(nic.Addresses, func(a string) bool { return a != spec.DHCP && a != spec.Addrconf }); i >= 0 {
			address = nic.Addresses[i]
		}
		link, err := o.routes.of(address).get(ctx, since)
		if err != nil && !errors.Is(err, zonex.ErrNoRoute) {
			return nil, err
		}
		routes[nic.Name] = link
	}
	return routes, nil
}

// readUses lists what every zone's configuration takes in.
func (o *Observer) readUses(ctx context.Context) ([]facts.Use, error) {
	zones, err := o.zones.get(ctx, time.Time{})
	if err != nil {
		return nil, err
	}
	var uses []facts.Use
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(fanOut)
	for name, zone := range zones {
		group.Go(func() error {
			if zone.State == zonex.Unreadable {
				return fmt.Errorf("zoneadm cannot read the configuration of zone %s, so what it uses is unknown", name)
			}
			config, err := o.Config(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			uses = append(append(uses, facts.Use{Zone: name, Path: zone.Path}), facts.UsesOf(name, config)...)
			return err
		})
	}
	err = group.Wait()
	return uses, err
}

// Users lists what the zones and the records have a claim on. The zones were listed before.
func (o *Observer) Users(ctx context.Context, world facts.World, since time.Time) ([]facts.Use, error) {
	configured, err := o.uses.get(ctx, since)
	return slices.Concat(configured, facts.RecordedUses(world.Ledger)), err
}

func (o *Observer) usersOf(ctx context.Context, f *facts.Zone, since time.Time) ([]facts.Use, error) {
	configured, err := o.uses.get(ctx, since)
	doomed := f.Doomed()
	var uses []facts.Use
	keep := func(claims []facts.Use, ownCount bool) {
		for _, use := range claims {
			if (ownCount || use.Zone != f.Name()) && slices.ContainsFunc(doomed, use.Touches) {
				uses = append(uses, use)
			}
		}
	}
	keep(configured, f.Listed().State != "" && !f.OwnsZone())
	keep(facts.RecordedUses(f.World.Ledger), f.Record.Want != ledger.Removed)
	// The first blocker found is recorded as pending cleanup, so it must be the same each time.
	slices.SortFunc(uses, func(a, b facts.Use) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Dataset+a.Path, b.Dataset+b.Path))
	})
	return uses, err
}

func (o *Observer) readClock(ctx context.Context) (facts.ClockState, error) {
	synced, why := host.ClockSynced(ctx, o.host.Runner, o.settings.TimeCheck)
	world, err := o.world.get(ctx, time.Time{})
	if synced || o.settings.TimeCheck != DefaultTimeCheck || err != nil || world.Ledger.Host != ledger.Sled {
		return facts.ClockState{Synced: synced, Why: why}, nil
	}
	zones, err := o.zones.get(ctx, time.Now())
	for name, zone := range zones {
		if zone.State == zonex.Running && !synced && keepsTime(name, world.Ledger.Records[name]) {
			synced, why = o.host.Zones.ClockSynced(ctx, name)
		}
	}
	return facts.ClockState{Synced: synced, Why: why}, err
}

// keepsTime tells a sled's NTP zone by the name that the sled agent gives it, or by its service.
func keepsTime(name string, record *ledger.Record) bool {
	isNTP := func(s spec.Service) bool {
		return s.FMRI == names.WholeFMRI("oxide/ntp") || s.FMRI == names.WholeFMRI("network/chrony")
	}
	return strings.HasPrefix(name, "oxz_ntp") || record != nil && slices.ContainsFunc(record.Spec.Services, isNTP)
}
