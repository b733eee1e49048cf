package zoneadm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sledctl/sledctl/sim/dladm"
	"github.com/sledctl/sledctl/sim/rootfs"
	"github.com/sledctl/sledctl/sim/smf"
	"github.com/sledctl/sledctl/sim/tool"
	"github.com/sledctl/sledctl/sim/zones"
)

// request is something zoneadm asks of a zone's daemon, zoneadmd.
//
// The real daemon finishes a request after zoneadm is killed. Here zoneadm
// does the work, with the request written in a file that it holds locked. A
// request that nobody holds is an orphan, and the next command finishes it.
type request string

const (
	ready   request = "ready"
	boot    request = "boot"
	halt    request = "halt"
	reboot  request = "reboot"
	mount   request = "mount"
	unmount request = "unmount"
	// fall is the daemon's own, when a virtual machine has ended.
	fall request = "fall"
)

func (h *Host) requestDir() string { return tool.StatePath(h.dir, "zoneadmd") }

// FinishOrphans completes the requests of zoneadm commands that were killed, and halts the zones whose virtual machine has ended.
func (h *Host) FinishOrphans() error {
	if err := h.finishFalls(); err != nil {
		return err
	}
	files, err := os.ReadDir(h.requestDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		path := filepath.Join(h.requestDir(), file.Name())
		unlock, err := tool.TryLock(path)
		if err != nil {
			return err
		}
		if unlock == nil {
			continue
		}
		if !h.awaitsGuest(file.Name()) {
			h.finishOrphan(file.Name())
			_ = os.Remove(path)
		}
		unlock()
	}
	return err
}

// finishOrphan ignores failure: the zoneadm that would have heard of it is gone.
func (h *Host) finishOrphan(name string) {
	if orphan, _ := os.ReadFile(filepath.Join(h.requestDir(), name)); len(orphan) > 0 {
		_ = NewHost(h.dir, h.facts, h.storage).serve(name, request(orphan))
	}
}

// ask has a zone's daemon serve a request, after any that came before.
func (h *Host) ask(name string, r request) error {
	path := filepath.Join(h.requestDir(), name)
	unlock, err := tool.Lock(path)
	if err != nil {
		return err
	}
	defer unlock()
	defer func() { _ = os.Remove(path) }()
	h.finishOrphan(name)
	if err := os.WriteFile(path, []byte(r), 0o644); err != nil {
		return err
	}
	return h.serve(name, r)
}

// daemonSays relays a message from the daemon. Some come with exit 0.
func daemonSays(code int, name, format string, args ...any) error {
	return tool.Exitf(code, "zone '%s': %s", name, fmt.Sprintf(format, args...))
}

func invalidInState(entry zones.Entry, operation string) error {
	return daemonSays(1, entry.Name, "%s operation is invalid for zones in state '%s'", operation, entry.State())
}

func (h *Host) serve(name string, r request) error {
	entry, err := h.store.Get(name)
	if err != nil {
		return err
	}
	if r == fall {
		if live, err := h.store.Live(name); err != nil || !live.PoweredOff && !h.isFalling(name) {
			return err // another request has seen to it
		}
		return h.tearDown(entry)
	}
	switch state := entry.State(); {
	case r == unmount && state == zones.Mounted:
		return h.tearDown(entry)
	case r == mount && state == zones.Installed:
		return h.setKernel(name, zones.Mounted)
	case r == mount || r == unmount || state == zones.Mounted || !entry.AtLeastInstalled():
		return invalidInState(entry, string(r))
	case r == halt && state == zones.Installed:
		return daemonSays(0, name, "zone is already halted")
	case r == ready && state == zones.Ready:
		return daemonSays(0, name, "zone is already ready")
	case r == boot && state != zones.Installed && state != zones.Ready:
		return daemonSays(0, name, "zone is already booted")
	}
	if r != boot && entry.Kernel != "" {
		if err := h.halt(entry); err != nil || r == halt {
			return err
		}
		entry.Kernel = ""
	}
	if entry.Kernel == "" {
		if err := h.setUp(entry); err != nil {
			return errors.Join(daemonSays(1, name, "%v", err), h.tearDown(entry))
		}
	}
	if r == ready {
		return nil
	}
	return h.boot(entry)
}

func (h *Host) setKernel(name string, state zones.State) error {
	return h.store.Change(name, func(e *zones.Entry) { e.Kernel = state })
}

// setUp takes an installed zone to ready.
func (h *Host) setUp(entry zones.Entry) error {
	if err := h.confined(entry.Path); err != nil {
		return err
	}
	config, err := h.store.Config(entry.Name)
	if err != nil {
		return err
	}
	if !h.store.HasBrand(entry.Brand) {
		return errors.New("unable to determine zone brand")
	}
	if zones.IsVM(entry.Brand) {
		_ = os.Remove(filepath.Join(entry.Path, zoneLog)) // these brands start their log afresh
		h.logf(entry, "%s support z=%s p=%s c=prestate", strings.ToUpper(entry.Brand), entry.Name, entry.Path)
	}
	if err := h.mountRoot(entry); err != nil {
		return err
	}
	if err := h.makeVNICs(entry, config); err != nil {
		return err
	}
	if _, err := os.Stat(rootOf(entry)); err != nil {
		return fmt.Errorf("cannot open zone root %s: %s", rootOf(entry), rootfs.Strerror(err))
	}
	if err := os.MkdirAll(filepath.Join(entry.Path, "dev"), 0o755); err != nil {
		return err
	}
	var claims []dladm.Claim
	for _, net := range config.All("net") {
		if config.Exclusive() {
			claims = append(claims, dladm.Claim{Link: net.Props["physical"], Protected: net.Props["allowed-address"] != ""})
		}
	}
	if err := h.storage.Occupy(entry.Name, entry.Path, config.Values("dataset", "name")); err != nil {
		return err
	}
	if err := dladm.Assign(h.dir, entry.Name, claims); err != nil {
		return err
	}
	return errors.Join(h.store.StartLive(entry.Name, config), h.setKernel(entry.Name, zones.Ready))
}

// boot takes a ready zone to running.
func (h *Host) boot(entry zones.Entry) error {
	h.Spend(Booting)
	live, err := h.store.Live(entry.Name)
	if err == nil {
		err = h.inRoot(entry, func(root *rootfs.Root) error { return h.startInit(root, entry, live.Config) })
	}
	if err != nil {
		return errors.Join(daemonSays(1, entry.Name, "%v", err), h.tearDown(entry))
	}
	return h.store.Change(entry.Name, func(e *zones.Entry) { e.Kernel, e.Boots = zones.Running, e.Boots+1 })
}

func (h *Host) startInit(root *rootfs.Root, entry zones.Entry, config zones.Config) error {
	if zones.IsVM(entry.Brand) {
		return h.bootVM(root, entry, config)
	}
	if err := root.MkdirAll("/tmp", 0o755); err != nil {
		return err
	}
	if entry.Brand == zones.LX {
		return h.bootLX(root, entry, config)
	}
	// A root that was never installed, or only in part, has no init to run.
	if _, err := root.Lstat(initPath); err != nil {
		return fmt.Errorf("could not stat %s/%s: %s", rootOf(entry), initPath, rootfs.Strerror(err))
	}
	up := allowedAddresses(config)
	if entry.Brand != zones.Omicron1 {
		var err error
		up, err = discoverLinks(root, entry, config)
		if err := errors.Join(err, writeResolvers(root, config)); err != nil {
			return err
		}
	}
	if err := errors.Join(h.setAddresses(root, entry.Name, up), smf.Boot(h.smfZone(entry), h.facts, entry.Boots+1)); err != nil {
		return fmt.Errorf("unable to boot zone: %w", err)
	}
	return nil
}

func (h *Host) halt(entry zones.Entry) error {
	if err := h.pressPowerButton(entry); err != nil {
		return err
	}
	if err := errors.Join(h.setKernel(entry.Name, zones.ShuttingDown), smf.Halt(h.smfZone(entry))); err != nil {
		return err
	}
	h.Spend(Halting)
	return h.tearDown(entry)
}

// tearDown takes a zone out of the kernel. Each step may be repeated.
func (h *Host) tearDown(entry zones.Entry) error {
	if err := errors.Join(smf.Halt(h.smfZone(entry)), h.storage.Release(entry.Name), dladm.Release(h.dir, entry.Name)); err != nil {
		return err
	}
	return errors.Join(h.deleteVNICs(entry), os.RemoveAll(filepath.Join(h.fallingDir(), entry.Name)), h.setKernel(entry.Name, ""), h.store.EndLive(entry.Name))
}
