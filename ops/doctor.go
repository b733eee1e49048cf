package ops

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/engine"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/resource"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zonex"
	"github.com/sledctl/sledctl/zonex/brand"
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

// Doctor checks the host and the ledger, and changes nothing.
func (e *Engine) Doctor(ctx context.Context, request Request) []Diagnosis {
	ctx, s, err := e.session(ctx, request)
	if err != nil {
		cause, cure, _ := strings.Cut(err.Error(), "\n  ")
		return append([]Diagnosis{{"tools", Problem, cause, cure}}, e.checkLedger(ctx)...)
	}
	state, err := e.Ledger.Read(ctx)
	if err != nil {
		state = &ledger.State{}
	}
	return slices.Concat(
		[]Diagnosis{{Check: "tools", Grade: Fine, Detail: "all are on " + e.settings.ToolPath}, e.checkPrivilege(ctx, s)},
		e.checkLedger(ctx), e.checkPools(ctx, s, state), e.checkBrands(state),
		[]Diagnosis{e.checkSledAgent(ctx, state), e.checkClock(ctx, s, state)},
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

func (e *Engine) checkPrivilege(ctx context.Context, s *engine.Session) Diagnosis {
	const check = "privilege"
	out, err := e.host.Runner.Run(ctx, run.Command{Tool: "zonename"})
	switch zone := strings.TrimSpace(out.Stdout); {
	case err != nil:
		return Diagnosis{check, Problem, err.Error(), "see the setting tool_path"}
	case zone != "global":
		return Diagnosis{check, Problem, "this is zone " + zone, "run sledctl in the global zone"}
	case runtime.GOOS == "illumos" && os.Geteuid() != 0:
		return Diagnosis{check, Problem, "this is not root", "run sledctl as root, or through pfexec"}
	}
	if _, err := s.Look.ZoneList(ctx, s.Began); err != nil {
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
		if why := e.Absence(ctx); why != nil {
			cause, cure, _ := strings.Cut(why.Error(), "\n  ")
			return []Diagnosis{{check, Problem, cause, cure}}
		}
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
		if c.Health == ledger.Away || c.Health == ledger.Unwritable || c.Health == ledger.Hung {
			diagnosis.Cure = "fix or replace its disk, then: sledctl ledger repair"
		}
		found = append(found, diagnosis)
	}
	return found
}

func (e *Engine) checkPools(ctx context.Context, s *engine.Session, state *ledger.State) []Diagnosis {
	const check = "pools"
	storage, err := s.Look.AllStorage(ctx, s.Began)
	if err != nil {
		return []Diagnosis{{check, Problem, err.Error(), "zpool status"}}
	}
	if state.Host == "" {
		state = &ledger.State{Host: facts.KindOfHost(storage.Imported)}
	}
	var found []Diagnosis
	for _, pool := range poolReports(s.WorldOf(state), storage) {
		if pool.Problem != "" {
			found = append(found, Diagnosis{check, gradeIf(len(pool.Zones) > 0 && !pool.onlyRoots), pool.Name + ": " + pool.Problem, "sledctl pools"})
		}
	}
	if len(found) == 0 {
		return []Diagnosis{{Check: check, Grade: Fine, Detail: fmt.Sprintf("%d imported; no recorded pool is absent", len(storage.Imported))}}
	}
	return found
}

// checkBrands covers those that records use, and the host's default.
func (e *Engine) checkBrands(state *ledger.State) []Diagnosis {
	const check = "brand"
	var used []brand.Name
	if state.Host != "" {
		used = append(used, brand.Default(state.Host == ledger.Sled, false))
	}
	for _, record := range state.Records {
		used = append(used, record.Spec.Brand)
	}
	var found []Diagnosis
	for _, name := range facts.Union(used, nil) {
		row, grade := brand.Of(name), gradeIf(anyRunning(state, func(r *ledger.Record) bool { return r.Spec.Brand == name }))
		installed, err := e.host.Zones.HasBrand(name)
		switch dir, hasBaseline := zonex.FindBaseline(e.settings.Observe.BaselineDirs); {
		case err != nil:
			found = append(found, Diagnosis{check, grade, fmt.Sprintf("%s was not checked: %v", name, err), "see the setting host_root"})
		case !installed:
			found = append(found, Diagnosis{check, grade, string(name) + " is not installed", "pkg install " + row.Package})
		case row.Source == brand.Layers && !hasBaseline:
			found = append(found, Diagnosis{check, grade, string(name) + " has no baseline", resource.BaselineAdvice})
		case row.Source == brand.Layers:
			found = append(found, Diagnosis{Check: check, Grade: Fine, Detail: string(name) + " has its baseline in " + dir})
		default:
			found = append(found, Diagnosis{Check: check, Grade: Fine, Detail: string(name) + " is installed"})
		}
	}
	return found
}

func (e *Engine) checkSledAgent(ctx context.Context, state *ledger.State) Diagnosis {
	const check = "sled agent"
	switch enabled, err := e.isEnabled(ctx, smfx.SledAgent); {
	case err != nil:
		return Diagnosis{check, Problem, err.Error(), "svcs -x"}
	case enabled:
		grade := gradeIf(anyRunning(state, func(r *ledger.Record) bool { return strings.HasPrefix(r.Name, sledAgentPrefix) }))
		return Diagnosis{check, grade, "it is enabled, and removes every oxz_ zone when it starts", "use other names, or: svcadm disable " + string(smfx.SledAgent)}
	}
	return Diagnosis{Check: check, Grade: Fine, Detail: "it is not enabled"}
}

func (e *Engine) checkClock(ctx context.Context, s *engine.Session, state *ledger.State) Diagnosis {
	const check = "clock"
	if clock, _ := s.Look.Clock(ctx, s.Began); !clock.Synced {
		grade := gradeIf(anyRunning(state, func(r *ledger.Record) bool { return r.Spec.NeedsTime }))
		return Diagnosis{check, grade, "it is not synchronised: " + clock.Why, "start NTP, or change the setting time_check; needs_time and gc --min-age depend on it"}
	}
	return Diagnosis{Check: check, Grade: Fine, Detail: "it is synchronised, at " + time.Now().UTC().Format(time.RFC3339)}
}
