package zonex

import (
	"context"
	"fmt"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/internal/run"
)

// Install installs a configured zone. The arguments go to its brand: for omicron1, the images' absolute paths.
func (z *Zones) Install(ctx context.Context, name string, args []string) error {
	for _, arg := range args {
		if err := names.CheckHookWord(arg); err != nil {
			return fmt.Errorf("install argument: %w", err)
		}
	}
	_, err := z.runOn(ctx, name, run.Command{Tool: "zoneadm", Args: append([]string{"install"}, args...), Class: run.Install})
	return err
}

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

// Halt kills a zone's processes and tears it down. It succeeds on an installed zone.
func (z *Zones) Halt(ctx context.Context, name string) error { return z.zoneadm(ctx, name, "halt") }

// Unmount returns a mounted zone, which Halt refuses, to installed.
func (z *Zones) Unmount(ctx context.Context, name string) error {
	return z.zoneadm(ctx, name, "unmount")
}

// Shutdown stops a zone's services in order and then the zone. After grace it gives run.ErrTimeout, while the
// shutdown carries on. It never falls back to Halt.
func (z *Zones) Shutdown(ctx context.Context, name string, grace time.Duration) error {
	_, err := z.runOn(ctx, name, run.Command{Tool: "zoneadm", Args: []string{"shutdown"}, Class: run.Change, Timeout: grace})
	return err
}

func (z *Zones) zoneadm(ctx context.Context, name string, args ...string) error {
	_, err := z.runOn(ctx, name, run.Command{Tool: "zoneadm", Args: args, Class: run.Change})
	return err
}
