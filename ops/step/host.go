package step

import (
	"context"
	"sync"
	"time"

	"github.com/sledctl/sledctl/internal/host"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/notes"
	"github.com/sledctl/sledctl/ops/observe"
	"github.com/sledctl/sledctl/ops/report"
	"github.com/sledctl/sledctl/smfx"
	"github.com/sledctl/sledctl/zfsx"
	"github.com/sledctl/sledctl/zonex"
)

// Host is all that a step may touch. In a dry run the adapters record their
// changing commands, and Effects drops the rest, so no step asks which it is.
type Host struct {
	ZFS     *zfsx.ZFS
	Zones   *zonex.Zones
	SMF     *smfx.SMF
	Look    *observe.Observer
	Notes   notes.Notes
	Effects Effects

	// lifeMu lets the chains of one stage share a zone's note.
	lifeMu sync.Mutex
}

// Effects are the changes that are not commands.
type Effects interface {
	// Local makes a change from this process, such as writing a file.
	Local(change func() error) error
	// Await polls, ever more slowly, until a change has taken effect. failure says what is wrong if it does not.
	Await(ctx context.Context, failure string, limit time.Duration, done func() (bool, error)) error
	// Update writes progress to the ledger.
	Update(ctx context.Context, change func(*ledger.Tx) error) error
	// Amend writes intent; the history says what was done.
	Amend(ctx context.Context, what string, edit func(*facts.Draft) error) error
	// Tell shows the operator a value, a warning or how far something is.
	Tell(event report.Event)
}

// Progress changes what has come of a record, unless another has taken its name.
func (h *Host) Progress(ctx context.Context, of *ledger.Record, change func(*ledger.Record)) error {
	return h.Effects.Update(ctx, func(tx *ledger.Tx) error {
		if record, ok := tx.Get(of.Name); ok && record.ID == of.ID {
			change(&record)
			tx.PutProgress(record.Name, record.Progress)
		}
		return nil
	})
}

// Reword changes a record's intent, unless someone has changed that since it was read.
func (h *Host) Reword(ctx context.Context, of *ledger.Record, what string, change func(*ledger.Record)) error {
	return h.Effects.Amend(ctx, what, func(d *facts.Draft) error {
		if !facts.SameIntent(d.Record(of.Name), of) {
			return ErrStale
		}
		d.Edit(of.Name, change)
		return nil
	})
}

// NoteLife changes the zone's life note.
func (h *Host) NoteLife(f *facts.Zone, change func(*facts.Life)) error {
	return h.Effects.Local(func() error {
		h.lifeMu.Lock()
		defer h.lifeMu.Unlock()
		noted, err := h.Notes.Of(f)
		if err != nil {
			return err
		}
		change(&noted.Life)
		return h.Notes.Life.Put(f.Name(), noted.Life)
	})
}

// Uptime reads the clock that the notes go by.
func (h *Host) Uptime() time.Duration { return host.Uptime() }

// Sleep reports whether it slept the whole time.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// Note shows a value that is being set.
func (h *Host) Note(zone, text string) {
	h.Effects.Tell(report.Event{Kind: report.Noted, Zone: zone, Text: text})
}

// Warn adds to the command's warnings.
func (h *Host) Warn(text string) { h.Effects.Tell(report.Event{Kind: report.Warned, Text: text}) }
