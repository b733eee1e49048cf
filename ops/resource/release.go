package resource

import (
	"context"
	"slices"
	"strconv"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// The steps that make a zone an ordinary one.
const (
	HandOver step.Kind = "hand the zone to the host"
	Untag    step.Kind = "untag"
)

const releaseChain = "release"

// Releasable objects unless the zone can become an ordinary one as it stands.
func Releasable(f *facts.Zone) *facts.Obstacle {
	if o := f.Ask(facts.Basics); o != nil {
		return o
	}
	if o := facts.First(func() *facts.Obstacle { return reachable(f) }, func() *facts.Obstacle { return ownZone(f) }, func() *facts.Obstacle { return Conflict(f) }); o != nil {
		return o
	}
	switch state := f.Listed().State; {
	case state != zonex.Running && state != zonex.Installed || f.Root() == nil:
		return facts.Refuse("the host has no installed zone of it to leave").Advise("sledctl start %[1]s first, or forget it with sledctl rm --keep-data %[1]s", f.Name())
	case f.Record.Restoring != "":
		return facts.Refuse("its restore to snapshot %s is unfinished", f.Record.Restoring).Advise("sledctl replay")
	case len(f.Record.Moves) > 0 || slices.ContainsFunc(f.HeldState(), facts.IsUnfilled):
		return facts.Refuse("the renaming, restoring or filling of its datasets is unfinished").Advise("sledctl launch %s", f.Name())
	case len(f.Record.Aside) > 0:
		return facts.Refuse("its old root %s is still to be destroyed", f.Record.Aside[0]).Advise("sledctl gc")
	}
	for _, nic := range usedNICs(f) {
		switch fleeting, o := couldPersist(f, nic); {
		case o != nil:
			return o
		case fleeting && f.Listed().State == zonex.Running:
			return facts.Refuse("its link %s would not outlast a reboot, and cannot be made again while it runs", f.Record.Links[nic.Name]).
				Advise("sledctl stop %[1]s && sledctl start %[1]s, which makes it persistent", f.Name())
		}
	}
	return nil
}

func reachable(f *facts.Zone) *facts.Obstacle {
	for _, at := range facts.Owned(f.Record.Intent) {
		if _, away := f.Storage.Tree(at.Pool); away != nil {
			return away
		}
	}
	return nil
}

// usedNICs are those whose link sledctl makes, and the zone's present configuration names.
func usedNICs(f *facts.Zone) []spec.NIC {
	return slices.DeleteFunc(slices.Clone(f.Spec.NICs), func(nic spec.NIC) bool {
		_, used := f.Config.Find(zonecfg.Net, f.Record.Links[nic.Name])
		return !used || !facts.ManagesLink(nic)
	})
}

// couldPersist reports whether a NIC's VNIC is temporary, though the link under it is not.
func couldPersist(f *facts.Zone, nic spec.NIC) (bool, *facts.Obstacle) {
	if o := f.Ask(facts.Links | facts.PersistentLinks); o != nil {
		return false, o
	}
	name := f.Record.Links[nic.Name]
	_, persistent := f.PersistentLinks[name]
	_, lowerPersistent := f.PersistentLinks[f.Links[name].Over]
	return f.World.Ledger.Host != ledger.Sled && ownsLink(f, name) && !persistent && lowerPersistent, nil
}

// Release plans what leaves the zone an ordinary one. Once the zone is handed over, its links are no longer sledctl's to touch.
func Release(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if state := f.Listed().State; state == zonex.Unreadable {
		return ownZone(f)
	} else if state != "" && f.OwnsZone() {
		if o := leaveLinks(f, p); o != nil {
			return o
		}
		handOver(f, p)
	}
	if o := reachable(f); o != nil {
		return o.Advise("once it is back, sledctl replay finishes; or give it up with sledctl rm --keep-data %s", f.Name())
	}
	if len(f.Record.Snapshots) > 0 {
		if o := f.Ask(facts.Snapshots); o != nil {
			return o
		}
		// Before their datasets, by whose tags they are found.
		var tagged []string
		for _, snapshot := range f.Snapshots {
			if f.LabelOf(snapshot) != "" {
				tagged = append(tagged, snapshot.Name)
			}
		}
		if len(tagged) > 0 {
			p.Add(step.Install, step.New(Untag, "its snapshots", func(ctx context.Context, h *step.Host) error {
				return h.ZFS.InheritAll(ctx, tagged, zfsx.OwnerProperty)
			}))
		}
	}
	for _, dataset := range f.Storage.Present(f.Record.Intent) {
		// The owner goes first: a root that is ours and not ready counts as half made.
		if f.Owns(dataset) {
			p.Then(step.Complete, dataset.Name, untag(dataset, zfsx.OwnerProperty))
		}
		if dataset.Ready.Local && (f.Owns(dataset) || !dataset.Owner.Local) {
			p.Then(step.Complete, dataset.Name, untag(dataset, zfsx.ReadyProperty))
		}
	}
	return nil
}

func untag(dataset *zfsx.Dataset, property string) step.Step {
	return step.New(Untag, dataset.Name+" of "+property, func(ctx context.Context, h *step.Host) error { return h.ZFS.Inherit(ctx, dataset.Name, property) })
}

func leaveLinks(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	if len(usedNICs(f))+len(f.Record.OldLinks) == 0 {
		return nil
	}
	if o := f.Ask(facts.Links | facts.PersistentLinks); o != nil {
		return o
	}
	for _, name := range f.Record.OldLinks {
		if _, used := f.Config.Find(zonecfg.Net, name); !used && ownsLink(f, name) {
			p.Then(step.Make, releaseChain, deleteLink(name))
		}
	}
	for _, nic := range usedNICs(f) {
		name := f.Record.Links[nic.Name]
		fleeting, _ := couldPersist(f, nic)
		_, exists := f.Links[name]
		if _, persistent := f.PersistentLinks[name]; exists && (!fleeting || f.Listed().State.InKernel()) {
			if !persistent {
				p.Warn("%s: its link %s is temporary, and nothing makes it again after a reboot", f.Name(), name)
			}
			continue
		}
		want, o := WantedVNIC(f, nic)
		if o != nil {
			return o
		}
		if exists {
			p.Then(step.Make, releaseChain, deleteLink(name))
		}
		p.Then(step.Make, releaseChain, createLink(want))
	}
	return nil
}

func handOver(f *facts.Zone, p *step.Plan) {
	autoboot := zonecfg.Config{Properties: map[string]string{"autoboot": strconv.FormatBool(f.Record.Autoboot)}}
	ordinary := f.Config.With(autoboot).WithAttr(zonex.OwnerAttr, "")
	p.Then(step.Make, releaseChain, step.New(HandOver, "", reconfigure(f, ordinary).Do))
	if f.World.Ledger.Host == ledger.Sled {
		p.Warn("a sled forgets each zone's configuration when it boots, so a released zone runs only until then")
	}
	// The host has booted in the middle of the release, and neither it nor replay has started the zone.
	if f.Record.Autoboot && f.Record.LaunchBoot != f.World.Boot && f.Listed().State == zonex.Installed {
		p.Then(step.Make, releaseChain, step.New(Boot, "", func(ctx context.Context, h *step.Host) error { return h.Zones.Boot(ctx, f.Name()) }))
	}
}
