package e2e_test

import (
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// moveScenarios take what exists to another name, place or value.
func moveScenarios() []sweepScenario {
	sled, plain, replay := sim.Options{U2: 1}, sim.Options{Plain: true}, []string{"replay", "--wait", "0"}
	return []sweepScenario{
		{name: "root-move", host: sled, prepare: func(r *rig.Rig) []string {
			r.OK("launch", "-f", r.Spec("{name: app, images: [demo.tar.gz], root: keep}"))
			asFirstRelease(r, "app")
			r.ProtectZone("app")
			return []string{"restart", "app"}
		}},
		{name: "data-rename", host: sled, prepare: func(r *rig.Rig) []string {
			r.OK("launch", "-f", r.Spec("{name: app, images: [demo.tar.gz], "+tortureData+"}"))
			r.Tool("zfs", "create", r.Record("app").Volumes[0].Dataset+"/child")
			r.ProtectZone("app")
			r.OK("stop", "app")
			return []string{"launch", "-f", r.Spec("{name: app, images: [demo.tar.gz], data: [{name: e, was: d, mount: /data}]}")}
		}},
		{name: "held-root", host: sled, prepare: func(r *rig.Rig) []string {
			r.OK("launch", "-f", r.Spec("{name: app, images: [demo.tar.gz]}"))
			r.Tool("zfs", "snapshot", r.Record("app").Root+"@backup")
			r.Tool("zfs", "hold", "backup", r.Record("app").Root+"@backup")
			r.Reboot(sim.RebootOptions{})
			return replay
		}, relent: func(r *rig.Rig) {
			for _, d := range r.View().Datasets {
				if d.Holds > 0 {
					r.Tool("zfs", "release", "backup", d.Name)
				}
			}
		}},
		{name: "new-environment", host: plain, prepare: func(r *rig.Rig) []string {
			r.Plant(func() { r.Tool("beadm", "create", "other") })
			tortureRunning(r, "{name: app, brand: sparse}")
			bootEnvironment(r, "other")
			r.Tool("zonecfg", "-z", "app", "delete", "-F")
			return replay
		}},
		{name: "ledger-move", host: plain, prepare: func(r *rig.Rig) []string {
			tortureRunning(r, "{name: app, brand: sparse}")
			ledgerInBootEnvironment(r)
			return replay
		}},
		{name: "offline-edit", host: sled, prepare: func(r *rig.Rig) []string {
			tortureRunning(r, tortureDisposable("old\n      config/listen_addr: dropped", "root: keep"))
			r.OK("stop", "app")
			return []string{"launch", "-f", r.Spec(tortureDisposable("new", "root: keep"))}
		}},
		{name: "old-secret", host: sled, prepare: func(r *rig.Rig) []string {
			s, service := &scene{Rig: r}, siteService{name: "app"}
			withKey := func(secret string) string {
				return specWithValues(s.imageWith(service), service, "config/key: {value: "+secret+", secret: true}", "root: keep")
			}
			tortureRunning(r, withKey("hunter-one"))
			s.inZone("app", "svccfg import /var/svc/manifest/site/app.xml")
			return []string{"launch", "-f", r.Spec(withKey("hunter-two"))}
		}},
		{name: "live-caps", host: plain, prepare: func(r *rig.Rig) []string {
			tortureRunning(r, "{name: app, brand: sparse, caps: {cpus: 1, memory: 1G}}")
			return []string{"launch", "-f", r.Spec("{name: app, brand: sparse, caps: {cpus: 2, swap: 2G, root: 9G}}")}
		}},
	}
}
