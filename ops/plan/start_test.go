package plan_test

import (
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

const (
	fill     = "install, mark ready p/zone/db"
	fresh    = "configure + create p/zone/db > " + fill + " > boot"
	remake   = "configure + destroy p/zone/db, create p/zone/db > " + fill
	clearing = "delete the configuration + save logs > "
	clone    = "clone root p/zone/db + configure > attach > boot"
	swap     = "save logs > destroy p/zone/db, clone root p/zone/db > boot"
	halted   = "halt > look again > "
)

var (
	installed = All(ReadyRoot, Zone(zonex.Installed))
	keptRoot  = All(Kept, ReadyRoot, Made(Root))
	failed    = Change(func(h *Host) { h.Record.Failure = &ledger.Failure{Boot: h.World.Boot, Reason: "it broke"} })
	doubted   = All(As(facts.Replayer), func(h *Host) { h.World.Doubted = true })
	afterDNS  = Change(func(h *Host) {
		h.Record.Spec.After, h.Dependencies = []string{"dns"}, []facts.Dependency{{Name: "dns", Problem: "is stopped"}}
	})
)

// reserving is a launch of new data where 2M are free.
func reserving(size string) Change {
	return All(WantsData, Edit("p/data", func(d *zfsx.Dataset) { d.Available = 2 << 20 }), func(h *Host) {
		h.Mode.Forecast, h.Record.Spec.Data[0].Properties = true, map[string]string{"reservation": size}
	})
}

func TestStartGoesOnFromWhatWasLeft(t *testing.T) {
	Rows{
		"nothing":                          {All(), fresh},
		"no parent":                        {func(h *Host) { delete(h.Datasets, "p/zone") }, "create parent p/zone > " + fresh},
		"a configuration":                  {Zone(zonex.Configured), "create p/zone/db > " + fill + " > boot"},
		"a bare root":                      {BareRoot, "save logs > " + remake + " > boot"},
		"half an install":                  {All(BareRoot, Zone(zonex.Incomplete)), clearing + remake + " > boot"},
		"an install not marked ready":      {All(BareRoot, Zone(zonex.Installed)), clearing + remake + " > boot"},
		"an installed zone":                {installed, "boot"},
		"a zone uninstalled by hand":       {All(ReadyRoot, Zone(zonex.Configured)), "save logs > destroy p/zone/db, create p/zone/db > " + fill + " > boot"},
		"a ready zone":                     {All(ReadyRoot, Zone(zonex.Ready)), halted + "boot"},
		"a zone that is down":              {All(ReadyRoot, Zone(zonex.Down)), halted + "boot"},
		"a mounted zone":                   {All(ReadyRoot, Zone(zonex.Mounted)), "unmount the zone > look again > boot"},
		"a running zone":                   {Up, "running"},
		"a running zone and a new boot id": {All(Up, Rebooted), "running"},
		"the root of an earlier boot":      {All(ReadyRoot, Rebooted), "save logs > " + remake + " > boot"},
		"the zone being replaced":          {All(Up, Replaced), halted + clearing + remake + " > boot"},
		"services":                         {All(installed, Service(smfx.Absent, "")), "prepare the services > boot"},

		"data that fits":                {reserving("2M"), "configure + create p/data/db, create p/data/db/d + create p/zone/db > " + fill + " > record the data > boot"},
		"data that does not fit":        {reserving("3M"), "refused"},
		"no data":                       {WantsData, "configure + create p/data/db, create p/data/db/d + create p/zone/db > " + fill + " > record the data > boot"},
		"its data":                      {HasData, fresh},
		"data that is not recorded yet": {All(installed, HasData, func(h *Host) { h.Record.Made = nil }), "record the data > boot"},
		"new data before a replace":     {All(Up, Replaced, ReadyTemplate, WantsData), "create p/data/db, create p/data/db/d > shut down > look again > save logs > destroy p/zone/db, clone root p/zone/db > record the data > boot"},

		"no template":                 {Templates, "create parent p/template > install template p/template/key > " + clone},
		"a template":                  {ReadyTemplate, clone},
		"a template not marked ready": {All(ReadyTemplate, Edit(Template, func(d *zfsx.Dataset) { d.Ready = zfsx.Tag{} })), "clear the unfinished template p/template/key, install template p/template/key > " + clone},
		"another's template":          {All(Templates, Foreign("p/template"), Foreign(Template)), "refused"},
		"a clone to replace":          {All(ReadyTemplate, Up, Replaced), halted + swap},
		"a template before a replace": {All(Templates, Up, Replaced), "create parent p/template > install template p/template/key > look again > " + halted + swap},

		"half a kept root":                {All(Kept, BareRoot), "save logs > " + remake + " > record the data > boot"},
		"a kept root after a reboot":      {All(keptRoot, Rebooted), "configure > attach > boot"},
		"a kept root that is installed":   {All(keptRoot, Zone(zonex.Installed), Rebooted), "boot"},
		"a kept root that lost its mark":  {All(Kept, BareRoot, Made(Root)), "configure > attach > mark ready p/zone/db, boot"},
		"a kept root with a garbled mark": {All(Kept, BareRoot, Edit(Root, func(d *zfsx.Dataset) { d.Ready = Local("?") })), "configure > attach > record the data > mark ready p/zone/db, boot"},
		"a kept root being replaced":      {All(Kept, Up, Made(Root), Replaced), "shut down > look again > mark ready p/zone/db, boot"},
		"a kept root emptied by hand":     {All(keptRoot, func(h *Host) { h.Paths.EmptyRoot = true }), "refused"},
	}.Check(t)
}

func TestStartWaitsOrRefuses(t *testing.T) {
	unmounted := Edit("p/zone", func(d *zfsx.Dataset) { d.Mounted = false })
	exited := All(installed, Spec(func(z *spec.Zone) { z.Restart = spec.RestartNever }), func(h *Host) { h.Notes.Life.Booted = true })
	hasRun := Change(func(h *Host) { h.Notes.Verified = h.Verification() })
	Rows{
		"pool away":                 {PoolAway, "wait for pool"},
		"pool exported":             {All(PoolAway, func(h *Host) { h.Importable = []zfsx.Importable{{GUID: Pool.GUID}} }), "import pool p"},
		"another pool of that name": {Impostor, "wait for pool"},
		"pool renamed":              {func(h *Host) { h.Storage.Imported[0].Name = "q" }, "wait for pool"},
		"pool faulted":              {func(h *Host) { h.Storage.Imported[0].Health = "FAULTED" }, "wait for pool"},
		"datasets unknown":          {All(HasData, Unlisted), "wait for pool"},
		"zones unknown":             {All(BareRoot, Failing(facts.Zones)), "wait for host"},
		"zones not read":            {func(h *Host) { h.Forget(facts.Zones) }, "asks"},
		"zone unreadable":           {Zone(zonex.Unreadable), "wait for host"},
		"parent unmounted":          {unmounted, "mount p/zone"},
		"strays under the parent":   {All(unmounted, func(h *Host) { h.Strays = map[string]string{"p/zone": "/p/zone/x"} }), "wait for mount"},
		"parent read-only":          {Edit("p/zone", func(d *zfsx.Dataset) { d.ReadOnly = true }), "wait for mount"},
		"parent zoned":              {Edit("p/zone", func(d *zfsx.Dataset) { d.Zoned = true }), "wait for mount"},
		"parent with no mountpoint": {Edit("p/zone", func(d *zfsx.Dataset) { d.Mountpoint = "none" }), "wait for mount"},
		"an unsafe zonepath":        {Edit("p/zone", func(d *zfsx.Dataset) { d.Mountpoint = "/a b" }), "refused"},
		"a root that cannot mount":  {All(keptRoot, Edit(Root, func(d *zfsx.Dataset) { d.Mounted, d.CanMount = false, zfsx.CanMountOff })), "wait for mount"},
		"no image, and a replace":   {All(Up, Replaced, func(h *Host) { h.Paths.Images = []string{"/i"} }), "wait for image"},
		"no baseline":               {func(h *Host) { h.Paths.Baseline = true }, "wait for baseline"},
		"no brand":                  {func(h *Host) { h.Paths.Brand = true }, "wait for brand"},
		"no attached dataset":       {All(WantsData, func(h *Host) { h.Record.Volumes[0].Attached = true }), "wait for dataset"},
		"disputed":                  {func(h *Host) { h.World.Ledger.Disputed = map[string]bool{"db": true} }, "wait for ledger"},
		"doubted, with new data":    {All(doubted, WantsData), "wait for ledger"},
		"doubted, with a new root":  {All(doubted, Kept), "wait for ledger"},
		"doubted, with its data":    {All(doubted, HasData), fresh},

		"only the boot waits for the clock":  {Spec(func(z *spec.Zone) { z.NeedsTime = true }), "configure + create p/zone/db > " + fill + "; wait for clock"},
		"the clock is set":                   {func(h *Host) { h.Record.Spec.NeedsTime, h.Clock.Synced = true, true }, fresh},
		"a dependency is down":               {All(installed, afterDNS), "wait for dependency"},
		"a dependency holds back a halt":     {All(Up, Replaced, afterDNS), "wait for dependency"},
		"a dry run sees a gate past a mount": {All(afterDNS, Edit("p", func(d *zfsx.Dataset) { d.Mounted = false }), func(h *Host) { h.Mode.Forecast = true }), "mount p; wait for dependency"},
		"a dependency runs":                  {All(installed, afterDNS, func(h *Host) { h.Dependencies[0].Problem = "" }), "boot"},

		"another's root":           {Foreign(Root), "refused"},
		"another's data":           {All(WantsData, Foreign(Parent)), "refused"},
		"another's zone":           {All(Zone(zonex.Installed), Strangers), "refused"},
		"data vanished":            {All(WantsData, Made(Volume)), "refused"},
		"kept root vanished":       {All(Kept, Made(Root)), "refused"},
		"a child of the old root":  {All(Up, Replaced, Foreign(Root+"/mine")), "refused"},
		"a hold on the old root":   {All(ReadyTemplate, Up, Replaced, Held(Root)), halted + "save logs > set aside p/zone/db, clone root p/zone/db > boot"},
		"a clone of the old root":  {All(ReadyTemplate, installed, Rebooted, Cloned(Root)), "save logs > set aside p/zone/db, clone root p/zone/db > boot"},
		"a failure of this boot":   {failed, "failed"},
		"a failure of the last":    {All(failed, Rebooted), fresh},
		"a failure fixed by hand":  {All(failed, Up), "running"},
		"it keeps dying":           {All(installed, func(h *Host) { h.Notes.Life = facts.Life{Booted: true, Deaths: make([]time.Duration, facts.MaxDeaths)} }), "failed"},
		"on_boot stop, rebooted":   {All(ReadyRoot, Rebooted, Spec(func(z *spec.Zone) { z.OnBoot = spec.StopOnBoot })), "save logs > destroy p/zone/db > record the cleanup"},
		"it fell over":             {exited, "failed"},
		"it has exited":            {All(exited, hasRun), clearing + "destroy p/zone/db"},
		"it has exited; a launch":  {All(exited, hasRun, func(h *Host) { h.Mode.Retry = true }), "forget its last run > boot"},
		"gc starts nothing":        {As(facts.Collector), "skipped"},
		"replay keeps off a pause": {All(As(facts.Replayer), func(h *Host) { h.Record.Pause = &ledger.Pause{By: "me"} }), "stopped"},
	}.Check(t)
}

func TestRunningMeansWorking(t *testing.T) {
	web := string(Web)
	offline := func(blocker smfx.State) Change {
		return All(Up, Service(smfx.Offline, "80"), func(h *Host) {
			h.Waited, h.Holdups = 2*time.Second, map[names.FMRI]facts.Holdup{Web: {FMRI: "svc:/a:b", Status: smfx.Status{State: blocker}}}
		})
	}
	quota := All(Up, HasData, Spec(func(z *spec.Zone) { z.Data[0].Properties = map[string]string{"quota": "1M"} }))
	Rows{
		"online":                      {All(Up, Service(smfx.Online, "80")), "running"},
		"import under way":            {All(Up, Service(smfx.Online, "1"), func(h *Host) { delete(h.Services, smfx.ManifestImport) }), "wait for service"},
		"the repository is gone":      {All(Up, func(h *Host) { h.Fail(facts.Services, smfx.ErrUnavailable) }), "wait for service"},
		"wrong value":                 {All(Up, Service(smfx.Online, "1")), "configure service " + web + " > look again > restart " + web},
		"wrong value, verified":       {All(Up, Service(smfx.Online, "1"), func(h *Host) { h.Notes.Verified = h.Verification() }), "running"},
		"wrong value, and no attr":    {All(Up, Service(smfx.Online, "1"), Strangers), "refused"},
		"restart pending":             {All(Up, Service(smfx.Online, "80"), func(h *Host) { h.Notes.Life.Restarts = []names.FMRI{Web} }), "restart " + web},
		"disabled":                    {All(Up, Service(smfx.Disabled, "80")), "enable " + web},
		"to be disabled":              {All(Up, Service(smfx.Online, "80"), func(h *Host) { h.Record.Spec.Services[0].Disabled = true }), "disable " + web},
		"maintenance":                 {All(Up, Service(smfx.Maintenance, "80")), "failed"},
		"maintenance, and a launch":   {All(Up, Service(smfx.Maintenance, "80"), func(h *Host) { h.Mode.Retry = true }), "restart " + web},
		"a dependency in maintenance": {offline(smfx.Maintenance), "failed"},
		"a dependency is disabled":    {offline(smfx.Disabled), "wait for service"},
		"offline for too long":        {All(offline(smfx.Disabled), func(h *Host) { h.Waited = time.Hour }), "failed"},
		"states unknown":              {All(Up, Service(smfx.Online, "80"), Failing(facts.Services)), "wait for host"},
		"a quota differs":             {quota, "set properties of p/data/db/d"},
		"a quota is too small":        {All(quota, Edit(Volume, func(d *zfsx.Dataset) { d.Used = 2 << 20 }), func(h *Host) { h.Mode.Forecast = true }), "refused"},
		"a dependent ignores a quota": {All(quota, As(facts.Dependent)), "running"},
	}.Check(t)
}

func TestTheConfigurationIsKeptAndPutRight(t *testing.T) {
	property := func(name, value string) Change {
		return Configured(func(c zonecfg.Config) zonecfg.Config {
			return c.With(zonecfg.Config{Properties: map[string]string{name: value}})
		})
	}
	without := func(key zonecfg.Key) Change {
		return Configured(func(c zonecfg.Config) zonecfg.Config { return c.Without(key) })
	}
	overQuota := All(Spec(func(z *spec.Zone) { z.Caps.RootBytes = 1 << 20 }), Edit(Root, func(d *zfsx.Dataset) { d.Used = 2 << 20 }))
	capped := Spec(func(z *spec.Zone) { z.Caps.LWPs = 500 })
	dropped := func(key zonecfg.Key) Change { return func(h *Host) { h.Record.Dropped = []zonecfg.Key{key} } }
	Rows{
		"an addition":                   {All(Up, property("fs-allowed", "ufs")), "running"},
		"an addition, and a boot":       {All(installed, property("fs-allowed", "ufs")), "boot"},
		"an addition is recorded first": {All(Stopped, installed, property("fs-allowed", "ufs")), "record the settings made by hand, delete the configuration + save logs > destroy p/zone/db > record the cleanup"},
		"autoboot":                      {All(Up, property("autoboot", "true")), "edit the configuration"},
		"its data is taken out":         {All(installed, HasData, without(zonecfg.Dataset.Key(Volume))), "edit the configuration > boot"},
		"a cap":                         {All(Up, capped, without(zonecfg.Rctl.Key(zonecfg.LWPs))), "set the limit zone.max-lwps, edit the configuration"},
		"what a spec has dropped":       {All(Up, property("fs-allowed", "ufs"), dropped("fs-allowed")), "edit the configuration"},
		"a dependent ignores drift":     {All(Up, property("autoboot", "true"), As(facts.Dependent)), "running"},
		"a root quota":                  {All(Up, Spec(func(z *spec.Zone) { z.Caps.RootBytes = 1 << 30 })), "set the quota of p/zone/db"},
		"a quota below a kept root":     {All(keptRoot, overQuota, func(h *Host) { h.Mode.Forecast = true }), "refused"},
		"the same, unattended":          {All(keptRoot, overQuota, As(facts.Replayer)), "configure > attach > boot"},
		"a quota below an old root":     {All(ReadyTemplate, Up, Replaced, overQuota), halted + swap},
		"a root quota made by hand":     {All(Up, Edit(Root, func(d *zfsx.Dataset) { d.Quota = 1 })), "running"},
		"a root quota that was dropped": {All(Up, Edit(Root, func(d *zfsx.Dataset) { d.Quota = 1 }), dropped(facts.RootQuota)), "set the quota of p/zone/db"},
	}.Check(t)
}

func TestAZoneBootsOnlyOnItsOwnLinks(t *testing.T) {
	link := func(edit func(*zonex.Link)) Change {
		return All(installed, HasNIC, func(h *Host) {
			l := h.Links["vnic0"]
			edit(&l)
			h.Links["vnic0"] = l
		})
	}
	nic := func(edit func(*spec.NIC)) Change { return Spec(func(z *spec.Zone) { edit(&z.NICs[0]) }) }
	jumbo := All(installed, WantsNIC, nic(func(n *spec.NIC) { n.MTU = 9000 }), func(h *Host) { h.Links["net0"] = zonex.Link{Name: "net0", MTU: 1500} })
	auto := All(installed, WantsNIC, nic(func(n *spec.NIC) { n.Over = spec.AutoLink }))
	Rows{
		"no link":               {All(installed, WantsNIC), "create link vnic0 > boot"},
		"its link":              {All(installed, HasNIC), "boot"},
		"links unknown":         {All(WantsNIC, Failing(facts.Links)), "wait for host"},
		"no lower link":         {All(WantsNIC, func(h *Host) { clear(h.Links) }), "wait for link"},
		"the wrong VLAN":        {link(func(l *zonex.Link) { l.VLAN = 9 }), "delete link vnic0, create link vnic0 > boot"},
		"the wrong lower link":  {link(func(l *zonex.Link) { l.Over = "net1" }), "delete link vnic0, create link vnic0 > boot"},
		"another's link":        {link(func(l *zonex.Link) { l.MAC = "02:00:00:00:00:01" }), "refused"},
		"the wrong MTU":         {All(installed, HasNIC, nic(func(n *spec.NIC) { n.MTU = 9000 })), "set the MTU of vnic0 > boot"},
		"too large an MTU":      {jumbo, "refused"},
		"too large, unattended": {All(jumbo, As(facts.Replayer)), "wait for link"},
		"an existing link":      {All(installed, HasNIC, nic(func(n *spec.NIC) { n.Over = "" })), "boot"},
		"it is not there yet":   {All(installed, WantsNIC, nic(func(n *spec.NIC) { n.Over = "" })), "wait for link"},
		"it is never deleted":   {All(Stopped, HasNIC, nic(func(n *spec.NIC) { n.Over = "" })), "record the cleanup"},
		"auto, with no route":   {auto, "wait for link"},
		"auto":                  {All(auto, func(h *Host) { h.Routes = map[string]string{"n": "net0"} }), "create link vnic0 > boot"},
		"over a VNIC of VLAN 9": {All(link(func(l *zonex.Link) { l.VLAN = 9 }), nic(func(n *spec.NIC) { n.Over = "v9" }), func(h *Host) { h.Links["v9"] = zonex.Link{Class: zonex.ClassVNIC, Over: "net0", VLAN: 9} }), "boot"},
		"an earlier spec's link": {All(installed, WantsNIC, func(h *Host) {
			h.Record.OldLinks, h.Links["old0"] = []string{"old0"}, zonex.Link{Class: zonex.ClassVNIC}
		}), "delete link old0, create link vnic0 > boot"},
	}.Check(t)
}

func TestAMountNeverStartsOnABareFolder(t *testing.T) {
	source := func(s facts.MountSource) Change {
		return All(installed, Foreign("p/share"), Spec(func(z *spec.Zone) { z.Mounts = []spec.Mount{{Source: "/p/share/x", Dir: "/x"}} }), func(h *Host) {
			s.Real = "/p/share/x"
			h.Paths.Mounts = map[string]facts.MountSource{s.Real: s}
			h.Datasets["p/share"].GUID, h.Record.SourceDatasets = 5, map[string]uint64{s.Real: 5}
		})
	}
	Rows{
		"there":     {source(facts.MountSource{}), "boot"},
		"empty":     {source(facts.MountSource{Empty: true}), "boot"},
		"missing":   {source(facts.MountSource{Missing: true}), "wait for path"},
		"moved":     {All(source(facts.MountSource{Empty: true}), Edit("p/share", func(d *zfsx.Dataset) { d.Mountpoint = "/else" })), "wait for mount"},
		"unmounted": {All(source(facts.MountSource{}), Edit("p/share", func(d *zfsx.Dataset) { d.Mounted = false })), "wait for mount"},
	}.Check(t)
}

func TestDatasetsMoveUnderAKill(t *testing.T) {
	const safe, renamed = "p/sledctl/zone/db", "p/data/db/e"
	moving := All(Sled, keptRoot, Made(safe), func(h *Host) { h.Record.Root, h.Record.Moves = safe, map[string]string{safe: Root} })
	moved := func(from, to string) Change {
		return func(h *Host) {
			old := *h.Datasets[from]
			delete(h.Datasets, from)
			h.Add(to).Owner, h.Datasets[to].Ready = old.Owner, old.Ready
		}
	}
	was := All(installed, HasData, func(h *Host) {
		h.Record.Spec.Data[0].Name, h.Record.Volumes[0].Name, h.Record.Volumes[0].Dataset = "e", "e", renamed
		h.Record.Made, h.Record.Moves = []string{renamed}, map[string]string{renamed: Volume}
	})
	Rows{
		"a running zone stays":         {All(Sled, Up), "running"},
		"a disposable root goes first": {All(Sled, ReadyRoot, Rebooted), "save logs > destroy p/zone/db, record the new place of p/zone/db"},
		"no root":                      {Sled, "record the new place of p/zone/db"},
		"a doubted ledger":             {All(Sled, doubted), fresh},
		"a kept root is recorded":      {All(Sled, keptRoot), "record the new place of p/zone/db"},
		"then renamed":                 {All(moving, Zone(zonex.Installed)), "create parent p/sledctl, create parent p/sledctl/zone > delete the configuration > rename p/zone/db, tag " + safe},
		"then tagged":                  {All(moving, moved(Root, safe)), "tag " + safe},
		"then the move is recorded":    {All(moving, moved(Root, safe), func(h *Host) { h.AddOwned("R", safe).Ready = Local(h.Stamp().String()) }), "record the move to " + safe},
		"data is renamed":              {was, "rename p/data/db/d, tag " + renamed},
		"data is delegated again":      {All(was, moved(Volume, renamed), Edit(renamed, func(d *zfsx.Dataset) { d.Ready = Local("renaming:zoned") })), "delegate " + renamed},
	}.Check(t)
}

func TestAPackageRootJoinsTheHostsBootEnvironment(t *testing.T) {
	const zbe = Root + "/ROOT/zbe"
	of := func(parent string) Change {
		return All(Sparse, keptRoot, Foreign(Root+"/ROOT"), func(h *Host) {
			d := h.Add(zbe)
			d.Mountpoint, d.Zoned, d.ActiveBE, d.ParentBE, h.BootEnvironment = "legacy", true, Local("on"), Local(parent), "this"
		})
	}
	const join = "give the host's boot environment to " + zbe
	Rows{
		"its own":              {of("this"), "configure > attach > boot"},
		"another's":            {of("other"), "configure > " + join + ", attach, detach, attach and update > boot"},
		"another's, installed": {All(of("other"), Zone(zonex.Installed)), join + ", detach, attach and update > boot"},
		"detached":             {All(of("other"), Edit(zbe, func(d *zfsx.Dataset) { d.Zoned, d.Mounted, d.Mountpoint = false, false, "/"+Root+"/root" })), "configure > mount " + zbe + ", attach and update > boot"},
		"none":                 {All(Sparse, keptRoot), "refused"},
		"with services":        {All(of("this"), Zone(zonex.Installed), Service(smfx.Absent, "")), "ready, prepare the services > boot"},
	}.Check(t)
}
