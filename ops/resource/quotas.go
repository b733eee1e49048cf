package resource

import (
	"maps"
	"slices"

	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// tooTight reports whether ZFS would reject a change of the dataset's quota or refquota to that size.
func tooTight(dataset *zfsx.Dataset, property string, size uint64) bool {
	switch {
	case dataset == nil || size == 0:
		return false
	case property == "quota":
		return size != dataset.Quota && size < dataset.Used
	}
	return property == "refquota" && size != dataset.RefQuota && size < dataset.Referenced
}

// tightQuotas lists the properties of a tuning that are tooTight.
func tightQuotas(f *facts.Zone, tuning facts.Tuning) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tuning.Set)), func(name string) bool {
		return !tooTight(f.Storage.Dataset(tuning.At), name, spec.SizeIn(tuning.Set, name))
	})
}

// overfull refuses a quota below what a dataset holds while a launch can be called off, and to a check. Otherwise
// the zone runs on with the quota that it has, which someone may have raised in an emergency.
func overfull(f *facts.Zone, p *step.Plan, setting, dataset string) *facts.Obstacle {
	o := facts.Refuse("%s is less than what %s holds", setting, dataset).Advise("raise it in the spec, or free some space first")
	switch actor := f.Mode.Actor; {
	case actor == facts.Dependent:
	case actor == facts.Operator && f.Mode.Forecast, (actor == facts.Viewer || f.Mode.Verify) && f.IsUp() && f.HasBeenUp():
		return o
	default:
		p.Warn("%s: %s, so it is not set; %s", f.Name(), o.Reason, o.Advice)
	}
	return nil
}

func rootQuotaFits(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !tooTight(f.Root(), "quota", f.Spec.Caps.RootBytes) {
		return nil
	}
	return overfull(f, p, "caps.root", f.Root().Name)
}

func dataQuotasFit(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	for _, tuning := range f.Tunings() {
		for _, name := range tightQuotas(f, tuning) {
			if o := overfull(f, p, "a "+name+" of "+tuning.Set[name], tuning.At.Dataset); o != nil {
				return o
			}
		}
	}
	return nil
}
