package resource

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// The steps that take a zone into the kernel and out of it.
const (
	Boot        step.Kind = "boot"
	Shutdown    step.Kind = "shut down"
	Halt        step.Kind = "halt"
	UnmountZone step.Kind = "unmount the zone"
	ForgetExit  step.Kind = "forget its last run"
)

// zone is the zone in the kernel. It comes first, to halt; boot comes last.
var zone = Resource{Up: zoneUp, Live: zoneLive, Down: zoneDown}

var boot = Resource{Up: func(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	p.Append(step.Boot, step.New(Boot, "", func(ctx context.Context, h *step.Host) error {
		if err := h.NoteLife(f, func(life *facts.Life) { life.Used, life.Settling = true, f.Brand.VM }); err != nil {
			return err
		}
		if err := h.Zones.Boot(ctx, f.Name()); err != nil {
			return err
		}
		return h.NoteLife(f, func(life *facts.Life) {
			if f.Mode.Retry {
				life.Deaths = nil
			} else if life.Booted {
				life.Deaths = append(f.RecentDeaths(), f.Notes.Now)
			}
			life.Booted, life.BootedAt, life.Restarts, life.OtherRestarts = true, h.Uptime(), nil, nil
		})
	}).That(step.Starts))
	return nil
}}

func zoneUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if o := facts.First(func() *facts.Obstacle { return ownZone(f) }, func() *facts.Obstacle { return f.Ask(facts.Paths) }); o != nil {
		return o
	}
	switch died := f.Died() && !f.Mode.Retry; {
	case f.Paths.Brand:
		return facts.Wait(facts.NeedBrand, facts.Paths, "the brand %s is not installed", f.Brand.Name).Advise("pkg install %s", f.Brand.Package)
	case died && !f.Spec.Restarts() && f.Listed().State.InKernel():
		return facts.Wait(facts.NeedIdle, facts.Zones, "it is %s", f.Listed().State).Expect(facts.InProgress)
	case died && (!f.Spec.Restarts() || f.Brand.VM && f.Notes.Verified.Of != f.Epoch()):
		return fellOver("it halted before it had come up")
	case died && len(f.RecentDeaths()) >= facts.MaxDeaths:
		return fellOver("it keeps dying: it was booted again %d times within %s", facts.MaxDeaths, facts.DeathWindow)
	case !f.Spec.Restarts() && f.Notes.Verified.Of == f.Epoch():
		p.Append(step.Parents, step.New(ForgetExit, "", func(_ context.Context, h *step.Host) error {
			if err := h.NoteLife(f, func(life *facts.Life) { life.Booted = false }); err != nil {
				return err
			}
			// Or a fall at the next boot would pass for the end of a run.
			return h.Effects.Local(func() error { return h.Notes.Verified.Put(f.Name(), facts.Verified{}) })
		}))
	}
	bringDown(f, p)
	return nil
}

func fellOver(format string, args ...any) *facts.Obstacle {
	o := facts.Fail(format, args...)
	o.InBrandLogs = true
	return o
}

func zoneLive(f *facts.Zone, _ *step.Plan) *facts.Obstacle {
	if f.OwnsZone() || f.Mode.Actor == facts.Dependent {
		return nil
	}
	return facts.Refuse("it runs on this record's root, but its %s attr is missing or another's", zonex.OwnerAttr).
		Advise("sledctl adopt %s", f.Name())
}

func zoneDown(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if state := f.Listed().State; !state.InKernel() && state != zonex.Unreadable && !dropsZone(f) {
		return nil
	}
	if o := ownZone(f); o.Is(facts.Unsafe) && excused(f) {
		return nil
	} else if o != nil {
		return o
	}
	bringDown(f, p)
	return nil
}

// ownZone objects unless the zone of the record's name is absent or carries its tag.
func ownZone(f *facts.Zone) *facts.Obstacle {
	switch state := f.Listed().State; {
	case state == zonex.Unreadable:
		return facts.Wait(facts.NeedHost, facts.Zones|facts.Config, "zoneadm cannot read the configuration of %s", f.Name()).Advise("zonecfg -z %s info", f.Name())
	case state != "" && !f.OwnsZone():
		o := facts.Conflict("zone", f.Name())
		if root := f.Root(); root != nil && root.Mountpoint == f.Listed().Path {
			o.Advise("sledctl adopt %s", f.Name())
		}
		return o
	}
	return nil
}

// dropsZone reports whether a stop deletes the configuration.
func dropsZone(f *facts.Zone) bool {
	return f.Listed().State != "" && (f.Record.Want == ledger.Removed || f.Spec.Root == spec.Disposable)
}

// excused reports whether a pool that is away, or a name that another has taken, can hide
// nothing of the record's: cleanup was seen complete, or the operator has given it up.
func excused(f *facts.Zone) bool {
	return facts.Freed(f.Record) || f.Record.Disposal == ledger.KeepData
}

// bringDown takes a zone out of the kernel, gently if it holds state.
func bringDown(f *facts.Zone, p *step.Plan) {
	stateful := f.Spec.Root == spec.Keep || len(f.Record.Volumes) > 0
	switch state := f.Listed().State; {
	case !state.InKernel():
	case state == zonex.Mounted:
		p.Add(step.Halt, step.New(UnmountZone, "", func(ctx context.Context, h *step.Host) error { return h.Zones.Unmount(ctx, f.Name()) }))
	case state == zonex.Running && stateful && grace(f.World, f.Record) > 0:
		p.Add(step.Halt, step.New(Shutdown, "", func(ctx context.Context, h *step.Host) error { return halt(ctx, h, f, true) }))
	default:
		p.Add(step.Halt, step.New(Halt, "", func(ctx context.Context, h *step.Host) error { return halt(ctx, h, f, false) }))
	}
}

// grace is how long the zone may take to shut down before it is halted.
func grace(world facts.World, record *ledger.Record) time.Duration {
	if record.Grace != nil {
		return *record.Grace
	}
	return world.Policy.StopTimeout
}

func halt(ctx context.Context, h *step.Host, f *facts.Zone, gently bool) error {
	// A zone that is halted on purpose has not died. A full run_dir must not keep it from stopping.
	if f.Listed().State == zonex.Running {
		if err := h.NoteLife(f, func(life *facts.Life) { life.Used, life.Booted = true, false }); err != nil {
			h.Warn(fmt.Sprintf("%s: %v", f.Name(), err))
		}
	}
	if gently {
		switch err := shutdown(ctx, h, f); {
		case ctx.Err() != nil || err == nil && f.Brand.Portable:
			return err
		case errors.Is(err, errHurried):
			h.Note(f.Name(), "another command has cut its shutdown short")
		case err != nil:
			h.Note(f.Name(), "it did not shut down, so it is halted")
			h.Warn(fmt.Sprintf("%s did not shut down cleanly, and is halted: %s", f.Name(), facts.OneLine(err.Error())))
		}
	}
	// A shutdown returns before a brand's hooks have remounted the root; a halt waits for them.
	return h.Zones.PowerOff(ctx, f.Name(), f.Brand)
}

var errHurried = errors.New("the zone's grace was shortened")

// shutdown gives the zone its whole grace, also where zoneadmd gives up sooner, but no more than the ledger now allows.
func shutdown(ctx context.Context, h *step.Host, f *facts.Zone) error {
	const zoneadmdPatience = time.Minute
	began, whole := time.Now(), grace(f.World, f.Record)
	hurried := func(world facts.World, record *ledger.Record) bool {
		now := grace(world, record)
		return now < whole && time.Since(began) >= now
	}
	return unless(ctx, h, f, hurried, errHurried, func(ctx context.Context) error {
		err := h.Zones.Shutdown(ctx, f.Name(), whole)
		for err != nil && time.Since(began) >= zoneadmdPatience && time.Since(began) < whole && step.Sleep(ctx, time.Second) {
			if zone, unknown := h.Zones.Get(ctx, f.Name()); unknown == nil && zone.State == zonex.Installed {
				return nil
			}
		}
		return err
	})
}

// unless does some long work, but ends it with cause once the zone's record is as calledOff describes.
func unless(ctx context.Context, h *step.Host, f *facts.Zone, calledOff func(facts.World, *ledger.Record) bool, cause error, work func(context.Context) error) error {
	const pace = 200 * time.Millisecond
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for step.Sleep(ctx, pace) {
			if world, err := h.Look.World(ctx, time.Now()); err == nil && world.Ledger.Records[f.Name()] != nil && calledOff(world, world.Ledger.Records[f.Name()]) {
				cancel(cause)
			}
		}
	}()
	err := work(ctx)
	if err != nil && errors.Is(context.Cause(ctx), cause) {
		return cause
	}
	return err
}
