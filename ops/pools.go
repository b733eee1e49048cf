package ops

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zfsx"
)

// PoolsReport is the host's storage beside what the ledger expects.
type PoolsReport struct {
	Pools []PoolReport `json:"pools"`
	Disks []DiskReport `json:"disks"`
	// Incomplete means that a reading failed; a pool's problem or a warning says which.
	Incomplete bool     `json:"incomplete,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// The health of a pool that is not imported.
const (
	Exported zfsx.Health = "EXPORTED"
	Absent   zfsx.Health = "ABSENT"
)

// PoolReport is one pool, here or expected.
type PoolReport struct {
	Name   string      `json:"name"`
	GUID   uint64      `json:"guid,string"`
	Role   facts.Role  `json:"role"`
	Health zfsx.Health `json:"health"`
	Size   uint64      `json:"size"`
	Free   uint64      `json:"free"`
	Zones  []string    `json:"zones"`
	Disks  []string    `json:"disks"`
	// Problem is what keeps zones off it.
	Problem string `json:"problem,omitempty"`
	// onlyRoots marks a problem that spares data, and roots with a zonepath of their own.
	onlyRoots bool
}

// DiskReport is one disk; Pool is empty if no imported pool has it.
type DiskReport struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Product string `json:"product"`
	Size    uint64 `json:"size"`
	Pool    string `json:"pool"`
	// Holds is what was found on a disk that is in no imported pool, and Advice what makes a pool of a blank one.
	Holds  string `json:"holds,omitempty"`
	Blank  bool   `json:"blank"`
	Advice string `json:"advice,omitempty"`
}

// Pools reports each pool and disk. It works before there is a ledger.
func (e *Engine) Pools(ctx context.Context, request Request) (*PoolsReport, error) {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		return nil, err
	}
	storage, err := s.Look.AllStorage(ctx, s.Began)
	if err != nil {
		return nil, unknown(err)
	}
	var incomplete atomic.Bool
	miss := func(what string, err error) {
		// A host without the tool has nothing more to show at another try.
		if s.Journal.Warn("%s: %v", what, err); !errors.Is(err, run.ErrNoTool) {
			incomplete.Store(true)
		}
	}
	world, err := s.World(ctx)
	if err != nil {
		if errors.Is(err, ledger.ErrAbsent) {
			err = e.Absence(ctx)
		}
		if err != nil {
			miss("zones and expected pools are not shown", err)
		}
		world = s.WorldOf(&ledger.State{Host: facts.KindOfHost(storage.Imported)})
	}
	report := &PoolsReport{Pools: poolReports(world, storage), Disks: []DiskReport{}}

	var disks []zfsx.Disk
	var importable []zfsx.Importable
	var wg sync.WaitGroup
	try := func(what string, read func() error) {
		wg.Go(func() {
			if err := read(); err != nil {
				miss(what, err)
			}
		})
	}
	try("the disks are unknown", func() (err error) { disks, err = e.host.ZFS.Disks(ctx); return err })
	try("exported pools are unknown", func() (err error) { importable, err = s.Look.ImportableList(ctx); return err })
	for i, pool := range report.Pools {
		if pool.Health != Absent && storage.Listings[pool.Name].Err == nil {
			try("the disks of "+pool.Name+" are unknown", func() error {
				devices, err := e.host.ZFS.Devices(ctx, pool.Name)
				report.Pools[i].Disks = append(report.Pools[i].Disks, devices...)
				return err
			})
		}
	}
	wg.Wait()
	report.addExported(importable)
	for _, disk := range disks {
		entry := DiskReport{Name: disk.Name, Type: disk.Type, Product: disk.Product, Size: disk.Bytes}
		if i := slices.IndexFunc(report.Pools, func(p PoolReport) bool { return slices.Contains(p.Disks, disk.Name) }); i >= 0 {
			entry.Pool = report.Pools[i].Name
		}
		report.Disks = append(report.Disks, entry)
	}
	var unused []zfsx.Disk
	for i, disk := range report.Disks {
		if disk.Pool == "" {
			unused = append(unused, disks[i])
		}
	}
	if found, err := s.Look.Examine(ctx, e.settings.HostRoot, byName(unused)); err != nil {
		miss("what the disks hold is unknown", err)
	} else {
		report.addContents(found)
	}
	report.Warnings, report.Incomplete = s.Journal.Warnings(), incomplete.Load() || storage.Unknown() != nil
	return report, ctx.Err()
}

func (r *PoolsReport) addContents(found []facts.Disk) {
	isM2 := func(disk DiskReport) bool {
		return slices.ContainsFunc(r.Pools, func(p PoolReport) bool { return p.Name == disk.Pool && p.Role == facts.InternalPool })
	}
	for _, contents := range found {
		disk := &r.Disks[slices.IndexFunc(r.Disks, func(d DiskReport) bool { return d.Name == contents.Name })]
		if disk.Holds, disk.Blank = contents.Contents.String(), contents.Contents.Kind == zfsx.Blank; !disk.Blank {
			continue
		}
		disk.Advice = "sledctl pools create " + disk.Name + " --yes"
		if slices.ContainsFunc(r.Disks, func(other DiskReport) bool { return other.Product == disk.Product && isM2(other) }) {
			disk.Advice += "  # unless it is an M.2, whose model it has"
		}
	}
}

func (r *PoolsReport) addExported(importable []zfsx.Importable) {
	for _, pool := range importable {
		i := slices.IndexFunc(r.Pools, func(p PoolReport) bool { return p.GUID == pool.GUID || p.GUID == 0 && p.Name == pool.Name })
		if i < 0 {
			r.Pools = append(r.Pools, PoolReport{Name: pool.Name, GUID: pool.GUID, Health: Exported, Zones: []string{}, Disks: []string{}})
		} else if r.Pools[i].Health == Absent {
			r.Pools[i].Health, r.Pools[i].Problem = Exported, "it is present and not imported; sledctl replay imports it for a zone that is to run"
		}
	}
}

// poolReports returns the imported pools and the recorded ones, problems first.
func poolReports(world facts.World, storage facts.Pools) []PoolReport {
	byGUID := map[uint64]*PoolReport{}
	for _, pool := range storage.Imported {
		tree, unknown := storage.Tree(facts.Identify(pool))
		report := &PoolReport{Name: pool.Name, GUID: pool.GUID, Role: world.RoleOf(pool, tree), Health: pool.Health, Size: pool.Size, Free: pool.Free}
		if unknown != nil {
			report.Problem = unknown.Reason
		} else if facts.PoolMark(pool.Name, tree) == facts.PoolUnfinished {
			report.Problem = "it is not finished, so it gets no zone; sledctl replay goes on with it, or says what it lacks"
			if world.Ledger.Shared[pool.Name].Design == nil {
				report.Problem = "another ledger left it unfinished, so it gets no zone; destroy it, erase its disk and create it again"
			}
		} else if i := slices.IndexFunc(tree.All(), func(d *zfsx.Dataset) bool { return d.KeyMissing }); i >= 0 {
			report.Problem = "the key of " + tree.All()[i].Name + " is not loaded"
		} else if cause := storage.Unfit(world.RootsParent(pool, tree)); cause != "" && world.Choosable(pool, tree) {
			report.Problem, report.onlyRoots = cause+", so the pool is chosen for no zone", true
		}
		byGUID[pool.GUID] = report
	}
	for _, name := range slices.Sorted(maps.Keys(world.Ledger.Records)) {
		for _, pool := range facts.RecordedPools(world.Ledger.Records[name].Intent) {
			if byGUID[pool.GUID] == nil {
				byGUID[pool.GUID] = &PoolReport{Name: pool.Name, GUID: pool.GUID, Role: facts.ZonePool, Health: Absent, Problem: "it is recorded and is not there; bring it back, or give it up: sledctl pools forget " + pool.Name}
			}
			byGUID[pool.GUID].Zones = append(byGUID[pool.GUID].Zones, name)
		}
	}
	reports := make([]PoolReport, 0, len(byGUID))
	for _, report := range byGUID {
		report.Zones, report.Disks = append([]string{}, report.Zones...), []string{}
		reports = append(reports, *report)
	}
	for _, entry := range world.NewPools() {
		if _, made := storage.Named(entry.Dataset); !made {
			reports = append(reports, PoolReport{
				Name: entry.Dataset, Role: facts.ZonePool, Health: Absent, Zones: []string{}, Disks: []string{},
				Problem: "it is to be made on " + entry.Design.Disk.Name + "; sledctl replay does that, or give it up: sledctl pools forget " + entry.Dataset,
			})
		}
	}
	slices.SortFunc(reports, func(a, b PoolReport) int {
		return cmp.Or(min(len(b.Problem), 1)-min(len(a.Problem), 1), cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name))
	})
	return reports
}
