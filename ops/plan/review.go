package plan

import (
	"errors"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// outdated are the errors that say that the host is not as it was observed.
var outdated = []error{
	zfsx.ErrExists, zfsx.ErrNotFound, zfsx.ErrNoParent, zfsx.ErrMounted, zfsx.ErrNoKey,
	zonex.ErrNoZone, zonex.ErrNoLink, zonex.ErrExists, zonex.ErrState, smfx.ErrUnavailable,
}

// The starts of the reasons for failures that no retry can mend.
const (
	rejected  = "ZFS rejects a property: "
	noService = "the zone has no service for "
)

// IsRejected reports whether a failure is that of a dataset property which no retry can set.
func IsRejected(reason string) bool { return strings.HasPrefix(reason, rejected) }

// IsRejectedBySMF reports whether a failure is that of a value of the wrong type, or of a service that the zone lacks.
func IsRejectedBySMF(reason string) bool {
	return isMisfit(reason) || strings.HasPrefix(reason, noService)
}

func isMisfit(reason string) bool { return strings.HasPrefix(reason, facts.ErrMisfit.Error()) }

// BlamesServices reports whether a failure comes of the services that in has had since that revision. If more has
// changed that needs a new zone, a missing service may as well be the fault of that.
func BlamesServices(reason string, in ledger.Intent, since uint64) bool {
	earlier, kept := FindRevision(in, since)
	lacked := func(service spec.Service) bool { return strings.HasPrefix(reason, noService+string(service.FMRI)+";") }
	sameZone := len(facts.Without(spec.NeedsReplace(earlier.Spec, in.Spec), "services")) == 0 && (earlier.Digests == nil || slices.Equal(earlier.Digests, in.Digests))
	return kept && (isMisfit(reason) || sameZone && slices.ContainsFunc(in.Spec.Services, lacked) && !slices.ContainsFunc(earlier.Spec.Services, lacked))
}

// lacksAddedService reports whether a zone has run on since it had the earlier spec, and failed for want of a service.
// It needs no replacement to drop that again.
func lacksAddedService(record *ledger.Record, earlier spec.Zone) bool {
	failure := record.Failure
	return failure != nil && failure.Live && strings.HasPrefix(failure.Reason, noService) && len(spec.NeedsReplace(earlier, record.Spec)) == 0
}

// Review judges a step's error by the verdict that was made after it. Nothing is
// tried again blindly: the error stands unless that verdict explains it.
func Review(f *facts.Zone, failure *step.Failure, after Verdict) Verdict {
	failed, err := failure.Step, failure.Err
	wasOutdated := slices.ContainsFunc(outdated, func(known error) bool { return errors.Is(err, known) })
	steps := after.Stages.Steps()
	needUnmet := len(steps) == 0 && after.Need != "" && !after.Need.IsStartup() && after.Need != facts.NeedDependency && after.Need != facts.NeedClock ||
		len(steps) > 0 && steps[0].Meets != ""
	switch {
	case after.Asks() != 0, after.Skipped, after.Paused, after.Kind == facts.Unsafe:
		return after
	case errors.Is(err, step.ErrStale), errors.Is(err, zfsx.ErrHasChildren):
		return after
	case wasOutdated && len(steps) > 0 && steps[0].Lock != "" && failed.Lock == "":
		return after
	case !after.Stages.Has(failed) && (needUnmet || failed.Meets != "" || wasOutdated || step.IsBusy(err) || after.Want != ledger.Running):
		return after
	}
	o := facts.Wait("", facts.Basics, "could not %s: %s", failed, facts.OneLine(err.Error()))
	switch unmet, revealed := errors.AsType[step.Unmet](err); {
	case revealed:
		o.Need, o.Advice = unmet.Need, unmet.Advice
	case errors.Is(err, ledger.ErrUnusable):
		o.Need = facts.NeedLedger
	case failed.Meets != "" && !errors.Is(err, step.ErrCertain):
		o.Need, o.Advice = failed.Meets, failed.Advice
	case step.IsBusy(err):
		o.Need, o.Watch, o.Advice = facts.NeedIdle, 0, "sledctl gc and replay try again"
	case after.Want != ledger.Running || f.Mode.Actor == facts.Collector:
		o.Kind, o.Advice = facts.Broken, "fix the cause, then: sledctl gc"
	case errors.Is(err, zfsx.ErrRejected):
		o = facts.Fail("%s%s", rejected, facts.OneLine(err.Error()))
	case errors.Is(err, facts.ErrMisfit):
		o = facts.Fail("%v", err)
	case errors.Is(err, smfx.ErrNoService):
		o = facts.Fail("%s%s; check the fmri, and that the image's manifest imports", noService, failed.Target)
		o.Detail = err.Error()
	default:
		o.Kind, o.Detail = facts.Broken, err.Error()
		o.Reason = failure.Brief()
		o.InBrandLogs = failed.Kind == resource.Install || failed.Kind == resource.CloneZone || failed.Kind == resource.Boot
	}
	v := Blocked(after.Want, o)
	if o.Kind == facts.Unmet {
		v.Stalled = &failed
	}
	return withRecords(f, v)
}

// Overtaken says how a record is no longer what a command asked for, or "". seen is the storage as it last saw it.
func Overtaken(asked *ledger.Record, state *ledger.State, seen facts.Pools) string {
	kept := func(at facts.Place) bool { return state.Shared[at.Dataset].Kind == ledger.Kept }
	purged := func(at facts.Place) bool {
		return facts.World{Ledger: state}.Owns(asked.ID, seen.Dataset(at)) && !kept(at)
	}
	switch now := state.Records[asked.Name]; {
	case now == nil && asked.Disposal == ledger.Purge && slices.ContainsFunc(facts.Stateful(asked.Intent), kept):
		return "it was removed with --" + string(ledger.KeepData)
	case now == nil && asked.Disposal == ledger.KeepData && slices.ContainsFunc(facts.Stateful(asked.Intent), purged):
		return "it was removed with --" + string(ledger.Purge)
	case now == nil && asked.Want == ledger.Running, now != nil && now.ID != asked.ID && asked.Want != ledger.Removed:
		return "it was removed"
	case now == nil || now.ID != asked.ID:
		return ""
	case now.Want == ledger.Running && asked.Want != ledger.Running:
		return "it was launched"
	case now.Want != ledger.Running && asked.Want == ledger.Running:
		return "it was " + string(now.Want)
	case asked.Want == ledger.Running && now.Revision != asked.Revision:
		return "its spec was changed"
	case asked.Disposal != "" && now.Disposal != asked.Disposal:
		return "it was removed with --" + string(now.Disposal)
	}
	return ""
}
