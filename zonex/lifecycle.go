package zonex

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/zonex/brand"
)

// Install installs a configured zone. The arguments go to its brand: for omicron1, the images' absolute paths.
func (z *Zones) Install(ctx context.Context, name string, args []string) error {
	for _, arg := range args {
		if err := names.CheckHookWord(arg); err != nil {
			return fmt.Errorf("install argument: %w", err)
		}
	}
	return z.hooked(ctx, name, run.Command{Args: append([]string{"install"}, args...), Class: run.Install})
}

// Clone installs a configured zone as a copy of source, which is installed, halted and of the same brand.
// snapshot, as @NAME, is one of its active root.
// The package brands leave the copy's root password blank: see LockRootPassword.
func (z *Zones) Clone(ctx context.Context, name, source, snapshot string) error {
	if err := checkZone(source); err != nil {
		return err
	}
	if err := names.CheckHookWord(snapshot); err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	return z.hooked(ctx, name, run.Command{Args: []string{"clone", "-s", snapshot, source}, Class: run.Install})
}

// Detach returns an installed zone to configured, and leaves its root ready for AttachUpdating.
func (z *Zones) Detach(ctx context.Context, name string) error { return z.zoneadm(ctx, name, "detach") }

// AttachUpdating has the brand take up a detached root under the host's boot environment, and update its packages
// to suit the host's.
func (z *Zones) AttachUpdating(ctx context.Context, name string) error {
	return z.hooked(ctx, name, run.Command{Args: []string{"attach", "-u"}, Class: run.Install})
}

// Ready sets an installed zone up in the kernel, with its root mounted, and starts nothing in it. A zone that is
// running is halted first.
func (z *Zones) Ready(ctx context.Context, name string) error { return z.zoneadm(ctx, name, "ready") }

// Uninstall has the brand delete a zone's root. Whether the root's dataset goes too depends on the brand.
func (z *Zones) Uninstall(ctx context.Context, name string) error {
	return z.zoneadm(ctx, name, "uninstall", "-F")
}

// Attach marks a configured zone as installed, over a root that is already there. It runs no hook of the brand's.
func (z *Zones) Attach(ctx context.Context, name string) error {
	return z.zoneadm(ctx, name, "attach", "-F")
}

// Boot starts a zone and does not wait for its services. It also succeeds, doing nothing, on a zone that is running,
// shutting_down or down.
func (z *Zones) Boot(ctx context.Context, name string) error { return z.zoneadm(ctx, name, "boot") }

// Halt kills a zone's processes and tears it down. It succeeds on an installed zone. A VM's halt waits up to 1,800 s
// for its guest, so ctx's deadline, if it has one, replaces the timeout for changes. The halt outlives both.
func (z *Zones) Halt(ctx context.Context, name string) error {
	c := run.Command{Args: []string{"halt"}, Class: run.Change}
	if deadline, ok := ctx.Deadline(); ok {
		c.Timeout = time.Until(deadline)
	}
	return z.hooked(ctx, name, c)
}

// PowerOff is Halt, but gives a VM's guest no time. It also ends a halt or shutdown that is waiting for the guest.
func (z *Zones) PowerOff(ctx context.Context, name string, b brand.Brand) error {
	if err := checkZone(name); err != nil {
		return err
	}
	var cut error
	if words := slices.Clone(b.PowerOff); len(words) > 0 {
		words[len(words)-1] += name
		_, cut = z.runner.Run(ctx, run.Command{Tool: words[0], Args: words[1:], Class: run.Change, ComplainsOnStdout: true})
	}
	// Cutting the power fails for a guest that has gone already, so the halt decides.
	if err := z.Halt(ctx, name); err != nil {
		return errors.Join(cut, err)
	}
	return nil
}

// Unmount returns a mounted zone, which Halt refuses, to installed.
func (z *Zones) Unmount(ctx context.Context, name string) error {
	return z.zoneadm(ctx, name, "unmount")
}

// Shutdown stops a zone's services in order and then the zone. After grace it returns run.ErrTimeout, while the
// shutdown carries on. It never falls back to Halt.
func (z *Zones) Shutdown(ctx context.Context, name string, grace time.Duration) error {
	return z.hooked(ctx, name, run.Command{Args: []string{"shutdown"}, Class: run.Change, Timeout: grace})
}

func (z *Zones) zoneadm(ctx context.Context, name string, args ...string) error {
	return z.hooked(ctx, name, run.Command{Args: args, Class: run.Change})
}

// hooked runs zoneadm for a brand's hook, which may need the proxy and may complain on stdout.
func (z *Zones) hooked(ctx context.Context, name string, c run.Command) error {
	ctx, c.Env = withProxy(ctx)
	c.Tool, c.ComplainsOnStdout = "zoneadm", true
	_, err := z.runOn(ctx, name, c)
	return err
}
