package zones

import (
	"os"
	"time"

	"github.com/sledctl/sledctl/sim/tool"
)

// Live is what a zone has only while it is in the kernel.
type Live struct {
	// Config is the configuration in force since the zone was readied.
	Config Config
	// Limits holds each resource control's privileged values, lowest first. The lowest one binds.
	Limits map[string][]uint64 `json:",omitempty"`
	// Addresses are those that are up.
	Addresses []Address `json:",omitempty"`
	// Routers are the gateways of the default routes that were added from inside.
	Routers []string `json:",omitempty"`
	// Hung is what the console shows of an lx zone that never got to run init, or "".
	Hung string `json:",omitempty"`
	// Units holds an lx zone's services that were started since it booted.
	Units map[string]Unit `json:",omitempty"`
	// KillAt is when a halt stops waiting for a virtual machine.
	KillAt time.Time `json:",omitzero"`
	// PoweredOff is set once a virtual machine has ended.
	PoweredOff bool `json:",omitempty"`
}

// Address is an address on a link: a CIDR, "dhcp" or "addrconf". Name follows the link's in ipadm.
type Address struct{ Link, Name, Address string }

// Unit is a Linux service.
type Unit struct {
	Active bool
	Starts int
}

func (s Store) livePath(name string) string { return tool.StatePath(s.root, "zones", "live", name) }

// Live is zero for a zone that is not in the kernel.
func (s Store) Live(name string) (Live, error) { return tool.Load[Live](s.livePath(name)) }

// StartLive records the configuration that a zone is readied with.
func (s Store) StartLive(name string, config Config) error {
	live := Live{Config: config, Limits: map[string][]uint64{}}
	for control, limit := range config.Limits() {
		live.Limits[control] = []uint64{limit}
	}
	return tool.Save(s.livePath(name), live)
}

// ChangeLive edits a zone's live state.
func (s Store) ChangeLive(name string, change func(*Live) error) error {
	return tool.Update(s.livePath(name), func(live *Live) error {
		if live.Limits == nil {
			live.Limits = map[string][]uint64{}
		}
		if live.Units == nil {
			live.Units = map[string]Unit{}
		}
		return change(live)
	})
}

// EndLive forgets a zone's live state.
func (s Store) EndLive(name string) error { return os.RemoveAll(s.livePath(name)) }
