package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

func rootTagged(tag zfsx.Tag) Change { return func(h *Host) { h.Add(Root).Owner = tag } }

const (
	discard     = clearing + "destroy p/zone/db"
	done        = " > record the cleanup"
	discardOnly = "save logs > destroy p/zone/db"
	purgeData   = "destroy p/data/db/d > destroy p/data/db"
)

func TestStopGoesOnFromWhatWasLeft(t *testing.T) {
	Rows{
		"running":                {All(Stopped, Up), "halt > look again > " + discard + done},
		"running with data":      {All(Stopped, Up, HasData), "shut down > look again > " + discard + done},
		"shutting down":          {All(Stopped, ReadyRoot, Zone(zonex.ShuttingDown)), "halt > look again > " + discard + done},
		"mounted":                {All(Stopped, ReadyRoot, Zone(zonex.Mounted)), "unmount the zone > look again > " + discard + done},
		"incomplete":             {All(Stopped, BareRoot, Zone(zonex.Incomplete)), discard + done},
		"a root":                 {All(Stopped, ReadyRoot), discardOnly + done},
		"a root with a snapshot": {All(Stopped, ReadyRoot, Foreign(Root+"@s")), discardOnly + done},
		"a configuration":        {All(Stopped, Zone(zonex.Configured)), "delete the configuration" + done},
		"a link":                 {All(Stopped, HasNIC), "delete link vnic0" + done},
		"nothing, unrecorded":    {Stopped, "record the cleanup"},
		"nothing":                {All(Stopped, Freed), "stopped"},
		"nothing, removed":       {Removed, "forget"},
		"a kept root, running":   {All(Stopped, Kept, Up), "shut down > look again" + done},
		"a kept root, installed": {All(Stopped, Kept, ReadyRoot, Zone(zonex.Installed), Freed), "stopped"},
		"a package brand": {All(Stopped, Sparse, ReadyRoot, Foreign(Root+"/ROOT"), Foreign(Root+"/ROOT/zbe"), Zone(zonex.Installed)),
			"save logs > uninstall, delete the configuration > look again > destroy p/zone/db" + done},
		"names that prefix its own": {All(Stopped, ReadyRoot, Foreign(Root+"2"), Held(Root+"2"), Used(facts.Use{Zone: "db2", Path: "/" + Root + "2"})), discardOnly + done},
	}.Check(t)
}

func TestStopDestroysOnlyWhatIsProvedAndFree(t *testing.T) {
	const oldRoot = Root + "-old-0"
	left := All(Stopped, ReadyRoot)
	aside := Change(func(h *Host) { h.Record.Aside, h.Add(oldRoot).Owner = []string{oldRoot}, Local(h.Tag(Root)) })
	Rows{
		"no tag":                              {All(Stopped, Foreign(Root)), "refused"},
		"a received tag":                      {All(Stopped, rootTagged(zfsx.Tag{Value: "L:R:" + Root, Received: true})), "refused"},
		"a renamed tag":                       {All(Stopped, rootTagged(Local("L:R:"+Root+"2"))), "refused"},
		"another record's tag":                {All(Stopped, rootTagged(Local("L:S:"+Root))), "refused"},
		"another ledger's tag":                {All(Stopped, rootTagged(Local("M:R:"+Root))), "refused"},
		"its name taken after cleanup":        {All(Stopped, Freed, Foreign(Root), Zone(zonex.Running), Strangers), "stopped"},
		"another's zone on its root":          {All(left, Zone(zonex.Running), Strangers, Used(facts.Use{Zone: "db", Path: "/" + Root})), "refused"},
		"a hold":                              {All(left, Held(Root)), "wait for busy"},
		"a clone":                             {All(left, Cloned(Root)), "wait for busy"},
		"a child":                             {All(left, Foreign(Root+"/mine")), "wait for busy"},
		"ROOT under omicron1":                 {All(left, Foreign(Root+"/ROOT")), "wait for busy"},
		"a child beside ROOT":                 {All(left, Sparse, Foreign(Root+"/ROOTS"), Zone(zonex.Installed)), "delete the configuration; wait for busy"},
		"delegated":                           {All(left, Used(facts.Use{Zone: "x", Dataset: Root})), "wait for busy"},
		"its parent delegated":                {All(left, Used(facts.Use{Zone: "x", Dataset: "p/zone"})), "wait for busy"},
		"mounted in a zone":                   {All(left, Used(facts.Use{Zone: "x", Path: "/" + Root + "/root/opt"})), "wait for busy"},
		"a dry run sees a hold past a mount":  {All(left, Held(Root), Edit("p", func(d *zfsx.Dataset) { d.Mounted = false }), func(h *Host) { h.Mode.Forecast = true }), "mount p; wait for busy"},
		"a hold does not keep it running":     {All(Stopped, Up, HasNIC, Held(Root)), "halt > look again > delete the configuration > delete link vnic0; wait for busy"},
		"a dependent is still up":             {All(Stopped, Up, func(h *Host) { h.Dependents = []facts.Dependency{{Name: "app"}} }), "wait for dependency"},
		"an old root":                         {All(Stopped, aside), "destroy " + oldRoot + ", record the end of " + oldRoot + done},
		"an old root of a running zone":       {All(Up, aside, As(facts.Collector)), "destroy " + oldRoot + ", record the end of " + oldRoot},
		"an old root is still held":           {All(Removed, aside, Held(oldRoot)), "wait for busy"},
		"an old root is given up":             {All(KeepData, aside, Held(oldRoot)), "forget"},
		"another dataset of its name":         {All(Stopped, aside, Foreign(oldRoot)), "record the end of " + oldRoot + done},
		"users unknown":                       {All(left, Failing(facts.Users)), "wait for host"},
		"zones unknown":                       {All(left, Failing(facts.Zones)), "wait for host"},
		"its attr unknown":                    {All(Stopped, Up, Failing(facts.Config)), "wait for host"},
		"datasets unknown":                    {All(left, Unlisted), "wait for pool"},
		"pool away":                           {All(Removed, PoolAway), "wait for pool"},
		"another pool of that name":           {All(left, Impostor), "wait for pool"},
		"pool away after cleanup":             {All(Removed, Freed, PoolAway), "forget"},
		"pool given up":                       {All(KeepData, PoolAway), "forget"},
		"a failed listing is not a dead pool": {All(KeepData, ReadyRoot, Unlisted), "wait for pool"},
	}.Check(t)
}

func TestPurge(t *testing.T) {
	both := All(Purging, Kept, ReadyRoot, HasData)
	Rows{
		"data":                                   {All(Purging, HasData), purgeData + " > forget"},
		"data with the zone's own children":      {All(Purging, HasData, Foreign(Volume+"/region")), purgeData + " > forget"},
		"a kept root and data":                   {both, discardOnly + " > " + purgeData + " > forget"},
		"only the parent is left":                {All(Purging, HasData, func(h *Host) { delete(h.Datasets, Volume) }), "destroy p/data/db > forget"},
		"attached data":                          {All(Purging, HasData, func(h *Host) { h.Record.Volumes[0].Attached = true }), "forget"},
		"keep-data":                              {All(KeepData, Kept, ReadyRoot, HasData, Zone(zonex.Installed)), "delete the configuration > forget"},
		"data, unattended":                       {All(PurgeDue, HasData), "refused"},
		"a kept root, unattended":                {All(PurgeDue, Kept, ReadyRoot), "refused"},
		"all gone, unattended":                   {All(PurgeDue, WantsData), "forget"},
		"pool away after cleanup":                {All(Purging, HasData, Freed, PoolAway), "wait for pool"},
		"a child beside the data":                {All(Purging, HasData, Foreign(Volume+"2")), "refused"},
		"a hold on the data saves the kept root": {All(both, Held(Volume)), "refused"},
		"a hold on the kept root saves the data": {All(both, Held(Root)), "refused"},
	}.Check(t)
}

// Whatever is combined, a step that destroys has a record, a tag and leave.
func TestNoVerdictDestroysWithoutLeave(t *testing.T) {
	choices := [][]Change{
		{All(), Kept, Sparse, All(Kept, Sparse), ReadyTemplate},
		{All(), BareRoot, ReadyRoot, All(ReadyRoot, Made(Root)), Foreign(Root), All(ReadyRoot, Held(Root))},
		{All(), WantsData, HasData, All(HasData, Foreign(Volume)), All(HasData, Held(Volume))},
		{All(), Zone(zonex.Installed), Zone(zonex.Running), Zone(zonex.Incomplete), All(Zone(zonex.Running), Strangers)},
		{All(), Replaced, Stopped, Removed, KeepData, PurgeDue, Purging},
		{All(), Rebooted, Freed, PoolAway, Impostor, Unlisted, Failing(facts.Zones), Failing(facts.Users)},
	}
	var walk func(picked []int)
	walk = func(picked []int) {
		if len(picked) < len(choices) {
			for i := range choices[len(picked)] {
				walk(append(picked, i))
			}
			return
		}
		var changes []Change
		for i, pick := range picked {
			changes = append(changes, choices[i][pick])
		}
		h := New(changes...)
		for _, s := range plan.Next(h.Zone).Stages.Steps() {
			if why := forbids(h, s); why != "" {
				t.Fatalf("choices %v: %s, though %s", picked, s, why)
			}
		}
	}
	walk(nil)
}

func forbids(h *Host, s step.Step) string {
	touchesZone := slices.Contains([]step.Kind{resource.Halt, resource.Shutdown, resource.Uninstall, resource.DeleteZone}, s.Kind)
	if touchesZone && !h.OwnsZone() {
		return "the zone is not ours"
	}
	if s.Kind == resource.Create && slices.Contains(h.Record.Made, s.Target) && (s.Target != Root || h.Spec.Root == spec.Keep) {
		return "it once held data"
	}
	if s.Kind == resource.Uninstall {
		s.Target = Root
	} else if s.Kind != resource.Destroy {
		return ""
	}
	dataset := h.Storage.Dataset(facts.Place{Pool: Pool, Dataset: s.Target})
	switch {
	case dataset == nil || len(h.Failed) > 0:
		return "the host's state is unknown"
	case dataset.Owner != Local("L:R:"+s.Target):
		return "its tag is not ours"
	case h.Datasets[s.Target+"@s"] != nil:
		return "it has a hold"
	case (s.Target != Root || h.Spec.Root == spec.Keep && dataset.Ready.Local) && (!h.Mode.Purge || h.Record.Disposal != ledger.Purge):
		return "it holds state"
	}
	return ""
}

func TestAZoneFollowsThoseItStartsAfter(t *testing.T) {
	state := &ledger.State{Records: map[string]*ledger.Record{}}
	for name, after := range map[string][]string{"web": {"db"}, "db": {"stores"}, "store1": nil, "odd": {"odd", "absent"}} {
		record := &ledger.Record{Intent: ledger.Intent{Name: name}}
		record.Spec.After, state.Records[name] = after, record
	}
	state.Records["store1"].Set = "stores"
	for pair, want := range map[[2]string]bool{
		{"web", "db"}: true, {"web", "store1"}: true, {"db", "web"}: false, {"odd", "db"}: false, {"odd", "odd"}: false,
	} {
		if got := plan.Follows(state, state.Records[pair[0]], state.Records[pair[1]]); got != want {
			t.Errorf("%s after %s: %t", pair[0], pair[1], got)
		}
	}
}

func TestARemovalNamesAllTheStateThatItLeaves(t *testing.T) {
	if got := plan.DescribeState(New(Kept, HasData).Record.Intent); !strings.Contains(got, "the kept root "+Root) || !strings.Contains(got, "data in "+Volume) {
		t.Error(got)
	}
}

func TestOnlyAViewerMindsTheLostStateOfAStoppedZone(t *testing.T) {
	viewed := All(Stopped, Freed, As(facts.Viewer))
	gone := All(viewed, WantsData, Made(Volume))
	untagged := func(name string) Change {
		return All(viewed, HasData, Edit(name, func(d *zfsx.Dataset) { d.Owner = zfsx.Tag{} }))
	}
	Rows{
		"its data is there":       {All(viewed, HasData), "stopped"},
		"its data was never made": {All(viewed, WantsData), "stopped"},
		"its data is gone":        {gone, "refused"},
		"its kept root is gone":   {All(viewed, Kept, Made(Root)), "refused"},
		"its data has no tag":     {untagged(Volume), "refused"},
		"their parent has no tag": {untagged(Parent), "refused"},
		"its root's name is used": {All(viewed, HasData, Foreign(Root)), "stopped"},
		"the pool is away":        {All(gone, PoolAway), "stopped"},
		"the pool is unknown":     {All(gone, Unlisted), "stopped"},
		"another is at work":      {All(gone, func(h *Host) { h.Activity.Busy = true }), "stopped"},
		"a stop":                  {All(gone, As(facts.Operator)), "stopped"},
		"a replay":                {All(gone, As(facts.Replayer)), "stopped"},
	}.Check(t)
}
