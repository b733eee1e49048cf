package sim

import (
	"errors"

	"github.com/sledctl/sledctl/sim/dladm"
)

const (
	// Underlay is a physical link that every sandbox starts with. Its MTU is 9000.
	Underlay = "underlay0"
	// PlainNIC is the physical link by which a plain host reaches everything. Its MTU is 1500.
	PlainNIC = "igb0"
)

func (b *sandbox) createLinks() error {
	if err := dladm.SetPhysical(b.dir, Underlay, true); err != nil {
		return err
	}
	if !b.facts.Plain {
		return dladm.SetRoute(b.dir, "default", Underlay)
	}
	return errors.Join(dladm.SetPhysical(b.dir, PlainNIC, true), dladm.SetRoute(b.dir, "default", PlainNIC))
}

// SetLink adds a physical link, or removes it or an OPTE port.
func SetLink(dir, link string, present bool) error {
	return with(dir, func(b *sandbox) error { return dladm.SetPhysical(b.dir, link, present) })
}

// AddPort adds a temporary link of class misc, as an OPTE port is.
func AddPort(dir, link string) error {
	return with(dir, func(b *sandbox) error { return dladm.AddPort(b.dir, link) })
}

// SetRoute makes the host reach a network, or "default", through a link, or with "" no longer.
func SetRoute(dir, destination, link string) error {
	return with(dir, func(b *sandbox) error { return dladm.SetRoute(b.dir, destination, link) })
}
