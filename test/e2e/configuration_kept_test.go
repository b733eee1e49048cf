package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

// onEachHost plays the test on a sled and on a plain host. kept starts the spec of a zone with a kept root there.
func onEachHost(t *testing.T, play func(s *scene, kept func(name string, lines ...string) string)) {
	t.Parallel()
	for host, options := range map[string]sim.Options{"sled": {U2: 1}, "plain": {Plain: true}} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, options)
			s.Must(sim.SetLink(s.Dir, "igb0", true))
			source := "images: [demo.tar.gz]"
			if options.Plain {
				source = "brand: sparse"
			}
			play(s, func(name string, lines ...string) string {
				return fmt.Sprintf("name: %s\n%s\nroot: keep\n%s\n", name, source, strings.Join(lines, "\n"))
			})
		})
	}
}

func (s *scene) isPlainHost() bool { return len(s.View().M2s()) == 0 }

// buildByHand installs a zone of the host's usual brand under rpool, with more zonecfg commands.
func (s *scene) buildByHand(name, more string) {
	s.T.Helper()
	brand, install := "omicron1", []string{"-z", name, "install", s.demoImage()}
	if s.isPlainHost() {
		brand, install = "sparse", install[:3]
	}
	s.Plant(func() { s.Tool("zfs", "create", "-p", "rpool/zone") })
	s.Tool("zonecfg", "-z", name, fmt.Sprintf("create -b; set brand=%s; set ip-type=exclusive; set zonepath=%s/%s; %s", brand, s.dataset("rpool/zone").Mountpoint, name, more))
	s.Tool("zoneadm", install...)
}

func (s *scene) zonecfgOf(zone string) string { return s.Tool("zonecfg", "-z", zone, "export") }

func (s *scene) rebootAndReplay() {
	s.T.Helper()
	s.Reboot(sim.RebootOptions{})
	s.OK("replay", "--wait", "0")
}

func (s *scene) vnicOf(zone, nic string) sim.Link {
	s.T.Helper()
	link, ok := s.View().Link(s.Record(zone).Links[nic])
	if !ok {
		s.T.Fatalf("%s has no link for %s", zone, nic)
	}
	return link
}

func (s *scene) addressesUp(zone string) (up []string) {
	for _, address := range s.Zone(zone).Live.Addresses {
		up = append(up, address.Address)
	}
	slices.Sort(up)
	return up
}

func TestAnAdoptedZoneKeepsItsWholeConfiguration(t *testing.T) {
	onEachHost(t, func(s *scene, kept func(string, ...string) string) {
		s.Write("share/file", "")
		// Only OmniOS has global-nic.
		net := "set global-nic=igb0; set vlan-id=7; set mac-addr=2:8:20:1:2:3; end"
		if !s.isPlainHost() {
			net = "end"
			s.Tool("dladm", "create-vnic", "-l", "igb0", "-v", "7", "-m", "2:8:20:1:2:3", "web0")
		}
		s.buildByHand("web", `set limitpriv=default; set fs-allowed=ufs; set hostid=1234abcd; set bootargs="-m verbose"
add attr; set name=resolvers; set type=string; set value=192.0.2.53; end; add capped-memory; set swap=2G; end
add fs; set dir=/share; set special=`+s.Path("share")+`; set type=lofs; add options ro; add options nosuid; end
add net; set physical=web0; `+net)
		lines := []string{"mounts: [{source: " + s.Path("share") + ", dir: /share, read_only: true}]", "nics: [{name: net, over: igb0, vlan: 7}]"}
		s.Run("adopt", "-f", s.Spec(kept("web", lines[0], "nics: [{name: net, over: igb0}]"))).Exits(4).Says("VLAN")
		s.OK("adopt", "-f", s.Spec(kept("web", lines...)))
		isWhole := func() {
			s.T.Helper()
			s.mentions(s.zonecfgOf("web"), "fs-allowed=ufs", "hostid=1234abcd", "-m verbose", "192.0.2.53", "zone.max-swap", "nosuid")
			link, _ := s.View().Link("web0")
			sceneEqual(s, "web0", fmt.Sprint(link.Over, " ", link.VLAN, " ", link.MAC), "igb0 7 2:8:20:1:2:3")
			s.OK("status", "--check", "--verify")
		}
		s.OK("launch", "web")
		isWhole()
		s.OK("launch", "--restart", "web")
		isWhole()
		s.OK("launch", "--replace", "-f", s.Spec(kept("web", append(lines, specData)...)))
		isWhole()
		s.OK("stop", "web")
		s.Reboot(sim.RebootOptions{})
		s.OK("launch", "web")
		isWhole()
		s.rebootAndReplay()
		isWhole()
	})
}

func TestANICKeepsItsLinkAndMACForLife(t *testing.T) {
	onEachHost(t, func(s *scene, kept func(string, ...string) string) {
		s.launch(0, kept("web", "nics: [{name: a, over: igb0, address: 192.0.2.7/24}]"))
		first := s.vnicOf("web", "a")
		sceneEqual(s, "temporary", first.Temporary, !s.isPlainHost())
		both := s.Spec(kept("web", "nics: [{name: b, over: igb0, address: 198.51.100.7/24}, {name: a, over: igb0, address: 192.0.2.8/24}]"))
		isAsBefore := func() {
			s.T.Helper()
			sceneEqual(s, "the link", fmt.Sprint(s.vnicOf("web", "a")), fmt.Sprint(first))
			sceneEqual(s, "the addresses that are up", s.addressesUp("web"), []string{"192.0.2.8/24", "198.51.100.7/24"})
		}
		s.OK("launch", "--replace", "-f", both)
		isAsBefore()
		s.rebootAndReplay()
		isAsBefore()

		s.Must(sim.SetLink(s.Dir, "igb1", true))
		for _, wrong := range []string{"-l igb1 -m " + first.MAC, "-l igb0 -v 9 -m " + first.MAC, "-l igb0 -m 2:8:20:9:9:9"} {
			s.OK("stop", "web")
			s.Tool("dladm", strings.Fields("create-vnic -t "+wrong+" "+first.Name)...)
			s.OK("launch", "web")
			isAsBefore()
		}
	})
}

func TestDriftIsShownAndNeverBootedWith(t *testing.T) {
	onEachHost(t, func(s *scene, kept func(string, ...string) string) {
		spec := s.Spec(kept("db", specData, "caps: {memory: 1G}"))
		s.OK("launch", "-f", spec)
		s.Tool("zonecfg", "-z", "db", "add attr; set name=comment; set type=string; set value=by-hand; end")
		s.OK("status", "--check", "--verify")
		wanted, dropData := s.zonecfgOf("db"), "remove dataset name="+s.Record("db").Volumes[0].Dataset
		for edit, word := range map[string]string{dropData: "dataset", "select capped-memory; set physical=2G; end": "memory", "set autoboot=true": "autoboot"} {
			s.Tool("zonecfg", "-z", "db", edit)
			s.Run("status", "--check").Exits(1, 3).Says(word)
			id := s.Zone("db").ID
			s.OK("replay", "--wait", "0")
			sceneEqual(s, "the zone's id", s.Zone("db").ID, id)
			sceneEqual(s, "the configuration", s.zonecfgOf("db"), wanted)
		}
		for _, byHand := range []string{"halt", "reboot"} {
			s.Tool("zonecfg", "-z", "db", dropData)
			s.Tool("zoneadm", "-z", "db", byHand)
			s.Run("status", "--check").Exits(1, 3)
			s.OK("replay", "--wait", "0")
			sceneEqual(s, "the datasets that it booted with", len(s.Zone("db").Live.Config.All("dataset")), 1)
		}
		s.rebootAndReplay()
		s.mentions(s.zonecfgOf("db"), "by-hand")

		s.Tool("zonecfg", "-z", "db", "remove attr name=sledctl-owner")
		s.Run("status", "--check").Exits(1, 4).Says("sledctl-owner", "sledctl adopt")
		s.OK("adopt", "-f", spec)
		s.OK("status", "--check", "--verify")
	})
}
