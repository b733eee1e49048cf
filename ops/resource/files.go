package resource

import (
	"context"
	"slices"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// The steps for the files that a spec puts in a zone.
const (
	WriteFiles  step.Kind = "write"
	RemoveFiles step.Kind = "remove"
	ForgetFiles step.Kind = "forget the files that left the spec"
)

var files = contents(planFiles)

func planFiles(f *facts.Zone, p *step.Plan, lacks facts.Shortfall) {
	var removed, paths, restarts []string
	var written []zonex.File
	for _, file := range lacks.Retired {
		removed, restarts = append(removed, file.Path), append(restarts, file.Restart)
	}
	for _, file := range lacks.Files {
		written, paths, restarts = append(written, facts.ZoneFile(file)), append(paths, file.Path), append(restarts, file.Restart)
	}
	declared, others := sortRestarts(f, restarts)
	// The restarts are noted first: once the files are right, nothing shows that they were not.
	change := func(kind step.Kind, paths []string, do step.Action) {
		p.Append(step.Provision, inside(f, kind, some(paths), func(ctx context.Context, h *step.Host) error {
			err := h.NoteLife(f, func(life *facts.Life) {
				life.Restarts, life.OtherRestarts = facts.Union(life.Restarts, declared), facts.Union(life.OtherRestarts, others)
			})
			if err != nil {
				return err
			}
			return do(ctx, h)
		}))
	}
	if len(removed) > 0 {
		p.Differs("it has files that left the spec: %s", some(removed))
		change(RemoveFiles, removed, func(ctx context.Context, h *step.Host) error { return h.Zones.RemoveFiles(ctx, f.Name(), removed) })
	}
	if len(written) > 0 {
		p.Differs("its files differ from the spec: %s", some(paths))
		change(WriteFiles, paths, func(ctx context.Context, h *step.Host) error {
			return h.Zones.WriteFiles(ctx, f.Name(), f.Brand, written)
		})
	}
	// These come after another look, so they are a forecast of what the notes will call for.
	for _, fmri := range declared {
		if f.IsUp() && f.Services[fmri].State != smfx.Disabled {
			planSwitch(f, p, RestartService, fmri)
		}
	}
	for _, service := range others {
		p.Then(step.Switch, service, restartOther(f, service))
	}
}

// sortRestarts tells the services that the spec enables from those that it does not speak of.
func sortRestarts(f *facts.Zone, restarts []string) (declared []names.FMRI, others []string) {
	for _, name := range facts.Without(facts.Union(restarts, nil), "") {
		switch i := slices.IndexFunc(f.Spec.Services, func(s spec.Service) bool { return string(s.FMRI) == name }); {
		case i < 0:
			others = append(others, name)
		case !f.Spec.Services[i].Disabled:
			declared = append(declared, names.FMRI(name))
		}
	}
	return declared, others
}

// restartOthers follows the setup, which may be what installs the service. One that no file names any more is let be.
func restartOthers(f *facts.Zone, p *step.Plan) {
	for _, service := range f.Notes.Life.OtherRestarts {
		if !slices.ContainsFunc(f.Spec.Files, func(file spec.File) bool { return file.Restart == service }) &&
			!slices.ContainsFunc(f.Record.Retired.Files, func(file spec.RetiredFile) bool { return file.Restart == service }) {
			continue
		}
		p.Differs("it needs to restart %s", service)
		p.Then(step.Switch, service, restartOther(f, service))
	}
}

func restartOther(f *facts.Zone, service string) step.Step {
	return step.New(RestartService, service, func(ctx context.Context, h *step.Host) (err error) {
		if f.Brand.SMF {
			err = h.SMF.Restart(ctx, f.Name(), names.FMRI(service))
		} else {
			err = h.Zones.RestartUnit(ctx, f.Name(), service)
		}
		if err != nil {
			return err
		}
		return h.NoteLife(f, func(life *facts.Life) { life.OtherRestarts = facts.Without(life.OtherRestarts, service) })
	})
}

// forgetFiles gives up the paths that left the spec, so that what is put there later is safe.
func forgetFiles(f *facts.Zone, p *step.Plan) {
	if len(f.Record.Retired.Files) == 0 || p.Has(step.Switch) || f.Mode.Actor == facts.Dependent || f.MayAdd("") != nil {
		return
	}
	if len(f.Lacks.Altered) > 0 {
		p.Warn("%s: files that left the spec stay, as they were changed in the zone: %s", f.Name(), some(f.Lacks.Altered))
	}
	p.Add(step.Provision, step.New(ForgetFiles, "", func(ctx context.Context, h *step.Host) error {
		return h.Reword(ctx, f.Record, "its old files are dealt with", func(r *ledger.Record) { r.Retired.Files = nil })
	}))
}
