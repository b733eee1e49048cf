package plan_test

import (
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
)

var (
	conf = spec.File{Path: "/conf", Content: []byte("new"), Mode: 0o644, Restart: string(Web)}

	withContents = Spec(func(z *spec.Zone) {
		z.Packages, z.Files, z.Setup = []string{"nginx"}, []spec.File{conf}, []string{"a", "b"}
	})
	withReady   = Spec(func(z *spec.Zone) { z.Ready = "true" })
	withOldFile = Change(func(h *Host) {
		h.Record.Retired.Files = []spec.RetiredFile{{Path: "/old", SHA256: "sum", Restart: "other"}}
	})
	seenRunning  = Change(func(h *Host) { h.Notes.Verified = h.Verification() })
	staleConf    = Change(func(h *Host) { h.Lacks.Files = []spec.File{conf} })
	notReady     = Change(func(h *Host) { h.Unready = "exit status 1" })
	outOfTime    = Change(func(h *Host) { h.Waited = time.Hour })
	unseenInside = Change(func(h *Host) { h.Forget(facts.Inside &^ facts.Initless) })
)

// expanded is for the changes that ask the facts about the spec.
func expanded(change Change) Change {
	return func(h *Host) {
		h.Spec = facts.Expand(h.Record.Intent)
		change(h)
	}
}

func TestProvisioning(t *testing.T) {
	const (
		web        = string(Web)
		everything = "install packages nginx, write /conf, run setup line 1, run setup line 2"
		boot       = "prepare the services > boot"
	)
	online, held := Service(smfx.Online, "80"), Service(smfx.Disabled, "80")
	halted := All(Kept, Made(Root), withContents, online, ReadyRoot, Zone(zonex.Installed))
	provisioned := expanded(func(h *Host) { h.Record.Provisioned = h.Provisioned() })
	empty := expanded(func(h *Host) { h.Lacks = h.Shortfall(h.Spec.Packages, nil) })
	owesOther := Change(func(h *Host) { h.Notes.Life.OtherRestarts = []string{"other"} })
	Rows{
		"a root that was never provisioned holds its services": {
			All(halted, withReady), boot + " > look again > " + everything + " > look again > enable " + web + " > look again > wait for its ready check"},
		"a provisioned root just boots": {All(halted, provisioned), boot},
		"a line added while it was stopped": {
			All(halted, provisioned, Spec(func(z *spec.Zone) { z.Setup = []string{"c", "b", "a"} })), boot + " > look again > run setup line 1 > look again > enable " + web},
		"what the boot itself needs is not held": {
			All(halted, Spec(func(z *spec.Zone) { z.Files, z.Setup, z.Services[0].FMRI = nil, nil, "svc:/network/physical:default" })),
			boot + " > look again > install packages nginx"},
		"after the boot":              {All(withContents, held, Up, empty), everything + " > look again > enable " + web},
		"nothing lacks":               {All(withContents, withReady, online, Up), "running"},
		"a verified zone is let be":   {All(withContents, withReady, online, Up, seenRunning, unseenInside), "running"},
		"a plain zone is not entered": {All(online, Up, unseenInside), "running"},
		"verify looks again":          {All(withContents, Up, seenRunning, unseenInside, func(h *Host) { h.Mode.Verify = true }), "asks"},
		"its data is not mounted yet": {All(withContents, Up, empty, func(h *Host) { h.Unbooted = "offline" }), "wait for service"},
		"it cannot be read":           {All(withContents, Up, Failing(facts.Lacks)), "wait for service"},
		"it can never be read":        {All(withContents, Up, Failing(facts.Lacks), outOfTime), "failed"},

		"a file and a property": {
			All(withContents, Service(smfx.Online, "81"), Up, staleConf), "write /conf > look again > configure service " + web + " > look again > restart " + web},
		"a file that fixes a service": {All(withContents, Service(smfx.Maintenance, "80"), Up, staleConf), "write /conf > look again > restart " + web},
		"a file of a service that is off": {
			All(withContents, held, Spec(func(z *spec.Zone) { z.Services[0].Disabled = true }), Up, staleConf), "write /conf"},
		"a file that left": {
			All(withOldFile, Up, func(h *Host) { h.Lacks.Retired = h.Record.Retired.Files }), "remove /old > look again > restart other"},
		"its restart is still pending":  {All(withOldFile, Up, owesOther), "restart other"},
		"then its path is given up":     {All(withOldFile, Up), "forget the files that left the spec"},
		"but not in a forked ledger":    {All(withOldFile, Up, func(h *Host) { h.World.Ledger.Forked = true }), "running"},
		"a restart that no file names":  {All(withContents, Up, owesOther), "running"},
		"not ready":                     {All(withReady, Up, notReady), "wait for ready"},
		"never ready":                   {All(withReady, Up, notReady, outOfTime), "failed"},
		"not ready, for a dependent":    {All(withReady, Up, notReady, As(facts.Dependent)), "wait for ready"},
		"ready comes after the service": {All(withReady, Service(smfx.Offline, "80"), Up, unseenInside), "wait for service"},
		"a failure outweighs the note": {
			All(withReady, Up, seenRunning, notReady, func(h *Host) { h.Record.Failure = &ledger.Failure{Boot: h.World.Boot} }), "failed"},
	}.Check(t)
}

func TestAddressesFromInside(t *testing.T) {
	const router = "192.0.2.1"
	leased := All(HasNIC, Spec(func(z *spec.Zone) {
		z.NICs[0].Addresses, z.NICs[0].Gateways = []string{"dhcp", "2001:db8::7/64"}, []string{router}
	}), Up)
	shows := func(routers []string, addresses ...zonex.Address) Change {
		return expanded(func(h *Host) {
			h.Brand.SMF = true
			h.Network = h.Gap(zonex.Network{Addresses: addresses, Routers: routers})
		})
	}
	byHand := func(kind zonex.AddressType, text, state string) zonex.Address {
		return zonex.Address{Link: "vnic0", Name: string(kind), Type: kind, Text: text, State: state}
	}
	lease, local, static := byHand(zonex.DHCP, "192.0.2.9/24", "ok"), byHand(zonex.Addrconf, "fe80::1/10", "ok"), byHand(zonex.Static, "2001:db8:0::7/64", "ok")
	old := zonex.Address{Link: "gone0", Name: "sledctldhcp", Type: zonex.DHCP, State: "disabled"}
	hadRouter := Change(func(h *Host) {
		h.Record.Addressed, h.Record.Routers = true, []ledger.Router{{Link: "gone0", Address: router}}
	})
	Rows{
		"none yet": {All(leased, shows(nil)),
			"add address addrconf on vnic0, add address dhcp on vnic0, add address 2001:db8::7/64 on vnic0 > look again > add gateway 192.0.2.1"},
		"those made by hand serve, and others stay": {
			All(leased, shows([]string{router}, lease, local, static, byHand(zonex.Static, "10.0.0.1/8", "down"))), "running"},
		"no lease, so no gateway": {All(leased, shows(nil, byHand(zonex.DHCP, "", "ok"), local, static)), "wait for address"},
		"a duplicate":             {All(leased, shows(nil, lease, local, byHand(zonex.Static, static.Text, "duplicate"))), "wait for address"},
		"an earlier spec's":       {All(Up, hadRouter, shows(nil, old, old, lease)), "delete gateway 192.0.2.1, delete address dhcp on gone0"},
		"lx sets its own":         {All(leased, Spec(func(z *spec.Zone) { z.Brand = "lx" }), unseenInside), "running"},
	}.Check(t)
}

func TestAnUnreachableRepositoryIsAWait(t *testing.T) {
	h := New(withContents, Up, func(h *Host) { h.Lacks.Packages = []string{"nginx"} })
	before := plan.Next(h.Zone)
	failure := &step.Failure{Step: before.Stages.Steps()[0], Err: step.Unmet{Err: ErrBroken, Need: facts.NeedRepository}}
	if v := plan.Review(h.Zone, failure, before); Summary(v) != "wait for repository" || v.Stalled == nil {
		t.Errorf("got %s", Summary(v))
	}
}

func TestAnAdoptedRootCountsAsSetUp(t *testing.T) {
	h := New(withContents, Foreign(Root))
	if h.Record.Progress = resource.AsSetUp(h.Zone, ledger.Progress{}); len(h.OwedLines()) != 0 {
		t.Errorf("it owes %v", h.OwedLines())
	}
	if h.Storage.Dataset(facts.RootPlace(h.Record.Intent)).GUID++; len(h.OwedLines()) != 2 {
		t.Errorf("the next root owes only %v", h.OwedLines())
	}
	if own := New(withContents, Up); resource.AsSetUp(own.Zone, ledger.Progress{}).AdoptedSetup != nil {
		t.Error("adopting a record's own root again skips its setup")
	}
	if h := New(withContents, Up, staleConf); !plan.Mismatch(h.Zone).Is(facts.Unsafe) {
		t.Error("a zone whose file differs is adopted")
	}
}
