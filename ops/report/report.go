// Package report owns what a command tells: the events while it works and the
// result at its end. It decides nothing and prints nothing.
package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
)

// Outcome is how a command ended for one zone.
type Outcome string

// The outcomes, each with an exit code of its own.
const (
	Done         Outcome = "done"
	StillWaiting Outcome = "waiting"
	Refused      Outcome = "refused"
	Failed       Outcome = "failed"
)

// severity orders outcomes from Done up.
func (o Outcome) severity() int {
	return slices.Index([]Outcome{Done, StillWaiting, Refused, Failed}, o)
}

// Result is what a command found or did. Its JSON is a contract with scripts.
type Result struct {
	Changed    bool   `json:"changed"`
	DryRun     bool   `json:"dry_run,omitempty"`
	Generation uint64 `json:"generation"`

	Zones []ZoneReport `json:"zones"`
	Sets  []ZoneReport `json:"sets,omitempty"`
	// Pools are those that the command was to make.
	Pools []NewPool `json:"pools,omitempty"`
	// Unmanaged are the host's zones that have no record, as status finds them.
	Unmanaged []UnmanagedZone `json:"unmanaged,omitempty"`

	// Collected was destroyed by gc, or would be; Skipped it would not or could
	// not destroy; Leaked it only reports.
	Collected []Finding `json:"collected,omitempty"`
	Skipped   []Finding `json:"skipped,omitempty"`
	Leaked    []Finding `json:"leaked,omitempty"`
	// Incomplete marks a gc that could not see, or could not yet destroy, all that it was to.
	Incomplete bool `json:"incomplete,omitempty"`

	// Snapshots are those that the snapshot command took, listed or destroyed.
	Snapshots []Snapshot `json:"snapshots,omitzero"`

	Warnings []string `json:"warnings,omitempty"`
}

// UnmanagedZone is a zone on the host that sledctl has no record of.
type UnmanagedZone struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Brand    string `json:"brand"`
	Zonepath string `json:"zonepath"`
}

// All returns the sets, then the zones.
func (r *Result) All() []ZoneReport { return slices.Concat(r.Sets, r.Zones) }

// Outcome is the worst of any zone or set. Refused promises that nothing was changed,
// or else that another command has undone it, so a refusal beside a change is a failure.
func (r *Result) Outcome() Outcome {
	worst := Done
	if r.Incomplete {
		worst = StillWaiting
	}
	all := r.All()
	for _, pool := range r.Pools {
		all = append(all, ZoneReport{Outcome: pool.Outcome})
	}
	for _, zone := range all {
		outcome := zone.Outcome
		if outcome == Refused && r.Changed && !zone.Overtaken {
			outcome = Failed
		}
		if outcome.severity() > worst.severity() {
			worst = outcome
		}
	}
	return worst
}

// Add takes in one zone or set.
func (r *Result) Add(report ZoneReport) {
	r.Changed = r.Changed || report.Changed
	if report.IsSet {
		r.Sets = append(r.Sets, report)
	} else {
		r.Zones = append(r.Zones, report)
	}
}

// Sort puts problems first.
func (r *Result) Sort() {
	for _, reports := range [][]ZoneReport{r.Zones, r.Sets} {
		slices.SortFunc(reports, func(a, b ZoneReport) int {
			return cmp.Or(b.Outcome.severity()-a.Outcome.severity(), cmp.Compare(a.Name, b.Name))
		})
	}
}

// ZoneReport is wanted beside actual for one zone or set.
type ZoneReport struct {
	Name    string      `json:"name"`
	Want    ledger.Want `json:"want"`
	State   facts.State `json:"state"`
	Reason  string      `json:"reason"`
	Pool    string      `json:"pool"`
	Outcome Outcome     `json:"outcome"`
	Changed bool        `json:"changed"`

	Need   facts.Need `json:"need,omitempty"`
	Advice string     `json:"advice,omitempty"`
	Detail string     `json:"detail,omitempty"`
	// Cause is the reason at the root of a chain of dependencies. Zones that share it are reported together.
	Cause string `json:"cause,omitempty"`
	// WaitedSeconds is how long the present wait has lasted, if that is known.
	WaitedSeconds float64       `json:"waited_seconds,omitempty"`
	FailedAt      time.Time     `json:"failed_at,omitzero"`
	Paused        *ledger.Pause `json:"paused,omitempty"`

	// Overtaken means that another command changed the zone's intent before this one was done.
	Overtaken bool `json:"overtaken,omitempty"`

	IsSet    bool              `json:"-"`
	Set      string            `json:"set,omitempty"`
	Index    int               `json:"index,omitempty"`
	Brand    string            `json:"brand,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Root     string            `json:"root,omitempty"`
	Zonepath string            `json:"zonepath,omitempty"`
	Links    map[string]string `json:"links,omitempty"`
	Data     map[string]string `json:"data,omitempty"`

	// Datasets hold its state, and are what a backup needs.
	Datasets []string `json:"datasets,omitempty"`

	Addresses []string `json:"addresses,omitempty"`
	// Image is a short text. ImageChanged says that the zone runs on an older one than its spec's paths now hold.
	Image         string   `json:"image,omitempty"`
	ImageChanged  bool     `json:"image_changed,omitempty"`
	ImageDigests  []string `json:"image_digests,omitempty"`
	UptimeSeconds float64  `json:"uptime_seconds,omitempty"`
	UsedBytes     uint64   `json:"used_bytes,omitempty"`
	Revision      uint64   `json:"revision,omitempty"`
	// Drift lists how the host differs from the spec.
	Drift []string `json:"drift,omitempty"`
	// Rollout is how far a change to a set has come, such as "3 of 10, halted".
	Rollout        string `json:"rollout,omitempty"`
	RolloutHalted  bool   `json:"rollout_halted,omitempty"`
	RunningCommand string `json:"running_command,omitempty"`
	// Order is the zone's place in a dry run, which lists zones as they would start.
	Order int `json:"-"`

	// Met and LastCommand are given by status for a zone that is named.
	Met         []facts.Check `json:"needs_met,omitempty"`
	LastCommand *ledger.Event `json:"last_command,omitempty"`

	// Lost says what a restore destroys.
	Lost []string `json:"lost,omitempty"`

	// Diff and Steps are given by a dry run.
	Diff  string     `json:"diff,omitempty"`
	Steps []Forecast `json:"steps,omitempty"`
}

// Forecast is a step that a dry run did not take.
type Forecast struct {
	Step     string   `json:"step"`
	Commands []string `json:"commands,omitempty"`
	// Input is the script or file that the step would write.
	Input string `json:"input,omitempty"`
	// InputAfter counts the commands up to the one that reads Input.
	InputAfter int `json:"-"`
}

// Waited is WaitedSeconds, rounded for people.
func (z ZoneReport) Waited() time.Duration { return time.Duration(z.WaitedSeconds) * time.Second }

// Finding is a dataset or link that gc has something to say about.
type Finding struct {
	Name  string `json:"name"`
	Bytes uint64 `json:"bytes"`
	// Reason is why it is reported, or was left alone.
	Reason string `json:"reason,omitempty"`
}

// SortFindings orders them by name.
func SortFindings(findings []Finding) {
	slices.SortFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Name, b.Name) })
}
