package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// omniosScene is a plain host with rpool/zones for zonepaths.
func omniosScene(t *testing.T) *scene {
	t.Parallel()
	s := newScene(t, sim.Options{Plain: true})
	s.Plant(func() { makeZonesParent(s.Rig) })
	return s
}

func makeZonesParent(r *rig.Rig) {
	r.Tool("zfs", "create", "-o", "mountpoint="+r.Path("zones"), "rpool/zones")
}

// installSparse installs a sparse zone that starts at boot, as the OmniOS guides do. lines are for zonecfg.
func installSparse(r *rig.Rig, name string, lines ...string) {
	r.T.Helper()
	start := []string{"create", "set brand=sparse", "set ip-type=exclusive", "set autoboot=true", "set zonepath=" + r.Path("zones", name)}
	r.Stdin(strings.Join(append(start, lines...), "\n")+"\n").Tool("zonecfg", "-z", name, "-f", "-")
	r.Tool("zoneadm", "-z", name, "install")
}

// runSparse is installSparse with a persistent VNIC named after the zone, and a boot.
func runSparse(r *rig.Rig, name string, lines ...string) {
	r.T.Helper()
	r.Tool("dladm", "create-vnic", "-l", "igb0", name+"0")
	installSparse(r, name, append(lines, "add net; set physical="+name+"0; end")...)
	r.Tool("zoneadm", "-z", name, "boot")
}

func exported(r *rig.Rig, name string) zonecfg.Config {
	r.T.Helper()
	config, err := zonecfg.Parse(r.Tool("zonecfg", "-z", name, "export"))
	r.Must(err)
	return config.Normalize()
}

// unmarked is a configuration without what sledctl changes in its own zones.
func unmarked(config zonecfg.Config) zonecfg.Config {
	return config.Without("autoboot", zonecfg.Attr.Key(zonecfg.OwnerAttr))
}

// asFound describes all that adopting and releasing must leave as it was.
func asFound(r *rig.Rig) (all []string) {
	r.T.Helper()
	view := r.View()
	for _, zone := range view.Zones {
		all = append(all, fmt.Sprintf("zone %s %s %+v", zone.Name, zone.UUID, exported(r, zone.Name)))
	}
	for _, l := range view.Links {
		if !slices.ContainsFunc(view.Zones, func(z sim.Zone) bool { return brandMakes(z, l.Name) }) {
			all = append(all, fmt.Sprintf("link %s over=%s mac=%s vlan=%d mtu=%d temporary=%t %s", l.Name, l.Over, l.MAC, l.VLAN, l.MTU, l.Temporary, l.Protection))
		}
	}
	for _, d := range view.Datasets {
		all = append(all, fmt.Sprintf("dataset %s %d %v", d.Name, d.GUID, d.Local))
	}
	slices.Sort(all)
	return all
}

func brandMakes(zone sim.Zone, link string) bool {
	for _, net := range zone.Config.All("net") {
		if net.Props["physical"] == link && net.Props["global-nic"] != "" {
			return true
		}
	}
	return false
}

func (s *scene) link(name string) sim.Link {
	s.T.Helper()
	link, ok := s.View().Link(name)
	if !ok {
		s.T.Fatalf("the host has no link %s", name)
	}
	return link
}
