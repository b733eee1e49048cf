package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zonex"
	zonebrand "github.com/sledctl/sledctl/zonex/brand"
)

// Grade is how a check came out.
type Grade string

// A warning is worth knowing; a problem keeps sledctl or a zone from working.
const (
	Fine    Grade = "ok"
	Warning Grade = "warning"
	Problem Grade = "problem"
)

// Diagnosis is one check of the host.
type Diagnosis struct {
	Check  string `json:"check"`
	Grade  Grade  `json:"grade"`
	Detail string `json:"detail"`
	Cure   string `json:"cure,omitempty"`
}

const brandFolder = "/usr/lib/brand"

// Doctor checks the host and the ledger, and changes nothing.
func (e *Engine) Doctor(ctx context.Context, request Request) []Diagnosis {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		cause, cure, _ := strings.Cut(err.Error(), "\n  ")
		return append([]Diagnosis{{"tools", Problem, cause, cure}}, e.checkLedger(ctx)...)
	}
	state, err := e.Ledger.Read(ctx)
	if err != nil {
		state = &ledger.State{}
	}
	return slices.Concat(
		[]Diagnosis{{Check: "tools", Grade: Fine, Detail: "all are on " + e.settings.ToolPath}, inv.checkPrivilege(ctx)},
		e.checkLedger(ctx), inv.checkPools(ctx, state), inv.checkBrands(state),
		[]Diagnosis{inv.checkSledAgent(ctx, state), inv.checkClock(ctx, state)},
	)
}

func anyRunning(state *ledger.State, is func(*ledger.Record) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(state.Records)), func(r *ledger.Record) bool { return r.Want == ledger.Running && is(r) })
}

// gradeIf makes a problem of a finding that affects a zone.
func gradeIf(affects bool) Grade {
	if affects {
		return Problem
	}
	return Warning
}

func (inv *invocation) checkPrivilege(ctx context.Context) Diagnosis {
	const check = "privilege"
	out, err := inv.host.Runner.Run(ctx, run.Command{Tool: "zonename"})
	switch zone := strings.TrimSpace(out.Stdout); {
	case err != nil:
		return Diagnosis{check, Problem, err.Error(), "see the setting tool_path"}
	case zone != "global":
		return Diagnosis{check, Problem, "this is zone " + zone, "run sledctl in the global zone"}
	case runtime.GOOS == "illumos" && os.Geteuid() != 0:
		return Diagnosis{check, Problem, "this is not root", "run sledctl as root, or through pfexec"}
	}
	if _, err := inv.look.ZoneList(ctx, inv.began); err != nil {
		return Diagnosis{check, Problem, err.Error(), "zoneadm list -cp"}
	}
	return Diagnosis{Check: check, Grade: Fine, Detail: "in the global zone, and able to write run_dir"}
}

func (e *Engine) checkLedger(ctx context.Context) []Diagnosis {
	const check = "ledger"
	report, err := e.LedgerStatus(ctx)
	var found []Diagnosis
	switch {
	case errors.Is(err, ledger.ErrAbsent):
		return []Diagnosis{{check, Problem, err.Error(), "sledctl init, or mount the M.2s"}}
	case err != nil:
		found = append(found, Diagnosis{check, Problem, err.Error(), "sledctl ledger status, then sledctl ledger repair --from PATH"})
	case report.Host == ledger.Sled && len(report.Copies) < 2:
		found = append(found, Diagnosis{check, Warning, "it has one copy", "mount the other M.2, then: sledctl ledger repair"})
	}
	for _, c := range report.Copies {
		diagnosis := Diagnosis{Check: check, Grade: Fine, Detail: fmt.Sprintf("%s is %s", c.Path, c.Health)}
		if c.Health != ledger.Good {
			diagnosis.Grade, diagnosis.Cure = Problem, "sledctl ledger repair"
		}
		if c.Health == ledger.Away || c.Health == ledger.Unwritable {
			diagnosis.Cure = "mend or replace its disk, then: sledctl ledger repair"
		}
		found = append(found, diagnosis)
	}
	return found
}

func (inv *invocation) checkPools(ctx context.Context, state *ledger.State) []Diagnosis {
	const check = "pools"
	storage, err := inv.look.AllStorage(ctx, inv.began)
	if err != nil {
		return []Diagnosis{{check, Problem, err.Error(), "zpool status"}}
	}
	var found []Diagnosis
	for _, pool := range poolReports(inv.worldOf(state), storage) {
		if pool.Problem != "" {
			found = append(found, Diagnosis{check, gradeIf(len(pool.Zones) > 0), pool.Name + ": " + pool.Problem, "sledctl pools"})
		}
	}
	if len(found) == 0 {
		return []Diagnosis{{Check: check, Grade: Fine, Detail: fmt.Sprintf("%d imported; no recorded pool is absent", len(storage.Imported))}}
	}
	return found
}

// checkBrands covers those that records use, and a sled's default.
func (inv *invocation) checkBrands(state *ledger.State) []Diagnosis {
	const check = "brand"
	brands := map[zonebrand.Name]bool{}
	switch state.Host {
	case ledger.Sled:
		brands["omicron1"] = true
	case ledger.Plain:
		brands["sparse"] = true
	}
	for _, record := range state.Records {
		brands[record.Spec.Brand] = true
	}
	_, folderErr := os.Stat(brandFolder)
	var found []Diagnosis
	for _, brand := range slices.Sorted(maps.Keys(brands)) {
		grade := gradeIf(anyRunning(state, func(r *ledger.Record) bool { return r.Spec.Brand == brand }))
		_, err := os.Stat(filepath.Join(brandFolder, string(brand), "config.xml"))
		dir, hasBaseline := zonex.FindBaseline(inv.settings.Observe.BaselineDirs)
		switch {
		case folderErr == nil && err != nil:
			found = append(found, Diagnosis{check, grade, string(brand) + " is not installed", "pkg install brand/" + string(brand)})
		case brand == "omicron1" && !hasBaseline:
			found = append(found, Diagnosis{check, grade, "omicron1 has no baseline", plan.BaselineAdvice})
		case brand == "omicron1":
			found = append(found, Diagnosis{Check: check, Grade: Fine, Detail: "omicron1 has its baseline in " + dir})
		case folderErr == nil:
			found = append(found, Diagnosis{Check: check, Grade: Fine, Detail: string(brand) + " is installed"})
		default:
			found = append(found, Diagnosis{check, Warning, fmt.Sprintf("%s was not checked: there is no %s", brand, brandFolder), ""})
		}
	}
	return found
}

func (inv *invocation) checkSledAgent(ctx context.Context, state *ledger.State) Diagnosis {
	const check = "sled agent"
	switch enabled, err := inv.sledAgentEnabled(ctx); {
	case err != nil:
		return Diagnosis{check, Problem, err.Error(), "svcs -x"}
	case enabled:
		grade := gradeIf(anyRunning(state, func(r *ledger.Record) bool { return strings.HasPrefix(r.Name, sledAgentPrefix) }))
		return Diagnosis{check, grade, "it is enabled, and removes every oxz_ zone when it starts", "use other names, or: svcadm disable " + string(smfx.SledAgent)}
	}
	return Diagnosis{Check: check, Grade: Fine, Detail: "it is not enabled"}
}

func (inv *invocation) checkClock(ctx context.Context, state *ledger.State) Diagnosis {
	const check = "clock"
	if clock, _ := inv.look.Clock(ctx, inv.began); !clock.Synced {
		grade := gradeIf(anyRunning(state, func(r *ledger.Record) bool { return r.Spec.NeedsTime }))
		return Diagnosis{check, grade, "it is not synchronised: " + clock.Why, "start NTP, or change the setting time_check; needs_time and gc --min-age depend on it"}
	}
	return Diagnosis{Check: check, Grade: Fine, Detail: "it is synchronised, at " + time.Now().UTC().Format(time.RFC3339)}
}
