package sim_test

import (
	"os"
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
		{"not modelled", "add dedicated-cpu\n", "not modelled", 99, true, ""},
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
