package resource

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// The steps for what zonecfg holds.
const (
	Configure   step.Kind = "configure"
	Reconfigure step.Kind = "edit the configuration"
	SetLimit    step.Kind = "set the limit"
	DeleteZone  step.Kind = "delete the configuration"
	RecordExtra step.Kind = "record the settings made by hand"
)

// configuration is what the spec declares, over what people and other tools have added.
var configuration = Resource{Up: configurationUp, Live: configurationLive, Down: configurationDown}

func configurationUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	want, state := f.WantedConfig(), f.Listed().State
	if o := facts.First(func() *facts.Obstacle { return otherLinks(f, p, want) }, func() *facts.Obstacle { return otherDatasets(f, p, want) }); o != nil {
		return o
	}
	if staysInstalled(f) || state == zonex.Configured {
		if !f.Config.Equal(want) {
			p.Add(step.Make, reconfigure(f, want))
		}
		return nil
	}
	if state != "" {
		deleteZone(f, p)
	}
	p.Add(step.Make, step.New(Configure, "", func(ctx context.Context, h *step.Host) error { return h.Zones.CreateConfig(ctx, f.Name(), want) }))
	return nil
}

// otherLinks waits for the links of the nets that no NIC of the spec stands for.
func otherLinks(f *facts.Zone, p *step.Plan, config zonecfg.Config) *facts.Obstacle {
	known := slices.Collect(maps.Values(f.Record.Links))
	for _, net := range config.Of(zonecfg.Net) {
		if slices.Contains(known, net.Name()) {
			continue
		}
		// Any of a link's nets may have the brand make it.
		nic := spec.NIC{Name: net.Name(), Link: net.Name()}
		for _, other := range config.Of(zonecfg.Net) {
			if other.Name() == net.Name() {
				nic.Over = cmp.Or(nic.Over, other.Properties["global-nic"])
			}
		}
		if o := facts.First(func() *facts.Obstacle { return f.Ask(facts.Links) }, func() *facts.Obstacle { return linkThere(f, p, nic) }); o != nil {
			return o
		}
	}
	return nil
}

// otherDatasets waits for the datasets and zvols that are none of the record's volumes.
func otherDatasets(f *facts.Zone, p *step.Plan, config zonecfg.Config) *facts.Obstacle {
	for _, name := range facts.DatasetsOf(config) {
		if slices.ContainsFunc(f.Record.Volumes, func(v ledger.Volume) bool { return v.Dataset == name }) {
			continue
		}
		if o := f.Ask(facts.AllStorage); o != nil {
			return o
		}
		pool, imported := f.AllStorage.Named(facts.PoolOf(name))
		at := facts.Place{Pool: pool, Dataset: name}
		o := Unlocked(f, p, f.AllStorage, at)
		switch dataset := f.AllStorage.Dataset(at); {
		case !imported:
			o = facts.Wait(facts.NeedPool, 0, "pool %s, which is to have %s, is not imported", facts.PoolOf(name), name).Advise("sledctl pools")
		case o != nil:
		case dataset == nil:
			o = facts.Wait(facts.NeedDataset, 0, "the dataset %s, which its configuration names, does not exist", name)
		case slices.ContainsFunc(config.Of(zonecfg.Dataset), func(r zonecfg.Resource) bool { return r.Name() == name }):
			o = cmp.Or(f.World.KeepsForItself(f.AllStorage, at), delegable(dataset))
		default:
			o = f.World.KeepsForItself(f.AllStorage, at)
		}
		if o.Is(facts.Unmet) {
			o.Watch = facts.AllStorage | o.Watch&facts.Keys
		}
		if o != nil {
			return o
		}
		p.Meet(facts.NeedDataset, name)
	}
	return nil
}

func reconfigure(f *facts.Zone, want zonecfg.Config) step.Step {
	return step.New(Reconfigure, "", func(ctx context.Context, h *step.Host) error {
		return h.Zones.EditConfig(ctx, f.Name(), f.Config, want)
	})
}

func configurationLive(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if f.Mode.Actor == facts.Dependent {
		return nil
	}
	declared := f.Declared()
	// The usual case, which status meets for every zone, needs no merging.
	if f.Record.Extra.IsZero() && len(f.Record.Dropped) == 0 && f.Config.Equal(declared) {
		return nil
	}
	extra := f.Extra(declared)
	want := extra.With(declared)
	drift := f.Config.Drift(declared)
	if len(drift) == 0 && (len(f.Record.Dropped) == 0 || f.Config.Equal(want)) {
		if !extra.Equal(f.Record.Extra) || len(f.Record.Dropped) > 0 && !quotaDue(f) {
			p.Record(recordExtra(f, extra, !quotaDue(f)))
		}
		return nil
	}
	for _, difference := range drift {
		p.Differs("its configuration differs from the spec: %s", difference)
	}
	if len(drift) == 0 {
		p.Differs("its configuration holds what an earlier spec set")
	}
	// The limits come first: once the file is right, nothing shows that they were not.
	p.Add(step.Tune, append(limits(f, want), reconfigure(f, want))...)
	return nil
}

// limits changes the resource controls of the running zone to those of want.
func limits(f *facts.Zone, want zonecfg.Config) (chain step.Chain) {
	var rctls []string
	for _, r := range slices.Concat(f.Config.Of(zonecfg.Rctl), want.Of(zonecfg.Rctl)) {
		rctls = append(rctls, r.Name())
	}
	for _, rctl := range facts.Union(rctls, nil) {
		have, _ := f.Config.Find(zonecfg.Rctl, rctl)
		wanted, _ := want.Find(zonecfg.Rctl, rctl)
		if slices.Equal(have.Values, wanted.Values) || len(wanted.Values) > 1 {
			continue
		}
		chain = append(chain, step.New(SetLimit, rctl, func(ctx context.Context, h *step.Host) error {
			if len(wanted.Values) == 0 {
				return h.Zones.RemoveLimit(ctx, f.Name(), rctl)
			}
			return h.Zones.SetLimit(ctx, f.Name(), rctl, wanted.Values[0])
		}))
	}
	return chain
}

// recordExtra keeps what the host alone holds. settled says that nothing of an earlier spec is left there.
func recordExtra(f *facts.Zone, extra zonecfg.Config, settled bool) step.Step {
	return step.New(RecordExtra, "", func(ctx context.Context, h *step.Host) error {
		return h.Progress(ctx, f.Record, func(r *ledger.Record) {
			// What a newer spec has set would pass for someone's addition.
			if r.Revision != f.Record.Revision {
				return
			}
			if r.Extra = extra; settled {
				r.Dropped = nil
			}
		})
	})
}

func configurationDown(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !f.OwnsZone() {
		return nil
	}
	if dropsZone(f) {
		deleteZone(f, p)
	} else if extra := f.Extra(f.Declared()); !extra.Equal(f.Record.Extra) {
		p.Add(step.Preserve, recordExtra(f, extra, false))
	}
	return nil
}

// configurationChain is what has to come before a zone's configuration is deleted.
const configurationChain = "configuration"

// deleteZone follows an uninstall, and comes before a rename.
func deleteZone(f *facts.Zone, p *step.Plan) {
	if extra := f.Extra(f.Declared()); f.Record.Want != ledger.Removed && !extra.Equal(f.Record.Extra) {
		p.Then(step.Preserve, configurationChain, recordExtra(f, extra, false))
	}
	deletion := step.New(DeleteZone, "", func(ctx context.Context, h *step.Host) error { return h.Zones.Delete(ctx, f.Name()) })
	if p.Stages().Has(step.Step{Kind: Uninstall}) {
		p.Append(step.Clear, deletion)
	} else {
		p.Then(step.Preserve, configurationChain, deletion)
	}
}
