package resource_test

import (
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

func TestAnImageIsFetchedIntoARecordedDataset(t *testing.T) {
	const place = "p/image/ab"
	image := spec.Image{URL: "https://example.org/i?token=t", SHA256: "ab"}
	byURL := All(Kept, asLX, Spec(func(z *spec.Zone) { z.Images = []spec.Image{image} }))
	damaged := func(h *Host) {
		h.AddOwned(facts.SharedID, "p/image")
		h.AddOwned(facts.SharedID, place)
		h.ImageFiles = map[spec.Image]facts.ImageFile{image: {Digest: "cd"}}
	}
	recorded := func(taken Taken) bool { return taken.Ledger.Shared[place].Kind == ledger.Image }
	effectRows{
		"at first need": {byURL, []string{`^zfs create -o sledctl:owner=L:shared:p/image/ab p/image/ab$`, `^zoneadm -z db install .*/p/image/ab/file$`, `!token`}, recorded},
		"damaged":       {All(byURL, damaged), []string{`!^zfs (create|destroy) .*p/image`}, recorded},
	}.check(t)
	verdictRows{
		"its dataset is read-only": {All(byURL, damaged, Edit(place, func(d *zfsx.Dataset) { d.ReadOnly = true })), "wait for mount", place},
	}.check(t)
}

func TestACloneAndItsOrigin(t *testing.T) {
	const source = "p/zone/gold"
	origin := New().NewOrigin(source)
	suffix := facts.OriginSuffix(origin)
	clone := All(Kept, Foreign(source), func(h *Host) {
		h.Record.Spec.CloneOf, h.Record.Spec.Images = "gold", nil
		h.Zones["gold"] = zonex.Zone{Name: "gold", State: zonex.Installed, Path: "/" + source, Brand: string(h.Record.Spec.Brand)}
	})
	environment := All(Foreign(source+"/ROOT"), func(h *Host) { h.Add(source + "/ROOT/zbe").ActiveBE.Value = "on" }, Foreign(source+"/ROOT/zbe/var"), Foreign(source+"/ROOT/old"))
	recorded := func(taken Taken) bool { return taken.Ledger.Shared[origin.Dataset] == origin }
	running := func(h *Host) {
		gold := h.Zones["gold"]
		gold.State = zonex.Running
		h.Zones["gold"] = gold
	}
	effectRows{
		"an exact copy": {All(asLX, clone), []string{
			`^zfs snapshot ` + origin.Dataset + `$`, `^zfs clone .*sledctl:owner=L:R:p/zone/db .*` + origin.Dataset + ` p/zone/db$`, `^zoneadm -z db attach -F$`, `!install`,
		}, recorded},
		"by the brand, of the active root": {All(Sparse, clone, environment), []string{
			`^zfs snapshot \S+/zbe/var` + suffix + ` \S+/zbe` + suffix + `$`, `^zoneadm -z db clone -s ` + suffix + ` gold$`, `!ROOT/old`,
		}, recorded},
		"it goes with the root": {
			All(asLX, clone, ReadyRoot, Purging, func(h *Host) { h.World.Ledger.Shared[origin.Dataset] = origin }), []string{`^zfs destroy p/zone/db$`, `!destroy.* p/zone/gold$`},
			func(taken Taken) bool { return len(taken.Ledger.Shared) == 0 },
		},
	}.check(t)
	verdictRows{
		"a stranger's source runs": {All(asLX, clone, running), "wait for source", "zoneadm -z gold shutdown"},
		"a recorded one runs": {
			All(asLX, clone, running, func(h *Host) { h.World.Ledger.Records["gold"] = &ledger.Record{Intent: ledger.Intent{Name: "gold"}} }), "wait for source", "sledctl stop gold",
		},
	}.check(t)
}

func TestADiskIsReadyOnlyOnceItIsFilled(t *testing.T) {
	vm := func(disk spec.Disk) Change {
		return All(Kept, Made(Root), func(h *Host) {
			disk.Name, disk.SizeBytes = "d", 2<<20
			h.Record.Spec.Brand, h.Record.Spec.Images, h.Record.Spec.Disks = "bhyve", nil, []spec.Disk{disk}
			h.Record.Volumes = []ledger.Volume{{Name: "d", Dataset: Volume, Pool: Pool, Disk: true}}
		})
	}
	zvol := func(size uint64) Change {
		return All(Made(Volume), func(h *Host) {
			h.AddOwned("R", Parent)
			h.Datasets[Volume] = &zfsx.Dataset{Name: Volume, Type: zfsx.Volume, VolSize: size, Owner: Local(h.Tag(Volume))}
		})
	}
	settling := func(want bool) func(Taken) bool {
		return func(taken Taken) bool {
			life := taken.Notes.Life.Hint("db")
			return life.Of.ID == "R" && life.Settling == want
		}
	}
	image := spec.Image{Path: "/i"}
	const ready, boot = `^zfs set sledctl:ready=now:\S+ p/data/db/d$`, `^zoneadm -z db boot$`
	effectRows{
		"blank":         {All(vm(spec.Disk{}), installed), []string{`^zfs create .*-V 2097152 .*p/data/db/d$`, boot, `!unfilled`}, settling(true)},
		"from an image": {All(vm(spec.Disk{Image: image}), installed), []string{`^zfs create .*sledctl:ready=unfilled .*p/data/db/d$`, ready, boot}, nil},
		"read-only once it is written": {All(vm(spec.Disk{Image: image, Properties: map[string]string{"readonly": "on"}}), installed), []string{
			`^zfs set readonly=on p/data/db/d$`, ready, `!create.*readonly`,
		}, nil},
		"it grows":          {All(vm(spec.Disk{}), Up, zvol(1<<20)), []string{`^zfs set volsize=2097152 p/data/db/d$`, `!zoneadm`}, nil},
		"the guest settles": {All(vm(spec.Disk{}), Up, zvol(2<<20), func(h *Host) { h.Notes.Life.Settling = true }), []string{`!.`}, settling(false)},
	}.check(t)
}

func TestARenameTakesEachZonedDatasetFromTheZoneAndGivesItBack(t *testing.T) {
	const renamed = Parent + "/e"
	moved := All(installed, HasData, func(h *Host) {
		h.Record.Spec.Data[0].Name, h.Record.Volumes[0].Name, h.Record.Volumes[0].Dataset = "e", "e", renamed
		h.Record.Made, h.Record.Moves = []string{renamed}, map[string]string{renamed: Volume}
	})
	effectRows{
		"after a kill, the mark says what was on": {
			All(moved, Edit(Volume, func(d *zfsx.Dataset) {
				d.Zoned, d.CanMount, d.Ready = false, zfsx.CanMountNoAuto, Local("renaming:zoned,canmount")
			})),
			[]string{`^zfs rename \S+ ` + renamed, `^zfs set zoned=on ` + renamed, `^zfs set canmount=on ` + renamed, `^zfs inherit sledctl:ready ` + renamed, `!=renaming`}, nil,
		},
		"what never mounted is not made to": {
			All(moved, Edit(Volume, func(d *zfsx.Dataset) { d.CanMount, d.Mounted = zfsx.CanMountOff, false })),
			[]string{`^zfs set sledctl:ready=renaming:zoned p/data/db/d$`, `^zfs set zoned=off`, `^zfs rename`, `^zfs set zoned=on`, `!canmount`}, nil,
		},
	}.check(t)
}

func TestASnapshotIsRecordedWhileAnyPartMayExist(t *testing.T) {
	const part = Volume + "@sledctl-a"
	listed := func(state ledger.SnapshotState) Change {
		return All(HasData, Up, Edit(Volume, func(d *zfsx.Dataset) { d.GUID = 5 }), func(h *Host) {
			h.Record.Snapshots = []ledger.Snapshot{facts.Moment(h.Record.Intent, "a", state)}
		})
	}
	effectRows{
		"all parts at once": {
			All(listed(ledger.SnapshotDue), Foreign(Volume+"/x")), []string{`^zfs snapshot -o sledctl:owner=L:R:@sledctl-a ` + part + ` p/data/db/d/x@sledctl-a$`},
			func(taken Taken) bool {
				s := taken.Ledger.Records["db"].Snapshots[0]
				return s.State == ledger.SnapshotTaken && len(s.Parts) == 2 && s.Parts[0] == ledger.SnapshotPart{Dataset: Volume, GUID: 5}
			},
		},
	}.check(t)

	whole := All(listed(ledger.SnapshotTaken), func(h *Host) { h.Add(part).Owner = Local(h.SnapshotTag("a")) })
	h := New(whole)
	chain, o := resource.Discard(h.Zone, h.Record.Snapshots[0])
	if o != nil {
		t.Fatal(o)
	}
	if cut := h.Take(t, chain[0]); cut.Transcript != "" || cut.Ledger.Records["db"].Snapshots[0].State != ledger.SnapshotIncomplete {
		t.Errorf("its first step leaves %+v after:\n%s", cut.Ledger.Records["db"].Snapshots, cut.Transcript)
	}
	taken := h.Take(t, chain...)
	if taken.Has(t, `^zfs destroy `+part+`$`); len(taken.Ledger.Records["db"].Snapshots) > 0 {
		t.Errorf("still recorded: %+v", taken.Ledger.Records["db"].Snapshots)
	}
	for name, row := range map[string]struct {
		host Change
		want facts.ObstacleKind
	}{
		"held":             {Edit(part, func(d *zfsx.Dataset) { d.Holds = 1 }), facts.Unsafe},
		"its pool is away": {PoolAway, facts.Unmet},
		"not listed":       {Failing(facts.Snapshots), facts.Unmet},
	} {
		h := New(whole, row.host)
		if chain, o := resource.Discard(h.Zone, h.Record.Snapshots[0]); chain != nil || !o.Is(row.want) {
			t.Errorf("%s: %v, %+v", name, chain, o)
		}
	}
}

func TestWhatIsInATemplatesWay(t *testing.T) {
	parent := func(h *Host) { h.AddOwned(facts.SharedID, "p/template") }
	verdictRows{
		"a stranger's dataset": {All(Templates, parent, Foreign(Template)), "refused", Template},
	}.check(t)
	h := New(Templates, parent, func(h *Host) { h.AddOwned(facts.SharedID, Template) }, Foreign(Template+"/theirs"))
	wantInOrder(t, h.Take(t, firm(h)[0]), `^error: clear the unfinished template .*theirs`, `!zfs destroy`)
}
