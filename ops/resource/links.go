package resource

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

// The steps for VNICs.
const (
	CreateLink step.Kind = "create link"
	SetMTU     step.Kind = "set the MTU of"
	DeleteLink step.Kind = "delete link"
	RecordMACs step.Kind = "record the MACs"
)

var links = Resource{Up: linksUp, Down: linksDown}

// WantedVNIC describes the VNIC of a NIC whose link sledctl makes. Over a VNIC means over its link and VLAN.
func WantedVNIC(f *facts.Zone, nic spec.NIC) (zonex.VNIC, *facts.Obstacle) {
	over := nic.Over
	if over == spec.AutoLink {
		if o := f.Ask(facts.Routes); o != nil {
			return zonex.VNIC{}, o
		}
		if over = f.Routes[nic.Name]; over == "" {
			return zonex.VNIC{}, facts.Wait(facts.NeedLink, facts.Links|facts.Routes, "the host has no route by which to choose a link for NIC %s", nic.Name).
				Advise("netstat -rn, or name the link in over")
		}
	}
	lower, ok := f.Links[over]
	if !ok {
		return zonex.VNIC{}, facts.Wait(facts.NeedLink, facts.Links, "link %s, under NIC %s, does not exist", over, nic.Name).Advise("dladm show-link")
	}
	vnic := zonex.VNIC{
		Name: f.Record.Links[nic.Name], Over: over, MAC: facts.MACOf(f.Record.Intent, nic), VLAN: nic.VLAN, MTU: nic.MTU,
		Temporary: f.World.Ledger.Host == ledger.Sled,
	}
	if lower.Class == zonex.ClassVNIC {
		vnic.Over, vnic.VLAN = lower.Over, cmp.Or(nic.VLAN, lower.VLAN)
	}
	if _, exists := f.Links[vnic.Name]; !exists && vnic.MTU == f.Links[vnic.Over].MTU {
		vnic.MTU = 0 // it has that from birth
	}
	return vnic, nil
}

func linksUp(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if len(f.Spec.NICs)+len(f.Record.OldLinks) == 0 {
		return nil
	}
	if o := f.Ask(facts.Links); o != nil {
		return o
	}
	var deletions, creations step.Chain
	for _, name := range f.Record.OldLinks {
		if ownsLink(f, name) {
			deletions = append(deletions, deleteLink(name))
		}
	}
	for _, nic := range f.Spec.NICs {
		if !facts.ManagesLink(nic) {
			if o := linkThere(f, p, nic); o != nil {
				return o
			}
			continue
		}
		want, o := WantedVNIC(f, nic)
		if o != nil {
			return o
		}
		if o := mtuFits(f, nic, want); o != nil {
			return o
		}
		p.Meet(facts.NeedLink, nic.Over)
		want.MAC = cmp.Or(unrecordedMAC(f, nic), want.MAC)
		switch have, exists := f.Links[want.Name]; {
		case exists && !ownsLink(f, want.Name):
			return facts.Refuse("link %s exists and is not this zone's, so it is left alone", want.Name).Advise("remove or rename it, or name another link in the spec")
		case exists && (have.Class != zonex.ClassVNIC || have.Over != want.Over || have.VLAN != want.VLAN || !facts.SameMAC(have.MAC, want.MAC)):
			deletions, creations = append(deletions, deleteLink(want.Name)), append(creations, createLink(want))
		case !exists:
			creations = append(creations, createLink(want))
		case want.MTU != 0 && have.MTU != want.MTU:
			p.Add(step.Make, step.New(SetMTU, want.Name, func(ctx context.Context, h *step.Host) error {
				return orTemporary(want.Temporary, func(temporary bool) error { return h.Zones.SetMTU(ctx, want.Name, want.MTU, temporary) })
			}))
		}
	}
	if len(deletions) > 0 {
		// A new VNIC may take the name or the MAC of an old one.
		p.Add(step.Make, slices.Concat(deletions, creations)...)
		return nil
	}
	for _, creation := range creations {
		p.Add(step.Early, creation)
	}
	return nil
}

// mtuFits objects to an MTU that dladm would reject. Unattended it is a wait, as the host may still be setting up its links.
func mtuFits(f *facts.Zone, nic spec.NIC, want zonex.VNIC) *facts.Obstacle {
	most := f.Links[want.Over].MTU
	if most == 0 || want.MTU <= most {
		return nil
	}
	o := facts.Wait(facts.NeedLink, facts.Links, "NIC %s has an MTU of %d, and link %s under it has only %d", nic.Name, want.MTU, want.Over, most)
	if f.Mode.Actor == facts.Operator {
		o = facts.Refuse("%s", o.Reason)
	}
	return o.Advise("lower mtu in the spec, or raise the link's, with -t if it is temporary: dladm set-linkprop -p mtu=%d %s", want.MTU, want.Over)
}

// linkThere waits for a link that someone else makes.
func linkThere(f *facts.Zone, p *step.Plan, nic spec.NIC) *facts.Obstacle {
	name := cmp.Or(nic.Over, nic.Link)
	if _, ok := f.Links[name]; !ok && name != spec.AutoLink {
		return facts.Wait(facts.NeedLink, facts.Links, "link %s, for NIC %s, does not exist", name, nic.Name).Advise("dladm show-link")
	}
	p.Meet(facts.NeedLink, name)
	return nil
}

// ownsLink reports whether a link exists and is the record's. A generated name
// proves that, and so does the MAC of a link whose name someone chose.
func ownsLink(f *facts.Zone, name string) bool {
	link, exists := f.Links[name]
	if !exists || facts.IsGeneratedLink(name) {
		return exists
	}
	macs := []string{f.Record.MACs[facts.FormerMAC(name)]}
	for _, nic := range f.Spec.NICs {
		if f.Record.Links[nic.Name] == name && facts.ManagesLink(nic) && cmp.Or(nic.Link, f.Record.MACs[nic.Name]) != "" {
			macs = append(macs, facts.MACOf(f.Record.Intent, nic))
		}
	}
	if macs = facts.Without(macs, ""); len(macs) == 0 {
		// Format 1 adopted links without their MACs. Such a name is anyone's once it has been freed.
		return link.Class == zonex.ClassVNIC && !facts.Freed(f.Record)
	}
	return slices.ContainsFunc(macs, func(mac string) bool { return facts.SameMAC(mac, link.MAC) })
}

// unrecordedMAC is the address of a link that format 1 adopted without it, or "".
func unrecordedMAC(f *facts.Zone, nic spec.NIC) string {
	name := f.Record.Links[nic.Name]
	if !facts.ManagesLink(nic) || cmp.Or(nic.MAC, nic.Link, f.Record.MACs[nic.Name]) != "" || facts.IsGeneratedLink(name) || !ownsLink(f, name) ||
		facts.SameMAC(f.Links[name].MAC, facts.MACOf(f.Record.Intent, nic)) {
		return ""
	}
	return f.Links[name].MAC
}

// recordMACs keeps such addresses before their links go, and reports whether there are any.
func recordMACs(f *facts.Zone, p *step.Plan) bool {
	macs := f.Record.MACs
	for _, nic := range f.Spec.NICs {
		if mac := unrecordedMAC(f, nic); mac != "" {
			macs = facts.With(macs, nic.Name, mac)
		}
	}
	if len(macs) == len(f.Record.MACs) || f.Record.Want == ledger.Removed || f.MayAdd("") != nil {
		return false
	}
	p.Then(step.Clear, string(RecordMACs), step.New(RecordMACs, "", func(ctx context.Context, h *step.Host) error {
		return h.Reword(ctx, f.Record, "its MACs are recorded", func(r *ledger.Record) { r.MACs = macs })
	}))
	p.EndAfter(step.Clear, string(RecordMACs))
	return true
}

func createLink(vnic zonex.VNIC) step.Step {
	return step.New(CreateLink, vnic.Name, func(ctx context.Context, h *step.Host) error {
		return orTemporary(vnic.Temporary, func(temporary bool) error {
			vnic.Temporary = temporary
			return h.Zones.CreateVNIC(ctx, vnic)
		})
	})
}

// orTemporary makes a change for this boot alone where the link under it lasts no longer.
func orTemporary(temporary bool, change func(temporary bool) error) error {
	err := change(temporary)
	if !temporary && errors.Is(err, zonex.ErrTemporary) {
		return change(true)
	}
	return err
}

func deleteLink(name string) step.Step {
	return step.New(DeleteLink, name, func(ctx context.Context, h *step.Host) error { return h.Zones.DeleteVNIC(ctx, name) })
}

func linksDown(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	managed := slices.Clone(f.Record.OldLinks)
	for _, nic := range f.Spec.NICs {
		// The link of a zone that was adopted while halted stays until the zone has run, or goes.
		asFound := facts.Freed(f.Record) && f.Record.Want != ledger.Removed && !facts.IsGeneratedLink(f.Record.Links[nic.Name])
		if facts.ManagesLink(nic) && !asFound {
			managed = append(managed, f.Record.Links[nic.Name])
		}
	}
	if len(managed) == 0 {
		return nil
	}
	if o := f.Ask(facts.Links); o != nil {
		return o
	}
	if recordMACs(f, p) {
		return nil
	}
	for _, name := range managed {
		if ownsLink(f, name) {
			p.Add(step.Make, deleteLink(name))
		}
	}
	return nil
}
