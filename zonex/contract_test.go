package zonex_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
)

// TestContract holds what sledctl relies on of a host, simulated or real.
func TestContract(t *testing.T) {
	zonehost.Each(t, func(t *testing.T, h *zonehost.Host) {
		t.Run("absent zone", func(t *testing.T) { absentZone(t, h) })
		t.Run("configuration", func(t *testing.T) { configuration(t, h) })
		t.Run("memory cap", func(t *testing.T) { memoryCap(t, h) })
		t.Run("claim", func(t *testing.T) { claim(t, h) })
		t.Run("links", func(t *testing.T) { links(t, h) })
		t.Run("lifecycle", func(t *testing.T) { lifecycle(t, h) })
		t.Run("stuck zones", func(t *testing.T) { stuckZones(t, h) })
	})
}

func wantState(t *testing.T, h *zonehost.Host, c zonex.Config, state zonex.State) {
	t.Helper()
	zones, err := h.Zones.List(t.Context())
	zonehost.Is(t, err, nil)
	got := zones[c.Name]
	zonehost.Equal(t, got, zonex.Zone{ID: got.ID, Name: c.Name, State: state, Path: c.Path, Brand: c.Brand})
	zonehost.Equal(t, got.ID != zonex.NoID, state.InKernel())
	alone, err := h.Zones.Get(t.Context(), c.Name)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, alone, got)
}

func wantConfig(t *testing.T, h *zonehost.Host, want zonex.Config) {
	t.Helper()
	got, err := h.Zones.Config(t.Context(), want.Name)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, got, want)
}

func absentZone(t *testing.T, h *zonehost.Host) {
	ctx, z, name := t.Context(), h.Zones, h.Name()
	zones, err := z.List(ctx)
	zonehost.Is(t, err, nil)
	for _, unlisted := range []string{name, "global"} {
		if zone, ok := zones[unlisted]; ok {
			t.Errorf("List has %+v", zone)
		}
	}
	_, getErr := z.Get(ctx, name)
	_, configErr := z.Config(ctx, name)
	for _, err := range []error{
		getErr, configErr, z.Claim(ctx, name, "owner"), z.Delete(ctx, name), z.Install(ctx, name, nil), z.Uninstall(ctx, name),
		z.Attach(ctx, name), z.Boot(ctx, name), z.Halt(ctx, name), z.Unmount(ctx, name), z.Shutdown(ctx, name, time.Minute),
	} {
		zonehost.Is(t, err, zonex.ErrNoZone)
	}
}

func configuration(t *testing.T, h *zonehost.Host) {
	ctx, z, bare := t.Context(), h.Zones, h.Config(t)
	full := bare
	full.Path += ":colon"
	full.Owner = `a b; end; add attr # $(x) \ ='é' [y]`
	full.LimitPriv = []string{"default", "dtrace_proc", "!net_rawaccess"}
	full.Devices = []string{"/dev/vmm/*", "/dev/odd name;[0-9]"}
	full.Datasets = []string{h.Dataset + "/with space"}
	full.Mounts = []zonex.Mount{{Source: "/opt/a b", Dir: "/a;b", ReadOnly: true}, {Source: `/opt/c\`, Dir: "/c=(d)"}}
	full.Nets = []zonex.Net{{Link: h.Name()}, {Link: h.Name(), Address: "fd00::7/64", Gateway: "fd00::1"}}
	full.CPUPercent = 29
	zonehost.Is(t, z.Configure(ctx, full), nil)
	wantState(t, h, full, zonex.Configured)
	wantConfig(t, h, full)

	// Configuring again replaces all of it.
	zonehost.Is(t, z.Configure(ctx, bare), nil)
	wantConfig(t, h, bare)

	for _, err := range []error{z.Boot(ctx, bare.Name), z.Halt(ctx, bare.Name), z.Uninstall(ctx, bare.Name), z.Shutdown(ctx, bare.Name, time.Minute)} {
		zonehost.Is(t, err, zonex.ErrState)
	}
	zonehost.Is(t, z.Delete(ctx, bare.Name), nil)
	zonehost.Is(t, z.Delete(ctx, bare.Name), zonex.ErrNoZone)
}

// OmniOS exports the cap as the rctl zone.max-physical-memory, and illumos-gate as a capped-memory resource.
func memoryCap(t *testing.T, h *zonehost.Host) {
	c := h.Config(t)
	c.MemoryBytes = 4 << 30
	zonehost.Is(t, h.Zones.Configure(t.Context(), c), nil)
	wantConfig(t, h, c)
}

func claim(t *testing.T, h *zonehost.Host) {
	c := h.Config(t)
	c.Owner = ""
	zonehost.Is(t, h.Zones.Configure(t.Context(), c), nil)
	h.Run(t, "zonecfg", "-z", c.Name, "set autoboot=true; add attr; set name=comment; set type=string; set value=other; end")
	c.Autoboot = true
	wantConfig(t, h, c)
	for _, owner := range []string{"first owner", "second", "second"} {
		zonehost.Is(t, h.Zones.Claim(t.Context(), c.Name, owner), nil)
		c.Owner, c.Autoboot = owner, false
		wantConfig(t, h, c)
	}
}

func links(t *testing.T, h *zonehost.Host) {
	ctx, z, stub := t.Context(), h.Zones, h.Etherstub(t)
	vnic := zonex.VNIC{Name: h.Name(), Over: stub, MAC: "02:08:20:0a:0b:0c", VLAN: 7, Temporary: true}
	zonehost.Is(t, z.CreateVNIC(ctx, zonex.VNIC{Name: vnic.Name, Over: h.Name(), Temporary: true}), zonex.ErrNoLink)
	zonehost.Is(t, z.SetMTU(ctx, vnic.Name, 1500, true), zonex.ErrNoLink)
	zonehost.Is(t, z.CreateVNIC(ctx, vnic), nil)
	zonehost.Is(t, z.CreateVNIC(ctx, zonex.VNIC{Name: vnic.Name, Over: stub, Temporary: true}), zonex.ErrExists)
	zonehost.Is(t, z.CreateVNIC(ctx, zonex.VNIC{Name: h.Name(), Over: stub}), zonex.ErrTemporary)
	zonehost.Equal(t, h.Run(t, "dladm", "show-vnic", "-p", "-o", "macaddress,vid", vnic.Name), `2\:8\:20\:a\:b\:c:7`+"\n")
	zonehost.Is(t, z.SetMTU(ctx, vnic.Name, 4000, true), nil)

	all, err := z.Links(ctx)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, all[vnic.Name], zonex.Link{Name: vnic.Name, Class: zonex.ClassVNIC, MTU: 4000, Over: stub, MAC: vnic.MAC, VLAN: 7, Up: all[vnic.Name].Up})
	zonehost.Equal(t, all[stub].Class, zonex.ClassEtherstub)
	lasting, err := z.PersistentLinks(ctx)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, lasting[vnic.Name], zonex.Link{})

	zonehost.Is(t, z.DeleteVNIC(ctx, vnic.Name), nil)
	zonehost.Is(t, z.DeleteVNIC(ctx, vnic.Name), zonex.ErrNoLink)
}

// lifecycle takes one zone through every state, since a real install can take minutes.
func lifecycle(t *testing.T, h *zonehost.Host) {
	ctx, z := t.Context(), h.Zones
	vnic := zonex.VNIC{Name: h.Name(), Over: h.Etherstub(t), Temporary: true}
	zonehost.Is(t, z.CreateVNIC(ctx, vnic), nil)
	c := h.Config(t)
	c.Nets = []zonex.Net{{Link: vnic.Name}}
	zonehost.Is(t, z.Configure(ctx, c), nil)
	zonehost.Is(t, z.Install(ctx, c.Name, nil), nil)
	wantState(t, h, c, zonex.Installed)
	zonehost.Is(t, z.Install(ctx, c.Name, nil), zonex.ErrState)
	zonehost.Is(t, z.Halt(ctx, c.Name), nil)

	intruder := c
	intruder.Owner, intruder.Nets, intruder.Devices = "", nil, []string{"/dev/null"}
	zonehost.Is(t, z.Configure(ctx, intruder), zonex.ErrExists)
	wantConfig(t, h, c)

	// A root outlives its configuration, and becomes a zone again by Attach.
	marker := filepath.Join(c.Path, "root", "marker")
	zonehost.Is(t, os.WriteFile(marker, nil, 0o600), nil)
	zonehost.Is(t, z.Delete(ctx, c.Name), nil)
	zonehost.Is(t, z.Configure(ctx, c), nil)
	zonehost.Is(t, z.Attach(ctx, c.Name), nil)
	wantState(t, h, c, zonex.Installed)

	zonehost.Is(t, z.Boot(ctx, c.Name), nil)
	zonehost.Is(t, z.Boot(ctx, c.Name), nil)
	wantState(t, h, c, zonex.Running)
	_, err := os.Stat(marker)
	zonehost.Is(t, err, nil)
	for _, err := range []error{z.Delete(ctx, c.Name), z.Uninstall(ctx, c.Name), z.Attach(ctx, c.Name), z.Configure(ctx, c)} {
		zonehost.Is(t, err, zonex.ErrState)
	}
	zonehost.Is(t, z.DeleteVNIC(ctx, vnic.Name), zonex.ErrBusy)
	c.Owner = "claimed while running"
	zonehost.Is(t, z.Claim(ctx, c.Name, c.Owner), nil)
	wantConfig(t, h, c)

	// A zone that has only just booted may not take the request yet.
	zonehost.Eventually(t, "shutting down", func() error { return z.Shutdown(ctx, c.Name, 2*time.Minute) })
	wantState(t, h, c, zonex.Installed)
	zonehost.Is(t, z.Boot(ctx, c.Name), nil)
	zonehost.Eventually(t, "halting", func() error { return z.Halt(ctx, c.Name) })
	wantState(t, h, c, zonex.Installed)

	zonehost.Is(t, z.Uninstall(ctx, c.Name), nil)
	wantState(t, h, c, zonex.Configured)
	_, err = os.Stat(marker)
	zonehost.Is(t, err, os.ErrNotExist)
}

func stuckZones(t *testing.T, h *zonehost.Host) {
	if h.Sandbox == "" {
		t.Skip("only the simulator can make a zone misbehave")
	}
	ctx, z, c := t.Context(), h.Zones, h.Config(t)
	zonehost.Is(t, z.Configure(ctx, c), nil)
	zonehost.Is(t, z.Install(ctx, c.Name, nil), nil)

	zonehost.Is(t, sim.ForceZone(h.Sandbox, c.Name, sim.Mounted), nil)
	wantState(t, h, c, zonex.Mounted)
	zonehost.Is(t, z.Halt(ctx, c.Name), zonex.ErrState)
	zonehost.Is(t, z.Unmount(ctx, c.Name), nil)

	zonehost.Is(t, z.Boot(ctx, c.Name), nil)
	zonehost.Is(t, sim.IgnoreShutdown(h.Sandbox, c.Name, time.Hour), nil)
	zonehost.Is(t, z.Shutdown(ctx, c.Name, 50*time.Millisecond), run.ErrTimeout)
	zonehost.Is(t, sim.ForceZone(h.Sandbox, c.Name, sim.Down), nil)
	wantState(t, h, c, zonex.Down)
	zonehost.Is(t, z.Halt(ctx, c.Name), nil)

	zonehost.Is(t, sim.ForceZone(h.Sandbox, c.Name, sim.Incomplete), nil)
	for _, err := range []error{z.Install(ctx, c.Name, nil), z.Boot(ctx, c.Name), z.Configure(ctx, c)} {
		zonehost.Is(t, err, zonex.ErrState)
	}
	wantState(t, h, c, zonex.Incomplete)
}
