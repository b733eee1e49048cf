package e2e_test

import (
	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// brandScenarios are those of installers that remake the root, of disks, of clones and of fetched images.
func brandScenarios() []sweepScenario {
	lx := func(r *rig.Rig) string {
		r.Must(sim.SetBrand(r.Dir, "lx", true))
		return "name: app\nbrand: lx\ncaps: {root: 1G}\nimages: " + lxStream(r)
	}
	vm := func(r *rig.Rig) string {
		r.Must(sim.SetBrand(r.Dir, "bhyve", true))
		r.Write("os.raw", bootCode)
		return vmSpec("{name: boot, size: 1M, image: " + serveImages(r).image("os.raw") + "}")
	}
	clone := func(r *rig.Rig) string {
		byHand(r, "golden", "sparse")
		return tortureKept("new", "clone_of: golden")
	}
	scenarios := []sweepScenario{{name: "provision-eager", host: sim.Options{Plain: true}, prepare: func(r *rig.Rig) []string {
		publishEager(r)
		return []string{"launch", "-f", r.Spec(`name: app
brand: sparse
packages: [eager]
files: [{path: /etc/motd, content: hello}]
setup: [touch /ran]
services: [{fmri: site/eager, properties: {config/role: a}}]`)}
	}, holds: func(r *rig.Rig) {
		starts, _ := sim.Starts(r.Dir, "app") // none before its boot
		for _, start := range starts {
			if start.FMRI == eagerFMRI && len(start.Values["config/role"].Values) == 0 {
				r.T.Error("the service started without the spec's values")
			}
		}
	}}}
	scenarios = append(scenarios, sweepScenario{name: "lx-sled", host: sim.Options{U2: 1}, prepare: func(r *rig.Rig) []string {
		return []string{"launch", "-f", r.Spec(lx(r))}
	}})
	for _, brand := range []struct {
		name string
		spec func(*rig.Rig) string
	}{{"lx", lx}, {"vm", vm}, {"clone", clone}} {
		plain := sim.Options{Plain: true}
		scenarios = append(scenarios,
			sweepScenario{name: brand.name + "-launch", host: plain, prepare: func(r *rig.Rig) []string {
				return []string{"launch", "-f", r.Spec(brand.spec(r))}
			}},
			sweepScenario{name: brand.name + "-purge", host: plain, purges: true, prepare: func(r *rig.Rig) []string {
				tortureRunning(r, brand.spec(r))
				return []string{"rm", "--purge", "--yes", "--all"}
			}})
	}
	return scenarios
}
