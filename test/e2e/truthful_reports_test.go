package e2e_test

import (
	"slices"
	"testing"

	"github.com/sledctl/sledctl/sim"
)

const sparseDB = "name: db\nbrand: sparse\n"

// refusesAlike wants the same exit and words from the dry run and the real one, and no change from either.
func (s *scene) refusesAlike(exit int, words string, args ...string) {
	s.T.Helper()
	s.Unchanged(func() {
		s.mentions(s.run(exit, append(slices.Clone(args), "--dry-run")...), words)
		s.mentions(s.run(exit, args...), words)
	})
}

func TestAnMTUAboveThatOfTheLinkIsRefused(t *testing.T) {
	t.Parallel()
	s := newScene(t, sim.Options{U2: 1})
	nic := func(over, mtu string) string { return s.spec("db", "nics: [{name: n, over: "+over+", mtu: "+mtu+"}]") }
	for _, over := range []string{"underlay0", "underlay_stub0"} {
		s.refusesAlike(4, "underlay_stub0", "launch", "-f", s.Spec(nic(over, "9001")))
	}
	s.launch(0, nic("underlay0", "9000"))
	s.refusesAlike(4, "MTU", "launch", "--replace", "-f", s.Spec(nic("underlay0", "9001")))
}
