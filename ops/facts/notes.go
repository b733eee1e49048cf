package facts

import (
	"slices"
	"strings"
	"time"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/zonex"
)

// A zone is booted again at most MaxDeaths times in any DeathWindow.
const (
	MaxDeaths   = 3
	DeathWindow = 10 * time.Minute
)

// ZoneLock names the lock that is held by whoever acts on a zone.
func ZoneLock(zone string) string { return "zone/" + zone }

// IsLockOf reports whether a lock may be taken again: any but that of a zone or template that is gone.
func IsLockOf(state *ledger.State, lock string) bool {
	kind, name, _ := strings.Cut(lock, "/")
	return kind == "zone" && state.Records[name] != nil || kind == "dataset" && state.Shared[name].Dataset != "" || kind != "zone" && kind != "dataset"
}

// ZoneNotes is what this boot of the host has seen of a zone.
type ZoneNotes struct {
	// Now is the host's uptime when the notes were read.
	Now      time.Duration
	Life     Life
	Verified Verified
}

// Epoch tells one making of a zone from another under the same name.
type Epoch struct {
	ID     ledger.ID `json:"id"`
	Number uint64    `json:"incarnation"`
}

// Life is noted under the zone's lock.
type Life struct {
	Of Epoch `json:"of"`
	// Used means that the root may have been booted; Booted, that the zone was and has not been halted on purpose.
	Used   bool `json:"used,omitempty"`
	Booted bool `json:"booted,omitempty"`
	// Settling means that a VM has not yet lasted long enough to count as running.
	Settling bool `json:"settling,omitempty"`
	// BootedAt is the host's uptime at the zone's last boot.
	BootedAt time.Duration `json:"booted_at,omitempty"`
	// Deaths are the uptimes at which the zone was found dead and booted again.
	Deaths []time.Duration `json:"deaths,omitempty"`
	// Restarts are the services that must restart before the zone counts as running.
	Restarts []names.FMRI `json:"owed,omitempty"`
	// OtherRestarts are the same for the services and systemd units that only files name.
	OtherRestarts []string `json:"other_owed,omitempty"`
}

// Verified says that one boot of a zone was seen running with one revision of
// its spec, which spares later commands the read-back.
type Verified struct {
	Of       Epoch  `json:"of"`
	ZoneID   int    `json:"zone_id"`
	Revision uint64 `json:"revision"`
}

// LastWait is what a zone was last seen waiting for.
type LastWait struct {
	Of     ledger.ID `json:"of"`
	Need   Need      `json:"need"`
	Reason string    `json:"reason"`
	Advice string    `json:"advice,omitempty"`
	// Since is the host's uptime when the wait began.
	Since time.Duration `json:"since"`
	// Stalled marks a wait that only trying a step revealed.
	Stalled bool `json:"stalled,omitempty"`
}

// Work is what other commands are doing about a zone.
type Work struct {
	// Busy means that one holds the zone's lock; Command is what it has been running for a while.
	Busy    bool
	Command string
	Wait    LastWait
	// Now is the host's uptime when this was read.
	Now time.Duration
}

// Epoch is that of the record as it stands.
func (f *Zone) Epoch() Epoch { return Epoch{f.Record.ID, f.Record.Epoch} }

// Verification is the note that a running verdict earns.
func (f *Zone) Verification() Verified {
	return Verified{f.Epoch(), f.Listed().ID, f.Record.Revision}
}

// NeedsReadback reports whether what is set inside the zone has to be compared with the spec.
func (f *Zone) NeedsReadback() bool { return f.Mode.Verify || f.Notes.Verified != f.Verification() }

// HasBeenUp reports whether this boot of the zone was ever seen running.
func (f *Zone) HasBeenUp() bool {
	return f.Notes.Verified.Of == f.Epoch() && f.Notes.Verified.ZoneID == f.Listed().ID
}

// IsUp reports whether this epoch of the zone is running on its own root.
func (f *Zone) IsUp() bool {
	root := f.Root()
	stamp, ready := StampOf(root)
	return f.Listed().State == zonex.Running && ready && stamp.Epoch == f.Record.Epoch && f.Listed().Path == root.Mountpoint
}

// Died reports whether the zone was booted, and has gone down without sledctl.
func (f *Zone) Died() bool {
	return f.Notes.Life.Booted && f.Listed().State != zonex.Running
}

// Exited reports whether a zone that is not to be restarted has run, and has ended by itself.
func (f *Zone) Exited() bool {
	return !f.Spec.Restarts() && f.Died() && !f.Listed().State.InKernel() && f.Notes.Verified.Of == f.Epoch()
}

// RecentDeaths are those that still count against the zone.
func (f *Zone) RecentDeaths() []time.Duration {
	return slices.DeleteFunc(slices.Clone(f.Notes.Life.Deaths), func(at time.Duration) bool { return f.Notes.Now-at > DeathWindow })
}
