package plantest

import (
	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

// All is several changes.
func All(changes ...Change) Change {
	return func(h *Host) {
		for _, change := range changes {
			change(h)
		}
	}
}

// Spec edits the recorded spec.
func Spec(edit func(*spec.Zone)) Change { return func(h *Host) { edit(&h.Record.Spec) } }

// What is recorded, and who asks.
var (
	Kept      = Spec(func(z *spec.Zone) { z.Root = spec.Keep })
	Sparse    = Spec(func(z *spec.Zone) { z.Brand, z.Images = "sparse", nil })
	Sled      = Change(func(h *Host) { h.World.Ledger.Host = ledger.Sled })
	Templates = Change(func(h *Host) { h.World.Policy.Templates = true })
	Stopped   = Change(func(h *Host) { h.Record.Want = ledger.Stopped })
	Removed   = Change(func(h *Host) { h.Record.Want = ledger.Removed })
	Freed     = Change(func(h *Host) { h.Record.Freed = h.Record.Launches })
	Replaced  = Change(func(h *Host) { h.Record.Epoch++ })
	KeepData  = Change(func(h *Host) { h.Record.Want, h.Record.Disposal = ledger.Removed, ledger.KeepData })
	PurgeDue  = Change(func(h *Host) { h.Record.Want, h.Record.Disposal = ledger.Removed, ledger.Purge })
	Purging   = All(PurgeDue, func(h *Host) { h.Mode.Purge = true })
	NoRecord  = Change(func(h *Host) { clear(h.World.Ledger.Records) })
	WantsData = Change(func(h *Host) {
		h.Record.Spec.Data = []spec.Data{{Name: "d"}}
		h.Record.Volumes = []ledger.Volume{{Name: "d", Dataset: Volume, Pool: Pool}}
	})
	WantsNIC = Change(func(h *Host) {
		h.Record.Spec.NICs = []spec.NIC{{Name: "n", Over: "net0", Link: "vnic0"}}
		h.Record.Links = map[string]string{"n": "vnic0"}
	})
)

// What is on the host.
var (
	Rebooted  = Change(func(h *Host) { h.World.Boot = "later" })
	PoolAway  = Change(func(h *Host) { h.Storage.Imported = nil })
	Impostor  = Change(func(h *Host) { h.Storage.Imported[0].GUID++ })
	Unlisted  = Change(func(h *Host) { h.ListErr = ErrBroken })
	BareRoot  = Change(func(h *Host) { h.AddOwned("R", Root) })
	ReadyRoot = Change(func(h *Host) { h.AddOwned("R", Root).Ready = Local(h.Stamp().String()) })
	Up        = All(ReadyRoot, Zone(zonex.Running))
	Strangers = Configured(func(c zonecfg.Config) zonecfg.Config { return c.WithAttr(zonex.OwnerAttr, "") })
	HasData   = All(WantsData, Made(Volume), func(h *Host) {
		h.AddOwned("R", Parent)
		h.AddOwned("R", Volume).Zoned = true
	})
	HasNIC = All(WantsNIC, func(h *Host) {
		h.Links["vnic0"] = zonex.Link{Name: "vnic0", Class: zonex.ClassVNIC, Over: "net0", MAC: facts.MACOf(h.Record.Intent, h.Record.Spec.NICs[0])}
	})
	ReadyTemplate = All(Templates, func(h *Host) {
		h.AddOwned(facts.SharedID, "p/template")
		h.AddOwned(facts.SharedID, Template).Ready = Local("now:0:digest")
		h.Add(Template + facts.TemplateSnapshot)
		h.World.Ledger.Shared[Template] = facts.TemplateOn(Pool, nil, "key")
	})
)

// As sets who asks.
func As(actor facts.Actor) Change { return func(h *Host) { h.Mode.Actor = actor } }

// Made records that a dataset has held state.
func Made(name string) Change { return func(h *Host) { h.Record.Made = append(h.Record.Made, name) } }

// Foreign adds a dataset or snapshot without a tag.
func Foreign(name string) Change { return func(h *Host) { h.Add(name) } }

// Held gives a dataset a snapshot with a hold.
func Held(name string) Change { return func(h *Host) { h.Add(name + "@s").Holds = 1 } }

// Cloned gives a dataset a clone.
func Cloned(name string) Change {
	return func(h *Host) { h.Add("p/clone").Origin = h.Add(name + "@s").Name }
}

// Edit changes a dataset that is there.
func Edit(name string, with func(*zfsx.Dataset)) Change {
	return func(h *Host) { with(h.Datasets[name]) }
}

// Failing has the reading of a fact fail.
func Failing(kind facts.Kind) Change { return func(h *Host) { h.Fail(kind, ErrBroken) } }

// Used adds another zone's claim.
func Used(use facts.Use) Change { return func(h *Host) { h.Users = append(h.Users, use) } }

// Zone gives the host the record's zone, configured as declared.
func Zone(state zonex.State) Change {
	return func(h *Host) { h.Zones["db"] = zonex.Zone{ID: 1, Name: "db", State: state, Path: "/" + Root} }
}

// Configured edits that zone's configuration by hand.
func Configured(edit func(zonecfg.Config) zonecfg.Config) Change {
	return func(h *Host) { h.configure = append(h.configure, edit) }
}

// Service declares Web with port 80, and shows it in that state with that port.
func Service(state smfx.State, port string) Change {
	return func(h *Host) {
		h.Record.Spec.Services = []spec.Service{{FMRI: Web, Properties: []spec.Property{{Name: "config/port", Values: []string{"80"}}}}}
		h.Services[Web] = smfx.Status{State: state}
		h.Readback.Services[Web] = facts.Reading{Running: smfx.Properties{"config/port": {Type: names.AString, Values: []string{port}}}}
	}
}
