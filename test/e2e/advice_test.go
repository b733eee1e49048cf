package e2e_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

// adviceSpecs are those of the zone z. The first three are tried in every run.
var adviceSpecs = []struct{ name, fields string }{
	{"omicron1", "images: [demo.tar.gz], " + specData},
	{"omicron1-kept", "images: [demo.tar.gz], root: keep"},
	{"sparse-kept", "brand: sparse, " + specData},
	{"sparse", "brand: sparse, root: disposable"},
	{"lipkg-kept", "brand: lipkg"},
	{"pkgsrc-kept", "brand: pkgsrc"},
	{"lx-kept", `brand: lx, images: [debian.tar.gz], attrs: {kernel-version: "5.10"}, root: keep`},
	{"lx", `brand: lx, images: [debian.tar.gz], attrs: {kernel-version: "5.10"}, root: disposable`},
}

// adviceDamage is what someone does by hand after a halt. loses says that it takes the root's files.
var adviceDamage = []struct {
	name, commands string
	loses          bool
}{
	{"halt", "true", false},
	{"delete", "zonecfg -z z delete -F", false},
	{"delete the link", "dladm delete-vnic $LINK", false},
	{"uninstall", "zoneadm -z z uninstall -F", true},
	{"uninstall and delete", "zoneadm -z z uninstall -F && zonecfg -z z delete -F", true},
	{"destroy", "zfs destroy -r $ROOT", true},
	{"delete and destroy", "zonecfg -z z delete -F && zfs destroy -r $ROOT", true},
}

// lastAdvised is the last command in a piece of advice, which is the one that needs no backup.
var lastAdvised = regexp.MustCompile(`^.*sledctl ([^,;]*)`)

// TestSweepOfDamageByHand follows the advice of status, which must end with the zone as wanted or,
// only where a kept root's files are gone, with a fresh start.
func TestSweepOfDamageByHand(t *testing.T) {
	t.Parallel()
	farm, specs := rig.NewFarm(t), adviceSpecs
	wants := []string{"launch", "stop"}
	if !tortureAll() {
		specs, wants = specs[:3], wants[:1]
	}
	for _, c := range specs {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := farm.New(t, sim.Options{U2: 1, Plain: !strings.HasPrefix(c.name, "omicron1")})
			r.Must(sim.WriteSeed(r.Path("debian.tar.gz"), "debian", sim.Image{}))
			spec := r.Spec("{name: z, " + specNIC + ", " + c.fields + "}")
			z := r.OK("launch", "--json", "-f", spec).Zone("z")
			restore := r.Save()
			for _, damage := range adviceDamage {
				for _, want := range wants {
					t.Run(damage.name+"/"+want, func(t *testing.T) {
						r := r.For(t)
						r.Must(restore())
						r.Tool("zoneadm", "-z", "z", "halt")
						r.With("ROOT="+z.Root, "LINK="+z.Links["net"]).StartProgram("/bin/sh", "-c", damage.commands).Wait().Exits(0)
						if want == "stop" {
							r.OK("stop", "z")
							r.Check()
							r.Run("launch", "z").Exits(0, 4)
						}
						lost := damage.loses && strings.HasSuffix(c.name, "-kept")
						if lost && want == "stop" {
							r.OK("rm", "--purge", "--yes", "z")
						} else if want == "launch" {
							advice := r.Status("z").Advice
							advised := lastAdvised.FindStringSubmatch(advice)
							if advised == nil || strings.Contains(advice, "--purge") != lost {
								t.Fatalf("status says %+v", r.Status("z"))
							}
							r.OK(strings.Fields(advised[1])...)
						}
						if lost {
							r.CheckEmpty()
							r.OK("launch", "-f", spec)
						}
						r.OK("status", "--check", "--verify")
						r.Check()
					})
				}
			}
		})
	}
}
