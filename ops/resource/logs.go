package resource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/sledctl/sledctl/ledger"
	"github.com/sledctl/sledctl/ops/evidence"
	"github.com/sledctl/sledctl/ops/facts"
	"github.com/sledctl/sledctl/ops/step"
	"github.com/sledctl/sledctl/smfx"
)

// SaveLogs keeps the logs of a root that is about to go.
const SaveLogs step.Kind = "save logs"

// LogStore lies beside each copy of the ledger, where it outlives U.2s and reboots.
func LogStore(state *ledger.State) evidence.Store {
	var store evidence.Store
	for _, c := range state.Copies {
		if c.Health != ledger.Away && c.Health != ledger.Foreign && c.Health != ledger.Hung {
			store = append(store, filepath.Join(filepath.Dir(c.Path), "logs"))
		}
	}
	return store
}

// LogReader reads the logs of the zone's present root, those of its own services first.
func LogReader(f *facts.Zone) *evidence.Reader {
	reader := &evidence.Reader{Zonepath: f.Root().Mountpoint, BrandLogs: f.Brand.Logs, Secrets: f.Secrets()}
	for _, fmri := range append(f.FMRIs(), smfx.ManifestImport) {
		reader.First = append(reader.First, smfx.LogFile(fmri))
	}
	return reader
}

// saveLogs can only warn, and gives up if the root or the M.2 hangs: evidence never blocks a stop.
func saveLogs(f *facts.Zone) step.Step {
	const patience = 5 * time.Second
	root := f.Root()
	reader, store, name := LogReader(f), LogStore(f.World.Ledger), f.Name()
	return step.New(SaveLogs, "", func(ctx context.Context, h *step.Host) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		read := func() (string, error) {
			if facts.NeedsMount(root) {
				if err := h.ZFS.Mount(ctx, root.Name); err != nil {
					return "", err
				}
			}
			text, err := reader.Next()
			if errors.Is(err, fs.ErrNotExist) {
				return "", nil
			}
			return text, err
		}
		saved := make(chan error, 1)
		go func() {
			saved <- h.Effects.Local(func() error {
				dropped, err := store.Save(name, root.GUID, read)
				for _, zone := range dropped {
					if f.World.Ledger.Records[zone] != nil {
						h.Warn("the saved logs of " + zone + " lost their oldest copy, to stay within the limit")
					}
				}
				return err
			})
		}()
		var err error
		select {
		case err = <-saved:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			h.Warn(fmt.Sprintf("%s: its logs were not saved: %v", name, err))
		}
		return nil
	})
}
