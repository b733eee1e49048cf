package resource_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
)

var (
	keptUp = All(Kept, Made(Root), Up)
	asLX   = Spec(func(z *spec.Zone) { z.Brand = "lx" })
)

func TestAddressesAndGatewaysAreSetFromInside(t *testing.T) {
	router := ledger.Router{Link: "vnic0", Address: "192.0.2.1"}
	leased := All(HasNIC, Spec(func(z *spec.Zone) {
		z.NICs[0].Addresses, z.NICs[0].Gateways = []string{spec.DHCP, "192.0.2.7/24"}, []string{router.Address}
	}))
	shows := func(addresses ...zonex.Address) Change {
		return func(h *Host) {
			h.Spec, h.Brand = facts.Expand(h.Record.Intent), brand.Of(h.Record.Spec.Brand)
			h.Network = h.Gap(zonex.Network{Addresses: addresses})
		}
	}
	addressed := func(routers ...ledger.Router) Change {
		return func(h *Host) { h.Record.Addressed, h.Record.Routers = true, routers }
	}
	recorded := func(addressed bool, routers ...ledger.Router) func(Taken) bool {
		return func(taken Taken) bool {
			r := taken.Ledger.Records["db"]
			return r.Addressed == addressed && slices.Equal(r.Routers, routers)
		}
	}
	ours := zonex.Address{Link: "vnic0", Name: "sledctldhcp", Type: zonex.DHCP, State: "ok"}
	byHand := zonex.Address{Link: "vnic0", Name: "mine", Type: zonex.Static, Text: "10.0.0.1/8", State: "ok"}
	sets := []string{`ipadm create-addr -T dhcp .*vnic0/sledctldhcp`, `ipadm create-addr -T static -a local=192.0.2.7/24 `, `route -p add -inet default 192.0.2.1`}
	effectRows{
		"a kept root records them":   {All(leased, keptUp, shows()), sets, recorded(true, router)},
		"a disposable one need not":  {All(leased, Up, shows()), sets, recorded(false)},
		"they follow the boot":       {All(leased, installed), append([]string{`^zoneadm -z db boot$`}, sets...), nil},
		"a kept root has its own":    {All(leased, Kept, Made(Root), installed, addressed(router)), []string{`^zoneadm -z db boot$`, `!ipadm|route`}, nil},
		"before packages":            {All(leased, Sparse, keptUp, shows(), lacksNginx), append(slices.Clone(sets), `pkg install`), nil},
		"gone, they are forgotten":   {All(keptUp, addressed(), shows(byHand)), []string{`!.`}, recorded(false)},
		"an earlier spec's, no more": {All(keptUp, addressed(router), shows(ours, byHand)), []string{`route -p delete -inet default 192.0.2.1`, `ipadm delete-addr vnic0/sledctldhcp`, `!mine`}, recorded(true)},
	}.check(t)
	verdictRows{
		"not before it has booted": {All(leased, Up, shows(), func(h *Host) { h.Unbooted = "no network" }), "wait for service", "it has not finished booting: no network"},
	}.check(t)
}

var lacksNginx = Change(func(h *Host) { h.Record.Spec.Packages, h.Lacks.Packages = []string{"git", "nginx"}, []string{"nginx"} })

func TestContentsAreAppliedFromInside(t *testing.T) {
	const other = "svc:/site/other:default"
	lacksFile := func(restart string) Change {
		return func(h *Host) {
			h.Record.Spec.Files = []spec.File{{Path: "/conf", Content: []byte("new"), Mode: 0o644, Restart: restart}}
			h.Lacks.Files = h.Record.Spec.Files
		}
	}
	lacksSetup := func(h *Host) {
		h.Record.Spec.Setup = []string{"first", "second"}
		h.Spec = facts.Expand(h.Record.Intent)
		h.Lacks.Setup = h.SetupLines()
	}
	retired := func(h *Host) { h.Record.Retired.Files = []spec.RetiredFile{{Path: "/old", SHA256: "sum"}} }
	altered := All(Up, retired, func(h *Host) { h.Lacks.Altered = []string{"/old"} })
	nothingOwed := func(taken Taken) bool {
		life := taken.Notes.Life.Hint("db")
		return len(life.Restarts)+len(life.OtherRestarts) == 0
	}
	const held = `^setprop general_ovr/enabled = boolean: false$`
	effectRows{
		"packages, files, then setup":          {All(Sparse, keptUp, lacksSetup, lacksFile(""), lacksNginx), []string{`pkg install.* nginx`, `write /conf`, `first`, `second`, `!git`}, nil},
		"a service to come is held":            {All(Sparse, keptUp, lacksNginx, Service(smfx.Absent, "80")), []string{`^add site/web$`, held, `pkg install`}, nil},
		"also for a setup line":                {All(Up, Service(smfx.Absent, "80"), lacksSetup), []string{held, `first`}, nil},
		"one that is there is not":             {All(Sparse, keptUp, lacksNginx, Service(smfx.Online, "80")), []string{`pkg install`, `!general_ovr|svcadm`}, nil},
		"a file restarts its service":          {All(Up, Service(smfx.Online, "80"), lacksFile(string(Web))), []string{`write /conf`, `^svcadm -z db disable`, `^svcadm -z db enable`}, nothingOwed},
		"or one that the spec lacks, at last":  {All(Up, lacksFile(other), lacksSetup), []string{`write /conf`, `second`, `^svcadm -z db restart ` + other}, nothingOwed},
		"or a systemd unit":                    {All(asLX, keptUp, lacksFile("nginx.service")), []string{`write /conf`, `systemctl restart nginx.service`}, nothingOwed},
		"a file that left the spec is removed": {All(Up, retired, func(h *Host) { h.Lacks.Retired = h.Record.Retired.Files }), []string{`remove /old`}, nil},
		"unless it was changed in the zone":    {altered, []string{`!.`}, func(taken Taken) bool { return taken.Ledger.Records["db"].Retired.Files == nil }},
		"a kept root that lacks nothing is recorded so": {
			All(keptUp, Spec(func(z *spec.Zone) { z.Packages = []string{"nginx"} })), []string{`!.`},
			func(taken Taken) bool {
				return reflect.DeepEqual(taken.Ledger.Records["db"].Provisioned, ledger.Provisioned{Packages: facts.Hash("nginx")})
			},
		},
	}.check(t)
	verdictRows{
		"a changed file is told of": {altered, "forget the files that left the spec", "stay, as they were changed in the zone: /old"},
		"a long list is cut":        {All(Sparse, keptUp, lacksNginx, func(h *Host) { h.Lacks.Packages = []string{"a", "b", "c", "d"} }), "install packages a, b and 2 more", "it lacks the packages"},
	}.check(t)

	// A kill may come between the write and the restart.
	h := New(Up, Service(smfx.Online, "80"), lacksFile(string(Web)))
	if life := h.Take(t, firm(h)...).Notes.Life.Hint("db"); !slices.Equal(life.Restarts, []names.FMRI{Web}) {
		t.Errorf("after the write, the note is %+v", life)
	}
}

func TestWhyAServiceIsNotOnline(t *testing.T) {
	const needed = "svc:/site/db:default"
	behind := func(state smfx.State) Change {
		return All(Up, Service(smfx.Offline, "80"), func(h *Host) {
			h.Waited, h.Holdups = 2*time.Second, map[names.FMRI]facts.Holdup{Web: {FMRI: needed, Status: smfx.Status{State: state}}}
		})
	}
	verdictRows{
		"what it needs is disabled":       {behind(smfx.Disabled), "wait for service", needed + ", which it depends on, is disabled"},
		"what it needs is absent":         {behind(smfx.Absent), "wait for service", needed + ", which it depends on, is absent"},
		"what it needs is in maintenance": {behind(smfx.Maintenance), "failed", needed + ", which it depends on, is in maintenance"},
		"SMF has not taken it on":         {All(Up, Service(smfx.Unseen, "80")), "wait for service", "is not there yet"},
	}.check(t)
}
