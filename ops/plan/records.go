package plan

import (
	"context"
	"strings"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
)

// The steps of bookkeeping.
const (
	RecordFailure step.Kind = "record the failure"
	ClearFailure  step.Kind = "clear the failure"
	RecordBlocker step.Kind = "record the pending cleanup"
	NoteRunning   step.Kind = "note that it runs"
)

// withRecords adds the steps that keep what the verdict has proved.
func withRecords(f *facts.Zone, v Verdict) Verdict {
	record := f.Record
	progress := func(kind step.Kind, change func(*ledger.Record)) {
		v.Records = append(v.Records, step.New(kind, "", func(ctx context.Context, h *step.Host) error { return h.Progress(ctx, record, change) }))
	}
	failure := f.World.Failure(record)
	switch {
	case len(v.Stages) > 0 || facts.IsSet(record.Intent) || f.Mode.Actor == facts.Collector && v.Want == ledger.Running:
	case v.State == facts.Running:
		if failure != nil {
			progress(ClearFailure, func(r *ledger.Record) { r.Failure = nil })
		}
		if f.Notes.Verified != f.Verification() {
			v.Records = append(v.Records, noteRunning(f))
		}
	case v.State == facts.Stopping && (v.Kind == facts.Unsafe || v.Kind == facts.Broken || v.Need == facts.NeedIdle) && record.Blocker != v.Reason:
		progress(RecordBlocker, func(r *ledger.Record) { r.Blocker = v.Reason })
	case v.State == facts.Failed && v.Kind == facts.Broken && failure == nil:
		if v = withDiagnosis(f, v); v.Asks() != 0 {
			return v
		}
		if facts.OneLine(v.Detail) == v.Detail && strings.HasSuffix(v.Reason, v.Detail) {
			v.Detail = ""
		}
		v.Advice = RetryAdvice(record.Name)
		failure = &ledger.Failure{Boot: f.World.Boot, Reason: f.Mask(v.Reason), Detail: f.Mask(v.Detail), Live: f.HasBeenUp()}
		progress(RecordFailure, func(r *ledger.Record) {
			// A launch that came meanwhile gets its own attempt.
			if r.Epoch == record.Epoch && r.Revision == record.Revision && r.Launches == record.Launches {
				failure.Time, r.Failure = time.Now(), failure
			}
		})
	}
	return v
}

// withDiagnosis adds the evidence of a service's or a brand's failure.
func withDiagnosis(f *facts.Zone, v Verdict) Verdict {
	if v.Service == "" && !v.InBrandLogs || v.Kind != facts.Broken {
		return v
	}
	if o := f.Ask(facts.Diagnosis); o != nil {
		return Blocked(v.Want, o)
	}
	v.Detail = strings.TrimSpace(v.Detail + "\n" + f.Diagnosis)
	return v
}

func noteRunning(f *facts.Zone) step.Step {
	return step.New(NoteRunning, "", func(_ context.Context, h *step.Host) error {
		// A kill can come between a boot and its note.
		if !f.Notes.Life.Booted && !f.Spec.Restarts() {
			if err := h.NoteLife(f, func(life *facts.Life) { life.Booted = true }); err != nil {
				return err
			}
		}
		return h.Effects.Local(func() error { return h.Notes.Verified.Put(f.Name(), f.Verification()) })
	})
}
