package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// Replay is how to converge every record.
type Replay struct {
	// Follow goes on until the context ends.
	Follow bool
	// Verify compares and fixes properties that were found right before.
	Verify bool
	// Cold, in a dry run, judges the host as it will be after its next boot.
	Cold bool
	// Alone takes the copies of the ledger that are here for its latest, until the next boot.
	Alone bool
}

// Replay brings every zone that is not paused to its recorded intent.
func (e *Engine) Replay(ctx context.Context, request Request, replay Replay) (*report.Result, error) {
	request.Endless = replay.Follow
	if replay.Cold {
		next := *e
		next.boot = "next"
		e = &next
	}
	return e.change(ctx, request, func(ctx context.Context, s *engine.Session) (*report.Result, error) {
		if replay.Alone {
			if err := s.Trust(); err != nil {
				return nil, err
			}
		}
		if _, err := s.World(ctx); err != nil {
			return nil, err
		}
		s.Heal(ctx)
		result, err := e.convergeAndTend(ctx, s, engine.Job{Follow: replay.Follow, Mode: facts.Mode{Actor: facts.Replayer, Verify: replay.Verify, Cold: replay.Cold}})
		if replay.Cold && err == nil {
			err = errors.Join(e.warnOfColdStart(ctx, s, result), checkNextImages(ctx, s, result))
		}
		return result, err
	})
}

// convergeAndTend makes pools beside the zones' work, so that a slow disk holds back no zone.
func (e *Engine) convergeAndTend(ctx context.Context, s *engine.Session, job engine.Job) (*report.Result, error) {
	tender := &poolTender{e: e, s: s, maker: e.newPoolMaker(s)}
	converged, tended := make(chan struct{}), make(chan error)
	go func() { tended <- tender.tend(ctx, converged) }()
	result, err := converge(ctx, s, job)
	close(converged)
	tendErr, pools := <-tended, tender.maker.results()
	if err == nil && ctx.Err() == nil && !s.Request.DryRun && slices.ContainsFunc(pools, func(p report.NewPool) bool { return p.Outcome == report.Done }) {
		// A set may have been judged before its new pool was finished.
		before := result
		if result, err = converge(ctx, s, job); before.Changed {
			result.Changed = true
			markChanged(result.Zones, before.Zones)
			markChanged(result.Sets, before.Sets)
		}
	}
	result.AddPools(pools)
	return result, cmp.Or(err, tendErr)
}

func markChanged(reports, earlier []report.ZoneReport) {
	for _, old := range earlier {
		if i := slices.IndexFunc(reports, func(r report.ZoneReport) bool { return r.Name == old.Name }); i >= 0 {
			reports[i].Changed = reports[i].Changed || old.Changed
		}
	}
}

// warnOfColdStart names what a dry run cannot see: needs that are met now,
// and that something other than sledctl must meet again after a boot.
func (e *Engine) warnOfColdStart(ctx context.Context, s *engine.Session, result *report.Result) error {
	world, err := s.World(ctx)
	if err != nil {
		return err
	}
	links, err := s.Look.LinkList(ctx, s.Began)
	if err != nil {
		return unknown(err)
	}
	encrypted := map[string]bool{}
	for i, zone := range result.Zones {
		record := world.Ledger.Records[zone.Name]
		if record == nil || record.Want != ledger.Running {
			continue
		}
		if record.Spec.OnBoot == spec.StopOnBoot {
			result.Zones[i].Reason = "its spec says on_boot: stop"
			continue
		}
		for _, nic := range facts.Expand(record.Intent).NICs {
			if link, ok := links[nic.Over]; ok && link.Class != "phys" {
				s.Journal.Warn("link %s is of class %s: its zones wait after a boot unless it is persistent or is made again", nic.Over, link.Class)
			}
		}
		f := facts.New(world, record, facts.Mode{})
		s.Look.Gather(ctx, f, facts.AllStorage, s.Began)
		s.Look.Gather(ctx, f, facts.Paths, s.Began)
		if o := f.Ask(facts.AllStorage | facts.Paths); o != nil {
			return unknown(errors.New(o.Reason))
		}
		for _, dataset := range f.EncryptedInUse() {
			encrypted[dataset] = true
		}
	}
	return e.warnOfColdKeys(ctx, s, slices.Sorted(maps.Keys(encrypted)))
}

// warnOfColdKeys tries each key as replay would fetch it after a boot.
func (e *Engine) warnOfColdKeys(ctx context.Context, s *engine.Session, datasets []string) error {
	tried := map[string]bool{}
	for _, dataset := range datasets {
		key, err := e.host.ZFS.KeyOf(ctx, dataset)
		if err != nil {
			return unknown(err)
		} else if tried[key.Root] {
			continue
		}
		tried[key.Root] = true
		file, _ := key.File()
		if slices.ContainsFunc([]string{"tmp", "var/run", "etc/svc/volatile"}, func(dir string) bool {
			return facts.Within(file, filepath.Join(e.settings.HostRoot, dir))
		}) {
			key.Location = "a file that a boot deletes"
		}
		switch err := s.Look.WithKey(ctx, key, func(secret []byte) error { return e.host.ZFS.CheckKey(ctx, key, secret) }); {
		case errors.Is(err, zfsx.ErrKeyAbsent):
			s.Journal.Warn("zones under %s wait after a boot until its key is loaded: %v", key.Root, err)
		case errors.Is(err, zfsx.ErrWrongKey):
			s.Journal.Warn("zones under %s fail after a boot: %v", key.Root, err)
		case err != nil:
			return unknown(err)
		}
	}
	return nil
}
