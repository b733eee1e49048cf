package plan_test

import (
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

var (
	byURL   = spec.Image{URL: "https://example.org/i", SHA256: "ab"}
	withSum = spec.Image{Path: "/i", SHA256: "ab"}
)

func ofBrand(name brand.Name, images ...spec.Image) Change {
	return Spec(func(z *spec.Zone) { z.Brand, z.Images, z.Root = name, images, spec.Keep })
}

func imageFile(image spec.Image, file facts.ImageFile) Change {
	return func(h *Host) { h.ImageFiles = map[spec.Image]facts.ImageFile{image: file} }
}

func wantsDisk(disk spec.Disk) Change {
	return All(ofBrand("bhyve"), func(h *Host) {
		disk.Name = "d"
		h.Record.Spec.Disks = []spec.Disk{disk}
		h.Record.Volumes = []ledger.Volume{{Name: "d", Dataset: Volume, Pool: Pool, Disk: true, Attached: disk.Dataset != ""}}
	})
}

func hasZvol(size uint64, ready string) Change {
	return func(h *Host) {
		h.AddOwned("R", Parent).Available = 5
		*h.AddOwned("R", Volume) = zfsx.Dataset{Name: Volume, Type: zfsx.Volume, VolSize: size, Owner: Local(h.Tag(Volume)), Ready: Local(ready)}
	}
}

func TestDisks(t *testing.T) {
	blank, imaged := wantsDisk(spec.Disk{SizeBytes: 2}), wantsDisk(spec.Disk{SizeBytes: 2, Image: spec.Image{Path: "/i"}})
	halted, missing := All(ReadyRoot, Made(Root), Zone(zonex.Installed)), imageFile(spec.Image{Path: "/i"}, facts.ImageFile{Missing: true})
	running := All(Up, Made(Root), Made(Volume))
	life := func(life facts.Life) Change { return func(h *Host) { h.Notes.Life = life } }
	Rows{
		"blank":               {All(blank, halted), "create p/data/db, create disk p/data/db/d > record the data > boot"},
		"from an image":       {All(imaged, halted), "create p/data/db, create disk p/data/db/d, fill disk p/data/db/d > record the data > boot"},
		"its image is away":   {All(imaged, halted, missing), "wait for image"},
		"half-written":        {All(imaged, halted, hasZvol(2, facts.Unfilled)), "destroy p/data/db/d, create disk p/data/db/d, fill disk p/data/db/d > record the data > boot"},
		"half-written, held":  {All(imaged, halted, hasZvol(2, facts.Unfilled), Held(Volume)), "refused"},
		"filled, not noted":   {All(imaged, halted, hasZvol(2, ""), missing), "record the data > boot"},
		"lost":                {All(imaged, halted, Made(Volume)), "refused"},
		"grows before a boot": {All(blank, halted, Made(Volume), hasZvol(1, "")), "grow disk p/data/db/d > boot"},
		"grows live":          {All(blank, running, hasZvol(1, "")), "grow disk p/data/db/d"},
		"grown by hand":       {All(blank, running, hasZvol(3, "")), "running"},
		"attached, absent":    {All(wantsDisk(spec.Disk{Dataset: Volume}), halted), "wait for dataset"},
		"attached, no zvol":   {All(wantsDisk(spec.Disk{Dataset: Volume}), halted, Foreign(Volume)), "refused"},
		"attached, unfilled":  {All(wantsDisk(spec.Disk{Dataset: Volume}), halted, hasZvol(2, facts.Unfilled)), "refused"},
		"just booted":         {All(blank, running, hasZvol(2, ""), life(facts.Life{Booted: true, Settling: true})), "let the guest settle"},
		"fell over":           {All(blank, halted, hasZvol(2, ""), life(facts.Life{Booted: true}), Spec(func(z *spec.Zone) { z.Restart = spec.RestartAlways })), "failed"},
	}.Check(t)
}

func TestWhatMayChangeOfADisk(t *testing.T) {
	old := spec.Disk{Name: "d", SizeBytes: 4, Image: byURL}
	for name, tc := range map[string]struct {
		edit    func(*spec.Disk)
		host    Change
		refusal string
	}{
		"grows":             {func(d *spec.Disk) { d.SizeBytes = 7 }, All(), ""},
		"back to its size":  {func(d *spec.Disk) { d.SizeBytes = 2 }, All(), ""},
		"shrinks":           {func(d *spec.Disk) { d.SizeBytes = 1 }, All(), "only grows"},
		"outgrows the pool": {func(d *spec.Disk) { d.SizeBytes = 8 }, All(), "cannot grow"},
		"sparse":            {func(d *spec.Disk) { d.SizeBytes, d.Properties = 8, map[string]string{"refreservation": "none"} }, All(), ""},
		"its pool is away":  {func(d *spec.Disk) { d.SizeBytes = 7 }, PoolAway, "not imported"},
		"a mirror":          {func(d *spec.Disk) { d.Image = withSum }, All(), ""},
		"no image":          {func(d *spec.Disk) { d.Image = spec.Image{} }, All(), ""},
		"another image":     {func(d *spec.Disk) { d.Image.SHA256 = "cd" }, All(), "never filled again"},
		"not yet filled":    {func(d *spec.Disk) { d.Image.SHA256 = "cd" }, func(h *Host) { h.Record.Made = nil }, ""},
		"block size":        {func(d *spec.Disk) { d.Properties = map[string]string{"volblocksize": "4K"} }, All(), "was fixed"},
	} {
		h, next := New(wantsDisk(old), Made(Volume), hasZvol(2, ""), tc.host), old
		tc.edit(&next)
		if o := plan.DiskChange(h.Record, spec.Zone{Disks: []spec.Disk{next}}, h.Storage); (o == nil) != (tc.refusal == "") || o != nil && !strings.Contains(o.Reason, tc.refusal) {
			t.Errorf("%s: got %+v, want %q", name, o, tc.refusal)
		}
	}
}

func TestImagesAndSeeds(t *testing.T) {
	const lx = "configure + create p/zone/db > install, tag p/zone/db, mark ready p/zone/db > record the data > boot"
	kept := func(h *Host) { h.AddOwned(facts.SharedID, "p/image"); h.AddOwned(facts.SharedID, "p/image/ab") }
	remade := All(ofBrand("lx", spec.Image{Path: "/i"}), Foreign(Root), Zone(zonex.Incomplete), func(h *Host) { h.Record.Seeding = 1 })
	Rows{
		"to fetch":          {ofBrand("lx", byURL), "create parent p/image > fetch an image into p/image/ab > " + lx},
		"fetched":           {All(ofBrand("lx", byURL), kept, imageFile(byURL, facts.ImageFile{Digest: "ab"})), lx},
		"damaged":           {All(ofBrand("lx", byURL), kept, imageFile(byURL, facts.ImageFile{Digest: "cd"})), "fetch an image into p/image/ab > " + lx},
		"its name is taken": {All(ofBrand("lx", byURL), Foreign("p/image"), Foreign("p/image/ab")), "refused"},
		"a file differs":    {All(ofBrand("lx", withSum), imageFile(withSum, facts.ImageFile{Digest: "cd"})), "refused"},
		"a template serves": {All(ReadyTemplate, Spec(func(z *spec.Zone) { z.Images = []spec.Image{byURL} })), "clone root p/zone/db + configure > attach > boot"},
		"no image":          {ofBrand("lx"), "refused"},
		"remade":            {remade, "save logs + tag p/zone/db, delete the configuration > " + strings.Replace(lx, "create", "destroy p/zone/db, create", 1)},
		"remade, kept":      {All(remade, KeepData), "tag p/zone/db, delete the configuration > forget"},
	}.Check(t)
}

func TestClones(t *testing.T) {
	const source = "p/zone/gold"
	origin := New().NewOrigin(source)
	cloneOf := func(name brand.Name, state zonex.State) Change {
		return All(ofBrand(name), Foreign(source), func(h *Host) {
			h.Record.Spec.CloneOf, h.Zones["gold"] = "gold", zonex.Zone{Name: "gold", State: state, Path: "/" + source, Brand: string(name)}
		})
	}
	environment := func(h *Host) { h.Add(source + "/ROOT"); h.Add(source + "/ROOT/zbe").ActiveBE.Value = "on" }
	recorded := func(h *Host) { h.World.Ledger.Shared[origin.Dataset] = origin }
	take, rest := "configure + take the snapshot "+origin.Dataset, "lock root's password, mark ready p/zone/db > record the data > boot"
	Rows{
		"by the hook":    {All(cloneOf("sparse", zonex.Installed), environment), take + ", create p/zone/db > clone gold, " + rest},
		"by the dataset": {cloneOf("lx", zonex.Installed), take + ", clone root p/zone/db > attach, " + rest},
		"no environment": {cloneOf("sparse", zonex.Installed), "wait for source"},
		"running":        {cloneOf("lx", zonex.Running), "wait for source"},
		"not installed":  {cloneOf("lx", zonex.Configured), "wait for source"},
		"absent":         {All(cloneOf("lx", ""), func(h *Host) { clear(h.Zones) }), "wait for source"},
		"another brand":  {All(cloneOf("lx", zonex.Installed), ofBrand("sparse")), "refused"},
		"another pool":   {All(cloneOf("lx", zonex.Installed), func(h *Host) { delete(h.Datasets, source) }), "refused"},
		"purged":         {All(cloneOf("lx", zonex.Installed), recorded, ReadyRoot, Purging), "save logs > destroy p/zone/db > destroy the snapshot " + origin.Dataset + " > forget"},
		"its root stays": {All(cloneOf("lx", zonex.Installed), recorded, ReadyRoot, KeepData), "forget"},
		"never made":     {All(cloneOf("lx", zonex.Installed), recorded, KeepData), "destroy the snapshot " + origin.Dataset + " > forget"},
	}.Check(t)
}

func TestImagesAndOriginsThatNothingNeeds(t *testing.T) {
	const image, snapshot = "p/image/ab", "p/gold@sledctl-clone-1"
	shared := func(name string, kind ledger.SharedKind) Change {
		return func(h *Host) {
			h.AddOwned(facts.SharedID, name)
			h.World.Ledger.Shared[name] = ledger.Shared{Dataset: name, Kind: kind, Pool: Pool}
		}
	}
	earlier := func(images ...spec.Image) Change {
		return func(h *Host) {
			for _, image := range images {
				h.Record.Earlier = append(h.Record.Earlier, ledger.Revision{Spec: spec.Zone{Images: []spec.Image{image}}})
			}
		}
	}
	fetched, origin := shared(image, ledger.Image), shared(snapshot, ledger.Origin)
	for name, tc := range map[string]struct {
		host Change
		goes bool
	}{
		"an image that no spec names": {fetched, true},
		"of a stopped zone":           {All(fetched, ofBrand("lx", byURL), Stopped), false},
		"of a disk":                   {All(fetched, wantsDisk(spec.Disk{Image: byURL})), false},
		"of the revision before":      {All(fetched, earlier(withSum, byURL)), false},
		"of an older one":             {All(fetched, earlier(byURL, withSum)), true},
		"held":                        {All(fetched, Held(image)), false},
		"an origin with no clone":     {origin, true},
		"with one":                    {All(origin, func(h *Host) { h.Add(Root).Origin = snapshot }), false},
		"with a hold":                 {All(origin, Edit(snapshot, func(d *zfsx.Dataset) { d.Holds = 1 })), false},
	} {
		if got := New(tc.host).Survey().Unneeded(Pool); (len(got) == 1) != tc.goes {
			t.Errorf("%s: gc would take %+v", name, got)
		}
	}
}
