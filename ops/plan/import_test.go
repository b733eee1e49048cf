package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/plan"
	. "github.com/sledctl/sledctl/ops/plan/plantest"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/zonecfg"
)

func cloneOfTemplate(h *Host) { h.Datasets[Root].Origin = Template + facts.TemplateSnapshot }

// afterLoss leaves the host as the record made it, under a new ledger.
func afterLoss(changes ...Change) *Host {
	h := New(changes...)
	h.World.Ledger = &ledger.State{ID: "new", Host: ledger.Plain}
	return h
}

func TestImportSaysWhatTheHostShows(t *testing.T) {
	byHand := All(Zone(zonex.Running), Strangers, Foreign(Root), HasNIC)
	for name, row := range map[string]struct {
		host       Change
		tuned      []string
		has, lacks string
	}{
		"a VNIC":               {host: All(byHand, persistent("vnic0")), has: "zonepath: /p/zone/db|over: net0|mac: 02:|root: keep", lacks: "#"},
		"a temporary VNIC":     {host: byHand, has: "link: vnic0|is temporary", lacks: "over:"},
		"a shaped VNIC":        {host: All(byHand, persistent("vnic0")), tuned: []string{"maxbw"}, has: "has maxbw set", lacks: "over:"},
		"data under it":        {host: All(byHand, withZonecfg(zonecfg.Named(zonecfg.Dataset, Root+"/d"))), has: "lies under the zonepath"},
		"a clone":              {host: All(Up, HasData, HasNIC, cloneOfTemplate), has: "root: disposable|pool: p\n|name: d\n|mount: /p/data|/lost/|over: net0", lacks: "dataset:"},
		"a clone that is kept": {host: All(Up, cloneOfTemplate, Edit(Root, func(d *zfsx.Dataset) { d.Ready = Local("now:1:") })), has: "root: keep"},
		"a whole root":         {host: Up, has: "root: keep|whether its root was disposable", lacks: "images:"},
		"data alone":           {host: HasData, has: "root: disposable|name: d\n|only its data is known"},
		"a root alone":         {host: ReadyRoot, has: "the brand of its root p/zone/db is unknown"},
		"a disk alone":         {host: All(HasData, Edit(Volume, func(d *zfsx.Dataset) { d.Type = zfsx.Volume })), has: "the order of its disks"},
		"two of one name":      {host: All(HasData, func(h *Host) { h.AddOwned("S", Root) }), has: "two zones of that name"},
		"unreadable":           {host: Zone(zonex.Unreadable), has: "cannot read"},
	} {
		h := afterLoss(row.host)
		imported, err := plan.NewImporter(h.Survey(), h.PersistentLinks, map[string][]string{"vnic0": row.tuned}).Import("db", h.Config)
		text, _ := spec.MarshalImported([]spec.Imported{imported})
		if err != nil {
			text = []byte(err.Error())
		}
		for part := range strings.SplitSeq(row.has, "|") {
			if !strings.Contains(string(text), part) || row.lacks != "" && strings.Contains(string(text), row.lacks) {
				t.Errorf("%s: want %q, and no %q, in:\n%s", name, part, row.lacks, text)
			}
		}
	}
}

func TestOnlyAnotherLedgersDataIsAnOrphan(t *testing.T) {
	for name, row := range map[string]struct {
		host *Host
		kept bool
		want []string
	}{
		"a lost ledger's":        {afterLoss(HasData), false, []string{"db"}},
		"a zone's":               {afterLoss(HasData, Up), false, nil},
		"kept by rm":             {New(HasData, NoRecord), false, nil},
		"kept by rm, and wanted": {New(HasData, NoRecord), true, []string{"db"}},
		"a template":             {afterLoss(ReadyTemplate), true, nil},
	} {
		if got := plan.NewImporter(row.host.Survey(), nil, nil).Orphans(row.kept); !slices.Equal(got, row.want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestALostLedgersTemplatesAndDroppedDataAreTakenOver(t *testing.T) {
	h := afterLoss(ReadyTemplate, Up, HasData, func(h *Host) { h.AddOwned("R", Parent+"/dropped") })
	if steps := h.Survey().TakeOver(func(ledger.ID) bool { return false }); len(steps) > 0 {
		t.Errorf("it takes over %v, of a ledger that is not lost", steps)
	}
	taken := h.Take(t, h.Survey().TakeOver(func(id ledger.ID) bool { return id == "L" })...)
	taken.Has(t, "^zfs set sledctl:owner=new:shared:p/template/key p/template/key$")
	if shared := taken.Ledger.Shared; shared[Template].Kind != ledger.Template || shared["p/template"].Kind != ledger.Container {
		t.Errorf("the shared datasets are %v", shared)
	}
	in, o := h.Survey().Locate(plan.NewIntent(h.Record.Spec, "S", "now"), h.Config)
	if volume, _ := facts.FindVolume(in, "dropped"); o != nil || volume.Dataset != Parent+"/dropped" {
		t.Errorf("its volumes are %v (%v)", in.Volumes, o)
	}
}

func TestAdoptAllRepairsOnlyWhatIsPlainlyTheRecords(t *testing.T) {
	for name, row := range map[string]struct {
		host Change
		want bool
	}{
		"its zone on an untagged root": {All(Foreign(Root), Zone(zonex.Running), Strangers), true},
		"another ledger's tag":         {rootTagged(Local("M:S:" + Root)), true},
		"someone's dataset":            {Foreign(Root), false},
		"someone's zone":               {All(Zone(zonex.Running), Strangers), false},
	} {
		if h := New(row.host); h.Survey().IsHalfClaimed(h.Record) != row.want {
			t.Errorf("%s: want %t", name, row.want)
		}
	}
}
