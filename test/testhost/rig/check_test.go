package rig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestCheckerPassesAWholeLife(t *testing.T) {
	for name, options := range map[string]sim.Options{"sled": {U2: 2}, "crypt": {U2: 1, Crypt: true}, "plain": {Plain: true}, "real": {U2: 1, RealZFS: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, options)
			zones := r.OK("launch", "--json", "-f", "demo.yaml").Report().Zones
			for _, zone := range zones {
				r.ProtectZone(zone.Name)
			}
			r.Check()
			r.Reboot(sim.RebootOptions{})
			r.CheckSafe()
			r.OK("replay")
			r.Check()
			r.Unchanged(func() { r.OK("replay") })
			r.OK("stop", "--all")
			r.Check()
			for _, zone := range zones {
				r.ReleaseZone(zone.Name)
				r.OK("rm", "--purge", "--yes", zone.Name)
			}
			r.CheckEmpty()
		})
	}
}

func TestCheckerFindsEachKindOfHarm(t *testing.T) {
	for want, harm := range map[string]func(r *rig.Rig){
		"leaked: link":    func(r *rig.Rig) { r.Tool("dladm", "create-vnic", "-t", "-l", sim.UnderlayStub, "stray0") },
		"leaked: dataset": func(r *rig.Rig) { r.Tool("zfs", "create", r.U2(0)+"/sledctl/zone/stray") },
		"leaked: zone":    func(r *rig.Rig) { r.Tool("zonecfg", "-z", "stray", "create -b; set zonepath="+r.Path("zone/stray")) },
		"leaked: the file": func(r *rig.Rig) {
			r.Must(sim.Pull(r.Dir, r.U2(0)))
			r.Must(os.WriteFile(filepath.Join(r.View().U2s()[0].Mountpoint, "stray"), nil, 0o644))
		},
		"lost: the files": func(r *rig.Rig) { r.Must(os.Remove(filepath.Join(r.Zone("db").Root(), "data/rig-marker"))) },
		"lost: the dataset": func(r *rig.Rig) {
			r.OK("rm", "--purge", "--yes", "db")
		},
		"touched: the foreign dataset": func(r *rig.Rig) { r.Tool("zfs", "set", "quota=1G", "rpool/theirs") },
		"should run":                   func(r *rig.Rig) { r.Tool("zoneadm", "-z", "db", "halt") },
		`config/port = ["81"]`: func(r *rig.Rig) {
			r.Tool("svccfg", "-z", "db", "-s", rig.DemoFMRI, "setprop config/port = count: 81")
			r.Tool("svccfg", "-z", "db", "-s", rig.DemoFMRI, "refresh")
			r.Tool("svcadm", "-z", "db", "restart", rig.DemoFMRI)
			r.Until("the restart", func() bool {
				r.Tool("svcs", "-z", "db", rig.DemoFMRI)
				return r.Started("db", rig.DemoFMRI)["config/port"][0] == "81"
			})
		},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, sim.Options{U2: 1})
			r.Plant(func() { r.Tool("zfs", "create", "rpool/theirs") })
			r.OK("launch", "-f", r.Spec(rig.Demo("db", "data: [{name: tables, mount: /data}]")))
			r.ProtectZone("db")
			r.Check()
			harm(r)
			if got := strings.Join(r.Problems(), "\n"); !strings.Contains(got, want) {
				t.Errorf("the checker found:\n%s", got)
			}
		})
	}
}
