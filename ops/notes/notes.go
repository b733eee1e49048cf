// Package notes owns the small files in run_dir: facts that hold for one boot
// of the host and so have no place in the ledger. It decides nothing.
package notes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/zfsx"
)

// Notes is every kind of note.
type Notes struct {
	Life     Folder[facts.Life]
	Verified Folder[facts.Verified]
	Waiting  Folder[facts.LastWait]
	// Command is the one that is running for a zone, while its lock is held.
	Command Folder[string]
	// Flags are what is so of the whole host.
	Flags Folder[bool]
	pools Folder[[]zfsx.Pool]
}

// The names of the flags.
const (
	// LedgerAwaited: a late M.2 has had its grace in this boot.
	LedgerAwaited = "ledger-awaited"
	// LedgerTrusted: this boot has seen every copy of the ledger, or an operator has said to go on.
	LedgerTrusted = "ledger-trusted"
)

// In returns the notes kept under a run_dir.
func In(dir *host.RunDir) Notes {
	return Notes{
		Life: Folder[facts.Life](dir.Path("life")), Verified: Folder[facts.Verified](dir.Path("verified")),
		Waiting: Folder[facts.LastWait](dir.Path("wait")), Command: Folder[string](dir.Path("command")),
		Flags: Folder[bool](dir.Path("flags")), pools: Folder[[]zfsx.Pool](dir.Path("pools")),
	}
}

// Of reads what the planner needs. Notes of another epoch count as none.
func (n Notes) Of(f *facts.Zone) (facts.ZoneNotes, error) {
	life, err := n.Life.Read(f.Name())
	if life.Of != f.Epoch() {
		life = facts.Life{Of: f.Epoch()}
	}
	return facts.ZoneNotes{Now: host.Uptime(), Life: life, Verified: n.Verified.Hint(f.Name())}, err
}

// LastPools is a hint, never evidence: the pools as they were last listed.
func (n Notes) LastPools() []zfsx.Pool { return n.pools.Hint("last") }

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
	n.Waiting.Clear(zone)
	n.Command.Clear(zone)
}

// Folder holds one kind of note, by name.
type Folder[T facts.Life | facts.Verified | facts.LastWait | []zfsx.Pool | string | bool] string

// Read returns the zero note where there is none.
func (k Folder[T]) Read(name string) (note T, err error) {
	file := filepath.Join(string(k), name)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return note, nil
	} else if err == nil {
		err = json.Unmarshal(data, &note)
	}
	if err != nil {
		var none T
		return none, fmt.Errorf("reading the note %s: %w", file, err)
	}
	return note, nil
}

// Hint is Read for a note whose absence is the safe side.
func (k Folder[T]) Hint(name string) T {
	note, _ := k.Read(name)
	return note
}

// Put replaces the note atomically. It is not synced, as a reboot voids it.
func (k Folder[T]) Put(name string, note T) error {
	data, err := json.Marshal(note)
	if err == nil {
		err = os.MkdirAll(string(k), 0o700)
	}
	draft := filepath.Join(string(k), "."+string(ledger.NewID()))
	if err == nil {
		err = os.WriteFile(draft, data, 0o600)
	}
	if err == nil {
		err = os.Rename(draft, filepath.Join(string(k), name))
	}
	if err != nil {
		return fmt.Errorf("writing to run_dir: %w", err)
	}
	return nil
}

// Clear drops the note, if there is one.
func (k Folder[T]) Clear(name string) { _ = os.Remove(filepath.Join(string(k), name)) }
