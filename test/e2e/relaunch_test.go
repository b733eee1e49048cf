package e2e_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/sim"
	"github.com/sledctl/sledctl/test/testhost/rig"
)

func TestPlacementDoesNotStepAroundKeptData(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Options{U2: 2})
	r.OK("launch", "-f", r.Spec("{name: db, images: [demo.tar.gz], pool: "+r.U2(1)+", "+safeData+"}"))
	data := r.Record("db").Volumes[0].Dataset
	r.Protect(data)
	r.OK("rm", "db", "--keep-data")
	// The other pool now has the template, and so would be chosen.
	r.OK("gc")
	r.OK("launch", "-f", r.Spec("{name: other, images: [demo.tar.gz], pool: "+r.U2(0)+"}"))

	anywhere := r.Spec("{name: db, images: [demo.tar.gz], " + safeData + "}")
	r.Run("launch", "-f", anywhere).Exits(4).Says("adopt")
	r.OK("adopt", "-f", anywhere)
	r.OK("launch", "db")
	if got := r.Record("db").Volumes[0].Dataset; got != data {
		t.Errorf("db uses %s, want %s", got, data)
	}
	r.Check()
}

func TestLaunchWarnsOfAnImageThatChangedInPlace(t *testing.T) {
	t.Parallel()
	r := rig.New(t, sim.Options{U2: 1})
	r.Image("app.tar.gz", sim.Image{Files: map[string]string{"etc/edition": "1"}})
	spec := r.Spec("{name: app, images: [app.tar.gz]}")
	r.OK("launch", "-f", spec)
	r.Image("app.tar.gz", sim.Image{Files: map[string]string{"etc/edition": "2"}})
	r.Unchanged(func() { r.OK("launch", "-f", spec).Says("images that have changed", "--replace") })
	r.OK("launch", "-f", spec, "--replace")
	if out := r.OK("launch", "-f", spec).Output(); strings.Contains(out, "warning") {
		t.Errorf("after --replace:\n%s", out)
	}
	r.Check()
}

func TestSelectionsThatCouldSurpriseAreExplained(t *testing.T) {
	r, _ := safeSled(t, rig.Demo("app"))
	for _, verb := range []string{"launch", "stop", "rm", "pause"} {
		r.OK(verb, "--selector", "no=such").Says("no zone matches")
	}
	r.OK("pause", "app", "--reason", "fsck")
	r.OK("stop", "app", "--all=false").Says("paused", "fsck")
	r.Run("history", "--boot", "-9223372036854775808").Exits(2)
	r.Run("ledger", "repair", "--dry-run", "--from", r.Path("nothing")).Exits(5)
	r.Check()
}
