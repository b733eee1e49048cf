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
	var scenarios []sweepScenario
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
