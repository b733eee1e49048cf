package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

// Role is what a pool is for.
type Role string

// On a sled only a ZonePool is ever chosen for a zone.
const (
	RootPool     Role = "root"
	InternalPool Role = "m.2"
	ZonePool     Role = "zones"
)

const (
	internalPrefix = "oxi_"
	externalPrefix = "oxp_"
	// A ready template is worth this many zones of extra load in placement.
	templateBonus = 4
	// A pool with less than this share free is chosen last.
	crampedShare = 10
)

// KindOfHost tells a sled by its pools' names.
func KindOfHost(pools []zfsx.Pool) ledger.HostKind {
	for _, pool := range pools {
		if strings.HasPrefix(pool.Name, internalPrefix) || strings.HasPrefix(pool.Name, externalPrefix) {
			return ledger.Sled
		}
	}
	return ledger.Plain
}

// isRoot reports whether the host runs from this pool.
func (p Policy) isRoot(pool zfsx.Pool) bool { return pool.Boot || pool.Name == p.RootPool }

// RoleOf judges by name alone where tree is nil. An M.2 may be named like a U.2,
// and is then told by the ledger's place on it, mounted or not.
func (w World) RoleOf(pool zfsx.Pool, tree *zfsx.Tree) Role {
	switch {
	case w.Policy.isRoot(pool):
		return RootPool
	case w.Ledger.Host != ledger.Sled:
		return ZonePool
	case strings.HasPrefix(pool.Name, internalPrefix):
		return InternalPool
	case tree != nil && slices.ContainsFunc(tree.All(), w.holdsLedger):
		return InternalPool
	}
	return ZonePool
}

func (w World) holdsLedger(dataset *zfsx.Dataset) bool {
	at := dataset.Mountpoint
	if dataset.Zoned || !path.IsAbs(at) || at == "/" {
		return false
	}
	for _, c := range w.Ledger.Copies {
		if within(c.Path, at) {
			return true
		}
	}
	depth := strings.Count(at, "/") + 1
	for _, glob := range w.Policy.LedgerPaths {
		if parts := strings.Split(glob, "/"); len(parts) >= depth {
			if matched, _ := path.Match(strings.Join(parts[:depth], "/"), at); matched {
				return true
			}
		}
	}
	return false
}

// choosable reports whether sledctl may pick the pool by itself.
func (w World) choosable(pool zfsx.Pool, tree *zfsx.Tree) bool {
	return w.Ledger.Host != ledger.Sled || w.RoleOf(pool, tree) == ZonePool
}

// Placed reports whether every dataset of the record has its name and pool.
func Placed(in ledger.Intent) bool {
	for _, data := range in.Spec.Data {
		if _, ok := findVolume(in, data.Name); !ok {
			return false
		}
	}
	return in.Root != ""
}

// NeedsChoice reports whether a pool is still to be chosen for the record.
func NeedsChoice(in ledger.Intent) bool {
	return !IsSet(in) && in.Pool.Name == "" && in.Spec.Pool == ""
}

// PoolsToList names the pools whose datasets a verdict on the record rests on.
// imported is called only where the record leaves the pool open.
func (w World) PoolsToList(in ledger.Intent, imported func() []zfsx.Pool) []string {
	var list []string
	for _, pool := range RecordedPools(in) {
		list = append(list, pool.Name)
	}
	if in.Want != ledger.Running || Placed(in) {
		return list
	}
	if IsSet(in) || NeedsChoice(in) {
		for _, pool := range imported() {
			if w.choosable(pool, nil) && (!IsSet(in) || w.seatIsOpen(in, pool)) {
				list = append(list, pool.Name)
			}
		}
	}
	list = append(list, in.Pool.Name, in.Spec.Pool)
	for _, data := range in.Spec.Data {
		list = append(list, data.Pool, poolOf(data.Dataset))
	}
	slices.Sort(list)
	return slices.DeleteFunc(slices.Compact(list), func(name string) bool { return name == "" })
}

// Placer fixes pools and dataset names, spreading the zones it places.
type Placer struct {
	World
	Storage Pools
	load    map[uint64]int
}

// NewPlacer counts the zones that each pool has already.
func NewPlacer(world World, storage Pools) *Placer {
	load := map[uint64]int{}
	for _, record := range world.Ledger.Records {
		load[record.Pool.GUID]++
	}
	return &Placer{world, storage, load}
}

// Place gives the intent with all its datasets named, or why that must wait.
// key is that of the zone's template, if it is known.
func (p *Placer) Place(in ledger.Intent, key string) (ledger.Intent, *Verdict) {
	placed := in
	if in.Root == "" {
		if NeedsChoice(in) {
			var ok bool
			if placed.Pool, ok = p.choose(in, key); !ok {
				return in, cmp.Or(p.Storage.unknown(), wait(NeedPool, Storage, "no pool that may hold zones is ready").advise("sledctl pools"))
			}
		}
		pool, under, v := p.locate(cmp.Or(placed.Pool.Name, in.Spec.Pool), placed.Pool)
		if v != nil {
			return in, v
		}
		placed.Pool, placed.Root = pool, path.Join(under, zoneContainer, in.Name)
	}
	for i, data := range in.Spec.Data {
		if _, ok := findVolume(in, data.Name); ok {
			continue
		}
		pool, under, v := p.locate(cmp.Or(poolOf(data.Dataset), data.Pool, placed.Pool.Name), placed.Pool)
		if v != nil {
			return in, v
		}
		placed.Volumes = append(slices.Clip(placed.Volumes), ledger.Volume{
			Name: data.Name, Pool: pool, Mount: in.Spec.Data[i].Mount, Attached: data.Dataset != "",
			Dataset: cmp.Or(data.Dataset, path.Join(under, dataContainer, in.Name, data.Name)),
		})
	}
	if err := Expand(placed).Check(); err != nil {
		return in, refuse("on pool %s its spec is not valid: %v", placed.Pool.Name, err)
	}
	if in.Root == "" {
		p.load[placed.Pool.GUID]++
	}
	return placed, nil
}

// locate finds a pool by name; if that is home's name, it must be home.
func (p *Placer) locate(name string, home ledger.Pool) (pool ledger.Pool, under string, v *Verdict) {
	if pool = home; name != home.Name {
		var ok bool
		if pool, ok = p.Storage.byName(name); !ok {
			return pool, "", wait(NeedPool, Storage, "pool %s is not imported", name).advise("sledctl pools")
		}
	}
	tree, v := p.Storage.Tree(pool)
	if v != nil {
		return pool, "", v
	}
	return pool, base(pool.Name, tree), nil
}

func (p *Placer) choose(in ledger.Intent, key string) (ledger.Pool, bool) {
	type candidate struct {
		zfsx.Pool
		unfit, load int
	}
	var candidates []candidate
	for _, pool := range p.Storage.Imported {
		tree, away := p.Storage.Tree(Identify(pool))
		if away != nil || !p.choosable(pool, tree) {
			continue
		}
		// Launching beside state left under this name would start the zone empty. Here it is a conflict.
		if hasStateOf(in, base(pool.Name, tree), tree) {
			return Identify(pool), true
		}
		parent := path.Join(base(pool.Name, tree), zoneContainer)
		line := lineage(tree, parent)
		if mountpointOf(tree, parent) == "" || slices.ContainsFunc(line, func(d *zfsx.Dataset) bool { return d.KeyMissing || d.ReadOnly }) {
			continue
		}
		c := candidate{Pool: pool, load: p.load[pool.GUID]}
		if pool.Free < pool.Size/crampedShare || slices.ContainsFunc(line, NeedsMount) {
			c.unfit = 1
		}
		if key != "" && p.TemplateReady(tree, TemplateOn(Identify(pool), tree, key).Dataset) {
			c.load -= templateBonus
		}
		candidates = append(candidates, c)
	}
	if len(candidates) == 0 {
		return ledger.Pool{}, false
	}
	return Identify(slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(a.unfit-b.unfit, a.load-b.load, cmp.Compare(b.Free, a.Free), cmp.Compare(a.Name, b.Name))
	}).Pool), true
}

func hasStateOf(in ledger.Intent, under string, tree *zfsx.Tree) bool {
	_, hasRoot := tree.Get(path.Join(under, zoneContainer, in.Name))
	return hasRoot && in.Spec.Root == spec.Keep || slices.ContainsFunc(in.Spec.Data, func(data spec.Data) bool {
		_, hasData := tree.Get(path.Join(under, dataContainer, in.Name, data.Name))
		return hasData && data.Pool == "" && data.Dataset == ""
	})
}

func (p *planner) place() *Verdict {
	if _, v := NewPlacer(p.World, p.Storage).Place(p.Record.Intent, ""); v != nil {
		return v
	}
	if p.Ledger.Forked {
		return forked(cannotPlace)
	}
	return do(only(Place))
}

const cannotPlace = "no pool can be recorded for it while the ledger is forked"

func forked(reason string) *Verdict {
	return &Verdict{State: Waiting, Need: NeedLedger, Stuck: true, Reason: reason, Advice: "sledctl ledger status"}
}

// UnfitForLedger says why a folder on a sled would not keep a ledger across a
// reboot, or "".
func (p Policy) UnfitForLedger(storage Pools, dir string) string {
	var holder *zfsx.Dataset
	var onRoot bool
	for _, pool := range storage.Imported {
		tree, away := storage.Tree(Identify(pool))
		if away != nil {
			continue
		}
		for _, d := range tree.All() {
			holds := d.Type == zfsx.Filesystem && !d.Zoned && d.CanMount != zfsx.CanMountOff && path.IsAbs(d.Mountpoint) && within(dir, d.Mountpoint)
			if holds && (holder == nil || len(d.Mountpoint) > len(holder.Mountpoint)) {
				holder, onRoot = d, p.isRoot(pool)
			}
		}
	}
	switch {
	case holder == nil || onRoot:
		return "it is not on a dataset outside the root pool, which a sled loses at each boot; a host with an oxi_ or oxp_ pool counts as a sled"
	case !holder.Mounted:
		return holder.Name + " is not mounted"
	}
	return ""
}
