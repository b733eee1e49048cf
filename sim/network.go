package sim

import (
	"errors"

	"github.com/sledctl/sledctl/sim/dladm"
)

const (
	// Underlay is a link that every sandbox starts with. Its MTU is 9000. On a sled it
	// is the host's VNIC over UnderlayStub, and so carries no other; on a plain host it is physical.
	Underlay = "underlay0"
	// UnderlayStub is a sled's temporary etherstub. The sled agent makes it and Underlay anew at each boot.
	UnderlayStub = "underlay_stub0"
	// PlainNIC is the physical link by which a plain host reaches everything. Its MTU is 1500.
	PlainNIC = "igb0"
)

func (b *sandbox) createLinks() error {
	if err := b.setLink(Underlay, true); err != nil {
		return err
	}
	if !b.facts.Plain {
		return dladm.SetRoute(b.dir, "default", Underlay)
	}
	return errors.Join(dladm.SetPhysical(b.dir, PlainNIC, true), dladm.SetRoute(b.dir, "default", PlainNIC))
}

func (b *sandbox) setLink(link string, present bool) error {
	if !b.facts.Plain && (link == Underlay || link == UnderlayStub) {
		return dladm.SetStub(b.dir, UnderlayStub, Underlay, present)
	}
	return dladm.SetPhysical(b.dir, link, present)
}

// rebootLinks drops what a reboot drops. A sled that had its underlay gets it again.
func (b *sandbox) rebootLinks() error {
	links, err := dladm.Links(b.dir)
	if err != nil {
		return err
	}
	_, hadUnderlay := find(links, func(l Link) bool { return l.Name == UnderlayStub })
	if err := dladm.Reboot(b.dir, !b.facts.Plain); err != nil || b.facts.Plain {
		return err
	}
	return b.setLink(Underlay, hadUnderlay)
}

// SetLink adds a physical link, or removes it or an OPTE port. A sled's two underlay links come and go together.
func SetLink(dir, link string, present bool) error {
	return with(dir, func(b *sandbox) error { return b.setLink(link, present) })
}

// AddPort adds a temporary link of class misc, as an OPTE port is.
func AddPort(dir, link string) error {
	return with(dir, func(b *sandbox) error { return dladm.AddPort(b.dir, link) })
}

// SetRoute makes the host reach a network, or "default", through a link, or with "" no longer.
func SetRoute(dir, destination, link string) error {
	return with(dir, func(b *sandbox) error { return dladm.SetRoute(b.dir, destination, link) })
}
