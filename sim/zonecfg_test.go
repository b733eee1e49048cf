package sim_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

const minimal = "create -F -b\nset brand=omicron1\nset zonepath=/z//a/\nset ip-type=exclusive\n"

func attr(name, value string) string {
	return "add attr\nset name=" + name + "\nset type=string\nset value=" + value + "\nend\n"
}

func TestZonecfgScripts(t *testing.T) {
	for _, tc := range []struct {
		name, script, stderr string
		exit                 int
		saved                bool
		value                string
	}{
		{"quotes take anything", attr("a", `"x; #y=\"`), "", 0, true, `x; #y=\`},
		{"keyword as value", attr("a", "net"), "", 0, true, "net"},
		{"newline ends a quote and stays", attr("a", "\"x\n"), "", 0, true, "x\n"},
		{"no escape for a quote", attr("a", `"x\"y"`), "syntax error on line 8 at 'y'", 1, false, ""},
		{"bare space", attr("a", "x y"), "Resource incomplete.", 1, false, ""},
		{"unterminated last command", strings.TrimSuffix(attr("a", "x"), "\n"), "Resource incomplete.", 1, false, ""},
		{"commits after an error", "set autoboot=maybe\n" + attr("a", "x"), "On line 5 of ", 1, true, ""},
		{"attr name", attr("a_b", "x"), "Invalid attr name a_b", 1, false, ""},
		{"longest value", attr("a", strings.Repeat("x", 255)), "", 0, true, strings.Repeat("x", 255)},
		{"overlong value", attr("a", strings.Repeat("x", 256)), "invalid attr value", 1, false, ""},
		{"duplicate", attr("a", "x") + attr("a", "y"), "already exists", 1, false, ""},
		{"select", attr("a", "x") + "select attr name=a; set value=y; end\n", "", 0, true, "y"},
		{"remove", attr("a", "x") + "# gone\nremove attr name=a\n", "", 0, true, ""},
		{"brand", "set brand=kvm\n", "unknown brand.", 1, false, ""},
		{"privilege", "set limitpriv=dtrace_proc,default\n", "invalid privilege: default", 1, false, ""},
		{"link name", "add net; set physical=a-0; end\n", "invalid physical interface name", 1, false, ""},
		{"OmniOS property", "add net; set global-nic=a0\n", "at 'global-nic'", 1, false, ""},
		{"not modelled", "help\n", "not modelled", 99, true, ""},
		{"low limit", "set max-lwps=99\n", "out of range", 1, true, ""},
		{"two kinds of CPU", "add dedicated-cpu; set ncpus=1; end; set cpu-shares=2\n", "are incompatible", 1, false, ""},
		{"unknown admin", "add admin; set user=x; set auths=login; end\n", "not a valid username", 1, false, ""},
		{"flags", "add security-flags; set lower=aslr; end\n", "above the lower limit", 1, false, ""},
		{"router alone", "add net; set physical=a0; set defrouter=10.0.0.1; end\n", "without allowed-address", 1, false, ""},
		{"two addresses", "add net; set physical=a0; set allowed-address=10.0.0.1; end; add net; set physical=a0; set allowed-address=::1/64; end\n", "", 0, true, ""},
		{"shared IP", "clear ip-type; add net; set physical=a0; set address=10.0.0.1/24; end\n", "", 0, true, ""},
		{"alias over an odd rctl", "add rctl; set name=zone.max-lwps; add value (priv=privileged,limit=200,action=none); end; set max-lwps=300\n", "incompatible rctl", 1, true, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, sim.Options{})
			r.check(os.WriteFile(r.dir+"/script", []byte(minimal+tc.script), 0o600))
			r.exits(tc.exit, tc.stderr, "zonecfg", "-z", "a", "-f", r.dir+"/script")
			zone, saved := r.view().Zone("a")
			equal(t, saved, tc.saved)
			equal(t, zone.Attrs["a"], tc.value)
		})
	}
}

func TestZonecfgCarriesOnWhenPiped(t *testing.T) {
	r := newRig(t, sim.Options{})
	equal(t, r.feed(minimal+"bogus\n"+attr("a", "x"), "zonecfg", "-z", "a").exit, 1)
	equal(t, r.ok("zonecfg", "-z", "a", "info", "attr", "name=a"), "attr:\n\tname: a\n\ttype: string\n\tvalue: x\n")
	equal(t, r.ok("zonecfg", "-z", "a", "info attr name=b"), "No such attr resource.\n")
	r.exits(1, "b: No such zone configured", "zonecfg", "-z", "b", "info")
	r.exits(2, "Bogus zone name", "zonecfg", "-z", "../a", "info")
}

func TestZonecfgExportGroupsAndRewritesCaps(t *testing.T) {
	r := newRig(t, sim.Options{})
	equal(t, r.feed(minimal+"add capped-cpu; set ncpus=1.5; end; add capped-memory; set physical=1536m; end\n"+
		"add fs; set dir=/d; set special=/s; set type=lofs; add options [ro,nodevices]; end\n", "zonecfg", "-z", "a"), result{})
	equal(t, r.ok("zonecfg", "-z", "a", "export"), `create -b
set zonepath=/z/a
set brand=omicron1
set autoboot=false
set ip-type=exclusive
add fs
set dir="/d"
set special="/s"
set type="lofs"
add options ro
add options nodevices
end
add capped-memory
set physical="1.5G"
end
add rctl
set name="zone.cpu-cap"
add value (priv=privileged,limit=150,action=deny)
end
`)
}

func TestCreateOnAnInstalledZoneEditsIt(t *testing.T) {
	r := newRig(t, sim.Options{})
	r.launch("a", "")
	got := r.feed(minimal+attr("owner", "thief"), "zonecfg", "-z", "a")
	equal(t, got.exit, 0)
	equal(t, strings.Contains(got.stderr, "already installed; create not allowed."), true)
	zone, _ := r.view().Zone("a")
	equal(t, zone.Attrs["owner"], "thief")
	equal(t, zone.Path, r.zones+"/a")

	r.exits(1, "Zone state is invalid", "zonecfg", "-z", "a", "delete", "-F")
	r.ok("zoneadm", "-z", "a", "halt")
	r.ok("zonecfg", "-z", "a", "delete", "-F")
	equal(t, len(r.view().Zones), 0)
	equal(t, exists(zone.Root()), true)
}

func TestOmniOSRoundsCPUsAndKeepsMemoryAsAnRctl(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	r.configure("a", "sparse", "add net; set physical=v0; end; add capped-cpu; set ncpus=0.296; end; add capped-memory; set physical=1.5g; end")
	_, caps, _ := strings.Cut(r.ok("zonecfg", "-z", "a", "export"), "end\n")
	equal(t, caps, `add rctl
set name="zone.cpu-cap"
add value (priv=privileged,limit=30,action=deny)
end
add rctl
set name="zone.max-physical-memory"
add value (priv=privileged,limit=1610612736,action=deny)
end
`)
	r.exits(1, "scale suffix", "zonecfg", "-z", "a", "select capped-memory; set physical=2097152B; end")
}

// whole has every property and resource that can stand together, as OmniOS exports them.
const whole = `create -b
set zonepath=/z/a
set brand=lx
set autoboot=true
set bootargs=-v
set limitpriv=default
set scheduling-class=FSS
set ip-type=exclusive
set hostid=1234abcd
set fs-allowed=ufs,pcfs
add fs
set dir="/d"
set special="/s"
set type="tmpfs"
add options "size=1m"
end
add net
set allowed-address="10.0.0.2/24"
set physical="a0"
set mac-addr="2:8:20:0:0:1"
set vlan-id="7"
set global-nic="auto"
set defrouter="10.0.0.1"
add property (name=ips,value="dhcp,addrconf")
end
add device
set match="/dev/x"
add property (name=boot,value="true")
end
add rctl
set name="zone.max-lwps"
add value (priv=privileged,limit=200,action=deny)
end
add attr
set name="note"
set type="string"
set value="<a & b>"
end
add dataset
set name="rpool/d"
end
add dedicated-cpu
set ncpus=1-2
set importance=5
end
add admin
set user="admin"
set auths="login,manage"
end
add security-flags
set default="aslr"
end
`

func TestWholeConfigurationRoundTripsThroughItsFile(t *testing.T) {
	r := newRig(t, sim.Options{Plain: true})
	equal(t, r.feed(whole, "zonecfg", "-z", "a"), result{})
	r.ok("zonecfg", "-z", "a", "set zonename=B")
	r.ok("zonecfg", "-z", "c", "create -t B")
	equal(t, r.ok("zonecfg", "-z", "c", "export"), whole)
	equal(t, r.ok("zonecfg", "-z", "c", "info max-lwps; info dedicated-cpu"), "[max-lwps: 200]\ndedicated-cpu:\n\tncpus: 1-2\n\timportance: 5\n")
	r.exits(1, "c: No such zone configured", "zonecfg", "-z", "d", "create -t c")
	r.exits(1, "already in use", "zonecfg", "-z", "c", "set zonename=B")

	equal(t, exists(r.dir+"/etc/zones/a.xml"), false)
	contains(t, r.read(r.dir+"/etc/zones/index"), "global:installed:/\nB:configured:/z/a:\nc:configured:/z/a:\n")
	contains(t, r.read(r.dir+"/etc/zones/B.xml"),
		`<zone name="B" zonepath="/z/a" autoboot="true" brand="lx"`, `    <net-attr name="ips" value="dhcp,addrconf"/>`,
		`value="&lt;a &amp; b&gt;"/>`, `<pset ncpu_min="1" ncpu_max="2"/>`, `directory="/d"`)

	r.check(sim.Set(r.dir, "brand/lx", "absent"))
	r.exits(1, "unknown brand.", "zonecfg", "-z", "c", "verify")
}

func TestSampleConfigurationsLoad(t *testing.T) {
	scripts, _ := filepath.Glob("../../shared/samples/omnios/*.zonecfg")
	if len(scripts) == 0 {
		t.Skip("no samples beside the checkout")
	}
	r := newRig(t, sim.Options{Plain: true})
	for _, script := range scripts {
		name := filepath.Base(script)
		r.ok("zonecfg", "-z", name, "-f", script)
		exported := r.ok("zonecfg", "-z", name, "export")
		equal(t, r.feed(exported, "zonecfg", "-z", "copy-"+name), result{})
		equal(t, r.ok("zonecfg", "-z", "copy-"+name, "export"), exported)
	}
}
