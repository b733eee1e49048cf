package spec_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func script(t *testing.T, text string) zonecfg.Config {
	t.Helper()
	c, err := zonecfg.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestConfig(t *testing.T) {
	const plain = "set autoboot=false; set ip-type=exclusive\n"
	b := spec.Bindings{
		NICs: map[string]string{"a": "z0", "b": "z1"}, Data: map[string]string{"d": "tank/data/z/d"},
		Disks: map[string]string{"boot": "tank/boot", "more": "tank/more"},
	}
	for name, test := range map[string]struct {
		zone spec.Zone
		want string
	}{
		"as the first release wrote it": {spec.Zone{
			Brand: "omicron1", LimitPriv: []string{"default", "!net_rawaccess"}, Devices: []string{"/dev/vmm/*", "/dev/tun"},
			Mounts: []spec.Mount{{Source: "/srv/z", Dir: "/z/", ReadOnly: true}, {Source: "/srv/a", Dir: "/a"}},
			NICs: []spec.NIC{
				{Name: "b", Over: "igb0", MAC: "2:8:20:0:0:1", VLAN: 7, MTU: 9000, Addresses: []string{"FD00:0::7/64"}, Gateways: []string{"FD00::1"}},
				{Name: "a", Over: "igb0"},
			},
			Data: []spec.Data{{Name: "d", Mount: "/d"}}, Caps: spec.Caps{CPUPercent: 29, MemoryBytes: 1536 << 20},
		}, `create -F -b
			set brand="omicron1"; set autoboot=false; set ip-type=exclusive; set limitpriv="default,!net_rawaccess"
			add fs; set dir="/z/"; set special="/srv/z"; set type=lofs; add options ro; end
			add fs; set dir="/a"; set special="/srv/a"; set type=lofs; end
			add net; set physical="z1"; set allowed-address="FD00:0::7/64"; set defrouter="FD00::1"; end
			add net; set physical="z0"; end
			add device; set match="/dev/vmm/*"; end
			add device; set match="/dev/tun"; end
			add dataset; set name="tank/data/z/d"; end
			add capped-cpu; set ncpus="0.2925"; end
			add capped-memory; set physical="1610612736"; end
			commit`},
		"two families on a link that the brand makes": {spec.Zone{Brand: "sparse", NICs: []spec.NIC{{
			Name: "a", Over: "auto", GlobalNIC: true, MAC: "2:8:20:0:0:1", VLAN: 7,
			Addresses: []string{"192.0.2.7/24", "fd00::7/64"}, Gateways: []string{"fd00::1", "192.0.2.1"},
		}}}, plain + `set brand=sparse
			add net; set physical=z0; set global-nic=auto; set mac-addr=02:08:20:00:00:01; set vlan-id=7
			set allowed-address=192.0.2.7/24; set defrouter=192.0.2.1; end
			add net; set physical=z0; set allowed-address=fd00::7/64; set defrouter=fd00::1; end`},
		"a lease leaves the link open": {
			spec.Zone{Brand: "sparse", NICs: []spec.NIC{{Name: "a", Link: "z0", Addresses: []string{"dhcp", "fd00::7/64"}}}},
			plain + "set brand=sparse; add net; set physical=z0; end"},
		"lx": {spec.Zone{Brand: "lx", NICs: []spec.NIC{
			{Name: "a", Link: "z0", Addresses: []string{"192.0.2.7/24", "addrconf"}, Gateways: []string{"192.0.2.1"}},
		}}, plain + `set brand=lx; add attr; set name=kernel-version; set type=string; set value=4.4; end
			add net; set physical=z0; add property (name=ips,value="192.0.2.7/24,addrconf")
			add property (name=gateway,value=192.0.2.1); add property (name=primary,value=true); end`},
		"a default gives way": {
			spec.Zone{Brand: "lx", Attrs: map[string]string{"kernel-version": "5.10"}},
			plain + "set brand=lx; add attr; set name=kernel-version; set type=string; set value=5.10; end"},
		"shared IP": {
			spec.Zone{Brand: "ipkg", NICs: []spec.NIC{{Name: "c", Link: "igb0", Addresses: []string{"192.0.2.7/24"}}}, Zonecfg: script(t, "set ip-type=shared")},
			"set brand=ipkg; set autoboot=false; set ip-type=shared; add net; set physical=igb0; set address=192.0.2.7/24; end"},
		"a guest": {
			spec.Zone{Brand: "bhyve", Disks: []spec.Disk{{Name: "boot", Dataset: "tank/boot"}, {Name: "more", SizeBytes: 1 << 30}}, CDROMs: []string{"/iso/a"}}, plain + `set brand=bhyve
			add attr; set name=bootdisk; set type=string; set value=tank/boot; end; add device; set match=/dev/zvol/rdsk/tank/boot; end
			add attr; set name=disk0; set type=string; set value=tank/more; end; add device; set match=/dev/zvol/rdsk/tank/more; end
			add attr; set name=cdrom; set type=string; set value=/iso/a; end
			add fs; set dir=/iso/a; set special=/iso/a; set type=lofs; add options [ro,nodevices]; end`},
		"caps and dns": {spec.Zone{
			Brand: "sparse", DNS: spec.DNS{Servers: []string{"192.0.2.53", "192.0.2.54"}, Domain: "example.org"},
			Caps: spec.Caps{SwapBytes: 1 << 30, LockedBytes: 1 << 20, Shares: 10, LWPs: 2000, Processes: 500, RootBytes: 1 << 30},
		}, plain + `set brand=sparse; set cpu-shares=10; set max-lwps=2000; set max-processes=500
			add capped-memory; set swap=1G; set locked=1M; end
			add attr; set name=resolvers; set type=string; set value=192.0.2.53,192.0.2.54; end
			add attr; set name=dns-domain; set type=string; set value=example.org; end`},
		"a mount comes after the one that it lies under": {spec.Zone{
			Brand: "sparse", Mounts: []spec.Mount{{Source: "/srv", Dir: "/a"}, {Source: "/srv", Dir: "/a/scratch/srv"}},
			Zonecfg: script(t, "add fs; set dir=/a/scratch; set special=swap; set type=tmpfs; end"),
		}, plain + `set brand=sparse; add fs; set dir=/a; set special=/srv; set type=lofs; end
			add fs; set dir=/a/scratch; set special=swap; set type=tmpfs; end
			add fs; set dir=/a/scratch/srv; set special=/srv; set type=lofs; end`},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(script(t, test.want), test.zone.Config(b)); diff != "" {
				t.Error(diff)
			}
			test.zone.Name, test.zone.Zonepath = "z", "/zones/z"
			if err := test.zone.Check(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOverlaps(t *testing.T) {
	for want, zone := range map[string]spec.Zone{
		"zonecfg: rctl zone.max-swap is already set by caps": {Caps: spec.Caps{SwapBytes: 1 << 30}, Zonecfg: script(t, "add capped-memory; set swap=2G; end")},
		"zonecfg: limitpriv is already set by limitpriv":     {LimitPriv: []string{"default"}, Zonecfg: script(t, "set limitpriv=default")},
		"zonecfg: net z0 is already set by nics":             {NICs: []spec.NIC{{Name: "a", Link: "z0"}}, Zonecfg: script(t, "add net; set physical=z0; end")},
		"zonecfg: autoboot: sledctl starts the zone itself":  {Zonecfg: script(t, "set autoboot=true")},
		"attrs: attr resolvers is already set by dns":        {DNS: spec.DNS{Servers: []string{"192.0.2.53"}}, Attrs: map[string]string{"resolvers": "192.0.2.54"}},
		"attrs: attr bootdisk is already set by disks":       {Disks: []spec.Disk{{Name: "a", SizeBytes: 1 << 30}}, Attrs: map[string]string{"bootdisk": "tank/b"}},
		"attrs: attr cdrom0 is already set by cdroms":        {CDROMs: []string{"/a"}, Attrs: map[string]string{"cdrom0": "/b"}},
		"attrs: attr sledctl-owner: this is sledctl's proof": {Attrs: map[string]string{"sledctl-owner": "x"}},
		"cdroms: fs /a is already set by mounts":             {CDROMs: []string{"/a"}, Mounts: []spec.Mount{{Source: "/a", Dir: "/a"}}},
	} {
		zone.Name, zone.Brand = "z", "bhyve"
		if err := zone.Check(); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAGuestTakesOneAddressALink(t *testing.T) {
	zone := spec.Zone{Name: "vm", Brand: "bhyve", NICs: []spec.NIC{{Name: "a", Link: "vm0", Addresses: []string{"192.0.2.7/24", "fd00::7/64"}}}}
	if err := zone.Check(); err == nil || !strings.HasPrefix(err.Error(), "nics[0].address: brand bhyve would give its guest a NIC for each") {
		t.Error(err)
	}
}
