package zonex_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func TestHasBrand(t *testing.T) {
	host := zonehost.NewCanned(t)
	_, err := host.Zones.HasBrand("lx")
	wantCause(t, err, "looking for the host's brands")
	writeFile(t, host.Root+"/usr/lib/brand/sparse/config.xml", "")
	writeFile(t, host.Root+"/usr/lib/brand/shared/common.ksh", "")
	for name, want := range map[brand.Name]bool{"sparse": true, "lx": false, "shared": false} {
		has, err := host.Zones.HasBrand(name)
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, has, want)
	}
}

func TestBootEnvironment(t *testing.T) {
	for reply, want := range map[zonehost.Reply]string{
		{Stdout: "next;0b1e;R;;1024;static;1700000000\nomnios;0b1f;N;/;2048;static;1600000000\n"}: "0b1f",
		zonehost.Fails("No boot environments found on this system."):                              "",
		zonehost.Fails("Unable to display Boot Environment"):                                      "error",
		{Stdout: "omnios;0b1f;N"}: "error",
	} {
		host := zonehost.NewCanned(t, reply)
		got, err := host.Zones.BootEnvironment(host.Ctx)
		if err != nil {
			got = "error"
		}
		zonehost.Equal(t, got, want)
	}
}

func TestRouteLink(t *testing.T) {
	none := zonehost.Reply{Stdout: "default: not in table\n", Exit: 3}
	found := zonehost.Reply{Stdout: "   route to: default\n  interface: igb0:1\n      flags: <UP,GATEWAY,DONE>\n"}
	host := zonehost.NewCanned(t, found, none, found, none)
	for _, address := range []string{"192.0.2.7/24", ""} {
		link, err := host.Zones.RouteLink(host.Ctx, address)
		zonehost.Is(t, err, nil)
		zonehost.Equal(t, link, "igb0")
	}
	_, err := host.Zones.RouteLink(host.Ctx, "2001:db8::7/64")
	zonehost.Is(t, err, zonex.ErrNoRoute)
	zonehost.Equal(t, host.Calls, []string{
		"route -n get 192.0.2.7", "route -n get default", "route -n get -inet6 default", "route -n get -inet6 2001:db8::7",
	})
	_, err = host.Zones.RouteLink(host.Ctx, "")
	wantCause(t, err, "names no interface")
}

func TestLimits(t *testing.T) {
	host := zonehost.NewCanned(t,
		zonehost.Fails("prctl: no matching resource control to replace"), zonehost.Reply{},
		zonehost.Fails("prctl: no matching resource control found for deletion"),
	)
	zonehost.Is(t, errors.Join(
		host.Zones.SetLimit(host.Ctx, "web", "zone.cpu-cap", zonecfg.RctlValue{Priv: "privileged", Limit: 150, Action: "deny"}),
		host.Zones.RemoveLimit(host.Ctx, "web", "zone.max-lwps"), host.Zones.RemoveLimit(host.Ctx, "web", "zone.cpu-shares"),
	), nil)
	zonehost.Equal(t, strings.Join(host.Calls, "\n"), `prctl -r -t privileged -n zone.cpu-cap -v 150 -e deny -i zone web
prctl -s -t privileged -n zone.cpu-cap -v 150 -e deny -i zone web
prctl -x -t privileged -n zone.max-lwps -i zone web
prctl -r -t privileged -n zone.cpu-shares -v 1 -i zone web`)
}

func TestMemoryIsCappedByRcapdOutsideOmniOS(t *testing.T) {
	unknown := zonehost.Reply{Stderr: "prctl: failed to get resource control for zone.max-physical-memory: Invalid argument\nusage:\n", Exit: 2}
	host := zonehost.NewCanned(t, unknown, zonehost.Reply{}, zonehost.Reply{}, unknown)
	zonehost.Is(t, host.Zones.SetLimit(host.Ctx, "web", zonecfg.PhysicalMemory, zonecfg.Cap(zonecfg.PhysicalMemory, 1<<30).Values[0]), nil)
	zonehost.Is(t, host.Zones.RemoveLimit(host.Ctx, "web", zonecfg.PhysicalMemory), nil)
	zonehost.Equal(t, slices.DeleteFunc(host.Calls, func(call string) bool { return strings.HasPrefix(call, "prctl") }), []string{
		"svcadm enable -t svc:/system/rcap:default", "rcapadm -z web -m 1073741824", "rcapadm -z web -m 0",
	})
}

func TestAnInterruptLetsPrctlFinish(t *testing.T) {
	host := zonehost.NewCanned(t)
	ctx, cancel := context.WithCancel(host.Ctx)
	defer cancel()
	ctx = run.WithStartReporter(ctx, func(run.Report) { cancel() })
	zonehost.Is(t, host.Zones.RemoveLimit(ctx, "web", "zone.cpu-cap"), nil)
	zonehost.Is(t, host.Zones.RemoveLimit(ctx, "web", "zone.cpu-cap"), context.Canceled)
}

func TestPowerOffIsDecidedByTheHalt(t *testing.T) {
	gone := zonehost.Reply{Stdout: "VM:vm1 is not created.\n", Exit: 1}
	host := zonehost.NewCanned(t, gone, zonehost.Reply{}, gone, zonehost.Fails("zone 'vm1': unable to destroy zone"))
	zonehost.Is(t, host.Zones.PowerOff(host.Ctx, "vm1", brand.Of("bhyve")), nil)
	zonehost.Equal(t, host.Calls, []string{"bhyvectl --force-poweroff --vm=vm1", "zoneadm -z vm1 halt"})
	zonehost.Is(t, host.Zones.PowerOff(host.Ctx, "vm1", brand.Of("bhyve")), zonex.ErrBusy)
}

func TestLockRootPassword(t *testing.T) {
	for password, want := range map[string]string{
		"": "NP",
		"$5$kr1VgdIt$OUiUAyZCDogH/uaxH71rMeQxvpDEY2yX.x0ZQRnmeb9": "NP", // as OmniOS's clone hook leaves it
		"$5$salt$chosen": "$5$salt$chosen",
	} {
		root, err := os.OpenRoot(t.TempDir())
		zonehost.Is(t, err, nil)
		zonehost.Is(t, zonex.LockRootPassword(root), fs.ErrNotExist)
		writeFile(t, root.Name()+"/etc/shadow", "notroot::6445::::::\nroot:"+password+":6445::::::\n")
		zonehost.Is(t, zonex.LockRootPassword(root), nil)
		content, readErr := root.ReadFile("etc/shadow")
		info, statErr := root.Stat("etc/shadow")
		zonehost.Is(t, errors.Join(readErr, statErr, root.Close()), nil)
		zonehost.Equal(t, string(content), "notroot::6445::::::\nroot:"+want+":6445::::::\n")
		zonehost.Equal(t, info.Mode(), 0o640)
	}
}

func TestLockRootPasswordStaysInTheRoot(t *testing.T) {
	outside := t.TempDir()
	writeFile(t, outside+"/shadow", "root::\n")
	root, err := os.OpenRoot(t.TempDir())
	zonehost.Is(t, err, nil)
	defer root.Close()
	zonehost.Is(t, root.Symlink(outside, "etc"), nil)
	wantCause(t, zonex.LockRootPassword(root), "escapes")
	content, _ := os.ReadFile(outside + "/shadow")
	zonehost.Equal(t, string(content), "root::\n")
}
