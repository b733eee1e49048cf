// Package plantest makes up the facts of one zone, for tables of the form "this
// is recorded, this is on the host, these steps follow". Only tests import it.
package plantest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// The names on the made-up host.
const (
	Root     = "p/zone/db"
	Parent   = "p/data/db"
	Volume   = "p/data/db/d"
	Template = "p/template/key"
	Web      = names.FMRI("svc:/site/web:default")
)

var (
	// Pool is the host's only one.
	Pool = ledger.Pool{Name: "p", GUID: 7}
	// ErrBroken is any failure.
	ErrBroken = errors.New("it broke")
)

// Host is a plain host with the record db, placed on Pool and not yet built. Every fact is known.
type Host struct {
	*facts.Zone
	// Datasets has the snapshots too.
	Datasets map[string]*zfsx.Dataset
	ListErr  error
	// configure gives the zone its configuration, once the record is final.
	configure []func(zonecfg.Config) zonecfg.Config
}

// Change alters the record, or leaves something on the host.
type Change func(*Host)

// New makes the changes in their order.
func New(changes ...Change) *Host {
	world := facts.World{
		Ledger: &ledger.State{ID: "L", Host: ledger.Plain, Records: map[string]*ledger.Record{}, Shared: map[string]ledger.Shared{}},
		Boot:   "now", Policy: facts.Policy{RootPool: "rpool", StopTimeout: time.Minute, ServiceTimeout: time.Minute},
	}
	zone := spec.Zone{Name: "db", Brand: "omicron1", Root: spec.Disposable, Images: []spec.Image{{Path: "/i"}}}
	record := &ledger.Record{Intent: plan.NewIntent(zone, "R", world.Boot)}
	record.Pool, record.Root = Pool, Root
	world.Ledger.Records["db"] = record
	h := &Host{Zone: facts.New(world, record, facts.Mode{Actor: facts.Operator}), Datasets: map[string]*zfsx.Dataset{}}
	h.Known, h.Image = ^facts.Kind(0), facts.ImageID{Digest: "digest", Key: "key"}
	h.Zones, h.Links = map[string]zonex.Zone{}, map[string]zonex.Link{"net0": {Name: "net0", Class: "phys"}}
	h.Services = map[names.FMRI]smfx.Status{smfx.ManifestImport: {State: smfx.Online}}
	h.Readback = facts.Readings{Services: map[names.FMRI]facts.Reading{}, Datasets: map[string]map[string]zfsx.Setting{}}
	h.Storage.Imported = []zfsx.Pool{{Name: Pool.Name, GUID: Pool.GUID, Health: zfsx.Online}}
	All(Foreign("p"), Foreign("p/zone"), Foreign("p/data"), All(changes...))(h)
	h.list()
	h.Spec, h.Brand = facts.Expand(record.Intent), brand.Of(record.Spec.Brand)
	if zone, exists := h.Zones["db"]; exists {
		zone.Brand = string(h.Brand.Name)
		h.Zones["db"], h.Config = zone, h.Declared().With(zonecfg.Config{Properties: map[string]string{"zonepath": zone.Path}})
		for _, edit := range h.configure {
			h.Config = edit(h.Config)
		}
	}
	return h
}

func (h *Host) list() {
	byPool := map[string][]zfsx.Dataset{}
	for name, dataset := range h.Datasets {
		if dataset.Type == zfsx.Snapshot {
			h.Snapshots = append(h.Snapshots, dataset)
		} else {
			byPool[facts.PoolOf(name)] = append(byPool[facts.PoolOf(name)], *dataset)
		}
	}
	h.Storage.Listings = map[string]facts.Listing{}
	for pool, datasets := range byPool {
		h.Storage.Listings[pool] = facts.Listing{Tree: zfsx.NewTree(datasets)}
	}
	if h.ListErr != nil {
		h.Storage.Listings[Pool.Name] = facts.Listing{Err: h.ListErr}
	}
	if h.AllStorage = h.Storage; h.Keys == nil {
		h.Keys = map[string]facts.Key{}
		for name := range h.Datasets {
			h.Keys[name] = facts.Key{Absent: "there is none"}
		}
	}
}

// Add puts a mounted filesystem, or a snapshot, on the host.
func (h *Host) Add(name string) *zfsx.Dataset {
	dataset := &zfsx.Dataset{Name: name, Type: zfsx.Filesystem, Mountpoint: "/" + name, Mounted: true, CanMount: zfsx.CanMountOn}
	if strings.Contains(name, "@") {
		dataset = &zfsx.Dataset{Name: name, Type: zfsx.Snapshot}
	}
	h.Datasets[name] = dataset
	return dataset
}

// AddOwned is Add with a record's tag.
func (h *Host) AddOwned(id ledger.ID, name string) *zfsx.Dataset {
	dataset := h.Add(name)
	dataset.Owner = Local(h.World.Tag(id, name))
	return dataset
}

// Survey is the host as gc and adopt see it.
func (h *Host) Survey() plan.Survey {
	return plan.Survey{World: h.World, Storage: h.Storage, Zones: h.Zones, Links: h.Links, Users: h.Users, Snapshots: h.Snapshots}
}

// Local is a tag that a dataset has of its own.
func Local(value string) zfsx.Tag { return zfsx.Tag{Value: value, Local: true} }

// Summary puts " > " between stages, " + " between the chains of one and ", " between the steps of a chain.
// An obstacle follows the steps after "; ".
func Summary(v plan.Verdict) string {
	var stages []string
	for _, stage := range v.Stages {
		var chains []string
		for _, chain := range stage {
			var steps []string
			for _, s := range chain {
				steps = append(steps, s.String())
			}
			chains = append(chains, strings.Join(steps, ", "))
		}
		stages = append(stages, strings.Join(slices.Sorted(slices.Values(chains)), " + "))
	}
	parts := []string{strings.Join(stages, " > "), ""}
	switch {
	case v.Skipped:
		parts[1] = "skipped"
	case v.Kind == facts.Unread:
		parts[1] = "asks"
	case v.Kind == facts.Unsafe:
		parts[1] = "refused"
	case v.Need != "":
		parts[1] = "wait for " + string(v.Need)
	case len(stages) == 0:
		parts[1] = string(v.State)
	}
	return strings.Join(facts.Without(parts, ""), "; ")
}

// Rows maps what a case is called to the host and the summary of its verdict.
type Rows map[string]struct {
	Host Change
	Next string
}

// Check judges each row.
func (rows Rows) Check(t *testing.T) {
	t.Helper()
	for name, row := range rows {
		if v := plan.Next(New(row.Host).Zone); Summary(v) != row.Next {
			t.Errorf("%s:\nnext: %s (%s)\nwant: %s", name, Summary(v), v.Reason, row.Next)
		}
	}
}
