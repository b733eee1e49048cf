// Package notes owns the small files in run_dir: facts that hold for
// one boot of the host and so have no place in the ledger. It decides nothing.
package notes

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/zfsx"
)

// Notes is every kind of note.
type Notes struct {
	Life     Kind[plan.Life]
	Verified Kind[plan.Verified]
	Wait     Kind[Wait]
	pools    Kind[[]zfsx.Pool]
}

// Wait is what a zone was last seen waiting for.
type Wait struct {
	Of     ledger.ID `json:"of"`
	Need   plan.Need `json:"need"`
	Reason string    `json:"reason"`
	Advice string    `json:"advice,omitempty"`
	// Since is the host's uptime when the wait began.
	Since time.Duration `json:"since"`
	// Stalled marks a wait that only trying a step revealed.
	Stalled bool `json:"stalled,omitempty"`
}

// In gives the notes kept under a run_dir.
func In(dir *host.RunDir) Notes {
	return Notes{
		Kind[plan.Life](dir.Path("life")), Kind[plan.Verified](dir.Path("verified")), Kind[Wait](dir.Path("wait")),
		Kind[[]zfsx.Pool](dir.Path("pools")),
	}
}

// Of reads what the planner needs. Notes of another tenure count as none.
func (n Notes) Of(f *plan.Facts) plan.ZoneNotes {
	life := n.Life.Get(f.Record.Name)
	if life.Of != f.Tenure() {
		life = plan.Life{Of: f.Tenure()}
	}
	return plan.ZoneNotes{Now: host.Uptime(), Life: life, Verified: n.Verified.Get(f.Record.Name)}
}

// LastPools is a hint, never evidence: the pools as they were last listed.
func (n Notes) LastPools() []zfsx.Pool { return n.pools.Get("last") }

// SawPools keeps that hint up to date.
func (n Notes) SawPools(pools []zfsx.Pool) {
	if !slices.EqualFunc(pools, n.LastPools(), func(a, b zfsx.Pool) bool { return a.Name == b.Name && a.GUID == b.GUID }) {
		_ = n.pools.Put("last", pools)
	}
}

// Clear drops all notes of a zone.
func (n Notes) Clear(zone string) {
	n.Life.Clear(zone)
	n.Verified.Clear(zone)
	n.Wait.Clear(zone)
}

// Kind is the folder of one kind of note.
type Kind[T plan.Life | plan.Verified | Wait | []zfsx.Pool] string

// Get gives the zero note where there is none.
func (k Kind[T]) Get(zone string) T {
	var note, none T
	data, err := os.ReadFile(filepath.Join(string(k), zone))
	if err != nil || json.Unmarshal(data, &note) != nil {
		return none
	}
	return note
}

// Put replaces the note atomically. It is not synced, as a reboot voids it.
func (k Kind[T]) Put(zone string, note T) error {
	data, err := json.Marshal(note)
	if err == nil {
		err = os.MkdirAll(string(k), 0o700)
	}
	draft := filepath.Join(string(k), "."+string(ledger.NewID()))
	if err == nil {
		err = os.WriteFile(draft, data, 0o600)
	}
	if err == nil {
		err = os.Rename(draft, filepath.Join(string(k), zone))
	}
	if err != nil {
		return fmt.Errorf("writing to run_dir: %w", err)
	}
	return nil
}

// Clear drops the note, if there is one.
func (k Kind[T]) Clear(zone string) { _ = os.Remove(filepath.Join(string(k), zone)) }
