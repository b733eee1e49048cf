package plan_test

import (
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// taken gives the record a whole snapshot of these datasets, later than all before it.
func taken(label string, datasets ...string) Change {
	return func(h *Host) {
		snapshot := facts.Moment(h.Record.Intent, label, ledger.SnapshotTaken)
		for i, name := range datasets {
			h.Datasets[name].GUID = uint64(i + 1)
			part := h.Add(name + facts.SnapshotSuffix(label))
			part.Owner, part.TXG = Local(h.SnapshotTag(label)), uint64(10*(len(h.Record.Snapshots)+1))
			snapshot.Parts = append(snapshot.Parts, ledger.SnapshotPart{Dataset: name, GUID: uint64(i + 1), Active: h.Datasets[name].ActiveBE.Value})
		}
		h.Record.Snapshots = append(h.Record.Snapshots, snapshot)
	}
}

var oldLedger = Change(func(h *Host) { h.World.Doubted, h.Mode.Actor = true, facts.Replayer })

func TestRestore(t *testing.T) {
	const (
		partA, partB = Volume + "@sledctl-a", Volume + "@sledctl-b"
		steps        = "roll back to " + partA + ", record the restore to a"
		zbe          = Root + "/ROOT/zbe"
	)
	restoring := All(Replaced, func(h *Host) { h.Record.Restoring = "a" })
	down := All(HasData, taken("a", Volume), restoring, Stopped, Freed)
	up := All(Kept, HasData, Up, taken("a", Volume), restoring)
	foreign := func(name string, txg uint64) Change { return func(h *Host) { h.Add(name).TXG = txg } }
	bookmark := func(txg uint64) Change {
		return func(h *Host) { h.Bookmarks = []zfsx.Bookmark{{Name: Volume + "#cursor", TXG: txg}} }
	}
	wasNamed := func(part int, name string) Change {
		return func(h *Host) { h.Record.Snapshots[0].Parts[part].Dataset = name }
	}
	active := func(value string) Change { return Edit(zbe, func(d *zfsx.Dataset) { d.ActiveBE = Local(value) }) }
	Rows{
		"a stopped zone":          {down, steps},
		"a running zone":          {All(up, Made(Root)), "shut down > look again > " + steps + " > look again > mark ready " + Root + ", boot"},
		"a blocker halts nothing": {All(up, foreign(Volume+"@zrepl", 11)), "refused"},
		"a later one of ours":     {All(down, taken("b", Volume)), "destroy " + partB + ", " + steps},
		"a hold on that":          {All(down, taken("b", Volume), Edit(partB, func(d *zfsx.Dataset) { d.Holds = 1 })), "refused"},
		"a clone of that":         {All(down, taken("b", Volume), func(h *Host) { h.Add("p/clone").Origin = partB }), "refused"},
		"a copy of that":          {All(down, taken("b", Volume), Edit(partB, func(d *zfsx.Dataset) { d.Owner.Local = false })), "refused"},
		"another's, earlier":      {All(down, foreign(Volume+"@zrepl", 9), bookmark(10)), steps},
		"another's, later":        {All(down, foreign(Volume+"@zrepl", 11)), "refused"},
		"a later bookmark":        {All(down, bookmark(11)), "refused"},
		"newer datasets":          {All(down, Foreign(Volume+"/x"), Foreign(Volume+"/x/y")), "destroy " + Volume + "/x/y, destroy " + Volume + "/x, " + steps},
		"a snapshot of those":     {All(down, Foreign(Volume+"/x"), foreign(Volume+"/x@zrepl", 5)), "refused"},
		"another zone uses it":    {All(down, Used(facts.Use{Zone: "web", Dataset: Volume})), "refused"},
		"a part is gone":          {All(down, func(h *Host) { delete(h.Datasets, partA) }), "refused"},
		"made again":              {All(down, Edit(Volume, func(d *zfsx.Dataset) { d.GUID = 9 })), "refused"},
		"renamed":                 {All(HasData, Foreign(Volume+"/x"), taken("a", Volume, Volume+"/x"), restoring, Stopped, wasNamed(1, Volume+"/y")), "refused"},
		"moved by sledctl":        {All(down, wasNamed(0, Parent+"/e")), steps},
		"not taken":               {All(down, func(h *Host) { h.Record.Snapshots[0].State = ledger.SnapshotIncomplete }), "refused"},
		"its pool is away":        {All(down, PoolAway), "wait for pool"},
		"unread bookmarks":        {All(down, Failing(facts.Bookmarks)), "wait for host"},
		"an old ledger":           {All(down, oldLedger), "wait for ledger"},
		"gc":                      {All(down, As(facts.Collector)), "wait for busy"},
		"a zone it cannot halt":   {All(down, Zone(zonex.Running), Strangers), "refused"},
		"given up":                {All(down, KeepData), "forget"},
		"another boot environment": {
			All(Kept, Sparse, ReadyRoot, Made(Root), Foreign(Root+"/ROOT"), Foreign(zbe), active("on"), taken("a", Root, Root+"/ROOT", zbe),
				active("off"), Foreign(Root+"/theirs"), restoring, Stopped),
			"roll back to " + Root + "@sledctl-a, roll back to " + Root + "/ROOT@sledctl-a, roll back to " + zbe + "@sledctl-a, put back the boot mark of " + zbe + ", record the restore to a",
		},
	}.Check(t)
}

func TestADueSnapshotComesFirst(t *testing.T) {
	const steps = "take snapshot a, record snapshot a"
	due := func(h *Host) {
		h.Record.Snapshots = []ledger.Snapshot{facts.Moment(h.Record.Intent, "a", ledger.SnapshotDue)}
	}
	up := All(Kept, HasData, Up, Made(Root))
	Rows{
		"before a halt":    {All(up, due, Replaced), steps + " > look again > shut down > look again > mark ready " + Root + ", boot"},
		"after a kill":     {All(up, taken("a", Volume), due), "destroy " + Volume + "@sledctl-a, " + steps},
		"its name is used": {All(up, due, Foreign(Volume+"@sledctl-a")), "refused"},
		"an old ledger":    {All(up, due, oldLedger), "wait for ledger"},
		"never unasked":    {All(up, due, func(h *Host) { h.Record.Snapshots[0].State = ledger.SnapshotIncomplete }), "running"},
	}.Check(t)
}

func TestASnapshotIsGivenUpBeforeAPartGoes(t *testing.T) {
	h := New(HasData, taken("a", Volume))
	chain, o := resource.Discard(h.Zone, h.Record.Snapshots[0])
	if got := Summary(plan.Verdict{Stages: step.Sequence(chain...)}); o != nil || got != "give up snapshot a, destroy "+Volume+"@sledctl-a, forget snapshot a" {
		t.Errorf("%s, with the obstacle %v", got, o)
	}
}
