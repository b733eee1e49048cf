package zonex_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func commands(t *testing.T, h *zonehost.Host, c zonehost.Zone) {
	out, err := h.Zones.Exec(t.Context(), c.Name, `zonename; printf %s "it's  two" '$HOME'`, run.Query)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, out.Stdout, c.Name+"\nit's  two$HOME")
	_, err = h.Zones.Exec(t.Context(), c.Name, "echo not ready >&2; exit 3", run.Query)
	wantCause(t, err, "exit status 3: not ready")

	wantCause(t, h.Zones.RunOnce(t.Context(), c.Name, "echo no; exit 4 # it's a comment", "/var/marks/one"), "exit status 4: no")
	for range 2 {
		zonehost.Is(t, h.Zones.RunOnce(t.Context(), c.Name, "cat; echo ran >> /var/ran; exit 0", "/var/marks/one"), nil)
	}
	zonehost.Is(t, h.Zones.Probe(t.Context(), c.Name, `test "$(cat /var/ran)" = ran`), nil)
	network, err := h.Zones.ReadNetwork(t.Context(), c.Name)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, network.Routers, nil)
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
		zonehost.Is(t, errors.Join(set(zonecfg.PhysicalMemory, 4<<30), z.RemoveLimit(ctx, c.Name, zonecfg.PhysicalMemory)), nil)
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
	h.Run(t, "zfs", "snapshot", "-r", h.Dataset+"/"+source.Name+"/ROOT@origin")
	zonehost.Is(t, z.Clone(ctx, c.Name, source.Name, "@origin"), nil)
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

func otherBrands(t *testing.T, h *zonehost.Host) {
	if h.Sandbox == "" || h.Brand != "sparse" {
		t.Skip("only a simulated OmniOS is sure to have their packages and images")
	}
	ctx, z := t.Context(), h.Zones
	start := func(name brand.Name, args ...string) zonehost.Zone {
		c := edited(t, h.Config(t), "set brand="+string(name)+"\n")
		zonehost.Is(t, z.CreateConfig(ctx, c.Name, c.Config.WithAttr("kernel-version", "4.4")), nil)
		zonehost.Is(t, errors.Join(z.Install(ctx, c.Name, args), z.Boot(ctx, c.Name)), nil)
		return c
	}
	seed := filepath.Join(h.Sandbox, "debian.tar.gz")
	zonehost.Is(t, sim.WriteSeed(seed, "debian", sim.Image{}), nil)
	linux := start("lx", "-s", seed).Name
	unit := zonex.File{Path: "/etc/systemd/system/hello.service", Content: []byte("[Service]\nExecStart=/bin/true\n"), Mode: 0o644, Owner: "root"}
	wantCause(t, z.RestartUnit(ctx, linux, "hello"), "hello.service")
	zonehost.Is(t, z.WriteFiles(ctx, linux, lx, []zonex.File{unit}), nil)
	states, err := z.StatFiles(ctx, linux, lx, []string{unit.Path})
	zonehost.Is(t, errors.Join(err, z.RestartUnit(ctx, linux, "hello")), nil)
	zonehost.Equal(t, states[unit.Path].Matches(unit), true)

	const proxy = "http://proxy.example:3128"
	t.Setenv("http_proxy", proxy)
	t.Setenv("https_proxy", proxy)
	zonehost.Is(t, sim.SetProxy(h.Sandbox, proxy), nil)
	defer func() { zonehost.Is(t, sim.SetProxy(h.Sandbox, ""), nil) }()
	pkgsrc := start("pkgsrc").Name
	for _, with := range []brand.Packager{brand.IPS, brand.IPS, brand.Pkgin, brand.Pkgin} {
		zonehost.Is(t, z.InstallPackages(ctx, pkgsrc, with, []string{"nginx"}), nil)
		missing, err := z.MissingPackages(ctx, pkgsrc, with, []string{"nginx", "jq"})
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, missing, []string{"jq"})
	}

	zonehost.Is(t, z.WriteFiles(ctx, pkgsrc, sparse, []zonex.File{{Path: "/etc/inet/chrony.conf", Mode: 0o644}}), nil)
	for _, want := range []bool{false, true} {
		zonehost.Is(t, sim.SetClockSynchronised(h.Sandbox, want), nil)
		if got, why := z.ClockSynced(ctx, pkgsrc); got != want {
			t.Errorf("ClockSynced gave %v: %s", got, why)
		}
	}

	vm := start("bhyve").Name
	zonehost.Is(t, sim.IgnoreShutdown(h.Sandbox, vm, time.Hour), nil)
	zonehost.Is(t, errors.Join(z.PowerOff(ctx, vm, brand.Of("bhyve")), z.PowerOff(ctx, vm, brand.Of("bhyve"))), nil)
	zone, err := z.Get(ctx, vm)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, zone.State, zonex.Installed)
}
