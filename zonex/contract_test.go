package zonex_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/fetch"
	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// TestContract holds what sledctl relies on of a host, simulated or real.
func TestContract(t *testing.T) {
	zonehost.Each(t, func(t *testing.T, h *zonehost.Host) {
		t.Run("absent zone", func(t *testing.T) { absentZone(t, h) })
		t.Run("configuration", func(t *testing.T) { configuration(t, h) })
		t.Run("refused edit", func(t *testing.T) { refusedEdit(t, h) })
		t.Run("host", func(t *testing.T) { hostFacts(t, h) })
		t.Run("volume", func(t *testing.T) { volume(t, h) })
		t.Run("persistent links", func(t *testing.T) { persistentLinks(t, h) })
		t.Run("links", func(t *testing.T) { links(t, h) })
		t.Run("lifecycle", func(t *testing.T) { lifecycle(t, h) })
		t.Run("other brands", func(t *testing.T) { otherBrands(t, h) })
		t.Run("stuck zones", func(t *testing.T) { stuckZones(t, h) })
	})
}

func wantState(t *testing.T, h *zonehost.Host, c zonehost.Zone, state zonex.State) {
	t.Helper()
	zones, err := h.Zones.List(t.Context())
	zonehost.Is(t, err, nil)
	got := zones[c.Name]
	zonehost.Equal(t, got, zonex.Zone{ID: got.ID, Name: c.Name, State: state, Path: c.Path, Brand: h.Brand})
	zonehost.Equal(t, got.ID != zonex.NoID, state.InKernel())
	alone, err := h.Zones.Get(t.Context(), c.Name)
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, alone, got)
}

// wantConfig checks the zone's file, and zonecfg's export, which is read where there is no etc/zones.
func wantConfig(t *testing.T, h *zonehost.Host, want zonehost.Zone) {
	t.Helper()
	for _, z := range []*zonex.Zones{h.Zones, zonex.New(h.Runner, t.TempDir())} {
		got, err := z.ReadConfig(t.Context(), want.Name)
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, got, want.Config.Normalize())
	}
}

// edited returns a zone as a zonecfg script would leave it.
func edited(t *testing.T, zone zonehost.Zone, script string) zonehost.Zone {
	t.Helper()
	var err error
	zone.Config, err = zone.Config.Apply(script)
	zonehost.Is(t, err, nil)
	zone.Path = zone.Config.Properties["zonepath"]
	return zone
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
	_, configErr := z.ReadConfig(ctx, name)
	for _, err := range []error{
		getErr, configErr, z.Ready(ctx, name), z.Delete(ctx, name), z.Install(ctx, name, nil), z.Uninstall(ctx, name),
		z.Attach(ctx, name), z.Boot(ctx, name), z.Halt(ctx, name), z.Unmount(ctx, name), z.Shutdown(ctx, name, time.Minute),
	} {
		zonehost.Is(t, err, zonex.ErrNoZone)
	}
}

func configuration(t *testing.T, h *zonehost.Host) {
	ctx, z, bare := t.Context(), h.Zones, h.Config(t)
	bare = edited(t, bare, "set zonepath="+bare.Path+":colon\n")
	full := edited(t, bare, `set limitpriv=default,dtrace_proc,!net_rawaccess; set fs-allowed=ufs; set cpu-shares=10
add attr; set name=comment; set type=string; set value="a b; end; add attr # $(x) \ ='é' [y] <&>"; end
add device; set match="/dev/odd name;[0-9]"; end
add dataset; set name="`+h.Dataset+`/with space"; end
add fs; set special="/opt/a b"; set dir="/a;b"; set type=lofs; add options ro; end
add fs; set special="/opt/c\"; set dir="/c=(d)"; set type=lofs; end
add net; set physical=`+h.Name()+`; end
add net; set physical=`+h.Name()+`; set allowed-address=fd00::7/64; set defrouter=fd00::1; end
add capped-cpu; set ncpus=0.29; end
add capped-memory; set physical=4G; set swap=8G; end
`)
	zonehost.Is(t, z.CreateConfig(ctx, full.Name, full.Config), nil)
	wantState(t, h, full, zonex.Configured)
	wantConfig(t, h, full)

	zonehost.Is(t, z.EditConfig(ctx, full.Name, full.Config, bare.Config), nil)
	wantConfig(t, h, bare)
	zonehost.Is(t, z.EditConfig(ctx, full.Name, bare.Config, full.Config), nil)
	wantConfig(t, h, full)

	// Creating it again replaces all of it.
	zonehost.Is(t, z.CreateConfig(ctx, bare.Name, bare.Config), nil)
	wantConfig(t, h, bare)

	for _, err := range []error{z.Boot(ctx, bare.Name), z.Halt(ctx, bare.Name), z.Uninstall(ctx, bare.Name), z.Shutdown(ctx, bare.Name, time.Minute)} {
		zonehost.Is(t, err, zonex.ErrState)
	}
	zonehost.Is(t, z.Delete(ctx, bare.Name), nil)
	zonehost.Is(t, z.Delete(ctx, bare.Name), zonex.ErrNoZone)
}

// refusedEdit removes an attr that somebody else has removed already.
func refusedEdit(t *testing.T, h *zonehost.Host) {
	c := h.Config(t)
	zonehost.Is(t, h.Zones.CreateConfig(t.Context(), c.Name, c.Config), nil)
	err := h.Zones.EditConfig(t.Context(), c.Name, c.Config.WithAttr("gone", "x"), c.Config.WithAttr("new", "x"))
	wantCause(t, err, "exit status 1")
	wantConfig(t, h, c)
}

func hostFacts(t *testing.T, h *zonehost.Host) {
	for name, want := range map[brand.Name]bool{brand.Name(h.Brand): true, "no-such-brand": false} {
		has, err := h.Zones.HasBrand(name)
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, has, want)
	}
	links, err := h.Zones.Links(t.Context())
	zonehost.Is(t, err, nil)
	for _, address := range []string{"", "192.0.2.7/24", "2001:db8::7/64"} {
		if link, err := h.Zones.RouteLink(t.Context(), address); !errors.Is(err, zonex.ErrNoRoute) && links[link].Name == "" {
			t.Errorf("the route to %q is by %q: %v", address, link, err)
		}
	}
}

func volume(t *testing.T, h *zonehost.Host) {
	name, image := h.Dataset+"/"+h.Name(), filepath.Join(t.TempDir(), "image")
	h.Run(t, "zfs", "create", "-V", "1M", name)
	writeFile(t, image, "boot sector")
	zonehost.Is(t, fetch.WriteDisk(t.Context(), image, h.Zones.ZvolPath(name), nil), nil)
	content, err := os.ReadFile(h.Zones.ZvolPath(name))
	zonehost.Is(t, err, nil)
	zonehost.Equal(t, strings.TrimRight(string(content), "\x00"), "boot sector")
	zonehost.Is(t, os.Truncate(image, 1<<20+1), nil)
	zonehost.Is(t, fetch.WriteDisk(t.Context(), image, h.Zones.ZvolPath(name), nil), fetch.ErrTooLarge)
}

func persistentLinks(t *testing.T, h *zonehost.Host) {
	ctx, z, stub := t.Context(), h.Zones, h.Name()
	h.Run(t, "dladm", "create-etherstub", stub)
	defer h.Run(t, "dladm", "delete-etherstub", stub)
	vnic := zonex.VNIC{Name: h.Name(), Over: stub, MTU: 4000}
	zonehost.Is(t, z.CreateVNIC(ctx, vnic), nil)
	lasting, err := z.PersistentLinks(ctx)
	h.Run(t, "dladm", "set-linkprop", "-p", "protection=mac-nospoof", vnic.Name)
	tuned, errTuned := z.TunedLinks(ctx)
	zonehost.Is(t, errors.Join(err, errTuned, z.DeleteVNIC(ctx, vnic.Name)), nil)
	zonehost.Equal(t, tuned[vnic.Name], []string{"protection"})
	zonehost.Equal(t, lasting[vnic.Name], zonex.Link{Name: vnic.Name, Class: zonex.ClassVNIC, Over: stub})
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
	zonehost.Equal(t, all[vnic.Name], zonex.Link{Name: vnic.Name, Class: zonex.ClassVNIC, MTU: 4000, Over: stub, MAC: vnic.MAC, VLAN: 7})
	zonehost.Equal(t, all[stub].Class, zonex.Class("etherstub"))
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
	c := edited(t, h.Config(t), "add net; set physical="+vnic.Name+"; end\n")
	zonehost.Is(t, z.CreateConfig(ctx, c.Name, c.Config), nil)
	zonehost.Is(t, z.Install(ctx, c.Name, nil), nil)
	wantState(t, h, c, zonex.Installed)
	zonehost.Is(t, z.Install(ctx, c.Name, nil), zonex.ErrState)
	zonehost.Is(t, z.Halt(ctx, c.Name), nil)

	zonehost.Is(t, z.CreateConfig(ctx, c.Name, c.Config.WithAttr("intruder", "x")), zonex.ErrExists)
	wantConfig(t, h, c)

	// A root outlives its configuration, and becomes a zone again by Attach.
	marker := filepath.Join(c.Path, "root", "marker")
	zonehost.Is(t, os.WriteFile(marker, nil, 0o600), nil)
	zonehost.Is(t, z.Delete(ctx, c.Name), nil)
	zonehost.Is(t, z.CreateConfig(ctx, c.Name, c.Config), nil)
	zonehost.Is(t, z.Attach(ctx, c.Name), nil)
	wantState(t, h, c, zonex.Installed)

	zonehost.Is(t, z.Boot(ctx, c.Name), nil)
	zonehost.Is(t, z.Boot(ctx, c.Name), nil)
	wantState(t, h, c, zonex.Running)
	_, err := os.Stat(marker)
	zonehost.Is(t, err, nil)
	for _, err := range []error{z.Delete(ctx, c.Name), z.Uninstall(ctx, c.Name), z.Attach(ctx, c.Name), z.CreateConfig(ctx, c.Name, c.Config)} {
		zonehost.Is(t, err, zonex.ErrState)
	}
	zonehost.Is(t, z.DeleteVNIC(ctx, vnic.Name), zonex.ErrBusy)
	before := c.Config
	c.Config = before.WithAttr(zonecfg.OwnerAttr, "claimed while running")
	zonehost.Is(t, z.EditConfig(ctx, c.Name, before, c.Config), nil)
	wantConfig(t, h, c)

	t.Run("commands", func(t *testing.T) { commands(t, h, c) })
	t.Run("files", func(t *testing.T) { files(t, h, c) })
	t.Run("limits", func(t *testing.T) { limits(t, h, c) })
	t.Run("packages", func(t *testing.T) { packages(t, h, c) })

	// A zone that has only just booted may not take the request yet.
	zonehost.Eventually(t, "shutting down", func() error { return z.Shutdown(ctx, c.Name, 2*time.Minute) })
	wantState(t, h, c, zonex.Installed)
	zonehost.Is(t, z.Boot(ctx, c.Name), nil)
	zonehost.Eventually(t, "halting", func() error { return z.Halt(ctx, c.Name) })
	wantState(t, h, c, zonex.Installed)

	_, err = z.Exec(ctx, c.Name, "true", run.Query)
	zonehost.Is(t, err, zonex.ErrState)
	t.Run("clone", func(t *testing.T) { clone(t, h, c) })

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
	zonehost.Is(t, z.CreateConfig(ctx, c.Name, c.Config), nil)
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
	for _, err := range []error{z.Install(ctx, c.Name, nil), z.Boot(ctx, c.Name), z.CreateConfig(ctx, c.Name, c.Config)} {
		zonehost.Is(t, err, zonex.ErrState)
	}
	wantState(t, h, c, zonex.Incomplete)
}
