package resource_test

import (
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
)

func TestARenameLeavesNoMomentInWhichTheHostWouldMountTheData(t *testing.T) {
	const renamed = Parent + "/e"
	mounts := Edit(Volume, func(d *zfsx.Dataset) { d.Mountpoint, d.Mounted, d.CanMount = "/data", false, zfsx.CanMountOn })
	New(All(installed, HasData, mounts, func(h *Host) {
		h.Record.Spec.Data[0].Name, h.Record.Volumes[0].Name, h.Record.Volumes[0].Dataset = "e", "e", renamed
		h.Record.Made, h.Record.Moves = []string{renamed}, map[string]string{renamed: Volume}
	})).TakeNext(t).Has(t, `^zfs set sledctl:ready=renaming:zoned,canmount \S+/d
zfs set canmount=noauto \S+/d
zfs set zoned=off \S+/d
zfs rename \S+/d \S+/e
zfs set zoned=on \S+/e
zfs set canmount=on \S+/e
zfs inherit sledctl:ready \S+/e$`)
}

func TestNothingEmptyTakesThePlaceOfData(t *testing.T) {
	left := All(installed, WantsData, func(h *Host) {
		h.AddOwned("R", Parent)
		h.Add(Parent + "/old").Mountpoint = "/data"
	})
	Rows{
		"left under its former name": {All(left, Spec(func(z *spec.Zone) { z.Data[0].Was = "old" })), "refused"},
		"left at its mount":          {All(left, Spec(func(z *spec.Zone) { z.Data[0].Mount = "/data" })), "refused"},
		"a rename was cut short":     {All(installed, HasData, Edit(Volume, func(d *zfsx.Dataset) { d.Ready = Local("renaming:canmount") })), "delegate " + Volume},
		"a mount's pool is away": {All(installed, func(h *Host) {
			h.Record.Spec.Mounts = []spec.Mount{{Source: "/q", Dir: "/x"}}
			h.Paths.Mounts = map[string]facts.MountSource{"/q": {Real: "/q", Empty: true}}
			h.Record.SourcePools = map[string]ledger.Pool{"/q": {Name: "q", GUID: 99}}
		}), "wait for pool"},
	}.Check(t)
}
