package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// perform does one step. The steps of a stage call it at once, so it only reads the facts.
func (d *driver) perform(ctx context.Context, step plan.Step) error {
	f, zfs, zones := d.facts, d.host.ZFS, d.host.Zones
	switch step.Kind {
	case plan.Place:
		return d.place(ctx)
	case plan.ImportPool:
		return d.importPool(ctx, step.Pool)
	case plan.Mount:
		return d.mount(ctx, step)
	case plan.CreateContainer:
		return d.createContainer(ctx, step)
	case plan.BuildTemplate:
		return d.buildTemplate(ctx, step)
	case plan.CreateDataset:
		return zfs.Create(ctx, step.Target, step.Properties)
	case plan.CloneRoot:
		return zfs.Clone(ctx, f.Template().Dataset+plan.TemplateSnapshot, step.Target, step.Properties)
	case plan.CreateLink, plan.SetMTU:
		return d.makeLink(ctx, step)
	case plan.Configure:
		return zones.Configure(ctx, f.ZoneConfig())
	case plan.Install:
		return d.install(ctx, d.name, f.Zonepath())
	case plan.Attach:
		return zones.Attach(ctx, d.name)
	case plan.WriteProfile:
		return d.writeProfile()
	case plan.MarkReady:
		return zfs.Set(ctx, step.Target, zfsx.ReadyProperty, f.Stamp().String())
	case plan.RecordMade:
		return d.progress(ctx, f.Record, func(r *ledger.Record) { r.Made = union(r.Made, f.Keepsakes()) })
	case plan.Boot:
		return d.bootZone(ctx)
	case plan.TuneDataset:
		return d.tuneDataset(ctx, step.Target)
	case plan.TuneService, plan.RestartService, plan.EnableService, plan.DisableService:
		return d.serviceStep(ctx, step)
	case plan.Shutdown, plan.Halt:
		return d.halt(ctx, step.Kind == plan.Shutdown)
	case plan.UnmountZone:
		return zones.Unmount(ctx, d.name)
	case plan.SaveLogs:
		d.saveLogs(ctx)
		return nil
	case plan.Uninstall:
		return zones.Uninstall(ctx, d.name)
	case plan.DeleteZone:
		return zones.Delete(ctx, d.name)
	case plan.DeleteLink:
		return zones.DeleteVNIC(ctx, step.Target)
	case plan.Destroy:
		return d.destroy(ctx, step)
	case plan.RecordFreed:
		return d.close(d.progress(ctx, f.Record, func(r *ledger.Record) { r.Freed, r.Debt = max(r.Freed, f.Record.Launches), "" }))
	case plan.Forget:
		return d.close(d.forget(ctx))
	case plan.LookAgain:
	}
	return fmt.Errorf("there is no way to %s", step)
}

func (d *driver) install(ctx context.Context, zone, zonepath string) error {
	if !d.DryRun {
		// zoneadm would mend the mode itself, in five lines that bury a real error.
		_ = os.Chmod(zonepath, 0o700)
	}
	return d.host.Zones.Install(ctx, zone, slices.Concat(d.facts.Spec.ImagePaths(), d.facts.Spec.InstallArgs))
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (d *driver) place(ctx context.Context) error {
	if d.DryRun {
		return nil
	}
	_, err := d.amendAs(ctx, "placed by "+d.Text, func(draft *draft) error {
		draft.place([]string{d.name}, d.facts.Storage, nil)
		return nil
	})
	select {
	case d.wake <- struct{}{}:
	default:
	}
	return err
}

func (d *driver) makeLink(ctx context.Context, step plan.Step) error {
	nics := d.facts.Spec.NICs
	nic := nics[slices.IndexFunc(nics, func(n spec.NIC) bool { return d.facts.Record.Links[n.Name] == step.Target })]
	if step.Kind == plan.CreateLink {
		if err := d.host.Zones.CreateVNIC(ctx, zonex.VNIC{Name: step.Target, Over: nic.Over, MAC: nic.MAC, VLAN: nic.VLAN, Temporary: true}); err != nil {
			return err
		}
	}
	if nic.MTU == 0 {
		return nil
	}
	return d.host.Zones.SetMTU(ctx, step.Target, nic.MTU, true)
}

// noteLife changes the zone's life note. Steps of one stage may share it.
func (d *driver) noteLife(change func(*plan.Life)) error {
	if d.DryRun {
		return nil
	}
	d.lifeMu.Lock()
	defer d.lifeMu.Unlock()
	life := d.host.Notes.Of(d.facts).Life
	change(&life)
	return d.host.Notes.Life.Put(d.name, life)
}

func (d *driver) bootZone(ctx context.Context) error {
	f := d.facts
	if err := d.host.Zones.Boot(ctx, d.name); err != nil {
		return err
	}
	return d.noteLife(func(life *plan.Life) {
		switch {
		case f.Mode.Retry:
			life.Deaths = nil
		case life.Booted:
			life.Deaths = append(f.RecentDeaths(), f.Notes.Now)
		}
		life.Booted = true
	})
}

func (d *driver) halt(ctx context.Context, gently bool) error {
	// A zone that is halted on purpose has not died.
	if d.facts.Zones[d.name].State == zonex.Running {
		_ = d.noteLife(func(life *plan.Life) { life.Booted = false })
	}
	if gently {
		err := d.shutdown(ctx)
		if ctx.Err() != nil || err == nil && d.facts.Spec.Brand == "omicron1" {
			return err
		} else if err != nil {
			d.note("it did not shut down, so it is halted")
			d.warn("%s did not shut down cleanly, and is halted: %s", d.name, oneLine(err.Error()))
		}
	}
	// A shutdown returns before other brands' hooks have remounted the root; halt waits for them.
	return d.host.Zones.Halt(ctx, d.name)
}

// shutdown gives the zone its whole grace, also where zoneadmd gives up sooner.
func (d *driver) shutdown(ctx context.Context) error {
	const zoneadmdPatience = time.Minute
	began, grace := time.Now(), d.facts.Grace()
	err := d.host.Zones.Shutdown(ctx, d.name, grace)
	for err != nil && time.Since(began) >= zoneadmdPatience && time.Since(began) < grace && sleep(ctx, time.Second) {
		if zones, _ := d.look.ZoneList(ctx, time.Now()); zones[d.name].State == zonex.Installed {
			return nil
		}
	}
	return err
}

func (d *driver) tuneDataset(ctx context.Context, dataset string) error {
	tunings := d.facts.Tunings()
	due := d.facts.Due(tunings[slices.IndexFunc(tunings, func(t plan.Tuning) bool { return t.Dataset == dataset })])
	// One property can bound another, as quota does reservation, so those that
	// fail get a second turn after the rest.
	var again []func() error
	try := func(change func() error) {
		if change() != nil {
			again = append(again, change)
		}
	}
	for _, name := range due.Reset {
		try(func() error { return d.host.ZFS.Reset(ctx, dataset, name) })
	}
	for _, name := range slices.Sorted(maps.Keys(due.Set)) {
		d.note("%s: %s = %s", dataset, name, due.Set[name])
		try(func() error { return d.host.ZFS.Set(ctx, dataset, name, due.Set[name]) })
	}
	var errs []error
	for _, change := range again {
		errs = append(errs, change())
	}
	return errors.Join(errs...)
}

// note shows a value that is being set.
func (d *driver) note(format string, args ...any) {
	if !d.DryRun {
		d.emit(Event{Kind: Noted, Zone: d.name, Text: fmt.Sprintf(format, args...)})
	}
}

func (inv *invocation) destroy(ctx context.Context, step plan.Step) error {
	err := inv.host.ZFS.Destroy(ctx, step.Target, step.Recursive)
	if err == nil && step.Path != "" && !inv.DryRun {
		// ZFS leaves the mountpoint of a dataset that was not mounted.
		_ = syscall.Rmdir(step.Path)
	}
	return err
}

func (d *driver) forget(ctx context.Context) error {
	return d.update(ctx, func(tx *ledger.Tx) error {
		// A launch may have revived it meanwhile.
		if record, ok := tx.Get(d.name); ok && !sameIntent(record.Intent, d.facts.Record.Intent) {
			return errOvertaken
		}
		tx.Forget(d.name)
		return nil
	})
}

// close drops the notes of a zone whose cleanup is recorded.
func (d *driver) close(err error) error {
	if err == nil && !d.DryRun {
		d.host.Notes.Clear(d.name)
	}
	return err
}
