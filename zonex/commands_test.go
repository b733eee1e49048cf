package zonex_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/test/testhost/zonehost"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

var noZone = zonehost.Fails("zoneadm: web: No such zone configured")

func TestDryRunShowsEachCommand(t *testing.T) {
	host := zonehost.NewCanned(t)
	ctx, z := run.WithDryRun(host.Ctx), host.Zones
	zonehost.Is(t, errors.Join(
		z.CreateVNIC(ctx, zonex.VNIC{Name: "net0", Over: "e1000g0", MAC: "2:8:20:a:b:c", VLAN: 4094, MTU: 9000, Temporary: true}),
		z.CreateConfig(ctx, "web", webConfig), z.EditConfig(ctx, "web", webConfig, webConfig.WithAttr("comment", "a b")),
		z.Install(ctx, "sledctl-1", []string{"-e", "web/server@1.2"}),
		z.Attach(ctx, "web"), z.Boot(ctx, "web"), z.Shutdown(ctx, "web", time.Second), z.Halt(ctx, "web"),
		z.Unmount(ctx, "web"), z.Uninstall(ctx, "web"), z.Delete(ctx, "web"), z.DeleteVNIC(ctx, "net0"),
		z.CreateVNIC(ctx, zonex.VNIC{Name: "net0", Over: "e1000g0", MTU: 1400}),
		z.Clone(ctx, "web", "golden", "@s"), z.Detach(ctx, "web"), z.AttachUpdating(ctx, "web"), z.Ready(ctx, "web"),
		z.InstallPackages(ctx, "web", brand.Pkgin, []string{"vim"}), z.RestartUnit(ctx, "web", "nginx"),
		z.RemoveFiles(ctx, "web", []string{"/etc/motd"}),
	), nil)
	zonehost.Equal(t, strings.Join(host.Calls, "\n"), `dladm create-vnic -t -l e1000g0 -m 2:8:20:a:b:c -v 4094 net0
dladm set-linkprop -t -p mtu=9000 net0
zonecfg -z web -f -
create -F -b
set zonepath="/zone/web"
set brand="sparse"
set autoboot="false"
set ip-type="exclusive"
commit
zonecfg -z web -f -
add attr
set name="comment"
set type="string"
set value="a b"
end
commit
zoneadm -z sledctl-1 install -e web/server@1.2
zoneadm -z web attach -F
zoneadm -z web boot
zoneadm -z web shutdown
zoneadm -z web halt
zoneadm -z web unmount
zoneadm -z web uninstall -F
zonecfg -z web delete -F
dladm delete-vnic net0
dladm create-vnic -l e1000g0 net0
dladm set-linkprop -p mtu=1400 net0
zoneadm -z web clone -s @s golden
zoneadm -z web detach
zoneadm -z web attach -u
zoneadm -z web ready
zlogin web '/opt/local/bin/pkgin -y install vim'
zlogin web 'systemctl restart nginx'
zlogin web '# remove /etc/motd'`)
}

func TestBadValuesRunNothing(t *testing.T) {
	host := zonehost.NewCanned(t)
	ctx, z := host.Ctx, host.Zones
	for i, tc := range []struct {
		err   error
		cause string
	}{
		{z.Halt(ctx, "-u"), "must start with"},
		{z.Halt(ctx, "12"), "all digits"},
		{z.Halt(ctx, "global"), "host's own"},
		{z.Delete(ctx, "sledctl-a;b"), "';'"},
		{z.Install(ctx, "web", []string{"/a.tar.gz", "$(id)"}), "'$'"},
		{z.Install(ctx, "web", []string{"/my image.tar.gz"}), "' '"},
		{z.Clone(ctx, "web", "-m", "@s"), "must start with"},
		{z.RestartUnit(ctx, "web", "--all"), "starts with a dash"},
		{z.InstallPackages(ctx, "web", brand.IPS, []string{"-n"}), "starts with a dash"},
		{z.RemoveFiles(ctx, "web", []string{"/etc/../x"}), "plain absolute path"},
		{z.WriteFiles(ctx, "web", lx, []zonex.File{{Path: "motd"}}), "plain absolute path"},
		{z.WriteFiles(ctx, "web", lx, []zonex.File{{Path: "/motd", Owner: "-R"}}), "owner"},
		{z.WriteFiles(ctx, "web", lx, []zonex.File{{Path: "/motd", Mode: 0o10644}}), "mode"},
		{z.RemoveLimit(ctx, "web", "process.max-file-size"), "not a zone's resource control"},
		{z.DeleteVNIC(ctx, "-t0"), "'-'"},
		{z.SetMTU(ctx, "net0", 0, true), "MTU 0"},
		{z.CreateVNIC(ctx, zonex.VNIC{Name: "net0", Over: "-l0"}), "'-'"},
		{z.CreateVNIC(ctx, zonex.VNIC{Name: "net0", Over: "e0", MAC: "factory"}), "MAC"},
		{z.CreateVNIC(ctx, zonex.VNIC{Name: "net0", Over: "e0", MAC: "2:8:20:a:b"}), "MAC"},
		{z.CreateVNIC(ctx, zonex.VNIC{Name: "net0", Over: "e0", VLAN: 4095}), "VLAN"},
		{z.CreateConfig(ctx, "", webConfig), "empty"},
		{z.CreateConfig(ctx, "web", webConfig.WithAttr("comment", `a"; end`)), "double quote"},
	} {
		if tc.err == nil || !strings.Contains(tc.err.Error(), tc.cause) {
			t.Errorf("case %d: got %v, want an error with %q", i, tc.err, tc.cause)
		}
	}
	zonehost.Equal(t, host.Calls, nil)
}

func TestComplaintsAreTyped(t *testing.T) {
	kinds := []error{zonex.ErrNoZone, zonex.ErrNoLink, zonex.ErrExists, zonex.ErrBusy, zonex.ErrState}
	for complaint, want := range map[string]error{
		"zone 'web': datalinks remain in zone after shutdown":                       zonex.ErrBusy,
		"zone 'web': 2 datalink(s) remain in zone after shutdown":                   zonex.ErrBusy,
		"zone 'web': unable to unconfigure network interfaces in zone":              zonex.ErrBusy,
		"zone 'web': unable to unmount file systems in zone":                        zonex.ErrBusy,
		"zone 'web': unable to destroy zone":                                        zonex.ErrBusy,
		"zone 'web': mount of /etc/svc/volatile failed: Device busy":                zonex.ErrBusy,
		"zone 'web': shutdown already in progress":                                  zonex.ErrBusy,
		"zone 'web': halt operation is invalid for zones in state 'mounted'":        zonex.ErrState,
		"zone 'web': unable to shutdown zone":                                       nil,
		"zoneadm: zone 'web': only a privileged user may halt a zone.":              nil,
		"zoneadm: zone 'web': must be in the global zone to halt a zone.":           nil,
		"zoneadm: other_web: No such zone configured":                               nil,
		"zoneadm: db: could not get zone path: No such zone configured":             nil,
		"/zone/web must not be group readable.\nzoneadm: zone web failed to verify": nil,
	} {
		host := zonehost.NewCanned(t, zonehost.Fails(complaint))
		err := host.Zones.Halt(host.Ctx, "web")
		if _, ok := errors.AsType[*run.Error](err); !ok || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%q gave %v, which lacks the command's error", complaint, err)
		}
		for _, kind := range kinds {
			if errors.Is(err, kind) != errors.Is(want, kind) {
				t.Errorf("%q gave %v, want %v", complaint, err, want)
			}
		}
	}
}

func TestCreateConfigNoticesAZoneInstalledMeanwhile(t *testing.T) {
	host := zonehost.NewCanned(t, noZone, zonehost.Reply{Stderr: "Zone web already installed; create not allowed.\n"})
	zonehost.Is(t, host.Zones.CreateConfig(host.Ctx, "web", webConfig), zonex.ErrExists)
}

func TestCreateConfigNeedsToKnowTheState(t *testing.T) {
	for _, reply := range []zonehost.Reply{
		zonehost.Fails("zoneadm: zone 'web': missing or invalid brand"),
		{},
		{Stdout: "-:web:configured:/zone/web::omicron1:excl"},
		{Stdout: "-:other:configured:/zone/web::omicron1:excl\n"},
	} {
		host := zonehost.NewCanned(t, reply)
		if err := host.Zones.CreateConfig(host.Ctx, "web", webConfig); err == nil {
			t.Errorf("no error after %+v", reply)
		}
		zonehost.Equal(t, host.Calls, []string{"zoneadm -z web list -p"})
	}
}

func TestFailedListingsAreNotEmpty(t *testing.T) {
	failed := zonehost.Reply{Stdout: "0:global:running:/::ipkg:shared\n", Exit: 1}
	host := zonehost.NewCanned(t, failed, failed)
	z := host.Zones
	if zones, err := z.List(host.Ctx); err == nil {
		t.Errorf("List gave %v", zones)
	}
	if links, err := z.Links(host.Ctx); err == nil {
		t.Errorf("Links gave %v", links)
	}
}
