package plan_test

import (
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
	fill         = "install > write the SMF profile > mark ready p/zone/db"
	build        = "configure + create p/zone/db > " + fill
	fresh        = build + " > boot"
	discard      = "delete the configuration + save logs > destroy p/zone/db"
	clearing     = "delete the configuration + save logs > configure + destroy p/zone/db > "
	clearingRoot = "save logs > configure + destroy p/zone/db > "
	refill       = "create p/zone/db > " + fill
	clone        = "clone root p/zone/db + configure > attach + write the SMF profile > boot"
	freshState   = build + " > record the data > boot"
)

func TestStartGoesOnFromWhatWasLeft(t *testing.T) {
	checkRows(t, []row{
		{"nothing", all(), fresh},
		{"no parent", func(h *host) { delete(h.datasets, "p/zone") }, "create parent p/zone > " + fresh},
		{"a configuration", zone(zonex.Configured), "delete the configuration > " + fresh},
		{"a bare root", bareRoot, clearingRoot + refill + " > boot"},
		{"half an install", all(bareRoot, zone(zonex.Incomplete)), clearing + refill + " > boot"},
		{"an install not marked ready", all(bareRoot, zone(zonex.Installed)), clearing + refill + " > boot"},
		{"an installed zone", all(readyRoot, zone(zonex.Installed)), "write the SMF profile > boot"},
		{"a ready zone", all(readyRoot, zone(zonex.Ready)), "boot"},
		{"a zone that is down", all(readyRoot, zone(zonex.Down)), "halt > look again > write the SMF profile > boot"},
		{"a mounted zone", all(readyRoot, zone(zonex.Mounted)), "unmount the zone > look again > write the SMF profile > boot"},
		{"a running zone", up, "running"},
		{"a running zone and a new boot id", all(up, rebooted), "running"},
		{"the root of an earlier boot", all(readyRoot, rebooted), clearingRoot + refill + " > boot"},
		{"the zone being replaced", all(up, replaced), "halt > look again > " + clearing + refill + " > boot"},
		{"no link", wantsNIC, "configure + create link vnic0 + create p/zone/db > " + fill + " > boot"},
		{"its link", hasNIC, fresh},
		{"no data", wantsData, "configure + create p/data/db + create p/zone/db > create p/data/db/d > " + fill + " > record the data > boot"},
		{"its data", hasData, fresh},
		{"data that is not recorded yet", all(hasData, func(h *host) { h.Record.Made = nil }), freshState},

		{"no template", templates, "create parent p/template > install template p/template/key > " + clone},
		{"a template", readyTemplate, clone},
		{"a template not marked ready", all(readyTemplate, edit(template, func(d *zfsx.Dataset) { d.Ready = zfsx.Tag{} })), "install template p/template/key > " + clone},
		{"a template to build before a replace", all(templates, up, replaced), "create parent p/template > install template p/template/key > look again > halt > look again > " + clearing + "clone root p/zone/db > attach + write the SMF profile > boot"},

		{"half a kept root", all(kept, bareRoot), clearingRoot + refill + " > record the data > boot"},
		{"a kept root after a reboot", all(kept, readyRoot, made(root), rebooted), "configure > attach > boot"},
		{"a kept root that is installed", all(kept, readyRoot, made(root), zone(zonex.Installed), rebooted), "boot"},
		{"a kept root that lost its mark", all(kept, bareRoot, made(root)), "configure > attach > mark ready p/zone/db > boot"},
		{"a kept root with a garbled mark", all(kept, bareRoot, edit(root, func(d *zfsx.Dataset) { d.Ready = local("?") })), "configure > attach > mark ready p/zone/db > record the data > boot"},
		{"a kept root being replaced", all(kept, up, made(root), replaced), "shut down > look again > delete the configuration > configure > attach > mark ready p/zone/db > boot"},
	})
}

func TestStartWaitsOrRefuses(t *testing.T) {
	unmounted := edit("p/zone", func(d *zfsx.Dataset) { d.Mounted = false })
	failed := func(h *host) { h.Record.Failure = &ledger.Failure{Boot: h.Boot, Reason: "it broke"} }
	checkRows(t, []row{
		{"pool away", poolAway, "wait for pool"},
		{"pool exported", all(poolAway, func(h *host) { h.Importable = []zfsx.Importable{{GUID: pool.GUID}} }), "import pool p"},
		{"another pool of that name", impostor, "wait for pool"},
		{"pool renamed", func(h *host) { h.Storage.Imported[0].Name = "q" }, "wait for pool"},
		{"pool faulted", func(h *host) { h.Storage.Imported[0].Health = "FAULTED" }, "wait for pool"},
		{"datasets unknown", all(hasData, unlisted), "wait for pool"},
		{"zones unknown", all(bareRoot, failing(plan.Zones)), "wait for host"},
		{"links unknown", failing(plan.Links), "wait for host"},
		{"zone unreadable", zone(zonex.Unreadable), "wait for host"},
		{"no key", edit("p/zone", func(d *zfsx.Dataset) { d.KeyMissing = true }), "wait for key"},
		{"parent unmounted", unmounted, "mount p/zone"},
		{"strays under the parent", all(unmounted, func(h *host) { h.Strays = map[string]string{"p/zone": "/p/zone/x"} }), "wait for mount"},
		{"parent read-only", edit("p/zone", func(d *zfsx.Dataset) { d.ReadOnly = true }), "wait for mount"},
		{"no lower link", all(wantsNIC, func(h *host) { clear(h.Links) }), "wait for link"},
		{"no image, and a zone to replace", all(up, replaced, func(h *host) { h.Files.Images = []string{"/i"} }), "wait for image"},
		{"no baseline", func(h *host) { h.Files.Baseline = true }, "wait for baseline"},
		{"no clock", func(h *host) { h.Record.Spec.NeedsTime = true }, "wait for clock"},
		{"a dependency is down", func(h *host) {
			h.Record.Spec.After, h.Dependencies = []string{"dns"}, []plan.Dependency{{Name: "dns", Obstacle: "is stopped"}}
		}, "wait for dependency"},
		{"disputed", func(h *host) { h.Ledger.Disputed = map[string]bool{"db": true} }, "wait for ledger"},

		{"another's root", foreign(root), "refused"},
		{"another's data", all(wantsData, foreign(parent)), "refused"},
		{"another's zone", all(zone(zonex.Installed), strangers), "refused"},
		{"data vanished", all(wantsData, made(volume)), "refused"},
		{"kept root vanished", all(kept, made(root)), "refused"},
		{"a hold on the root to replace", all(up, replaced, held(root)), "refused"},

		{"a failure of this boot", failed, "failed"},
		{"a failure of an earlier boot", all(failed, rebooted), fresh},
		{"a failure mended by hand", all(failed, up), "running"},
		{"it keeps dying", all(readyRoot, zone(zonex.Installed), func(h *host) {
			h.Notes.Life = plan.Life{Booted: true, Deaths: make([]time.Duration, plan.MaxDeaths)}
		}), "failed"},
		{"on_boot stop, after a reboot", all(readyRoot, rebooted, func(h *host) { h.Record.Spec.OnBoot = spec.StopOnBoot }), "save logs > destroy p/zone/db > record the cleanup"},
	})
}

func TestRunningMeansWorking(t *testing.T) {
	checkRows(t, []row{
		{"online", all(up, service(smfx.Online, "80")), "running"},
		{"import under way", all(up, service(smfx.Online, "1"), func(h *host) { delete(h.Services, smfx.ManifestImport) }), "wait for service"},
		{"wrong value", all(up, service(smfx.Online, "1")), "configure service " + string(web) + " > look again > restart " + string(web)},
		{"wrong value in another's zone", all(up, service(smfx.Online, "1"), strangers), "refused"},
		{"restart owed", all(up, service(smfx.Online, "80"), func(h *host) { h.Notes.Life.Owed = []names.FMRI{web} }), "restart " + string(web)},
		{"disabled", all(up, service(smfx.Disabled, "80")), "enable " + string(web)},
		{"to be disabled", all(up, service(smfx.Online, "80"), func(h *host) { h.Record.Spec.Services[0].Disabled = true }), "disable " + string(web)},
		{"maintenance", all(up, service(smfx.Maintenance, "80")), "failed"},
		{"maintenance, and a launch", all(up, service(smfx.Maintenance, "80"), func(h *host) { h.Mode.Retry = true }), "restart " + string(web)},
		{"states unknown", all(up, service(smfx.Online, "80"), failing(plan.Services)), "wait for host"},
	})
}
