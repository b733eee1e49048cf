// Package zoneadm simulates a zone's life: the zoneadm and zlogin commands,
// zoneadmd, and the brands. It never writes outside the sandbox.
package zoneadm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sledctl/sledctl/sim/beadm"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zfs"
	"github.com/sledctl/sledctl/sim/zones"
)

// Work is an operation that takes long on a real host.
type Work int

// The long operations.
const (
	Installing Work = iota
	Booting
	Halting
	Uninstalling
	ShuttingDown
)

// Host is a sandbox's zones and what they run on.
type Host struct {
	// Spend is called in the middle of each long operation. By default it returns at once.
	Spend func(Work)

	dir     string
	facts   tool.Host
	storage zfs.Storage
	store   zones.Store
}

// NewHost returns the zones of the sandbox at dir. It does no I/O.
func NewHost(dir string, facts tool.Host, storage zfs.Storage) *Host {
	return &Host{Spend: func(Work) {}, dir: dir, facts: facts, storage: storage, store: zones.Open(dir)}
}

// Environments returns the host's boot environments.
func (h *Host) Environments() beadm.Host {
	return beadm.Host{Dir: h.dir, Facts: h.facts, Storage: h.storage}
}

// inRoot runs do on a zone's files.
func (h *Host) inRoot(entry zones.Entry, do func(*rootfs.Root) error) error {
	root, err := rootfs.Open(h.dir, rootOf(entry))
	if err != nil {
		return err
	}
	defer root.Close()
	return do(root)
}

func rootOf(entry zones.Entry) string { return filepath.Join(entry.Path, "root") }

func (h *Host) smfZone(entry zones.Entry) smf.Zone {
	return smf.Zone{Name: entry.Name, Root: rootOf(entry), StateDir: tool.StatePath(h.dir, "smf", entry.Name)}
}

// GlobalZone is where the global zone's SMF lives.
func (h *Host) GlobalZone() smf.Zone {
	return h.smfZone(zones.Entry{Name: smf.GlobalZone, Path: tool.StatePath(h.dir, "global")})
}

// Zone implements smf.Host.
func (h *Host) Zone(name string) (zone smf.Zone, configured bool, err error) {
	if name == smf.GlobalZone {
		return h.GlobalZone(), true, nil
	}
	entry, err := h.store.Get(name)
	if errors.Is(err, zones.ErrNoZone) {
		return zone, false, nil
	}
	return h.smfZone(entry), err == nil, err
}

// ActiveZones implements smf.Host.
func (h *Host) ActiveZones() ([]smf.Zone, error) {
	entries, err := h.store.List()
	var active []smf.Zone
	for _, entry := range entries {
		if entry.Kernel != "" {
			active = append(active, h.smfZone(entry))
		}
	}
	return active, err
}

// CatchUp does all that background processes would have done by now.
func (h *Host) CatchUp() error {
	if err := h.FinishOrphans(); err != nil {
		return err
	}
	active, err := h.ActiveZones()
	for _, zone := range active {
		err = errors.Join(err, smf.CatchUp(zone))
	}
	return err
}

// Starts lists the service starts that a zone's logs record.
func (h *Host) Starts(name string) ([]smf.Start, error) {
	entry, err := h.store.Get(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err := smf.CatchUp(h.smfZone(entry)); err != nil {
		return nil, err
	}
	return smf.Starts(rootOf(entry))
}

// PowerOff takes every zone out of the kernel. A sled also forgets their configurations.
func (h *Host) PowerOff() error {
	if err := os.RemoveAll(h.requestDir()); err != nil {
		return err
	}
	entries, err := h.store.List()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Kernel == "" {
			continue
		}
		if err := h.tearDown(entry); err != nil {
			return err
		}
	}
	return errors.Join(smf.Halt(h.GlobalZone()), h.store.Reboot(!h.facts.Plain))
}

// PowerOn starts the global zone, then does as svc:/system/zones does: it
// mounts installed zones' roots and boots those with autoboot, passing over failures.
func (h *Host) PowerOn() error {
	global := h.GlobalZone()
	if err := os.MkdirAll(global.Root, 0o755); err != nil {
		return err
	}
	if err := smf.Boot(global, h.facts, h.facts.Boots+1); err != nil {
		return err
	}
	entries, err := h.store.List()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		config, err := h.store.Config(entry.Name)
		if err != nil {
			return err
		}
		if entry.AtLeastInstalled() && h.mountRoot(entry) == nil && config.Props["autoboot"] == "true" {
			_ = h.ask(entry.Name, boot)
		}
	}
	return nil
}

// Force puts a zone in a state, whatever zoneadm would say to that.
func (h *Host) Force(name string, state zones.State) error {
	entry, err := h.store.Get(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	switch state {
	case zones.Incomplete:
		if err := h.tearDown(entry); err != nil {
			return err
		}
		return h.store.Change(name, func(e *zones.Entry) { e.SetStored(state) })
	case zones.Installed, zones.Ready, zones.Mounted, zones.ShuttingDown, zones.Down:
	default:
		return fmt.Errorf("a zone can be forced to down, shutting_down, mounted, ready, incomplete or died, not %q", state)
	}
	if !entry.AtLeastInstalled() {
		return fmt.Errorf("%s is %s; install it first", name, entry.State())
	}
	if state == zones.Installed || state == zones.Mounted {
		if err := h.tearDown(entry); err != nil || state == zones.Installed {
			return err
		}
	} else if entry.Kernel == "" {
		if err := h.setUp(entry); err != nil {
			return err
		}
	}
	return errors.Join(smf.Halt(h.smfZone(entry)), h.setKernel(name, state))
}
