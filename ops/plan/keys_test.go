package plan_test

import (
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

func TestGCMountsItsParentsOnceUnlocked(t *testing.T) {
	hidden := Change(func(h *Host) {
		d := h.AddOwned(facts.SharedID, "p/template")
		d.Encrypted, d.Mounted = true, false
		h.World.Ledger.Shared[d.Name] = ledger.Shared{Dataset: d.Name, Kind: ledger.Container, Pool: Pool}
	})
	for name, row := range map[string]struct {
		host   Change
		mounts int
	}{
		"unused":             {All(hidden, NoRecord), 1},
		"in use":             {hidden, 0},
		"locked":             {All(hidden, NoRecord, Edit("p/template", func(d *zfsx.Dataset) { d.KeyMissing = true })), 0},
		"under an unmounted": {All(hidden, NoRecord, Edit("p", func(d *zfsx.Dataset) { d.Mounted = false })), 0},
	} {
		if chain := New(row.host).Survey().Unhide(Pool); len(chain) != row.mounts {
			t.Errorf("%s: got %v", name, chain)
		}
	}
}

func TestKeys(t *testing.T) {
	lock := func(name string) Change {
		return Edit(name, func(d *zfsx.Dataset) { d.Encrypted, d.KeyMissing, d.Mounted = true, true, false })
	}
	locked := func(name string, key facts.Key) Change {
		key.Root = name
		return All(lock(name), func(h *Host) { h.Keys = map[string]facts.Key{name: key} })
	}
	there, absent, wrong := facts.Key{}, facts.Key{Absent: "no file"}, facts.Key{Refused: "wrong key"}
	looped := All(Foreign("p/isos"), func(h *Host) {
		h.Record.Spec.Mounts = []spec.Mount{{Source: "/p/isos", Dir: "/isos"}}
		h.Paths.Mounts = map[string]facts.MountSource{"/p/isos": {Real: "/p/isos", Empty: true}}
	})
	unmounted := func(can zfsx.CanMount) Change {
		return Edit("p/isos", func(d *zfsx.Dataset) { d.Encrypted, d.Mounted, d.CanMount = true, false, can })
	}
	unplaced := Change(func(h *Host) { h.Record.Pool, h.Record.Root = ledger.Pool{}, "" })
	Rows{
		"not asked for yet":      {All(lock("p/zone"), func(h *Host) { h.Keys = map[string]facts.Key{} }), "asks"},
		"there":                  {locked("p/zone", there), "load the key of p/zone"},
		"absent":                 {locked("p/zone", absent), "wait for key"},
		"wrong":                  {locked("p/zone", wrong), "failed"},
		"loaded meanwhile":       {locked("p/zone", facts.Key{Key: zfsx.Key{Loaded: true}}), "wait for key"},
		"unknown":                {All(locked("p/zone", there), Failing(facts.Keys)), "wait for host"},
		"the data's":             {All(WantsData, locked("p/data", there)), "load the key of p/data"},
		"for a stop":             {All(Stopped, ReadyRoot, locked("p/zone", there)), "load the key of p/zone"},
		"gc loads none":          {All(As(facts.Collector), Stopped, ReadyRoot, locked("p/zone", there)), "wait for key"},
		"a source's":             {All(looped, locked("p/isos", there)), "load the key of p/isos"},
		"a source's is absent":   {All(looped, locked("p/isos", absent)), "wait for key"},
		"then it is mounted":     {All(looped, unmounted(zfsx.CanMountOn)), "mount p/isos"},
		"unless that is by hand": {All(looped, unmounted(zfsx.CanMountNoAuto)), "wait for mount"},
		"the only pool's":        {All(unplaced, locked("p", there)), "load the key of p"},
		"that one is wrong":      {All(unplaced, locked("p", wrong)), "wait for pool"},
	}.Check(t)
}
