package ops

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// Import returns the specs of the host's zones that match the names, or with none of all. It reads no ledger.
// With an error it still returns those that it could describe.
func (e *Engine) Import(ctx context.Context, request Request, names []string) ([]spec.Imported, error) {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		return nil, err
	}
	host, err := surveyHost(ctx, s, s.Began)
	if err != nil {
		return nil, err
	}
	// A pool that was not listed may hold a zone's own data, which would pass for an attached dataset.
	if err := unlisted(host.Storage); err != nil {
		return nil, err
	}
	host.World = s.WorldOf(&ledger.State{Host: facts.KindOfHost(host.Storage.Imported)})
	importer, err := e.importer(ctx, host)
	if err != nil {
		return nil, err
	}
	if names, err = matching(names, host.ZoneNames()); err != nil {
		return nil, err
	}
	specs, errs := e.describe(ctx, s, importer, names)
	var described []spec.Imported
	for i, name := range names {
		if errs[i] != nil {
			errs[i] = fmt.Errorf("%s was not imported: %w", name, errs[i])
		} else {
			described = append(described, specs[i])
		}
	}
	return described, errors.Join(errs...)
}

func (e *Engine) importer(ctx context.Context, host plan.Survey) (plan.Importer, error) {
	var persistent map[string]zonex.Link
	var tuned map[string][]string
	var group errgroup.Group
	group.Go(func() (err error) { persistent, err = e.host.Zones.PersistentLinks(ctx); return err })
	group.Go(func() (err error) { tuned, err = e.host.Zones.TunedLinks(ctx); return err })
	err := group.Wait()
	return plan.NewImporter(host, persistent, tuned), unknown(err)
}

// describe returns, for each name, a spec or an error.
func (e *Engine) describe(ctx context.Context, s *engine.Session, importer plan.Importer, names []string) ([]spec.Imported, []error) {
	specs, errs := make([]spec.Imported, len(names)), make([]error, len(names))
	var group errgroup.Group
	group.SetLimit(e.settings.Parallel)
	for i, name := range names {
		group.Go(func() error {
			var config zonecfg.Config
			if importer.Host.Zones[name].Path != "" {
				config, errs[i] = s.Look.Config(ctx, name)
			}
			if errs[i] == nil {
				specs[i], errs[i] = importer.Import(name, config)
			}
			return nil
		})
	}
	_ = group.Wait()
	return specs, errs
}

// matching returns those of known that any of the names or globs stands for; with none, all.
func matching(patterns, known []string) (names []string, _ error) {
	if len(patterns) == 0 {
		return known, nil
	}
	for _, pattern := range patterns {
		matches := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
			matched, _ := path.Match(pattern, name) // a bad pattern matches nothing
			return !matched && name != pattern
		})
		if len(matches) == 0 {
			return nil, Usagef("the host has no zone named %q; zoneadm list -c lists them", pattern)
		}
		names = append(names, matches...)
	}
	return facts.Union(names, nil), nil
}

// ZoneNames lists the host's zones, with a record or without.
func (e *Engine) ZoneNames(ctx context.Context) ([]string, error) {
	zones, err := e.host.Zones.List(ctx)
	return plan.Survey{Zones: zones}.ZoneNames(), err
}
