package step

import (
	"fmt"
	"slices"

	"github.com/sledctl/sledctl/ops/facts"
)

// Phase is when a chain runs. Those of one phase run side by side.
type Phase int

// The phases, in order. A start uses Access to Boot, a stop Access to Close, and a running zone Tune to Ready.
const (
	// Access imports, unlocks and mounts. Another look follows.
	Access Phase = iota
	// Snapshot keeps the state that is about to change. Another look follows.
	Snapshot
	// Parents makes the datasets that zones share.
	Parents
	// Fetch downloads images.
	Fetch
	// Template installs what roots are cloned from.
	Template
	// Early makes what a zone that still runs does not notice. With no zone to halt, it is part of Make.
	Early
	// Halt brings the zone down. Another look follows.
	Halt
	// Restore takes the state back to a snapshot. Another look follows.
	Restore
	// Preserve keeps what is about to be lost.
	Preserve
	// Clear undoes an install, or moves a dataset. Another look follows.
	Clear
	// Make destroys and creates roots, links and the configuration.
	Make
	// Install takes a configured zone to installed.
	Install
	// Complete records that the root and the data are there.
	Complete
	// Purge destroys data, and PurgeParents what held it.
	Purge
	PurgeParents
	// Close records that cleanup is complete.
	Close
	// Prepare writes into the root, right before Boot. Only these two wait for the clock and for other zones.
	Prepare
	Boot
	// Tune changes the configuration and the datasets under a running zone.
	Tune
	// Address sets addresses from inside the zone. Another look follows.
	Address
	// Provision installs packages and files, and runs the setup. Another look follows.
	Provision
	// Configure sets the properties of services. Another look follows.
	Configure
	// Switch enables, disables and restarts services.
	Switch
	// Ready is only ever a forecast, of the wait for the zone's own check.
	Ready
	phases
)

var looksAgainAfter = [phases]bool{Access: true, Snapshot: true, Halt: true, Restore: true, Clear: true, Boot: true, Address: true, Provision: true, Configure: true, Switch: true}

// Plan gathers the steps of a zone's resources.
type Plan struct {
	phases [phases][]namedChain
	// Met lists the needs that were checked and are met, in order.
	Met []facts.Check
	// Drift says how a running zone differs from its spec.
	Drift []string
	// Warnings are told when the steps are taken.
	Warnings []string
	// Records keep the ledger and the notes up to date. They change nothing on the host, and nobody waits for them.
	Records []Step
	// last, unless zero, is the phase after which nothing can be foreseen. Of it only the chain lastChain runs, if that is named.
	last      Phase
	lastChain string
}

type namedChain struct {
	name string
	Chain
}

// Add adds a chain of its own, unless it is empty.
func (p *Plan) Add(phase Phase, chain ...Step) {
	if len(chain) > 0 {
		p.phases[phase] = append(p.phases[phase], namedChain{Chain: chain})
	}
}

// Then adds a step to the end of the phase's chain of that name, unless it is there already.
func (p *Plan) Then(phase Phase, name string, s Step) {
	chains := p.phases[phase]
	if i := slices.IndexFunc(chains, func(c namedChain) bool { return c.name == name }); i < 0 {
		p.phases[phase] = append(chains, namedChain{name, Chain{s}})
	} else if !slices.ContainsFunc(chains[i].Chain, s.Is) {
		chains[i].Chain = append(chains[i].Chain, s)
	}
}

// Append is Then for the chain in which the resources take turns.
func (p *Plan) Append(phase Phase, s Step) { p.Then(phase, "common", s) }

// Record adds a step of bookkeeping.
func (p *Plan) Record(s Step) { p.Records = append(p.Records, s) }

// Has reports whether any of the phases has a step.
func (p *Plan) Has(phases ...Phase) bool {
	return slices.ContainsFunc(phases, func(phase Phase) bool { return len(p.phases[phase]) > 0 })
}

// DropFrom takes out the steps of a phase and of all after it.
func (p *Plan) DropFrom(phase Phase) { clear(p.phases[phase:]) }

// EndAfter leaves out what follows a phase that changes the names which later steps would use.
// If chain is not empty, the phase's other chains are left out too.
func (p *Plan) EndAfter(phase Phase, chain string) {
	if p.last == 0 || phase < p.last {
		p.last, p.lastChain = phase, chain
	}
}

// Meet notes that a need is met.
func (p *Plan) Meet(need facts.Need, subject string) {
	if check := (facts.Check{Need: need, Subject: subject}); !slices.Contains(p.Met, check) {
		p.Met = append(p.Met, check)
	}
}

// Differs notes how a running zone is not as its spec says.
func (p *Plan) Differs(format string, args ...any) {
	p.Drift = append(p.Drift, fmt.Sprintf(format, args...))
}

// Warn notes something that the steps do and the operator may not expect.
func (p *Plan) Warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// Stages puts the steps in order.
func (p *Plan) Stages() Stages {
	var byPhase [phases]Stage
	for phase := range phases {
		into := phase
		if phase == Early && !p.Has(Halt) {
			into = Make
		}
		for _, chain := range p.phases[phase] {
			if p.last == 0 || into < p.last || into == p.last && (p.lastChain == "" || chain.name == p.lastChain) {
				byPhase[into] = append(byPhase[into], chain.Chain)
			}
		}
	}
	var stages Stages
	lookAgain := false
	for phase := range phases {
		if len(byPhase[phase]) == 0 {
			continue
		}
		if lookAgain {
			stages = append(stages, Stage{{{Kind: LookAgain}}})
		}
		stages = append(stages, byPhase[phase])
		// A download or an install takes long enough for what is about to be halted or destroyed to change.
		lookAgain = looksAgainAfter[phase] || (phase == Fetch || phase == Template) && p.Has(Halt, Preserve)
	}
	return stages
}
