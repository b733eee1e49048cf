package observe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
)

const (
	// Up to this many zones are asked singly; more share one svcs -Z.
	fewZones = 3
	// Up to this many each have a command block on their import; more share a poll.
	mostBlocked = 32
)

// Crowd is how many zones are being watched.
func (o *Observer) Crowd() int { return int(o.crowd.Load()) }

// Watching tells the observer of more zones whose services are being watched, or fewer.
func (o *Observer) Watching(zones int) { o.crowd.Add(int64(zones)) }

// AwaitImport blocks, for a while, on a zone's manifest import, unless a crowd is cheaper to poll.
// It reports whether the import is over.
func (o *Observer) AwaitImport(ctx context.Context, f *facts.Zone, limit time.Duration) bool {
	if o.crowd.Load() > mostBlocked {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if o.host.SMF.AwaitImport(ctx, f.Name()) != nil {
		return false // the next look tells why
	}
	f.Services, f.Imported = map[names.FMRI]smfx.Status{smfx.ManifestImport: {State: smfx.Online}}, true
	return true
}

func (o *Observer) servicesOf(ctx context.Context, f *facts.Zone, since time.Time) (map[names.FMRI]smfx.Status, error) {
	name := f.Name()
	states, shared := o.services.peek(since)
	var err error
	switch {
	case shared:
	case o.crowd.Load() > fewZones:
		states, err = o.services.get(ctx, since)
	default:
		// Naming an instance that is not imported yet makes svcs scan the whole repository.
		if !f.HasBeenUp() && !facts.IsOnline(f.Services[smfx.ManifestImport]) {
			states, err = o.host.SMF.States(ctx, name, []names.FMRI{smfx.ManifestImport})
			if !facts.IsOnline(states[name][smfx.ManifestImport]) || len(f.FMRIs()) == 0 {
				break
			}
		}
		states, err = o.host.SMF.States(ctx, name, append(f.FMRIs(), smfx.ManifestImport))
	}
	return states[name], err
}

func (o *Observer) readAllServices(ctx context.Context) (map[string]map[names.FMRI]smfx.Status, error) {
	world, err := o.world.get(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	wanted := map[names.FMRI]bool{smfx.ManifestImport: true}
	for _, record := range world.Ledger.Records {
		if record.Want == ledger.Running && !facts.IsSet(record.Intent) {
			for _, fmri := range facts.New(world, record, facts.Mode{}).FMRIs() {
				wanted[fmri] = true
			}
		}
	}
	// Any one zone that halts during the listing breaks it.
	const tries = 4
	for try := 1; ; try++ {
		states, err := o.host.SMF.AllStates(ctx, "", func(fmri names.FMRI) bool { return wanted[fmri] })
		if !errors.Is(err, smfx.ErrUnavailable) || try == tries {
			return states, err
		}
	}
}

// unwell lists the instances that should be online and are not.
func unwell(f *facts.Zone) []names.FMRI {
	if f.Brand.SMF && !facts.IsOnline(f.Services[smfx.ManifestImport]) {
		return []names.FMRI{smfx.ManifestImport}
	}
	var fmris []names.FMRI
	for _, service := range f.WantedServices() {
		if !service.Disabled && !facts.IsOnline(f.Services[service.FMRI]) {
			fmris = append(fmris, service.FMRI)
		}
	}
	return fmris
}

// readsAsWanted reports whether a read-back that came early is of any use.
func readsAsWanted(f *facts.Zone) bool {
	return !slices.ContainsFunc(f.WantedServices(), func(service facts.Service) bool {
		reading := f.Readback.Services[service.FMRI]
		drift, err := service.Drift(reading)
		return reading.Running == nil || len(drift) > 0 || err != nil
	})
}

func allOnline(f *facts.Zone) bool { return len(unwell(f)) == 0 }

func (o *Observer) holdupsOf(ctx context.Context, f *facts.Zone) (map[names.FMRI]facts.Holdup, error) {
	holdups := map[names.FMRI]facts.Holdup{}
	for _, fmri := range unwell(f) {
		if f.Services[fmri].State != smfx.Offline {
			continue
		}
		blocker, status, err := o.host.SMF.BlockedBy(ctx, f.Name(), fmri)
		if err != nil {
			return nil, err
		} else if blocker != "" {
			holdups[fmri] = facts.Holdup{FMRI: blocker, Status: status}
		}
	}
	return holdups, nil
}

func (o *Observer) readBack(ctx context.Context, f *facts.Zone) (facts.Readings, error) {
	readings := facts.Readings{Services: map[names.FMRI]facts.Reading{}, Datasets: map[string]map[string]zfsx.Setting{}}
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(fanOut)
	for _, service := range f.WantedServices() {
		group.Go(func() error {
			reading, err := o.ReadService(ctx, f, service)
			if err == nil && reading.Running != nil && len(f.Record.OldSecrets) > 0 {
				if reading.Previous, err = o.host.SMF.Properties(ctx, f.Name(), service.FMRI, smfx.PreviousView); errors.Is(err, smfx.ErrNoSnapshot) {
					err = nil
				}
			}
			if err == nil && reading.Retains(f.Record.OldSecrets) {
				reading.Missing, err = missingFiles(f.Zonepath(), reading.Running.Manifests())
			}
			mu.Lock()
			defer mu.Unlock()
			readings.Services[service.FMRI] = reading
			return err
		})
	}
	for _, tuning := range f.Tunings() {
		group.Go(func() error {
			settings, err := o.host.ZFS.Get(ctx, tuning.At.Dataset, tuning.Names())
			mu.Lock()
			defer mu.Unlock()
			readings.Datasets[tuning.At.Dataset] = settings
			return err
		})
	}
	err := group.Wait()
	return readings, err
}

// missingFiles returns those of these paths that a zone's root lacks. Any other trouble with one is left to its reader.
func missingFiles(zonepath string, files []string) ([]string, error) {
	root, err := evidence.OpenRoot(zonepath)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, err := root.Stat(strings.TrimPrefix(file, "/"))
		return !errors.Is(err, fs.ErrNotExist)
	}), nil
}

// ReadService reads back one instance. Running is nil while it has no snapshot.
func (o *Observer) ReadService(ctx context.Context, f *facts.Zone, service facts.Service) (facts.Reading, error) {
	running, err := o.host.SMF.Properties(ctx, f.Name(), service.FMRI, smfx.RunningView)
	switch {
	case errors.Is(err, smfx.ErrNoInstance):
		return facts.Reading{Absent: true}, nil
	case errors.Is(err, smfx.ErrNoSnapshot):
		return facts.Reading{}, nil
	case err != nil || len(service.Remove) == 0:
		return facts.Reading{Running: running}, err
	}
	reading, err := o.ReadCurrent(ctx, f.Name(), service.FMRI)
	if err != nil {
		return reading, err
	}
	catalog, err := ReadCatalog(f.Zonepath(), f.FMRIs())
	if err != nil {
		return reading, err
	}
	reading.Running, reading.Manifest = running, smfx.Properties{}
	for _, name := range service.Remove {
		reading.Manifest[name], _ = catalog.InstanceValue(service.FMRI, name)
	}
	return reading, nil
}

// ReadCurrent reads the values that a refresh would make the running ones.
func (o *Observer) ReadCurrent(ctx context.Context, zone string, fmri names.FMRI) (facts.Reading, error) {
	var reading facts.Reading
	var group errgroup.Group
	group.Go(func() (err error) {
		reading.Own, err = o.host.SMF.Properties(ctx, zone, fmri, smfx.OwnView)
		return err
	})
	group.Go(func() (err error) {
		reading.Composed, err = o.host.SMF.Properties(ctx, zone, fmri, smfx.ComposedView)
		return err
	})
	err := group.Wait()
	if errors.Is(err, smfx.ErrNoInstance) {
		return facts.Reading{Absent: true}, nil
	}
	return reading, err
}

// ReadCatalog reads what the manifests under a zonepath say of some instances.
func ReadCatalog(zonepath string, fmris []names.FMRI) (*smfx.Catalog, error) {
	root, err := evidence.OpenRoot(zonepath)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return smfx.ReadCatalog(root, fmris)
}

// diagnose is evidence, so what cannot be read is said in its place.
func (o *Observer) diagnose(ctx context.Context, f *facts.Zone) string {
	const mostServices, tailBytes = 3, 2048
	var fmris []names.FMRI
	if f.IsUp() {
		for _, fmri := range unwell(f) {
			fmris = append(fmris, fmri, f.Holdups[fmri].FMRI)
		}
	}
	fmris = facts.Without(fmris, "")
	// What has failed comes before what only waits.
	slices.SortStableFunc(fmris, func(a, b names.FMRI) int {
		return strings.Compare(string(f.Services[a].State), string(f.Services[b].State))
	})
	var parts []string
	if !f.IsUp() {
		parts = brandLogs(f)
	}
	for _, fmri := range fmris[:min(len(fmris), mostServices)] {
		account, err := o.host.SMF.Explain(ctx, f.Name(), fmri)
		if err != nil {
			account = err.Error()
		}
		parts = append(parts, strings.TrimSpace(account))
		if root, err := evidence.OpenRoot(f.Zonepath()); err == nil {
			if tail, _ := evidence.ReadFrom(root, smfx.LogFile(fmri), 0, tailBytes, f.Secrets()...); len(tail.Text) > 0 {
				parts = append(parts, fmt.Sprintf("the end of /%s:\n%s", smfx.LogFile(fmri), strings.TrimSpace(string(tail.Text))))
			}
			root.Close()
		}
	}
	return run.Mask(strings.Join(parts, "\n"), f.Secrets())
}
