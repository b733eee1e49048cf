package plan_test

import (
	"slices"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

const (
	done        = " > record the cleanup"
	discardOnly = "save logs > destroy p/zone/db"
	purgeData   = "destroy p/data/db/d > destroy p/data/db"
)

func TestStopGoesOnFromWhatWasLeft(t *testing.T) {
	checkRows(t, []row{
		{"running", all(stopped, up), "halt > look again > " + discard + done},
		{"running with data", all(stopped, up, hasData), "shut down > look again > " + discard + done},
		{"shutting down", all(stopped, readyRoot, zone(zonex.ShuttingDown)), "halt > look again > " + discard + done},
		{"mounted", all(stopped, readyRoot, zone(zonex.Mounted)), "unmount the zone > look again > " + discard + done},
		{"incomplete", all(stopped, bareRoot, zone(zonex.Incomplete)), discard + done},
		{"a root", all(stopped, readyRoot), discardOnly + done},
		{"a root with a snapshot", all(stopped, readyRoot, foreign(root+"@s")), discardOnly + done},
		{"a configuration", all(stopped, zone(zonex.Configured)), "delete the configuration" + done},
		{"a link", all(stopped, hasNIC), "delete link vnic0" + done},
		{"nothing, unrecorded", stopped, "record the cleanup"},
		{"nothing", all(stopped, freed), "stopped"},
		{"nothing, removed", removed, "forget"},
		{"a kept root, running", all(stopped, kept, up), "shut down > look again" + done},
		{"a kept root, installed", all(stopped, kept, readyRoot, zone(zonex.Installed), freed), "stopped"},
		{"a package brand", all(stopped, sparse, readyRoot, foreign(root+"/ROOT"), foreign(root+"/ROOT/zbe"), zone(zonex.Installed)),
			"save logs > uninstall > delete the configuration > look again > destroy p/zone/db" + done},
		{"names that prefix its own", all(stopped, readyRoot, foreign(root+"2"), held(root+"2"), used(plan.Use{Zone: "db2", Path: "/" + root + "2"})), discardOnly + done},
	})
}

func TestStopDestroysOnlyWhatIsProvedAndFree(t *testing.T) {
	left := all(stopped, readyRoot)
	checkRows(t, []row{
		{"no tag", all(stopped, foreign(root)), "refused"},
		{"a received tag", all(stopped, rootTagged(zfsx.Tag{Value: "L:R:" + root, Received: true})), "refused"},
		{"a renamed tag", all(stopped, rootTagged(local("L:R:"+root+"2"))), "refused"},
		{"another record's tag", all(stopped, rootTagged(local("L:S:"+root))), "refused"},
		{"another ledger's tag", all(stopped, rootTagged(local("M:R:"+root))), "refused"},
		{"its name taken after cleanup", all(stopped, freed, foreign(root), zone(zonex.Running), strangers), "stopped"},
		{"another's zone on its root", all(left, zone(zonex.Running), strangers, used(plan.Use{Zone: "db", Path: "/" + root})), "refused"},
		{"a hold", all(left, held(root)), "refused"},
		{"a clone", all(left, cloned(root)), "refused"},
		{"a child", all(left, foreign(root+"/mine")), "refused"},
		{"ROOT under omicron1", all(left, foreign(root+"/ROOT")), "refused"},
		{"a child beside ROOT", all(left, sparse, foreign(root+"/ROOTS"), zone(zonex.Installed)), "delete the configuration"},
		{"delegated", all(left, used(plan.Use{Zone: "x", Dataset: root})), "refused"},
		{"its parent delegated", all(left, used(plan.Use{Zone: "x", Dataset: "p/zone"})), "refused"},
		{"mounted in a zone", all(left, used(plan.Use{Zone: "x", Path: "/" + root + "/root/opt"})), "refused"},
		{"a hold does not keep it running", all(stopped, up, hasNIC, held(root)), "halt > look again > delete the configuration > delete link vnic0"},
		{"users unknown", all(left, failing(plan.Users)), "wait for host"},
		{"zones unknown", all(left, failing(plan.Zones)), "wait for host"},
		{"its attr unknown", all(stopped, up, failing(plan.Owner)), "wait for host"},
		{"datasets unknown", all(left, unlisted), "wait for pool"},
		{"pool away", all(removed, poolAway), "wait for pool"},
		{"another pool of that name", all(left, impostor), "wait for pool"},
		{"pool away after cleanup", all(removed, freed, poolAway), "forget"},
		{"pool given up", all(keepData, poolAway), "forget"},
		{"a failed listing is not a dead pool", all(keepData, readyRoot, unlisted), "wait for pool"},
	})
}

func TestPurge(t *testing.T) {
	both := all(purging, kept, readyRoot, hasData)
	checkRows(t, []row{
		{"data", all(purging, hasData), purgeData + " > forget"},
		{"data with the zone's own children", all(purging, hasData, foreign(volume+"/region")), purgeData + " > forget"},
		{"a kept root and data", both, discardOnly + " > " + purgeData + " > forget"},
		{"only the parent is left", all(purging, hasData, func(h *host) { delete(h.datasets, volume) }), "destroy p/data/db > forget"},
		{"attached data", all(purging, hasData, func(h *host) { h.Record.Volumes[0].Attached = true }), "forget"},
		{"keep-data", all(keepData, kept, readyRoot, hasData, zone(zonex.Installed)), "delete the configuration > forget"},
		{"data, unattended", all(purgeOwed, hasData), "refused"},
		{"a kept root, unattended", all(purgeOwed, kept, readyRoot), "refused"},
		{"all gone, unattended", all(purgeOwed, wantsData), "forget"},
		{"pool away after cleanup", all(purging, hasData, freed, poolAway), "wait for pool"},
		{"a child beside the data", all(purging, hasData, foreign(volume+"2")), "refused"},
		{"a hold on the data saves the kept root", all(both, held(volume)), "refused"},
		{"a hold on the kept root saves the data", all(both, held(root)), "refused"},
	})
}

func TestDestroyIsRecursiveOnlyForWhatWasSeen(t *testing.T) {
	h := newHost(purging, readyRoot, hasData, foreign(volume+"@s"))
	var recursive []string
	for _, step := range slices.Concat(plan.Next(h.Facts).Stages...) {
		if step.Recursive {
			recursive = append(recursive, step.Target)
		}
	}
	if !slices.Equal(recursive, []string{volume}) {
		t.Errorf("recursive: %v", recursive)
	}
}

// Whatever is combined, a step that destroys has a record, a tag and leave.
func TestNoVerdictDestroysWithoutLeave(t *testing.T) {
	choices := [][]change{
		{all(), kept, sparse, all(kept, sparse), readyTemplate},
		{all(), bareRoot, readyRoot, all(readyRoot, made(root)), foreign(root), all(readyRoot, held(root))},
		{all(), wantsData, hasData, all(hasData, foreign(volume)), all(hasData, held(volume))},
		{all(), zone(zonex.Installed), zone(zonex.Running), zone(zonex.Incomplete), all(zone(zonex.Running), strangers)},
		{all(), replaced, stopped, removed, keepData, purgeOwed, purging},
		{all(), rebooted, freed, poolAway, impostor, unlisted, failing(plan.Zones), failing(plan.Users)},
	}
	var walk func(picked []int)
	walk = func(picked []int) {
		if len(picked) < len(choices) {
			for i := range choices[len(picked)] {
				walk(append(picked, i))
			}
			return
		}
		var changes []change
		for i, pick := range picked {
			changes = append(changes, choices[i][pick])
		}
		h := newHost(changes...)
		for _, step := range slices.Concat(plan.Next(h.Facts).Stages...) {
			if why := h.forbids(step); why != "" {
				t.Fatalf("choices %v: %s, though %s", picked, step, why)
			}
		}
	}
	walk(nil)
}

func (h *host) forbids(step plan.Step) string {
	touchesZone := slices.Contains([]plan.Kind{plan.Halt, plan.Shutdown, plan.Uninstall, plan.DeleteZone}, step.Kind)
	if touchesZone && h.Owner != "L:R:db" {
		return "the zone is not ours"
	}
	if step.Kind == plan.CreateDataset && slices.Contains(h.Record.Made, step.Target) && (step.Target != root || h.Spec.Root == spec.Keep) {
		return "it once held data"
	}
	if step.Kind == plan.Uninstall {
		step.Target = root
	} else if step.Kind != plan.Destroy {
		return ""
	}
	dataset := h.Storage.Dataset(pool, step.Target)
	switch {
	case dataset == nil || len(h.Failed) > 0:
		return "the host's state is unknown"
	case dataset.Owner != local("L:R:"+step.Target):
		return "its tag is not ours"
	case h.datasets[step.Target+"@s"] != nil:
		return "it has a hold"
	case (step.Target != root || h.Spec.Root == spec.Keep && dataset.Ready.Local) && (!h.Mode.Purge || h.Record.Disposal != ledger.Purge):
		return "it holds state"
	}
	return ""
}
