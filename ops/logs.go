package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sledctl/sledctl/internal/run"
	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/plan"
	"github.com/sledctl/sledctl/smfx"
)

// logStore lies beside each copy of the ledger, where it outlives U.2s and reboots.
func logStore(state *ledger.State) evidence.Store {
	var store evidence.Store
	for _, c := range state.Copies {
		if c.Health != ledger.Away && c.Health != ledger.Foreign {
			store = append(store, filepath.Join(filepath.Dir(c.Path), "logs"))
		}
	}
	return store
}

func logReader(f *plan.Facts) *evidence.Reader {
	reader := &evidence.Reader{Zonepath: f.Zonepath()}
	for _, fmri := range append(fmrisOf(f.Spec), smfx.ManifestImport) {
		reader.First = append(reader.First, smfx.LogFile(fmri))
	}
	return reader
}

// saveLogs keeps the logs of a root that is about to go. It can only warn, and
// is given up on if the root or the M.2 hangs: evidence never blocks a stop.
func (d *driver) saveLogs(ctx context.Context) {
	const patience = 5 * time.Second
	f, root := d.facts, d.facts.Root()
	if d.DryRun || root == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	saved := make(chan error, 1)
	read := func() (string, error) {
		if plan.NeedsMount(root) {
			if err := d.host.ZFS.Mount(ctx, root.Name); err != nil {
				return "", err
			}
		}
		text, err := logReader(f).Next()
		if errors.Is(err, fs.ErrNotExist) {
			return "", nil
		}
		return run.Mask(text, f.Secrets()), err
	}
	go func() { saved <- logStore(f.Ledger).Save(d.name, root.GUID, read) }()
	var err error
	select {
	case err = <-saved:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		d.warn("%s: its logs were not saved: %v", d.name, err)
	}
}

// Logs is which of a zone's service logs to give.
type Logs struct {
	Zone string
	// Service, unless empty, keeps the log of that service alone.
	Service string
	// Previous gives those of the root before the present, or the last, one.
	Previous bool
	// Follow goes on giving new lines until the context ends.
	Follow bool
	// Write gets each piece, with secrets masked, and where it is from.
	Write func(source, text string)
}

// Logs gives a zone's service logs: from its root, or those saved when that went.
func (e *Engine) Logs(ctx context.Context, request Request, logs Logs) error {
	ctx, inv, err := e.begin(ctx, request)
	if err != nil {
		return err
	}
	f, err := inv.rootFacts(ctx, logs.Zone)
	if err != nil {
		return err
	}
	copies := logStore(f.Ledger).Of(logs.Zone)
	live := f.Root() != nil && f.Root().Mounted
	if logs.Follow && f.Record.ID != "" {
		return inv.followLogs(ctx, f, logs)
	}
	switch {
	case live && !logs.Previous:
		text, err := logReader(f).Next()
		logs.Write(f.Zonepath(), run.Mask(text, f.Secrets()))
		return err
	case len(copies) == 0 && f.Record.ID == "":
		return unknownName(f.Ledger, logs.Zone)
	case len(copies) == 0:
		return fmt.Errorf("%s has no saved logs: they are saved when a root that has booted is destroyed", logs.Zone)
	case !live && logs.Previous && len(copies) > 1:
		copies = copies[1:]
	}
	text, err := os.ReadFile(copies[0].Path)
	if info, err := os.Stat(copies[0].Path); err == nil {
		inv.emit(Event{Kind: Noted, Zone: logs.Zone, Text: "these logs were saved at " + info.ModTime().Format(time.DateTime) + ", before their root was destroyed"})
	}
	logs.Write(copies[0].Path, string(text))
	return err
}

// rootFacts finds a zone's root; the record is empty for a zone that is gone.
func (inv *invocation) rootFacts(ctx context.Context, zone string) (*plan.Facts, error) {
	world, err := inv.world(ctx)
	if err != nil {
		return nil, err
	}
	record := world.Ledger.Records[zone]
	if record == nil {
		return plan.NewFacts(world, &ledger.Record{}, plan.Mode{}), nil
	}
	if plan.IsSet(record.Intent) {
		return nil, Usagef("%s is a set; name one of its zones", zone)
	}
	f := plan.NewFacts(world, record, plan.Mode{})
	inv.look.Gather(ctx, f, plan.Storage, time.Now())
	return f, nil
}

// followLogs keeps up with the zone from one root to the next.
func (inv *invocation) followLogs(ctx context.Context, f *plan.Facts, logs Logs) error {
	const pace, lookEvery = 200 * time.Millisecond, 5
	var reader *evidence.Reader
	var guid uint64
	for round := 1; ; round++ {
		if root := f.Root(); root != nil && root.Mounted {
			if root.GUID != guid {
				reader, guid = logReader(f), root.GUID
			}
			if text, _ := reader.Next(); text != "" {
				logs.Write(f.Zonepath(), run.Mask(text, f.Secrets()))
			}
		}
		if !sleep(ctx, pace) {
			return ctx.Err()
		}
		if round%lookEvery == 0 {
			var err error
			if f, err = inv.rootFacts(ctx, logs.Zone); err != nil || f.Record.ID == "" {
				return err
			}
		}
	}
}
