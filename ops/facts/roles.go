package facts

import (
	"path"
	"slices"
	"strings"

	"github.com/sledctl/sledctl/ledger"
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

// The starts of a sled's pool names.
const (
	InternalPrefix = "oxi_"
	ExternalPrefix = "oxp_"
)

// KindOfHost tells a sled by its pools' names.
func KindOfHost(pools []zfsx.Pool) ledger.HostKind {
	for _, pool := range pools {
		if strings.HasPrefix(pool.Name, InternalPrefix) || strings.HasPrefix(pool.Name, ExternalPrefix) {
			return ledger.Sled
		}
	}
	return ledger.Plain
}

// IsRoot reports whether the host runs from this pool.
func (p Policy) IsRoot(pool zfsx.Pool) bool { return pool.Boot || pool.Name == p.RootPool }

// RoleOf judges by name alone where tree is nil. An M.2 may be named like a U.2,
// and is then told by the ledger's place on it, mounted or not.
func (w World) RoleOf(pool zfsx.Pool, tree *zfsx.Tree) Role {
	switch {
	case w.Policy.IsRoot(pool):
		return RootPool
	case w.Ledger.Host != ledger.Sled:
		return ZonePool
	case strings.HasPrefix(pool.Name, InternalPrefix), slices.ContainsFunc(tree.All(), w.holdsLedger):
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
		if Within(c.Path, at) {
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

// Choosable reports whether sledctl may pick the pool by itself.
func (w World) Choosable(pool zfsx.Pool, tree *zfsx.Tree) bool {
	return (w.Ledger.Host != ledger.Sled || w.RoleOf(pool, tree) == ZonePool) && PoolMark(pool.Name, tree) != PoolUnfinished
}

// PoolPosition returns the place of a pool in a set's list, or -1.
func PoolPosition(set ledger.Intent, guid uint64) int {
	return slices.IndexFunc(set.MemberPools, func(s ledger.MemberPool) bool { return s.Pool.GUID == guid })
}

// LacksMember reports whether the set wants a member on the pool and has none.
func (w World) LacksMember(set ledger.Intent, pool zfsx.Pool) bool {
	if matched, _ := path.Match(set.Spec.EachPool, pool.Name); !matched {
		return false
	}
	if i := PoolPosition(set, pool.GUID); i >= 0 && set.MemberPools[i].Excluded {
		return false
	}
	for _, record := range w.Ledger.Records {
		if record.Pool.GUID == pool.GUID && record.Set == set.Name {
			return false
		}
	}
	return true
}

// HasUsed reports whether the ledger knows of a dataset of sledctl's on the pool.
func (w World) HasUsed(pool string) bool {
	for _, shared := range w.Ledger.Shared {
		if shared.Pool.Name == pool {
			return true
		}
	}
	return false
}

// HasRecordOn reports whether any record has a dataset on the pool.
func (w World) HasRecordOn(pool ledger.Pool) bool {
	for _, record := range w.Ledger.Records {
		if slices.Contains(RecordedPools(record.Intent), pool) {
			return true
		}
	}
	return false
}

// PoolsToList names the pools whose datasets a verdict on the record rests on.
// imported is called only where the record leaves that open.
func (w World) PoolsToList(in ledger.Intent, imported func() []zfsx.Pool) []string {
	var list []string
	for _, pool := range RecordedPools(in) {
		list = append(list, pool.Name)
	}
	if in.Want != ledger.Running || Placed(in) {
		return list
	}
	list = append(list, in.Pool.Name, in.Spec.Pool)
	for _, wish := range Wishes(in.Spec) {
		list = append(list, wish.Pool, PoolOf(wish.Dataset))
	}
	list = slices.DeleteFunc(Union(list, nil), func(pool string) bool { return pool == "" || strings.Contains(pool, "${") })
	// Before a sled's pool is first used, the others say whether it should have crypt.
	unused := func(pool string) bool { return w.Ledger.Host == ledger.Sled && !w.HasUsed(pool) }
	if open := NeedsChoice(in) || in.Root == "" && in.Spec.Zonepath != ""; open || IsSet(in) || slices.ContainsFunc(list, unused) {
		pools := imported()
		everyPool := !IsSet(in) || slices.ContainsFunc(pools, func(p zfsx.Pool) bool {
			return w.Choosable(p, nil) && w.LacksMember(in, p) && unused(p.Name)
		})
		for _, pool := range pools {
			if in.Spec.Zonepath != "" || w.Choosable(pool, nil) && (everyPool || w.LacksMember(in, pool)) {
				list = append(list, pool.Name)
			}
		}
	}
	return Union(list, nil)
}
