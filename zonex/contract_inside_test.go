package zonex_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// These parts of the contract use lifecycle's zone.

func commands(t *testing.T, h *zonehost.Host, c zonehost.Zone) {
	out, err := h.Zones.Exec(t.Context(), c.Name, `zonename; printf %s "it's  two" '$HOME'`, run.Query)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, out.Stdout, c.Name+"\nit's  two$HOME")
	_, err = h.Zones.Exec(t.Context(), c.Name, "echo not ready >&2; exit 3", run.Query)
	wantCause(t, err, "exit status 3: not ready")
}

func files(t *testing.T, h *zonehost.Host, c zonehost.Zone) {
	ctx, z, b := t.Context(), h.Zones, brand.Of(brand.Name(h.Brand))
	// The symlink leads to a folder that only the zone has.
	target := "/var/" + c.Name
	zonehost.Is(t, errors.Join(os.MkdirAll(filepath.Join(c.Path, "root", target), 0o755), os.Symlink(target, c.Path+"/root/linked")), nil)
	written := awkwardFiles("/linked")
	written[0].Owner, written[0].Group, written[1].Owner = "daemon", "sys", "4321"
	zonehost.Is(t, z.WriteFiles(ctx, c.Name, b, written), nil)
	states, err := z.StatFiles(ctx, c.Name, b, append(pathsOf(written), "/linked"))
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, states["/linked"], zonex.FileState{})
	for _, f := range written {
		if !states[f.Path].Matches(f) {
			t.Errorf("%s is %+v", f.Path, states[f.Path])
		}
	}
	_, err = os.Stat(target)
	zonehost.Is(t, err, fs.ErrNotExist)

	wantCause(t, z.WriteFiles(ctx, c.Name, b, []zonex.File{{Path: "/linked/x", Owner: "nosuchuser"}}), "nosuchuser")
	zonehost.Is(t, z.RemoveFiles(ctx, c.Name, pathsOf(written)), nil)
	states, err = z.StatFiles(ctx, c.Name, b, append(pathsOf(written), "/linked/x"))
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, states, map[string]zonex.FileState{})
}

func limits(t *testing.T, h *zonehost.Host, c zonehost.Zone) {
	ctx, z := t.Context(), h.Zones
	read := func(rctl string) (limits []string) {
		for line := range strings.Lines(h.Run(t, "prctl", "-P", "-t", "privileged", "-n", rctl, "-i", "zone", c.Name)) {
			if fields := strings.Fields(line); fields[1] == "privileged" {
				limits = append(limits, fields[2])
			}
		}
		return limits
	}
	set := func(rctl string, limit uint64) error {
		return z.SetLimit(ctx, c.Name, rctl, zonecfg.Cap(rctl, limit).Values[0])
	}
	for rctl, first := range map[string]uint64{zonecfg.CPUCap: 150, zonecfg.Swap: 8 << 30, zonecfg.CPUShares: 10} {
		before := read(rctl)
		for _, limit := range []uint64{first, 2 * first, 2 * first} {
			zonehost.Is(t, set(rctl, limit), nil)
			zonehost.Equal(t, read(rctl), []string{strconv.FormatUint(limit, 10)})
		}
		zonehost.Is(t, errors.Join(z.RemoveLimit(ctx, c.Name, rctl), z.RemoveLimit(ctx, c.Name, rctl)), nil)
		zonehost.Equal(t, read(rctl), before)
	}

	t.Run("memory", func(t *testing.T) {
		if h.Sandbox != "" && h.Brand == "omicron1" {
			t.Skip("a simulated sled has no svc:/system/rcap")
		}
		zonehost.Is(t, errors.Join(set(zonecfg.PhysicalMemory, 4<<30), z.RemoveLimit(ctx, c.Name, zonecfg.PhysicalMemory)), nil)
	})
	t.Run("all at once", func(t *testing.T) {
		if h.Sandbox != "" {
			t.Skip("the simulated prctl lists only a named control")
		}
		all, err := z.Limits(ctx, c.Name)
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, all[zonecfg.CPUShares], zonecfg.Cap(zonecfg.CPUShares, 1).Values)
	})
}

// packages installs nothing new, since the zone has no network.
func packages(t *testing.T, h *zonehost.Host, c zonehost.Zone) {
	with := brand.Of(brand.Name(h.Brand)).Packager
	if with != brand.IPS {
		t.Skip("the brand has no pkg")
	}
	missing, err := h.Zones.MissingPackages(t.Context(), c.Name, with, []string{"entire", "no/such/package"})
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, missing, []string{"no/such/package"})
	wantCause(t, h.Zones.InstallPackages(t.Context(), c.Name, with, missing), "exit status 1")
}

func clone(t *testing.T, h *zonehost.Host, source zonehost.Zone) {
	if !brand.Of(brand.Name(h.Brand)).BootEnvironments {
		t.Skip("the brand has no hooks to clone and attach")
	}
	ctx, z, c := t.Context(), h.Zones, h.Config(t)
	zonehost.Is(t, z.CreateConfig(ctx, c.Name, c.Config), nil)
	zonehost.Is(t, z.Clone(ctx, c.Name, source.Name), nil)
	zonehost.Is(t, z.Detach(ctx, c.Name), nil)
	wantState(t, h, c, zonex.Configured)
	zonehost.Is(t, z.AttachUpdating(ctx, c.Name), nil)
	zonehost.Is(t, z.Ready(ctx, c.Name), nil)
	wantState(t, h, c, zonex.Ready)

	running, err := z.BootEnvironment(ctx)
	zonehost.Is(t, err, nil)
	parents := h.Run(t, "zfs", "list", "-H", "-r", "-o", "org.opensolaris.libbe:parentbe", h.Dataset+"/"+c.Name)
	zonehost.Equal(t, running != "" && strings.Contains(parents, running+"\n"), true)

	root, err := os.OpenRoot(filepath.Join(c.Path, "root"))
	zonehost.Is(t, err, nil)
	defer root.Close()
	zonehost.Is(t, zonex.LockRootPassword(root), nil)
	shadow, err := root.ReadFile("etc/shadow")
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, strings.HasPrefix(string(shadow), "root:NP:"), true)
}
