package plan_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/zfsx"
)

const oldUUID, newUUID = "11111111-1111-1111-1111-111111111111", "22222222-2222-2222-2222-222222222222"

func poolHost(changes ...Change) plan.PoolHost {
	h := New(changes...)
	return plan.PoolHost{World: h.World, Storage: h.Storage, Root: "/"}
}

// anotherPool imports a pool, with these datasets.
func anotherPool(name string, datasets ...string) Change {
	return func(h *Host) {
		h.Storage.Imported = append(h.Storage.Imported, zfsx.Pool{Name: name, GUID: uint64(100 + len(h.Storage.Imported)), Health: zfsx.Online})
		h.Add(name)
		for _, dataset := range datasets {
			h.Add(name + "/" + dataset).Encrypted = dataset == "crypt"
		}
	}
}

func marked(pool, mark string) Change {
	return Edit(pool, func(d *zfsx.Dataset) { d.Ready = Local(mark) })
}

func summaryOf(chain step.Chain, o *facts.Obstacle) string {
	v := plan.Verdict{Stages: step.Sequence(chain...), State: facts.Running}
	if o != nil {
		v.Obstacle = *o
	}
	return Summary(v)
}

func TestANewPoolIsFinishedFromAnyState(t *testing.T) {
	const made, finish = "create pool n, create n/crypt, ", "mark finished n, record the finished pool n"
	entry := ledger.Shared{Dataset: "n", Kind: ledger.NewPool, Design: &ledger.PoolDesign{Crypt: &ledger.CryptDesign{KeyFormat: "raw"}}}
	recorded := Change(func(h *Host) { h.World.Ledger.Shared["n"] = entry })
	half := func(datasets ...string) Change {
		return All(recorded, anotherPool("n", datasets...), marked("n", facts.PoolUnfinished))
	}
	diskWith := func(kind zfsx.ContentKind, detail string) *facts.Disk {
		return &facts.Disk{Disk: ledger.Disk{Name: "c1t0d0", Serial: "S"}, Contents: zfsx.Contents{Kind: kind, Detail: detail}}
	}
	labelled, anonymous := diskWith(zfsx.HoldsTable, ""), diskWith(zfsx.HoldsTable, "")
	labelled.PoolLabel, anonymous.PoolLabel, anonymous.Serial = true, true, ""
	for name, row := range map[string]struct {
		host Change
		disk *facts.Disk
		next string
	}{
		"nothing":                     {All(), diskWith(zfsx.Blank, ""), "record the new pool n, " + made + finish},
		"the entry":                   {recorded, diskWith(zfsx.Blank, ""), made + finish},
		"zpool's label":               {recorded, labelled, made + finish},
		"a label without an entry":    {All(), labelled, "refused"},
		"a label on an unproved disk": {recorded, anonymous, "refused"},
		"another table":               {recorded, diskWith(zfsx.HoldsTable, ""), "refused"},
		"another pool":                {recorded, diskWith(zfsx.HoldsPool, "m"), "refused"},
		"an unreadable disk":          {recorded, diskWith(zfsx.Unreadable, "EIO"), "wait for pool"},
		"no disk":                     {recorded, nil, "wait for pool"},
		"the pool, exported":          {recorded, diskWith(zfsx.HoldsPool, "n"), "import pool n"},
		"the pool":                    {half(), nil, "create n/crypt, " + finish},
		"the pool, unmounted":         {All(half(), Edit("n", func(d *zfsx.Dataset) { d.Mounted = false })), nil, "mount n, create n/crypt, " + finish},
		"its crypt":                   {half("crypt"), nil, finish},
		"a crypt in the clear":        {All(half(), Foreign("n/crypt")), nil, "refused"},
		"all but the entry's end":     {All(half("crypt"), marked("n", facts.PoolFinished)), nil, "record the finished pool n"},
		"a stranger of its name":      {All(recorded, anotherPool("n")), nil, "refused"},
	} {
		host := poolHost(row.host)
		host.Importable = []zfsx.Importable{{Name: "n", GUID: 5}}
		if next := summaryOf(host.Make(entry, row.disk)); next != row.next {
			t.Errorf("%s:\nnext: %s\nwant: %s", name, next, row.next)
		}
	}
}

func TestNoZoneIsPlacedOnAnUnfinishedPool(t *testing.T) {
	unplaced := All(marked("p", facts.PoolUnfinished), func(h *Host) { h.Record.Pool, h.Record.Root = ledger.Pool{}, "" })
	Rows{
		"by choice":   {unplaced, "wait for pool"},
		"by name":     {All(unplaced, func(h *Host) { h.Record.Spec.Pool = "p" }), "wait for pool"},
		"by zonepath": {All(unplaced, func(h *Host) { h.Record.Spec.Zonepath = "/p/zone/db" }), "wait for pool"},
		"finished":    {All(unplaced, marked("p", facts.PoolFinished)), "place"},
	}.Check(t)
}

func TestTheModelIsNeverLessEncryptedThanItsPeers(t *testing.T) {
	for name, row := range map[string]struct {
		host Change
		want string
	}{
		"the only one":          {All(), "p"},
		"one with a crypt":      {anotherPool("q", "crypt"), "q"},
		"not an unfinished one": {All(anotherPool("a"), marked("a", facts.PoolUnfinished)), "p"},
		"a sled's first":        {All(Sled, anotherPool("oxi_a", "crypt")), ""},
		"one is not listed":     {All(anotherPool("q"), Unlisted), "wait"},
		"all are away":          {PoolAway, "wait"},
	} {
		got, o := poolHost(row.host).Model()
		if o != nil {
			got = "wait"
		}
		if got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestDesign(t *testing.T) {
	sledModel := facts.PoolModel{
		Name: "oxp_" + oldUUID, Mountpoint: "/pool/ext/" + oldUUID, HasCrypt: true, CryptProperties: map[string]string{"mountpoint": "/pool/ext/" + oldUUID + "/crypt"},
		Key: zfsx.Key{Root: "old/crypt", Format: zfsx.HexKey, Location: "file:///keys/oxp_" + oldUUID + ".key"},
	}
	shared := facts.PoolModel{Name: "p", Mountpoint: "/export", Key: zfsx.Key{Root: "p", Format: zfsx.RawKey, Location: "file:///etc/pp/key"}}
	agents := map[string]string{"ashift": "12", "failmode": "continue"}
	hadCrypt := Change(func(h *Host) { h.World.Ledger.Shared["oxp_a/crypt/data"] = ledger.Shared{Kind: ledger.Container} })
	for name, row := range map[string]struct {
		host    Change
		command bool
		model   facts.PoolModel
		name    string
		want    *ledger.PoolDesign
	}{
		"a sled's": {Sled, false, sledModel, "oxp_" + newUUID, &ledger.PoolDesign{Like: sledModel.Name, Mountpoint: "/pool/ext/" + newUUID, Crypt: &ledger.CryptDesign{
			KeyFormat: "hex", KeyLocation: "file:///keys/oxp_" + newUUID + ".key", Properties: map[string]string{"mountpoint": "/pool/ext/" + newUUID + "/crypt"},
		}}},
		"a sled's first": {Sled, false, facts.PoolModel{}, "oxp_" + newUUID, &ledger.PoolDesign{Mountpoint: "/pool/ext/" + newUUID, Properties: agents}},
		"with keys.command": {Sled, true, facts.PoolModel{}, "oxp_" + newUUID, &ledger.PoolDesign{
			Mountpoint: "/pool/ext/" + newUUID, Properties: agents, Crypt: &ledger.CryptDesign{Cipher: "aes-256-gcm", KeyFormat: "raw", KeyLocation: "prompt"},
		}},
		"numbered":                   {anotherPool("p07"), false, facts.PoolModel{Name: "p07", Mountpoint: "/srv/p07"}, "p08", &ledger.PoolDesign{Like: "p07", Mountpoint: "/srv/p08"}},
		"encrypted at the top":       {All(), false, shared, "p2", &ledger.PoolDesign{Like: "p", Crypt: &ledger.CryptDesign{KeyFormat: "raw", KeyLocation: "file:///etc/pp/key", Witness: "p"}}},
		"no pattern":                 {anotherPool("backup"), false, facts.PoolModel{Name: "p"}, "", nil},
		"a key that must be typed":   {All(), false, facts.PoolModel{Name: "p", Key: zfsx.Key{Format: zfsx.Passphrase, Location: "prompt"}}, "", nil},
		"the encrypted one has gone": {All(Sled, hadCrypt), false, facts.PoolModel{}, "", nil},
	} {
		host := poolHost(row.host)
		host.HasKeyCommand = row.command
		got, o := host.Design(row.model, ledger.Disk{}, "", newUUID, nil)
		if o != nil {
			got = ledger.Shared{}
		}
		if diff := cmp.Diff(row.want, got.Design); diff != "" || got.Dataset != row.name {
			t.Errorf("%s: pool %q, obstacle %v (-want +got):\n%s", name, got.Dataset, o, diff)
		}
	}
}

func TestADiskIsKnownAgain(t *testing.T) {
	for pair, want := range map[[2]ledger.Disk]bool{
		{{Name: "c1t0d0", Serial: "A"}, {Name: "c2t0d0", Serial: "A", Bytes: 1}}: true,
		{{Name: "c1t0d0", Serial: "A"}, {Name: "c1t0d0", Serial: "B"}}:           false,
		{{Name: "c1t0014EE81000D2E9Dd0"}, {Name: "c9t0014EE81000D2E9Dd0"}}:       true,
		{{Name: "c1t0d0"}, {Name: "c2t0d0"}}:                                     false,
		{{Name: "c1t0d0", Bytes: 1}, {Name: "c1t0d0", Bytes: 2}}:                 false,
	} {
		if facts.MayBeSame(pair[0], pair[1]) != want {
			t.Errorf("%v: want %t", pair, want)
		}
	}
}

func TestGivingUpAPool(t *testing.T) {
	spare := All(PoolAway, anotherPool("q"))
	member := Change(func(h *Host) {
		h.Record.Set, h.Record.Index = "s", 1
		set := &ledger.Record{Intent: ledger.Intent{Name: "s", MemberPools: []ledger.MemberPool{{Pool: Pool}}}}
		set.Spec.EachPool, h.World.Ledger.Records["s"] = "*", set
	})
	split := All(HasData, func(h *Host) { h.Record.Volumes[0].Pool = ledger.Pool{Name: "r", GUID: 9} })
	for name, row := range map[string]struct {
		host       Change
		startEmpty bool
		want       string
	}{
		"no state":                {spare, false, "running on q"},
		"no other pool":           {PoolAway, false, "running on "},
		"stopped":                 {All(spare, Stopped), false, "stopped on "},
		"data":                    {All(spare, HasData), false, "left"},
		"a kept root":             {All(spare, Kept), false, "left"},
		"data, to start empty":    {All(spare, HasData), true, "running on q"},
		"a member":                {All(spare, HasData, member), false, "removed on p"},
		"data elsewhere":          {All(spare, split, Stopped), false, "stopped on q"},
		"that, and no other pool": {All(PoolAway, split), true, "left"},
		"a purge of that":         {All(spare, split, PurgeDue), true, "left"},
	} {
		host := poolHost(row.host)
		dead, o := host.Dead("p")
		d := facts.NewDraft(host.World)
		_, left := plan.GivingUp{Dead: dead, Storage: host.Storage, StartEmpty: row.startEmpty}.Apply(d, slices.Sorted(maps.Keys(d.Before.Records)))
		record := d.Record("db")
		got := string(record.Want) + " on " + record.Pool.Name
		if len(left) > 0 && len(d.Touched) == 0 {
			got = "left"
		}
		if got != row.want || o != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, o, row.want)
		}
		if set := d.Record("s"); set != nil && plan.FreeIndex(set.Intent, 1) != 1 {
			t.Errorf("%s: its index is not free", name)
		}
	}
	if dead, o := poolHost().Dead("p"); len(dead) > 0 || !o.Is(facts.Unsafe) {
		t.Errorf("a pool that works: got %v, %v", dead, o)
	}
}

func TestAForgottenPoolLeavesOneSignOfEncryption(t *testing.T) {
	entry := func(dataset string, kind ledger.SharedKind, pool ledger.Pool) Change {
		return func(h *Host) {
			h.World.Ledger.Shared[dataset] = ledger.Shared{Dataset: dataset, Kind: kind, Pool: pool}
		}
	}
	encrypted := All(entry("p/crypt/data", ledger.Container, Pool), entry("p/crypt/zone", ledger.Container, Pool))
	for name, row := range map[string]struct {
		host Change
		left []string
	}{
		"a plain pool":           {entry(Template, ledger.Template, Pool), nil},
		"the last encrypted one": {encrypted, []string{"p/crypt/data"}},
		"one of two":             {All(encrypted, entry("q/crypt/zone", ledger.Container, ledger.Pool{Name: "q", GUID: 8})), []string{"q/crypt/zone"}},
	} {
		h := New(row.host)
		taken := h.Take(t, plan.GivingUp{Dead: []ledger.Pool{Pool}}.Forget(h.World.Ledger).Steps()...)
		if diff := cmp.Diff(row.left, slices.Sorted(maps.Keys(taken.Ledger.Shared))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
