package plan_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/spec"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

func (h *host) survey() plan.Survey {
	return plan.Survey{World: h.World, Storage: h.Storage, Zones: h.Zones, Links: h.Links, Users: h.Users}
}

func noRecord(h *host) { clear(h.Ledger.Records) }

func TestSpares(t *testing.T) {
	const folder = "p/template"
	both := []string{template, folder}
	for name, tc := range map[string]struct {
		left change
		key  string
		want []string
	}{
		"no record":                 {noRecord, "", both},
		"a record needs it":         {stopped, "key", nil},
		"a record may need it":      {stopped, "", nil},
		"a record needs another":    {stopped, "other", []string{template}},
		"a clone":                   {all(noRecord, cloned(template)), "", nil},
		"a hold":                    {all(noRecord, held(template)), "", nil},
		"a child":                   {all(noRecord, foreign(template+"/mine")), "", nil},
		"a neighbour":               {all(noRecord, foreign(template+"2")), "", []string{template}},
		"a snapshot of the parent":  {all(noRecord, foreign(folder+"@s")), "", []string{template}},
		"the parent unmounted":      {all(noRecord, edit(folder, func(d *zfsx.Dataset) { d.Mounted = false })), "", []string{template}},
		"no tag":                    {all(noRecord, foreign(template)), "", nil},
		"no entry in the ledger":    {all(noRecord, func(h *host) { clear(h.Ledger.Shared) }), "", nil},
		"a zone mounts it":          {all(noRecord, used(plan.Use{Zone: "x", Path: "/" + template + "/root"})), "", nil},
		"datasets unknown":          {all(noRecord, unlisted), "", nil},
		"another pool of that name": {all(noRecord, impostor), "", nil},
	} {
		h := newHost(readyTemplate, func(h *host) {
			h.Ledger.Shared[folder] = ledger.Shared{Dataset: folder, Kind: ledger.Container, Pool: pool}
		}, tc.left)
		var got []string
		for _, spare := range h.survey().Spares(pool, func(ledger.Intent) (string, bool) { return tc.key, tc.key != "" }) {
			if spare.Dataset != nil {
				got = append(got, spare.Dataset.Name)
			}
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: would destroy %v, want %v", name, got, tc.want)
		}
	}
}

func TestCandidates(t *testing.T) {
	const year = 365 * 24 * time.Hour
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	aged := func(age time.Duration) change { return edit(root, func(d *zfsx.Dataset) { d.Created = now.Add(-age) }) }
	for name, tc := range map[string]struct {
		left change
		why  string
	}{
		"leaked":          {noRecord, ""},
		"with a snapshot": {all(noRecord, foreign(root+"@s")), ""},
		"recorded":        {all(), "a record names it"},
		"a zonepath":      {all(noRecord, zone(zonex.Configured)), "zonepath of db"},
		"tagged":          {all(noRecord, rootTagged(zfsx.Tag{Value: "x", Received: true})), "sledctl:owner"},
		"Oxide's":         {all(noRecord, edit(root, func(d *zfsx.Dataset) { d.OxideUUID = local("x") })), "oxide:uuid"},
		"a zvol":          {all(noRecord, edit(root, func(d *zfsx.Dataset) { d.Type = zfsx.Volume })), "not a filesystem"},
		"zoned":           {all(noRecord, edit(root, func(d *zfsx.Dataset) { d.Zoned = true })), "no mountpoint"},
		"held":            {all(noRecord, held(root)), "hold"},
		"cloned":          {all(noRecord, cloned(root)), "clone"},
		"with a child":    {all(noRecord, foreign(root+"/mine")), "lies under it"},
		"young":           {all(noRecord, aged(time.Minute)), "only 1m0s old"},
		"from 1987":       {all(noRecord, aged(40*year)), "age is unknown"},
		"from 2067":       {all(noRecord, aged(-40*year)), "age is unknown"},
		"no clock":        {all(noRecord, func(h *host) { h.Clock.Synced = false }), "not synchronised"},
	} {
		h := newHost(foreign(root), aged(2*time.Hour), func(h *host) { h.Clock.Synced = true }, tc.left)
		got := h.survey().Candidates(plan.Unowned{Glob: "p/zone/d*", MinAge: time.Hour, Now: now, Clock: h.Clock})
		if len(got) != 1 || !strings.Contains(got[0].Reason, tc.why) || (got[0].Reason == "") != (tc.why == "") {
			t.Errorf("%s: got %+v, want the reason %q", name, got, tc.why)
		}
	}
}

func TestRelaunch(t *testing.T) {
	const refused, same, afresh = "refused", "same zone", "new zone"
	limit := func(z *spec.Zone) { z.Caps.MemoryBytes = 1 << 30 }
	for name, tc := range map[string]struct {
		left    change
		edit    func(*spec.Zone)
		replace bool
		want    string
	}{
		"no change":                {all(), func(*spec.Zone) {}, true, same},
		"labels":                   {all(), func(z *spec.Zone) { z.Labels = map[string]string{"a": "b"} }, false, same},
		"caps":                     {all(), limit, false, refused},
		"caps, with replace":       {all(), limit, true, afresh},
		"caps, stopped":            {stopped, limit, false, afresh},
		"another pool":             {stopped, func(z *spec.Zone) { z.Pool = "q" }, true, refused},
		"a kept root's kind":       {kept, func(z *spec.Zone) { z.Root = spec.Disposable }, true, refused},
		"a kept root's images":     {all(kept, made(root)), func(z *spec.Zone) { z.Images = []spec.Image{{Path: "/j"}} }, true, refused},
		"data to another pool":     {hasData, func(z *spec.Zone) { z.Data = []spec.Data{{Name: "d", Pool: "q"}} }, true, refused},
		"data becomes attached":    {hasData, func(z *spec.Zone) { z.Data = []spec.Data{{Name: "d", Dataset: volume}} }, true, refused},
		"data dropped from a spec": {hasData, func(z *spec.Zone) { z.Data = nil }, true, afresh},
		"an unfinished purge":      {all(hasData, purgeOwed), func(*spec.Zone) {}, true, refused},
	} {
		h := newHost(tc.left)
		next := h.Record.Spec
		tc.edit(&next)
		in, v := h.Relaunch(h.Record, plan.Relaunch{Spec: &next, Replace: tc.replace})
		got := same
		if v != nil {
			got = refused
		} else if in.Incarnation != h.Record.Incarnation {
			got = afresh
		}
		if got != tc.want {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
		if !slices.Equal(plan.Holdings(in), plan.Holdings(h.Record.Intent)) {
			t.Errorf("%s: the record now holds %v", name, plan.Holdings(in))
		}
	}
}
