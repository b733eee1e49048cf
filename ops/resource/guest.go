package resource

import (
	"context"
	"time"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

const (
	// Settle gives a VM time to fall over: its boot succeeds even if it cannot open a disk or get its memory.
	Settle step.Kind = "let the guest settle"
	// NoteRun is for a zone that sledctl did not boot.
	NoteRun step.Kind = "note that it has run"
)

const settleTime = 2 * time.Second

// guest is a step and not a wait, so that the look which follows is sure to be later than the pause.
var guest = Resource{Live: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !f.Notes.Life.Settling {
		return nil
	}
	p.Differs("its guest has only just started")
	p.Add(step.Tune, step.New(Settle, "", func(ctx context.Context, h *step.Host) error {
		began := f.Notes.Life.BootedAt
		if !f.Notes.Life.Booted {
			began = f.Notes.Now
		}
		err := h.Effects.Await(ctx, "the host's uptime did not advance", time.Minute, func() (bool, error) { return h.Uptime()-began >= settleTime, nil })
		if err != nil {
			return err
		}
		return h.NoteLife(f, func(life *facts.Life) { life.Settling = false })
	}))
	return facts.Replan()
}}

// NoteRunStep lets a zone that is adopted as it runs be told, once it has halted by itself, from one that is yet to start.
func NoteRunStep(f *facts.Zone) step.Step {
	return step.New(NoteRun, "", func(_ context.Context, h *step.Host) error {
		if err := h.NoteLife(f, func(life *facts.Life) { life.Used, life.Booted = true, true }); err != nil {
			return err
		}
		return h.Effects.Local(func() error {
			return h.Notes.Verified.Put(f.Name(), facts.Verified{Of: f.Epoch(), ZoneID: f.Listed().ID})
		})
	})
}
