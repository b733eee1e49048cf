package plan

import (
	"path"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/zonex"
)

// Report words a verdict for the operator, with secrets masked.
func Report(f *facts.Zone, v Verdict) report.ZoneReport {
	record := f.Record
	r := report.ZoneReport{
		Name: record.Name, Want: v.Want, State: v.State, Pool: record.Pool.Name, Outcome: outcomeOf(f, v),
		Reason: f.Mask(v.Reason), Need: v.Need, Advice: v.Advice, Detail: f.Mask(v.Detail), Cause: v.Cause,
		Paused: record.Pause, IsSet: facts.IsSet(record.Intent), Set: record.Set, Index: record.Index, Revision: record.Revision,
		Brand: string(record.Spec.Brand), Labels: f.Spec.Labels, Root: record.Root, Zonepath: f.Zonepath(), Links: record.Links,
		RolloutHalted: record.Rollout != nil && record.Rollout.Halted != "",
		Drift:         v.Drift, RunningCommand: f.Activity.Command, Rollout: RolloutText(f.World.Ledger, record.Intent),
	}
	if record.Disposal == ledger.Release {
		asReleased(&r)
	}
	for _, volume := range record.Volumes {
		r.Data = facts.With(r.Data, volume.Name, volume.Dataset)
	}
	for _, at := range facts.Stateful(record.Intent) {
		r.Datasets = append(r.Datasets, at.Dataset)
	}
	var images []string
	for _, image := range f.Spec.Images {
		images = append(images, path.Base(image.String()))
	}
	r.Image = strings.Join(images, ",")
	for _, nic := range f.Spec.NICs {
		if !r.IsSet {
			r.Addresses = append(r.Addresses, nic.Addresses...)
		}
	}
	for _, dataset := range f.Storage.Present(record.Intent) {
		if dataset.Name == record.Root || !isVolume(record.Intent, dataset.Name) {
			r.UsedBytes += dataset.Used
		}
	}
	if life := f.Notes.Life; life.BootedAt > 0 && f.Listed().State == zonex.Running {
		r.UptimeSeconds = (f.Notes.Now - life.BootedAt).Seconds()
	}
	if wait := f.Activity.Wait; v.Need != "" && wait.Need == v.Need {
		r.WaitedSeconds = (f.Activity.Now - wait.Since).Seconds()
	}
	if failure := f.World.Failure(record); failure != nil && v.State == facts.Failed {
		r.FailedAt = failure.Time
	}
	return r
}

func isVolume(in ledger.Intent, dataset string) bool {
	for _, volume := range in.Volumes {
		if volume.Dataset == dataset {
			return true
		}
	}
	return false
}

func outcomeOf(f *facts.Zone, v Verdict) report.Outcome {
	switch {
	case v.Paused:
		return report.Done
	case v.Kind == facts.Unsafe:
		return report.Refused
	case v.Kind == facts.Broken:
		return report.Failed
	case f.Mode.Forecast && (v.Outlook == facts.InProgress || v.Kind == 0):
		return report.Done
	case v.Kind == 0 && (v.State == facts.Running || v.State == facts.Stopped && v.Want != ledger.Running):
		return report.Done
	}
	return report.StillWaiting
}

// AsDependency says what one who starts after the zone has to wait for; its Problem is empty if that is nothing.
func AsDependency(f *facts.Zone, v Verdict, busy bool) facts.Dependency {
	name, paused := f.Name(), f.Record.Pause != nil
	wouldStart := f.Mode.Forecast && (v.State == facts.Starting || v.Outlook == facts.InProgress)
	d := facts.Dependency{Name: name, Problem: v.State.Phrase(), Cause: v.Cause, Down: whyDown(f, v)}
	switch {
	case v.State == facts.Running || wouldStart && v.Want == ledger.Running:
		return facts.Dependency{Name: name}
	case v.Want == ledger.Running && (busy || v.Outlook == facts.InProgress):
		return facts.Dependency{Name: name, Problem: "is starting", Outlook: facts.InProgress}
	case paused && v.State != facts.Failed:
		d.Problem = "is paused and not running"
	case v.State == facts.Starting:
		d.Problem = "is not running"
	}
	if v.Outlook == facts.NeedsOperator || paused || v.Want != ledger.Running || v.State == facts.Failed {
		d.Outlook = facts.NeedsOperator
	}
	switch {
	case d.Cause != "":
	case v.State == facts.Waiting:
		d.Cause = v.Reason
	default:
		d.Cause = name + " " + d.Problem
	}
	return d
}

func whyDown(f *facts.Zone, v Verdict) facts.Down {
	switch {
	case v.Want != ledger.Running:
		return facts.DownOnPurpose
	case v.State == facts.Failed:
		return facts.DownFailed
	case v.Need == facts.NeedPool && v.State == facts.Waiting && len(v.Stages) == 0 && f.Storage.LacksPoolOf(f.Record.Intent):
		return facts.DownWithPool
	}
	return 0
}
