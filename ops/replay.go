package ops

import (
	"context"
	"errors"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/spec"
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
		result, err := converge(ctx, s, engine.Job{Follow: replay.Follow, Mode: facts.Mode{Actor: facts.Replayer, Verify: replay.Verify, Cold: replay.Cold}})
		if replay.Cold && err == nil {
			err = errors.Join(e.warnOfColdStart(ctx, s, result), checkNextImages(ctx, s, result))
		}
		return result, err
	})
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
		if key := facts.CryptAbove(record.Root); key != "" {
			s.Journal.Warn("zones under %s wait after a boot until its key is loaded", key)
		}
	}
	return nil
}
