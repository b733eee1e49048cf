package plan

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// Place records where a zone's datasets go, or a set's new members.
const Place step.Kind = "place"

const (
	// A ready template is worth this many zones of extra load in placement.
	templateBonus = 4
	// A pool with less than this share free is chosen last.
	crampedShare = 10
	cannotPlace  = "no pool can be recorded for it"
)

// Placer fixes pools and dataset names, spreading the zones it places.
type Placer struct {
	world   facts.World
	storage facts.Pools
	load    map[uint64]int
}

// NewPlacer counts the zones that each pool has already.
func NewPlacer(world facts.World, storage facts.Pools) *Placer {
	load := map[uint64]int{}
	for _, record := range world.Ledger.Records {
		load[record.Pool.GUID]++
	}
	return &Placer{world, storage, load}
}

// Place returns the intent with all its datasets named, or why that must wait.
// key is that of the zone's template, if it is known.
func (p *Placer) Place(in ledger.Intent, key string) (ledger.Intent, *facts.Obstacle) {
	placed := in
	if in.Root == "" {
		var o *facts.Obstacle
		if placed.Pool, placed.Root, o = p.placeRoot(in, key); o != nil {
			return in, o
		}
	}
	for _, wish := range facts.Wishes(facts.Expand(placed)) {
		if _, ok := facts.FindVolume(in, wish.Name); ok {
			continue
		}
		pool, base, o := p.locate(cmp.Or(facts.PoolOf(wish.Dataset), wish.Pool, placed.Pool.Name), placed.Pool, wish.Unencrypted || wish.Dataset != "")
		if o != nil {
			return in, o
		}
		placed.Volumes = append(slices.Clip(placed.Volumes), ledger.Volume{
			Name: wish.Name, Pool: pool, Mount: mountOf(in.Spec, wish.Name), Attached: wish.Dataset != "", Disk: wish.Disk,
			Dataset: cmp.Or(wish.Dataset, facts.VolumeUnder(base, in.Name, wish.Name)),
		})
	}
	if err := facts.Expand(placed).Check(); err != nil {
		return in, facts.Refuse("on pool %s its spec is not valid: %v", placed.Pool.Name, err)
	}
	if in.Root == "" {
		p.load[placed.Pool.GUID]++
	}
	return placed, nil
}

// mountOf is a volume's mount as the spec has it, with its variables.
func mountOf(zone spec.Zone, name string) string {
	wishes := facts.Wishes(zone)
	return wishes[slices.IndexFunc(wishes, func(w facts.Wish) bool { return w.Name == name })].Mount
}

func (p *Placer) placeRoot(in ledger.Intent, key string) (pool ledger.Pool, root string, o *facts.Obstacle) {
	if in.Spec.Zonepath != "" {
		return p.atZonepath(facts.Expand(in).Zonepath)
	}
	if pool = in.Pool; facts.NeedsChoice(in) {
		if pool, o = p.choose(in, key); o != nil {
			return pool, "", o
		}
	}
	pool, base, o := p.locate(cmp.Or(pool.Name, in.Spec.Pool), pool, false)
	// A root that was kept under an earlier name must show as a conflict, and not be passed by.
	for _, root := range facts.RootsUnder(base, in.Name) {
		if dataset := p.storage.Dataset(facts.Place{Pool: pool, Dataset: root}); dataset != nil && in.Spec.Root == spec.Keep && dataset.Owner.Local {
			return pool, root, o
		}
	}
	return pool, p.world.RootUnder(base, in.Name), o
}

// atZonepath names the dataset that is, or would be, mounted there.
func (p *Placer) atZonepath(zonepath string) (ledger.Pool, string, *facts.Obstacle) {
	if o := p.storage.Unknown(); o != nil {
		return ledger.Pool{}, "", o
	}
	pool, holder := p.storage.Holder(zonepath)
	switch o := unfinished(pool.Name, p.storage.Listings[pool.Name].Tree); {
	case o != nil:
		return ledger.Pool{}, "", o
	case holder != nil && holder.Mountpoint == zonepath && holder.Name != pool.Name:
		return facts.Identify(pool), holder.Name, nil
	case holder != nil && holder.Mountpoint == path.Dir(zonepath) && holder.Mountpoint != "/":
		return facts.Identify(pool), path.Join(holder.Name, path.Base(zonepath)), nil
	}
	return ledger.Pool{}, "", facts.Wait(facts.NeedDataset, facts.Storage, "no dataset has the mountpoint %s, which is to hold its zonepath", path.Dir(zonepath)).
		Advise("zfs create -o mountpoint=%s POOL/%s", path.Dir(zonepath), path.Base(path.Dir(zonepath)))
}

// locate finds a pool by name, and the dataset under which things go. If the name is home's, it must be home.
func (p *Placer) locate(name string, home ledger.Pool, unencrypted bool) (pool ledger.Pool, base string, o *facts.Obstacle) {
	if pool = home; name != home.Name {
		var ok bool
		if pool, ok = p.storage.Named(name); !ok {
			return pool, "", facts.Wait(facts.NeedPool, facts.Storage, "pool %s is not imported", name).Advise("sledctl pools")
		}
	}
	tree, o := p.storage.Tree(pool)
	if o = cmp.Or(o, unfinished(pool.Name, tree)); o != nil || unencrypted {
		return pool, pool.Name, o
	}
	return pool, facts.Base(pool.Name, tree), p.encrypted(pool, tree)
}

func unfinished(pool string, tree *zfsx.Tree) *facts.Obstacle {
	if facts.PoolMark(pool, tree) != facts.PoolUnfinished {
		return nil
	}
	return facts.Wait(facts.NeedPool, facts.Storage, "pool %s is not finished", pool).Advise("sledctl pools")
}

// encrypted objects to a sled's new pool that lacks the crypt dataset which the others have.
func (p *Placer) encrypted(pool ledger.Pool, tree *zfsx.Tree) *facts.Obstacle {
	imported, _ := p.storage.Find(pool.GUID)
	if p.world.Ledger.Host != ledger.Sled || facts.Base(pool.Name, tree) != pool.Name || p.world.HasUsed(pool.Name) || !p.world.Choosable(imported, tree) {
		return nil
	}
	others := false
	for name := range p.world.Ledger.Shared {
		others = others || facts.CryptAbove(name) != ""
	}
	for other, tree := range p.storage.Trees {
		others = others || p.world.Choosable(other, tree) && facts.Base(other.Name, tree) != other.Name
	}
	if !others {
		return p.storage.Unknown()
	}
	return facts.Wait(facts.NeedDataset, facts.Storage, "pool %s has no crypt dataset, as the other pools have, so nothing on it would be encrypted", pool.Name).
		Advise("make %s like theirs", facts.CryptOn(pool.Name))
}

func (p *Placer) choose(in ledger.Intent, key string) (ledger.Pool, *facts.Obstacle) {
	type candidate struct {
		zfsx.Pool
		unfit, load int
	}
	// Launching beside state left under this name would start the zone empty. On that pool it is a conflict.
	for pool, tree := range p.storage.Trees {
		if p.world.Choosable(pool, tree) && hasStateOf(in, pool.Name, tree) {
			return facts.Identify(pool), nil
		}
	}
	if o := p.mayHideState(in); o != nil {
		return ledger.Pool{}, o
	}
	if in.Spec.CloneOf != "" {
		return p.besideSource(in.Spec.CloneOf)
	}
	var candidates []candidate
	var objection *facts.Obstacle
	var causes []string
	for _, pool := range p.storage.Imported {
		tree, o := p.storage.Tree(facts.Identify(pool))
		if o = cmp.Or(o, unfinished(pool.Name, tree)); o != nil && p.world.Choosable(pool, nil) {
			causes = append(causes, o.Reason)
		}
		if o != nil || !p.world.Choosable(pool, tree) {
			continue
		}
		parent := p.world.RootsParent(pool, tree)
		if cause := p.storage.Unfit(parent); cause != "" {
			causes = append(causes, cause)
			continue
		}
		if o := p.encrypted(parent.Pool, tree); o.Awaits(facts.NeedDataset) {
			objection = o
			continue
		}
		c := candidate{Pool: pool, load: p.load[pool.GUID]}
		if pool.Free < pool.Size/crampedShare || slices.ContainsFunc(p.storage.Lineage(parent), facts.NeedsMount) {
			c.unfit = 1
		}
		if key != "" && p.world.TemplateReady(tree, facts.TemplateOn(parent.Pool, tree, key).Dataset) {
			c.load -= templateBonus
		}
		candidates = append(candidates, c)
	}
	if len(candidates) == 0 {
		reason := strings.TrimSuffix("no pool that may hold zones is ready: "+strings.Join(causes, "; "), ": ")
		return ledger.Pool{}, cmp.Or(p.storage.Unknown(), objection, facts.Wait(facts.NeedPool, facts.Storage, "%s", reason).Advise("sledctl pools"))
	}
	return facts.Identify(slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.unfit-b.unfit, a.load-b.load, cmp.Compare(b.Free, a.Free), cmp.Compare(a.Name, b.Name))
	}).Pool), nil
}

// besideSource finds the pool of the zone that a new one is a clone of.
func (p *Placer) besideSource(name string) (ledger.Pool, *facts.Obstacle) {
	zonepath := p.storage.Sources[name]
	if pool, holder := p.storage.Holder(zonepath); holder != nil && holder.Mountpoint == zonepath {
		return facts.Identify(pool), nil
	} else if zonepath == "" {
		return ledger.Pool{}, facts.NoSource(name)
	}
	return ledger.Pool{}, cmp.Or(p.storage.Unknown(),
		facts.Wait(facts.NeedSource, facts.Storage, "no pool that may hold zones has a dataset at %s, the zonepath of %s", zonepath, name).Advise("sledctl pools"))
}

// mayHideState objects while a pool that cannot be seen may hold state for a zone of this name.
func (p *Placer) mayHideState(in ledger.Intent) *facts.Obstacle {
	if !facts.WantsState(in.Spec) {
		return nil
	}
	for _, kept := range p.world.Ledger.Shared {
		if _, away := p.storage.Tree(kept.Pool); kept.Kind == ledger.Kept && facts.ZoneOf(kept.Dataset) == in.Name && away != nil {
			away.Reason = "its data was left in " + kept.Dataset + ", and " + away.Reason
			return away.Advise("bring that pool back, or name another in the spec to start empty")
		}
	}
	return p.storage.Unknown()
}

func hasStateOf(in ledger.Intent, pool string, tree *zfsx.Tree) bool {
	var places []string
	base := facts.Base(pool, tree)
	if in.Spec.Root == spec.Keep {
		places = facts.RootsUnder(base, in.Name)
	}
	for _, wish := range facts.Wishes(in.Spec) {
		if wish.Pool == "" && wish.Dataset == "" {
			// Their parent, since the data may have had another name.
			places = append(places, path.Dir(facts.VolumeUnder(base, in.Name, wish.Name)), path.Dir(facts.VolumeUnder(pool, in.Name, wish.Name)))
		}
	}
	return slices.ContainsFunc(places, func(name string) bool {
		_, exists := tree.Get(name)
		return exists
	})
}

func place(f *facts.Zone, p *step.Plan) *facts.Obstacle {
	_, o := NewPlacer(f.World, f.Storage).Place(f.Record.Intent, "")
	if o.Awaits(facts.NeedPool) && facts.NeedsChoice(f.Record.Intent) {
		return unlockAny(f, p, o)
	}
	if o = cmp.Or(o, f.MayAdd(cannotPlace)); o == nil {
		p.Add(step.Access, placeStep(f))
	}
	return o
}

// unlockAny opens a pool for a zone that has none to choose from. Any one may be locked for good, so that fails no zone.
func unlockAny(f *facts.Zone, p *step.Plan, none *facts.Obstacle) *facts.Obstacle {
	for pool, tree := range f.Storage.Trees {
		if !f.World.Choosable(pool, tree) {
			continue
		}
		switch o := resource.Unlocked(f, p, f.Storage, facts.Place{Pool: facts.Identify(pool), Dataset: facts.Base(pool.Name, tree)}); {
		case o.Is(facts.Unread), o.Is(facts.Unplanned):
			return o
		case o != nil:
			none.Watch |= facts.Keys
		}
	}
	return none
}

func placeStep(f *facts.Zone) step.Step {
	return step.New(Place, "", func(ctx context.Context, h *step.Host) error {
		return h.Effects.Amend(ctx, "placed", func(d *facts.Draft) error {
			PlaceAll(d, []string{f.Name()}, f.Storage, nil)
			return nil
		})
	})
}

// PlaceAll fixes the pools of these records and gives their sets members, as far as the storage
// allows, and returns the refusals. keys has the template key of each zone for which it is known.
func PlaceAll(d *facts.Draft, names []string, storage facts.Pools, keys map[string]string) map[string]*facts.Obstacle {
	refusals := map[string]*facts.Obstacle{}
	placer := NewPlacer(d.World, storage)
	for _, name := range names {
		record := d.Record(name)
		if record == nil || record.Want != ledger.Running || facts.Placed(record.Intent) {
			continue
		}
		var in ledger.Intent
		var members []ledger.Intent
		var o *facts.Obstacle
		if facts.IsSet(record.Intent) {
			in, members, o = placer.Fill(record.Intent)
		} else {
			in, o = placer.Place(record.Intent, keys[name])
		}
		for _, placed := range append(members, in) {
			d.Put(placed)
		}
		if o.Is(facts.Unsafe) {
			refusals[name] = o
		}
	}
	return refusals
}

// UnfitForLedger says why a folder on a sled would not keep a ledger across a reboot, or "".
func UnfitForLedger(policy facts.Policy, storage facts.Pools, dir string) string {
	switch pool, holder := storage.Holder(strings.TrimSuffix(dir, "/")); {
	case holder == nil || policy.IsRoot(pool):
		return "it is not on a dataset outside the root pool, which a sled loses at each boot; a host with an oxi_ or oxp_ pool counts as a sled"
	case !holder.Mounted:
		return holder.Name + " is not mounted"
	}
	return ""
}
