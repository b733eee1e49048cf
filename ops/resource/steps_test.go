package resource_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

var installed = All(ReadyRoot, Zone(zonex.Installed))

func TestStepsRunTheseCommands(t *testing.T) {
	const zbe, renamed = Root + "/ROOT/zbe", Parent + "/e"
	capped := Spec(func(z *spec.Zone) { z.Caps = spec.Caps{LWPs: 500, RootBytes: 1024} })
	hasShares := Configured(func(c zonecfg.Config) zonecfg.Config {
		return c.Without(zonecfg.Rctl.Key(zonecfg.LWPs)).With(zonecfg.Config{Resources: []zonecfg.Resource{zonecfg.Cap(zonecfg.CPUCap, 100)}})
	})
	for name, c := range map[string]struct {
		host Change
		want []string
	}{
		"a first start": {All(WantsNIC, WantsData, capped, Spec(func(z *spec.Zone) { z.Data[0].Mount, z.NICs[0].MTU = "/data", 9000 })), []string{
			`^zfs create -o quota=1024 -o sledctl:owner=L:R:p/zone/db p/zone/db$`,
			`^zfs create -o mountpoint=/data -o sledctl:owner=L:R:p/data/db/d -o zoned=on p/data/db/d$`,
			`^dladm create-vnic -l net0 -m 02:\S+ vnic0$`, `^set value="L:R:db"$`,
			`^zoneadm -z db install /i\nzfs set sledctl:ready=now:1:digest p/zone/db\nzoneadm -z db boot$`,
		}},
		"a sled's links are temporary": {All(Sled, installed, WantsNIC), []string{`^dladm create-vnic -t -l net0 `}},
		"an MTU":                       {All(installed, HasNIC, Spec(func(z *spec.Zone) { z.NICs[0].MTU = 9000 })), []string{`^dladm set-linkprop -p mtu=9000 vnic0$`}},
		"a template": {All(Templates, Foreign("p/template"), func(h *Host) { h.AddOwned(facts.SharedID, Template) }), []string{
			`^zfs destroy p/template/key$`, `^zoneadm -z sledctl-\w+ install /i$`, `^zfs snapshot p/template/key@ready$`,
		}},
		"a clone":         {ReadyTemplate, []string{`^zfs clone .*sledctl:ready=now:1:digest p/template/key@ready p/zone/db$`, `^zoneadm -z db attach -F$`}},
		"an import":       {All(PoolAway, func(h *Host) { h.Importable = []zfsx.Importable{{GUID: Pool.GUID}} }), []string{`^zpool import 7$`}},
		"a mount":         {Edit("p/zone", func(d *zfsx.Dataset) { d.Mounted = false }), []string{`^zfs mount p/zone$`}},
		"a stop":          {All(Stopped, Up, HasNIC), []string{`^zoneadm -z db halt$`, `^zonecfg -z db delete -F$`, `^zfs destroy p/zone/db$`, `^dladm delete-vnic vnic0$`}},
		"a graceful stop": {All(Stopped, Up, Kept, Sparse), []string{`^zoneadm -z db shutdown\nzoneadm -z db halt$`}},
		"a mounted zone":  {All(Stopped, ReadyRoot, Zone(zonex.Mounted)), []string{`^zoneadm -z db unmount$`}},
		"an uninstall":    {All(Stopped, Sparse, installed), []string{`^zoneadm -z db uninstall -F\nzonecfg -z db delete -F$`}},
		"a purge is recursive only for what was seen": {All(Purging, ReadyRoot, HasData, Foreign(Volume+"@s"), Edit(Volume, func(d *zfsx.Dataset) { d.Zoned = true })), []string{
			`^zfs destroy p/zone/db\nzfs destroy -r p/data/db/d\nzfs destroy p/data/db$`,
		}},
		"a held root": {All(ReadyRoot, Rebooted, Held(Root)), []string{`^zfs rename p/zone/db p/zone/db-old-0$`}},
		"caps": {All(Up, capped, hasShares, func(h *Host) { h.Record.Dropped = []zonecfg.Key{zonecfg.Rctl.Key(zonecfg.CPUCap)} }), []string{
			`^prctl -x .*zone.cpu-cap`, `^prctl .*zone.max-lwps -v 500`, `^zfs set quota=1024 p/zone/db$`,
		}},
		"a dropped quota": {All(Up, Edit(Root, func(d *zfsx.Dataset) { d.Quota = 1 }), func(h *Host) { h.Record.Dropped = []zonecfg.Key{facts.RootQuota} }), []string{`^zfs set quota=none p/zone/db$`}},
		"properties of data": {All(Up, HasData, func(h *Host) {
			h.Record.Spec.Data[0].Properties, h.Record.Retired.Data = map[string]string{"quota": "1G"}, map[string][]string{"d": {"compression"}}
			h.Readback.Datasets[Volume] = map[string]zfsx.Setting{"compression": {Value: "on", Local: true}}
		}), []string{`^zfs inherit compression p/data/db/d$`, `^zfs set quota=1G p/data/db/d$`}},
		"services before a boot": {All(installed, Service(smfx.Absent, "")), []string{`^told: svc:/site/web:default: config/port = 80$`, `value=.80.`}},
		"a secret":               {All(installed, Service(smfx.Absent, ""), Spec(func(z *spec.Zone) { z.Services[0].Properties[0].Secret = true })), []string{`^told: \S+ config/port = \*+$`}},
		"a restart":              {All(Up, Service(smfx.Online, "80"), func(h *Host) { h.Notes.Life.Restarts = []names.FMRI{Web} }), []string{`^svcadm -z db disable \S+\nsvcadm -z db enable `}},
		"a renaming": {All(installed, HasData, func(h *Host) {
			h.Record.Spec.Data[0].Name, h.Record.Volumes[0].Name, h.Record.Volumes[0].Dataset = "e", "e", renamed
			h.Record.Made, h.Record.Moves = []string{renamed}, map[string]string{renamed: Volume}
		}), []string{`^zfs rename p/data/db/d p/data/db/e$`, `^zfs set zoned=on p/data/db/e$`, `^zfs set sledctl:owner=L:R:p/data/db/e p/data/db/e$`}},
		"another boot environment": {All(Sparse, Kept, ReadyRoot, Foreign(Root+"/ROOT"), func(h *Host) {
			d := h.Add(zbe)
			d.Mountpoint, d.Zoned, d.ActiveBE, h.BootEnvironment = "legacy", true, Local("on"), "this"
		}), []string{`^zfs set org.opensolaris.libbe:parentbe=this \S+/zbe\nzoneadm -z db attach -F\nzoneadm -z db detach\nzoneadm -z db attach -u$`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			New(c.host).TakeNext(t).Has(t, c.want...)
		})
	}
}

func TestStepsRecordThis(t *testing.T) {
	const safe = "p/sledctl/zone/db"
	byHand := Configured(func(c zonecfg.Config) zonecfg.Config { return c.WithAttr("comment", "mine") })
	for name, c := range map[string]struct {
		host Change
		want func(*ledger.Record, *ledger.State) bool
	}{
		"new data": {WantsData, func(r *ledger.Record, _ *ledger.State) bool { return slices.Equal(r.Made, []string{Volume}) }},
		"a parent": {func(h *Host) { delete(h.Datasets, "p/zone") }, func(_ *ledger.Record, s *ledger.State) bool { return s.Shared["p/zone"].Kind == ledger.Container }},
		"an old root": {All(ReadyRoot, Rebooted, Held(Root)), func(r *ledger.Record, _ *ledger.State) bool {
			return slices.Equal(r.Aside, []string{Root + "-old-0"})
		}},
		"its end":     {All(Stopped, func(h *Host) { h.Record.Aside = []string{Root + "-old-0"} }), func(r *ledger.Record, _ *ledger.State) bool { return len(r.Aside) == 0 && facts.Freed(r) }},
		"an addition": {All(Up, byHand), func(r *ledger.Record, _ *ledger.State) bool { return r.Extra.Attr("comment") == "mine" }},
		"a move": {All(Sled, Kept, ReadyRoot, Made(Root)), func(r *ledger.Record, _ *ledger.State) bool {
			return r.Root == safe && r.Moves[safe] == Root && slices.Contains(r.Made, safe)
		}},
		"its end too": {All(Kept, ReadyRoot, func(h *Host) { h.Record.Moves = map[string]string{Root: "p/old"} }), func(r *ledger.Record, _ *ledger.State) bool { return r.Moves == nil }},
		"kept data":   {All(KeepData, HasData), func(r *ledger.Record, s *ledger.State) bool { return r == nil && s.Shared[Volume].Kind == ledger.Kept }},
		"a blocker":   {All(Stopped, ReadyRoot, Held(Root)), func(r *ledger.Record, _ *ledger.State) bool { return r.Blocker != "" && !facts.Freed(r) }},
		"a failure": {All(Up, Service(smfx.Maintenance, "80"), func(h *Host) { h.Diagnosis = "its log" }), func(r *ledger.Record, _ *ledger.State) bool {
			return r.Failure != nil && r.Failure.Detail == "its log"
		}},
		"a failure fixed": {All(Up, func(h *Host) { h.Record.Failure = &ledger.Failure{Boot: "now"} }), func(r *ledger.Record, _ *ledger.State) bool { return r.Failure == nil }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if taken := New(c.host).TakeNext(t); !c.want(taken.Ledger.Records["db"], taken.Ledger) {
				t.Errorf("the ledger has %+v and %+v after:\n%s", taken.Ledger.Records["db"], taken.Ledger.Shared, taken.Transcript)
			}
		})
	}
}

func TestAChangedValueIsSetAndTheRestartNotedFirst(t *testing.T) {
	zonepath := t.TempDir()
	if err := os.Mkdir(filepath.Join(zonepath, "root"), 0o755); err != nil {
		t.Fatal(err)
	}
	h := New(Up, Service(smfx.Online, "1"), Edit(Root, func(d *zfsx.Dataset) { d.Mountpoint = zonepath }), func(h *Host) {
		h.Zones["db"] = zonex.Zone{ID: 1, Name: "db", State: zonex.Running, Path: zonepath}
	})
	taken := h.Take(t, plan.Next(h.Zone).Stages.Firm().Steps()...)
	taken.Has(t, `^setprop config/port = astring: "80"$`)
	if life := taken.Notes.Life.Hint("db"); !slices.Equal(life.Restarts, []names.FMRI{Web}) {
		t.Errorf("the note is %+v", life)
	}
}
