package e2e_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func TestEachCapChangesLive(t *testing.T) {
	s := omniosScene(t)
	s.launch(0, "name: app")
	id := s.Zone("app").ID
	limits := func() map[string]string {
		found := map[string]string{}
		for name, values := range s.Zone("app").Live.Limits {
			// A zone without shares has one.
			if len(values) > 0 && values[0] != 1 {
				found[strings.TrimPrefix(name, "zone.")] = strings.Trim(fmt.Sprint(values), "[]")
			}
		}
		found["root"] = strings.TrimSpace(s.Tool("zfs", "get", "-Hp", "-o", "value", "quota", s.Record("app").Root))
		return found
	}
	none := limits()
	for _, change := range []struct{ caps, want string }{
		{"cpus: 2, memory: 1G, swap: 2G, locked: 1M, shares: 10, lwps: 2000, processes: 500, root: 1G",
			"cpu-cap=200 max-physical-memory=1073741824 max-swap=2147483648 max-locked-memory=1048576 cpu-shares=10 max-lwps=2000 max-processes=500 root=1073741824"},
		{"cpus: 0.5, memory: 2G, swap: 4G, locked: 2M, shares: 20, lwps: 3000, processes: 600, root: 2G",
			"cpu-cap=50 max-physical-memory=2147483648 max-swap=4294967296 max-locked-memory=2097152 cpu-shares=20 max-lwps=3000 max-processes=600 root=2147483648"},
		{"swap: 4G, lwps: 3000", "max-swap=4294967296 max-lwps=3000"},
		{"memory: 1G", "max-physical-memory=1073741824"},
		{"", ""},
	} {
		s.launch(0, "name: app\ncaps: {"+change.caps+"}")
		want := maps.Clone(none)
		for _, pair := range strings.Fields(change.want) {
			name, value, _ := strings.Cut(pair, "=")
			want[name] = value
		}
		sceneEqual(s, "the limits of {"+change.caps+"}", limits(), want)
		sceneEqual(s, "the zone's id", s.Zone("app").ID, id)
		s.changesNothing(0, "replay", "--verify")
	}
	sceneEqual(s, "the stored limits", exported(s.Rig, "app").Of(zonecfg.Rctl), nil)
}

func TestLinksThatAreNotSledctlsStay(t *testing.T) {
	s := omniosScene(t)
	installSparse(s.Rig, "shared", "set ip-type=shared", "add net; set physical=igb0; set address=192.0.2.7/24; end")
	installSparse(s.Rig, "shared2", "set ip-type=shared", "add net; set physical=igb0; set address=192.0.2.8/24; end")
	installSparse(s.Rig, "auto", "add net; set physical=auto0; set global-nic=igb0; set vlan-id=7; end")
	for _, name := range []string{"shared", "shared2", "auto"} {
		s.Tool("zoneadm", "-z", name, "boot")
	}
	before := unmarked(exported(s.Rig, "auto"))
	s.OK("adopt", "--all")
	s.waits(s.json(3, "launch", "--wait", "0", "-f", s.Spec("name: vpc\nnics: [{name: net, link: opte0}]")), "vpc", "link", "opte0")
	s.Plant(func() { s.Must(sim.Set(s.Dir, "link/opte0", "misc")) })
	s.forgetCommands()
	s.OK("replay")
	s.OK("stop", "--all")
	s.Check()
	s.OK("start", "--all")
	s.Check()
	sceneEqual(s, "the configuration", unmarked(exported(s.Rig, "auto")), before)
	s.OK("rm", "--all", "--purge", "--yes")
	sceneEqual(s, "sledctl's own dladm commands", s.ran("dladm", ""), []sim.Command{})
	s.CheckEmpty()
}

func TestAChosenLinkOverTheHostsRouteAtAChosenZonepath(t *testing.T) {
	s := omniosScene(t)
	web := "name: web\nzonepath: " + s.Path("zones/www") + "\nnics: [{name: lan, over: auto, link: web_0, address: [198.51.100.7/24, \"2001:db8::7/64\"]}]"
	s.Must(sim.Set(s.Dir, "route/198.51.100.0/24", "underlay0"))
	s.launch(0, web)
	link := s.link("web_0")
	sceneEqual(s, "the zone", []any{link.Over, link.Temporary, s.Record("web").Root, len(s.Zone("web").Live.Addresses)}, []any{"underlay0", false, "rpool/zones/www", 2})
	s.changesNothing(4, "launch", "-f", s.Spec("name: other\nnics: [{name: lan, over: igb0, link: web_0}]"))
	s.OK("stop", "web")
	s.Plant(func() { s.Tool("dladm", "create-vnic", "-l", "igb0", "web_0") })
	s.Unchanged(func() { s.Run("start", "web").Exits(4).Says("link web_0 exists and is not this zone's") })
	s.Plant(func() { s.Tool("dladm", "delete-vnic", "web_0") })
	s.OK("start", "web")
	sceneEqual(s, "the MAC", s.link("web_0").MAC, link.MAC)
}

func TestWaitsAndClaimsCoverZonecfg(t *testing.T) {
	s := omniosScene(t)
	s.Plant(func() { s.Tool("zfs", "create", "rpool/other") })
	app := s.Spec("name: app\nzonecfg:\n  net: [{physical: ext0}]\n  dataset: [{name: rpool/other/d}]\n  fs: [{dir: /srv, special: " + s.Path("srv") + ", type: lofs}]")
	s.waits(s.json(3, "launch", "--wait", "0", "-f", app), "app", "path", "srv")
	s.Write("srv/file", "")
	s.waits(s.json(3, "replay", "--wait", "0"), "app", "link", "ext0")
	s.Must(sim.Set(s.Dir, "link/ext0", "present"))
	s.waits(s.json(3, "replay", "--wait", "0"), "app", "dataset", "rpool/other/d")
	s.Plant(func() { s.Tool("zfs", "create", "-o", "mountpoint=none", "rpool/other/d") })
	s.OK("replay")
	for _, rival := range []string{"nics: [{name: net, link: ext0}]", "data: [{name: d, dataset: rpool/other/d}]", "zonecfg: {dataset: [{name: rpool/other/d}]}"} {
		s.Unchanged(func() { s.Run("launch", "-f", s.Spec("name: rival\n"+rival)).Exits(4).Says("is app's") })
	}
}

func TestShellConsoleAndTheZoneLog(t *testing.T) {
	s := omniosScene(t)
	s.launch(0, "name: app\nnics: [{name: net, over: igb0, link: app0, global_nic: true}]")
	sceneEqual(s, "the words", s.OK("shell", "app", "--", "echo", "a  b", "$HOME;'").Stdout, "a  b $HOME;'\n")
	s.Stdin("in").OK("shell", "app", "--", "cat").Says("in")
	s.Run("shell", "app", "--", "sh", "-c", "exit 7").Exits(7)
	s.Stdin("\n~.\n").OK("console", "app").Says("login:")
	s.Run("shell", "app", "ls").Exits(2).Says("put --")
	s.Run("console", "nope").Exits(2)
	s.OK("logs", "app").Says("zone.log", "Creating VNIC app0")
	s.OK("stop", "app")
	s.Run("shell", "app").Exits(1).Says("not running")
}
