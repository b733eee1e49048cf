package plan_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

const (
	root     = "p/zone/db"
	parent   = "p/data/db"
	volume   = "p/data/db/d"
	template = "p/template/key"
	web      = names.FMRI("svc:/site/web:default")
)

var (
	pool      = ledger.Pool{Name: "p", GUID: 7}
	errBroken = errors.New("it broke")
)

// host is a made-up host with the record db, placed on pool p and not yet built.
type host struct {
	*plan.Facts
	datasets map[string]*zfsx.Dataset
	listErr  error
}

// A change alters the record, or leaves something on the host.
type change func(*host)

func newHost(changes ...change) *host {
	world := plan.World{
		Ledger: &ledger.State{ID: "L", Host: ledger.Sled, Records: map[string]*ledger.Record{}, Shared: map[string]ledger.Shared{}},
		Boot:   "now", Policy: plan.Policy{RootPool: "rpool", StopTimeout: time.Minute},
	}
	record := &ledger.Record{Intent: world.NewIntent(spec.Zone{Name: "db", Brand: "omicron1", Root: spec.Disposable, Images: []spec.Image{{Path: "/i"}}}, "R")}
	record.Pool, record.Root = pool, root
	world.Ledger.Records["db"] = record
	h := &host{Facts: plan.NewFacts(world, record, plan.Mode{}), datasets: map[string]*zfsx.Dataset{}}
	h.Known, h.Failed, h.Image = ^plan.Fact(0), map[plan.Fact]error{}, plan.ImageID{Digest: "digest", Key: "key"}
	h.Zones, h.Links = map[string]zonex.Zone{}, map[string]zonex.Link{"net0": {Name: "net0"}}
	h.Services = map[names.FMRI]smfx.Status{smfx.ManifestImport: {State: smfx.Online}}
	h.Readback = plan.NewReadings()
	h.Storage.Imported = []zfsx.Pool{{Name: pool.Name, GUID: pool.GUID, Health: "ONLINE"}}
	for _, name := range []string{"p", "p/zone", "p/data"} {
		h.add(name)
	}
	all(changes...)(h)

	var datasets []zfsx.Dataset
	for dataset := range maps.Values(h.datasets) {
		datasets = append(datasets, *dataset)
	}
	h.Storage.Listings = map[string]plan.Listing{"p": {Tree: zfsx.NewTree(datasets)}}
	if h.listErr != nil {
		h.Storage.Listings["p"] = plan.Listing{Err: h.listErr}
	}
	h.Spec = plan.Expand(record.Intent)
	return h
}

func (h *host) add(name string) *zfsx.Dataset {
	dataset := &zfsx.Dataset{Name: name, Type: zfsx.Filesystem, Mountpoint: "/" + name, Mounted: true, CanMount: zfsx.CanMountOn}
	if strings.Contains(name, "@") {
		dataset = &zfsx.Dataset{Name: name, Type: zfsx.Snapshot}
	}
	h.datasets[name] = dataset
	return dataset
}

func (h *host) addOwned(id ledger.ID, name string) *zfsx.Dataset {
	dataset := h.add(name)
	dataset.Owner = local(h.OwnerTag(id, name))
	return dataset
}

func local(value string) zfsx.Tag { return zfsx.Tag{Value: value, Local: true} }

func all(changes ...change) change {
	return func(h *host) {
		for _, change := range changes {
			change(h)
		}
	}
}

func kept(h *host)      { h.Record.Spec.Root = spec.Keep }
func sparse(h *host)    { h.Record.Spec.Brand, h.Record.Spec.Images = "sparse", nil }
func templates(h *host) { h.Policy.Templates = true }
func stopped(h *host)   { h.Record.Want = ledger.Stopped }
func removed(h *host)   { h.Record.Want = ledger.Removed }
func freed(h *host)     { h.Record.Freed = h.Record.Launches }
func replaced(h *host)  { h.Record.Incarnation++ }
func rebooted(h *host)  { h.Boot = "later" }
func keepData(h *host)  { h.Record.Want, h.Record.Disposal = ledger.Removed, ledger.KeepData }
func purgeOwed(h *host) { h.Record.Want, h.Record.Disposal = ledger.Removed, ledger.Purge }
func purging(h *host)   { purgeOwed(h); h.Mode.Purge = true }
func poolAway(h *host)  { h.Storage.Imported = nil }
func impostor(h *host)  { h.Storage.Imported[0].GUID++ }
func unlisted(h *host)  { h.listErr = errBroken }
func bareRoot(h *host)  { h.addOwned("R", root) }
func readyRoot(h *host) { h.addOwned("R", root).Ready = local(h.Stamp().String()) }
func strangers(h *host) { h.Owner = "" }

func wantsData(h *host) {
	h.Record.Spec.Data = []spec.Data{{Name: "d"}}
	h.Record.Volumes = []ledger.Volume{{Name: "d", Dataset: volume, Pool: pool}}
}

func hasData(h *host) {
	all(wantsData, made(volume))(h)
	h.addOwned("R", parent)
	h.addOwned("R", volume).Zoned = true
}

func wantsNIC(h *host) {
	h.Record.Spec.NICs = []spec.NIC{{Name: "n", Over: "net0"}}
	h.Record.Links = map[string]string{"n": "vnic0"}
}

func hasNIC(h *host) { wantsNIC(h); h.Links["vnic0"] = zonex.Link{Name: "vnic0"} }

func readyTemplate(h *host) {
	templates(h)
	h.addOwned(plan.SharedID, "p/template")
	h.addOwned(plan.SharedID, template).Ready = local("now:0:digest")
	h.add(template + plan.TemplateSnapshot)
	h.Ledger.Shared[template] = plan.TemplateOn(pool, nil, "key")
}

func made(name string) change       { return func(h *host) { h.Record.Made = append(h.Record.Made, name) } }
func foreign(name string) change    { return func(h *host) { h.add(name) } }
func held(name string) change       { return func(h *host) { h.add(name + "@s").Holds = 1 } }
func failing(fact plan.Fact) change { return func(h *host) { h.Failed[fact] = errBroken } }
func used(use plan.Use) change      { return func(h *host) { h.Users = append(h.Users, use) } }

func cloned(name string) change {
	return func(h *host) { h.add("p/clone").Origin = h.add(name + "@s").Name }
}

func edit(name string, with func(*zfsx.Dataset)) change {
	return func(h *host) { with(h.datasets[name]) }
}

func rootTagged(tag zfsx.Tag) change { return func(h *host) { h.add(root).Owner = tag } }

func zone(state zonex.State) change {
	return func(h *host) {
		h.Zones["db"] = zonex.Zone{ID: 1, Name: "db", State: state, Path: "/" + root}
		h.Owner = h.OwnerTag("R", "db")
	}
}

var up = all(readyRoot, zone(zonex.Running))

// service declares web with port 80, and shows it in that state with that port.
func service(state smfx.State, port string) change {
	return func(h *host) {
		h.Record.Spec.Services = []spec.Service{{FMRI: web, Properties: []spec.Property{{Name: "config/port", Values: []string{"80"}}}}}
		h.Services[web] = smfx.Status{State: state}
		h.Readback.Services[web] = plan.Reading{Running: smfx.Properties{"config/port": {Type: names.AString, Values: []string{port}}}}
	}
}

// summary puts " > " between stages and " + " between the steps of one.
func summary(v plan.Verdict) string {
	var stages []string
	for _, stage := range v.Stages {
		var steps []string
		for _, step := range stage {
			steps = append(steps, step.String())
		}
		stages = append(stages, strings.Join(slices.Sorted(slices.Values(steps)), " + "))
	}
	switch {
	case len(stages) > 0:
		return strings.Join(stages, " > ")
	case v.Refused:
		return "refused"
	case v.Need != "":
		return "wait for " + string(v.Need)
	}
	return string(v.State)
}

type row struct {
	name string
	left change
	next string
}

func checkRows(t *testing.T, rows []row) {
	t.Helper()
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			if v := plan.Next(newHost(row.left).Facts); summary(v) != row.next {
				t.Errorf("next: %s (%s)\nwant: %s", summary(v), v.Reason, row.next)
			}
		})
	}
}
