package observe

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
)

// Up to this many zones are asked singly; more share one svcs -Z.
const fewZones = 2

func fmrisOf(f *plan.Facts) []names.FMRI {
	fmris := []names.FMRI{smfx.ManifestImport}
	for _, service := range f.WantedServices() {
		fmris = append(fmris, service.FMRI)
	}
	return fmris
}

func (o *Observer) readServices(ctx context.Context, f *plan.Facts, since time.Time) (map[names.FMRI]smfx.Status, error) {
	name := f.Record.Name
	states, shared := o.services.peek(since)
	var err error
	switch {
	case shared:
	case o.crowd.Load() > fewZones:
		states, err = o.services.get(ctx, since)
	default:
		states, err = o.SMF.States(ctx, name, fmrisOf(f))
	}
	return states[name], err
}

func (o *Observer) readAllServices(ctx context.Context) (map[string]map[names.FMRI]smfx.Status, error) {
	world, err := o.world.get(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	var fmris []names.FMRI
	for _, record := range world.Ledger.Records {
		if record.Want == ledger.Running && !plan.IsSet(record.Intent) {
			fmris = append(fmris, fmrisOf(plan.NewFacts(world, record, plan.Mode{}))...)
		}
	}
	// Any one zone that halts during the listing breaks it.
	const tries = 4
	for try := 1; ; try++ {
		states, err := o.SMF.States(ctx, "", append(fmris, smfx.ManifestImport))
		if !errors.Is(err, smfx.ErrUnavailable) || try == tries {
			return states, err
		}
	}
}

func allOnline(f *plan.Facts) bool {
	return !slices.ContainsFunc(f.WantedServices(), func(s plan.Service) bool {
		return !s.Disabled && !plan.IsOnline(f.Services[s.FMRI])
	})
}

// importNearlyDone reports whether an import that is under way has made every wanted instance.
func importNearlyDone(f *plan.Facts) bool {
	return len(f.Services) > 0 && !plan.IsOnline(f.Services[smfx.ManifestImport]) &&
		!slices.ContainsFunc(f.Spec.Services, func(s spec.Service) bool { return f.Services[s.FMRI].State == "" })
}

func (o *Observer) readBack(ctx context.Context, f *plan.Facts) (plan.Readings, error) {
	readings := plan.NewReadings()
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(fanOut)
	for _, service := range f.WantedServices() {
		group.Go(func() error {
			reading, err := o.ReadService(ctx, f.Record.Name, service)
			mu.Lock()
			defer mu.Unlock()
			readings.Services[service.FMRI] = reading
			return err
		})
	}
	for _, tuning := range f.Tunings() {
		group.Go(func() error {
			settings, err := o.ZFS.Get(ctx, tuning.Dataset, append(slices.Sorted(maps.Keys(tuning.Set)), tuning.Reset...))
			mu.Lock()
			defer mu.Unlock()
			readings.Datasets[tuning.Dataset] = settings
			return err
		})
	}
	return readings, group.Wait()
}

// ReadService reads back one instance. Running is nil while it has no snapshot.
func (o *Observer) ReadService(ctx context.Context, zone string, service plan.Service) (reading plan.Reading, err error) {
	reading.Running, err = o.SMF.Properties(ctx, zone, service.FMRI, smfx.RunningView)
	switch {
	case errors.Is(err, smfx.ErrNoInstance):
		return plan.Reading{Absent: true}, nil
	case errors.Is(err, smfx.ErrNoSnapshot):
		return plan.Reading{}, nil
	case err != nil || len(service.Remove) == 0:
		return reading, err
	}
	current, err := o.ReadCurrent(ctx, zone, service.FMRI)
	reading.Own, reading.Composed = current.Own, current.Composed
	return reading, err
}

// ReadCurrent reads the values that a refresh would make the running ones.
func (o *Observer) ReadCurrent(ctx context.Context, zone string, fmri names.FMRI) (plan.Reading, error) {
	var reading plan.Reading
	var group errgroup.Group
	group.Go(func() (err error) {
		reading.Own, err = o.SMF.Properties(ctx, zone, fmri, smfx.OwnView)
		return err
	})
	group.Go(func() (err error) {
		reading.Composed, err = o.SMF.Properties(ctx, zone, fmri, smfx.ComposedView)
		return err
	})
	err := group.Wait()
	if errors.Is(err, smfx.ErrNoInstance) {
		return plan.Reading{Absent: true}, nil
	}
	return reading, err
}
