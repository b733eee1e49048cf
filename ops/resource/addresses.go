package resource

import (
	"cmp"
	"context"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// The steps for the addresses and routes that are set from inside a zone.
const (
	CreateAddress   step.Kind = "add address"
	DeleteAddress   step.Kind = "delete address"
	AddRouter       step.Kind = "add gateway"
	DeleteRouter    step.Kind = "delete gateway"
	ForgetAddresses step.Kind = "record that its addresses are gone"
)

var addresses = Resource{Up: addressesUp, Live: addressesLive}

// expectsAddresses reports whether the next boot may come up without the addresses that the spec wants.
func expectsAddresses(f *facts.Zone) bool {
	// A root cannot store the addresses of a temporary link.
	stored := fateOf(f) == reuseRoot && f.Record.Addressed && f.World.Ledger.Host != ledger.Sled
	return slices.ContainsFunc(f.OwnNICs(), func(nic spec.NIC) bool { return !stored || nic.GlobalNIC })
}

func addressesUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if !expectsAddresses(f) {
		return nil
	}
	return forecast(p, func() { planNetwork(f, p, f.Gap(zonex.Network{})) })
}

func addressesLive(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if len(f.OwnNICs()) == 0 && !f.Record.Addressed || !looksInside(f) {
		return nil
	}
	if o := askInside(f, facts.Network); o != nil {
		return o
	}
	if gap := f.Network; len(gap.Pending) > 0 && len(gap.Missing)+len(gap.Surplus) == 0 {
		a, advice := gap.Pending[0], "sledctl shell "+f.Name()+" -- ipadm show-addr"
		if a.Type == zonex.DHCP && a.Text == "" {
			return facts.Wait(facts.NeedAddress, facts.Network, "link %s has no DHCP lease", a.Link).Advise("%s", advice)
		}
		return facts.Wait(facts.NeedAddress, facts.Network, "address %s is %s", describeAddress(a), a.State).Advise("%s", advice)
	}
	planNetwork(f, p, f.Network)
	if len(f.OwnNICs()) == 0 && f.Network.None() {
		p.Record(step.New(ForgetAddresses, "", func(ctx context.Context, h *step.Host) error {
			return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.Addressed = r.Revision != f.Record.Revision })
		}))
	}
	return nil
}

func describeAddress(a zonex.Address) string { return cmp.Or(a.Text, string(a.Type)) + " on " + a.Link }

// planNetwork adds the routes after another look, since a gateway cannot be reached before a lease has come.
func planNetwork(f *facts.Zone, p *step.Plan, gap facts.NetworkGap) {
	add := func(phase step.Phase, kind step.Kind, target string, do step.Action) {
		p.Differs("it needs to %s %s", kind, target)
		p.Append(phase, inside(f, kind, target, do))
	}
	for _, router := range gap.OldRouters {
		add(step.Address, DeleteRouter, router.Address, func(ctx context.Context, h *step.Host) error {
			if err := h.Zones.DeleteRouter(ctx, f.Name(), router.Link, router.Address); err != nil {
				return err
			}
			return h.Progress(ctx, f.Record, func(r *ledger.Record) { r.Routers = facts.Without(r.Routers, router) })
		})
	}
	for _, a := range gap.Surplus {
		add(step.Address, DeleteAddress, describeAddress(a), func(ctx context.Context, h *step.Host) error { return h.Zones.DeleteAddress(ctx, f.Name(), a) })
	}
	for _, a := range gap.Missing {
		add(step.Address, CreateAddress, describeAddress(a), func(ctx context.Context, h *step.Host) error {
			if err := recordNetwork(ctx, h, f); err != nil {
				return err
			}
			return orTemporary(false, func(temporary bool) error { return h.Zones.CreateAddress(ctx, f.Name(), a, temporary) })
		})
	}
	for _, router := range gap.MissingRouters {
		add(step.Provision, AddRouter, router.Address, func(ctx context.Context, h *step.Host) error {
			if err := recordNetwork(ctx, h, f, router); err != nil {
				return err
			}
			return h.Zones.AddRouter(ctx, f.Name(), router.Link, router.Address)
		})
	}
}

// recordNetwork comes before a change that a kept root stores, so that a later spec can undo it.
func recordNetwork(ctx context.Context, h *step.Host, f *facts.Zone, routers ...ledger.Router) error {
	if f.Spec.Root != spec.Keep {
		return nil
	}
	return h.Progress(ctx, f.Record, func(r *ledger.Record) {
		r.Addressed, r.Routers = true, slices.Concat(facts.Without(r.Routers, routers...), routers)
	})
}
